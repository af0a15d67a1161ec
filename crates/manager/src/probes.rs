//! `/healthz`, `/readyz` and `/metrics`.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use pleach_core::index::SyncState;

use crate::cache::Cache;
use crate::leadership::Leadership;
use crate::metrics::Metrics;
use crate::readiness::{Gate, Readiness};
use crate::tasks::Tasks;

pub struct Probes {
    cache: Arc<Cache>,
    leadership: Arc<Leadership>,
    readiness: Arc<Readiness>,
    metrics: Arc<Metrics>,
    was_ready: AtomicBool,
}

impl Probes {
    pub fn new(
        cache: Arc<Cache>,
        leadership: Arc<Leadership>,
        readiness: Arc<Readiness>,
        metrics: Arc<Metrics>,
    ) -> Self {
        Self { cache, leadership, readiness, metrics, was_ready: AtomicBool::new(false) }
    }

    fn check_synced(&self) -> Result<(), String> {
        let controller = self.cache.controller();
        let index = controller.index();
        if !index.is_tree_synced() {
            return Err("the namespace tree has not been listed".into());
        }
        if let Some((kind, _)) =
            index.stores().iter().find(|(_, store)| store.sync_state != SyncState::Synced)
        {
            return Err(format!("{kind} have not been listed"));
        }
        if index.enforces_quotas() && !index.are_quotas_synced() {
            return Err("quotas have not been listed".into());
        }
        if index.tenancy().is_loading() {
            return Err("tenancy policies have not been listed".into());
        }
        // Only the leader waits for the labels. If all replicas did, nobody would answer admission while
        // there is no leader.
        if self.leadership.leads() && !controller.parents_are_marked() {
            return Err("parent namespaces are being labelled".into());
        }
        Ok(())
    }

    /// Returns why the replica is not ready. After its first sync it stays ready while it loads a new kind or
    /// parent, because leaving the Service would refuse every guarded request in the meantime.
    fn check_ready(&self) -> Result<(), String> {
        if self.readiness.is_stopping() {
            return Err("it is stopping".into());
        }
        if !self.was_ready.load(Ordering::Relaxed) {
            self.check_synced()?;
            // Only the leader waits for the rules. In a rolling update, an old leader with other flags keeps
            // other rules, and stays until this replica is ready.
            if self.leadership.leads() {
                self.readiness.check_gate(Gate::Rules)?;
            }
        }
        self.readiness.check_gate(Gate::Certificate)?;
        if !self.was_ready.swap(true, Ordering::Relaxed) {
            tracing::info!("ready");
        }
        Ok(())
    }
}

fn spawn(tasks: &mut Tasks, listener: Option<TcpListener>, router: Router) -> std::io::Result<()> {
    let Some(listener) = listener else { return Ok(()) };
    listener.set_nonblocking(true)?;
    let runtime = tasks.runtime().clone();
    let _entered = runtime.enter();
    tasks.spawn(
        "HTTP server",
        axum::serve(tokio::net::TcpListener::from_std(listener)?, router).into_future(),
    );
    Ok(())
}

pub fn serve(
    state: Probes,
    (serving, probes): (&mut Tasks, Option<TcpListener>),
    (reconciling, metrics): (&mut Tasks, Option<TcpListener>),
) -> std::io::Result<()> {
    let state = Arc::new(state);
    let scraped = state.clone();
    let ready = move || async move {
        match state.check_ready() {
            Ok(()) => (StatusCode::OK, "ok".into()),
            Err(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {why}\n")),
        }
    };
    spawn(serving, probes, Router::new().route("/healthz", get("ok")).route("/readyz", get(ready)))?;

    let scrape = move || async move {
        let content_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
        let ready = scraped.check_ready().is_ok();
        (
            [(header::CONTENT_TYPE, content_type)],
            scraped.metrics.render(&scraped.cache.controller(), ready, scraped.leadership.leads()),
        )
    };
    spawn(reconciling, metrics, Router::new().route("/metrics", get(scrape)))
}
