//! A server and its manager in memory: each write is followed by all that the manager would do about it.

use std::collections::{BTreeSet, HashMap};

use pleach_core::decide::{Action, Decision, decide};
use pleach_core::entry::Entry;
use pleach_core::forest::Forest;
use pleach_core::index::{Change, Event, Index, Key, ObjectKey, View};
use pleach_core::kind::{self, Kind};
use pleach_core::model::{Anchor, Config, Hierarchy, Meta, Namespace, items, merge};
use pleach_core::quota::{self, Generated, Place, Quota};
use pleach_core::tenancy::{self, Fence, Policy};
use pleach_core::{Name, names};
use serde_json::{Value, json};

use crate::assume::at_the_top;
use crate::{Ground, Store};

/// Stands for any time of day.
const NOW: &str = "2000-01-01T00:00:00Z";
/// No key takes this many writes to come to rest.
const MOST_WRITES: u32 = 100;

/// A world at rest.
pub struct State {
    pub store: Store,
    pub forest: Forest,
    pub enforces_quotas: bool,
}

pub struct World {
    pub store: Store,
    pub index: Index,
    pub warnings: BTreeSet<String>,
    /// The namespaces that were there at the start.
    pub original: BTreeSet<Name>,
    dirty: BTreeSet<Key>,
    /// The namespaces that have been deleted here, and are not gone yet.
    emptying: BTreeSet<Name>,
    writes: u64,
}

fn boxed<T>(object: Option<&Value>, parse: fn(&Value) -> T) -> Option<Box<T>> {
    object.map(|it| Box::new(parse(it)))
}

/// What the watches of the manager's own kinds would show.
fn own_change(kind: &Kind, place: &Place, object: Option<&Value>) -> Option<Change> {
    let Place { namespace, name } = place.clone();
    Some(match kind {
        _ if *kind == *kind::NAMESPACES => Change::Namespace(name, boxed(object, Namespace::of)),
        _ if *kind == *kind::HIERARCHIES && &*name == names::HIERARCHY => {
            Change::Hierarchy(namespace, boxed(object, Hierarchy::of))
        }
        _ if *kind == *kind::ANCHORS => {
            Change::Anchor { parent: namespace, name, anchor: boxed(object, Anchor::of) }
        }
        _ if *kind == *kind::CONFIGS && &*name == names::CONFIG => Change::Config(boxed(object, Config::of)),
        _ if *kind == *kind::QUOTAS => Change::Quota(place.clone(), boxed(object, Quota::of)),
        _ if *kind == *kind::RESOURCE_QUOTAS && quota::is_generated_name(&name) => {
            Change::Generated(place.clone(), boxed(object, Generated::of))
        }
        _ if kind::policy_kinds().contains(&kind) => Change::Policy(place.clone(), boxed(object, Policy::of)),
        _ if *kind == *kind::NETWORK_POLICIES => Change::Fence(place.clone(), object.map(Fence::of)),
        _ => return None,
    })
}

impl World {
    pub fn new(Ground { catalog, store, settings, now, .. }: Ground) -> Self {
        let all = |kind: &Kind| {
            Vec::from_iter(store.all(kind).filter_map(|(place, it)| own_change(kind, place, Some(it))))
        };
        let mut events = vec![Event::Clock(now), Event::Discovered(catalog)];
        events.extend(
            [&*kind::CONFIGS, &kind::NAMESPACES, &kind::HIERARCHIES, &kind::ANCHORS]
                .map(|it| Event::Listed(it.clone(), all(it))),
        );
        events.extend([
            Event::QuotasListed(quota::Stream::Limits, all(&kind::QUOTAS)),
            Event::QuotasListed(quota::Stream::Counts, all(&kind::RESOURCE_QUOTAS)),
            Event::TenancyListed(tenancy::Stream::Policies, all(&kind::POLICIES)),
            Event::TenancyListed(tenancy::Stream::ClusterPolicies, all(&kind::CLUSTER_POLICIES)),
            Event::TenancyListed(tenancy::Stream::Fences, all(&kind::NETWORK_POLICIES)),
        ]);
        let (warnings, original, dirty, emptying, writes) = Default::default();
        let mut world =
            Self { store, index: Index::new(settings), warnings, original, dirty, emptying, writes };
        events.into_iter().for_each(|event| world.observe(event));
        world.list_new_kinds();
        // Only now is the tree known whole, which makes every key dirty once.
        world.observe(Event::CrdsGoing([].into()));
        world.settle();
        world.original = world.store.all(&kind::NAMESPACES).map(|(place, _)| place.name.clone()).collect();
        world
    }

    pub fn state(&self) -> State {
        State {
            store: self.store.clone(),
            forest: self.index.forest().clone(),
            enforces_quotas: self.index.enforces_quotas(),
        }
    }

    pub fn observe(&mut self, event: Event) {
        // Statuses that only report bear on nothing.
        self.dirty.extend(
            self.index
                .apply(event)
                .into_iter()
                .filter(|it| !matches!(it, Key::Quota(_) | Key::Policy(_) | Key::Config)),
        );
    }

    pub fn entry(&self, kind: &Kind, object: &Value) -> Entry {
        Entry::reduce(&self.index.forest().settings, kind, object.clone(), false)
    }

    fn shelved(&self, kind: &Kind, place: &Place) -> Change {
        let key =
            ObjectKey { kind: kind.clone(), namespace: place.namespace.clone(), name: place.name.clone() };
        Change::Object(key, self.store.get(kind, place).map(|it| self.entry(kind, it)))
    }

    fn list_new_kinds(&mut self) {
        let new = self.index.shelves().iter().filter(|(_, shelf)| shelf.view != View::Whole);
        for kind in Vec::from_iter(new.map(|(kind, _)| kind.clone())) {
            let all = self.store.all(&kind).map(|(place, _)| self.shelved(&kind, place)).collect();
            self.observe(Event::Listed(kind, all));
        }
    }

    fn announce(&mut self, kind: &Kind, place: &Place) {
        let shelved = self.index.shelves().contains_key(kind).then(|| self.shelved(kind, place));
        for change in own_change(kind, place, self.store.get(kind, place)).into_iter().chain(shelved) {
            self.observe(Event::Changed(change));
        }
        self.list_new_kinds();
    }

    pub fn write(&mut self, kind: &Kind, mut object: Value) {
        self.writes += 1;
        let (place, uid) = (
            Place::of(&object),
            object["metadata"]["uid"].as_str().map_or(format!("planned-{}", self.writes), String::from),
        );
        let mut kept = json!({"apiVersion": kind.api_version(), "kind": kind.kind, "metadata": {"resourceVersion": self.writes.to_string()}});
        if self.store.get(kind, &place).is_none() {
            kept["metadata"]["uid"] = json!(uid);
        }
        if *kind == *kind::NAMESPACES {
            kept["metadata"]["labels"] = json!({names::NAMESPACE_NAME: &*place.name});
        } else if *kind == *kind::RESOURCE_QUOTAS {
            object["status"] = json!({"hard": object["spec"]["hard"]});
        }
        merge(&mut object, &kept);
        match Meta::of(&object).deleting
            && items(&object["metadata"]["finalizers"]).is_empty()
            && *kind != *kind::NAMESPACES
        {
            true => self.store.remove(kind, &place),
            false => self.store.insert(kind, object),
        }
        self.announce(kind, &place);
    }

    /// Others' finalizers are taken to let go.
    pub fn delete(&mut self, kind: &Kind, place: &Place) {
        let Some(mut object) = self.store.get(kind, place).filter(|it| !Meta::of(it).deleting).cloned()
        else {
            return;
        };
        let ours = items(&object["metadata"]["finalizers"])
            .iter()
            .filter(|it| *it == names::ANCHOR_FINALIZER || *it == names::HIERARCHY_FINALIZER);
        let going = json!({"metadata": {"deletionTimestamp": NOW, "finalizers": Vec::from_iter(ours)}});
        merge(&mut object, &going);
        self.emptying.extend((*kind == *kind::NAMESPACES).then(|| place.name.clone()));
        self.write(kind, object);
    }

    fn carry_out(&mut self, key: &Key, action: Action) {
        let ObjectKey { kind, namespace, name } = key.place();
        let place = Place { namespace, name };
        let mut object = self.store.get(&kind, &place).cloned().unwrap_or_default();
        match action {
            Action::Nothing => return,
            Action::Warn(warning) => return self.warnings.extend([format!("{key}: {}", warning.message)]),
            Action::Delete(_) => return self.delete(&kind, &place),
            Action::Create(write) | Action::Patch(write) => merge(&mut object, &write.body),
            Action::Copy(write) => {
                let source =
                    self.store.get(&kind, &Place::new(&write.from, &place.name)).cloned().unwrap_or_default();
                let source = Entry::reduce(&self.index.forest().settings, &kind, source, true);
                let Some(body) = source.source().and_then(|it| it.body.as_ref()) else { return };
                object = if object.is_null() {
                    body.to_value()
                } else {
                    body.replacing(&kind, &Meta::of(&object), Some(&object))
                };
            }
        }
        merge(
            &mut object,
            &json!({"metadata": {"namespace": Some(&*place.namespace).filter(|it| !it.is_empty())}}),
        );
        self.write(&kind, object);
    }

    /// One step of Kubernetes' emptying of the namespaces that are deleted. Says whether there was one to take.
    fn empty_namespaces(&mut self) -> bool {
        let before = self.writes;
        for name in self.emptying.clone() {
            let each = self.store.kinds().flat_map(|kind| {
                self.store.in_namespace(kind, &name).map(|(place, _)| (kind.clone(), place.clone()))
            });
            let contents = Vec::from_iter(each);
            contents.iter().for_each(|(kind, place)| self.delete(kind, place));
            if contents.is_empty() {
                self.writes += 1;
                self.emptying.remove(&name);
                self.store.remove(&kind::NAMESPACES, &at_the_top(&name));
                self.announce(&kind::NAMESPACES, &at_the_top(&name));
            }
        }
        self.writes > before
    }

    pub fn settle(&mut self) {
        let mut turns = HashMap::<Key, u32>::new();
        while !self.dirty.is_empty() || self.empty_namespaces() {
            for key in std::mem::take(&mut self.dirty) {
                let Decision { action, can_wait, .. } = decide(&self.index, &key, NOW);
                // A hierarchy's list of children is only a report, and a long one.
                if action == Action::Nothing || (can_wait && matches!(key, Key::Hierarchy(_))) {
                    continue;
                }
                match turns.entry(key.clone()).and_modify(|it| *it += 1).or_default() {
                    ..MOST_WRITES => self.carry_out(&key, action),
                    _ => self
                        .warnings
                        .extend([format!("{key} does not come to rest, so the plan may be wrong about it")]),
                }
            }
        }
    }
}
