//! Renders the edit to a file as a unified diff that never shows a Secret.

use std::time::Duration;

use pleach_core::sanitize::sanitize;
use similar::TextDiff;

use crate::Scan;

pub fn unified(file: &str, old: &str, scan: &Scan) -> String {
    let Some(new) = &scan.revised else { return String::new() };
    let file = sanitize(file.trim_start_matches("./").trim_start_matches('/'));
    let diff = TextDiff::configure().timeout(Duration::from_secs(5)).diff_lines(old, new);
    let is_safe = |radius: &usize| {
        let shown = diff.grouped_ops(*radius).into_iter().flatten().map(|op| op.old_range());
        shown.into_iter().all(|lines| {
            scan.secrets.iter().all(|secret| lines.end <= secret.start || secret.end <= lines.start)
        })
    };
    match (0..=3).rev().find(is_safe) {
        Some(radius) => diff
            .unified_diff()
            .context_radius(radius)
            .header(&format!("a/{file}"), &format!("b/{file}"))
            .to_string(),
        None => format!("# The edit to {file} is not shown, as a document that changes holds a Secret.\n"),
    }
}
