//! Requests on a HierarchyConfiguration.

use crate::fixture::*;

fn set_parent(name: &str, parent: &str) -> Attempt {
    patch(child(name, ""), spec(json!({"parent": parent})))
}

#[test]
fn an_illegal_parent_is_refused_even_to_a_cluster_admin() {
    let admin = Admin(EVERYWHERE);
    let rows = [
        (set_parent("ops", "ops").granted(admin), Refused(409, "cannot be its own parent")),
        (set_parent("eng", "web").granted(admin), Refused(409, "cycle")),
        (set_parent("ops", "absent").granted(admin), Refused(403, "\"absent\" does not exist")),
        (set_parent("ops", "excluded").granted(admin), Refused(403, "cannot be a parent")),
        (set_parent("web", "ops").granted(admin), Refused(409, "is a subnamespace of \"eng\"")),
        (create(child("excluded", "acme")).granted(admin), Refused(403, "cannot be in a hierarchy")),
    ];
    acme().check(Webhook::Hierarchy, rows);
}

#[test]
fn a_move_needs_the_admins_of_what_it_leaves_and_joins() {
    let rows = [
        (create(child("other", "ops")), Refused(401, "ops, which is the proposed parent")),
        (create(child("other", "ops")).granted(Admin("ops")), Allowed),
        (set_parent("ops", "eng").granted(Admin("eng")), Refused(401, "most recent common ancestor")),
        (set_parent("ops", "eng").granted(Admin("acme")), Allowed),
        (set_parent("ops", "other").granted(Admin("other")), Refused(401, "current root ancestor")),
        (set_parent("ops", "other").granted(Admin("acme")), Refused(401, "proposed parent")),
        (set_parent("ops", "other").granted(Admin("acme")).granted(Admin("other")), Allowed),
        (set_parent("stray", "ops").granted(Admin("ops")), Refused(401, "missing parent of stray")),
        (set_parent("stray", "ops").granted(Admin(EVERYWHERE)), Allowed),
        (set_parent("ops", "other").by(MANAGER), Allowed),
    ];
    acme().check(Webhook::Hierarchy, rows);
}

#[test]
fn deleting_a_hierarchy_is_a_move_to_the_root() {
    let deletion = || delete(child("ops", "acme"));
    let rows = [
        (deletion(), Refused(401, "current root ancestor")),
        (deletion().granted(Admin("acme")), Allowed),
        (deletion().by(GARBAGE_COLLECTOR).granted(Admin(EVERYWHERE)), Refused(403, "garbage collection")),
    ];
    acme().check(Webhook::Hierarchy, rows);
}

#[test]
fn only_managed_metadata_can_be_set() {
    let edit = |fields| patch(child("ops", "acme"), spec(fields));
    let rows = [
        (edit(json!({"labels": pairs(&[("team", "ops")])})), Allowed),
        (edit(json!({"labels": pairs(&[("cost", "1")])})), Refused(422, "spec.labels[0]")),
        (edit(json!({"annotations": pairs(&[("team", "ops")])})), Refused(422, "spec.annotations[0]")),
    ];
    acme().check(Webhook::Hierarchy, rows);
}

#[test]
fn a_move_may_not_overwrite_an_object() {
    let rows = [
        (create(child("other", "eng")).granted(Admin("eng")), Refused(409, "overwrite Secret \"key\"")),
        (create(child("other", "ops")).granted(Admin("ops")), Allowed),
    ];
    acme_with([secret("eng", "key", ""), secret("other", "key", "")]).check(Webhook::Hierarchy, rows);
}

#[test]
fn leaving_a_policy_needs_its_author() {
    let leave = || set_parent("ops", "").granted(Admin("acme"));
    let rows = [
        (leave(), Refused(403, "take it from under the TenancyPolicy acme/p")),
        (leave().granted(PolicyAuthor("acme")), Allowed),
        (set_parent("ops", "eng").granted(Admin("acme")), Allowed),
    ];
    let floor = tenancy("acme", json!({"podSecurity": {"enforce": "baseline"}}));
    acme_with([floor]).check(Webhook::Hierarchy, rows);
}

#[test]
fn a_request_to_move_a_subnamespace_is_judged_as_the_move() {
    let ask = |value: &str| patch(child("web", "eng"), annotation("pleach.dev/move", value));
    let rows = [
        (ask("eng/ops"), Refused(401, "most recent common ancestor")),
        (ask("eng/ops").granted(Admin("acme")), Allowed),
        (ask("ops/acme").granted(Admin("acme")), Refused(409, "names \"ops\" as its parent")),
        (ask("ops"), Refused(422, "OLD-PARENT/NEW-PARENT")),
    ];
    acme().check(Webhook::Hierarchy, rows);
}

#[test]
fn a_move_that_cannot_be_announced_is_left_to_cluster_admins() {
    let rows = [
        (set_parent("ops", "eng").granted(Admin("acme")), Refused(503, "no ConfigMaps")),
        (set_parent("ops", "eng").granted(Admin("acme")).dry_run(), Allowed),
        (set_parent("ops", "eng").granted(Admin(EVERYWHERE)), Allowed),
    ];
    let stubs = Stubs { announcement_error: Some("no ConfigMaps"), ..Stubs::default() };
    acme().stubbed(stubs).check(Webhook::Hierarchy, rows);
}
