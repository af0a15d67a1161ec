//! Unpacks Debian packages, which installs nothing and does not need root.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Runs a command to completion. On failure, the error includes its stderr.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {name}"))?;
    ensure!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

/// Unpacks `package` into the new folder `into`, optionally with the dependencies that this machine lacks.
pub fn unpack(package: &str, with_dependencies: bool, into: &Path) -> Result<()> {
    let scratch = tempfile::tempdir_in(into.with_file_name(""))?;
    let scratch_path = |name: &str| scratch.path().join(name);
    for name in ["lists/partial", "archives/partial", "root"] {
        fs::create_dir_all(scratch_path(name))?;
    }
    let fetch: &[&str] = if with_dependencies {
        &["install", "--yes", "--download-only", "--no-install-recommends", package]
    } else {
        &["download", package]
    };
    for arguments in [&["update"], fetch] {
        let mut apt = Command::new("apt-get");
        for (option, folder) in
            [("Dir::State::Lists", "lists"), ("Dir::Cache", ""), ("Dir::Cache::Archives", "archives")]
        {
            apt.arg(format!("-o{option}={}", scratch_path(folder).display()));
        }
        run(apt
            .args(["-oDebug::NoLocking=1", "-oAPT::Sandbox::User=root"])
            .args(arguments)
            .current_dir(scratch_path("archives")))?;
    }
    for file in fs::read_dir(scratch_path("archives"))? {
        let file = file?.path();
        if file.extension().is_some_and(|extension| extension == "deb") {
            run(Command::new("dpkg-deb").arg("-x").arg(file).arg(scratch_path("root")))?;
        }
    }
    Ok(fs::rename(scratch_path("root"), into)?)
}
