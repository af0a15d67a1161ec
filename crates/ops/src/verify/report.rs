//! What a run found.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    Failed,
    Skipped,
}

/// Why the network check failed, for programs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Reason {
    ProbesCouldNotRun,
    PoliciesNotEnforced,
    IPv6RangeNotSupported,
    AllowedConnectionClosed,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub check: &'static str,
    pub result: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    pub message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub remedy: String,
}

impl Check {
    pub fn passed(check: &'static str, message: impl Into<String>) -> Self {
        Self { check, result: Outcome::Passed, reason: None, message: message.into(), remedy: String::new() }
    }

    pub fn skipped(check: &'static str, message: impl Into<String>) -> Self {
        Self { result: Outcome::Skipped, ..Self::passed(check, message) }
    }

    pub fn failed(check: &'static str, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { result: Outcome::Failed, remedy: remedy.into(), ..Self::passed(check, message) }
    }

    pub fn because(self, reason: Reason) -> Self {
        Self { reason: Some(reason), ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Open,
    Closed,
    /// The prediction depends on the network plugin, or the attempts disagree.
    Either,
}

/// One connection that was tried.
#[derive(Debug, Clone, Serialize)]
pub struct Connection {
    pub phase: &'static str,
    /// Where it lies against the boundary, such as `into the branch`.
    pub direction: &'static str,
    pub from: String,
    pub to: String,
    pub address: String,
    pub predicted: State,
    pub observed: State,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// Whether the run came to its end, and no check failed.
    pub passed: bool,
    pub interrupted: bool,
    pub checks: Vec<Check>,
    pub connections: Vec<Connection>,
}
