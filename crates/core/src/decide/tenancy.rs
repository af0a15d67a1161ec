//! A namespace's generated NetworkPolicy, a policy's status, and the end of a subnamespace's life.

use serde_json::{Value, json};

use super::namespace::deletion_reads;
use super::{Action, Decision, Patch, Warning, ancestry_reads};
use crate::index::{Index, Key, View};
use crate::model::{Anchor, Condition, Meta};
use crate::quota::Place;
use crate::read::Read;
use crate::tenancy::spec::{Spec, time_at};
use crate::tenancy::{InForce, PolicyStatus, Stream, title};
use crate::{Name, names, selector};

/// How many seconds ahead a warning is raised. For an expiry it is no more than a quarter of the `ttl`.
pub const EXCEPTION_NOTICE: i64 = 72 * 3600;
pub const EXPIRY_NOTICE: i64 = 24 * 3600;
const MOST_SHORTFALLS: usize = 20;

/// The reads that show which policies bind `name`.
pub(super) fn policy_reads(index: &Index, name: &str) -> Vec<Read> {
    let holders = index.forest().chain(name).into_iter().chain(["".into()]);
    ancestry_reads(index, name).into_iter().chain(holders.map(Read::Policies)).collect()
}

/// An event, unless it has been raised already.
fn warn(index: &Index, key: &Key, meta: &Meta, reason: &'static str, message: String) -> Option<Decision> {
    let warning = Warning { on: key.place(), uid: meta.uid.clone(), reason, message };
    (!index.memory.has_warned(&warning)).then(|| Decision::new(Action::Warn(Box::new(warning)), reason))
}

/// Whether a namespace still lacks something that its policies impose.
pub(super) fn pending(index: &Index, name: &Name) -> Vec<Key> {
    let (tenancy, forest) = (index.tenancy(), index.forest());
    let (in_force, place) = (tenancy.binding(forest, name).in_force(), tenancy.fence_place(name));
    let is_labelled =
        !tenancy.is_loading() && forest.namespace(name).is_some_and(|it| InForce::recorded(it) == in_force);
    let is_fenced = in_force.widening.is_none()
        || (tenancy.knows_fences() && fence(index, &place).action == Action::Nothing);
    [(!is_labelled).then(|| Key::Namespace(name.clone())), (!is_fenced).then_some(Key::Fence(place))]
        .into_iter()
        .flatten()
        .collect()
}

pub(super) fn fence(index: &Index, place: &Place) -> Decision {
    let (tenancy, forest) = (index.tenancy(), index.forest());
    if !tenancy.knows_fences() || tenancy.is_loading() || !forest.is_active(&place.namespace) {
        return Decision::nothing("policies are not known whole, or its namespace is going");
    }
    let stored = tenancy.fences.get(place);
    if let Some(users) = stored.filter(|it| !it.generated || it.meta.deleting) {
        let said = tenancy.widenings.get(place).map(|example| {
            format!("It allows more than the tenancy boundary, such as a connection {example}")
        });
        let event = said.and_then(|message| {
            warn(index, &Key::Fence(place.clone()), &users.meta, "WidensBoundary", message)
        });
        return event.unwrap_or(Decision::nothing("it is a user's"));
    }
    let (binding, own) = (tenancy.binding(forest, &place.namespace), tenancy.fence_place(&place.namespace));
    let wanted = match &binding.doubt {
        Some(_) if stored.is_some() => return Decision::nothing("its policies are in doubt"),
        Some(before) if before.widening.is_some() => Some(binding.tightest_boundary()),
        _ => binding.boundary(),
    };
    let reads = || policy_reads(index, &place.namespace);
    match (stored, wanted) {
        (None, Some(spec)) if *place == own => {
            let metadata = json!({"name": &*place.name, "labels": {names::BOUNDARY: "true"}, "annotations": {selector::NONE: "true"}});
            Decision::create(json!({"metadata": metadata, "spec": spec}), "a policy isolates its namespace")
        }
        (None, _) => Decision::nothing("no policy calls for it"),
        (Some(stored), Some(spec)) if *place == own && stored.has_spec(&spec) => {
            Decision::nothing("it matches its policies")
        }
        (Some(stored), Some(mut spec)) if *place == own => {
            // A merge patch keeps what it does not name.
            (spec["podSelector"], spec["ingress"]) =
                (json!({"matchLabels": null, "matchExpressions": null}), spec["ingress"].clone());
            let body = json!({"metadata": {"resourceVersion": stored.meta.version}, "spec": spec});
            Patch { body, changes: 1 }.decide("it differs from its policies").confirmed_by(reads())
        }
        (Some(_), Some(_)) if !tenancy.fences.contains_key(&own) => {
            Decision::nothing("its successor is not there yet")
        }
        (Some(stored), _) => {
            Decision::new(Action::Delete(stored.meta.clone()), "no policy calls for it").confirmed_by(reads())
        }
    }
}

fn shortfalls(index: &Index, spec: &Spec, bound: &[&Name]) -> Vec<String> {
    let (tenancy, mut found) = (index.tenancy(), Vec::new());
    if let View::Lost(why) = &tenancy.views[Stream::Fences as usize] {
        found.push(format!("NetworkPolicies cannot be watched: {why}"));
    }
    for key in index.memory.unsettled() {
        let (_, namespace, name) = key.target();
        let failure = index
            .memory
            .failure(key)
            .filter(|_| bound.binary_search_by(|it| (***it).cmp(namespace.unwrap_or(name))).is_ok());
        found.extend(failure.map(|failure| format!("{key} cannot be written: {failure}")));
    }
    for halted in index
        .forest()
        .affected()
        .iter()
        .filter(|((kind, _), _)| *kind == "ActivitiesHalted")
        .flat_map(|(_, names)| names)
    {
        found.extend(
            bound
                .binary_search(&halted)
                .is_ok()
                .then(|| format!("namespace {halted} is halted, so it keeps what it had")),
        );
    }
    for (place, example) in
        bound.iter().filter(|_| spec.network.has_boundary()).flat_map(|name| tenancy.widenings_in(name))
    {
        found.push(format!(
            "NetworkPolicy {} allows more than the boundary, such as a connection {example}",
            title(place)
        ));
    }
    for exception in spec
        .pod_security
        .exceptions
        .iter()
        .filter(|it| tenancy.now < it.end() && !bound.iter().any(|name| ***name == it.namespace))
    {
        found.push(format!(
            "the exception for {} is for no namespace that it binds, and whoever takes the name gets it",
            exception.namespace
        ));
    }
    found
}

pub(super) fn status(index: &Index, place: &Place, now: &str) -> Decision {
    let (tenancy, forest) = (index.tenancy(), index.forest());
    let Some(policy) = tenancy.policies.get(place).filter(|_| tenancy.is_known()) else {
        return Decision::nothing("it is gone, or in doubt");
    };
    let lapses = policy
        .spec
        .iter()
        .flat_map(|it| &it.pod_security.exceptions)
        .filter(|it| (1..=EXCEPTION_NOTICE).contains(&(it.end() - tenancy.now)));
    let lapses: Vec<_> = lapses
        .map(|it| format!("The exception for {} lapses at {}.", it.namespace, time_at(it.end())))
        .collect();
    let key = Key::Policy(place.clone());
    if let Some(event) =
        warn(index, &key, &policy.meta, "ExceptionLapses", lapses.join(" ")).filter(|_| !lapses.is_empty())
    {
        return event;
    }
    let is_selected =
        |name: &&Name| forest.namespace(name).is_some_and(|it| policy.selector.matches(&it.labels));
    let tops: Vec<_> = if place.namespace.is_empty() {
        forest.names().filter(is_selected).collect()
    } else {
        vec![&place.namespace]
    };
    let mut members = std::collections::BTreeSet::new();
    for top in tops.into_iter().filter(|it| forest.settings.manages(it)) {
        if !members.contains(top) {
            members.extend(forest.subtree(top));
        }
    }
    let bound: Vec<_> = members.iter().filter(|it| forest.is_active(it)).collect();
    let mut shortfalls = match &policy.spec {
        Ok(spec) => shortfalls(index, spec, &bound),
        Err(fault) => vec![format!("it is invalid, so what was in force stays: {fault}")],
    };
    let waits = index
        .memory
        .unsettled()
        .map(Key::target)
        .any(|(_, namespace, name)| members.contains(namespace.unwrap_or(name)));
    let (holds, reason, message) = match shortfalls.len() {
        0 if waits
            || (policy.spec.as_ref().is_ok_and(|it| it.network.has_boundary())
                && !tenancy.knows_fences()) =>
        {
            ("False", "Applying", "It is being applied".into())
        }
        0 => ("True", "Ok", "It holds in every namespace that it binds".into()),
        count => ("False", "FallsShort", format!("{} (1 of {count})", shortfalls[0])),
    };
    shortfalls.truncate(MOST_SHORTFALLS);
    let held = Some(&policy.status["conditions"][0])
        .filter(|it| it["status"] == holds)
        .and_then(|it| it["lastTransitionTime"].as_str());
    let (r#type, last_transition_time) = ("Ready".into(), held.unwrap_or(now).into());
    let ready = Condition {
        r#type,
        status: holds.into(),
        reason: reason.into(),
        message,
        last_transition_time,
        observed_generation: 0,
    };
    let in_force =
        (!place.namespace.is_empty()).then(|| tenancy.binding(forest, &place.namespace).in_force());
    let wanted =
        json!(PolicyStatus { in_force, namespaces: bound.len() as u64, shortfalls, conditions: vec![ready] });
    let mut patch = Patch::of(&policy.meta);
    (patch.changes, patch.body["status"]) =
        (usize::from(wanted != policy.status), replacing(&policy.status, wanted));
    Decision { can_wait: true, ..patch.decide("what is in force has changed") }
}

/// The merge patch that turns `stored` into `wanted`.
fn replacing(stored: &Value, mut wanted: Value) -> Value {
    if let (Some(stored), Some(fields)) = (stored.as_object(), wanted.as_object_mut()) {
        for (key, old) in stored {
            let new = fields.remove(key).map_or(Value::Null, |new| replacing(old, new));
            fields.insert(key.clone(), new);
        }
    }
    wanted
}

/// Only while a policy gives the subnamespace a `ttl`, and only a while after a warning has been stored.
pub(super) fn expiry(index: &Index, parent: &Name, name: &Name, anchor: &Anchor) -> Option<Decision> {
    let (tenancy, forest, expiry) = (index.tenancy(), index.forest(), anchor.expiry.as_deref()?);
    let binding = Some(tenancy.binding(forest, name))
        .filter(|it| it.doubt.is_none() && forest.parent(name) == Some(parent))?;
    let annotate = |annotations: Value, reason| {
        let body = json!({"metadata": {"resourceVersion": anchor.meta.version, "annotations": annotations}});
        Patch { body, changes: 1 }.decide(reason)
    };
    // Else a policy that is added later would delete it.
    let Some((ttl, _)) = binding.lifetime() else {
        let lifted =
            annotate(json!({names::EXPIRES: null, names::EXPIRY_WARNED: null}), "no policy gives it a ttl");
        return Some(lifted.confirmed_by(policy_reads(index, name)));
    };
    let (notice, key) =
        (EXPIRY_NOTICE.min(ttl / 4 + 1), Key::Anchor { parent: parent.clone(), name: name.clone() });
    let may_go = forest.dependants(name).is_empty() || forest.allows_cascading_deletion(name);
    // A warning is forgotten if the deletion did not follow it, for a child or for want of a manager.
    let due = expiry
        .warned
        .filter(|warned| *warned >= expiry.at - notice)
        .map(|warned| expiry.at.max(warned + notice));
    match due.filter(|due| !may_go || tenancy.now <= due + notice.max(60)) {
        None if tenancy.now < expiry.at - notice => None,
        None => {
            let remedy =
                format!("kubectl annotate subns {name} -n {parent} --overwrite {}=TIME", names::EXPIRES);
            let message = format!(
                "The subnamespace expires at {}, and is then deleted. To keep it: {remedy}",
                time_at(expiry.at)
            );
            let announced = || {
                annotate(json!({names::EXPIRY_WARNED: time_at(tenancy.now)}), "its expiry has been announced")
            };
            Some(warn(index, &key, &anchor.meta, "Expiring", message).unwrap_or_else(announced))
        }
        Some(due) if tenancy.now < due => None,
        Some(_) if may_go => {
            let reads = deletion_reads(index, name).into_iter().chain(policy_reads(index, name));
            Some(Decision::new(Action::Delete(anchor.meta.clone()), "it has expired").confirmed_by(reads))
        }
        Some(_) => warn(
            index,
            &key,
            &anchor.meta,
            "ExpiryHeldUp",
            "It has expired, and stays while it has children and may not cascade".into(),
        ),
    }
}
