//! Writing charges into ledgers. Each ledger has one write under way, which carries all that waited for it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{FuturesUnordered, StreamExt};
use pleach_client::{Error, Item, Path};
use pleach_core::admit::Denial;
use pleach_core::ledger::{Charge, Ledger};
use pleach_core::quota::{Counts, Generated, Place, is_generated_name};
use pleach_core::{Name, kind, names};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::{CATCH_UP, Desk};
use crate::admission::CHARGE_DEADLINE;

pub struct Booking {
    pub ledger: Name,
    pub charge: Charge,
    pub reply: oneshot::Sender<Result<(), Denial>>,
}

pub async fn run(desk: Arc<Desk>, mut queue: mpsc::Receiver<Booking>) {
    let (mut waiting, mut busy) = (BTreeMap::<Name, Vec<Booking>>::new(), BTreeSet::new());
    let mut writes = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(booking) = queue.recv() => waiting.entry(booking.ledger.clone()).or_default().push(booking),
            Some(name) = writes.next() => {
                busy.remove(&name);
            }
        }
        for (name, batch) in waiting.extract_if(.., |name, _| busy.insert(name.clone())) {
            writes.push(serve(&desk, name, batch));
        }
    }
}

async fn serve(desk: &Desk, name: Name, mut batch: Vec<Booking>) -> Name {
    let verdicts = match timeout(CHARGE_DEADLINE, book(desk, &name, &mut batch)).await {
        Ok(Ok(verdicts)) => verdicts,
        Ok(Err(error)) => {
            let remedy = if error.is_not_found() { "run `pleach install`" } else { "try again" };
            let message =
                format!("cannot write the ledger of the hierarchical quota in {name:?}; {remedy}: {error}");
            desk.shared.warn_once(&message);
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

/// The counts from the server itself, if the watch does not reach what `ledger` has settled.
async fn counts_behind(desk: &Desk, ledger: &Ledger) -> Result<Option<Counts>, Error> {
    let shared = &desk.shared;
    let covered = |(): &()| ledger.is_covered_by(&shared.controller().index().quotas().counts);
    if ledger.meta.is_some() && timeout(CATCH_UP, shared.counted.subscribe().wait_for(covered)).await.is_ok()
    {
        return Ok(None);
    }
    let path =
        Path::of(&kind::RESOURCE_QUOTAS, None).with("labelSelector", format!("{}=true", names::QUOTA_LABEL));
    let each = |item: Item| (Place::of(&item.object), Generated::of(&item.object));
    let (listed, _) = shared.client.list_with(&path, each).await?;
    Ok(Some(Counts::listed(listed.into_iter().filter(|(place, _)| is_generated_name(&place.name)))))
}

async fn book(desk: &Desk, name: &Name, batch: &mut Vec<Booking>) -> Result<Vec<Result<(), Denial>>, Error> {
    let mut conflicts = 0;
    loop {
        let stored = desk.ledgers.get(name);
        let (mut ledger, live) = (stored.clone(), counts_behind(desk, &stored).await?);
        live.iter().for_each(|live| ledger.rebase_on(live));
        batch.retain(|booking| !booking.reply.is_closed());
        let verdicts = {
            let (controller, known) = (desk.shared.controller(), desk.ledgers.lock());
            let index = controller.index();
            let counts = live.as_ref().unwrap_or(&index.quotas().counts);
            let others = || known.iter().filter(|(other, _)| *other != name).map(|(_, ledger)| ledger);
            batch.iter().map(|booking| ledger.book(index, counts, others(), &booking.charge)).collect()
        };
        if ledger == stored {
            return Ok(verdicts);
        }
        match desk.ledgers.store(&desk.shared, name, &ledger).await {
            Err(error) if error.is_outdated() || (error.is_not_found() && stored.meta.is_some()) => {}
            stored => return stored.map(|()| verdicts),
        }
        // Another replica was first. Its write has usually arrived by the watch already.
        conflicts += 1;
        if conflicts > 2 {
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..conflicts.min(10)))).await;
        }
        if desk.ledgers.get(name).meta == stored.meta {
            let live = desk.shared.client.find(&Path::object(&kind::LEDGERS, None, name)).await?;
            desk.ledgers.set(name, live.as_ref().map(Ledger::of));
        }
    }
}
