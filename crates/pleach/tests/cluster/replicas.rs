//! Several managers at once, and quotas while they come and go.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use pleach_api::webhooks::CHARGE_PATH;
use pleach_api::workload::LEASE;
use pleach_core::kind::{LEASES, PODS};
use pleach_sandbox::Replicas;

use crate::support::*;

/// Makes a root with a quota of 20 pods, and returns its six children.
fn siblings(api: &Api) -> [String; 6] {
    let [root, children @ ..] = names::<7>();
    api.make([namespace(&root), quota(&root, "twenty", json!({"pods": 20}))]);
    api.make(children.iter().map(|child| namespace(child).annotated(PARENT, &*root)));
    api.await_quotas(&children.each_ref().map(String::as_str), 1);
    children
}

/// Each sibling creates pods until the quota refuses one. Returns how many there are in the end.
fn race(api: &Api, siblings: &[String], made: &AtomicUsize) -> usize {
    thread::scope(|scope| {
        for namespace in siblings {
            let api = Api::new(api.kubeconfig.clone(), None);
            scope.spawn(move || {
                for number in 0..2000 {
                    match api.create(&pod(namespace, &format!("pod-{number}"))) {
                        Ok(_) => assert!(made.fetch_add(1, Ordering::Relaxed) < 20, "the quota is overdrawn"),
                        Err(error) if error.to_string().contains("exceeded") => return,
                        Err(_) => thread::sleep(std::time::Duration::from_millis(20)),
                    }
                }
                panic!("the quota never gave an answer");
            });
        }
    });
    siblings.iter().map(|namespace| api.list(&PODS, namespace).len()).sum()
}

/// Runs `disturb` while one client edits a guarded source and others charge a quota. None may fail.
fn without_a_refusal(api: &Api, disturb: impl FnOnce()) {
    let [root, a, b] = names();
    api.chain(&[&root, &a]);
    api.chain(&[&root, &b]);
    api.make([role(&root, "edited"), quota(&root, "ample", json!({"secrets": "1M"}))]);
    api.await_quotas(&[&a, &b], 1);
    let over = AtomicBool::new(false);
    thread::scope(|scope| {
        for namespace in [&root, &a, &b] {
            let api = Api::new(api.kubeconfig.clone(), None);
            let over = &over;
            let root = &root;
            scope.spawn(move || {
                for number in (0..).take_while(|_| !over.load(Ordering::Relaxed)) {
                    match namespace == root {
                        true => api.patch(&ROLES, root, "edited", label("n", format!("{number}"))).unwrap(),
                        false => api.create(&secret(namespace, &format!("s{number}"), "")).unwrap(),
                    };
                    thread::sleep(std::time::Duration::from_millis(30));
                }
            });
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(disturb));
        over.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
}

#[test]
fn racing_siblings_get_exactly_their_quota_from_three_replicas() {
    let cluster = Cluster::installed();
    let api = cluster.admin();
    let mut replicas = Replicas::start(cluster.pleach(), 3, &[]).unwrap();
    for round in 0..10 {
        assert_eq!(race(&api, &siblings(&api), &AtomicUsize::new(0)), 20, "round {round}");
    }
    let answered =
        format!("controller_runtime_webhook_requests_total{{code=\"200\",webhook=\"{CHARGE_PATH}\"}}");
    assert!(replicas.all().all(|replica| replica.metrics().unwrap().contains(&answered)));
    let writers = replicas.all().filter(|replica| replica.process.log().contains("this replica writes"));
    assert_eq!(writers.count(), 1);

    // Usage survives the loss of every replica. While no replica runs, requests are admitted.
    let full = siblings(&api);
    assert_eq!(race(&api, &full, &AtomicUsize::new(0)), 20);
    drop(replicas);
    replicas = Replicas::start(cluster.pleach(), 1, &[]).unwrap();
    let emptiest = full.iter().min_by_key(|namespace| api.list(&PODS, namespace).len()).unwrap();
    denied(api.create(&pod(emptiest, "more")), 403, &["used: pods=20"]);
    drop(replicas);
    api.make([pod(emptiest, "more")]);
}

#[test]
fn strict_quotas_hold_while_the_leader_is_killed() {
    let cluster = Cluster::installed();
    cluster.reinstall(&["--strict-quotas"]).ok();
    // A later install that omits the flag leaves strict quotas on.
    assert!(cluster.reinstall(&[]).ok().lines().all(|line| line.ends_with(" unchanged")));
    let api = cluster.admin();
    let mut replicas = Replicas::start(cluster.pleach(), 3, &[]).unwrap();
    let rounds = [(); 2].map(|()| siblings(&api));
    let made = AtomicUsize::new(0);
    let total = thread::scope(|scope| {
        scope.spawn(|| {
            while made.load(Ordering::Relaxed) < 6 {
                thread::yield_now();
            }
            drop(replicas.take_leader().unwrap());
        });
        race(&api, &rounds[0], &made)
    });
    assert!(total <= 20, "{total}");
    assert_eq!(race(&api, &rounds[1], &AtomicUsize::new(0)), 20, "it takes no leader to be exact");

    // Another replica takes over, and frees whatever the dead one had reserved.
    api.barrier();
    let mut number = 0;
    eventually_eq(
        || {
            number += 1;
            let _ = api.create(&pod(&rounds[0][number % 6], &format!("late-{number}")));
            rounds[0].iter().map(|namespace| api.list(&PODS, namespace).len()).sum::<usize>()
        },
        20,
    );

    let spare = siblings(&api);
    let [free] = names();
    api.make([namespace(&free)]);
    api.await_object(&pleach_core::kind::SERVICE_ACCOUNTS, &free, "default");
    drop(replicas);
    assert_has(&api.create(&pod(&spare[0], "p")).unwrap_err().to_string(), &["failed calling webhook"]);
    api.make([pod(&free, "p"), secret(&spare[0], "not-limited", "")]);
    cluster.reinstall(&["--strict-quotas=false"]).ok();
    eventually(|| api.create(&pod(&spare[0], "p")).is_ok());
}

#[test]
fn replicas_are_replaced_and_certificates_rotated_with_no_request_refused() {
    let cluster = Cluster::installed();
    cluster.reinstall(&["--strict-quotas"]).ok();
    let flags = ["--cert-validity=15s", "--shutdown-delay=1s"];
    let api = cluster.admin();
    let mut replicas = Replicas::start(cluster.pleach(), 2, &flags).unwrap();
    let lease = || api.get(&LEASES, "hnc-system", LEASE)["spec"].clone();
    without_a_refusal(&api, || {
        for rotations in 2..4 {
            let rotated = |log: String| log.matches("serving a new certificate").count() >= rotations;
            eventually(|| replicas.all().any(|replica| rotated(replica.process.log())));
            replicas.add(cluster.pleach(), &flags).unwrap();
            let before = lease();
            let mut leader = replicas.take_leader().unwrap();
            leader.process.signal("TERM").unwrap();
            eventually(|| leader.process.exit_status().unwrap().is_some_and(|status| status.success()));
            assert_has(&leader.process.log(), &["handed the Lease over"]);
            eventually(|| lease()["leaseTransitions"] == before["leaseTransitions"].as_u64().unwrap() + 1);
        }
    });
    api.barrier();
}

#[test]
fn a_leader_that_was_paused_gives_way() {
    let cluster = Cluster::installed();
    let api = cluster.admin();
    let [a, b] = names();
    let mut paused =
        cluster.pleach().start(&["--no-webhooks", "--enable-leader-election"], &Default::default()).unwrap();
    eventually(|| paused.leads());
    let replicas = Replicas::start(cluster.pleach(), 1, &[]).unwrap();
    api.chain(&[&a, &b]);
    // A replica still becomes ready if its flags need other webhook rules than the leader's.
    api.make([namespace("orphan").annotated(PARENT, "gone")]);
    eventually(|| {
        api.get(&VALIDATING_WEBHOOKS, "", pleach_api::webhooks::VALIDATING).to_string().contains("gone")
    });
    let other = ["--no-webhooks", "--enable-leader-election", "--excluded-namespace=gone"];
    drop(cluster.pleach().start(&other, &Default::default()).unwrap());
    paused.process.signal("STOP").unwrap();
    eventually(|| replicas.all().any(|replica| replica.leads()));
    api.make([role(&a, "r")]);
    api.await_object(&ROLES, &b, "r");
    paused.process.signal("CONT").unwrap();
    eventually(|| paused.process.log().contains("no longer writes"));
    api.barrier();
    assert!(!paused.leads() && paused.is_ready());
    assert_eq!(cluster.writes_with(&format!("roles {b}/r")).len(), 1);
}

#[test]
fn a_move_is_guarded_at_once_although_no_replica_writes() {
    let mut cluster = Cluster::running(&[]);
    let api = cluster.admin();
    let [parent, child] = names();
    api.make([namespace(&parent), namespace(&child), role(&child, "mine")]);
    cluster.start(&["--webhooks-only"]);
    api.set_parent(&child, &parent).unwrap();
    denied(api.create(&role(&parent, "mine")), 409, &["would overwrite"]);
    let listed = api.get(&CONFIG_MAPS, "hnc-system", pleach_core::names::MOVES)["data"].to_string();
    assert_has(&listed, &[&format!("{child} {parent}")]);
    cluster.start(&[]);
    eventually(|| api.get(&CONFIG_MAPS, "hnc-system", pleach_core::names::MOVES)["data"].is_null());

    // An admission policy that blocks the list of moves must not block a cluster admin's move.
    api.make(policy("hnc-system", "configmaps", &["CREATE", "UPDATE"], "false", "'no'"));
    eventually(|| api.pleach(&["doctor"]).stdout.contains("may go unchecked"));
    api.set_parent(&child, "default").unwrap();
}
