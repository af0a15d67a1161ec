//! Requests on the HNCConfiguration.

use super::{AdmissionContext, AdmissionResult, Denial, Operation, Stop, overwrites};
use crate::model::Config;
use crate::read::Read;
use crate::types::{Fault, Mode, Types};

pub fn admit(context: &AdmissionContext) -> AdmissionResult {
    let request = context.request;
    if request.operation == Operation::Delete {
        return context.forbidden("the configuration cannot be deleted; empty its spec.resources instead");
    }
    if !request.changes_spec() {
        return Ok(());
    }
    context.read([Read::Catalog])?;
    let mut catalog = context.facts.catalog.clone();
    if let Some(earlier) = context.index.catalog() {
        catalog.fill_from(earlier);
    }
    let [old, new] = [&request.old_object, &request.object]
        .map(|object| Types::resolve(&Config::of(object).spec, &catalog));

    let mut errors = Vec::new();
    for bad in &new.bad {
        let what = match bad.fault {
            Fault::Undiscovered => return Err(Stop::Deny(Denial::unavailable(&bad.message))),
            Fault::Duplicate => "Duplicate value",
            _ => "Invalid value",
        };
        errors.push(format!("spec.resources[{}]: {what}: {}", bad.position, bad.message));
    }
    context.invalid_if_any(errors)?;

    for found in new.propagating() {
        let before = old.find(&found.kind.group, &found.kind.resource).map_or(Mode::Ignore, |old| old.mode);
        if before != found.mode && before != Mode::Propagate {
            overwrites::of_mode(context, &found.kind, before, found.mode)?;
        }
    }
    Ok(())
}
