//! The watches behind tenancy policies, their clock, and the search for NetworkPolicies that widen a boundary.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use pleach_client::{Item, Path, Seen};
use pleach_core::index::{Change, Event};
use pleach_core::quota::Place;
use pleach_core::tenancy::spec::Widening;
use pleach_core::tenancy::{Fence, Policy, Stream};
use pleach_core::{Name, kind};
use pleach_netpol::boundary::escape;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::Tasks;
use crate::shared::Shared;
use crate::watches::present;

pub fn start(shared: &Arc<Shared>, tasks: &mut Tasks) {
    // Before any policy is seen, so that a lapsed exception never counts.
    let tell_time = |shared: &Shared| shared.observe(Event::Clock(jiff::Timestamp::now().as_second()));
    tell_time(shared);
    let timed = shared.clone();
    tasks.spawn::<()>("clock", async move {
        loop {
            sleep(Duration::from_secs(1)).await;
            tell_time(&timed);
        }
    });
    tasks.spawn("TenancyPolicy watch", feed(shared.clone(), Stream::Policies));
    tasks.spawn("ClusterTenancyPolicy watch", feed(shared.clone(), Stream::ClusterPolicies));
    tasks.spawn("boundaries", boundaries(shared.clone()));
}

async fn feed(shared: Arc<Shared>, stream: Stream) {
    let kind = [&kind::POLICIES, &kind::CLUSTER_POLICIES, &kind::NETWORK_POLICIES][stream as usize];
    let change = |item: Item| match stream {
        Stream::Fences => Change::Fence(Place::of(&item.object), present(&item, Fence::of).map(|it| *it)),
        _ => Change::Policy(Place::of(&item.object), present(&item, Policy::of)),
    };
    let emit = |seen| {
        shared.observe(match seen {
            Seen::Listed(changes) => Event::TenancyListed(stream, changes),
            Seen::Changed(change) => Event::Changed(change),
            Seen::Lost(error) => {
                shared.warn_once(&format!("cannot watch {}, so what is in force stays: {error}", **kind));
                Event::TenancyLost(stream, error.to_string())
            }
        });
    };
    shared.client.follow(&Path::of(kind, None), change, emit).await;
}

/// A cluster that has no boundary pays nothing for its NetworkPolicies.
async fn boundaries(shared: Arc<Shared>) {
    let mut changes = shared.changes.subscribe();
    while !shared.controller().index().has_boundaries() {
        _ = changes.changed().await;
        sleep(Duration::from_millis(10)).await;
    }
    tokio::select! {
        () = feed(shared.clone(), Stream::Fences) => {}
        () = audit(&shared) => {}
    }
}

/// A tenant chooses how long this takes, and must not hold up the one thread that serves all.
pub async fn escape_aside(namespace: String, spec: Value, limits: Arc<Value>) -> Option<String> {
    static TURNS: Semaphore = Semaphore::const_new(2);
    let turn = TURNS.acquire().await;
    let judge = move || (escape(&namespace, &spec, &limits), turn).0;
    tokio::task::spawn_blocking(judge).await.unwrap_or_else(|_| Some("that was not judged".into()))
}

async fn audit(shared: &Shared) {
    let (mut changes, mut fenced) = (shared.changes.subscribe(), shared.fenced.subscribe());
    let (hasher, mut known) = (RandomState::new(), HashMap::<u64, Option<String>>::new());
    loop {
        shared.until_leads(true).await;
        [&mut changes, &mut fenced].into_iter().for_each(|it| it.mark_unchanged());
        let namespaces: BTreeSet<Name> = {
            let controller = shared.controller();
            controller
                .index()
                .tenancy()
                .fences
                .iter()
                .filter(|(_, it)| !it.generated)
                .map(|(place, _)| place.namespace.clone())
                .collect()
        };
        let (mut found, mut judged) = (BTreeMap::new(), HashMap::new());
        for namespace in namespaces {
            let (limits, specs) = {
                let controller = shared.controller();
                let (tenancy, forest) = (controller.index().tenancy(), controller.index().forest());
                let specs = tenancy
                    .fences_in(&namespace)
                    .filter(|(_, it)| !it.generated)
                    .map(|(place, it)| (place.clone(), it.spec.clone()));
                (tenancy.binding(forest, &namespace).limits(Widening::Warn), Vec::from_iter(specs))
            };
            let Some(limits) = limits.map(Arc::new) else { continue };
            for (place, spec) in specs {
                let key = hasher.hash_one((&namespace, &limits, &spec));
                let example = match known.get(&key) {
                    Some(example) => example.clone(),
                    None => {
                        escape_aside(
                            namespace.to_string(),
                            serde_json::from_str(&spec).unwrap_or_default(),
                            limits.clone(),
                        )
                        .await
                    }
                };
                judged.insert(key, example.clone());
                found.extend(example.map(|example| (place, example)));
            }
            tokio::task::yield_now().await;
        }
        known = judged;
        if shared.controller().index().tenancy().widenings != found {
            shared.observe(Event::Widenings(found));
        }
        sleep(Duration::from_millis(500)).await;
        tokio::select! {
            _ = changes.changed() => {}
            _ = fenced.changed() => {}
        }
    }
}
