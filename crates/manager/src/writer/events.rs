//! Warning events. Each is named after a hash of its content, so no retry or restart repeats it.

use pleach_client::Path;
use pleach_core::decide::Warning;
use pleach_core::index::ObjectKey;
use pleach_core::quota::{NamespacedName, Quota};
use pleach_core::{Name, kind, names};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Writer, timestamp};

impl Writer {
    /// Raises an event on each hierarchical quota at or above a ResourceQuota that cannot be written.
    pub(super) async fn raise_on_quotas(&self, failed: &NamespacedName, error: &str) {
        let warning = |(holder, name, quota): (&Name, &Name, &Quota)| Warning {
            on: ObjectKey { kind: kind::QUOTAS.clone(), namespace: holder.clone(), name: name.clone() },
            uid: quota.meta.uid.clone(),
            reason: "CannotWriteResourceQuota",
            message: format!(
                "Could not write the ResourceQuota {}/{}: {error}",
                failed.namespace, failed.name
            ),
        };
        let warnings: Vec<_> = {
            let index = self.cache.index();
            index.quotas_over(&index.forest().lineage(&failed.namespace)).map(warning).collect()
        };
        futures::future::join_all(warnings.iter().map(|warning| self.raise(warning))).await;
    }

    /// Creates a Warning event. A failure to do so is only logged.
    pub(super) async fn raise(&self, warning: &Warning) {
        let Warning { on, uid, reason, message } = warning;
        let said = format!("{} {} {} {uid} {reason} {message}", on.kind, on.namespace, on.name);
        if !self.log.should_report(&said) {
            return;
        }
        let now = timestamp();
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": format!("pleach.{}", hex::encode(&Sha256::digest(&said)[..12]))},
            "type": "Warning",
            "reason": reason,
            "message": message.chars().take(1024).collect::<String>(),
            "source": {"component": names::GROUP},
            "involvedObject": {
                "apiVersion": on.kind.api_version(),
                "kind": on.kind.kind,
                "namespace": &*on.namespace,
                "name": &*on.name,
                "uid": uid,
            },
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        match self
            .patient
            .create(
                &Path::of(
                    &kind::EVENTS,
                    Some(if on.namespace.is_empty() { "default" } else { &on.namespace }),
                ),
                &event,
            )
            .await
        {
            Err(error) if !error.is_stale() => {
                tracing::warn!(
                    "cannot raise {reason} on {} {}/{} ({message}): {error}",
                    on.kind.kind,
                    on.namespace,
                    on.name
                );
            }
            _ => {}
        }
    }
}
