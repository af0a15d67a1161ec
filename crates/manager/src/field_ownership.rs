//! Gives up the manager's ownership of the fields that it keeps in the validating webhooks.
//!
//! Helm 4 applies manifests on the server, which refuses to change a field that another client owns. A
//! rollback applies the `rules` of an earlier release, so it would fail half way. Without an owner they are
//! taken back, and the manager corrects them at once.

use std::sync::Arc;
use std::time::Duration;

use pleach_api::webhooks::VALIDATING;
use pleach_client::{Client, Error, Path};
use pleach_core::kind::VALIDATING_WEBHOOKS;
use pleach_core::model::items;
use serde_json::json;

use crate::cache::{Cache, Watched};
use crate::leadership::Leadership;
use crate::log_throttle::LogThrottle;

/// The name that the API server takes from pleach's user agent.
const FIELD_MANAGER: &str = "pleach";

async fn give_up(client: &Client) -> Result<(), Error> {
    let only =
        Path::of(&VALIDATING_WEBHOOKS, None).with("fieldSelector", format!("metadata.name={VALIDATING}"));
    for metadata in client.list_writers(&only, |metadata| metadata).await? {
        let owners = items(&metadata["managedFields"]);
        let own = owners.iter().position(|owner| owner["manager"] == FIELD_MANAGER);
        if let Some(position) = own.filter(|_| owners.iter().any(|owner| owner["operation"] == "Apply")) {
            let patch = json!([
                {"op": "replace", "path": "/metadata/resourceVersion", "value": metadata["resourceVersion"]},
                {"op": "remove", "path": format!("/metadata/managedFields/{position}")},
            ]);
            client.patch(&Path::object(&VALIDATING_WEBHOOKS, None, VALIDATING), &patch).await?;
        }
    }
    Ok(())
}

pub async fn keep_giving_up(cache: Arc<Cache>, leadership: Arc<Leadership>, mut validating: Watched) {
    let log = LogThrottle::default();
    loop {
        leadership.until_leads(true).await;
        validating.mark_unchanged();
        let failure = give_up(&cache.client).await.err().filter(|error| !error.is_stale());
        if let Some(error) = &failure {
            log.warn(&format!("cannot release the webhook rules, so `helm rollback` may fail: {error}"));
        }
        tokio::select! {
            _ = validating.changed() => {}
            () = tokio::time::sleep(Duration::from_secs(10)), if failure.is_some() => {}
        }
    }
}
