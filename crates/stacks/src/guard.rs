//! Refuses an update that would destroy the network or etcd's data, or of which that cannot be ruled out.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::changes::{VOLUME, replacing};
use crate::render::FORMAT;
use crate::resolve::Resolver;
use crate::template::{STACK, entries};
use crate::tree::{ROOT, Resource, Tree, title};

pub(crate) const VPC: &str = "AWS::EC2::VPC";
pub(crate) const SUBNET: &str = "AWS::EC2::Subnet";
pub(crate) const INTERFACE: &str = "AWS::EC2::NetworkInterface";
const GUARDED: [&str; 4] = [VPC, SUBNET, INTERFACE, VOLUME];
/// What else a volume may change, beside growing.
const FREE_IN_A_VOLUME: [&str; 4] = ["Tags", "Iops", "Throughput", "VolumeType"];

/// The keys of the root's record, and why each is fixed.
const FIXED: [(&str, &str); 6] = [
    ("clusterName", "these are another cluster's stacks"),
    ("region", "these are another cluster's stacks"),
    ("etcd.count", "etcd's members are fixed when it is made"),
    ("podCIDR", "running pods and nodes have addresses from it"),
    ("serviceCIDR", "Services have addresses from it"),
    (
        "kubernetesVersion",
        "a change of minor version needs steps that are not made, and may leave etcd's data unreadable",
    ),
];

#[derive(Default)]
pub struct Verdict<'a> {
    pub refusals: Vec<String>,
    /// The guarded resources that would vanish with no consent.
    pub(crate) lost: Vec<Resource<'a>>,
    /// Those that vanish, and are to be retained.
    pub left: Vec<Resource<'a>>,
}

pub fn is_guarded(resource: &Resource) -> bool {
    GUARDED.contains(&resource.kind())
}

/// A volume, or the interface that kube-aws gave an etcd member in place of an elastic IP.
pub(crate) fn may_be_left(resource: &Resource) -> bool {
    resource.kind() == VOLUME || (resource.kind() == INTERFACE && resource.id.starts_with("Etcd"))
}

pub(crate) fn is_named(resource: &Resource, name: &str) -> bool {
    name == resource.id || name == resource.path()
}

/// Why nothing may be done to a tree: a part may hold anything, or it is no cluster's.
pub fn doubts(tree: &Tree) -> Vec<String> {
    let deeper = tree.resources().filter(|it| it.stack != ROOT && it.kind() == STACK);
    let unread = tree.unread.iter().map(|(id, why)| (title(id).to_owned(), why.as_str()));
    let all = unread.chain(deeper.map(|it| (it.path(), "it is nested in a child")));
    let mut doubts = Vec::from_iter(
        all.map(|(id, why)| format!("the stack {id} cannot be read, so what it holds is unknown: {why}")),
    );
    let is_telling =
        |it: Resource| it.stack != ROOT && (is_guarded(&it) || it.id == "SecurityGroupController");
    if doubts.is_empty()
        && tree.record().is_null()
        && tree.resources().next().is_some()
        && !tree.resources().any(is_telling)
    {
        doubts.push(
            "neither pleach nor kube-aws has made the stack of this name; choose another clusterName".into(),
        );
    }
    doubts
}

/// The guarded resources that both trees have, and that are not the same thing in each.
pub fn exchanged(before: &Tree, after: &Tree) -> Vec<String> {
    let now = |it: &Resource| {
        after.stacks.get(it.stack)?.physical.get(it.id).filter(|id| it.physical.is_some_and(|had| had != *id))
    };
    before
        .resources()
        .filter(is_guarded)
        .filter_map(|it| Some(format!("{it} is now {}", now(&it)?)))
        .collect()
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null => "none".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn record_faults(old: &Tree, new: &Tree) -> Vec<String> {
    let (had, wanted) = (old.record(), new.record());
    match had["format"].as_u64() {
        None if had.is_null() && old.resources().all(|it| it.id != "Member0Volume") => Vec::new(),
        None => vec!["the root's Metadata has lost its record of the ranges and of etcd's size; deploy the root as pleach rendered it".into()],
        Some(format) if format > FORMAT => vec![format!("a later release of pleach made these stacks, in format {format}; use that release")],
        Some(_) => {
            let changed = FIXED.iter().filter(|(key, _)| had[key] != wanted[key]);
            changed.map(|(key, why)| format!("{key} would change from {} to {}, and {why}; change it back", shown(&had[key]), shown(&wanted[key]))).collect()
        }
    }
}

/// How a resource that stays would be replaced, if it would.
fn property_faults(resource: &Resource, wanted: &Value, resolvers: [&Resolver; 2]) -> Vec<String> {
    let all = BTreeSet::from_iter(
        [resource.definition, wanted]
            .into_iter()
            .flat_map(|it| entries(&it["Properties"]))
            .map(|it| it.0.as_str()),
    );
    let is_volume = resource.kind() == VOLUME;
    let is_fixed = |name: &&str| {
        if is_volume {
            !FREE_IN_A_VOLUME.contains(name)
        } else {
            replacing(resource.kind()).contains(name) || name.starts_with("Fn::")
        }
    };
    let size = |it: &Value| it.as_str().and_then(|it| it.parse::<u64>().ok());
    let judge = |name: &str| match resolvers.map(|it| it.property(resource.stack, resource.id, name)) {
        [Err(why), _] | [_, Err(why)] => Some(format!(
            "{resource} may be replaced, as its {name} cannot be resolved: {why}; deploy it as a plain value first"
        )),
        [Ok(had), Ok(new)] if had == new => None,
        [Ok(had), Ok(new)]
            if is_volume && name == "Size" && size(&had).is_some_and(|it| size(&new) >= Some(it)) =>
        {
            None
        }
        [Ok(had), Ok(new)] => Some(format!(
            "{resource} would be replaced, as its {name} changes from {} to {}; change that back",
            shown(&had),
            shown(&new)
        )),
    };
    all.into_iter().filter(is_fixed).filter_map(judge).collect()
}

/// `leave` names what may vanish, once it is retained.
pub(crate) fn judge<'a>(
    old: &'a Tree,
    new: &Tree,
    resolvers: [&Resolver; 2],
    leave: &[String],
) -> Verdict<'a> {
    let mut verdict = Verdict { refusals: doubts(old), ..Verdict::default() };
    let absent =
        old.children().into_iter().filter(|id| !old.stacks.contains_key(id) && !old.unread.contains_key(id));
    verdict.refusals.extend(absent.map(|id| format!("the stack {id} is in the root's template and not among its resources, so what it holds is unknown")));
    let strays = old.stacks.keys().filter(|id| *id != ROOT && old.definition(ROOT, id)["Type"] != STACK);
    let strays =
        strays.filter(|id| old.resources().any(|it| it.stack == *id && is_guarded(&it) && !it.is_retained()));
    verdict.refusals.extend(strays.map(|id| format!("the stack {id} is left from a failed deletion, and what it holds has no Retain; mend or delete it")));
    // Any further reason could be an echo of what is missing.
    if !verdict.refusals.is_empty() {
        return verdict;
    }
    verdict.refusals.extend(record_faults(old, new));
    for resource in old.resources().filter(is_guarded) {
        match new.definition(resource.stack, resource.id) {
            Value::Null if may_be_left(&resource) && leave.iter().any(|it| is_named(&resource, it)) => {
                verdict.left.push(resource)
            }
            Value::Null => {
                let how = if new.stacks.contains_key(resource.stack) {
                    "the new template lacks it"
                } else {
                    "its stack is removed"
                };
                verdict.refusals.push(format!("{resource} would be lost: {how}"));
                verdict.lost.push(resource);
            }
            wanted if wanted["Type"] != resource.kind() => verdict.refusals.push(format!(
                "{resource} would become an {}; rename what takes its ID",
                shown(&wanted["Type"])
            )),
            wanted => verdict.refusals.extend(property_faults(&resource, wanted, resolvers)),
        }
    }
    verdict
}
