//! The vocabulary that every other layer uses. Nothing here knows of trees.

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
