//! Writes charges into ledgers. Each ledger has at most one write in flight, and the charges that wait share
//! the next.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{FuturesUnordered, StreamExt};
use pleach_client::{Error, Item, Path};
use pleach_core::admit::Denial;
use pleach_core::ledger::{Charge, Ledger};
use pleach_core::quota::{Counts, GeneratedQuota, NamespacedName};
use pleach_core::{Name, generated, kind};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::{CHARGE_DEADLINE, QuotaAdmitter, WATCH_CATCH_UP};

pub struct Booking {
    pub ledger: Name,
    pub charge: Charge,
    pub reply: oneshot::Sender<Result<(), Denial>>,
}

pub async fn run(admitter: Arc<QuotaAdmitter>, mut queue: mpsc::Receiver<Booking>) {
    let mut waiting = BTreeMap::<Name, Vec<Booking>>::new();
    let mut busy = BTreeSet::new();
    let mut writes = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(booking) = queue.recv() => waiting.entry(booking.ledger.clone()).or_default().push(booking),
            Some(name) = writes.next() => {
                busy.remove(&name);
            }
        }
        for (name, batch) in waiting.extract_if(.., |name, _| busy.insert(name.clone())) {
            writes.push(serve(&admitter, name, batch));
        }
    }
}

async fn serve(admitter: &QuotaAdmitter, name: Name, mut batch: Vec<Booking>) -> Name {
    let verdicts = match timeout(CHARGE_DEADLINE, book(admitter, &name, &mut batch)).await {
        Ok(Ok(verdicts)) => verdicts,
        Ok(Err(error)) => {
            let remedy = if error.is_not_found() { "run `pleach install`" } else { "try again" };
            let message =
                format!("cannot write the ledger of the hierarchical quota in {name:?}; {remedy}: {error}");
            admitter.log.warn(&message);
            vec![Err(Denial::unavailable(message)); batch.len()]
        }
        Err(_) => {
            vec![Err(Denial::unavailable("the quota could not be checked in time; try again")); batch.len()]
        }
    };
    for (booking, verdict) in batch.into_iter().zip(verdicts) {
        let _ = booking.reply.send(verdict);
    }
    name
}

/// Lists the generated quotas from the API server, unless the watch soon reaches the version that `ledger`
/// has settled.
async fn live_counts_if_behind(admitter: &QuotaAdmitter, ledger: &Ledger) -> Result<Option<Counts>, Error> {
    let cache = &admitter.cache;
    let covered = |(): &()| ledger.is_covered_by(&cache.index().quotas().counts);
    if ledger.meta.is_some()
        && timeout(WATCH_CATCH_UP, cache.generated_quota_changes().wait_for(covered)).await.is_ok()
    {
        return Ok(None);
    }
    let path = Path::of(&kind::RESOURCE_QUOTAS, None).with("labelSelector", generated::QUOTAS.selector());
    let each = |item: Item| (NamespacedName::of(&item.object), GeneratedQuota::of(&item.object));
    let (listed, _) = cache.client.list_with(&path, each).await?;
    Ok(Some(Counts::listed(
        listed.into_iter().filter(|(place, _)| (generated::QUOTAS.reserves_name)(&place.name)),
    )))
}

async fn book(
    admitter: &QuotaAdmitter,
    name: &Name,
    batch: &mut Vec<Booking>,
) -> Result<Vec<Result<(), Denial>>, Error> {
    let mut conflicts = 0;
    loop {
        let stored = admitter.ledgers.get(name);
        let mut ledger = stored.clone();
        let live = live_counts_if_behind(admitter, &stored).await?;
        if let Some(live) = &live {
            ledger.rebase_on(live);
        }
        batch.retain(|booking| !booking.reply.is_closed());
        let verdicts = {
            let index = admitter.cache.index();
            let known = admitter.ledgers.lock();
            let counts = live.as_ref().unwrap_or(&index.quotas().counts);
            let others = || known.iter().filter(|(other, _)| *other != name).map(|(_, ledger)| ledger);
            batch.iter().map(|booking| ledger.book(&index, counts, others(), &booking.charge)).collect()
        };
        if ledger == stored {
            return Ok(verdicts);
        }
        match admitter.ledgers.store(&admitter.cache.client, name, &ledger).await {
            Err(error) if error.is_outdated() || (error.is_not_found() && stored.meta.is_some()) => {}
            stored => return stored.map(|()| verdicts),
        }
        // Another replica wrote first. The watch has usually delivered that write already.
        conflicts += 1;
        if conflicts > 2 {
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..conflicts.min(10)))).await;
        }
        if admitter.ledgers.get(name).meta == stored.meta {
            let live = admitter.cache.client.find(&Path::object(&kind::LEDGERS, None, name)).await?;
            admitter.ledgers.set(name, live.as_ref().map(Ledger::of));
        }
    }
}
