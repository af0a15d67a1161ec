//! Keeps ledgers small, and releases the reservations of charges that were never stored.
//!
//! Such a charge is fenced, not timed out: its ResourceQuota is moved past the version that the charge
//! updates, so it cannot be stored however late it arrives.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use pleach_client::{Error, Path};
use pleach_core::ledger::{Ledger, Reservation, Route, route};
use pleach_core::model::Meta;
use pleach_core::{Name, kind};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::QuotaAdmitter;
use crate::leadership::Leadership;

/// The age at which a reservation is fenced. A charge is stored within milliseconds of its admission, unless
/// another webhook is slow.
const FENCE_AFTER: Duration = Duration::from_secs(3);
const FENCED_AT: &str = "pleach.dev/fenced-at";

pub async fn run(admitter: Arc<QuotaAdmitter>, leadership: Arc<Leadership>) {
    let mut since = HashMap::<(Box<str>, u64), Instant>::new();
    loop {
        sleep(Duration::from_secs(1)).await;
        let ledgers = admitter.ledgers.lock().clone();
        let earlier = std::mem::take(&mut since);
        for (name, ledger) in ledgers.into_iter().filter(|_| leadership.leads()) {
            let mut old = BTreeSet::new();
            for (uid, reservation) in &ledger.reservations {
                let key = (uid.clone(), reservation.version);
                let seen = earlier.get(&key).copied().unwrap_or_else(Instant::now);
                if seen.elapsed() >= FENCE_AFTER {
                    old.insert(uid.clone());
                }
                since.insert(key, seen);
            }
            if let Err(error) = sweep(&admitter, &name, ledger, &old).await
                && !error.is_outdated()
                && !error.is_not_found()
            {
                admitter.log.warn(&format!("cannot settle the ledger {name}: {error}"));
            }
        }
    }
}

/// Moves a ResourceQuota past the reserved version, and returns whether it still exists.
async fn fence(
    admitter: &QuotaAdmitter,
    uid: &str,
    Reservation { place, version, .. }: &Reservation,
) -> Result<bool, Error> {
    let client = &admitter.cache.client;
    let version = version.to_string();
    let path = Path::object(&kind::RESOURCE_QUOTAS, Some(&place.namespace), &place.name);
    let live = client.find(&path).await?.map(|live| Meta::of(&live)).filter(|live| *live.uid == *uid);
    if live.as_ref().is_some_and(|live| *live.version == version) {
        client
            .patch(
                &path,
                &json!({"metadata": {"resourceVersion": version, "annotations": {FENCED_AT: version}}}),
            )
            .await?;
    }
    Ok(live.is_some())
}

async fn sweep(
    admitter: &QuotaAdmitter,
    name: &Name,
    stored: Ledger,
    old: &BTreeSet<Box<str>>,
) -> Result<(), Error> {
    let mut ledger = stored.clone();
    let route = {
        let index = admitter.cache.index();
        if !index.are_quotas_synced() {
            return Ok(());
        }
        ledger.settle(&index.quotas().counts, old);
        route(&index, name)
    };
    let mut fenced = Ok(());
    for uid in old {
        let Some(reservation) = ledger.reservations.get(uid) else { continue };
        match fence(admitter, uid, reservation).await {
            Ok(true) => {}
            Ok(false) => drop(ledger.reservations.remove(uid)),
            Err(error) => fenced = Err(error),
        }
    }
    if ledger != stored {
        admitter.ledgers.store(&admitter.cache.client, name, &ledger).await?;
    } else if ledger.reservations.is_empty()
        && route != Route::Unknown
        && route != Route::Ledger(name.clone())
    {
        admitter.cache.client.delete(&Path::object(&kind::LEDGERS, None, name), ledger.meta.as_ref()).await?;
    }
    fenced
}
