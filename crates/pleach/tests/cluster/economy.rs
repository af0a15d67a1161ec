//! Counts of the requests between the manager and the API server.

use crate::support::*;

#[test]
fn each_copy_takes_one_write_and_other_objects_no_webhook_call() {
    let cluster = Cluster::running(&[]);
    let api = cluster.admin();
    let [root, lone] = names();
    api.make([namespace(&root), namespace(&lone)]);
    // With this many children, the manager confirms the batch with lists instead of single reads.
    let children: Vec<_> = (0..40).map(|number| format!("{root}-{number}")).collect();
    for child in &children {
        api.make([namespace(child), hierarchy(child, json!({"parent": root}))]);
    }
    api.barrier();
    cluster.await_idle();
    api.make((0..3).map(|number| role(&root, &format!("shared-{number}"))));
    for child in &children {
        api.await_object(&ROLES, child, "shared-2");
    }
    api.patch(&ROLES, &root, "shared-0", label("changed", "yes")).unwrap();
    eventually(|| {
        children
            .iter()
            .all(|child| api.get(&ROLES, child, "shared-0")["metadata"]["labels"]["changed"] == "yes")
    });
    cluster.await_idle();
    eventually_eq(|| cluster.writes_with("/shared-").len(), 4 * children.len());

    let calls = || {
        cluster
            .metric("controller_runtime_webhook_requests_total{code=\"200\",webhook=\"/validate-objects\"}")
    };
    let before = calls();
    assert!(before.is_some());
    for namespace in [&lone, &children[0]] {
        api.make([role(namespace, "own"), secret(namespace, "own", "")]);
        api.patch(&ROLES, namespace, "own", label("a", "b")).unwrap();
        api.delete(&ROLES, namespace, "own").unwrap();
    }
    assert_eq!(calls(), before);
}
