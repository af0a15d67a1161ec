//! What `adopt` and `offboard` show before they act agrees with the manager's own rules.

use pleach_core::names::QUOTA_LABEL;
use pleach_sandbox::DEFAULT_VERSION;

use crate::support::hnc::in_tree;
use crate::support::tenancy::tenancy;
use crate::support::*;

#[test]
fn adopt_previews_the_boundaries_that_the_manager_would_write() {
    let cluster = Cluster::bare(DEFAULT_VERSION);
    let api = cluster.admin();
    api.make(pleach_api::crds::all());
    api.make([in_tree(&["org"]).labelled(INCLUDED, "true")]);
    let policy = tenancy("org", json!({"network": {"isolate": "EachNamespace"}}));
    eventually(|| api.try_out(&policy).is_ok());
    api.make([policy]);

    // Discovery can lag behind the new CRDs.
    eventually(|| api.ask("adopt --dry-run").code == Some(0));
    let shown = api.ask("adopt --dry-run").ends(0, &["The manager will then put right"]);
    let creates_boundary =
        |line: &str| line.starts_with("  create ") && line.contains(pleach_core::names::BOUNDARY_NAME);
    assert!(shown.lines().any(creates_boundary), "{shown}");
}

#[test]
fn offboard_lists_and_exports_a_users_quota_that_has_the_generated_label() {
    let api = shared();
    let [top] = names();
    api.chain(&[&top]);
    let spec = json!({"spec": {"hard": {"pods": "3"}}});
    api.make([object("v1", "ResourceQuota", &top, "users-own", spec).labelled(QUOTA_LABEL, "true")]);

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("export.yaml");
    api.ask(&format!("offboard {top} --dry-run --export {}", file.display()))
        .ends(0, &[&format!("ResourceQuota (1): {top}/users-own")]);
    assert_has(&std::fs::read_to_string(file).unwrap(), &["name: users-own"]);
}
