//! The data sources.

mod reachability;
mod tree;

use anyhow::Result;

use crate::cluster::Cluster;
use crate::diagnostics::{Diagnostics, Located};
use crate::resources::Call;
use crate::schema::Block;

pub const ALL: [&dyn Source; 2] = [&tree::Tree, &reachability::Reachability];

#[tonic::async_trait]
pub trait Source: Sync {
    fn schema(&self) -> Block;

    fn check(&self, _config: &Located, _: &mut Diagnostics) {}

    /// Fills in the state, which starts as a copy of the configuration.
    async fn read(&self, cluster: &Cluster, call: &mut Call) -> Result<()>;
}
