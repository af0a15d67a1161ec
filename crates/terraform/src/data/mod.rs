//! The data sources.

mod reachability;
mod tree;

use anyhow::Result;

use crate::cluster::Cluster;
use crate::notes::{At, Notes};
use crate::resources::Job;
use crate::schema::Block;

pub const ALL: [&dyn Source; 2] = [&tree::Tree, &reachability::Reachability];

#[tonic::async_trait]
pub trait Source: Sync {
    fn schema(&self) -> Block;

    fn check(&self, _config: &At, _: &mut Notes) {}

    /// Fills in the state, which starts as a copy of the configuration.
    async fn read(&self, cluster: &Cluster, job: &mut Job) -> Result<()>;
}
