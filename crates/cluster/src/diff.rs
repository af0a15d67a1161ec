//! `diff`, and the review with which `apply` begins.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use pleach_stacks::plan::{Plan, plan};
use pleach_stacks::tree::Tree;
use pleach_stacks::{Loaded, changes};

use crate::aws::Aws;
use crate::console::{print_line, print_stderr, warn};
use crate::{Exit, folder};

#[derive(Args)]
pub struct Leaving {
    /// The logical ID of a volume that the new layout lacks, to retain and stop managing; repeatable
    #[arg(long, value_name = "ID")]
    pub leave_behind: Vec<String>,
}

#[derive(Args)]
pub struct Flags {
    /// Compare with a folder that is laid out as `render` writes it, with no access to AWS
    #[arg(long, value_name = "DIR")]
    against: Option<PathBuf>,
    #[command(flatten)]
    leaving: Leaving,
}

/// Plans against the deployed stacks. An old export is dropped only once AWS confirms that nothing imports
/// it.
pub async fn live_plan(aws: &Aws, loaded: &Loaded, deployed: &Tree, leave: &[String]) -> Plan {
    let mut unused = BTreeSet::new();
    let keeping_all = plan(loaded, deployed, leave, &unused);
    for name in &keeping_all.kept {
        match aws.importers(name).await {
            Ok(stacks) if stacks.is_empty() => {
                unused.insert(name.clone());
            }
            Ok(_) => {}
            Err(_) => break,
        }
    }
    if unused.is_empty() { keeping_all } else { plan(loaded, deployed, leave, &unused) }
}

pub fn show(plan: &Plan) -> Exit {
    let updates = match &plan.outcome {
        Ok(updates) => updates,
        Err(refusal) => {
            if !plan.changes.is_empty() {
                changes::to_text(&plan.changes).lines().for_each(print_line);
            }
            plan.warnings.iter().for_each(warn);
            print_stderr("Refused, and nothing was written:");
            for reason in &refusal.reasons {
                print_stderr(format!("  {reason}"));
            }
            for hint in &refusal.hints {
                format!("\n{hint}").lines().for_each(print_stderr);
            }
            return Exit::Refused;
        }
    };
    if plan.changes.is_empty() {
        print_line("No changes.");
    } else {
        changes::to_text(&plan.changes).lines().for_each(print_line);
    }
    if updates.first.is_some() {
        print_line(format!(
            "There are two updates. The first only sets Retain on {}. The second deploys the new layout.",
            plan.left.join(", ")
        ));
    }
    if !plan.kept.is_empty() && !plan.changes.is_empty() {
        print_line(format!("These exports stay while anything may import them: {}", plan.kept.join(", ")));
    }
    plan.warnings.iter().for_each(warn);
    if plan.changes.is_empty() { Exit::Done } else { Exit::Changes }
}

pub async fn run(loaded: &Loaded, flags: Flags, connect: impl Future<Output = Aws>) -> Result<Exit> {
    let leave = &flags.leaving.leave_behind;
    if let Some(against) = flags.against {
        return Ok(show(&plan(loaded, &folder::read(&against)?, leave, &BTreeSet::new())));
    }
    let aws = connect.await;
    let name = &loaded.cluster.name;
    let root = aws.find(name).await?;
    if let Some(root) = &root {
        ensure!(
            !root.is_busy(),
            "{name} is {}, so its templates may yet change; run this again when that has ended",
            root.status
        );
        root.require_updatable()?;
    }
    Ok(show(&live_plan(&aws, loaded, &aws.tree(root.as_ref()).await, leave).await))
}
