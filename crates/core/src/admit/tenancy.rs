//! Requests on policies, and the checks that policies impose on namespaces, moves and NetworkPolicies.

use serde_json::Value;

use super::facts::not_loaded;
use super::{AdmissionContext, AdmissionResult, Need, Operation, Right, reserved, selection};
use crate::forest::Forest;
use crate::generated::BOUNDARIES;
use crate::index::Key;
use crate::key::NamespacedName;
use crate::model::Namespace;
use crate::read::Read;
use crate::tenancy::spec::{Spec, Widening};
use crate::tenancy::{self, AppliedPolicy, EffectivePolicy, Policy, PolicyChain, Tenancy, title};
use crate::{Name, names};

impl<'a> AdmissionContext<'a> {
    pub fn tenancy(&self) -> AdmissionResult<&'a Tenancy> {
        if self.index.tenancy().is_loading() {
            Err(not_loaded("the tenancy policies"))
        } else {
            Ok(self.index.tenancy())
        }
    }

    /// Returns the policies that apply to a namespace. Pod requests are frequent, so this uses the index, and
    /// reads from the API server only if the index does not yet show the namespace's tenancy label.
    pub fn policies_of(&self, name: &str) -> AdmissionResult<(PolicyChain<'a>, EffectivePolicy)> {
        let indexed = self.indexed()?;
        let is_seen =
            indexed.namespace(name).is_some_and(|namespace| namespace.labels.contains_key(names::BOUND));
        let forest = if is_seen { indexed } else { self.ancestry(name)? };
        let policy_chain = self.tenancy()?.policy_chain(forest, name);
        let in_force = policy_chain.with_record(forest.namespace(name).unwrap_or(&Namespace::default()));
        Ok((policy_chain, in_force))
    }

    /// Requires the right to update `policy`. `what` says what the request would do to it, for the denial.
    pub fn require_author(&self, policy: &NamespacedName, what: &str) -> AdmissionResult {
        let holder = Some(policy.namespace.clone()).filter(|holder| !holder.is_empty());
        if self.has_right(Right::UpdatePolicy(holder))? {
            return Ok(());
        }
        let kind = if policy.namespace.is_empty() { "ClusterTenancyPolicy" } else { "TenancyPolicy" };
        self.forbidden(format!(
            "that would {what} the {kind} {}; ask someone who may update it",
            title(policy)
        ))
    }
}

pub fn policy(context: &AdmissionContext) -> AdmissionResult {
    let request = context.request;
    if request.operation == Operation::Delete
        || (request.operation == Operation::Update && !request.changes_spec())
    {
        return Ok(());
    }
    if !request.namespace.is_empty() && !context.settings().manages(&request.namespace) {
        return context.forbidden(format!(
            "namespace {:?} is not managed, so a policy there would bind nothing",
            request.namespace
        ));
    }
    let errors = Spec::parse(&request.object["spec"], request.namespace.is_empty()).err().unwrap_or_default();
    context.invalid_if_any(errors.messages())?;
    let forest = context.index.forest();
    let system = "kube-system";
    let is_selected = |namespace: &Namespace| Policy::of(&request.object).selector.matches(&namespace.labels);
    let is_bound = request.namespace == system
        || (request.namespace.is_empty() && forest.namespace(system).is_some_and(is_selected));
    if is_bound && forest.settings.manages(system) {
        let warning = format!(
            "it binds {system}, where it can stop the cluster's own pods; {}",
            tenancy::SYSTEM_REMEDY
        );
        context.amend(None, Some(warning));
    }
    Ok(())
}

pub fn namespace(context: &AdmissionContext, old: &Namespace, new: &Namespace) -> AdmissionResult {
    let is_changed = |key: &&&str| {
        old.labels.get(**key) != new.labels.get(**key)
            || old.annotations.get(**key) != new.annotations.get(**key)
    };
    if let Some(key) = tenancy::policy_keys().iter().find(is_changed) {
        return context.forbidden(format!("{key} is kept by the manager; change the tenancy policy instead"));
    }
    let name = context.request.name();
    selection::namespace(context, &name, old, new)?;
    let is_let_go = old.subnamespace_of().is_some() && old.subnamespace_of() != new.subnamespace_of();
    if !old.labels.contains_key(names::BOUND) || (old.labels == new.labels && !is_let_go) {
        return Ok(());
    }
    let policy_chain = context.policies_of(&name)?.0;
    let limits_subnamespaces =
        |applied: &&AppliedPolicy| applied.top > 0 && applied.spec.subnamespaces != Default::default();
    for applied in policy_chain.applied.iter().filter(|_| is_let_go).filter(limits_subnamespaces) {
        context.require_author(applied.place, "take it from the limits on subnamespaces of")?;
    }
    let in_force = policy_chain.with_record(old);
    if let Some((key, least)) = tenancy::falls_below(&in_force, &old.labels, &new.labels) {
        let policies = in_force.policies.join(", ");
        return context.forbidden(format!(
            "the label {key} must be {least} or stricter under the tenancy policy {policies}; ask for an \
             exception"
        ));
    }
    Ok(())
}

/// Requires the right to update each policy that a move takes a namespace out of, or whose branch it changes
/// the top of.
pub fn moving(context: &AdmissionContext, name: &Name, before: &Forest, after: &Forest) -> AdmissionResult {
    if before.namespace(name).is_none() {
        return Ok(());
    }
    let tenancy = context.tenancy()?;
    let [old, new] = [before, after].map(|forest| tenancy.policy_chain(forest, name));
    for applied in &old.applied {
        let is_kept = |kept: &AppliedPolicy| {
            let has_same_top = new.chain[kept.top] == old.chain[applied.top];
            kept.place == applied.place
                && (has_same_top || (!applied.spec.depends_on_top() && new.chain.len() > 1))
        };
        if !new.applied.iter().any(is_kept) {
            context.require_author(applied.place, "take it from under")?;
        }
    }
    // A move discards the last known policy, and with it the restrictions of any policy that is now missing.
    let last_known = old.last_known.iter().flat_map(|effective| &effective.policies);
    for lost in last_known.filter(|known| old.applied.iter().all(|applied| title(applied.place) != **known)) {
        let (namespace, name) = lost.split_once('/').unwrap_or(("", lost));
        context
            .require_author(&NamespacedName::new(&namespace.into(), &name.into()), "take it from under")?;
    }
    reserved::check_move(context, name, &old, &new)?;
    selection::moving(context, name, &old, &new)
}

pub fn network_policy(context: &AdmissionContext) -> AdmissionResult {
    let request = context.request;
    let namespace = context.namespace();
    let [was_generated, is_generated] =
        [&request.old_object, &request.object].map(|object| BOUNDARIES.is_generated(object));
    if was_generated || is_generated {
        let guarded = |object: &Value| [object["spec"].clone(), object["metadata"]["labels"].clone()];
        let is_harmless = match request.operation {
            Operation::Delete => !context.read([Read::Namespace(namespace.clone())])?.is_active(&namespace),
            _ => guarded(&request.old_object) == guarded(&request.object),
        };
        return if is_harmless {
            super::object::yield_to_manager(
                context,
                &Key::Boundary(NamespacedName::new(&namespace, &request.name())),
            )
        } else {
            context.forbidden("it is the boundary that a tenancy policy sets; change that policy instead")
        };
    }
    if request.operation == Operation::Delete
        || (request.operation == Operation::Update && !request.changes_spec())
    {
        return Ok(());
    }
    let (policy_chain, in_force) = context.policies_of(&namespace)?;
    let policies = in_force.policies.join(", ");
    for guard in [Widening::Deny, Widening::Warn] {
        let limits = match &policy_chain.last_known {
            Some(before) if before.widening >= Some(guard) => Some(policy_chain.tightest_boundary()),
            _ => policy_chain.limits(guard),
        };
        if limits.is_none() && in_force.widening >= Some(guard) {
            return Err(not_loaded("the namespace's boundary"));
        }
        let Some(need) = limits.map(Need::BoundaryViolation) else { continue };
        context.need([need.clone()])?;
        let Some(example) = context.facts.boundary_violations.get(&need) else { continue };
        let message = format!(
            "it could allow more than the boundary of the tenancy policy {policies}, such as a connection \
             {example}"
        );
        if guard == Widening::Deny {
            let label = names::tree_label("NAMESPACE");
            return context.forbidden(format!(
                "{message}. Narrow it; to keep a namespaceSelector inside, have it require the label \
                 {label} of this namespace or an ancestor on its side"
            ));
        }
        context.amend(None, Some(message));
    }
    Ok(())
}
