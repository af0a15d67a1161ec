//! `pleach psa`, the webhook for Rancher's clusters, and `pleach import karydia`.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use pleach_core::kind::{PODS, kind};
use sha2::{Digest, Sha256};

use crate::support::tenancy::*;
use crate::support::*;

fn offline(folder: &Path, arguments: &str) -> Ran {
    Ran::of(
        std::process::Command::new(PLEACH).args(arguments.split_whitespace()).env_clear().current_dir(folder),
    )
}

fn read(text: &str) -> Vec<Value> {
    pleach_manifest::parse("", text, |document| document.value).into_iter().map(Result::unwrap).collect()
}

fn on_the_host(namespace: &str, name: &str) -> Value {
    let mut pod = pod(namespace, name);
    pod["spec"]["hostPID"] = json!(true);
    pod
}

#[test]
fn real_servers_boot_with_the_rendered_file_refuse_a_pod_and_honour_an_exemption() {
    for (version, written) in
        [("1.23.6", "v1beta1"), ("1.24.3", "v1beta1"), ("1.25.3", "v1"), ("1.34.3", "v1")]
    {
        let mut cluster = Cluster::bare(version);
        let folder = cluster.sandbox.folder().to_owned();
        let rendered = offline(
            &folder,
            &format!("psa render -f rancher-restricted --kubernetes v{version}+rke2r1 --kubernetes 1.35"),
        )
        .ok();
        assert_has(&rendered, &[&format!("pod-security.admission.config.k8s.io/{written}\n")]);
        fs::write(folder.join("admission.yaml"), rendered).unwrap();
        cluster.sandbox.add_api_server_flag("--admission-control-config-file=admission.yaml");
        cluster.sandbox.restart_api_server(&Default::default()).unwrap();
        let api = cluster.admin();
        refused(
            api.try_out(&on_the_host("default", "p")),
            403,
            &["violates PodSecurity \"restricted:latest\""],
        );
        eventually(|| api.try_out(&on_the_host("kube-system", "p")).is_ok());
    }
}

#[test]
fn inject_keeps_comments_and_other_plugins_and_changes_nothing_twice() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let rke1 = concat!(
        "# ours\n",
        "kubernetes_version: v1.25.0-rancher1-1\n",
        "services:\n",
        "  kube-api:\n",
        "    admission_configuration:\n",
        "      kind: AdmissionConfiguration\n",
        "      plugins:\n",
        "        - name: EventRateLimit # keep\n",
        "          path: limits.yaml\n",
        "        - name: PodSecurity\n",
        "          configuration: {kind: Old}\n",
        "# end\n"
    );
    let kubeadm = "kind: InitConfiguration # keep\n---\napiVersion: kubeadm.k8s.io/VERSION\n\
        kind: ClusterConfiguration\nkubernetesVersion: v1.24.3 # ours\n";
    let cluster = "apiVersion: provisioning.cattle.io/v1\nkind: Cluster # ours\nmetadata:\n  name: c\n\
        spec:\n  kubernetesVersion: v1.30.1+k3s1\n  rkeConfig: {} # keep\n";
    let table = [
        (
            rke1.to_owned(),
            "",
            "/services/kube-api/admission_configuration/plugins/1/configuration/defaults/enforce",
            "restricted",
        ),
        (
            kubeadm.replace("VERSION", "v1beta3"),
            "",
            "/apiServer/extraArgs/admission-control-config-file",
            "/etc/kubernetes/admission/pleach-psa.yaml",
        ),
        (
            kubeadm.replace("VERSION", "v1beta4"),
            "",
            "/apiServer/extraArgs/0/name",
            "admission-control-config-file",
        ),
        (
            "# ours\r\nkube-apiserver-arg:\r\n- v=2 # keep\r\n".into(),
            "--distribution k3s",
            "/kube-apiserver-arg/1",
            "v=2",
        ),
        (
            "# ours\n# keep\n".into(),
            "--distribution rke2",
            "/pod-security-admission-config-file",
            "/etc/rancher/rke2/pleach-psa.yaml",
        ),
        (
            cluster.into(),
            "",
            "/spec/rkeConfig/machineSelectorFiles/0/fileSources/0/secret/items/0/path",
            "/etc/rancher/k3s/config/pleach-psa.yaml",
        ),
    ];
    fs::write(
        at("pleach-psa.yaml"),
        "kind: AdmissionConfiguration\nplugins:\n- name: EventRateLimit # mine\n",
    )
    .unwrap();
    for (before, flags, pointer, expected) in table {
        fs::write(at("config.yaml"), &before).unwrap();
        let inject = || {
            offline(
                folder.path(),
                &format!("psa inject config.yaml -f rancher-restricted --kubernetes 1.34 {flags}"),
            )
            .ok();
            ["config.yaml", "pleach-psa.yaml"].map(|name| fs::read_to_string(at(name)).unwrap())
        };
        let [after, beside] = inject();
        assert!(
            read(&after)
                .iter()
                .any(|document| document.pointer(pointer).is_some_and(|found| found == expected)),
            "{after}"
        );
        assert_has(&format!("{after}{beside}"), &["# ours", "# keep", "EventRateLimit # mine"]);
        assert_eq!(beside.contains("/v1beta1"), before.contains("v1.24"), "{beside}");
        assert_eq!(inject(), [after, beside]);
    }
    let lost = [
        (
            kubeadm.replace("VERSION", "v1beta4") + "apiServer: {extraArgs: {v: '2'}}\n",
            "extraArgs must be a list",
        ),
        (
            kubeadm.replace("VERSION", "v1beta4")
                + "apiServer: {extraVolumes: [{name: v, hostPath: /srv, mountPath: /etc/kubernetes}]}\n",
            "hides",
        ),
        ("kube-apiserver-arg: {v: 2}\n".into(), "must be a list"),
        ("kube-apiserver-arg+: [admission-control-config-file=/mine.yaml]\n".into(), "/mine.yaml already"),
        ("kind: AdmissionConfiguration\nplugins: {name: EventRateLimit}\n".into(), "plugins must be a list"),
        ("kubernetes_version: 1.24\n".into(), "quote it"),
    ];
    for (before, fragment) in lost {
        fs::write(at("config.yaml"), &before).unwrap();
        assert_has(
            &offline(
                folder.path(),
                "psa inject config.yaml --distribution k3s -f rancher-restricted --kubernetes 1.34",
            )
            .stderr,
            &[fragment],
        );
        assert_eq!(fs::read_to_string(at("config.yaml")).unwrap(), before);
    }
    fs::create_dir_all(at("k3s/config.yaml.d"))
        .and_then(|()| fs::write(at("k3s/config.yaml.d/50.yaml"), ""))
        .unwrap();
    offline(folder.path(), "psa inject k3s/config.yaml.d/50.yaml -f rancher-restricted --kubernetes 1.34")
        .ok();
    assert!(
        at("k3s/pleach-psa.yaml").exists()
            && fs::read_to_string(at("k3s/config.yaml.d/50.yaml"))
                .unwrap()
                .starts_with("kube-apiserver-arg+:")
    );
    let taken = "kube-apiserver-arg: [admission-control-config-file=/mine.yaml]\n";
    fs::write(at("config.yaml"), taken).unwrap();
    fs::write(
        at("bad.yaml"),
        "kind: PodSecurityAdmissionConfigurationTemplate\n\
        configuration: {defaults: {enforce-version: v1.25.3}}\n",
    )
    .unwrap();
    for (flags, fragment) in [
        ("rancher-restricted --kubernetes 1.34", "/mine.yaml already"),
        ("rancher-restricted --kubernetes 1.22", "1.23 or later"),
        ("bad.yaml", "bad.yaml:1"),
    ] {
        let ran = offline(folder.path(), &format!("psa inject config.yaml --distribution k3s -f {flags}"));
        assert!(ran.code == Some(2) && ran.stderr.contains(fragment), "{ran:?}");
    }
    assert_eq!(fs::read_to_string(at("config.yaml")).unwrap(), taken);
}

fn open_crd(group: &str, version: &str, [plural, name]: [&str; 2], scope: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let versions = [json!({"name": version, "served": true, "storage": true, "schema": schema})];
    let spec = json!({
        "group": group,
        "scope": scope,
        "names": {"plural": plural, "kind": name},
        "versions": versions,
    });
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "",
        &format!("{plural}.{group}"),
        json!({"spec": spec}),
    )
}

#[test]
fn a_rancher_cluster_that_opts_in_is_configured_and_follows_its_upgrade() {
    let api = shared();
    let [home] = names();
    let groups = [("provisioning.cattle.io", "v1", "Namespaced"), ("management.cattle.io", "v3", "Cluster")];
    api.make(
        groups
            .map(|(group, version, scope)| open_crd(group, version, ["clusters", "Cluster"], scope))
            .into_iter()
            .chain([namespace(&home)]),
    );
    let [new, old] = groups.map(|(group, version, _)| kind(group, version, "clusters", "Cluster"));
    let spec = json!({
        "spec": {
            "kubernetesVersion": "v1.24.8+rke2r1",
            "rkeConfig": {"machineGlobalConfig": {"kube-apiserver-arg": ["v=2"]}},
        },
    });
    let cluster = object("provisioning.cattle.io/v1", "Cluster", &home, "c", spec.clone());
    eventually(|| api.try_out(&cluster).is_ok_and(|stored| stored["spec"] == spec["spec"]));
    refused(
        api.create(&cluster.clone().labelled("pleach.dev/pod-security", "absent")),
        400,
        &["create it first"],
    );
    let cluster = cluster.labelled("pleach.dev/pod-security", "rancher-restricted");
    api.try_out(&cluster).unwrap();
    assert!(api.list(&SECRETS, &home).is_empty());
    let version_in_file = |stored: Value| {
        let source = &stored["spec"]["rkeConfig"]["machineSelectorFiles"][0]["fileSources"][0]["secret"];
        let secret = api.get(&SECRETS, &home, text(&source["name"]));
        let file = BASE64_STANDARD.decode(text(&secret["data"][text(&source["items"][0]["key"])])).unwrap();
        assert_eq!(source["items"][0]["hash"], BASE64_STANDARD.encode(Sha256::digest(&file)));
        read(str::from_utf8(&file).unwrap())[0]["plugins"][0]["configuration"]["apiVersion"].clone()
    };
    let first = api.create(&cluster).unwrap();
    let upgraded =
        api.patch(&new, &home, "c", json!({"spec": {"kubernetesVersion": "v1.25.4+rke2r1"}})).unwrap();
    assert_eq!(version_in_file(upgraded), "pod-security.admission.config.k8s.io/v1");
    assert_eq!(version_in_file(first), "pod-security.admission.config.k8s.io/v1beta1");
    let mut opted_out = api.patch(&new, &home, "c", label("pleach.dev/pod-security", Value::Null)).unwrap();
    let left = opted_out["spec"]["rkeConfig"].take();
    assert_eq!(
        left,
        json!({"machineGlobalConfig": {"kube-apiserver-arg": ["v=2"]}, "machineSelectorFiles": []})
    );

    let engine =
        |version: &str| json!({"spec": {"rancherKubernetesEngineConfig": {"kubernetesVersion": version}}});
    let rke1 = object("management.cattle.io/v3", "Cluster", "", &home, engine("v1.25.0-rancher1-1"))
        .labelled("pleach.dev/pod-security", "rancher-privileged");
    eventually(|| {
        api.create(&rke1).is_ok_and(|stored| {
            stored["spec"].to_string().contains("\"pod-security.admission.config.k8s.io/v1\"")
        })
    });
    refused(api.patch(&old, "", &home, engine("v1.22.17-rancher1-2")), 400, &["1.23 or later"]);
}

#[test]
fn check_lists_what_a_level_would_refuse_and_writes_nothing() {
    let cluster = Cluster::running(&[]);
    let api = cluster.admin();
    api.chain(&["top", "below"]);
    let controller = |name: &str, replicas: u8, pod: Value| {
        let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod["spec"]});
        object(
            "apps/v1",
            "Deployment",
            "below",
            name,
            json!({
                "spec": {
                    "replicas": replicas,
                    "selector": {"matchLabels": {"app": name}},
                    "template": template,
                },
            }),
        )
    };
    let mut other = pod("", "");
    other["spec"]["hostIPC"] = json!(true);
    api.make([
        controller("one", 2, on_the_host("", "")),
        controller("two", 1, on_the_host("", "")),
        controller("fine", 1, pod("", "")),
        controller("idle", 0, other),
    ]);
    eventually(|| api.list(&PODS, "below").len() == 4);
    let before = api.get(&NAMESPACES, "", "below");
    let check = || api.pleach(&["psa", "check", "--level", "baseline", "top"]);
    let rows = |ran: &Ran| {
        Vec::from_iter(
            ran.stdout.lines().skip(1).map(|line| Vec::from_iter(line.split_whitespace()).join(" ")),
        )
    };
    let by_pods = check();
    assert_eq!(
        rows(&by_pods),
        ["below Deployment/one host namespaces", "below Deployment/two host namespaces"]
    );
    assert!(
        by_pods.code == Some(1) && by_pods.stderr.contains("Not judged: below/Deployment/idle."),
        "{by_pods:?}"
    );
    api.make([namespace("judge").labelled("pod-security.kubernetes.io/warn", "baseline")]);
    eventually_eq(
        || rows(&check()),
        ["idle", "one", "two"].map(|name| format!("below Deployment/{name} host namespaces")),
    );
    assert_eq!((api.get(&NAMESPACES, "", "below"), api.labels("below")[ENFORCE].is_null()), (before, true));
    assert_eq!(api.pleach(&["psa", "check", "--level", "baseline", "judge"]).code, Some(0));
}

#[test]
fn karydia_is_imported_from_files_and_from_a_cluster_alike() {
    let cluster = Cluster::running(&[]);
    let group = "karydia.gardener.cloud";
    let api = cluster.admin();
    let kinds = [["karydiaconfigs", "KarydiaConfig"], ["karydianetworkpolicies", "KarydiaNetworkPolicy"]];
    api.make(kinds.map(|names| open_crd(group, "v1alpha1", names, "Cluster")));
    let own = |kind: &str, name: &str, spec: Value| {
        object(&format!("{group}/v1alpha1"), kind, "", name, json!({"spec": spec}))
    };
    let others = json!({
        "namespaceSelector": {
            "matchExpressions": [{"key": format!("{group}/name"), "operator": "DoesNotExist"}],
        },
    });
    let internet = json!({"ipBlock": {"cidr": "0.0.0.0/0", "except": ["169.254.169.254/16"]}});
    let settings = json!({
        "networkPolicies": "open",
        "automountServiceAccountToken": "change-default",
        "seccompProfile": "runtime/default",
        "podSecurityContext": "nobody",
    });
    let objects = [
        own("KarydiaConfig", "karydia-config", settings),
        own(
            "KarydiaNetworkPolicy",
            "open",
            json!({"podSelector": {}, "policyTypes": ["Egress"], "egress": [{"to": [others, internet]}]}),
        ),
        namespace("usual"),
        namespace("lax")
            .annotated(&format!("{group}/podSecurityContext"), "none")
            .annotated(&format!("{group}/networkPolicy"), "absent"),
    ];
    for object in &objects {
        eventually(|| api.create(object).is_ok());
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, json!(objects).to_string()).unwrap();
    let printed = api.pleach(&["import", "karydia"]).ok();
    assert_eq!(printed, api.pleach(&["import", "karydia", "-f", file.path().to_str().unwrap()]).ok());
    assert_has(
        &printed,
        &[
            "# - The template absent is absent",
            "169.254.0.0/16",
            "key: kubernetes.io/metadata.name",
            "- kube-system",
        ],
    );
    fs::write(&file, json!(objects).to_string().replace("\"egress\"", "\"egres\"")).unwrap();
    api.pleach(&["import", "karydia", "-f", file.path().to_str().unwrap()])
        .fails_in_one_line(&["did you mean egress?"]);
    api.make(read(&printed));
    let in_force = |name: &str| {
        serde_json::from_str::<Value>(text(
            &api.get(&NAMESPACES, "", name)["metadata"]["annotations"]["pleach.dev/in-force"],
        ))
        .unwrap_or_default()
    };
    let summary = |in_force: Value| {
        json!([
            in_force["policies"],
            in_force["widening"],
            in_force["workloads"]["runAsUser"],
            in_force["workloads"]["withholdTokens"]
        ])
    };
    let expected = [
        json!([["karydia"], "Allow", 65534, "DefaultAccount"]),
        json!([["karydia-lax"], null, null, "DefaultAccount"]),
    ];
    eventually_eq(|| ["usual", "lax"].map(in_force).map(summary), expected);
}
