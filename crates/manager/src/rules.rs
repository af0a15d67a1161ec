//! Keeps the validating webhooks selecting the kinds that propagate and the names of missing parents.

use std::sync::Arc;
use std::time::Duration;

use pleach_api::webhooks::{MUTATING, Scope, VALIDATING};
use pleach_client::{Error, Path};
use pleach_core::index::{Event, Index, View};
use pleach_core::model::text;
use serde_json::Value;
use tokio::time::sleep;

use crate::shared::{Gate, Shared};
use crate::watches::Watched;

/// Stores a changed webhook configuration. One that has been deleted stays deleted: that is how
/// admission is switched off for a repair.
pub async fn update(shared: &Shared, configuration: &Value) -> Result<(), Error> {
    let path =
        Path::object(&pleach_api::kind_of(configuration), None, text(&configuration["metadata"]["name"]));
    match shared.client.replace(&path, configuration).await {
        Err(error) if !error.is_not_found() => Err(error),
        _ => Ok(()),
    }
}

/// Rules that were made before the policies are listed would leave their guards out.
fn is_starting(index: &Index) -> bool {
    index.tenancy().views[..2].contains(&View::Loading)
}

pub async fn keep(shared: Arc<Shared>, mut validating: Watched, mut mutating: Watched) {
    let tell = |view: View| {
        if *shared.controller().index().webhooks() != view {
            shared.observe(Event::Webhooks(view));
        }
    };
    tell(View::Loading);
    let mut changes = shared.changes.subscribe();
    let mut failure = None;
    loop {
        changes.mark_unchanged();
        let leads = shared.leads();
        let known = validating.borrow_and_update().clone();
        let scope = {
            let controller = shared.controller();
            let index = controller.index();
            (index.knows_tree() && !is_starting(index)).then(|| Scope::of(index, shared.minor_version))
        };
        if let (Some(mut configuration), Some(scope)) = (known, scope) {
            let behind = configuration.as_mut().is_some_and(|configuration| scope.apply(configuration));
            shared.set_gate(
                Gate::Rules,
                if behind { Err("the webhook rules are out of date".into()) } else { Ok(()) },
            );
            let absent = |name: &str| View::Lost(format!("{name} is absent; run `pleach install`"));
            match (&configuration, &*mutating.borrow_and_update()) {
                (None, _) => tell(absent(VALIDATING)),
                (_, Some(None)) => tell(absent(MUTATING)),
                (_, Some(_)) if !behind => tell(View::Whole),
                _ if failure.is_none() => tell(View::Loading),
                _ => {}
            }
            failure = None;
            if let Some(configuration) = configuration.filter(|_| behind && leads)
                && let Err(error) = update(&shared, &configuration).await
                && !error.is_outdated()
            {
                let message = failure.insert(format!("cannot update the webhook rules: {error}"));
                shared.warn_once(message);
                tell(View::Lost(message.clone()));
            }
        }
        // Each pass looks at every namespace, so a burst of changes is taken together.
        sleep(Duration::from_millis(25)).await;
        tokio::select! {
            _ = validating.changed() => {}
            _ = mutating.changed() => {}
            _ = changes.changed() => {}
            () = shared.until_leads(!leads) => {}
            () = sleep(Duration::from_secs(2)), if failure.is_some() => {}
        }
    }
}
