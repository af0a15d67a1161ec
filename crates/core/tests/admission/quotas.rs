//! Requests on a HierarchicalResourceQuota.

use crate::fixture::*;

const BORROWED: &str = "pleach.dev/borrowed-scope";

/// Returns a quota that can grant the use of a storage class.
fn fast_storage(namespace: &str) -> Value {
    quota(namespace, "fast", json!({"fast.storageclass.storage.k8s.io/requests.storage": "1Gi"}))
}

#[test]
fn limits_must_be_valid_for_a_resource_quota() {
    let pods = |limit: &str| quota("eng", "pods", json!({"pods": limit}));
    let rows = [(create(pods("10")), Allowed), (create(pods("many")), Refused(422, ".spec.hard[pods]"))];
    acme().check(Webhook::Quota, rows);
    let rows = [
        (patch(pods("1"), pods("-1")), Refused(422, ".spec.hard: Invalid value: must not be negative")),
        (patch(pods("1"), label("a", "b")), Allowed),
        (delete(pods("1")), Allowed),
    ];
    let stubs = Stubs { quota_error: Some("must not be negative"), ..Stubs::default() };
    acme_with([pods("1")]).stubbed(stubs).check(Webhook::Quota, rows);
}

#[test]
fn a_tenant_can_share_out_a_grant_but_not_make_one() {
    let borrowed = |namespace: &str| fast_storage(namespace).annotated(BORROWED, "true");
    let rows = [
        (create(borrowed("web")), Allowed),
        (create(borrowed("ops")), Refused(403, "quota at or above \"ops\" has it")),
        (create(fast_storage("web")), Refused(403, "can grant its use")),
        (create(fast_storage("ops")).granted(QuotaAuthor("ops")), Allowed),
    ];
    acme_with([fast_storage("eng")]).check(Webhook::Quota, rows);
}

#[test]
fn a_tenants_grant_is_marked_as_borrowed() {
    let rows = [
        (create(fast_storage("web")), Patched(sets([("/metadata/annotations", json!({BORROWED: "true"}))]))),
        (create(fast_storage("web")).granted(QuotaAuthor("web")), Allowed),
        (create(quota("web", "pods", json!({"pods": "1"}))), Allowed),
    ];
    acme().check(Webhook::Defaults, rows);
}
