//! `pleach doctor`. It writes nothing.

mod admission;
mod manager;
mod policies;
mod trees;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use pleach_client::{Client, Connection, Path};
use pleach_core::kind;
use pleach_core::sanitize::sanitize;
use serde::Serialize;

use super::install::Earlier;
use super::objects::{list, needing_admin};
use super::snapshot::Snapshot;
use crate::flags::{ConnectionFlags, duration};
use crate::output::{Format, print, render};

#[derive(Args)]
pub struct Flags {
    /// Print the findings as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// How long a deletion may wait for one of our finalizers before it counts as stuck
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    stuck_after: Duration,
    /// The Lease of managers that run outside the cluster, if it is not the default
    #[arg(long, value_name = "NAME")]
    leader_election_id: Option<String>,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Fault,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    level: Level,
    message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    remedy: String,
}

/// The findings of one check.
struct Check {
    name: &'static str,
    findings: Vec<Finding>,
}

impl Check {
    fn new(name: &'static str) -> Self {
        Self { name, findings: Vec::new() }
    }

    fn add(&mut self, level: Level, message: impl Into<String>, remedy: impl Into<String>) {
        self.findings.push(Finding {
            check: self.name,
            level,
            message: message.into(),
            remedy: remedy.into(),
        });
    }

    fn fault(&mut self, message: impl Into<String>, remedy: impl Into<String>) {
        self.add(Level::Fault, message, remedy);
    }

    fn warn(&mut self, message: impl Into<String>, remedy: impl Into<String>) {
        self.add(Level::Warning, message, remedy);
    }

    /// `otherwise` is said if nothing was found.
    fn end(mut self, otherwise: impl Into<String>) -> Vec<Finding> {
        if self.findings.is_empty() {
            self.add(Level::Ok, otherwise, "");
        }
        self.findings
    }
}

#[derive(Serialize)]
struct Report {
    healthy: bool,
    findings: Vec<Finding>,
}

impl Report {
    fn text(&self) -> String {
        let mut lines = String::new();
        for Finding { check, level, message, remedy } in &self.findings {
            let level = match level {
                Level::Ok => "ok",
                Level::Warning => "warning",
                Level::Fault => "FAULT",
            };
            lines += &format!("{level:9}{check:14}{}\n", sanitize(message));
            if !remedy.is_empty() {
                lines += &format!("{:23}Remedy: {}\n", "", sanitize(remedy));
            }
        }
        lines
    }
}

const REINSTALL: &str = "run `pleach install` with the flags that you installed with, or `helm upgrade`";
const SEE_PODS: &str = "start a manager, or see `kubectl -n hnc-system describe pods` and their logs";

/// What several checks look at.
struct Subject<'a> {
    client: &'a Client,
    installed: Earlier,
    snapshot: Snapshot,
}

async fn examine(client: &Client, flags: &Flags) -> Result<Vec<Finding>> {
    let (mut findings, usable) = manager::crds(client).await?;
    findings.extend(manager::leftovers(client).await?);
    if !usable {
        return Ok(findings);
    }
    let subject =
        Subject { client, installed: Earlier::read(client).await?, snapshot: Snapshot::read(client).await? };
    let (webhooks, answers) = admission::webhooks(&subject).await?;
    findings.extend(webhooks);
    findings.extend(admission::certificate(&subject, answers).await?);
    findings.extend(manager::rights(&subject).await?);
    findings.extend(manager::replicas(&subject));
    findings.extend(manager::lease(&subject, flags.leader_election_id.clone()).await?);
    findings.extend(trees::conditions(&subject.snapshot));
    findings.extend(policies::check(&subject.snapshot));
    findings.extend(trees::quotas(&subject.snapshot));
    let records = Path::of(&kind::DISPLACED, None).metadata_only();
    findings.extend(trees::displaced(&list(client, &kind::DISPLACED, &records).await?));
    findings.extend(trees::finalizers(&subject.snapshot, flags.stuck_after));
    Ok(findings)
}

pub async fn run(flags: Flags) -> Result<ExitCode> {
    let client = Connection::from(flags.connection.clone()).open().await?;
    let findings = examine(&client, &flags).await.map_err(needing_admin("doctor"))?;
    let report = Report { healthy: findings.iter().all(|finding| finding.level != Level::Fault), findings };
    print(&render(flags.output, &report, Report::text)?);
    Ok(if report.healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
