//! Admission of HierarchyConfigurations, and of every other way to change a parent.

use crate::support::*;

#[test]
fn a_parent_can_be_set_the_moment_both_exist() {
    let api = shared();
    for _ in 0..10 {
        let [a, b] = names();
        api.make([namespace(&a), namespace(&b)]);
        api.set_parent(&b, &a).unwrap();
        denied(api.set_parent(&a, &b), 409, &["illegal parent", &format!("cycle: {a} <- {b} <- {a}")]);
    }
}

#[test]
fn a_hierarchy_is_refused_where_it_cannot_hold() {
    let api = shared();
    let [a, b, sub, external, absent] = names();
    api.chain(&[&a, &b]);
    api.subnamespace(&a, &sub);
    api.make([namespace(&external).annotated(EXTERNAL_MANAGER, "other")]);

    let webhook = "\"hierarchyconfigurations.hnc.x-k8s.io\" denied";
    denied(api.set_parent(OUTSIDE, &a), 403, &[webhook, "is forbidden", "is not managed by HNC"]);
    denied(api.set_parent(&a, OUTSIDE), 403, &["is not managed by HNC"]);
    denied(
        api.set_spec(&a, json!({"labels": pairs(&[("other", "x")])})),
        422,
        &["not a managed label", "\"other\""],
    );
    denied(
        api.set_spec(&a, json!({"labels": pairs(&[("team.example/a b", "x")])})),
        422,
        &["not a managed label"],
    );
    denied(
        api.set_spec(&a, json!({"labels": pairs(&[("team.example/a", "x y")])})),
        422,
        &["not a valid value"],
    );
    denied(
        api.set_spec(&a, json!({"annotations": pairs(&[("other", "x")])})),
        422,
        &["not a managed annotation"],
    );
    denied(api.set_parent(&external, &a), 403, &["cannot have a parent"]);
    denied(api.set_parent(&sub, &b), 409, &["illegal parent", "subnamespace of"]);
    denied(api.set_parent(&sub, ""), 409, &["illegal parent", "subnamespace of"]);
    denied(api.set_parent(&b, &absent), 403, &["does not exist"]);
    denied(api.set_parent(&b, "../secrets?x=%"), 403, &["does not exist"]);
    denied(api.set_parent(&a, &a), 409, &["illegal parent", "its own parent"]);
    denied(api.set_parent(&a, &sub), 409, &["illegal parent", "cycle"]);
    api.patch(&HIERARCHIES, &sub, "hierarchy", json!({"spec": {"allowCascadingDeletion": true}})).unwrap();
}

#[test]
fn nothing_changes_below_a_halt_but_the_halted_one_can_be_cured() {
    let api = shared();
    let [a, b, other, absent] = names();
    api.chain(&[&a, &b]);
    api.make([namespace(&other)]);
    api.unchecked().set_parent(&a, &absent).unwrap();
    denied(api.set_parent(&b, &other), 403, &["critical condition"]);
    denied(api.delete(&HIERARCHIES, &b, "hierarchy"), 403, &["critical condition"]);
    api.set_parent(&a, &other).unwrap();
    api.set_parent(&b, &other).unwrap();
}

#[test]
fn a_move_that_would_overwrite_is_judged_for_each_destination() {
    let api = shared();
    let [new, top, leaf] = names();
    api.chain(&[&top, &leaf]);
    api.make([
        namespace(&new),
        secret(&leaf, "s", "bGVhZg=="),
        secret(&new, "s", "").annotated(TREE_SELECT, &*leaf),
    ]);
    denied(
        api.set_parent(&top, &new),
        409,
        &["would overwrite", &format!("Secret \"s\" in namespace \"{leaf}\"")],
    );
    denied(api.edit_namespace(&top, annotation(PARENT, &*new)), 409, &["would overwrite"]);

    api.patch(&SECRETS, &new, "s", annotation(TREE_SELECT, format!("!{leaf}"))).unwrap();
    api.set_parent(&top, &new).unwrap();
    api.await_object(&SECRETS, &top, "s");
    assert_eq!(api.get(&SECRETS, &leaf, "s")["data"]["key"], "bGVhZg==");
}

#[test]
fn conflicts_are_found_in_a_subtree_too_large_to_read_live() {
    let api = shared();
    let [new, top] = names();
    api.make([namespace(&new), namespace(&top)]);
    api.make((0..55).map(|n| namespace(&format!("{top}-{n}")).annotated(PARENT, &*top)));
    let last = format!("{top}-54");
    api.make([role(&last, "r"), role(&new, "r")]);
    api.barrier();
    denied(api.set_parent(&top, &new), 409, &["would overwrite", &last]);
    denied(api.create(&role(&top, "r")), 409, &["would overwrite", &last]);
    api.delete(&ROLES, &last, "r").unwrap();
    api.set_parent(&top, &new).unwrap();
}

#[test]
fn each_move_needs_the_admin_of_the_right_namespaces() {
    let api = shared();
    let [root, left, right, leaf, other, loose, user] = names();
    api.chain(&[&root, &left, &leaf]);
    api.chain(&[&root, &right]);
    api.make([namespace(&other), namespace(&loose)]);
    let tenant = api.user(&user);
    let refusal =
        |of: &str, role: &str| format!("not authorized to modify the subtree of {of}, which is the {role}");
    for namespace in [&left, &right, &loose] {
        api.grant(namespace, "admin", &user);
    }
    eventually(|| api.may(&user, "update", "hnc.x-k8s.io", "hierarchyconfigurations", &leaf));

    denied(tenant.set_parent(&loose, &other), 401, &[&refusal(&other, "proposed parent")]);
    denied(tenant.set_parent(&leaf, ""), 401, &[&refusal(&root, "current root ancestor")]);
    denied(tenant.delete(&HIERARCHIES, &leaf, "hierarchy"), 401, &[&refusal(&root, "current root ancestor")]);
    denied(tenant.set_parent(&leaf, &loose), 401, &[&refusal(&root, "current root ancestor")]);
    denied(tenant.set_parent(&leaf, &right), 401, &[&refusal(&root, "most recent common ancestor")]);
    tenant.set_parent(&loose, &leaf).unwrap();
    tenant.set_parent(&loose, &left).unwrap();

    api.grant(&root, "admin", &user);
    denied(tenant.set_parent(&left, &other), 401, &[&refusal(&other, "proposed parent")]);
    tenant.set_parent(&leaf, &right).unwrap();
    tenant.delete(&HIERARCHIES, &left, "hierarchy").unwrap();
    api.await_ancestry(&[&left]);
}

#[test]
fn annotations_move_a_namespace_only_with_the_rights_of_a_move() {
    let api = shared();
    let [root, sub, own, rich, absent, fresh, user] = names();
    api.make([namespace(&root), namespace(&own), namespace(&rich)]);
    api.subnamespace(&root, &sub);
    api.grant("", "namespace-editor", &user);
    api.grant(&sub, "admin", &user);
    api.grant(&own, "admin", &user);
    let tenant = api.user(&user);

    denied(
        tenant.edit_namespace(&sub, annotation(SUBNAMESPACE_OF, &*own)),
        401,
        &[&format!("subtree of {root}")],
    );
    for key in [SUBNAMESPACE_OF, PARENT] {
        denied(tenant.edit_namespace(&own, annotation(key, &*rich)), 401, &[&format!("subtree of {rich}")]);
        denied(tenant.create(&namespace(&fresh).annotated(key, &*rich)), 401, &["proposed parent"]);
        denied(tenant.create(&namespace(&fresh).annotated(key, &*absent)), 401, &["in all namespaces"]);
        denied(tenant.edit_namespace(&rich, annotation(key, &*own)), 401, &[&format!("subtree of {rich}")]);
        denied(api.edit_namespace(&own, annotation(key, "Not A Name")), 422, &["not a valid namespace name"]);
        denied(api.edit_namespace(&own, annotation(key, &*own)), 409, &["its own parent"]);
        denied(api.edit_namespace(&own, annotation(key, OUTSIDE)), 403, &["is not managed by HNC"]);
        denied(api.edit_namespace(&root, annotation(key, &*sub)), 409, &["cycle"]);
    }
    // The annotation is outranked by subnamespace-of for now, but would take effect once that is removed.
    denied(tenant.edit_namespace(&sub, annotation(PARENT, &*rich)), 401, &[&format!("subtree of {rich}")]);
    let status = pleach_client::Path::object(&NAMESPACES, None, &own).join("status");
    denied(api.patch_at(&status, annotation(PARENT, &*own)), 409, &["its own parent"]);
    tenant.create(&namespace(&fresh).annotated(PARENT, &*own)).unwrap();
    api.await_ancestry(&[&fresh, &own]);
}

#[test]
fn an_external_root_cannot_smuggle_in_a_parent() {
    let api = shared();
    let [rich, mine, user] = names();
    api.make([namespace(&rich), namespace(&mine).annotated(EXTERNAL_MANAGER, "other")]);
    api.unchecked().set_parent(&mine, &rich).unwrap();
    api.grant("", "namespace-editor", &user);
    api.grant(&mine, "admin", &user);
    denied(
        api.user(&user).edit_namespace(&mine, annotation(EXTERNAL_MANAGER, Value::Null)),
        401,
        &["proposed parent"],
    );
}

#[test]
fn only_a_cluster_admin_cures_an_orphan() {
    let api = shared();
    let [orphan, own, absent, user, operator] = names();
    api.make([namespace(&own), namespace(&orphan)]);
    api.grant(&orphan, "admin", &user);
    api.grant(&own, "admin", &user);
    api.grant("", "namespace-editor", &user);
    api.grant("", "admin", &operator);
    api.unchecked().set_parent(&orphan, &absent).unwrap();
    api.await_conditions(&orphan, &["ParentMissing"]);

    let tenant = api.user(&user);
    let attempts = [
        tenant.set_parent(&orphan, &own),
        tenant.set_parent(&orphan, ""),
        tenant.delete(&HIERARCHIES, &orphan, "hierarchy"),
        tenant.edit_namespace(&orphan, annotation(PARENT, &*own)),
        tenant.create(&namespace(&absent)),
        tenant.create(&anchor(&own, &absent)),
    ];
    for reply in attempts {
        denied(
            reply,
            401,
            &[&format!("not authorized to modify the subtree of {absent}"), "in all namespaces"],
        );
    }
    api.make([role(&own, "r"), role(&orphan, "r")]);
    denied(api.create(&anchor(&own, &absent)), 409, &["would overwrite"]);
    api.delete(&ROLES, &orphan, "r").unwrap();
    api.user(&operator).create(&anchor(&own, &absent)).unwrap();
    api.await_ancestry(&[&orphan, &absent, &own]);
}

#[test]
fn the_child_of_an_unmanaged_parent_needs_only_the_new_parents_admin() {
    let api = shared();
    let [child, parent, user] = names();
    api.make([namespace(&child), namespace(&parent)]);
    api.grant(&child, "admin", &user);
    api.unchecked().set_parent(&child, OUTSIDE).unwrap();
    denied(api.user(&user).set_parent(&child, &parent), 401, &["proposed parent"]);
    api.grant(&parent, "admin", &user);
    api.user(&user).set_parent(&child, &parent).unwrap();
}

#[test]
fn a_whole_tree_is_applied_in_any_order() {
    let api = shared();
    let [a, b, c, d, sub] = names();
    api.make([namespace(&c).annotated(PARENT, &*b), namespace(&d).annotated(PARENT, &*c)]);
    assert_has(&api.await_conditions(&c, &["ParentMissing"]), &[&b]);
    api.make([namespace(&b).annotated(PARENT, &*a), role(&b, "r")]);
    denied(api.create(&namespace(&a).annotated(PARENT, &*d)), 409, &["cycle"]);
    api.make([namespace(&a)]);
    api.await_ancestry(&[&d, &c, &b, &a]);
    api.await_object(&ROLES, &d, "r");
    api.await_conditions(&d, &[]);

    // subnamespace-of outranks the annotation, which outranks spec.parent.
    denied(api.set_parent(&d, &a), 409, &["illegal parent", PARENT]);
    api.unchecked().set_parent(&d, &a).unwrap();
    eventually_eq(|| api.hierarchy(&d)["spec"]["parent"].clone(), json!(c));
    api.make([namespace(&sub).annotated(PARENT, &*b).annotated(SUBNAMESPACE_OF, &*a)]);
    api.await_ancestry(&[&sub, &a]);
}

#[test]
fn only_the_managers_own_account_passes_unchecked() {
    let api = shared();
    let [a] = names();
    let neighbour = "system:serviceaccount:hnc-system:default";
    api.make([namespace(&a)]);
    api.grant(&a, "admin", neighbour);
    denied(api.user(neighbour).set_parent(&a, &a), 409, &["its own parent"]);
}

#[test]
fn a_source_is_checked_the_moment_its_namespace_becomes_a_parent() {
    let api = shared();
    for round in 0..12 {
        let [parent, child] = names();
        api.make([namespace(&child), secret(&child, "s", "b3du")]);
        match round % 3 {
            0 => api.make([namespace(&parent), hierarchy(&child, json!({"parent": parent}))]),
            1 => drop(
                api.create(&namespace(&parent))
                    .and(api.edit_namespace(&child, annotation(PARENT, &*parent)))
                    .unwrap(),
            ),
            _ => drop(
                api.edit_namespace(&child, annotation(PARENT, &*parent))
                    .and(api.create(&namespace(&parent)))
                    .unwrap(),
            ),
        }
        denied(api.create(&secret(&parent, "s", "")), 409, &["would overwrite"]);
    }
}

#[test]
fn the_garbage_collector_takes_nobody_out_of_a_tree() {
    let cluster = shared_cluster();
    let api = shared();
    let [root, child] = names();
    api.chain(&[&root, &child]);
    let nobody = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "absent", "uid": "0"}]);
    api.patch(&HIERARCHIES, &child, "hierarchy", json!({"metadata": {"ownerReferences": nobody}})).unwrap();
    let refusal = format!("{child}\\\" cannot leave its tree through garbage collection");
    eventually(|| cluster.manager().process.log().contains(&refusal));
    assert_eq!(api.hierarchy(&child)["spec"]["parent"], root);
}

#[test]
fn a_hierarchy_and_an_annotation_cannot_each_stand_in_for_the_other() {
    let api = shared();
    let [root, sub, loose, user] = names();
    api.make([namespace(&root), namespace(&loose), hierarchy(&loose, json!({})).finalized()]);
    api.subnamespace(&root, &sub);
    api.grant(&sub, "admin", &user);
    api.grant(&sub, "namespace-editor", &user);
    let tenant = api.user(&user);
    tenant.patch(&HIERARCHIES, &sub, "hierarchy", json!({}).finalized()).unwrap();
    denied(tenant.delete(&HIERARCHIES, &sub, "hierarchy"), 401, &["current root ancestor"]);
    api.delete(&HIERARCHIES, &sub, "hierarchy").unwrap();
    denied(
        tenant.edit_namespace(&sub, annotation(SUBNAMESPACE_OF, Value::Null)),
        401,
        &["current root ancestor"],
    );

    api.delete(&HIERARCHIES, &loose, "hierarchy").unwrap();
    denied(api.set_parent(&loose, &root), 409, &["being deleted"]);
}
