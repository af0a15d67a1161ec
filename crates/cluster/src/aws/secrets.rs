//! The cluster's secrets, which are created once and never overwritten.

use anyhow::{Context, Result, ensure};
use pleach_stacks::config::Cluster;
use pleach_stacks::names;

use super::{Aws, aws_error};
use crate::keys;

impl Aws {
    /// Returns the secrets that must be created. Fails if new keys would not match a cluster that already
    /// `exists`, or if its machines could not read the existing secrets.
    pub async fn missing_secrets(&self, cluster: &Cluster, exists: bool) -> Result<Vec<&'static str>> {
        let mut missing = Vec::new();
        for name in names::KEYS.into_iter().chain([names::JOIN]) {
            let id = names::secret(&cluster.name, name);
            match self.secrets.describe_secret().secret_id(&id).send().await {
                Err(error)
                    if error
                        .as_service_error()
                        .is_some_and(|error| error.is_resource_not_found_exception()) =>
                {
                    ensure!(
                        !exists || name == names::JOIN,
                        "the secret {id} is gone, and a new one would not match the running cluster; \
                         restore it, or make it again from a controller's /etc/kubernetes/pki"
                    );
                    missing.push(name);
                }
                reply => {
                    let found = reply
                        .map_err(aws_error)
                        .with_context(|| format!("cannot look for the secret {id}"))?;
                    ensure!(
                        found.deleted_date.is_none(),
                        "the secret {id} is about to be deleted; run `aws secretsmanager \
                         restore-secret --secret-id {id}`"
                    );
                    let key = found
                        .kms_key_id
                        .filter(|key| !key.is_empty() && !key.ends_with("alias/aws/secretsmanager"));
                    let is_readable = |key: &String| {
                        cluster.kms_key.as_ref().is_some_and(|configured| {
                            configured.ends_with(key) || configured.contains(":alias/")
                        })
                    };
                    ensure!(
                        key.as_ref().is_none_or(is_readable),
                        "the secret {id} is under the key {}, which machines could not use; give that \
                         as kmsKeyArn",
                        key.unwrap_or_default()
                    );
                }
            }
        }
        Ok(missing)
    }

    pub async fn create_secrets(&self, cluster: &Cluster, missing: &[&str]) -> Result<()> {
        for name in missing {
            let id = names::secret(&cluster.name, name);
            let request = self.secrets.create_secret().name(&id).set_kms_key_id(cluster.kms_key.clone());
            match request.secret_string(keys::new_secret(name)?).send().await {
                Err(error)
                    if error.as_service_error().is_some_and(|error| error.is_resource_exists_exception()) => {
                }
                reply => {
                    drop(reply.map_err(aws_error).with_context(|| format!("cannot make the secret {id}"))?)
                }
            }
        }
        Ok(())
    }

    pub async fn secret(&self, id: &str) -> Result<String> {
        let reply = self.secrets.get_secret_value().secret_id(id).send().await.map_err(aws_error);
        Ok(reply
            .with_context(|| format!("cannot read the secret {id}, which the first `apply` makes"))?
            .secret_string
            .unwrap_or_default())
    }
}
