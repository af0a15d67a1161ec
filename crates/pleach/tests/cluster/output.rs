//! What holds for the output of every command.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::*;

/// A pipe whose reader has left.
fn closed_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

/// Returns a command whose stdout and stderr nobody reads.
fn unread(program: &str, kubeconfig: &Path, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split_whitespace()).env_clear().env("KUBECONFIG", kubeconfig);
    command.stdin(Stdio::null()).stdout(closed_pipe()).stderr(closed_pipe());
    command
}

/// Runs each command with no reader, and lists all that end with another code than the expected one.
#[track_caller]
fn assert_codes_unread(kubeconfig: &Path, cases: &[(&str, &str, i32)]) {
    let mut wrong = Vec::new();
    for (program, arguments, expected) in cases {
        let code = unread(program, kubeconfig, arguments).status().unwrap().code();
        if code != Some(*expected) {
            wrong.push(format!("`{arguments}` ends with {code:?}, not {expected}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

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
fn a_closed_pipe_hides_no_failure_and_cuts_no_work_short() {
    // No manager runs, so doctor finds a fault.
    let cluster = Cluster::installed();
    let api = cluster.admin();
    let kubeconfig = cluster.sandbox.kubeconfig();
    api.delete(&VALIDATING_WEBHOOKS, "", pleach_api::webhooks::VALIDATING).unwrap();
    api.delete(&MUTATING_WEBHOOKS, "", pleach_api::webhooks::MUTATING).unwrap();
    let warned = namespace("a").labelled("pod-security.kubernetes.io/warn", "restricted");
    eventually(|| api.create(&warned).is_ok());
    api.make([deployment("a", "web", 1)]);
    assert_codes_unread(
        &kubeconfig,
        &[
            (PLEACH, "doctor", 1),
            (PLEACH, "doctor -o json", 1),
            (PLEACH, "psa check --level restricted", 1),
            (HNS, "create b -n a --wait --timeout 1s", 1),
            (HNS, "get deployments -n a --watch", 0),
            (PLEACH, "backup", 0),
            (PLEACH, "uninstall --dry-run", 0),
            (PLEACH, "uninstall", 1),
            (PLEACH, "uninstall --yes", 0),
        ],
    );
}
