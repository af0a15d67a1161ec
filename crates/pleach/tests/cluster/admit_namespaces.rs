//! Admission of namespaces.

use crate::support::*;

#[test]
fn the_included_label_is_set_by_admission_and_by_nobody_else() {
    let api = shared();
    let [a, b] = names();
    assert_eq!(api.create(&namespace(&a)).unwrap()["metadata"]["labels"][INCLUDED], "true");
    assert_eq!(
        api.edit_namespace(&a, label(INCLUDED, Value::Null)).unwrap()["metadata"]["labels"][INCLUDED],
        "true"
    );
    assert_eq!(api.labels(OUTSIDE)[INCLUDED], Value::Null);
    denied(
        api.edit_namespace(OUTSIDE, label(INCLUDED, "true")),
        403,
        &["\"namespaces.hnc.x-k8s.io\" denied", INCLUDED],
    );
    denied(api.edit_namespace(&a, label(INCLUDED, "false")), 403, &[INCLUDED]);
    denied(api.create(&namespace(&b).labelled(INCLUDED, "yes")), 403, &[INCLUDED]);

    let generated = api
        .create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": b}}))
        .unwrap();
    eventually_eq(|| api.labels(text(&generated["metadata"]["name"]))[INCLUDED].clone(), "true");
}

#[test]
fn tree_labels_and_the_parent_label_cannot_be_edited() {
    let api = shared();
    let [a, b, c] = names();
    api.chain(&[&a, &b]);
    for (name, value) in [(&c, json!("1")), (&a, json!("2")), (&a, Value::Null)] {
        denied(api.edit_namespace(&b, label(&tree_label(name), value)), 403, &["tree label"]);
    }
    let created = api.try_out(&namespace(&c).labelled(&tree_label(&a), "1")).unwrap();
    assert!(created["metadata"]["labels"][tree_label(&a)].is_null());
    denied(api.edit_namespace(OUTSIDE, label(&tree_label(&a), "1")), 403, &["tree label"]);
    denied(api.edit_namespace(&a, label(HAS_CHILDREN, Value::Null)), 403, &[HAS_CHILDREN]);
    denied(api.edit_namespace(&b, annotation(EXTERNAL_MANAGER, "other")), 403, &["is a child of"]);
    api.edit_namespace(&b, label("anything", "else")).unwrap();
}

#[test]
fn a_cluster_admin_gives_an_external_root_its_ancestors() {
    let api = shared();
    let [root, child, org, real, user] = names();
    api.make([
        namespace(&real),
        namespace(&root).annotated(EXTERNAL_MANAGER, "other").labelled("team.example/cost", "7"),
    ]);
    api.grant("", "namespace-editor", &user);
    api.grant(&root, "admin", &user);
    let ancestor = label(&tree_label(&org), "2");
    denied(api.user(&user).edit_namespace(&root, ancestor.clone()), 401, &["in all namespaces"]);
    denied(
        api.edit_namespace(&root, label(&tree_label(&real), "1")),
        403,
        &["tree label", "namespace that exists"],
    );
    denied(api.edit_namespace(&root, label(&tree_label(&org), "far")), 403, &["tree label"]);
    api.edit_namespace(&root, ancestor).unwrap();

    api.make([role(&root, "r")]);
    api.subnamespace(&root, &child);
    eventually_eq(|| api.labels(&child)[tree_label(&org)].clone(), "3");
    assert_eq!(api.labels(&child)["team.example/cost"], "7");
    assert_eq!(api.ancestry(&root), [&*root, &*org]);
    assert!(api.has(&ROLES, &child, "r"));
    denied(api.create(&namespace(&org)), 409, &["external ancestor"]);
    denied(api.create(&anchor(&real, &org)), 409, &["external ancestor"]);

    let internal = annotation(EXTERNAL_MANAGER, Value::Null);
    denied(api.user(&user).edit_namespace(&root, internal.clone()), 401, &["in all namespaces"]);
    api.edit_namespace(&root, internal).unwrap();
    api.await_ancestry(&[&child, &root]);
    eventually_eq(|| api.labels(&root)["team.example/cost"].clone(), Value::Null);
}

#[test]
fn subnamespaces_are_deleted_through_their_anchors() {
    let api = shared();
    let [root, sub, plain, full, stray] = names();
    api.make([namespace(&root)]);
    api.subnamespace(&root, &sub);
    denied(api.delete(&NAMESPACES, "", &sub), 403, &["is a subnamespace", "delete the anchor"]);
    denied(api.delete(&NAMESPACES, "", &root), 403, &["contains subnamespaces"]);

    api.make([namespace(&stray).annotated(SUBNAMESPACE_OF, &*root)]);
    api.delete(&NAMESPACES, "", &stray).unwrap();
    api.chain(&[&plain, &full]);
    api.delete(&NAMESPACES, "", &plain).unwrap();
}

#[test]
fn in_a_terminating_namespace_every_delete_is_admitted() {
    let api = shared();
    let [root, going, sub, below, user] = names();
    api.chain(&[&root, &going]);
    api.subnamespace(&going, &sub);
    api.chain(&[&sub, &below]);
    api.make([secret(&root, "s", "")]);
    api.await_object(&SECRETS, &going, "s");
    api.grant("", "admin", &user);
    api.unchecked().delete(&NAMESPACES, "", &going).unwrap();
    for (kind, name) in [(&*SECRETS, "s"), (&ANCHORS, &sub), (&HIERARCHIES, "hierarchy")] {
        // The namespace controller may have deleted the object already.
        let reply = api.user(&user).delete(kind, &going, name);
        assert!(reply.as_ref().map_or_else(|error| error.is_not_found(), |_| true), "{reply:?}");
    }
    api.await_gone(&NAMESPACES, "", &going);
    assert!(api.is_active(&sub), "it has a child, and nobody allowed a cascade");
}
