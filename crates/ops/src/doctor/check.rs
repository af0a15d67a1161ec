//! The inputs and findings that all checks share.

use std::time::Duration;

use anyhow::Result;
use pleach_client::Client;
use serde::Serialize;
use serde_json::Value;

use crate::cluster::installation::Installation;
use crate::cluster::snapshot::Snapshot;
use crate::manager_flags::FlagParser;

pub struct Options {
    /// How long a deletion may wait for one of pleach's finalizers before it counts as stuck.
    pub stuck_after: Duration,
    /// The Lease of managers that run outside the cluster, if it is not the default.
    pub leader_election_id: Option<String>,
    pub parser: FlagParser,
    /// Reads the certificate in a Secret as the manager does, and checks it against the webhook
    /// configurations.
    pub read_certificate: fn(&Value, &[Value]) -> Result<Certificate, String>,
    /// Returns whether cert-manager fills a webhook configuration's `caBundle`.
    pub is_injected: fn(&Value) -> bool,
}

pub struct Certificate {
    /// The expiry, in seconds since the Unix epoch.
    pub expiry: i64,
    pub lifetime: Duration,
    /// A host for which the webhook configurations do not trust the certificate.
    pub untrusted_host: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Warning,
    Fault,
}

#[derive(Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub remedy: String,
}

/// The findings of one check.
pub struct Check {
    name: &'static str,
    pub findings: Vec<Finding>,
}

impl Check {
    pub fn new(name: &'static str) -> Self {
        Self { name, findings: Vec::new() }
    }

    pub fn add(&mut self, level: Level, message: impl Into<String>, remedy: impl Into<String>) {
        self.findings.push(Finding {
            check: self.name,
            level,
            message: message.into(),
            remedy: remedy.into(),
        });
    }

    pub fn fault(&mut self, message: impl Into<String>, remedy: impl Into<String>) {
        self.add(Level::Fault, message, remedy);
    }

    pub fn warn(&mut self, message: impl Into<String>, remedy: impl Into<String>) {
        self.add(Level::Warning, message, remedy);
    }

    /// Returns the findings, or one `Ok` finding with the message `otherwise` if there are none.
    pub fn end(mut self, otherwise: impl Into<String>) -> Vec<Finding> {
        if self.findings.is_empty() {
            self.add(Level::Ok, otherwise, "");
        }
        self.findings
    }
}

pub const REINSTALL: &str = "run `pleach install` with the flags that you installed with, or `helm upgrade`";
pub const SEE_PODS: &str = "start a manager, or see `kubectl -n hnc-system describe pods` and their logs";

/// What several checks look at.
pub struct Subject<'a> {
    pub client: &'a Client,
    pub installed: Installation,
    pub snapshot: Snapshot,
    pub options: &'a Options,
}
