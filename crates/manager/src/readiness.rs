//! The conditions of readiness that tasks report, and that the readiness probe reads.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::Instant;

use crate::sync::lock;

/// How long the API server is given to act on a change to a webhook configuration.
const SETTLE_TIME: Duration = Duration::from_millis(300);

/// A condition of readiness that one task reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gate {
    Rules,
    Certificate,
}

#[derive(Default)]
pub struct Readiness {
    /// Why each gate is closed or, for an open one that was ever closed, when it opened.
    gates: Mutex<BTreeMap<Gate, Result<Option<Instant>, String>>>,
    stopping: AtomicBool,
}

impl Readiness {
    pub fn set_stopping(&self) {
        self.stopping.store(true, Ordering::Relaxed);
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    pub fn set_gate(&self, gate: Gate, state: Result<(), String>) {
        let mut gates = lock(&self.gates);
        let since = match gates.get(&gate) {
            Some(Ok(since)) => *since,
            Some(Err(_)) => Some(Instant::now()),
            None => None,
        };
        gates.insert(gate, state.map(|()| since));
    }

    pub fn check_gate(&self, gate: Gate) -> Result<(), String> {
        match lock(&self.gates).get(&gate).ok_or("the webhook configurations have not been read")?.clone()? {
            Some(since) if since.elapsed() < SETTLE_TIME => {
                Err("the API server is taking in the webhook configurations".into())
            }
            _ => Ok(()),
        }
    }
}
