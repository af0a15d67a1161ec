//! Carries out the controller's decisions, several at a time, each only once it is confirmed.

mod confirm;
mod copies;
mod displaced;
mod events;
mod expiry;
mod rejected;

use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::Arc;
use std::time::Duration;

use futures::future::{FutureExt, try_join_all};
use futures::stream::{FuturesUnordered, StreamExt};
use pleach_client::{Client, Error, Path};
use pleach_core::controller::{Job, Outcome};
use pleach_core::decide::{Action, Write};
use pleach_core::index::Key;
use pleach_core::model::Meta;
use pleach_core::queue::{Priority, Time};
use serde_json::Value;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, sleep_until};

use self::confirm::Confirmations;
use crate::cache::{Cache, Jobs};
use crate::judge::Judge;
use crate::leadership::Leadership;
use crate::log_throttle::LogThrottle;
use crate::metrics::Metrics;

/// How long bulk copying slows down after a step towards a new subnamespace. Creating one takes several
/// requests in a row, and each is slower on a busy server.
const BULK_SLOWDOWN: Duration = Duration::from_millis(100);
const SLOWED_BULK_WRITES: usize = 2;

pub struct Writer {
    cache: Arc<Cache>,
    jobs: Jobs,
    leadership: Arc<Leadership>,
    judge: Arc<Judge>,
    metrics: Arc<Metrics>,
    log: LogThrottle,
    /// The client for confirmed writes. It never waits or retries, because the confirmation would go stale.
    client: Client,
    patient: Client,
    confirmations: Confirmations,
}

impl Writer {
    pub fn new(
        cache: Arc<Cache>,
        jobs: Jobs,
        leadership: Arc<Leadership>,
        judge: Arc<Judge>,
        metrics: Arc<Metrics>,
        throttle: Option<NonZeroU32>,
    ) -> Self {
        let patient = cache.client.throttled(throttle);
        Self {
            cache,
            jobs,
            leadership,
            judge,
            metrics,
            log: LogThrottle::default(),
            client: patient.impatient(),
            patient,
            confirmations: Confirmations::default(),
        }
    }

    /// Writes whenever this replica leads. Jobs that are running when its term ends are abandoned.
    pub async fn run(mut self, concurrency: NonZeroUsize) {
        loop {
            self.leadership.until_leads(true).await;
            tracing::info!("this replica writes");
            self.jobs.controller().set_writes(true, self.cache.now());
            tokio::select! {
                biased;
                () = self.leadership.until_leads(false) => {}
                () = work_queue(&self, concurrency) => return,
                () = self.retry_rejected() => return,
            }
            tracing::info!("this replica no longer writes");
            self.jobs.controller().set_writes(false, self.cache.now());
            // No read from this term may confirm a job of the next.
            self.confirmations = Confirmations::default();
        }
    }
}

/// Returns the time of day, as Kubernetes writes it.
fn timestamp() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

async fn work_queue(writer: &Writer, concurrency: NonZeroUsize) {
    let Writer { cache, jobs, .. } = writer;
    let mut running = FuturesUnordered::new();
    let mut bulk = 0;
    let mut yields_until = Time::ZERO;
    let mut ticks = interval(Duration::from_secs(1));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let timer = {
            let mut controller = jobs.controller();
            let time_of_day = timestamp();
            let mut held = None;
            // Bulk jobs leave some slots free, so that no urgent job waits for them. A job is decided only
            // once the throttle lets it go, because a wait would make the decision stale.
            while running.len() < concurrency.get() {
                held = writer.client.held_until();
                if held.is_some() {
                    break;
                }
                let room = if cache.now() < yields_until {
                    SLOWED_BULK_WRITES
                } else {
                    concurrency.get().div_ceil(4) * 3
                };
                let least = if bulk < room { Priority::Bulk } else { Priority::NewNamespace };
                let Some(job) = controller.next(least, cache.now(), &time_of_day) else { break };
                if job.priority == Priority::NewNamespace || matches!(job.key, Key::Anchor { .. }) {
                    yields_until = cache.now() + BULK_SLOWDOWN;
                }
                writer.client.take_turn();
                let is_bulk = job.priority == Priority::Bulk;
                bulk += usize::from(is_bulk);
                running.push(writer.work(job).map(move |()| is_bulk));
            }
            let timer = controller.queue().next_timer().map(|time| cache.instant(time));
            held.or(timer).filter(|_| running.len() < concurrency.get())
        };
        tokio::select! {
            Some(was_bulk) = running.next() => bulk -= usize::from(was_bulk),
            () = jobs.ready() => {}
            () = sleep_until(timer.unwrap_or_else(Instant::now)), if timer.is_some() => {}
            _ = ticks.tick() => {
                jobs.controller().tick(cache.now());
                let idle = jobs.controller().queue().is_empty();
                writer.confirmations.expire(cache.now(), idle);
            }
        }
    }
}

fn object_path(key: &Key) -> Path {
    let (kind, namespace, name) = key.target();
    Path::object(kind, namespace, name)
}

impl Writer {
    fn should_requeue(&self, error: &Error) -> bool {
        if error.is_throttling() {
            self.log.warn("the API server turns requests away as too many, so writing waits");
        }
        error.is_throttling() || error.is_stale()
    }

    async fn work(&self, job: Job) {
        let measured = self.metrics.begin(&job.key);
        let outcome = self.confirm_and_act(&job).await.unwrap_or_else(|error| {
            if self.should_requeue(&error) { Outcome::Stale } else { Outcome::Failed(error.to_string()) }
        });
        if let Outcome::Failed(error) = &outcome {
            self.log.warn(&format!("cannot write {}, and will keep trying: {error}", job.key));
            if let Key::GeneratedQuota(place) = &job.key {
                self.raise_on_quotas(place, error).await;
            }
        }
        measured.end(&outcome);
        self.jobs.controller().finish(job, outcome, self.cache.now());
    }

    async fn confirm_and_act(&self, job: &Job) -> Result<Outcome, Error> {
        let key = &job.key;
        let reason = job.decision.reason;
        let action = if job.decision.confirm.is_empty() {
            job.decision.action.clone()
        } else {
            let read = |read| self.confirmations.read(&self.cache, &self.patient, job, read);
            let readings = try_join_all(job.decision.confirm.iter().map(read)).await?;
            // A live read can be a moment ahead of the watch, so wait briefly instead of requeueing the job.
            for pause in [1, 1, 2, 4, 8, 16, 32] {
                if !self.jobs.controller().is_behind(job, &readings) {
                    break;
                }
                sleep(Duration::from_millis(pause)).await;
            }
            let confirmed = self.jobs.controller().confirm(job, &readings);
            let Some(action) = confirmed else { return Ok(Outcome::Stale) };
            action
        };
        // Check the term again, because a process that was paused may get here before its timers fire.
        if !self.leadership.leads() {
            return Ok(Outcome::Stale);
        }
        tracing::debug!("writing {key}: {reason}");
        match (action, key) {
            (Action::Delete(meta), Key::Anchor { .. }) if job.decision.needs_admission => {
                self.expire(key, &meta).await
            }
            (Action::Copy(write), Key::Object(key)) => Ok(self.copy(key, &write).await),
            (Action::Delete(meta), Key::Object(key)) => Ok(self.remove_copy(key, &meta).await),
            (Action::Delete(meta), _) => {
                self.client.delete(&object_path(key), Some(&meta)).await?;
                tracing::info!("deleted {key}: {reason}");
                Ok(Outcome::Wrote)
            }
            (Action::Create(write), _) => self.write(key, &write, true).await,
            (Action::Patch(write), _) => self.write(key, &write, false).await,
            (Action::Warn(warning), _) => {
                self.raise(&warning).await;
                Ok(Outcome::Warned(*warning))
            }
            (Action::Nothing | Action::Copy(_), _) => Ok(Outcome::Stale),
        }
    }

    async fn send(&self, key: &Key, body: &Value, create: bool, dry_run: bool) -> Result<Value, Error> {
        let (kind, namespace, _) = key.target();
        let path = if create { Path::of(kind, namespace) } else { object_path(key) };
        let path = if dry_run { path.dry_run() } else { path };
        if create { self.client.create(&path, body).await } else { self.client.patch(&path, body).await }
    }

    async fn write(&self, key: &Key, write: &Write, create: bool) -> Result<Outcome, Error> {
        match self.send(key, &write.body, create, false).await {
            // Removing the last finalizer deletes the object, which then gets no new version.
            Ok(stored) if Meta::of(&stored).deleting => Ok(Outcome::Wrote),
            Ok(stored) if write.body["metadata"]["resourceVersion"] == *Meta::of(&stored).version => {
                Ok(Outcome::Failed(
                    "the server took the change and did not keep it; look for a mutating webhook".into(),
                ))
            }
            Ok(_) => Ok(Outcome::Wrote),
            Err(error) if error.is_rejection() && !error.is_stale() && !write.optional.is_empty() => {
                let rejections = self.find_rejected(key, write, create).await?;
                if rejections.is_empty() { Err(error) } else { Ok(Outcome::Rejected(rejections)) }
            }
            Err(error) => Err(error),
        }
    }
}
