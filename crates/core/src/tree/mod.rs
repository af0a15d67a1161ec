//! Namespaces as trees: their parents, conditions and managed metadata, and the changes that are under way.

pub mod conditions;
pub mod forest;
pub mod intent;
pub mod metadata;
