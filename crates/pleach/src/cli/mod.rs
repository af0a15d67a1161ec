//! The `pleach` program.

mod adopt;
mod ask;
mod backup;
mod demo;
mod doctor;
mod hnc;
mod import;
mod install;
mod manager;
mod manager_flags;
mod net;
mod objects;
mod psa;
mod snapshot;
mod uninstall;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use tokio::signal::unix::{SignalKind, signal};

use crate::output::{plain, print};
use crate::{block_on, flags, hns};

/// Multi-tenancy for Kubernetes: namespaces form trees, and what is set on a branch holds below it.
#[derive(Parser)]
#[command(name = "pleach", version)]
enum Command {
    /// Show pleach at work on a throwaway control plane on this machine
    Demo(demo::Flags),
    /// Apply the CRDs, RBAC and webhooks to a cluster, and with --image run the manager there
    Install(Box<install::Flags>),
    /// Take over from HNC in place
    Adopt(Box<adopt::Flags>),
    /// Check an installation, and say how to mend what is wrong
    Doctor(Box<doctor::Flags>),
    /// Save the trees, the configuration, the quotas and what is inherited
    Backup(Box<backup::Flags>),
    /// Bring back what a backup holds
    Restore(Box<backup::restore::Flags>),
    /// Remove pleach, and keep every namespace and copy
    Uninstall(Box<uninstall::Flags>),
    /// Answer who can reach what, on a cluster or on files
    Net(Box<net::Flags>),
    /// Make and check Pod Security admission's configuration
    #[command(subcommand)]
    Psa(psa::Verb),
    /// Turn another tool's settings into tenancy policies
    #[command(subcommand)]
    Import(import::Tool),
    /// Keep the cluster's namespace trees, and serve the webhooks
    Manager(Box<manager::Flags>),
    /// Print a completion script for a shell
    Completion { shell: clap_complete::Shell },
}

fn definition() -> clap::Command {
    flags::like_go(Command::command())
}

/// Resolves when the process is asked to end. From this call on, those signals do nothing else.
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

pub fn main() -> ExitCode {
    // The demo offers the plugin as a link to this program.
    if std::env::args_os().next().is_some_and(|called| std::path::Path::new(&called).ends_with(hns::PROGRAM))
    {
        return hns::main();
    }
    let definition = definition();
    let arguments = manager::with_double_dashes(std::env::args_os().collect());
    let command =
        Command::from_arg_matches(&definition.get_matches_from(arguments)).unwrap_or_else(|e| e.exit());
    let outcome = block_on(async {
        match command {
            Command::Demo(flags) => return demo::run(flags).await,
            Command::Install(flags) => install::run(*flags).await?,
            Command::Adopt(flags) => adopt::run(*flags).await?,
            Command::Doctor(flags) => return doctor::run(*flags).await,
            Command::Backup(flags) => backup::run(*flags).await?,
            Command::Restore(flags) => backup::restore::run(*flags).await?,
            Command::Uninstall(flags) => uninstall::run(*flags).await?,
            Command::Net(flags) => return Ok(net::run(*flags).await),
            Command::Psa(verb) => return Ok(psa::run(verb).await),
            Command::Import(tool) => import::run(tool).await?,
            Command::Manager(flags) => manager::run(*flags).await?,
            Command::Completion { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Command::command(), "pleach", &mut script);
                print(&String::from_utf8_lossy(&script));
            }
        }
        Ok(ExitCode::SUCCESS)
    });
    outcome.unwrap_or_else(|error| {
        format!("error: {error:#}").lines().for_each(|line| eprintln!("{}", plain(line)));
        ExitCode::FAILURE
    })
}
