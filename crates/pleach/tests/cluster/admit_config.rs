//! Admission of the configuration and of quotas, and the schemas.

use crate::support::*;

#[test]
fn the_configuration_takes_only_kinds_that_can_propagate() {
    let api = shared();
    denied(
        api.delete(&CONFIGS, "", "config"),
        403,
        &["\"hncconfigurations.hnc.x-k8s.io\" denied", "forbidden"],
    );
    let table = [
        (json!([{"resource": "unicorns"}]), "no matches"),
        (json!([{"group": "apps", "resource": "secrets"}]), "no matches"),
        (json!([{"resource": "nodes"}]), "not namespaced"),
        (json!([{"group": "rbac.authorization.k8s.io", "resource": "roles"}]), "cannot be configured"),
        (json!([{"resource": "rolebinding", "mode": "Ignore"}]), "cannot be configured"),
        (json!([{"resource": "subnamespaceanchors"}]), "cannot be configured"),
        (json!([{"resource": "jobs"}, {"group": "batch", "resource": "job"}]), "Duplicate value"),
    ];
    for (resources, fragment) in table {
        denied(api.set_resources(resources), 422, &[fragment]);
    }
}

#[test]
fn a_quota_takes_only_what_a_resource_quota_would() {
    let api = shared();
    let [a] = names();
    api.make([namespace(&a), quota(&a, "good", json!({"pods": 5, "limits.cpu": "500m"}))]);
    denied(
        api.create(&quota(&a, "bad", json!({"kittens": "1"}))),
        422,
        &["\"hrq.hnc.x-k8s.io\" denied", ".spec.hard", "kittens"],
    );
    let negative = json!({"spec": {"hard": {"pods": "-1"}}});
    denied(api.patch(&pleach_core::kind::QUOTAS, &a, "good", negative), 422, &[".spec.hard"]);
    denied(
        api.create(&quota(&a, "bad", json!({"pods": "1e1.5"}))),
        422,
        &[".spec.hard[pods]", "not a quantity"],
    );
    denied(api.create(&quota(&a, "bad", json!({"pods": "1.5"}))), 422, &["must be an integer"]);
    let stored = api.list(&pleach_core::kind::RESOURCE_QUOTAS, &a);
    assert!(stored.iter().all(|quota| quota["metadata"]["name"] == GENERATED), "a trial was stored");
}

#[test]
fn the_schemas_enforce_names_and_modes() {
    let api = shared();
    let [a] = names();
    api.make([namespace(&a)]);
    let group = "hnc.x-k8s.io/v1alpha2";
    let replies = [
        api.create(&object(group, "HierarchyConfiguration", &a, "other", json!({}))),
        api.create(&object(group, "HNCConfiguration", "", "other", json!({}))),
        api.set_resources(json!([{"resource": "secrets", "mode": "propagate"}])),
    ];
    for reply in replies {
        assert_has(&reply.unwrap_err().to_string(), &["Unsupported value"]);
    }
    assert_has(
        &api.set_spec(&a, json!({"labels": [{"key": "k"}]})).unwrap_err().to_string(),
        &["Required value"],
    );
    let stored = api.create(&hierarchy(&a, json!({}))).unwrap();
    assert_eq!((&stored["spec"], &stored["status"]), (&json!({}), &Value::Null), "there are no defaults");
}

#[test]
fn the_built_in_roles_gain_what_their_names_say() {
    let api = shared();
    let [a, admin, editor, viewer] = names();
    api.make([namespace(&a)]);
    let table = [
        (&admin, "admin", [true, true, true]),
        (&editor, "edit", [false, true, false]),
        (&viewer, "view", [false; 3]),
    ];
    for (user, role, writes) in table {
        api.grant(&a, role, user);
        let resources = ["hierarchyconfigurations", "subnamespaceanchors", "hierarchicalresourcequotas"];
        eventually_eq(
            || resources.map(|resource| api.may(user, "list", "hnc.x-k8s.io", resource, &a)),
            [true; 3],
        );
        assert_eq!(
            resources.map(|resource| api.may(user, "delete", "hnc.x-k8s.io", resource, &a)),
            writes,
            "{role}"
        );
    }
}
