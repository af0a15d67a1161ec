//! Programs that a test talks to while they run, and Helm.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use super::{PLEACH, Ran, eventually};

/// A running program, and what it has printed so far.
pub struct Streaming {
    pub child: Child,
    printed: Arc<Mutex<String>>,
}

impl Streaming {
    pub fn of(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let printed = Arc::<Mutex<String>>::default();
        let sink = printed.clone();
        std::thread::spawn(move || {
            for line in stdout.lines().map_while(Result::ok) {
                *sink.lock().unwrap() += &(line + "\n");
            }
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

/// A running `pleach` whose prompts the test answers.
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
        let from = self.said.len();
        let mut byte = [0];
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

/// Runs Helm 3. The argument `CHART` stands for the path of pleach's chart.
pub fn helm(kubeconfig: impl AsRef<Path>, arguments: &str) -> Ran {
    helm_of(pleach_sandbox::HELM_VERSIONS[0], kubeconfig, arguments)
}

pub fn helm_of(version: &str, kubeconfig: impl AsRef<Path>, arguments: &str) -> Ran {
    let home = tempfile::tempdir().unwrap();
    let chart = xtask::root().join(xtask::chart::FOLDER);
    let words = arguments
        .split_whitespace()
        .map(|word| if word == "CHART" { chart.as_os_str() } else { word.as_ref() });
    let mut helm = Command::new(pleach_sandbox::helm(version, &Default::default()).unwrap());
    Ran::of(helm.args(words).env_clear().env("HOME", home.path()).env("KUBECONFIG", kubeconfig.as_ref()))
}
