//! As much of a boot as needs no machine: the scripts' own logic, kubeadm's offline phases, and the keys.

use std::fs;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;
use std::process::Command;

use pleach_sandbox::aws::kubeadm;
use pleach_sandbox::{DEFAULT_VERSION, Programs, Sandbox, Wanted};
use serde_json::{Value, json};

use crate::support::*;

const TOKEN: &str = "abcdef.0123456789abcdef";

/// Runs a function of `common.sh`, on a machine that is 10.40.16.9.
fn function(role: &Path, arguments: &[&str]) -> Command {
    let mut bash = Command::new("bash");
    bash.args(["-euc", r#". ./common.sh; "$@""#, "bash"]).args(arguments).current_dir(role);
    bash.envs([
        ("ADDRESS", "10.40.16.9"),
        ("INSTANCE", "i-0123456789abcdef0"),
        ("MEMBERS", "10.40.16.9 10.40.32.9 10.40.48.9"),
    ]);
    bash.env("ENDPOINT", "internal-Prod-1.us-west-2.elb.amazonaws.com")
        .env("PATH", "/usr/sbin:/sbin:/usr/bin:/bin");
    bash
}

/// Runs kubeadm with a role's file as a boot fills it in, and with `pki` beside the roles for its certificates.
#[track_caller]
fn phase(role: &Path, file: &str, arguments: &str) -> String {
    let (filled, kind) = (
        ends(&mut function(role, &["fill", file, TOKEN, &"a".repeat(64)]), 0, &[]),
        "kind: ClusterConfiguration",
    );
    assert!(
        ![".invalid", "192.0.2.", "198.51.100.", "000000"].iter().any(|it| filled.contains(it)),
        "{filled}"
    );
    let pki = role.with_file_name("pki").display().to_string();
    fs::write(
        role.join("filled.yaml"),
        filled.replace("/etc/kubernetes/pki", &pki).replace(kind, &format!("{kind}\ncertificatesDir: {pki}")),
    )
    .unwrap();
    let mut command = Command::new(kubeadm().unwrap());
    command
        .args(arguments.split(' '))
        .args(["--config", "filled.yaml"])
        .current_dir(role)
        .env_clear()
        .env("KUBEADM_INIT_DRYRUN_DIR", role);
    let printed = ends(&mut command, 0, &[]);
    assert!(!printed.contains("error unmarshaling") && !printed.contains("clusterDNS"), "{printed}");
    printed
}

#[test]
fn the_cases_pass_kubeadms_validation_and_offline_phases() {
    for (name, version) in CASES.map(|it| (it, "v1.34.3")).into_iter().chain([("minimal", "v1.33.5")]) {
        let desk = Desk::new(&case(name).replace("v1.34.3", version));
        desk.run("render --out out", 0, &[]);
        for role in Vec::from_iter(fs::read_dir(desk.at("out/boot")).unwrap())
            .into_iter()
            .map(|it| it.unwrap().path())
        {
            ends(
                Command::new(kubeadm().unwrap())
                    .args(["config", "validate", "--config"])
                    .arg(role.join("kubeadm.yaml"))
                    .env_clear(),
                0,
                &["ok"],
            );
            phase(&role, "kubeadm.yaml", "config validate");
        }
        let [member, controller] = ["etcd-0", "controller"].map(|it| desk.at("out/boot").join(it));
        fs::write(
            member.join("both.yaml"),
            format!(
                "{}---\n{}",
                desk.read("out/boot/etcd-0/kubeadm.yaml"),
                desk.read("out/boot/etcd-0/kubelet.yaml")
            ),
        )
        .unwrap();
        phase(&member, "both.yaml", "config validate");
        for certificate in ["etcd-ca", "etcd-server", "etcd-peer", "etcd-healthcheck-client"] {
            assert_has(
                &phase(&member, "kubeadm.yaml", &format!("init phase certs {certificate}")),
                &["Generating"],
            );
        }
        phase(&member, "kubeadm.yaml", "init phase etcd local --dry-run");
        let others = if name == "multi-az" {
            ",member1=https://10.40.32.9:2380,member2=https://10.40.48.9:2380"
        } else {
            ""
        };
        assert_has(
            &written(&member, "etcd.yaml"),
            &["--name=member0\n", &format!("--initial-cluster=member0=https://10.40.16.9:2380{others}\n")],
        );

        assert_has(
            &phase(&controller, "kubeadm-etcd-client.yaml", "init phase certs apiserver-etcd-client"),
            &["Generating"],
        );
        assert_has(
            &phase(&controller, "kubeadm.yaml", "init phase certs all"),
            &[".example.com", "internal-prod-1.us-west-2.elb.amazonaws.com"],
        );
        phase(&controller, "kubeadm.yaml", "init phase control-plane all --dry-run");
        assert_has(
            &written(&controller, "kube-apiserver.yaml"),
            &["--etcd-servers=https://10.40.16.9:2379", "mountPath: /etc/pleach/bundle/admission.json"],
        );
    }
}

/// A manifest that a dry run has left, in a folder of its own naming.
fn written(role: &Path, name: &str) -> String {
    let mut places = fs::read_dir(role).unwrap().map(|it| it.unwrap().path()).chain([role.into()]);
    places.find_map(|it| fs::read_to_string(it.join(name)).ok()).unwrap()
}

#[test]
fn a_stand_in_in_the_users_own_text_stays_and_only_a_blank_disk_is_formatted() {
    let desk = Desk::new(&(case("minimal") + "      nodeLabels: {a: node.invalid, b: 192.0.2.1}\n"));
    desk.run("render --out out", 0, &[]);
    let role = desk.at("out/boot/pool-nodepool1");
    ends(
        &mut function(&role, &["fill", "kubeadm.yaml", TOKEN, "ff"]),
        0,
        &["a=node.invalid,b=192.0.2.1", TOKEN, "sha256:ff\n", "name: i-0123456789abcdef0\n"],
    );

    let disk = role.join("disk");
    let file = fs::File::options().read(true).write(true).create_new(true).open(disk).unwrap();
    file.set_len(160 << 20).unwrap();
    let superblock_after = |code| {
        ends(&mut function(&role, &["format_if_blank", "disk"]), code, &[]);
        let mut block = [0; 1024];
        file.read_exact_at(&mut block, 1024).map(|()| block).unwrap()
    };
    let formatted = superblock_after(0);
    assert!(formatted[56..58] == [0x53, 0xef] && superblock_after(0) == formatted);
    file.write_all_at(&[0; 4096], 0).unwrap();
    assert_eq!(superblock_after(1), [0; 1024]);
    ends(&mut function(&role, &["format_if_blank", "absent"]), 1, &["absent"]);
}

#[test]
fn only_the_node_of_a_machine_that_ec2_says_is_gone_is_deleted() {
    let desk = Desk::new(&case("minimal"));
    desk.run("render --out out", 0, &[]);
    let nodes = "i-ready Ready\ni-gone NotReady,SchedulingDisabled\nown NotReady\ni-slow NotReady\ni-denied NotReady\ni-later NotReady";
    for (name, script) in [
        ("kubectl", format!("case $1 in get) echo '{nodes}';; *) echo \"$*\";; esac")),
        ("aws", "case $* in *i-slow*) echo i-slow;; *i-denied*) exit 9;; esac".into()),
        ("hostname", "echo 10.0.0.9".into()),
    ] {
        fs::write(desk.at(name), format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(desk.at(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let mut prune = Command::new("/bin/bash");
    // With only these on PATH, it can reach no real cluster or cloud.
    prune.arg(desk.at("out/boot/controller/run.sh")).arg("prune").env_clear().env("PATH", desk.at(""));
    assert_eq!(ends(&mut prune, 9, &[]), "delete node i-gone --ignore-not-found\n");
}

#[test]
fn kubeadm_takes_the_keys_of_an_apply_and_a_real_server_takes_the_kubeconfig() {
    let desk = Desk::on_moto("keys", "minimal");
    desk.look("kubeconfig", 1, &["pleach/keys/ca", "first `apply`"]);
    desk.run("apply --yes", 0, &[]);
    desk.run("render --out out", 0, &[]);
    let (pki, controller) = (desk.at("out/boot/pki"), desk.at("out/boot/controller"));
    fs::create_dir_all(pki.join("etcd")).unwrap();
    for (secret, stem, end) in [
        ("ca", "ca", "crt"),
        ("etcd-ca", "etcd/ca", "crt"),
        ("front-proxy-ca", "front-proxy-ca", "crt"),
        ("service-account", "sa", "pub"),
    ] {
        let reply =
            desk.proxy.secrets("GetSecretValue", json!({"SecretId": format!("pleach/keys/{secret}")}));
        let both: Value = serde_json::from_str(reply["SecretString"].as_str().unwrap()).unwrap();
        for (key, end) in [("public", end), ("private", "key")] {
            fs::write(pki.join(format!("{stem}.{end}")), both[key].as_str().unwrap()).unwrap();
        }
    }
    phase(&controller, "kubeadm-etcd-client.yaml", "init phase certs apiserver-etcd-client");
    assert_has(
        &phase(&controller, "kubeadm.yaml", "init phase certs all"),
        &["Using existing ca ", "Using existing front-proxy-ca ", "existing \"sa\" key"],
    );

    let programs =
        Programs::find(&Wanted { version: Some(DEFAULT_VERSION.into()), folder: None }, &Default::default())
            .unwrap();
    let (mut sandbox, pki) = (Sandbox::start(&programs, None, &Default::default()).unwrap(), pki.display());
    for flag in [
        "client-ca-file=@/ca.crt",
        "tls-sni-cert-key=@/apiserver.crt,@/apiserver.key",
        "service-account-key-file=@/sa.pub",
        "service-account-signing-key-file=@/sa.key",
    ] {
        sandbox.add_api_server_flag(&format!("--{}", flag.replace('@', &pki.to_string())));
    }
    sandbox.restart_api_server(&Default::default()).unwrap();
    desk.look("kubeconfig --out cluster.yaml", 1, &["this command did not write it"]);
    for _ in 0..2 {
        desk.look("kubeconfig --out admin --user dana", 0, &["works for 12h"]);
    }
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&desk.at("admin").metadata().unwrap()) & 0o777, 0o600);
    let own: Value = serde_json::from_slice(&fs::read(sandbox.kubeconfig()).unwrap()).unwrap();
    let mut kubectl = Command::new(programs.kubectl.unwrap());
    kubectl.env_clear().env("HOME", desk.at("")).env("KUBECONFIG", desk.at("admin")).args([
        "auth",
        "whoami",
        "--tls-server-name=api.minimal.example.com",
        "--server",
    ]);
    ends(
        kubectl.arg(own["clusters"][0]["cluster"]["server"].as_str().unwrap()),
        0,
        &["dana", "kubeadm:cluster-admins"],
    );
}
