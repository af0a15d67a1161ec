//! TenancyPolicies: which bind a namespace, and what they come to together.
//!
//! What is in force is also recorded on the namespace. While its policies are in doubt, because a watch
//! has failed, an ancestor is gone or a policy is invalid, that record can only get tighter.

mod boundary;
mod labels;
pub mod pods;
mod rules;
pub mod spec;
mod store;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::boundary::DNS_SERVERS;
pub use self::labels::{KEYS, falls_below, is_pod_security_label, own_labels};
pub use self::rules::SelectorSpec;
use self::spec::{LATEST, Level, MODES, Spec, Widening, Workloads, version_rank};
pub use self::store::{Fence, Policy, PolicyStatus, Stream, Tenancy};
use crate::forest::Forest;
use crate::model::Namespace;
use crate::quota::Place;
use crate::settings::Settings;
use crate::{Labels, Name, names};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Floor {
    pub level: Level,
    pub version: String,
}

/// What all the policies that bind a namespace come to.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct InForce {
    /// From the top down: NAME for a ClusterTenancyPolicy, and NAMESPACE/NAME for a TenancyPolicy.
    pub policies: Vec<String>,
    /// For enforce, audit and warn.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub pod_security: BTreeMap<String, Floor>,
    /// The floors that an exception has lowered here, which hold below.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub excepted: BTreeMap<String, Floor>,
    /// It is set if there is a network boundary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub widening: Option<Widening>,
    #[serde(skip_serializing_if = "Workloads::is_empty")]
    pub workloads: Workloads,
}

impl InForce {
    pub fn recorded(namespace: &Namespace) -> Self {
        namespace
            .annotation(names::IN_FORCE)
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default()
    }

    fn raise(&mut self, mode: &str, floor: &Floor) {
        let held = self.pod_security.entry(mode.into()).or_insert_with(|| floor.clone());
        held.level = held.level.max(floor.level);
        if version_rank(&floor.version) > version_rank(&held.version) {
            held.version.clone_from(&floor.version);
        }
    }

    pub fn tighten(&mut self, lower: &Self) {
        let new: Vec<_> = lower.policies.iter().filter(|it| !self.policies.contains(it)).cloned().collect();
        self.policies.extend(new);
        lower.pod_security.iter().for_each(|(mode, floor)| self.raise(mode, floor));
        self.widening = self.widening.max(lower.widening);
        self.workloads.tighten(&lower.workloads);
    }

    /// Whether going over to `next` gives up nothing.
    pub fn is_kept_by(&self, next: &Self) -> bool {
        let mut both = self.clone();
        both.tighten(next);
        Self { policies: next.policies.clone(), excepted: next.excepted.clone(), ..both } == *next
    }
}

/// One policy's hold on a namespace.
#[derive(Debug, Clone, Copy)]
pub struct Bound<'a> {
    pub place: &'a Place,
    pub spec: &'a Spec,
    /// How many levels above the namespace the policy's branch begins.
    pub top: usize,
}

/// A namespace, which need not exist yet, and its policies.
pub struct Binding<'a> {
    settings: &'a Settings,
    now: i64,
    /// It, and its ancestors.
    pub chain: Vec<Name>,
    /// From the top down.
    pub bounds: Vec<Bound<'a>>,
    /// What was in force before, if there may be more to it than the policies that are known.
    pub doubt: Option<InForce>,
}

/// `name` or `namespace/name`.
pub fn title(place: &Place) -> String {
    if place.namespace.is_empty() {
        place.name.to_string()
    } else {
        format!("{}/{}", place.namespace, place.name)
    }
}

impl Tenancy {
    pub fn binding<'a>(&'a self, forest: &'a Forest, name: &str) -> Binding<'a> {
        let labels = forest.namespace(name).map(|it| &it.labels);
        self.bind(forest, forest.chain(name), labels.unwrap_or(&Labels::new()), name)
    }

    /// For a subnamespace that is to be made with these labels.
    pub fn binding_under<'a>(
        &'a self,
        forest: &'a Forest,
        parent: &str,
        name: &Name,
        labels: &Labels,
    ) -> Binding<'a> {
        let mut labels = labels.clone();
        labels.insert(names::NAMESPACE_NAME.into(), name.to_string());
        self.bind(forest, [name.clone()].into_iter().chain(forest.chain(parent)).collect(), &labels, parent)
    }

    /// `known` is the first of the chain that exists.
    fn bind<'a>(
        &'a self,
        forest: &'a Forest,
        mut chain: Vec<Name>,
        own: &Labels,
        known: &str,
    ) -> Binding<'a> {
        let managed = chain.iter().take_while(|name| forest.settings.manages(name)).count();
        chain.truncate(managed.max(1));
        let (mut bounds, mut invalid) = (Vec::new(), Vec::new());
        let labels =
            |at: usize| if at == 0 { Some(own) } else { forest.namespace(&chain[at]).map(|it| &it.labels) };
        for (place, policy) in self.in_namespace("") {
            let top = (0..managed).rev().find(|at| labels(*at).is_some_and(|it| policy.selector.matches(it)));
            match &policy.spec {
                Ok(spec) => bounds.extend(top.map(|top| Bound { place, spec, top })),
                Err(_) => invalid.push(title(place)),
            }
        }
        for (top, (place, policy)) in
            (0..managed).flat_map(|top| self.in_namespace(&chain[top]).map(move |it| (top, it)))
        {
            match &policy.spec {
                Ok(spec) => bounds.push(Bound { place, spec, top }),
                Err(_) => invalid.push(title(place)),
            }
        }
        bounds.sort_by_key(|it| (!it.place.namespace.is_empty(), std::cmp::Reverse(it.top)));
        // A terminating namespace loses its policies before its pods and its children.
        let is_adrift = !self.is_known() || !forest.is_active(known) || forest.lineage(known).halt.is_some();
        let mut before = InForce::default();
        if is_adrift || !invalid.is_empty() {
            for above in
                chain[..managed].iter().rev().filter_map(|it| forest.namespace(it)).map(InForce::recorded)
            {
                before.tighten(&above);
                above.excepted.iter().for_each(|(mode, floor)| before.raise(mode, floor));
            }
            // A namespace keeps its own exception.
            if let Some(own) =
                forest.namespace(&chain[0]).map(InForce::recorded).filter(|it| !it.policies.is_empty())
            {
                before = own;
            }
        }
        let doubt = (is_adrift || invalid.iter().any(|it| before.policies.contains(it))).then_some(before);
        Binding { settings: &forest.settings, now: self.now, chain, bounds, doubt }
    }
}

impl Binding<'_> {
    pub fn in_force(&self) -> InForce {
        let (mut all, mut lowered) = (InForce::default(), InForce::default());
        for (position, Bound { place, spec, .. }) in self.bounds.iter().enumerate() {
            all.policies.push(title(place));
            let security = &spec.pod_security;
            let exception =
                security.exceptions.iter().find(|it| *it.namespace == *self.chain[0] && self.now < it.end());
            let floor =
                |level| Floor { level, version: security.version.as_deref().unwrap_or(LATEST).into() };
            for (at, level) in security.levels().into_iter().enumerate() {
                let Some(level) = level.filter(|it| *it > Level::Privileged) else { continue };
                let here = exception.and_then(|it| it.levels()[at]).map_or(level, |it| it.min(level));
                if here < level {
                    lowered.raise(MODES[at], &floor(level));
                }
                if here > Level::Privileged {
                    all.raise(MODES[at], &floor(here));
                }
            }
            all.widening = all.widening.max(self.guard_of(position));
            all.workloads.tighten(&spec.workloads);
        }
        all.excepted = lowered.pod_security;
        match self.doubt.clone() {
            Some(mut before) => {
                before.tighten(&all);
                before
            }
            None => all,
        }
    }

    /// The shortest life that a policy gives the subnamespace, with that policy. None limits its own top.
    pub fn lifetime(&self) -> Option<(i64, &Place)> {
        self.bounds
            .iter()
            .filter(|it| it.top > 0)
            .filter_map(|it| Some((it.spec.subnamespaces.lifetime()?, it.place)))
            .min()
    }
}
