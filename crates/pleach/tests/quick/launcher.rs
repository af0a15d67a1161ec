//! How `pleach cluster` finds and starts `pleach-cluster`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::common::*;

#[test]
fn pleach_cluster_runs_the_program_beside_it_or_on_path_or_says_how_to_get_it() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let own = folder.path().join("pleach");
    let path = folder.path().join("path");
    fs::hard_link(PLEACH, &own).and(fs::create_dir(&path)).unwrap();
    let run = || {
        Ran::of(
            Command::new(&own)
                .args(["cluster", "--help", "-f", "a b", "--", "-x"])
                .env_clear()
                .env("PATH", &path),
        )
    };
    run().fails_in_one_line(&["cargo install --locked --path crates/cluster"]);
    for (home, word) in [(path.as_path(), "far"), (folder.path(), "near")] {
        let program = home.join("pleach-cluster");
        fs::write(&program, format!("#!/bin/sh\nprintf '%s|' {word} \"$@\"\nexit 3\n")).unwrap();
        fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
        // A child that another test has just forked may still hold the file open.
        eventually_eq(|| (run().code, run().stdout), (Some(3), format!("{word}|--help|-f|a b|--|-x|")));
    }
}
