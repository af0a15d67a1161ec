//! `destroy`.

use anyhow::Result;
use pleach_stacks::config::Cluster;
use pleach_stacks::guard::{blocking_reasons, is_guarded};
use pleach_stacks::names;
use pleach_stacks::tree::{Resource, Tree};

use crate::Exit;
use crate::aws::{Aws, Summary};
use crate::console::{Consent, print_line, print_stderr, warn};

async fn blockers(aws: &Aws, cluster: &Cluster, root: &Summary, tree: &Tree) -> Vec<String> {
    let mut found = blocking_reasons(tree);
    let at_risk = tree.resources().filter(|resource| is_guarded(resource) && !resource.is_retained());
    found.extend(at_risk.map(|resource| {
        format!("{resource} has no Retain, and would be deleted; take the stack over with `apply` first")
    }));
    if root.is_protected {
        found.push(format!("{} has termination protection; turn that off first", root.name));
    }
    for export in tree.exports(&cluster.store.region) {
        let Ok(stacks) = aws
            .importers(&export)
            .await
            .inspect_err(|error| warn(format!("{error:#}. AWS stops at an export that another stack uses")))
        else {
            break;
        };
        let others = stacks
            .into_iter()
            .filter(|name| tree.stacks.values().all(|stack| stack.name.as_ref() != Some(name)));
        found.extend(others.map(|importer| {
            format!("the stack {importer} imports {export}; have it name the value itself, or delete it")
        }));
    }
    found
}

fn print_list(heading: &str, lines: impl Iterator<Item = String>) {
    print_line(heading);
    for line in lines {
        print_line(format!("  {line}"));
    }
}

pub async fn run(aws: &Aws, cluster: &Cluster, consent: Consent) -> Result<Exit> {
    let Some(root) = aws.find_settled(&cluster.name).await? else {
        print_line(format!(
            "There is no stack {} in {}, so there is nothing to destroy.",
            cluster.name, cluster.store.region
        ));
        return Ok(Exit::Done);
    };
    let tree = aws.tree(Some(&root)).await;
    let (left, deleted): (Vec<_>, Vec<_>) =
        tree.resources().filter(|resource| resource.physical.is_some()).partition(Resource::is_retained);
    let secrets = names::KEYS
        .into_iter()
        .chain([names::JOIN])
        .map(|name| format!("the secret {}", names::secret(&cluster.name, name)));
    let files = format!("the files in s3://{}/{}/", cluster.store.bucket, cluster.store.prefix);
    print_list(
        "To be deleted:",
        deleted.iter().map(|resource| format!("{} ({})", resource.path(), resource.kind())),
    );
    print_list(
        "To be left, for you to delete:",
        left.iter().map(Resource::to_string).chain(secrets).chain([files]),
    );
    let blockers = blockers(aws, cluster, &root, &tree).await;
    if !blockers.is_empty() {
        print_stderr("Blocked, and nothing was deleted:");
        for blocker in &blockers {
            print_stderr(format!("  {blocker}"));
        }
        return Ok(Exit::Refused);
    }
    consent.require(&format!(
        "Destroy {} in {}, with all that runs in it?",
        cluster.name, cluster.store.region
    ))?;
    let current = aws.tree(aws.find_settled(&cluster.name).await?.as_ref()).await;
    anyhow::ensure!(
        current == tree,
        "the stacks have changed since they were listed, so nothing was deleted; run this again"
    );
    aws.follow(aws.delete(&root, cluster.role.clone()).await?).await?.require_success()?;
    print_line(format!("Destroyed {}.", cluster.name));
    Ok(Exit::Done)
}
