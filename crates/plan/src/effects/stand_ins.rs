//! Pods that are made up, so that a change to a policy shows where no workload is known.

use std::collections::BTreeSet;

use pleach_core::generated::BOUNDARIES;
use pleach_core::kind::{self, Kind};
use pleach_core::model::items;
use pleach_core::tenancy::SelectorSpec;
use pleach_core::{Labels, Name};
use serde_json::{Value, json};

use super::EffectCollector;

pub const STAND_IN: &str = "any-pod";
/// Of those with labels. The time that a plan takes grows with their square.
const MOST: usize = 500;

pub fn is_workload(kind: &Kind, object: &Value) -> bool {
    let spec = &object["spec"];
    *kind == *kind::PODS
        || spec["template"]["spec"]["containers"].is_array()
        || spec["jobTemplate"].is_object()
}

/// The fewest that a pod needs to be selected.
fn labels_for(selector: &Value) -> Labels {
    let terms = SelectorSpec::stored(selector).unwrap_or_default().0.into_iter().filter(|it| !it.negated);
    terms.map(|it| (it.key, it.values.and_then(|all| all.into_iter().next()).unwrap_or_default())).collect()
}

impl EffectCollector<'_> {
    /// One with no labels where there is no workload, and one for each pod selector in the policies that change.
    pub(super) fn stand_ins(&mut self) -> Vec<Value> {
        let states @ [_, after] = self.states();
        let stays =
            |it: &&Name| states.iter().all(|state| state.forest.is_active(it)) && !self.deleted.contains(it);
        let mut selected = BTreeSet::<(&Name, Labels)>::new();
        for (_, place, both) in self.written.iter().filter(|(kind, ..)| **kind == *kind::NETWORK_POLICIES) {
            for spec in both.iter().flatten().filter(|it| !BOUNDARIES.is_generated(it)).map(|it| &it["spec"])
            {
                selected.insert((&place.namespace, labels_for(&spec["podSelector"])));
                let rules = items(&spec["ingress"])
                    .iter()
                    .map(|it| &it["from"])
                    .chain(items(&spec["egress"]).iter().map(|it| &it["to"]));
                for peer in rules.flat_map(items).filter(|it| it["podSelector"].is_object()) {
                    let others = SelectorSpec::stored(&peer["namespaceSelector"])
                        .filter(|_| peer["namespaceSelector"].is_object());
                    let is_meant = |it: &&Name| {
                        others.as_ref().is_some_and(|all| {
                            after.forest.namespace(it).is_some_and(|it| all.matches(&it.labels))
                        })
                    };
                    let homes =
                        after.forest.names().filter(stays).filter(is_meant).take(3).chain([&place.namespace]);
                    selected.extend(homes.map(|it| (it, labels_for(&peer["podSelector"]))));
                }
            }
        }
        selected.retain(|(namespace, labels)| stays(namespace) && !labels.is_empty());
        let workloads = after
            .store
            .kinds()
            .flat_map(|kind| after.store.all(kind).filter(|(_, it)| is_workload(kind, it)));
        let inhabited = BTreeSet::from_iter(workloads.map(|(place, _)| &place.namespace));
        let empty = after
            .forest
            .names()
            .filter(stays)
            .filter(|it| after.forest.settings.manages(it) && !inhabited.contains(it));
        let pod = |(namespace, labels): (&Name, Labels)| {
            let name =
                labels.iter().fold(STAND_IN.to_owned(), |name, (key, value)| format!("{name},{key}={value}"));
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": &**namespace, "labels": labels}})
        };
        let is_cut = selected.len() > MOST;
        let pods =
            empty.map(|it| (it, Labels::new())).chain(selected.into_iter().take(MOST)).map(pod).collect();
        self.unknown.extend(is_cut.then(|| {
            format!(
                "only {MOST} of the pod selectors in the policies that change were tried on a made-up pod"
            )
        }));
        pods
    }
}
