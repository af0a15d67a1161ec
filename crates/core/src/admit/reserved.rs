//! Namespace names that carry a privilege, which anyone who takes a free one would gain.

use super::{AdmissionContext, AdmissionResult};
use crate::net::selector::Term;
use crate::tenancy::{DNS_SERVERS, PolicyChain};
use crate::{Labels, Name, names};

/// Checks the name of a namespace that is to be created with `labels`, below `parent` if it has one.
pub fn check_new(
    context: &AdmissionContext,
    parent: Option<&Name>,
    name: &Name,
    labels: &Labels,
) -> AdmissionResult {
    if DNS_SERVERS.iter().any(|(namespace, ..)| *namespace == &**name) {
        context.require_cluster_admin(name, "whose name every network boundary is open to")?;
    }
    let tenancy = context.tenancy()?;
    if tenancy.policies.is_empty() {
        return Ok(());
    }
    let live = parent.map_or(Ok(&context.facts.forest), |parent| context.ancestry(parent))?;
    let policy_chain = match parent {
        Some(parent) => tenancy.policy_chain_under(live, parent, name, labels),
        None => tenancy.policy_chain_of_root(live, name, labels),
    };
    require_authors_of_exceptions(context, &policy_chain, None, std::slice::from_ref(name))?;
    let leaves_it_out = |term: &Term| {
        term.negated
            && term.key == names::NAMESPACE_NAME
            && term.values.iter().flatten().any(|value| **value == **name)
    };
    for (place, policy) in &tenancy.policies {
        if policy.spec.as_ref().is_ok_and(|spec| spec.network.named_namespaces().contains(&**name)) {
            context.require_author(place, "take a name that is let through the boundary of")?;
        }
        if policy.selector.0.iter().any(leaves_it_out)
            && policy_chain.applied.iter().all(|applied| applied.place != place)
        {
            context.require_author(place, "take a name that is left out by")?;
        }
    }
    Ok(())
}

/// Checks a move of `name`, which may bring a namespace under a policy that has an exception for it.
pub fn check_move(
    context: &AdmissionContext,
    name: &Name,
    old: &PolicyChain,
    new: &PolicyChain,
) -> AdmissionResult {
    if new.applied.iter().all(|applied| applied.spec.pod_security.exceptions.is_empty()) {
        return Ok(());
    }
    require_authors_of_exceptions(context, new, Some(old), &context.branch(name)?)
}

fn require_authors_of_exceptions(
    context: &AdmissionContext,
    new: &PolicyChain,
    old: Option<&PolicyChain>,
    arriving: &[Name],
) -> AdmissionResult {
    let now = context.index.tenancy().now;
    let had = |place| old.is_some_and(|old| old.applied.iter().any(|applied| applied.place == place));
    for applied in new.applied.iter().filter(|applied| !had(applied.place)) {
        for exception in applied.spec.pod_security.exceptions.iter().filter(|exception| now < exception.end())
        {
            if arriving.iter().any(|name| **name == *exception.namespace) {
                context.require_author(
                    applied.place,
                    &format!("claim the exception for {} in", exception.namespace),
                )?;
            }
        }
    }
    Ok(())
}
