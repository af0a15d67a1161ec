//! The objects of one kind that is not ignored. They are most of the manager's memory.

use std::collections::HashMap;

use crate::Name;
use crate::entry::{Entry, Role};
use crate::key::ObjectKey;
use crate::sync::SyncState;
use crate::types::Mode;

/// One namespace's objects, sorted by name. A map would allocate room for a dozen, and most namespaces have
/// only a few.
type Objects = Vec<(Name, Entry)>;

#[derive(Debug)]
pub struct ObjectStore {
    pub mode: Mode,
    pub sync_state: SyncState,
    /// Changes each time the kind is enabled, so that its watch starts again from a list.
    pub epoch: u64,
    /// The number of users' objects and the number of copies in managed namespaces.
    pub counts: [u64; 2],
    objects: HashMap<Name, Objects>,
}

fn position(objects: &Objects, name: &str) -> Result<usize, usize> {
    objects.binary_search_by(|(other, _)| (**other).cmp(name))
}

impl ObjectStore {
    pub(crate) fn new(mode: Mode, epoch: u64) -> Self {
        Self { mode, sync_state: SyncState::Loading, epoch, counts: [0; 2], objects: HashMap::new() }
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<&Entry> {
        let objects = self.objects.get(namespace)?;
        Some(&objects[position(objects, name).ok()?].1)
    }

    pub(crate) fn get_mut(&mut self, namespace: &str, name: &str) -> Option<&mut Entry> {
        let objects = self.objects.get_mut(namespace)?;
        position(objects, name).ok().map(|at| &mut objects[at].1)
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = (&Name, &Entry)> {
        self.objects.get(namespace).into_iter().flatten().map(|(name, entry)| (name, entry))
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &Name> {
        self.objects.keys()
    }

    /// Makes a copy share the allocation of its source's namespace name, and returns the source's name so
    /// that the caller can share that too. This saves memory.
    fn shared_name(&self, name: &Name, entry: &mut Entry) -> Option<Name> {
        let Role::Copy { from } = &mut entry.role else { return None };
        let (namespace, sources) = self.objects.get_key_value(from)?;
        *from = namespace.clone();
        Some(sources[position(sources, name).ok()?].0.clone())
    }

    pub(crate) fn set(&mut self, key: &ObjectKey, mut entry: Option<Entry>, managed: bool) -> Option<Entry> {
        if managed && let Some(new) = &entry {
            self.counts[usize::from(new.is_copy())] += 1;
        }
        let name = entry.as_mut().and_then(|entry| self.shared_name(&key.name, entry));
        let objects = self.objects.entry(key.namespace.clone()).or_default();
        let old = match (position(objects, &key.name), entry) {
            (Ok(at), Some(entry)) => Some(std::mem::replace(&mut objects[at].1, entry)),
            (Ok(at), None) => Some(objects.remove(at).1),
            (Err(at), Some(entry)) => {
                if objects.len() == objects.capacity() {
                    objects.reserve_exact(2 + objects.len() / 4);
                }
                objects.insert(at, (name.unwrap_or_else(|| key.name.clone()), entry));
                None
            }
            (Err(_), None) => None,
        };
        if objects.is_empty() {
            self.objects.remove(&key.namespace);
        }
        if managed && let Some(old) = &old {
            self.counts[usize::from(old.is_copy())] -= 1;
        }
        old
    }
}
