//! A model of the API server and of Kubernetes' controllers, which remembers every instant.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use pleach_core::index::{Key, ObjectKey};
use pleach_core::model::merge;
use pleach_core::quota::NamespacedName;
use pleach_core::time::seconds_at;
use pleach_core::{Name, kind, names};
use serde_json::{Value, json};

use crate::facts::{BINDING, Facts, N, numbered};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Crds,
    Namespaces,
    Hierarchies,
    Anchors,
    Configs,
    Quotas,
    GeneratedQuotas,
    Secrets,
    Bindings,
    Policies,
    Boundaries,
}

impl Stream {
    pub const ALL: [Self; 11] = {
        use Stream::*;
        [
            Crds,
            Namespaces,
            Hierarchies,
            Anchors,
            Configs,
            Quotas,
            GeneratedQuotas,
            Secrets,
            Bindings,
            Policies,
            Boundaries,
        ]
    };

    pub fn of(key: &Key) -> Self {
        match key {
            Key::Namespace(_) | Key::Contents(_) => Self::Namespaces,
            Key::Hierarchy(_) => Self::Hierarchies,
            Key::Anchor { .. } => Self::Anchors,
            Key::Config => Self::Configs,
            Key::Quota(_) => Self::Quotas,
            Key::GeneratedQuota(_) => Self::GeneratedQuotas,
            Key::Policy(_) => Self::Policies,
            Key::Boundary(_) => Self::Boundaries,
            Key::Object(key) if key.kind.grants() => Self::Bindings,
            Key::Object(_) => Self::Secrets,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Crd {
    Hierarchies,
    Anchors,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum CrdState {
    #[default]
    Served,
    Terminating,
    Gone,
}

#[derive(Clone)]
pub enum Logged {
    Changed(Key, Option<Rc<Value>>),
    Crds([CrdState; 2]),
    /// The kind has ceased to be served, which ends its watches.
    End,
}

pub fn name(namespace: usize) -> Name {
    ["n0", "n1", "n2", "n3", "n4"][namespace].into()
}

pub fn object_key(namespace: usize, slot: usize) -> Key {
    let kind = if slot == BINDING { &kind::ROLE_BINDINGS } else { &kind::SECRETS };
    Key::Object(ObjectKey {
        kind: (*kind).clone(),
        namespace: name(namespace),
        name: format!("s{slot}").into(),
    })
}

pub fn anchor_key(parent: usize, child: usize) -> Key {
    Key::Anchor { parent: name(parent), name: name(child) }
}

pub fn quota_key(namespace: usize) -> Key {
    Key::Quota(NamespacedName { namespace: name(namespace), name: "q".into() })
}

pub fn generated_key(namespace: usize) -> Key {
    Key::GeneratedQuota(NamespacedName { namespace: name(namespace), name: names::GENERATED_QUOTA.into() })
}

pub fn policy_key(namespace: usize) -> Key {
    Key::Policy(NamespacedName { namespace: name(namespace), name: "p".into() })
}

#[derive(Default)]
pub struct Server {
    pub objects: BTreeMap<Key, Rc<Value>>,
    pub logs: [Vec<Logged>; Stream::ALL.len()],
    pub crds: [CrdState; 2],
    pub facts: Facts,
    /// Every past state of the facts, with the time at which it began.
    instants: Vec<(Duration, Facts)>,
    pub version: u64,
    now: Duration,
    /// The wall clock, in seconds since the Unix epoch.
    pub time_of_day: i64,
    pub alters_copies: bool,
    /// The pods in each namespace.
    pub pods: [u64; N],
    /// The namespaces with a pod that a finalizer holds. Kubernetes deletes nothing else in them until the
    /// pod is gone.
    pub pinned: [bool; N],
}

impl Server {
    /// Advances the clock and returns it, so that no two calls give the same time.
    pub fn now(&mut self) -> Duration {
        self.now += Duration::from_micros(100);
        self.now
    }

    pub fn wait(&mut self, pause: Duration) {
        self.now += pause;
    }

    /// Whether `holds` was true at some instant from `since` until now.
    pub fn ever(&self, since: Duration, holds: impl Fn(&Facts) -> bool) -> bool {
        let first = self.instants.iter().rposition(|(at, _)| *at <= since).unwrap_or(0);
        self.instants[first..].iter().any(|(_, facts)| holds(facts))
    }

    pub fn get(&self, key: &Key) -> Option<&Value> {
        self.objects.get(key).map(|object| &**object)
    }

    pub fn has_expired(&self, anchor: &Key) -> bool {
        let expiry =
            self.get(anchor).and_then(|anchor| anchor["metadata"]["annotations"][names::EXPIRES].as_str());
        expiry.and_then(seconds_at).is_some_and(|expiry| expiry <= self.time_of_day)
    }

    pub fn crd_of(&self, stream: Stream) -> CrdState {
        match stream {
            Stream::Hierarchies => self.crds[Crd::Hierarchies as usize],
            Stream::Anchors => self.crds[Crd::Anchors as usize],
            _ => CrdState::Served,
        }
    }

    pub fn set_crd(&mut self, crd: Crd, state: CrdState) {
        if std::mem::replace(&mut self.crds[crd as usize], state) != state {
            self.logs[Stream::Crds as usize].push(Logged::Crds(self.crds));
        }
    }

    fn store(&mut self, key: &Key, object: Option<Value>) {
        let (kind, namespace, name) = key.target();
        let now = self.now();
        self.version += 1;
        let object = object.map(|mut object| {
            object["metadata"]["resourceVersion"] = json!(self.version.to_string());
            Rc::new(object)
        });
        self.facts.record(&kind.resource, namespace, name, object.as_deref().unwrap_or(&Value::Null));
        self.instants.push((now, self.facts));
        self.logs[Stream::of(key) as usize].push(Logged::Changed(key.clone(), object.clone()));
        match object {
            Some(object) => self.objects.insert(key.clone(), object),
            None => self.objects.remove(key),
        };
    }

    /// Creates an object, and returns whether that succeeded.
    pub fn create(&mut self, key: &Key, mut object: Value) -> bool {
        let (_, namespace, name) = key.target();
        let open = namespace.and_then(numbered).is_none_or(|at| self.facts.is_active(at));
        if !open || self.objects.contains_key(key) || self.crd_of(Stream::of(key)) != CrdState::Served {
            return false;
        }
        let uid =
            object["metadata"]["uid"].as_str().map_or_else(|| (self.version + 1).to_string(), String::from);
        merge(
            &mut object,
            &json!({"metadata": {"name": name, "namespace": namespace, "uid": uid, "generation": 1}}),
        );
        self.store(key, Some(object));
        true
    }

    /// As on a real server, an update that changes nothing makes no new version.
    pub fn update(&mut self, key: &Key, change: impl FnOnce(&mut Value)) -> bool {
        let Some(old) = self.get(key) else { return false };
        let mut new = old.clone();
        change(&mut new);
        for field in ["name", "namespace", "uid", "resourceVersion", "generation"] {
            if !old["metadata"][field].is_null() {
                new["metadata"][field] = old["metadata"][field].clone();
            }
        }
        // None of pleach's kinds has a status subresource, so a change of status also raises the generation.
        if ["spec", "status"].iter().any(|field| new[field] != old[field]) {
            new["metadata"]["generation"] = json!(old["metadata"]["generation"].as_u64().unwrap_or(0) + 1);
        }
        let metadata = &new["metadata"];
        let released = !metadata["deletionTimestamp"].is_null() && metadata["finalizers"][0].is_null();
        if new != *old {
            self.store(key, Some(new).filter(|_| !released || matches!(key, Key::Namespace(_))));
        }
        true
    }

    pub fn patch(&mut self, key: &Key, patch: &Value) -> bool {
        self.update(key, |object| merge(object, patch))
    }

    pub fn delete(&mut self, key: &Key) -> bool {
        self.patch(key, &json!({"metadata": {"deletionTimestamp": "now"}}))
    }

    /// One step of one of Kubernetes' controllers, if any has work. `choice` picks among those that do.
    pub fn control(&mut self, choice: usize) -> bool {
        enum Chore {
            Delete(Key, bool),
            RemoveNamespace(usize),
            RemoveCrd(Crd, Stream),
            Count(usize),
        }
        let mut chores = Vec::new();
        let is_calm =
            self.crds == [CrdState::Served; 2] && self.facts.spaces.iter().all(|space| !space.terminating);
        let mut occupied = [false; N];
        let mut in_use = [false; Stream::ALL.len()];
        for (key, object) in self.objects.iter().filter(|_| !is_calm) {
            let Some(at) = key.target().1.and_then(numbered) else { continue };
            occupied[at] = true;
            in_use[Stream::of(key) as usize] = true;
            let is_emptied = self.facts.spaces[at].terminating && !self.pinned[at];
            let swept = self.crd_of(Stream::of(key)) == CrdState::Terminating;
            if (swept || is_emptied) && object["metadata"]["deletionTimestamp"].is_null() {
                chores.push(Chore::Delete(key.clone(), swept));
            }
        }
        for (at, space) in self.facts.spaces.iter().enumerate() {
            if space.terminating && !occupied[at] && !self.pinned[at] {
                chores.push(Chore::RemoveNamespace(at));
            }
            let stale = space
                .generated
                .is_some_and(|quota| quota.enforced != Some(quota.hard) || quota.used != self.pods[at]);
            if stale {
                chores.push(Chore::Count(at));
            }
        }
        for (crd, stream) in [(Crd::Hierarchies, Stream::Hierarchies), (Crd::Anchors, Stream::Anchors)] {
            let is_empty = self.crd_of(stream) == CrdState::Terminating && !in_use[stream as usize];
            if is_empty {
                chores.push(Chore::RemoveCrd(crd, stream));
            }
        }
        let Some(chosen) = choice.checked_rem(chores.len()) else { return false };
        match chores.swap_remove(chosen) {
            Chore::Delete(key, swept) => {
                self.patch(&key, &json!({"metadata": {"deletionTimestamp": "now"}, "swept": swept}));
            }
            Chore::RemoveNamespace(at) => {
                self.pods[at] = 0;
                self.store(&Key::Namespace(name(at)), None);
            }
            Chore::RemoveCrd(crd, stream) => {
                self.logs[stream as usize].push(Logged::End);
                self.set_crd(crd, CrdState::Gone);
            }
            Chore::Count(at) => {
                let used = json!({"pods": self.pods[at]});
                self.update(&generated_key(at), |quota| {
                    quota["status"] = json!({"hard": quota["spec"]["hard"], "used": used})
                });
            }
        }
        true
    }
}
