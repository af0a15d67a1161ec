//! Checks whether a NetworkPolicy allows more than its namespace's boundary.

use std::sync::Arc;

use pleach_netpol::boundary::escape;
use serde_json::Value;
use tokio::sync::Semaphore;

/// Returns an example of traffic that `spec` allows beyond `limits`. The search runs on a blocking thread,
/// because a tenant controls how long it takes, and the manager has one thread for everything else.
pub async fn find_violation(namespace: String, spec: Value, limits: Arc<Value>) -> Option<String> {
    static TURNS: Semaphore = Semaphore::const_new(2);
    let turn = TURNS.acquire().await;
    let judge = move || (escape(&namespace, &spec, &limits), turn).0;
    tokio::task::spawn_blocking(judge).await.unwrap_or_else(|_| Some("that was not judged".into()))
}
