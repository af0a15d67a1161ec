//! `/healthz`, `/readyz` and `/metrics`.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use pleach_core::index::View;

use crate::Tasks;
use crate::shared::{Gate, Shared};

fn has_whole_view(shared: &Shared) -> Result<(), String> {
    let controller = shared.controller();
    let index = controller.index();
    if !index.knows_tree() {
        return Err("the namespace tree has not been listed".into());
    }
    if let Some((kind, _)) = index.shelves().iter().find(|(_, shelf)| shelf.view != View::Whole) {
        return Err(format!("{kind} have not been listed"));
    }
    if index.enforces_quotas() && !index.knows_quotas() {
        return Err("quotas have not been listed".into());
    }
    if index.tenancy().is_loading() {
        return Err("tenancy policies have not been listed".into());
    }
    // While nobody leads, a replica that waited for this would leave admission unanswered as well.
    if shared.leads() && !controller.parents_are_marked() {
        return Err("parent namespaces are being labelled".into());
    }
    Ok(())
}

/// Once started, a manager stays ready while it takes in a new kind or parent: leaving the
/// Service for that would refuse every guarded request in the meantime.
fn readiness(shared: &Shared, started: &AtomicBool) -> Result<(), String> {
    if shared.is_stopping() {
        return Err("it is stopping".into());
    }
    if !started.load(Ordering::Relaxed) {
        has_whole_view(shared)?;
        // A leader with other flags keeps other rules, and in a rolling update it stays until this one is ready.
        if shared.leads() {
            shared.check_gate(Gate::Rules)?;
        }
    }
    shared.check_gate(Gate::Certificate)?;
    if !started.swap(true, Ordering::Relaxed) {
        tracing::info!("ready");
    }
    Ok(())
}

fn spawn(tasks: &mut Tasks, listener: Option<TcpListener>, router: Router) -> std::io::Result<()> {
    let Some(listener) = listener else { return Ok(()) };
    listener.set_nonblocking(true)?;
    tasks.spawn(
        "HTTP server",
        axum::serve(tokio::net::TcpListener::from_std(listener)?, router).into_future(),
    );
    Ok(())
}

pub fn serve(
    shared: &Arc<Shared>,
    tasks: &mut Tasks,
    probes: Option<TcpListener>,
    metrics: Option<TcpListener>,
) -> std::io::Result<()> {
    let (state, started) = (shared.clone(), Arc::new(AtomicBool::new(false)));
    let scraped = started.clone();
    let ready = move || async move {
        match readiness(&state, &started) {
            Ok(()) => (StatusCode::OK, "ok".into()),
            Err(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {why}\n")),
        }
    };
    spawn(tasks, probes, Router::new().route("/healthz", get("ok")).route("/readyz", get(ready)))?;

    let state = shared.clone();
    let scrape = move || async move {
        let content_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
        let ready = readiness(&state, &scraped).is_ok();
        (
            [(header::CONTENT_TYPE, content_type)],
            state.metrics.render(&state.controller(), ready, state.leads()),
        )
    };
    spawn(tasks, metrics, Router::new().route("/metrics", get(scrape)))
}
