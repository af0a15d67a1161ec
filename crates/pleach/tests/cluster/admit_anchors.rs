//! Admission of anchors.

use crate::support::*;

#[test]
fn an_anchor_needs_a_name_that_it_can_have() {
    let api = shared();
    let [parent, taken, theirs, other, free] = names();
    api.make([namespace(&parent), namespace(&taken), namespace(&other)]);
    api.subnamespace(&other, &theirs);
    denied(
        api.create(&anchor(&parent, "a.b")),
        422,
        &["\"subnamespaceanchors.hnc.x-k8s.io\" denied", "not a valid namespace name"],
    );
    denied(api.create(&anchor(&parent, &"x".repeat(64))), 422, &["not a valid namespace name"]);
    for (field, fragment) in [("labels", "not a managed label"), ("annotations", "not a managed annotation")]
    {
        denied(
            api.create(&anchor(&parent, &free).with("spec", json!({field: pairs(&[("k", "v")])}))),
            422,
            &[fragment],
        );
    }
    denied(api.create(&anchor(OUTSIDE, &free)), 403, &["unmanaged namespace"]);
    denied(api.create(&anchor(&parent, UNMADE)), 403, &["unmanaged namespace"]);
    denied(api.create(&anchor(&parent, &taken)), 409, &["existing namespace"]);
    denied(api.create(&anchor(&parent, &theirs)), 409, &["existing namespace"]);
}

#[test]
fn an_anchor_with_children_below_is_deleted_only_with_consent() {
    let api = shared();
    let [root, with_sub, sub, with_full, full] = names();
    api.make([namespace(&root)]);
    api.subnamespace(&root, &with_sub);
    api.subnamespace(&root, &with_full);
    api.chain(&[&with_full, &full]);
    api.make([anchor(&with_sub, &sub)]);
    for name in [&with_sub, &with_full] {
        denied(api.delete(&ANCHORS, &root, name), 403, &["is not a leaf", "allowCascadingDeletion"]);
    }
    api.set_spec(&root, json!({"allowCascadingDeletion": true})).unwrap();
    api.delete(&ANCHORS, &root, &with_full).unwrap();
    eventually(|| !api.is_active(&with_full));
}

#[test]
fn an_anchor_whose_keys_are_no_longer_managed_can_still_be_deleted() {
    let api = shared();
    let [parent, child] = names();
    api.make([namespace(&parent)]);
    api.unchecked().make([anchor(&parent, &child).with("spec", json!({"labels": pairs(&[("gone", "x")])}))]);
    api.patch(&ANCHORS, &parent, &child, label("touched", "yes")).unwrap();
    api.delete(&ANCHORS, &parent, &child).unwrap();
}

#[test]
fn editing_its_status_does_not_let_an_anchor_claim_an_orphan() {
    let api = shared();
    let [own, missing, orphan, user] = names();
    api.make([namespace(&own), namespace(&orphan).annotated(PARENT, &*missing)]);
    api.unchecked().make([anchor(&own, &missing).with("status", json!({"status": "Conflict"}))]);
    api.grant(&own, "edit", &user);
    api.await_conditions(&orphan, &["ParentMissing"]);
    denied(
        api.user(&user).patch(&ANCHORS, &own, &missing, json!({"status": null})),
        401,
        &["missing parent"],
    );
}
