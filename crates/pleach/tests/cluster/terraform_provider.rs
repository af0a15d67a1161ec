//! The provider itself: connecting, failing, and what is shipped.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use pleach_core::kind::NETWORK_POLICIES;

use crate::support::terraform::*;
use crate::support::*;

#[test]
fn it_connects_only_as_it_is_told_and_shows_no_credential() {
    let api = shared();
    let space = Space::alone(PROGRAMS[0], &shared());
    let kubeconfig: Value = serde_json::from_slice(&fs::read(&api.kubeconfig).unwrap()).unwrap();
    let cluster = &kubeconfig["clusters"][0]["cluster"];
    let token = text(&kubeconfig["users"][0]["user"]["token"]);
    let root = &space.workspace.root;
    let host = text(&cluster["server"]);
    let authority =
        String::from_utf8(BASE64_STANDARD.decode(text(&cluster["certificate-authority-data"])).unwrap())
            .unwrap();
    let credential = json!({
        "apiVersion": "client.authentication.k8s.io/v1",
        "kind": "ExecCredential",
        "status": {"token": token},
    });
    fs::copy(&api.kubeconfig, root.join("own")).unwrap();
    fs::write(root.join("ca.pem"), &authority).unwrap();
    fs::write(root.join("login"), format!("#!/bin/sh\n[ \"$1$A\" = ab ] && echo '{credential}'; exit $2"))
        .unwrap();
    fs::set_permissions(root.join("login"), PermissionsExt::from_mode(0o755)).unwrap();
    space.with(&hcl_policy("p", "", "")).apply(&[]);

    let direct = format!(r#"host = "{host}"; cluster_ca_certificate = file("ca.pem");"#);
    let exec = r#"exec {
        api_version = "client.authentication.k8s.io/v1"
        command = "./login"; args = ["a"]; env = { A = "b" }
    }"#;
    for (block, variables, code, shown) in [
        ("", vec![("KUBECONFIG", "own")], 1, "No connection is configured"),
        (r#"config_paths = ["~/own"]; experiments { manifest_resource = true }"#, vec![], 0, "No changes"),
        (&format!("{direct} token = {token:?}"), vec![], 0, "No changes"),
        (&format!("{direct} {exec}"), vec![], 0, "No changes"),
        (
            "",
            vec![("KUBE_HOST", host), ("KUBE_TOKEN", token), ("KUBE_CLUSTER_CA_CERT_DATA", &authority)],
            0,
            "No changes",
        ),
        ("", vec![("KUBE_HOST", host), ("KUBE_TOKEN", token), ("KUBE_INSECURE", "true")], 0, "No changes"),
        ("", vec![("KUBE_HOST", host), ("KUBE_TOKEN", token)], 1, "cannot reach the API server"),
        (r#"token = "wrong""#, vec![("KUBE_CONFIG_PATHS", "own")], 1, "does not accept these credentials"),
        (r#"config_path = "own"; config_context = "other""#, vec![], 1, "it has no context \"other\""),
        (&format!(r#"{direct} token = "{token}\n""#), vec![], 0, "No changes"),
        (&format!(r#"{direct} token = "{token}\na""#), vec![], 1, "the token has a line break"),
        (
            &format!("{direct} {}", exec.replace(r#"["a"]"#, r#"["a", "1"]"#)),
            vec![],
            1,
            "credential program ended with",
        ),
        (
            &format!(r#"{direct} proxy_url = "htp://u:{token}@127.0.0.1:1""#),
            vec![],
            1,
            "must begin with http://",
        ),
        (r#"config_path = "absent""#, vec![], 1, "cannot use the kubeconfig absent"),
    ] {
        space.save("provider.tf", &format!("provider \"pleach\" {{ {block} }}"));
        let ran = unwrapped(space.workspace.command("plan -detailed-exitcode").envs(variables));
        assert!(!format!("{ran:?}").contains(token));
        ran.ends(code, &[shown]);
    }
    let late = r#"resource "terraform_data" "late" { input = "own" }
        provider "pleach" { config_path = terraform_data.late.output }"#;
    space
        .save("provider.tf", late)
        .with(&(hcl_policy("p", "", "") + &hcl_policy("q", "", "")))
        .apply(&["The object was not read", "2 added"]);
    let schema = Ran::of(&mut space.command("providers schema -json")).json();
    let arguments = &schema["provider_schemas"][pleach_terraform::SOURCE]["provider"]["block"]["attributes"];
    assert!(["token", "password", "client_key"].iter().all(|name| arguments[name]["sensitive"] == true));
}

#[test]
fn only_a_404_for_the_object_removes_it_and_the_next_apply_repairs_a_failed_one() {
    let api = shared();
    let mut space = Space::alone(PROGRAMS[0], &shared());
    let proxy = Proxy::start(shared_cluster(), &api.kubeconfig);
    space.kubeconfig = proxy.kubeconfig.clone();
    for spec in ["", "ingress {}"] {
        proxy.rule(|asked| if asked.is_write() { Fate::LoseReply } else { Fate::Pass });
        space.with(&hcl_policy("p", "", spec)).try_apply().ends(1, &["cannot reach the API server"]);
        proxy.rule(|asked| if asked.is_write() { Fate::Cut } else { Fate::Pass });
        space.with(&hcl_policy("p", "", "egress {}")).try_apply().ends(1, &["cannot reach the API server"]);
        proxy.heal();
        space.apply(&[]);
        assert_eq!(api.get(&NETWORK_POLICIES, &space.home, "p")["spec"]["egress"], json!([{}]));
    }
    let down =
        json!({"kind": "Status", "message": "Internal error occurred: failed calling webhook"}).to_string();
    proxy.rule(move |asked| if asked.is_write() { Fate::Answer(500, down.clone()) } else { Fate::Pass });
    let kept = hcl_policy("p", "", "egress {}");
    space
        .with(&(kept.clone() + &hcl_policy("refused", "", "")))
        .try_apply()
        .ends(1, &["failed calling webhook"]);
    assert_eq!(space.with(&kept).run("state list").ok(), "pleach_network_policy.p");
    for code in [403, 404, 500] {
        proxy.rule(move |_| Fate::Answer(code, "a proxy's own page".into()));
        space.run("apply -refresh-only -auto-approve").ends(1, &["Cannot read"]);
    }
    proxy.heal();
    space.plan().ends(0, &[]);
}

#[test]
fn both_programs_install_the_release_archive_from_a_mirror() {
    let mirror = tempfile::tempdir().unwrap();
    let release =
        xtask::provider::pack(&[(xtask::provider::platform(), PROVIDER.into())], mirror.path()).unwrap();
    Ran::of(
        std::process::Command::new("sh").args(["-c", "sha256sum --check *SHA256SUMS"]).current_dir(release),
    )
    .ends(0, &[".zip: OK"]);
    for program in PROGRAMS {
        let space = Space::alone(program, &shared());
        let root = &space.workspace.root;
        fs::remove_dir_all(root.join(".terraform"))
            .and(fs::remove_file(root.join(".terraform.lock.hcl")))
            .unwrap();
        space.save(
            "cli.tfrc",
            &format!("provider_installation {{ filesystem_mirror {{ path = {:?} }} }}", mirror.path()),
        );
        space.with(&hcl_policy("p", "", "")).run("init").ends(0, &["Installed pleach.dev/pleach/pleach"]);
        space.plan().ends(2, &["1 to add"]);
    }
}
