//! The manager: watches feed the controller, the writer carries out its decisions, and the
//! admission server judges requests. The rules themselves are in `pleach-core`.
//!
//! Every task is owned by [`run`], and the manager stops if one of them does.

mod admission;
mod certificate;
mod confirm;
mod intents;
mod judge;
mod lease;
mod metrics;
mod preflight;
mod probes;
mod quota;
mod rancher;
mod reads;
mod review;
mod rules;
mod shared;
mod tenancy;
mod trust;
mod watches;
mod writer;

use std::net::TcpListener;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;
use pleach_api::{CERT_SECRET, webhooks};
use pleach_client::Connection;
use pleach_core::kind;
use pleach_core::settings::Settings;
use tokio::task::JoinSet;

pub use self::certificate::Identity;
use self::shared::{Shared, Term};
pub use self::trust::{endpoints, identity_in, is_injected};

/// Where the admission server's certificate comes from.
#[derive(Debug, Clone)]
pub enum Certificates {
    /// Issued here, for this long, and kept in a Secret.
    Issued(Duration),
    /// `tls.crt` and `tls.key` in a folder that something else keeps current.
    Mounted(PathBuf),
}

pub struct Options {
    pub connection: Connection,
    pub settings: Settings,
    /// False for a replica that only serves admission.
    pub writes: bool,
    /// The Lease that a replica must hold to write. Without one, it is the only writer.
    pub lease: Option<String>,
    /// How long admission is still served after the signal to stop, for a Service to let go of the pod.
    pub shutdown_delay: Duration,
    pub concurrency: NonZeroUsize,
    pub throttle: Option<NonZeroU32>,
    pub certificates: Certificates,
    /// Whether object metrics are kept for each kind.
    pub metrics_by_kind: bool,
    pub admission: Option<TcpListener>,
    pub metrics: Option<TcpListener>,
    pub probes: Option<TcpListener>,
}

/// Tasks that are meant to run for ever.
#[derive(Default)]
struct Tasks(JoinSet<&'static str>);

impl Tasks {
    fn spawn<T>(&mut self, name: &'static str, task: impl Future<Output = T> + Send + 'static) {
        self.0.spawn(async move {
            task.await;
            name
        });
    }
}

/// Runs until `stop`, then hands the Lease over and lets open admission requests finish.
pub async fn run(options: Options, stop: impl Future<Output = ()>) -> Result<()> {
    let mut stop = std::pin::pin!(stop);
    let checked = tokio::select! {
        checked = preflight::check(&options) => checked?,
        () = &mut stop => return Ok(()),
    };
    tracing::info!(server = checked.client.server(), version = env!("CARGO_PKG_VERSION"), "starting");
    let shared = Arc::new(Shared::new(checked, &options));
    let mut tasks = Tasks::default();

    tenancy::start(&shared, &mut tasks);
    watches::start(&shared, &mut tasks);
    let validating =
        watches::one(&shared, &mut tasks, &kind::VALIDATING_WEBHOOKS, None, webhooks::VALIDATING);
    let mutating = watches::one(&shared, &mut tasks, &kind::MUTATING_WEBHOOKS, None, webhooks::MUTATING);
    let secret =
        watches::one(&shared, &mut tasks, &kind::SECRETS, Some(&shared.settings.namespace), CERT_SECRET);
    tasks.spawn("webhook rules", rules::keep(shared.clone(), validating.clone(), mutating.clone()));
    let keeper = trust::Keeper::new(&shared, options.certificates, options.admission.is_some());
    let served = keeper.served();
    tasks.spawn("certificates", keeper.run([validating, mutating], secret));
    intents::start(&shared, &mut tasks);
    let desk = quota::Desk::open(&shared, &mut tasks);
    tasks.spawn("writer", writer::run(shared.clone(), options.concurrency, options.throttle));
    probes::serve(&shared, &mut tasks, options.probes, options.metrics)?;

    let election = options.lease.filter(|_| options.writes).map(|name| {
        let watched =
            watches::one(&shared, &mut tasks, &kind::LEASES, Some(&shared.settings.namespace), &name);
        (lease::Elector::new(&shared, name), watched)
    });
    if options.writes && election.is_none() {
        shared.set_term(Term::Forever);
    }
    let handle = axum_server::Handle::new();
    let life = async {
        if let Some((elector, watched)) = &election {
            tokio::select! {
                () = &mut stop => {}
                () = elector.run(watched.clone()) => {}
            }
        } else {
            stop.await;
        }
        tracing::info!("stopping");
        shared.stop();
        if let Some((elector, _)) = &election {
            elector.release().await;
        }
        tokio::time::sleep(options.shutdown_delay).await;
        handle.graceful_shutdown(Some(Duration::from_secs(10)));
    };
    let server =
        options.admission.map(|listener| admission::server(&shared, desk, listener, served, handle.clone()));
    let server = futures::future::OptionFuture::from(server.transpose()?);
    let server = async { server.await.transpose().context("the admission server stopped") };
    tokio::select! {
        ended = futures::future::try_join(server, life.map(Ok)) => ended.map(drop),
        Some(ended) = tasks.0.join_next() => Err(anyhow!("the task {:?} stopped", ended?)),
    }
}
