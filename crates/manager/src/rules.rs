//! Keeps the validating webhooks selecting the kinds that propagate and the names of missing parents.

use std::sync::Arc;
use std::time::Duration;

use pleach_api::webhooks::{MUTATING, Scope, VALIDATING, remove_aks_exemptions};
use pleach_client::{Client, Error, Path};
use pleach_core::index::{Index, SyncState};
use pleach_core::model::text;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::cache::{Cache, Watched};
use crate::leadership::Leadership;
use crate::log_throttle::LogThrottle;
use crate::readiness::{Gate, Readiness};

/// Stores a changed webhook configuration. A deleted one is not recreated, because deleting it is how
/// admission is switched off for a repair.
pub async fn update(client: &Client, configuration: &Value) -> Result<(), Error> {
    let path =
        Path::object(&pleach_api::kind_of(configuration), None, text(&configuration["metadata"]["name"]));
    match client.replace(&path, configuration).await {
        Err(error) if !error.is_not_found() => Err(error),
        _ => Ok(()),
    }
}

/// The rules must wait for the list of policies, or they would omit the policies' guards.
fn policies_are_loading(index: &Index) -> bool {
    index.tenancy().sync_states[..2].contains(&SyncState::Loading)
}

pub async fn keep(
    cache: Arc<Cache>,
    leadership: Arc<Leadership>,
    readiness: Arc<Readiness>,
    minor_version: u32,
    mut validating: Watched,
    mut mutating: Watched,
) {
    let log = LogThrottle::default();
    cache.report_webhooks(SyncState::Loading);
    let mut changes = cache.tree_changes();
    let mut failure = None;
    loop {
        changes.mark_unchanged();
        let leads = leadership.leads();
        let known = validating.borrow_and_update().clone();
        let started = Instant::now();
        let scope = {
            let index = cache.index();
            (index.is_tree_synced() && !policies_are_loading(&index))
                .then(|| Scope::of(&index, minor_version))
        };
        let pause = (started.elapsed() * 50).clamp(Duration::from_millis(25), Duration::from_millis(250));
        if let (Some(mut configuration), Some(scope)) = (known, scope) {
            let behind = configuration.as_mut().is_some_and(|configuration| {
                remove_aks_exemptions(configuration) | scope.apply(configuration)
            });
            readiness.set_gate(
                Gate::Rules,
                if behind { Err("the webhook rules are out of date".into()) } else { Ok(()) },
            );
            let absent = |name: &str| SyncState::Failed(format!("{name} is absent; run `pleach install`"));
            match (&configuration, &*mutating.borrow_and_update()) {
                (None, _) => cache.report_webhooks(absent(VALIDATING)),
                (_, Some(None)) => cache.report_webhooks(absent(MUTATING)),
                (_, Some(_)) if !behind => cache.report_webhooks(SyncState::Synced),
                _ if failure.is_none() => cache.report_webhooks(SyncState::Loading),
                _ => {}
            }
            failure = None;
            let mut of_mutating = mutating.borrow().clone().flatten();
            let corrected = [configuration.filter(|_| behind), of_mutating.take_if(remove_aks_exemptions)];
            for configuration in corrected.iter().flatten().filter(|_| leads) {
                if let Err(error) = update(&cache.client, configuration).await
                    && !error.is_outdated()
                {
                    let message = failure.insert(format!("cannot update the webhook rules: {error}"));
                    log.warn(message);
                    cache.report_webhooks(SyncState::Failed(message.clone()));
                }
            }
        }
        // Each pass looks at every namespace, so this pause batches a burst of changes.
        sleep(pause).await;
        tokio::select! {
            _ = validating.changed() => {}
            _ = mutating.changed() => {}
            _ = changes.changed() => {}
            () = leadership.until_leads(!leads) => {}
            () = sleep(Duration::from_secs(2)), if failure.is_some() => {}
        }
    }
}
