//! Finding the users' objects that a change would replace with copies.
//!
//! Each destination is checked with the same rule that the manager copies by. Only a conflict that the change
//! itself causes is a reason to deny it.

use std::collections::BTreeSet;

use super::facts::not_loaded;
use super::{AdmissionContext, AdmissionResult};
use crate::entry::{Entry, Source};
use crate::forest::Forest;
use crate::index::{ObjectKey, SyncState};
use crate::kind::Kind;
use crate::read::Read;
use crate::settings::Field;
use crate::types::Mode;
use crate::winner::{Winner, winner};
use crate::{Name, names};

/// Up to this many namespaces are read live. For more, the index selects which ones to read.
const MAX_LIVE_READS: usize = 50;

const REMEDY: &str = "rename or delete one of each pair, or exclude the destination with a \
                      propagate.hnc.x-k8s.io/treeSelect annotation on the source";

struct Conflict {
    loser: ObjectKey,
    from: Name,
}

fn refuse(context: &AdmissionContext, change: &str, conflicts: &[Conflict]) -> AdmissionResult {
    let describe = |Conflict { loser, from }: &Conflict| {
        format!(
            "{} {:?} in namespace {:?} (by the one in {from:?})",
            loser.kind.kind, loser.name, loser.namespace
        )
    };
    match Vec::from_iter(conflicts.iter().map(describe)) {
        listed if listed.is_empty() => Ok(()),
        listed => {
            context.conflict(format!("{change} would overwrite {}; {REMEDY}", names::abridge(&listed, 20)))
        }
    }
}

fn require_indexed(context: &AdmissionContext, kind: &Kind) -> AdmissionResult {
    match context.index.stores().get(kind) {
        Some(store) if store.sync_state == SyncState::Synced => Ok(()),
        _ => Err(not_loaded(&kind.to_string())),
    }
}

fn is_user_object(entry: &Entry) -> bool {
    !entry.is_copy() && !entry.meta.deleting
}

/// The objects of one kind, from a live list where there is one, and otherwise from the index.
struct Objects<'a> {
    context: &'a AdmissionContext<'a>,
    kind: &'a Kind,
}

impl<'a> Objects<'a> {
    fn list(&self, namespace: Option<&Name>) -> Read {
        Read::Sources { kind: self.kind.clone(), namespace: namespace.cloned() }
    }

    fn is_live(&self, namespace: &Name) -> bool {
        self.context.facts.has_read(self.list(None))
            || self.context.facts.has_read(self.list(Some(namespace)))
    }

    fn get(&self, namespace: &Name, name: &Name) -> Option<&'a Entry> {
        match self.is_live(namespace) {
            true => self.context.facts.objects(self.kind, namespace)?.get(name),
            false => self.context.index.stores().get(self.kind)?.get(namespace, name),
        }
    }

    fn user_objects(&self, namespace: &Name) -> Vec<&'a Name> {
        let entries: Vec<_> = match (self.is_live(namespace), self.context.index.stores().get(self.kind)) {
            (false, Some(store)) => store.in_namespace(namespace).collect(),
            _ => self.context.facts.objects(self.kind, namespace).into_iter().flatten().collect(),
        };
        entries.into_iter().filter(|(_, entry)| is_user_object(entry)).map(|(name, _)| name).collect()
    }

    /// Returns the objects in `destinations` that lose to a source `after` the change and not `before`.
    fn conflicts(
        &self,
        destinations: &[Name],
        before: (&Forest, Mode),
        after: (&Forest, Mode),
    ) -> Vec<Conflict> {
        let mut conflicts = Vec::new();
        for namespace in destinations {
            for name in self.user_objects(namespace) {
                let loses = |(forest, mode): (&Forest, Mode)| {
                    let lineage = forest.lineage(namespace);
                    match winner(forest, &lineage, mode, |from| self.get(from, name)) {
                        Winner::Source { from, .. } => Some(from.clone()),
                        _ => None,
                    }
                };
                if let Some(from) = loses(after).filter(|_| loses(before).is_none()) {
                    let loser = ObjectKey {
                        kind: self.kind.clone(),
                        namespace: namespace.clone(),
                        name: name.clone(),
                    };
                    conflicts.push(Conflict { loser, from });
                }
            }
        }
        conflicts
    }
}

/// Checks a move of `name`. `after` is its live ancestry once it has moved.
pub fn of_move(context: &AdmissionContext, name: &Name, mut after: Forest) -> AdmissionResult {
    let indexed = context.with_arrivals(name)?;
    let mut before = context.facts.forest.clone();
    let is_unread = |member: &&Name| !context.facts.has_read(Read::Namespace((*member).clone()));
    for below in indexed.subtree(name).iter().filter(is_unread) {
        before.graft(&indexed, below);
        after.graft(&indexed, below);
    }
    let mut moved = after.subtree(name);
    moved.retain(|namespace| before.namespace(namespace).is_some());
    if moved.is_empty() {
        return Ok(());
    }
    let lineage = after.lineage(name);
    let small = moved.len() <= MAX_LIVE_READS;
    let types = || {
        context.index.types().propagating().map(|found| (Objects { context, kind: &found.kind }, found.mode))
    };
    let listed = || lineage.names.iter().chain(moved.iter().filter(|_| small));
    context.read(
        types().flat_map(|(objects, _)| listed().map(move |namespace| objects.list(Some(namespace)))),
    )?;

    let mut confirmed = Vec::new();
    for (objects, mode) in types() {
        if !small {
            require_indexed(context, objects.kind)?;
        }
        let is_live = |conflict: &Conflict| {
            objects.is_live(&conflict.from) && objects.is_live(&conflict.loser.namespace)
        };
        let conflicts = objects.conflicts(&moved, (&before, mode), (&after, mode));
        if !conflicts.iter().any(is_live) {
            let suspects = conflicts
                .iter()
                .take(MAX_LIVE_READS)
                .flat_map(|conflict| [&conflict.from, &conflict.loser.namespace]);
            context.read(suspects.map(|namespace| objects.list(Some(namespace))))?;
        }
        confirmed.extend(conflicts.into_iter().filter(is_live));
    }
    refuse(context, "the new ancestry", &confirmed)
}

/// Checks a change of a kind's propagation mode.
pub fn of_mode(context: &AdmissionContext, kind: &Kind, before: Mode, after: Mode) -> AdmissionResult {
    let forest = context.indexed()?;
    let objects = Objects { context, kind };
    context.read([objects.list(None)])?;
    let children: Vec<Name> = forest.names().filter(|name| forest.parent(name).is_some()).cloned().collect();
    refuse(
        context,
        &format!("propagating {kind}"),
        &objects.conflicts(&children, (forest, before), (forest, after)),
    )
}

/// Checks the source at `key`, which is created or changes from `old`.
pub fn of_source(
    context: &AdmissionContext,
    key: &ObjectKey,
    mode: Mode,
    old: Option<&Source>,
    new: &Source,
) -> AdmissionResult {
    if new.reach.is_err() || old.is_some_and(|old| old.reach == new.reach) {
        return Ok(());
    }
    let forest = context.with_arrivals(&key.namespace)?;
    let newly_reached = |namespace: &&Name| {
        let labels = std::cell::LazyCell::new(|| forest.wanted_metadata(namespace, Field::Label));
        new.reaches(mode, || &labels) && !old.is_some_and(|old| old.reaches(mode, || &labels))
    };
    let subtree = forest.subtree(&key.namespace);
    let mut suspects: BTreeSet<_> =
        subtree[1..].iter().filter(newly_reached).map(|namespace| key.in_namespace(namespace)).collect();
    if suspects.len() > MAX_LIVE_READS {
        require_indexed(context, &key.kind)?;
        suspects.retain(|key| context.index.entry(key).is_some_and(is_user_object));
    }
    let suspects = Vec::from_iter(suspects);
    for batch in suspects.chunks(MAX_LIVE_READS) {
        context.read(batch.iter().cloned().map(Read::Object))?;
        let losers = batch.iter().filter(|key| context.facts.object(key).is_some_and(is_user_object));
        let conflicts = losers.map(|loser| Conflict { loser: loser.clone(), from: key.namespace.clone() });
        refuse(context, "it", &Vec::from_iter(conflicts))?;
    }
    Ok(())
}
