//! The work queue. Trees take turns, and within a tree the most urgent key goes first.
//!
//! Only one worker has a key at a time. After a write, the key is held until a watch shows its object, so
//! that the next decision does not start from the state before the write.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use crate::Name;
use crate::key::Key;

/// Time since any fixed start.
pub type Time = Duration;

const DEBOUNCE: Duration = Duration::from_millis(100);
const HOLD: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    Tree,
    NewNamespace,
    Bulk,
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
    tree: Name,
    priority: Priority,
    phase: Phase,
    retries: u32,
    debounced: bool,
    dirty_since: Time,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Taken {
    pub key: Key,
    /// A read begun before this cannot confirm the key's decision.
    pub dirty_since: Time,
    pub debounced: bool,
    pub retried: bool,
    pub priority: Priority,
}

#[derive(Debug, Default)]
pub struct Queue {
    slots: HashMap<Key, Slot>,
    turns: VecDeque<Name>,
    lanes: HashMap<Name, [VecDeque<Key>; 3]>,
    timers: BTreeSet<(Time, Key)>,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// Returns how many keys of bulk work could be taken now.
    pub fn bulk_ready(&self) -> usize {
        self.lanes.values().map(|lanes| lanes[Priority::Bulk as usize].len()).sum()
    }

    /// Adds a key for which [`Queue::touch`] returned false.
    pub fn add(&mut self, key: Key, tree: Name, priority: Priority, now: Time) {
        let slot =
            Slot { tree, priority, phase: Phase::Ready, retries: 0, debounced: false, dirty_since: now };
        if self.slots.insert(key.clone(), slot).is_none() {
            self.enter(&key, Phase::Ready);
        }
    }

    /// Marks a key dirty if it is in the queue, and returns whether it is in the queue.
    pub fn touch(&mut self, key: &Key, now: Time) -> bool {
        let Some(slot) = self.slots.get_mut(key) else { return false };
        slot.dirty_since = now;
        match &mut slot.phase {
            Phase::Running { dirtied, .. } => *dirtied = true,
            Phase::BackingOff(_) => self.enter(key, Phase::Ready),
            _ => {}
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
                let lanes = self.lanes.entry(slot.tree.clone()).or_insert_with(|| {
                    self.turns.push_back(slot.tree.clone());
                    Default::default()
                });
                lanes[slot.priority as usize].push_back(key.clone());
            }
            Phase::Running { .. } => {}
        }
    }

    /// Returns the next key that is at least as urgent as `least`.
    pub fn take(&mut self, least: Priority, now: Time) -> Option<Taken> {
        while let Some((_, key)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            self.enter(&key, Phase::Ready);
        }
        let has_one = |tree: &Name| self.lanes[tree][..=least as usize].iter().any(|lane| !lane.is_empty());
        let tree = self.turns.remove(self.turns.iter().position(has_one)?)?;
        let lanes = self.lanes.get_mut(&tree).expect("a tree has a turn only while it has keys");
        let key = lanes.iter_mut().find_map(VecDeque::pop_front).expect("empty lanes are removed");
        if lanes.iter().all(VecDeque::is_empty) {
            self.lanes.remove(&tree);
        } else {
            self.turns.push_back(tree);
        }
        self.enter(&key, Phase::Running { dirtied: false, observed: false });
        let Slot { dirty_since, debounced, priority, retries, .. } = self.slots[&key];
        Some(Taken { key, dirty_since, debounced, retried: retries > 0, priority })
    }

    pub fn finish(&mut self, key: &Key, turn: Turn, now: Time) {
        let Some(slot) = self.slots.get_mut(key) else { return };
        let Phase::Running { dirtied, observed } = slot.phase else { return };
        slot.debounced = turn == Turn::Debounce;
        slot.retries = if turn == Turn::Retry { slot.retries.saturating_add(1) } else { 0 };
        let phase = match turn {
            Turn::Idle if !dirtied => {
                self.slots.remove(key);
                if self.slots.is_empty() {
                    self.slots.shrink_to(64);
                }
                return;
            }
            Turn::Debounce => Phase::Debouncing(now + DEBOUNCE),
            Turn::Wrote if !observed => Phase::Held(now + HOLD),
            Turn::Retry if !dirtied => {
                slot.dirty_since = now;
                let delay = FIRST_RETRY.saturating_mul(2u32.saturating_pow(slot.retries - 1));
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

    fn taken() -> Queue {
        let mut queue = Queue::default();
        queue.add(key("a"), "a".into(), Priority::Tree, NOW);
        assert!(queue.take(Priority::Bulk, NOW).is_some());
        queue
    }

    #[test]
    fn trees_take_turns_and_the_urgent_goes_first() {
        let mut queue = Queue::default();
        let keys =
            [("a1", Priority::Bulk), ("a2", Priority::Bulk), ("a3", Priority::Tree), ("b1", Priority::Bulk)];
        for (name, priority) in keys {
            queue.add(key(name), name[..1].into(), priority, NOW);
        }
        let order: Vec<_> =
            std::iter::from_fn(|| queue.take(Priority::Bulk, NOW)).map(|taken| taken.key).collect();
        assert_eq!(order, ["a3", "b1", "a1", "a2"].map(key));
    }

    #[test]
    fn bulk_can_be_passed_over() {
        let mut queue = Queue::default();
        queue.add(key("a"), "a".into(), Priority::Bulk, NOW);
        queue.add(key("b"), "b".into(), Priority::NewNamespace, NOW);
        let mut urgent = || queue.take(Priority::NewNamespace, NOW).map(|taken| taken.key);
        assert_eq!([urgent(), urgent()], [Some(key("b")), None]);
        assert_eq!(queue.take(Priority::Bulk, NOW).unwrap().key, key("a"));
    }

    #[test]
    fn a_written_key_is_held_until_its_object_is_seen() {
        let mut queue = taken();
        queue.finish(&key("a"), Turn::Wrote, NOW);
        queue.touch(&key("a"), NOW);
        assert_eq!(queue.take(Priority::Bulk, NOW), None);
        queue.observe(&key("a"));
        assert!(queue.take(Priority::Bulk, NOW).is_some());
    }

    #[test]
    fn a_change_during_a_turn_gives_another() {
        let mut queue = taken();
        queue.touch(&key("a"), NOW);
        assert_eq!(queue.take(Priority::Bulk, NOW), None);
        queue.finish(&key("a"), Turn::Idle, NOW);
        assert!(queue.take(Priority::Bulk, NOW).is_some());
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
            assert!(queue.take(Priority::Bulk, now).is_some());
        }
        assert_eq!(delays[..7], [250, 500, 1000, 2000, 4000, 8000, 10_000]);
        assert_eq!(delays[39], 10_000);
    }
}
