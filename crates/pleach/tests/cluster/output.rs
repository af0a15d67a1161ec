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

const DIRECTIONAL: &str = "\u{61c}\u{200e}\u{200f}\u{202a}\u{202b}\u{202c}\u{202d}\u{202e}\
    \u{2066}\u{2067}\u{2068}\u{2069}\u{2028}\u{2029}";

fn disguised_name() -> String {
    format!("left{DIRECTIONAL}right")
}

/// Whether the disguised name is shown, and none of its controls is.
fn is_sanitized(text: &str) -> bool {
    text.contains("right") && !text.contains(|character| DIRECTIONAL.contains(character))
}

/// Runs each command, and lists all that do not print the disguised name in its sanitized form.
#[track_caller]
fn assert_sanitized(kubeconfig: &Path, cases: &[(&str, &str)]) {
    let mut wrong = Vec::new();
    for (program, arguments) in cases {
        let ran = run(program, kubeconfig, arguments.split(' '));
        if !is_sanitized(&format!("{}{}", ran.stdout, ran.stderr)) {
            wrong.push(format!("{arguments:?}: {ran:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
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

#[test]
fn directional_controls_from_a_cluster_reach_neither_the_terminal_nor_the_log() {
    let mut cluster = Cluster::installed();
    let proxy = Proxy::start(&cluster, &cluster.pleach().kubeconfig);
    cluster.start(&[&format!("--kubeconfig={}", proxy.kubeconfig.display())]);
    let api = cluster.admin();
    let name = disguised_name();
    api.chain(&["top", "below"]);
    api.make([binding("top", "disguised", "view", &name)]);
    api.await_object(&ROLE_BINDINGS, "below", "disguised");
    let change = manifests(&[binding("top", "more", "edit", &name)]);
    let change = change.path().display();

    let refusal = json!({"kind": "Status", "code": 403, "message": name}).to_string();
    api.configure(&[("secrets", "Propagate")]);
    api.make([secret("top", "copied", "")]);
    api.await_object(&SECRETS, "below", "copied");
    proxy.rule(move |asked| {
        if asked.line.contains("/v1/secrets?") { Fate::Answer(403, refusal.clone()) } else { Fate::Pass }
    });
    proxy.end_watch("secrets");
    eventually(|| api.config()["status"]["conditions"].to_string().contains("right"));
    assert_sanitized(
        &cluster.sandbox.kubeconfig(),
        &[
            (PLEACH, "doctor"),
            (PLEACH, "who-can get pods -n below"),
            (PLEACH, &format!("plan -f {change}")),
            (PLEACH, &format!("plan -f {change} -o markdown")),
            (HNS, "config describe"),
        ],
    );
    let log = cluster.manager().process.log();
    assert!(is_sanitized(&log), "{log:?}");
    assert_has(&api.hns("get rolebindings -n top -o json").ok(), &[&name]);
}
