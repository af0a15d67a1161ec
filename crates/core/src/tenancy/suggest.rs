//! The tightest guardrails that admit a set of stored objects.

use serde_json::{Value, json};

use super::errors::FieldErrors;
use super::rules::{Binding, RULES, RuleSet};
use crate::key::{NamespacedName, title};
use crate::request::Request;

/// Returns `spec.guardrails` in the mode `Warn`, and why each rule that no list can satisfy is left out.
/// Each object is given as [`Request::of_stored`].
pub fn guardrails_for(objects: &[Request]) -> (Value, Vec<String>) {
    let mut guardrails = json!({"mode": "Warn"});
    let mut notes = Vec::new();
    for rule in RULES.iter().copied() {
        let settings = rule.admitting(objects);
        if settings.is_null() {
            continue;
        }
        let mut errors = FieldErrors::default();
        rule.validate(&settings, &mut errors);
        let mut alone = RuleSet::default();
        alone.set(rule, rule.bind(&settings, &Binding { namespace: "", levels_up: 0, now: 0 }));
        let offence = objects.iter().find_map(|request| {
            let first = alone.offences_of(request).into_iter().next()?;
            let name = title(&NamespacedName::of(&request.object));
            Some(format!("{} {name}: {first}", crate::json::text(&request.object["kind"])))
        });
        match errors.messages().into_iter().next().or(offence) {
            Some(why) => notes.push(format!(
                "{} is left out, because no list admits all that is there: {why}",
                rule.field()
            )),
            None => guardrails[rule.field()] = settings,
        }
    }
    (guardrails, notes)
}
