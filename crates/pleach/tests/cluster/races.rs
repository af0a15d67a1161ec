//! Requests that overlap, or follow each other closely. None may lose a namespace, or free one from its tree.

use std::sync::Barrier;
use std::thread;

use pleach_core::kind::{PODS, SERVICE_ACCOUNTS};
use pleach_core::names::{ANCHOR_FINALIZER, FENCED, MOVE};

use crate::support::slow::SlowWebhook;
use crate::support::team::*;
use crate::support::tenancy::*;
use crate::support::*;

/// Sends one request for each input at the same moment, each from a client of its own.
fn simultaneously<T: Sync>(team: &Team, inputs: &[T], send: impl Fn(&Api, &T) -> Reply + Sync) -> Vec<Reply> {
    let start = Barrier::new(inputs.len());
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for input in inputs {
            let tenant = team.api.user(&team.user);
            let start = &start;
            let send = &send;
            threads.push(scope.spawn(move || {
                start.wait();
                send(&tenant, input)
            }));
        }
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn without_finalizers() -> Value {
    json!({"metadata": {"finalizers": null}})
}

/// Moves a subnamespace below its empty sibling, and deletes that sibling's anchor during the move.
fn move_and_delete_the_target(is_deletion_slow: bool) {
    let team = Team::new(shared(), "admin");
    let [shop, empty] = names();
    let Team { api, tenant, name: org, .. } = &team;
    team.subnamespace(org, &shop);
    team.subnamespace(org, &empty);
    tenant.make([config_map(&shop, "data")]);
    let uids = || {
        [api.get(&NAMESPACES, "", &shop), api.get(&CONFIG_MAPS, &shop, "data")]
            .map(|object| object["metadata"]["uid"].clone())
    };
    let before = uids();
    let slow = SlowWebhook::start(api, "UPDATE", &NAMESPACES, &[&shop]);
    let _slow_deletion = is_deletion_slow.then(|| SlowWebhook::start(api, "DELETE", &NAMESPACES, &[&empty]));
    let calls = slow.calls();

    // This is the only write of `pleach move`. The deletion follows while the manager's write is in flight.
    tenant.patch(&HIERARCHIES, &shop, "hierarchy", annotation(MOVE, format!("{org}/{empty}"))).unwrap();
    eventually(|| slow.calls() > calls);
    let deletion = tenant.delete(&ANCHORS, org, &empty);
    if deletion.is_ok() {
        api.await_gone(&ANCHORS, org, &empty);
    }
    assert!(api.is_active(&shop), "the namespace that moved was deleted");
    assert!(api.is_active(&empty), "the namespace that moved has lost its parent");
    refused(deletion, 403, &["denied the request"]);

    api.await_ancestry(&[&shop, &empty, org, &team.platform]);
    eventually_eq(|| api.anchor_state(&empty, &shop), ["Ok", "Ok"]);
    api.await_gone(&ANCHORS, org, &shop);
    assert!(api.is_active(&shop) && api.is_active(&empty));
    assert_eq!(uids(), before);
}

#[test]
fn a_namespace_that_moves_is_not_deleted_with_its_new_parent() {
    move_and_delete_the_target(true);
}

#[test]
fn a_namespace_that_moves_does_not_arrive_below_a_deleted_parent() {
    move_and_delete_the_target(false);
}

#[test]
fn a_cascade_ends_though_its_consent_is_withdrawn() {
    let mut doomed = Vec::new();
    // The branches are deleted concurrently, because each level takes Kubernetes five seconds.
    for withdrawal in ["at-once", "once-begun", "by-editing", "by-deleting"] {
        let team = Team::new(shared(), "admin");
        let Team { api, tenant, name: top, .. } = &team;
        let [mid, keep, leaf] = ["mid", "keep", "leaf"].map(|level| format!("{top}-{withdrawal}-{level}"));
        for (parent, child) in [(top, &mid), (&mid, &keep), (&keep, &leaf)] {
            team.subnamespace(parent, child);
        }
        let consenting = if withdrawal.starts_with("by-") { &mid } else { top };
        team.set_cascading(consenting, true).unwrap();
        tenant.delete(&ANCHORS, top, &mid).unwrap();
        if withdrawal != "at-once" {
            eventually(|| !api.is_active(&mid));
        }
        // It makes no difference whether these are admitted.
        if withdrawal == "by-deleting" {
            let _ = tenant.delete(&HIERARCHIES, &mid, "hierarchy");
            let _ = tenant.patch(&HIERARCHIES, &mid, "hierarchy", without_finalizers());
        } else {
            let _ = team.set_cascading(consenting, false);
        }
        doomed.extend([mid, keep, leaf]);
    }
    let api = shared();
    eventually_eq(|| Vec::from_iter(doomed.iter().filter(|name| api.is_active(name)).cloned()), [""; 0]);
    for name in &doomed {
        api.await_gone(&NAMESPACES, "", name);
    }
}

#[test]
fn an_anchor_keeps_its_finalizer_and_takes_its_namespace_with_it() {
    let team = Team::new(shared(), "edit");
    let [sub] = names();
    team.subnamespace(&team.name, &sub);
    let patched = team.tenant.patch(&ANCHORS, &team.name, &sub, without_finalizers()).unwrap();
    team.tenant.delete(&ANCHORS, &team.name, &sub).unwrap();
    assert_eq!(patched["metadata"]["finalizers"], json!([ANCHOR_FINALIZER]));
    team.api.await_gone(&NAMESPACES, "", &sub);
}

#[test]
fn only_a_cluster_admin_releases_an_anchor_that_is_being_deleted() {
    let team = Team::new(shared(), "edit");
    let [sub] = names();
    team.subnamespace(&team.name, &sub);
    team.tenant.make([config_map(&sub, "slow").finalized()]);
    team.tenant.delete(&ANCHORS, &team.name, &sub).unwrap();
    refused(
        team.tenant.patch(&ANCHORS, &team.name, &sub, without_finalizers()),
        403,
        &["denied the request"],
    );

    eventually(|| !team.api.is_active(&sub));
    team.api.patch(&ANCHORS, &team.name, &sub, without_finalizers()).unwrap();
    team.api.await_gone(&ANCHORS, &team.name, &sub);
    team.api.patch(&CONFIG_MAPS, &sub, "slow", without_finalizers()).unwrap();
}

#[test]
fn only_a_cluster_admin_puts_an_anchor_in_conflict() {
    let team = Team::new(shared(), "edit");
    let [sub] = names();
    team.subnamespace(&team.name, &sub);
    let conflict = json!({"status": {"status": "Conflict"}});
    refused(team.tenant.patch(&ANCHORS, &team.name, &sub, conflict.clone()), 403, &["denied the request"]);
    team.api.patch(&ANCHORS, &team.name, &sub, conflict).unwrap();
}

#[test]
fn only_a_cluster_admin_makes_an_unready_anchor_ready() {
    let team = Team::new(shared(), "edit");
    let [sub] = names();
    let Team { api, tenant, name: top, .. } = &team;
    let blocked = policy(&sub, "secrets", &["CREATE"], "false", "'no secrets today'");
    let probe = policy(top, "configmaps", &["CREATE"], "object.metadata.name != 'probe'", "'probe'");
    // The two policies take effect together, and only the second can be probed before the subnamespace
    // exists.
    api.make(blocked.clone().into_iter().chain(probe).chain([secret(top, "inherited", "")]));
    eventually(|| api.try_out(&config_map(top, "probe")).is_err());
    tenant.make([anchor(top, &sub)]);
    eventually_eq(|| api.anchor_state(top, &sub), ["Ok", "CannotPropagate"]);

    let mut ready = api.get(&ANCHORS, top, &sub)["status"]["conditions"][0].take();
    ready["status"] = json!("True");
    ready["reason"] = json!("Ok");
    let forged = json!({"status": {"conditions": [ready]}});
    refused(tenant.patch(&ANCHORS, top, &sub, forged.clone()), 403, &["denied the request"]);
    api.patch(&ANCHORS, top, &sub, forged).unwrap();
    api.remove(&blocked[1]).unwrap();
}

#[test]
fn simultaneous_anchors_fill_a_branch_exactly() {
    let team = Team::new(shared(), "edit");
    let [left, right] = names();
    let Team { api, tenant, .. } = &team;
    team.full_child(&left);
    team.full_child(&right);
    api.impose(&team.platform, json!({"subnamespaces": {"max": 5}}), 4);
    let wanted = Vec::from_iter(
        [&left, &right]
            .iter()
            .flat_map(|parent| (0..6).map(move |number| anchor(parent, &format!("{parent}-{number}")))),
    );
    let slow = SlowWebhook::start(api, "CREATE", &ANCHORS, &[&left, &right]);
    let replies = simultaneously(&team, &wanted, Api::create);
    drop(slow);

    let (admitted, others): (Vec<_>, Vec<_>) = replies.into_iter().partition(Result::is_ok);
    assert_eq!(admitted.len(), 5, "{others:?}");
    for reply in others {
        refused(reply, 403, &["at most 5 subnamespaces"]);
    }

    let first = &admitted[0].as_ref().unwrap()["metadata"];
    let parent = text(&first["namespace"]);
    let name = text(&first["name"]);
    eventually_eq(|| api.anchor_state(parent, name), ["Ok", "Ok"]);
    tenant.delete(&ANCHORS, parent, name).unwrap();
    api.await_gone(&ANCHORS, parent, name);
    eventually(|| tenant.create(&anchor(&left, &format!("{left}-fits"))).is_ok());
    refused(tenant.create(&anchor(&right, &format!("{right}-over"))), 403, &["at most 5 subnamespaces"]);
}

#[test]
fn a_full_namespace_cannot_bring_subnamespaces_past_the_limit() {
    let team = Team::new(shared(), "admin");
    let [own, outsider, first, second] = names();
    let Team { api, tenant, .. } = &team;
    team.subnamespace(&team.name, &own);
    api.impose(&team.platform, json!({"subnamespaces": {"max": 2}}), 3);
    api.chain(&[&outsider]);
    api.grant(&outsider, "admin", &team.user);
    team.subnamespace(&outsider, &first);
    team.subnamespace(&first, &second);
    refused(tenant.set_parent(&outsider, &team.name), 403, &["at most 2 subnamespaces"]);

    let raised = json!({"spec": {"subnamespaces": {"max": 3}}});
    api.patch(&pleach_core::kind::POLICIES, &team.platform, "p", raised).unwrap();
    eventually(|| tenant.set_parent(&outsider, &team.name).is_ok());
}

#[test]
fn two_simultaneous_moves_close_no_cycle() {
    let team = Team::new(shared(), "admin");
    let [a, b] = names();
    team.full_child(&a);
    team.full_child(&b);
    let slow = SlowWebhook::start(&team.api, "UPDATE", &HIERARCHIES, &[&a, &b]);
    let moves = [(&a, &b), (&b, &a)];
    let replies = simultaneously(&team, &moves, |tenant, (child, parent)| {
        tenant.patch(&HIERARCHIES, child, "hierarchy", json!({"spec": {"parent": parent}}))
    });
    drop(slow);

    let errors = Vec::from_iter(replies.iter().filter_map(|reply| reply.as_ref().err()));
    assert_eq!(errors.len(), 1, "exactly one move must be refused: {errors:?}");
    assert_has(&errors[0].to_string(), &["denied the request"]);
    let (child, parent) = moves[usize::from(replies[0].is_err())];
    team.api.await_ancestry(&[child, parent, &team.name, &team.platform]);
}

/// Has the tenant move a full child below a subnamespace and allow a cascade. Returns both, the child last.
fn full_child_below_a_subnamespace(team: &Team) -> [String; 2] {
    let [sub, full] = names();
    team.subnamespace(&team.name, &sub);
    team.full_child(&full);
    team.tenant.set_parent(&full, &sub).unwrap();
    team.api.await_ancestry(&[&full, &sub, &team.name, &team.platform]);
    team.set_cascading(&team.name, true).unwrap();
    [sub, full]
}

#[test]
fn only_an_admin_of_the_root_orphans_a_full_child() {
    let team = Team::new(shared(), "admin");
    let [owner] = names();
    let [sub, full] = full_child_below_a_subnamespace(&team);
    lacks_right(team.tenant.delete(&ANCHORS, &team.name, &sub));

    team.api.grant(&team.platform, "admin", &owner);
    eventually(|| team.api.may(&owner, "delete", "hnc.x-k8s.io", "subnamespaceanchors", &team.name));
    team.api.user(&owner).delete(&ANCHORS, &team.name, &sub).unwrap();
    team.api.await_conditions(&full, &["ParentMissing"]);
}

#[test]
fn the_garbage_collector_orphans_no_full_child() {
    let team = Team::new(shared(), "admin");
    let [witness] = names();
    let Team { api, tenant, name: top, .. } = &team;
    let [sub, full] = full_child_below_a_subnamespace(&team);
    team.subnamespace(top, &witness);
    let owner = tenant.create(&config_map(top, "owner")).unwrap();
    let reference =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]});
    for name in [&sub, &witness] {
        tenant.patch(&ANCHORS, top, name, json!({"metadata": {"ownerReferences": [reference]}})).unwrap();
    }
    tenant.remove(&owner).unwrap();

    // The garbage collector tries both anchors together, and is allowed to delete the leaf.
    eventually(|| !api.is_active(&witness));
    api.barrier();
    assert!(api.is_active(&sub), "the garbage collector deleted the parent of a full child");
    assert!(api.get(&ANCHORS, top, &sub)["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(api.ancestry(&full), [&*full, &sub, top, &team.platform]);
    api.patch(&ANCHORS, top, &sub, json!({"metadata": {"ownerReferences": null}})).unwrap();
}

#[test]
fn a_move_that_is_admitted_and_then_refused_holds_nothing_up_for_long() {
    let team = Team::new(shared(), "admin");
    let [mover, target] = names();
    let Team { api, tenant, name: top, .. } = &team;
    team.full_child(&mover);
    team.subnamespace(top, &target);
    // The API server asks every validating webhook, so ours admits the move although this one refuses it.
    let refusing = SlowWebhook::refusing(api, "UPDATE", &HIERARCHIES, &[&mover]);
    refused(tenant.set_parent(&mover, &target), 500, &["slow.example.com"]);
    drop(refusing);

    eventually(|| tenant.delete(&ANCHORS, top, &target).is_ok());
    api.await_gone(&NAMESPACES, "", &target);
    assert_eq!(api.ancestry(&mover), [&*mover, top, &team.platform]);
    assert!(api.get(&HIERARCHIES, &mover, "hierarchy")["metadata"]["labels"][FENCED].is_null());
}

#[test]
fn no_subnamespace_is_made_below_a_deletion_that_is_under_way() {
    let team = Team::new(shared(), "edit");
    let [leaf, late] = names();
    let Team { api, tenant, name: top, .. } = &team;
    team.subnamespace(top, &leaf);
    let slow = SlowWebhook::start(api, "DELETE", &NAMESPACES, &[&leaf]);
    tenant.delete(&ANCHORS, top, &leaf).unwrap();
    // It makes no difference whether the namespace is terminating by the time that this arrives.
    let _ = tenant.create(&anchor(&leaf, &late));
    eventually(|| !api.is_active(&leaf));
    drop(slow);
    api.await_gone(&ANCHORS, top, &leaf);
    assert!(!api.has(&NAMESPACES, "", &leaf) && !api.has(&NAMESPACES, "", &late));
}

#[test]
fn only_a_cluster_admin_names_a_terminating_parent() {
    let team = Team::new(shared(), "admin");
    let [going, full] = names();
    team.subnamespace(&team.name, &going);
    team.full_child(&full);
    team.tenant.make([config_map(&going, "slow").finalized()]);
    let tenant = team.api.tenant_of(&team.name);
    team.tenant.delete(&ANCHORS, &team.name, &going).unwrap();
    eventually(|| !team.api.is_active(&going));
    lacks_right(tenant.edit_namespace(&full, annotation(PARENT, &*going)));
    team.api.patch(&CONFIG_MAPS, &going, "slow", without_finalizers()).unwrap();
}

#[test]
fn a_pod_that_is_held_stops_neither_a_cascade_nor_a_revocation() {
    let team = Team::new(shared(), "admin");
    let [mid, leaf, leaver] = names();
    let Team { api, tenant, platform, name: top, .. } = &team;
    api.make([binding(platform, "access", "edit", &leaver)]);
    team.subnamespace(top, &mid);
    team.subnamespace(&mid, &leaf);
    api.await_object(&SERVICE_ACCOUNTS, &mid, "default");
    tenant.make([pod(&mid, "held").finalized()]);
    team.set_cascading(top, true).unwrap();
    tenant.delete(&ANCHORS, top, &mid).unwrap();
    eventually(|| !api.is_active(&leaf));

    // Kubernetes leaves all else in the namespace until the pod is gone.
    assert!(api.has(&ROLE_BINDINGS, &mid, "access"));
    lacks_right(tenant.delete(&HIERARCHIES, &mid, "hierarchy"));
    api.delete(&ROLE_BINDINGS, platform, "access").unwrap();
    api.await_gone(&ROLE_BINDINGS, &mid, "access");
    tenant.patch(&PODS, &mid, "held", without_finalizers()).unwrap();
    api.await_gone(&ANCHORS, top, &mid);
}

#[test]
fn a_move_that_cannot_be_made_gives_way_to_the_platforms_change() {
    let team = Team::new(shared(), "admin");
    let [mover, target, elsewhere] = names();
    let Team { api, tenant, platform, name: top, .. } = &team;
    api.chain(&[platform, &elsewhere]);
    team.subnamespace(top, &mover);
    team.subnamespace(top, &target);
    let blocked = policy(&target, "subnamespaceanchors", &["CREATE"], "false", "'no anchors today'");
    api.make(blocked.clone());
    eventually(|| api.try_out(&anchor(&target, &format!("{target}-probe"))).is_err());
    tenant.patch(&HIERARCHIES, &mover, "hierarchy", annotation(MOVE, format!("{top}/{target}"))).unwrap();

    api.set_parent(top, &elsewhere).unwrap();
    api.await_ancestry(&[&mover, top, &elsewhere, platform]);
    api.remove(&blocked[1]).unwrap();
}

#[test]
fn an_annotation_makes_no_subnamespace_past_the_limit() {
    let team = Team::new(shared(), "admin");
    let [own, full] = names();
    team.subnamespace(&team.name, &own);
    team.full_child(&full);
    team.api.impose(&team.name, json!({"subnamespaces": {"max": 1}}), 3);
    let adopted =
        team.api.tenant_of(&team.name).edit_namespace(&full, annotation(SUBNAMESPACE_OF, &*team.name));
    refused(adopted, 403, &["at most 1 subnamespaces"]);
}
