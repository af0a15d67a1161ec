//! Tests of validation, rendering and the guard, which need neither AWS nor any other program.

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

/// Replaces the last occurrence of `old`, so that the comments at the top of a case are skipped.
#[track_caller]
fn edited(text: &str, old: &str, new: &str) -> String {
    let (before, after) = text.rsplit_once(old).unwrap_or_else(|| panic!("there is no {old}"));
    format!("{before}{new}{after}")
}

#[track_caller]
fn assert_has(text: &str, fragments: &[&str]) {
    for fragment in fragments {
        assert!(text.contains(fragment), "no {fragment:?} in:\n{text}");
    }
}
