//! The lines of a value's parts, kept beside it in the order of the text.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

/// From a map or a list to one of its parts.
#[derive(Debug, Clone, Copy, Hash)]
pub enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

/// One part, followed by the marks of all that is in it.
#[derive(Debug, Clone, Copy)]
pub struct Mark {
    /// A hash, which spares a copy of every key. A collision could only misplace a message.
    step: u64,
    pub line: u32,
    /// How many marks it spans, itself included.
    size: u32,
}

/// Begins a part, and gives what [`close`] takes.
pub fn open(marks: &mut Vec<Mark>, step: Step, line: u32) -> usize {
    marks.push(Mark { step: FxBuildHasher.hash_one(step), line, size: 1 });
    marks.len() - 1
}

pub fn close(marks: &mut [Mark], opened: usize) {
    marks[opened].size = (marks.len() - opened) as u32;
}

pub fn parts(marks: &[Mark]) -> impl Iterator<Item = &[Mark]> {
    let mut rest = marks.get(1..).unwrap_or_default();
    std::iter::from_fn(move || rest.split_off(..rest.first()?.size as usize))
}

/// Several if a key is repeated.
pub fn all_at<'a>(marks: &'a [Mark], step: Step) -> impl Iterator<Item = &'a [Mark]> + use<'a> {
    let step = FxBuildHasher.hash_one(step);
    parts(marks).filter(move |part| part[0].step == step)
}

/// Empty for what is absent, or came through an alias.
pub fn part<'a>(marks: &'a [Mark], step: Step) -> &'a [Mark] {
    all_at(marks, step).last().unwrap_or_default()
}

pub fn repeated(marks: &[Mark]) -> Vec<u32> {
    let mut seen = FxHashSet::default();
    let mut lines = Vec::new();
    for start in (0..marks.len()).filter(|start| marks[*start].size > 2) {
        seen.clear();
        let whole = &marks[start..][..marks[start].size as usize];
        lines.extend(parts(whole).filter(|part| !seen.insert(part[0].step)).map(|part| part[0].line));
    }
    lines
}
