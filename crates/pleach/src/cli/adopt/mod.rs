//! `pleach adopt`: taking over from HNC in place.
//!
//! Each step looks at the cluster and writes only what is still to do, so a run that is cut short
//! anywhere can be repeated.

mod carry;
mod infer;
mod rehearsal;
mod stop;
mod survey;
mod upgrade;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use pleach_api::webhooks::Scope;
use pleach_client::{Client, Connection};
use pleach_core::entry::inherited_from;
use pleach_core::model::text;
use pleach_core::{kind, names};
use serde_json::{Value, json};

use self::survey::Survey;
use super::ask::{Consent, count, quoted, say};
use super::backup::{Contents, Sources, file};
use super::install::{self, Earlier, Target};
use super::objects::{in_system, name, needing_admin, title};
use super::{hnc, manager};
use crate::flags::ConnectionFlags;

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    target: Target,
    /// The folder to save the backup and HNC's manifests in
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    backup_dir: PathBuf,
    #[command(flatten)]
    consent: Consent,
    /// Flags for the manager, each in place of those of its name that HNC had
    #[arg(last = true, value_name = "MANAGER_FLAG")]
    manager_flags: Vec<String>,
    #[command(flatten)]
    connection: ConnectionFlags,
}

/// What later runs and `install` must know, once HNC's Deployment or its old CRDs are gone.
pub struct Record {
    pub flags: Vec<String>,
    from_v1alpha1: bool,
}

impl Record {
    pub const NAME: &str = "pleach-adoption";

    pub async fn read(client: &Client) -> Result<Option<Self>> {
        let record = |stored: Value| Self {
            flags: serde_json::from_str(text(&stored["data"]["flags"])).unwrap_or_default(),
            from_v1alpha1: stored["data"]["from"] == "v1alpha1",
        };
        Ok(client.find(&in_system(&kind::CONFIG_MAPS, Self::NAME)).await?.map(record))
    }

    async fn store(&self, client: &Client) -> Result<()> {
        let from = if self.from_v1alpha1 { "v1alpha1" } else { names::VERSION };
        let record = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": Self::NAME, "namespace": names::SYSTEM_NAMESPACE},
            "data": {"flags": json!(self.flags).to_string(), "from": from},
        });
        install::apply(client, &record).await
    }
}

pub async fn run(flags: Flags) -> Result<()> {
    let target = &flags.target;
    target.check()?;
    manager::Flags::parse(&flags.manager_flags)?.settings()?;
    ensure!(
        target.image.is_none() || target.webhook_url.is_none(),
        "--image and --webhook-url exclude each other; drop one"
    );
    ensure!(
        target.image.is_some() || target.webhook_url.is_some() || flags.consent.dry_run,
        "say where pleach's manager is to run, with --image IMAGE or --webhook-url URL"
    );
    let client = Connection::from(flags.connection.clone()).open().await?;
    adopt(&client, &flags).await.map_err(needing_admin("adopt"))
}

fn describe(survey: &Survey) {
    let snapshot = &survey.snapshot;
    say(format!("Found {}:", survey.release));
    for deployment in &survey.deployments {
        let replicas = deployment["spec"]["replicas"].as_u64().unwrap_or(1) as usize;
        say(format!("  {}, {}", title(deployment), count(replicas, "replica")));
    }
    if survey.deployments.is_empty() {
        say("  no Deployment");
    }
    let copies = snapshot.objects.values().flatten().filter(|it| inherited_from(it).is_some()).count();
    let counts = [
        count(snapshot.hierarchies.len(), "hierarchy"),
        count(snapshot.anchors.len(), "anchor"),
        count(snapshot.quotas.len(), "hierarchical quota"),
        count(snapshot.generated.len(), "generated quota"),
        count(copies, "copy"),
    ];
    say(format!("  {}", counts.join(", ")));
}

async fn adopt(client: &Client, flags: &Flags) -> Result<()> {
    let minor_version = client.minor_version().await?;
    let (survey, earlier) = (Survey::take(client).await?, Earlier::read(client).await?);
    let carried = carry::flags(&survey, &earlier, &flags.manager_flags)?;
    let settings = manager::Flags::parse(&carried.flags)?.settings()?;
    let index = survey.snapshot.index(settings);
    let plan =
        flags.target.plan(&carried.flags, &earlier, minor_version, Some(Scope::of(&index, minor_version)))?;
    install::require_served(client, &plan).await?;

    describe(&survey);
    say(format!("The manager's flags, {}:", carried.origin));
    carried.flags.iter().for_each(|flag| say(format!("  {}", quoted(flag))));
    carried.notes.iter().for_each(|note| say(format!("  Note: {note}")));

    // To the millisecond, so that a second run never replaces the files of the first.
    let stamp = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ");
    let [backup, manifests] =
        ["pleach-backup", "hnc-manifests"].map(|it| flags.backup_dir.join(format!("{it}-{stamp}.yaml")));
    say("Will:");
    say(format!(
        "  save the trees in {}, and HNC's own objects in {}",
        backup.display(),
        manifests.display()
    ));
    for deployment in survey.deployments.iter().filter(|it| hnc::is_running(it)) {
        say(format!("  scale {} to 0", name(deployment)));
    }
    survey.obsolete.iter().for_each(|object| say(format!("  delete {}", title(object))));
    if survey.from_v1alpha1 {
        say("  convert the CRDs, their objects, and the keys on namespaces and copies to v1alpha2");
    }
    say(match &flags.target.image {
        Some(image) => {
            format!("  put pleach's CRDs, RBAC, webhooks and Services in place of HNC's, and run {image}")
        }
        None => "  put pleach's CRDs, RBAC and webhooks in place of HNC's".into(),
    });
    rehearsal::report(&index);
    if !flags.consent.given("Take over from HNC?")? {
        return Ok(());
    }

    file::save(
        &backup,
        &file::render(&Contents::of(&survey.snapshot, Sources::NoSecrets).objects, &carried.flags)?,
    )?;
    file::save(&manifests, &crate::output::documents(&survey.originals)?)?;
    let record = Record { flags: carried.flags, from_v1alpha1: survey.from_v1alpha1 };
    let steps = async {
        stop::stop(client, &survey).await?;
        if survey.from_v1alpha1 {
            upgrade::remove_webhooks(client).await?;
            install::apply(client, &pleach_api::system_namespace()).await?;
            record.store(client).await?;
            upgrade::upgrade(client, &survey.snapshot.catalog).await?;
        }
        install::install(client, &plan).await?;
        record.store(client).await
    };
    steps.await.map_err(|error| error.context("the take-over is not finished, and can be run again"))?;

    match flags.target.webhook_url.as_ref().and_then(|url| url.parse::<http::Uri>().ok()) {
        Some(url) => {
            let words: String = record.flags.iter().map(|flag| format!(" {}", quoted(flag))).collect();
            say("Taken over. Start the manager now, with these flags:");
            say(format!("  pleach manager --webhook-server-port={}{words}", url.port_u16().unwrap_or(443)));
        }
        None => say("Taken over. Once the pods are ready, check with `pleach doctor`."),
    }
    Ok(())
}
