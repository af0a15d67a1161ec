//! The tools that mock AWS and validate what is rendered for it: moto, cfn-lint, cloud-init and kubeadm.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::bundle::Bundle;
use crate::debian::{self, run};
use crate::download::Releases;
use crate::process::{Process, Scratch, free_port};
use crate::programs::{DEFAULT_VERSION, cache, fill};
use crate::{Interrupt, progress};

/// The pip packages. The last two are dependencies of cloud-init that the first two do not install.
const PACKAGES: [&str; 4] = ["moto[server]==5.2.7", "cfn-lint==1.64.0", "configobj", "oauthlib"];

/// Returns a folder in the cache, which `make` fills on first use.
fn cached(name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let folder = cache()?.join(name);
    fs::create_dir_all(cache()?)?;
    let lock = File::create(folder.with_added_extension("lock"))?;
    let done = folder.join("complete");
    lock.lock()?;
    if !done.exists() {
        let _spinner = progress(&format!("Installing {name} (only this once)"));
        let _ = fs::remove_dir_all(&folder);
        make(&folder)?;
        File::create(done)?;
    }
    Ok(folder)
}

/// Returns a command from the Python environment that has moto, boto3 and cfn-lint. Its environment is
/// cleared, so that it cannot find real credentials.
pub fn python(program: &str) -> Result<Command> {
    let folder = cached("moto-5.2.7-cfn-lint-1.64.0", |folder| {
        run(Command::new("python3").args(["-m", "venv"]).arg(folder))
            .context("the tests need Python 3.10 or later, with venv")?;
        run(Command::new(folder.join("bin/pip")).args(["install", "--no-compile"]).args(PACKAGES))
    })?;
    let mut command = Command::new(folder.join("bin").join(program));
    command.env_clear().env("AWS_EC2_METADATA_DISABLED", "true");
    Ok(command)
}

/// Returns cloud-init from PATH, or else from Debian's package.
pub fn cloud_init() -> Result<Command> {
    if let Ok(found) = which::which("cloud-init") {
        return Ok(Command::new(found));
    }
    let folder = cached("cloud-init", |folder| debian::unpack("cloud-init", false, folder))
        .context("put cloud-init on PATH")?;
    let mut command = python("python")?;
    command
        .env("PYTHONPATH", folder.join("usr/lib/python3/dist-packages"))
        .args(["-m", "cloudinit.cmd.main"]);
    Ok(command)
}

pub fn kubeadm() -> Result<PathBuf> {
    let cache = cache()?;
    let interrupt = Interrupt::default();
    let folder = cache.join(format!("kubeadm-{DEFAULT_VERSION}"));
    let bundle = Bundle {
        title: "kubeadm".into(),
        packages: vec![format!("kubernetes-server=={DEFAULT_VERSION}")],
        programs: vec!["kubeadm"],
    };
    fill(&cache, &folder, &bundle, &interrupt, |into| {
        Releases::from_env()?.fetch_program(DEFAULT_VERSION, "kubeadm", into, &interrupt)
    })?;
    Ok(folder.join("kubeadm"))
}

/// Starts moto on loopback, and returns its process and port.
pub fn moto() -> Result<(Process, u16)> {
    let port = free_port()?;
    let mut command = python("moto_server")?;
    command.args(["--host", "127.0.0.1", "--port", &port.to_string()]);
    let mut process = Scratch::create_in(&std::env::temp_dir())?.spawn("moto", &command, true)?;
    let is_up =
        || process.require_running().map(|()| std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    if !Interrupt::default().wait(Duration::from_secs(180), is_up)? {
        bail!(process.failure("did not listen in three minutes"));
    }
    Ok((process, port))
}
