//! Managed labels and annotations.

use crate::support::*;

const ENFORCE: &str = "pod-security.kubernetes.io/enforce";

#[test]
fn managed_keys_flow_down_and_the_highest_wins() {
    let api = shared();
    let [a, b, c] = names();
    api.chain(&[&a, &b, &c]);
    api.set_spec(&b, json!({"labels": pairs(&[("team.example/x", "low"), ("team.example/y", "low")])}))
        .unwrap();
    api.set_spec(
        &a,
        json!({
            "labels": pairs(&[("team.example/x", "high")]),
            "annotations": pairs(&[("note.example/n", "any text")]),
        }),
    )
    .unwrap();
    let managed = |name: &str| {
        ["x", "y", "z"].map(|key| api.labels(name)[format!("team.example/{key}")].as_str().map(String::from))
    };
    let some = |value: &str| Some(value.to_owned());
    eventually_eq(|| managed(&c), [some("high"), some("low"), None]);
    eventually_eq(|| managed(&a), [some("high"), None, None]);
    eventually_eq(
        || api.get(&NAMESPACES, "", &c)["metadata"]["annotations"]["note.example/n"].clone(),
        "any text",
    );

    api.edit_namespace(
        &c,
        label("team.example/x", "mine").labelled("team.example/z", "mine").labelled("free", "mine"),
    )
    .unwrap();
    eventually_eq(|| managed(&c), [some("high"), some("low"), None]);
    api.set_parent(&b, "").unwrap();
    eventually_eq(|| managed(&c), [some("low"), some("low"), None]);
    assert_eq!(api.labels(&c)["free"], "mine");
}

#[test]
fn an_anchors_lists_replace_those_of_the_hierarchy() {
    let api = shared();
    let [parent, child] = names();
    let labels = pairs(&[("team.example/x", "anchor")]);
    api.make([namespace(&parent), anchor(&parent, &child).with("spec", json!({"labels": labels}))]);
    assert_eq!(api.await_object(&NAMESPACES, "", &child)["metadata"]["labels"]["team.example/x"], "anchor");
    api.await_object(&HIERARCHIES, &child, "hierarchy");
    let own = json!({
        "labels": pairs(&[("team.example/x", "own")]),
        "annotations": pairs(&[("note.example/n", "own")]),
    });
    api.patch(&HIERARCHIES, &child, "hierarchy", json!({"spec": own})).unwrap();
    eventually_eq(|| api.hierarchy(&child)["spec"].clone(), json!({"parent": parent, "labels": labels}));

    api.patch(&ANCHORS, &parent, &child, json!({"spec": null})).unwrap();
    eventually_eq(|| api.labels(&child)["team.example/x"].clone(), Value::Null);
    eventually_eq(|| api.hierarchy(&child)["spec"].clone(), json!({"parent": parent}));
}

#[test]
fn a_label_that_the_server_rejects_costs_no_other() {
    let api = shared();
    let [a, full, sub] = names();
    api.chain(&[&a]);
    api.set_spec(&a, json!({"labels": pairs(&[(ENFORCE, "baseline")])})).unwrap();
    eventually_eq(|| api.labels(&a)[ENFORCE].clone(), "baseline");

    api.set_spec(&a, json!({"labels": pairs(&[(ENFORCE, "strictest"), ("team.example/x", "y")])})).unwrap();
    api.chain(&[&a, &full]);
    api.subnamespace(&a, &sub);
    for name in [&a, &full, &sub] {
        eventually_eq(|| api.labels(name)["team.example/x"].clone(), "y");
        assert_has(&api.await_conditions(name, &["IllegalManagedLabel"]), &[ENFORCE, "strictest"]);
    }
    assert_eq!(api.labels(&a)[ENFORCE], "baseline", "the old level stays");

    api.set_spec(&a, json!({"labels": pairs(&[(ENFORCE, "restricted")])})).unwrap();
    eventually_eq(|| api.labels(&sub)[ENFORCE].clone(), "restricted");
    api.await_conditions(&sub, &[]);
}

#[test]
fn what_an_orphan_keeps_cannot_be_edited_away() {
    let api = shared();
    let [top, orphan, below, absent, user] = names();
    api.chain(&[&top, &orphan, &below]);
    api.set_spec(&top, json!({"labels": pairs(&[(ENFORCE, "restricted")])})).unwrap();
    eventually_eq(|| [&orphan, &below].map(|name| api.labels(name)[ENFORCE].clone()), ["restricted"; 2]);
    api.grant("", "namespace-editor", &user);
    api.unchecked().set_parent(&orphan, &absent).unwrap();
    eventually(|| {
        api.get(&VALIDATING_WEBHOOKS, "", pleach_api::webhooks::VALIDATING).to_string().contains(&orphan)
    });
    api.barrier();

    let tenant = api.user(&user);
    let lowered = label(ENFORCE, "privileged");
    denied(tenant.edit_namespace(&orphan, lowered.clone()), 401, &["in all namespaces"]);
    tenant.edit_namespace(&orphan, label("free", "yes")).unwrap();
    tenant.edit_namespace(&below, lowered).unwrap();
    eventually_eq(|| api.labels(&below)[ENFORCE].clone(), "restricted");
}

#[test]
fn a_restart_does_not_count_a_rejected_label_as_present() {
    let flags = [r"--managed-namespace-label=pod-security\.kubernetes\.io/.*"];
    let mut cluster = Cluster::running(&flags);
    let api = cluster.admin();
    let [a, b] = names();
    api.chain(&[&a, &b]);
    api.make([
        role(&a, "without").annotated(SELECT, format!("!{ENFORCE}")),
        role(&a, "with").annotated(SELECT, ENFORCE),
    ]);
    api.await_object(&ROLES, &b, "without");
    api.set_spec(&a, json!({"labels": pairs(&[(ENFORCE, "strictest")])})).unwrap();
    api.await_conditions(&b, &["IllegalManagedLabel"]);
    cluster.start(&flags);
    cluster.await_idle();
    assert_eq!(cluster.writes_with(" roles "), [format!("create roles {b}/without 201")]);
}

#[test]
fn a_rejected_label_is_set_once_the_policy_is_lifted() {
    let api = shared();
    let [a] = names();
    api.chain(&[&a]);
    let against =
        policy(&a, "namespaces", &["UPDATE"], "!('team.example/x' in object.metadata.labels)", "'not yet'");
    api.make(against.clone());
    let trial = pleach_client::Path::object(&NAMESPACES, None, &a).dry_run();
    eventually(|| api.patch_at(&trial, label("team.example/x", "y")).is_err());
    api.set_spec(&a, json!({"labels": pairs(&[("team.example/x", "y")])})).unwrap();
    assert_has(&api.await_conditions(&a, &["IllegalManagedLabel"]), &["not yet"]);
    api.remove(&against[1]).unwrap();
    eventually_eq(|| api.labels(&a)["team.example/x"].clone(), "y");
    api.await_conditions(&a, &[]);
}
