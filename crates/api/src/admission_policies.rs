//! The ValidatingAdmissionPolicies that enforce guardrails, and their bindings.
//!
//! They are the same in every cluster. Each reads its limits from the annotations that the manager keeps on a
//! Namespace, so no user's text becomes part of an expression.

use pleach_core::request::CONTROL_PLANE_IN_CEL;
use pleach_core::tenancy::rules::limits::{Check, MAX_SHOWN, NO_LIMIT};
use pleach_core::tenancy::rules::{self, Mode, Target};
use pleach_core::{kind, names};
use serde_json::{Value, json};

use crate::webhooks::{guard_name, guard_selector, resources_of};

/// Returns the CEL for the start of the first line of a text.
fn shown(text: &str) -> String {
    format!(
        "[{text}.split('\\n', 2)[0]].map(s, size(s) > {MAX_SHOWN} ? s.substring(0, {MAX_SHOWN}) + '...' : \
         s)[0]"
    )
}

fn spec(target: &Target, mode: Mode) -> Value {
    let checks = Vec::from_iter(rules::rules_on(target).flat_map(|rule| rule.checks_in_cel(target)));
    // `namespaceObject` is null in a request on a Namespace.
    let namespace = if target.is_of_namespaces() { "oldObject" } else { "namespaceObject" };
    let exempt = target
        .exempt_in_cel
        .replace("CONTROL_PLANE", CONTROL_PLANE_IN_CEL)
        .replace("MANAGER", &format!("'{}'", names::MANAGER_USER))
        .replace("MODE", mode.as_str());
    let mut variables = vec![
        ("exempt".to_owned(), exempt),
        ("limits".into(), format!("{namespace}.metadata.?annotations.orValue({{}})")),
        ("objects".into(), "oldObject == null ? [dyn(object)] : [dyn(object), dyn(oldObject)]".into()),
        ("states".into(), target.states_in_cel.into()),
    ];
    let mut validations = Vec::new();
    for (number, Check { limit, offences }) in checks.iter().enumerate() {
        let key = mode.key(limit);
        let text = format!("variables.limits['{key}']");
        let [words, found, added] = ["words", "found", "added"].map(|name| format!("{name}{number}"));
        let offences = offences.replace("LIMIT", &format!("variables.{words}")).replace("TEXT", &text);
        let is_new = format!("size(variables.{found}) == 1 || !(f in variables.{found}[1])");
        variables.extend([
            (words, format!("{text}.split(' ')")),
            (found.clone(), format!("variables.states.map(o, dyn({offences}))")),
            (added.clone(), format!("variables.{found}[0].filter(f, {is_new})")),
        ]);
        validations.push(json!({
            "expression": format!(
                "variables.exempt || ('{key}' in variables.limits && \
                 ({text} == '{NO_LIMIT}' || size(variables.{added}) == 0))"
            ),
            "reason": "Forbidden",
            "messageExpression": format!(
                "{} + ' is not allowed ({limit}: ' + {} + '); ask an author of the tenancy policy ' + {}",
                shown(&format!("string(variables.{added}[0])")),
                shown(&text),
                shown(&format!("variables.limits['{}']", names::POLICIES)),
            ),
            // The API server falls back on this if the expression above fails.
            "message": format!(
                "the namespace's annotation {key} cannot be read; ask a cluster admin to run `pleach doctor`"
            ),
        }));
    }
    let variables =
        variables.into_iter().map(|(name, expression)| json!({"name": name, "expression": expression}));
    let resources = resources_of(target, target.requests);
    json!({
        "failurePolicy": "Fail",
        "matchConstraints": {
            "resourceRules": Vec::from_iter(resources.iter().map(|rule| rule.to_json())),
            "excludeResourceRules": [],
        },
        "matchConditions": [],
        "variables": Vec::from_iter(variables),
        "validations": validations,
    })
}

/// Returns the policy for one target in one mode, and its binding.
pub fn pair(target: &Target, mode: Mode) -> [Value; 2] {
    let name = guard_name(target, mode);
    let binding = json!({
        "policyName": name,
        "validationActions": [if mode == Mode::Enforce && !target.only_warns { "Deny" } else { "Warn" }],
        "matchResources": {"namespaceSelector": guard_selector(&mode.key(target.name))},
    });
    [(&kind::ADMISSION_POLICIES, spec(target, mode)), (&kind::ADMISSION_BINDINGS, binding)]
        .map(|(kind, spec)| crate::manifest(&kind.api_version(), &kind.kind, &name, json!({"spec": spec})))
}

/// Returns the policies and bindings that Kubernetes 1.`minor_version` can enforce.
pub fn all(minor_version: u32) -> Vec<Value> {
    let is_served =
        |(target, _): &(&Target, Mode)| target.in_cel_since().is_some_and(|since| since <= minor_version);
    rules::guarded().filter(is_served).flat_map(|(target, mode)| pair(target, mode)).collect()
}
