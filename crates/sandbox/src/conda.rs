//! Installs the programs from conda-forge, with whichever installer the machine has.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::bundle::{Bundle, file_name};
use crate::process::Scratch;
use crate::{Interrupt, progress};

pub struct Installer {
    name: &'static str,
    program: PathBuf,
}

pub fn installers() -> impl Iterator<Item = Installer> {
    let names = ["micromamba", "mamba", "conda", "pixi"].into_iter();
    names.filter_map(|name| Some(Installer { name, program: which::which(name).ok()? }))
}

impl Installer {
    pub fn install(
        &self,
        Bundle { title, packages, programs }: &Bundle,
        scratch: &Arc<Scratch>,
        into: &Path,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let _spinner = progress(&format!("Installing {title} with {} (only this once)", self.name));
        let run = |args: &[&str], prefix: &Path, packages: &[String]| {
            let mut command = Command::new(&self.program);
            let mut process =
                scratch.spawn(self.name, command.args(args).arg(prefix).args(packages), false)?;
            interrupt.wait(Duration::from_secs(30 * 60), || Ok(process.exit_status()?.is_some()))?;
            if !process.exit_status()?.is_some_and(|status| status.success()) {
                bail!(process.failure(&format!("could not install {title}")));
            }
            Ok(())
        };
        let mut prefix = scratch.path().join("environment");
        if self.name == "pixi" {
            run(&["init", "--channel", "conda-forge"], &prefix, &[])?;
            run(&["add", "--manifest-path"], &prefix.join("pixi.toml"), packages)?;
            prefix.push(".pixi/envs/default");
        } else {
            run(
                &["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"],
                &prefix,
                packages,
            )?;
        }
        // Copy only the binaries. They are Go programs, and need nothing else from the conda environment.
        for name in programs {
            let from = fs::canonicalize(prefix.join("bin").join(name));
            let to = into.join(file_name(name));
            from.and_then(|from| fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop)))
                .with_context(|| format!("{} did not install {name}", self.name))?;
        }
        Ok(())
    }
}
