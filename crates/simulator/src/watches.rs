//! A replica's watches, which lag, expire and fail apart from one another.

use std::rc::Rc;

use pleach_core::catalog::{Catalog, Served};
use pleach_core::entry::Entry;
use pleach_core::index::{Change, Event, Key};
use pleach_core::kind::{self, Kind};
use pleach_core::model::{Anchor, Config, Hierarchy, Namespace};
use pleach_core::names;
use pleach_core::quota::{self, Generated, Quota};
use pleach_core::tenancy::{self, Fence, Policy};
use serde_json::Value;

use crate::Safeguard;
use crate::server::{CrdState, Logged, Stream};
use crate::world::World;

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
    /// It has had no whole list since the start, or since one failed.
    pub blind: bool,
    /// Of its kind's shelf.
    epoch: Option<u64>,
}

fn kind_of(stream: Stream) -> &'static Kind {
    match stream {
        Stream::Crds => &kind::CRDS,
        Stream::Namespaces => &kind::NAMESPACES,
        Stream::Hierarchies => &kind::HIERARCHIES,
        Stream::Anchors => &kind::ANCHORS,
        Stream::Configs => &kind::CONFIGS,
        Stream::Limits => &kind::QUOTAS,
        Stream::Counts => &kind::RESOURCE_QUOTAS,
        Stream::Secrets => &kind::SECRETS,
        Stream::Bindings => &kind::ROLE_BINDINGS,
        Stream::Policies => &kind::POLICIES,
        Stream::Fences => &kind::NETWORK_POLICIES,
    }
}

/// A whole list, or why there is none.
fn list_event(stream: Stream, list: Result<Vec<Change>, String>) -> Event {
    if let Stream::Policies | Stream::Fences = stream {
        let own =
            if stream == Stream::Policies { tenancy::Stream::Policies } else { tenancy::Stream::Fences };
        return list
            .map_or_else(|why| Event::TenancyLost(own, why), |changes| Event::TenancyListed(own, changes));
    }
    let quotas = match stream {
        Stream::Limits => Some(quota::Stream::Limits),
        Stream::Counts => Some(quota::Stream::Counts),
        _ => None,
    };
    match (quotas, list) {
        (Some(stream), Ok(changes)) => Event::QuotasListed(stream, changes),
        (Some(stream), Err(why)) => Event::QuotasLost(stream, why),
        (None, Ok(changes)) => Event::Listed(kind_of(stream).clone(), changes),
        (None, Err(why)) => Event::Lost(kind_of(stream).clone(), why),
    }
}

impl World {
    /// An object as the manager reduces it, for a watch or a read alike.
    pub fn change(&self, key: &Key, object: Option<&Value>, keep_body: bool) -> Change {
        let Some(object) = object else { return Change::gone(key.clone()) };
        match key.clone() {
            Key::Namespace(name) => {
                let mut namespace = Namespace::of(object);
                namespace.meta.deleting &= self.has(Safeguard::TerminatingHalts);
                Change::Namespace(name, Some(namespace.into()))
            }
            Key::Hierarchy(name) => Change::Hierarchy(name, Some(Hierarchy::of(object).into())),
            Key::Anchor { parent, name } => {
                let mut anchor = Anchor::of(object);
                if !self.has(Safeguard::FinalizerFirst) {
                    anchor.finalizers = vec![names::ANCHOR_FINALIZER.into()];
                }
                Change::Anchor { parent, name, anchor: Some(anchor.into()) }
            }
            Key::Object(key) => {
                let mut entry = Entry::reduce(&self.settings, &key.kind, object.clone(), keep_body);
                entry.hold.take_if(|_| !self.has(Safeguard::CopiesReleased));
                Change::Object(key, Some(entry))
            }
            Key::Quota(place) => Change::Quota(place, Some(Quota::of(object).into())),
            Key::Generated(place) => {
                let mut generated = Generated::of(object);
                generated.enforced |= !self.has(Safeguard::RestrictionsFirst);
                Change::Generated(place, Some(generated.into()))
            }
            Key::Policy(place) => Change::Policy(place, Some(Policy::of(object).into())),
            Key::Fence(place) => Change::Fence(place, Some(Fence::of(object))),
            Key::Config => Change::Config(Some(Config::of(object).into())),
        }
    }

    fn seen(&self, replica: usize, key: &Key, object: Option<&Value>) -> Change {
        let forest = self.replicas[replica].controller.index().forest();
        self.change(key, object, key.target().1.is_some_and(|namespace| forest.is_parent(namespace)))
    }

    fn observe(&mut self, replica: usize, event: Event) {
        let (now, replica) = (self.server.now(), &mut self.replicas[replica]);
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
        let (time_of_day, now) = (self.server.time_of_day, self.server.now());
        self.replicas[replica].controller.observe(Event::Clock(time_of_day), now);
    }

    pub fn start_watches(&mut self, replica: usize) {
        self.tell_time(replica);
        self.replicas[replica].watches[1..].iter_mut().for_each(|watch| watch.blind = true);
        let (kind, singular) = (kind::SECRETS.clone(), "secret".into());
        let secrets = Served { kind, singular, short_names: Vec::new(), namespaced: true, watchable: true };
        self.observe(replica, Event::Discovered(Catalog { served: vec![secrets], failed: [].into() }));
        self.observe(replica, Event::Listed(kind::ROLES.clone(), Vec::new()));
        self.observe(replica, Event::TenancyListed(tenancy::Stream::ClusterPolicies, Vec::new()));
        if !self.has(Safeguard::WholeView) {
            self.observe_crds(replica, Default::default());
            for stream in
                [Stream::Namespaces, Stream::Hierarchies, Stream::Anchors, Stream::Configs, Stream::Limits]
            {
                self.observe(replica, list_event(stream, Ok(Vec::new())));
            }
            self.observe(replica, list_event(Stream::Counts, Ok(Vec::new())));
        }
    }

    /// Says whether anything happened.
    pub fn deliver(&mut self, at: usize, stream: Stream) -> bool {
        let replica = &mut self.replicas[at];
        let (watch, log) = (&mut replica.watches[stream as usize], &self.server.logs[stream as usize]);
        if matches!(stream, Stream::Secrets | Stream::Bindings) {
            let epoch = replica.controller.index().shelves().get(kind_of(stream)).map(|shelf| shelf.epoch);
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
                watch.cursor =
                    Cursor::Listing(all.map(|(key, it)| (key.clone(), it.clone())).collect(), log.len());
            }
            Cursor::Listing(all, position) => {
                (watch.cursor, watch.blind) = (Cursor::At(position), false);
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
                        self.observe(at, Event::Changed(self.seen(at, &key, object.as_deref())));
                    }
                }
            }
        }
        true
    }

    fn swap_in(&mut self, replica: usize, stream: Stream, all: &[(Key, Rc<Value>)]) {
        let changes = all.iter().map(|(key, object)| self.seen(replica, key, Some(object))).collect();
        self.observe(replica, list_event(stream, Ok(changes)));
    }

    pub fn break_list(&mut self, replica: usize, stream: Stream, after: usize) {
        let watch = &mut self.replicas[replica].watches[stream as usize];
        (watch.cursor, watch.blind) = (Cursor::Unlisted, stream != Stream::Crds);
        let all = self.server.objects.iter().filter(|(key, _)| Stream::of(key) == stream).take(after);
        let arrived: Vec<_> = all.map(|(key, object)| (key.clone(), object.clone())).collect();
        match after {
            _ if stream == Stream::Crds => {}
            0 if !self.has(Safeguard::FailedListFreezes) => self.swap_in(replica, stream, &[]),
            1.. if !self.has(Safeguard::StagedRelist) => self.swap_in(replica, stream, &arrived),
            _ => self.observe(replica, list_event(stream, Err("the list failed".into()))),
        }
    }

    /// Says whether anything happened.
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
        matches!(self.replicas[replica].watches[stream as usize].cursor, Cursor::At(position) if position >= length)
    }
}
