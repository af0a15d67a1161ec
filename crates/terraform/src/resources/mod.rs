//! The resources, and what each must be able to do.

mod branch;
mod hierarchy;
mod metadata;
mod network_policy;
mod propagation;
mod quota;
mod rules;
mod stored;
mod subnamespace;
mod tenancy;

use std::sync::LazyLock;

use anyhow::Result;
use pleach_client::Error;
use serde_json::Value;

use self::stored::Stored;
use crate::cluster::Cluster;
use crate::notes::{At, Notes};
use crate::schema::Block;

pub static ALL: LazyLock<[Box<dyn Resource>; 6]> = LazyLock::new(|| {
    [
        Box::new(Stored::new(network_policy::NetworkPolicy)),
        Box::new(subnamespace::Subnamespace::new()),
        Box::new(hierarchy::Hierarchy::new()),
        Box::new(propagation::Propagation::new()),
        Box::new(Stored::new(quota::Quota)),
        Box::new(Stored::new(tenancy::Tenancy)),
    ]
});

/// One call's values. Each is null where there is none.
#[derive(Default)]
pub struct Job {
    pub prior: Value,
    pub config: Value,
    /// What is planned or stored, which the call changes.
    pub state: Value,
    /// Kept with the state, and shown to nobody.
    pub private: Value,
    /// A creation has been sent, and not refused.
    pub may_exist: bool,
    pub notes: Notes,
}

impl Job {
    /// A write whose answer was lost may have been made.
    fn sent<T>(&mut self, outcome: Result<T, Error>) -> Result<T, Error> {
        let is_refusal = |error: &Error| {
            error
                .code()
                .is_some_and(|code| code < 500 || error.to_string().contains("failed calling webhook"))
        };
        self.may_exist |= !outcome.as_ref().is_err_and(is_refusal);
        outcome
    }
}

#[tonic::async_trait]
pub trait Resource: Send + Sync {
    fn schema(&self) -> &Block;

    /// The fields of its identity, and whether an import must give each.
    fn identified_by(&self) -> &'static [(&'static str, bool)];

    /// The form of its import ID.
    fn id_form(&self) -> &'static str;

    fn identity_of_id(&self, id: &str) -> Result<Value>;

    fn identity(&self, state: &Value) -> Value {
        self.identified_by().iter().map(|(name, _)| (*name, state[name].clone())).collect()
    }

    /// Enough of a state to read the rest.
    fn blank(&self, identity: &Value) -> Result<Value> {
        Ok(identity.clone())
    }

    /// Passes over what is unknown, as it is called again once that is known.
    fn check(&self, config: &At, notes: &mut Notes);

    /// Adds to the plan what the schema cannot, and warns. It asks no cluster.
    fn plan(&self, _: &mut Job) {}

    /// From the state of another provider's resource.
    fn moved(&self, _type_name: &str, _state: &Value) -> Option<Job> {
        None
    }

    /// False if it is gone.
    async fn read(&self, cluster: &Cluster, job: &mut Job) -> Result<bool>;

    async fn import(&self, cluster: &Cluster, job: &mut Job) -> Result<bool> {
        self.read(cluster, job).await
    }

    /// Creates or updates it, and waits until that is in force.
    async fn write(&self, cluster: &Cluster, job: &mut Job) -> Result<()>;

    /// For a plan that destroys or replaces it.
    async fn warn_of_deletion(&self, _: &Cluster, _: &mut Job) {}

    async fn delete(&self, cluster: &Cluster, job: &mut Job) -> Result<()>;
}
