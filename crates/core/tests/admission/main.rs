//! Tables of requests for every webhook, judged by `admit` against a cluster in memory.
//!
//! Only `world` calls the crate's API. The tables hold JSON, with keys spelled as users write them.

#![allow(clippy::unwrap_used)]

mod anchors;
mod config;
mod fixture;
mod hierarchies;
mod namespaces;
#[allow(dead_code, reason = "the tests of the programs use the rest")]
#[path = "../../../pleach/tests/common/objects.rs"]
mod objects;
mod pods;
#[path = "../../../pleach/tests/common/policies.rs"]
mod policies;
mod propagation;
mod quotas;
#[path = "../../../pleach/tests/common/snapshot.rs"]
mod snapshot;
mod table;
mod tenancy;
mod world;
