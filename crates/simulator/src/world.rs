//! The server and the two replicas, one step at a time.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use pleach_core::Name;
use pleach_core::admit::Move;
use pleach_core::controller::Controller;
use pleach_core::index::{Event, Key};
use pleach_core::queue::{Priority, Time};
use pleach_core::quota::ledger::Ledger;
use pleach_core::read::{Read, Reading};
use pleach_core::settings::Settings;

use crate::charges::Books;
use crate::checks::require;
use crate::facts::Mode;
use crate::jobs::{Flight, Sent};
use crate::server::{Server, Stream, name};
use crate::step::{Luck, Step};
use crate::watches::{Cursor, Watch};
use crate::{Checked, Safeguard, promise};

pub struct Replica {
    pub controller: Controller,
    leads: bool,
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
        let (watches, flights, readings, ledgers, unseen) = Default::default();
        Self {
            controller: Controller::new(settings.clone(), leads),
            leads,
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
    /// The list of moves that admission keeps.
    pub admitted: Vec<Move>,
    /// Writes whose senders have died or stopped leading.
    in_transit: Vec<Sent>,
    without: Option<Safeguard>,
}

impl World {
    pub fn new(without: Option<Safeguard>) -> Self {
        let settings = Arc::<Settings>::default();
        let replicas = [true, false].map(|leads| Replica::new(&settings, leads));
        let (server, books, in_transit, admitted) = Default::default();
        let mut world = Self { server, settings, replicas, books, admitted, in_transit, without };
        world.server.act(Step::SetMode(Mode::Propagate));
        (0..2).for_each(|replica| world.start_watches(replica));
        world
    }

    pub fn has(&self, safeguard: Safeguard) -> bool {
        self.without != Some(safeguard)
    }

    fn abandon_jobs(&mut self, at: usize) {
        let sent = self.replicas[at].flights.drain(..).filter_map(|flight| flight.sent);
        self.in_transit.extend(sent.filter(|sent| !sent.awaits_keeping()));
        self.replicas[at].unseen.clear();
    }

    /// Says whether anything happened.
    fn run(&mut self, at: usize, jobs: usize) -> Checked<bool> {
        let mut any = self.catch_up(at);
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
            Step::StoreCharge(back) => self.store_charge(back),
            Step::Sweep(at) => self.sweep(at),
            Step::Kubernetes(steps) => _ = self.kubernetes(steps),
            Step::Deliver(at, stream) => _ = self.deliver(at, stream),
            Step::Stall(at, stream) => self.replicas[at].watches[stream as usize].stalled = true,
            Step::Resume(at) => self.replicas[at].watches.iter_mut().for_each(|watch| watch.stalled = false),
            Step::Expire(at, stream) => self.replicas[at].watches[stream as usize].cursor = Cursor::Unlisted,
            Step::BreakList(at, stream, after) => self.break_list(at, stream, after),
            Step::Run(at, jobs) => _ = self.run(at, jobs)?,
            Step::Begin(at, stages) => {
                // Now and then bulk work is passed over.
                let least = if stages % 5 == 4 { Priority::NewNamespace } else { Priority::Bulk };
                self.begin(at, least, stages)?;
            }
            Step::Advance { replica, job, stages, luck } => self.advance(replica, job, stages, luck)?,
            Step::Arrive => {
                if let Some(sent) = self.in_transit.pop() {
                    self.arrive(&sent)?;
                }
            }
            Step::Kill(at) => {
                self.abandon_jobs(at);
                let old = std::mem::replace(&mut self.replicas[at], Replica::new(&self.settings, true));
                self.replicas[at]
                    .watches
                    .iter_mut()
                    .zip(old.watches)
                    .for_each(|(new, old)| new.stalled = old.stalled);
                self.start_watches(at);
                self.list_moves(self.admitted.clone());
            }
            Step::AskToMove { child, parent } => {
                self.list_moves(
                    [&self.admitted[..], &[Move { child: name(child), parent: name(parent) }]].concat(),
                );
                self.server.act(step);
            }
            Step::Lead(at, leads) if leads != self.replicas[at].leads => {
                self.abandon_jobs(at);
                self.replicas[at].leads = leads;
                self.replicas[at].controller.set_writes(leads, self.server.now());
            }
            Step::Wait { milliseconds } => {
                self.server.wait(Duration::from_millis(milliseconds));
                if milliseconds > 5000 {
                    self.list_moves(Vec::new());
                }
            }
            Step::Settle => self.settle()?,
            other => _ = self.server.act(other),
        }
        self.note_shape();
        Ok(())
    }

    /// Says whether any was listed before.
    fn list_moves(&mut self, moves: Vec<Move>) -> bool {
        let had = !std::mem::replace(&mut self.admitted, moves).is_empty();
        for replica in self.replicas.iter_mut().filter(|_| had || !self.admitted.is_empty()) {
            replica.controller.observe(Event::Expected(self.admitted.clone()), self.server.now());
        }
        had
    }

    fn settle(&mut self) -> Checked {
        [Step::Resume(0), Step::Resume(1), Step::Lead(0, true)]
            .into_iter()
            .try_for_each(|step| self.step(step))?;
        while !self.in_transit.is_empty() {
            self.step(Step::Arrive)?;
        }
        for at in 0..2 {
            while !self.replicas[at].flights.is_empty() {
                self.step(Step::Advance { replica: at, job: 0, stages: usize::MAX, luck: Luck::Fine })?;
            }
        }
        for _ in 0..150 {
            let busy = self.server.act(Step::InstallCrds)
                | self.kubernetes(8)
                | self.run(0, 12)?
                | self.run(1, 4)?;
            if busy || self.list_moves(Vec::new()) {
                continue;
            }
            self.replicas.iter_mut().for_each(|replica| replica.controller.tick(self.server.now()));
            if self.replicas.iter().all(|replica| replica.controller.queue().is_empty()) {
                return Ok(());
            }
            self.server.wait(Duration::from_secs(10));
        }
        require(false, promise::REST, || "the replicas keep writing or retrying".into())
    }

    /// Faults stop for good.
    pub fn end(&mut self) -> Checked {
        self.settle()?;
        self.check_state()?;
        let before = self.server.version;
        self.step(Step::Kill(0))?;
        self.settle()?;
        require(self.server.version == before, promise::IDLE, || {
            format!("a new replica made {} writes", self.server.version - before)
        })?;
        self.fill_quotas()
    }
}
