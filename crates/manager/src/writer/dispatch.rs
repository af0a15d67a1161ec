//! Takes jobs from the queue and runs them. It holds the index only for short slices.

use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::time::Duration;

use futures::stream::{FuturesUnordered, StreamExt};
use pleach_core::Name;
use pleach_core::controller::Job;
use pleach_core::index::Key;
use pleach_core::queue::{Priority, Share, Time};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until, timeout};

use super::{Writer, timestamp};
use crate::sync::lock;

/// How long the index is held to look at dirty keys, and then again to take jobs.
const SLICE: Duration = Duration::from_millis(2);
/// A job that takes longer than this gives its slot to other trees.
const SLOW_JOB: Duration = Duration::from_secs(1);

/// Bulk copying slows down for a moment after each step towards a new subnamespace. Creating one takes
/// several requests in a row, and each is slower on a busy server.
#[derive(Default)]
struct Slowdown {
    until: Time,
    /// Slowing down for a moment moves this on by twice as long.
    paid_until: Time,
}

impl Slowdown {
    const AFTER_A_STEP: Duration = Duration::from_millis(100);
    /// A slowdown lasts at most this long, and takes at most half of all time. Otherwise a tenant who never
    /// stops creating subnamespaces could slow the others for ever.
    const LONGEST: Duration = Duration::from_secs(1);

    fn extend(&mut self, now: Time) {
        let until = now + Self::AFTER_A_STEP;
        let paid_until = self.paid_until.max(now) + 2 * until.saturating_sub(self.until.max(now));
        if paid_until <= now + Self::LONGEST {
            *self = Self { until, paid_until };
        }
    }

    /// Returns whether a job may start while `bulk` jobs of bulk work are running.
    fn admits(&self, priority: Priority, bulk: usize, now: Time) -> bool {
        let room = if priority == Priority::Tightening { 4 } else { 2 };
        !priority.is_bulk() || bulk < room || now >= self.until
    }
}

fn slice() -> impl Fn() -> bool + Copy {
    let end = Instant::now() + SLICE;
    move || Instant::now() < end
}

/// Runs a job, and returns its priority.
async fn run_job(writer: &Writer, share: &Mutex<Share>, job: Job) -> Priority {
    let tree = job.tree.clone();
    let priority = job.priority;
    let mut work = std::pin::pin!(writer.work(job));
    let mut is_slow = false;
    if timeout(SLOW_JOB, &mut work).await.is_err() {
        is_slow = lock(share).set_slow(&tree);
        writer.jobs.wake();
        work.await;
    }
    lock(share).finish(&tree, is_slow);
    priority
}

pub async fn run(writer: &Writer, concurrency: NonZeroUsize) {
    let Writer { cache, jobs, client, .. } = writer;
    let share = Mutex::new(Share::new(concurrency.get()));
    let mut running = FuturesUnordered::new();
    let mut bulk = 0;
    let mut slowdown = Slowdown::default();
    let mut ticks = interval(Duration::from_secs(1));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        jobs.controller().check_dirty_keys(cache.now(), slice());
        let (timer, has_more) = {
            let mut controller = jobs.controller();
            let mut slots = lock(&share);
            let time_of_day = timestamp();
            let has_time = slice();
            let mut held = None;
            while !slots.is_full() && has_time() {
                // A job is decided only once the throttle lets it go, because a wait would make it stale.
                held = client.held_until();
                if held.is_some() {
                    break;
                }
                let now = cache.now();
                let may_start = |tree: &Name, priority| {
                    slots.admits(tree, priority)
                        && (slots.jobs_of(tree) == 0 || slowdown.admits(priority, bulk, now))
                };
                let Some(job) = controller.next(may_start, now, &time_of_day, has_time) else { break };
                let is_a_step =
                    job.priority == Priority::NewNamespace || matches!(job.key, Key::Anchor { .. });
                if is_a_step && bulk > 0 {
                    slowdown.extend(now);
                }
                client.take_turn();
                slots.start(&job.tree);
                bulk += usize::from(job.priority.is_bulk());
                running.push(run_job(writer, &share, job));
            }
            let timer = controller.queue().next_timer().map(|time| cache.instant(time));
            (held.or(timer).filter(|_| !slots.is_full()), controller.queue().has_unchecked() || !has_time())
        };
        tokio::select! {
            Some(priority) = running.next() => bulk -= usize::from(priority.is_bulk()),
            () = jobs.ready(), if !has_more => {}
            () = tokio::task::yield_now(), if has_more => {}
            () = sleep_until(timer.unwrap_or_else(Instant::now)), if timer.is_some() && !has_more => {}
            _ = ticks.tick() => {
                let is_idle = jobs.controller().queue().is_empty();
                writer.confirmations.expire(cache.now(), is_idle);
                jobs.controller().tick(cache.now());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_that_never_stop_slow_bulk_work_for_about_half_of_the_time() {
        for pause in [1, 50, 101] {
            let mut slowdown = Slowdown::default();
            let is_slowed = |millisecond: &u64| {
                let now = Duration::from_millis(*millisecond);
                if millisecond.is_multiple_of(pause) {
                    slowdown.extend(now);
                }
                !slowdown.admits(Priority::Bulk, 2, now)
            };
            let slowed = (0..60_000).filter(is_slowed).count();
            assert!((29_000..31_000).contains(&slowed), "{slowed} ms with a step every {pause} ms");
        }
    }
}
