//! The cluster stacks' rendered files, tried on a real API server.

use std::fs;
use std::process::Command;

use pleach_core::kind::DEPLOYMENTS;

use crate::support::tenancy::refused;
use crate::support::*;

#[test]
fn a_server_enforces_a_stacks_pod_security_and_its_job_installs_pleach() {
    let case = fs::read_to_string(xtask::root().join("crates/stacks/tests/cases/minimal.yaml")).unwrap();
    let loaded = pleach_stacks::load("", &(case + "pleach: {image: example.com/pleach:1}\n")).ok().unwrap();
    let files = &loaded.rendered.boots.iter().find(|boot| boot.name == "controller").unwrap().files;
    let mut cluster = Cluster::bare(pleach_sandbox::DEFAULT_VERSION);
    fs::write(cluster.sandbox.folder().join("admission.json"), &files["admission.json"]).unwrap();
    cluster.sandbox.add_api_server_flag("--admission-control-config-file=admission.json");
    cluster.sandbox.restart_api_server(&Default::default()).unwrap();

    let api = cluster.admin();
    let file = saved(".yaml", &files["pleach.yaml"]);
    let job = cluster.kubectl(&format!("create -o json -f {}", file.path().display())).json();
    let spec = &job["spec"]["template"]["spec"];
    let pod = |home: &str| object("v1", "Pod", home, "p", json!({"spec": spec}));
    refused(api.try_out(&pod("default")), 403, &["violates PodSecurity \"baseline:v1.34\"", "hostNetwork"]);
    eventually(|| api.try_out(&pod("kube-system")).is_ok());

    let own = api.kubeconfig.display().to_string();
    let arguments = Vec::from_iter(
        items(&spec["containers"][0]["args"])
            .iter()
            .map(|argument| text(argument).replace("/admin.conf", &own)),
    );
    for _controller in 0..2 {
        Ran::of(Command::new(PLEACH).args(&arguments).env_clear()).ends(0, &["Installed."]);
    }
    let manager = api.get(&DEPLOYMENTS, "hnc-system", "pleach").to_string();
    assert_has(&manager, &["example.com/pleach:1", "--cluster-cidr=10.2.0.0/16"]);
}
