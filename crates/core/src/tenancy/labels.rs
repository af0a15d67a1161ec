//! The metadata that policies put on a Namespace: the Pod Security floor, the record of the effective policy,
//! and the labels that select it for the webhooks.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::record::{EffectivePolicy, Floor};
use super::rules::{self, Enforcement, Mode, RULES};
use super::spec::{LATEST, Level, MODES, version_rank};
use crate::settings::{Field, Settings};
use crate::{Labels, names};

/// Returns the keys of the labels and annotations that only the manager writes.
pub fn policy_keys() -> &'static [&'static str] {
    static KEYS: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let selecting = rules::targets().iter().map(|target| match target.enforcement {
            Enforcement::Webhook { label } => label.into(),
            Enforcement::Guardrail { .. } => target.defaults_label(),
        });
        let limits = RULES.iter().flat_map(|rule| rule.limits(&Value::Null)).map(|(name, _)| name);
        let by_mode = rules::targets().iter().map(|target| target.name).chain(limits);
        let of_rules =
            selecting.chain(by_mode.flat_map(|name| Mode::AT_ADMISSION.map(|mode| mode.key(name))));
        [names::BOUND, names::ISOLATED, names::IN_FORCE, names::OWN_LABELS, names::POLICIES]
            .into_iter()
            .chain(of_rules.map(|key| &*key.leak()))
            .collect()
    });
    &KEYS
}

/// Each label that a floor has raised, with its new value and its original value.
type Raised = BTreeMap<String, (String, Option<String>)>;

fn keys(mode: &str) -> [String; 2] {
    [format!("{}{mode}", names::POD_SECURITY), format!("{}{mode}-version", names::POD_SECURITY)]
}

/// Returns whether the API server accepts this as a Pod Security label.
pub fn is_pod_security_label(key: &str, value: &str) -> bool {
    let fits = |[level, version]: [String; 2]| {
        (key == level && Level::parse(value).is_some()) || (key == version && version_rank(value).is_some())
    };
    MODES.map(keys).into_iter().any(fits)
}

/// Returns the level and version labels that are looser than the floor, each with the value that it needs.
fn shortfalls<'a>(
    labels: &Labels,
    mode: &str,
    floor: &'a Floor,
) -> impl Iterator<Item = (String, &'a str)> + use<'a> {
    let [level, version] = keys(mode);
    let is_lower = labels.get(&level).and_then(|value| Level::parse(value)) < Some(floor.level);
    // Without a version label the latest version applies, so pinning an older one would loosen the level.
    let is_older = labels.get(&version).map_or(is_lower && floor.version != LATEST, |value| {
        version_rank(value) < version_rank(&floor.version)
    });
    [is_lower.then(|| (level, floor.level.as_str())), is_older.then_some((version, floor.version.as_str()))]
        .into_iter()
        .flatten()
}

/// Returns a label that a change takes below the floor, with the lowest value that it may have.
pub fn falls_below<'a>(
    effective: &'a EffectivePolicy,
    old: &Labels,
    new: &Labels,
) -> Option<(String, &'a str)> {
    effective
        .pod_security
        .iter()
        .flat_map(|(mode, floor)| shortfalls(new, mode, floor))
        .find(|(key, _)| old.get(key) != new.get(key))
}

/// Removes all the metadata that policies have added, and restores the labels that they raised. A label that
/// was changed after it was raised is left as its owner set it.
pub fn own_labels(labels: &mut Labels, annotations: &mut Labels, is_managed: impl Fn(&str) -> bool) {
    let raised: Raised = annotations
        .get(names::OWN_LABELS)
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default();
    for (key, (to, from)) in
        raised.into_iter().filter(|(key, _)| key.starts_with(names::POD_SECURITY) && !is_managed(key))
    {
        if labels.get(&key) == Some(&to) {
            labels.remove(&key);
            labels.extend(from.map(|value| (key, value)));
        }
    }
    for map in [labels, annotations] {
        map.retain(|key, _| !policy_keys().contains(&key.as_str()));
    }
}

impl EffectivePolicy {
    /// Turns the metadata that a namespace would have without policies into what it has with them.
    pub fn impose(&self, settings: &Settings, [labels, annotations]: &mut [Labels; 2]) {
        if self.unreadable.is_some() {
            return self.impose_in_part(labels);
        }
        own_labels(labels, annotations, |key| settings.manages_key(Field::Label, key));
        if self.policies.is_empty() {
            return;
        }
        let mut raised = Raised::new();
        for (mode, floor) in self.pod_security.iter().filter(|(mode, _)| MODES.contains(&mode.as_str())) {
            for (key, least) in shortfalls(labels, mode, floor) {
                raised.insert(key.clone(), (least.into(), labels.insert(key, least.into())));
            }
        }
        // Without a label the API server's default would apply, which can be stricter than the exception.
        for mode in self.excepted.keys().filter(|mode| MODES.contains(&mode.as_str())) {
            let [key, _] = keys(mode);
            let level = Level::Privileged.as_str();
            labels.entry(key).or_insert_with_key(|key| {
                raised.insert(key.clone(), (level.into(), None));
                level.into()
            });
        }
        if !raised.is_empty() {
            annotations.insert(names::OWN_LABELS.into(), json!(raised).to_string());
        }
        annotations.insert(names::IN_FORCE.into(), json!(self).to_string());
        self.select_for_webhooks(labels);
        self.write_limits(annotations);
    }

    /// Writes every limit that a ValidatingAdmissionPolicy will read, since a missing one refuses.
    fn write_limits(&self, annotations: &mut Labels) {
        if self.guardrails.is_empty() && !self.rules.restricts(&rules::FREEZE) {
            return;
        }
        for (target, mode) in rules::guarded() {
            if self.rules_in(mode).any(|rules| rules.restricts(target)) {
                let limits = rules::rules_on(target).flat_map(|rule| rule.limits(self.settings(rule, mode)));
                annotations.extend(limits.map(|(name, words)| (mode.key(name), words)));
                annotations.insert(names::POLICIES.into(), self.policies.join(", "));
            }
        }
    }

    /// Applies a partly unreadable policy. This only raises and adds labels, and leaves the record as it is
    /// for a release that can read it.
    fn impose_in_part(&self, labels: &mut Labels) {
        for (mode, floor) in self.pod_security.iter().filter(|(mode, _)| MODES.contains(&mode.as_str())) {
            labels.extend(shortfalls(labels, mode, floor).map(|(key, least)| (key, least.into())));
        }
        self.select_for_webhooks(labels);
    }

    fn select_for_webhooks(&self, labels: &mut Labels) {
        labels.insert(names::BOUND.into(), "true".into());
        if self.widening.is_some() {
            labels.insert(names::ISOLATED.into(), "true".into());
        }
        for target in rules::targets() {
            let restricts = |mode| {
                self.rules_in(mode).any(|rules| rules.restricts(target))
                    || (mode == Mode::Enforce && self.has_unknown_restrictions(target))
            };
            let has_defaults = self.rules_in(Mode::Enforce).any(|rules| rules.has_defaults(target));
            match target.enforcement {
                Enforcement::Webhook { label } if restricts(Mode::Enforce) => {
                    labels.insert(label.into(), names::REQUIRED.into());
                }
                Enforcement::Webhook { label } if has_defaults => {
                    labels.entry(label.into()).or_insert("defaults".into());
                }
                Enforcement::Webhook { .. } => {}
                Enforcement::Guardrail { .. } => {
                    let modes = Mode::AT_ADMISSION.into_iter().filter(|mode| restricts(*mode));
                    let keys = modes
                        .map(|mode| mode.key(target.name))
                        .chain(has_defaults.then(|| target.defaults_label()));
                    labels.extend(keys.map(|key| (key, "true".into())));
                }
            }
        }
    }
}
