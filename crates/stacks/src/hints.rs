//! Suggests edits with which a refused update would keep the resources that it loses.

use crate::config::{Cluster, OVERRIDES, scalar};
use crate::guard::may_be_left;
use crate::kinds::{SUBNET, VPC};
use crate::names::{stack_id, stack_name, subnet_name};
use crate::tree::{Resource, Tree};

/// Returns names for the three fixed stacks, if other names would keep more of the lost resources.
fn better_names(cluster: &Cluster, lost: &[Resource], new: &Tree) -> Option<[String; 3]> {
    let mut names = cluster.stacks.clone().map(|stack| stack.name);
    let mut is_pinned = [false; 3];
    for role in [0, 1] {
        let is_in_role = |resource: &&Resource| {
            new.definition(&cluster.stacks[role].id, resource.id)["Type"] == resource.kind()
                || (role == 0 && resource.kind() == VPC && cluster.network.vpc.is_none())
        };
        if let Some(name) = lost.iter().find(is_in_role).and_then(|resource| stack_name(resource.stack)) {
            (names[role], is_pinned[role]) = (name, true);
        }
    }
    for role in (0..3).filter(|role| !is_pinned[*role]) {
        let others = names
            .iter()
            .enumerate()
            .filter(|(index, _)| *index != role)
            .map(|(_, name)| name)
            .chain(cluster.pools.iter().map(|pool| &pool.named.name));
        let taken = Vec::from_iter(others.map(|name| stack_id(name).to_lowercase()));
        let stem = ["network", "etcd", "masters"][role];
        let mut candidates = [names[role].clone(), stem.into()]
            .into_iter()
            .chain((2..).map(|number| format!("{stem}{number}")));
        names[role] = candidates.find(|name| !taken.contains(&stack_id(name).to_lowercase()))?;
    }
    is_pinned.contains(&true).then_some(names)
}

pub fn hints(cluster: &Cluster, lost: &[Resource], new: &Tree) -> Vec<String> {
    let mut hints = Vec::new();
    if let Some(names) = better_names(cluster, lost, new) {
        let set = OVERRIDES.iter().zip(&names).filter(|([_, default], name)| default != name);
        hints.push(
            match String::from_iter(set.map(|([key, _], name)| format!("\n    {key}: {}", scalar(name)))) {
                none if none.is_empty() => "To keep them, remove cloudformation.stackNameOverrides.".into(),
                lines => format!(
                    "To keep them, have these lines in the file:\n\ncloudformation:\n  \
                 stackNameOverrides:{lines}"
                ),
            },
        );
    }
    let is_elsewhere = |resource: &Resource| {
        cluster.stacks[..2].iter().any(|stack| new.definition(&stack.id, resource.id).is_object())
    };
    for resource in lost.iter().filter(|resource| !is_elsewhere(resource)) {
        if let Some(name) = subnet_name(resource.id).filter(|_| resource.kind() == SUBNET) {
            hints.push(format!(
                "To keep {}, list it under subnets with `name: {}`.",
                resource.id,
                scalar(&name)
            ));
        } else if may_be_left(resource) && !resource.id.starts_with("Member") {
            hints.push(format!(
                "To retain {0} and stop managing it, pass --leave-behind {0}. The new cluster will \
                 not have its data.",
                resource.id
            ));
        }
    }
    hints
}
