//! Which ancestor's source a namespace inherits under one name.

use std::cell::LazyCell;

use crate::Name;
use crate::entry::{Entry, NotCopied, Source};
use crate::forest::{Forest, Lineage};
use crate::settings::Field;
use crate::types::Mode;
use crate::wanted::{WantedCopy, wanted_copy};

/// What the ancestors have for one name in one destination.
#[derive(Debug)]
pub enum Winner<'a> {
    /// The highest source that is eligible.
    Source {
        from: &'a Name,
        entry: &'a Entry,
        source: &'a Source,
        copy: WantedCopy<'a>,
    },
    /// One that may be the highest is being deleted or cannot be read.
    Undecided,
    Nobody,
}

/// `lookup` gives the object of the name in question in one namespace.
pub fn winner<'a>(
    forest: &Forest,
    lineage: &'a Lineage,
    mode: Mode,
    lookup: impl Fn(&Name) -> Option<&'a Entry>,
) -> Winner<'a> {
    let labels = LazyCell::new(|| forest.wanted_metadata(&lineage.names[0], Field::Label));
    for from in lineage.ancestors().iter().rev().filter(|_| mode.propagates()) {
        let Some(entry) = lookup(from).filter(|entry| !entry.is_copy()) else { continue };
        // A finalizer can hold a source for ever, and must not hold its copies too.
        let is_decided =
            |source: &&Source| !entry.meta.deleting || source.reach == Err(NotCopied::Finalizers);
        let Some(source) = entry.source().filter(is_decided) else { return Winner::Undecided };
        if let Some(copy) = wanted_copy(entry, mode, || &labels) {
            return Winner::Source { from, entry, source, copy };
        }
    }
    Winner::Nobody
}
