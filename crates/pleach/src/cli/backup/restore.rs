//! `pleach restore`. It deletes nothing, and each write goes through admission like anyone's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use pleach_client::{Client, Connection, Error, Path};
use pleach_core::catalog::Catalog;
use pleach_core::kind::{self, Kind};
use pleach_core::model::{Config, Hierarchy, Namespace, text};
use pleach_core::names;
use serde_json::Value;

use super::merge::{Merge, Merger};
use super::{file, portable};
use crate::cli::ask::{Consent, count, say};
use crate::cli::hnc;
use crate::cli::objects::{
    is_unanswered, name, namespace, needing_admin, path_in, patiently, probe_admission, title,
};
use crate::flags::ConnectionFlags;
use crate::retrying;

#[derive(Args)]
pub struct Flags {
    /// The backup; - is standard input
    file: PathBuf,
    /// Where the cluster and the backup disagree, take the backup's
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    connection: ConnectionFlags,
}

/// A file that was edited by hand may lack what every write needs.
fn check(objects: &[Value]) -> Result<()> {
    let mut seen = BTreeSet::new();
    for (position, object) in objects.iter().enumerate() {
        let fields = [&object["apiVersion"], &object["kind"], &object["metadata"]["name"]];
        ensure!(
            fields.iter().all(|field| !text(field).is_empty()),
            "its object number {} lacks an apiVersion, a kind or a name; correct it, or use a whole copy",
            position + 1
        );
        let title = title(object);
        let is_map = |value: &Value| value.is_object() || value.is_null();
        let maps = [&object["spec"], &object["metadata"]["labels"], &object["metadata"]["annotations"]];
        ensure!(
            maps.into_iter().all(is_map),
            "the spec, labels or annotations of {title} are not a map; correct them"
        );
        ensure!(
            namespace(object).is_some()
                || ["Namespace", &kind::CONFIGS.kind, &kind::CLUSTER_POLICIES.kind]
                    .contains(&text(&object["kind"])),
            "{title} has no namespace; give it one, or remove it"
        );
        ensure!(seen.insert((text(fields[0]), title.clone())), "it holds {title} twice; remove one");
    }
    Ok(())
}

/// The kind at the version that was saved, if the server has that kind.
fn kind_of(catalog: &Catalog, object: &Value) -> Option<Kind> {
    let (group, version) = kind::group_version(text(&object["apiVersion"]));
    let served = catalog.served.iter().find(|it| it.kind.group == group && object["kind"] == it.kind.kind)?;
    Some(kind::kind(group, version, &served.kind.resource, &served.kind.kind))
}

/// The trees from the top down, quotas, policies, sources, the configuration, and grants last. A kind that
/// propagated before its trees and sources were back would lose the copies that are still there.
fn in_order(catalog: &Catalog, objects: Vec<Value>) -> Vec<(Option<Kind>, Value)> {
    let mut parents = BTreeMap::new();
    for object in &objects {
        if object["kind"] == kind::HIERARCHIES.kind {
            parents
                .insert(namespace(object).unwrap_or_default().to_owned(), Hierarchy::of(object).spec.parent);
        }
    }
    let depth = |name: &str| {
        let chain = std::iter::successors(Some(name), |name| parents.get(*name).map(String::as_str));
        chain.take(parents.len() + 1).count()
    };
    let stages = [
        &*kind::NAMESPACES,
        &kind::HIERARCHIES,
        &kind::ANCHORS,
        &kind::QUOTAS,
        &kind::CLUSTER_POLICIES,
        &kind::POLICIES,
    ];
    let mut typed: Vec<_> = objects.into_iter().map(|object| (kind_of(catalog, &object), object)).collect();
    typed.sort_by_cached_key(|(kind, object)| {
        let stage = stages.iter().position(|stage| Some(*stage) == kind.as_ref()).unwrap_or(stages.len());
        (
            stage,
            kind.as_ref().is_some_and(|kind| kind.grants()),
            kind.as_ref() == Some(&kind::CONFIGS),
            depth(namespace(object).unwrap_or(name(object))),
        )
    });
    typed
}

enum Step {
    Create(Value),
    Merge(Merge),
}

struct Restorer<'a> {
    client: &'a Client,
    merger: Merger<'a>,
}

impl Restorer<'_> {
    async fn step(&self, kind: Option<&Kind>, saved: &Value) -> Result<Step, Error> {
        let skip = |why: String| Ok(Step::Merge(Merge { conflicts: vec![why], ..Merge::default() }));
        let Some(kind) = kind else {
            return skip(
                "it is left out, as the cluster does not serve its kind; install that, and restore again"
                    .into(),
            );
        };
        let saved = portable(kind, saved);
        if let Some(live) = self.client.find(&path_in(kind, &saved)).await? {
            return Ok(Step::Merge(self.merger.merge(kind, &saved, &live)));
        }
        if *kind == *kind::ANCHORS
            && let Some(child) =
                self.client.find(&Path::object(&kind::NAMESPACES, None, name(&saved))).await?
            && Namespace::of(&child).subnamespace_of() != namespace(&saved)
        {
            return skip("it is left out, as a namespace that is not its own has the name".into());
        }
        if *kind == *kind::CONFIGS {
            let merge = self.merger.merge(kind, &saved, &Config::empty_object());
            return Ok(Step::Create(merge.replacement.unwrap_or_else(Config::empty_object)));
        }
        Ok(Step::Create(saved))
    }

    /// Looks again before it writes, for the manager has been at work since the plan.
    async fn write(&self, kind: &Kind, saved: &Value) -> Result<bool> {
        let attempt = async || match self.step(Some(kind), saved).await? {
            Step::Create(object) => {
                self.client.create(&Path::of(kind, namespace(saved)), &object).await.map(|_| true)
            }
            Step::Merge(Merge { replacement: Some(object), .. }) => {
                self.client.replace(&path_in(kind, saved), &object).await.map(|_| true)
            }
            Step::Merge(_) => Ok(false),
        };
        retrying(async || Ok(patiently(attempt).await?)).await
    }
}

pub async fn run(flags: Flags) -> Result<()> {
    let read = file::read(&flags.file).and_then(|backup| check(&backup.objects).map(|()| backup));
    let file::Backup { objects, flags: then } =
        read.with_context(|| format!("cannot restore {}", flags.file.display()))?;
    if !then.is_empty() {
        say(format!("The manager must have the flags that it had then: {then}"));
    }
    let client = Connection::from(flags.connection).open().await?;
    restore(&client, objects, flags.overwrite, &flags.consent).await.map_err(needing_admin("restore"))
}

async fn restore(client: &Client, objects: Vec<Value>, overwrite: bool, consent: &Consent) -> Result<()> {
    ensure!(hnc::has_current_crds(client).await?, "pleach is not installed here; run `pleach install` first");
    let catalog = client.discover().await?;
    let restorer = Restorer { client, merger: Merger { catalog: &catalog, overwrite } };

    let (mut due, mut conflicts, total) = (Vec::new(), 0, objects.len());
    for (kind, saved) in in_order(&catalog, objects) {
        let title = title(&saved);
        let writes = match restorer.step(kind.as_ref(), &saved).await? {
            Step::Create(_) => {
                say(format!("create    {title}"));
                true
            }
            Step::Merge(merge) => {
                merge.changes.iter().for_each(|change| say(format!("change    {title}: {change}")));
                merge.conflicts.iter().for_each(|conflict| say(format!("conflict  {title}: {conflict}")));
                conflicts += merge.conflicts.len();
                merge.replacement.is_some()
            }
        };
        due.extend(kind.filter(|_| writes).map(|kind| (kind, saved)));
    }
    say(format!("{} of {} to write, {}.", due.len(), count(total, "object"), count(conflicts, "conflict")));
    if conflicts > 0 && !overwrite {
        say("With --overwrite, the backup's settings and sources replace those that differ.");
    }
    if due.is_empty() || !consent.given("Restore them?")? {
        return Ok(());
    }
    if let Err(error) = patiently(async || probe_admission(client).await).await {
        return Err(error).context(
            "nothing was changed, as admission does not answer; start the manager, or see `pleach doctor`",
        );
    }

    let mut refused = Vec::new();
    for (kind, saved) in &due {
        if *kind == *kind::CONFIGS && !refused.is_empty() {
            say(format!("held back {}: with the trees incomplete, it could remove copies", title(saved)));
            refused.push(title(saved));
            continue;
        }
        let Err(error) = restorer.write(kind, saved).await else { continue };
        match error.downcast_ref::<Error>() {
            Some(cause) if cause.code().is_some() && !is_unanswered(cause) => {
                // A policy's refusal may quote what it refuses.
                let code = cause.code().unwrap_or_default();
                let why =
                    if *kind == *kind::SECRETS { format!("HTTP status {code}") } else { cause.to_string() };
                say(format!("refused   {}: {why}", title(saved)));
                refused.push(title(saved));
            }
            _ => return Err(error.context(format!("stopped at {}; run this again to go on", title(saved)))),
        }
    }
    if !refused.is_empty() {
        bail!(
            "all was restored but {}; mend what refused that, and run this again",
            names::abridge(&refused, 3)
        );
    }
    say("Restored. The manager now makes the copies.");
    Ok(())
}
