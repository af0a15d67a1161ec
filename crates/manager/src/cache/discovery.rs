//! The watch of CRDs, and API discovery.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use pleach_client::{Item, Path, Seen};
use pleach_core::index::Event;
use pleach_core::kind::{self, Kind};
use pleach_core::model::Meta;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::Cache;
use crate::items::name_of;
use crate::tasks::Tasks;

pub(super) fn start(cache: &Arc<Cache>, tasks: &mut Tasks) {
    let crds_changed = Arc::new(Notify::new());
    tasks.spawn("CRD watch", crds(cache.clone(), crds_changed.clone()));
    tasks.spawn("discovery", discover(cache.clone(), crds_changed));
}

async fn crds(cache: Arc<Cache>, changed: Arc<Notify>) {
    let mut serving = BTreeSet::new();
    let state = |item: Item| (name_of(&item), !item.deleted && !Meta::of(&item.object).deleting);
    let emit = |seen| {
        match seen {
            Seen::Listed(all) => {
                serving = Vec::into_iter(all).filter(|(_, up)| *up).map(|(name, _)| name).collect()
            }
            Seen::Changed((name, true)) => drop(serving.insert(name)),
            Seen::Changed((name, false)) => drop(serving.remove(&name)),
            Seen::Lost(error) => return cache.log.warn(&format!("cannot watch CRDs: {error}")),
        }
        let all = kind::tree_kinds().into_iter().chain([&*kind::QUOTAS]).chain(kind::policy_kinds());
        let unavailable: BTreeSet<Kind> =
            all.filter(|kind| !serving.contains(kind.to_string().as_str())).cloned().collect();
        for kind in &unavailable {
            let frozen = if *kind == *kind::QUOTAS {
                "quotas"
            } else if kind::policy_kinds().contains(&kind) {
                "tenancy policies"
            } else {
                "trees"
            };
            cache.log.warn(&format!(
                "the CRD {kind} is absent or being deleted; {frozen} are frozen until `pleach install`"
            ));
        }
        cache.observe(Event::CrdsGoing(unavailable));
        changed.notify_one();
    };
    cache.client.follow(&Path::of(&kind::CRDS, None).metadata_only(), state, emit).await;
}

/// Repeats discovery whenever a CRD changes, and often while a configured kind cannot be resolved.
async fn discover(cache: Arc<Cache>, crds_changed: Arc<Notify>) {
    let mut changes = cache.tree_changes();
    let mut pause = Duration::ZERO;
    loop {
        let failed = match cache.client.discover().await {
            Ok(catalog) => {
                cache.observe(Event::Discovered(catalog));
                false
            }
            Err(error) => {
                cache.log.warn(&format!("discovery failed: {error}"));
                true
            }
        };
        let unresolved = || cache.index().types().bad.clone();
        let bad = unresolved();
        // A CRD is announced a moment before discovery lists it, so the pause starts short.
        let longest = Duration::from_secs(if failed || !bad.is_empty() { 10 } else { 300 });
        pause = (pause * 4).clamp(Duration::from_secs(1), longest);
        let changed = async {
            tokio::select! {
                () = crds_changed.notified() => {}
                _ = changes.wait_for(|()| unresolved() != bad) => {}
            }
        };
        if timeout(pause, changed).await.is_ok() {
            pause = Duration::ZERO;
            sleep(Duration::from_millis(100)).await;
        }
    }
}
