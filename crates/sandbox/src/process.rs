//! Processes and scratch folders that end with their owner.
//!
//! Each is watched by a small shell that waits for a pipe from the owner to close. Unlike a
//! destructor or a signal handler, that also works after SIGKILL.

use std::collections::BTreeSet;
use std::io::{PipeWriter, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail};

/// Returns a free loopback port below the ephemeral range, so that no outgoing connection can take it.
pub fn free_port() -> Result<u16> {
    static ALLOCATED: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let mut allocated = ALLOCATED.lock().unwrap_or_else(PoisonError::into_inner);
    let free =
        |port: &u16| allocated.insert(*port) && TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
    let found = std::iter::repeat_with(|| fastrand::u16(20000..32000)).take(1000).find(free);
    found.context("no port from 20000 to 32000 can be opened on 127.0.0.1")
}

/// Returns a shell in its own process group, so that Ctrl-C reaches only the owner.
fn shell(script: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script, "pleach-sandbox"]).process_group(0).stdout(Stdio::null()).stderr(Stdio::null());
    shell
}

/// A private folder, removed once its owner and all the processes started in it have ended.
pub struct Scratch {
    path: PathBuf,
    alive: Option<PipeWriter>,
    cleaner: Child,
}

impl Scratch {
    pub fn create_in(parent: &Path) -> Result<Arc<Self>> {
        let folder = tempfile::Builder::new()
            .prefix("pleach-")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir_in(parent)
            .with_context(|| format!("cannot make a folder in {}", parent.display()))?;
        let (ended, alive) = std::io::pipe()?;
        let mut cleaner = shell(r#"read -r _; command -p rm -rf -- "$1""#);
        let cleaner = cleaner.arg(folder.path()).stdin(ended).spawn().context("cannot run /bin/sh")?;
        Ok(Arc::new(Self { path: folder.keep(), alive: Some(alive), cleaner }))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path.join(name);
        std::fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// Starts `command` with its arguments and variables. If `isolated`, it inherits no other variables.
    pub fn spawn(self: &Arc<Self>, name: &str, command: &Command, isolated: bool) -> Result<Process> {
        let stem = self.path.join(name);
        let mut guard = shell(include_str!("guard.sh"));
        guard.arg(&stem).arg(command.get_program()).args(command.get_args()).current_dir(&self.path);
        if isolated {
            guard.env_clear();
        }
        guard.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let alive = self.alive.as_ref().expect("it is taken only on drop").try_clone()?;
        let guard = guard
            .stdin(Stdio::piped())
            .stdout(alive)
            .spawn()
            .with_context(|| format!("cannot start {name}"))?;
        Ok(Process { name: name.into(), stem, guard, _scratch: self.clone() })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.alive = None;
        let _ = self.cleaner.wait();
    }
}

/// A running program. Dropping this kills the process and waits for it to exit.
pub struct Process {
    name: String,
    stem: PathBuf,
    guard: Child,
    _scratch: Arc<Scratch>,
}

impl Process {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.stem.with_added_extension("log")).unwrap_or_default())
            .into_owned()
    }

    pub fn id(&self) -> Result<u32> {
        Ok(std::fs::read_to_string(self.stem.with_added_extension("pid"))?.trim().parse()?)
    }

    pub fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.guard.try_wait()?)
    }

    /// Sends a signal, such as `TERM`.
    pub fn signal(&mut self, signal: &str) -> Result<()> {
        Ok(writeln!(self.guard.stdin.as_ref().context("the process has been stopped")?, "{signal}")?)
    }

    /// Returns an error that says what happened, followed by the last lines of the log.
    pub fn failure(&self, what: &str) -> anyhow::Error {
        let log = self.log();
        let last: Vec<_> = log.lines().rev().filter(|line| !line.trim().is_empty()).take(8).collect();
        anyhow::anyhow!(
            "{} {what}:\n  {}",
            self.name,
            last.into_iter().rev().collect::<Vec<_>>().join("\n  ")
        )
    }

    pub fn require_running(&mut self) -> Result<()> {
        match self.exit_status()? {
            Some(status) => bail!(self.failure(&format!("has stopped ({status})"))),
            None => Ok(()),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // `wait` first closes the guard's stdin, which makes the guard kill the process.
        let _ = self.guard.wait();
    }
}
