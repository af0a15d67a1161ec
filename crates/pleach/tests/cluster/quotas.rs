//! Hierarchical quotas, with one manager.

use pleach_core::kind::{LEDGERS, PODS, QUOTAS, RESOURCE_QUOTAS};
use pleach_core::names::QUOTA_LABEL;
use pleach_core::quantity::Quantity;

use crate::support::*;

fn generated(api: &Api, namespace: &str) -> Vec<(String, Value)> {
    let entry = |quota: &Value| (text(&quota["metadata"]["name"]).into(), quota["spec"]["hard"].clone());
    api.list(&RESOURCE_QUOTAS, namespace).iter().map(entry).collect()
}

#[track_caller]
fn await_hard(api: &Api, namespace: &str, hard: Value) {
    eventually_eq(|| generated(api, namespace), [(GENERATED.to_owned(), hard)]);
}

fn scoped(quota: Value, scope: &str) -> Value {
    let mut quota = quota;
    quota["spec"]["scopeSelector"] =
        json!({"matchExpressions": [{"scopeName": scope, "operator": "Exists"}]});
    quota
}

/// Returns a pod in the quota scope `Terminating`.
fn job_pod(namespace: &str, name: &str) -> Value {
    let mut pod = pod(namespace, name);
    pod["spec"]["activeDeadlineSeconds"] = json!(3600);
    pod
}

#[test]
fn each_namespace_gets_the_least_of_the_limits_above_it() {
    let api = shared();
    let [root, mid, leaf] = names();
    api.chain(&[&root, &mid, &leaf]);
    api.make([
        quota(&root, "all", json!({"pods": 8, "limits.cpu": "2", "requests.memory": "1Gi"})),
        quota(&mid, "looser", json!({"pods": "10", "limits.cpu": "1500m"})),
        quota(&mid, "more", json!({"requests.memory": "1G", "secrets": 3})),
    ]);
    let least = json!({"pods": "8", "limits.cpu": "1500m", "requests.memory": "1G", "secrets": "3"});
    await_hard(&api, &leaf, least.clone());
    await_hard(&api, &root, json!({"pods": "8", "limits.cpu": "2", "requests.memory": "1Gi"}));
    let metadata = &api.get(&RESOURCE_QUOTAS, &leaf, GENERATED)["metadata"];
    assert_eq!(
        (&metadata["labels"], &metadata["annotations"]),
        (&json!({QUOTA_LABEL: "true"}), &json!({NONE: "true"}))
    );

    let edit = json!({"spec": {"hard": {"pods": "99", "services": "1"}}}).labelled(QUOTA_LABEL, Value::Null);
    api.patch(&RESOURCE_QUOTAS, &mid, GENERATED, edit.annotated(NONE, Value::Null)).unwrap();
    await_hard(&api, &mid, least.clone());
    assert_eq!(api.get(&RESOURCE_QUOTAS, &mid, GENERATED)["metadata"]["labels"][QUOTA_LABEL], "true");
    api.delete(&RESOURCE_QUOTAS, &leaf, GENERATED).unwrap();
    await_hard(&api, &leaf, least);

    for name in ["looser", "more"] {
        api.delete(&QUOTAS, &mid, name).unwrap();
    }
    api.patch(
        &QUOTAS,
        &root,
        "all",
        json!({"spec": {"hard": {"limits.cpu": null, "requests.memory": null}}}),
    )
    .unwrap();
    await_hard(&api, &leaf, json!({"pods": "8"}));
    let status = json!({"hard": {"pods": "8"}, "used": {"pods": "0"}, "requestsSummary": "pods: 0/8"});
    eventually_eq(|| api.get(&QUOTAS, &root, "all")["status"].clone(), status);
    api.delete(&QUOTAS, &root, "all").unwrap();
    eventually(|| [&root, &mid, &leaf].iter().all(|name| generated(&api, name).is_empty()));
}

#[test]
fn growth_is_refused_by_the_highest_quota_that_it_exceeds() {
    let api = shared();
    let [root, a, b] = names();
    api.chain(&[&root, &a]);
    api.chain(&[&root, &b]);
    api.make([quota(&root, "all", json!({"pods": 9, "limits.cpu": 1, "limits.memory": "1Gi"}))]);
    api.await_quotas(&[&a, &b], 1);
    let sized = |namespace: &str, name: &str, cpu: &str, memory: &str| {
        let mut pod = pod(namespace, name);
        pod["spec"]["containers"][0]["resources"] = json!({"limits": {"cpu": cpu, "memory": memory}});
        pod
    };
    api.make([sized(&a, "one", "600m", "512Mi")]);
    let refusal = format!(
        "exceeded hierarchical quota in namespace {root:?}: \"all\", requested: limits.cpu=500m, \
         used: limits.cpu=600m, limited: limits.cpu=1, requested: limits.memory=1Gi, \
         used: limits.memory=512Mi, limited: limits.memory=1Gi"
    );
    denied(api.create(&sized(&b, "big", "0.5", "1Gi")), 403, &["\"resourcesquotasstatus.hnc", &refusal]);
    api.try_out(&sized(&b, "big", "0.5", "1Gi")).unwrap();
    api.make([sized(&b, "rest", "400m", "0.5Gi")]);
    let summaries = ["pods: 2/9", "limits.cpu: 1/1, limits.memory: 1Gi/1Gi"];
    let status = || api.get(&QUOTAS, &root, "all")["status"].clone();
    eventually_eq(|| ["requestsSummary", "limitsSummary"].map(|key| status()[key].clone()), summaries);
    assert_has(&api.hns(&format!("hrq -n {root}")).ok(), &summaries);

    // When usage is over a lowered limit, only that resource is blocked. A forged status frees nothing.
    let lowered = json!({"spec": {"hard": {"pods": 1, "secrets": 1}}, "status": {"used": {"pods": 0}}});
    api.patch(&QUOTAS, &root, "all", lowered).unwrap();
    api.await_used(&root, "all", "pods", "2");
    eventually(|| api.get(&RESOURCE_QUOTAS, &a, GENERATED)["status"]["used"]["secrets"] == "0");
    api.make([secret(&a, "fits", "")]);
    assert_eq!(api.list(&PODS, &a).len() + api.list(&PODS, &b).len(), 2);
}

#[test]
fn use_follows_a_subtree_and_is_freed_by_deletion() {
    let api = shared();
    let [old, new, team, below, stays] = names();
    api.chain(&[&old, &team, &below]);
    api.chain(&[&old, &stays]);
    api.chain(&[&new]);
    api.make([quota(&old, "q", json!({"pods": 3})), quota(&new, "q", json!({"pods": 4}))]);
    api.await_quotas(&[&team, &below, &stays, &new], 1);
    api.make([pod(&team, "a"), pod(&below, "b"), pod(&below, "c")]);
    denied(api.create(&pod(&stays, "d")), 403, &["used: pods=3, limited: pods=3"]);

    api.set_parent(&team, &new).unwrap();
    api.await_used(&old, "q", "pods", "0");
    api.await_used(&new, "q", "pods", "3");
    api.make([pod(&stays, "d"), pod(&stays, "e"), pod(&stays, "f"), pod(&new, "g")]);
    denied(api.create(&pod(&new, "h")), 403, &["used: pods=4, limited: pods=4"]);
    api.delete(&PODS, &below, "b").unwrap();
    api.await_used(&new, "q", "pods", "3");
    api.make([pod(&new, "h")]);

    api.set_parent(&team, "").unwrap();
    api.await_used(&new, "q", "pods", "2");
    eventually(|| generated(&api, &below).is_empty());
    api.delete(&QUOTAS, &old, "q").unwrap();
    api.await_gone(&LEDGERS, "", &old);
}

#[test]
fn a_new_subnamespace_is_limited_before_anyone_has_access() {
    let api = shared();
    let [root, sub, blocked] = names();
    api.make([
        namespace(&root),
        binding(&root, "access", "edit", "someone"),
        quota(&root, "q", json!({"pods": 0})),
    ]);
    api.await_quotas(&[&root], 1);
    api.subnamespace(&root, &sub);
    let version = |object: Value| text(&object["metadata"]["resourceVersion"]).parse::<u64>().unwrap();
    let counted = api.get(&RESOURCE_QUOTAS, &sub, GENERATED);
    assert_eq!(counted["status"]["hard"]["pods"], "0");
    assert!(version(counted) < version(api.get(&ROLE_BINDINGS, &sub, "access")));

    let refusal = policy(&blocked, "resourcequotas", &["CREATE"], "false", "'no quotas here'");
    api.make(refusal.clone());
    api.make([namespace(&blocked)]);
    eventually(|| api.try_out(&object("v1", "ResourceQuota", &blocked, "probe", json!({}))).is_err());
    api.edit_namespace(&blocked, annotation(PARENT, &*root)).unwrap();
    let event = api.await_event(&root, "q", "CannotWriteResourceQuota");
    assert_has(text(&event["message"]), &[&blocked, "no quotas here"]);
    api.remove(&refusal[1]).unwrap();
    api.await_quotas(&[&blocked], 1);
}

#[test]
fn an_orphan_keeps_the_limits_that_it_had() {
    let api = shared();
    let [root, child] = names();
    api.chain(&[&root, &child]);
    api.make([quota(&root, "q", json!({"pods": 2})), quota(&child, "own", json!({"pods": 5, "secrets": 5}))]);
    await_hard(&api, &child, json!({"pods": "2", "secrets": "5"}));
    api.delete(&NAMESPACES, "", &root).unwrap();
    api.await_gone(&NAMESPACES, "", &root);
    api.patch(&QUOTAS, &child, "own", json!({"spec": {"hard": {"secrets": 4}}})).unwrap();
    await_hard(&api, &child, json!({"pods": "2", "secrets": "4"}));
    api.set_parent(&child, "").unwrap();
    await_hard(&api, &child, json!({"pods": "5", "secrets": "4"}));
}

#[test]
fn scoped_quotas_of_one_name_both_hold() {
    let api = shared();
    let [root, a, b] = names();
    api.chain(&[&root, &a]);
    api.chain(&[&root, &b]);
    api.make([
        scoped(quota(&root, "jobs", json!({"pods": 2})), "Terminating"),
        scoped(quota(&a, "jobs", json!({"pods": 1})), "NotTerminating"),
        scoped(quota(&b, "jobs", json!({"pods": 50})), "Terminating"),
    ]);
    let usual = format!("{GENERATED}-jobs");
    let own = format!("{GENERATED}.{a}.jobs");
    eventually_eq(
        || generated(&api, &a),
        [(usual.clone(), json!({"pods": "2"})), (own, json!({"pods": "1"}))],
    );
    eventually_eq(|| generated(&api, &b), [(usual.clone(), json!({"pods": "2"}))]);
    api.await_quotas(&[&a], 2);
    api.await_quotas(&[&b], 1);

    api.make([job_pod(&a, "one"), job_pod(&b, "two"), pod(&a, "service"), pod(&b, "free"), pod(&b, "too")]);
    denied(api.create(&job_pod(&b, "three")), 403, &[&format!("namespace {root:?}: \"jobs\"")]);
    assert_has(&api.create(&pod(&a, "second")).unwrap_err().to_string(), &["exceeded"]);
    for (holder, used) in [(&root, "2"), (&a, "1"), (&b, "1")] {
        api.await_used(holder, "jobs", "pods", used);
    }

    // A new scope is counted afresh, although the limit stays.
    api.patch(&QUOTAS, &root, "jobs", scoped(json!({}), "NotTerminating")).unwrap();
    api.await_used(&root, "jobs", "pods", "3");
    eventually_eq(|| generated(&api, &a), [(usual.clone(), json!({"pods": "1"}))]);

    let long = "x".repeat(253);
    api.make([scoped(quota(&a, &long, json!({"pods": 7})), "BestEffort")]);
    api.await_used(&a, &long, "pods", "2");
    denied(
        api.create(&scoped(quota(&a, "bad", json!({"pods": 1})), "Kittens")),
        422,
        &[".spec.scopeSelector", "Kittens"],
    );
    denied(
        api.create(&scoped(quota(&a, "bad", json!({"secrets": 1})), "BestEffort")),
        422,
        &["unsupported scope"],
    );
}

#[test]
fn a_request_that_one_quota_refuses_takes_nothing_from_another() {
    let api = shared();
    let [root, a] = names();
    api.chain(&[&root, &a]);
    api.make([
        quota(&root, "all", json!({"pods": 9})),
        scoped(quota(&root, "jobs", json!({"pods": 1})), "Terminating"),
    ]);
    api.await_quotas(&[&root, &a], 2);
    api.make([job_pod(&root, "only")]);
    for _ in 0..3 {
        denied(api.create(&job_pod(&a, "refused")), 403, &["\"jobs\""]);
    }
    eventually_eq(
        || api.get(&RESOURCE_QUOTAS, &a, GENERATED)["status"]["used"].clone(),
        json!({"pods": "0"}),
    );
    api.await_used(&root, "all", "pods", "1");
    eventually(|| generated(&api, &a).iter().all(|(_, hard)| hard.as_object().unwrap().len() == 1));
}

#[test]
fn a_reservation_that_is_never_used_is_given_back() {
    let api = shared();
    let [root, a] = names();
    api.chain(&[&root, &a]);
    api.make([quota(&root, "q", json!({"pods": 2}))]);
    api.await_quotas(&[&root, &a], 1);
    // These reservations imitate a replica that died after reserving, and a restore from another cluster.
    let metadata = &api.get(&RESOURCE_QUOTAS, &a, GENERATED)["metadata"];
    let reserved = |uid: &Value, version: &Value| {
        let used = json!({"pods": "2"});
        json!({"namespace": a, "name": GENERATED, "uid": uid, "version": version, "used": used})
    };
    let far = json!("999999999999");
    let reservations =
        [reserved(&metadata["uid"], &metadata["resourceVersion"]), reserved(&json!("other"), &far)];
    let spec = json!({"spec": {"settledThrough": far, "reservations": reservations}});
    api.make([object("pleach.dev/v1alpha1", "QuotaLedger", "", &root, spec)]);
    denied(api.create(&pod(&root, "one")), 403, &["used: pods=2"]);

    eventually(|| api.create(&pod(&root, "one")).is_ok());
    api.make([pod(&a, "two")]);
    denied(api.create(&pod(&root, "three")), 403, &["used: pods=2"]);
    eventually(|| items(&api.get(&LEDGERS, "", &root)["spec"]["reservations"]).is_empty());
    denied(api.create(&pod(&root, "three")), 403, &["used: pods=2"]);
}

#[test]
fn quantities_read_and_print_as_on_the_server() {
    let api = shared();
    let [a] = names();
    api.make([namespace(&a)]);
    let numbers =
        ["0", "1", "+5", "1000", "1024", "1500", "0.5", "1.5", ".25", "3.", "0.0001", "1.0005", "12345678"];
    let suffixes =
        ["", "n", "u", "m", "k", "M", "G", "P", "Ki", "Mi", "Gi", "e0", "e2", "E3", "e-2", "e-7", "e+6"];
    let given: Vec<_> =
        numbers.iter().flat_map(|number| suffixes.map(|suffix| format!("{number}{suffix}"))).collect();
    let key = |at: usize| format!("requests.example.com/r{at}");
    let stored = |texts: &[String]| {
        let hard: Value = texts.iter().enumerate().map(|(at, text)| (key(at), json!(text))).collect();
        let hard =
            api.try_out(&object("v1", "ResourceQuota", &a, "q", json!({"spec": {"hard": hard}}))).unwrap();
        Vec::from_iter((0..texts.len()).map(|at| text(&hard["spec"]["hard"][key(at)]).to_owned()))
    };
    let ours: Vec<_> = given.iter().map(|text| text.parse::<Quantity>().unwrap()).collect();
    let printed: Vec<_> = ours.iter().map(Quantity::to_string).collect();
    for (at, (theirs, kept)) in stored(&given).iter().zip(stored(&printed)).enumerate() {
        assert_eq!(theirs.parse(), Ok(ours[at]), "{} is stored as {theirs}", given[at]);
        assert_eq!(kept, printed[at], "{}", given[at]);
    }
}

#[test]
fn a_limit_on_resource_quotas_keeps_no_higher_quota_out() {
    let api = shared();
    let [root, a] = names();
    api.chain(&[&root, &a]);
    let own = json!({"resourcequotas": "1", "count/resourcequotas": "1"});
    api.make([quota(&a, "own", own.clone())]);
    api.await_quotas(&[&a], 1);
    api.make([scoped(quota(&root, "jobs", json!({"pods": 2})), "Terminating")]);
    let expected = [(GENERATED.to_owned(), own), (format!("{GENERATED}-jobs"), json!({"pods": "2"}))];
    eventually_eq(|| generated(&api, &a), expected);
}

#[test]
fn a_quota_holds_below_a_parent_that_is_terminating() {
    let api = shared();
    let [root, middle, leaf] = names();
    api.chain(&[&root, &middle, &leaf]);
    api.make([quota(&root, "q", json!({"pods": 2}))]);
    api.patch(&HIERARCHIES, &middle, "hierarchy", json!({}).finalized()).unwrap();
    api.await_quotas(&[&root, &leaf], 1);
    api.make([pod(&root, "a"), pod(&root, "b")]);
    api.delete(&NAMESPACES, "", &middle).unwrap();
    api.await_conditions(&leaf, &["ParentMissing"]);
    denied(api.create(&pod(&leaf, "c")), 403, &["used: pods=2"]);
}
