//! `pleach move`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use pleach_core::kind::KindInfo;
use pleach_core::names::MOVE;

use crate::support::*;

#[test]
fn killed_at_each_step_and_run_again_it_loses_nothing() {
    let mut cluster = Cluster::installed();
    let proxy = Proxy::start(&cluster, &cluster.pleach().kubeconfig);
    let api = cluster.admin();
    let through_proxy = format!("--kubeconfig={}", proxy.kubeconfig.display());
    cluster.start(&[&through_proxy]);
    api.chain(&["top", "left"]);
    api.chain(&["top", "right"]);
    api.make([role("top", "top"), role("left", "left"), role("right", "right")]);
    api.make([anchor("left", "sub")
        .labelled("owner", "dana")
        .labelled("app.kubernetes.io/instance", "pruner")
        .annotated("note", "kept")]);
    api.await_ancestry(&["sub", "left", "top"]);
    api.subnamespace("sub", "leaf");
    api.make([secret("sub", "data", ""), secret("leaf", "data", "")]);
    let kept: [(&KindInfo, &str, &str); 8] = [
        (&NAMESPACES, "", "sub"),
        (&NAMESPACES, "", "leaf"),
        (&SECRETS, "sub", "data"),
        (&SECRETS, "leaf", "data"),
        (&ANCHORS, "sub", "leaf"),
        (&HIERARCHIES, "sub", "hierarchy"),
        (&ROLES, "sub", "top"),
        (&ROLES, "leaf", "top"),
    ];
    let uids = || {
        kept.map(|(kind, namespace, name)| api.await_object(kind, namespace, name)["metadata"]["uid"].take())
    };
    let before = uids();
    let check = |from: &str, to: &str| {
        api.await_ancestry(&["leaf", "sub", to, "top"]);
        eventually_eq(|| api.anchor_state(to, "sub"), ["Ok", "Ok"]);
        api.await_object(&ROLES, "leaf", to);
        for (kind, namespace, name) in [(&ROLES, "leaf", from), (&ANCHORS, from, "sub")] {
            api.await_gone(kind, namespace, name);
        }
        let metadata = api.get(&ANCHORS, to, "sub")["metadata"].take();
        assert_eq!(
            [&metadata["labels"], &metadata["annotations"]],
            [&json!({"owner": "dana"}), &json!({"note": "kept"})]
        );
        assert!(
            uids() == before
                && api.is_active("sub")
                && api.hierarchy("sub")["metadata"]["annotations"][MOVE].is_null()
        );
    };

    // The manager is killed at each write to the namespace, its hierarchy and its anchors, before it gets the
    // reply.
    let mut from = "left";
    let mut to = "right";
    for step in 0.. {
        let writes = Arc::<AtomicUsize>::default();
        let counted = writes.clone();
        proxy.rule(move |asked| {
            let is_step = ["/namespaces/sub ", "/sub/hierarchy", "/subnamespaceanchors"]
                .iter()
                .any(|fragment| asked.line.contains(fragment));
            match (asked.is_write() && is_step).then(|| counted.fetch_add(1, Ordering::Relaxed).cmp(&step)) {
                Some(std::cmp::Ordering::Equal) => Fate::LoseReply,
                Some(std::cmp::Ordering::Greater) => Fate::Cut,
                _ => Fate::Pass,
            }
        });
        let first = api.ask(&format!("move sub --to {to} --yes --timeout 1s"));
        assert!(first.code == Some(0) || first.stderr.contains("has not been seen"), "{first:?}");
        // On a busy machine the command can time out although no write is lost.
        let is_over = || api.hierarchy("sub")["metadata"]["annotations"][MOVE].is_null();
        eventually(|| writes.load(Ordering::Relaxed) > step || is_over());
        let was_cut = writes.load(Ordering::Relaxed) > step;
        cluster.stop();
        proxy.heal();
        cluster.start(&[&through_proxy]);
        api.ask(&format!("move sub --to {to} --yes")).ok();
        check(from, to);
        (from, to) = (to, from);
        if !was_cut {
            assert!(step >= 5, "{step}");
            break;
        }
    }

    // The command dies at its dry run, at its one write, and while it waits.
    let own = Proxy::start(&cluster, &cluster.sandbox.kubeconfig());
    for (step, loses_reply) in [(0, false), (1, false), (1, true), (2, false)] {
        let mut seen = 0;
        own.rule(move |asked| {
            seen += usize::from(asked.line.starts_with("PUT ") || seen >= 2);
            match seen {
                _ if seen <= step => Fate::Pass,
                _ if loses_reply => Fate::LoseReply,
                _ => Fate::Cut,
            }
        });
        run(PLEACH, &own.kubeconfig, ["move", "sub", "--to", to, "--yes"]).ends(1, &["cannot reach"]);
        api.ask(&format!("move sub --to {to} --yes")).ok();
        check(from, to);
        (from, to) = (to, from);
    }
}

#[test]
fn it_takes_the_rights_of_a_move_and_no_others() {
    let api = shared();
    let [top, left, right, sub, annotated, plain, apart] = names();
    api.chain(&[&top, &left, &plain]);
    api.chain(&[&top, &right]);
    api.chain(&[&apart]);
    api.subnamespace(&left, &sub);
    api.make([namespace(&annotated).annotated(PARENT, &*left)]);
    let mover = format!("{top}-mover");
    let lower = format!("{top}-lower");
    let only = json!([
        {"apiGroups": ["hnc.x-k8s.io"], "resources": ["hierarchyconfigurations"], "verbs": ["get", "update"]},
    ]);
    api.make([cluster_role(&mover, "", "").with("rules", only)]);
    api.grant(&top, &mover, &mover);
    for namespace in [&left, &right] {
        api.grant(namespace, "admin", &lower);
    }
    for name in [&sub, &annotated, &plain] {
        eventually(|| {
            [&mover, &lower]
                .iter()
                .all(|user| api.may(user, "update", "hnc.x-k8s.io", "hierarchyconfigurations", name))
        });
        eventually_eq(|| api.hierarchy(name)["spec"]["parent"].take(), json!(left));
        api.user(&lower)
            .ask(&format!("move {name} --to {right} --yes"))
            .ends(3, &["most recent common ancestor"]);
        api.user(&mover).ask(&format!("move {name} --to {apart} --yes")).ends(3, &["proposed parent"]);
        api.user(&mover).ask(&format!("move {name} --to {right} --dry-run")).ends(0, &["dry run"]);
        assert_eq!(api.hierarchy(name)["spec"]["parent"], left);
        api.user(&mover).ask(&format!("move {name} --to {right} --yes")).ends(0, &["Partial plan", "Moved"]);
        api.await_ancestry(&[name, &right, &top]);
    }
    api.ask(&format!("move {sub} --to {right} --yes")).ends(0, &["already"]);
    api.ask(&format!("move {sub}x --to {right} --yes")).fails_in_one_line(&["not found", "did you mean"]);
    api.ask(&format!("move {sub} --to {left}x --yes")).ends(3, &["does not exist", "did you mean"]);
    api.ask(&format!("move {right} --to {sub} --yes")).ends(3, &["cycle"]);
    let by_hand = |value: String| api.patch(&HIERARCHIES, &sub, "hierarchy", annotation(MOVE, value));
    denied(by_hand(format!("{left}/{top}")), 409, &["no annotation"]);
    denied(by_hand(top.clone()), 422, &["OLD-PARENT/NEW-PARENT"]);
    // The manager drops a move request that admission has not seen.
    api.unchecked()
        .patch(&HIERARCHIES, &sub, "hierarchy", annotation(MOVE, format!("{right}/{apart}")))
        .unwrap();
    eventually(|| api.hierarchy(&sub)["metadata"]["annotations"][MOVE].is_null());
    assert!(api.hierarchy(&sub)["spec"]["parent"] == right && !api.has(&ANCHORS, &apart, &sub));
    api.make([role(&left, "clash"), role(&sub, "clash")]);
    api.ask(&format!("move {sub} --to {left} --yes")).ends(3, &["would overwrite"]);
}

#[test]
fn a_subnamespace_keeps_to_the_limits_of_where_it_goes() {
    let api = shared();
    let [top, first, second, below, apart, stranger] = names();
    for name in [&top, &apart] {
        api.chain(&[name]);
    }
    for (parent, name) in [(&top, &first), (&top, &second), (&second, &below), (&apart, &stranger)] {
        api.subnamespace(parent, name);
    }
    api.impose(&top, json!({"subnamespaces": {"max": 3, "maxDepth": 2}}), 4);
    api.ask(&format!("move {second} --to {first} --yes")).ends(3, &["at most 2 levels"]);
    api.ask(&format!("move {stranger} --to {top} --yes")).ends(3, &["at most 3 subnamespaces"]);
    api.ask(&format!("move {below} --to {first} --yes")).ends(0, &["Moved"]);
    api.impose(&second, json!({"subnamespaces": {"ttl": "1h"}}), 1);
    api.tenant_of(&top).ask(&format!("move {below} --to {second} --yes")).ends(3, &["keep it past"]);
}

#[test]
fn a_plan_that_went_stale_is_shown_again() {
    let cluster = Cluster::running(&[]);
    let api = cluster.admin();
    api.chain(&["top", "left"]);
    api.chain(&["top", "right"]);
    api.subnamespace("left", "sub");
    api.ask("move sub --to right").ends(1, &["sub: moved from left to right", "--yes"]);
    let mut dialogue = Dialogue::start(&api.kubeconfig, "move sub --to right");
    dialogue.await_prompt("[y/N] ");
    api.make([binding("right", "late", "edit", "mallory")]);
    dialogue.answer("y");
    dialogue.await_prompt("[y/N] ");
    assert_eq!(api.ancestry("sub"), ["sub", "left", "top"]);
    dialogue.answer("y");
    dialogue
        .end()
        .ends(0, &["has changed since", "User mallory gains ClusterRole edit in sub", "Moved sub to right"]);
}
