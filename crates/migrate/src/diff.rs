//! The edit to a file, as a unified diff that shows no Secret.

use std::time::Duration;

use similar::TextDiff;

use crate::Scan;

pub fn unified(file: &str, old: &str, scan: &Scan) -> String {
    let (Some(new), file) =
        (&scan.revised, pleach_netpol::render::plain(file.trim_start_matches("./").trim_start_matches('/')))
    else {
        return String::new();
    };
    if scan.secrets[1] {
        return format!("# The edit to {file} is not shown, as a document that changes holds a Secret.\n");
    }
    let diff = TextDiff::configure().timeout(Duration::from_secs(5)).diff_lines(old, new);
    diff.unified_diff()
        .context_radius(if scan.secrets[0] { 0 } else { 3 })
        .header(&format!("a/{file}"), &format!("b/{file}"))
        .to_string()
}
