//! Makes Kubernetes count a namespace's usage again, which it does by itself only every five minutes.
//!
//! The API server charges each ResourceQuota of a namespace separately, so if one charge is refused the
//! others stay. And the first count of a new ResourceQuota misses the copies that are made at that moment.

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

#[derive(Default)]
struct Request {
    /// The versions that were seen a second ago.
    versions: Option<Versions>,
    /// If not, a charge was refused, which leaves nothing behind where there is only one ResourceQuota.
    may_miss_copies: bool,
}

/// The namespaces that wait to be counted again.
#[derive(Default)]
pub struct Recounts(Mutex<BTreeMap<Name, Request>>);

impl Recounts {
    pub fn after_refusal(&self, namespace: Name) {
        lock(&self.0).entry(namespace).or_default();
    }

    pub fn for_copies(&self, namespace: Name) {
        lock(&self.0).entry(namespace).or_default().may_miss_copies = true;
    }
}

pub async fn run(admitter: Arc<QuotaAdmitter>) {
    loop {
        sleep(Duration::from_secs(1)).await;
        // Wait for a second without changes, because a count misses an object that is charged but not yet
        // stored.
        let is_due = |namespace: &Name, request: &mut Request| {
            let index = admitter.cache.index();
            let generated = index.quotas().counts.in_namespace(namespace).filter(|(_, quota)| quota.labelled);
            let now: Versions = generated.map(|(name, quota)| (name.clone(), quota.version)).collect();
            request.versions.replace(now) == request.versions
        };
        let due: Vec<_> = lock(&admitter.recounts.0).extract_if(.., is_due).collect();
        for (namespace, Request { versions, may_miss_copies }) in due {
            let versions = versions.filter(|versions| may_miss_copies || versions.len() > 1);
            for (name, version) in versions.into_iter().flatten() {
                let path = Path::object(&kind::RESOURCE_QUOTAS, Some(&namespace), &name);
                let version = version.to_string();
                let patch =
                    json!({"metadata": {"resourceVersion": version}, "spec": {"hard": {RECOUNT: version}}});
                match admitter.cache.client.patch(&path, &patch).await {
                    Err(error) if error.is_outdated() => {
                        let mut waiting = lock(&admitter.recounts.0);
                        waiting.entry(namespace.clone()).or_default().may_miss_copies |= may_miss_copies;
                    }
                    Err(error) if !error.is_not_found() => {
                        admitter.log.warn(&format!("cannot have {namespace}/{name} counted again: {error}"));
                    }
                    _ => {}
                }
            }
        }
    }
}
