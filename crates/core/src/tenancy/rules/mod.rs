//! The rules that a policy sets on requests. Each is one file here, and one entry in [`RULES`].

mod classes;
mod freeze;
mod hostnames;
mod images;
pub mod limits;
mod metadata;
mod nodes;
mod pod;
mod rule;
mod services;
mod target;
mod untyped;
mod volumes;
mod workloads;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::freeze::FREEZE;
pub use self::hostnames::{COLLISIONS, MAX_HOSTS, hosts_in_use};
pub use self::metadata::NAMESPACES;
pub use self::rule::{Binding, Case, NoServer, Rule, Server};
pub use self::target::{Enforcement, Mode, Requests, Target, matches_resource};
use self::untyped::rule;
pub use self::untyped::{AnyRule, PLACEHOLDER};
use super::errors::FieldErrors;
use crate::kind::KindInfo;
use crate::request::Request;

pub static RULES: &[&dyn AnyRule] = &[
    // Rules mutate a request, and report on it, in this order.
    &rule::<workloads::Workloads>(),
    &rule::<images::Images>(),
    &rule::<hostnames::Hostnames>(),
    &rule::<classes::Classes>(),
    &rule::<services::Services>(),
    &rule::<nodes::Nodes>(),
    &rule::<volumes::Volumes>(),
    &rule::<metadata::Metadata>(),
    &rule::<freeze::Freezes>(),
];

/// Returns each target of any rule once.
pub fn targets() -> &'static [&'static Target] {
    static ALL: LazyLock<Vec<&Target>> = LazyLock::new(|| {
        let mut targets = Vec::new();
        for target in RULES.iter().flat_map(|rule| rule.targets()) {
            if !targets.contains(target) {
                targets.push(*target);
            }
        }
        targets
    });
    &ALL
}

pub fn rules_on(target: &Target) -> impl Iterator<Item = &'static dyn AnyRule> {
    RULES.iter().copied().filter(move |rule| rule.targets().contains(&target))
}

/// Returns each guardrail's target with each mode in which requests on it can be judged.
pub fn guarded() -> impl Iterator<Item = (&'static Target, Mode)> {
    let all = targets().iter().filter(|target| target.is_guardrail());
    all.flat_map(|target| Mode::AT_ADMISSION.map(|mode| (*target, mode)))
        .filter(|(target, mode)| *mode == Mode::Enforce || rules_on(target).any(AnyRule::has_mode))
}

/// Returns whether a guardrail looks at more than the metadata of objects of this kind.
pub fn reads_spec_of(kind: &KindInfo) -> bool {
    let mut all = targets().iter().flat_map(|target| target.requests);
    all.any(|(group, resources, _)| resources.iter().any(|resource| kind.is(group, resource)))
}

/// Returns whether a guardrail names kinds of this API group.
pub fn reads_group(group: &str) -> bool {
    targets().iter().flat_map(|target| target.requests).any(|(own, ..)| *own == group)
}

/// The settings of the rules, in a policy or in a namespace's effective policy. A rule that sets nothing is
/// left out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub struct RuleSet(BTreeMap<String, Value>);

impl TryFrom<Map<String, Value>> for RuleSet {
    type Error = &'static str;

    fn try_from(mut fields: Map<String, Value>) -> Result<Self, Self::Error> {
        let rules = Self::take_from(&mut fields, &mut FieldErrors::default());
        rules.filter(|_| fields.is_empty()).ok_or("a rule is unknown or cannot be read")
    }
}

impl RuleSet {
    /// Takes the rules' fields out of a spec or a record. Returns nothing if one does not parse.
    pub(super) fn take_from(fields: &mut Map<String, Value>, errors: &mut FieldErrors) -> Option<Self> {
        let mut rules = Some(Self::default());
        for rule in RULES {
            let Some(given) = fields.remove(rule.field()) else { continue };
            match (rule.parse(&given, errors), &mut rules) {
                (Some(settings), Some(rules)) => rules.set(*rule, settings),
                _ => rules = None,
            }
        }
        rules
    }

    /// Returns the readable settings of a record that is only partly readable. A part of a guardrail could
    /// allow more than the whole, so those are read whole or not at all.
    pub(super) fn salvaged(record: &Value) -> Self {
        let mut rules = Self::default();
        for rule in RULES {
            let parse = |settings: &Value| rule.parse(settings, &mut FieldErrors::default());
            let mut readable = record[rule.field()].clone();
            if let Some(fields) = readable.as_object_mut().filter(|_| !rule.targets()[0].is_guardrail()) {
                fields.retain(|key, value| parse(&Value::from_iter([(key, value.clone())])).is_some());
            }
            rules.set(*rule, parse(&readable).unwrap_or_default());
        }
        rules
    }

    pub(super) fn set(&mut self, rule: &dyn AnyRule, settings: Value) {
        if !settings.is_null() {
            self.0.insert(rule.field().into(), settings);
        }
    }

    /// Returns the rules that only a webhook enforces.
    pub fn without_guardrails(&self) -> Self {
        let kept = self.iter().filter(|(rule, _)| !rule.targets()[0].is_guardrail());
        Self(kept.map(|(rule, settings)| (rule.field().into(), settings.clone())).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns a rule's settings, which are null if it has none.
    pub fn of(&self, rule: &dyn AnyRule) -> &Value {
        self.0.get(rule.field()).unwrap_or(&Value::Null)
    }

    /// Returns each rule that has settings, together with those settings.
    pub fn iter(&self) -> impl Iterator<Item = (&'static dyn AnyRule, &Value)> {
        RULES.iter().filter_map(|rule| Some((*rule, self.0.get(rule.field())?)))
    }

    pub fn on<'a>(&'a self, target: &'a Target) -> impl Iterator<Item = (&'static dyn AnyRule, &'a Value)> {
        self.iter().filter(move |(rule, _)| rule.targets().contains(&target))
    }

    /// Returns whether some request on `target` could be refused.
    pub fn restricts(&self, target: &Target) -> bool {
        self.on(target).any(|(rule, settings)| rule.restricts(settings, target))
    }

    pub fn has_defaults(&self, target: &Target) -> bool {
        self.on(target).any(|(rule, settings)| rule.has_defaults(settings, target))
    }

    /// Returns a sentence for each way in which a request breaks the rules on its target.
    pub fn check(&self, case: Case) -> Vec<String> {
        self.on(case.target).flat_map(|(rule, settings)| rule.check(settings, case)).collect()
    }

    /// Returns whether a stored object of this kind could offend against these guardrails.
    pub fn concerns(&self, kind: &KindInfo) -> bool {
        let request = Request::of_stored(kind, Value::Null);
        let is_wanted = |target: &&&Target| ***target != COLLISIONS && target.judges(&request);
        targets().iter().filter(is_wanted).any(|target| {
            self.on(target).any(|(rule, settings)| {
                rule.restricts(settings, target) && rule.concerns(settings, &kind.kind)
            })
        })
    }

    /// Returns how a stored object, given as [`Request::of_stored`], offends against these guardrails.
    pub fn offences_of(&self, request: &Request) -> Vec<String> {
        let judging = targets().iter().filter(|target| target.judges(request));
        judging.flat_map(|target| self.check(Case { target, request, server: &NoServer })).collect()
    }

    pub(super) fn are_valid_on(&self, target: &Target) -> bool {
        let mut errors = FieldErrors::default();
        for (rule, settings) in self.on(target) {
            rule.validate(settings, &mut errors);
        }
        errors.0.is_empty()
    }

    pub(super) fn validate(&self, errors: &mut FieldErrors) {
        for (rule, settings) in self.iter() {
            rule.validate(settings, errors);
        }
    }

    /// Returns a policy's settings as they apply in one namespace.
    pub fn bound(&self, binding: &Binding) -> Self {
        let mut bound = Self::default();
        for (rule, settings) in self.iter() {
            bound.set(rule, rule.bind(settings, binding));
        }
        bound
    }

    pub fn tighten(&mut self, lower: &Self) {
        for (rule, settings) in lower.iter() {
            self.set(rule, rule.tighten(self.of(rule), settings));
        }
    }
}
