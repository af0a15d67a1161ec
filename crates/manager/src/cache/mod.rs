//! The index of the cluster, and the watches that keep it current.
//!
//! Only this module applies events to the index. Other modules read it through [`Cache`] and subscribe to its
//! changes. The one [`Jobs`] handle, which goes to the writer, takes jobs from the queue and finishes them.

mod discovery;
mod watches;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use parking_lot::{FairMutex, FairMutexGuard};
use pleach_client::Client;
use pleach_core::controller::Controller;
use pleach_core::index::{Change, Event, Index, SyncState};
use pleach_core::queue::Time;
use pleach_core::quota::NamespacedName;
use pleach_core::settings::Settings;
use pleach_core::tenancy::Audit;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

pub use self::watches::Watched;
use crate::log_throttle::LogThrottle;
use crate::tasks::Tasks;

/// One thread's access to the index. Each thread has a client of its own, so that no request waits for the
/// other thread to drive its connection.
#[derive(Clone)]
pub struct Cache {
    pub client: Client,
    pub settings: Arc<Settings>,
    /// The lock is fair, so admission waits for at most one slice of the reconciler's work.
    controller: Arc<FairMutex<Controller>>,
    /// Notified when the queue may have a job.
    work: Arc<Notify>,
    tree_changed: watch::Sender<()>,
    generated_quota_changed: watch::Sender<()>,
    network_policy_changed: watch::Sender<()>,
    started: Instant,
    log: Arc<LogThrottle>,
}

/// Read access to the index. It holds the lock, so it must not be kept across an `await`.
pub struct IndexGuard<'a>(FairMutexGuard<'a, Controller>);

impl Deref for IndexGuard<'_> {
    type Target = Index;

    fn deref(&self) -> &Index {
        self.0.index()
    }
}

/// Starts the watches, except [`Cache::watch_usage`]. The [`Jobs`] handle is meant for the writer.
pub fn start(client: Client, settings: Settings, tasks: &mut Tasks) -> (Arc<Cache>, Jobs) {
    let settings = Arc::new(settings);
    let cache = Arc::new(Cache {
        client,
        controller: Arc::new(FairMutex::new(Controller::new(settings.clone(), false).deferring_boundaries())),
        settings,
        work: Arc::default(),
        tree_changed: watch::Sender::new(()),
        generated_quota_changed: watch::Sender::new(()),
        network_policy_changed: watch::Sender::new(()),
        started: Instant::now(),
        log: Arc::default(),
    });
    watches::start(&cache, tasks);
    discovery::start(&cache, tasks);
    (cache.clone(), Jobs(cache))
}

impl Cache {
    /// Returns access to the same index for another thread.
    pub fn with_client(&self, client: Client) -> Arc<Self> {
        Arc::new(Self { client, ..self.clone() })
    }

    pub fn index(&self) -> IndexGuard<'_> {
        IndexGuard(self.controller.lock())
    }

    /// Returns read access to the index and the queue together. It takes the same lock as [`Self::index`].
    pub fn controller(&self) -> impl Deref<Target = Controller> {
        self.controller.lock()
    }

    /// Returns the time on the queue's clock.
    pub fn now(&self) -> Time {
        self.started.elapsed()
    }

    pub fn instant(&self, time: Time) -> Instant {
        self.started + time
    }

    /// Subscribes to changes of the tree, the configuration and the policies.
    pub fn tree_changes(&self) -> watch::Receiver<()> {
        self.tree_changed.subscribe()
    }

    pub fn generated_quota_changes(&self) -> watch::Receiver<()> {
        self.generated_quota_changed.subscribe()
    }

    pub fn network_policy_changes(&self) -> watch::Receiver<()> {
        self.network_policy_changed.subscribe()
    }

    /// Waits until some namespace has a network boundary.
    pub async fn until_boundaries_exist(&self) {
        let mut changes = self.tree_changes();
        while !self.index().has_boundaries() {
            _ = changes.changed().await;
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    }

    /// Records whether the webhook configurations are installed and select all that they should.
    pub fn report_webhooks(&self, state: SyncState) {
        if *self.index().webhooks() != state {
            self.observe(Event::Webhooks(state));
        }
    }

    /// Records the users' NetworkPolicies that allow more than their boundary, each with an example.
    pub fn report_widenings(&self, widenings: BTreeMap<NamespacedName, String>) {
        if self.index().tenancy().widenings != widenings {
            self.observe(Event::Widenings(widenings));
        }
    }

    pub fn report_audits(&self, audits: BTreeMap<NamespacedName, Audit>) {
        if self.index().tenancy().audits != audits {
            self.observe(Event::Audits(audits));
        }
    }

    fn observe(&self, event: Event) {
        let signal = match event {
            Event::Changed(Change::Object(..) | Change::Quota(..))
            | Event::Audits(_)
            | Event::Clock(_)
            | Event::Intents(_)
            | Event::Webhooks(_)
            | Event::Widenings(_) => None,
            Event::Changed(Change::Boundary(..)) => Some(&self.network_policy_changed),
            Event::Changed(Change::GeneratedQuota(..)) | Event::QuotasListed(..) => {
                Some(&self.generated_quota_changed)
            }
            _ => Some(&self.tree_changed),
        };
        self.controller.lock().observe(event, self.now());
        self.work.notify_one();
        if let Some(signal) = signal {
            signal.send_replace(());
        }
    }
}

/// The right to take jobs from the queue and to finish them. Only one exists.
pub struct Jobs(Arc<Cache>);

impl Jobs {
    /// Returns write access to the controller. It takes the same lock as [`Cache::index`].
    pub fn controller(&self) -> FairMutexGuard<'_, Controller> {
        self.0.controller.lock()
    }

    /// Waits until the queue may have a job.
    pub async fn ready(&self) {
        self.0.work.notified().await;
    }

    /// Ends the current or the next wait in [`Self::ready`].
    pub fn wake(&self) {
        self.0.work.notify_one();
    }
}
