//! The leader's search for stored NetworkPolicies that widen a boundary.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use pleach_client::{Error, Path};
use pleach_core::key::{NamespacedName, title};
use pleach_core::tenancy::NetworkPolicyEntry;
use pleach_core::tenancy::spec::Widening;
use pleach_core::{Name, kind};
use serde_json::Value;
use tokio::time::sleep;

use crate::boundaries::find_violation;
use crate::cache::Cache;
use crate::leadership::Leadership;
use crate::log_throttle::LogThrottle;

/// Returns a NetworkPolicy's spec with its digest. A large one is read live, and may be newer than the index.
async fn spec_of(
    cache: &Cache,
    place: &NamespacedName,
    indexed: &NetworkPolicyEntry,
) -> Result<Option<(Value, Arc<str>)>, Error> {
    if let Some(kept) = &indexed.spec {
        return Ok(serde_json::from_str(kept).ok().map(|spec| (spec, indexed.digest.clone())));
    }
    let path = Path::object(&kind::NETWORK_POLICIES, Some(&place.namespace), &place.name);
    Ok(cache.client.find(&path).await?.map(|mut live| {
        let digest = NetworkPolicyEntry::of(&live).digest;
        (live["spec"].take(), digest)
    }))
}

pub async fn audit(cache: Arc<Cache>, leadership: Arc<Leadership>) {
    cache.until_boundaries_exist().await;
    let mut changes = cache.tree_changes();
    let mut policy_changes = cache.network_policy_changes();
    let log = LogThrottle::default();
    let hasher = RandomState::new();
    let mut known = HashMap::<u64, Option<String>>::new();
    loop {
        leadership.until_leads(true).await;
        changes.mark_unchanged();
        policy_changes.mark_unchanged();
        let namespaces: BTreeSet<Name> = {
            let index = cache.index();
            index
                .tenancy()
                .network_policies
                .iter()
                .filter(|(_, policy)| !policy.generated)
                .map(|(place, _)| place.namespace.clone())
                .collect()
        };
        let mut found = BTreeMap::new();
        let mut judged = HashMap::new();
        let mut is_incomplete = false;
        for namespace in namespaces {
            let (tree, limits, specs) = {
                let index = cache.index();
                let tenancy = index.tenancy();
                let forest = index.forest();
                let specs = tenancy
                    .network_policies_in(&namespace)
                    .filter(|(_, policy)| !policy.generated)
                    .map(|(place, policy)| (place.clone(), policy.clone()));
                let limits = tenancy.policy_chain(forest, &namespace).limits(Widening::Warn);
                (forest.tree_of(&namespace), limits, Vec::from_iter(specs))
            };
            let Some(limits) = limits else { continue };
            for (place, policy) in specs {
                let key_for = |digest: &str| hasher.hash_one((&namespace, limits.digest(), digest));
                let (key, example) = match known.get_key_value(&key_for(&policy.digest)) {
                    Some((key, example)) => (*key, example.clone()),
                    None => match spec_of(&cache, &place, &policy).await {
                        Ok(None) => continue,
                        Ok(Some((spec, digest))) => {
                            let search = find_violation(&tree, namespace.to_string(), spec, limits.clone());
                            (key_for(&digest), search.await)
                        }
                        Err(error) => {
                            log.warn(&format!("cannot read NetworkPolicy {}: {error}", title(&place)));
                            is_incomplete = true;
                            let earlier = cache.index().tenancy().widenings.get(&place).cloned();
                            found.extend(earlier.map(|example| (place, example)));
                            continue;
                        }
                    },
                };
                judged.insert(key, example.clone());
                found.extend(example.map(|example| (place, example)));
            }
            tokio::task::yield_now().await;
        }
        known = judged;
        cache.report_widenings(found);
        sleep(Duration::from_millis(500)).await;
        tokio::select! {
            _ = changes.changed() => {}
            _ = policy_changes.changed() => {}
            () = sleep(Duration::from_secs(1)), if is_incomplete => {}
        }
    }
}
