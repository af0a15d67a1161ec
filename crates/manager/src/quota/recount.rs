//! Releases the charges that a refused request leaves behind.
//!
//! The API server charges each ResourceQuota of a namespace separately. If one charge is refused, the others
//! stay until Kubernetes counts again, up to five minutes later. So after a refusal in a namespace with
//! several generated ResourceQuotas, this task makes Kubernetes count at once.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pleach_client::Path;
use pleach_core::quota::RECOUNT;
use pleach_core::{Name, kind};
use serde_json::json;
use tokio::time::sleep;

use super::QuotaAdmitter;
use crate::sync::lock;

/// The name and version of each generated ResourceQuota in a namespace.
type Versions = Vec<(Name, u64)>;

/// The namespaces that had a refusal, with the last seen versions of their ResourceQuotas.
#[derive(Default)]
pub struct Refusals(Mutex<BTreeMap<Name, Versions>>);

impl Refusals {
    pub fn note(&self, namespace: Name) {
        lock(&self.0).entry(namespace).or_default();
    }
}

pub async fn run(admitter: Arc<QuotaAdmitter>) {
    loop {
        sleep(Duration::from_secs(1)).await;
        // Wait for a second without changes, because a count misses an object that is charged but not yet
        // stored.
        let is_due = |namespace: &Name, earlier: &mut Versions| {
            let index = admitter.cache.index();
            let generated = index.quotas().counts.in_namespace(namespace).filter(|(_, quota)| quota.labelled);
            let now: Versions = generated.map(|(name, quota)| (name.clone(), quota.version)).collect();
            std::mem::replace(earlier, now) == *earlier
        };
        let due: Vec<_> = lock(&admitter.refusals.0).extract_if(.., is_due).collect();
        for (namespace, versions) in due.into_iter().filter(|(_, versions)| versions.len() > 1) {
            for (name, version) in versions {
                let path = Path::object(&kind::RESOURCE_QUOTAS, Some(&namespace), &name);
                let version = version.to_string();
                let patch =
                    json!({"metadata": {"resourceVersion": version}, "spec": {"hard": {RECOUNT: version}}});
                match admitter.cache.client.patch(&path, &patch).await {
                    Err(error) if error.is_outdated() => admitter.refusals.note(namespace.clone()),
                    Err(error) if !error.is_not_found() => {
                        admitter.log.warn(&format!("cannot have {namespace}/{name} counted again: {error}"));
                    }
                    _ => {}
                }
            }
        }
    }
}
