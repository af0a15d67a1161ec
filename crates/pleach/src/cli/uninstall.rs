//! `pleach uninstall`.

use anyhow::Result;
use clap::Args;
use pleach_client::Client;
use pleach_core::names;
use pleach_ops::cluster::objects::{needing_admin, short_title};
use pleach_ops::format::count;
use pleach_ops::uninstall::{self, Options};

use super::ask::{Consent, print_step, say};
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

pub async fn run(flags: Flags) -> Result<()> {
    let client = flags.connection.open().await?;
    ask_and_uninstall(&client, flags.delete_crds, &flags.consent).await.map_err(needing_admin("uninstall"))
}

async fn ask_and_uninstall(client: &Client, delete_crds: bool, consent: &Consent) -> Result<()> {
    let survey = uninstall::survey(client, &Options { delete_crds }).await?;
    if survey.is_empty() {
        say("There is nothing of pleach's to remove.");
        return Ok(());
    }
    say("Will:");
    for object in survey.installed.iter().chain(&survey.crds) {
        say(format!("  delete {}", short_title(object)));
    }
    say(format!("  release the finalizers on {}", count(survey.finalized, "object")));
    say(format!("  take the label {} off {}", names::HAS_CHILDREN, count(survey.parents, "namespace")));
    say("Every namespace, copy, generated ResourceQuota, boundary and displaced object stays, with \
         nothing to guard or update it.");
    say(match delete_crds {
        true => {
            "Every hierarchy, anchor, hierarchical quota and tenancy policy is DELETED. \
             `pleach backup` saves them first."
        }
        false => {
            "So do the hierarchies, anchors, quotas, policies and configuration; --delete-crds deletes those."
        }
    });
    if !consent.given("Uninstall pleach?")? {
        return Ok(());
    }

    uninstall::apply(client, &survey, &print_step).await?;
    remark!("Uninstalled. Stop any manager that runs outside the cluster.");
    Ok(())
}
