//! A status, and `pleach doctor`, report what is in force and not what is intended.

use std::time::Duration;

use pleach_api::webhooks::VALIDATING;
use pleach_core::kind::{CLUSTER_POLICIES, KindInfo, POLICIES};

use crate::support::customized::customized;
use crate::support::*;

/// An object with a `Ready` condition, and a change to its spec.
struct Subject {
    kind: &'static KindInfo,
    namespace: String,
    name: String,
    edit: Value,
}

/// Makes an anchor and a policy of each kind, and waits until they are ready.
fn subjects(api: &Api) -> [Subject; 3] {
    let [root, sub, name] = names();
    api.make([namespace(&root).labelled("tier", &*name)]);
    api.subnamespace(&root, &sub);
    let floor = json!({"podSecurity": {"enforce": "baseline"}});
    api.impose(&root, floor.clone(), 2);
    api.impose(
        &format!("*{name}"),
        floor.with("namespaceSelector", json!({"matchLabels": {"tier": name}})),
        2,
    );
    let labelled = json!({"spec": {"labels": pairs(&[("team.example/edited", "yes")])}});
    let stricter = json!({"spec": {"podSecurity": {"enforce": "restricted"}}});
    [
        Subject { kind: &ANCHORS, namespace: root.clone(), name: sub, edit: labelled },
        Subject { kind: &POLICIES, namespace: root, name: "p".into(), edit: stricter.clone() },
        Subject { kind: &CLUSTER_POLICIES, namespace: String::new(), name, edit: stricter },
    ]
}

fn edit_all(api: &Api, subjects: &[Subject]) {
    for Subject { kind, namespace, name, edit } in subjects {
        api.patch(kind, namespace, name, edit.clone()).unwrap();
    }
}

#[test]
fn the_observed_generation_catches_up_and_then_rests() {
    let api = shared();
    let subjects = subjects(&api);
    let stored =
        || subjects.each_ref().map(|subject| api.get(subject.kind, &subject.namespace, &subject.name));
    let is_current = |object: Value| {
        object["status"]["observedGeneration"] == object["metadata"]["generation"]
            && object["status"]["conditions"][0]["status"] == "True"
    };
    eventually_eq(|| stored().map(is_current), [true; 3]);
    edit_all(&api, &subjects);
    eventually_eq(|| stored().map(is_current), [true; 3]);

    // One policy's change reaches the other's status a moment later.
    api.barrier();
    let before = stored();
    api.barrier();
    api.barrier();
    assert_eq!(stored(), before);
    assert_eq!(before.map(is_current), [true; 3]);
}

#[test]
fn kubectl_wait_does_not_pass_on_an_old_status() {
    let managed = r"--managed-namespace-label=team\.example/.*";
    let mut cluster = Cluster::running(&[managed]);
    let api = cluster.admin();
    let subjects = subjects(&api);
    let wait = |cluster: &Cluster, timeout: &str| {
        subjects.each_ref().map(|Subject { kind, namespace, name, .. }| {
            let ran = cluster.kubectl(&format!(
                "wait --for=condition=Ready --timeout={timeout} {}/{name} --namespace={namespace}",
                kind.resource
            ));
            assert!(ran.code == Some(0) || ran.stderr.contains("timed out"), "{ran:?}");
            ran.code == Some(0)
        })
    };
    assert_eq!(wait(&cluster, "60s"), [true; 3]);

    cluster.start(&[managed, "--webhooks-only"]);
    edit_all(&api, &subjects);
    assert_eq!(wait(&cluster, "2s"), [false; 3], "kubectl wait passed on an old status");
    cluster.start(&[managed]);
    assert_eq!(wait(&cluster, "60s"), [true; 3]);

    // Without the webhooks a policy is not enforced, and its status must say so.
    api.delete(&VALIDATING_WEBHOOKS, "", VALIDATING).unwrap();
    eventually(|| api.policy_status(&subjects[1].namespace)["shortfalls"].to_string().contains(VALIDATING));
    assert_eq!(wait(&cluster, "1s")[1..], [false; 2]);
}

/// Returns whether `pleach doctor` exits with 1, and reports a fault that has all of `fragments`.
fn has_fault(api: &Api, fragments: &[&str]) -> bool {
    let ran = api.pleach(&["doctor"]);
    let is_about = |line: &str| line.starts_with("FAULT") && fragments.iter().all(|part| line.contains(part));
    ran.code == Some(1) && ran.stdout.lines().any(is_about)
}

#[test]
fn a_branch_over_its_limit_falls_short_and_is_a_fault() {
    let api = customized();
    let [root, first, second] = names();
    api.chain(&[&root]);
    api.subnamespace(&root, &first);
    api.subnamespace(&root, &second);
    api.impose(&root, json!({"subnamespaces": {"max": 2}}), 3);
    let limit = |max: u32| api.patch(&POLICIES, &root, "p", json!({"spec": {"subnamespaces": {"max": max}}}));
    let title = format!("{root}/p");
    let state = || (api.policy_status(&root)["conditions"][0]["reason"].clone(), has_fault(&api, &[&title]));

    limit(1).unwrap();
    eventually_eq(state, (json!("FallsShort"), true));
    limit(2).unwrap();
    eventually_eq(state, (json!("Ok"), false));
}

#[test]
fn a_revocation_that_fails_for_a_minute_is_a_fault() {
    let api = customized();
    let [root, child, leaver] = names();
    api.chain(&[&root, &child]);
    api.make([binding(&root, "revoked", "edit", &leaver)]);
    api.await_object(&ROLE_BINDINGS, &child, "revoked");
    // The policy refuses creation too, so that a dry run can show when it has taken effect.
    let blocked = policy(&child, "rolebindings", &["CREATE", "DELETE"], "false", "'no changes today'");
    api.make(blocked.clone());
    eventually(|| api.try_out(&binding(&child, "probe", "view", &leaver)).is_err());
    eventually_eq(|| api.pleach(&["doctor"]).code, Some(0));

    api.delete(&ROLE_BINDINGS, &root, "revoked").unwrap();
    // The one-minute threshold is under test, so this has to be a fixed wait.
    std::thread::sleep(Duration::from_secs(60));
    assert!(api.has(&ROLE_BINDINGS, &child, "revoked"));
    eventually(|| has_fault(&api, &["RoleBinding", &child, "revoked"]));

    api.remove(&blocked[1]).unwrap();
    api.await_gone(&ROLE_BINDINGS, &child, "revoked");
    eventually_eq(|| api.pleach(&["doctor"]).code, Some(0));
}
