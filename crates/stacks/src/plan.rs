//! The updates that lead from the deployed stacks to the rendered ones. Only a plan that the guard passes has any.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::Loaded;
use crate::changes::{self, Action, Change, GROUP, INGRESS, NAT, replacing};
use crate::guard::{self, is_named, may_be_left};
use crate::hints::hints;
use crate::render::Release;
use crate::resolve::Resolver;
use crate::template::{entries, excess, retain};
use crate::tree::{ROOT, Resource, Tree, title};

pub struct Updates {
    /// The deployed templates plus `Retain`, which protects a removed resource only if it is deployed beforehand.
    pub first: Option<Release>,
    pub last: Release,
}

pub struct Refusal {
    pub reasons: Vec<String>,
    pub hints: Vec<String>,
}

pub struct Plan {
    pub changes: Vec<Change>,
    pub warnings: Vec<String>,
    /// What is retained and no longer managed.
    pub left: Vec<String>,
    /// The exports that the new layout lacks, and that stay as literals.
    pub kept: Vec<String>,
    pub outcome: Result<Updates, Refusal>,
}

/// AWS fails an update that drops an export in use. Gives the names of those that are kept.
fn keep_exports(
    release: &mut Release,
    deployed: &Tree,
    [old, new]: [&Resolver; 2],
    unused: &BTreeSet<String>,
    refusals: &mut Vec<String>,
) -> Vec<String> {
    let mut kept = Vec::new();
    let children = release.children.iter_mut().map(|(id, it)| (id.as_str(), it));
    for (id, template) in children.chain([(ROOT, &mut release.root)]) {
        let (Some(stack), own) = (deployed.stacks.get(id), new.exports(id)) else { continue };
        let shown = title(id);
        for (key, name) in old.exports(id) {
            let had = &stack.template["Outputs"][key];
            // A folder does not have the value, which only an apply needs.
            let value = if stack.name.is_some() {
                stack.outputs.get(key).map(|it| json!(it))
            } else {
                Some(had["Value"].clone())
            };
            match (name, value) {
                (_, None) if !had["Condition"].is_null() => {}
                (Ok(name), _) if unused.contains(&name) || own.iter().any(|it| it.1.as_ref() == Ok(&name)) => {}
                (Ok(name), Some(value)) if template["Outputs"][key].is_null() => {
                    let spelled = if stack.name.is_some() { json!({"Name": name}) } else { had["Export"].clone() };
                    template["Outputs"][key] = json!({"Value": value, "Export": spelled});
                    kept.push(name);
                }
                _ => refusals.push(format!("the export of {shown}/{key} may be in use, and cannot be resolved and kept; remove it from that stack first")),
            }
        }
        refusals.extend(excess(template).map(|it| format!("with its old exports, {shown} would have {it}")));
    }
    kept
}

/// CloudFormation adds before it removes, and EC2 refuses a rule that a group has. So one that exists keeps its ID.
fn keep_rules(release: &mut Release, deployed: &Tree, [old, new]: [&Resolver; 2]) {
    let meaning = |resolver: &Resolver, stack: &str, id: &str| {
        replacing(INGRESS).iter().map(|it| resolver.property(stack, id, it).ok()).collect::<Option<Vec<_>>>()
    };
    for had in deployed.resources().filter(|it| it.kind() == INGRESS) {
        let Some(resources) = release.children.get_mut(had.stack).map(|it| &mut it["Resources"]) else {
            continue;
        };
        let Some(rule) = meaning(old, had.stack, had.id).filter(|_| resources[had.id].is_null()) else {
            continue;
        };
        let is_twin = |(id, it): &(&String, &Value)| {
            it["Type"] == INGRESS
                && id.starts_with("Allow")
                && meaning(new, had.stack, id).as_ref() == Some(&rule)
        };
        let twin = entries(resources).find(is_twin).map(|it| it.0.clone());
        if let Some(definition) = twin.and_then(|id| resources.as_object_mut()?.remove(&id)) {
            resources[had.id] = definition;
        }
    }
}

/// AWS reads every child's URL again, and the file there need not be what is deployed. So each gets a copy of that.
fn retaining(deployed: &Tree, left: &[Resource]) -> Option<Release> {
    let children = deployed.children().into_iter().map(|id| (id.clone(), deployed.template(&id).clone()));
    let mut release = Release { root: deployed.template(ROOT).clone(), children: children.collect() };
    for resource in left.iter().filter(|it| !it.is_retained()) {
        let template = if resource.stack == ROOT {
            &mut release.root
        } else {
            release.children.get_mut(resource.stack)?
        };
        retain(&mut template["Resources"][resource.id]);
    }
    left.iter().any(|it| !it.is_retained()).then_some(release)
}

fn warnings(deployed: &Tree, wanted: &Tree, changes: &[Change], [old, new]: [&Resolver; 2]) -> Vec<String> {
    let mut warnings = Vec::new();
    for Change { stack, id, kind, .. } in
        changes.iter().filter(|it| matches!(it.action, Action::Replace | Action::Remove))
    {
        match kind.as_str() {
            NAT => warnings.push(format!("the NAT gateway {stack}/{id} is replaced or removed, which cuts the connections through it")),
            GROUP => warnings.push(format!("the security group {stack}/{id} is replaced or removed, and a database or another group may name it")),
            _ => {}
        }
    }
    for it in changes.iter().filter(|it| {
        it.action == Action::Add
            && it.kind == "AWS::EC2::Route"
            && deployed
                .definition(
                    &it.stack,
                    &format!("{}RouteTable", it.id.split("RouteTo").next().unwrap_or_default()),
                )
                .is_object()
    }) {
        warnings.push(format!(
            "{}/{} goes into a route table that exists, and AWS fails the update if that has a default route",
            it.stack, it.id
        ));
    }
    for stack in deployed.stacks.keys().filter(|it| !wanted.stacks.contains_key(*it)) {
        let is_wanted = |name: &String| {
            wanted.stacks.keys().any(|it| new.exports(it).iter().any(|it| it.1.as_ref() == Ok(name)))
        };
        if let Some(name) = old.exports(stack).into_iter().filter_map(|it| it.1.ok()).find(is_wanted) {
            warnings.push(format!("the export {name} cannot move from {stack} to another stack, so AWS will fail the update; keep that stack's name"));
        }
    }
    if deployed.stacks.contains_key(ROOT) && deployed.record().is_null() {
        warnings.push("this keeps the network and makes a new, empty cluster: the old machines are deleted, and workloads must be deployed again. Give the API a new dnsName, as the old record stays until the end".into());
    }
    warnings
}

/// `leave` names the volumes to retain and stop managing, and `unused` the exports that nothing imports.
pub fn plan(loaded: &Loaded, deployed: &Tree, leave: &[String], unused: &BTreeSet<String>) -> Plan {
    let (store, mut last, mut refusals) =
        (&loaded.cluster.store, loaded.rendered.release.clone(), Vec::new());
    let (old, rendered) = (Resolver::new(deployed, deployed, &store.region), Tree::of(&last));
    let as_rendered = Resolver::new(&rendered, deployed, &store.region);
    let kept = keep_exports(&mut last, deployed, [&old, &as_rendered], unused, &mut refusals);
    keep_rules(&mut last, deployed, [&old, &as_rendered]);
    last.link(store);

    let wanted = Tree::of(&last);
    let new = Resolver::new(&wanted, deployed, &store.region);
    let verdict = guard::judge(deployed, &wanted, [&old, &new], leave);
    refusals.splice(..0, verdict.refusals);
    let mut changes = if deployed.unread.is_empty() {
        changes::between([deployed, &wanted], [&old, &new])
    } else {
        Vec::new()
    };
    for change in changes
        .iter_mut()
        .filter(|it| verdict.left.iter().any(|left| left.stack == it.stack && left.id == it.id))
    {
        change.action = Action::Leave;
    }
    let mut warnings =
        if refusals.is_empty() { warnings(deployed, &wanted, &changes, [&old, &new]) } else { Vec::new() };
    for name in leave.iter().filter(|name| !verdict.left.iter().any(|it| is_named(it, name))) {
        let why = match deployed.resources().find(|it| is_named(it, name)) {
            Some(it) if may_be_left(&it) => "the new layout still has it",
            Some(_) => "only a volume can be left behind",
            None => "the stacks have no such resource",
        };
        warnings.push(format!("--leave-behind {name} has no effect: {why}"));
    }
    let mut first = retaining(deployed, &verdict.left);
    first.iter_mut().for_each(|it| it.link(store));
    let outcome = match refusals.is_empty() {
        true => Ok(Updates { first, last }),
        false => Err(Refusal { reasons: refusals, hints: hints(&loaded.cluster, &verdict.lost, &wanted) }),
    };
    Plan { changes, warnings, left: verdict.left.iter().map(Resource::to_string).collect(), kept, outcome }
}
