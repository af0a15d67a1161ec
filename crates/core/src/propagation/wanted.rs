//! The copy that a source makes for one destination.

use crate::Labels;
use crate::entry::{Body, Digests, Entry};
use crate::types::Mode;

/// What one destination should hold.
#[derive(Debug, Clone, Copy)]
pub struct WantedCopy<'a> {
    pub digests: Digests,
    /// The source's body. If the index has not kept it, it must be read before a write.
    pub body: Option<&'a Body>,
}

/// Returns the copy that `source` makes in a destination, or nothing if the source does not reach it.
///
/// `labels` returns the destination's labels, and is called only if a selector needs them.
pub fn wanted_copy<'a, 'b>(
    source: &'a Entry,
    mode: Mode,
    labels: impl Fn() -> &'b Labels,
) -> Option<WantedCopy<'a>> {
    let eligible = source.source().filter(|source| source.reaches(mode, labels))?;
    Some(WantedCopy { digests: source.digests, body: eligible.body.as_ref() })
}
