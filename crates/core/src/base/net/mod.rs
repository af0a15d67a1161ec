//! The values that network policies are made of.

pub mod addresses;
pub mod ports;
pub mod ranges;
pub mod selector;
