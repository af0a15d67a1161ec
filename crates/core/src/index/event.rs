//! The keys of the index, and the events that change it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::View;
use crate::catalog::Catalog;
use crate::entry::Entry;
use crate::intent::IntentList;
use crate::kind::{self, Kind};
use crate::model::{Anchor, Config, Hierarchy, Namespace};
use crate::quota::{Generated, Place, Quota, Stream};
use crate::tenancy::{self, Fence, Policy};
use crate::{Name, names};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey {
    pub kind: Kind,
    pub namespace: Name,
    pub name: Name,
}

impl ObjectKey {
    /// The object of the same kind and name in another namespace.
    pub fn in_namespace(&self, namespace: &Name) -> Self {
        Self { namespace: namespace.clone(), ..self.clone() }
    }
}

/// One object that the manager may write. A key's decision writes no other.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Namespace(Name),
    Hierarchy(Name),
    Anchor {
        parent: Name,
        name: Name,
    },
    Object(ObjectKey),
    /// The status of a HierarchicalResourceQuota.
    Quota(Place),
    Generated(Place),
    /// The status of a TenancyPolicy, or with no namespace of a ClusterTenancyPolicy.
    Policy(Place),
    /// A NetworkPolicy that is, or is to be, a namespace's boundary. A user's only gets an event.
    Fence(Place),
    Config,
}

impl Key {
    /// The object's kind, namespace and name.
    pub fn target(&self) -> (&Kind, Option<&str>, &str) {
        match self {
            Self::Namespace(name) => (&kind::NAMESPACES, None, name),
            Self::Hierarchy(name) => (&kind::HIERARCHIES, Some(name), names::HIERARCHY),
            Self::Anchor { parent, name } => (&kind::ANCHORS, Some(parent), name),
            Self::Object(key) => (&key.kind, Some(&key.namespace), &key.name),
            Self::Quota(place) => (&kind::QUOTAS, Some(&place.namespace), &place.name),
            Self::Generated(place) => (&kind::RESOURCE_QUOTAS, Some(&place.namespace), &place.name),
            Self::Policy(place) if place.namespace.is_empty() => (&kind::CLUSTER_POLICIES, None, &place.name),
            Self::Policy(place) => (&kind::POLICIES, Some(&place.namespace), &place.name),
            Self::Fence(place) => (&kind::NETWORK_POLICIES, Some(&place.namespace), &place.name),
            Self::Config => (&kind::CONFIGS, None, names::CONFIG),
        }
    }

    /// With an empty namespace for what is cluster-wide.
    pub fn place(&self) -> ObjectKey {
        let (kind, namespace, name) = self.target();
        ObjectKey { kind: kind.clone(), namespace: namespace.unwrap_or_default().into(), name: name.into() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.target() {
            (kind, Some(namespace), name) => write!(f, "{} {namespace}/{name}", kind.kind),
            (kind, None, name) => write!(f, "{} {name}", kind.kind),
        }
    }
}

/// The new state of one object. `None` is known absence.
#[derive(Debug, Clone)]
pub enum Change {
    Namespace(Name, Option<Box<Namespace>>),
    Hierarchy(Name, Option<Box<Hierarchy>>),
    Anchor { parent: Name, name: Name, anchor: Option<Box<Anchor>> },
    Object(ObjectKey, Option<Entry>),
    Quota(Place, Option<Box<Quota>>),
    Generated(Place, Option<Box<Generated>>),
    Policy(Place, Option<Box<Policy>>),
    Fence(Place, Option<Fence>),
    Config(Option<Box<Config>>),
}

impl Change {
    pub fn key(&self) -> Key {
        match self {
            Self::Namespace(name, _) => Key::Namespace(name.clone()),
            Self::Hierarchy(name, _) => Key::Hierarchy(name.clone()),
            Self::Anchor { parent, name, .. } => Key::Anchor { parent: parent.clone(), name: name.clone() },
            Self::Object(key, _) => Key::Object(key.clone()),
            Self::Quota(place, _) => Key::Quota(place.clone()),
            Self::Generated(place, _) => Key::Generated(place.clone()),
            Self::Policy(place, _) => Key::Policy(place.clone()),
            Self::Fence(place, _) => Key::Fence(place.clone()),
            Self::Config(_) => Key::Config,
        }
    }

    pub fn gone(key: Key) -> Self {
        match key {
            Key::Namespace(name) => Self::Namespace(name, None),
            Key::Hierarchy(name) => Self::Hierarchy(name, None),
            Key::Anchor { parent, name } => Self::Anchor { parent, name, anchor: None },
            Key::Object(key) => Self::Object(key, None),
            Key::Quota(place) => Self::Quota(place, None),
            Key::Generated(place) => Self::Generated(place, None),
            Key::Policy(place) => Self::Policy(place, None),
            Key::Fence(place) => Self::Fence(place, None),
            Key::Config => Self::Config(None),
        }
    }
}

#[derive(Debug, Clone)]
pub enum Event {
    Changed(Change),
    /// A whole list of one kind, which replaces what was known of it.
    Listed(Kind, Vec<Change>),
    /// A kind can no longer be followed, for this reason. It is frozen until it is listed again.
    Lost(Kind, String),
    QuotasListed(Stream, Vec<Change>),
    QuotasLost(Stream, String),
    TenancyListed(tenancy::Stream, Vec<Change>),
    TenancyLost(tenancy::Stream, String),
    /// The users' NetworkPolicies that allow more than their boundary, each with an example.
    Widenings(BTreeMap<Place, String>),
    /// Seconds since 1970.
    Clock(i64),
    /// The changes that any replica has just admitted, which a watch may not have shown yet.
    Intents(IntentList),
    IntentsLost(String),
    /// Whether the webhook configurations are in place, and select all that they should.
    Webhooks(View),
    /// Those of our CRDs that are absent or being deleted.
    CrdsGoing(BTreeSet<Kind>),
    Discovered(Catalog),
}
