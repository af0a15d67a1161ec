//! Measurements that are repeated beside other work.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use pleach_api::webhooks::MUTATE_PATH;
use pleach_client::{Client, Connection, Path};
use pleach_sandbox::{Pleach, Sandbox};
use serde_json::json;
use tokio::time::sleep;

/// Repeats a measurement on a thread of its own, so that the noisy tenant's requests do not delay it.
pub struct Probe {
    is_stopped: Arc<AtomicBool>,
    thread: JoinHandle<Result<Vec<f64>>>,
}

impl Probe {
    pub fn start(
        kubeconfig: PathBuf,
        measure: impl AsyncFn(&Client) -> Result<Duration> + Send + 'static,
    ) -> Self {
        let is_stopped = Arc::<AtomicBool>::default();
        let stop = is_stopped.clone();
        let thread = std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
                let client = Connection::to(kubeconfig).open().await?;
                let mut seconds = Vec::new();
                while seconds.is_empty() || !stop.load(Ordering::Relaxed) {
                    seconds.push(measure(&client).await?.as_secs_f64());
                }
                Ok(seconds)
            })
        });
        Self { is_stopped, thread }
    }

    /// Starts timing the manager's admission server.
    pub fn of_admission(sandbox: &Sandbox, pleach: &Pleach) -> Result<Self> {
        Ok(Self::start(webhook_kubeconfig(sandbox, pleach)?, admission))
    }

    /// Starts timing how late the machine wakes a thread that has nothing to do. Any probe can be as late.
    pub fn of_machine(sandbox: &Sandbox) -> Self {
        Self::start(sandbox.kubeconfig(), async |_: &Client| {
            let pause = Duration::from_millis(5);
            let started = Instant::now();
            std::thread::sleep(pause);
            Ok(started.elapsed().saturating_sub(pause))
        })
    }

    /// Returns the seconds that each measurement took.
    pub fn finish(self) -> Result<Vec<f64>> {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.thread.join().map_err(|_| anyhow!("a probe panicked"))?
    }
}

/// Times a review that needs the index and no read. It goes straight to the manager, so the time is the
/// manager's own.
async fn admission(webhook: &Client) -> Result<Duration> {
    sleep(Duration::from_millis(20)).await;
    let quiet = json!({"metadata": {"name": "quiet"}});
    let request = json!({
        "uid": "probe",
        "operation": "UPDATE",
        "resource": {"resource": "namespaces"},
        "userInfo": {"username": "probe"},
        "object": quiet,
        "oldObject": quiet,
    });
    let started = Instant::now();
    let reply = webhook.create(&Path::root(&MUTATE_PATH[1..]), &json!({"request": request})).await?;
    ensure!(reply["response"]["allowed"] == true, "the probe was refused: {reply}");
    Ok(started.elapsed())
}

/// Writes a kubeconfig whose server is the manager's admission server.
fn webhook_kubeconfig(sandbox: &Sandbox, pleach: &Pleach) -> Result<PathBuf> {
    let server = format!("https://127.0.0.1:{}", pleach.webhook_port);
    let kubeconfig = json!({
        "clusters": [{"name": "manager", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
        "users": [{"name": "manager", "user": {}}],
        "contexts": [{"name": "manager", "context": {"cluster": "manager", "user": "manager"}}],
        "current-context": "manager",
    });
    let path = sandbox.folder().join("webhook.kubeconfig");
    std::fs::write(&path, kubeconfig.to_string())?;
    Ok(path)
}
