//! `destroy`.

use anyhow::Result;
use pleach_stacks::config::Cluster;
use pleach_stacks::guard::{blocking_reasons, is_guarded};
use pleach_stacks::names;
use pleach_stacks::tree::{Resource, Tree};

use crate::Exit;
use crate::aws::{Aws, Summary};
use crate::console::{Consent, say, tell, warn};

async fn blockers(aws: &Aws, cluster: &Cluster, root: &Summary, tree: &Tree) -> Vec<String> {
    let mut found = blocking_reasons(tree);
    let at_risk = tree.resources().filter(|it| is_guarded(it) && !it.is_retained());
    found.extend(at_risk.map(|it| {
        format!("{it} has no Retain, and would be deleted; take the stack over with `apply` first")
    }));
    found.extend(
        root.is_protected.then(|| format!("{} has termination protection; turn that off first", root.name)),
    );
    for export in tree.exports(&cluster.store.region) {
        let Ok(stacks) = aws
            .importers(&export)
            .await
            .inspect_err(|it| warn(format!("{it:#}. AWS stops at an export that another stack uses")))
        else {
            break;
        };
        let others =
            stacks.into_iter().filter(|name| tree.stacks.values().all(|it| it.name.as_ref() != Some(name)));
        found.extend(others.map(|it| {
            format!("the stack {it} imports {export}; have it name the value itself, or delete it")
        }));
    }
    found
}

fn list(heading: &str, lines: impl Iterator<Item = String>) {
    say(heading);
    lines.for_each(|it| say(format!("  {it}")));
}

pub async fn run(aws: &Aws, cluster: &Cluster, consent: Consent) -> Result<Exit> {
    let Some(root) = aws.find_settled(&cluster.name).await? else {
        say(format!(
            "There is no stack {} in {}, so there is nothing to destroy.",
            cluster.name, cluster.store.region
        ));
        return Ok(Exit::Done);
    };
    let tree = aws.tree(Some(&root)).await;
    let (left, deleted): (Vec<_>, Vec<_>) =
        tree.resources().filter(|it| it.physical.is_some()).partition(Resource::is_retained);
    let secrets = names::KEYS
        .into_iter()
        .chain([names::JOIN])
        .map(|it| format!("the secret {}", names::secret(&cluster.name, it)));
    let files = format!("the files in s3://{}/{}/", cluster.store.bucket, cluster.store.prefix);
    list("To be deleted:", deleted.iter().map(|it| format!("{} ({})", it.path(), it.kind())));
    list(
        "To be left, for you to delete:",
        left.iter().map(Resource::to_string).chain(secrets).chain([files]),
    );
    let blockers = blockers(aws, cluster, &root, &tree).await;
    if !blockers.is_empty() {
        tell("Blocked, and nothing was deleted:");
        blockers.iter().for_each(|it| tell(format!("  {it}")));
        return Ok(Exit::Refused);
    }
    consent.require(&format!(
        "Destroy {} in {}, with all that runs in it?",
        cluster.name, cluster.store.region
    ))?;
    let now = aws.tree(aws.find_settled(&cluster.name).await?.as_ref()).await;
    anyhow::ensure!(
        now == tree,
        "the stacks have changed since they were listed, so nothing was deleted; run this again"
    );
    aws.follow(aws.delete(&root, cluster.role.clone()).await?).await?.require_success()?;
    say(format!("Destroyed {}.", cluster.name));
    Ok(Exit::Done)
}
