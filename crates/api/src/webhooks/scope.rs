//! The parts of the webhooks' selection that depend on the cluster's state.

use std::collections::BTreeSet;

use pleach_core::admit::Operation;
use pleach_core::index::Index;
use pleach_core::model::text;
use pleach_core::settings::Settings;
use pleach_core::{kind, names};
use serde_json::{Value, json};

use super::table::{
    ALL, ANCESTORS, COPIES, NAMESPACES, ORPHANS, SELECTORS, SOURCES, WRITES, every_kind, namespaces,
};
use super::webhook::{MATCH_CONDITIONS_SINCE, Resources};

/// The state that narrows the webhooks' selection. The manager keeps it current.
#[derive(Debug, Clone, PartialEq)]
pub struct Scope {
    /// The group and resource of each kind that propagates.
    pub resources: BTreeSet<(String, String)>,
    /// False until a manager has read the configuration. Copies of every kind are guarded meanwhile.
    pub knows_kinds: bool,
    /// The names of orphans, their missing parents, the ancestors of external roots, and unused names that
    /// policies favour.
    pub guarded_names: BTreeSet<String>,
    /// Whether some ClusterTenancyPolicy selects by labels, so that an ancestor's labels affect its subtree.
    pub guards_ancestors: bool,
    /// The excluded namespaces, on a server without `matchConditions`.
    pub excluded: Option<BTreeSet<String>>,
}

impl Scope {
    /// Returns the scope to install before any manager has run.
    pub fn initial(settings: &Settings, minor_version: u32) -> Self {
        Self {
            resources: ["roles", "rolebindings"].map(|resource| (kind::RBAC.into(), resource.into())).into(),
            knows_kinds: false,
            guarded_names: BTreeSet::new(),
            guards_ancestors: false,
            excluded: (minor_version < MATCH_CONDITIONS_SINCE).then(|| settings.excluded.clone()),
        }
    }

    pub fn of(index: &Index, minor_version: u32) -> Self {
        let forest = index.forest();
        let types = index.types();
        let mut scope = Self { knows_kinds: true, ..Self::initial(&forest.settings, minor_version) };
        scope
            .resources
            .extend(types.propagating().map(|found| (found.kind.group.clone(), found.kind.resource.clone())));
        let undiscovered = types.undiscovered().filter(|entry| names::is_dns_label(&entry.resource));
        scope.resources.extend(undiscovered.map(|entry| (entry.group.clone(), entry.resource.clone())));
        let mut guarded: Vec<&str> = forest.external_ancestors().map(|(ancestor, _)| ancestor).collect();
        for name in forest.names() {
            guarded.extend(forest.orphans_of(name).into_iter().flat_map(|orphan| [&**name, &**orphan]));
        }
        let favoured = index.tenancy().favoured_names();
        guarded.extend(
            favoured
                .iter()
                .map(String::as_str)
                .filter(|name| forest.settings.manages(name) && !forest.is_active(name)),
        );
        scope.guards_ancestors = index.tenancy().selects_by_labels();
        scope.guarded_names =
            guarded.into_iter().filter(|name| names::is_dns_label(name)).map(String::from).collect();
        scope
    }

    /// The fields of the webhook called `name` that this scope decides.
    fn fields(&self, name: &str) -> Value {
        let objects = |operations| {
            let rule = |(group, resource): &(String, String)| {
                Resources::new([group, "*"], &[resource], "Namespaced", operations).to_json()
            };
            json!({"rules": self.resources.iter().map(rule).collect::<Vec<_>>()})
        };
        let by_name = |operator: &str, names: &BTreeSet<String>| {
            let requirement = json!({"key": names::NAMESPACE_NAME, "operator": operator, "values": names});
            json!({"matchExpressions": [requirement]})
        };
        let namespace_rules = |operations| namespaces(operations).map(|resources| resources.to_json());
        match (name, &self.excluded) {
            (COPIES, _) if !self.knows_kinds => {
                json!({"rules": [every_kind(ALL).to_json()]})
            }
            (COPIES, _) => objects(ALL),
            (SOURCES | SELECTORS, _) => objects(WRITES),
            (NAMESPACES, Some(excluded)) if excluded.is_empty() => {
                json!({"namespaceSelector": {"matchExpressions": []}})
            }
            (NAMESPACES, Some(excluded)) => json!({"namespaceSelector": by_name("NotIn", excluded)}),
            (ORPHANS, _) if self.guarded_names.is_empty() => json!({"rules": []}),
            (ORPHANS, _) => json!({
                "rules": namespace_rules(WRITES),
                "objectSelector": by_name("In", &self.guarded_names),
            }),
            (ANCESTORS, _) if self.guards_ancestors => {
                json!({"rules": namespace_rules(&[Operation::Update])})
            }
            (ANCESTORS, _) => json!({"rules": []}),
            _ => json!({}),
        }
    }

    /// Updates a validating configuration to match this scope, and returns whether it changed.
    pub fn apply(&self, configuration: &mut Value) -> bool {
        let mut changed = false;
        for webhook in configuration.get_mut("webhooks").and_then(Value::as_array_mut).into_iter().flatten() {
            let Value::Object(fields) = self.fields(text(&webhook["name"])) else { continue };
            for (key, wanted) in fields {
                if !crate::satisfies(&webhook[&key], &wanted) {
                    webhook[key] = wanted;
                    changed = true;
                }
            }
        }
        changed
    }
}

/// The fields that the manager keeps in the webhook called `name`, on any server.
pub fn kept_fields(name: &str) -> &'static [&'static str] {
    match name {
        COPIES | SOURCES | SELECTORS | ANCESTORS => &["rules"],
        ORPHANS => &["rules", "objectSelector"],
        _ => &[],
    }
}
