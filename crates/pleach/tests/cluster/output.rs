//! What holds for the output of every command that works on a cluster.

use crate::common::output::{assert_codes_unread, assert_sanitized, disguised_name, is_sanitized};
use crate::support::*;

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
