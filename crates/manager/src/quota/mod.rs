//! Enforcing hierarchical quotas. The rules, and why they are exact, are in `pleach_core::ledger`.

mod clerk;
mod recount;
mod sweep;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use pleach_client::{Error, Item, Path, Seen};
use pleach_core::admit::{Denial, Request};
use pleach_core::index::{Change, Event};
use pleach_core::ledger::{Charge, Ledger, Route, route};
use pleach_core::model::Meta;
use pleach_core::quota::{Generated, Place, Quota, Stream, is_generated_name};
use pleach_core::{Name, kind};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep};

use self::clerk::Booking;
use crate::Tasks;
use crate::shared::{Shared, lock};
use crate::watches::{name_of, present};

/// How long a charge waits for the watches to catch up.
const CATCH_UP: Duration = Duration::from_millis(250);

/// The ledgers as last seen. One that is out of date costs a second write, and nothing else.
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

    /// The watch can be behind the replies to this replica's own writes, and ahead of them.
    fn advance(&self, name: &Name, ledger: Ledger) {
        let version =
            |ledger: &Ledger| ledger.meta.as_ref().and_then(|meta| meta.version.parse::<u64>().ok());
        if self.lock().get(name).is_none_or(|known| version(known) < version(&ledger)) {
            self.set(name, Some(ledger));
        }
    }

    async fn store(&self, shared: &Shared, name: &Name, ledger: &Ledger) -> Result<(), Error> {
        let (all, object) = (Path::of(&kind::LEDGERS, None), ledger.to_object(name));
        let stored = match ledger.meta {
            Some(_) => shared.client.replace(&all.join(name), &object).await?,
            None => shared.client.create(&all, &object).await?,
        };
        self.advance(name, Ledger { meta: Some(Meta::of(&stored)), ..ledger.clone() });
        Ok(())
    }
}

/// What admission hands charges to.
pub struct Desk {
    shared: Arc<Shared>,
    ledgers: Ledgers,
    bookings: mpsc::Sender<Booking>,
    refusals: recount::Refusals,
}

fn generated(item: &Item) -> Option<Change> {
    let place = Place::of(&item.object);
    is_generated_name(&place.name).then(|| Change::Generated(place, present(item, Generated::of)))
}

async fn feed(shared: Arc<Shared>, stream: Stream) {
    let (kind, change): (_, fn(&Item) -> Option<Change>) = match stream {
        Stream::Limits => {
            (&kind::QUOTAS, |item| Some(Change::Quota(Place::of(&item.object), present(item, Quota::of))))
        }
        // With no selector, so that one whose label was taken off is still seen, and repaired.
        Stream::Counts => (&kind::RESOURCE_QUOTAS, generated),
    };
    let emit = |seen| match seen {
        Seen::Listed(all) => {
            shared.observe(Event::QuotasListed(stream, Vec::into_iter(all).flatten().collect()))
        }
        Seen::Changed(Some(change)) => shared.observe(Event::Changed(change)),
        Seen::Changed(None) => {}
        Seen::Lost(error) => {
            shared.warn_once(&format!("cannot watch {}, so quotas are left as they are: {error}", **kind));
            shared.observe(Event::QuotasLost(stream, error.to_string()));
        }
    };
    shared.client.follow(&Path::of(kind, None), |item| change(&item), emit).await;
}

impl Desk {
    pub fn open(shared: &Arc<Shared>, tasks: &mut Tasks) -> Arc<Self> {
        let (bookings, queue) = mpsc::channel(1024);
        let (ledgers, refusals) = Default::default();
        let desk = Arc::new(Self { shared: shared.clone(), ledgers, bookings, refusals });
        if shared.settings.quotas {
            tasks.spawn("quota watch", feed(shared.clone(), Stream::Limits));
            tasks.spawn("ResourceQuota watch", feed(shared.clone(), Stream::Counts));
            tasks.spawn("ledger watch", desk.clone().follow_ledgers());
            tasks.spawn("ledger writes", clerk::run(desk.clone(), queue));
            tasks.spawn("ledger sweep", sweep::run(desk.clone()));
            tasks.spawn("recounts", recount::run(desk.clone()));
        }
        desk
    }

    async fn follow_ledgers(self: Arc<Self>) {
        let reduce = |item: Item| (name_of(&item), (!item.deleted).then(|| Ledger::of(&item.object)));
        let emit = |seen| match seen {
            Seen::Listed(all) => {
                *self.ledgers.lock() =
                    Vec::into_iter(all).filter_map(|(name, it)| Some((name, it?))).collect()
            }
            Seen::Changed((name, Some(ledger))) => self.ledgers.advance(&name, ledger),
            Seen::Changed((name, None)) => self.ledgers.set(&name, None),
            Seen::Lost(error) => self
                .shared
                .warn_once(&format!("cannot watch {}; run `pleach install`: {error}", *kind::LEDGERS)),
        };
        self.shared.client.follow(&Path::of(&kind::LEDGERS, None), reduce, emit).await;
    }

    /// Judges an update of a ResourceQuota's status.
    pub async fn judge(&self, request: &Request) -> Result<(), Denial> {
        let Some(charge) = Charge::of(request) else { return Ok(()) };
        let (namespace, started) = (charge.reservation.place.namespace.clone(), Instant::now());
        let ledger = loop {
            let route = route(self.shared.controller().index(), &namespace);
            match route {
                Route::Ledger(name) => break name,
                Route::Exempt => return Ok(()),
                Route::Unclaimed if started.elapsed() > CATCH_UP => return Ok(()),
                Route::Unknown if started.elapsed() > CATCH_UP => {
                    return Err(Denial::unavailable(
                        "the manager has not reconciled the quotas yet; try again in a moment",
                    ));
                }
                Route::Unclaimed | Route::Unknown => sleep(Duration::from_millis(10)).await,
            }
        };
        let (reply, verdict) = oneshot::channel();
        // If either end has gone, the manager is stopping.
        let _ = self.bookings.send(Booking { ledger, charge, reply }).await;
        let verdict =
            verdict.await.unwrap_or_else(|_| Err(Denial::unavailable("the manager is stopping; try again")));
        if verdict.is_err() {
            self.refusals.note(namespace);
        }
        verdict
    }
}
