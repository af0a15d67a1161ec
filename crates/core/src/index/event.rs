//! The events that change the index.

use std::collections::{BTreeMap, BTreeSet};

use super::{Key, ObjectKey, SyncState};
use crate::Name;
use crate::catalog::Catalog;
use crate::entry::Entry;
use crate::intent::IntentList;
use crate::kind::Kind;
use crate::model::{Anchor, Config, Hierarchy, Namespace};
use crate::quota::{GeneratedQuota, NamespacedName, Quota, QuotaWatch};
use crate::tenancy::{self, NetworkPolicyEntry, Policy};

/// The new state of one object. `None` means that the object is known not to exist.
#[derive(Debug, Clone)]
pub enum Change {
    Namespace(Name, Option<Box<Namespace>>),
    Hierarchy(Name, Option<Box<Hierarchy>>),
    Anchor { parent: Name, name: Name, anchor: Option<Box<Anchor>> },
    Object(ObjectKey, Option<Entry>),
    Quota(NamespacedName, Option<Box<Quota>>),
    GeneratedQuota(NamespacedName, Option<Box<GeneratedQuota>>),
    Policy(NamespacedName, Option<Box<Policy>>),
    Boundary(NamespacedName, Option<NetworkPolicyEntry>),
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
            Self::GeneratedQuota(place, _) => Key::GeneratedQuota(place.clone()),
            Self::Policy(place, _) => Key::Policy(place.clone()),
            Self::Boundary(place, _) => Key::Boundary(place.clone()),
            Self::Config(_) => Key::Config,
        }
    }

    pub fn gone(key: Key) -> Self {
        match key {
            Key::Namespace(name) | Key::Contents(name) => Self::Namespace(name, None),
            Key::Hierarchy(name) => Self::Hierarchy(name, None),
            Key::Anchor { parent, name } => Self::Anchor { parent, name, anchor: None },
            Key::Object(key) => Self::Object(key, None),
            Key::Quota(place) => Self::Quota(place, None),
            Key::GeneratedQuota(place) => Self::GeneratedQuota(place, None),
            Key::Policy(place) => Self::Policy(place, None),
            Key::Boundary(place) => Self::Boundary(place, None),
            Key::Config => Self::Config(None),
        }
    }
}

#[derive(Debug, Clone)]
pub enum Event {
    Changed(Change),
    /// A complete list of one kind, which replaces the indexed objects of that kind.
    Listed(Kind, Vec<Change>),
    /// The watch of a kind failed, for this reason. The kind is frozen until it is listed again.
    Lost(Kind, String),
    QuotasListed(QuotaWatch, Vec<Change>),
    QuotasLost(QuotaWatch, String),
    TenancyListed(tenancy::TenancyWatch, Vec<Change>),
    TenancyLost(tenancy::TenancyWatch, String),
    /// The users' NetworkPolicies that allow more than their boundary, each with an example.
    Widenings(BTreeMap<NamespacedName, String>),
    /// What the leader has found under each policy's guardrails.
    Audits(BTreeMap<NamespacedName, tenancy::Audit>),
    /// The current time, in seconds since 1970.
    Clock(i64),
    /// The changes that any replica has just admitted, which a watch may not have shown yet.
    Intents(IntentList),
    IntentsLost(String),
    /// Whether the webhook configurations exist and select every request that they should.
    Webhooks(SyncState),
    /// The manager's CRDs that are absent or being deleted.
    CrdsGoing(BTreeSet<Kind>),
    Discovered(Catalog),
}
