//! Finding removed API versions in manifests, and converting them with their meaning kept. It does no I/O.

mod convert;
pub mod diff;
pub mod evidence;
pub mod helm;
pub mod kustomize;
pub mod report;
mod scan;
pub mod table;

use pleach_manifest::Origin;

pub use self::scan::{Scan, Settings, scan};
use self::table::Standing;

/// What becomes of a default that the new version does not share.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Defaults {
    /// The old one is written out.
    #[default]
    Old,
    /// The new one is taken, and listed.
    New,
    /// The object exists, and has the old one stored.
    Stored,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Remedy {
    Fixable,
    Fixed,
    /// With what a person must do.
    Manual(String),
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub origin: Origin,
    pub name: String,
    pub namespace: String,
    pub standing: Standing,
    pub remedy: Remedy,
    /// What the conversion changes or loses, or who uses the version.
    pub notes: Vec<String>,
    /// Only for what a cluster shows.
    pub strength: Option<evidence::Strength>,
}
