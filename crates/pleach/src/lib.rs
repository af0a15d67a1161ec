//! The commands of `pleach` and `kubectl-hns`: arguments in, text out.

// `println!` and `eprintln!` panic on a closed pipe.
#![deny(clippy::print_stdout, clippy::print_stderr)]

pub mod cli;
mod flags;
pub mod hns;
mod output;
mod review;

use std::time::Duration;

use pleach_client::Error;

/// One thread is enough to keep an API server busy, and keeps the manager small.
fn block_on<T>(task: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(task);
    runtime.shutdown_background();
    outcome
}

/// Runs a read-and-write step again while another writer gets in between, as the manager's status does.
async fn retrying<T>(mut step: impl AsyncFnMut() -> anyhow::Result<T>) -> anyhow::Result<T> {
    for attempt in 0..12 {
        match step().await {
            Err(error) if error.downcast_ref().is_some_and(Error::is_outdated) => {}
            outcome => return outcome,
        }
        tokio::time::sleep(Duration::from_millis(15 * attempt)).await;
    }
    step().await
}
