//! The updates that lead from the deployed stacks to the rendered ones. A plan has updates only if the guard
//! accepts it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::Loaded;
use crate::changes::{self, Action, Change};
use crate::guard::{self, is_named, may_be_left};
use crate::hints::hints;
use crate::kinds::{GROUP, INGRESS, NAT, replacement_properties};
use crate::render::Release;
use crate::resolve::Resolver;
use crate::template::{entries, exceeded_limit, retain};
use crate::tree::{ROOT, Resource, Tree, title};

pub struct Updates {
    /// The deployed templates with `Retain` added. This is a separate update because `Retain` protects a
    /// removed resource only if it was deployed before the removal.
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
    /// The resources that are retained and no longer managed.
    pub left: Vec<String>,
    /// The exports that the new layout lacks, which are kept as literal values.
    pub kept: Vec<String>,
    pub outcome: Result<Updates, Refusal>,
}

/// Adds deployed exports to `release`, because AWS fails an update that drops an export in use. Returns the
/// names of the exports that were kept.
fn keep_exports(
    release: &mut Release,
    deployed: &Tree,
    [old, new]: [&Resolver; 2],
    unused: &BTreeSet<String>,
    refusals: &mut Vec<String>,
) -> Vec<String> {
    let mut kept = Vec::new();
    let children = release.children.iter_mut().map(|(id, template)| (id.as_str(), template));
    for (id, template) in children.chain([(ROOT, &mut release.root)]) {
        let (Some(stack), new_exports) = (deployed.stacks.get(id), new.exports(id)) else { continue };
        let shown = title(id);
        for (key, name) in old.exports(id) {
            let existing = &stack.template["Outputs"][key];
            // A tree read from a folder has no output values, but only `apply` needs them.
            let value = if stack.name.is_some() {
                stack.outputs.get(key).map(|value| json!(value))
            } else {
                Some(existing["Value"].clone())
            };
            match (name, value) {
                (_, None) if !existing["Condition"].is_null() => {}
                (Ok(name), _)
                    if unused.contains(&name)
                        || new_exports.iter().any(|(_, export)| export.as_ref() == Ok(&name)) => {}
                (Ok(name), Some(value)) if template["Outputs"][key].is_null() => {
                    let export =
                        if stack.name.is_some() { json!({"Name": name}) } else { existing["Export"].clone() };
                    template["Outputs"][key] = json!({"Value": value, "Export": export});
                    kept.push(name);
                }
                _ => refusals.push(format!(
                    "the export of {shown}/{key} may be in use, and cannot be resolved and kept; \
                     remove it from that stack first"
                )),
            }
        }
        refusals.extend(
            exceeded_limit(template)
                .map(|excess| format!("with its old exports, {shown} would have {excess}")),
        );
    }
    kept
}

/// Gives each existing ingress rule its deployed logical ID. CloudFormation creates resources before it
/// deletes any, and EC2 rejects a duplicate rule, so a new ID would fail the update.
fn keep_rules(release: &mut Release, deployed: &Tree, [old, new]: [&Resolver; 2]) {
    let resolve_rule = |resolver: &Resolver, stack: &str, id: &str| {
        replacement_properties(INGRESS)
            .iter()
            .map(|name| resolver.property(stack, id, name).ok())
            .collect::<Option<Vec<_>>>()
    };
    for existing in deployed.resources().filter(|resource| resource.kind() == INGRESS) {
        let Some(resources) =
            release.children.get_mut(existing.stack).map(|template| &mut template["Resources"])
        else {
            continue;
        };
        let Some(rule) =
            resolve_rule(old, existing.stack, existing.id).filter(|_| resources[existing.id].is_null())
        else {
            continue;
        };
        let is_same_rule = |(id, definition): &(&String, &Value)| {
            definition["Type"] == INGRESS
                && id.starts_with("Allow")
                && resolve_rule(new, existing.stack, id).as_ref() == Some(&rule)
        };
        let duplicate = entries(resources).find(is_same_rule).map(|(id, _)| id.clone());
        if let Some(definition) = duplicate.and_then(|id| resources.as_object_mut()?.remove(&id)) {
            resources[existing.id] = definition;
        }
    }
}

/// Returns the deployed templates with `Retain` set on `left`, or `None` if it is already set. Every child is
/// included, because AWS fetches each child's URL again and the file there may differ from what is deployed.
fn with_retain(deployed: &Tree, left: &[Resource]) -> Option<Release> {
    let children = deployed.children().into_iter().map(|id| (id.clone(), deployed.template(&id).clone()));
    let mut release = Release { root: deployed.template(ROOT).clone(), children: children.collect() };
    for resource in left.iter().filter(|resource| !resource.is_retained()) {
        let template = if resource.stack == ROOT {
            &mut release.root
        } else {
            release.children.get_mut(resource.stack)?
        };
        retain(&mut template["Resources"][resource.id]);
    }
    left.iter().any(|resource| !resource.is_retained()).then_some(release)
}

fn warnings(deployed: &Tree, wanted: &Tree, changes: &[Change], [old, new]: [&Resolver; 2]) -> Vec<String> {
    let mut warnings = Vec::new();
    for Change { stack, id, kind, .. } in
        changes.iter().filter(|change| matches!(change.action, Action::Replace | Action::Remove))
    {
        match kind.as_str() {
            NAT => warnings.push(format!(
                "the NAT gateway {stack}/{id} is replaced or removed, which cuts the connections \
                 through it"
            )),
            GROUP => warnings.push(format!(
                "the security group {stack}/{id} is replaced or removed, and a database or another \
                 group may name it"
            )),
            _ => {}
        }
    }
    let adds_route_to_existing_table = |change: &&Change| {
        let subnet = change.id.split("RouteTo").next().unwrap_or_default();
        change.action == Action::Add
            && change.kind == "AWS::EC2::Route"
            && deployed.definition(&change.stack, &format!("{subnet}RouteTable")).is_object()
    };
    for change in changes.iter().filter(adds_route_to_existing_table) {
        warnings.push(format!(
            "{}/{} goes into a route table that exists, and AWS fails the update if that has a default route",
            change.stack, change.id
        ));
    }
    for stack in deployed.stacks.keys().filter(|id| !wanted.stacks.contains_key(*id)) {
        let is_wanted = |name: &String| {
            wanted
                .stacks
                .keys()
                .any(|id| new.exports(id).iter().any(|(_, export)| export.as_ref() == Ok(name)))
        };
        if let Some(name) =
            old.exports(stack).into_iter().filter_map(|(_, export)| export.ok()).find(is_wanted)
        {
            warnings.push(format!(
                "the export {name} cannot move from {stack} to another stack, so AWS will fail the \
                 update; keep that stack's name"
            ));
        }
    }
    if deployed.stacks.contains_key(ROOT) && deployed.record().is_null() {
        warnings.push(
            "this keeps the network and makes a new, empty cluster: the old machines are deleted, and \
             workloads must be deployed again. Give the API a new dnsName, as the old record stays \
             until the end"
                .into(),
        );
    }
    warnings
}

/// Plans the update of `deployed`. `leave` names the volumes to retain and stop managing, and `unused` names
/// the exports that nothing imports.
pub fn plan(loaded: &Loaded, deployed: &Tree, leave: &[String], unused: &BTreeSet<String>) -> Plan {
    let store = &loaded.cluster.store;
    let mut last = loaded.rendered.release.clone();
    let mut refusals = Vec::new();
    let old = Resolver::new(deployed, deployed, &store.region);
    let rendered = Tree::of(&last);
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
        .filter(|change| verdict.left.iter().any(|left| left.stack == change.stack && left.id == change.id))
    {
        change.action = Action::Leave;
    }
    let mut warnings =
        if refusals.is_empty() { warnings(deployed, &wanted, &changes, [&old, &new]) } else { Vec::new() };
    for name in leave.iter().filter(|name| !verdict.left.iter().any(|resource| is_named(resource, name))) {
        let why = match deployed.resources().find(|resource| is_named(resource, name)) {
            Some(resource) if may_be_left(&resource) => "the new layout still has it",
            Some(_) => "only a volume can be left behind",
            None => "the stacks have no such resource",
        };
        warnings.push(format!("--leave-behind {name} has no effect: {why}"));
    }
    let mut first = with_retain(deployed, &verdict.left);
    if let Some(release) = &mut first {
        release.link(store);
    }
    let outcome = if refusals.is_empty() {
        Ok(Updates { first, last })
    } else {
        Err(Refusal { reasons: refusals, hints: hints(&loaded.cluster, &verdict.lost, &wanted) })
    };
    Plan { changes, warnings, left: verdict.left.iter().map(Resource::to_string).collect(), kept, outcome }
}
