//! The commands that need no AWS.

use std::fs;

use pleach_sandbox::aws::{cloud_init, python};

use crate::support::*;

const INIT: &str = "init --cluster-name on --region us-west-2 --availability-zone us-west-2a --s3-uri \
     s3://pleach-test --external-dns-name api.example.com";

#[test]
fn the_cases_pass_cfn_lint_and_cloud_init() {
    let workdir = Workdir::new("");
    let mut lint = python("cfn-lint").unwrap();
    let network = case("multi-az").replace("type: classic", "type: network")
        + "pleach: {image: example.com/pleach:1}\n";
    let reused = case("migration").replace(
        "vpcCIDR: 10.0.0.0/16",
        "vpc: {id: vpc-01234567}\ninternetGateway: {idFromStackOutput: a}\n\
         sshAccessAllowedSourceCIDRs: [10.0.0.0/8]",
    );
    for (index, text) in CASES.map(case).into_iter().chain([network, reused]).enumerate() {
        workdir.save(&text).run(&format!("render --out {index}"), 0, &["Wrote"]);
        lint.args(
            fs::read_dir(workdir.path(&index.to_string()))
                .unwrap()
                .map(|entry| entry.unwrap().path())
                .filter(|path| path.extension().is_some_and(|extension| extension == "json")),
        );
    }
    assert_eq!(lint.get_args().count(), 27);
    assert_eq!(assert_exit(lint.args(["--regions", "us-west-2"]), 0, &[]), "");
    for role in (0..3).flat_map(|index| fs::read_dir(workdir.path(&format!("{index}/boot"))).unwrap()) {
        let file = role.unwrap().path().join("cloud-config.yaml");
        assert_exit(cloud_init().unwrap().args(["schema", "--config-file"]).arg(&file), 0, &["Valid "]);
        // cloud-init's schema accepts a misspelt top-level key, so check those keys here.
        let keys = pleach_manifest::read(&[file], |document| document.root().keys().unwrap().join(" "))
            .remove(0)
            .unwrap();
        assert_eq!(keys, "runcmd write_files");
    }
    assert!(workdir.proxy.take().is_empty());
}

#[test]
fn render_gives_the_same_bytes_however_the_file_is_saved_and_touches_only_its_own_files() {
    let text = case("multi-az");
    let workdir = Workdir::new(&case("multi-az"));
    workdir.run("render --out a", 0, &["6 templates", "6 roles"]);
    let as_json = pleach_manifest::parse("", &text, |document| document.value.to_string()).remove(0).unwrap();
    let wide = pleach_manifest::Encoding::Utf16Le.encode(&format!("\u{feff}{text}"));
    for bytes in [
        format!("\u{feff}---\n{}\n---\n", text.replace('\n', "\r\n")).into_bytes(),
        as_json.into_bytes(),
        wide,
    ] {
        fs::write(workdir.path("other"), bytes).unwrap();
        workdir.run("render -f other --out b", 0, &[]);
        assert_exit(
            std::process::Command::new("diff").arg("-r").args([workdir.path("a"), workdir.path("b")]),
            0,
            &[],
        );
    }
    fs::write(workdir.path("a/Mine.json"), "mine").unwrap();
    workdir.edit("batch-jobs", "mine").run("render --out a", 1, &["a/Mine.json was not written by `render`"]);
    workdir.edit("name: mine", "name: night").run("render --out a", 0, &[]);
    assert_eq!(
        ["a/Batchjobs.json", "a/boot/pool-batch-jobs", "a/Night.json"]
            .map(|name| workdir.path(name).exists()),
        [false, false, true]
    );
    assert_eq!(workdir.read("a/Mine.json"), "mine");
    workdir.edit("count: 3", "count: 2").edit("10.40.1.0/24", "10.40.0.0/24").run(
        "render --out c",
        1,
        &["cluster.yaml:22: ", "odd number"],
    );
    assert!(!workdir.path("c").exists());
}

#[test]
fn diff_against_a_folder_has_four_exits_and_calls_nothing() {
    let workdir = Workdir::new(&case("migration"));
    fs::create_dir(workdir.path("old")).unwrap();
    workdir.run("diff --against old", 1, &["old has no root.json"]);
    fs::copy(case_file("legacy-root.json"), workdir.path("old/root.json")).unwrap();
    workdir.run("diff --against old --leave-behind Etcd0EBS", 3, &["old/Controlplane.json"]);
    fs::copy(case_file("legacy-control-plane.json"), workdir.path("old/Controlplane.json")).unwrap();
    workdir.run("diff --against old", 3, &["pass --leave-behind Etcd0EBS", "releaseChannel: it is obsolete"]);
    workdir.run(
        "diff --against old --leave-behind Etcd0EBS",
        2,
        &["- leave   Etcd0EBS", "- remove  Etcd0EIP", "two updates", "0 replaced"],
    );
    workdir.run("render --out new", 0, &[]);
    workdir.run("diff --against new", 0, &["No changes."]);
    workdir.run("diff --against new --force", 1, &["unexpected argument"]);
    for verb in ["validate", "diff", "apply --yes", "destroy --yes", "status", "kubeconfig"] {
        workdir.save(&(case("minimal") + "etcd: {count: 2}\n")).run(
            verb,
            1,
            &["cluster.yaml:20: etcd.count"],
        );
    }
    workdir.run("--help", 0, &["experimental", "Only real AWS"]);
    assert!(workdir.proxy.take().is_empty());
}

#[test]
fn init_writes_a_valid_file_with_a_pinned_image_and_overwrites_none() {
    let workdir = Workdir::new("mine");
    workdir.run(&format!("{INIT} --no-record-set"), 1, &["cluster.yaml exists"]);
    workdir.run(&format!("{INIT} -f a"), 1, &["--hosted-zone-id"]);
    workdir.run(&format!("{INIT} -f a --no-record-set --ami-id x"), 1, &["amiId: give the ID"]);
    workdir.run(
        &format!("{INIT} -f a --hosted-zone-id Z1 --key-name <a>:#'\" --ami-id ami-01234567"),
        0,
        &["Wrote a"],
    );
    assert!(workdir.proxy.take().is_empty());
    workdir.run("render -f a --out out", 0, &[]);
    assert_has(&workdir.read("out/Etcd.json"), &[r#""KeyName": "<a>:#'\"""#]);
    workdir.run(&format!("{INIT} -f b --no-record-set"), 0, &[]);
    assert_has(&workdir.read("b"), &["\namiId: ami-"]);
    assert_eq!(
        (workdir.run("validate -f b", 0, &[]), workdir.read("cluster.yaml")),
        ("b is valid.\n".into(), "mine".into())
    );
}
