//! Finds and reads kubeconfig files. Errors never quote their contents, which include credentials.

use std::path::{Path, PathBuf};

use kube::config::{Kubeconfig, KubeconfigError};
use pleach_manifest::{DecodeError, decode};

use crate::ConnectError;

const MAX_BYTES: u64 = 16 << 20;

/// Returns the merged kubeconfig and its file names, or `None` if no file exists and none was requested.
pub fn load(given: Option<&Path>) -> Result<Option<(Kubeconfig, String)>, ConnectError> {
    let listed: Vec<PathBuf> = std::env::var_os("KUBECONFIG")
        .map(|list| std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect())
        .unwrap_or_default();
    let paths = match given {
        Some(path) => vec![path.to_owned()],
        // Like kubectl, skip missing files, unless all of them are missing.
        None if listed.iter().any(|path| path.exists()) => {
            listed.into_iter().filter(|path| path.exists()).collect()
        }
        None if !listed.is_empty() => listed,
        None => std::env::home_dir()
            .map(|home| home.join(".kube/config"))
            .into_iter()
            .filter(|path| path.exists())
            .collect(),
    };
    merged(&paths)
}

pub fn merged(paths: &[PathBuf]) -> Result<Option<(Kubeconfig, String)>, ConnectError> {
    let mut merged: Option<Kubeconfig> = None;
    for path in paths {
        let failed = |problem| ConnectError::Kubeconfig { file: path.display().to_string(), problem };
        let next = read(path).map_err(failed)?;
        merged = Some(match merged {
            Some(earlier) => earlier.merge(next).map_err(|error| failed(error.to_string()))?,
            None => next,
        });
    }
    let names = paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");
    Ok(merged.map(|merged| (merged, names)))
}

fn read(path: &Path) -> Result<Kubeconfig, String> {
    let metadata = path.metadata().map_err(|error| error.to_string())?;
    if metadata.len() > MAX_BYTES {
        return Err("it is larger than 16 MiB".into());
    }
    // kube panics on UTF-16 that ends in the middle of a character, and reports invalid UTF-8 itself.
    // A pipe is not checked, because it can be read only once.
    if metadata.is_file() {
        let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
        if decode(&bytes) == Err(DecodeError::Utf16) {
            return Err("it is UTF-16 that has been cut short".into());
        }
    }
    Kubeconfig::read_from(path).map_err(|error| match error {
        KubeconfigError::ReadConfig(error, _) => error.to_string(),
        KubeconfigError::Parse(error) => match error.location() {
            Some(at) => {
                format!("line {}, column {} is not valid YAML for a kubeconfig", at.line(), at.column())
            }
            None => "it is not valid YAML for a kubeconfig".into(),
        },
        other => other.to_string(),
    })
}
