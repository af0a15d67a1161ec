//! The commands that need no AWS.

use std::fs;

use pleach_sandbox::aws::{cloud_init, python};

use crate::support::*;

const INIT: &str = "init --cluster-name on --region us-west-2 --availability-zone us-west-2a --s3-uri s3://pleach-test --external-dns-name api.example.com";

#[test]
fn the_cases_pass_cfn_lint_and_cloud_init() {
    let (desk, mut lint) = (Desk::new(""), python("cfn-lint").unwrap());
    let network = case("multi-az").replace("type: classic", "type: network")
        + "pleach: {image: example.com/pleach:1}\n";
    let reused = case("migration").replace("vpcCIDR: 10.0.0.0/16", "vpc: {id: vpc-01234567}\ninternetGateway: {idFromStackOutput: a}\nsshAccessAllowedSourceCIDRs: [10.0.0.0/8]");
    for (at, text) in CASES.map(case).into_iter().chain([network, reused]).enumerate() {
        desk.save(&text).run(&format!("render --out {at}"), 0, &["Wrote"]);
        lint.args(
            fs::read_dir(desk.at(&at.to_string()))
                .unwrap()
                .map(|it| it.unwrap().path())
                .filter(|it| it.extension().is_some_and(|it| it == "json")),
        );
    }
    assert_eq!(lint.get_args().count(), 27);
    assert_eq!(ends(lint.args(["--regions", "us-west-2"]), 0, &[]), "");
    for role in (0..3).flat_map(|at| fs::read_dir(desk.at(&format!("{at}/boot"))).unwrap()) {
        let file = role.unwrap().path().join("cloud-config.yaml");
        ends(cloud_init().unwrap().args(["schema", "--config-file"]).arg(&file), 0, &["Valid "]);
        // Its schema lets a misspelt key pass at the top.
        let keys =
            pleach_manifest::read(&[file], |it| it.root().keys().unwrap().join(" ")).remove(0).unwrap();
        assert_eq!(keys, "runcmd write_files");
    }
    assert!(desk.proxy.take().is_empty());
}

#[test]
fn render_gives_the_same_bytes_however_the_file_is_saved_and_touches_only_its_own_files() {
    let (text, desk) = (case("multi-az"), Desk::new(&case("multi-az")));
    desk.run("render --out a", 0, &["6 templates", "6 roles"]);
    let as_json = pleach_manifest::parse("", &text, |it| it.value.to_string()).remove(0).unwrap();
    let wide = pleach_manifest::Encoding::Utf16Le.encode(&format!("\u{feff}{text}"));
    for bytes in [
        format!("\u{feff}---\n{}\n---\n", text.replace('\n', "\r\n")).into_bytes(),
        as_json.into_bytes(),
        wide,
    ] {
        fs::write(desk.at("other"), bytes).unwrap();
        desk.run("render -f other --out b", 0, &[]);
        ends(std::process::Command::new("diff").arg("-r").args([desk.at("a"), desk.at("b")]), 0, &[]);
    }
    fs::write(desk.at("a/Mine.json"), "mine").unwrap();
    desk.edit("batch-jobs", "mine").run("render --out a", 1, &["a/Mine.json was not written by `render`"]);
    desk.edit("name: mine", "name: night").run("render --out a", 0, &[]);
    assert_eq!(
        ["a/Batchjobs.json", "a/boot/pool-batch-jobs", "a/Night.json"].map(|it| desk.at(it).exists()),
        [false, false, true]
    );
    assert_eq!(desk.read("a/Mine.json"), "mine");
    desk.edit("count: 3", "count: 2").edit("10.40.1.0/24", "10.40.0.0/24").run(
        "render --out c",
        1,
        &["cluster.yaml:22: ", "odd number"],
    );
    assert!(!desk.at("c").exists());
}

#[test]
fn diff_against_a_folder_has_four_exits_and_calls_nothing() {
    let desk = Desk::new(&case("migration"));
    fs::create_dir(desk.at("old")).unwrap();
    desk.run("diff --against old", 1, &["old has no root.json"]);
    fs::copy(case_file("legacy-root.json"), desk.at("old/root.json")).unwrap();
    desk.run("diff --against old --leave-behind Etcd0EBS", 3, &["old/Controlplane.json"]);
    fs::copy(case_file("legacy-control-plane.json"), desk.at("old/Controlplane.json")).unwrap();
    desk.run("diff --against old", 3, &["pass --leave-behind Etcd0EBS", "releaseChannel: it is obsolete"]);
    desk.run(
        "diff --against old --leave-behind Etcd0EBS",
        2,
        &["- leave   Etcd0EBS", "- remove  Etcd0EIP", "two updates", "0 replaced"],
    );
    desk.run("render --out new", 0, &[]);
    desk.run("diff --against new", 0, &["No changes."]);
    desk.run("diff --against new --force", 1, &["unexpected argument"]);
    for verb in ["validate", "diff", "apply --yes", "destroy --yes", "status", "kubeconfig"] {
        desk.save(&(case("minimal") + "etcd: {count: 2}\n")).run(verb, 1, &["cluster.yaml:20: etcd.count"]);
    }
    desk.run("--help", 0, &["experimental", "Only real AWS"]);
    assert!(desk.proxy.take().is_empty());
}

#[test]
fn init_writes_a_valid_file_with_a_pinned_image_and_overwrites_none() {
    let desk = Desk::new("mine");
    desk.run(&format!("{INIT} --no-record-set"), 1, &["cluster.yaml exists"]);
    desk.run(&format!("{INIT} -f a"), 1, &["--hosted-zone-id"]);
    desk.run(&format!("{INIT} -f a --no-record-set --ami-id x"), 1, &["amiId: give the ID"]);
    desk.run(
        &format!("{INIT} -f a --hosted-zone-id Z1 --key-name <a>:#'\" --ami-id ami-01234567"),
        0,
        &["Wrote a"],
    );
    assert!(desk.proxy.take().is_empty());
    desk.run("render -f a --out out", 0, &[]);
    assert_has(&desk.read("out/Etcd.json"), &[r#""KeyName": "<a>:#'\"""#]);
    desk.run(&format!("{INIT} -f b --no-record-set"), 0, &[]);
    assert_has(&desk.read("b"), &["\namiId: ami-"]);
    assert_eq!(
        (desk.run("validate -f b", 0, &[]), desk.read("cluster.yaml")),
        ("b is valid.\n".into(), "mine".into())
    );
}
