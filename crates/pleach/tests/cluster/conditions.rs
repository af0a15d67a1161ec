//! Conditions on hierarchies, and what a halt stops.

use crate::support::*;

#[test]
fn a_hierarchy_appears_only_once_it_has_something_to_hold() {
    let api = shared();
    let [root, c, b, lone] = names();
    api.chain(&[&lone]);
    api.chain(&[&root, &b]);
    api.chain(&[&root, &c]);
    assert_eq!(api.hierarchy(&root)["status"], json!({"children": [c, b]}));
    assert_eq!((api.hierarchy(&lone), api.labels(&lone)[HAS_CHILDREN].clone()), (Value::Null, Value::Null));

    api.set_parent(&b, &c).unwrap();
    api.await_ancestry(&[&b, &c, &root]);
    assert_eq!(api.labels(&b)[tree_label(&root)], "2");
    api.set_parent(&c, "").unwrap();
    api.await_ancestry(&[&b, &c]);
    eventually_eq(
        || (api.hierarchy(&root)["status"].clone(), api.labels(&root)[HAS_CHILDREN].clone()),
        (json!({}), Value::Null),
    );
}

#[test]
fn a_halt_freezes_copies_until_it_ends() {
    let api = shared();
    let [root, a, b, absent] = names();
    api.chain(&[&root, &a, &b]);
    api.make([role(&root, "from-root"), role(&a, "old")]);
    api.await_object(&ROLES, &b, "old");
    api.await_object(&ROLES, &b, "from-root");

    api.unchecked().set_parent(&a, &absent).unwrap();
    assert_eq!(api.await_conditions(&a, &["ParentMissing"]), format!("Parent \"{absent}\" does not exist"));
    assert_has(&api.await_conditions(&b, &["AncestorHaltActivities"]), &[&a, &b]);
    api.await_ancestry(&[&b, &a]);
    let raised = api.hierarchy(&b)["status"]["conditions"][0].clone();
    assert_eq!((&raised["type"], &raised["status"]), (&json!("ActivitiesHalted"), &json!("True")));
    let since = text(&raised["lastTransitionTime"]).parse::<jiff::Timestamp>().unwrap();
    assert!(since >= text(&api.hierarchy(&b)["metadata"]["creationTimestamp"]).parse().unwrap());

    api.delete(&ROLES, &a, "old").unwrap();
    api.make([role(&a, "new")]);
    eventually(|| jiff::Timestamp::now().as_second() > since.as_second());
    api.unchecked().set_spec(&b, json!({"labels": pairs(&[("unmanaged", "x")])})).unwrap();
    api.await_conditions(&b, &["AncestorHaltActivities", "IllegalManagedLabel"]);
    assert_eq!(api.hierarchy(&b)["status"]["conditions"][0], raised, "it keeps its time");
    api.barrier();
    assert_eq!(["from-root", "old", "new"].map(|name| api.has(&ROLES, &b, name)), [true, true, false]);
    denied(api.delete(&ROLES, &b, "old"), 403, &["cannot delete"]);

    api.make([namespace(&absent)]);
    eventually_eq(|| ["from-root", "old", "new"].map(|name| api.has(&ROLES, &b, name)), [false, false, true]);
    api.await_conditions(&a, &[]);
}

#[test]
fn a_cycle_halts_its_members_and_all_below() {
    let api = shared();
    let [a, b, c, below, user] = names();
    api.chain(&[&a, &b, &c, &below]);
    api.grant(&c, "admin", &user);
    api.unchecked().set_parent(&a, &c).unwrap();
    for member in [&a, &b, &c] {
        assert_has(
            &api.await_conditions(member, &["InCycle"]),
            &[&format!("cycle: {a} <- {b} <- {c} <- {a}")],
        );
        api.await_ancestry(&[member]);
    }
    api.await_conditions(&below, &["AncestorHaltActivities"]);
    api.await_ancestry(&[&below, &c]);
    denied(api.user(&user).set_parent(&c, ""), 401, &["not authorized"]);
    api.set_parent(&a, "").unwrap();
    api.await_ancestry(&[&below, &c, &b, &a]);
    api.await_conditions(&b, &[]);
}

#[test]
fn any_stored_parent_gives_a_condition_and_stops_nothing_else() {
    let api = shared();
    let [a, b, c] = names();
    api.make([namespace(&a), namespace(&b), namespace(&c)]);
    let table = [
        (&a, OUTSIDE, "IllegalParent", "unmanaged namespace"),
        (&b, "../No Name", "ParentMissing", "No Name"),
        (&c, &c, "InCycle", "cycle"),
    ];
    for (name, parent, reason, fragment) in table {
        api.unchecked().set_parent(name, parent).unwrap();
        assert_has(&api.await_conditions(name, &[reason]), &[fragment]);
        api.await_ancestry(&[name]);
        api.barrier();
        api.set_parent(name, "").unwrap();
    }
}

#[test]
fn bad_configuration_is_reported_in_full_and_stops_nothing() {
    let api = shared();
    let [parent, stray, child] = names();
    api.make([
        namespace(&parent),
        role(&parent, "r"),
        namespace(&stray).annotated(SUBNAMESPACE_OF, &*parent),
    ]);
    let spec = json!({
        "labels": pairs(&[("bad-label", "x"), ("team.example/good", "x")]),
        "annotations": pairs(&[("bad-note", "x")]),
    });
    api.unchecked().set_spec(&stray, spec).unwrap();
    let messages = api.await_conditions(
        &stray,
        &["SubnamespaceAnchorMissing", "IllegalManagedLabel", "IllegalManagedAnnotation"],
    );
    assert_has(&messages, &["anchor is missing", "bad-label", "bad-note"]);

    api.chain(&[&stray, &child]);
    api.await_object(&ROLES, &child, "r");
    assert_eq!(
        (&api.labels(&child)["team.example/good"], &api.labels(&child)["bad-label"]),
        (&json!("x"), &Value::Null)
    );
    api.await_conditions(&child, &[]);
}

#[test]
fn a_status_that_a_user_overwrites_is_put_back() {
    let api = shared();
    let [a, b] = names();
    api.chain(&[&a, &b]);
    api.patch(&HIERARCHIES, &a, "hierarchy", json!({"status": {"children": ["nonsense"]}})).unwrap();
    eventually_eq(|| api.hierarchy(&a)["status"].clone(), json!({"children": [b]}));
}
