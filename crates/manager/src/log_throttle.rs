//! Keeps a lasting fault from filling the log. Each task has a throttle of its own.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use crate::sync::lock;

/// How long a fault is not reported again. It is less than the hour for which Kubernetes keeps events.
const QUIET_PERIOD: Duration = Duration::from_secs(30 * 60);

#[derive(Default)]
pub struct LogThrottle {
    reported: Mutex<HashMap<u64, Instant>>,
    hasher: RandomState,
}

impl LogThrottle {
    /// Returns whether `fault` has not been reported lately, and records it as reported.
    pub fn should_report(&self, fault: impl Hash) -> bool {
        let mut reported = lock(&self.reported);
        let key = self.hasher.hash_one(fault);
        if reported.get(&key).is_some_and(|at| at.elapsed() < QUIET_PERIOD) {
            return false;
        }
        if reported.len() == reported.capacity() {
            reported.retain(|_, at| at.elapsed() < QUIET_PERIOD);
        }
        reported.insert(key, Instant::now());
        true
    }

    pub fn warn(&self, message: &str) {
        if self.should_report(message) {
            tracing::warn!("{message}");
        }
    }
}
