//! The leader's search for stored NetworkPolicies that widen a boundary.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use pleach_core::Name;
use pleach_core::tenancy::spec::Widening;
use tokio::time::sleep;

use crate::boundaries::find_violation;
use crate::cache::Cache;
use crate::leadership::Leadership;

pub async fn audit(cache: Arc<Cache>, leadership: Arc<Leadership>) {
    cache.until_boundaries_exist().await;
    let mut changes = cache.tree_changes();
    let mut policy_changes = cache.network_policy_changes();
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
        for namespace in namespaces {
            let (tree, limits, specs) = {
                let index = cache.index();
                let tenancy = index.tenancy();
                let forest = index.forest();
                let specs = tenancy
                    .network_policies_in(&namespace)
                    .filter(|(_, policy)| !policy.generated)
                    .map(|(place, policy)| (place.clone(), policy.spec.clone()));
                let limits = tenancy.policy_chain(forest, &namespace).limits(Widening::Warn);
                (forest.tree_of(&namespace), limits, Vec::from_iter(specs))
            };
            let Some(limits) = limits else { continue };
            for (place, spec) in specs {
                let key = hasher.hash_one((&namespace, limits.digest(), &spec));
                let example = match known.get(&key) {
                    Some(example) => example.clone(),
                    None => {
                        find_violation(
                            &tree,
                            namespace.to_string(),
                            serde_json::from_str(&spec).unwrap_or_default(),
                            limits.clone(),
                        )
                        .await
                    }
                };
                judged.insert(key, example.clone());
                if let Some(example) = example {
                    found.insert(place, example);
                }
            }
            tokio::task::yield_now().await;
        }
        known = judged;
        cache.report_widenings(found);
        sleep(Duration::from_millis(500)).await;
        tokio::select! {
            _ = changes.changed() => {}
            _ = policy_changes.changed() => {}
        }
    }
}
