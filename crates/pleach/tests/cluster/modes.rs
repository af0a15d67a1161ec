//! The modes of a kind, and what the configuration reports.

use crate::support::*;

fn config_conditions(api: &Api) -> Vec<String> {
    let line = |c: &Value| format!("{}/{}: {}", text(&c["type"]), text(&c["reason"]), text(&c["message"]));
    items(&api.config()["status"]["conditions"]).iter().map(line).collect()
}

#[test]
fn each_mode_does_what_it_says_and_no_change_of_mode_replaces_a_copy() {
    let cluster = Cluster::running(&["--suppress-object-tags=false"]);
    let api = cluster.admin();
    let [a, b, c] = names();
    api.chain(&[&a, &b, &c]);
    api.make([secret(&a, "plain", ""), secret(&c, "own", "")]);
    api.make((0..8).map(|n| secret(&a, &format!("opted-{n}"), "").annotated(ALL, "true")));
    let counts =
        || ["numSourceObjects", "numPropagatedObjects"].map(|key| api.type_status("secret")[key].as_i64());

    api.configure(&[("secret", "AllowPropagate")]);
    eventually_eq(counts, [Some(10), Some(16)]);
    let uids = || (0..8).map(|n| api.uid(&SECRETS, &c, &format!("opted-{n}"))).collect::<Vec<_>>();
    let first = uids();
    api.configure(&[("secret", "Propagate")]);
    eventually_eq(counts, [Some(10), Some(18)]);
    let listed: Vec<_> = items(&api.config()["status"]["resources"])
        .iter()
        .map(|r| format!("{}/{}", text(&r["group"]), text(&r["resource"])))
        .collect();
    assert_eq!(
        listed,
        ["/secret", "rbac.authorization.k8s.io/rolebindings", "rbac.authorization.k8s.io/roles"]
    );

    api.configure(&[("secret", "Ignore")]);
    assert_eq!(counts(), [None, None]);
    eventually(|| api.patch(&SECRETS, &c, "plain", label("unprotected", "yes")).is_ok());
    api.configure(&[]);
    assert_eq!(api.get(&SECRETS, &c, "plain")["metadata"]["labels"]["unprotected"], "yes");
    api.configure(&[("secret", "Propagate")]);
    eventually_eq(
        || api.get(&SECRETS, &c, "plain")["metadata"]["labels"]["unprotected"].clone(),
        Value::Null,
    );
    api.configure(&[("secret", "AllowPropagate")]);
    eventually_eq(counts, [Some(10), Some(16)]);
    assert_eq!(uids(), first);
    assert_eq!(cluster.writes_with("delete secrets").len(), 2);

    api.configure(&[("secret", "Remove")]);
    eventually_eq(counts, [None, Some(0)]);
    assert_eq!([&a, &b, &c].map(|name| api.list(&SECRETS, name).len()), [9, 0, 1]);
    assert_eq!(cluster.metric("hnc_reconcilers_object_writes_total{GroupKind=\"Secret\"}"), Some(37));
    assert_eq!(cluster.metric("hnc_reconcilers_object_overwrites_total{GroupKind=\"Secret\"}"), Some(0));

    // A kind may not start to propagate over users' objects, whatever its previous mode was.
    api.make([secret(&a, "own", "")]);
    for before in [&[][..], &[("secret", "Ignore")], &[("secret", "Remove")], &[("secret", "AllowPropagate")]]
    {
        api.configure(before);
        for entry in [json!({"resource": "secrets"}), json!({"resource": "secrets", "mode": "Propagate"})] {
            denied(
                api.set_resources(json!([entry])),
                409,
                &["would overwrite", &format!("\"own\" in namespace \"{c}\"")],
            );
        }
    }
}

#[test]
fn the_configuration_and_the_metrics_report_every_fault() {
    let cluster = Cluster::running(&[]);
    let api = cluster.admin();
    let [a, b, orphans @ ..] = names::<6>();
    api.chain(&[&a, &b]);
    api.make([secret(&a, "s", ""), role(&a, "r")]);
    let entries = ["widgets", "nodes", "secrets", "secret", "roles", "bindings", "deployments"];
    api.unchecked().set_resources(entries.map(|resource| json!({"resource": resource})).into()).unwrap();
    api.make(orphans.iter().map(|name| namespace(name).annotated(PARENT, "absent")));
    api.unchecked().set_spec(&a, json!({"labels": pairs(&[("k", "v")])})).unwrap();
    let [first, second, third, _] = &orphans;
    eventually(|| {
        config_conditions(&api).len() == 6 && config_conditions(&api).concat().contains("4 namespaces")
    });
    assert_has(
        &config_conditions(&api).join("\n"),
        &[
            "BadConfiguration/ResourceNotFound: \"widgets\"",
            "BadConfiguration/ResourceNotNamespaced: \"nodes\"",
            "BadConfiguration/MultipleConfigurationsForType: \"secret\" is listed more than once; \
             keep one entry; \"roles\"",
            "BadConfiguration/Unknown: \"bindings\"",
            &format!(
                "NamespaceCondition/ActivitiesHalted: 4 namespaces are affected by \"ParentMissing\": \
                 {first}, {second}, {third} and 1 more"
            ),
            &format!(
                "NamespaceCondition/BadConfiguration: 1 namespace is affected by \"IllegalManagedLabel\": {a}"
            ),
        ],
    );
    api.await_object(&SECRETS, &b, "s");

    let count = |kind, reason| {
        cluster.metric(&format!("hnc_namespace_conditions{{Condition=\"{kind}\",Reason=\"{reason}\"}}"))
    };
    assert_eq!(count("ActivitiesHalted", "ParentMissing"), Some(4));
    assert_eq!(count("ActivitiesHalted", "InCycle"), Some(0));
    assert_eq!(count("BadConfiguration", "IllegalManagedLabel"), Some(1));
    for name in ["total", "concurrent_peak", "hierconfig_writes_total", "namespace_writes_total"] {
        assert!(cluster.metric(&format!("hnc_reconcilers_hierconfig_{name}")) > Some(0), "{name}");
    }
    let objects = |name| cluster.metric(&format!("hnc_reconcilers_object_{name}{{GroupKind=\"\"}}"));
    eventually_eq(|| ["writes_total", "overwrites_total"].map(objects), [Some(2), Some(0)]);
    assert!(objects("total") >= Some(2) && objects("concurrent_peak") > Some(0));
    assert_has(
        &cluster.manager().metrics().unwrap(),
        &["# TYPE hnc_reconcilers_object_total gauge", "controller_runtime_reconcile_total{"],
    );
    api.make([role(&b, "mine")]);
    api.unchecked().make([role(&a, "mine")]);
    eventually_eq(|| objects("overwrites_total"), Some(1));

    // An entry that omits its group is still guarded by the webhook.
    let forged = object(
        "apps/v1",
        "Deployment",
        &b,
        "d",
        json!({"spec": {"selector": {"matchLabels": {"a": "b"}}, "template": {
            "metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "c", "image": "none"}]},
        }}}),
    );
    denied(api.create(&forged.labelled(INHERITED_FROM, &*a)), 403, &["cannot create objects with the label"]);

    // A kind whose CRD arrives late starts to propagate. One that cannot be listed is reported, and blocks no
    // other.
    api.make([widget_crd()]);
    eventually(|| api.create(&object("example.com/v1", "Widget", &a, "w", json!({}))).is_ok());
    api.await_object(&WIDGETS, &b, "w");
    let mut versions = widget_crd()["spec"]["versions"].clone();
    let next = versions[0].clone().with("name", json!("v2")).with("storage", json!(false));
    versions.as_array_mut().unwrap().push(next);
    let nobody = format!("https://127.0.0.1:{}", cluster.pleach().webhook_port);
    let conversion = json!({
        "strategy": "Webhook",
        "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"url": nobody}},
    });
    api.patch(
        &CRDS,
        "",
        "widgets.example.com",
        json!({"spec": {"versions": versions, "conversion": conversion}}),
    )
    .unwrap();
    eventually(|| {
        config_conditions(&api).concat().contains("OutOfSync/Unknown: widgets.example.com cannot be watched")
    });
    api.make([role(&a, "later")]);
    api.await_object(&ROLES, &b, "later");
    assert!(api.has(&WIDGETS, &b, "w"));
}
