//! Requests on the HNCConfiguration.

use crate::fixture::*;

fn configure(resources: Value) -> Attempt {
    patch(config(json!([])), spec(json!({"resources": resources})))
}

#[test]
fn each_entry_names_a_kind_that_can_propagate() {
    let entry = |resource: &str| configure(json!([{"resource": resource}]));
    let undiscovered = json!([{"group": "down.example.com", "resource": "widgets"}]);
    let rows = [
        (entry("configmaps"), Allowed),
        (entry("widgets"), Refused(422, "has no matches in the cluster")),
        (entry("namespaces"), Refused(422, "is not namespaced")),
        (entry("roles"), Refused(422, "always propagates")),
        (entry("subnamespaceanchors"), Refused(422, "makes the tree itself")),
        (configure(json!([{"resource": "secrets"}, {"resource": "secret"}])), Refused(422, "[1]: Duplicate")),
        (configure(undiscovered), Refused(503, "does not answer")),
        (delete(config(json!([]))), Refused(403, "cannot be deleted")),
    ];
    acme().check(Webhook::Config, rows);
}

#[test]
fn a_new_mode_may_not_overwrite_an_object() {
    let mode = |mode: &str| configure(json!([{"resource": "configmaps", "mode": mode}]));
    let rows = [
        (mode("Propagate"), Refused(409, "overwrite ConfigMap \"settings\" in namespace \"web\"")),
        (mode("AllowPropagate"), Allowed),
        (mode("Remove"), Allowed),
    ];
    acme_with([config_map("acme", "settings"), config_map("web", "settings")]).check(Webhook::Config, rows);
}
