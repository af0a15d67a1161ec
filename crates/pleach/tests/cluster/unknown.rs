//! What the manager cannot read, store or fit into a boundary loosens nothing, and is reported.

use pleach_core::kind::NETWORK_POLICIES;
use pleach_core::names::IN_FORCE;

use crate::support::tenancy::*;
use crate::support::*;

const BOUNDARY: &str = "pleach-boundary";

fn every_guard() -> Value {
    json!({
        "podSecurity": {"enforce": "baseline"},
        "network": {"isolate": "Subtree"},
        "workloads": {"runAsUser": 65534},
    })
}

fn reason(api: &Api, namespace: &str) -> String {
    text(&api.policy_status(namespace)["conditions"][0]["reason"]).into()
}

fn record(api: &Api, name: &str) -> Value {
    api.get(&NAMESPACES, "", name)["metadata"]["annotations"][IN_FORCE].take()
}

/// Returns the labels and the boundary that policies have given a namespace.
fn guards(api: &Api, name: &str) -> Value {
    let labels = api.labels(name);
    let boundary = api.get(&NETWORK_POLICIES, name, BOUNDARY);
    let keys = [ENFORCE, "pleach.dev/tenancy", "pleach.dev/isolated", "pleach.dev/workloads"];
    json!({
        "labels": keys.map(|key| &labels[key]),
        "boundary": [boundary["metadata"]["uid"], boundary["metadata"]["generation"]],
    })
}

/// Deletes `root`, and waits until it is gone with its policy.
fn orphan_children_of(api: &Api, root: &str) {
    api.delete(&NAMESPACES, "", root).unwrap();
    api.await_gone(&NAMESPACES, "", root);
}

#[track_caller]
fn assert_admission_holds(api: &Api, name: &str) {
    let wide = network_policy(name, "wide", json!({"ingress": [{}]}));
    for reply in [api.edit_namespace(name, label(ENFORCE, "privileged")), api.try_out(&wide)] {
        assert_has(&reply.expect_err("a loosening was admitted").to_string(), &["denied the request"]);
    }
}

#[test]
fn an_orphan_whose_record_is_unreadable_keeps_its_guards() {
    let api = shared();
    let [root, newer, garbled] = names();
    api.chain(&[&root, &newer]);
    api.chain(&[&root, &garbled]);
    api.impose(&root, every_guard(), 3);
    orphan_children_of(&api, &root);
    let orphans = [&newer, &garbled];
    let before = orphans.map(|name| guards(&api, name));
    assert!(before.iter().all(|held| !held.to_string().contains("null")), "{before:?}");

    let mut extended: Value = serde_json::from_str(text(&record(&api, &newer))).unwrap();
    extended["workloads"]["fromALaterRelease"] = json!(true);
    let records = [extended.to_string(), "not a record".into()];
    for (name, written) in orphans.iter().zip(&records) {
        api.unchecked().edit_namespace(name, annotation(IN_FORCE, &**written)).unwrap();
    }
    api.barrier();
    assert_eq!(orphans.map(|name| guards(&api, name)), before);
    assert_eq!(orphans.map(|name| record(&api, name)), records.map(Value::from));
    for name in orphans {
        assert_admission_holds(&api, name);
    }
}

/// Puts a child whose annotations have no room for a record under a policy. Returns the root and the child.
fn child_without_room(api: &Api) -> [String; 2] {
    let [root, full] = names();
    api.chain(&[&root, &full]);
    api.edit_namespace(&full, annotation("padding", "x".repeat((256 << 10) - 30))).unwrap();
    api.make([tenancy(&root, every_guard())]);
    eventually(|| !guards(api, &full).to_string().contains("null"));
    assert_eq!(record(api, &full), Value::Null);
    [root, full]
}

#[test]
fn a_policy_whose_record_cannot_be_stored_falls_short() {
    let api = shared();
    let [root, full] = child_without_room(&api);
    eventually_eq(|| reason(&api, &root), "FallsShort");
    assert_has(&api.policy_status(&root)["shortfalls"].to_string(), &[&full]);

    api.edit_namespace(&full, annotation("padding", Value::Null)).unwrap();
    eventually_eq(|| reason(&api, &root), "Ok");
    assert!(record(&api, &full).is_string());
}

#[test]
fn an_orphan_whose_record_was_never_stored_keeps_its_guards() {
    let api = shared();
    let [root, full] = child_without_room(&api);
    let before = guards(&api, &full);
    orphan_children_of(&api, &root);
    api.await_conditions(&full, &["ParentMissing"]);
    api.barrier();
    assert_eq!(guards(&api, &full), before);
    assert_admission_holds(&api, &full);
}

/// Nests two boundaries of `count` peers each, so that every peer of one intersects every peer of the other.
/// Returns the two namespaces, and the peers of the inner one's egress rules.
fn nested_boundaries(api: &Api, count: usize) -> ([String; 2], Vec<String>) {
    let [outer, inner] = names();
    let spec = |prefix: &str| {
        let peer =
            |number| json!({"namespaceSelector": {"matchLabels": {format!("{prefix}-{number}"): "yes"}}});
        json!({"network": {"isolate": "Subtree", "allowTo": [{"to": Vec::from_iter((0..count).map(peer))}]}})
    };
    api.chain(&[&outer, &inner]);
    api.impose(&outer, spec("outer"), 2);
    api.make([tenancy(&inner, spec("inner"))]);
    let egress = || api.get(&NETWORK_POLICIES, &inner, BOUNDARY)["spec"]["egress"].take();
    eventually(|| egress().to_string().contains(&tree_label(&inner)));
    let peers = items(&egress()).iter().flat_map(|rule| items(&rule["to"])).map(Value::to_string).collect();
    ([outer, inner], peers)
}

#[track_caller]
fn assert_dns_and_internet_are_open(peers: &[String]) {
    let needed = ["kube-dns", "169.254.20.10/32", "0.0.0.0/0", "2000::/3"];
    let closed =
        Vec::from_iter(needed.into_iter().filter(|name| !peers.iter().any(|peer| peer.contains(name))));
    assert_eq!(closed, [""; 0], "the boundary cuts these off");
}

#[test]
fn nested_boundaries_of_16_peers_keep_every_opening() {
    let api = shared();
    let (holders, peers) = nested_boundaries(&api, 16);
    assert_dns_and_internet_are_open(&peers);
    assert_eq!(peers.iter().filter(|peer| peer.contains("outer-") && peer.contains("inner-")).count(), 256);
    eventually_eq(|| holders.each_ref().map(|name| reason(&api, name)), ["Ok"; 2]);
}

#[test]
fn nested_boundaries_of_64_peers_keep_dns_and_the_internet_and_fall_short() {
    let api = shared();
    let (holders, peers) = nested_boundaries(&api, 64);
    assert_dns_and_internet_are_open(&peers);
    eventually_eq(|| holders.each_ref().map(|name| reason(&api, name)), ["FallsShort"; 2]);
    // Other tests read the whole cluster, and need not pay for a boundary of this size.
    api.remove(&tenancy(&holders[1], json!({}))).unwrap();
}
