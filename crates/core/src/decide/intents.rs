//! Decides when the leader removes an entry from the list of admitted changes.
//!
//! An entry is removed only once its request can no longer be stored and nothing depends on it.

use std::time::Duration;

use super::relocation;
use crate::index::{Index, Key};
use crate::intent::{Carrier, Effect, Intent, ListEdit};
use crate::model::Anchor;
use crate::read::Read;
use crate::{Name, names};

/// A request that has not been stored after this long is fenced. An ended move stays listed for the same
/// time, so that every replica's watches show it.
const GRACE: Duration = Duration::from_secs(5);
/// How long the manager has for a move that it is asked to make.
const ASKED: Duration = Duration::from_secs(30);
/// How long a request can stay in flight. The API server abandons a write after 34 seconds.
const TIMED_OUT: Duration = Duration::from_secs(40);
/// After this long, the leader stops waiting for a write that the server refuses.
const GIVEN_UP: Duration = Duration::from_secs(75);

/// What to do about one entry.
#[derive(Debug, Clone, PartialEq)]
pub struct IntentCleanup {
    /// Reads that must agree with the index first. They are made in order.
    pub confirm: Vec<Read>,
    /// The object whose resourceVersion is bumped next, so that no write to an older version can be stored.
    /// If a version is given, the object is left alone once it has a different one.
    pub fence: Option<(Key, Option<Box<str>>)>,
    pub edit: Option<ListEdit>,
}

fn edit(edit: ListEdit, confirm: Vec<Read>) -> Option<IntentCleanup> {
    Some(IntentCleanup { confirm, fence: None, edit: Some(edit) })
}

/// Returns what to do about `intent`. `age` is how long this replica has seen the entry on the list.
pub fn tidy(index: &Index, intent: &Intent, age: Duration) -> Option<IntentCleanup> {
    if !index.is_tree_synced() {
        return None;
    }
    let name = &intent.name;
    let forest = index.forest();
    match &intent.effect {
        Effect::AskedMove { to } => {
            let asked = forest.hierarchy(name).and_then(|hierarchy| hierarchy.relocation.as_deref());
            let parent = forest.namespace(name).and_then(|namespace| namespace.annotated_parent());
            let lapsed =
                ListEdit::Put(Intent { effect: Effect::LapsedMove { to: to.clone() }, ..intent.clone() });
            match asked.filter(|asked| asked.to == *to) {
                None if parent == Some(to) => edit(ListEdit::End, vec![Read::Namespace(name.clone())]),
                None if age > GRACE => edit(lapsed, vec![Read::Namespace(name.clone())]),
                Some(asked) if relocation::is_void(index, name) => {
                    edit(lapsed, relocation::reads(index, name, asked))
                }
                _ => {
                    // A tenant can block its own move, which must not hold up the platform's changes.
                    let is_in_the_way = |other: &Intent| is_waiting(index, other) && other.waits_for(intent);
                    let is_overdue =
                        age > ASKED || (age > GRACE && index.intents().iter().any(is_in_the_way));
                    edit(lapsed, Vec::new()).filter(|_| is_overdue)
                }
            }
        }
        Effect::LapsedMove { .. } => {
            let fence = (age < GIVEN_UP).then(|| (Key::Namespace(name.clone()), None));
            Some(IntentCleanup { confirm: Vec::new(), fence, edit: Some(ListEdit::End) })
        }
        Effect::EndedMove { .. } if age > GIVEN_UP || (age > GRACE && is_labelled(index, name)) => {
            edit(ListEdit::Remove, vec![Read::Namespace(name.clone())])
        }
        Effect::EndedMove { .. } => None,
        Effect::Unreadable => edit(ListEdit::Remove, Vec::new()).filter(|_| age > TIMED_OUT),
        Effect::Deletion { .. } if is_under_way(index, intent) => None,
        _ => end_request(index, intent, age),
    }
}

/// Returns whether the request behind an entry may still be in admission.
fn is_waiting(index: &Index, intent: &Intent) -> bool {
    let stored = index.meta(&intent.key());
    !matches!(intent.effect, Effect::EndedMove { .. })
        && stored.map_or("", |stored| &stored.version) == &*intent.version
}

/// Ends the entry of a request that has been stored or has failed, and fences one that stays open.
fn end_request(index: &Index, intent: &Intent, age: Duration) -> Option<IntentCleanup> {
    let key = intent.key();
    let stored = index.meta(&key);
    let is_later = |version: &str| {
        version
            .parse::<u64>()
            .ok()
            .zip(intent.version.parse().ok())
            .is_some_and(|(stored, own): (u64, u64)| stored > own)
    };
    let is_seen = stored.is_some_and(|stored| {
        is_later(&stored.version) || (intent.version.is_empty() && stored.uid == intent.uid)
    });
    let is_open = stored.map_or("", |stored| &stored.version) == &*intent.version;
    let mut confirm = vec![Read::Version(key.clone())];
    match intent.effect {
        Effect::Deletion { .. } => {
            confirm.extend([Read::Namespace(intent.name.clone()), Read::Anchors(intent.name.clone())]);
        }
        // Admission finds a subnamespace by its tree labels. Until the subnamespace exists, admission finds
        // the anchor by the parent's has-children label, so the entry is kept briefly.
        Effect::Creation if is_seen && index.forest().anchor_of(&intent.name).is_none() && age < GRACE => {
            return None;
        }
        _ if is_seen => return edit(ListEdit::End, Vec::new()),
        // Another anchor with the same name may be deleted before this one is stored.
        Effect::Creation if age < TIMED_OUT => return None,
        _ => {}
    }
    if !is_open || age > TIMED_OUT {
        return edit(ListEdit::End, confirm);
    }
    let fence = Some((key, Some(intent.version.clone())));
    (age > GRACE && stored.is_some()).then(|| IntentCleanup { confirm: Vec::new(), fence, edit: None })
}

/// Returns whether the deletion has been stored, and some subnamespace may still need its consent.
fn is_under_way(index: &Index, intent: &Intent) -> bool {
    let name = &intent.name;
    let forest = index.forest();
    let is_held = |anchor: &Anchor| anchor.has_finalizer(names::ANCHOR_FINALIZER);
    match &intent.carrier {
        _ if forest.is_terminating(name) => {
            forest.anchors(name).any(|(_, anchor)| is_held(anchor) || !anchor.meta.deleting)
        }
        Carrier::AnchorIn(parent) => {
            forest.anchor(parent, name).is_some_and(|anchor| anchor.meta.deleting && is_held(anchor))
        }
        _ => false,
    }
}

/// Returns whether admission would find the subtree of `name` by the tree labels of its ancestors.
fn is_labelled(index: &Index, name: &Name) -> bool {
    let forest = index.forest();
    let keys =
        Vec::from_iter(forest.lineage(name).ancestors().iter().map(|ancestor| names::tree_label(ancestor)));
    let subtree = forest.subtree(name);
    let mut namespaces = subtree.iter().filter_map(|member| forest.namespace(member));
    namespaces
        .all(|namespace| namespace.meta.deleting || keys.iter().all(|key| namespace.labels.contains_key(key)))
}
