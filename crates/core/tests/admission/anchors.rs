//! Requests on a SubnamespaceAnchor.

use crate::fixture::*;

const EXPIRES: &str = "pleach.dev/expires";
const IN_A_DAY: &str = "2027-01-16T08:00:00Z";

fn limited(limits: Value) -> World {
    acme_with([tenancy("acme", json!({"subnamespaces": limits}))])
}

fn with_label(key: &str) -> Value {
    anchor("eng", "api").with("spec", json!({"labels": pairs(&[(key, "a")])}))
}

fn drop_finalizer() -> Attempt {
    patch(anchor("eng", "web"), json!({"metadata": {"finalizers": null}}))
}

#[test]
fn a_new_anchor_needs_a_valid_free_name() {
    let rows = [
        (create(anchor("eng", "api")), Allowed),
        (create(anchor("eng", "a.b")), Refused(422, "not a valid namespace name")),
        (create(anchor("eng", "other")), Refused(409, "using an existing namespace")),
        (create(anchor("eng", "excluded")), Refused(403, "the name of an unmanaged namespace")),
        (create(anchor("excluded", "api")), Refused(403, "in the unmanaged namespace")),
        (create(anchor("eng", "gone")), Refused(401, "missing parent of other namespaces")),
        (create(anchor("eng", "gone")).granted(Admin(EVERYWHERE)), Allowed),
        (create(with_label("team")), Allowed),
        (create(with_label("cost")), Refused(422, "spec.labels[0]")),
    ];
    acme().check(Webhook::Anchor, rows);
}

#[test]
fn the_finalizer_and_the_status_belong_to_the_manager() {
    let conflict = patch(anchor("eng", "web"), json!({"status": {"status": "Conflict"}}));
    let rows = [
        (patch(anchor("eng", "web"), label("a", "b")), Allowed),
        (drop_finalizer(), Refused(403, "take off the finalizer")),
        (drop_finalizer().granted(Admin(EVERYWHERE)), Allowed),
        (conflict, Refused(403, "leave the status to the manager")),
    ];
    acme().check(Webhook::Anchor, rows);
}

#[test]
fn only_a_leaf_can_be_deleted_unless_deletion_cascades() {
    let deletion = || delete(anchor("eng", "web"));
    acme().check(Webhook::Anchor, [(deletion(), Allowed)]);
    let [ready, leaf, below_web] = subnamespace("web", "leaf");
    acme_with([ready.clone(), leaf.clone(), below_web.clone()])
        .check(Webhook::Anchor, [(deletion(), Refused(403, "is not a leaf"))]);
    let cascade = hierarchy("acme", json!({"allowCascadingDeletion": true}));
    acme_with([ready, leaf, below_web, cascade]).check(Webhook::Anchor, [(deletion(), Allowed)]);
}

#[test]
fn a_policy_limits_names_and_depth() {
    let rows = [
        (create(anchor("eng", "eng-api")), Allowed),
        (create(anchor("eng", "api")), Refused(403, "must match \"eng-.*\"")),
        (create(anchor("web", "web-api")), Refused(403, "at most 2 levels below acme")),
        (create(anchor("other", "api")), Allowed),
    ];
    limited(json!({"namePattern": "{parent}-.*", "maxDepth": 2})).check(Webhook::Anchor, rows);
}

#[test]
fn a_limit_on_the_number_counts_requests_in_flight() {
    let world = limited(json!({"max": 2}));
    world.check(Webhook::Anchor, [(create(anchor("ops", "db")), Allowed)]);
    world
        .with_in_flight(Webhook::Anchor, &create(anchor("eng", "api")))
        .check(Webhook::Anchor, [(create(anchor("ops", "db")), Refused(403, "at most 2 subnamespaces"))]);
}

#[test]
fn only_a_policys_author_can_extend_an_expiry_past_the_ttl() {
    let expire = |time: &str| patch(anchor("eng", "web"), annotation(EXPIRES, time));
    let rows = [
        (expire(IN_A_DAY), Allowed),
        (expire("2027-02-01T00:00:00Z"), Refused(403, "keep it past 2027-01-16T08:00:00Z")),
        (expire("2027-02-01T00:00:00Z").granted(PolicyAuthor("acme")), Allowed),
        (expire("tomorrow"), Refused(422, "write a time")),
    ];
    limited(json!({"ttl": "24h"})).check(Webhook::Anchor, rows);
}

#[test]
fn a_new_anchor_gets_its_expiry_and_a_record_of_a_tenants_labels() {
    let annotated = |key: &str, value: &str| Patched(sets([("/metadata/annotations", json!({key: value}))]));
    let rows = [
        (create(anchor("eng", "api")), annotated(EXPIRES, IN_A_DAY)),
        (create(anchor("eng", "api").annotated(EXPIRES, "2027-01-15T09:00:00Z")), Allowed),
        (create(anchor("other", "api")), Allowed),
    ];
    limited(json!({"ttl": "24h"})).check(Webhook::Defaults, rows);
    let rows = [
        (create(with_label("team")), annotated("pleach.dev/chosen-labels", "team=a")),
        (create(with_label("team")).granted(PolicyAuthor(EVERYWHERE)), Allowed),
    ];
    acme().check(Webhook::Defaults, rows);
}

#[test]
fn a_replaced_anchor_keeps_its_expiry_and_its_finalizer() {
    let replace =
        || patch(anchor("eng", "web"), json!({"metadata": {"finalizers": null, "annotations": null}}));
    let expiry = || ("/metadata/annotations", json!({EXPIRES: IN_A_DAY}));
    let finalizer = ("/metadata/finalizers", json!(["hnc.x-k8s.io"]));
    let rows = [
        (replace(), PatchedAndWarned(sets([expiry(), finalizer]), "stays until the subnamespace is gone")),
        (replace().granted(Admin(EVERYWHERE)), Patched(sets([expiry()]))),
        (patch(anchor("eng", "web"), label("a", "b")), Allowed),
    ];
    let [ready, ..] = subnamespace("eng", "web");
    acme_with([ready.annotated(EXPIRES, IN_A_DAY)]).check(Webhook::Defaults, rows);
}

#[test]
fn no_anchor_is_admitted_before_the_index_is_synced() {
    for (resource, fragment) in [("namespaces", "namespace tree"), ("tenancypolicies", "tenancy policies")] {
        let world = acme().stubbed(Stubs { unlisted: Some(resource), ..Stubs::default() });
        world.check(Webhook::Anchor, [(create(anchor("eng", "api")), Refused(503, fragment))]);
    }
}
