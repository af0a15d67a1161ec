//! Applies the rules in [`RULES`](crate::tenancy::rules::RULES) that are in force in a request's namespace.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{AdmissionContext, AdmissionResult, Need};
use crate::request::Request;
use crate::tenancy::EffectivePolicy;
use crate::tenancy::rules::{self, Case, FREEZE, Mode, Server, Target};
use crate::{Name, names};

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

    fn first_used_outside(&self, hosts: &[String], levels_up: usize) -> Option<usize> {
        self.asked.borrow_mut().push(Need::Hosts);
        let forest = self.context.index.forest();
        let chain = forest.chain(&self.context.request.namespace);
        // An ancestor that the index lacks leaves the namespace by itself, which refuses the most.
        let inside = BTreeSet::from_iter(forest.subtree(chain.get(levels_up).unwrap_or(&chain[0])));
        let used = &self.context.facts.hosts;
        hosts
            .iter()
            .position(|host| used.overlapping(host).any(|user| !inside.contains(&user.place.namespace)))
    }
}

/// Returns the result of `run`, once everything that it asks of the server has been answered.
fn with_server<T>(context: &AdmissionContext, run: impl FnOnce(&dyn Server) -> T) -> AdmissionResult<T> {
    let answers = Answers { context, asked: RefCell::default() };
    let found = run(&answers);
    context.need(answers.asked.take()).map(|()| found)
}

pub fn mutate(context: &AdmissionContext) -> AdmissionResult {
    let request = context.request;
    let (_, in_force) = context.policies_of(&request.namespace)?;
    let mut object = request.object.clone();
    with_server(context, |server| {
        for target in rules::targets().iter().filter(|target| target.sets_defaults_in(request)) {
            let all = in_force.rules_in(Mode::Enforce).flat_map(|rules| rules.on(target));
            for (rule, settings) in all.filter(|(rule, settings)| rule.has_defaults(settings, target)) {
                rule.mutate(settings, &mut object, Case { target, request, server });
            }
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

/// Returns the ways in which a request breaks the rules on one target in one mode.
fn violations(
    context: &AdmissionContext,
    in_force: &EffectivePolicy,
    (target, mode): (&Target, Mode),
    request: &Request,
) -> AdmissionResult<Vec<String>> {
    if mode == Mode::Enforce && !target.only_warns && in_force.has_unknown_restrictions(target) {
        return context.forbidden(format!(
            "what its namespace requires of {} cannot be read from the annotation {}; ask a cluster admin \
             to run `pleach doctor`",
            request.resource.resource,
            names::IN_FORCE
        ));
    }
    with_server(context, |server| {
        in_force.rules_in(mode).flat_map(|rules| rules.check(Case { target, request, server })).collect()
    })
}

/// Applies the rules that only a webhook enforces.
pub fn check(context: &AdmissionContext) -> AdmissionResult {
    let request = context.request;
    for target in rules::targets().iter().filter(|target| !target.is_guardrail() && target.judges(request)) {
        let (_, in_force) = context.policies_of(&request.namespace)?;
        let found = violations(context, &in_force, (target, Mode::Enforce), request)?;
        if !found.is_empty() {
            let policies = in_force.policies.join(", ");
            return context
                .forbidden(format!("under the tenancy policy {policies}, {}", names::abridge(&found, 5)));
        }
    }
    Ok(())
}

/// Applies a namespace's guardrails on the targets that are `wanted`.
pub(super) fn guard_under(
    context: &AdmissionContext,
    in_force: &EffectivePolicy,
    request: &Request,
    wanted: impl Fn(&Target) -> bool,
) -> AdmissionResult {
    let advice = format!("ask an author of the tenancy policy {}", in_force.policies.join(", "));
    let mut warnings = Vec::new();
    for (target, mode) in rules::guarded().filter(|(target, _)| wanted(target)) {
        let found = violations(context, in_force, (target, mode), request)?;
        if mode == Mode::Enforce && !target.only_warns && !found.is_empty() {
            return context.forbidden(format!("{}; {advice}", names::abridge(&found, 3)));
        }
        warnings.extend(found);
    }
    if !warnings.is_empty() {
        context.amend(None, Some(format!("{}; {advice}", names::abridge(&warnings, 3))));
    }
    Ok(())
}

pub fn guard(context: &AdmissionContext, wanted: fn(&Target) -> bool) -> AdmissionResult {
    let request = context.request;
    // Nothing lifts the freeze of a terminating namespace, and its finalizers must still come off.
    let is_terminating = context.index.forest().is_terminating(&request.namespace);
    let applies =
        |target: &Target| wanted(target) && target.judges(request) && !(is_terminating && *target == FREEZE);
    if !rules::guarded().any(|(target, _)| applies(target)) {
        return Ok(());
    }
    guard_under(context, &context.policies_of(&request.home())?.1, request, applies)
}

/// Refuses to delete a frozen namespace. A freeze sees only the requests within one.
pub fn guard_deletion(context: &AdmissionContext, name: &Name) -> AdmissionResult {
    let request = context.request;
    let label = Mode::Enforce.key(FREEZE.name);
    let is_frozen = context.facts.forest.namespace(name).is_some_and(|live| live.labels.contains_key(&label));
    // The garbage collector is exempt, but here it acts for whoever wrote an owner reference.
    if !is_frozen || ((FREEZE.is_exempt)(request) && !request.is_on_behalf_of_others()) {
        return Ok(());
    }
    guard_under(context, &context.policies_of(name)?.1, request, |target| *target == FREEZE)
}
