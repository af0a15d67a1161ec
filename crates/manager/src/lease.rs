//! Electing the replica that writes, through a Lease.
//!
//! No other node's clock is trusted: a Lease has expired once this replica has seen it unchanged for its
//! whole duration. Two replicas may both write for a moment, which is harmless, because each write names the
//! version that it was decided on. So the Lease can be short.

use std::sync::Arc;
use std::time::Duration;

use pleach_client::{Client, Error, Path};
use pleach_core::kind;
use pleach_core::model::text;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use crate::cache::Watched;
use crate::leadership::{Leadership, Term};
use crate::log_throttle::LogThrottle;

const SHORTEST: Duration = Duration::from_secs(4);
const LONGEST: Duration = Duration::from_secs(15);
/// How long after its last renewal the holder goes on writing while it tries for the next, unless it sees
/// another holder.
const GRACE: Duration = Duration::from_secs(10);
const RENEWAL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(500);

/// The Lease lasts longer after slow renewals, so that it stays with its holder on a slow API server.
#[derive(Default)]
struct Latency {
    /// The slowest renewal, which counts for less with each later one.
    slowest: Duration,
}

impl Latency {
    fn record(&mut self, renewal: Duration) {
        self.slowest = renewal.max(self.slowest.mul_f64(0.97));
    }

    fn lease_duration(&self) -> Duration {
        Duration::from_secs((SHORTEST + 4 * self.slowest).min(LONGEST).as_secs())
    }
}

pub struct Elector {
    leadership: Arc<Leadership>,
    client: Client,
    namespace: String,
    name: String,
    identity: String,
    log: LogThrottle,
}

impl Elector {
    pub fn new(client: &Client, leadership: Arc<Leadership>, namespace: &str, name: String) -> Self {
        // In a pod, the host name is the pod's. The random suffix tells a restarted container from its
        // predecessor.
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "pleach".into());
        let identity = format!("{host}_{:016x}", fastrand::u64(..));
        Self {
            leadership,
            client: client.with_timeout(Duration::from_secs(3)),
            namespace: namespace.into(),
            name,
            identity,
            log: LogThrottle::default(),
        }
    }

    fn leases(&self) -> Path {
        Path::of(&kind::LEASES, Some(&self.namespace))
    }

    fn holds(&self, lease: Option<&Value>) -> bool {
        lease.is_some_and(|lease| lease["spec"]["holderIdentity"] == self.identity)
    }

    /// Returns when this replica may take `lease`, which it has seen unchanged from `since` on.
    fn free_at(&self, lease: Option<&Value>, since: Instant) -> Instant {
        match lease.map(|lease| &lease["spec"]) {
            Some(spec) if !text(&spec["holderIdentity"]).is_empty() && !self.holds(lease) => {
                since + spec["leaseDurationSeconds"].as_u64().map_or(LONGEST, Duration::from_secs)
            }
            // A deleted Lease is free at once too. Its holder finds out at the next renewal.
            _ => since,
        }
    }

    async fn claim(&self, lease: Option<&Value>, duration: Duration) -> Result<Value, Error> {
        let now = format!("{:.6}", jiff::Timestamp::now());
        let mut claimed = lease.cloned().unwrap_or_else(|| json!({"metadata": {"name": self.name}}));
        let spec = &mut claimed["spec"];
        if !self.holds(lease) {
            spec["leaseTransitions"] = json!(spec["leaseTransitions"].as_u64().map_or(0, |count| count + 1));
            spec["holderIdentity"] = json!(self.identity);
            spec["acquireTime"] = json!(now);
        }
        spec["renewTime"] = json!(now);
        spec["leaseDurationSeconds"] = json!(duration.as_secs());
        match lease {
            Some(_) => self.client.replace(&self.leases().join(&self.name), &claimed).await,
            None => self.client.create(&self.leases(), &claimed).await,
        }
    }

    /// Takes or renews the Lease. It returns when the write was sent. If the Lease is not ours and differs
    /// from `seen`, the inner error returns it untouched.
    async fn attempt(
        &self,
        seen: Option<&Value>,
        duration: Duration,
    ) -> Result<Result<Instant, Option<Value>>, Error> {
        let live = self.client.find(&self.leases().join(&self.name)).await?;
        let spec = |lease: Option<&Value>| lease.map(|lease| lease["spec"].clone());
        if !self.holds(live.as_ref()) && spec(live.as_ref()) != spec(seen) {
            return Ok(Err(live));
        }
        let sent = Instant::now();
        self.claim(live.as_ref(), duration).await?;
        self.leadership.set_term(Term::Until(sent + duration));
        Ok(Ok(sent))
    }

    pub async fn run(&self, mut watched: Watched) {
        let mut seen = None::<Value>;
        let mut since = Instant::now();
        let mut renewed = since;
        let mut latency = Latency::default();
        loop {
            let is_due = tokio::select! {
                () = sleep_until(self.free_at(seen.as_ref(), since)) => true,
                Ok(()) = watched.changed() => false,
            };
            let latest = if is_due {
                // A holder that was paused for longer than its term gets no grace.
                if self.leadership.leads() {
                    self.leadership.set_term(Term::Until(renewed + GRACE.max(latency.lease_duration())));
                }
                let started = Instant::now();
                let outcome = self.attempt(seen.as_ref(), latency.lease_duration()).await;
                latency.record(started.elapsed());
                match outcome {
                    Ok(Ok(sent)) => {
                        renewed = sent;
                        sleep_until(sent + RENEWAL).await;
                        // What the watch showed meanwhile is no newer than the next read.
                        watched.mark_unchanged();
                        seen = None;
                        continue;
                    }
                    Ok(Err(live)) => live,
                    Err(error) => {
                        if !error.is_outdated() {
                            self.log.warn(&format!("cannot take or renew the Lease {}: {error}", self.name));
                        }
                        sleep(RETRY).await;
                        continue;
                    }
                }
            } else {
                watched.borrow_and_update().clone().flatten()
            };
            if !self.holds(latest.as_ref()) {
                self.leadership.set_term(Term::Out);
            }
            if latest.as_ref().map(|lease| &lease["spec"]) != seen.as_ref().map(|lease| &lease["spec"]) {
                seen = latest;
                since = Instant::now();
            }
        }
    }

    /// Gives the Lease up, so that another replica can take over at once. Call this only after writing has
    /// stopped.
    pub async fn release(&self) {
        let path = self.leases().join(&self.name);
        let attempt = async || {
            let Some(mut lease) = self.client.find(&path).await?.filter(|lease| self.holds(Some(lease)))
            else {
                return Ok(());
            };
            lease["spec"]["holderIdentity"] = json!("");
            lease["spec"]["leaseDurationSeconds"] = json!(1);
            self.client.replace(&path, &lease).await.map(|_| tracing::info!("handed the Lease over"))
        };
        let released = match attempt().await {
            // A renewal that was still in flight caused the conflict.
            Err(error) if Error::is_outdated(&error) => attempt().await,
            other => other,
        };
        if let Err(error) = released {
            tracing::warn!("cannot hand the Lease over, so it has to run out: {error}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lease_lasts_longer_for_a_while_after_a_slow_renewal() {
        let mut latency = Latency::default();
        let mut after = |milliseconds| {
            latency.record(Duration::from_millis(milliseconds));
            latency.lease_duration().as_secs()
        };
        assert_eq!([after(20), after(1000), after(20), after(6000)], [4, 8, 7, 15]);
        assert_eq!(Vec::from_iter((0..120).map(|_| after(20))).last(), Some(&4));
    }
}
