//! `pleach offboard`. It can be run again after an interruption.

mod survey;

use std::path::{Path as FilePath, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use futures::{StreamExt, TryStreamExt, stream};
use pleach_client::{Client, Connection, Path};
use pleach_core::forest::Forest;
use pleach_core::kind::{self, Kind};
use pleach_core::model::{Anchor, AnchorState, Hierarchy, Meta, Namespace};
use pleach_core::names::{self, abridge};
use pleach_core::sanitize::sanitize;
use serde_json::json;
use tokio::time::{Instant, sleep};

use self::survey::{Contents, Member, Survey};
use super::ask::{Consent, count, typed};
use super::backup::{file, portable, portable_namespace};
use super::objects::name;
use super::sight::{AT_ONCE, may};
use crate::flags::{ConnectionFlags, duration, namespace};
use crate::output::{Format, documents, remark, render, try_print};

#[derive(Args)]
pub struct Flags {
    /// The top of the subtree
    #[arg(value_name = "NAMESPACE", value_parser = namespace)]
    name: String,
    /// First save the manifests to this file, Secrets included; no volume's data is saved
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    /// With --yes, go ahead even if the export lacks something that you may not read
    #[arg(long, requires = "export")]
    allow_partial: bool,
    #[command(flatten)]
    consent: Consent,
    /// How long to wait for each level to go
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    timeout: Duration,
    /// Print data in place of text
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    connection: ConnectionFlags,
}

fn describe(survey: &Survey, derived: usize) -> String {
    let members = Vec::from_iter(survey.namespaces.iter().map(|it| &it.name));
    let mut text = format!("Deletes {}: {}\n", count(members.len(), "namespace"), abridge(&members, 50));
    let mut section = |title: &str, lines: Vec<String>| {
        let lines = String::from_iter(lines.iter().map(|it| format!("    {}\n", sanitize(it))));
        text.extend((!lines.is_empty()).then(|| format!("{title}\n{lines}")));
    };
    let volumes = survey.volumes.iter().map(|it| {
        let fate = match it.fate.as_str() {
            "Delete" => format!("its volume {} and THE DATA ARE DELETED", it.volume),
            "Retain" => format!("its volume {} is retained", it.volume),
            "Unbound" => "it has no volume".into(),
            _ => format!("its volume {} and THE DATA MAY BE DELETED", it.volume),
        };
        format!("{} ({}): {fate}", it.claim, it.size)
    });
    section("! Volumes", volumes.collect());
    let address = |all: &[String]| if all.is_empty() { "no address yet".into() } else { all.join(", ") };
    section(
        "! Load balancers and their addresses",
        survey
            .load_balancers
            .iter()
            .map(|it| format!("{} {}: {}", it.kind, it.name, address(&it.addresses)))
            .collect(),
    );
    let orphans = survey
        .namespaces
        .iter()
        .flat_map(|parent| parent.orphans.iter().map(|it| format!("{it}, below {}", parent.name)));
    section(
        "! Full children, which stay as orphans and keep their copies until they get a parent",
        orphans.collect(),
    );
    let objects =
        survey.objects.iter().map(|(kind, all)| format!("{kind} ({}): {}", all.len(), abridge(all, 8)));
    section(
        "  Objects",
        objects
            .chain(
                (derived > 0).then(|| format!("and {derived} that are copies, or that a controller makes")),
            )
            .collect(),
    );
    section("! Not read, so this is partial", survey.partial.clone());
    text
}

/// In an order that `kubectl apply` can follow.
fn export(path: &FilePath, contents: &Contents) -> Result<()> {
    // A second run finds less, and must not put that in the place of all.
    ensure!(
        !path.is_file(),
        "{} exists, so nothing was deleted; name another file, or drop --export",
        path.display()
    );
    let mut forest = Forest::default();
    contents.namespaces.iter().for_each(|it| forest.set_namespace(&name(it).into(), Some(Namespace::of(it))));
    let mut objects = Vec::from_iter(&contents.objects);
    let rank = |kind: &Kind| {
        [&*kind::ANCHORS, &kind::HIERARCHIES, &kind::SERVICE_ACCOUNTS, &kind::ROLES]
            .iter()
            .position(|it| *it == kind)
            .unwrap_or(4)
    };
    objects.sort_by_key(|(kind, _)| rank(kind));
    let namespaces = contents.namespaces.iter().map(|it| portable_namespace(&forest, it));
    let all = Vec::from_iter(namespaces.chain(objects.into_iter().map(|(kind, it)| portable(kind, it))));
    file::save(
        path,
        &format!(
            "# Made by `pleach offboard`, for `kubectl apply -f`. Secrets are not encrypted.\n{}",
            documents(&all)?
        ),
    )?;
    remark!("Saved {} to {}, which only you can read.", count(all.len(), "object"), path.display());
    Ok(())
}

/// The object whose deletion takes a namespace away.
fn handle(member: &Member) -> (&'static Kind, &str) {
    member.anchored_in.as_deref().map_or((&kind::NAMESPACES, ""), |parent| (&kind::ANCHORS, parent))
}

async fn require_rights(client: &Client, member: &Member) -> Result<()> {
    let (kind, holder) = handle(member);
    let (name, holder) = (&member.name, if holder.is_empty() { &member.name } else { holder });
    ensure!(
        may(client, "delete", kind, holder, name).await?,
        "you may not delete the {} {name}, so nothing was deleted; ask an admin above it",
        kind.kind
    );
    let needs_consent = member.anchored_in.is_some() && !member.orphans.is_empty();
    ensure!(
        !needs_consent || may(client, "patch", &kind::HIERARCHIES, name, names::HIERARCHY).await?,
        "{name} has full children, and only its admin may orphan them, so nothing was deleted; ask one, or move them first"
    );
    Ok(())
}

/// Its subnamespaces are gone by now.
async fn delete(client: &Client, member: &Member) -> Result<()> {
    let ((kind, holder), name) = (handle(member), &member.name);
    let path = Path::object(kind, Some(holder).filter(|it| !it.is_empty()), name);
    let changed = "since it was shown, so it stays; run this again";
    let namespace = async |name: &str| client.find(&Path::object(&kind::NAMESPACES, None, name)).await;
    let stored = client.find(&path).await?;
    if stored.as_ref().is_some_and(|it| Meta::of(it).deleting) {
        return Ok(());
    }
    let Some(live) = namespace(name).await? else { return Ok(()) };
    ensure!(*Meta::of(&live).uid == *member.uid, "{name} has been replaced {changed}");
    let is_in_place = holder.is_empty() || Namespace::of(&live).subnamespace_of() == Some(holder);
    let Some(stored) = stored.filter(|_| is_in_place) else { bail!("{name} has been moved {changed}") };
    // Where cascading deletion is allowed, nothing else would stop one that nobody has seen from going too.
    for anchor in
        client.list(&Path::of(&kind::ANCHORS, Some(name))).await?.iter().filter(|it| !Meta::of(it).deleting)
    {
        let child = super::objects::name(anchor);
        let is_held = match namespace(child).await {
            Err(error) if error.code() == Some(403) => Anchor::of(anchor).status.is(AnchorState::Ok),
            found => found?.is_some_and(|it| Namespace::of(&it).subnamespace_of() == Some(name)),
        };
        ensure!(!is_held, "{name} has gained the subnamespace {child} {changed}");
        // One with no namespace would be in the way, and one that a move has just made would come to hold its own.
        client.delete(&Path::object(&kind::ANCHORS, Some(name), child), Some(&Meta::of(anchor))).await?;
    }
    let hierarchy = Path::object(&kind::HIERARCHIES, Some(name), names::HIERARCHY);
    let consent = |given: Option<bool>| json!({"spec": {"allowCascadingDeletion": given}});
    let lacks_consent =
        async || anyhow::Ok(!Hierarchy::of(&client.get(&hierarchy).await?).spec.allow_cascading_deletion);
    let consents = member.anchored_in.is_some() && !member.orphans.is_empty() && lacks_consent().await?;
    if consents {
        client.patch(&hierarchy, &consent(Some(true))).await?;
    }
    let deleted = client.delete(&path, Some(&Meta::of(&stored))).await;
    if consents && deleted.as_ref().is_err_and(|error| error.code().is_some_and(|code| code < 500)) {
        client.patch(&hierarchy, &consent(None)).await?;
    }
    Ok(deleted?)
}

async fn await_gone(client: &Client, member: &Member, deadline: Instant) -> Result<()> {
    let (kind, holder) = handle(member);
    loop {
        match client.find(&Path::object(kind, Some(holder).filter(|it| !it.is_empty()), &member.name)).await {
            Ok(Some(stored)) if Meta::of(&stored).deleting => {}
            // The caller's rights have gone with it.
            Err(error) if error.code() != Some(403) => return Err(error.into()),
            _ => {
                remark!("Deleted {}.", member.name);
                return Ok(());
            }
        }
        let name = &member.name;
        ensure!(
            Instant::now() < deadline,
            "{name} is still terminating; `kubectl describe namespace {name}` says why. Then run this again"
        );
        sleep(Duration::from_millis(300)).await;
    }
}

pub async fn run(mut flags: Flags) -> Result<()> {
    let (top, Consent { dry_run, yes }) = (&flags.name, &flags.consent);
    ensure!(flags.output.is_none() || *yes || *dry_run, "with -o nothing is asked; add --yes or --dry-run");
    let client = &Connection::from(flags.connection.clone()).open().await?;
    let (mut survey, mut contents) = survey::take(client, top).await?;
    loop {
        try_print(&render(flags.output, &survey, |it| describe(it, contents.derived))?)?;
        if *dry_run {
            flags.export.iter().try_for_each(|path| export(path, &contents))?;
            remark!("Nothing was deleted, as this is a dry run.");
            return Ok(());
        }
        stream::iter(&survey.namespaces)
            .map(|it| require_rights(client, it))
            .buffered(AT_ONCE)
            .try_collect::<()>()
            .await?;
        if *yes {
            break;
        }
        let silent = "there is no answer, so nothing was deleted; pass --yes to go ahead without asking";
        if flags.export.is_none() {
            let file =
                typed("To export the manifests first, Secrets included, name a file (or press Enter): ")
                    .context(silent)?;
            ensure!(
                file != *top && !["y", "yes", "n", "no"].contains(&file.to_lowercase().as_str()),
                "{file:?} was not meant as a file's name, so nothing was deleted"
            );
            flags.export = Some(file).filter(|it| !it.is_empty()).map(PathBuf::from);
        }
        ensure!(
            typed(&format!("This cannot be undone. Type {top} to delete it all: ")).context(silent)? == *top,
            "that is not {top}, so nothing was deleted"
        );
        let shown = survey;
        (survey, contents) = survey::take(client, top).await?;
        if survey == shown {
            break;
        }
        remark!("The subtree has changed since it was shown. Here it is again.");
    }
    if let Some(path) = &flags.export {
        let is_accepted = survey.partial.is_empty() || !*yes || flags.allow_partial;
        ensure!(
            is_accepted,
            "the export would lack what was not read, so nothing was deleted; pass --allow-partial to accept that"
        );
        export(path, &contents)?;
    }
    for level in survey.namespaces.chunk_by(|a, b| a.depth == b.depth).rev() {
        let deleted = async |it: &Member| {
            crate::retrying(async || delete(client, it).await)
                .await
                .with_context(|| format!("cannot delete {}", it.name))
        };
        stream::iter(level).map(deleted).buffered(AT_ONCE).try_collect::<()>().await?;
        let deadline = Instant::now() + flags.timeout;
        stream::iter(level)
            .map(|it| await_gone(client, it, deadline))
            .buffered(4)
            .try_collect::<()>()
            .await?;
    }
    Ok(())
}
