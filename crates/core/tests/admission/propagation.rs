//! Requests on sources and their copies.

use crate::fixture::*;

const INHERITED_FROM: &str = "hnc.x-k8s.io/inherited-from";
const SELECT: &str = "propagate.hnc.x-k8s.io/select";
const TREE_SELECT: &str = "propagate.hnc.x-k8s.io/treeSelect";
const NONE: &str = "propagate.hnc.x-k8s.io/none";

fn source() -> Value {
    secret("acme", "key", "")
}

fn copy_in(namespace: &str) -> Value {
    let copy = secret(namespace, "key", "").labelled(INHERITED_FROM, "acme");
    copy.labelled("app.kubernetes.io/managed-by", "hnc.x-k8s.io")
}

#[test]
fn a_copy_is_changed_only_through_its_source() {
    let new_data = || json!({"data": {"key": "bmV3"}});
    let rows = [
        (patch(source(), new_data()), Allowed),
        (delete(source()), Allowed),
        (patch(copy_in("eng"), new_data()), Refused(403, "cannot modify object propagated from")),
        (patch(copy_in("eng"), new_data()).by(MANAGER), Allowed),
        (patch(copy_in("eng"), json!({}).finalized()), Allowed),
        (patch(copy_in("eng"), label(INHERITED_FROM, Value::Null)), Refused(403, "cannot modify the label")),
        (delete(copy_in("eng")), Refused(403, "cannot delete object propagated from")),
        (delete(copy_in("ops")), Allowed),
        (create(copy_in("other")), Refused(403, "cannot create objects with the label")),
        (create(copy_in("excluded")), Allowed),
        (create(config_map("eng", "ignored").labelled(INHERITED_FROM, "acme")), Allowed),
    ];
    acme_with([source(), copy_in("eng"), copy_in("ops"), terminating(namespace("ops"))])
        .check(Webhook::Object, rows);
}

#[test]
fn an_update_cannot_delay_the_removal_of_a_copy() {
    let rows = [(patch(copy_in("eng"), json!({}).finalized()), Refused(409, "replacing or removing it"))];
    acme_with([copy_in("eng")]).check(Webhook::Object, rows);
}

#[test]
fn a_source_has_at_most_one_valid_selector() {
    let selecting = |key: &str, value: &str| create(source().annotated(key, value));
    let both = source().annotated(SELECT, "a=b").annotated(TREE_SELECT, "eng");
    let rows = [
        (selecting(SELECT, "a=b"), Allowed),
        (selecting(TREE_SELECT, "eng, !web"), Allowed),
        (selecting(NONE, "perhaps"), Refused(400, "perhaps")),
        (selecting("propagate.hnc.x-k8s.io/typo", "a"), Refused(400, "invalid HNC exceptions annotation")),
        (create(both), Refused(400, "more than one selector")),
    ];
    acme().check(Webhook::Object, rows);
}

#[test]
fn a_source_may_not_overwrite_a_descendants_object() {
    let rows = [
        (create(source()), Refused(409, "overwrite Secret \"key\" in namespace \"web\"")),
        (create(source().annotated(TREE_SELECT, "!web")), Allowed),
        (create(source().annotated(NONE, "true")), Allowed),
        (create(secret("ops", "key", "")), Allowed),
    ];
    acme_with([secret("web", "key", "")]).check(Webhook::Object, rows);
}
