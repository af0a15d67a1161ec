//! The real controller against a toy API server, whose watches lag independently.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use pleach_core::catalog::{Catalog, Served};
use pleach_core::controller::{Controller, Job, Outcome};
use pleach_core::decide::Action;
use pleach_core::entry::Entry;
use pleach_core::index::{Change, Event, Key, ObjectKey};
use pleach_core::kind::{self, Kind};
use pleach_core::model::merge;
use pleach_core::model::{Config, Hierarchy, Meta, Namespace};
use pleach_core::quota::NamespacedName;
use pleach_core::read::{Read, Reading};
use pleach_core::settings::Settings;
use serde_json::{Value, json};

use crate::model;

pub const NAMESPACES: usize = 5;

pub type Server = BTreeMap<Key, Value>;

#[derive(Debug, Clone)]
pub enum Step {
    Move(usize, Option<usize>),
    /// A user stores a Secret: its namespace, name and selector.
    Put(usize, usize, usize),
    Delete(usize, usize),
    Mode(usize),
    /// One event of one watch arrives.
    Deliver(usize),
    Work,
    Settle,
}

pub fn namespace_key(namespace: usize) -> Key {
    Key::Namespace(format!("n{namespace}").into())
}

pub fn hierarchy_key(namespace: usize) -> Key {
    Key::Hierarchy(format!("n{namespace}").into())
}

pub fn secret_key(namespace: usize, name: usize) -> Key {
    let [namespace, name] = [format!("n{namespace}"), format!("s{name}")].map(Into::into);
    Key::Object(ObjectKey { kind: kind::SECRETS.clone(), namespace, name })
}

pub struct World {
    pub server: Server,
    controller: Controller,
    watches: [VecDeque<Change>; 4],
    version: u64,
    now: Duration,
}

impl World {
    pub fn after(steps: Vec<Step>) -> Self {
        let controller = Controller::new(Arc::default(), true);
        let mut world = Self {
            server: Server::new(),
            controller,
            watches: Default::default(),
            version: 0,
            now: Duration::ZERO,
        };
        for number in 0..NAMESPACES {
            world.store(&namespace_key(number), Some(json!({})));
        }
        for number in 1..NAMESPACES {
            world.step(Step::Move(number, Some(number * 2 / 3)));
        }
        world.step(Step::Mode(0));
        world.watches = Default::default();
        for event in world.lists() {
            world.controller.observe(event, world.now);
        }
        for step in steps {
            world.step(step);
        }
        world
    }

    /// Returns the events that a manager receives at startup. The last three list the propagated kinds.
    pub fn lists(&self) -> Vec<Event> {
        let secrets = Served {
            kind: kind::SECRETS.clone(),
            singular: "secret".into(),
            short_names: vec![],
            namespaced: true,
            watchable: true,
        };
        let list = |kind: &Kind| {
            let keys = self.server.keys().filter(|key| key.target().0 == kind);
            Event::Listed(kind.clone(), keys.map(|key| self.change(key, false)).collect())
        };
        let kinds = [
            &*kind::NAMESPACES,
            &kind::HIERARCHIES,
            &kind::ANCHORS,
            &kind::CONFIGS,
            &kind::ROLES,
            &kind::ROLE_BINDINGS,
            &kind::SECRETS,
        ];
        let first = [
            Event::CrdsGoing([].into()),
            Event::TenancyListed(pleach_core::tenancy::TenancyWatch::Policies, Vec::new()),
            Event::TenancyListed(pleach_core::tenancy::TenancyWatch::ClusterPolicies, Vec::new()),
            Event::Discovered(Catalog { served: vec![secrets], failed: [].into() }),
        ];
        first.into_iter().chain(kinds.map(list)).collect()
    }

    fn parsed<T>(&self, key: &Key, parse: fn(&Value) -> T) -> Option<Box<T>> {
        self.server.get(key).map(|object| Box::new(parse(object)))
    }

    fn entry(&self, key: &Key, keep_body: bool) -> Option<Entry> {
        self.server
            .get(key)
            .map(|object| Entry::reduce(&Settings::default(), &kind::SECRETS, object.clone(), keep_body))
    }

    fn change(&self, key: &Key, keep_body: bool) -> Change {
        let ObjectKey { kind, namespace, name } = key.object_key();
        let at = NamespacedName { namespace, name };
        match key {
            Key::Object(_) => Change::from_propagated(&kind, at, self.entry(key, keep_body)),
            _ => Change::from_object(&kind, at, self.server.get(key)).unwrap(),
        }
    }

    fn store(&mut self, key: &Key, object: Option<Value>) {
        self.version += 1;
        let old = self.server.remove(key);
        if let Some(mut object) = object {
            let uid = old.map_or(json!(self.version.to_string()), |old| old["metadata"]["uid"].clone());
            let (_, namespace, name) = key.target();
            let version = self.version.to_string();
            let metadata =
                json!({"name": name, "namespace": namespace, "uid": uid, "resourceVersion": version});
            merge(&mut object["metadata"], &metadata);
            self.server.insert(key.clone(), object);
        }
        let watch = [&*kind::NAMESPACES, &kind::HIERARCHIES, &kind::SECRETS]
            .iter()
            .position(|kind| *kind == key.target().0);
        let change = self.change(key, self.version.is_multiple_of(2));
        self.watches[watch.unwrap_or(3)].push_back(change);
    }

    fn patch(&mut self, key: &Key, patch: &Value) {
        let mut object = self.server.get(key).cloned().unwrap_or_default();
        merge(&mut object, patch);
        self.store(key, Some(object));
    }

    fn step(&mut self, step: Step) {
        match step {
            Step::Move(child, parent) => {
                self.patch(
                    &hierarchy_key(child),
                    &json!({"spec": {"parent": parent.map(|n| format!("n{n}"))}}),
                );
            }
            Step::Put(namespace, name, selector) => {
                let (key, value) = model::SELECTORS[selector];
                let annotations = json!({format!("propagate.hnc.x-k8s.io/{key}"): value});
                let secret = json!({"metadata": {"annotations": annotations}, "data": self.version});
                self.store(&secret_key(namespace, name), Some(secret));
            }
            Step::Delete(namespace, name) => self.store(&secret_key(namespace, name), None),
            Step::Mode(mode) => {
                self.patch(
                    &Key::Config,
                    &json!({"spec": {"resources": [{"resource": "secrets", "mode": model::MODES[mode]}]}}),
                );
            }
            Step::Deliver(watch) => {
                if let Some(change) = self.watches[watch].pop_front() {
                    self.controller.observe(Event::Changed(change), self.now);
                }
            }
            Step::Work => {
                self.now += Duration::from_secs(1);
                self.controller.check_dirty_keys(self.now, || true);
                if let Some(job) =
                    self.controller.next(|_, _| true, self.now, "2020-01-01T00:00:00Z", || true)
                {
                    let outcome = self.perform(&job).unwrap_or(Outcome::Stale);
                    self.controller.finish(job, outcome, self.now);
                }
            }
            Step::Settle => self.settle(),
        }
    }

    pub fn settle(&mut self) {
        for _ in 0..2000 {
            for watch in 0..4 {
                self.step(Step::Deliver(watch));
            }
            self.controller.tick(self.now);
            self.controller.check_dirty_keys(self.now, || true);
            if self.controller.queue().is_empty() && self.watches.iter().all(VecDeque::is_empty) {
                return;
            }
            self.step(Step::Work);
        }
        panic!("the controller does not come to rest");
    }

    fn read(&self, read: &Read) -> Arc<Reading> {
        Arc::new(match read.clone() {
            Read::Namespace(name) => Reading::Namespace {
                namespace: self.parsed(&Key::Namespace(name.clone()), Namespace::of),
                hierarchy: self.parsed(&Key::Hierarchy(name.clone()), Hierarchy::of),
                name,
            },
            Read::Object(key) => Reading::Object(key.clone(), self.entry(&Key::Object(key), true)),
            Read::Config => Reading::Config(self.parsed(&Key::Config, Config::of)),
            Read::Version(key) => {
                Reading::Version(key.clone(), self.server.get(&key).map(|object| Meta::of(object).version))
            }
            Read::Intents => Reading::Intents(Default::default()),
            Read::Crds => Reading::Crds { serving: true },
            other => panic!("there are no anchors here, so {other:?} is needless"),
        })
    }

    /// Performs a job's write, or returns `None` if a precondition fails.
    fn perform(&mut self, job: &Job) -> Option<Outcome> {
        let readings: Vec<_> = job.decision.confirm.iter().map(|read| self.read(read)).collect();
        let key = &job.key;
        let action = self.controller.confirm(job, &readings)?;
        let stored = self.server.get(key).map(Meta::of);
        let source = || {
            let (_, namespace, name) = key.target();
            model::source_for(&self.server, namespace?[1..].parse().ok()?, name[1..].parse().ok()?)
        };
        match action {
            Action::Create(write) if stored.is_none() => self.store(key, Some(write.body)),
            Action::Patch(write)
                if write.body["metadata"]["resourceVersion"] == *stored.as_ref()?.version =>
            {
                self.patch(key, &write.body)
            }
            Action::Delete(meta) if Some(&meta) == stored.as_ref() => {
                let from = model::copied_from(&self.server[key]).expect("a user's object was deleted");
                assert!(
                    source().is_none_or(|source| source["metadata"]["namespace"] != from),
                    "a valid copy was deleted"
                );
                self.store(key, None);
            }
            Action::Copy(write) if write.replaces.as_ref().map(|old| &old.meta) == stored.as_ref() => {
                let overwrites = write.replaces.as_ref().is_some_and(|old| old.original);
                assert!(
                    !overwrites || source().is_some(),
                    "a user's object was overwritten with no source above it"
                );
                self.store(key, Some(write.body?.to_value()));
            }
            Action::Warn(warning) => return Some(Outcome::Warned(*warning)),
            _ => return None,
        }
        Some(Outcome::Wrote)
    }
}
