//! Turning stored objects into the changes and events that the index takes.

use std::sync::Arc;

use serde_json::Value;

use super::{Change, Event, Index, ObjectKey};
use crate::catalog::Catalog;
use crate::entry::Entry;
use crate::kind::{self, Kind};
use crate::model::{Anchor, Config, Hierarchy, Namespace};
use crate::quota::{self, GeneratedQuota, NamespacedName, Quota};
use crate::settings::Settings;
use crate::tenancy::{self, NetworkPolicyEntry, Policy};
use crate::{generated, names};

impl Change {
    /// Returns the change for an object of a kind that the manager always watches. `object` is absent if it
    /// has been deleted. Returns nothing for another kind, or for a name that the manager does not look at.
    pub fn from_object(kind: &Kind, at: NamespacedName, object: Option<&Value>) -> Option<Self> {
        fn parsed<T>(object: Option<&Value>, parse: fn(&Value) -> T) -> Option<Box<T>> {
            object.map(|object| Box::new(parse(object)))
        }
        let is = |other: &Kind| kind == other;
        Some(if is(&kind::NAMESPACES) {
            Self::Namespace(at.name, parsed(object, Namespace::of))
        } else if is(&kind::HIERARCHIES) && &*at.name == names::HIERARCHY {
            Self::Hierarchy(at.namespace, parsed(object, Hierarchy::of))
        } else if is(&kind::ANCHORS) {
            Self::Anchor { parent: at.namespace, name: at.name, anchor: parsed(object, Anchor::of) }
        } else if is(&kind::CONFIGS) && &*at.name == names::CONFIG {
            Self::Config(parsed(object, Config::of))
        } else if is(&kind::QUOTAS) {
            Self::Quota(at, parsed(object, Quota::of))
        } else if is(&kind::RESOURCE_QUOTAS) && (generated::QUOTAS.reserves_name)(&at.name) {
            Self::GeneratedQuota(at, parsed(object, GeneratedQuota::of))
        } else if kind::policy_kinds().contains(&kind) {
            Self::Policy(at, parsed(object, Policy::of))
        } else if is(&kind::NETWORK_POLICIES) {
            Self::Boundary(at, object.map(NetworkPolicyEntry::of))
        } else {
            return None;
        })
    }

    /// Returns the change for an object of a kind that is configured to propagate, which may also be one that
    /// is always watched. `entry` is absent if the object has been deleted.
    pub fn from_propagated(kind: &Kind, at: NamespacedName, entry: Option<Entry>) -> Self {
        Self::Object(ObjectKey { kind: kind.clone(), namespace: at.namespace, name: at.name }, entry)
    }
}

impl Event {
    /// Returns the event for a list of a kind that is always watched, or for the reason why there is no list.
    pub fn from_list(kind: &Kind, list: Result<Vec<Change>, String>) -> Self {
        let quotas = [
            (&kind::QUOTAS, quota::QuotaWatch::Hierarchical),
            (&kind::RESOURCE_QUOTAS, quota::QuotaWatch::Generated),
        ];
        let policies = [
            (&kind::POLICIES, tenancy::TenancyWatch::Policies),
            (&kind::CLUSTER_POLICIES, tenancy::TenancyWatch::ClusterPolicies),
            (&kind::NETWORK_POLICIES, tenancy::TenancyWatch::NetworkPolicies),
        ];
        let quota_watch = quotas.into_iter().find(|(watched, _)| ***watched == *kind);
        let tenancy_watch = policies.into_iter().find(|(watched, _)| ***watched == *kind);
        match (quota_watch, tenancy_watch, list) {
            (Some((_, watch)), _, Ok(changes)) => Self::QuotasListed(watch, changes),
            (Some((_, watch)), _, Err(why)) => Self::QuotasLost(watch, why),
            (_, Some((_, watch)), Ok(changes)) => Self::TenancyListed(watch, changes),
            (_, Some((_, watch)), Err(why)) => Self::TenancyLost(watch, why),
            (.., Ok(changes)) => Self::Listed(kind.clone(), changes),
            (.., Err(why)) => Self::Lost(kind.clone(), why),
        }
    }
}

/// Returns the kinds that the manager always watches.
pub fn watched_kinds() -> [&'static Kind; 9] {
    [
        &kind::CONFIGS,
        &kind::NAMESPACES,
        &kind::HIERARCHIES,
        &kind::ANCHORS,
        &kind::QUOTAS,
        &kind::RESOURCE_QUOTAS,
        &kind::POLICIES,
        &kind::CLUSTER_POLICIES,
        &kind::NETWORK_POLICIES,
    ]
}

impl Index {
    /// Returns what a manager would know of a cluster once it had started, at `now` in seconds since 1970.
    ///
    /// `objects_of` gives all objects of a kind, or nothing if they have not been read. It is asked for each
    /// of [`watched_kinds`], and for each kind that the configuration propagates. A kind that has not been
    /// read stays unknown.
    pub fn from_objects<'a>(
        settings: Arc<Settings>,
        catalog: Catalog,
        now: i64,
        objects_of: impl Fn(&Kind) -> Option<Vec<&'a Value>>,
    ) -> Self {
        let mut index = Self::new(settings.clone());
        index.load(Event::Clock(now));
        index.load(Event::Discovered(catalog));
        for kind in watched_kinds() {
            let Some(objects) = objects_of(kind) else { continue };
            let changes = objects
                .into_iter()
                .filter_map(|object| Change::from_object(kind, NamespacedName::of(object), Some(object)));
            index.load(Event::from_list(kind, Ok(changes.collect())));
        }
        for kind in Vec::from_iter(index.stores().keys().cloned()) {
            let Some(objects) = objects_of(&kind) else { continue };
            let change = |object: &Value| {
                let entry = Entry::reduce(&settings, &kind, object.clone(), false);
                Change::from_propagated(&kind, NamespacedName::of(object), Some(entry))
            };
            index.load(Event::Listed(kind.clone(), objects.into_iter().map(change).collect()));
        }
        // This event comes last because it marks the tree as synced, after which each list marks every key.
        index.load(Event::CrdsGoing([].into()));
        index
    }
}
