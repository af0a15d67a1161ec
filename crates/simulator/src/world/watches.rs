//! A replica's watches, which lag, expire and fail independently.

use std::rc::Rc;

use pleach_core::catalog::{Catalog, Served};
use pleach_core::entry::Entry;
use pleach_core::index::{Change, Event, Key, ObjectKey};
use pleach_core::kind::{self, Kind};
use pleach_core::names;
use pleach_core::quota::NamespacedName;
use serde_json::Value;

use super::World;
use crate::Safeguard;
use crate::server::{CrdState, Logged, Stream};

#[derive(Default)]
pub enum Cursor {
    #[default]
    Unlisted,
    /// A list as it was at this position, which has yet to arrive.
    Listing(Vec<(Key, Rc<Value>)>, usize),
    At(usize),
}

#[derive(Default)]
pub struct Watch {
    pub cursor: Cursor,
    pub stalled: bool,
    /// Whether the watch has had no complete list since it started, or since a list failed.
    pub is_unsynced: bool,
    /// The epoch of its kind's object store.
    epoch: Option<u64>,
}

fn kind_of(stream: Stream) -> &'static Kind {
    match stream {
        Stream::Crds => &kind::CRDS,
        Stream::Namespaces => &kind::NAMESPACES,
        Stream::Hierarchies => &kind::HIERARCHIES,
        Stream::Anchors => &kind::ANCHORS,
        Stream::Configs => &kind::CONFIGS,
        Stream::Quotas => &kind::QUOTAS,
        Stream::GeneratedQuotas => &kind::RESOURCE_QUOTAS,
        Stream::Secrets => &kind::SECRETS,
        Stream::Bindings => &kind::ROLE_BINDINGS,
        Stream::Policies => &kind::POLICIES,
        Stream::Boundaries => &kind::NETWORK_POLICIES,
    }
}

fn list_event(stream: Stream, list: Result<Vec<Change>, String>) -> Event {
    Event::from_list(kind_of(stream), list)
}

impl World {
    /// Returns an object as the manager reduces it, without whatever a disabled safeguard would have looked
    /// at.
    pub fn change(&self, key: &Key, object: Option<&Value>, keep_body: bool) -> Change {
        let Some(object) = object else { return Change::gone(key.clone()) };
        let ObjectKey { kind, namespace, name } = key.object_key();
        let at = NamespacedName { namespace, name };
        if matches!(key, Key::Object(_)) {
            let mut entry = Entry::reduce(&self.settings, &kind, object.clone(), keep_body);
            entry.hold.take_if(|_| !self.has(Safeguard::CopiesReleased));
            return Change::from_propagated(&kind, at, Some(entry));
        }
        let mut change = Change::from_object(&kind, at, Some(object)).expect("the manager watches the kind");
        match &mut change {
            Change::Namespace(_, Some(namespace)) => {
                namespace.meta.deleting &= self.has(Safeguard::TerminatingHalts);
            }
            Change::Anchor { anchor: Some(anchor), .. } if !self.has(Safeguard::FinalizerFirst) => {
                anchor.finalizers = vec![names::ANCHOR_FINALIZER.into()];
            }
            Change::GeneratedQuota(_, Some(quota)) => {
                quota.enforced |= !self.has(Safeguard::RestrictionsFirst)
            }
            _ => {}
        }
        change
    }

    fn observe(&mut self, replica: usize, event: Event) {
        let now = self.server.now();
        let replica = &mut self.replicas[replica];
        match &event {
            Event::Changed(change) => drop(replica.unseen.remove(&change.key())),
            _ => replica.unseen.clear(),
        }
        replica.controller.observe(event, now);
    }

    fn observe_crds(&mut self, replica: usize, states: [CrdState; 2]) {
        let all = [&*kind::HIERARCHIES, &kind::ANCHORS].into_iter().zip(states);
        let going = all.filter(|(_, state)| *state != CrdState::Served && self.has(Safeguard::CrdFreezes));
        self.observe(replica, Event::CrdsGoing(going.map(|(kind, _)| kind.clone()).collect()));
    }

    pub fn tell_time(&mut self, replica: usize) {
        let time_of_day = self.server.time_of_day;
        let now = self.server.now();
        self.replicas[replica].controller.observe(Event::Clock(time_of_day), now);
    }

    pub fn start_watches(&mut self, replica: usize) {
        self.tell_time(replica);
        for watch in &mut self.replicas[replica].watches[1..] {
            watch.is_unsynced = true;
        }
        let secrets = Served {
            kind: kind::SECRETS.clone(),
            singular: "secret".into(),
            short_names: Vec::new(),
            namespaced: true,
            watchable: true,
        };
        self.observe(replica, Event::Discovered(Catalog { served: vec![secrets], failed: [].into() }));
        self.observe(replica, Event::Listed(kind::ROLES.clone(), Vec::new()));
        self.observe(replica, Event::from_list(&kind::CLUSTER_POLICIES, Ok(Vec::new())));
        if !self.has(Safeguard::WholeView) {
            self.observe_crds(replica, Default::default());
            for stream in
                [Stream::Namespaces, Stream::Hierarchies, Stream::Anchors, Stream::Configs, Stream::Quotas]
            {
                self.observe(replica, list_event(stream, Ok(Vec::new())));
            }
            self.observe(replica, list_event(Stream::GeneratedQuotas, Ok(Vec::new())));
        }
    }

    /// Advances one watch by one step, and returns whether anything happened.
    pub fn deliver(&mut self, at: usize, stream: Stream) -> bool {
        let replica = &mut self.replicas[at];
        let watch = &mut replica.watches[stream as usize];
        let log = &self.server.logs[stream as usize];
        if matches!(stream, Stream::Secrets | Stream::Bindings) {
            let epoch = replica.controller.index().stores().get(kind_of(stream)).map(|store| store.epoch);
            if std::mem::replace(&mut watch.epoch, epoch) != epoch {
                watch.cursor = Cursor::Unlisted;
            }
            if epoch.is_none() {
                return false;
            }
        }
        match std::mem::take(&mut watch.cursor) {
            Cursor::Unlisted if stream == Stream::Crds => {
                watch.cursor = Cursor::At(log.len());
                self.observe_crds(at, self.server.crds);
            }
            Cursor::Unlisted if self.server.crd_of(stream) == CrdState::Gone => {
                self.break_list(at, stream, 0);
                return false;
            }
            Cursor::Unlisted => {
                let all = self.server.objects.iter().filter(|(key, _)| Stream::of(key) == stream);
                watch.cursor = Cursor::Listing(
                    all.map(|(key, object)| (key.clone(), object.clone())).collect(),
                    log.len(),
                );
            }
            Cursor::Listing(all, position) => {
                watch.cursor = Cursor::At(position);
                watch.is_unsynced = false;
                self.swap_in(at, stream, &all);
            }
            Cursor::At(position) => {
                let next = log.get(position).cloned();
                watch.cursor = Cursor::At(position + usize::from(next.is_some()));
                match next {
                    None => return false,
                    Some(Logged::End) => watch.cursor = Cursor::Unlisted,
                    Some(Logged::Crds(states)) => self.observe_crds(at, states),
                    Some(Logged::Changed(key, object)) => {
                        self.observe(at, Event::Changed(self.change(&key, object.as_deref(), false)));
                    }
                }
            }
        }
        true
    }

    fn swap_in(&mut self, replica: usize, stream: Stream, all: &[(Key, Rc<Value>)]) {
        let changes = all.iter().map(|(key, object)| self.change(key, Some(object), false)).collect();
        self.observe(replica, list_event(stream, Ok(changes)));
    }

    pub fn break_list(&mut self, replica: usize, stream: Stream, after: usize) {
        let watch = &mut self.replicas[replica].watches[stream as usize];
        watch.cursor = Cursor::Unlisted;
        watch.is_unsynced = stream != Stream::Crds;
        let all = self.server.objects.iter().filter(|(key, _)| Stream::of(key) == stream).take(after);
        let arrived: Vec<_> = all.map(|(key, object)| (key.clone(), object.clone())).collect();
        match after {
            _ if stream == Stream::Crds => {}
            0 if !self.has(Safeguard::FailedListFreezes) => self.swap_in(replica, stream, &[]),
            1.. if !self.has(Safeguard::StagedRelist) => self.swap_in(replica, stream, &arrived),
            _ => self.observe(replica, list_event(stream, Err("the list failed".into()))),
        }
    }

    /// Delivers everything on the watches that are not stalled, and returns whether anything happened.
    pub fn catch_up(&mut self, replica: usize) -> bool {
        let mut any = self.show_list(replica);
        for stream in Stream::ALL {
            while !self.replicas[replica].watches[stream as usize].stalled && self.deliver(replica, stream) {
                any = true;
            }
        }
        any
    }

    /// Whether the watch has shown the first `length` events of its kind.
    pub fn has_reached(&self, replica: usize, stream: Stream, length: usize) -> bool {
        let cursor = &self.replicas[replica].watches[stream as usize].cursor;
        matches!(cursor, Cursor::At(position) if *position >= length)
    }
}
