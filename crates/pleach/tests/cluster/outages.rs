//! Restarts, a manager that is down, webhooks that are deleted, and the uninstall.

use std::time::Duration;

use pleach_api::webhooks::{MUTATING, VALIDATING};

use crate::support::*;

#[track_caller]
fn fails_closed(reply: Reply) {
    assert_has(
        &reply.expect_err("the request was admitted").to_string(),
        &["failed calling webhook", "hnc.x-k8s.io"],
    );
}

#[test]
fn restarts_and_idleness_write_nothing() {
    let mut cluster = Cluster::running(&[]);
    let api = cluster.admin();
    let [root, middle, orphan] = names();
    api.configure(&[("secrets", "Propagate"), ("configmaps", "AllowPropagate")]);
    api.chain(&[&root, &middle]);
    api.make([
        namespace(&orphan).annotated(PARENT, "absent"),
        config_map(&root, "m"),
        config_map(&middle, "m"),
    ]);
    api.make((0..5).flat_map(|n| {
        [secret(&root, &format!("s{n}"), ""), binding(&middle, &format!("b{n}"), "view", "x")]
    }));
    for n in 0..10 {
        api.subnamespace(&middle, &format!("{middle}-{n}"));
    }
    let counts = || {
        ["secrets", "rolebindings"].map(|resource| api.type_status(resource)["numPropagatedObjects"].clone())
    };
    eventually_eq(counts, [55, 50]);
    // The count is the test's two ConfigMaps, plus a CA bundle in each of the 14 managed namespaces.
    eventually_eq(|| api.type_status("configmaps")["numSourceObjects"].clone(), 16);
    cluster.await_idle();

    let before = cluster.writes();
    assert!(before.len() > 105, "the audit log shows the manager's writes");
    for _ in 0..3 {
        cluster.start(&[]);
        cluster.await_idle();
    }
    // Wait long enough for several status updates and one check of the certificate.
    std::thread::sleep(Duration::from_secs(4));
    assert_eq!(cluster.writes()[before.len()..], [""; 0]);

    let process = &mut cluster.manager.as_mut().unwrap().process;
    process.signal("TERM").unwrap();
    eventually_eq(|| process.exit_status().unwrap().map(|status| status.code()), Some(Some(0)));
}

#[test]
fn while_the_manager_is_down_trees_are_guarded_and_the_rest_is_free() {
    let mut cluster = Cluster::running(&[]);
    let api = cluster.admin();
    let [root, leaf, lone, orphan, absent, fresh] = names();
    api.make([
        namespace(&root),
        namespace(&lone),
        namespace(&orphan).annotated(PARENT, &*absent),
        role(&root, "r"),
    ]);
    api.make([namespace("external").annotated(EXTERNAL_MANAGER, "other").labelled(&tree_label("org"), "1")]);
    api.subnamespace(&root, &leaf);
    api.await_ancestry(&[&lone]);
    eventually(|| api.get(&VALIDATING_WEBHOOKS, "", VALIDATING).to_string().contains("\"org\""));
    eventually(|| api.get(&VALIDATING_WEBHOOKS, "", VALIDATING).to_string().contains(&absent));
    cluster.stop();

    api.make([
        namespace(&fresh),
        role(&lone, "r"),
        role(&leaf, "own"),
        role("kube-system", "r"),
        secret(&root, "s", ""),
    ]);
    api.edit_namespace("kube-system", label("a", "b")).unwrap();
    api.edit_namespace(&root, label("a", "b")).unwrap();
    api.delete(&NAMESPACES, "", &lone).unwrap();
    api.delete(&ROLES, &leaf, "own").unwrap();

    fails_closed(api.set_parent(&fresh, &root));
    fails_closed(api.create(&anchor(&root, "new")));
    fails_closed(api.delete(&ANCHORS, &root, &leaf));
    fails_closed(api.set_resources(json!([{"resource": "secrets"}])));
    fails_closed(api.delete(&ROLES, &leaf, "r"));
    fails_closed(api.patch(&ROLES, &leaf, "r", label(INHERITED_FROM, Value::Null)));
    fails_closed(api.create(&role(&root, "new")));
    fails_closed(api.create(&role(&leaf, "new").annotated(SELECT, "a")));
    fails_closed(api.edit_namespace(&leaf, label(&tree_label(&root), Value::Null)));
    fails_closed(api.edit_namespace(&leaf, label(INCLUDED, Value::Null)));
    fails_closed(api.edit_namespace(&fresh, annotation(PARENT, &*root)));
    fails_closed(api.delete(&NAMESPACES, "", &root));
    fails_closed(api.delete(&NAMESPACES, "", &leaf));
    fails_closed(api.create(&namespace(&absent)));
    fails_closed(api.create(&namespace("org")));
    api.await_gone(&NAMESPACES, "", &lone);

    api.delete(&ROLES, &root, "r").unwrap();
    cluster.start(&[]);
    api.await_gone(&ROLES, &leaf, "r");
    eventually_eq(|| api.labels(&fresh)[INCLUDED].clone(), "true");
}

#[test]
fn without_a_whole_view_nothing_is_written_or_admitted() {
    let mut cluster = Cluster::running(&[]);
    let api = cluster.admin();
    let [a, b, c] = names();
    api.chain(&[&a, &b]);
    api.chain(&[&c]);
    cluster.stop();
    api.unchecked().make([role(&b, "stray").labelled(INHERITED_FROM, &*a)]);
    let bindings = pleach_core::kind::kind(
        "rbac.authorization.k8s.io",
        "v1",
        "clusterrolebindings",
        "ClusterRoleBinding",
    );
    let subjects = |subjects: Value| {
        api.patch(&bindings, "", "system:discovery", json!({"subjects": subjects})).unwrap()
    };
    let everyone = api.get(&bindings, "", "system:discovery")["subjects"].clone();
    subjects(Value::Null);

    cluster.manager = Some(cluster.pleach().spawn(&[]).unwrap());
    eventually(|| cluster.manager().process.log().contains("discovery failed"));
    eventually(|| api.set_parent(&c, &a).unwrap_err().code() == Some(503));
    denied(api.set_parent(&c, &a), 503, &["has not reconciled"]);
    denied(api.create(&role(&a, "r")), 503, &["has not reconciled"]);
    assert!(cluster.manager().is_alive() && !cluster.manager().is_ready());
    assert!(api.has(&ROLES, &b, "stray"));

    subjects(everyone);
    eventually(|| cluster.manager().is_ready());
    api.set_parent(&c, &a).unwrap();
    api.await_gone(&ROLES, &b, "stray");
}

#[test]
fn deleted_webhook_configurations_stay_deleted_and_the_work_goes_on() {
    let mut cluster = Cluster::running(&[]);
    let api = cluster.admin();
    let [a, b] = names();
    api.delete(&VALIDATING_WEBHOOKS, "", VALIDATING).unwrap();
    api.delete(&MUTATING_WEBHOOKS, "", MUTATING).unwrap();
    eventually(|| api.delete(&CONFIGS, "", "config").is_ok());
    assert_eq!(api.await_object(&CONFIGS, "", "config")["spec"], json!({}));

    cluster.start(&[]);
    api.configure(&[("secrets", "Propagate")]);
    api.chain(&[&a, &b]);
    api.make([secret(&a, "s", "")]);
    api.await_object(&SECRETS, &b, "s");
    assert!(api.list(&VALIDATING_WEBHOOKS, "").is_empty() && api.list(&MUTATING_WEBHOOKS, "").is_empty());
    assert!(cluster.manager().is_ready());
}

#[test]
fn deleting_the_crds_finishes_and_destroys_nothing() {
    let cluster = Cluster::running(&[]);
    let api = cluster.admin();
    let [root, sub, leaf, full, later] = names();
    api.make([namespace(&root), role(&root, "r")]);
    api.set_spec(&root, json!({"allowCascadingDeletion": true})).unwrap();
    api.subnamespace(&root, &sub);
    api.subnamespace(&sub, &leaf);
    api.chain(&[&root, &full]);
    let state = || {
        [&sub, &leaf, &full].map(|name| (api.get(&NAMESPACES, "", name), api.await_object(&ROLES, name, "r")))
    };
    let before = state();

    // Someone else's finalizer keeps the CRD terminating for long enough to see.
    api.patch(&HIERARCHIES, &full, "hierarchy", json!({}).finalized()).unwrap();
    api.delete(&CRDS, "", &HIERARCHIES.to_string()).unwrap();
    api.await_conditions(&full, &["DeletingCRD"]);
    api.unchecked()
        .patch(&HIERARCHIES, &full, "hierarchy", json!({"metadata": {"finalizers": null}}))
        .unwrap();
    for kind in [&HIERARCHIES, &ANCHORS, &CONFIGS] {
        let _ = api.delete(&CRDS, "", &kind.to_string());
        api.await_gone(&CRDS, "", &kind.to_string());
    }
    api.make([namespace(&later)]);
    cluster.await_idle();
    assert_eq!(state(), before);
    assert_eq!(cluster.writes_with("delete "), [""; 0]);
    api.hns("tree -A").fails_with(&["run `pleach install`"]);

    let url = format!("--webhook-url=https://127.0.0.1:{}", cluster.pleach().webhook_port);
    run(PLEACH, &api.kubeconfig, ["install", &url]).ok();
    eventually_eq(|| api.hierarchy(&leaf)["spec"]["parent"].clone(), json!(sub));
    api.await_conditions(&leaf, &["SubnamespaceAnchorMissing"]);
    assert_eq!(api.get(&ROLES, &leaf, "r"), before[1].1);
}

#[test]
fn deleting_only_the_anchor_crd_deletes_no_namespace() {
    let cluster = Cluster::running(&[]);
    let api = cluster.admin();
    let [root, subs @ ..] = names::<9>();
    api.make([namespace(&root)]);
    for name in &subs {
        api.subnamespace(&root, name);
    }
    api.delete(&CRDS, "", &ANCHORS.to_string()).unwrap();
    api.await_gone(&CRDS, "", &ANCHORS.to_string());
    cluster.await_idle();
    assert!(subs.iter().all(|name| api.is_active(name)));
}

#[test]
fn an_uninstall_that_began_with_no_manager_finishes_once_one_starts() {
    let mut cluster = Cluster::running(&[]);
    let api = cluster.admin();
    let [root, sub] = names();
    api.make([namespace(&root), role(&root, "r")]);
    api.subnamespace(&root, &sub);
    cluster.stop();
    let crds = [&CONFIGS, &HIERARCHIES, &ANCHORS].map(|kind| kind.to_string());
    for name in &crds {
        api.delete(&CRDS, "", name).unwrap();
    }
    api.await_gone(&CRDS, "", &crds[0]);

    cluster.manager = Some(cluster.pleach().spawn(&[]).unwrap());
    for name in &crds {
        api.await_gone(&CRDS, "", name);
    }
    assert!(api.is_active(&sub) && api.has(&ROLES, &sub, "r"));
}
