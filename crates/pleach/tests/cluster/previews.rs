//! What `adopt` and `offboard` show before they act agrees with the manager's own rules.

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
        |line: &str| line.starts_with("  create ") && line.contains(pleach_core::names::FENCE);
    assert!(shown.lines().any(creates_boundary), "{shown}");
}
