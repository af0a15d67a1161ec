//! How the trees share the writers.

use std::collections::HashMap;

use super::Priority;
use crate::Name;

/// The jobs that are running, against a limit.
///
/// A tree may start a job only while it has fewer than some multiple of the slots that are still free. So one
/// tree alone gets most of them, and some are always left for the next tree, and for more urgent work.
#[derive(Debug)]
pub struct Share {
    slots: usize,
    trees: HashMap<Name, Running>,
    /// How many slots are taken.
    taken: usize,
    /// How many jobs have given their slot up.
    slow: usize,
}

#[derive(Debug, Default, Clone, Copy)]
struct Running {
    jobs: usize,
    slow: usize,
}

impl Share {
    pub fn new(slots: usize) -> Self {
        Self { slots, trees: HashMap::new(), taken: 0, slow: 0 }
    }

    pub fn is_full(&self) -> bool {
        self.taken >= self.slots
    }

    pub fn jobs_of(&self, tree: &Name) -> usize {
        self.trees.get(tree).map_or(0, |running| running.jobs)
    }

    pub fn admits(&self, tree: &Name, priority: Priority) -> bool {
        let own = self.trees.get(tree).copied().unwrap_or_default();
        let free = self.slots.saturating_sub(self.taken + own.slow);
        let jobs_per_free_slot = match priority {
            Priority::Bulk => 3,
            Priority::Tightening => 6,
            Priority::Tree | Priority::NewNamespace => 12,
        };
        free > 0 && (own.jobs == 0 || own.jobs < jobs_per_free_slot * (free - 1))
    }

    pub fn start(&mut self, tree: &Name) {
        self.trees.entry(tree.clone()).or_default().jobs += 1;
        self.taken += 1;
    }

    /// Frees the slot of a job that hangs. The job still counts against its own tree. It returns false if
    /// too many jobs hang already, which means that the API server itself is slow.
    pub fn set_slow(&mut self, tree: &Name) -> bool {
        if self.slow >= 3 * self.slots {
            return false;
        }
        self.slow += 1;
        self.trees.entry(tree.clone()).or_default().slow += 1;
        self.taken -= 1;
        true
    }

    pub fn finish(&mut self, tree: &Name, was_slow: bool) {
        let Some(running) = self.trees.get_mut(tree) else { return };
        running.jobs -= 1;
        if was_slow {
            running.slow -= 1;
            self.slow -= 1;
        } else {
            self.taken -= 1;
        }
        if running.jobs == 0 {
            self.trees.remove(tree);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(share: &mut Share, tree: &str, priority: Priority) -> usize {
        let tree = tree.into();
        let before = share.jobs_of(&tree);
        while share.admits(&tree, priority) {
            share.start(&tree);
        }
        share.jobs_of(&tree) - before
    }

    #[test]
    fn one_tree_leaves_room_for_its_own_urgent_work_and_for_others() {
        let mut share = Share::new(32);
        assert_eq!(fill(&mut share, "a", Priority::Bulk), 24);
        assert_eq!(fill(&mut share, "a", Priority::Tightening), 3);
        assert_eq!(fill(&mut share, "a", Priority::Tree), 2);
        assert_eq!(fill(&mut share, "b", Priority::Bulk), 2);
        assert_eq!(fill(&mut share, "c", Priority::Bulk), 1);
        assert!(share.is_full());
    }

    #[test]
    fn jobs_that_hang_hold_back_only_their_own_tree() {
        let mut share = Share::new(32);
        for tree in ["a", "b", "c", "d"] {
            assert_eq!(fill(&mut share, tree, Priority::Bulk), 24);
            for _ in 0..24 {
                assert!(share.set_slow(&tree.into()));
            }
            assert_eq!(fill(&mut share, tree, Priority::Bulk), 0);
        }
        share.finish(&"a".into(), true);
        assert_eq!(fill(&mut share, "a", Priority::Bulk), 1);
        assert!(share.set_slow(&"a".into()));
        assert_eq!(fill(&mut share, "e", Priority::Bulk), 24);
        assert!(!share.set_slow(&"e".into()));
    }

    #[test]
    fn a_single_slot_is_usable() {
        assert_eq!(fill(&mut Share::new(1), "a", Priority::Bulk), 1);
    }
}
