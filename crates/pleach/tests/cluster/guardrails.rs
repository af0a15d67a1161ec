//! Guardrails while a manager runs: modes, defaults, collisions, freezes, the status and the commands.

use pleach_client::Path;
use pleach_core::kind::{DEPLOYMENTS, PODS, POLICIES, SERVICE_ACCOUNTS, SERVICES};
use pleach_core::time::time_at;

use crate::guardrail_cases as cases;
use crate::support::tenancy::{network_policy, refused, tenancy};
use crate::support::*;

fn with_pods(api: &Api, names: &[&str]) {
    api.chain(names);
    for name in names {
        api.await_object(&SERVICE_ACCOUNTS, name, "default");
    }
}

fn warnings(api: &Api, object: &Value) -> String {
    api.send("POST", &collection_of(object).dry_run(), object).unwrap().1.join("\n")
}

fn workload(kind: &str, namespace: &str, pod: &Value) -> Value {
    let mut workload = deployment(namespace, "app", 0).with("kind", json!(kind));
    workload["spec"].as_object_mut().unwrap().retain(|field, _| kind == "Deployment" || field != "replicas");
    workload["spec"]["template"]["spec"] = pod["spec"].clone();
    workload
}

#[test]
fn a_branch_goes_from_a_suggestion_through_warn_to_enforce_and_nothing_is_evicted() {
    let api = shared();
    let [top, team, sub] = names();
    with_pods(&api, &[&top, &team]);
    let tenant = api.tenant_of(&top);
    tenant.make([
        cases::running("old.test/app:1").placed(&team, "old"),
        workload("Deployment", &team, &cases::running("r.example/shop/app:1")),
        cases::hosting("shop.example.com").placed(&team, "shop"),
    ]);
    let suggested = tenant.ask(&format!("guardrails suggest {top}")).ok();
    let policy = pleach_manifest::parse("", &suggested, |read| read.value).remove(0).unwrap();
    let lists = &policy["spec"]["guardrails"];
    assert_eq!(lists["images"], json!({"allow": ["old.test/app", "r.example/shop/app"]}), "{suggested}");
    assert_eq!([&lists["mode"], &lists["hostnames"]["allow"][0]], ["Warn", "shop.example.com"]);
    api.make([policy]);
    eventually_eq(|| api.get(&POLICIES, &top, "guardrails")["status"]["offenders"]["count"].take(), 0);
    let unlisted = cases::running("evil.test/a").placed(&team, "p");
    eventually(|| {
        warnings(&tenant, &unlisted).contains("the image evil.test/a of container c is not allowed")
    });

    let enforcing = json!({"guardrails": {"images": {"allow": ["r.example"]}}});
    let planned = api.plan(&[tenancy(&top, enforcing.clone())], "").stdout;
    assert_has(
        &planned,
        &["! Objects that guardrails would refuse (1)", "Pod old: the image old.test/app:1"],
    );
    api.impose(&top, enforcing, 2);
    let offenders =
        json!({"count": 1, "objects": [format!("Pod {team}/old: the image old.test/app:1 of container c")]});
    assert_eq!(api.policy_status(&top)["offenders"], offenders);
    refused(tenant.try_out(&unlisted), 403, &["(images: r.example)", &format!("{top}/p")]);
    assert_has(
        &warnings(&tenant, &workload("Deployment", &team, &unlisted).placed(&team, "new")),
        &["(images: r.example)"],
    );
    assert_has(&tenant.plan(std::slice::from_ref(&unlisted), "").stdout, &["1 refused", "evil.test/a"]);
    let looser = tenancy(&top, json!({"guardrails": {"images": {"allow": ["r.example", "evil.test"]}}}));
    assert_has(
        &api.plan(&[looser, unlisted.clone()], "").stdout,
        &["! Guards lifted", "to evil.test r.example"],
    );
    let why = tenant.ask(&format!("why namespace/{team}")).ok();
    let row = why.lines().find(|line| line.starts_with("images")).unwrap();
    assert_has(row, &["Enforce", &format!("{top}/p"), "r.example"]);

    // A lower policy cannot soften it, and its entry that has no effect is reported.
    let lower = json!({"guardrails": {"images": {"allow": ["r.example/{namespace}", "evil.test"]}}});
    api.make([tenancy(&team, lower)]);
    let lost = "a higher policy allows no part of \"evil.test\" in guardrails.images.allow";
    eventually_eq(|| api.policy_status(&team)["shortfalls"].take(), json!([lost]));
    for edit in [
        annotation("pleach.dev/enforce.images", "*"),
        annotation("pleach.dev/enforce.images", Value::Null),
        label("pleach.dev/enforce.pods", Value::Null),
    ] {
        denied(tenant.edit_namespace(&team, edit), 403, &["is kept by the manager"]);
    }
    tenant.make([anchor(&team, &sub)]);
    let first = api.await_object(&NAMESPACES, "", &sub);
    assert_eq!(first["metadata"]["annotations"]["pleach.dev/enforce.images"], format!("r.example/{sub}"));

    api.patch(&POLICIES, &top, "p", json!({"spec": {"guardrails": {"mode": "Audit"}}})).unwrap();
    eventually(|| api.labels(&top)["pleach.dev/enforce.pods"].is_null());
    eventually(|| tenant.try_out(&cases::running("old.test/app").placed(&top, "p")).is_ok());
    assert_eq!(warnings(&tenant, &cases::running("old.test/app").placed(&top, "p")), "");
    eventually_eq(|| api.policy_status(&top)["offenders"].take(), offenders);
    assert!(api.has(&PODS, &team, "old"));
}

#[test]
fn new_objects_get_the_defaults_that_their_authors_left_open() {
    // Default classes are cluster-wide, so this needs a cluster of its own.
    let cluster = Cluster::running(&[]);
    let api = cluster.admin();
    with_pods(&api, &["shop"]);
    let ready = json!({"handler": "h", "scheduling": {"nodeSelector": {"sandbox": "yes"}}});
    api.make([
        object("storage.k8s.io/v1", "StorageClass", "", "gold", json!({"provisioner": "example.com/p"}))
            .annotated("storageclass.kubernetes.io/is-default-class", "true"),
        object("scheduling.k8s.io/v1", "PriorityClass", "", "low", json!({"value": 7})),
        object("node.k8s.io/v1", "RuntimeClass", "", "sandboxed", ready),
    ]);
    let only = |name: &str| json!({"allow": [name], "default": name});
    let classes = json!({
        "storage": only("plain"),
        "ingress": only("inner"),
        "priority": only("low"),
        "runtime": only("sandboxed"),
    });
    let pools = json!([{"pool": "shop"}, {"pool": "shared", "zone": "a"}]);
    let guardrails =
        json!({"images": {"pullPolicy": "Always"}, "classes": classes, "nodes": {"pools": pools}});
    api.impose("shop", json!({"guardrails": guardrails, "workloads": {"imagePullSecrets": ["registry"]}}), 1);
    api.grant("shop", "admin", "tenant");
    let tenant = api.user("tenant");
    let made =
        |object: Value| tenant.try_out(&object.placed("shop", "new")).map(|mut made| made["spec"].take());
    eventually(|| made(cases::running("a:1")).is_ok_and(|spec| spec["priority"] == 7));

    let spec = made(cases::pod(json!({"imagePullSecrets": [{"name": "own"}]}))).unwrap();
    assert_eq!([&spec["priorityClassName"], &spec["runtimeClassName"]], ["low", "sandboxed"]);
    assert_eq!(spec["nodeSelector"], json!({"pool": "shop", "sandbox": "yes"}));
    assert_eq!(spec["imagePullSecrets"], json!([{"name": "own"}, {"name": "registry"}]));
    assert_eq!(made(cases::running("a:1")).unwrap()["containers"][0]["imagePullPolicy"], "Always");
    assert_eq!(
        made(cases::pod(json!({"nodeSelector": {"pool": "shared"}}))).unwrap()["nodeSelector"]["zone"],
        "a"
    );
    let daemon_set = made(workload("DaemonSet", "shop", &cases::running("a"))).unwrap();
    assert_eq!(daemon_set["template"]["spec"]["nodeSelector"], json!({"pool": "shop"}));
    assert_eq!(made(cases::ingress(json!({}))).unwrap()["ingressClassName"], "inner");
    assert_eq!(made(cases::claim(json!({}))).unwrap()["storageClassName"], "plain");
    refused(made(cases::claim(json!({"storageClassName": "gold"}))), 403, &["the storage class gold"]);
    api.plan(&[cases::claim(json!({})).placed("shop", "new")], "").ends(2, &["Plan: 1 change, 0 risky."]);

    // A retained volume whose claim is gone may be taken by the next one.
    let spec = json!({
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": "/data"},
        "claimRef": {"namespace": "shop", "name": "gone"},
    });
    api.make([object("v1", "PersistentVolume", "", "kept", json!({"spec": spec})), namespace("bank")]);
    api.ask("doctor").ends(0, &["retained volumes have no claim", "kept (of shop)"]);
    assert_has(
        &api.ask("move shop --to bank --yes").ok(),
        &["these retained volumes go with it, data and all: kept"],
    );
}

#[test]
fn a_host_in_use_outside_the_branch_is_refused_and_a_later_rival_is_reported() {
    let api = shared();
    let [top, team, other] = names();
    api.chain(&[&top, &team]);
    let host = |start: &str| format!("{start}.{top}.test");
    let hosting = |home: &str, start: &str| cases::hosting(&host(start)).placed(home, "new");
    api.make([namespace(&other), hosting(&other, "bank"), hosting(&top, "shop")]);
    api.impose(&top, json!({"guardrails": {"hostnames": {"collisions": "Deny"}}}), 2);
    let tenant = api.tenant_of(&top);
    for start in ["bank", "*"] {
        let error = tenant.try_out(&hosting(&team, start)).unwrap_err().to_string();
        assert!(
            error.contains("overlaps one in use outside the branch") && !error.contains(&other),
            "{error}"
        );
    }
    tenant.make([hosting(&team, "shop")]);

    // Creation times have whole seconds.
    let made = api.get(&pleach_api::kind_of(&hosting(&team, "")), &team, "new");
    eventually(|| time_at(jiff::Timestamp::now().as_second()) != made["metadata"]["creationTimestamp"]);
    api.make([hosting(&other, "shop").placed(&other, "rival")]);
    api.patch(&POLICIES, &top, "p", json!({"spec": {"guardrails": {"mode": "Warn"}}})).unwrap();
    api.await_event(&other, "rival", "HostCollision");
    eventually(|| api.policy_status(&top)["shortfalls"].to_string().contains(&host("shop")));
    assert!(!api.policy_status(&top).to_string().contains(&other));
}

#[test]
fn a_freeze_stops_the_tenant_but_not_kubernetes_or_inheritance_and_ends_on_time() {
    let api = shared();
    let [top, frozen] = names();
    with_pods(&api, &[&top, &frozen]);
    let tenant = api.tenant_of(&top);
    tenant.make([deployment(&frozen, "app", 1), config_map(&frozen, "kept")]);
    let only_pod = || api.list(&PODS, &frozen).pop().map(|pod| text(&pod["metadata"]["name"]).to_owned());
    eventually(|| only_pod().is_some());
    let pod = only_pod().unwrap();
    api.impose(&frozen, json!({"freeze": {}}), 1);

    let of = |kind, name: &str| Path::object(kind, Some(&frozen), name);
    let send = |method, path: Path, body: Value| tenant.send(method, &path, &body).map(|(reply, _)| reply);
    let eviction = object("policy/v1", "Eviction", &frozen, &pod, json!({}));
    for reply in [
        send("POST", of(&PODS, &pod).join("eviction"), eviction),
        send("DELETE", Path::of(&CONFIG_MAPS, Some(&frozen)), json!({})),
        tenant.delete(&DEPLOYMENTS, &frozen, "app"),
        tenant.delete(&NAMESPACES, "", &frozen),
        tenant.create(&anchor(&frozen, &format!("{frozen}-sub"))),
    ] {
        refused(reply, 403, &["(freeze: until it is lifted)"]);
    }
    assert_has(&tenant.plan(&[config_map(&frozen, "new")], "").stdout, &["1 refused", "freeze"]);
    send("POST", of(&SERVICE_ACCOUNTS, "default").join("token"), json!({"spec": {}})).unwrap();
    api.delete(&PODS, &frozen, &pod).unwrap();
    eventually(|| only_pod().is_some_and(|new| new != pod));
    tenant.make([secret(&top, "inherited", "")]);
    api.await_object(&SECRETS, &frozen, "inherited");

    let soon = time_at(jiff::Timestamp::now().as_second() + 3);
    api.patch(&POLICIES, &frozen, "p", json!({"spec": {"freeze": {"until": soon}}})).unwrap();
    eventually(|| tenant.create(&config_map(&frozen, "held").finalized()).is_ok());

    // Nothing could lift the freeze of a terminating namespace, so its finalizers may come off.
    api.patch(&POLICIES, &frozen, "p", json!({"spec": {"freeze": {"until": null}}})).unwrap();
    let release = || tenant.patch(&CONFIG_MAPS, &frozen, "held", json!({"metadata": {"finalizers": null}}));
    eventually(|| tenant.try_out(&config_map(&frozen, "new")).is_err());
    refused(release(), 403, &["freeze"]);
    api.delete(&NAMESPACES, "", &frozen).unwrap();
    eventually(|| release().is_ok());
}

#[test]
fn a_copy_is_judged_too_unless_that_would_keep_a_restriction_out() {
    let api = shared();
    let [top, team] = names();
    api.chain(&[&top, &team]);
    let guardrails =
        json!({"services": {"types": ["ClusterIP"]}, "metadata": [{"requireLabels": ["owner"]}]});
    api.impose(&team, json!({"guardrails": guardrails, "network": {"isolate": "Subtree"}}), 1);
    assert_eq!(api.policy_status(&team)["offenders"]["count"], 0);
    let outward = cases::service(json!({"type": "ExternalName", "externalName": "a.test", "ports": null}));
    api.make([
        outward.placed(&top, "outward").labelled("owner", "me"),
        network_policy(&top, "closed", json!({})),
    ]);
    api.await_object(&pleach_core::kind::NETWORK_POLICIES, &team, "closed");
    assert_has(
        &api.await_event(&top, "outward", "CannotPropagateObject").to_string(),
        &["type ExternalName"],
    );
    assert!(!api.has(&SERVICES, &team, "outward"));
}
