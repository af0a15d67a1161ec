//! Lists of keys that take turns.

use std::collections::{HashMap, HashSet, VecDeque};

use crate::Name;
use crate::key::Key;

/// A list is searched for repeated keys only once it is this long.
const MIN_COMPACTION: usize = 4096;

#[derive(Debug, Default)]
struct List {
    keys: VecDeque<Key>,
    /// The length at which repeated keys are next removed.
    compact_at: usize,
}

/// One first-in, first-out list for each owner. Each owner in turn gives one key.
#[derive(Debug, Default)]
pub struct Rotation {
    turns: VecDeque<Name>,
    lists: HashMap<Name, List>,
    len: usize,
}

impl Rotation {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn has(&self, owner: &Name) -> bool {
        self.lists.contains_key(owner)
    }

    /// Appends keys. Repeats are removed whenever a list has doubled, which bounds its memory.
    pub fn extend(&mut self, owner: &Name, keys: Vec<Key>) {
        if keys.is_empty() {
            return;
        }
        let Some(list) = self.lists.get_mut(owner) else {
            self.len += keys.len();
            self.turns.push_back(owner.clone());
            self.lists.insert(owner.clone(), List { compact_at: 2 * keys.len(), keys: keys.into() });
            return;
        };
        self.len -= list.keys.len();
        list.keys.extend(keys);
        if list.keys.len() >= list.compact_at.max(MIN_COMPACTION) {
            let mut seen = HashSet::new();
            let mut is_first = Vec::from_iter(list.keys.iter().map(|key| seen.insert(key))).into_iter();
            list.keys.retain(|_| is_first.next().unwrap_or(true));
            list.compact_at = 2 * list.keys.len();
        }
        self.len += list.keys.len();
    }

    pub fn prepend(&mut self, owner: &Name, keys: Vec<Key>) {
        let Some(list) = self.lists.get_mut(owner) else { return self.extend(owner, keys) };
        self.len += keys.len();
        for key in keys.into_iter().rev() {
            list.keys.push_front(key);
        }
    }

    pub fn pop(&mut self) -> Option<(Name, Key)> {
        let owner = self.turns.pop_front()?;
        let list = self.lists.get_mut(&owner).expect("an owner has a turn only while it has a list");
        let key = list.keys.pop_front().expect("an empty list is removed");
        self.len -= 1;
        if list.keys.is_empty() {
            self.lists.remove(&owner);
        } else {
            if list.keys.len() < list.keys.capacity() / 4 {
                list.keys.shrink_to(64);
            }
            self.turns.push_back(owner.clone());
        }
        Some((owner, key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_is_added_over_and_over_takes_bounded_room_and_keeps_its_place() {
        let keys = Vec::from_iter((0..100).map(|number| Key::Namespace(number.to_string().into())));
        let mut rotation = Rotation::default();
        for _ in 0..1000 {
            rotation.extend(&"a".into(), keys.clone());
        }
        assert!(rotation.len() <= MIN_COMPACTION);
        let popped = Vec::from_iter(std::iter::from_fn(|| Some(rotation.pop()?.1)));
        assert_eq!(popped[..100], keys);
        assert_eq!(rotation.len(), 0);
    }
}
