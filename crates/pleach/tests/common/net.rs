//! Running `pleach net` on files.

use std::path::{Path, PathBuf};

use super::*;

pub fn shop() -> PathBuf {
    "examples/shop".into()
}

pub fn net(arguments: &str, files: &[&Path]) -> Ran {
    let files = files.iter().flat_map(|file| ["-f", file.to_str().unwrap()]);
    let mut command = std::process::Command::new(PLEACH);
    Ran::of(
        command
            .arg("net")
            .args(arguments.split_whitespace())
            .args(files)
            .env_clear()
            .current_dir(xtask::root()),
    )
}

#[track_caller]
pub fn says(ran: Ran, code: i32, fragments: &[&str]) -> String {
    assert_eq!(ran.code, Some(code), "{ran:?}");
    assert_has(if code == 2 { &ran.stderr } else { &ran.stdout }, fragments);
    ran.stdout
}

/// A name with the special characters of every output format.
pub const MARKUP: &str = "</script><img src=x onerror=alert(1)>\"|\\\n&amp;[a](b)";

/// Returns what `net list` prints in `format` for a pod called [`MARKUP`].
pub fn list_pod_named_with_markup(format: &str) -> String {
    let pod = object("v1", "Pod", "=1+1", MARKUP, json!({})).labelled("<b>", "<!--");
    let file = saved(".json", pod.to_string());
    net(&format!("list -o {format}"), &[file.path()]).ok()
}
