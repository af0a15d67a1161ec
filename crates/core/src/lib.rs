//! The rules of pleach, with no I/O, clock or lock.
//!
//! Data goes one way: watch → [`index`] → dirty keys → [`queue`] → [`decide`] → write.
//! [`controller`] joins those steps, and [`admit`] judges requests. Whatever a rule must know
//! from the server itself it asks for as a [`read::Read`].

pub mod access;
pub mod admit;
pub mod catalog;
pub mod conditions;
pub mod controller;
pub mod decide;
pub mod displaced;
pub mod entry;
pub mod explain;
pub mod forest;
pub mod generated;
pub mod index;
pub mod intent;
pub mod kind;
pub mod metadata;
pub mod model;
pub mod names;
pub mod net;
pub mod parse;
pub mod psa;
pub mod quantity;
pub mod queue;
pub mod quota;
pub mod read;
pub mod sanitize;
pub mod selector;
pub mod server_fields;
pub mod settings;
pub mod tenancy;
pub mod types;
pub mod v1alpha1;

/// The name of a namespace or an object. Keys hold many copies of each.
pub type Name = std::sync::Arc<str>;

/// Labels or annotations.
pub type Labels = std::collections::BTreeMap<String, String>;
