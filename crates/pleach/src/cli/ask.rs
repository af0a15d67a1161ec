//! Prompts and progress for the commands that change a cluster.

use std::io::Write;

use anyhow::{Result, bail};
use clap::Args;
use pleach_core::sanitize::{sanitize, sanitize_lines};
use pleach_ops::progress::Step;

use crate::output::{remark, write_stderr};

#[derive(Args)]
pub struct Consent {
    /// Show what would be done, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Go ahead without asking
    #[arg(short, long)]
    pub yes: bool,
}

impl Consent {
    /// Asks for confirmation, and returns whether to go on. An answer other than yes is an error.
    pub fn given(&self, question: &str) -> Result<bool> {
        if self.dry_run {
            remark!("Nothing was changed, as this is a dry run.");
        }
        if self.dry_run || self.yes {
            return Ok(!self.dry_run);
        }
        let Some(answer) = typed(&format!("{question} [y/N] ")) else {
            bail!("there is no answer, so nothing was changed; pass --yes to go ahead without asking");
        };
        if !["y", "yes"].contains(&answer.to_lowercase().as_str()) {
            bail!("nothing was changed");
        }
        Ok(true)
    }
}

/// Prints a line. A write error is ignored, because it must not interrupt a change to the cluster.
pub fn say(line: impl AsRef<str>) {
    let _ = writeln!(std::io::stdout(), "{}", sanitize(line.as_ref()));
}

/// Prompts for a line. Returns `None` at the end of the input.
pub fn typed(prompt: &str) -> Option<String> {
    write_stderr(&sanitize_lines(prompt));
    let mut answer = String::new();
    let is_there = std::io::stdin().read_line(&mut answer).unwrap_or(0) > 0;
    if !is_there {
        write_stderr("\n");
    }
    is_there.then(|| answer.trim().into())
}

/// Prints a command's progress: outcomes on stdout, and remarks on stderr.
pub fn print_step(step: Step) {
    match step {
        Step::Outcome(line) => say(line),
        Step::Remark(line) => remark!("{line}"),
    }
}
