//! Requests on a HierarchicalResourceQuota.
//!
//! Where the API server has `limitedResources`, some things can be used only in a namespace whose quota names
//! them. A quota that names one is then a grant, which a tenant may share out but not make.

use serde_json::json;

use super::{Case, Need, Operation, Right, Ruling};
use crate::model::string_map;
use crate::names;
use crate::quantity::QuantityError;
use crate::quota::{Quota, amounts};
use crate::read::Read;

pub fn admit(case: &Case) -> Ruling {
    if case.request.operation == Operation::Delete {
        return Ok(());
    }
    if case.request.changes_spec() {
        validate(case)?;
    }
    if !must_borrow(case)? {
        return Ok(());
    }
    let (holder, quota) = (case.namespace(), Quota::of(&case.request.object));
    let lineage = case.ancestry(&holder)?.lineage(&holder);
    case.read(lineage.names.iter().cloned().map(Read::Quotas))?;
    let is_itself = |namespace, name| namespace == &holder && name == &case.request.name();
    let others = || case.facts.quotas.iter().filter(|(place, _)| !is_itself(&place.namespace, &place.name));
    match quota.grants().find(|grant| !quota.is_borrowed || !others().any(|(_, other)| other.lends(grant))) {
        None => Ok(()),
        Some(grant) => case.forbidden(format!(
            "a quota for {grant} can grant its use, and no other quota at or above {holder:?} has it; ask someone who \
             may create ResourceQuotas there"
        )),
    }
}

fn validate(case: &Case) -> Ruling {
    let hard = &case.request.object["spec"]["hard"];
    let (given, parsed) = (hard.as_object().into_iter().flatten(), amounts(hard));
    let unparsed = given.filter(|(resource, _)| !parsed.contains_key(*resource));
    let fault =
        |(resource, value)| format!(".spec.hard[{resource}]: Invalid value: {value}: {QuantityError}");
    case.invalid_if_any(unparsed.map(fault).collect())?;

    case.need([Need::QuotaTrial])?;
    let fault = |objection: &String| {
        let field = if objection.contains("spec.scopeSelector") { "scopeSelector" } else { "hard" };
        format!(".spec.{field}: Invalid value: {objection}")
    };
    case.invalid_if_any(case.facts.quota_objection.iter().map(fault).collect())
}

/// Returns whether the request sets up a grant for a user who may not make one.
fn must_borrow(case: &Case) -> Ruling<bool> {
    let [old, new] = [&case.request.old_object, &case.request.object].map(Quota::of);
    let is_new_grant = case.request.changes_spec() || (old.is_borrowed && !new.is_borrowed);
    Ok(is_new_grant
        && new.grants().next().is_some()
        && !case.has_right(Right::QuotaAuthor(Some(case.namespace())))?)
}

/// The mutating webhook. It marks a borrowed grant, which then ends with the one that it is borrowed from.
pub fn amend(case: &Case) -> Ruling {
    let mut annotations = string_map(&case.request.object["metadata"]["annotations"]);
    // An edit by someone who may grant leaves the mark, or lowering a tenant's limit would make its grant last.
    let is_changed =
        must_borrow(case)? && annotations.insert(names::BORROWED.into(), "true".into()).is_none();
    let patch = json!([{"op": "add", "path": "/metadata/annotations", "value": annotations}]);
    case.amend(is_changed.then_some(patch), None);
    Ok(())
}
