//! Warning events. Each is named after a hash of its content, so no retry or restart repeats it.

use pleach_client::{Client, Path};
use pleach_core::decide::Warning;
use pleach_core::{kind, names};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::log_throttle::LogThrottle;

/// Creates a Warning event. A failure to do so is only logged.
pub async fn raise(client: &Client, log: &LogThrottle, warning: &Warning) {
    let Warning { on, uid, reason, message } = warning;
    let said = format!("{} {} {} {uid} {reason} {message}", on.kind, on.namespace, on.name);
    if !log.should_report(&said) {
        return;
    }
    let now = format!("{:.0}", jiff::Timestamp::now());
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
    match client
        .create(
            &Path::of(&kind::EVENTS, Some(if on.namespace.is_empty() { "default" } else { &on.namespace })),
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
