//! The list of admitted changes, which every replica writes to and reads live. Its rules are in
//! `pleach_core::intent`.

mod announce;
mod tidy;

use std::sync::Arc;

use pleach_client::{Client, Error, Path};
use pleach_core::index::Key;
use pleach_core::intent::IntentList;
use pleach_core::{kind, names};
use serde_json::{Map, Value, json};

pub use self::announce::{Announcer, Ticket};
use crate::cache::Cache;
use crate::leadership::Leadership;
use crate::tasks::Tasks;

fn collection() -> Path {
    Path::of(&kind::CONFIG_MAPS, Some(names::SYSTEM_NAMESPACE))
}

/// Merges `data` into the list, and returns the stored result.
async fn write(client: &Client, mut data: Map<String, Value>) -> Result<IntentList, Error> {
    let path = collection().join(names::MOVES);
    let body = |data| json!({"metadata": {"name": names::MOVES, "managedFields": [{}]}, "data": data});
    let patch = body(data.clone());
    let written = match client.patch(&path, &patch).await {
        Err(error) if error.is_not_found() => {
            data.retain(|_, value| !value.is_null());
            match client.create(&collection(), &body(data)).await {
                Err(error) if error.is_already_exists() => client.patch(&path, &patch).await,
                created => created,
            }
        }
        patched => patched,
    };
    written.map(|list| IntentList::of(&list))
}

/// Gives an object a new version, so that no write to an older one can be stored. It sets a label, because a
/// tenant could leave no room for an annotation. If `version` is given, an object that has another version is
/// left alone.
async fn fence(client: &Client, key: &Key, version: Option<&str>) -> Result<(), Error> {
    let (kind, namespace, name) = key.target();
    let path = Path::object(kind, namespace, name).metadata_only();
    let mut set = json!({"metadata": {"labels": {names::FENCED: format!("{:016x}", fastrand::u64(..))}}});
    if let Some(version) = version {
        set["metadata"]["resourceVersion"] = json!(version);
    }
    let fenced = async {
        client.patch(&path, &set).await?;
        client.patch(&path, &json!({"metadata": {"labels": {names::FENCED: null}}})).await
    };
    match fenced.await {
        Err(error) if error.is_not_found() || (error.is_outdated() && version.is_some()) => Ok(()),
        fenced => fenced.map(drop),
    }
}

pub fn start(cache: &Arc<Cache>, leadership: &Arc<Leadership>, tasks: &mut Tasks) -> Arc<Announcer> {
    let announcer = Arc::new(Announcer::new(cache.clone()));
    tasks.spawn("announcements", announcer.clone().write_batches());
    tasks.spawn("tidying of admitted changes", tidy::run(cache.clone(), leadership.clone()));
    announcer
}
