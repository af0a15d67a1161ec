//! Holding back a group of requests: to a rate, and all together when the server asks one to wait.

use std::num::NonZeroU32;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

const BURST: Duration = Duration::from_millis(1500);

#[derive(Debug)]
pub struct Throttle {
    interval: Duration,
    /// The time at which the token bucket is full again, and the end of the pause that the server asked for.
    times: Mutex<(Instant, Instant)>,
}

impl Throttle {
    pub fn new(qps: Option<NonZeroU32>) -> Self {
        let interval = qps.map_or(Duration::ZERO, |qps| Duration::from_secs(1) / qps.get());
        Self { interval, times: Mutex::new((Instant::now(), Instant::now())) }
    }

    fn times(&self) -> MutexGuard<'_, (Instant, Instant)> {
        self.times.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes a request's share of the rate, and gives the time from which it may go.
    pub fn take(&self) -> Instant {
        let (full_at, _) = &mut *self.times();
        let now = Instant::now();
        *full_at = (*full_at).max(now) + self.interval;
        full_at.checked_sub(BURST).unwrap_or(now)
    }

    /// Returns the time until which a request would have to wait, if it would.
    pub fn held_until(&self) -> Option<Instant> {
        let (full_at, quiet_until) = *self.times();
        let until =
            (full_at + self.interval).checked_sub(BURST).map_or(quiet_until, |turn| turn.max(quiet_until));
        (until > Instant::now()).then_some(until)
    }

    pub async fn wait(&self) {
        let mut turn = self.take();
        loop {
            turn = turn.max(self.times().1);
            // A timer that is already due still waits for the next millisecond.
            if turn <= Instant::now() {
                return;
            }
            sleep_until(turn).await;
        }
    }

    pub fn pause(&self, pause: Duration) {
        let (_, quiet_until) = &mut *self.times();
        *quiet_until = (*quiet_until).max(Instant::now() + pause);
    }
}
