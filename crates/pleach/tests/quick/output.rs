//! What holds for the output of every command that works on files.

use std::path::Path;

use crate::common::output::{assert_codes_unread, assert_sanitized, disguised_name, unread};
use crate::common::*;

fn old_role(name: &str) -> Value {
    object("rbac.authorization.k8s.io/v1beta1", "Role", "a", name, json!({}))
}

#[test]
fn a_closed_pipe_changes_no_exit_code_on_files() {
    let workloads = manifests(&[deployment("a", "web", 1)]);
    let workloads = workloads.path().display();
    let old = manifests(&[old_role("old")]);
    let old = old.path().display();
    let absent = Path::new("/nonexistent");
    assert_codes_unread(
        absent,
        &[
            (PLEACH, "--help", 0),
            (PLEACH, "--no-such-flag", 2),
            (PLEACH, "completion bash", 0),
            (PLEACH, "doctor", 1),
            (PLEACH, "psa check --level restricted", 2),
            (PLEACH, &format!("net diff --base {workloads} -f {workloads} -o json"), 0),
            (PLEACH, &format!("migrate --to 1.34 {old}"), 3),
            (PLEACH, &format!("migrate --to 1.34 --diff {old}"), 3),
            (HNS, "version", 0),
            (HNS, "tree a", 1),
        ],
    );
    let mut filter = unread(PLEACH, absent, "migrate --to 1.34 --fix -");
    let input = manifests(&[old_role("old")]);
    assert_eq!(filter.stdin(input.reopen().unwrap()).status().unwrap().code(), Some(0));
}

#[test]
fn directional_controls_in_files_and_arguments_reach_only_data() {
    let name = disguised_name();
    let old = manifests(&[old_role(&name)]);
    let old = old.path().display();
    let folder = tempfile::tempdir().unwrap();
    let configuration = folder.path().join(&name);
    std::fs::write(&configuration, "token: x\n").unwrap();
    let inject = format!(
        "psa inject -f rancher-restricted --kubernetes 1.34 --distribution rke2 {}",
        configuration.display()
    );
    let absent = Path::new("/nonexistent");
    assert_sanitized(
        absent,
        &[
            (PLEACH, &name),
            (HNS, &name),
            (PLEACH, &format!("plan -f {name}")),
            (PLEACH, &format!("net list -f {name}")),
            (PLEACH, &format!("psa render -f {name}")),
            (PLEACH, &format!("{inject} --dry-run")),
            (PLEACH, &inject),
            (PLEACH, &format!("migrate --to 1.34 {old} -o markdown")),
            (PLEACH, &format!("migrate --to 1.34 {old} -o wide")),
        ],
    );
    for flag in ["--output=json", "--diff"] {
        run(PLEACH, absent, ["migrate", "--to=1.34", flag, &old.to_string()]).ends(3, &[&name]);
    }
}
