//! What an update adds, changes, replaces and removes. Values are never shown, because a deployed template
//! may contain a secret.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::kinds::replacement_properties;
use crate::resolve::Resolver;
use crate::template::{RETAIN, STACK, entries};
use crate::tree::{ROOT, Tree, title};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Add,
    Change,
    Replace,
    Remove,
    /// The resource is removed from the stack, but not deleted.
    Leave,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub stack: String,
    pub id: String,
    /// The resource type, or empty for a template section other than `Resources`.
    pub kind: String,
    pub action: Action,
    pub detail: String,
}

fn keys(both: [&Value; 2]) -> BTreeSet<&str> {
    both.into_iter().flat_map(entries).map(|(key, _)| key.as_str()).collect()
}

fn differing(both: [&Value; 2]) -> Vec<&str> {
    keys(both).into_iter().filter(|key| both[0][key] != both[1][key]).collect()
}

fn resource_change(
    trees: [&Tree; 2],
    resolvers: [&Resolver; 2],
    stack: &str,
    id: &str,
) -> Option<(Action, String)> {
    let [deployed, wanted] = trees.map(|tree| tree.definition(stack, id));
    let kind = wanted["Type"].as_str().unwrap_or_default();
    match (deployed, wanted) {
        (Value::Null, _) => return Some((Action::Add, String::new())),
        (_, Value::Null) => {
            return Some((
                if deployed["DeletionPolicy"] == RETAIN { Action::Leave } else { Action::Remove },
                String::new(),
            ));
        }
        _ if deployed["Type"] != kind => return Some((Action::Replace, "Type".into())),
        _ => {}
    }
    let mut changed = differing([&deployed["Properties"], &wanted["Properties"]]);
    let resolves_differently = |name: &&str| {
        let values = resolvers.map(|resolver| resolver.property(stack, id, name));
        !matches!(values, [Ok(old), Ok(new)] if old == new)
    };
    let causes = Vec::from_iter(
        replacement_properties(kind)
            .iter()
            .copied()
            .filter(|name| changed.contains(name))
            .filter(resolves_differently),
    );
    if !causes.is_empty() {
        return Some((Action::Replace, causes.join(", ")));
    }
    // A changed child template is reported through its own resources, so its new URL adds nothing.
    changed.retain(|name| {
        !(kind == STACK && *name == "TemplateURL" && trees[0].template(id) != trees[1].template(id))
    });
    let replaces_machines = changed.contains(&"LaunchTemplateData") || changed.contains(&"VPCZoneIdentifier");
    changed.extend(differing([deployed, wanted]).into_iter().filter(|name| *name != "Properties"));
    (!changed.is_empty()).then(|| {
        (
            Action::Change,
            changed.join(", ")
                + if replaces_machines { "; its machines are replaced, one at a time" } else { "" },
        )
    })
}

pub(crate) fn between(trees: [&Tree; 2], resolvers: [&Resolver; 2]) -> Vec<Change> {
    let mut changes = Vec::new();
    for stack in BTreeSet::from_iter(trees.iter().flat_map(|tree| tree.stacks.keys())) {
        let templates = trees.map(|tree| tree.template(stack));
        let mut add_change = |id: &str, kind: &str, (action, detail)| {
            changes.push(Change { stack: stack.clone(), id: id.into(), kind: kind.into(), action, detail })
        };
        for id in keys(templates.map(|template| &template["Resources"])) {
            let kind = trees
                .iter()
                .rev()
                .find_map(|tree| tree.definition(stack, id)["Type"].as_str())
                .unwrap_or_default();
            if let Some(change) = resource_change(trees, resolvers, stack, id) {
                add_change(id, kind, change);
            }
        }
        let in_both_trees = templates.iter().all(|template| template.is_object());
        for section in
            differing(templates).into_iter().filter(|section| *section != "Resources" && in_both_trees)
        {
            let parts = differing(templates.map(|template| &template[section]));
            add_change(section, "", (Action::Change, pleach_core::names::abridge(&parts, 6)));
        }
    }
    changes
}

pub fn to_text(changes: &[Change]) -> String {
    let mut text = String::new();
    for group in changes.chunk_by(|one, other| one.stack == other.stack) {
        text += &format!(
            "{}{}\n",
            if group[0].stack == ROOT { "The " } else { "Stack " },
            title(&group[0].stack)
        );
        for Change { id, kind, action, detail, .. } in group {
            let verb = ["+ add", "~ change", "! replace", "- remove", "- leave"][*action as usize];
            let kind = if kind.is_empty() { String::new() } else { format!(" ({kind})") };
            text += &format!("  {verb:9} {id}{kind}{}{detail}\n", if detail.is_empty() { "" } else { ": " });
        }
    }
    let count = |action| changes.iter().filter(|change| change.action == action).count();
    let [added, changed, replaced, removed, left] =
        [Action::Add, Action::Change, Action::Replace, Action::Remove, Action::Leave].map(count);
    text + &format!(
        "{added} added, {changed} changed, {replaced} replaced, {removed} removed, {left} left behind.\n"
    )
}
