//! Checks on how any command treats a closed pipe and control characters.

use std::path::Path;
use std::process::{Command, Stdio};

use super::run;

/// Returns a pipe whose read end is closed.
fn closed_pipe() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

/// Returns a command whose stdout and stderr nobody reads.
pub fn unread(program: &str, kubeconfig: &Path, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split_whitespace()).env_clear().env("KUBECONFIG", kubeconfig);
    command.stdin(Stdio::null()).stdout(closed_pipe()).stderr(closed_pipe());
    command
}

/// Runs each command with no reader, and lists all that end with another code than the expected one.
#[track_caller]
pub fn assert_codes_unread(kubeconfig: &Path, cases: &[(&str, &str, i32)]) {
    let mut wrong = Vec::new();
    for (program, arguments, expected) in cases {
        let code = unread(program, kubeconfig, arguments).status().unwrap().code();
        if code != Some(*expected) {
            wrong.push(format!("`{arguments}` ends with {code:?}, not {expected}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

const DIRECTIONAL: &str = "\u{61c}\u{200e}\u{200f}\u{202a}\u{202b}\u{202c}\u{202d}\u{202e}\
    \u{2066}\u{2067}\u{2068}\u{2069}\u{2028}\u{2029}";

pub fn disguised_name() -> String {
    format!("left{DIRECTIONAL}right")
}

/// Returns whether `text` shows the disguised name without any of its control characters.
pub fn is_sanitized(text: &str) -> bool {
    text.contains("right") && !text.contains(|character| DIRECTIONAL.contains(character))
}

/// Runs each command, and lists all that do not print the disguised name in its sanitized form.
#[track_caller]
pub fn assert_sanitized(kubeconfig: &Path, cases: &[(&str, &str)]) {
    let mut wrong = Vec::new();
    for (program, arguments) in cases {
        let ran = run(program, kubeconfig, arguments.split(' '));
        if !is_sanitized(&format!("{}{}", ran.stdout, ran.stderr)) {
            wrong.push(format!("{arguments:?}: {ran:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
