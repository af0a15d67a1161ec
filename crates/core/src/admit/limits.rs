//! A policy's limits on the names, the number and the depth of subnamespaces.
//!
//! The number is exact. It is counted from live reads, together with the requests that were listed earlier.

use std::collections::BTreeSet;

use super::{AdmissionContext, AdmissionResult};
use crate::intent::Effect;
use crate::tenancy::{AppliedPolicy, title};
use crate::{Labels, Name};

/// How the namespace itself comes to be below the parent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    /// It gets an anchor there, so its name is judged as well.
    Anchored,
    /// An annotation makes it a subnamespace there.
    Annotated,
    /// It is a full namespace, so only the subnamespaces that it brings along count.
    Full,
}

/// Has a new anchor counted from now on.
pub fn reserve(context: &AdmissionContext, parent: &Name, name: &Name) -> AdmissionResult {
    // The parent may be on its way under a limit that does not bind it yet.
    let mut specs = context.tenancy()?.policies.values().flat_map(|policy| &policy.spec);
    if specs.any(|spec| spec.subnamespaces.max.or(spec.subnamespaces.max_depth).is_some()) {
        context.intend(Effect::Creation, name, &[parent])?;
    }
    Ok(())
}

/// Judges `name`, which is made below `parent` or moves there with all that is below it.
pub fn check(context: &AdmissionContext, parent: &Name, name: &Name, arrival: Arrival) -> AdmissionResult {
    let tenancy = context.tenancy()?;
    if tenancy.policies.is_empty() {
        return Ok(());
    }
    let binding = tenancy.binding_under(context.ancestry(parent)?, parent, name, &Labels::new());
    for AppliedPolicy { place, spec, top: depth } in binding.bounds.iter().filter(|bound| bound.top > 0) {
        let (limits, top) = (&spec.subnamespaces, &binding.chain[*depth]);
        let refuse =
            |why: String| context.forbidden(format!("under the tenancy policy {}, {why}", title(place)));
        let pattern = limits.pattern_under(parent).filter(|_| arrival == Arrival::Anchored);
        if pattern.is_some_and(|pattern| !pattern.is_ok_and(|pattern| pattern.is_match(name))) {
            let pattern = limits.name_pattern.as_deref().unwrap_or_default().replace("{parent}", parent);
            return refuse(format!("the name must match {pattern:?}; choose another"));
        }
        // Counting reads a whole branch, and only a count that is made after the intent is listed can be trusted.
        if limits.max.or(limits.max_depth).is_none() || context.is_first_pass() {
            continue;
        }
        let mut brought = subnamespaces_below(context, name)?;
        brought.extend((arrival != Arrival::Full).then(|| (name.clone(), 0)));
        let height = brought.iter().map(|(_, levels)| *levels).max();
        if let Some(most) =
            limits.max_depth.filter(|most| height.is_some_and(|height| depth + height > *most as usize))
        {
            return refuse(format!(
                "a subnamespace may be at most {most} levels below {top}; make it higher up"
            ));
        }
        if let Some(most) = limits.max.filter(|_| !brought.is_empty()) {
            let mut counted =
                BTreeSet::from_iter(subnamespaces_below(context, top)?.into_iter().map(|(name, _)| name));
            // What is listed may yet fail, so only what the branch holds already is no addition to it.
            let members = context.branch(top)?;
            let is_inside = members.contains(name)
                && context
                    .facts
                    .forest
                    .subnamespaces(&members)
                    .is_superset(&brought.iter().map(|(name, _)| name).collect());
            counted.extend(brought.into_iter().map(|(name, _)| name));
            if counted.len() > most as usize && !is_inside {
                return refuse(format!(
                    "there may be at most {most} subnamespaces below {top}; delete one first, and wait until it is gone"
                ));
            }
        }
    }
    Ok(())
}

/// Returns the subnamespaces below `top` with their distances from it, as if each listed request were stored.
fn subnamespaces_below(context: &AdmissionContext, top: &Name) -> AdmissionResult<Vec<(Name, usize)>> {
    let (live, intents) = (&context.facts.forest, context.intents()?);
    let mut found = Vec::new();
    let mut branches = vec![(top.clone(), 0)];
    let mut seen = BTreeSet::from([top]);
    while let Some((start, offset)) = branches.pop() {
        for member in context.branch(&start)? {
            let depth = offset + live.chain(&member).iter().position(|above| *above == start).unwrap_or(0);
            let is_subnamespace =
                live.namespace(&member).is_some_and(|made| made.subnamespace_of().is_some());
            found.extend((is_subnamespace && depth > 0).then(|| (member.clone(), depth)));
            found.extend(live.anchors(&member).map(|(child, _)| (child.clone(), depth + 1)));
            for intent in intents.iter() {
                found.extend((intent.joins() == Some(&member)).then(|| (intent.name.clone(), depth + 1)));
                let is_over = matches!(intent.effect, Effect::EndedMove { .. });
                if intent.destination() == Some(&member) && !is_over && seen.insert(&intent.name) {
                    branches.push((intent.name.clone(), depth + 1));
                }
            }
        }
    }
    Ok(found)
}
