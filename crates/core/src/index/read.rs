//! Live reads from the API server, for when a watch may lag, and their results.

use std::collections::BTreeMap;

use crate::Name;
use crate::catalog::Catalog;
use crate::entry::Entry;
use crate::index::{Index, Key, ObjectKey};
use crate::intent::{Effect, Intent, IntentList};
use crate::kind::Kind;
use crate::model::{Anchor, Config, Hierarchy, Meta, Namespace, Record};
use crate::quota::Quota;
use crate::tenancy::Policy;

/// A consistent read.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Read {
    /// A namespace and its HierarchyConfiguration.
    Namespace(Name),
    Anchor {
        parent: Name,
        name: Name,
    },
    Anchors(Name),
    /// The namespaces that have this namespace's tree label, with the objects that determine their parents.
    Branch(Name),
    Object(ObjectKey),
    /// Only the resourceVersion of one object, which shows whether the index has caught up.
    Version(Key),
    /// The objects that are not copies, in one namespace or in all.
    Sources {
        kind: Kind,
        namespace: Option<Name>,
    },
    /// The HierarchicalResourceQuotas in one namespace.
    Quotas(Name),
    /// The TenancyPolicies in one namespace. With the empty name, the cluster-wide ones and the two CRDs.
    Policies(Name),
    /// The changes that any replica has just admitted.
    Intents,
    Config,
    /// Whether the CRDs of the tree are all in place.
    Crds,
    Catalog,
}

/// The answer to the [`Read`] of the same name.
#[derive(Debug, Clone)]
pub enum Reading {
    Namespace {
        name: Name,
        namespace: Option<Box<Namespace>>,
        hierarchy: Option<Box<Hierarchy>>,
    },
    Anchor {
        parent: Name,
        name: Name,
        anchor: Option<Box<Anchor>>,
    },
    Anchors {
        parent: Name,
        anchors: BTreeMap<Name, Anchor>,
    },
    Branch {
        /// The namespaces whose annotations name their parents.
        annotated: Vec<(Name, Namespace)>,
        /// The answers to `Namespace` for the others, and to `Anchors` for those that are labelled as
        /// parents.
        readings: Vec<Reading>,
    },
    Object(ObjectKey, Option<Entry>),
    Version(Key, Option<Box<str>>),
    Sources {
        kind: Kind,
        namespace: Option<Name>,
        sources: Vec<(Name, Name, Entry)>,
    },
    Quotas {
        namespace: Name,
        quotas: BTreeMap<Name, Quota>,
    },
    Policies {
        namespace: Name,
        policies: BTreeMap<Name, Policy>,
        serving: bool,
    },
    Intents(IntentList),
    Config(Option<Box<Config>>),
    Crds {
        serving: bool,
    },
    Catalog(Catalog),
}

/// Compares two records without their statuses, which change often and which no confirmed decision about
/// another object depends on.
fn alike<Spec: PartialEq, Status>(
    a: Option<&Record<Spec, Status>>,
    b: Option<&Record<Spec, Status>>,
) -> bool {
    let [a, b] = [a, b].map(|record| {
        record.map(|record| (&record.meta.uid, record.meta.deleting, &record.spec, &record.relocation))
    });
    a == b
}

impl Index {
    pub(crate) fn meta(&self, key: &Key) -> Option<&Meta> {
        match key {
            Key::Namespace(name) => self.forest().namespace(name).map(|namespace| &namespace.meta),
            Key::Contents(_) => None,
            Key::Hierarchy(name) => self.forest().hierarchy(name).map(|hierarchy| &hierarchy.meta),
            Key::Anchor { parent, name } => self.forest().anchor(parent, name).map(|anchor| &anchor.meta),
            Key::Object(key) => self.entry(key).map(|entry| &entry.meta),
            Key::Quota(place) => self.quotas().limits.get(place).map(|quota| &quota.meta),
            Key::GeneratedQuota(place) => self.quotas().counts.get(place).map(|quota| &quota.meta),
            Key::Policy(place) => self.tenancy().policies.get(place).map(|policy| &policy.meta),
            Key::Boundary(place) => self.tenancy().network_policies.get(place).map(|policy| &policy.meta),
            Key::Config => self.config().map(|config| &config.meta),
        }
    }

    /// Answers [`Read::Namespace`] from the index.
    pub fn namespace_reading(&self, name: &Name) -> Reading {
        let namespace = self.forest().namespace(name).cloned().map(Box::new);
        let hierarchy = self.forest().hierarchy(name).cloned().map(Box::new);
        Reading::Namespace { name: name.clone(), namespace, hierarchy }
    }

    /// Returns whether the index already reflects `reading`.
    pub fn agrees(&self, reading: &Reading) -> bool {
        let forest = self.forest();
        match reading {
            Reading::Namespace { name, namespace, hierarchy } => {
                forest.namespace(name) == namespace.as_deref()
                    && alike(forest.hierarchy(name), hierarchy.as_deref())
            }
            Reading::Anchor { parent, name, anchor } => alike(forest.anchor(parent, name), anchor.as_deref()),
            Reading::Anchors { parent, anchors } => {
                forest.anchors(parent).count() == anchors.len()
                    && anchors.iter().all(|(name, anchor)| alike(forest.anchor(parent, name), Some(anchor)))
            }
            Reading::Object(key, entry) => {
                self.entry(key).map(|entry| &entry.meta) == entry.as_ref().map(|entry| &entry.meta)
            }
            // A later indexed version also agrees: it includes the version that was read, and its changes
            // have already marked their keys dirty.
            Reading::Version(key, live) => match (self.meta(key).map(|meta| &meta.version), live) {
                (Some(known), Some(live)) if known != live => {
                    known.parse::<u64>().is_ok_and(|known| live.parse().is_ok_and(|live: u64| known > live))
                }
                (known, live) => known == live.as_ref(),
            },
            Reading::Quotas { namespace, quotas } => {
                let indexed = || self.quotas().limits.in_namespace(namespace);
                indexed().count() == quotas.len()
                    && indexed()
                        .all(|(name, quota)| quotas.get(name).is_some_and(|live| live.limits_alike(quota)))
            }
            Reading::Policies { namespace, policies, serving } => {
                let indexed = || self.tenancy().in_namespace(namespace);
                *serving
                    && indexed().count() == policies.len()
                    && indexed().all(|(place, policy)| {
                        policies.get(&place.name).is_some_and(|live| live.is_like(policy))
                    })
            }
            Reading::Intents(live) => {
                self.intents().version == live.version || (1..self.intents().version).contains(&live.version)
            }
            Reading::Config(config) => alike(self.config(), config.as_deref()),
            Reading::Crds { serving } => *serving != self.is_uninstalling(),
            // Only admission asks for these.
            Reading::Branch { .. } | Reading::Sources { .. } | Reading::Catalog(_) => false,
        }
    }
}

impl Intent {
    /// Returns the read whose answer [`Intent::is_open`] takes.
    pub fn probe(&self) -> Read {
        match self.effect {
            Effect::AskedMove { .. } => Read::Namespace(self.name.clone()),
            Effect::Unreadable => Read::Intents,
            _ => Read::Version(self.key()),
        }
    }

    /// Returns whether the change could still take effect.
    pub fn is_open(&self, reading: &Reading) -> bool {
        match (&self.effect, reading) {
            (Effect::EndedMove { .. }, _) => false,
            (Effect::LapsedMove { .. }, _) => true,
            (Effect::AskedMove { to }, Reading::Namespace { namespace, hierarchy, .. }) => {
                namespace.as_ref().and_then(|namespace| namespace.annotated_parent()) != Some(to)
                    || hierarchy.as_ref().is_some_and(|hierarchy| hierarchy.relocation.is_some())
            }
            (_, Reading::Version(_, version)) => version.as_deref().unwrap_or_default() == &*self.version,
            _ => true,
        }
    }
}
