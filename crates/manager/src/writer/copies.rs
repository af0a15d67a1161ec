//! Creating, updating, replacing and deleting copies.

use base64::prelude::{BASE64_STANDARD, Engine};
use pleach_client::{Error, Path};
use pleach_core::controller::Outcome;
use pleach_core::decide::{CopyWrite, Replaced, Warning};
use pleach_core::entry::{Body, Entry, Role};
use pleach_core::index::ObjectKey;
use pleach_core::model::{Meta, items, string_map};
use serde_json::{Value, json};

use super::Writer;

fn collection(key: &ObjectKey) -> Path {
    Path::of(&key.kind, Some(&key.namespace))
}

/// Redacts a Secret's values from `message`, because a policy's refusal may quote the object.
fn without_secrets(mut message: String, key: &ObjectKey, body: &Body) -> String {
    if key.kind.is("", "secrets") {
        for encoded in string_map(&body.to_value()["data"]).into_values() {
            let decoded =
                String::from_utf8_lossy(&BASE64_STANDARD.decode(&encoded).unwrap_or_default()).into_owned();
            for secret in [encoded.as_str(), decoded.trim()].into_iter().filter(|secret| secret.len() >= 4) {
                message = message.replace(secret, "[redacted]");
            }
        }
    }
    message
}

impl Writer {
    pub(super) async fn copy(&self, key: &ObjectKey, write: &CopyWrite) -> Outcome {
        let Some(body) = &write.body else { return Outcome::Stale };
        let written = match &write.replaces {
            None => self
                .client
                .create_raw(&collection(key).lenient(), body.bytes())
                .await
                .map(|new| self.stored(key, write, new)),
            Some(old) => self.update(key, write, body, old).await,
        };
        let error = match written {
            Ok(outcome) => return outcome,
            Err(error) if self.should_requeue(&error) => return Outcome::Stale,
            Err(error) => without_secrets(error.to_string(), key, body),
        };
        let from = &write.from;
        let to = &key.namespace;
        let on_source = Warning {
            on: key.in_namespace(from),
            uid: write.source.uid.clone(),
            reason: "CannotPropagateObject",
            message: format!("Could not write to destination namespace {to:?}: {error}"),
        };
        let on_copy = Warning {
            on: key.clone(),
            uid: write.replaces.as_ref().map(|old| old.meta.uid.clone()).unwrap_or_default(),
            reason: "CannotUpdateObject",
            message: format!("Could not write from source namespace {from:?}: {error}"),
        };
        futures::join!(self.raise(&on_source), self.raise(&on_copy));
        Outcome::Failed(error)
    }

    fn stored(&self, key: &ObjectKey, write: &CopyWrite, object: Value) -> Outcome {
        let entry = Entry::reduce(&self.cache.settings, &key.kind, object, false);
        if entry.role != (Role::Copy { from: write.from.clone() }) {
            return Outcome::Failed(
                "the server did not keep the copy's labels; look for a mutating webhook".into(),
            );
        }
        let old = write.replaces.as_ref();
        let changed = old.is_none_or(|old| old.meta != entry.meta);
        Outcome::Copied {
            wanted: write.wanted,
            stored: entry.digests,
            replaced: old.map(|old| old.digests),
            changed,
        }
    }

    async fn update(
        &self,
        key: &ObjectKey,
        write: &CopyWrite,
        body: &Body,
        old: &Replaced,
    ) -> Result<Outcome, Error> {
        let path = collection(key).join(&key.name);
        let live = if old.plain && !old.original { None } else { Some(self.client.get(&path).await?) };
        // Parsed JSON can take 25 times the memory, so only bytes are kept while a request is in flight.
        let replacement = {
            let mut replacement = body.replacing(&key.kind, &old.meta, live.as_ref());
            // One empty entry tells the server to keep no managedFields, which makes each write quicker.
            replacement["metadata"]["managedFields"] = json!([{}]);
            replacement.to_string()
        };
        let replacement = replacement.as_bytes();
        // If an immutable field differs, the object must be deleted and created again. That is not done if it
        // has a finalizer that may protect data or stand for a cleanup.
        let has_finalizers =
            live.as_ref().is_some_and(|live| !items(&live["metadata"]["finalizers"]).is_empty());
        let may_delete = !has_finalizers || (!old.original && key.kind.needs_no_cleanup());
        let needs_recreating = |error: &Error| may_delete && error.is_invalid(&key.kind.kind);
        let mut displacement = None;
        if let Some(live) = &live.filter(|_| old.original) {
            if Meta::of(live) != old.meta {
                return Ok(Outcome::Stale);
            }
            // Try a dry run first, or a replacement that a policy refuses would leave a record for each
            // version of the object.
            match self.client.replace_raw(&path.clone().dry_run(), replacement).await {
                Err(error) if needs_recreating(&error) => {
                    self.require_creatable(key, body).await?;
                    self.client.delete(&path.clone().dry_run(), Some(&old.meta)).await?;
                }
                tried => drop(tried?),
            }
            match self.save_original(key, live, &write.from).await {
                Ok(event) => displacement = Some(event),
                Err(outcome) => return Ok(outcome),
            }
        }
        let outcome = match self.client.replace_raw(&path.lenient(), replacement).await {
            Err(error) if needs_recreating(&error) => self.recreate(key, write, body, old).await,
            replaced => replaced.map(|new| self.stored(key, write, new)),
        };
        // Raise the event after the write, so that it does not delay the write once the original is saved.
        // Raise it after a timeout or a 5xx too, because the write may have succeeded.
        let is_refused = outcome.as_ref().is_err_and(|error| error.code().is_some_and(|code| code < 500));
        if let Some(event) = displacement.filter(|_| !is_refused) {
            self.raise(&event).await;
        }
        if old.original && outcome.is_ok() {
            self.metrics.overwrote(&key.kind);
            let ObjectKey { kind, namespace, name } = key;
            tracing::warn!(
                "replaced {} {namespace}/{name} with a copy from {}; see `kubectl hns displaced`",
                kind.kind,
                write.from
            );
        }
        outcome
    }

    /// Deletes an object that cannot be updated. The next decision for its key creates the copy.
    async fn recreate(
        &self,
        key: &ObjectKey,
        write: &CopyWrite,
        body: &Body,
        old: &Replaced,
    ) -> Result<Outcome, Error> {
        if !old.original && self.would_be_stored_as(key, body, old).await? {
            return Ok(Outcome::Copied {
                wanted: write.wanted,
                stored: old.digests,
                replaced: None,
                changed: false,
            });
        }
        self.require_creatable(key, body).await?;
        self.client.delete(&collection(key).join(&key.name), Some(&old.meta)).await.map(|()| Outcome::Wrote)
    }

    /// Returns whether a new copy would be stored just like `old`. A mutating webhook may alter an immutable
    /// field of each new copy, and recreating such a copy would loop for ever.
    async fn would_be_stored_as(&self, key: &ObjectKey, body: &Body, old: &Replaced) -> Result<bool, Error> {
        let mut trial = body.to_value();
        trial["metadata"]["name"] = Value::Null;
        trial["metadata"]["generateName"] = json!("pleach-");
        match self.client.create(&collection(key).dry_run(), &trial).await {
            Ok(made) => {
                Ok(Entry::reduce(&self.cache.settings, &key.kind, made, false).digests == old.digests)
            }
            Err(error) if error.is_rejection() => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Fails if the new copy could not be created, because an outdated copy is better than none. Grants are
    /// exempt: a revoked one has to go.
    async fn require_creatable(&self, key: &ObjectKey, body: &Body) -> Result<(), Error> {
        if key.kind.grants() {
            return Ok(());
        }
        match self.client.create_raw(&collection(key).dry_run(), body.bytes()).await {
            // These two errors are caused by the old object, through its name or its share of a quota.
            Err(error) if !error.is_already_exists() && !error.is_exactly_at_quota() => Err(error),
            _ => Ok(()),
        }
    }

    pub(super) async fn remove_copy(&self, key: &ObjectKey, meta: &Meta) -> Outcome {
        let error = match self.client.delete(&collection(key).join(&key.name), Some(meta)).await {
            Ok(()) => return Outcome::Wrote,
            Err(error) if self.should_requeue(&error) => return Outcome::Stale,
            Err(error) => error,
        };
        let from = match self.cache.index().entry(key).map(|entry| &entry.role) {
            Some(Role::Copy { from }) => from.clone(),
            _ => return Outcome::Stale,
        };
        let message = format!("Could not remove from source namespace {from:?}: {error}");
        self.raise(&Warning {
            on: key.clone(),
            uid: meta.uid.clone(),
            reason: "CannotUpdateObject",
            message,
        })
        .await;
        Outcome::Failed(error.to_string())
    }
}
