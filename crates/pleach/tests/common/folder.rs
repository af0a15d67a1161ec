//! A temporary folder of manifests to run `pleach migrate` in.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use super::{PLEACH, Ran};

pub struct Folder(pub TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
        }
        Self(folder)
    }

    /// Runs a shell command line in the folder, where `migrate` stands for `pleach migrate`.
    pub fn run(&self, line: &str) -> Ran {
        let script = format!(r#"migrate() {{ "$0" migrate "$@"; }}; {line}"#);
        let mut shell = Command::new("/bin/sh");
        Ran::of(
            shell.args(["-c", &script, PLEACH]).current_dir(&self.0).env_clear().env("KUBECONFIG", "absent"),
        )
    }
}
