//! A smoke test on Kubernetes 1.23, which has no `matchConditions`.

use pleach_core::kind::SERVICE_ACCOUNTS;

use crate::support::*;

#[test]
fn trees_work_on_1_23() {
    let mut cluster = Cluster::bare("1.23.6");
    cluster.install();
    cluster.start(&[]);
    let api = cluster.admin();
    let [root, sub, full, lone] = names();
    assert_has(&cluster.kubectl("get --raw /version").ok(), &["v1.23."]);
    api.make([
        namespace(&root),
        namespace(&lone),
        secret(&root, "s", ""),
        binding(&root, "access", "view", "someone"),
    ]);
    api.configure(&[("secrets", "Propagate"), ("serviceaccounts", "AllowPropagate")]);
    api.make([object("v1", "ServiceAccount", &root, "robot", json!({})).annotated(ALL, "true")]);
    api.hns(&format!("create {sub} -n {root} --wait")).ok();
    api.chain(&[&root, &full]);
    assert!(api.has(&SECRETS, &sub, "s") && api.has(&ROLE_BINDINGS, &sub, "access"));
    assert_has(&api.hns(&format!("get secrets -n {root}")).ok(), &[&sub, "Opaque"]);
    denied(api.delete(&SECRETS, &sub, "s"), 403, &["cannot delete object"]);
    denied(api.set_parent(&root, &full), 409, &["cycle"]);
    denied(api.create(&secret(&lone, "s", "").annotated(NONE, "maybe")), 400, &["invalid"]);

    // On this version, every ServiceAccount gets its own token Secret, even if it is a copy.
    eventually_eq(|| items(&api.get(&SERVICE_ACCOUNTS, &sub, "robot")["secrets"]).len(), 1);
    api.barrier();
    assert_eq!(cluster.writes_with("update serviceaccounts"), [""; 0]);

    api.hns(&format!("delete {sub} -n {root}")).ok();
    api.await_gone(&ANCHORS, &root, &sub);
    cluster.stop();
    api.make([role(&lone, "r"), role("kube-system", "r")]);
    api.edit_namespace("kube-system", label("a", "b")).unwrap();
    assert!(api.delete(&SECRETS, &full, "s").is_err());
    let url = format!("--webhook-url=https://127.0.0.1:{}", cluster.pleach().webhook_port);
    assert!(
        run(PLEACH, &api.kubeconfig, ["install", &url]).ok().lines().all(|line| line.ends_with(" unchanged"))
    );
}
