//! The webhooks that come from the list of rules. They select by labels that the manager keeps on
//! namespaces, so a tenant cannot evade one by labelling its own objects.

use pleach_core::admit::Subject;
use pleach_core::names;
use pleach_core::tenancy::rules::{self, Enforcement, Mode, Requests, Target};
use serde_json::{Value, json};

use super::webhook::{Handler, OnFailure, Resources, Webhook};

/// Returns the name of the webhook, or of the ValidatingAdmissionPolicy, for a guardrail's target.
pub fn guard_name(target: &Target, mode: Mode) -> String {
    format!("{}.{}.pleach.dev", target.name, mode.as_str())
}

/// Excludes the system namespace, so that nothing can keep the manager's own pods from starting.
pub(super) fn outside_system_namespace() -> Value {
    json!({"key": names::NAMESPACE_NAME, "operator": "NotIn", "values": [names::SYSTEM_NAMESPACE]})
}

/// Selects the namespaces that have a label.
pub fn guard_selector(label: &str) -> Value {
    json!({"matchExpressions": [{"key": label, "operator": "Exists"}, outside_system_namespace()]})
}

pub fn resources_of(target: &Target, requests: &[Requests]) -> Vec<Resources> {
    // Any other scope would let one namespace's guardrails judge cluster-wide objects.
    let scope = if target.is_of_namespaces() { "Cluster" } else { "Namespaced" };
    // The core group has only one version. For other groups, rules accept whichever version is sent.
    let each = |(group, names, operations): &Requests| {
        Resources::new([group, if group.is_empty() { "v1" } else { "*" }], names, scope, operations)
    };
    requests.iter().map(each).collect()
}

pub(super) fn defaulting() -> impl Iterator<Item = Webhook> {
    rules::targets().iter().filter(|target| !target.defaulted.is_empty()).map(|target| {
        // Without its default an object is refused, so a guardrail's webhook need not fail closed.
        let (name, label, on_failure) = match target.enforcement {
            Enforcement::Webhook { label } => ("defaults.pleach.dev".into(), label.into(), OnFailure::Refuse),
            Enforcement::Guardrail { .. } => {
                (format!("{}.defaults.pleach.dev", target.name), target.defaults_label(), OnFailure::Allow)
            }
        };
        Webhook {
            namespace_selector: guard_selector(&label),
            on_failure,
            // A later webhook may add a sidecar.
            is_reinvoked: true,
            ..Webhook::new(&name, Handler::Admit(Subject::Defaults), resources_of(target, target.defaulted))
        }
    })
}

/// Returns the webhooks of the rules that are no guardrails.
pub(super) fn requiring() -> impl Iterator<Item = Webhook> {
    rules::targets().iter().filter_map(|target| {
        let Enforcement::Webhook { label } = target.enforcement else { return None };
        let name = format!("{}.pleach.dev", target.requests[0].1[0]);
        Some(Webhook {
            namespace_selector: json!({
                "matchExpressions": [outside_system_namespace()],
                "matchLabels": {label: names::REQUIRED},
            }),
            ..Webhook::new(&name, Handler::Admit(Subject::Rules), resources_of(target, target.requests))
        })
    })
}

/// Returns the guardrails' webhooks. Those that a ValidatingAdmissionPolicy can replace are last.
pub(super) fn guarding() -> Vec<Webhook> {
    let mut all = Vec::from_iter(rules::guarded().map(|(target, mode)| {
        let subject = if target.in_cel_since().is_some() { Subject::Guardrails } else { Subject::Collisions };
        Webhook {
            namespace_selector: guard_selector(&mode.key(target.name)),
            on_failure: if mode == Mode::Enforce && !target.only_warns {
                OnFailure::Refuse
            } else {
                OnFailure::Allow
            },
            unneeded_since: target.in_cel_since(),
            ..Webhook::new(
                &guard_name(target, mode),
                Handler::Admit(subject),
                resources_of(target, target.requests),
            )
        }
    }));
    all.sort_by_key(|webhook| webhook.unneeded_since.is_some());
    all
}
