//! What to write so that a refused update keeps what it would lose.

use crate::config::{Cluster, OVERRIDES, scalar};
use crate::guard::{SUBNET, VPC, may_be_left};
use crate::names::{stack_id, stack_name, subnet_name};
use crate::tree::{Resource, Tree};

/// The three stacks' names, if others would keep more.
fn better_names(cluster: &Cluster, lost: &[Resource], new: &Tree) -> Option<[String; 3]> {
    let mut names = cluster.stacks.clone().map(|it| it.name);
    let mut is_pinned = [false; 3];
    for role in [0, 1] {
        let has = |it: &&Resource| {
            new.definition(&cluster.stacks[role].id, it.id)["Type"] == it.kind()
                || (role == 0 && it.kind() == VPC && cluster.network.vpc.is_none())
        };
        if let Some(name) = lost.iter().find(has).and_then(|it| stack_name(it.stack)) {
            (names[role], is_pinned[role]) = (name, true);
        }
    }
    for role in (0..3).filter(|it| !is_pinned[*it]) {
        let others = names
            .iter()
            .enumerate()
            .filter(|it| it.0 != role)
            .map(|it| it.1)
            .chain(cluster.pools.iter().map(|it| &it.named.name));
        let taken = Vec::from_iter(others.map(|it| stack_id(it).to_lowercase()));
        let stem = ["network", "etcd", "masters"][role];
        let mut candidates =
            [names[role].clone(), stem.into()].into_iter().chain((2..).map(|it| format!("{stem}{it}")));
        names[role] = candidates.find(|it| !taken.contains(&stack_id(it).to_lowercase()))?;
    }
    is_pinned.contains(&true).then_some(names)
}

pub fn hints(cluster: &Cluster, lost: &[Resource], new: &Tree) -> Vec<String> {
    let mut hints = Vec::new();
    if let Some(names) = better_names(cluster, lost, new) {
        let set = OVERRIDES.iter().zip(&names).filter(|([_, default], name)| default != name);
        hints.push(match String::from_iter(set.map(|([key, _], name)| format!("\n    {key}: {}", scalar(name)))) {
            none if none.is_empty() => "To keep them, remove cloudformation.stackNameOverrides.".into(),
            lines => format!("To keep them, have these lines in the file:\n\ncloudformation:\n  stackNameOverrides:{lines}"),
        });
    }
    let is_elsewhere =
        |it: &Resource| cluster.stacks[..2].iter().any(|stack| new.definition(&stack.id, it.id).is_object());
    for resource in lost.iter().filter(|it| !is_elsewhere(it)) {
        if let Some(name) = subnet_name(resource.id).filter(|_| resource.kind() == SUBNET) {
            hints.push(format!(
                "To keep {}, list it under subnets with `name: {}`.",
                resource.id,
                scalar(&name)
            ));
        } else if may_be_left(resource) && !resource.id.starts_with("Member") {
            hints.push(format!("To retain {0} and stop managing it, pass --leave-behind {0}. The new cluster will not have its data.", resource.id));
        }
    }
    hints
}
