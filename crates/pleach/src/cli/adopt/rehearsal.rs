//! What the manager will do to users' objects when it starts, from its own rules.

use std::collections::BTreeSet;

use pleach_core::decide::{Action, decide};
use pleach_core::index::{Index, Key};
use pleach_core::names;

use crate::cli::ask::say;

const SHOWN: usize = 30;

/// The gravest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    Overwrite,
    Delete,
    Update,
    Create,
}

fn effect(key: &Key, action: &Action) -> Option<Effect> {
    match (key, action) {
        (Key::Hierarchy(_) | Key::Anchor { .. } | Key::Quota(_) | Key::Policy(_) | Key::Config, _) => None,
        (_, Action::Nothing | Action::Warn(_)) => None,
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

pub fn report(index: &Index) {
    let halted = index.forest().names().filter(|name| index.forest().lineage(name).halt.is_some());
    let halted: Vec<_> = halted.cloned().collect();
    if !halted.is_empty() {
        say(format!("These namespaces are halted, and stay as they are: {}.", names::abridge(&halted, 10)));
    }
    index
        .types()
        .bad
        .iter()
        .for_each(|bad| say(format!("An entry of the configuration is skipped: {}.", bad.message)));

    let mut changes = BTreeSet::new();
    for key in BTreeSet::from_iter(index.everything()) {
        let decision = decide(index, &key, "");
        changes.extend(effect(&key, &decision.action).map(|effect| (effect, key, decision.reason)));
    }
    if changes.is_empty() {
        return say("The manager will then change no copy and no generated quota.");
    }
    say("The manager will then put right what HNC has not:");
    for (effect, key, reason) in changes.iter().take(SHOWN) {
        let verb = match effect {
            Effect::Overwrite => "OVERWRITE",
            Effect::Delete => "DELETE",
            Effect::Update => "update",
            Effect::Create => "create",
        };
        say(format!("  {verb} {key}: {reason}"));
    }
    if changes.len() > SHOWN {
        say(format!("  and {} more", changes.len() - SHOWN));
    }
}
