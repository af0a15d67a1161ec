//! When a subnamespace under a `ttl` expires, and who may put that off.

use super::{Case, Operation, Ruling};
use crate::key::Place;
use crate::model::Anchor;
use crate::read::Read;
use crate::time::{seconds_at, time_at};
use crate::{Labels, Name, names};

/// For two clocks that differ.
const LEEWAY: i64 = 60;

fn lifetime<'a>(case: &Case<'a>, parent: &Name, name: &Name) -> Ruling<Option<(i64, Place)>> {
    let tenancy = case.tenancy()?;
    if tenancy.policies.is_empty() {
        return Ok(None);
    }
    let binding = tenancy.binding_under(case.ancestry(parent)?, parent, name, &Labels::new());
    Ok(binding.lifetime().map(|(seconds, place)| (seconds, place.clone())))
}

/// An expiry can be put off by up to the `ttl` from now. More than that is for the policy's author.
pub fn check(case: &Case, parent: &Name, name: &Name) -> Ruling {
    let [old, new] =
        [&case.request.old_object, &case.request.object].map(|it| &it["metadata"]["annotations"]);
    if case.request.operation == Operation::Update && old[names::EXPIRY_WARNED] != new[names::EXPIRY_WARNED] {
        return case.forbidden(format!(
            "{} is kept by the manager; change {}",
            names::EXPIRY_WARNED,
            names::EXPIRES
        ));
    }
    if old[names::EXPIRES] == new[names::EXPIRES] {
        return Ok(());
    }
    let until = new[names::EXPIRES].as_str().map_or(Some(i64::MAX), seconds_at);
    let fault = format!(
        "metadata.annotations[{}]: Invalid value: write a time such as 2027-06-01T00:00:00Z",
        names::EXPIRES
    );
    case.invalid_if_any(Vec::from_iter(until.is_none().then_some(fault)))?;
    match lifetime(case, parent, name)?.map(|(ttl, place)| (case.index.tenancy().now + ttl, place)) {
        Some((latest, place)) if until > Some(latest + LEEWAY) => {
            case.require_author(&place, &format!("keep it past {}, which is the limit of", time_at(latest)))
        }
        _ => Ok(()),
    }
}

/// A subnamespace that moves under a `ttl` may live no longer than one that is made there.
pub fn arriving(case: &Case, name: &Name, anchor: &Anchor, [from, to]: [&Name; 2]) -> Ruling {
    let (old, new) = (lifetime(case, from, name)?, lifetime(case, to, name)?);
    let Some((ttl, place)) = new.filter(|new| Some(new) != old.as_ref()) else { return Ok(()) };
    let latest = case.index.tenancy().now + ttl;
    if anchor.expiry.as_ref().is_some_and(|it| it.at <= latest + LEEWAY) {
        return Ok(());
    }
    case.require_author(&place, &format!("keep it past {}, which is the limit of", time_at(latest)))
}

/// Puts the expiry of a new anchor into its `annotations`. One for a subnamespace that exists gets none.
pub fn stamp(case: &Case, annotations: &mut Labels) -> Ruling {
    let (parent, name) = (case.namespace(), case.request.name());
    let Some((ttl, _)) = lifetime(case, &parent, &name)? else { return Ok(()) };
    annotations.remove(names::EXPIRY_WARNED);
    if !case.read([Read::Namespace(name.clone())])?.is_active(&name) {
        annotations.entry(names::EXPIRES.into()).or_insert(time_at(case.index.tenancy().now + ttl));
    }
    Ok(())
}
