//! The stored objects of the tree, the manager's flags and the configured kinds.

pub mod generated;
mod objects;
pub mod server_fields;
pub mod settings;
pub mod types;

pub use self::objects::*;
pub use crate::json::{items, merge, string_map, text};
