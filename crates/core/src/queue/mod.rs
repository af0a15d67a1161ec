//! The work queue. Trees take turns. Within a tree the most urgent key goes first, and the branches below
//! the root take turns.
//!
//! Only one worker has a key at a time. After a write, the key is held until a watch shows its object, so
//! that the next decision does not start from the state before the write.

mod rotation;
mod share;

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use self::rotation::Rotation;
pub use self::share::Share;
use crate::Name;
use crate::key::Key;

/// Time since any fixed start.
pub type Time = Duration;

const DEBOUNCE: Duration = Duration::from_millis(100);
const HOLD: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(10);

/// The most urgent comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Namespaces, the tree's own objects, quotas and boundaries.
    Tree,
    /// A write that may take away access, or add a restriction.
    Tightening,
    NewNamespace,
    Bulk,
}

impl Priority {
    const ALL: [Self; 4] = [Self::Tree, Self::Tightening, Self::NewNamespace, Self::Bulk];

    /// Returns whether one change can call for such a write in every namespace of a tree.
    pub fn is_bulk(self) -> bool {
        matches!(self, Self::Tightening | Self::Bulk)
    }
}

/// Whose work a key is.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Owner {
    pub tree: Name,
    /// The child of the root that the key is at or below, or the root for a key of its own.
    pub branch: Name,
}

/// How a turn ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    /// There was nothing to do.
    Idle,
    /// Decide again at once.
    Again,
    /// Wait a moment for further changes that the same write can carry.
    Debounce,
    Wrote,
    /// Try again later, or as soon as something changes.
    Retry,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    Ready,
    Running { dirtied: bool, observed: bool },
    Debouncing(Time),
    Held(Time),
    BackingOff(Time),
}

#[derive(Debug)]
struct Slot {
    owner: Arc<Owner>,
    priority: Priority,
    phase: Phase,
    retries: u16,
    debounced: bool,
    dirty_since: Time,
}

impl Slot {
    /// Marks the slot dirty, and returns whether it is backing off, which a change cuts short.
    fn touch(&mut self, now: Time) -> bool {
        self.dirty_since = now;
        if let Phase::Running { dirtied, .. } = &mut self.phase {
            *dirtied = true;
        }
        matches!(self.phase, Phase::BackingOff(_))
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Taken {
    pub key: Key,
    /// A read begun before this cannot confirm the key's decision.
    pub dirty_since: Time,
    pub debounced: bool,
    pub retried: bool,
    pub priority: Priority,
    pub tree: Name,
}

#[derive(Debug, Default)]
pub struct Queue {
    slots: HashMap<Key, Slot>,
    turns: VecDeque<Name>,
    /// The ready keys of each tree, by priority. A key whose priority has risen is skipped in its old lane.
    lanes: HashMap<Name, [Rotation; 4]>,
    /// The dirty keys that nobody has looked at yet, by tree.
    unchecked: Rotation,
    /// The owner of the key that was added last. Keys in a row mostly share one, which saves memory.
    last_owner: Option<Arc<Owner>>,
    timers: BTreeSet<(Time, Key)>,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.slots.len() + self.unchecked.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns how many keys of bulk work could be taken from `tree` now.
    pub fn bulk_ready(&self, tree: &Name) -> usize {
        let Some(lanes) = self.lanes.get(tree) else { return 0 };
        lanes[Priority::Tightening as usize].len() + lanes[Priority::Bulk as usize].len()
    }

    /// Marks keys dirty. Those that are not in the queue wait for [`Queue::take_unchecked`], as do those that
    /// may have become more urgent.
    pub fn mark(&mut self, tree: &Name, mut keys: Vec<Key>, now: Time) {
        if !self.slots.is_empty() {
            self.touch_contents(&keys, now);
            keys.retain(|key| !self.touch(key, now) || self.may_rise(key));
        }
        self.unchecked.extend(tree, keys);
    }

    /// Marks dirty the queued keys that a [`Key::Contents`] among `keys` stands for.
    fn touch_contents(&mut self, keys: &[Key], now: Time) {
        let namespaces: HashSet<&Name> = keys
            .iter()
            .filter_map(|key| if let Key::Contents(name) = key { Some(name) } else { None })
            .collect();
        if namespaces.is_empty() {
            return;
        }
        let mut backing_off = BTreeSet::new();
        for (key, slot) in &mut self.slots {
            if matches!(key, Key::Object(key) if namespaces.contains(&key.namespace)) && slot.touch(now) {
                backing_off.insert(key.clone());
            }
        }
        for key in backing_off {
            self.enter(&key, Phase::Ready);
        }
    }

    /// Puts keys that are marked already at the front of a tree's unchecked keys.
    pub fn check_next(&mut self, tree: &Name, keys: Vec<Key>) {
        self.unchecked.prepend(tree, keys);
    }

    pub fn has_unchecked(&self) -> bool {
        self.unchecked.len() > 0
    }

    pub fn has_unchecked_in(&self, tree: &Name) -> bool {
        self.unchecked.has(tree)
    }

    /// Returns the next dirty key to look at, with the tree under which it was marked.
    pub fn take_unchecked(&mut self) -> Option<(Name, Key)> {
        self.unchecked.pop()
    }

    /// Returns whether [`Queue::add`] could have an effect for this key.
    pub fn can_add(&self, key: &Key) -> bool {
        !self.slots.contains_key(key) || self.may_rise(key)
    }

    fn may_rise(&self, key: &Key) -> bool {
        self.slots.get(key).is_some_and(|slot| slot.priority == Priority::Bulk && slot.phase == Phase::Ready)
    }

    /// Adds a key that needs a write, or raises the priority of one that is waiting.
    pub fn add(&mut self, key: Key, owner: Owner, priority: Priority, now: Time) {
        match self.slots.get_mut(&key) {
            Some(slot) if priority < slot.priority && slot.phase == Phase::Ready => slot.priority = priority,
            Some(_) => return,
            None => self.insert(&key, owner, priority, now),
        }
        self.enter(&key, Phase::Ready);
    }

    /// Adds a key that is decided only after a pause, however often it is marked meanwhile.
    pub fn add_debounced(&mut self, key: Key, owner: Owner, now: Time) {
        if !self.slots.contains_key(&key) {
            self.insert(&key, owner, Priority::Tree, now);
            self.slots.entry(key.clone()).and_modify(|slot| slot.debounced = true);
            self.enter(&key, Phase::Debouncing(now + DEBOUNCE));
        }
    }

    fn insert(&mut self, key: &Key, owner: Owner, priority: Priority, now: Time) {
        let owner = self.last_owner.take().filter(|last| **last == owner).unwrap_or_else(|| owner.into());
        self.last_owner = Some(owner.clone());
        let slot =
            Slot { owner, priority, phase: Phase::Ready, retries: 0, debounced: false, dirty_since: now };
        self.slots.insert(key.clone(), slot);
    }

    /// Marks a key dirty if it is in the queue, and returns whether it is in the queue.
    fn touch(&mut self, key: &Key, now: Time) -> bool {
        let Some(slot) = self.slots.get_mut(key) else { return false };
        if slot.touch(now) {
            self.enter(key, Phase::Ready);
        }
        true
    }

    pub fn is_running(&self, key: &Key) -> bool {
        self.slots.get(key).is_some_and(|slot| matches!(slot.phase, Phase::Running { .. }))
    }

    /// Returns whether something that affects a key has changed since the key was taken.
    pub fn is_dirtied(&self, key: &Key) -> bool {
        self.slots.get(key).is_some_and(|slot| matches!(slot.phase, Phase::Running { dirtied: true, .. }))
    }

    /// Records that a watch has shown the key's own object.
    pub fn observe(&mut self, key: &Key) {
        match self.slots.get_mut(key).map(|slot| &mut slot.phase) {
            Some(Phase::Running { observed, .. }) => *observed = true,
            Some(Phase::Held(_)) => self.enter(key, Phase::Ready),
            _ => {}
        }
    }

    fn enter(&mut self, key: &Key, phase: Phase) {
        let Some(slot) = self.slots.get_mut(key) else { return };
        if let Phase::Debouncing(at) | Phase::Held(at) | Phase::BackingOff(at) = slot.phase {
            self.timers.remove(&(at, key.clone()));
        }
        slot.phase = phase;
        match phase {
            Phase::Debouncing(at) | Phase::Held(at) | Phase::BackingOff(at) => {
                self.timers.insert((at, key.clone()));
            }
            Phase::Ready => {
                let lanes = self.lanes.entry(slot.owner.tree.clone()).or_insert_with(|| {
                    self.turns.push_back(slot.owner.tree.clone());
                    Default::default()
                });
                lanes[slot.priority as usize].extend(&slot.owner.branch, vec![key.clone()]);
            }
            Phase::Running { .. } => {}
        }
    }

    /// Returns the next key whose tree and priority `may_start` accepts.
    pub fn take(&mut self, may_start: impl Fn(&Name, Priority) -> bool, now: Time) -> Option<Taken> {
        while let Some((_, key)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            self.enter(&key, Phase::Ready);
        }
        loop {
            let (turn, priority) = self.turns.iter().enumerate().find_map(|(turn, tree)| {
                let has_one = |priority: &Priority| {
                    self.lanes[tree][*priority as usize].len() > 0 && may_start(tree, *priority)
                };
                Some((turn, Priority::ALL.into_iter().find(has_one)?))
            })?;
            let tree = self.turns.remove(turn)?;
            let lanes = self.lanes.get_mut(&tree).expect("a tree has a turn only while it has keys");
            let (_, key) = lanes[priority as usize].pop()?;
            if lanes.iter().all(|lane| lane.len() == 0) {
                self.lanes.remove(&tree);
            } else {
                self.turns.push_back(tree.clone());
            }
            let is_here = |slot: &&Slot| slot.phase == Phase::Ready && slot.priority == priority;
            if let Some(&Slot { dirty_since, debounced, retries, .. }) = self.slots.get(&key).filter(is_here)
            {
                self.enter(&key, Phase::Running { dirtied: false, observed: false });
                return Some(Taken { key, dirty_since, debounced, retried: retries > 0, priority, tree });
            }
        }
    }

    pub fn finish(&mut self, key: &Key, turn: Turn, now: Time) {
        let Some(slot) = self.slots.get_mut(key) else { return };
        let Phase::Running { dirtied, observed } = slot.phase else { return };
        slot.debounced = turn == Turn::Debounce;
        slot.retries = if turn == Turn::Retry { slot.retries.saturating_add(1) } else { 0 };
        let phase = match turn {
            Turn::Idle if !dirtied => {
                self.slots.remove(key);
                // The index grows as the queue drains, so giving memory back early lowers the peak.
                if self.slots.len() < self.slots.capacity() / 4 {
                    self.slots.shrink_to(64);
                }
                return;
            }
            Turn::Debounce => Phase::Debouncing(now + DEBOUNCE),
            Turn::Wrote if !observed => Phase::Held(now + HOLD),
            Turn::Retry if !dirtied => {
                slot.dirty_since = now;
                let delay = FIRST_RETRY.saturating_mul(2u32.saturating_pow(u32::from(slot.retries) - 1));
                Phase::BackingOff(now + delay.min(LAST_RETRY))
            }
            _ => Phase::Ready,
        };
        self.enter(key, phase);
    }

    /// Returns the time at which a waiting key next becomes ready.
    pub fn next_timer(&self) -> Option<Time> {
        self.timers.first().map(|(at, _)| *at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Time = Duration::ZERO;

    fn key(name: &str) -> Key {
        Key::Namespace(name.into())
    }

    fn owner(path: &str) -> Owner {
        Owner { tree: path[..1].into(), branch: path.into() }
    }

    fn drain(queue: &mut Queue) -> Vec<Key> {
        std::iter::from_fn(|| queue.take(|_, _| true, NOW)).map(|taken| taken.key).collect()
    }

    fn taken() -> Queue {
        let mut queue = Queue::default();
        queue.add(key("a"), owner("a"), Priority::Tree, NOW);
        assert!(queue.take(|_, _| true, NOW).is_some());
        queue
    }

    #[test]
    fn trees_take_turns_and_the_urgent_goes_first() {
        let mut queue = Queue::default();
        let keys =
            [("a1", Priority::Bulk), ("a2", Priority::Bulk), ("a3", Priority::Tree), ("b1", Priority::Bulk)];
        for (name, priority) in keys {
            queue.add(key(name), owner(&name[..1]), priority, NOW);
        }
        assert_eq!(drain(&mut queue), ["a3", "b1", "a1", "a2"].map(key));
    }

    #[test]
    fn the_branches_of_a_tree_take_turns() {
        let mut queue = Queue::default();
        for name in ["ax1", "ax2", "ax3", "ay1"] {
            queue.add(key(name), owner(&name[..2]), Priority::Bulk, NOW);
        }
        assert_eq!(drain(&mut queue), ["ax1", "ay1", "ax2", "ax3"].map(key));
    }

    #[test]
    fn a_waiting_grant_that_turns_into_a_revocation_goes_first_and_only_once() {
        let mut queue = Queue::default();
        for name in ["a1", "a2"] {
            queue.add(key(name), owner("a"), Priority::Bulk, NOW);
        }
        queue.mark(&"a".into(), vec![key("a2")], NOW);
        assert_eq!(queue.take_unchecked(), Some(("a".into(), key("a2"))));
        queue.add(key("a2"), owner("a"), Priority::Tightening, NOW);
        assert_eq!(drain(&mut queue), ["a2", "a1"].map(key));
    }

    #[test]
    fn bulk_can_be_passed_over() {
        let mut queue = Queue::default();
        queue.add(key("a"), owner("a"), Priority::Bulk, NOW);
        queue.add(key("b"), owner("b"), Priority::NewNamespace, NOW);
        let mut urgent = || queue.take(|_, priority| priority != Priority::Bulk, NOW).map(|taken| taken.key);
        assert_eq!([urgent(), urgent()], [Some(key("b")), None]);
        assert_eq!(queue.take(|_, _| true, NOW).unwrap().key, key("a"));
    }

    #[test]
    fn a_written_key_is_held_until_its_object_is_seen() {
        let mut queue = taken();
        queue.finish(&key("a"), Turn::Wrote, NOW);
        queue.touch(&key("a"), NOW);
        assert_eq!(queue.take(|_, _| true, NOW), None);
        queue.observe(&key("a"));
        assert!(queue.take(|_, _| true, NOW).is_some());
    }

    #[test]
    fn a_change_during_a_turn_gives_another() {
        let mut queue = taken();
        queue.touch(&key("a"), NOW);
        assert_eq!(queue.take(|_, _| true, NOW), None);
        queue.finish(&key("a"), Turn::Idle, NOW);
        assert!(queue.take(|_, _| true, NOW).is_some());
        queue.finish(&key("a"), Turn::Idle, NOW);
        assert!(queue.is_empty());
    }

    #[test]
    fn retries_double_from_250_ms_to_10_s() {
        let mut queue = taken();
        let mut now = NOW;
        let mut delays = Vec::new();
        for _ in 0..40 {
            queue.finish(&key("a"), Turn::Retry, now);
            let next = queue.next_timer().unwrap();
            delays.push((next - now).as_millis());
            now = next;
            assert!(queue.take(|_, _| true, now).is_some());
        }
        assert_eq!(delays[..7], [250, 500, 1000, 2000, 4000, 8000, 10_000]);
        assert_eq!(delays[39], 10_000);
    }
}
