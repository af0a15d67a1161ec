//! Who may do what under RBAC, as the API server's authorizer reads it.

mod rule;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

pub use self::rule::{Right, Rule};
use crate::Name;
use crate::entry::inherited_from;
use crate::key::NamespacedName;
use crate::model::{items, string_map, text};
use crate::tenancy::SelectorSpec;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum SubjectKind {
    Group,
    User,
    ServiceAccount,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Subject {
    pub kind: SubjectKind,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
}

impl Subject {
    pub fn group(name: &str) -> Self {
        Self { kind: SubjectKind::Group, namespace: String::new(), name: name.into() }
    }

    pub fn account(namespace: &str, name: &str) -> Self {
        Self { kind: SubjectKind::ServiceAccount, namespace: namespace.into(), name: name.into() }
    }

    /// A service account's user name is that account.
    pub fn user(name: &str) -> Self {
        match name.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':')) {
            Some((namespace, name)) if !namespace.is_empty() => Self::account(namespace, name),
            _ => Self { kind: SubjectKind::User, ..Self::group(name) },
        }
    }

    /// The groups that the server puts it in.
    pub fn implied_groups(&self) -> Vec<Self> {
        let (accounts, everyone) = ("system:serviceaccounts", Self::group("system:authenticated"));
        match self.kind {
            SubjectKind::Group => Vec::new(),
            SubjectKind::User if self.name == "system:anonymous" => {
                vec![Self::group("system:unauthenticated")]
            }
            SubjectKind::User => vec![everyone],
            SubjectKind::ServiceAccount => {
                vec![everyone, Self::group(accounts), Self::group(&format!("{accounts}:{}", self.namespace))]
            }
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{:?} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

/// A RoleBinding, or with no namespace a ClusterRoleBinding.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Binding {
    pub place: NamespacedName,
    /// With no namespace, a ClusterRole.
    pub role: NamespacedName,
    pub inherited_from: Option<Name>,
    /// Its subjects. A service account with no namespace is the one in the binding's own, so also in a copy's.
    pub written: Vec<Subject>,
}

impl Binding {
    pub fn of(object: &Value) -> Self {
        let (place, role) = (NamespacedName::of(object), &object["roleRef"]);
        let subject = |it: &Value| match (text(&it["kind"]), text(&it["name"])) {
            ("User", name) => Some(Subject::user(name)),
            ("Group", name) => Some(Subject::group(name)),
            ("ServiceAccount", name) => Some(Subject::account(text(&it["namespace"]), name)),
            _ => None,
        };
        let holder = if role["kind"] == "Role" { place.namespace.clone() } else { "".into() };
        Self {
            role: NamespacedName::new(&holder, &text(&role["name"]).into()),
            inherited_from: inherited_from(object).filter(|_| !place.namespace.is_empty()).map(Name::from),
            written: items(&object["subjects"]).iter().filter_map(subject).collect(),
            place,
        }
    }

    pub fn subjects(&self) -> impl Iterator<Item = Subject> {
        let namespace = &self.place.namespace;
        self.written.iter().map(move |it| match it.kind {
            SubjectKind::ServiceAccount if it.namespace.is_empty() => Subject::account(namespace, &it.name),
            _ => it.clone(),
        })
    }

    pub fn kind(&self) -> &'static str {
        if self.place.namespace.is_empty() { "ClusterRoleBinding" } else { "RoleBinding" }
    }

    pub fn role_kind(&self) -> &'static str {
        if self.role.namespace.is_empty() { "ClusterRole" } else { "Role" }
    }
}

pub type Rules = Arc<[Rule]>;

#[derive(Debug, Default)]
pub struct Rbac {
    /// With no namespace, the ClusterRoles.
    pub roles: BTreeMap<NamespacedName, Rules>,
    /// By namespace. The empty one has the ClusterRoleBindings.
    pub bindings: BTreeMap<Name, Vec<Binding>>,
}

/// How far a binding gives a right.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// Only for the objects of these names.
    Named(BTreeSet<String>),
    /// Its role is not among those that were read.
    RoleAbsent,
}

fn rules_of(role: &Value) -> impl Iterator<Item = Rule> {
    items(&role["rules"]).iter().map(Rule::of)
}

impl Rbac {
    /// Each of both scopes.
    pub fn of<'a>(
        roles: impl IntoIterator<Item = &'a Value>,
        bindings: impl IntoIterator<Item = &'a Value>,
    ) -> Self {
        let roles =
            roles.into_iter().map(|role| (NamespacedName::of(role), rules_of(role).collect())).collect();
        let mut all = Self { roles, bindings: BTreeMap::new() };
        for binding in bindings.into_iter().map(Binding::of) {
            all.bindings.entry(binding.place.namespace.clone()).or_default().push(binding);
        }
        all
    }

    /// Gives each aggregated ClusterRole the rules that Kubernetes' controller would.
    pub fn aggregate(&mut self, cluster_roles: &[&Value]) {
        let labels = Vec::from_iter(cluster_roles.iter().map(|it| string_map(&it["metadata"]["labels"])));
        let aggregates = |at: &usize| cluster_roles[*at]["aggregationRule"].is_object();
        for top in (0..cluster_roles.len()).filter(aggregates) {
            let (mut members, mut open) = (BTreeSet::from([top]), vec![top]);
            while let Some(at) = open.pop() {
                for selector in items(&cluster_roles[at]["aggregationRule"]["clusterRoleSelectors"])
                    .iter()
                    .filter_map(SelectorSpec::stored)
                {
                    open.extend(
                        (0..labels.len()).filter(|it| selector.matches(&labels[*it]) && members.insert(*it)),
                    );
                }
            }
            let rules =
                members.iter().filter(|it| !aggregates(it)).flat_map(|it| rules_of(cluster_roles[*it]));
            self.roles.insert(
                NamespacedName::of(cluster_roles[top]),
                BTreeSet::from_iter(rules).into_iter().collect(),
            );
        }
    }

    /// With the empty name, the cluster-wide ones.
    pub fn bindings_in(&self, namespace: &str) -> &[Binding] {
        self.bindings.get(namespace).map_or(&[], Vec::as_slice)
    }

    /// The bindings that give `right` in `namespace`, or with the empty name in all.
    pub fn who_can(&self, right: Right, namespace: &str) -> Vec<(&Binding, Extent)> {
        let is_local = !namespace.is_empty() && matches!(right, Right::Resource { .. });
        let extent = |binding: &Binding| {
            let Some(rules) = self.roles.get(&binding.role) else { return Some(Extent::RoleAbsent) };
            if rules.iter().any(|it| it.allows(right)) {
                return Some(Extent::Whole);
            }
            let named = rules
                .iter()
                .filter(|it| matches!(right, Right::Resource { name: "", .. }) && it.concerns(right));
            let names = BTreeSet::from_iter(named.flat_map(|it| it.resource_names.iter().cloned()));
            (!names.is_empty()).then_some(Extent::Named(names))
        };
        let local = self.bindings_in(namespace).iter().filter(|_| is_local);
        local.chain(self.bindings_in("")).filter_map(|it| Some((it, extent(it)?))).collect()
    }
}
