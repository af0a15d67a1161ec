//! `pleach cluster`, which is a program of its own so that this one does not link the AWS SDK.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::anyhow;

const PROGRAM: &str = "pleach-cluster";

/// Replaces this process with that program, found beside this one or on PATH. It returns only on failure.
pub fn run(arguments: &[OsString]) -> anyhow::Error {
    let beside =
        std::env::current_exe().ok().map(|own| own.with_file_name(PROGRAM)).filter(|path| path.is_file());
    let program = beside.clone().unwrap_or(PROGRAM.into());
    match Command::new(&program).args(arguments).exec() {
        error if error.kind() == ErrorKind::NotFound && beside.is_none() => anyhow!(
            "{PROGRAM} is neither beside this program nor on PATH; \
             in pleach's source, run `cargo install --locked --path crates/cluster`"
        ),
        error => anyhow!("cannot run {}: {error}; install it again", program.display()),
    }
}
