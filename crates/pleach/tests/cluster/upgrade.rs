//! A cluster that an earlier release set up is upgraded, with no object rewritten that need not be.
//!
//! The tests cannot build that release, so they load a recording of it. Its README says how it was made.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pleach_api::CERT_SECRET;
use pleach_core::kind::{
    CLUSTER_POLICIES, KindInfo, LEDGERS, NETWORK_POLICIES, PODS, POLICIES, QUOTAS, RESOURCE_QUOTAS,
    SERVICE_ACCOUNTS,
};
use pleach_core::names::{EXPIRES, IN_FORCE, MOVES};
use pleach_sandbox::{DEFAULT_VERSION, Pleach, free_port};

use crate::support::*;

const FLAGS: [&str; 2] =
    [r"--managed-namespace-label=team\.example/.*", r"--managed-namespace-annotation=note\.example/.*"];
/// This URL stands for the manager's address in the recording.
const PLACEHOLDER: &str = "https://manager.invalid";

fn fixture(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cluster/release-d3fd5e0").join(file)
}

/// Returns what pleach and its users have stored, in an order in which it can be created again.
fn stored(api: &Api) -> Vec<Value> {
    let kinds: [&KindInfo; 17] = [
        &NAMESPACES,
        &CONFIGS,
        &HIERARCHIES,
        &ANCHORS,
        &POLICIES,
        &CLUSTER_POLICIES,
        &QUOTAS,
        &LEDGERS,
        &ROLES,
        &ROLE_BINDINGS,
        &SECRETS,
        &CONFIG_MAPS,
        &NETWORK_POLICIES,
        &PODS,
        &RESOURCE_QUOTAS,
        &MUTATING_WEBHOOKS,
        &VALIDATING_WEBHOOKS,
    ];
    let mut found = Vec::new();
    for kind in kinds {
        for object in api.list(kind, "") {
            let [namespace, name] = ["namespace", "name"].map(|key| text(&object["metadata"][key]));
            if !namespace.starts_with("kube-") && !name.starts_with("kube-") && name != CERT_SECRET {
                found.push(
                    object.with("apiVersion", json!(kind.api_version())).with("kind", json!(kind.kind)),
                );
            }
        }
    }
    found
}

fn title(object: &Value) -> String {
    let [namespace, name] = ["namespace", "name"].map(|key| text(&object["metadata"][key]));
    format!("{} {namespace}/{name}", text(&object["kind"]))
}

fn remove_keys(map: &mut Value, keys: &[&str]) {
    if let Some(fields) = map.as_object_mut() {
        fields.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

/// Waits until the manager has written nothing for `quiet`.
fn await_rest(cluster: &Cluster, quiet: Duration) {
    eventually(|| {
        cluster.await_idle();
        let before = cluster.writes().len();
        std::thread::sleep(quiet);
        cluster.writes().len() == before
    });
}

/// ```text
/// acme ┬ eng ┬ [s] web ─ [s] preview      lab ─ [s] trial      (lost) ─ orphan
///      │     └ [s] batch
///      └ tools
/// ```
fn set_up(api: &Api) {
    api.configure(&[("secrets", "Propagate"), ("configmaps", "AllowPropagate")]);
    api.chain(&["acme", "eng"]);
    api.make([namespace("tools").annotated(PARENT, "acme"), namespace("lab").labelled("tier", "lab")]);
    api.await_ancestry(&["tools", "acme"]);
    let labels = pairs(&[("team.example/company", "acme")]);
    api.set_spec(
        "acme",
        json!({"labels": labels, "annotations": pairs(&[("note.example/owner", "platform")])}),
    )
    .unwrap();
    api.make([
        role("acme", "reader"),
        binding("acme", "staff", "view", "staff"),
        binding("eng", "engineers", "admin", "engineer"),
        secret("acme", "shared", "ZXhhbXBsZQ=="),
        secret("acme", "selected", "ZXhhbXBsZQ==").annotated(TREE_SELECT, "eng"),
        config_map("eng", "settings").annotated(ALL, "true"),
    ]);
    // This subnamespace is older than the ttl, and so has no expiry.
    api.subnamespace("eng", "web");
    let managed = json!({"spec": {"labels": pairs(&[("team.example/app", "web")])}});
    api.patch(&ANCHORS, "eng", "web", managed).unwrap();

    let database = json!({"to": [{"ipBlock": {"cidr": "10.1.0.0/16"}}], "ports": [{"port": 5432}]});
    let company = json!({
        "podSecurity": {"enforce": "baseline", "warn": "restricted"},
        "network": {"isolate": "EachChild", "allowTo": [database]},
        "workloads": {"withholdTokens": "DefaultAccount", "runAsUser": 65534, "require": ["runAsUser"]},
        "subnamespaces": {"max": 10, "ttl": "72h"},
    });
    api.impose("acme", company, 4);
    for (parent, name) in [("web", "preview"), ("eng", "batch")] {
        api.subnamespace(parent, name);
        api.patch(&ANCHORS, parent, name, annotation(EXPIRES, "2999-01-01T00:00:00Z")).unwrap();
    }
    api.subnamespace("lab", "trial");
    let labs = json!({
        "namespaceSelector": {"matchLabels": {"tier": "lab"}},
        "podSecurity": {"enforce": "restricted"},
        "network": {"isolate": "Subtree", "internet": "Deny"},
    });
    api.impose("*labs", labs, 2);

    let scoped = |name: &str, scope: Value| {
        let mut scoped = quota("eng", name, json!({"pods": "3"}));
        scoped["spec"]["scopeSelector"] = json!({"matchExpressions": [scope]});
        scoped
    };
    api.make([
        quota("acme", "company", json!({"pods": "20", "secrets": "50"})),
        scoped("best-effort", json!({"scopeName": "BestEffort", "operator": "Exists"})),
        scoped("urgent", json!({"scopeName": "PriorityClass", "operator": "In", "values": ["urgent"]})),
    ]);
    api.await_quotas(&["acme", "tools"], 1);
    api.await_quotas(&["eng", "web", "preview", "batch"], 3);
    api.make([pod("web", "server"), secret("web", "own", "ZXhhbXBsZQ==")]);
    api.await_used("eng", "best-effort", "pods", "1");

    api.chain(&["lost", "orphan"]);
    api.make([role("lost", "left-behind")]);
    api.await_object(&ROLES, "orphan", "left-behind");
    let guards = json!({
        "podSecurity": {"enforce": "baseline"},
        "network": {"isolate": "Subtree"},
        "workloads": {"runAsGroup": 65534},
    });
    api.impose("lost", guards, 2);
    api.delete(&NAMESPACES, "", "lost").unwrap();
    api.await_gone(&NAMESPACES, "", "lost");
    api.await_conditions("orphan", &["ParentMissing"]);
}

#[test]
#[ignore = "it writes the fixture, and needs the earlier release's program in RECORD_WITH"]
fn record() {
    let program = PathBuf::from(std::env::var_os("RECORD_WITH").expect("RECORD_WITH names the program"));
    let mut cluster = Cluster::bare(DEFAULT_VERSION);
    cluster.pleach = Some(Pleach::install(&cluster.sandbox, &program).unwrap());
    cluster.start(&FLAGS);
    let api = cluster.admin();
    set_up(&api);
    // The wait is long enough for the list of moves and a ledger's reservations to expire.
    await_rest(&cluster, Duration::from_secs(10));

    let url = format!("--webhook-url={PLACEHOLDER}");
    let printed = saved(".yaml", run(&program, &api.kubeconfig, ["install", "--dry-run", &url]).ok());
    let documents = pleach_manifest::read(&[printed.path().into()], |document| document.value);
    let lines = String::from_iter(documents.into_iter().map(|manifest| format!("{}\n", manifest.unwrap())));
    std::fs::write(fixture("install.jsonl"), lines).unwrap();

    let mut lines = String::new();
    for mut object in stored(&api) {
        let assigned = ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];
        remove_keys(&mut object["metadata"], &assigned);
        for webhook in object.get_mut("webhooks").and_then(Value::as_array_mut).into_iter().flatten() {
            remove_keys(&mut webhook["clientConfig"], &["caBundle"]);
        }
        lines += &format!("{object}\n");
    }
    let address = format!("https://127.0.0.1:{}", cluster.pleach().webhook_port);
    std::fs::write(fixture("objects.jsonl"), lines.replace(&address, PLACEHOLDER)).unwrap();
}

/// Loads the recording into a bare cluster, with its webhooks at `port`.
fn load(api: &Api, port: u16) {
    let mut recorded = Vec::<Value>::new();
    for file in ["install.jsonl", "objects.jsonl"] {
        let lines = std::fs::read_to_string(fixture(file)).unwrap();
        let lines = lines.replace(PLACEHOLDER, &format!("https://127.0.0.1:{port}"));
        recorded.extend(lines.lines().map(|line| serde_json::from_str(line).unwrap()));
    }
    // The webhooks come last, because no manager is there to answer them.
    recorded.sort_by_key(|object| object["webhooks"].is_array());
    for object in &recorded {
        let kind = pleach_api::kind_of(object);
        let [namespace, name] = ["namespace", "name"].map(|key| text(&object["metadata"][key]));
        if object["kind"] == "Pod" {
            api.await_object(&SERVICE_ACCOUNTS, namespace, "default");
        }
        // A new CRD takes a moment to be served.
        eventually_eq(
            || {
                match api.create(object) {
                    Err(error) if error.is_already_exists() => {
                        api.patch(&kind, namespace, name, object.clone())
                    }
                    reply => reply,
                }
                .err()
                .map(|error| error.to_string())
            },
            None,
        );
    }
    // Kubernetes recounts a ResourceQuota's usage. Every other status that pleach reads stays as it was sent.
    for object in recorded.iter().filter(|object| object["kind"] != "Pod" && object["status"].is_object()) {
        let [namespace, name] = ["namespace", "name"].map(|key| text(&object["metadata"][key]));
        let status = || api.get(&pleach_api::kind_of(object), namespace, name)["status"].take();
        eventually_eq(status, object["status"].clone());
    }
}

/// Returns each object by its title, with its UID and without what an upgrade may change.
fn contents(api: &Api) -> BTreeMap<String, Value> {
    let mut found = BTreeMap::new();
    for mut object in stored(api).into_iter().filter(|object| object["metadata"]["name"] != MOVES) {
        remove_keys(&mut object["metadata"], &["resourceVersion", "generation", "managedFields"]);
        if object["webhooks"].is_array() {
            remove_keys(&mut object["metadata"], &["annotations"]);
        }
        remove_keys(&mut object, &["status", "webhooks"]);
        found.insert(title(&object), object);
    }
    found
}

#[test]
fn an_upgrade_rewrites_only_statuses_and_the_trees_still_work() {
    let mut cluster = Cluster::bare(DEFAULT_VERSION);
    let api = cluster.admin();
    let port = free_port().unwrap();
    load(&api, port);
    let before = contents(&api);
    assert!(before["Namespace /orphan"]["metadata"]["annotations"][IN_FORCE].is_string());

    cluster.pleach = Some(Pleach::installed(&cluster.sandbox, Path::new(PLEACH), port).unwrap());
    cluster.reinstall(&[]).ok();
    cluster.start(&FLAGS);
    // Once the manager has dealt with a new tree, it has seen the old ones.
    eventually(|| api.create(&namespace("newcomer")).is_ok());
    eventually(|| api.create(&anchor("newcomer", "newcomer-sub")).is_ok());
    eventually_eq(|| api.anchor_state("newcomer", "newcomer-sub"), ["Ok", "Ok"]);
    await_rest(&cluster, Duration::from_secs(2));

    let after = contents(&api);
    for (title, object) in &before {
        assert_eq!(after.get(title), Some(object), "{title} has changed");
    }
    let mut anchors = Vec::new();
    let mut needless = Vec::new();
    for write in cluster.writes().into_iter().filter(|write| !write.contains("newcomer")) {
        let [verb, resource, name, _] = Vec::from_iter(write.split(' '))[..] else { panic!("{write}") };
        match (verb, resource) {
            (_, "secrets") if name == format!("hnc-system/{CERT_SECRET}") => {}
            ("patch" | "update", "validatingwebhookconfigurations" | "mutatingwebhookconfigurations") => {}
            ("patch" | "update", "tenancypolicies" | "clustertenancypolicies" | "hncconfigurations") => {}
            ("patch" | "update", "subnamespaceanchors") if !anchors.contains(&name.to_owned()) => {
                anchors.push(name.to_owned());
            }
            _ => needless.push(write),
        }
    }
    assert_eq!(needless, [""; 0]);
    for holder in ["acme", "*labs"] {
        eventually_eq(|| api.policy_status(holder)["conditions"][0]["reason"].clone(), "Ok");
    }

    assert!(api.may("staff", "get", "", "pods", "preview"));
    api.delete(&ROLE_BINDINGS, "acme", "staff").unwrap();
    for name in ["eng", "tools", "web", "preview", "batch"] {
        api.await_gone(&ROLE_BINDINGS, name, "staff");
    }
    eventually(|| !api.may("staff", "get", "", "pods", "preview"));
    api.user("engineer").delete(&ANCHORS, "web", "preview").unwrap();
    api.await_gone(&ANCHORS, "web", "preview");
    assert!(!api.has(&NAMESPACES, "", "preview") && api.is_active("web"));
}
