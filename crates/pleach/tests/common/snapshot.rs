//! Compares text with a checked-in file. The tests of `pleach-core` include this module too.

use std::fs;
use std::path::{Path, PathBuf};

const UPDATE: &str = "UPDATE_SNAPSHOTS";

/// The folder of one test target's snapshots.
pub struct Snapshots(PathBuf);

impl Snapshots {
    /// `folder` is relative to the `tests` folder of the crate under test.
    pub fn at(folder: &str) -> Self {
        Self(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(folder))
    }

    /// Asserts that the folder holds exactly `files`, each a name and its text.
    ///
    /// With `UPDATE_SNAPSHOTS=1`, it first rewrites the folder to match.
    #[track_caller]
    pub fn assert_match(&self, files: &[(String, String)]) {
        if std::env::var_os(UPDATE).is_some_and(|value| value == "1") {
            self.rewrite(files);
        }
        let mut problems = Vec::new();
        for (name, actual) in files {
            match fs::read_to_string(self.0.join(name)) {
                Ok(expected) if expected == *actual => {}
                Ok(expected) => problems.push(format!("{name}:{}", first_difference(&expected, actual))),
                Err(error) => problems.push(format!("{name}: {error}")),
            }
        }
        for stored in self.stored_names() {
            if files.iter().all(|(name, _)| *name != stored) {
                problems.push(format!("{stored}: no test produces this file"));
            }
        }
        assert!(
            problems.is_empty(),
            "the snapshots in {} differ; if that is intended, run `{UPDATE}=1 cargo quick`:\n{}",
            self.0.display(),
            problems.join("\n")
        );
    }

    fn stored_names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).into_iter().flatten();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    fn rewrite(&self, files: &[(String, String)]) {
        fs::create_dir_all(&self.0).unwrap();
        for name in self.stored_names() {
            fs::remove_file(self.0.join(name)).unwrap();
        }
        for (name, text) in files {
            fs::write(self.0.join(name), text).unwrap();
        }
    }
}

/// Returns the number of the first line that differs, followed by both versions of that line.
fn first_difference(expected: &str, actual: &str) -> String {
    let [expected, actual] = [expected, actual].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let equal = expected.iter().zip(&actual).take_while(|(old, new)| old == new).count();
    let [old, new] = [expected, actual].map(|lines| lines.get(equal).copied().unwrap_or_default());
    format!("{}:\n  expected {old:?}\n     found {new:?}", equal + 1)
}
