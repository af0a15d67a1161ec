//! Creates the HNCConfiguration, and reports the effective configuration and its problems in the status.

use super::{Decision, Patch};
use crate::conditions::{BAD_CONFIGURATION, Cause, Findings};
use crate::index::{Index, Key, SyncState};
use crate::model::{Config, ResourceStatus};
use crate::names;
use crate::types::{Fault, Type};

const OUT_OF_SYNC: (&str, &str) = ("OutOfSync", "Unknown");
pub const WRITES_FAILING: Cause = ("OutOfSync", "WritesFailing");

/// How many seconds the write of a restriction or a revocation may fail before the failure is reported.
const REPORT_AFTER_SECONDS: i64 = 60;

/// Reports the failed watches that keep the tree from syncing.
pub(super) fn while_unsynced(index: &Index, now: &str) -> Decision {
    let Some(config) = index.config().filter(|_| !index.is_uninstalling() && !index.lost_kinds().is_empty())
    else {
        return Decision::nothing("the tree is not known whole");
    };
    let mut found = Findings::default();
    add_lost_kinds(index, &mut found);
    let mut conditions = config.status.conditions.clone();
    conditions.retain(|condition| (&*condition.r#type, &*condition.reason) != OUT_OF_SYNC);
    conditions.extend(found.into_conditions(&config.status.conditions, now));
    let mut patch = Patch::of(&config.meta);
    patch.set(["status", "conditions"], &config.status.conditions, &conditions);
    patch.decide("a watch has failed")
}

fn add_lost_kinds(index: &Index, found: &mut Findings) {
    for (kind, why) in index.lost_kinds() {
        found.add(OUT_OF_SYNC, format!("{kind} cannot be watched: {why}"));
    }
}

/// Returns whether writing `key` imposes or revokes something.
fn imposes_or_revokes(index: &Index, key: &Key) -> bool {
    match key {
        Key::Object(object) => object.kind.restricts() || index.entry(object).is_some(),
        Key::Namespace(name) => index.forest().namespace(name).is_some(),
        Key::GeneratedQuota(_) | Key::Boundary(_) => true,
        _ => false,
    }
}

fn add_failing_writes(index: &Index, found: &mut Findings) {
    let stuck = index
        .history
        .stuck_since(index.tenancy().now - REPORT_AFTER_SECONDS)
        .filter(|key| imposes_or_revokes(index, key));
    let mut stuck = Vec::from_iter(stuck);
    stuck.sort();
    let describe = |key: &&Key| format!("{key} ({})", index.failure(key).unwrap_or("it keeps being changed"));
    if !stuck.is_empty() {
        let described = names::abridge(&Vec::from_iter(stuck.iter().map(describe)), 5);
        found.add(
            WRITES_FAILING,
            format!("These could not be written or removed for over a minute: {described}"),
        );
    }
}

pub(super) fn decide(index: &Index, now: &str) -> Decision {
    let Some(config) = index.config() else {
        return Decision::create(Config::empty_object(), "there is none");
    };
    if index.stores().values().any(|store| store.sync_state == SyncState::Loading) {
        return Decision::nothing("a kind is still being listed");
    }
    let mut resources: Vec<_> =
        index.types().valid.iter().map(|found| resource_status(index, found)).collect();
    resources.sort_by(|a, b| (&a.group, &a.resource).cmp(&(&b.group, &b.resource)));
    let conditions = findings(index).into_conditions(&config.status.conditions, now);

    let mut patch = Patch::of(&config.meta);
    patch.set(["status", "resources"], &config.status.resources, &resources);
    patch.set(["status", "conditions"], &config.status.conditions, &conditions);
    patch.decide("its status is out of date")
}

fn resource_status(index: &Index, found: &Type) -> ResourceStatus {
    let store = index.stores().get(&found.kind);
    ResourceStatus {
        group: found.kind.group.clone(),
        version: found.kind.version.clone(),
        resource: found.spelled.clone(),
        mode: found.mode.as_str().into(),
        num_propagated_objects: store.map(|store| store.counts[1]),
        num_source_objects: store.filter(|_| found.mode.propagates()).map(|store| store.counts[0]),
    }
}

fn findings(index: &Index) -> Findings {
    let mut found = Findings::default();
    for bad in &index.types().bad {
        let cause = match bad.fault {
            Fault::NotFound => (BAD_CONFIGURATION, "ResourceNotFound"),
            Fault::NotNamespaced => (BAD_CONFIGURATION, "ResourceNotNamespaced"),
            Fault::Enforced | Fault::Duplicate => (BAD_CONFIGURATION, "MultipleConfigurationsForType"),
            Fault::Unusable => (BAD_CONFIGURATION, "Unknown"),
            Fault::Undiscovered => OUT_OF_SYNC,
        };
        found.add(cause, bad.message.clone());
    }
    add_lost_kinds(index, &mut found);
    add_failing_writes(index, &mut found);
    for ((r#type, reason), affected) in index.forest().affected() {
        let subject = if affected.len() == 1 { "namespace is" } else { "namespaces are" };
        let message =
            format!("{} {subject} affected by {reason:?}: {}", affected.len(), names::abridge(affected, 3));
        found.add(("NamespaceCondition", r#type), message);
    }
    found
}
