//! Measures failover among three replicas: the time from signalling the leader until another replica has
//! copied a Role that was created just after the signal.

use std::time::{Duration, Instant};

use anyhow::Result;
use pleach_client::{Connection, Path};
use pleach_core::kind;
use pleach_sandbox::{Interrupt, Pleach, Replicas, Sandbox};
use serde_json::json;

use super::{create, namespace, print_spread, programs, until};

pub async fn run(binary: &std::path::Path, runs: usize) -> Result<()> {
    let sandbox = Sandbox::start(&programs()?, None, &Interrupt::default())?;
    let pleach = Pleach::install(&sandbox, binary)?;
    let mut replicas = Replicas::start(&pleach, 3, &[])?;
    let client = Connection::to(sandbox.kubeconfig()).open().await?;
    create(&client, &namespace("parent", "")).await?;
    create(&client, &namespace("child", "parent")).await?;

    let mut rows = [("SIGKILL", Vec::new()), ("SIGTERM", Vec::new())];
    let pause = Duration::from_millis(10);
    for run in 0..runs {
        for (signal, times) in &mut rows {
            // Vary the delay, so that the signals arrive at different points between two Lease renewals.
            tokio::time::sleep(Duration::from_millis(2000 * run as u64 / runs as u64)).await;
            let mut leader = replicas.take_leader()?;
            let started = Instant::now();
            leader.process.signal(signal.trim_start_matches("SIG"))?;
            until("the leader to stop", pause, async || Ok(!leader.leads())).await?;

            let name = format!("{}-{run}", signal.to_lowercase());
            let roles = Path::of(&kind::ROLES, Some("parent"));
            let role = json!({"metadata": {"name": name}});
            // Retry, because the API server may still hold a connection to the stopped replica.
            until("admission", pause, async || Ok(client.create(&roles, &role).await.is_ok())).await?;
            let copy = Path::object(&kind::ROLES, Some("child"), &name);
            until("the copy", pause, async || Ok(client.find(&copy).await?.is_some())).await?;
            times.push(started.elapsed().as_secs_f64());
            replicas.add(&pleach, &[])?;
        }
    }
    print_spread(&format!("Writing resumes, {runs} runs, s"), &rows);
    Ok(())
}
