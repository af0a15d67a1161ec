//! What the manager's tasks have in common.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pleach_client::Client;
use pleach_core::controller::Controller;
use pleach_core::index::{Change, Event};
use pleach_core::queue::Time;
use pleach_core::settings::Settings;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use crate::Options;
use crate::intents::Announcer;
use crate::metrics::Metrics;
use crate::preflight::Checked;
use crate::review::Grants;

/// How long a lasting fault goes unmentioned after it was reported. Events are kept for an hour.
const QUIET: Duration = Duration::from_secs(30 * 60);

/// How long the API server is given to act on a change to a webhook configuration.
const SETTLE: Duration = Duration::from_millis(300);

/// For how long this replica may write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Term {
    Out,
    Until(Instant),
    Forever,
}

/// A part of readiness that a task looks after.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gate {
    Rules,
    Certificate,
}

pub struct Shared {
    pub client: Client,
    pub settings: Arc<Settings>,
    pub minor_version: u32,
    pub announcer: Announcer,
    /// The audiences of the API server's own tokens, and when they were learnt.
    pub audiences: Mutex<Option<(Instant, Vec<String>)>>,
    pub grants: Grants,
    pub metrics: Metrics,
    /// The queue may have a job.
    pub work: Notify,
    /// The tree or the configuration has changed.
    pub changes: watch::Sender<()>,
    /// A generated ResourceQuota has changed.
    pub counted: watch::Sender<()>,
    /// A NetworkPolicy has changed.
    pub fenced: watch::Sender<()>,
    controller: Mutex<Controller>,
    term: watch::Sender<Term>,
    stopping: AtomicBool,
    started: Instant,
    /// Why each gate is shut, or since when it has been open if it was ever shut.
    gates: Mutex<BTreeMap<Gate, Result<Option<Instant>, String>>>,
    reported: Mutex<HashMap<u64, Instant>>,
    hasher: RandomState,
}

/// A panic ends the process, so a poisoned lock is never seen by a task that goes on.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The time of day, as Kubernetes writes it.
pub fn timestamp() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

impl Shared {
    pub fn new(checked: Checked, options: &Options) -> Self {
        let settings = Arc::new(checked.settings);
        Self {
            client: checked.client,
            minor_version: checked.minor_version,
            announcer: Announcer::default(),
            audiences: Mutex::default(),
            grants: Grants::default(),
            metrics: Metrics::new(options.metrics_by_kind),
            work: Notify::new(),
            changes: watch::Sender::new(()),
            counted: watch::Sender::new(()),
            fenced: watch::Sender::new(()),
            controller: Mutex::new(Controller::new(settings.clone(), false)),
            settings,
            term: watch::Sender::new(Term::Out),
            stopping: AtomicBool::new(false),
            started: Instant::now(),
            gates: Mutex::default(),
            reported: Mutex::default(),
            hasher: RandomState::new(),
        }
    }

    pub fn controller(&self) -> MutexGuard<'_, Controller> {
        lock(&self.controller)
    }

    pub fn now(&self) -> Time {
        self.started.elapsed()
    }

    pub fn instant(&self, time: Time) -> Instant {
        self.started + time
    }

    pub fn observe(&self, event: Event) {
        let news = match event {
            Event::Changed(Change::Object(..) | Change::Quota(..))
            | Event::Clock(_)
            | Event::Intents(_)
            | Event::Webhooks(_)
            | Event::Widenings(_) => None,
            Event::Changed(Change::Fence(..)) => Some(&self.fenced),
            Event::Changed(Change::Generated(..)) | Event::QuotasListed(..) => Some(&self.counted),
            _ => Some(&self.changes),
        };
        self.controller().observe(event, self.now());
        self.work.notify_one();
        news.inspect(|news| news.send_replace(()));
    }

    pub fn set_term(&self, term: Term) {
        self.term.send_replace(term);
    }

    /// Whether this replica is the one that writes, at this very moment.
    pub fn leads(&self) -> bool {
        match *self.term.borrow() {
            Term::Out => false,
            Term::Until(end) => Instant::now() < end,
            Term::Forever => true,
        }
    }

    /// Waits until [`Shared::leads`] is as `wanted`.
    pub async fn until_leads(&self, wanted: bool) {
        let mut terms = self.term.subscribe();
        while self.leads() != wanted {
            let term = *terms.borrow_and_update();
            match term {
                Term::Until(end) if !wanted => drop(tokio::time::timeout_at(end, terms.changed()).await),
                _ => drop(terms.changed().await),
            }
        }
    }

    pub fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
        self.set_term(Term::Out);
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
            Some(since) if since.elapsed() < SETTLE => {
                Err("the API server is taking in the webhook configurations".into())
            }
            _ => Ok(()),
        }
    }

    /// Whether `fault` is worth reporting: a write that keeps failing is retried every few seconds.
    pub fn is_news(&self, fault: impl Hash) -> bool {
        let (mut reported, key) = (lock(&self.reported), self.hasher.hash_one(fault));
        if reported.get(&key).is_some_and(|at| at.elapsed() < QUIET) {
            return false;
        }
        if reported.len() == reported.capacity() {
            reported.retain(|_, at| at.elapsed() < QUIET);
        }
        reported.insert(key, Instant::now());
        true
    }

    pub fn warn_once(&self, message: &str) {
        if self.is_news(message) {
            tracing::warn!("{message}");
        }
    }
}
