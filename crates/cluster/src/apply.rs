//! `apply`. It keeps no state of its own: each step is worked out from what is deployed, so it can be run again.

use anyhow::{Context, Result, ensure};
use clap::Args;
use pleach_stacks::Loaded;
use pleach_stacks::render::Release;
use pleach_stacks::tree::Tree;

use crate::aws::{Aws, Deployment, Summary};
use crate::console::{Consent, say, tell, warn};
use crate::diff::{Leaving, live_plan, show};
use crate::{Exit, status};

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    leaving: Leaving,
    /// End once the last update has begun
    #[arg(long)]
    skip_wait: bool,
    #[command(flatten)]
    consent: Consent,
}

/// The stacks, once no update is under way.
async fn settled(aws: &Aws, name: &str) -> Result<(Option<Summary>, Tree)> {
    let root = aws.find_settled(name).await?;
    root.iter().try_for_each(Summary::require_updatable)?;
    let tree = aws.tree(root.as_ref()).await;
    Ok((root, tree))
}

/// The stacks after an update, which must have replaced nothing that is guarded.
async fn intact(aws: &Aws, name: &str, before: &Tree) -> Result<Tree> {
    let after = settled(aws, name).await?.1;
    let exchanged = pleach_stacks::guard::replaced_resources(before, &after);
    ensure!(
        exchanged.is_empty(),
        "the update replaced what its templates keep, so no further one was made: {}. Look for the old ones before you go on",
        exchanged.join(", ")
    );
    Ok(after)
}

enum Step<'a> {
    Retain,
    /// With the secrets that are yet to be made.
    Layout {
        secrets: &'a [&'a str],
        waits: bool,
    },
}

/// What the guard has judged must be what the update replaces, however long the user and the uploads took.
async fn deploy(aws: &Aws, loaded: &Loaded, judged: &Tree, release: &Release, step: Step<'_>) -> Result<()> {
    let (is_last, waits, secrets) = match step {
        Step::Retain => (false, true, &[][..]),
        Step::Layout { secrets, waits } => (true, waits, secrets),
    };
    let cluster = &loaded.cluster;
    let (children, template) = release.uploads(&cluster.store);
    let bundles = loaded.rendered.boots.iter().map(|it| &it.bundle).filter(|_| is_last);
    for upload in bundles.chain(&children).chain([&template]) {
        aws.upload(&cluster.store.bucket, upload).await?;
    }
    let (root, now) = settled(aws, &cluster.name).await?;
    ensure!(
        now == *judged,
        "the stacks have changed since the diff was made, so they were not updated; run this again"
    );
    aws.create_secrets(cluster, secrets).await?;
    let mut tags = root.as_ref().map(|it| it.tags.clone()).unwrap_or_default();
    if is_last {
        tags.retain(|key, _| !judged.tag_keys().contains(&key.as_str()));
        tags.extend(cluster.tags.clone());
    }
    let parameters =
        release.root["Parameters"].as_object().into_iter().flatten().map(|it| it.0.clone()).collect();
    let deployment = Deployment {
        name: &cluster.name,
        url: cluster.store.url(&template.key),
        role: cluster.role.clone(),
        tags,
        parameters,
    };
    match aws.deploy(root.as_ref(), deployment).await? {
        Some(operation) if waits => aws.follow(operation).await?.require_success(),
        _ => Ok(()),
    }
}

pub async fn run(aws: &Aws, loaded: &Loaded, flags: Flags) -> Result<Exit> {
    let (cluster, leave) = (&loaded.cluster, &flags.leaving.leave_behind);
    let (root, mut deployed) = settled(aws, &cluster.name).await?;
    let plan = live_plan(aws, loaded, &deployed, leave).await;
    let exit = show(&plan);
    if matches!(exit, Exit::Done)
        && cluster.role.is_some()
        && root.as_ref().is_some_and(|it| it.role != cluster.role)
    {
        warn(
            "the stack has another role than cloudformation.roleARN, and takes that one with its next change",
        );
    }
    let (Exit::Changes, Ok(mut updates)) = (exit, plan.outcome) else { return Ok(exit) };
    let missing = aws.missing_secrets(cluster, !deployed.record().is_null()).await?;
    flags.consent.require(&format!(
        "{} {} in {}?",
        if root.is_some() { "Update" } else { "Create" },
        cluster.name,
        cluster.store.region
    ))?;

    if let Some(first) = &updates.first {
        tell(format!("Update 1 of 2: retaining {}", plan.left.join(", ")));
        deploy(aws, loaded, &deployed, first, Step::Retain).await?;
        deployed = intact(aws, &cluster.name, &deployed).await?;
        let again =
            live_plan(aws, loaded, &deployed, leave).await.outcome.ok().filter(|it| it.first.is_none());
        updates = again.context("after the first update, the stacks do not show Retain or do not pass the guard, so the second was not made; see `pleach cluster diff`")?;
        tell("Update 2 of 2: the new layout");
    }
    deploy(
        aws,
        loaded,
        &deployed,
        &updates.last,
        Step::Layout { secrets: &missing, waits: !flags.skip_wait },
    )
    .await?;
    if flags.skip_wait {
        say("It has begun. Run `pleach cluster apply` again to follow it.");
        return Ok(Exit::Done);
    }
    let after = pleach_stacks::plan::plan(
        loaded,
        &intact(aws, &cluster.name, &deployed).await?,
        leave,
        &Default::default(),
    );
    if !after.changes.is_empty() {
        warn("AWS reports success, yet the stacks still differ from the file; see `pleach cluster diff`");
    }
    status::run(aws, cluster).await.map(|()| Exit::Done)
}
