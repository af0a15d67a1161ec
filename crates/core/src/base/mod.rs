//! The basic types that every other layer uses. Nothing here depends on the namespace tree.

pub mod catalog;
pub mod json;
pub mod key;
pub mod kind;
pub mod names;
pub mod net;
pub mod parse;
pub mod quantity;
pub mod request;
pub mod sanitize;
pub mod selector;
pub mod sync;
pub mod time;
