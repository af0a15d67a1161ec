//! Watches that keep failing while lists work.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::support::*;

/// The watch of each of these resources fails in a different way.
const FAILING: [&str; 5] = ["secrets", "configmaps", "limitranges", "podtemplates", "services"];

fn status(code: u16, message: &str) -> Value {
    json!({"kind": "Status", "metadata": {}, "code": code, "message": message})
}

fn throttled() -> Fate {
    Fate::Answer(429, status(429, "storage is (re)initializing").to_string())
}

/// Starts a manager behind a proxy, and waits for it to copy a Secret from `top` to `below`.
fn manager_behind_proxy() -> (Proxy, Cluster) {
    let mut cluster = Cluster::installed();
    let proxy = Proxy::start(&cluster, &cluster.pleach().kubeconfig);
    cluster.start(&[&format!("--kubeconfig={}", proxy.kubeconfig.display())]);
    let api = cluster.admin();
    api.configure(&FAILING.map(|resource| (resource, "AllowPropagate")));
    api.chain(&["top", "below"]);
    api.make([secret("top", "early", "").annotated(ALL, "true")]);
    api.await_object(&SECRETS, "below", "early");
    (proxy, cluster)
}

fn reported_kinds(api: &Api) -> Vec<&'static str> {
    let conditions = api.config()["status"]["conditions"].to_string();
    let is_reported = |resource: &&str| conditions.contains(&format!("{resource} cannot be watched"));
    FAILING.into_iter().filter(is_reported).collect()
}

#[test]
fn a_watch_that_keeps_failing_is_reported_until_it_works_again() {
    let (proxy, cluster) = manager_behind_proxy();
    let api = cluster.admin();
    let uid = api.uid(&SECRETS, "below", "early");
    api.pleach(&["doctor"]).ok();

    proxy.rule(|asked| match FAILING.into_iter().find(|resource| asked.watches(resource)) {
        Some("secrets") => throttled(),
        Some("configmaps") => Fate::Cut,
        Some("limitranges") => Fate::Answer(200, String::new()),
        Some("podtemplates") => Fate::Answer(403, status(403, "watching is forbidden").to_string()),
        Some(_) => {
            Fate::Answer(200, format!("{}\n", json!({"type": "ERROR", "object": status(410, "too old")})))
        }
        None => Fate::Pass,
    });
    for resource in FAILING {
        proxy.end_watch(resource);
    }
    eventually_eq(|| reported_kinds(&api), FAILING);
    assert_has(&cluster.manager().process.log(), &["cannot watch secrets", "storage is (re)initializing"]);
    api.pleach(&["doctor"]).ends(1, &["OutOfSync", "secrets cannot be watched"]);

    // Every kind is listed again in this time. If a list counted as recovery, this Secret would be copied.
    api.make([secret("top", "late", "").annotated(ALL, "true")]);
    let started = Instant::now();
    while started.elapsed() < Duration::from_secs(16) {
        assert_eq!(reported_kinds(&api), FAILING);
        sleep(Duration::from_millis(100));
    }
    assert!(!api.has(&SECRETS, "below", "late"));

    proxy.heal();
    api.await_object(&SECRETS, "below", "late");
    eventually(|| reported_kinds(&api).is_empty());
    api.pleach(&["doctor"]).ok();
    assert_eq!(api.uid(&SECRETS, "below", "early"), uid);
}

#[test]
fn a_short_outage_is_not_reported() {
    let (proxy, cluster) = manager_behind_proxy();
    let api = cluster.admin();
    let started = Instant::now();
    proxy.rule(move |asked| {
        if asked.watches("secrets") && started.elapsed() < Duration::from_secs(4) {
            Fate::Cut
        } else {
            Fate::Pass
        }
    });
    proxy.end_watch("secrets");
    api.make([secret("top", "late", "").annotated(ALL, "true")]);
    api.await_object(&SECRETS, "below", "late");
    let log = cluster.manager().process.log();
    assert!(!log.contains("cannot watch secrets"), "{log}");
}

#[test]
fn get_warns_of_a_failing_watch_and_then_goes_on() {
    let api = shared();
    let [name] = names();
    api.chain(&[&name]);
    let proxy = Proxy::start(shared_cluster(), &shared_cluster().sandbox.kubeconfig());
    proxy.rule(|asked| if asked.line.contains("watch=true") { throttled() } else { Fate::Pass });
    let stderr = saved(".log", "");
    let mut command = Command::new(HNS);
    command.args(["get", "secrets", "--watch", "-n", &name]).env_clear().env("KUBECONFIG", &proxy.kubeconfig);
    let watching = Streaming::of(command.stderr(stderr.reopen().unwrap()));
    let warnings = || std::fs::read_to_string(stderr.path()).unwrap();
    eventually(|| warnings().contains("storage is (re)initializing"));

    api.make([secret(&name, "meanwhile", "")]);
    proxy.heal();
    watching.await_printed("meanwhile");
    assert_eq!(warnings().matches("Warning").count(), 1);
}
