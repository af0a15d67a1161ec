//! Makes the live reads that confirm decisions, and shares them between jobs.
//!
//! One read serves every job whose key became dirty before the read began. For a large batch, one list of a
//! kind replaces a read of each of its objects.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::future::{self, BoxFuture, FutureExt};
use pleach_client::{Client, Error, Item, Path};
use pleach_core::Name;
use pleach_core::controller::{FRESH, Job};
use pleach_core::index::Key;
use pleach_core::kind::Kind;
use pleach_core::model::Meta;
use pleach_core::queue::Time;
use pleach_core::read::{Read, Reading};

use crate::cache::Cache;
use crate::items::{name_of, namespace_of};
use crate::reads::answer;
use crate::sync::lock;

/// Listing this many objects costs the server about as much as reading one.
const LISTED_PER_READ: usize = 16;
/// Fewer waiting jobs than this are never worth a list.
const BATCH: usize = 64;

type Pending<T> = future::Shared<BoxFuture<'static, Result<Arc<T>, Error>>>;

/// The version of each object of one kind, by namespace and name.
type VersionList = HashMap<(Name, Name), Box<str>>;

#[derive(Default)]
pub struct Confirmations {
    reads: Mutex<HashMap<Read, (Time, Pending<Reading>)>>,
    version_lists: Mutex<HashMap<Kind, (Time, Pending<VersionList>)>>,
}

async fn list_versions(client: Client, kind: Kind) -> Result<Arc<VersionList>, Error> {
    let each = |item: Item| ((namespace_of(&item), name_of(&item)), Meta::of(&item.object).version);
    let (listed, _) = client.list_with(&Path::of(&kind, None).metadata_only(), each).await?;
    Ok(Arc::new(listed.into_iter().collect()))
}

impl Confirmations {
    /// Returns a list that can confirm `job`, if one exists or is worth making.
    fn version_list(
        &self,
        cache: &Cache,
        client: &Client,
        job: &Job,
        kind: &Kind,
    ) -> Option<Pending<VersionList>> {
        // A tree with little to do must not wait for a list of the whole cluster.
        let is_worth_waiting = || {
            let controller = cache.controller();
            let worthwhile = BATCH.max(controller.index().forest().size() / LISTED_PER_READ);
            job.waits_for_lists() && controller.queue().bulk_ready(&job.tree) >= worthwhile
        };
        let mut known = lock(&self.version_lists);
        if let Some((_, pending)) = known.get(kind).filter(|(began, _)| job.takes_list(*began, cache.now()))
            && pending.peek().map_or_else(is_worth_waiting, Result::is_ok)
        {
            return Some(pending.clone());
        }
        if !is_worth_waiting() {
            return None;
        }
        let pending = list_versions(client.clone(), kind.clone()).boxed().shared();
        known.insert(kind.clone(), (cache.now(), pending.clone()));
        Some(pending)
    }

    pub async fn read(
        &self,
        cache: &Cache,
        client: &Client,
        job: &Job,
        read: &Read,
    ) -> Result<Arc<Reading>, Error> {
        if let Read::Version(key @ (Key::Namespace(_) | Key::Hierarchy(_) | Key::Anchor { .. })) = read
            && let (kind, namespace, name) = key.target()
            && let Some(version_list) = self.version_list(cache, client, job, kind)
        {
            let version =
                version_list.await?.get(&(namespace.unwrap_or_default().into(), name.into())).cloned();
            return Ok(Arc::new(Reading::Version(key.clone(), version)));
        }
        let pending = {
            let mut known = lock(&self.reads);
            let now = cache.now();
            let serves = |(began, pending): &&(Time, Pending<Reading>)| {
                job.takes_read(*began, now) && pending.peek().is_none_or(Result::is_ok)
            };
            match known.get(read).filter(serves) {
                Some((_, pending)) => pending.clone(),
                None => {
                    let client = client.clone();
                    let settings = cache.settings.clone();
                    let asked = read.clone();
                    let pending = async move { answer(&client, &settings, asked, true).await.map(Arc::new) };
                    let pending = pending.boxed().shared();
                    known.insert(read.clone(), (now, pending.clone()));
                    pending
                }
            }
        };
        let reading = pending.await?;
        // The index keeps the body from here on, within its budget.
        if let Reading::Object(_, Some(entry)) = &*reading
            && entry.source().is_some_and(|source| source.size > super::LARGE_WRITE)
        {
            lock(&self.reads).remove(read);
        }
        Ok(reading)
    }

    pub fn expire(&self, now: Time, idle: bool) {
        lock(&self.reads).retain(|_, (began, _)| now < *began + FRESH);
        if idle {
            lock(&self.reads).shrink_to_fit();
            lock(&self.version_lists).clear();
        }
    }
}
