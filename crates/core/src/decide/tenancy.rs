//! A namespace's generated NetworkPolicy, and what its policies have yet to apply to it.

use serde_json::json;

use super::{Action, Decision, Patch, ancestry_reads, warn};
use crate::index::{Index, Key};
use crate::key::NamespacedName;
use crate::read::Read;
use crate::tenancy::{Boundary, EffectivePolicy};
use crate::{Name, names, selector};

/// Returns the reads that confirm which policies apply to `name`.
pub(super) fn policy_reads(index: &Index, name: &str) -> Vec<Read> {
    let holders = index.forest().chain(name).into_iter().chain(["".into()]);
    ancestry_reads(index, name).into_iter().chain(holders.map(Read::Policies)).collect()
}

/// Returns the keys that must still be written before the namespace has all that its policies impose.
pub(super) fn pending(index: &Index, name: &Name) -> Vec<Key> {
    let tenancy = index.tenancy();
    let forest = index.forest();
    let in_force = tenancy.policy_chain(forest, name).effective();
    let place = tenancy.boundary_key(name);
    let is_recorded = |namespace| EffectivePolicy::recorded(namespace) == in_force;
    let is_labelled = !tenancy.is_loading() && forest.namespace(name).is_some_and(is_recorded);
    let has_boundary = in_force.widening.is_none()
        || (tenancy.are_network_policies_synced() && boundary(index, &place).action == Action::Nothing);
    let mut pending = Vec::new();
    if !is_labelled {
        pending.push(Key::Namespace(name.clone()));
    }
    if !has_boundary {
        pending.push(Key::Boundary(place));
    }
    pending
}

pub(super) fn boundary(index: &Index, place: &NamespacedName) -> Decision {
    let tenancy = index.tenancy();
    let forest = index.forest();
    let stored = tenancy.network_policies.get(place).filter(|_| tenancy.are_network_policies_synced());
    if let Some(held) = stored.filter(|stored| stored.generated && stored.meta.deleting) {
        return Decision::release(&held.meta, &[]);
    }
    if !tenancy.are_network_policies_synced() || tenancy.is_loading() || !forest.is_active(&place.namespace) {
        return Decision::nothing("policies are not known whole, or its namespace is going");
    }
    if let Some(users) = stored.filter(|stored| !stored.generated) {
        let message = tenancy.widenings.get(place).map(|example| {
            format!("It allows more than the tenancy boundary, such as a connection {example}")
        });
        let event = message.and_then(|message| {
            warn(index, &Key::Boundary(place.clone()), &users.meta, "WidensBoundary", message)
        });
        return event.unwrap_or(Decision::nothing("it is a user's"));
    }
    let policy_chain = tenancy.policy_chain(forest, &place.namespace);
    let own = tenancy.boundary_key(&place.namespace);
    let wanted = match &policy_chain.last_known {
        Some(_) if stored.is_some() => return Decision::nothing("its policies are in doubt"),
        Some(before) if before.widening.is_some() => {
            Some(Boundary { spec: policy_chain.tightest_boundary(), is_truncated: false })
        }
        _ => policy_chain.generated_boundary(),
    };
    let reads = || policy_reads(index, &place.namespace);
    match (stored, wanted) {
        (None, Some(Boundary { spec, is_truncated })) if *place == own => {
            let mut metadata = json!({
                "name": &*place.name,
                "labels": crate::generated::BOUNDARIES.labels(),
                "annotations": {selector::NONE: "true"},
            });
            if is_truncated {
                metadata["annotations"][names::TRUNCATED] = json!("true");
            }
            Decision::create(json!({"metadata": metadata, "spec": spec}), "a policy isolates its namespace")
        }
        (None, _) => Decision::nothing("no policy calls for it"),
        (Some(stored), Some(wanted))
            if *place == own
                && stored.has_spec(&wanted.spec)
                && stored.is_truncated == wanted.is_truncated =>
        {
            Decision::nothing("it matches its policies")
        }
        (Some(stored), Some(Boundary { mut spec, is_truncated })) if *place == own => {
            // A merge patch keeps the fields that it does not name, so clear the selector and always name
            // `ingress`.
            let ingress = spec["ingress"].clone();
            spec["podSelector"] = json!({"matchLabels": null, "matchExpressions": null});
            spec["ingress"] = ingress;
            let annotations = json!({names::TRUNCATED: is_truncated.then_some("true")});
            let metadata = json!({"resourceVersion": stored.meta.version, "annotations": annotations});
            let body = json!({"metadata": metadata, "spec": spec});
            Patch { body, changes: 1 }.decide("it differs from its policies").confirmed_by(reads())
        }
        (Some(_), Some(_)) if !tenancy.network_policies.contains_key(&own) => {
            Decision::nothing("its successor is not there yet")
        }
        (Some(stored), _) => {
            Decision::new(Action::Delete(stored.meta.clone()), "no policy calls for it").confirmed_by(reads())
        }
    }
}
