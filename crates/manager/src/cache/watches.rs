//! The watches that feed the index, and its clock.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use pleach_client::{Item, Path, Seen};
use pleach_core::index::{Change, Event};
use pleach_core::intent::IntentList;
use pleach_core::kind::{self, Kind};
use pleach_core::names;
use pleach_core::quota::NamespacedName;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;

use super::Cache;
use crate::items::reduce;
use crate::tasks::Tasks;

/// The state of one watched object: not known yet, known to be absent, or as it was last seen.
pub type Watched = watch::Receiver<Option<Option<Value>>>;

// These end the warning about a failed watch, by saying what follows from it.
const OBJECTS_STAY: &str = "they are left as they are";
const QUOTAS_STAY: &str = "quotas are left as they are";
const POLICIES_STAY: &str = "what is in force stays";

pub(super) fn start(cache: &Arc<Cache>, tasks: &mut Tasks) {
    // The index gets the time before any policy, so that an expired exception never counts.
    observe_time(cache);
    tasks.spawn("clock", clock(cache.clone()));
    let all = |kind: &Kind, consequence| built_in(cache.clone(), kind.clone(), None, consequence);
    let only = |kind: &Kind, name| built_in(cache.clone(), kind.clone(), Some(name), OBJECTS_STAY);
    tasks.spawn("TenancyPolicy watch", all(&kind::POLICIES, POLICIES_STAY));
    tasks.spawn("ClusterTenancyPolicy watch", all(&kind::CLUSTER_POLICIES, POLICIES_STAY));
    tasks.spawn("NetworkPolicy watch", network_policies(cache.clone()));
    tasks.spawn("tree watch", all(&kind::NAMESPACES, OBJECTS_STAY));
    tasks.spawn("tree watch", only(&kind::HIERARCHIES, names::HIERARCHY));
    tasks.spawn("tree watch", all(&kind::ANCHORS, OBJECTS_STAY));
    tasks.spawn("tree watch", only(&kind::CONFIGS, names::CONFIG));
    tasks.spawn("object watches", configured_kinds(cache.clone()));
    tasks.spawn("watch of admitted changes", intents(cache.clone()));
    if cache.settings.quotas {
        tasks.spawn("quota watch", all(&kind::QUOTAS, QUOTAS_STAY));
    }
}

fn observe_time(cache: &Cache) {
    cache.observe(Event::Clock(jiff::Timestamp::now().as_second()));
}

async fn clock(cache: Arc<Cache>) {
    loop {
        sleep(Duration::from_secs(1)).await;
        observe_time(&cache);
    }
}

fn named(path: Path, name: &str) -> Path {
    path.with("fieldSelector", format!("metadata.name={name}"))
}

/// Watches a kind that the index has a type for: all its objects, or those with one `name`.
async fn built_in(cache: Arc<Cache>, kind: Kind, name: Option<&'static str>, consequence: &'static str) {
    let path = name.into_iter().fold(Path::of(&kind, None), named);
    let change = |item: Item| {
        Change::from_object(&kind, NamespacedName::of(&item.object), (!item.deleted).then_some(&item.object))
    };
    let emit = |seen: Seen<Option<Change>>| match seen {
        Seen::Listed(changes) => {
            cache.observe(Event::from_list(&kind, Ok(changes.into_iter().flatten().collect())));
        }
        Seen::Changed(Some(change)) => cache.observe(Event::Changed(change)),
        Seen::Changed(None) => {}
        Seen::Lost(error) => {
            cache.log.warn(&format!("cannot watch {kind}, so {consequence}: {error}"));
            cache.observe(Event::from_list(&kind, Err(error.to_string())));
        }
    };
    cache.client.follow(&path, change, emit).await;
}

/// Watches NetworkPolicies once a boundary exists, so that a cluster without any does not pay for them.
async fn network_policies(cache: Arc<Cache>) {
    cache.until_boundaries_exist().await;
    built_in(cache, kind::NETWORK_POLICIES.clone(), None, POLICIES_STAY).await;
}

/// Keeps one watch for each kind that is not ignored.
async fn configured_kinds(cache: Arc<Cache>) {
    let mut changes = cache.tree_changes();
    let mut watches = JoinSet::new();
    let mut running = BTreeMap::<u64, AbortHandle>::new();
    loop {
        let wanted: BTreeMap<u64, Kind> =
            cache.index().stores().iter().map(|(kind, store)| (store.epoch, kind.clone())).collect();
        for (_, watch) in running.extract_if(.., |epoch, _| !wanted.contains_key(epoch)) {
            watch.abort();
        }
        for (epoch, kind) in wanted {
            running.entry(epoch).or_insert_with(|| watches.spawn(propagated(cache.clone(), kind)));
        }
        tokio::select! {
            _ = changes.changed() => {}
            Some(ended) = watches.join_next() => if !ended.is_err_and(|error| error.is_cancelled()) {
                return;
            },
        }
    }
}

async fn propagated(cache: Arc<Cache>, kind: Kind) {
    let change = |item: Item| {
        let place = NamespacedName::of(&item.object);
        let entry = (!item.deleted).then(|| reduce(&cache.settings, &kind, item, false));
        Change::from_propagated(&kind, place, entry)
    };
    let emit = |seen| {
        cache.observe(match seen {
            Seen::Listed(changes) => Event::Listed(kind.clone(), changes),
            Seen::Changed(change) => Event::Changed(change),
            Seen::Lost(error) => {
                cache.log.warn(&format!("cannot watch {kind}, so {OBJECTS_STAY}: {error}"));
                Event::Lost(kind.clone(), error.to_string())
            }
        });
    };
    cache.client.follow(&Path::of(&kind, None), change, emit).await;
}

async fn intents(cache: Arc<Cache>) {
    let path = named(Path::of(&kind::CONFIG_MAPS, Some(names::SYSTEM_NAMESPACE)), names::MOVES);
    let parse = |item: Item| if item.deleted { IntentList::default() } else { IntentList::of(&item.object) };
    let emit = |seen| match seen {
        Seen::Listed(found) => {
            cache.observe(Event::Intents(Vec::into_iter(found).next().unwrap_or_default()))
        }
        Seen::Changed(list) => cache.observe(Event::Intents(list)),
        Seen::Lost(error) => {
            cache.log.warn(&format!("cannot watch the ConfigMap {}: {error}", names::MOVES));
            cache.observe(Event::IntentsLost(error.to_string()));
        }
    };
    cache.client.follow(&path, parse, emit).await;
}

impl Cache {
    /// Watches ResourceQuotas. Charges wait for this watch, so it belongs on the thread that answers them.
    pub fn watch_usage(self: &Arc<Self>, tasks: &mut Tasks) {
        // This watch has no selector, so that a generated quota whose label was removed is still repaired.
        let watch = built_in(self.clone(), kind::RESOURCE_QUOTAS.clone(), None, QUOTAS_STAY);
        if self.settings.quotas {
            tasks.spawn("ResourceQuota watch", watch);
        }
    }

    /// Watches one object that is not kept in the index.
    pub fn watch_one(
        self: &Arc<Self>,
        tasks: &mut Tasks,
        kind: &Kind,
        namespace: Option<&str>,
        name: &str,
    ) -> Watched {
        let (sender, receiver) = watch::channel(None);
        let cache = self.clone();
        let kind = kind.clone();
        let path = named(Path::of(&kind, namespace), name);
        tasks.spawn("watch of one object", async move {
            let typed = |mut item: Item| {
                item.object["apiVersion"] = json!(kind.api_version());
                item.object["kind"] = json!(kind.kind);
                (!item.deleted).then_some(item.object)
            };
            let emit = |seen| match seen {
                Seen::Listed(found) => {
                    drop(sender.send_replace(Some(Vec::into_iter(found).next().flatten())))
                }
                Seen::Changed(object) => drop(sender.send_replace(Some(object))),
                Seen::Lost(error) => cache.log.warn(&format!("cannot watch {kind}: {error}")),
            };
            cache.client.follow(&path, typed, emit).await
        });
        receiver
    }
}
