//! `terraform-provider-pleach`, on plugin protocol 6.
//!
//! Configurations, plans and states are JSON values in the shape of a [`schema::Block`]. An omitted attribute
//! gets its empty value, so that the state is the same whether a configuration says `{}` or nothing.

mod cluster;
mod config;
mod data;
mod diagnostics;
pub mod pages;
mod resources;
mod schema;
mod server;
mod service;
mod shape;
mod wire;

pub use self::server::main;

/// The provider's source address, for `required_providers`.
pub const SOURCE: &str = "pleach.dev/pleach/pleach";
pub const PROGRAM: &str = "terraform-provider-pleach";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[allow(clippy::all, dead_code)]
mod proto {
    tonic::include_proto!("tfplugin6");
    tonic::include_proto!("plugin");
}
