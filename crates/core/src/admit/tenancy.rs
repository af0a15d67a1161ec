//! Requests on policies, and what policies ask of namespaces, moves, NetworkPolicies and pods.

use serde_json::Value;

use super::facts::not_loaded;
use super::{AdmissionContext, AdmissionResult, Need, Operation, Right, reserved, selection};
use crate::forest::Forest;
use crate::index::Key;
use crate::key::NamespacedName;
use crate::model::Namespace;
use crate::read::Read;
use crate::tenancy::spec::{Spec, Widening};
use crate::tenancy::{
    self, AppliedPolicy, EffectivePolicy, NetworkPolicyEntry, Policy, PolicyChain, Tenancy, title,
};
use crate::{Name, names};

impl<'a> AdmissionContext<'a> {
    pub fn tenancy(&self) -> AdmissionResult<&'a Tenancy> {
        if self.index.tenancy().is_loading() {
            Err(not_loaded("the tenancy policies"))
        } else {
            Ok(self.index.tenancy())
        }
    }

    /// From the index, for pods are many. A namespace that is newer than the index is read.
    pub fn binding(&self, name: &str) -> AdmissionResult<(PolicyChain<'a>, EffectivePolicy)> {
        let indexed = self.indexed()?;
        let is_seen = indexed.namespace(name).is_some_and(|it| it.labels.contains_key(names::BOUND));
        let forest = if is_seen { indexed } else { self.ancestry(name)? };
        let binding = self.tenancy()?.binding(forest, name);
        let in_force = binding.with_record(forest.namespace(name).unwrap_or(&Namespace::default()));
        Ok((binding, in_force))
    }

    /// `what` is what the request would do.
    pub fn require_author(&self, policy: &NamespacedName, what: &str) -> AdmissionResult {
        if self.has_right(Right::UpdatePolicy(
            Some(policy.namespace.clone()).filter(|holder| !holder.is_empty()),
        ))? {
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
    let (forest, system) = (context.index.forest(), "kube-system");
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
    let binding = context.binding(&name)?.0;
    let limits_it = |bound: &&AppliedPolicy| bound.top > 0 && bound.spec.subnamespaces != Default::default();
    for bound in binding.bounds.iter().filter(|_| is_let_go).filter(limits_it) {
        context.require_author(bound.place, "take it from the limits on subnamespaces of")?;
    }
    let in_force = binding.with_record(old);
    if let Some((key, least)) = tenancy::falls_below(&in_force, &old.labels, &new.labels) {
        let policies = in_force.policies.join(", ");
        return context.forbidden(format!(
            "the label {key} must be {least} or stricter under the tenancy policy {policies}; ask for an exception"
        ));
    }
    Ok(())
}

/// A move may not take a namespace from under a policy, or change where the policy's branch begins.
pub fn moving(context: &AdmissionContext, name: &Name, before: &Forest, after: &Forest) -> AdmissionResult {
    if before.namespace(name).is_none() {
        return Ok(());
    }
    let tenancy = context.tenancy()?;
    let [old, new] = [before, after].map(|forest| tenancy.binding(forest, name));
    for bound in &old.bounds {
        let is_kept = |kept: &AppliedPolicy| {
            let has_same_top = new.chain[kept.top] == old.chain[bound.top];
            kept.place == bound.place
                && (has_same_top || (!bound.spec.depends_on_top() && new.chain.len() > 1))
        };
        if !new.bounds.iter().any(is_kept) {
            context.require_author(bound.place, "take it from under")?;
        }
    }
    // A move ends the doubt, and with it all that a lost policy has left in force.
    for lost in old
        .last_known
        .iter()
        .flat_map(|it| &it.policies)
        .filter(|it| old.bounds.iter().all(|bound| title(bound.place) != **it))
    {
        let (namespace, name) = lost.split_once('/').unwrap_or(("", lost));
        context
            .require_author(&NamespacedName::new(&namespace.into(), &name.into()), "take it from under")?;
    }
    reserved::check_move(context, name, &old, &new)?;
    selection::moving(context, name, &old, &new)
}

pub fn network_policy(context: &AdmissionContext) -> AdmissionResult {
    let (request, namespace) = (context.request, context.namespace());
    let [was_ours, is_ours] =
        [&request.old_object, &request.object].map(|it| NetworkPolicyEntry::of(it).generated);
    if was_ours || is_ours {
        let guarded = |it: &Value| [it["spec"].clone(), it["metadata"]["labels"].clone()];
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
    let (binding, in_force) = context.binding(&namespace)?;
    let policies = in_force.policies.join(", ");
    for guard in [Widening::Deny, Widening::Warn] {
        let limits = match &binding.last_known {
            Some(before) if before.widening >= Some(guard) => Some(binding.tightest_boundary()),
            _ => binding.limits(guard),
        };
        if limits.is_none() && in_force.widening >= Some(guard) {
            return Err(not_loaded("the namespace's boundary"));
        }
        let Some(need) = limits.map(|it| Need::BoundaryViolation(it.to_string())) else { continue };
        context.need([need.clone()])?;
        let Some(example) = context.facts.escapes.get(&need) else { continue };
        let said = format!(
            "it could allow more than the boundary of the tenancy policy {policies}, such as a connection {example}"
        );
        if guard == Widening::Deny {
            let label = names::tree_label("NAMESPACE");
            return context.forbidden(format!("{said}. Narrow it; to keep a namespaceSelector inside, have it require the label {label} of this namespace or an ancestor on its side"));
        }
        context.amend(None, Some(said));
    }
    Ok(())
}
