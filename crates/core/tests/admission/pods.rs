//! The defaults and the requirements that a policy's `workloads` set for pods.

use crate::fixture::*;

fn hardened(workloads: Value) -> Value {
    tenancy("eng", json!({"workloads": workloads}))
}

fn pod_with(field: &str, value: Value) -> Value {
    let mut pod = pod("web", "app");
    pod["spec"][field] = value;
    pod
}

#[test]
fn a_new_pod_gets_the_defaults_that_it_lacks() {
    let context = |fields| Patched(sets([("/spec/securityContext", fields)]));
    let running_as = |fields| create(pod_with("securityContext", fields));
    let rows = [
        (create(pod("web", "app")), context(json!({"runAsUser": 1000, "runAsGroup": 2000}))),
        (running_as(json!({"runAsUser": 5})), context(json!({"runAsUser": 5, "runAsGroup": 2000}))),
        (running_as(json!({"runAsUser": 5, "runAsGroup": 5})), Allowed),
        (create(pod_with("os", json!({"name": "windows"}))), Allowed),
        (create(pod("ops", "app")), Allowed),
    ];
    acme_with([hardened(json!({"runAsUser": 1000, "runAsGroup": 2000}))]).check(Webhook::Defaults, rows);
}

#[test]
fn a_token_is_withheld_unless_the_pod_or_its_account_asks() {
    let asks = json!({"automountServiceAccountToken": true});
    let rows = [
        (create(pod("web", "app")), Patched(sets([("/spec/automountServiceAccountToken", json!(false))]))),
        (create(pod_with("automountServiceAccountToken", json!(true))), Allowed),
        (create(pod_with("serviceAccountName", json!("robot"))), Allowed),
    ];
    let robot = object("v1", "ServiceAccount", "web", "robot", asks);
    acme_with([hardened(json!({"withholdTokens": "AllAccounts"})), robot]).check(Webhook::Defaults, rows);
}

#[test]
fn a_pod_may_not_depart_from_a_required_setting() {
    let running_as = |user: u32| create(pod_with("securityContext", json!({"runAsUser": user})));
    let rows = [
        (running_as(1000), Allowed),
        (running_as(0), Refused(403, "eng/p, spec.containers[0].securityContext.runAsUser must be 1000")),
        (create(pod("ops", "app")), Allowed),
    ];
    acme_with([hardened(json!({"runAsUser": 1000, "require": ["runAsUser"]}))]).check(Webhook::Pod, rows);
}

#[test]
fn any_user_but_root_can_be_required() {
    let running_as = |context: Value| create(pod_with("securityContext", context));
    let world = acme_with([hardened(json!({"runAsNonRoot": true, "require": ["runAsNonRoot"]}))]);
    let filled = json!({"runAsUser": 1_000_650_000, "runAsNonRoot": true});
    let rows = [
        (
            running_as(json!({"runAsUser": 1_000_650_000})),
            Patched(sets([("/spec/securityContext", filled.clone())])),
        ),
        (running_as(json!({"runAsUser": 0})), Allowed),
    ];
    world.check(Webhook::Defaults, rows);
    let mut overriding = pod_with("securityContext", filled.clone());
    overriding["spec"]["containers"][0]["securityContext"] = json!({"runAsUser": 0});
    let rows = [
        (running_as(filled), Allowed),
        (
            running_as(json!({"runAsUser": 5, "runAsNonRoot": false})),
            Refused(403, "runAsNonRoot must be true"),
        ),
        (create(overriding), Refused(403, "containers[0].securityContext.runAsUser may not be 0")),
    ];
    world.check(Webhook::Pod, rows);

    let assigned = pod_with("securityContext", json!({"runAsUser": 1_000_650_000}));
    let rows =
        [(create(assigned.annotated("openshift.io/scc", "restricted-v2")), Refused(403, "runAsNonRoot"))];
    acme_with([hardened(json!({"runAsUser": 1000, "require": ["runAsUser"]}))]).check(Webhook::Pod, rows);
}

#[test]
fn a_pod_may_not_project_a_token_that_is_withheld() {
    let projecting = |audience: &str| {
        let sources = json!([{"serviceAccountToken": {"audience": audience, "path": "token"}}]);
        let mut pod = pod_with("volumes", json!([{"name": "token", "projected": {"sources": sources}}]));
        pod["spec"]["automountServiceAccountToken"] = json!(false);
        create(pod)
    };
    let rows = [
        (projecting("vault"), Allowed),
        (projecting("https://api.example.com"), Refused(403, "spec.volumes[0] may not project a token")),
        (create(pod("web", "app")), Refused(403, "automountServiceAccountToken must be false")),
    ];
    let policy = hardened(json!({"withholdTokens": "AllAccounts", "require": ["withholdTokens"]}));
    acme_with([policy]).check(Webhook::Pod, rows);
}
