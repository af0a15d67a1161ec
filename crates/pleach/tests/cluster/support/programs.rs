//! Running the real binaries.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{assert_has, eventually};

pub const PLEACH: &str = env!("CARGO_BIN_EXE_pleach");
pub const HNS: &str = env!("CARGO_BIN_EXE_kubectl-hns");

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// With `kubeconfig` as its only way to a cluster.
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

/// One on each line.
pub fn manifests<'a>(objects: impl IntoIterator<Item = &'a Value>) -> NamedTempFile {
    saved(".json", String::from_iter(objects.into_iter().map(|it| format!("{it}\n"))))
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

    /// What it has printed, having ended with `code`.
    #[track_caller]
    pub fn ends(self, code: i32, fragments: &[&str]) -> String {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        assert_has(&format!("{}{}", self.stdout, self.stderr), fragments);
        self.stdout
    }

    /// The plugin's way to fail.
    #[track_caller]
    pub fn fails_with(self, fragments: &[&str]) {
        assert_eq!(self.code, Some(1), "{self:?}");
        assert_has(&self.stdout, fragments);
    }

    /// `pleach`'s way to fail.
    #[track_caller]
    pub fn fails_in_one_line(self, fragments: &[&str]) {
        assert_eq!((self.code, self.stderr.lines().count()), (Some(1), 1), "{self:?}");
        assert_has(&self.stderr, fragments);
    }
}

/// A program that goes on, and what it has printed so far.
pub struct Streaming {
    pub child: Child,
    printed: Arc<Mutex<String>>,
}

impl Streaming {
    pub fn of(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
        let (stdout, printed) =
            (BufReader::new(child.stdout.take().unwrap()), Arc::<Mutex<String>>::default());
        let sink = printed.clone();
        std::thread::spawn(move || {
            stdout.lines().map_while(Result::ok).for_each(|line| *sink.lock().unwrap() += &(line + "\n"))
        });
        Self { child, printed }
    }

    pub fn printed(&self) -> String {
        self.printed.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn await_printed(&self, fragment: &str) {
        eventually(|| self.printed().contains(fragment));
    }
}

impl Drop for Streaming {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// `pleach`, with someone who answers its questions.
pub struct Dialogue {
    child: Child,
    said: String,
}

impl Dialogue {
    pub fn start(kubeconfig: &Path, arguments: &str) -> Self {
        let mut command = Command::new(PLEACH);
        command.args(arguments.split_whitespace()).env_clear().env("KUBECONFIG", kubeconfig);
        let child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { child, said: String::new() }
    }

    #[track_caller]
    pub fn await_prompt(&mut self, end: &str) {
        let (from, mut byte) = (self.said.len(), [0]);
        while !self.said[from..].ends_with(end) {
            assert_eq!(
                self.child.stderr.as_mut().unwrap().read(&mut byte).unwrap(),
                1,
                "it never asked {end:?}: {}",
                self.said
            );
            self.said.push(byte[0].into());
        }
    }

    pub fn answer(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn end(self) -> Ran {
        let output = self.child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { code: output.status.code(), stdout, stderr: self.said + &stderr }
    }
}

/// The word `CHART` stands for pleach's own.
pub fn helm(kubeconfig: impl AsRef<Path>, arguments: &str) -> Ran {
    let (home, chart) = (tempfile::tempdir().unwrap(), xtask::root().join(xtask::chart::FOLDER));
    let words = arguments
        .split_whitespace()
        .map(|word| if word == "CHART" { chart.as_os_str() } else { word.as_ref() });
    let mut helm = Command::new(pleach_sandbox::helm(&Default::default()).unwrap());
    Ran::of(helm.args(words).env_clear().env("HOME", home.path()).env("KUBECONFIG", kubeconfig.as_ref()))
}
