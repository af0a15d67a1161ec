//! A replica's writer, split into stages so that anything can happen between two of its requests.

use std::sync::Arc;

use pleach_core::controller::{Job, Outcome};
use pleach_core::decide::{Action, CopyWrite};
use pleach_core::entry::Entry;
use pleach_core::index::{Change, Key};
use pleach_core::model::{Meta, Namespace};
use pleach_core::queue::{Priority, Time};
use pleach_core::read::{Read, Reading};
use pleach_core::{Name, names};
use serde_json::json;

use super::World;
use super::checks::numbers;
use crate::facts::{N, Object};
use crate::server::{CrdState, name};
use crate::step::Fault;
use crate::{Checked, Safeguard};

/// A write that has been sent.
pub struct Sent {
    pub key: Key,
    pub action: Action,
    /// The write must have been correct at some instant since this time.
    pub since: Time,
    /// The user's object that was saved before this write replaces it.
    pub kept: Option<Object>,
}

impl Sent {
    /// Returns whether the write replaces a user's object that has not been saved yet.
    pub fn awaits_saving(&self) -> bool {
        let is_users = |write: &CopyWrite| write.replaces.as_ref().is_some_and(|old| old.original);
        self.kept.is_none() && matches!(&self.action, Action::Copy(write) if is_users(write))
    }
}

pub struct RunningJob {
    job: Job,
    readings: Vec<Arc<Reading>>,
    pub sent: Option<Sent>,
}

impl World {
    fn live(&self, key: &Key) -> Change {
        self.change(key, self.server.get(key), true)
    }

    /// What is stored in a namespace.
    fn live_in(&self, namespace: &Name, wanted: fn(&Key) -> bool) -> impl Iterator<Item = Change> {
        let keys =
            self.server.objects.keys().filter(move |key| wanted(key) && key.target().1 == Some(namespace));
        keys.map(|key| self.live(key))
    }

    pub fn read(&self, read: &Read) -> Reading {
        let one = |key: Key| match self.live(&key) {
            Change::Anchor { parent, name, anchor } => Reading::Anchor { parent, name, anchor },
            Change::Object(key, entry) => Reading::Object(key, entry),
            Change::Config(config) => Reading::Config(config),
            other => panic!("{other:?} is not read alone"),
        };
        match read.clone() {
            Read::Namespace(name) => {
                match [Key::Namespace, Key::Hierarchy].map(|key| self.live(&key(name.clone()))) {
                    [Change::Namespace(_, namespace), Change::Hierarchy(_, hierarchy)] => {
                        Reading::Namespace { name, namespace, hierarchy }
                    }
                    _ => unreachable!("a change is of its key's kind"),
                }
            }
            Read::Anchor { parent, name } => one(Key::Anchor { parent, name }),
            Read::Object(key) => one(Key::Object(key)),
            Read::Config => one(Key::Config),
            Read::Anchors(parent) => {
                let each = |change| {
                    if let Change::Anchor { name, anchor, .. } = change {
                        Some((name, *anchor?))
                    } else {
                        None
                    }
                };
                let anchors =
                    self.live_in(&parent, |key| matches!(key, Key::Anchor { .. })).filter_map(each).collect();
                Reading::Anchors { parent, anchors }
            }
            Read::Quotas(namespace) => {
                let each = |change| {
                    if let Change::Quota(place, quota) = change { Some((place.name, *quota?)) } else { None }
                };
                let quotas =
                    self.live_in(&namespace, |key| matches!(key, Key::Quota(_))).filter_map(each).collect();
                Reading::Quotas { namespace, quotas }
            }
            Read::Policies(namespace) => {
                let each = |change| {
                    if let Change::Policy(place, policy) = change {
                        Some((place.name, *policy?))
                    } else {
                        None
                    }
                };
                let policies =
                    self.live_in(&namespace, |key| matches!(key, Key::Policy(_))).filter_map(each).collect();
                Reading::Policies { namespace, policies, serving: true }
            }
            Read::Version(key) => {
                Reading::Version(key.clone(), self.server.get(&key).map(|object| Meta::of(object).version))
            }
            Read::Crds => Reading::Crds {
                serving: self.server.crds == [CrdState::Served; 2] || !self.has(Safeguard::CrdFreezes),
            },
            Read::Intents => Reading::Intents(self.list.current()),
            Read::Branch(top) => self.read_branch(&top),
            Read::Sources { kind, namespace } => {
                let each = |key: &Key| match self.live(key) {
                    Change::Object(key, Some(entry)) if key.kind == kind && !entry.is_copy() => {
                        Some((key.namespace, key.name, entry))
                    }
                    _ => None,
                };
                let is_there =
                    |key: &&Key| matches!(key, Key::Object(_)) && key.target().1 == namespace.as_deref();
                let sources = self.server.objects.keys().filter(is_there).filter_map(each).collect();
                Reading::Sources { kind, namespace, sources }
            }
            Read::Catalog => panic!("no tenant changes the configuration"),
        }
    }

    fn read_branch(&self, top: &Name) -> Reading {
        let mut annotated = Vec::new();
        let mut readings = Vec::new();
        for member in (0..N).map(name).filter(|_| self.has(Safeguard::BranchReadLive)) {
            let stored = self.server.get(&Key::Namespace(member.clone())).map(Namespace::of);
            let Some(namespace) = stored.filter(|stored| stored.labels.contains_key(&names::tree_label(top)))
            else {
                continue;
            };
            if namespace.labels.contains_key(names::HAS_CHILDREN) {
                readings.push(self.read(&Read::Anchors(member.clone())));
            }
            match namespace.annotated_parent() {
                Some(_) => annotated.push((member, namespace)),
                None => readings.push(self.read(&Read::Namespace(member))),
            }
        }
        Reading::Branch { annotated, readings }
    }

    /// Returns the safeguard that this job's confirming reads implement.
    fn confirmation(job: &Job) -> Option<Safeguard> {
        match (&job.key, &job.decision.action) {
            (Key::Object(_), Action::Delete(_)) => Some(Safeguard::ConfirmDelete),
            (Key::Namespace(_), Action::Delete(_)) => Some(Safeguard::ConfirmNamespace),
            (Key::Namespace(_), Action::Create(_)) => Some(Safeguard::ConfirmCreation),
            (Key::Namespace(_), Action::Patch(_)) | (Key::Boundary(_), _) => Some(Safeguard::ConfirmPolicy),
            (Key::GeneratedQuota(_), _) => Some(Safeguard::ConfirmQuota),
            (_, Action::Copy(write)) if write.body.is_some() => Some(match &write.replaces {
                Some(old) if old.original => Safeguard::ConfirmOverwrite,
                _ => Safeguard::ConfirmCopy,
            }),
            _ => None,
        }
    }

    /// Returns whether the job exists only because of the safeguard that is turned off. Such a job is never
    /// finished.
    fn is_left_undone(&self, job: &Job) -> bool {
        let facts = &self.server.facts;
        let (at, _) = numbers(&job.key);
        let anchor = facts.spaces[at].subnamespace_of.and_then(|parent| facts.spaces[parent].anchors[at]);
        match (&job.key, &job.decision.action) {
            (Key::Namespace(_), Action::Delete(_)) => {
                !self.has(Safeguard::CascadeDriven)
                    && anchor.is_some_and(|anchor| !anchor.deleting)
                    && facts.spaces[at].subnamespace_of.is_some_and(|parent| self.server.pinned[parent])
            }
            (Key::Object(_), Action::Delete(_)) => {
                !self.has(Safeguard::RevokedWhileTerminating)
                    && facts.spaces[at].terminating
                    && self.server.pinned[at]
            }
            _ => false,
        }
    }

    /// Takes the next job, if there is one, through `stages`.
    pub fn begin(&mut self, at: usize, least: Priority, stages: usize) -> Checked<bool> {
        let now = self.server.now();
        let replica = &mut self.replicas[at];
        // A job that stops part of the way also begins with some dirty keys not looked at.
        let mut keys = 0..stages.saturating_add(1).saturating_mul(4);
        replica.controller.check_dirty_keys(now, || keys.next().is_some());
        let may_start = |_: &Name, priority| priority <= least;
        let Some(job) = replica.controller.next(may_start, now, "2020-01-01T00:00:00Z", || true) else {
            return Ok(replica.controller.queue().has_unchecked());
        };
        if self.is_left_undone(&job) {
            return Ok(true);
        }
        self.check_not_repeated(at, &job)?;
        let replica = &mut self.replicas[at];
        replica.unseen.insert(job.key.clone(), None);
        replica.flights.push(RunningJob { job, readings: Vec::new(), sent: None });
        let last = replica.flights.len() - 1;
        self.advance(at, last, stages, Fault::None).map(|()| true)
    }

    /// Takes the next job as far as sending its write.
    pub fn send(&mut self, at: usize) -> Checked {
        let position = self.replicas[at].flights.len();
        self.begin(at, Priority::Bulk, 0)?;
        while self.replicas[at].flights.get(position).is_some_and(|flight| flight.sent.is_none()) {
            self.advance(at, position, 1, Fault::None)?;
        }
        Ok(())
    }

    pub fn advance(&mut self, at: usize, job: usize, stages: usize, fault: Fault) -> Checked {
        let Some(position) = job.checked_rem(self.replicas[at].flights.len()) else { return Ok(()) };
        let mut flight = self.replicas[at].flights.remove(position);
        for _ in 0..stages {
            if let Some(outcome) = self.stage(at, &mut flight, fault)? {
                let now = self.server.now();
                let replica = &mut self.replicas[at];
                let wrote = matches!(outcome, Outcome::Wrote | Outcome::Copied { changed: true, .. });
                replica
                    .unseen
                    .entry(flight.job.key.clone())
                    .and_modify(|since| *since = wrote.then_some(now));
                let outcome =
                    if wrote && !self.has(Safeguard::HoldAfterWrite) { Outcome::Stale } else { outcome };
                self.replicas[at].controller.finish(flight.job, outcome, now);
                return Ok(());
            }
        }
        self.replicas[at].flights.insert(position, flight);
        Ok(())
    }

    /// Runs one stage: a read, the check, or the arrival of the write. Returns the outcome once there is one.
    fn stage(&mut self, at: usize, flight: &mut RunningJob, fault: Fault) -> Checked<Option<Outcome>> {
        let job = &flight.job;
        let now = self.server.now();
        let confirms = Self::confirmation(job).is_none_or(|safeguard| self.has(safeguard));
        if let Some(read) = job.decision.confirm.get(flight.readings.len()).filter(|_| confirms) {
            let index = self.replicas[at].controller.index();
            let usable = |(began, reading): &&(Time, Arc<Reading>)| {
                let listed =
                    matches!(read, Read::Version(key) if !matches!(key, Key::Object(_) | Key::Config));
                job.takes_read(*began, now)
                    || (listed && job.takes_list(*began, now))
                    || (!self.has(Safeguard::FreshReads) && index.agrees(reading))
            };
            let known = self.replicas[at].readings.get(read).filter(usable).cloned();
            let (began, reading) = known.unwrap_or_else(|| (now, Arc::new(self.read(read))));
            self.replicas[at].readings.insert(read.clone(), (began, reading.clone()));
            flight.readings.push(reading);
            return Ok(None);
        }
        let Some(sent) = &mut flight.sent else {
            let action = match flight.readings.is_empty() {
                true => Some(job.decision.action.clone()),
                false => self.replicas[at].controller.confirm(job, &flight.readings),
            };
            let Some(action) = action else { return Ok(Some(Outcome::Stale)) };
            self.check_order(at, &job.key, &action)?;
            if let (Action::Delete(meta), true) = (&action, job.decision.needs_admission) {
                return self.expire(at, &job.key, meta, fault).map(|()| Some(Outcome::Stale));
            }
            flight.sent = Some(Sent { key: job.key.clone(), action, since: job.dirty_since, kept: None });
            return Ok(None);
        };
        if let Action::Copy(write) = &sent.action
            && let Some(old) = write.replaces.as_ref().filter(|_| sent.awaits_saving())
            && self.has(Safeguard::KeepDisplaced)
        {
            sent.kept =
                self.server.get(&sent.key).filter(|object| Meta::of(object) == old.meta).map(Object::of);
            return Ok(sent.kept.is_none().then_some(Outcome::Stale));
        }
        Ok(Some(match fault {
            Fault::Refused => Outcome::Failed("500".into()),
            Fault::Conflict => Outcome::Stale,
            Fault::ReplyLost => self.arrive(sent).map(|_| Outcome::Failed("no answer".into()))?,
            Fault::None => self.arrive(sent)?,
        }))
    }

    pub fn arrive(&mut self, sent: &Sent) -> Checked<Outcome> {
        let key = &sent.key;
        let stored = self.server.get(key).map(Meta::of);
        let at = |version: &str, safeguard| {
            stored.as_ref().is_some_and(|meta| *meta.version == *version || !self.has(safeguard))
        };
        let applies = match &sent.action {
            Action::Create(_) => stored.is_none(),
            Action::Patch(write) => at(
                write.body["metadata"]["resourceVersion"].as_str().unwrap_or_default(),
                Safeguard::UpdatePrecondition,
            ),
            Action::Delete(meta) => at(&meta.version, Safeguard::DeletePrecondition),
            Action::Copy(write) => match &write.replaces {
                Some(old) => at(&old.meta.version, Safeguard::UpdatePrecondition),
                None => stored.is_none(),
            },
            Action::Warn(warning) => return Ok(Outcome::Warned((**warning).clone())),
            Action::Nothing | Action::Solve(_) => false,
        };
        if !applies {
            return Ok(Outcome::Stale);
        }
        self.check_write(sent)?;
        if let (Key::Namespace(_), Action::Create(_), Some(tenant)) = (key, &sent.action, &mut self.tenant) {
            tenant.note_creation(&self.server.facts, numbers(key).0);
        }
        let done = match &sent.action {
            Action::Create(write) => self.server.create(key, write.body.clone()),
            Action::Patch(write) => self.server.patch(key, &write.body),
            Action::Delete(_) => self.server.delete(key),
            Action::Copy(write) => return Ok(self.copy(key, write).unwrap_or(Outcome::Stale)),
            Action::Warn(_) | Action::Nothing | Action::Solve(_) => false,
        };
        Ok(if done { Outcome::Wrote } else { Outcome::Stale })
    }

    fn copy(&mut self, key: &Key, write: &CopyWrite) -> Option<Outcome> {
        let mut copy = write.body.as_ref()?.to_value();
        let before = self.server.version;
        if self.server.alters_copies {
            copy["injected"] = json!(true);
        }
        match write.replaces {
            Some(_) => self.server.update(key, |object| *object = copy),
            None => self.server.create(key, copy),
        };
        let stored =
            Entry::reduce(&self.settings, key.target().0, self.server.get(key)?.clone(), false).digests;
        Some(Outcome::Copied {
            wanted: write.wanted,
            stored: if self.has(Safeguard::RememberAltered) { stored } else { write.wanted },
            replaced: write.replaces.as_ref().map(|old| old.digests),
            changed: self.server.version != before,
        })
    }
}
