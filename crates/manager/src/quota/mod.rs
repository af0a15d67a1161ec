//! Enforcing hierarchical quotas. The rules, and why they are exact, are in `pleach_core::ledger`.

mod ledger_writer;
mod recount;
mod sweep;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use pleach_client::{Client, Error, Item, Path, Seen};
use pleach_core::admit::{Denial, Request};
use pleach_core::kind::Kind;
use pleach_core::ledger::{Charge, Ledger, Route, route};
use pleach_core::model::Meta;
use pleach_core::{Name, kind};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep};

use self::ledger_writer::Booking;
use crate::cache::Cache;
use crate::items::name_of;
use crate::leadership::Leadership;
use crate::log_throttle::LogThrottle;
use crate::sync::lock;
use crate::tasks::Tasks;

/// The deadline for a charge. It is just under the API server's own, which on a timeout would let the request
/// pass unless quotas are strict.
pub const CHARGE_DEADLINE: Duration = Duration::from_millis(1500);
/// How long a charge waits for the watches to catch up.
const WATCH_CATCH_UP: Duration = Duration::from_millis(250);

/// The ledgers as last seen. A stale one only costs a second write.
#[derive(Default)]
struct Ledgers(Mutex<BTreeMap<Name, Ledger>>);

impl Ledgers {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<Name, Ledger>> {
        lock(&self.0)
    }

    fn get(&self, name: &Name) -> Ledger {
        self.lock().get(name).cloned().unwrap_or_default()
    }

    fn set(&self, name: &Name, ledger: Option<Ledger>) {
        match ledger {
            Some(ledger) => self.lock().insert(name.clone(), ledger),
            None => self.lock().remove(name),
        };
    }

    /// Keeps `ledger` if it is newer than the known one. The watch can be behind the replies to this
    /// replica's own writes, or ahead of them.
    fn advance(&self, name: &Name, ledger: Ledger) {
        let version =
            |ledger: &Ledger| ledger.meta.as_ref().and_then(|meta| meta.version.parse::<u64>().ok());
        if self.lock().get(name).is_none_or(|known| version(known) < version(&ledger)) {
            self.set(name, Some(ledger));
        }
    }

    async fn store(&self, client: &Client, name: &Name, ledger: &Ledger) -> Result<(), Error> {
        let all = Path::of(&kind::LEDGERS, None).metadata_only().lenient();
        let object = ledger.to_object(name);
        let stored = match ledger.meta {
            Some(_) => client.replace(&all.join(name), &object).await?,
            None => client.create(&all, &object).await?,
        };
        self.advance(name, Ledger { meta: Some(Meta::of(&stored)), ..ledger.clone() });
        Ok(())
    }
}

/// Admits or refuses charges against hierarchical quotas.
pub struct QuotaAdmitter {
    cache: Arc<Cache>,
    ledgers: Ledgers,
    bookings: mpsc::Sender<Booking>,
    recounts: recount::Recounts,
    log: LogThrottle,
}

impl QuotaAdmitter {
    pub fn start(cache: &Arc<Cache>, leadership: &Arc<Leadership>, tasks: &mut Tasks) -> Arc<Self> {
        let (bookings, queue) = mpsc::channel(1024);

        let admitter = Arc::new(Self {
            cache: cache.clone(),
            ledgers: Ledgers::default(),
            bookings,
            recounts: recount::Recounts::default(),
            log: LogThrottle::default(),
        });
        if cache.settings.quotas {
            tasks.spawn("ledger watch", admitter.clone().follow_ledgers());
            tasks.spawn("ledger writes", ledger_writer::run(admitter.clone(), queue));
            tasks.spawn("ledger sweep", sweep::run(admitter.clone(), leadership.clone()));
            tasks.spawn("recounts", recount::run(admitter.clone()));
        }
        admitter
    }

    async fn follow_ledgers(self: Arc<Self>) {
        let reduce = |item: Item| (name_of(&item), (!item.deleted).then(|| Ledger::of(&item.object)));
        let emit = |seen| match seen {
            Seen::Listed(all) => {
                *self.ledgers.lock() =
                    Vec::into_iter(all).filter_map(|(name, ledger)| Some((name, ledger?))).collect()
            }
            Seen::Changed((name, Some(ledger))) => self.ledgers.advance(&name, ledger),
            Seen::Changed((name, None)) => self.ledgers.set(&name, None),
            Seen::Lost(error) => {
                self.log.warn(&format!("cannot watch {}; run `pleach install`: {error}", *kind::LEDGERS))
            }
        };
        self.cache.client.follow(&Path::of(&kind::LEDGERS, None), reduce, emit).await;
    }

    /// Has a new ResourceQuota counted again soon, if its `hard` limits count a kind that the manager copies.
    pub fn after_creation(&self, namespace: &Name, hard: &Value) {
        let is_counted = |kind: &Kind| {
            [kind.to_string(), format!("count/{kind}")].iter().any(|resource| !hard[resource].is_null())
        };
        if self.cache.index().types().propagating().any(|found| is_counted(&found.kind)) {
            self.recounts.for_copies(namespace.clone());
        }
    }

    /// Judges an update of a ResourceQuota's status.
    pub async fn judge(&self, request: &Request) -> Result<(), Denial> {
        let Some(charge) = Charge::of(request) else { return Ok(()) };
        let namespace = charge.reservation.place.namespace.clone();
        let started = Instant::now();
        let ledger = loop {
            let route = route(&self.cache.index(), &namespace);
            match route {
                Route::Ledger(name) => break name,
                Route::Exempt => return Ok(()),
                Route::Unclaimed if started.elapsed() > WATCH_CATCH_UP => return Ok(()),
                Route::Unknown if started.elapsed() > WATCH_CATCH_UP => {
                    return Err(Denial::unavailable(
                        "the manager has not reconciled the quotas yet; try again in a moment",
                    ));
                }
                Route::Unclaimed | Route::Unknown => sleep(Duration::from_millis(10)).await,
            }
        };
        let (reply, verdict) = oneshot::channel();
        // The channels close only when the manager is stopping.
        let _ = self.bookings.send(Booking { ledger, charge, reply }).await;
        let verdict =
            verdict.await.unwrap_or_else(|_| Err(Denial::unavailable("the manager is stopping; try again")));
        if verdict.is_err() {
            self.recounts.after_refusal(namespace);
        }
        verdict
    }
}
