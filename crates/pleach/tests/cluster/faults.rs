//! Real faults, between the manager and the API server and in the cluster itself. After each fault, every
//! object that should survive must still have its original UID.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pleach_api::CERT_SECRET;
use pleach_api::webhooks::{MUTATING, VALIDATING};
use pleach_core::kind::KindInfo;

use crate::support::*;

/// UIDs, keyed by `Kind namespace/name`.
type Uids = BTreeMap<String, String>;

const MEMBERS: [&str; 6] = ["team", "sub", "leaf", "full", "under", "bystander"];

/// Two trees, and a manager that goes through the proxy.
///
/// ```text
/// old ─ team ┬ [s] sub ─ [s] leaf      new
///     │      └ full ─ under
///     └ bystander
/// ```
struct Rig {
    proxy: Proxy,
    api: Api,
    cluster: Cluster,
}

impl Rig {
    fn new() -> Self {
        let cluster = Cluster::installed();
        let proxy = Proxy::start(&cluster, &cluster.pleach().kubeconfig);
        let api = cluster.admin();
        let mut rig = Self { proxy, api, cluster };
        rig.start();
        let api = &rig.api;
        api.configure(&[("secrets", "Propagate"), ("configmaps", "AllowPropagate")]);
        api.chain(&["old", "team", "full", "under"]);
        api.chain(&["old", "bystander"]);
        api.chain(&["new"]);
        api.make(
            ["old", "new", "team"].iter().flat_map(|at| [secret(at, at, ""), binding(at, at, "view", "x")]),
        );
        api.subnamespace("team", "sub");
        api.subnamespace("sub", "leaf");
        // In the opt-in mode, a user's object may have the name of one above it.
        api.make(MEMBERS.iter().chain(&["old"]).flat_map(|at| {
            [config_map(at, "settings"), secret(at, &format!("own-{at}"), "").annotated(NONE, "true")]
        }));
        rig.settle();
        rig
    }

    fn start(&mut self) {
        self.cluster.start(&[&format!("--kubeconfig={}", self.proxy.kubeconfig.display())]);
    }

    fn settle(&self) {
        self.api.barrier();
        self.cluster.await_idle();
    }

    fn uids(&self) -> Uids {
        let kinds: [&KindInfo; 5] = [&NAMESPACES, &SECRETS, &ROLE_BINDINGS, &CONFIG_MAPS, &ANCHORS];
        let entry = |kind: &KindInfo, object: Value| {
            let [namespace, name, uid] =
                ["namespace", "name", "uid"].map(|key| text(&object["metadata"][key]));
            (format!("{} {namespace}/{name}", kind.kind), uid.to_owned())
        };
        let all = kinds
            .iter()
            .flat_map(|kind| self.api.list(kind, "").into_iter().map(|object| entry(kind, object)));
        all.filter(|(key, _)| !key.contains("hnc-system/")).collect()
    }

    /// Asserts that exactly the objects of `before` that `goes` selects are gone, and that no other was
    /// recreated.
    #[track_caller]
    fn await_kept(&self, before: &Uids, goes: impl Fn(&str) -> bool) {
        let expected: Vec<_> = before.keys().filter(|key| goes(key)).map(|key| (key.clone(), None)).collect();
        let changed = || {
            let now = self.uids();
            let changed = before.iter().filter(|(key, uid)| now.get(*key) != Some(uid));
            changed.map(|(key, _)| (key.clone(), now.get(key).cloned())).collect::<Vec<_>>()
        };
        eventually_eq(changed, expected.clone());
        self.settle();
        assert_eq!(changed(), expected);
    }

    /// Kills the manager at every second write, before it gets the reply, until `done` holds.
    fn kill_until(&mut self, begin: impl FnOnce(&Api), done: impl Fn(&Api) -> bool) {
        let writes = Arc::<AtomicUsize>::default();
        let counted = writes.clone();
        self.proxy.rule(move |asked| match asked.is_write() && !asked.line.contains("hnc-system") {
            false => Fate::Pass,
            true => [Fate::Pass, Fate::LoseReply]
                .into_iter()
                .nth(counted.fetch_add(1, Ordering::Relaxed))
                .unwrap_or(Fate::Cut),
        });
        begin(&self.api);
        let flag = format!("--kubeconfig={}", self.proxy.kubeconfig.display());
        let mut kills = 0;
        while !done(&self.api) {
            eventually(|| writes.load(Ordering::Relaxed) >= 2 || done(&self.api));
            self.cluster.stop();
            writes.store(0, Ordering::Relaxed);
            self.cluster.manager = Some(self.cluster.pleach().spawn(&[&flag]).unwrap());
            kills += 1;
            assert!(kills < 100, "it makes no progress");
        }
        assert!(kills >= 3, "{kills}");
        self.proxy.heal();
        self.start();
    }

    fn has_everywhere(api: &Api, kind: &KindInfo, name: &str) -> bool {
        MEMBERS.iter().all(|namespace| api.has(kind, namespace, name))
    }
}

/// Returns whether `key` names a copy that one of `namespaces` has inherited from `source`.
fn is_copy(key: &str, namespaces: &[&str], source: &str) -> bool {
    namespaces.iter().any(|namespace| key.ends_with(&format!(" {namespace}/{source}")))
}

fn nothing(_: &str) -> bool {
    false
}

#[test]
fn kills_during_copying_a_move_and_a_cascade() {
    let mut rig = Rig::new();
    let before = rig.uids();
    // Write as the manager, which skips admission, because the webhooks keep going down.
    let add = |api: &Api| api.unchecked().make([secret("old", "a", ""), secret("old", "b", "")]);
    rig.kill_until(add, |api| ["a", "b"].iter().all(|name| Rig::has_everywhere(api, &SECRETS, name)));
    rig.await_kept(&before, nothing);
    assert!(rig.cluster.writes_with("delete").is_empty());

    let before = rig.uids();
    let moved = &MEMBERS[..5];
    let done = |api: &Api| {
        moved.iter().all(|at| api.has(&SECRETS, at, "new") && !api.has(&ROLE_BINDINGS, at, "old"))
    };
    rig.kill_until(|api| drop(api.unchecked().set_parent("team", "new").unwrap()), done);
    rig.await_kept(&before, |key| ["old", "a", "b"].iter().any(|source| is_copy(key, moved, source)));

    rig.api.set_spec("team", json!({"allowCascadingDeletion": true})).unwrap();
    let before = rig.uids();
    rig.kill_until(
        |api| drop(api.delete(&NAMESPACES, "", "team").unwrap()),
        |api| !api.has(&NAMESPACES, "", "team"),
    );
    let is_in = |key: &str, at: &&str| key.contains(&format!(" {at}/")) || key == format!("Namespace /{at}");
    rig.await_kept(&before, |key| MEMBERS[..3].iter().any(|at| is_in(key, at)));
    rig.api.await_conditions("full", &["ParentMissing"]);
}

#[test]
fn changes_while_the_manager_and_its_webhooks_are_off() {
    let mut rig = Rig::new();
    rig.cluster.stop();
    let api = &rig.api;
    let before = rig.uids();
    api.delete(&VALIDATING_WEBHOOKS, "", VALIDATING).unwrap();
    api.delete(&MUTATING_WEBHOOKS, "", MUTATING).unwrap();
    eventually(|| api.set_parent("full", "new").is_ok());
    api.patch(&SECRETS, "sub", "old", json!({"data": {"key": "Zm9yZ2Vk"}})).unwrap();
    api.delete(&ROLE_BINDINGS, "team", "team").unwrap();
    api.make([secret("old", "own-leaf", "bmV3")]);
    rig.start();
    let left = ["full", "under"];
    rig.await_kept(&before, |key| {
        is_copy(key, &left, "old")
            || is_copy(key, &left, "team")
            || (key.starts_with("RoleBinding") && key.ends_with("/team"))
    });
    assert_eq!(rig.api.get(&SECRETS, "sub", "old")["data"]["key"], "");
    let records = rig.api.list(&pleach_core::kind::DISPLACED, "");
    assert_eq!(
        Vec::from_iter(records.iter().map(|record| text(&record["spec"]["object"]["metadata"]["uid"]))),
        [&before["Secret leaf/own-leaf"]]
    );
}

#[test]
fn an_api_server_restart_and_an_expired_certificate() {
    let mut rig = Rig::new();
    let before = rig.uids();
    rig.cluster.sandbox.restart_api_server(&Default::default()).unwrap();
    eventually(|| rig.api.create(&secret("old", "after", "")).is_ok());
    eventually(|| Rig::has_everywhere(&rig.api, &SECRETS, "after"));
    rig.await_kept(&before, nothing);

    rig.cluster.stop();
    rig.api.expire_certificate();
    let expired = rig.api.get(&SECRETS, "hnc-system", CERT_SECRET)["data"].clone();
    assert!(rig.api.delete(&SECRETS, "leaf", "old").is_err());
    rig.start();
    assert_ne!(rig.api.get(&SECRETS, "hnc-system", CERT_SECRET)["data"], expired);
    denied(rig.api.delete(&SECRETS, "leaf", "old"), 403, &["cannot delete object"]);
    rig.await_kept(&before, nothing);
}

#[test]
fn a_watch_that_expires_and_a_relist_that_is_cut_short() {
    let rig = Rig::new();
    // Add enough Secrets for the list to have more than one page.
    rig.api.make((0..40).map(|number| secret("bystander", &format!("filler-{number}"), "")));
    let before = rig.uids();
    let cuts = Arc::<AtomicUsize>::default();
    rig.proxy.stall("secrets");
    rig.api.delete(&SECRETS, "team", "team").unwrap();
    rig.api.make([secret("old", "missed", "")]);
    let mut expired = false;
    let counted = cuts.clone();
    rig.proxy.rule(move |asked| {
        if asked.watches("secrets") && !std::mem::replace(&mut expired, true) {
            let status = json!({"kind": "Status", "metadata": {}, "code": 410, "reason": "Expired"});
            return Fate::Answer(200, format!("{}\n", json!({"type": "ERROR", "object": status})));
        }
        let is_later_page = asked.line.contains("/v1/secrets?") && asked.line.contains("continue=e");
        // A read is sent six times, so this makes two lists fail.
        if is_later_page && counted.fetch_add(1, Ordering::Relaxed) < 12 { Fate::Cut } else { Fate::Pass }
    });
    rig.proxy.end_watch("secrets");
    eventually(|| Rig::has_everywhere(&rig.api, &SECRETS, "missed"));
    assert!(cuts.load(Ordering::Relaxed) > 12);
    rig.await_kept(&before, |key| key.starts_with("Secret") && key.ends_with("/team"));
}

#[test]
fn a_watch_that_silently_stalls_leaks_nothing_and_is_replaced() {
    let rig = Rig::new();
    let api = &rig.api;
    let before = rig.uids();
    let left = ["full", "under"];
    rig.proxy.stall("hierarchyconfigurations");
    api.set_parent("full", "new").unwrap();
    api.make([secret("team", "after-they-left", "")]);
    api.await_object(&SECRETS, "leaf", "after-they-left");
    assert_eq!(api.ancestry("full"), ["full", "team", "old"], "the manager has not seen the move");

    // The manager restarts a silent watch after 75 s.
    let started = Instant::now();
    while !api.has(&SECRETS, "under", "new") && started.elapsed() < Duration::from_secs(150) {
        std::thread::sleep(Duration::from_millis(500));
    }
    rig.await_kept(&before, |key| is_copy(key, &left, "old") || is_copy(key, &left, "team"));
    assert_eq!(left.map(|at| rig.cluster.writes_with(&format!("{at}/after-they-left")).len()), [0, 0]);
}

#[test]
fn throttling_server_errors_and_slow_replies() {
    let rig = Rig::new();
    let api = rig.api.unchecked();
    let before = rig.uids();
    let mut turn = 0;
    let failure = |code: u16| {
        Fate::Answer(code, json!({"kind": "Status", "code": code, "message": "injected"}).to_string())
    };
    rig.proxy.rule(move |asked| {
        turn += 1;
        match turn % 41 {
            3 => failure(429),
            7 | 29 => failure(500),
            11 => failure(503),
            13 | 31 => Fate::Delay(Duration::from_millis(1500)),
            17 | 37 if asked.is_write() => Fate::LoseReply,
            _ => Fate::Pass,
        }
    });
    api.make((0..3).map(|number| secret("team", &format!("s{number}"), "")));
    api.set_parent("team", "new").unwrap();
    eventually(|| MEMBERS[..5].iter().all(|at| api.has(&SECRETS, at, "new") && api.has(&SECRETS, at, "s2")));
    rig.proxy.heal();
    rig.await_kept(&before, |key| is_copy(key, &MEMBERS[..5], "old"));

    // The manager honours a Retry-After of one second. Only a lower bound is checked, so a slow machine
    // passes.
    let times = Arc::<Mutex<Vec<Instant>>>::default();
    let noted = times.clone();
    rig.proxy.rule(move |asked| {
        let mut times = noted.lock().unwrap();
        if asked.line.starts_with("POST /api/v1/namespaces/bystander/secrets") {
            times.push(Instant::now());
        }
        if times.len() == 1 && asked.line.contains("bystander/secrets") { failure(429) } else { Fate::Pass }
    });
    api.make([secret("old", "patient", "")]);
    api.await_object(&SECRETS, "bystander", "patient");
    let times = times.lock().unwrap().clone();
    assert!(times.len() == 2 && times[1] - times[0] >= Duration::from_secs(1));

    // A rejected event must not stop the manager from replacing an object that it has saved.
    rig.proxy.rule(move |asked| if asked.line.contains("/events") { failure(429) } else { Fate::Pass });
    api.make([secret("bystander", "mine", "bWluZQ=="), secret("old", "mine", "")]);
    eventually_eq(|| api.get(&SECRETS, "bystander", "mine")["data"]["key"].clone(), "");
    rig.proxy.heal();
    api.await_event("bystander", "mine", "ObjectDisplaced");

    // A rejected write is decided again before it is retried, so it never reaches a namespace that has left
    // the tree.
    let turned_away = Arc::<Mutex<usize>>::default();
    let noted = turned_away.clone();
    rig.proxy.rule(move |asked| match asked.line.starts_with("POST /api/v1/namespaces/bystander/secrets") {
        true => {
            *noted.lock().unwrap() += 1;
            failure(429)
        }
        false => Fate::Pass,
    });
    api.make([secret("old", "too-late", "")]);
    eventually(|| *turned_away.lock().unwrap() > 0);
    api.set_parent("bystander", "new").unwrap();
    eventually(|| api.ancestry("bystander") == ["bystander", "new"]);
    rig.proxy.heal();
    api.await_object(&SECRETS, "bystander", "new");
    assert_eq!(rig.cluster.writes_with("bystander/too-late").len(), 0);
}

#[test]
fn a_crd_that_arrives_late_goes_and_returns_beside_a_broken_api() {
    let mut rig = Rig::new();
    let before = rig.uids();
    // The APIService's Service has no endpoints, so the API server connects to nothing.
    let broken = json!({"spec": {
        "group": "broken.example.com", "version": "v1", "groupPriorityMinimum": 10, "versionPriority": 10,
        "insecureSkipTLSVerify": true, "service": {"name": "absent", "namespace": "default"},
    }});
    rig.api.make([object("apiregistration.k8s.io/v1", "APIService", "", "v1.broken.example.com", broken)]);
    let mut resources = items(&rig.api.config()["spec"]["resources"]).to_vec();
    resources.extend([
        json!({"group": "example.com", "resource": "widgets"}),
        json!({"group": "broken.example.com", "resource": "things"}),
    ]);
    rig.api.unchecked().set_resources(json!(resources)).unwrap();
    rig.start();
    let api = &rig.api;
    let reports = |reason: &str| api.config()["status"]["conditions"].to_string().contains(reason);
    eventually(|| reports("ResourceNotFound") && reports("OutOfSync"));

    for _ in 0..2 {
        api.make([widget_crd()]);
        let widget =
            |namespace: &str, name: &str| object("example.com/v1", "Widget", namespace, name, json!({}));
        eventually(|| api.create(&widget("leaf", "own")).is_ok());
        let own = api.uid(&WIDGETS, "leaf", "own");
        eventually(|| api.create(&widget("old", "shared")).is_ok());
        eventually(|| Rig::has_everywhere(api, &WIDGETS, "shared") && !reports("ResourceNotFound"));
        assert_eq!(api.uid(&WIDGETS, "leaf", "own"), own);
        api.remove(&widget_crd()).unwrap();
        api.await_gone(&CRDS, "", "widgets.example.com");
        eventually(|| reports("ResourceNotFound"));
    }
    rig.await_kept(&before, nothing);
}

#[test]
fn a_cycle_that_is_stored_without_admission() {
    let rig = Rig::new();
    let api = &rig.api;
    let before = rig.uids();
    for (child, parent) in [("old", "new"), ("new", "old")] {
        api.unchecked().set_parent(child, parent).unwrap();
    }
    for member in ["old", "new"] {
        api.await_conditions(member, &["InCycle"]);
    }
    rig.await_kept(&before, nothing);
    api.set_parent("old", "").unwrap();
    api.await_object(&SECRETS, "new", "old");
    rig.await_kept(&before, nothing);
}

#[test]
fn the_longest_names_and_the_largest_object() {
    let api = shared();
    let [stem] = names();
    let [root, sub] = ['r', 's'].map(|end| format!("{stem:x<62}{end}"));
    let name = "n".repeat(253);
    let large = "QUJD".repeat((1 << 20) / 3);
    api.make([namespace(&root), quota(&root, &name, json!({"secrets": 9}))]);
    api.subnamespace(&root, &sub);
    api.await_used(&root, &name, "secrets", "0");
    api.make([
        secret(&sub, &name, &large),
        role(&root, "Mixed:Case:").annotated(NONE, "true"),
        role(&sub, "Mixed:Case:"),
    ]);
    let uids = || [api.uid(&SECRETS, &sub, &name), api.uid(&ROLES, &sub, "Mixed:Case:")];
    let before = uids();
    let inherited = large.replace("QUJD", "REVG");
    api.unchecked().make([secret(&root, &name, &inherited)]);
    api.unchecked().patch(&ROLES, &root, "Mixed:Case:", annotation(NONE, Value::Null)).unwrap();
    eventually(|| api.get(&SECRETS, &sub, &name)["data"]["key"] == inherited);
    eventually(|| api.get(&ROLES, &sub, "Mixed:Case:")["metadata"]["labels"][INHERITED_FROM] == root);
    denied(api.patch(&SECRETS, &sub, &name, label("a", "b")), 403, &["cannot modify object"]);
    assert_eq!(uids(), before);

    let listed = api.hns(&format!("displaced -n {sub} -o json")).json();
    api.hns(&format!("displaced restore {} -n {sub} --name mine", text(&listed[1]["record"]))).ok();
    assert!(api.get(&SECRETS, &sub, "mine")["data"]["key"] == large);
}
