//! The watches, which are the only writers to the index, and discovery.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use pleach_client::{Item, Path, Seen};
use pleach_core::Name;
use pleach_core::entry::Entry;
use pleach_core::index::{Change, Event, ObjectKey};
use pleach_core::kind::{self, Kind};
use pleach_core::model::{Anchor, Config, Hierarchy, Meta, Namespace, text};
use pleach_core::names;
use pleach_core::settings::Settings;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

use crate::Tasks;
use crate::shared::Shared;

/// One object by name: not known yet, known to be absent, or as it last was.
pub type Watched = watch::Receiver<Option<Option<Value>>>;

pub fn name_of(item: &Item) -> Name {
    text(&item.object["metadata"]["name"]).into()
}

pub fn namespace_of(item: &Item) -> Name {
    text(&item.object["metadata"]["namespace"]).into()
}

pub fn reduce(settings: &Settings, kind: &Kind, item: Item, keep_body: bool) -> Entry {
    match item.whole {
        true => Entry::reduce(settings, kind, item.object, keep_body),
        false => Entry::unreadable(Meta::of(&item.object)),
    }
}

pub fn present<T>(item: &Item, parse: fn(&Value) -> T) -> Option<Box<T>> {
    (!item.deleted).then(|| Box::new(parse(&item.object)))
}

fn named(path: Path, name: &str) -> Path {
    path.with("fieldSelector", format!("metadata.name={name}"))
}

async fn feed(shared: Arc<Shared>, kind: Kind, path: Path, change: impl Fn(Item) -> Change) {
    let emit = |seen| {
        shared.observe(match seen {
            Seen::Listed(changes) => Event::Listed(kind.clone(), changes),
            Seen::Changed(change) => Event::Changed(change),
            Seen::Lost(error) => {
                shared.warn_once(&format!("cannot watch {kind}, so they are left as they are: {error}"));
                Event::Lost(kind.clone(), error.to_string())
            }
        });
    };
    shared.client.follow(&path, change, emit).await;
}

pub fn start(shared: &Arc<Shared>, tasks: &mut Tasks) {
    let mut follow = |kind: &Kind, only: Option<&str>, change: fn(Item) -> Change| {
        let path = only.into_iter().fold(Path::of(kind, None), named);
        tasks.spawn("tree watch", feed(shared.clone(), kind.clone(), path, change));
    };
    follow(&kind::NAMESPACES, None, |item| Change::Namespace(name_of(&item), present(&item, Namespace::of)));
    follow(&kind::HIERARCHIES, Some(names::HIERARCHY), |item| {
        Change::Hierarchy(namespace_of(&item), present(&item, Hierarchy::of))
    });
    follow(&kind::ANCHORS, None, |item| Change::Anchor {
        parent: namespace_of(&item),
        name: name_of(&item),
        anchor: present(&item, Anchor::of),
    });
    follow(&kind::CONFIGS, Some(names::CONFIG), |item| Change::Config(present(&item, Config::of)));

    let crds_changed = Arc::new(Notify::new());
    tasks.spawn("CRD watch", crds(shared.clone(), crds_changed.clone()));
    tasks.spawn("discovery", discover(shared.clone(), crds_changed));
    tasks.spawn("object watches", configured_kinds(shared.clone()));
}

async fn crds(shared: Arc<Shared>, changed: Arc<Notify>) {
    let mut serving = BTreeSet::new();
    let state = |item: Item| (name_of(&item), !item.deleted && !Meta::of(&item.object).deleting);
    let emit = |seen| {
        match seen {
            Seen::Listed(all) => {
                serving = Vec::into_iter(all).filter(|(_, up)| *up).map(|(name, _)| name).collect()
            }
            Seen::Changed((name, true)) => drop(serving.insert(name)),
            Seen::Changed((name, false)) => drop(serving.remove(&name)),
            Seen::Lost(error) => return shared.warn_once(&format!("cannot watch CRDs: {error}")),
        }
        let all = kind::tree_kinds().into_iter().chain([&*kind::QUOTAS]).chain(kind::policy_kinds());
        let going: BTreeSet<Kind> =
            all.filter(|kind| !serving.contains(kind.to_string().as_str())).cloned().collect();
        for kind in &going {
            let frozen = match () {
                () if *kind == *kind::QUOTAS => "quotas",
                () if kind::policy_kinds().contains(&kind) => "tenancy policies",
                () => "trees",
            };
            shared.warn_once(&format!(
                "the CRD {kind} is absent or being deleted; {frozen} are frozen until `pleach install`"
            ));
        }
        shared.observe(Event::CrdsGoing(going));
        changed.notify_one();
    };
    shared.client.follow(&Path::of(&kind::CRDS, None).metadata_only(), state, emit).await;
}

/// Discovery is repeated when a CRD changes, and often while an entry cannot be resolved.
async fn discover(shared: Arc<Shared>, crds_changed: Arc<Notify>) {
    let mut changes = shared.changes.subscribe();
    let mut pause = Duration::ZERO;
    loop {
        let failed = match shared.client.discover().await {
            Ok(catalog) => {
                shared.observe(Event::Discovered(catalog));
                false
            }
            Err(error) => {
                shared.warn_once(&format!("discovery failed: {error}"));
                true
            }
        };
        let unresolved = || shared.controller().index().types().bad.clone();
        let bad = unresolved();
        // A CRD is announced a moment before discovery lists it, so the pause starts short.
        let longest = Duration::from_secs(if failed || !bad.is_empty() { 10 } else { 300 });
        pause = (pause * 4).clamp(Duration::from_secs(1), longest);
        let news = async {
            tokio::select! {
                () = crds_changed.notified() => {}
                _ = changes.wait_for(|()| unresolved() != bad) => {}
            }
        };
        if timeout(pause, news).await.is_ok() {
            pause = Duration::ZERO;
            sleep(Duration::from_millis(100)).await;
        }
    }
}

/// Keeps one watch for each kind that is not ignored.
async fn configured_kinds(shared: Arc<Shared>) {
    let mut changes = shared.changes.subscribe();
    let mut watches = JoinSet::new();
    let mut running = BTreeMap::<u64, AbortHandle>::new();
    loop {
        let wanted: BTreeMap<u64, Kind> = shared
            .controller()
            .index()
            .shelves()
            .iter()
            .map(|(kind, shelf)| (shelf.epoch, kind.clone()))
            .collect();
        running.extract_if(.., |epoch, _| !wanted.contains_key(epoch)).for_each(|(_, watch)| watch.abort());
        for (epoch, kind) in wanted {
            running.entry(epoch).or_insert_with(|| watches.spawn(objects(shared.clone(), kind)));
        }
        tokio::select! {
            _ = changes.changed() => {}
            Some(ended) = watches.join_next() => if !ended.is_err_and(|error| error.is_cancelled()) {
                return;
            },
        }
    }
}

async fn objects(shared: Arc<Shared>, kind: Kind) {
    let change = |item: Item| {
        let key = ObjectKey { kind: kind.clone(), namespace: namespace_of(&item), name: name_of(&item) };
        let keep_body = shared.controller().index().forest().is_parent(&key.namespace);
        Change::Object(key, (!item.deleted).then(|| reduce(&shared.settings, &kind, item, keep_body)))
    };
    feed(shared.clone(), kind.clone(), Path::of(&kind, None), change).await;
}

/// Follows one object outside the index.
pub fn one(
    shared: &Arc<Shared>,
    tasks: &mut Tasks,
    kind: &Kind,
    namespace: Option<&str>,
    name: &str,
) -> Watched {
    let (sender, receiver) = watch::channel(None);
    let (shared, kind, path) = (shared.clone(), kind.clone(), named(Path::of(kind, namespace), name));
    tasks.spawn("watch of one object", async move {
        let typed = |mut item: Item| {
            item.object["apiVersion"] = json!(kind.api_version());
            item.object["kind"] = json!(kind.kind);
            (!item.deleted).then_some(item.object)
        };
        let emit = |seen| match seen {
            Seen::Listed(found) => drop(sender.send_replace(Some(Vec::into_iter(found).next().flatten()))),
            Seen::Changed(object) => drop(sender.send_replace(Some(object))),
            Seen::Lost(error) => shared.warn_once(&format!("cannot watch {kind}: {error}")),
        };
        shared.client.follow(&path, typed, emit).await
    });
    receiver
}
