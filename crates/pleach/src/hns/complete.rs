//! Shell completions: for `kubectl-hns` itself, and for `kubectl hns`, where kubectl asks us.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Arg, Command, ValueEnum};
use clap_complete::env::Shells;
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate};
use pleach_client::{Connection, Path};
use pleach_core::kind;
use pleach_core::model::text;

use crate::output::print_or_exit;

const VARIABLE: &str = "KUBECTL_HNS_COMPLETE";

#[derive(Clone, Copy, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
    Powershell,
    Elvish,
}

pub fn script(shell: Shell) -> Result<String> {
    let shells = Shells::builtins();
    let mut script = Vec::new();
    let completer = shell.to_possible_value().and_then(|name| shells.completer(name.get_name()));
    completer.context("that shell has no completions")?.write_registration(
        VARIABLE,
        "kubectl_hns",
        "kubectl-hns",
        "kubectl-hns",
        &mut script,
    )?;
    Ok(String::from_utf8(script)?)
}

/// Returns the namespaces of the current context, or none on an error, which a completion cannot report.
fn namespaces() -> Vec<CompletionCandidate> {
    let listed = crate::block_on(async {
        let client = Connection::default().open().await?.with_timeout(Duration::from_secs(2));
        Ok(client.list(&Path::of(&kind::NAMESPACES, None).metadata_only()).await?)
    });
    listed.unwrap_or_default().iter().map(|namespace| text(&namespace["metadata"]["name"]).into()).collect()
}

fn with_namespaces(command: Command) -> Command {
    let offer = |arg: Arg| {
        let names = arg.get_value_names().unwrap_or_default();
        let takes_one = names.iter().any(|name| name == "NAMESPACE" || name == "PARENT");
        if takes_one { arg.add(ArgValueCandidates::new(namespaces)) } else { arg }
    };
    command.mut_args(offer).mut_subcommands(with_namespaces)
}

/// Prints completions if this run is a request for them, and returns whether it was.
pub fn answer_request() -> bool {
    let definition = || with_namespaces(super::definition());
    let mut words: Vec<OsString> = std::env::args_os().collect();
    if words.get(1).is_none_or(|first| first != "__complete") {
        let request = CompleteEnv::with_factory(definition).var(VARIABLE).try_complete(words, None);
        return request.unwrap_or(true);
    }
    // kubectl's protocol: one candidate on each line, then a directive.
    words.remove(1);
    if words.len() == 1 {
        words.push(OsString::new());
    }
    let last = words.len() - 1;
    let candidates =
        clap_complete::engine::complete(&mut definition(), words, last, None).unwrap_or_default();
    let values = candidates.iter().map(CompletionCandidate::get_value).filter_map(OsStr::to_str);
    print_or_exit(&(values.map(|value| format!("{value}\n")).collect::<String>() + ":4\n"));
    true
}
