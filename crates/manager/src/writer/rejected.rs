//! Managed labels and annotations that the server rejects, such as an unknown Pod Security level. Dry runs
//! find out which they are, so that the others can still be written.

use std::time::Duration;

use pleach_client::{Error, Path};
use pleach_core::decide::Write;
use pleach_core::index::Key;
use pleach_core::metadata::Rejection;
use pleach_core::{Name, kind};
use serde_json::json;

use super::Writer;

const RETRY: Duration = Duration::from_secs(30);

impl Writer {
    /// Returns the optional parts of `write` that the server rejects. Fails if it also rejects the write
    /// without any of them.
    pub(super) async fn find_rejected(
        &self,
        key: &Key,
        write: &Write,
        create: bool,
    ) -> Result<Vec<Rejection>, Error> {
        let mut accepted = write.body.clone();
        for (field, pair) in &write.optional {
            if let Some(map) = accepted["metadata"][field.key()].as_object_mut() {
                map.remove(&pair.key);
            }
        }
        self.send(key, &accepted, create, true).await?;
        let mut rejections = Vec::new();
        for (field, pair) in &write.optional {
            let mut trial = accepted.clone();
            trial["metadata"][field.key()][&pair.key] = json!(pair.value);
            match self.send(key, &trial, create, true).await {
                Ok(_) => accepted = trial,
                Err(error) if error.is_rejection() && !error.is_stale() => {
                    self.log.warn(&format!("the server rejects {:?} on {key}: {error}", pair.key));
                    rejections.push(Rejection {
                        field: *field,
                        pair: pair.clone(),
                        message: error.to_string(),
                    });
                }
                Err(error) => return Err(error),
            }
        }
        Ok(rejections)
    }

    /// Periodically tries each rejected label or annotation in a dry run, because the policy that rejected it
    /// may have been lifted.
    pub(super) async fn retry_rejected(&self) {
        let Self { cache, jobs, .. } = self;
        loop {
            tokio::time::sleep(RETRY).await;
            let rejected: Vec<(Name, Rejection)> = {
                let index = cache.index();
                let forest = index.forest();
                forest
                    .names()
                    .flat_map(|name| {
                        forest.rejections(name).iter().map(|rejection| (name.clone(), rejection.clone()))
                    })
                    .collect()
            };
            for (name, rejection) in rejected {
                let patch =
                    json!({"metadata": {rejection.field.key(): {&rejection.pair.key: rejection.pair.value}}});
                let wanted = cache.index().forest().still_wants(&name, &rejection);
                let path = Path::object(&kind::NAMESPACES, None, &name).dry_run();
                if !wanted || cache.client.patch(&path, &patch).await.is_ok() {
                    jobs.controller().forget_rejection(&name, &rejection, cache.now());
                    jobs.wake();
                }
            }
        }
    }
}
