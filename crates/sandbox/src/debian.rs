//! Unpacking Debian's packages, which installs nothing and needs no root.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Runs a command to its end, and fails with what it printed.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {name}"))?;
    ensure!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

/// Makes the folder `into`, with `package` and, if asked, what it needs and this machine lacks.
pub fn unpack(package: &str, with_needs: bool, into: &Path) -> Result<()> {
    let scratch = tempfile::tempdir_in(into.with_file_name(""))?;
    let at = |name: &str| scratch.path().join(name);
    ["lists/partial", "archives/partial", "root"].iter().try_for_each(|name| fs::create_dir_all(at(name)))?;
    let fetch: &[&str] = if with_needs {
        &["install", "--yes", "--download-only", "--no-install-recommends", package]
    } else {
        &["download", package]
    };
    for arguments in [&["update"], fetch] {
        let mut apt = Command::new("apt-get");
        for (option, folder) in
            [("Dir::State::Lists", "lists"), ("Dir::Cache", ""), ("Dir::Cache::Archives", "archives")]
        {
            apt.arg(format!("-o{option}={}", at(folder).display()));
        }
        run(apt
            .args(["-oDebug::NoLocking=1", "-oAPT::Sandbox::User=root"])
            .args(arguments)
            .current_dir(at("archives")))?;
    }
    for file in fs::read_dir(at("archives"))? {
        let file = file?.path();
        if file.extension().is_some_and(|it| it == "deb") {
            run(Command::new("dpkg-deb").arg("-x").arg(file).arg(at("root")))?;
        }
    }
    Ok(fs::rename(at("root"), into)?)
}
