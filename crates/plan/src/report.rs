//! The data types of a plan.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use crate::manifest::Manifest;

macro_rules! classes {
    ($($class:ident $name:literal $title:literal,)*) => {
        /// A kind of change, the riskiest first.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        pub enum Class { $(#[serde(rename = $name)] $class,)* }

        impl Class {
            pub const ALL: &[Self] = &[$(Self::$class,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$class => $name,)* }
            }

            pub fn title(self) -> &'static str {
                match self { $(Self::$class => $title,)* }
            }
        }
    };
}

classes! {
    NamespaceDeleted "namespace-deleted" "Namespaces deleted",
    ObjectOverwritten "object-overwritten" "Objects overwritten",
    RightsGained "rights-gained" "Rights gained",
    SecretReadable "secret-readable" "Secrets that become readable",
    ConnectionOpened "connection-opened" "Connections opened",
    PodSecurityLowered "pod-security-lowered" "Pod Security lowered",
    GuardLifted "guard-lifted" "Guards lifted",
    GuardrailBroken "guardrail-broken" "Objects that guardrails would refuse",
    QuotaExceeded "quota-exceeded" "Quotas exceeded",
    NamespaceHalted "namespace-halted" "Namespaces halted",
    ObjectDeleted "object-deleted" "Objects deleted",
    NamespaceMoved "namespace-moved" "Namespaces moved",
    NamespaceMade "namespace-made" "Namespaces made",
    RightsLost "rights-lost" "Rights lost",
    ConnectionClosed "connection-closed" "Connections closed",
    QuotaChanged "quota-changed" "Quota headroom",
    PodSecurityRaised "pod-security-raised" "Pod Security raised",
    GuardChanged "guard-changed" "Guards set or changed",
    GuardrailWarns "guardrail-warns" "Objects that guardrails would warn of or list",
    NamespaceChanged "namespace-changed" "Namespaces changed",
    CopyRemoved "copy-removed" "Copies removed",
    CopyChanged "copy-changed" "Copies changed",
    CopyAdded "copy-added" "Copies added",
    ObjectChanged "object-changed" "Objects changed",
    ObjectAdded "object-added" "Objects added",
}

impl Class {
    pub fn is_risky(self) -> bool {
        self <= Self::ObjectDeleted
    }
}

/// One change, with every namespace in which it is the same.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Change {
    pub kind: Class,
    pub risky: bool,
    pub text: String,
    pub namespaces: BTreeSet<String>,
    /// Fields that depend on the kind.
    #[serde(flatten)]
    pub detail: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Refusal {
    pub object: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub line: u32,
    pub message: String,
}

impl Refusal {
    pub fn of(manifest: &Manifest, message: String) -> Self {
        Self {
            object: manifest.title(),
            file: manifest.origin.file.as_deref().map(String::from),
            line: manifest.origin.line,
            message,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan {
    /// The changes, sorted by class with the riskiest first.
    pub changes: Vec<Change>,
    pub refusals: Vec<Refusal>,
    /// What the caller may not read.
    pub partial: Vec<String>,
    /// What cannot be known from the input.
    pub unknown: Vec<String>,
    pub warnings: Vec<String>,
}

impl Plan {
    /// Counts the changes of each class. A change counts once for each of its namespaces.
    pub fn summary(&self) -> BTreeMap<Class, usize> {
        let mut counts = BTreeMap::new();
        for change in &self.changes {
            *counts.entry(change.kind).or_default() += change.namespaces.len().max(1);
        }
        counts
    }

    pub fn to_json(&self) -> Value {
        let Self { changes, refusals, partial, unknown, warnings } = self;
        json!({
            "summary": self.summary(),
            "refusals": refusals,
            "changes": changes,
            "partial": partial,
            "unknown": unknown,
            "warnings": warnings,
        })
    }
}

/// Gathers changes, and groups the equal ones.
#[derive(Default)]
pub(crate) struct Changes(BTreeMap<(Class, String), Vec<Change>>);

impl Changes {
    pub fn add<T: AsRef<str>>(
        &mut self,
        kind: Class,
        text: String,
        detail: Value,
        namespaces: impl IntoIterator<Item = T>,
    ) {
        let namespaces =
            namespaces.into_iter().map(|name| name.as_ref().to_owned()).filter(|name| !name.is_empty());
        let alike = self.0.entry((kind, text.clone())).or_default();
        match alike.iter_mut().find(|change| change.detail == detail) {
            Some(equal) => equal.namespaces.extend(namespaces),
            None => alike.push(Change {
                kind,
                risky: kind.is_risky(),
                text,
                namespaces: namespaces.collect(),
                detail,
            }),
        }
    }

    pub fn into_list(self) -> Vec<Change> {
        self.0.into_values().flatten().collect()
    }
}
