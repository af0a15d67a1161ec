//! Requests on the HNCConfiguration.

use super::{Case, Denial, Operation, Ruling, Stop, overwrites};
use crate::model::Config;
use crate::read::Read;
use crate::types::{Fault, Mode, Types};

pub fn admit(case: &Case) -> Ruling {
    let request = case.request;
    if request.operation == Operation::Delete {
        return case.forbidden("the configuration cannot be deleted; empty its spec.resources instead");
    }
    if !request.changes_spec() {
        return Ok(());
    }
    case.read([Read::Catalog])?;
    let mut catalog = case.facts.catalog.clone();
    if let Some(earlier) = case.index.catalog() {
        catalog.fill_from(earlier);
    }
    let [old, new] =
        [&request.old_object, &request.object].map(|o| Types::resolve(&Config::of(o).spec, &catalog));

    let mut faults = Vec::new();
    for bad in &new.bad {
        let what = match bad.fault {
            Fault::Undiscovered => return Err(Stop::Deny(Denial::unavailable(&bad.message))),
            Fault::Duplicate => "Duplicate value",
            _ => "Invalid value",
        };
        faults.push(format!("spec.resources[{}]: {what}: {}", bad.position, bad.message));
    }
    case.invalid_if_any(faults)?;

    for found in new.propagating() {
        let before = old.find(&found.kind.group, &found.kind.resource).map_or(Mode::Ignore, |old| old.mode);
        if before != found.mode && before != Mode::Propagate {
            overwrites::of_mode(case, &found.kind, before, found.mode)?;
        }
    }
    Ok(())
}
