//! Waits for the cluster to catch up.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

/// Repeats `attempt` until it gives something. An error ends the wait at once.
pub async fn until<T>(
    limit: Duration,
    what: &str,
    mut attempt: impl AsyncFnMut() -> Result<Option<T>>,
) -> Result<T> {
    let started = Instant::now();
    loop {
        if let Some(found) = attempt().await? {
            return Ok(found);
        }
        if started.elapsed() > limit {
            bail!("gave up after {} s of waiting for {what}", limit.as_secs());
        }
        let pause = Duration::from_millis(50) + started.elapsed() / 10;
        tokio::time::sleep(pause.min(Duration::from_secs(1))).await;
    }
}

/// Repeats a request for as long as it fails, but for at most half a minute. RBAC and quotas take a moment to
/// come into effect.
pub async fn until_accepted<T, E>(
    limit: Duration,
    mut request: impl AsyncFnMut() -> Result<T, E>,
) -> Result<T, E> {
    let started = Instant::now();
    loop {
        match request().await {
            Err(_) if started.elapsed() < limit.min(Duration::from_secs(30)) => {}
            outcome => return outcome,
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}
