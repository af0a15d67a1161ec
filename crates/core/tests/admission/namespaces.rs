//! Requests on a Namespace.

use crate::fixture::*;

const INCLUDED: &str = "hnc.x-k8s.io/included-namespace";
const HAS_CHILDREN: &str = "pleach.dev/has-children";
const PARENT: &str = "pleach.dev/parent";
const MANAGED_BY: &str = "hnc.x-k8s.io/managed-by";
const BELOW_ACME: &str = "acme.tree.hnc.x-k8s.io/depth";
const ENFORCE: &str = "pod-security.kubernetes.io/enforce";

fn relabel(name: &str, key: &str, value: impl Into<Value>) -> Attempt {
    patch(namespace(name), label(key, value))
}

#[test]
fn the_managers_labels_cannot_be_edited() {
    let rows = [
        (relabel("eng", "colour", "red"), Allowed),
        (relabel("eng", INCLUDED, "false"), Refused(403, "must stay \"true\"")),
        (relabel("excluded", INCLUDED, "true"), Refused(403, "unmanaged namespace")),
        (relabel("eng", HAS_CHILDREN, Value::Null), Refused(403, "kept by the manager")),
        (relabel("eng", BELOW_ACME, Value::Null), Refused(403, "the tree label")),
        (relabel("other", BELOW_ACME, "1"), Refused(403, "the tree label")),
        (relabel("other", BELOW_ACME, "1").by(MANAGER), Allowed),
        (relabel("eng", "pleach.dev/tenancy", "true"), Refused(403, "change the tenancy policy instead")),
    ];
    acme().check(Webhook::Namespace, rows);
}

#[test]
fn a_parent_annotation_is_judged_as_a_move() {
    let below = |parent: &str| create(namespace("new").annotated(PARENT, parent));
    let join = || patch(namespace("other"), annotation(PARENT, "ops")).granted(Admin("ops"));
    let rows = [
        (create(namespace("new")), Allowed),
        (below("eng"), Refused(401, "proposed parent")),
        (below("eng").granted(Admin("eng")), Allowed),
        (below("absent"), Refused(401, "does not exist")),
        (below("absent").granted(Admin(EVERYWHERE)), Allowed),
        (below("Not A Name"), Refused(422, "not a valid namespace name")),
        (join(), Refused(401, "namespace being moved")),
        (join().granted(Admin("other")), Allowed),
        (create(namespace("gone")), Refused(401, "missing parent of other namespaces")),
    ];
    acme().check(Webhook::Namespace, rows);
}

#[test]
fn only_a_root_can_have_an_external_manager() {
    let hand_over = |name: &str| patch(namespace(name), annotation(MANAGED_BY, "portal"));
    let rows = [(hand_over("other"), Allowed), (hand_over("ops"), Refused(403, "make it a root first"))];
    acme().check(Webhook::Namespace, rows);
}

#[test]
fn a_deletion_is_judged_by_all_that_it_takes_with_it() {
    let rows = [
        (delete(namespace("ops")), Allowed),
        (delete(namespace("web")), Refused(403, "kubectl delete subns web -n eng")),
        (delete(namespace("eng")), Refused(403, "contains subnamespaces")),
    ];
    acme().check(Webhook::Namespace, rows);
    let rows = [
        (delete(namespace("ops")), Refused(401, "root that other would be cut off from")),
        (delete(namespace("ops")).granted(Admin("acme")), Allowed),
    ];
    acme_with([child("other", "ops")]).check(Webhook::Namespace, rows);
    let rows = [
        (delete(namespace("ops")), Refused(403, "delete the TenancyPolicy ops/p")),
        (delete(namespace("ops")).granted(PolicyAuthor("ops")), Allowed),
    ];
    acme_with([tenancy("ops", json!({}))]).check(Webhook::Namespace, rows);
}

#[test]
fn pod_security_labels_stay_at_or_above_the_floor() {
    let rows = [
        (relabel("web", ENFORCE, "restricted"), Allowed),
        (relabel("web", ENFORCE, "privileged"), Refused(403, "must be baseline or stricter")),
        (relabel("web", ENFORCE, Value::Null), Refused(403, "must be baseline or stricter")),
        (relabel("other", ENFORCE, "privileged"), Allowed),
    ];
    let floor = tenancy("acme", json!({"podSecurity": {"enforce": "baseline"}}));
    acme_with([floor]).check(Webhook::Namespace, rows);
}

#[test]
fn leaving_a_cluster_policy_by_a_label_needs_its_author() {
    let policy = tenancy("*prod", json!({"namespaceSelector": {"matchLabels": {"tier": "prod"}}}));
    let rows = [
        (relabel("other", "tier", "dev"), Refused(403, "ClusterTenancyPolicy prod")),
        (relabel("other", "tier", "dev").granted(PolicyAuthor(EVERYWHERE)), Allowed),
    ];
    acme_with([policy, namespace("other").labelled("tier", "prod")]).check(Webhook::Namespace, rows);
}

#[test]
fn a_managed_namespace_is_labelled_and_loses_restored_tree_labels() {
    let labelled = |labels| Patched(sets([("/metadata/labels", labels)]));
    let restored = |name: &str| namespace(name).labelled(BELOW_ACME, "1");
    let awaiting = Patched(sets([
        ("/metadata/labels", json!({INCLUDED: "true"})),
        ("/metadata/annotations", json!({"pleach.dev/awaits-hierarchy": "true"})),
    ]));
    let external = restored("new").annotated(MANAGED_BY, "portal");
    let rows = [
        (create(namespace("new")), labelled(json!({INCLUDED: "true"}))),
        (create(namespace("new").labelled(INCLUDED, "true")), Allowed),
        (create(namespace("excluded")), Allowed),
        // A name from `generateName` is still empty at this point.
        (create(namespace("")), Allowed),
        (create(namespace("gone")), labelled(json!({INCLUDED: "true", HAS_CHILDREN: "true"}))),
        (create(restored("new")), awaiting),
        (create(restored("new").annotated(PARENT, "acme")), labelled(json!({INCLUDED: "true"}))),
        (create(restored("excluded")), labelled(json!({}))),
        (create(external), labelled(json!({INCLUDED: "true", BELOW_ACME: "1"}))),
        (relabel("other", "colour", "red"), Allowed),
        (
            relabel("other", INCLUDED, Value::Null),
            labelled(json!({INCLUDED: "true", "other.tree.hnc.x-k8s.io/depth": "0"})),
        ),
    ];
    acme().check(Webhook::NamespaceLabels, rows);

    let early_child = create(namespace("new").annotated(PARENT, "late")).granted(Admin(EVERYWHERE));
    let rows = [(create(namespace("late")), labelled(json!({INCLUDED: "true", HAS_CHILDREN: "true"})))];
    acme().with_in_flight(Webhook::Namespace, &early_child).check(Webhook::NamespaceLabels, rows);
}
