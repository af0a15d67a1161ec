//! Telling every replica of a move before it is admitted.
//!
//! A client can create a source in the new parent as soon as it hears that the move is made, and
//! any replica may have to judge that. By then the parent must have the label that sends such a
//! request to admission, and the move must be on a list that admission reads live.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pleach_client::{Client, Error, Path};
use pleach_core::admit::Move;
use pleach_core::index::Event;
use pleach_core::model::{string_map, text};
use pleach_core::{kind, names};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::shared::{Shared, lock};
use crate::watches::Watched;

/// How long a move stays listed. By then the watches have shown it, or it has failed.
const LISTED: Duration = Duration::from_secs(5);

/// How long the manager has for a move that it is asked to make.
const ASKED: Duration = Duration::from_secs(30);

fn path() -> Path {
    Path::object(&kind::CONFIG_MAPS, Some(names::SYSTEM_NAMESPACE), names::MOVES)
}

/// The moves in the ConfigMap, where each value is `CHILD PARENT`.
fn listed(list: &Value) -> Vec<Move> {
    let parse = |value: String| {
        value.split_once(' ').map(|(child, parent)| Move { child: child.into(), parent: parent.into() })
    };
    string_map(&list["data"]).into_values().filter_map(parse).collect()
}

pub async fn read(client: &Client) -> Result<Vec<Move>, Error> {
    Ok(listed(&client.find(&path()).await?.unwrap_or_default()))
}

/// Lets the moves that arrive during one write share the next.
#[derive(Default)]
pub struct Announcer {
    unwritten: Mutex<BTreeMap<String, String>>,
    turn: tokio::sync::Mutex<()>,
}

impl Announcer {
    async fn announce(&self, shared: &Shared, Move { child, parent }: &Move) -> Result<(), Error> {
        let key = format!("{:016x}", fastrand::u64(..));
        lock(&self.unwritten).insert(key.clone(), format!("{child} {parent}"));
        let _turn = self.turn.lock().await;
        let batch = lock(&self.unwritten).clone();
        if !batch.contains_key(&key) {
            return Ok(());
        }
        let list = json!({"metadata": {"name": names::MOVES, "managedFields": [{}]}, "data": batch});
        let client = &shared.client;
        let written = match client.patch(&path(), &list).await {
            Err(error) if error.is_not_found() => {
                match client.create(&Path::of(&kind::CONFIG_MAPS, Some(names::SYSTEM_NAMESPACE)), &list).await
                {
                    Err(error) if error.is_already_exists() => client.patch(&path(), &list).await,
                    other => other,
                }
            }
            other => other,
        };
        lock(&self.unwritten)
            .retain(|other, _| *other != key && !(written.is_ok() && batch.contains_key(other)));
        written.map(drop)
    }
}

pub async fn prepare_for(shared: &Shared, moved: &Move) -> Result<(), Error> {
    match shared.announcer.announce(shared, moved).await {
        // A policy on ConfigMaps would otherwise refuse every move.
        Err(error) if error.is_rejection() || error.is_not_found() => {
            shared.warn_once(&format!("a source that follows a move at once may go unchecked: {error}"));
        }
        other => other?,
    }
    let namespace = Path::object(&kind::NAMESPACES, None, &moved.parent);
    // An absent parent is labelled as it is created.
    if shared
        .client
        .find(&namespace)
        .await?
        .is_none_or(|it| it["metadata"]["labels"][names::HAS_CHILDREN] == "true")
    {
        return Ok(());
    }
    let label = json!({"metadata": {"labels": {names::HAS_CHILDREN: "true"}}});
    match shared.client.patch(&namespace, &label).await {
        // A policy that refuses the label would otherwise refuse every child.
        Err(error) if error.is_rejection() || error.is_not_found() => return Ok(()),
        other => other?,
    };
    // The API server selects by its own watch of namespaces, which is about as quick as ours.
    let labelled = |(): &()| {
        let controller = shared.controller();
        let parent = controller.index().forest().namespace(&moved.parent);
        parent.is_some_and(|parent| parent.labels.contains_key(names::HAS_CHILDREN))
    };
    let _ = timeout(Duration::from_secs(2), shared.changes.subscribe().wait_for(labelled)).await;
    Ok(())
}

/// Feeds the list to the index, and while this replica leads, strikes old moves off it.
pub async fn follow(shared: Arc<Shared>, mut list: Watched) {
    let (mut since, mut known) = (HashMap::<String, Instant>::new(), Vec::new());
    loop {
        let current = list.borrow_and_update().clone().flatten().unwrap_or_default();
        let (keys, moves) = (string_map(&current["data"]), listed(&current));
        since =
            keys.into_keys().map(|key| since.remove_entry(&key).unwrap_or((key, Instant::now()))).collect();
        if moves != known {
            known.clone_from(&moves);
            shared.observe(Event::Expected(moves));
        }
        let life = |key: &str| {
            let child = text(&current["data"][key]).split(' ').next().unwrap_or_default();
            let controller = shared.controller();
            let is_asked =
                controller.index().forest().hierarchy(child).is_some_and(|it| it.relocation.is_some());
            if is_asked || !controller.index().knows_tree() { ASKED } else { LISTED }
        };
        let old = since.iter().filter(|(key, since)| since.elapsed() > life(key));
        let old: BTreeMap<_, _> = old.map(|(key, _)| (key, Value::Null)).collect();
        if shared.leads()
            && !old.is_empty()
            && let Err(error) = shared.client.patch(&path(), &json!({"data": old})).await
        {
            shared.warn_once(&format!("cannot update the ConfigMap {}: {error}", names::MOVES));
        }
        sleep(Duration::from_millis(if since.is_empty() { 0 } else { 200 })).await;
        let _ = timeout(Duration::from_secs(1), list.changed()).await;
    }
}
