//! Why things are as they are: the answers to a TreeReview.
//!
//! An answer about a namespace names nothing but that namespace and its ancestors, which its tree labels
//! name anyway. What an ancestor holds is described only to a caller who may read it.

mod namespace;
mod object;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use self::namespace::{Note, Origins, origins};
pub use self::object::{Reason, Sighting, Why, why};
use crate::Name;
use crate::forest::Forest;
use crate::index::Index;
use crate::quantity::Quantity;
use crate::quota::Scope;

/// The `spec` of a TreeReview.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "question")]
pub enum Question {
    /// Which may the caller use?
    Namespaces,
    Quota {
        namespace: String,
    },
    Namespace {
        namespace: String,
    },
    Object {
        namespace: String,
        #[serde(default)]
        group: String,
        resource: String,
        name: String,
    },
    /// The manager's flags that change the rules.
    Settings,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    /// The nearest ancestor that the caller may use too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub under: Option<String>,
    pub subnamespace: bool,
}

pub fn members(forest: &Forest, usable: &BTreeSet<Name>) -> Vec<Member> {
    let member = |name: &Name| {
        let subnamespace = forest.namespace(name)?.subnamespace_of().is_some();
        let under =
            forest.lineage(name).ancestors().iter().find(|it| usable.contains(*it)).map(Name::to_string);
        Some(Member { name: name.to_string(), under, subnamespace })
    };
    usable.iter().filter_map(member).collect()
}

/// One resource of one quota.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    pub resource: String,
    /// Empty if it counts everything.
    pub scope: String,
    pub hard: String,
    pub used: String,
    pub left: String,
    /// Of the quota.
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Limit {
    /// `quota` is its kind, namespace and name.
    pub fn new(quota: [&str; 3], scope: &Scope, resource: &str, hard: Quantity, used: Quantity) -> Self {
        let [kind, namespace, name] = quota.map(String::from);
        let [hard, used, left] =
            [hard, used, (hard - used).max(Quantity::default())].map(|it| it.to_string());
        Self { resource: resource.into(), scope: scope.to_string(), hard, used, left, kind, namespace, name }
    }
}

/// Every hierarchical limit that `namespace` is charged to, from the top down.
pub fn limits(index: &Index, namespace: &str) -> Vec<Limit> {
    let (quota_ancestors, mut all) = (index.quota_ancestors(namespace), Vec::new());
    for (holder, name, quota) in index.quotas_over(&quota_ancestors).filter(|_| index.enforces_quotas()) {
        let title = [crate::kind::QUOTAS.kind.as_str(), holder, name];
        let granted = index.granted_limits(&quota_ancestors, holder, quota).unwrap_or_default();
        let each =
            index.usage(holder, quota).into_iter().filter(|(resource, _)| granted.contains_key(resource));
        all.extend(
            each.map(|(resource, used)| {
                Limit::new(title, &quota.scope, &resource, quota.hard[&resource], used)
            }),
        );
    }
    all
}

/// For each resource and scope, the limit that has least left.
pub fn tightest(mut limits: Vec<Limit>) -> Vec<Limit> {
    limits.sort_by_cached_key(|it| (it.resource.clone(), it.scope.clone(), it.left.parse::<Quantity>().ok()));
    limits.dedup_by(|later, first| (&later.resource, &later.scope) == (&first.resource, &first.scope));
    limits
}
