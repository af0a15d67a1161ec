//! The exact help and output of the real programs.

use std::path::Path;
use std::process::Command;

use crate::common::*;
use crate::snapshot::Snapshots;

/// Returns the names in the "Commands:" section of a help text, apart from `help` itself.
fn subcommands(help: &str) -> Vec<&str> {
    let section = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let rows = section.take_while(|line| !line.is_empty()).filter_map(|line| line.strip_prefix("  "));
    // A row that is indented further continues a description.
    rows.filter_map(|row| row.split(' ').next()).filter(|name| !["", "help"].contains(name)).collect()
}

/// Adds the help of the command `words`, and of every command below it, to `files`.
fn collect_help(program: &str, words: &[&str], files: &mut Vec<(String, String)>) {
    let arguments = match words {
        // `pleach cluster --help` is answered by another program, which may not be built.
        ["pleach", "cluster"] => vec!["help", "cluster"],
        _ => [&words[1..], &["--help"]].concat(),
    };
    let help = run(program, Path::new(NOWHERE), arguments).ok();
    for subcommand in subcommands(&help) {
        collect_help(program, &[words, &[subcommand]].concat(), files);
    }
    files.push((format!("{}.txt", words.join("_")), help));
}

#[test]
fn help_of_every_command() {
    let mut files = Vec::new();
    collect_help(PLEACH, &["pleach"], &mut files);
    collect_help(HNS, &["kubectl-hns"], &mut files);
    Snapshots::at("quick/snapshots/help").assert_match(&files);
}

fn pleach(arguments: &str) -> Ran {
    let mut command = Command::new(PLEACH);
    command.args(arguments.split_whitespace()).env_clear().env("KUBECONFIG", NOWHERE);
    Ran::of(command.current_dir(xtask::root()))
}

#[test]
fn install_dry_run() {
    let manifests = pleach("install --dry-run --image=example.com/pleach:1").ok();
    Snapshots::at("quick/snapshots/install").assert_match(&[("dry-run.yaml".into(), manifests)]);
}

#[test]
fn offline_plan_in_each_form() {
    let plan = "plan --offline --against examples/acme --prune=false -f examples/reorg.yaml";
    let files = [("text", "txt"), ("json", "json"), ("markdown", "md")].map(|(form, extension)| {
        (format!("reorg.{extension}"), pleach(&format!("{plan} -o {form}")).ends(2, &[]))
    });
    Snapshots::at("quick/snapshots/plan").assert_match(&files);
}
