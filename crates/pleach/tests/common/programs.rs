//! Running the real binaries.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::assert_has;

/// A kubeconfig that does not exist, so that a program cannot find the developer's own cluster.
pub const NOWHERE: &str = "/nonexistent/kubeconfig";
pub const PLEACH: &str = env!("CARGO_BIN_EXE_pleach");
pub const HNS: &str = env!("CARGO_BIN_EXE_kubectl-hns");

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a program in an empty environment, so that `kubeconfig` is its only way to a cluster.
pub fn run(
    program: impl AsRef<OsStr>,
    kubeconfig: &Path,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
) -> Ran {
    Ran::of(Command::new(program).args(arguments).env_clear().env("KUBECONFIG", kubeconfig))
}

pub fn saved(suffix: &str, content: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::with_suffix(suffix).unwrap();
    std::fs::write(&file, content).unwrap();
    file
}

/// Returns a file with one object on each line.
pub fn manifests<'a>(objects: impl IntoIterator<Item = &'a Value>) -> NamedTempFile {
    saved(".json", String::from_iter(objects.into_iter().map(|object| format!("{object}\n"))))
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.stdin(Stdio::null()).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// Asserts the exit code and that the output has all of `fragments`, and returns stdout.
    #[track_caller]
    pub fn ends(self, code: i32, fragments: &[&str]) -> String {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        assert_has(&format!("{}{}", self.stdout, self.stderr), fragments);
        self.stdout
    }

    /// Asserts a failure in the plugin's form: exit code 1, with the message on stdout.
    #[track_caller]
    pub fn fails_with(self, fragments: &[&str]) {
        assert_eq!(self.code, Some(1), "{self:?}");
        assert_has(&self.stdout, fragments);
    }

    /// Asserts a failure in `pleach`'s form: exit code 1, with one line on stderr.
    #[track_caller]
    pub fn fails_in_one_line(self, fragments: &[&str]) {
        assert_eq!((self.code, self.stderr.lines().count()), (Some(1), 1), "{self:?}");
        assert_has(&self.stderr, fragments);
    }
}
