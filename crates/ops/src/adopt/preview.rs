//! Previews what the manager will do to users' objects when it starts, using the manager's own rules.

use std::collections::BTreeSet;

use pleach_core::decide::{Action, decide};
use pleach_core::index::{Index, Key};
use pleach_core::{Name, names};

/// The kinds of write, with the most destructive first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Overwrite,
    Delete,
    Update,
    Create,
}

fn effect(key: &Key, action: &Action) -> Option<Effect> {
    match (key, action) {
        (Key::Hierarchy(_) | Key::Anchor { .. } | Key::Quota(_) | Key::Policy(_) | Key::Config, _) => None,
        (_, Action::Nothing | Action::Warn(_)) => None,
        (_, Action::Solve(write)) => effect(key, &write.action(&write.input.solve())),
        (_, Action::Delete(_)) => Some(Effect::Delete),
        (_, Action::Create(_)) => Some(Effect::Create),
        (_, Action::Copy(write)) if write.replaces.as_ref().is_some_and(|old| old.original) => {
            Some(Effect::Overwrite)
        }
        (_, Action::Copy(write)) => {
            Some(if write.replaces.is_some() { Effect::Update } else { Effect::Create })
        }
        (Key::Namespace(_), Action::Patch(write)) => {
            let metadata = &write.body["metadata"];
            let mut labels = metadata["labels"].as_object().into_iter().flatten();
            let bookkeeping = [names::HAS_CHILDREN, names::INCLUDED];
            let more = labels.any(|(key, _)| !bookkeeping.contains(&key.as_str()));
            (more || metadata["annotations"].is_object()).then_some(Effect::Update)
        }
        (_, Action::Patch(_)) => Some(Effect::Update),
    }
}

pub struct Preview {
    /// The namespaces that the manager leaves alone, because they are halted.
    pub halted: Vec<Name>,
    /// The reason for each entry of the configuration that is skipped.
    pub skipped: Vec<String>,
    /// Each write, with its object and its reason.
    pub changes: BTreeSet<(Effect, Key, String)>,
}

impl Preview {
    pub(super) fn of(index: &Index) -> Self {
        let forest = index.forest();
        let halted = forest.names().filter(|name| forest.lineage(name).halt.is_some()).cloned().collect();
        let skipped = index.types().bad.iter().map(|bad| bad.message.to_string()).collect();
        let mut changes = BTreeSet::new();
        for key in BTreeSet::from_iter(index.everything()) {
            let decision = decide(index, &key, "");
            if let Some(effect) = effect(&key, &decision.action) {
                changes.insert((effect, key, decision.reason.to_string()));
            }
        }
        Self { halted, skipped, changes }
    }
}
