//! What is stored and configured: the objects of the tree, the manager's flags and the kinds in force.

pub mod generated;
mod objects;
pub mod server_fields;
pub mod settings;
pub mod types;

pub use self::objects::*;
pub use crate::json::{items, merge, string_map, text};
