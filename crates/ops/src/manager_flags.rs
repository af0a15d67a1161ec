//! Lists of flags for a manager that runs elsewhere.

use anyhow::{Result, bail};
use pleach_core::settings::Settings;

/// A flag's name, and its value unless it is a bare switch.
pub type Flag = (String, Option<String>);

/// The flags that the Deployment and its Services depend on, which users may not set.
const FIXED_IN_A_POD: [&str; 10] = [
    "kubeconfig",
    "context",
    "namespace",
    "no-webhooks",
    "webhooks-only",
    "webhook-server-port",
    "webhook-bind-address",
    "metrics-addr",
    "health-probe-bind-address",
    "enable-leader-election",
];

pub fn join((name, value): &Flag) -> String {
    value.as_ref().map_or_else(|| format!("--{name}"), |value| format!("--{name}={value}"))
}

/// The manager's own flag parser. The caller supplies it, because the flags are defined with the command
/// line.
#[derive(Clone, Copy)]
pub struct FlagParser {
    /// Returns whether the named flag takes the next word as its value, or `None` for an unknown flag.
    pub takes_value: fn(&str) -> Option<bool>,
    /// Validates the flags, and returns the settings that they give.
    pub settings: fn(&[String]) -> Result<Settings>,
    /// Returns the name of the Lease, if the flags are valid and enable leader election.
    pub lease: fn(&[String]) -> Option<String>,
}

impl FlagParser {
    /// Splits words into flags, in any of Go's spellings. An unknown flag takes the next word as its value,
    /// unless that word is a flag.
    pub fn split(&self, words: &[String]) -> Vec<Flag> {
        let mut words = words.iter().peekable();
        let mut flags = Vec::new();
        while let Some(word) = words.next() {
            let flag = word.trim_start_matches('-');
            flags.push(match (flag.split_once('='), (self.takes_value)(flag)) {
                (Some((name, value)), _) => (name.into(), Some(value.into())),
                (None, known) => {
                    (flag.into(), words.next_if(|next| known.unwrap_or(!next.starts_with('-'))).cloned())
                }
            });
        }
        flags
    }

    /// Returns `earlier` and `given` together. A flag in `given` replaces the earlier ones of the same name.
    pub fn overlaid(&self, earlier: &[String], given: &[String]) -> Vec<String> {
        let mut flags = self.split(earlier);
        let given = self.split(given);
        flags.retain(|(name, _)| !given.iter().any(|(other, _)| other == name));
        flags.iter().chain(&given).map(join).collect()
    }

    pub fn check_allowed_in_pod(&self, words: &[String]) -> Result<()> {
        match self.split(words).into_iter().find(|(name, _)| FIXED_IN_A_POD.contains(&name.as_str())) {
            Some((name, _)) => {
                bail!("--{name} cannot be given with --image, as the Deployment rests on it; drop it")
            }
            None => Ok(()),
        }
    }
}
