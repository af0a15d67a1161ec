//! The stored form of a TenancyPolicy. The CRD's schema is generated from these types.

use std::collections::BTreeSet;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::rules::{RuleSpec, SelectorSpec};
use crate::names;
use crate::time::seconds_at;

/// What holds for a branch. A lower policy can only tighten it.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    /// The namespaces that it binds, with their descendants. Empty is every managed namespace.
    pub namespace_selector: Option<SelectorSpec>,
    pub pod_security: PodSecurity,
    pub network: Network,
    pub workloads: Workloads,
    pub subnamespaces: Subnamespaces,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Privileged,
    Baseline,
    Restricted,
}

impl Level {
    pub const ALL: [Self; 3] = [Self::Privileged, Self::Baseline, Self::Restricted];

    pub fn as_str(self) -> &'static str {
        ["privileged", "baseline", "restricted"][self as usize]
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|level| level.as_str() == text)
    }
}

pub const MODES: [&str; 3] = ["enforce", "audit", "warn"];
pub const LATEST: &str = "latest";

/// Of `latest` or `v1.N`. A later version of the standards is a stricter one.
pub fn version_rank(text: &str) -> Option<u32> {
    let minor = text
        .strip_prefix("v1.")
        .and_then(|minor| minor.parse::<u16>().ok().filter(|it| it.to_string() == minor));
    if text == LATEST { Some(u32::MAX) } else { minor.map(u32::from) }
}

/// A floor for the Pod Security labels of each namespace.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PodSecurity {
    pub enforce: Option<Level>,
    pub audit: Option<Level>,
    pub warn: Option<Level>,
    /// Of the standards: latest, which is the default, or v1.N.
    pub version: Option<String>,
    pub exceptions: Vec<Exception>,
}

/// Lowers this policy's floor in one namespace, and not below it.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Exception {
    pub namespace: String,
    pub enforce: Option<Level>,
    pub audit: Option<Level>,
    pub warn: Option<Level>,
    /// Why it is needed. It is required.
    pub reason: String,
    /// When it lapses, such as 2027-06-01T00:00:00Z.
    pub until: Option<String>,
}

impl PodSecurity {
    pub fn levels(&self) -> [Option<Level>; 3] {
        [self.enforce, self.audit, self.warn]
    }
}

impl Exception {
    pub fn levels(&self) -> [Option<Level>; 3] {
        [self.enforce, self.audit, self.warn]
    }

    pub fn end(&self) -> i64 {
        self.until.as_deref().and_then(seconds_at).unwrap_or(i64::MAX)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Isolate {
    Subtree,
    EachChild,
    EachNamespace,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Internet {
    #[default]
    Allow,
    Deny,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Widening {
    Allow,
    Warn,
    Deny,
}

/// A boundary, kept by a generated NetworkPolicy in each namespace.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Network {
    /// Subtree closes the branch as one, EachChild each child's subtree and the top namespace apart, and
    /// EachNamespace each alone.
    pub isolate: Option<Isolate>,
    /// Ingress rules, as in a NetworkPolicy, for what may come in all the same.
    pub allow_from: Vec<RuleSpec>,
    /// Egress rules, as in a NetworkPolicy, for what may be reached all the same.
    pub allow_to: Vec<RuleSpec>,
    /// Egress to public addresses. The default is Allow.
    pub internet: Internet,
    /// What becomes of a NetworkPolicy that could allow more than the boundary. The default is Deny.
    pub widening: Option<Widening>,
}

impl Network {
    pub fn has_boundary(&self) -> bool {
        self.isolate.is_some() || self.internet == Internet::Deny
    }

    /// Returns the namespaces that `allowFrom` and `allowTo` ask for by name, or by a tree label.
    pub fn named_namespaces(&self) -> BTreeSet<String> {
        self.allow_from.iter().chain(&self.allow_to).flat_map(RuleSpec::named_namespaces).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Accounts {
    DefaultAccount,
    AllAccounts,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SeccompType {
    RuntimeDefault,
    Localhost,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Seccomp {
    pub r#type: SeccompType,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub localhost_profile: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Setting {
    WithholdTokens,
    SeccompProfile,
    RunAsUser,
    RunAsGroup,
    AllowPrivilegeEscalation,
}

impl Setting {
    pub fn as_str(self) -> &'static str {
        ["withholdTokens", "seccompProfile", "runAsUser", "runAsGroup", "allowPrivilegeEscalation"]
            [self as usize]
    }
}

/// Defaults for new pods, each set only where the pod says nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Workloads {
    /// Whose tokens are not mounted unless the pod or its service account asks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withhold_tokens: Option<Accounts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seccomp_profile: Option<Seccomp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_as_user: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_as_group: Option<i32>,
    /// It can only be false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_privilege_escalation: Option<bool>,
    /// The settings that a pod may not depart from.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub require: BTreeSet<Setting>,
}

/// Limits on the subnamespaces of the branch.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Subnamespaces {
    /// A regular expression for the whole name, in which {parent} is the parent's.
    pub name_pattern: Option<String>,
    /// How many there may be in the branch.
    pub max: Option<i32>,
    /// How many levels below the top of the branch one may be.
    pub max_depth: Option<i32>,
    /// How long a new one lives, such as 72h.
    pub ttl: Option<String>,
}

impl Subnamespaces {
    pub fn pattern_under(&self, parent: &str) -> Option<Result<Regex, regex::Error>> {
        let pattern =
            self.name_pattern.as_ref()?.replace("{parent}", &format!("(?:{})", regex::escape(parent)));
        // Alone first: `a)|(b` is only valid inside the group.
        Some(Regex::new(&pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$"))))
    }

    /// In seconds, from one to a hundred years.
    pub fn lifetime(&self) -> Option<i64> {
        let ttl = self.ttl.as_deref().filter(|text| !text.contains('M'))?;
        let seconds = i64::try_from(humantime::parse_duration(ttl).ok()?.as_secs()).ok()?;
        (1..=100 * 365 * 86400).contains(&seconds).then_some(seconds)
    }
}

/// Each fault begins with the path of its field.
#[derive(Default)]
pub(super) struct Faults(Vec<String>);

impl Faults {
    pub fn unless(&mut self, holds: bool, path: impl std::fmt::Display, remedy: &str) {
        if !holds {
            self.0.push(format!("spec.{path}: Invalid value: {remedy}"));
        }
    }
}

/// A field that is null is absent, as it is everywhere in Kubernetes.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(map) => map
            .iter()
            .filter(|(_, it)| !it.is_null())
            .map(|(key, it)| (key.clone(), without_nulls(it)))
            .collect(),
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}

impl Spec {
    pub fn parse(spec: &Value, cluster_wide: bool) -> Result<Self, Vec<String>> {
        let spec: Self = match spec {
            Value::Null => Self::default(),
            given => serde_path_to_error::deserialize(without_nulls(given))
                .map_err(|error| vec![format!("spec.{}: Invalid value: {}", error.path(), error.inner())])?,
        };
        let mut faults = Faults::default();
        if let Some(selector) = &spec.namespace_selector {
            faults.unless(cluster_wide, "namespaceSelector", "only a ClusterTenancyPolicy has one");
            let is_ours =
                |key: &str| key.starts_with(names::POD_SECURITY) || names::key_prefix(key) == "pleach.dev";
            let terms = selector.parse("namespaceSelector", &mut faults).0;
            faults.unless(
                !terms.iter().any(|it| is_ours(&it.key)),
                "namespaceSelector",
                "select by labels that no policy sets",
            );
        }
        spec.check_pod_security(&mut faults);
        spec.check_workloads(&mut faults);
        for (field, rules) in [("allowFrom", &spec.network.allow_from), ("allowTo", &spec.network.allow_to)] {
            faults.unless(
                rules.is_empty() || spec.network.has_boundary(),
                format!("network.{field}"),
                "it opens only its own policy's boundary; set isolate",
            );
            let openings = rules.iter().enumerate().map(|(at, rule)| {
                rule.parse(&format!("network.{field}[{at}]"), field == "allowFrom", "", &mut faults).len()
            });
            let count: usize = openings.sum();
            faults.unless(count <= 64, format!("network.{field}"), "give at most 64 peers in all");
        }
        let limits = &spec.subnamespaces;
        faults.unless(
            limits.pattern_under("parent").is_none_or(|it| it.is_ok()),
            "subnamespaces.namePattern",
            "write a regular expression, such as {parent}-.*",
        );
        faults.unless(
            limits.ttl.is_none() || limits.lifetime().is_some(),
            "subnamespaces.ttl",
            "write a duration such as 30m, 72h or 14d",
        );
        for (field, limit) in [("max", limits.max), ("maxDepth", limits.max_depth)] {
            faults.unless(limit.is_none_or(|it| it >= 0), format!("subnamespaces.{field}"), "give 0 or more");
        }
        if faults.0.is_empty() { Ok(spec) } else { Err(faults.0) }
    }

    /// Whether what it does to a namespace depends on where its branch begins.
    pub fn depends_on_top(&self) -> bool {
        let isolates_branch = self.network.isolate.is_some_and(|isolate| isolate != Isolate::EachNamespace);
        isolates_branch || self.subnamespaces != Subnamespaces::default()
    }

    fn check_pod_security(&self, faults: &mut Faults) {
        let PodSecurity { version, exceptions, .. } = &self.pod_security;
        faults.unless(
            version.as_deref().is_none_or(|it| version_rank(it).is_some()),
            "podSecurity.version",
            "write latest or v1.N, with no patch number",
        );
        for (at, exception) in exceptions.iter().enumerate() {
            let path = |field: &str| format!("podSecurity.exceptions[{at}]{field}");
            faults.unless(
                names::is_dns_label(&exception.namespace),
                path(".namespace"),
                "name one namespace",
            );
            faults.unless(
                exceptions[..at].iter().all(|it| it.namespace != exception.namespace),
                path(".namespace"),
                "it has an exception already; keep one",
            );
            faults.unless(!exception.reason.trim().is_empty(), path(".reason"), "say why it is needed");
            faults.unless(
                exception.levels().iter().any(Option::is_some),
                path(""),
                "give enforce, audit or warn",
            );
            faults.unless(
                exception.until.as_deref().is_none_or(|it| seconds_at(it).is_some()),
                path(".until"),
                "write a time such as 2027-06-01T00:00:00Z",
            );
        }
    }

    fn check_workloads(&self, faults: &mut Faults) {
        let workloads = &self.workloads;
        for (field, id) in [("runAsUser", workloads.run_as_user), ("runAsGroup", workloads.run_as_group)] {
            faults.unless(
                id.is_none_or(|id| id > 0),
                format!("workloads.{field}"),
                "give an id above 0, such as 65534",
            );
        }
        faults.unless(
            workloads.allow_privilege_escalation != Some(true),
            "workloads.allowPrivilegeEscalation",
            "write false, or leave it out",
        );
        if let Some(Seccomp { r#type, localhost_profile }) = &workloads.seccomp_profile {
            let is_relative = |path: &String| {
                !path.is_empty() && !path.starts_with('/') && path.split('/').all(|part| part != "..")
            };
            let fits = if *r#type == SeccompType::Localhost {
                localhost_profile.as_ref().is_some_and(is_relative)
            } else {
                localhost_profile.is_none()
            };
            faults.unless(
                fits,
                "workloads.seccompProfile.localhostProfile",
                "give a relative path with the type Localhost, and none otherwise",
            );
        }
        for setting in &workloads.require {
            faults.unless(
                !workloads.value(*setting).is_null(),
                "workloads.require",
                &format!("{} has no value to require; give it one", setting.as_str()),
            );
        }
    }
}
