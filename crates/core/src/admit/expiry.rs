//! When a subnamespace under a `ttl` expires, and who may postpone that.

use super::{AdmissionContext, AdmissionResult, Operation};
use crate::key::NamespacedName;
use crate::model::Anchor;
use crate::read::Read;
use crate::time::{seconds_at, time_at};
use crate::{Labels, Name, names};

/// The allowance for clock skew, in seconds.
const LEEWAY: i64 = 60;

fn lifetime<'a>(
    context: &AdmissionContext<'a>,
    parent: &Name,
    name: &Name,
) -> AdmissionResult<Option<(i64, NamespacedName)>> {
    let tenancy = context.tenancy()?;
    if tenancy.policies.is_empty() {
        return Ok(None);
    }
    let policy_chain = tenancy.policy_chain_under(context.ancestry(parent)?, parent, name, &Labels::new());
    Ok(policy_chain.lifetime().map(|(seconds, place)| (seconds, place.clone())))
}

/// Checks a change of expiry. Anyone may postpone it by up to the `ttl` from now. A later expiry needs the
/// right to update the policy.
pub fn check(context: &AdmissionContext, parent: &Name, name: &Name) -> AdmissionResult {
    let [old, new] = [&context.request.old_object, &context.request.object]
        .map(|object| &object["metadata"]["annotations"]);
    if context.request.operation == Operation::Update
        && old[names::EXPIRY_WARNED] != new[names::EXPIRY_WARNED]
    {
        return context.forbidden(format!(
            "{} is kept by the manager; change {}",
            names::EXPIRY_WARNED,
            names::EXPIRES
        ));
    }
    if old[names::EXPIRES] == new[names::EXPIRES] {
        return Ok(());
    }
    let until = new[names::EXPIRES].as_str().map_or(Some(i64::MAX), seconds_at);
    if until.is_none() {
        return context.invalid_if_any(vec![format!(
            "metadata.annotations[{}]: Invalid value: write a time such as 2027-06-01T00:00:00Z",
            names::EXPIRES
        )]);
    }
    match lifetime(context, parent, name)?.map(|(ttl, place)| (context.index.tenancy().now + ttl, place)) {
        Some((latest, place)) if until > Some(latest + LEEWAY) => context
            .require_author(&place, &format!("keep it past {}, which is the limit of", time_at(latest))),
        _ => Ok(()),
    }
}

/// Checks a subnamespace that moves under a `ttl`, which may live no longer than one that is created there.
pub fn arriving(
    context: &AdmissionContext,
    name: &Name,
    anchor: &Anchor,
    [from, to]: [&Name; 2],
) -> AdmissionResult {
    let old = lifetime(context, from, name)?;
    let new = lifetime(context, to, name)?;
    let Some((ttl, place)) = new.filter(|new| Some(new) != old.as_ref()) else { return Ok(()) };
    let latest = context.index.tenancy().now + ttl;
    if anchor.expiry.as_ref().is_some_and(|expiry| expiry.at <= latest + LEEWAY) {
        return Ok(());
    }
    context.require_author(&place, &format!("keep it past {}, which is the limit of", time_at(latest)))
}

/// Adds the expiry of a new anchor to its `annotations`. An anchor for an existing subnamespace gets none.
pub fn stamp(context: &AdmissionContext, annotations: &mut Labels) -> AdmissionResult {
    let parent = context.namespace();
    let name = context.request.name();
    let Some((ttl, _)) = lifetime(context, &parent, &name)? else { return Ok(()) };
    annotations.remove(names::EXPIRY_WARNED);
    if !context.read([Read::Namespace(name.clone())])?.is_active(&name) {
        annotations.entry(names::EXPIRES.into()).or_insert(time_at(context.index.tenancy().now + ttl));
    }
    Ok(())
}
