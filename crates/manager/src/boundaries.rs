//! Works out boundaries, and checks NetworkPolicies against them. A tenant decides how long either takes, so
//! both run on threads of their own.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex};

use pleach_core::Name;
use pleach_core::tenancy::{Boundary, BoundaryInput};
use pleach_netpol::boundary::escape;
use serde_json::Value;

use crate::budget::Budget;
use crate::sync::lock;

/// How many solutions are kept for the next namespace with the same input. The largest take a few MiB each.
const KEPT: usize = 3;

static THREADS: LazyLock<Budget> = LazyLock::new(|| Budget::new(1, 4));
static RECENT: Mutex<VecDeque<([u8; 32], Arc<Boundary>)>> = Mutex::new(VecDeque::new());

async fn on_own_thread<T: Send + 'static>(tree: &Name, work: impl FnOnce() -> T + Send + 'static) -> T {
    let turn = THREADS.take(tree, 1).await;
    // The thread keeps the turn, because it runs on if the request that waits for it is dropped.
    match tokio::task::spawn_blocking(move || (work(), turn).0).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down.
        Err(_) => std::future::pending().await,
    }
}

fn solve_or_recall(input: &BoundaryInput) -> Arc<Boundary> {
    if !input.is_costly() {
        return input.solve().into();
    }
    let digest = input.digest();
    if let Some((_, known)) = lock(&RECENT).iter().find(|(of, _)| *of == digest) {
        return known.clone();
    }
    let solved = Arc::new(input.solve());
    let mut recent = lock(&RECENT);
    recent.push_front((digest, solved.clone()));
    recent.truncate(KEPT);
    solved
}

pub async fn solve(tree: &Name, input: BoundaryInput) -> Arc<Boundary> {
    on_own_thread(tree, move || solve_or_recall(&input)).await
}

/// Returns an example of traffic that `spec` allows beyond `limits`.
pub async fn find_violation(
    tree: &Name,
    namespace: String,
    spec: Value,
    limits: BoundaryInput,
) -> Option<String> {
    on_own_thread(tree, move || escape(&namespace, &spec, &solve_or_recall(&limits).spec)).await
}
