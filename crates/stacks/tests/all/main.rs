//! The rules, with no AWS and no other program.

#![allow(clippy::unwrap_used)]

mod config;
mod guard;
mod render;

use pleach_stacks::Loaded;

const MINIMAL: &str = include_str!("../cases/minimal.yaml");
const MULTI_AZ: &str = include_str!("../cases/multi-az.yaml");
const MIGRATION: &str = include_str!("../cases/migration.yaml");

#[track_caller]
fn load(text: &str) -> Loaded {
    pleach_stacks::load("c.yaml", text).unwrap_or_else(|problems| panic!("{problems:#?}"))
}

/// With the last `old` as `new`, which passes over the comments at the top.
#[track_caller]
fn edited(text: &str, old: &str, new: &str) -> String {
    let (before, after) = text.rsplit_once(old).unwrap_or_else(|| panic!("there is no {old}"));
    format!("{before}{new}{after}")
}

#[track_caller]
fn assert_has(text: &str, fragments: &[&str]) {
    fragments.iter().for_each(|it| assert!(text.contains(it), "no {it:?} in:\n{text}"));
}
