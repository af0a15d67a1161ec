//! Room for large admission requests, whose parsed JSON can take 25 times as much memory as their bytes.

use pleach_core::Name;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::budget::{Budget, Grant};

/// A review up to this size needs no room.
pub const LARGE: usize = 128 << 10;

/// A review goes through three stages. Only the first is shared by all trees in one line, and it is brief.
pub struct LargeReviews {
    arriving: Semaphore,
    waiting: Budget,
    judged: Budget,
}

impl LargeReviews {
    const ARRIVING: usize = 16 << 20;

    pub fn new() -> Self {
        Self {
            arriving: Semaphore::new(Self::ARRIVING),
            waiting: Budget::new(24 << 20, 48 << 20),
            judged: Budget::new(2 << 20, 4 << 20),
        }
    }

    /// Waits for room to receive a review, whose tree is not known yet.
    pub async fn receive(&self, size: usize) -> SemaphorePermit<'_> {
        self.arriving.acquire_many(size.min(Self::ARRIVING) as u32).await.expect("it is never closed")
    }

    /// Waits for room to parse and judge a review. Returns nothing if too much is waiting already.
    pub async fn enter(&self, received: SemaphorePermit<'_>, tree: &Name, size: usize) -> Option<Grant> {
        let _place = self.waiting.try_take(tree, size)?;
        drop(received);
        Some(self.judged.take(tree, size).await)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_tree_whose_reviews_hang_keeps_only_its_own_waiting() {
        let room = LargeReviews::new();
        let enter = |tree: &'static str| {
            let size = 3 << 20;
            let room = &room;
            Box::pin(async move { room.enter(room.receive(size).await, &tree.into(), size).await })
        };
        let hanging = enter("noisy").now_or_never().flatten();
        let mut waiting = Vec::from_iter((0..8).map(|_| enter("noisy")));
        assert!(hanging.is_some() && waiting.iter_mut().all(|review| review.now_or_never().is_none()));
        assert!(matches!(enter("noisy").now_or_never(), Some(None)));
        assert!(matches!(enter("quiet").now_or_never(), Some(Some(_))));
    }
}
