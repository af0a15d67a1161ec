//! What is copied, where to, and what happens when it cannot be.

use pleach_core::kind::DEPLOYMENTS;

use crate::support::*;

fn pod_template(restart: &str) -> Value {
    json!({
        "metadata": {"labels": {"app": "x"}},
        "spec": {"restartPolicy": restart, "containers": [{"name": "c", "image": "none"}]},
    })
}

#[test]
fn a_copy_follows_its_source_and_its_ancestry() {
    let api = shared();
    let [a, b, c] = names();
    api.chain(&[&a, &b, &c]);
    let owner =
        json!([{"apiVersion": "v1", "kind": "Namespace", "name": a, "uid": api.uid(&NAMESPACES, "", &a)}]);
    let mut source = secret(&a, "s", "YQ==")
        .labelled("kept", "1")
        .labelled("private", "1")
        .labelled("x.hnc.x-k8s.io/y", "1");
    source = source
        .labelled("app.kubernetes.io/managed-by", "Helm")
        .annotated("kept", "1")
        .annotated("private", "1")
        .annotated(ALL, "true");
    source["metadata"]["ownerReferences"] = owner;
    api.make([source]);

    let copy = api.await_object(&SECRETS, &c, "s");
    assert_eq!(
        copy["metadata"]["labels"],
        json!({"kept": "1", INHERITED_FROM: a, "app.kubernetes.io/managed-by": "hnc.x-k8s.io"})
    );
    assert_eq!(copy["metadata"]["annotations"], json!({"kept": "1"}));
    assert_eq!(
        (&copy["data"], &copy["metadata"]["ownerReferences"]),
        (&json!({"key": "YQ=="}), &Value::Null)
    );

    api.patch(&SECRETS, &a, "s", json!({"data": {"key": null, "new": "Yg=="}}).labelled("kept", Value::Null))
        .unwrap();
    eventually_eq(|| api.get(&SECRETS, &c, "s")["data"].clone(), json!({"new": "Yg=="}));
    assert_eq!(api.get(&SECRETS, &c, "s")["metadata"]["labels"]["kept"], Value::Null);
    assert_eq!(api.uid(&SECRETS, &c, "s"), copy["metadata"]["uid"]);

    api.set_parent(&c, "").unwrap();
    api.await_gone(&SECRETS, &c, "s");
    api.delete(&SECRETS, &a, "s").unwrap();
    api.await_gone(&SECRETS, &b, "s");
}

#[test]
fn drift_is_repaired_and_strays_are_removed() {
    let api = shared();
    let [a, b] = names();
    api.chain(&[&a, &b]);
    api.make([secret(&a, "s", "YQ==")]);
    api.await_object(&SECRETS, &b, "s");
    for _ in 0..4 {
        api.unchecked().patch(&SECRETS, &b, "s", json!({"data": {"key": "eA=="}})).unwrap();
        eventually_eq(|| api.get(&SECRETS, &b, "s")["data"]["key"].clone(), "YQ==");
    }
    api.unchecked().delete(&SECRETS, &b, "s").unwrap();
    api.await_object(&SECRETS, &b, "s");
    api.unchecked().make([secret(&b, "stray", "").labelled(INHERITED_FROM, "nowhere")]);
    api.await_gone(&SECRETS, &b, "stray");
}

#[test]
fn a_users_object_is_never_taken_for_a_copy() {
    let api = shared();
    let [a, b] = names();
    api.chain(&[&a, &b]);
    api.make([
        config_map(&a, "same-name"),
        config_map(&b, "same-name"),
        secret(&b, "lookalike", "").labelled("app.kubernetes.io/managed-by", "hnc.x-k8s.io"),
    ]);
    api.unchecked().make([
        secret(&b, "empty", "").labelled(INHERITED_FROM, ""),
        secret(&b, "itself", "").labelled(INHERITED_FROM, &*b),
    ]);
    api.make([config_map(&a, "barrier").annotated(ALL, "true")]);
    api.await_object(&CONFIG_MAPS, &b, "barrier");
    api.barrier();
    assert_eq!(api.get(&CONFIG_MAPS, &b, "same-name")["data"]["made-in"], b);
    assert_eq!(["lookalike", "empty", "itself"].map(|name| api.has(&SECRETS, &b, name)), [true; 3]);

    let [top] = names();
    api.make([namespace(&top), secret(&top, "empty", ""), secret(&top, "itself", "")]);
    denied(api.set_parent(&a, &top), 409, &["would overwrite", "\"empty\"", "\"itself\""]);
}

#[test]
fn selectors_judge_each_descendant_alone() {
    let api = shared();
    let [root, a, deep, b] = names();
    api.chain(&[&root, &a, &deep]);
    api.chain(&[&root, &b]);
    api.edit_namespace(&deep, label("env", "prod")).unwrap();
    api.set_spec(&b, json!({"labels": pairs(&[("team.example/t", "b")])})).unwrap();
    let table = [
        (SELECT, "env=prod".to_owned(), [false, true, false]),
        (SELECT, "env!=prod".into(), [true, false, true]),
        (SELECT, "team.example/t in (a, b),!env".into(), [false, false, true]),
        (SELECT, format!("{} notin (2)", tree_label(&root)), [true, false, true]),
        (SELECT, String::new(), [true, true, true]),
        (TREE_SELECT, a.clone(), [true, true, false]),
        (TREE_SELECT, format!("{a}, !{deep}"), [true, false, false]),
        (TREE_SELECT, format!("!{a},!{b}"), [false, false, false]),
        (NONE, "False".into(), [true, true, true]),
        (NONE, "t".into(), [false, false, false]),
        (ALL, "true".into(), [true, true, true]),
        (ALL, "0".into(), [true, true, true]),
    ];
    for (row, (key, value, _)) in table.iter().enumerate() {
        let name = format!("row-{row}");
        api.make([
            secret(&root, &name, "").annotated(key, &**value),
            config_map(&root, &name).annotated(key, &**value),
        ]);
    }
    api.barrier();
    for (row, (key, value, expected)) in table.iter().enumerate() {
        let reached = |kind| [&a, &deep, &b].map(|name| api.has(kind, name, &format!("row-{row}")));
        eventually_eq(|| (row, reached(&SECRETS)), (row, *expected));
        // ConfigMaps are in AllowPropagate.
        let opts_in = *key != NONE && !value.is_empty() && value != "0";
        eventually_eq(|| (row, reached(&CONFIG_MAPS)), (row, expected.map(|reaches| reaches && opts_in)));
    }
    api.edit_namespace(&deep, label("env", "test")).unwrap();
    eventually_eq(|| ["row-0", "row-1"].map(|name| api.has(&SECRETS, &deep, name)), [false, true]);
}

#[test]
fn some_objects_are_never_eligible() {
    let api = shared();
    let [a, b] = names();
    api.chain(&[&a, &b]);
    api.await_object(&pleach_core::kind::SERVICE_ACCOUNTS, &a, "default");
    let token = secret(&a, "token", "").with("type", json!("kubernetes.io/service-account-token"));
    api.make([
        token.annotated("kubernetes.io/service-account.name", "default"),
        secret(&a, "release", "").with("type", json!("helm.sh/release.v1")),
        secret(&a, "openshift", "").annotated("openshift.io/description", "x"),
        secret(&a, "pinned", "").labelled("private", "pinned"),
        secret(&a, "rancher", "").labelled("app.kubernetes.io/managed-by", "rancher"),
        config_map(&a, "istio-ca-root-cert").annotated(ALL, "true"),
        config_map(&a, "last").annotated(ALL, "true"),
        secret(&a, "last", ""),
    ]);
    api.await_object(&CONFIG_MAPS, &a, "kube-root-ca.crt");
    api.patch(&CONFIG_MAPS, &a, "kube-root-ca.crt", annotation(ALL, "true")).unwrap();
    api.await_object(&CONFIG_MAPS, &b, "last");
    api.await_object(&SECRETS, &b, "last");
    api.barrier();
    let copies = |kind| {
        api.list(kind, &b).iter().filter(|object| object["metadata"]["labels"][INHERITED_FROM] == a).count()
    };
    assert_eq!((copies(&SECRETS), copies(&CONFIG_MAPS)), (1, 1));

    api.patch(&SECRETS, &a, "last", json!({}).finalized()).unwrap();
    api.await_gone(&SECRETS, &b, "last");
    let event = api.await_event(&a, "last", "CannotPropagateObject");
    assert_eq!((&event["type"], &event["source"]["component"]), (&json!("Warning"), &json!("hnc.x-k8s.io")));
    assert_has(text(&event["message"]), &["finalizers"]);
}

#[test]
fn a_stored_selector_that_does_not_parse_reaches_nowhere() {
    let api = shared();
    let [a, b] = names();
    api.chain(&[&a, &b]);
    api.make([secret(&a, "s", "")]);
    api.await_object(&SECRETS, &b, "s");
    api.unchecked().patch(&SECRETS, &a, "s", annotation(TREE_SELECT, format!("{b},"))).unwrap();
    api.await_gone(&SECRETS, &b, "s");
    assert_has(text(&api.await_event(&a, "s", "CannotParseSelector")["message"]), &[TREE_SELECT]);

    api.unchecked().make([secret(&a, "both", "").annotated(ALL, "true").annotated(NONE, "true")]);
    api.barrier();
    assert!(!api.has(&SECRETS, &b, "both"), "all selectors must pass");
}

#[test]
fn the_highest_eligible_source_wins_a_name() {
    let api = shared();
    let [a, b, c, d] = names();
    api.chain(&[&a, &b, &c]);
    api.chain(&[&b, &d]);
    api.make([secret(&b, "s", "Yg==")]);
    let uid = api.await_object(&SECRETS, &c, "s")["metadata"]["uid"].clone();
    api.make([secret(&a, "s", "YQ==").annotated(TREE_SELECT, &*c)]);
    let values = || [&b, &c, &d].map(|name| api.get(&SECRETS, name, "s")["data"]["key"].clone());
    eventually_eq(values, ["Yg==", "YQ==", "Yg=="]);
    assert_eq!(api.uid(&SECRETS, &c, "s"), uid);

    let own = api.uid(&SECRETS, &b, "s");
    api.unchecked().patch(&SECRETS, &a, "s", annotation(TREE_SELECT, Value::Null)).unwrap();
    eventually_eq(values, ["YQ=="; 3]);
    assert_eq!(api.uid(&SECRETS, &b, "s"), own, "it is overwritten in place");
}

#[test]
fn copies_follow_a_source_that_had_to_be_replaced() {
    let api = shared();
    let [a, b] = names();
    api.chain(&[&a, &b]);
    let immutable = |place: &str, value| secret(place, "s", value).with("immutable", json!(true));
    let stale = [immutable(&b, "b2xk"), binding(&b, "access", "admin", "someone")];
    api.unchecked().make(stale.map(|object| object.annotated("x", "y")));
    api.unchecked().make([immutable(&a, "bmV3"), binding(&a, "access", "view", "someone")]);
    eventually_eq(|| api.get(&SECRETS, &b, "s")["data"]["key"].clone(), "bmV3");
    eventually_eq(|| api.get(&ROLE_BINDINGS, &b, "access")["roleRef"]["name"].clone(), "view");

    for value in ["MQ==", "Mg==", "Mw=="] {
        api.delete(&SECRETS, &a, "s").unwrap();
        api.make([immutable(&a, value)]);
        eventually_eq(|| api.get(&SECRETS, &b, "s")["data"]["key"].clone(), value);
    }
}

#[test]
fn kinds_with_assigned_fields_copy_once_and_stay() {
    let cluster = shared_cluster();
    let api = shared();
    let [a, b] = names();
    api.chain(&[&a, &b]);
    let service = |name, spec: Value| {
        object("v1", "Service", &a, name, json!({"spec": spec.with("ports", json!([{"port": 80}]))}))
    };
    let deployment =
        json!({"spec": {"selector": {"matchLabels": {"app": "x"}}, "template": pod_template("Always")}});
    api.make([
        service("balanced", json!({"type": "LoadBalancer", "externalTrafficPolicy": "Local"})),
        service("headless", json!({"clusterIP": "None"})),
        object("batch/v1", "Job", &a, "job", json!({"spec": {"template": pod_template("Never")}})),
        object("apps/v1", "Deployment", &a, "app", deployment),
    ]);
    let copied = [(&*SERVICES, "balanced"), (&SERVICES, "headless"), (&JOBS, "job"), (&DEPLOYMENTS, "app")];
    let uids = copied.map(|(kind, name)| api.await_object(kind, &b, name)["metadata"]["uid"].clone());
    let assigned = |place| {
        ["/spec/clusterIP", "/spec/ports/0/nodePort"]
            .map(|at| api.get(&SERVICES, place, "balanced").pointer(at).cloned())
    };
    let before = assigned(&b);
    assert!(before.iter().zip(assigned(&a)).all(|(copy, source)| copy.is_some() && *copy != source));
    assert_eq!(api.get(&SERVICES, &b, "headless")["spec"]["clusterIP"], "None");
    eventually(|| {
        api.get(&DEPLOYMENTS, &b, "app")["metadata"]["annotations"]["deployment.kubernetes.io/revision"]
            == "1"
    });
    api.barrier();
    assert_eq!(
        cluster.writes_with(&format!(" {b}/")).iter().filter(|write| !write.contains(" namespaces ")).count(),
        4
    );

    for (kind, name) in copied {
        api.patch(kind, &a, name, label("edition", "2")).unwrap();
        eventually_eq(|| api.get(kind, &b, name)["metadata"]["labels"]["edition"].clone(), "2");
    }
    assert_eq!(copied.map(|(kind, name)| json!(api.uid(kind, &b, name))), uids);
    assert_eq!(assigned(&b), before);
}

#[test]
fn another_controllers_notes_start_no_write_loop() {
    let cluster = shared_cluster();
    let api = shared();
    let [a, b] = names();
    api.chain(&[&a, &b]);
    api.make([secret(&a, "s", "")]);
    api.await_object(&SECRETS, &b, "s");
    for _ in 0..6 {
        api.unchecked().patch(&SECRETS, &b, "s", annotation("scanner.example/seen", "yes")).unwrap();
        api.barrier();
    }
    assert_eq!(cluster.writes_with(&format!("update secrets {b}/s 200")).len(), 2);
    assert_eq!(api.get(&SECRETS, &b, "s")["metadata"]["annotations"]["scanner.example/seen"], "yes");
}

#[test]
fn a_failed_write_is_reported_without_the_secret_and_retried() {
    let cluster = shared_cluster();
    let api = shared();
    let [a, b] = names();
    api.chain(&[&a, &b]);
    let indiscreet = policy(&b, "secrets", &["CREATE"], "false", "'will not store ' + object.data['key']");
    api.make(indiscreet.clone());
    eventually(|| api.try_out(&secret(&b, "probe", "")).is_err());
    let value = "aHVudGVyMmh1bnRlcjI=";
    api.make([secret(&a, "s", value), role(&a, "r")]);

    let on_source = api.await_event(&a, "s", "CannotPropagateObject");
    assert_has(
        text(&on_source["message"]),
        &[&format!("Could not write to destination namespace \"{b}\""), "will not store [redacted]"],
    );
    let on_copy = api.await_event(&b, "s", "CannotUpdateObject");
    assert_has(text(&on_copy["message"]), &[&format!("Could not write from source namespace \"{a}\"")]);
    assert!(!cluster.manager().process.log().contains(value));
    api.await_object(&ROLES, &b, "r");
    api.remove(&indiscreet[1]).unwrap();
    api.await_object(&SECRETS, &b, "s");
}

#[test]
fn a_copy_that_cannot_be_removed_is_reported() {
    let api = shared();
    let [a, b] = names();
    api.chain(&[&a, &b]);
    api.make([role(&a, "r")].into_iter().chain(policy(
        &b,
        "roles",
        &["DELETE", "CREATE"],
        "request.operation == 'CREATE' && request.name == 'r'",
        "'kept'",
    )));
    eventually(|| api.try_out(&role(&b, "probe")).is_err());
    api.await_object(&ROLES, &b, "r");
    api.delete(&ROLES, &a, "r").unwrap();
    assert_has(
        text(&api.await_event(&b, "r", "CannotUpdateObject")["message"]),
        &["Could not remove from source namespace", "kept"],
    );
}

#[test]
fn custom_objects_copy_whole_and_one_too_deep_to_read_costs_no_other() {
    let api = shared();
    let [a, b] = names();
    api.chain(&[&a, &b]);
    let widget = |name, spec| {
        object(
            "example.com/v1",
            "Widget",
            &a,
            name,
            json!({"spec": spec, "extra": [1.5, "é"], "status": {"x": 1}}),
        )
    };
    let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
    denied(api.create(&widget("deep", deep.clone())), 400, &["nested"]);
    // The reply is nested too deeply to parse, so only the event shows that the object was stored.
    let _ = api.unchecked().create(&widget("deep", deep));
    api.make([widget("plain", json!({"big": 9_007_199_254_740_993_i64}))]);

    let copy = api.await_object(&WIDGETS, &b, "plain");
    assert_eq!(
        (&copy["spec"]["big"], &copy["extra"], &copy["status"]),
        (&json!(9_007_199_254_740_993_i64), &json!([1.5, "é"]), &Value::Null)
    );
    assert_has(text(&api.await_event(&a, "deep", "CannotPropagateObject")["message"]), &["nested"]);
    assert!(!api.has(&WIDGETS, &b, "deep"));
}

#[test]
fn deeply_nested_managed_fields_hide_nothing() {
    let api = shared();
    let [a, b] = names();
    api.chain(&[&a]);
    api.make([secret(&a, "s", "")]);
    api.subnamespace(&a, &b);
    let fields = json!({"f:spec": (0..140).fold(json!({}), |inner, _| json!({"f:x": inner}))});
    let entry = json!({
        "manager": "m",
        "operation": "Update",
        "apiVersion": "v1",
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    });
    let deep = json!({"metadata": {"managedFields": [entry]}});
    api.edit_namespace(&b, deep.clone()).unwrap();
    assert_eq!(
        shared_cluster().kubectl(&format!("get --raw /api/v1/namespaces/{b}")).ok().matches("f:x").count(),
        140
    );
    api.patch(&SECRETS, &a, "s", deep.annotated(TREE_SELECT, format!("!{b}"))).unwrap();
    api.await_gone(&SECRETS, &b, "s");
    api.delete(&ANCHORS, &a, &b).unwrap();
    eventually(|| !api.is_active(&b));
}

#[test]
fn a_copy_is_deleted_for_replacement_only_if_it_must_and_can_be_made_again() {
    let api = shared();
    let [a, guarded, full, overdrawn] = names();
    api.make([namespace(&a), secret(&a, "s", "b2xk").with("immutable", json!(true)), role(&a, "r")]);
    for name in [&guarded, &full, &overdrawn] {
        api.subnamespace(&a, name);
    }
    api.make(policy(
        &guarded,
        "roles",
        &["UPDATE", "CREATE"],
        "request.operation == 'CREATE' && request.name == 'r'",
        "'frozen'",
    ));
    eventually(|| api.try_out(&role(&guarded, "probe")).is_err());
    let uid = api.uid(&ROLES, &guarded, "r");
    api.patch(&ROLES, &a, "r", label("edition", "2")).unwrap();
    assert_has(text(&api.await_event(&guarded, "r", "CannotUpdateObject")["message"]), &["frozen"]);
    assert_eq!(api.uid(&ROLES, &guarded, "r"), uid);

    for (name, limit) in [(&full, "1"), (&overdrawn, "0")] {
        api.make([object("v1", "ResourceQuota", name, "q", json!({"spec": {"hard": {"secrets": limit}}}))]);
        eventually_eq(
            || api.get(&pleach_core::kind::RESOURCE_QUOTAS, name, "q")["status"]["used"]["secrets"].clone(),
            "1",
        );
    }
    // A higher source takes over the copies in one step.
    let [top] = names();
    api.make([
        namespace(&top),
        secret(&top, "s", "bmV3").annotated(SELECT, format!("{}=2", tree_label(&top))),
    ]);
    api.set_parent(&a, &top).unwrap();
    eventually_eq(|| api.get(&SECRETS, &full, "s")["data"]["key"].clone(), "bmV3");
    assert_has(text(&api.await_event(&overdrawn, "s", "CannotUpdateObject")["message"]), &["exceeded quota"]);
    assert_eq!(api.get(&SECRETS, &overdrawn, "s")["data"]["key"], "b2xk");
}
