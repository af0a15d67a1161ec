//! What to do about one key, given the index.
//!
//! A decision that copies, removes or replaces something lists the reads that must first show that the index
//! is current: see [`Decision::confirm`].

mod anchor;
mod config;
mod copy;
mod deletion;
mod expiry;
mod hierarchy;
mod intents;
mod namespace;
mod policy;
mod quota;
mod relocation;
mod tenancy;

use serde::Serialize;
use serde_json::{Value, json};

pub use self::config::WRITES_FAILING;
pub use self::intents::{IntentCleanup, tidy};
pub use self::policy::excesses;
pub use self::tenancy::BoundaryWrite;
use crate::Name;
use crate::entry::{Body, Digests};
pub use crate::index::Warning;
use crate::index::{Index, Key};
use crate::model::{Meta, Pair};
use crate::read::Read;
use crate::settings::Field;

#[derive(Debug, Clone, PartialEq)]
pub struct Decision {
    pub action: Action,
    pub reason: &'static str,
    /// Reads that must agree with the index before the action is taken, sorted.
    pub confirm: Vec<Read>,
    /// The write only updates a status, so it may wait a moment and carry more changes at once.
    pub can_wait: bool,
    /// The write deletes an anchor that nobody asked to delete, so it must first pass admission as a user
    /// with no rights.
    pub needs_admission: bool,
    /// The decision depends on an irreversible event, so a change during its reads does not invalidate it.
    pub outlasts_changes: bool,
}

/// One write: to the key's own object, or of a record or an event about it.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Nothing,
    Create(Write),
    /// A JSON merge patch, which carries the resourceVersion that the decision was based on.
    Patch(Write),
    Delete(Meta),
    Copy(Box<CopyWrite>),
    Warn(Box<Warning>),
    /// A boundary that takes long to work out. The caller does that without holding the index, and
    /// [`BoundaryWrite::action`] then gives the write.
    Solve(Box<BoundaryWrite>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Write {
    pub body: Value,
    /// The managed metadata in the body, which is to be left out if the server rejects it.
    pub optional: Vec<(Field, Pair)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct CopyWrite {
    pub from: Name,
    pub source: Meta,
    pub wanted: Digests,
    /// Roughly the bytes of the body.
    pub size: usize,
    /// This is `None` until the decision's reads have fetched the source.
    pub body: Option<Body>,
    pub replaces: Option<Replaced>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Replaced {
    pub meta: Meta,
    pub digests: Digests,
    pub plain: bool,
    /// Whether the replaced object is a user's, as opposed to an older copy.
    pub original: bool,
}

impl Decision {
    fn new(action: Action, reason: &'static str) -> Self {
        Self {
            action,
            reason,
            confirm: Vec::new(),
            can_wait: false,
            needs_admission: false,
            outlasts_changes: false,
        }
    }

    fn nothing(reason: &'static str) -> Self {
        Self::new(Action::Nothing, reason)
    }

    fn create(body: Value, reason: &'static str) -> Self {
        Self::new(Action::Create(Write { body, optional: Vec::new() }), reason)
    }

    /// Removes all finalizers except `kept` from an object that is being deleted. The object stays in effect
    /// until it is gone.
    fn release(meta: &Meta, kept: &[String]) -> Self {
        let body = json!({"metadata": {"resourceVersion": meta.version, "finalizers": kept}});
        Patch { body, changes: 1 }.decide("a finalizer keeps it in force")
    }

    fn confirmed_by(mut self, reads: impl IntoIterator<Item = Read>) -> Self {
        self.confirm.extend(reads);
        self.confirm.sort();
        self.confirm.dedup();
        self
    }
}

/// A merge patch under construction.
struct Patch {
    body: Value,
    changes: usize,
}

impl Patch {
    fn of(meta: &Meta) -> Self {
        Self { body: json!({"metadata": {"resourceVersion": meta.version}}), changes: 0 }
    }

    /// Sets a field if it differs, or removes it if `wanted` is empty. Returns whether it differed.
    fn set<T: Serialize + PartialEq + ?Sized>(
        &mut self,
        [part, field]: [&str; 2],
        stored: &T,
        wanted: &T,
    ) -> bool {
        if stored == wanted {
            return false;
        }
        let value = json!(wanted);
        self.body[part][field] = if value == "" || value == json!([]) { Value::Null } else { value };
        self.changes += 1;
        true
    }

    /// Adds or removes the manager's finalizer, and leaves the others. Returns whether it was removed.
    fn finalizer(&mut self, stored: &[String], finalizer: &str, hold: bool) -> bool {
        let mut wanted = stored.to_vec();
        if !hold {
            wanted.retain(|held| held != finalizer);
        } else if !stored.iter().any(|held| held == finalizer) {
            wanted.push(finalizer.into());
        }
        self.set(["metadata", "finalizers"], stored, &wanted) && !hold
    }

    fn decide(self, reason: &'static str) -> Decision {
        match self.changes {
            0 => Decision::nothing("it is as it should be"),
            _ => Decision::new(Action::Patch(Write { body: self.body, optional: Vec::new() }), reason),
        }
    }
}

/// Returns the reads that confirm the indexed ancestry of `name`.
fn ancestry_reads(index: &Index, name: &str) -> Vec<Read> {
    let forest = index.forest();
    let mut reads = vec![Read::Crds];
    for name in forest.chain(name) {
        if let Some(parent) = forest.namespace(&name).and_then(|namespace| namespace.subnamespace_of()) {
            reads.push(Read::Anchor { parent: parent.into(), name: name.clone() });
        }
        reads.push(Read::Namespace(name));
    }
    reads
}

/// Returns a decision to raise a Warning event, unless it has been raised already.
fn warn(index: &Index, key: &Key, meta: &Meta, reason: &'static str, message: String) -> Option<Decision> {
    let warning = Warning { on: key.object_key(), uid: meta.uid.clone(), reason, message };
    (!index.history.has_warned(&warning)).then(|| Decision::new(Action::Warn(Box::new(warning)), reason))
}

/// Decides what to do about `key`. `now` becomes the transition time of a new condition.
pub fn decide(index: &Index, key: &Key, now: &str) -> Decision {
    match key {
        Key::Hierarchy(name) if index.is_uninstalling() => hierarchy::while_uninstalling(index, name, now),
        Key::Anchor { parent, name } if index.is_uninstalling() => {
            anchor::while_uninstalling(index, parent, name)
        }
        Key::Config if !index.is_tree_synced() => config::while_unsynced(index, now),
        _ if !index.is_tree_synced() => Decision::nothing("the tree is not known whole"),
        Key::Namespace(name) => namespace::decide(index, name),
        Key::Hierarchy(name) => hierarchy::decide(index, name, now),
        Key::Anchor { parent, name } => anchor::decide(index, parent, name, now),
        Key::Object(key) => copy::decide(index, key),
        Key::Quota(place) => quota::status(index, place),
        Key::GeneratedQuota(place) => quota::generated(index, place),
        Key::Policy(place) => policy::status(index, place, now),
        Key::Boundary(place) => tenancy::boundary(index, place),
        Key::Config => config::decide(index, now),
        Key::Contents(_) => Decision::nothing("it only stands for other keys"),
    }
}
