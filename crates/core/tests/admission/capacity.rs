//! The manager's own limits.

use crate::fixture::*;

/// Returns a chain of namespaces `PREFIX0` to `PREFIX(length - 1)`, with the root first.
fn chain(prefix: &str, length: usize) -> Vec<Value> {
    let name = |level: usize| format!("{prefix}{level}");
    let links = (1..length).map(|level| child(&name(level), &name(level - 1)));
    (0..length).map(|level| namespace(&name(level))).chain(links).collect()
}

fn policies(namespace: &str, count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(move |number| {
        let mut policy = tenancy(namespace, json!({}));
        policy["metadata"]["name"] = json!(format!("p{number}"));
        policy
    })
}

fn quotas(namespace: &str, count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(move |number| quota(namespace, &format!("q{number}"), json!({"pods": "1"})))
}

/// Makes the request as an admin of each parent that the tables name, who is no cluster admin.
fn as_admin(attempt: Attempt) -> Attempt {
    let parents = ["a1", "a2", "a61", "a62", "a63", "a66"];
    parents.into_iter().fold(attempt, |attempt, parent| attempt.granted(Admin(parent)))
}

#[test]
fn a_tree_has_at_most_64_levels_but_a_deeper_one_can_be_repaired() {
    let too_deep = || Refused(403, "would have 65 namespaces, and pleach's limit is 64");
    let world = World::of([chain("a", 70), chain("b", 2)].concat());
    let rows = [(create(anchor("a62", "new")), Allowed), (create(anchor("a63", "new")), too_deep())];
    world.check(Webhook::Anchor, rows);
    let rows = [
        (as_admin(create(child("b0", "a61"))), Allowed),
        (as_admin(create(child("b0", "a62"))), too_deep()),
        (as_admin(patch(child("a68", "a67"), spec(json!({"parent": "a66"})))), Allowed),
    ];
    world.check(Webhook::Hierarchy, rows);
    let annotated = namespace("new").annotated(pleach_core::names::PARENT, "a63");
    world.check(Webhook::Namespace, [(as_admin(create(annotated)), too_deep())]);
}

#[test]
fn policies_and_quotas_are_counted_along_each_path() {
    let mut objects = [chain("a", 3), chain("b", 1)].concat();
    objects.extend([namespace("side"), child("side", "a0")]);
    objects.extend(policies("a0", 32).chain(policies("a2", 32)).chain(policies("b0", 1)));
    objects.extend(quotas("a0", 128).chain(quotas("a2", 128)));
    let world = World::of(objects);
    let too_many = || Refused(403, "65 TenancyPolicies, and pleach's limit is 64");
    let rows = [
        (create(tenancy("a0", json!({}))), too_many()),
        (create(tenancy("a0", json!({}))).granted(Admin(EVERYWHERE)), Allowed),
        // No tenant below can keep a namespace from having its first few.
        (create(tenancy("a1", json!({}))), Allowed),
        (create(tenancy("side", json!({}))), Allowed),
        (patch(policies("a2", 1).next().unwrap(), label("a", "b")), Allowed),
    ];
    world.check(Webhook::Policy, rows);
    let pods = |namespace| quota(namespace, "new", json!({"pods": "1"}));
    let rows = [
        (create(pods("a0")), Refused(403, "257 HierarchicalResourceQuotas, and pleach's limit is 256")),
        (create(pods("side")), Allowed),
    ];
    world.check(Webhook::Quota, rows);
    let rows =
        [(as_admin(create(child("b0", "a2"))), too_many()), (as_admin(create(child("b0", "a1"))), Allowed)];
    world.check(Webhook::Hierarchy, rows);
    world.check(Webhook::Anchor, [(create(anchor("a2", "new")), Allowed)]);
}

#[test]
fn each_port_of_a_policy_counts_once_for_each_of_its_peers() {
    let allowing = |namespace, ports: usize| {
        let peers = vec![json!({"namespaceSelector": {}}); 64];
        let ports = Vec::from_iter((1..=ports).map(|port| json!({"port": 2 * port})));
        tenancy(
            namespace,
            json!({"network": {"isolate": "Subtree", "allowTo": [{"to": peers, "ports": ports}]}}),
        )
    };
    let rows = [
        (create(allowing("eng", 63)), Allowed),
        (create(allowing("eng", 64)), Refused(403, "8256 peers, ports and selector terms")),
        (patch(allowing("acme", 63), allowing("acme", 127)), Allowed),
        (patch(allowing("acme", 63), allowing("acme", 128)), Refused(403, "limit is 8192")),
    ];
    acme_with([allowing("acme", 63)]).check(Webhook::Policy, rows);
}

#[test]
fn what_the_index_keeps_of_an_object_is_limited_and_may_always_shrink() {
    let text = |kib: usize| "x".repeat(kib << 10);
    let stored = anchor("ops", "old").annotated("note", text(200));
    let rows = [
        (create(anchor("ops", "new").annotated("note", text(127))), Allowed),
        (create(anchor("ops", "new").annotated("note", text(128))), Refused(403, "limit is 128 KiB")),
        (create(anchor("ops", "new").annotated(pleach_core::names::LAST_APPLIED, text(200))), Allowed),
        (patch(stored.clone(), annotation("note", text(199))), Allowed),
        (patch(stored.clone(), annotation("note", text(201))), Refused(403, "limit is 128 KiB")),
    ];
    acme_with([stored]).check(Webhook::Anchor, rows);
    let excluding = |count| {
        let selector = vec!["!ops"; count].join(",");
        create(secret("acme", "s", "v").annotated(pleach_core::selector::TREE_SELECT, selector))
    };
    let rows = [(excluding(3000), Allowed), (excluding(4000), Refused(403, "limit is 16 KiB"))];
    acme().check(Webhook::Object, rows);
}
