//! An amount, such as bytes or threads, of which no tree can hold all.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use pleach_core::Name;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::sync::lock;

pub struct Budget {
    per_tree: u32,
    total: Arc<Semaphore>,
    trees: Mutex<HashMap<Name, Weak<Semaphore>>>,
}

/// A part of a budget. Dropping it gives the part back.
pub struct Grant {
    _permits: [OwnedSemaphorePermit; 2],
}

impl Budget {
    pub fn new(per_tree: u32, total: usize) -> Self {
        Self { per_tree, total: Arc::new(Semaphore::new(total)), trees: Mutex::default() }
    }

    fn of_tree(&self, tree: &Name) -> Arc<Semaphore> {
        let mut trees = lock(&self.trees);
        trees.retain(|_, semaphore| semaphore.strong_count() > 0);
        trees.get(tree).and_then(Weak::upgrade).unwrap_or_else(|| {
            let semaphore = Arc::new(Semaphore::new(self.per_tree as usize));
            trees.insert(tree.clone(), Arc::downgrade(&semaphore));
            semaphore
        })
    }

    /// More than one tree's part counts as the whole of that part.
    fn capped(&self, amount: usize) -> u32 {
        u32::try_from(amount).map_or(self.per_tree, |amount| amount.min(self.per_tree))
    }

    /// Waits in line for `amount`.
    pub async fn take(&self, tree: &Name, amount: usize) -> Grant {
        let amount = self.capped(amount);
        let take =
            async |from: Arc<Semaphore>| from.acquire_many_owned(amount).await.expect("it is never closed");
        Grant { _permits: [take(self.of_tree(tree)).await, take(self.total.clone()).await] }
    }

    /// Returns nothing if `amount` is not free now.
    pub fn try_take(&self, tree: &Name, amount: usize) -> Option<Grant> {
        let take = |from: Arc<Semaphore>| from.try_acquire_many_owned(self.capped(amount)).ok();
        Some(Grant { _permits: [take(self.of_tree(tree))?, take(self.total.clone())?] })
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_tree_waits_for_its_own_part_and_for_the_total() {
        let budget = Budget::new(2, 5);
        let take = |tree: &str, amount| budget.take(&tree.into(), amount).now_or_never();
        let first = take("a", 100);
        assert!(first.is_some() && take("a", 1).is_none());
        let second = take("b", 2);
        assert!(second.is_some() && take("c", 2).is_none() && take("c", 1).is_some());
        drop(first);
        assert!(take("a", 2).is_some());
    }
}
