//! Tests the parts of a boot that need no machine: the scripts' logic, kubeadm's offline phases and the keys.

use std::fs;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;
use std::process::Command;

use pleach_sandbox::aws::kubeadm;
use pleach_sandbox::{DEFAULT_VERSION, Programs, Sandbox, Wanted};
use serde_json::{Value, json};

use crate::support::*;

const TOKEN: &str = "abcdef.0123456789abcdef";

/// Returns a command that runs a function of `common.sh` as if on a machine at 10.40.16.9.
fn shell_function(role: &Path, arguments: &[&str]) -> Command {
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

/// Runs kubeadm on a role's file, filled in as at boot. Certificates go in `pki`, beside the role folders.
#[track_caller]
fn run_kubeadm(role: &Path, file: &str, arguments: &str) -> String {
    let filled = assert_exit(&mut shell_function(role, &["fill", file, TOKEN, &"a".repeat(64)]), 0, &[]);
    let kind = "kind: ClusterConfiguration";
    assert!(
        ![".invalid", "192.0.2.", "198.51.100.", "000000"]
            .iter()
            .any(|placeholder| filled.contains(placeholder)),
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
    let printed = assert_exit(&mut command, 0, &[]);
    assert!(!printed.contains("error unmarshaling") && !printed.contains("clusterDNS"), "{printed}");
    printed
}

#[test]
fn the_cases_pass_kubeadms_validation_and_offline_phases() {
    for (name, version) in CASES.map(|name| (name, "v1.34.3")).into_iter().chain([("minimal", "v1.33.5")]) {
        let workdir = Workdir::new(&case(name).replace("v1.34.3", version));
        workdir.run("render --out out", 0, &[]);
        for role in Vec::from_iter(fs::read_dir(workdir.path("out/boot")).unwrap())
            .into_iter()
            .map(|entry| entry.unwrap().path())
        {
            assert_exit(
                Command::new(kubeadm().unwrap())
                    .args(["config", "validate", "--config"])
                    .arg(role.join("kubeadm.yaml"))
                    .env_clear(),
                0,
                &["ok"],
            );
            run_kubeadm(&role, "kubeadm.yaml", "config validate");
        }
        let [member, controller] = ["etcd-0", "controller"].map(|name| workdir.path("out/boot").join(name));
        fs::write(
            member.join("both.yaml"),
            format!(
                "{}---\n{}",
                workdir.read("out/boot/etcd-0/kubeadm.yaml"),
                workdir.read("out/boot/etcd-0/kubelet.yaml")
            ),
        )
        .unwrap();
        run_kubeadm(&member, "both.yaml", "config validate");
        for certificate in ["etcd-ca", "etcd-server", "etcd-peer", "etcd-healthcheck-client"] {
            assert_has(
                &run_kubeadm(&member, "kubeadm.yaml", &format!("init phase certs {certificate}")),
                &["Generating"],
            );
        }
        run_kubeadm(&member, "kubeadm.yaml", "init phase etcd local --dry-run");
        let others = if name == "multi-az" {
            ",member1=https://10.40.32.9:2380,member2=https://10.40.48.9:2380"
        } else {
            ""
        };
        assert_has(
            &dry_run_manifest(&member, "etcd.yaml"),
            &["--name=member0\n", &format!("--initial-cluster=member0=https://10.40.16.9:2380{others}\n")],
        );

        assert_has(
            &run_kubeadm(&controller, "kubeadm-etcd-client.yaml", "init phase certs apiserver-etcd-client"),
            &["Generating"],
        );
        assert_has(
            &run_kubeadm(&controller, "kubeadm.yaml", "init phase certs all"),
            &[".example.com", "internal-prod-1.us-west-2.elb.amazonaws.com"],
        );
        run_kubeadm(&controller, "kubeadm.yaml", "init phase control-plane all --dry-run");
        assert_has(
            &dry_run_manifest(&controller, "kube-apiserver.yaml"),
            &["--etcd-servers=https://10.40.16.9:2379", "mountPath: /etc/pleach/bundle/admission.json"],
        );
    }
}

/// Reads a manifest that a dry run wrote. kubeadm chooses the name of its folder.
fn dry_run_manifest(role: &Path, name: &str) -> String {
    let mut folders = fs::read_dir(role).unwrap().map(|entry| entry.unwrap().path()).chain([role.into()]);
    folders.find_map(|folder| fs::read_to_string(folder.join(name)).ok()).unwrap()
}

#[test]
fn a_stand_in_in_the_users_own_text_stays_and_only_a_blank_disk_is_formatted() {
    let workdir = Workdir::new(&(case("minimal") + "      nodeLabels: {a: node.invalid, b: 192.0.2.1}\n"));
    workdir.run("render --out out", 0, &[]);
    let role = workdir.path("out/boot/pool-nodepool1");
    assert_exit(
        &mut shell_function(&role, &["fill", "kubeadm.yaml", TOKEN, "ff"]),
        0,
        &["a=node.invalid,b=192.0.2.1", TOKEN, "sha256:ff\n", "name: i-0123456789abcdef0\n"],
    );

    let disk = role.join("disk");
    let file = fs::File::options().read(true).write(true).create_new(true).open(disk).unwrap();
    file.set_len(160 << 20).unwrap();
    let superblock_after = |code| {
        assert_exit(&mut shell_function(&role, &["format_if_blank", "disk"]), code, &[]);
        let mut block = [0; 1024];
        file.read_exact_at(&mut block, 1024).map(|()| block).unwrap()
    };
    let formatted = superblock_after(0);
    assert!(formatted[56..58] == [0x53, 0xef] && superblock_after(0) == formatted);
    file.write_all_at(&[0; 4096], 0).unwrap();
    assert_eq!(superblock_after(1), [0; 1024]);
    assert_exit(&mut shell_function(&role, &["format_if_blank", "absent"]), 1, &["absent"]);
}

#[test]
fn only_the_node_of_a_machine_that_ec2_says_is_gone_is_deleted() {
    let workdir = Workdir::new(&case("minimal"));
    workdir.run("render --out out", 0, &[]);
    let nodes = "i-ready Ready\ni-gone NotReady,SchedulingDisabled\nown NotReady\ni-slow NotReady\ni-denied \
         NotReady\ni-later NotReady";
    for (name, script) in [
        ("kubectl", format!("case $1 in get) echo '{nodes}';; *) echo \"$*\";; esac")),
        ("aws", "case $* in *i-slow*) echo i-slow;; *i-denied*) exit 9;; esac".into()),
        ("hostname", "echo 10.0.0.9".into()),
    ] {
        fs::write(workdir.path(name), format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(workdir.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let mut prune = Command::new("/bin/bash");
    // With only these stubs on PATH, the script cannot reach a real cluster or cloud.
    prune
        .arg(workdir.path("out/boot/controller/run.sh"))
        .arg("prune")
        .env_clear()
        .env("PATH", workdir.path(""));
    assert_eq!(assert_exit(&mut prune, 9, &[]), "delete node i-gone --ignore-not-found\n");
}

#[test]
fn kubeadm_takes_the_keys_of_an_apply_and_a_real_server_takes_the_kubeconfig() {
    let workdir = Workdir::on_moto("keys", "minimal");
    workdir.run_read_only("kubeconfig", 1, &["pleach/keys/ca", "first `apply`"]);
    workdir.run("apply --yes", 0, &[]);
    workdir.run("render --out out", 0, &[]);
    let pki = workdir.path("out/boot/pki");
    let controller = workdir.path("out/boot/controller");
    fs::create_dir_all(pki.join("etcd")).unwrap();
    for (secret, stem, end) in [
        ("ca", "ca", "crt"),
        ("etcd-ca", "etcd/ca", "crt"),
        ("front-proxy-ca", "front-proxy-ca", "crt"),
        ("service-account", "sa", "pub"),
    ] {
        let reply =
            workdir.proxy.secrets("GetSecretValue", json!({"SecretId": format!("pleach/keys/{secret}")}));
        let both: Value = serde_json::from_str(reply["SecretString"].as_str().unwrap()).unwrap();
        for (key, end) in [("public", end), ("private", "key")] {
            fs::write(pki.join(format!("{stem}.{end}")), both[key].as_str().unwrap()).unwrap();
        }
    }
    run_kubeadm(&controller, "kubeadm-etcd-client.yaml", "init phase certs apiserver-etcd-client");
    assert_has(
        &run_kubeadm(&controller, "kubeadm.yaml", "init phase certs all"),
        &["Using existing ca ", "Using existing front-proxy-ca ", "existing \"sa\" key"],
    );

    let programs =
        Programs::find(&Wanted { version: Some(DEFAULT_VERSION.into()), folder: None }, &Default::default())
            .unwrap();
    let mut sandbox = Sandbox::start(&programs, None, &Default::default()).unwrap();
    let pki = pki.display();
    for flag in [
        "client-ca-file=@/ca.crt",
        "tls-sni-cert-key=@/apiserver.crt,@/apiserver.key",
        "service-account-key-file=@/sa.pub",
        "service-account-signing-key-file=@/sa.key",
    ] {
        sandbox.add_api_server_flag(&format!("--{}", flag.replace('@', &pki.to_string())));
    }
    sandbox.restart_api_server(&Default::default()).unwrap();
    workdir.run_read_only("kubeconfig --out cluster.yaml", 1, &["this command did not write it"]);
    for _ in 0..2 {
        workdir.run_read_only("kubeconfig --out admin --user dana", 0, &["works for 12h"]);
    }
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&workdir.path("admin").metadata().unwrap()) & 0o777,
        0o600
    );
    let sandbox_config: Value = serde_json::from_slice(&fs::read(sandbox.kubeconfig()).unwrap()).unwrap();
    let mut kubectl = Command::new(programs.kubectl.unwrap());
    kubectl.env_clear().env("HOME", workdir.path("")).env("KUBECONFIG", workdir.path("admin")).args([
        "auth",
        "whoami",
        "--tls-server-name=api.minimal.example.com",
        "--server",
    ]);
    assert_exit(
        kubectl.arg(sandbox_config["clusters"][0]["cluster"]["server"].as_str().unwrap()),
        0,
        &["dana", "kubeadm:cluster-admins"],
    );
}
