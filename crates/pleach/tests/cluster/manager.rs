//! The manager's flags.

use crate::support::*;

#[test]
fn hncs_flags_work_in_gos_spellings() {
    let flags = "-excluded-namespace kube-system --excluded-namespace=hnc-system -included-namespace-regex \
        in-.*|default -managed-namespace-label=a --managed-namespace-annotation b -unpropagated-annotation \
        -odd --unpropagated-label=c --nopropagation-label cattle.io/creator=norman -enable-hrq \
        --hrq-sync-interval 1m30s -namespace=hnc-system --no-webhooks=false -webhooks-only=0 \
        --enable-internal-cert-management -cert-restart-on-secret-refresh --enable-leader-election=true \
        --leader-election-id x --max-reconciles 1 -max-reconciles=10 --apiserver-qps-throttle=50 \
        --enable-stackdriver -suppress-object-tags=T -debug-logs --enable-test-log";
    let mut cluster = Cluster::running(&flags.split_whitespace().collect::<Vec<_>>());
    let api = cluster.admin();
    api.make([namespace("in-root"), role("in-root", "r"), namespace("not-in-it"), namespace("default-not")]);
    api.subnamespace("in-root", "in-sub");
    api.subnamespace("in-sub", "in-leaf");
    assert_has(
        &cluster.manager().process.log(),
        &["--enable-stackdriver has no effect", "writing Role in-sub/r"],
    );
    let included = |name: &str| api.labels(name)[INCLUDED] == "true";
    assert_eq!(
        ["default", "not-in-it", "default-not", "kube-public"].map(included),
        [true, false, false, false]
    );

    // A namespace that becomes unmanaged loses the included label, and keeps its objects.
    cluster.start(&["--excluded-namespace=in-sub"]);
    eventually_eq(|| ["in-sub", "kube-system", "not-in-it"].map(included), [false, true, true]);
    api.await_conditions("in-leaf", &["IllegalParent"]);
    eventually_eq(|| api.anchor_state("in-root", "in-sub"), ["Forbidden", "Forbidden"]);
    let held = || {
        [api.hierarchy("in-sub"), api.get(&ANCHORS, "in-sub", "in-leaf")]
            .map(|o| o["metadata"]["finalizers"].clone())
    };
    eventually_eq(held, [Value::Null, Value::Null]);
    eventually_eq(|| api.hierarchy("in-sub")["status"]["children"].clone(), Value::Null);
    assert_eq!(api.ancestry("in-sub"), ["in-sub", "in-root"]);
    assert!(api.has(&ROLES, "in-sub", "r") && api.has(&ROLES, "in-leaf", "r"));

    cluster.start(&[]);
    eventually_eq(
        || ["kube-system", "kube-public", "kube-node-lease", "hnc-system"].map(included),
        [false; 4],
    );
    api.await_ancestry(&["in-leaf", "in-sub", "in-root"]);
}

#[test]
fn one_manager_can_write_while_another_serves_admission() {
    let mut cluster = Cluster::running(&[]);
    let api = cluster.admin();
    let [a, b] = names();
    api.chain(&[&a]);
    eventually(|| api.config()["status"].is_object());
    cluster.await_idle();
    cluster.start(&["--webhooks-only"]);
    let before = cluster.writes();
    api.make([anchor(&a, &b)]);
    denied(api.set_parent(&a, &a), 409, &["its own parent"]);
    api.hns(&format!("create {b}-x -n {a} --wait --timeout=1s")).fails_with(&["no manager has seen"]);
    assert_eq!(cluster.writes(), before);

    // Given an admin's credentials, the manager switches to the account that the webhooks exempt.
    let as_admin = format!("--kubeconfig={}", api.kubeconfig.display());
    let _writer = cluster.pleach().start(&["--no-webhooks", &as_admin], &Default::default()).unwrap();
    eventually_eq(|| api.anchor_state(&a, &b), ["Ok", "Ok"]);
}
