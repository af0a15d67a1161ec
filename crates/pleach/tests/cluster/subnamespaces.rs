//! The life of a subnamespace, and what is left when namespaces are deleted.

use pleach_core::kind::RESOURCE_QUOTAS;

use crate::support::*;

#[test]
fn an_anchor_makes_a_subnamespace_and_takes_it_away() {
    let cluster = shared_cluster();
    let api = shared();
    let [parent, child, user] = names();
    api.make([namespace(&parent), secret(&parent, "s", "")]);
    api.grant(&parent, "edit", &user);
    api.user(&user).make([anchor(&parent, &child)]);
    cluster.kubectl(&format!("wait --for=condition=Ready --timeout=90s subns/{child} -n {parent}")).ok();

    assert!(api.has(&SECRETS, &child, "s") && api.list(&ROLE_BINDINGS, &child).len() == 1);
    assert_eq!(api.get(&NAMESPACES, "", &child)["metadata"]["annotations"], json!({SUBNAMESPACE_OF: parent}));
    assert_eq!(api.ancestry(&child), [&*child, &*parent]);
    assert_eq!(api.hierarchy(&child)["spec"]["parent"], parent);
    assert_eq!(api.get(&ANCHORS, &parent, &child)["metadata"]["finalizers"], json!(["hnc.x-k8s.io"]));
    assert_eq!(api.hierarchy(&parent)["metadata"]["finalizers"], json!(["hnc.x-k8s.io/hasSubnamespace"]));
    assert_eq!(
        cluster.writes_with(&format!("patch namespaces {child}/")),
        [""; 0],
        "it was created with its labels"
    );

    api.user(&user).delete(&ANCHORS, &parent, &child).unwrap();
    api.await_gone(&ANCHORS, &parent, &child);
    assert!(!api.has(&NAMESPACES, "", &child), "the anchor outlasts its namespace");
    api.barrier();
    assert!(!cluster.manager().process.log().contains(&format!("cannot write SubnamespaceAnchor {parent}/")));
    eventually_eq(|| api.hierarchy(&parent)["metadata"]["finalizers"].clone(), Value::Null);
    eventually_eq(|| api.hierarchy(&parent)["status"]["children"].clone(), Value::Null);
}

#[test]
fn restrictions_arrive_before_grants_and_ready_waits_for_both() {
    let cluster = shared_cluster();
    let api = shared();
    let [parent, child] = names();
    let blocked = policy(&child, "resourcequotas", &["CREATE"], "false", "'no quotas today'");
    let probe = policy(&parent, "configmaps", &["CREATE"], "object.metadata.name != 'probe'", "'probe'");
    api.make([
        namespace(&parent),
        binding(&parent, "access", "view", "someone"),
        object("v1", "ResourceQuota", &parent, "limit", json!({"spec": {"hard": {"pods": "1"}}})),
        object(
            "networking.k8s.io/v1",
            "NetworkPolicy",
            &parent,
            "closed",
            json!({"spec": {"podSelector": {}}}),
        ),
    ]);
    // The two policies take effect together, and only the second can be probed before the subnamespace
    // exists.
    api.make(blocked.clone().into_iter().chain(probe));
    eventually(|| api.try_out(&config_map(&parent, "probe")).is_err());

    api.make([anchor(&parent, &child)]);
    eventually_eq(|| api.anchor_state(&parent, &child), ["Ok", "CannotPropagate"]);
    assert_has(
        &api.get(&ANCHORS, &parent, &child)["status"].to_string(),
        &["ResourceQuota", "no quotas today"],
    );
    assert!(!api.has(&ROLE_BINDINGS, &child, "access"));

    api.remove(&blocked[1]).unwrap();
    eventually_eq(|| api.anchor_state(&parent, &child), ["Ok", "Ok"]);
    assert!(api.has(&RESOURCE_QUOTAS, &child, "limit") && api.has(&ROLE_BINDINGS, &child, "access"));
    assert_has(
        cluster
            .writes_with(&format!("{child}/"))
            .iter()
            .rfind(|w| w.starts_with("create") && !w.contains("events"))
            .unwrap(),
        &["rolebindings"],
    );
}

#[test]
fn a_deleted_subnamespace_is_made_again() {
    let api = shared();
    let [parent, child] = names();
    api.make([namespace(&parent), role(&parent, "r")]);
    api.subnamespace(&parent, &child);
    let first = api.uid(&NAMESPACES, "", &child);
    api.unchecked().delete(&NAMESPACES, "", &child).unwrap();
    eventually_eq(|| api.anchor_state(&parent, &child), ["Ok", "Terminating"]);
    eventually_eq(|| api.anchor_state(&parent, &child), ["Ok", "Ok"]);
    assert!(api.uid(&NAMESPACES, "", &child) != first && api.has(&ROLES, &child, "r"));
}

#[test]
fn an_anchor_in_conflict_never_touches_the_name() {
    let api = shared();
    let [parent, kept, freed] = names();
    api.make([namespace(&parent), namespace(&kept), namespace(&freed)]);
    api.unchecked().make([anchor(&parent, &kept), anchor(&parent, &freed)]);
    for name in [&kept, &freed] {
        eventually_eq(|| api.anchor_state(&parent, name), ["Conflict", "Conflict"]);
    }
    api.delete(&ANCHORS, &parent, &kept).unwrap();
    api.delete(&NAMESPACES, "", &freed).unwrap();
    denied(api.edit_namespace(&freed, annotation(SUBNAMESPACE_OF, &*parent)), 403, &["is terminating"]);
    api.unchecked().edit_namespace(&freed, annotation(SUBNAMESPACE_OF, &*parent)).unwrap();
    api.await_gone(&ANCHORS, &parent, &kept);
    api.await_gone(&NAMESPACES, "", &freed);
    api.barrier();
    assert!(api.is_active(&kept) && !api.has(&NAMESPACES, "", &freed));
    assert_eq!(api.anchor_state(&parent, &freed), ["Conflict", "Conflict"]);
}

#[test]
fn anchors_for_and_in_unmanaged_namespaces_do_nothing() {
    let api = shared();
    let [parent, child] = names();
    api.make([namespace(&parent)]);
    let mut inside = anchor(OUTSIDE, &child);
    inside["metadata"]["finalizers"] = json!(["hnc.x-k8s.io"]);
    api.unchecked().make([anchor(&parent, UNMADE), anchor(&parent, "not.a.name"), inside]);
    for name in [UNMADE, "not.a.name"] {
        eventually_eq(|| api.anchor_state(&parent, name), ["Forbidden", "Forbidden"]);
        assert_eq!(api.get(&ANCHORS, &parent, name)["metadata"]["finalizers"], Value::Null);
    }
    eventually_eq(|| api.get(&ANCHORS, OUTSIDE, &child)["metadata"]["finalizers"].clone(), Value::Null);
    assert_eq!(api.anchor_state(OUTSIDE, &child), ["", ""]);
    assert!(!api.has(&NAMESPACES, "", UNMADE) && !api.has(&NAMESPACES, "", &child));
}

#[test]
fn editing_the_annotation_frees_or_moves_a_subnamespace() {
    let api = shared();
    let [old, new, freed, moved] = names();
    api.make([namespace(&old), namespace(&new)]);
    api.subnamespace(&old, &freed);
    api.subnamespace(&old, &moved);
    api.edit_namespace(&freed, annotation(SUBNAMESPACE_OF, Value::Null)).unwrap();
    api.edit_namespace(&moved, annotation(SUBNAMESPACE_OF, &*new)).unwrap();
    // Delete the anchor at once, before the manager can mark it as in Conflict.
    api.delete(&ANCHORS, &old, &moved).unwrap();
    eventually_eq(|| api.anchor_state(&old, &freed), ["Conflict", "Conflict"]);
    api.delete(&ANCHORS, &old, &freed).unwrap();

    api.await_conditions(&moved, &["SubnamespaceAnchorMissing"]);
    api.subnamespace(&new, &moved);
    api.await_conditions(&moved, &[]);
    api.await_ancestry(&[&moved, &new]);
    eventually(|| api.list(&ANCHORS, &old).is_empty());
    assert!(api.is_active(&moved) && api.is_active(&freed));
    assert_eq!(api.ancestry(&freed), [&*freed, &*old]);
}

#[test]
fn without_consent_a_subnamespace_with_children_outlives_its_anchor() {
    let api = shared();
    let [root, middle, leaf] = names();
    api.make([namespace(&root)]);
    api.subnamespace(&root, &middle);
    api.subnamespace(&middle, &leaf);
    api.unchecked().delete(&ANCHORS, &root, &middle).unwrap();
    api.await_gone(&ANCHORS, &root, &middle);
    api.await_conditions(&middle, &["SubnamespaceAnchorMissing"]);
    assert!(api.is_active(&middle) && api.is_active(&leaf));
}

#[test]
fn a_hierarchy_that_is_deleted_alone_comes_back() {
    let api = shared();
    let [root, child] = names();
    api.make([namespace(&root)]);
    api.set_spec(&root, json!({"allowCascadingDeletion": true})).unwrap();
    api.subnamespace(&root, &child);
    let first = api.uid(&HIERARCHIES, &root, "hierarchy");
    api.delete(&HIERARCHIES, &root, "hierarchy").unwrap();
    eventually(|| api.hierarchy(&root)["metadata"]["uid"].as_str().is_some_and(|uid| uid != first));
    assert_eq!(api.hierarchy(&root)["spec"], json!({}));
}

#[test]
fn a_cascade_deletes_subnamespaces_and_leaves_full_children_all_they_had() {
    let api = shared();
    let [top, middle, leaf, full, below] = names();
    api.make([namespace(&top), secret(&top, "from-top", "")]);
    api.set_spec(
        &top,
        json!({"allowCascadingDeletion": true, "labels": pairs(&[("team.example/x", "top")])}),
    )
    .unwrap();
    api.subnamespace(&top, &middle);
    api.subnamespace(&middle, &leaf);
    api.make([role(&middle, "from-middle")]);
    api.chain(&[&middle, &full, &below]);
    let inherited = || {
        [&full, &below].map(|name| {
            (api.await_object(&SECRETS, name, "from-top"), api.await_object(&ROLES, name, "from-middle"))
        })
    };
    let before = inherited();

    api.delete(&NAMESPACES, "", &top).unwrap();
    eventually(|| {
        for name in [&middle, &leaf] {
            assert_eq!(api.hierarchy(name)["status"]["conditions"], Value::Null, "a cascade is no fault");
        }
        !api.has(&NAMESPACES, "", &leaf)
    });
    api.await_gone(&NAMESPACES, "", &top);
    assert!(!api.has(&NAMESPACES, "", &middle) && !api.has(&NAMESPACES, "", &leaf), "the top goes last");
    api.await_conditions(&full, &["ParentMissing"]);
    api.await_ancestry(&[&below, &full]);
    assert_eq!(inherited(), before);
    assert_eq!(api.labels(&below)["team.example/x"], "top");

    api.set_parent(&full, "").unwrap();
    api.await_gone(&SECRETS, &below, "from-top");
    eventually_eq(|| api.labels(&below)["team.example/x"].clone(), Value::Null);
}

#[test]
fn a_terminating_namespace_is_a_child_until_its_hierarchy_is_gone() {
    let api = shared();
    let [parent, child] = names();
    api.make([namespace(&parent)]);
    api.subnamespace(&parent, &child);
    api.make([config_map(&child, "slow").finalized()]);
    api.patch(&HIERARCHIES, &child, "hierarchy", json!({}).finalized()).unwrap();
    api.delete(&ANCHORS, &parent, &child).unwrap();
    eventually(|| api.hierarchy(&child)["metadata"]["deletionTimestamp"].is_string());
    api.barrier();
    assert_eq!(api.hierarchy(&parent)["status"]["children"], json!([child]));

    api.patch(&HIERARCHIES, &child, "hierarchy", json!({"metadata": {"finalizers": null}})).unwrap();
    eventually_eq(|| api.hierarchy(&parent)["status"]["children"].clone(), Value::Null);
    assert!(api.has(&NAMESPACES, "", &child) && api.has(&ANCHORS, &parent, &child));
}
