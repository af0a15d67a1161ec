//! Applies the rules in [`RULES`](crate::tenancy::rules::RULES) that are in force in a request's namespace.

use std::cell::RefCell;

use serde_json::{Value, json};

use super::{AdmissionContext, AdmissionResult, Need};
use crate::names;
use crate::tenancy::rules::{self, Server, Target};

/// Answers a rule from the facts, and records what it asks for, so that a missing answer can be fetched.
struct Answers<'a> {
    context: &'a AdmissionContext<'a>,
    asked: RefCell<Vec<Need>>,
}

impl Server for Answers<'_> {
    fn account_mounts_token(&self, account: &str) -> bool {
        let need = Need::AsksForToken(account.into());
        self.asked.borrow_mut().push(need.clone());
        self.context.facts.affirms(&need)
    }

    fn audiences(&self) -> &[String] {
        self.asked.borrow_mut().push(Need::Audiences);
        &self.context.facts.audiences
    }
}

/// Returns the result of `run`, once everything that it asks of the server has been answered.
fn with_server<T>(context: &AdmissionContext, run: impl FnOnce(&dyn Server) -> T) -> AdmissionResult<T> {
    let answers = Answers { context, asked: RefCell::default() };
    let found = run(&answers);
    context.need(answers.asked.take()).map(|()| found)
}

fn target_of(context: &AdmissionContext) -> Option<&'static Target> {
    let resource = &context.request.resource;
    rules::targets()
        .into_iter()
        .find(|target| target.group == resource.group && target.resource == resource.resource)
}

pub fn mutate(context: &AdmissionContext) -> AdmissionResult {
    let request = context.request;
    let Some(target) = target_of(context) else { return Ok(()) };
    let (_, in_force) = context.policies_of(&request.namespace)?;
    let mut object = request.object.clone();
    with_server(context, |server| {
        for (rule, settings) in in_force.rules.on(target) {
            rule.mutate(settings, &mut object, request, server);
        }
    })?;
    let mut patch = Vec::new();
    add_differences(&request.object, &object, "", &mut patch);
    context.amend((!patch.is_empty()).then(|| patch.into()), None);
    Ok(())
}

/// Adds the operations of a JSON patch from `old` to `new`. It sets entire fields of the spec or the
/// metadata, so that no operation names a path that is absent.
fn add_differences(old: &Value, new: &Value, path: &str, patch: &mut Vec<Value>) {
    let (Some(old), Some(new)) = (old.as_object(), new.as_object()) else { return };
    for key in old.keys().filter(|key| !new.contains_key(*key)) {
        patch.push(json!({"op": "remove", "path": format!("{path}/{key}")}));
    }
    for (key, value) in new {
        match old.get(key).unwrap_or(&Value::Null) {
            before if before == value => {}
            before if path.is_empty() && before.is_object() && value.is_object() => {
                add_differences(before, value, &format!("/{key}"), patch);
            }
            _ => patch.push(json!({"op": "add", "path": format!("{path}/{key}"), "value": value})),
        }
    }
}

pub fn check(context: &AdmissionContext) -> AdmissionResult {
    let request = context.request;
    let Some(target) = target_of(context) else { return Ok(()) };
    let (_, in_force) = context.policies_of(&request.namespace)?;
    if in_force.has_unknown_restrictions(target) {
        return context.forbidden(format!(
            "what its namespace requires of {} cannot be read from the annotation {}; ask a cluster admin \
             to run `pleach doctor`",
            target.resource,
            names::IN_FORCE
        ));
    }
    let violations = with_server(context, |server| {
        Vec::from_iter(
            in_force.rules.on(target).flat_map(|(rule, settings)| rule.check(settings, request, server)),
        )
    })?;
    if violations.is_empty() {
        return Ok(());
    }
    let policies = in_force.policies.join(", ");
    context.forbidden(format!("under the tenancy policy {policies}, {}", names::abridge(&violations, 5)))
}
