//! The index and the queue together: events and results go in, jobs come out.

use std::sync::Arc;

use crate::Name;
use crate::decide::{Action, Decision, Warning, decide};
use crate::entry::Digests;
use crate::index::{Event, Index, Key, ObjectKey};
use crate::key::NamespacedName;
use crate::metadata::Rejection;
use crate::queue::{Priority, Queue, Taken, Time, Turn};
use crate::read::Reading;
use crate::settings::Settings;

/// How long the result of one read may be reused to confirm other decisions.
pub const FRESH: Time = Time::from_secs(1);
/// How long a list of a kind's versions may be reused. This is longer, because a list costs more.
pub const FRESH_LIST: Time = Time::from_secs(30);

/// A decision to carry out. It must be given back to [`Controller::finish`].
#[derive(Debug)]
pub struct Job {
    pub key: Key,
    pub decision: Decision,
    /// Only a read begun at or after this can confirm the decision.
    pub dirty_since: Time,
    pub priority: Priority,
    /// Whether the key's last turn failed or was overtaken.
    pub retried: bool,
    timestamp: String,
}

impl Job {
    /// Returns whether a read that started at `began` can confirm the job.
    pub fn takes_read(&self, began: Time, now: Time) -> bool {
        began >= self.dirty_since && now < began + FRESH
    }

    /// Returns whether a list of versions that started at `began` can confirm the job.
    pub fn takes_list(&self, began: Time, now: Time) -> bool {
        began >= self.dirty_since && now < began + FRESH_LIST
    }

    /// Returns whether the job may wait for a list. A retried job may not, because a list is slow and a
    /// source that changes often could overtake the job every time.
    pub fn waits_for_lists(&self) -> bool {
        self.priority == Priority::Bulk && !self.retried
    }
}

#[derive(Debug)]
pub enum Outcome {
    Wrote,
    /// A copy was sent as `wanted` in place of `replaced`, and is now as `stored`.
    Copied {
        wanted: Digests,
        stored: Digests,
        replaced: Option<Digests>,
        changed: bool,
    },
    Warned(Warning),
    /// The server rejected these labels or annotations, and accepts the namespace without them.
    Rejected(Vec<Rejection>),
    /// The server is ahead of the index.
    Stale,
    Failed(String),
}

#[derive(Debug)]
pub struct Controller {
    index: Index,
    queue: Queue,
    /// False while this replica only serves admission.
    writes: bool,
    status_due: bool,
}

impl Controller {
    pub fn new(settings: Arc<Settings>, writes: bool) -> Self {
        Self { index: Index::new(settings), queue: Queue::default(), writes, status_due: false }
    }

    pub fn index(&self) -> &Index {
        &self.index
    }

    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// Starts or stops writing. Jobs that were handed out earlier must not be finished afterwards.
    pub fn set_writes(&mut self, writes: bool, now: Time) {
        self.writes = writes;
        self.queue = Queue::default();
        self.index.history.settle_all();
        self.mark(self.index.everything(), now);
    }

    pub fn observe(&mut self, event: Event, now: Time) {
        let key = if let Event::Changed(change) = &event { Some(change.key()) } else { None };
        if let Some(key) = &key {
            self.queue.observe(key);
        }
        self.status_due |= !matches!(event, Event::Clock(_));
        let mut dirty = self.index.apply(event);
        // A generated quota's usage changes with every pod, which must not keep its limits from being
        // confirmed. No change is missed, because a job's turn is always followed by another.
        if let Some(counted @ Key::GeneratedQuota(_)) = key.filter(|key| self.queue.is_running(key)) {
            dirty.retain(|other| *other != counted);
        }
        self.mark(dirty, now);
    }

    /// Refreshes the statuses of the configuration and the policies, which change too often to be written on
    /// every event.
    pub fn tick(&mut self, now: Time) {
        if std::mem::take(&mut self.status_due) {
            self.mark(self.index.policy_keys().chain([Key::Config]).collect(), now);
        } else if self.index.history.stuck_since(i64::MAX).next().is_some() {
            self.mark(vec![Key::Config], now);
        }
    }

    fn mark(&mut self, keys: Vec<Key>, now: Time) {
        if !self.writes {
            return;
        }
        for key in keys {
            // Most dirty keys need no write, so they are not queued.
            if !self.queue.touch(&key, now) && decide(&self.index, &key, "").action != Action::Nothing {
                let (tree, priority) = self.lane(&key);
                self.index.history.unsettle(&key);
                self.queue.add(key, tree, priority, now);
            }
        }
    }

    fn lane(&self, key: &Key) -> (Name, Priority) {
        let forest = self.index.forest();
        let (namespace, priority) = match key {
            Key::Namespace(name) => (forest.claimants(name).next().unwrap_or(name), Priority::Tree),
            Key::Hierarchy(name) | Key::Anchor { parent: name, .. } => (name, Priority::Tree),
            Key::Object(key) if self.index.parent_if_not_ready(&key.namespace).is_some() => {
                (&key.namespace, Priority::NewNamespace)
            }
            Key::Object(key) => (&key.namespace, Priority::Bulk),
            Key::Quota(place) | Key::GeneratedQuota(place) | Key::Policy(place) | Key::Boundary(place) => {
                (&place.namespace, Priority::Tree)
            }
            Key::Config => return ("".into(), Priority::Tree),
        };
        (forest.lineage(namespace).top().clone(), priority)
    }

    /// Returns the next job that is at least as urgent as `least`. `timestamp` is the wall-clock time, which
    /// becomes the transition time of new conditions.
    pub fn next(&mut self, least: Priority, now: Time, timestamp: &str) -> Option<Job> {
        loop {
            let taken = self.queue.take(least, now)?;
            let decision = decide(&self.index, &taken.key, timestamp);
            if decision.action == Action::Nothing {
                let mut dirty = Vec::new();
                self.succeeded(&taken.key, &mut dirty);
                if self.index.history.settle(&taken.key) {
                    self.status_due = true;
                    // The anchor keeps its finalizer while its namespace may still be created, so decide it
                    // again.
                    if let Key::Namespace(name) = &taken.key {
                        self.index.tree_keys(name, &mut dirty);
                    }
                }
                self.queue.finish(&taken.key, Turn::Idle, now);
                dirty.retain(|other| *other != taken.key && !self.queue.is_running(other));
                self.mark(dirty, now);
            } else if decision.can_wait && !taken.debounced {
                self.queue.finish(&taken.key, Turn::Debounce, now);
            } else {
                let Taken { key, dirty_since, priority, retried, .. } = taken;
                let timestamp = timestamp.into();
                return Some(Job { key, decision, dirty_since, priority, retried, timestamp });
            }
        }
    }

    fn is_overtaken(&self, job: &Job) -> bool {
        self.queue.is_dirtied(&job.key) && !job.decision.outlasts_changes
    }

    /// Returns whether waiting for the watches could still let `readings` confirm the job.
    pub fn is_behind(&self, job: &Job, readings: &[Arc<Reading>]) -> bool {
        !self.is_overtaken(job) && !readings.iter().all(|reading| self.index.agrees(reading))
    }

    /// Decides again, given the answers to the job's reads. Returns the action to take, unless the index is
    /// behind the server or the decision now needs other reads.
    ///
    /// If nothing that affects the key has changed since before the reads began, and every read agrees with
    /// the index, then all the inputs of the decision were true at one instant.
    pub fn confirm(&mut self, job: &Job, readings: &[Arc<Reading>]) -> Option<Action> {
        if self.is_overtaken(job) || !readings.iter().all(|reading| self.index.agrees(reading)) {
            return None;
        }
        for reading in readings {
            if let Reading::Object(key, Some(live)) = &**reading
                && let Some(body) = live.source().and_then(|source| source.body.clone())
                && self.index.forest().is_parent(&key.namespace)
                && let Some(entry) = self.index.entry_mut(key)
            {
                entry.set_body(Some(body));
            }
        }
        let again = decide(&self.index, &job.key, &job.timestamp);
        let covered = again.confirm.iter().all(|read| job.decision.confirm.contains(read));
        let is_same = !self.queue.is_dirtied(&job.key) || again == job.decision;
        (covered && is_same && again.action != Action::Nothing).then_some(again.action)
    }

    pub fn finish(&mut self, job: Job, outcome: Outcome, now: Time) {
        let key = job.key;
        let mut dirty = Vec::new();
        let turn = match outcome {
            Outcome::Wrote => Turn::Wrote,
            Outcome::Copied { wanted, stored, replaced, changed } => {
                if let Key::Object(key) = &key {
                    self.index.history.copied(key, wanted, stored, replaced);
                }
                if changed { Turn::Wrote } else { Turn::Again }
            }
            Outcome::Warned(warning) => {
                self.index.history.warned(&warning);
                Turn::Again
            }
            Outcome::Rejected(rejections) => {
                if let Key::Namespace(name) = &key {
                    self.index.forest_mut().edit(name, |node| {
                        node.rejections.retain(|old| !rejections.iter().any(|new| new.same_key(old)));
                        node.rejections.extend(rejections);
                    });
                    self.waiting_on(&key, &mut dirty);
                }
                Turn::Again
            }
            Outcome::Stale => Turn::Retry,
            Outcome::Failed(message) => {
                if self.index.history.failed(&key, message) {
                    self.status_due = true;
                    self.waiting_on(&key, &mut dirty);
                }
                Turn::Retry
            }
        };
        if turn == Turn::Retry {
            let time_of_day = self.index.tenancy().now;
            self.index.history.retried(&key, time_of_day);
        } else {
            self.succeeded(&key, &mut dirty);
        }
        self.queue.finish(&key, turn, now);
        dirty.retain(|other| *other != key);
        self.mark(dirty, now);
    }

    fn succeeded(&mut self, key: &Key, dirty: &mut Vec<Key>) {
        let had_failed = self.index.failure(key).is_some();
        self.status_due |= self.index.history.succeeded(key);
        if had_failed {
            self.index.quota_keys(&key.object_key().namespace, dirty);
        }
    }

    /// Adds the keys that wait for `key` or report its failure.
    fn waiting_on(&self, key: &Key, dirty: &mut Vec<Key>) {
        match key {
            Key::Namespace(name) => {
                self.index.tree_keys(name, dirty);
                self.index.subtree_keys(name, dirty);
            }
            Key::Hierarchy(name) => self.index.tree_keys(name, dirty),
            Key::Object(ObjectKey { namespace, .. }) | Key::Boundary(NamespacedName { namespace, .. }) => {
                self.index.tree_keys(namespace, dirty);
                self.index.quota_keys(namespace, dirty);
            }
            Key::GeneratedQuota(place) => self.index.tree_keys(&place.namespace, dirty),
            _ => {}
        }
    }

    /// Forgets a rejection, because the server now accepts the label or annotation.
    pub fn forget_rejection(&mut self, name: &Name, rejection: &Rejection, now: Time) {
        self.index.forest_mut().edit(name, |node| node.rejections.retain(|old| old != rejection));
        let mut dirty = Vec::new();
        self.index.subtree_keys(name, &mut dirty);
        self.mark(dirty, now);
    }

    /// Returns whether every parent has its label, so that admission sees its sources. A parent whose write
    /// keeps failing does not hold back the rest.
    pub fn parents_are_marked(&self) -> bool {
        self.index.forest().names().all(|name| self.index.is_guarded_parent(name))
    }
}
