//! The guardrails that a policy sets on requests. Each is one file here, and one entry in [`RULES`].

mod rule;
mod workloads;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::rule::rule;
pub use self::rule::{AnyRule, Rule, Server, Target};
use super::errors::FieldErrors;

pub static RULES: &[&dyn AnyRule] = &[
    // Rules mutate a request, and report on it, in this order.
    &rule::<workloads::Workloads>(),
];

/// Returns each target of any rule once.
pub fn targets() -> Vec<&'static Target> {
    let mut targets = Vec::new();
    for target in RULES.iter().flat_map(|rule| rule.targets()) {
        if !targets.contains(&target) {
            targets.push(target);
        }
    }
    targets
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

    /// Returns the readable settings of a record that is only partly readable.
    pub(super) fn salvaged(record: &Value) -> Self {
        let mut rules = Self::default();
        for rule in RULES {
            let is_readable = |(key, value): &(&String, &Value)| {
                rule.parse(&Value::from_iter([(*key, (*value).clone())]), &mut FieldErrors::default())
                    .is_some()
            };
            let readable = record[rule.field()].as_object().into_iter().flatten().filter(is_readable);
            let readable = Value::from_iter(readable.map(|(key, value)| (key, value.clone())));
            rules.set(*rule, rule.parse(&readable, &mut FieldErrors::default()).unwrap_or_default());
        }
        rules
    }

    fn set(&mut self, rule: &dyn AnyRule, settings: Value) {
        if !settings.is_null() {
            self.0.insert(rule.field().into(), settings);
        }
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
        self.iter().filter(move |(rule, _)| rule.targets().contains(target))
    }

    /// Returns whether some request on `target` could be refused.
    pub fn restricts(&self, target: &Target) -> bool {
        self.on(target).any(|(rule, settings)| rule.restricts(settings))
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

    pub(super) fn tighten(&mut self, lower: &Self) {
        for (rule, settings) in lower.iter() {
            self.set(rule, rule.tighten(self.of(rule), settings));
        }
    }
}
