//! Requests on policies, and what policies ask of namespaces, anchors, NetworkPolicies and pods.

use serde_json::{Value, json};

use super::facts::not_loaded;
use super::{Amendment, Case, Need, Operation, Ruling};
use crate::forest::Forest;
use crate::model::{Anchor, Namespace, Pair};
use crate::quota::Place;
use crate::read::Read;
use crate::settings::Field;
use crate::tenancy::spec::{Isolate, Spec, Widening, seconds_at, time_at};
use crate::tenancy::{self, Binding, Fence, InForce, Tenancy, title};
use crate::{Labels, Name, names};

/// For two clocks that differ.
const LEEWAY: i64 = 60;

impl<'a> Case<'a> {
    fn tenancy(&self) -> Ruling<&'a Tenancy> {
        if self.index.tenancy().is_loading() {
            Err(not_loaded("the tenancy policies"))
        } else {
            Ok(self.index.tenancy())
        }
    }

    /// From the index, for pods are many. A namespace that is newer than the index is read.
    fn binding(&self, name: &str) -> Ruling<(Binding<'a>, InForce)> {
        let indexed = self.indexed()?;
        let is_seen = indexed.namespace(name).is_some_and(|it| it.labels.contains_key(names::BOUND));
        let forest = if is_seen { indexed } else { self.ancestry(name)? };
        let binding = self.tenancy()?.binding(forest, name);
        // Only the manager loosens, and only after live reads.
        let mut in_force = forest.namespace(name).map(InForce::recorded).unwrap_or_default();
        let computed = binding.in_force();
        in_force.tighten(&computed);
        Ok((binding, in_force))
    }

    /// `what` is what the request would do.
    fn require_author(&self, policy: &Place, what: &str) -> Ruling {
        let need = Need::Author(Some(policy.namespace.clone()).filter(|it| !it.is_empty()));
        self.need([need.clone()])?;
        if self.facts.affirms(&need) {
            return Ok(());
        }
        let kind = if policy.namespace.is_empty() { "ClusterTenancyPolicy" } else { "TenancyPolicy" };
        self.forbidden(format!(
            "that would {what} the {kind} {}; ask someone who may update it",
            title(policy)
        ))
    }

    fn amend(&self, patch: Option<Value>, warning: Option<String>) {
        self.amendment.get_or_init(|| Amendment { patch, warning });
    }
}

pub fn policy(case: &Case) -> Ruling {
    let request = case.request;
    if request.operation == Operation::Delete
        || (request.operation == Operation::Update && !request.changes_spec())
    {
        return Ok(());
    }
    if !request.namespace.is_empty() && !case.settings().manages(&request.namespace) {
        return case.forbidden(format!(
            "namespace {:?} is not managed, so a policy there would bind nothing",
            request.namespace
        ));
    }
    case.invalid_if_any(
        Spec::parse(&request.object["spec"], request.namespace.is_empty()).err().unwrap_or_default(),
    )
}

/// No label that a cluster-wide policy selects by may change on a branch that it binds.
fn selected_keys(case: &Case, name: &Name, changed: impl Fn(&str) -> bool) -> Ruling {
    let (tenancy, forest) = (case.tenancy()?, case.index.forest());
    for (place, policy) in
        tenancy.in_namespace("").filter(|(_, it)| it.selector.0.iter().any(|term| changed(&term.key)))
    {
        let is_selected =
            |it: &Name| forest.namespace(it).is_some_and(|it| policy.selector.matches(&it.labels));
        if forest.subtree(name).iter().any(is_selected) {
            case.require_author(place, "change a label that is selected by")?;
        }
    }
    Ok(())
}

/// For the labels that a hierarchy or an anchor sets on the branch of `name`.
pub fn managed_labels(case: &Case, name: &Name, old: &[Pair], new: &[Pair]) -> Ruling {
    let values = |pairs: &[Pair], key: &str| {
        Vec::from_iter(pairs.iter().filter(|it| it.key == key).map(|it| it.value.clone()))
    };
    if old == new { Ok(()) } else { selected_keys(case, name, |key| values(old, key) != values(new, key)) }
}

pub fn namespace(case: &Case, old: &Namespace, new: &Namespace) -> Ruling {
    let is_changed = |key: &&&str| {
        old.labels.get(**key) != new.labels.get(**key)
            || old.annotations.get(**key) != new.annotations.get(**key)
    };
    if let Some(key) = tenancy::KEYS.iter().find(is_changed) {
        return case.forbidden(format!("{key} is kept by the manager; change the tenancy policy instead"));
    }
    let is_let_go = old.subnamespace_of().is_some() && old.subnamespace_of() != new.subnamespace_of();
    if !old.labels.contains_key(names::BOUND) || (old.labels == new.labels && !is_let_go) {
        return Ok(());
    }
    let (binding, mut in_force) = (case.binding(&case.request.name())?.0, InForce::recorded(old));
    in_force.tighten(&binding.in_force());
    for bound in binding
        .bounds
        .iter()
        .filter(|it| is_let_go && it.top > 0 && it.spec.subnamespaces != Default::default())
    {
        case.require_author(bound.place, "take it from the limits on subnamespaces of")?;
    }
    if let Some((key, least)) = tenancy::falls_below(&in_force, &old.labels, &new.labels) {
        let policies = in_force.policies.join(", ");
        return case.forbidden(format!("the label {key} must be {least} or stricter under the tenancy policy {policies}; ask for an exception"));
    }
    for (place, policy) in case.tenancy()?.in_namespace("") {
        if policy.selector.matches(&old.labels) != policy.selector.matches(&new.labels)
            && in_force.policies.contains(&title(place))
        {
            case.require_author(place, "change what is selected by")?;
        }
    }
    Ok(())
}

/// A move may not take a namespace from under a policy, or change where the policy's branch begins.
pub fn moving(case: &Case, name: &Name, before: &Forest, after: &Forest) -> Ruling {
    if before.namespace(name).is_none() {
        return Ok(());
    }
    let tenancy = case.tenancy()?;
    let [old, new] = [before, after].map(|forest| tenancy.binding(forest, name));
    for bound in &old.bounds {
        let (isolates, is_limited) =
            (bound.spec.network.isolate, bound.spec.subnamespaces != Default::default());
        let has_top = is_limited || isolates.is_some_and(|it| it != Isolate::EachNamespace);
        let is_kept = |it: &tenancy::Bound| {
            it.place == bound.place
                && (new.chain[it.top] == old.chain[bound.top] || (!has_top && new.chain.len() > 1))
        };
        if !new.bounds.iter().any(is_kept) {
            case.require_author(bound.place, "take it from under")?;
        }
    }
    // A move ends the doubt, and with it all that a lost policy has left in force.
    for lost in old
        .doubt
        .iter()
        .flat_map(|it| &it.policies)
        .filter(|it| old.bounds.iter().all(|bound| title(bound.place) != **it))
    {
        let (namespace, name) = lost.split_once('/').unwrap_or(("", lost));
        case.require_author(&Place::new(&namespace.into(), &name.into()), "take it from under")?;
    }
    // What the tree gives a namespace goes with a move.
    selected_keys(case, name, |key| {
        names::tree_label_owner(key).is_some() || case.settings().manages_key(Field::Label, key)
    })
}

/// For one that is made below `parent`, or moves there with all that is below it.
pub fn new_subnamespace(case: &Case, parent: &Name, name: &Name) -> Ruling {
    let tenancy = case.tenancy()?;
    if tenancy.policies.is_empty() {
        return Ok(());
    }
    let binding = tenancy.binding_under(case.ancestry(parent)?, parent, name, &Labels::new());
    let indexed = case.indexed()?;
    let mut brought = indexed.subtree(name);
    brought.retain(|it| it != name && indexed.anchor_of(it).is_some());
    let below = |it: &Name| indexed.chain(it).iter().position(|above| above == name);
    let height = brought.iter().filter_map(below).max().unwrap_or(0);
    for bound in binding.bounds.iter().filter(|it| it.top > 0) {
        let (limits, top) = (&bound.spec.subnamespaces, &binding.chain[bound.top]);
        let refuse =
            |why: String| case.forbidden(format!("under the tenancy policy {}, {why}", title(bound.place)));
        if limits.pattern_under(parent).is_some_and(|pattern| !pattern.is_ok_and(|it| it.is_match(name))) {
            let pattern = limits.name_pattern.as_deref().unwrap_or_default().replace("{parent}", parent);
            return refuse(format!("the name must match {pattern:?}; choose another"));
        }
        if let Some(most) = limits.max_depth.filter(|most| bound.top + height > *most as usize) {
            return refuse(format!(
                "a subnamespace may be at most {most} levels below {top}; make it higher up"
            ));
        }
        if let Some(most) = limits.max {
            let (branch, live) = (indexed.subtree(top), case.read([Read::Anchors(parent.clone())])?);
            let elsewhere = branch.iter().filter(|it| *it != parent).flat_map(|it| indexed.anchors(it));
            let others = elsewhere.chain(live.anchors(parent)).filter(|(it, _)| *it != name).count();
            if others + brought.iter().filter(|it| !branch.contains(it)).count() >= most as usize {
                return refuse(format!(
                    "there may be at most {most} subnamespaces below {top}; delete one first"
                ));
            }
        }
    }
    Ok(())
}

fn lifetime<'a>(case: &Case<'a>, parent: &Name, name: &Name) -> Ruling<Option<(i64, Place)>> {
    let tenancy = case.tenancy()?;
    if tenancy.policies.is_empty() {
        return Ok(None);
    }
    let binding = tenancy.binding_under(case.ancestry(parent)?, parent, name, &Labels::new());
    Ok(binding.lifetime().map(|(seconds, place)| (seconds, place.clone())))
}

/// An expiry can be put off by up to the `ttl` from now. More than that is for the policy's author.
pub fn expiry(case: &Case, parent: &Name, name: &Name) -> Ruling {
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

/// The mutating webhook for a new anchor. One for a subnamespace that exists gets no expiry.
fn stamp(case: &Case) -> Ruling {
    let (parent, name, object) = (case.namespace(), case.request.name(), &case.request.object);
    let Some((ttl, _)) = lifetime(case, &parent, &name)? else { return Ok(()) };
    let mut annotations = object["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.remove(names::EXPIRY_WARNED);
    if Anchor::of(object).expiry.is_none() && !case.read([Read::Namespace(name.clone())])?.is_active(&name) {
        annotations.entry(names::EXPIRES).or_insert(json!(time_at(case.index.tenancy().now + ttl)));
    }
    case.amend(Some(json!([{"op": "add", "path": "/metadata/annotations", "value": annotations}])), None);
    Ok(())
}

pub fn defaults(case: &Case) -> Ruling {
    let request = case.request;
    if request.resource.resource != "pods" {
        return stamp(case);
    }
    let workloads = case.binding(&request.namespace)?.1.workloads;
    let account =
        workloads.account_to_ask(&request.object).filter(|_| request.operation == Operation::Create);
    let need = account.map(|name| Need::AsksForToken(name.into()));
    case.need(need.clone())?;
    let spec =
        workloads.fill(&request.object, &request.old_object, need.is_some_and(|it| case.facts.affirms(&it)));
    // Whole fields of the spec, so that nothing is lost to a position that is absent.
    let changed =
        spec.as_object().into_iter().flatten().filter(|(key, value)| request.object["spec"][key] != **value);
    let patch: Vec<_> = changed
        .map(|(key, value)| json!({"op": "add", "path": format!("/spec/{key}"), "value": value}))
        .collect();
    case.amend((!patch.is_empty()).then(|| patch.into()), None);
    Ok(())
}

pub fn pod(case: &Case) -> Ruling {
    let (_, in_force) = case.binding(&case.request.namespace)?;
    match &in_force.workloads.departures(&case.request.object, &case.request.old_object)[..] {
        [] => Ok(()),
        found => case.forbidden(format!(
            "under the tenancy policy {}, {}",
            in_force.policies.join(", "),
            names::abridge(found, 5)
        )),
    }
}

pub fn network_policy(case: &Case) -> Ruling {
    let (request, namespace) = (case.request, case.namespace());
    let [was_ours, is_ours] = [&request.old_object, &request.object].map(|it| Fence::of(it).generated);
    if was_ours || is_ours {
        let guarded = |it: &Value| [it["spec"].clone(), it["metadata"]["labels"].clone()];
        let is_harmless = match request.operation {
            Operation::Delete => !case.read([Read::Namespace(namespace.clone())])?.is_active(&namespace),
            _ => guarded(&request.old_object) == guarded(&request.object),
        };
        return if is_harmless {
            Ok(())
        } else {
            case.forbidden("it is the boundary that a tenancy policy sets; change that policy instead")
        };
    }
    if request.operation == Operation::Delete
        || (request.operation == Operation::Update && !request.changes_spec())
    {
        return Ok(());
    }
    let (binding, in_force) = case.binding(&namespace)?;
    let policies = in_force.policies.join(", ");
    for guard in [Widening::Deny, Widening::Warn] {
        let limits = match &binding.doubt {
            Some(before) if before.widening >= Some(guard) => Some(binding.tightest_boundary()),
            _ => binding.limits(guard),
        };
        if limits.is_none() && in_force.widening >= Some(guard) {
            return Err(not_loaded("the namespace's boundary"));
        }
        let Some(need) = limits.map(|it| Need::Escape(it.to_string())) else { continue };
        case.need([need.clone()])?;
        let Some(example) = case.facts.escapes.get(&need) else { continue };
        let said = format!(
            "it could allow more than the boundary of the tenancy policy {policies}, such as a connection {example}"
        );
        if guard == Widening::Deny {
            let label = names::tree_label("NAMESPACE");
            return case.forbidden(format!("{said}. Narrow it; to keep a namespaceSelector inside, have it require the label {label} of this namespace or an ancestor on its side"));
        }
        case.amend(None, Some(said));
    }
    Ok(())
}
