//! The server and the two replicas, one step at a time.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use pleach_core::Name;
use pleach_core::controller::Controller;
use pleach_core::decide::{Action, decide};
use pleach_core::index::Key;
use pleach_core::intent::{Carrier, Effect, Intent};
use pleach_core::ledger::Ledger;
use pleach_core::queue::{Priority, Time};
use pleach_core::read::{Read, Reading};
use pleach_core::settings::{Flags, Settings};

use crate::charges::Books;
use crate::checks::require;
use crate::facts::{Mode, numbered};
use crate::guards::Tenure;
use crate::jobs::{Flight, Sent};
use crate::list::{Keeper, List};
use crate::requests::OpenRequest;
use crate::server::{Server, Stream, name};
use crate::step::{Luck, Step};
use crate::tenant::Until;
use crate::watches::{Cursor, Watch};
use crate::{Checked, Safeguard, promise};

pub struct Replica {
    pub controller: Controller,
    pub leads: bool,
    pub keeper: Keeper,
    pub watches: [Watch; Stream::ALL.len()],
    pub flights: Vec<Flight>,
    /// The latest answer to each read, and when it was begun.
    pub readings: HashMap<Read, (Time, Arc<Reading>)>,
    pub ledgers: BTreeMap<Name, Ledger>,
    /// The keys that no watch has shown since their job began, and when that job wrote, if it has.
    pub unseen: HashMap<Key, Option<Time>>,
}

impl Replica {
    fn new(settings: &Arc<Settings>, leads: bool) -> Self {
        let (keeper, watches, flights, readings, ledgers, unseen) = Default::default();
        Self {
            controller: Controller::new(settings.clone(), leads),
            leads,
            keeper,
            watches,
            flights,
            readings,
            ledgers,
            unseen,
        }
    }
}

pub struct World {
    pub server: Server,
    pub settings: Arc<Settings>,
    pub replicas: [Replica; 2],
    pub books: Books,
    pub list: List,
    /// The tenant's requests that are under way.
    pub requests: Vec<OpenRequest>,
    /// Absent while admission is off.
    pub tenure: Option<Tenure>,
    /// Writes whose senders have died or stopped leading.
    in_transit: Vec<Sent>,
    without: Option<Safeguard>,
}

impl World {
    pub fn new(without: Option<Safeguard>) -> Self {
        let flags = Flags { managed_labels: vec!["team".into()], ..Flags::default() };
        let settings = Arc::new(Settings::new(flags).expect("the flags are valid"));
        let replicas = [true, false].map(|leads| Replica::new(&settings, leads));
        let (server, books, in_transit, list, requests) = Default::default();
        let mut world =
            Self { server, settings, replicas, books, list, requests, tenure: None, in_transit, without };
        world.server.act(Step::SetMode(Mode::Propagate));
        (0..2).for_each(|replica| world.start_watches(replica));
        world
    }

    pub fn has(&self, safeguard: Safeguard) -> bool {
        self.without != Some(safeguard)
    }

    fn leaves_jobs_undone(&self) -> bool {
        !self.has(Safeguard::CascadeDriven) || !self.has(Safeguard::RevokedWhileTerminating)
    }

    fn abandon_jobs(&mut self, at: usize) {
        let sent = self.replicas[at].flights.drain(..).filter_map(|flight| flight.sent);
        self.in_transit.extend(sent.filter(|sent| !sent.awaits_keeping()));
        self.replicas[at].unseen.clear();
        if let Some(tenure) = &mut self.tenure {
            tenure.leaders_changed = true;
        }
    }

    /// Says whether anything happened.
    fn run(&mut self, at: usize, jobs: usize) -> Checked<bool> {
        let mut any = self.catch_up(at);
        if !self.has(Safeguard::ReleaseWaits) {
            self.server.release_anchors_without_namespace();
        }
        for _ in 0..jobs {
            if !self.begin(at, Priority::Bulk, usize::MAX)? {
                break;
            }
            self.note_shape();
            any = true;
            self.catch_up(at);
        }
        Ok(any)
    }

    fn kubernetes(&mut self, steps: usize) -> bool {
        let step = |_: &usize| {
            let worked = self.server.control(self.server.version as usize * 7);
            self.note_shape();
            if !self.has(Safeguard::SweptAnchor) {
                self.list_swept_anchors();
            }
            worked
        };
        (0..steps).take_while(step).count() > 0
    }

    pub fn step(&mut self, step: Step) -> Checked {
        match step {
            Step::Charge { replica, namespace, pods, stored } => {
                if self.charge(replica, namespace, pods)? && stored {
                    self.store_charge(0);
                }
            }
            Step::HandOver => {
                self.settle()?;
                self.tenure = Some(Tenure::new(self.server.facts));
            }
            Step::Submit { ask, replica, until } => self.submit(ask, replica, until)?,
            Step::Proceed { request, until } => self.proceed(request, until)?,
            Step::Tidy { replica, stages } => _ = self.tidy(replica, stages),
            Step::StallList(at) => self.replicas[at].keeper.is_stalled = true,
            Step::AnHourPasses => {
                self.server.time_of_day += 3700;
                (0..2).for_each(|replica| self.tell_time(replica));
            }
            Step::StoreCharge(back) => self.store_charge(back),
            Step::Sweep(at) => self.sweep(at),
            Step::Kubernetes(steps) => _ = self.kubernetes(steps),
            Step::Deliver(at, stream) => _ = self.deliver(at, stream),
            Step::Stall(at, stream) => self.replicas[at].watches[stream as usize].stalled = true,
            Step::Resume(at) => {
                self.replicas[at].keeper.is_stalled = false;
                self.replicas[at].watches.iter_mut().for_each(|watch| watch.stalled = false);
            }
            Step::Expire(at, stream) => self.replicas[at].watches[stream as usize].cursor = Cursor::Unlisted,
            Step::BreakList(at, stream, after) => self.break_list(at, stream, after),
            Step::Run(at, jobs) => _ = self.run(at, jobs)?,
            Step::Begin(at, stages) => {
                // Now and then bulk work is passed over.
                let least = if stages % 5 == 4 { Priority::NewNamespace } else { Priority::Bulk };
                self.begin(at, least, stages)?;
            }
            Step::Send(at) => self.send(at)?,
            Step::Advance { replica, job, stages, luck } => self.advance(replica, job, stages, luck)?,
            Step::Arrive => {
                if let Some(sent) = self.in_transit.pop() {
                    self.arrive(&sent)?;
                }
            }
            Step::Kill(at) => {
                self.requests.retain(|open| open.replica != at || open.is_admitted());
                self.abandon_jobs(at);
                let old = std::mem::replace(&mut self.replicas[at], Replica::new(&self.settings, true));
                self.replicas[at]
                    .watches
                    .iter_mut()
                    .zip(old.watches)
                    .for_each(|(new, old)| new.stalled = old.stalled);
                self.start_watches(at);
            }
            Step::AskToMove { child, parent } => {
                self.list_unasked(child, Effect::AskedMove { to: name(parent) }, Carrier::Hierarchy);
                self.server.act(step);
            }
            Step::Lead(at, leads) if leads != self.replicas[at].leads => {
                self.abandon_jobs(at);
                self.replicas[at].leads = leads;
                self.replicas[at].controller.set_writes(leads, self.server.now());
            }
            Step::Wait { milliseconds } => {
                self.server.wait(Duration::from_millis(milliseconds));
                if milliseconds > 5000 && self.tenure.is_none() {
                    self.tidy(0, usize::MAX);
                }
            }
            Step::Settle => self.settle()?,
            other => _ = self.server.act(other),
        }
        self.note_shape();
        self.check_limits()
    }

    /// An anchor that the tenant's finalizer holds can keep a cascade, and so its entry, for ever.
    fn is_at_rest(&self) -> bool {
        let is_held_up = |intent: &Intent| {
            self.server.facts.spaces[numbered(&intent.name).unwrap_or(0)].terminating
                && matches!(intent.effect, Effect::Deletion { .. })
        };
        (self.leaves_jobs_undone()
            || self.replicas.iter().all(|replica| replica.controller.queue().is_empty()))
            && self.list.current().iter().all(is_held_up)
    }

    /// The requests that still have to wait are given up.
    fn finish_requests(&mut self) -> Checked {
        for _ in 0..2 * self.requests.len() {
            self.step(Step::Proceed { request: 0, until: Until::Stored })?;
            let moved = usize::from(!self.requests.is_empty());
            self.requests.rotate_left(moved);
        }
        self.requests.clear();
        Ok(())
    }

    fn settle(&mut self) -> Checked {
        [Step::Resume(0), Step::Resume(1), Step::Lead(0, true)]
            .into_iter()
            .try_for_each(|step| self.step(step))?;
        self.finish_requests()?;
        while !self.in_transit.is_empty() {
            self.step(Step::Arrive)?;
        }
        for at in 0..2 {
            while !self.replicas[at].flights.is_empty() {
                self.step(Step::Advance { replica: at, job: 0, stages: usize::MAX, luck: Luck::Fine })?;
            }
        }
        for _ in 0..150 {
            self.finish_requests()?;
            let busy = self.server.act(Step::InstallCrds)
                | self.kubernetes(8)
                | self.run(0, 12)?
                | self.run(1, 4)?;
            if busy | self.tidy(0, usize::MAX) | self.tidy(1, usize::MAX) {
                continue;
            }
            self.replicas.iter_mut().for_each(|replica| replica.controller.tick(self.server.now()));
            if self.is_at_rest() {
                return Ok(());
            }
            self.server.wait(Duration::from_secs(10));
        }
        let index = self.replicas[0].controller.index();
        let due =
            index.everything().into_iter().filter(|key| decide(index, key, "").action != Action::Nothing);
        let due = Vec::from_iter(due.map(|key| format!("{key} ({})", decide(index, &key, "").reason)));
        require(false, promise::REST, || format!("{due:?} are still due, with {:?}", self.list.current()))
    }

    /// Faults stop for good.
    pub fn end(&mut self) -> Checked {
        self.settle()?;
        if self.tenure.is_some() {
            self.check_guards()?;
            self.lift_finalizers();
            self.settle()?;
        }
        self.check_state()?;
        require(self.list.is_empty(), promise::MODEL, || {
            format!("this stays listed: {:?}", self.list.current())
        })?;
        let before = self.server.version;
        self.step(Step::Kill(0))?;
        self.settle()?;
        require(self.server.version == before, promise::IDLE, || {
            format!("a new replica made {} writes", self.server.version - before)
        })?;
        self.fill_quotas()
    }
}
