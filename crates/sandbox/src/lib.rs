//! etcd, `kube-apiserver` and `kube-controller-manager` on loopback, for the demo, the tests and the
//! benchmark. There is no kubelet, so pods stay Pending.
//!
//! No process or file outlives its owner, even one that is killed.

pub mod aws;
mod balancer;
mod conda;
mod control_plane;
pub mod debian;
mod download;
mod manager;
mod process;
mod programs;
mod replicas;
pub mod terraform;

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use pleach_core::sanitize::sanitize_lines;

pub use self::control_plane::Sandbox;
pub use self::manager::{Manager, Pleach};
pub use self::process::{Process, free_port};
pub use self::programs::{DEFAULT_VERSION, Programs, Wanted, helm};
pub use self::replicas::Replicas;

/// Lets another thread stop a start-up, which then cleans up and fails.
#[derive(Debug, Clone, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) {
            bail!("interrupted");
        }
        Ok(())
    }

    /// Polls until `done`. Returns false if time runs out.
    fn wait(&self, limit: Duration, mut done: impl FnMut() -> Result<bool>) -> Result<bool> {
        let started = Instant::now();
        while !done()? {
            self.check()?;
            if started.elapsed() > limit {
                return Ok(false);
            }
            std::thread::sleep(Duration::from_millis(25));
        }
        Ok(true)
    }
}

/// Prints a line on stderr. Unlike `eprintln!`, it does not panic on a closed pipe.
fn remark(line: &str) {
    let _ = writeln!(std::io::stderr(), "{}", sanitize_lines(line));
}

/// Says what is happening on stderr, and on a terminal shows that it still is.
fn progress(step: &str) -> ProgressBar {
    remark(step);
    let spinner = ProgressBar::new_spinner();
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}

/// An HTTP client for servers of our own, which no proxy may come between.
fn loopback_agent(tls: ureq::tls::TlsConfig) -> ureq::Agent {
    pleach_client::crypto();
    let config = ureq::Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_secs(5)));
    config.tls_config(tls).build().into()
}
