//! The HNCConfiguration: it exists, and its status says what is in force and what is wrong.

use super::{Decision, Patch};
use crate::conditions::{BAD_CONFIGURATION, Findings};
use crate::index::{Index, View};
use crate::model::{Config, ResourceStatus};
use crate::names;
use crate::types::{Fault, Type};

const OUT_OF_SYNC: (&str, &str) = ("OutOfSync", "Unknown");

pub(super) fn decide(index: &Index, now: &str) -> Decision {
    let Some(config) = index.config() else {
        return Decision::create(Config::empty_object(), "there is none");
    };
    if index.shelves().values().any(|shelf| shelf.view == View::Loading) {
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
    let shelf = index.shelves().get(&found.kind);
    ResourceStatus {
        group: found.kind.group.clone(),
        version: found.kind.version.clone(),
        resource: found.spelled.clone(),
        mode: found.mode.as_str().into(),
        num_propagated_objects: shelf.map(|shelf| shelf.counts[1]),
        num_source_objects: shelf.filter(|_| found.mode.propagates()).map(|shelf| shelf.counts[0]),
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
    for (kind, shelf) in index.shelves() {
        if let View::Lost(why) = &shelf.view {
            found.add(OUT_OF_SYNC, format!("{kind} cannot be watched: {why}"));
        }
    }
    for ((r#type, reason), affected) in index.forest().affected() {
        let subject = if affected.len() == 1 { "namespace is" } else { "namespaces are" };
        let message =
            format!("{} {subject} affected by {reason:?}: {}", affected.len(), names::abridge(affected, 3));
        found.add(("NamespaceCondition", r#type), message);
    }
    found
}
