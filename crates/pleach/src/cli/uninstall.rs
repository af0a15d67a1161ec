//! `pleach uninstall`. It needs no manager, deletes no namespace or copy, and can be run again.

use anyhow::{Context, Result, bail};
use clap::Args;
use pleach_api::webhooks::{Scope, Webhooks};
use pleach_api::workload::{self, Workload};
use pleach_api::{CERT_SECRET, is_ours};
use pleach_client::{Client, Connection};
use pleach_core::kind::{self, Kind};
use pleach_core::model::{items, text};
use pleach_core::names;
use pleach_core::settings::Settings;
use serde_json::{Value, json};

use super::ask::{Consent, count, say};
use super::objects::{crd_path, delete, edit, in_system, list_all, name, needing_admin, path_of, patiently};
use super::{adopt, hnc};
use crate::flags::ConnectionFlags;
use crate::output::remark;

#[derive(Args)]
pub struct Flags {
    /// Delete the CRDs too, and with them every hierarchy, anchor, quota and policy, and the configuration
    #[arg(long)]
    delete_crds: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    connection: ConnectionFlags,
}

/// What pleach has put in the cluster, in the order to delete it: the webhooks, so that nothing
/// waits for a manager, then the manager's rights, so that none that still runs can undo the rest.
async fn installed(client: &Client, delete_crds: bool) -> Result<Vec<Value>> {
    let webhooks = Webhooks { url: None, minor_version: 0, strict_quotas: false, cert_manager: false };
    let mut manifests = Vec::from(webhooks.both(&Scope::initial(&Settings::default(), 0)));
    manifests.extend(pleach_api::rbac::all().into_iter().rev());
    manifests.extend(
        Workload { image: String::new(), replicas: 0, flags: Vec::new() }.manifests().into_iter().rev(),
    );
    manifests.extend(workload::cert_manager().into_iter().rev().chain([workload::service_monitor()]));
    let mut found = Vec::new();
    for manifest in &manifests {
        found.extend(client.find(&path_of(manifest)).await?.filter(is_ours));
    }
    let kept_by_the_manager = [
        in_system(&kind::SECRETS, CERT_SECRET),
        in_system(&kind::SECRETS, workload::CA_SECRET),
        in_system(&kind::LEASES, workload::LEASE),
        in_system(&kind::CONFIG_MAPS, names::MOVES),
    ];
    // HNC has some of the same names. Our own CRD goes last, so a second run still knows them for ours.
    let ledgers = client.find(&crd_path(&kind::LEDGERS)).await?;
    if !found.is_empty() || ledgers.is_some() {
        for path in &kept_by_the_manager {
            found.extend(client.find(path).await?);
        }
    }
    // For as long as the trees stay, a later installation needs the flags.
    found.extend(
        client.find(&in_system(&kind::CONFIG_MAPS, adopt::Record::NAME)).await?.filter(|_| delete_crds),
    );
    // Users' objects are never deleted with their CRD.
    if list_all(client, &kind::DISPLACED).await?.is_empty() {
        found.extend(client.find(&crd_path(&kind::DISPLACED)).await?);
    }
    found.extend(client.find(&crd_path(&kind::REVIEWS)).await?);
    found.extend(ledgers);
    Ok(found)
}

/// The patch that takes off what only a running manager has a use for.
fn release(object: &Value) -> Option<Value> {
    let metadata = &object["metadata"];
    if object["kind"] == "Namespace" {
        let labelled = !metadata["labels"][names::HAS_CHILDREN].is_null();
        return labelled.then(|| json!({"metadata": {"labels": {names::HAS_CHILDREN: null}}}));
    }
    let held = items(&metadata["finalizers"]);
    let others =
        held.iter().filter(|it| ![names::ANCHOR_FINALIZER, names::HIERARCHY_FINALIZER].contains(&text(it)));
    let others: Vec<_> = others.collect();
    (others.len() < held.len()).then(|| json!({"metadata": {"finalizers": others}}))
}

async fn held(client: &Client) -> Result<Vec<(&'static Kind, Value)>> {
    let mut held = Vec::new();
    for kind in [&*kind::ANCHORS, &kind::HIERARCHIES, &kind::NAMESPACES] {
        held.extend(
            list_all(client, kind).await?.into_iter().filter(|it| release(it).is_some()).map(|it| (kind, it)),
        );
    }
    Ok(held)
}

async fn release_all(client: &Client) -> Result<()> {
    // The API server takes a moment to notice that a manager has lost its rights.
    for _ in 0..20 {
        let held = held(client).await?;
        if held.is_empty() {
            return Ok(());
        }
        for (kind, object) in &held {
            edit(client, kind, object, release).await?;
        }
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    }
    bail!("a manager with rights of its own keeps putting its finalizers back; stop it, and run this again")
}

/// A CRD goes some time after it is deleted, and an installation meanwhile would lose it.
async fn await_gone(client: &Client, crds: &[Value]) -> Result<()> {
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(30);
    for crd in crds {
        while client.find(&path_of(crd)).await?.is_some() {
            if std::time::Instant::now() > deadline {
                remark!(
                    "Warning: the CRD {} is still being deleted; let that end before installing again.",
                    name(crd)
                );
                break;
            }
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    }
    Ok(())
}

pub async fn run(flags: Flags) -> Result<()> {
    let client = Connection::from(flags.connection).open().await?;
    uninstall(&client, flags.delete_crds, &flags.consent).await.map_err(needing_admin("uninstall"))
}

async fn uninstall(client: &Client, delete_crds: bool, consent: &Consent) -> Result<()> {
    if let Some(deployment) = hnc::running(client).await? {
        bail!(
            "HNC is running here, and uses objects of the same names; stop it first: {}",
            hnc::stop_command(&deployment)
        );
    }
    hnc::has_current_crds(client).await?;
    let (installed, held) = (installed(client, delete_crds).await?, held(client).await?);
    let mut crds = Vec::new();
    for kind in kind::tree_kinds()
        .into_iter()
        .chain([&*kind::QUOTAS])
        .chain(kind::policy_kinds())
        .filter(|_| delete_crds)
    {
        crds.extend(client.find(&crd_path(kind)).await?);
    }
    if installed.is_empty() && held.is_empty() && crds.is_empty() {
        say("There is nothing of pleach's to remove.");
        return Ok(());
    }
    let label = |object: &Value| format!("{}/{}", text(&object["kind"]).to_lowercase(), name(object));
    let parents = held.iter().filter(|(kind, _)| **kind == *kind::NAMESPACES).count();
    say("Will:");
    installed.iter().chain(&crds).for_each(|object| say(format!("  delete {}", label(object))));
    say(format!("  release the finalizers on {}", count(held.len() - parents, "object")));
    say(format!("  take the label {} off {}", names::HAS_CHILDREN, count(parents, "namespace")));
    say(
        "Every namespace, copy, generated ResourceQuota, boundary and displaced object stays, with nothing to guard or update it.",
    );
    say(match delete_crds {
        true => {
            "Every hierarchy, anchor, hierarchical quota and tenancy policy is DELETED. `pleach backup` saves them first."
        }
        false => {
            "So do the hierarchies, anchors, quotas, policies and configuration; --delete-crds deletes those."
        }
    });
    if !consent.given("Uninstall pleach?")? {
        return Ok(());
    }

    let remove = async |objects: &[Value]| {
        for object in objects {
            // The manager may have put one aside since the plan was made.
            if name(object) == kind::DISPLACED.to_string()
                && !list_all(client, &kind::DISPLACED).await?.is_empty()
            {
                say(format!("{} stays, as it now has objects", label(object)));
                continue;
            }
            let deleted = patiently(async || delete(client, &path_of(object)).await).await;
            deleted.with_context(|| format!("cannot delete {}", label(object)))?;
            say(format!("{} deleted", label(object)));
        }
        anyhow::Ok(())
    };
    let (own_crds, rest): (Vec<_>, Vec<_>) =
        installed.into_iter().partition(|it| it["kind"] == kind::CRDS.kind);
    remove(&rest).await?;
    release_all(client).await?;
    remove(&own_crds).await?;
    remove(&crds).await?;
    await_gone(client, &[own_crds, crds].concat()).await?;
    remark!("Uninstalled. Stop any manager that runs outside the cluster.");
    Ok(())
}
