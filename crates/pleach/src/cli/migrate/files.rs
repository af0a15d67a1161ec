//! Checking and rewriting files, a few at a time.

use std::collections::{BTreeSet, HashSet};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pleach_manifest::{Encoding, Origin, Problem, name_of, read_encoded, read_text};
use pleach_migrate::kustomize::{FILE_NAMES, Surroundings, patch_files};
use pleach_migrate::report::Report;
use pleach_migrate::{Remedy, Scan, Settings, diff, scan};
use rayon::prelude::*;

use crate::output::offer;

#[derive(Clone, Copy)]
pub struct Mode {
    pub writes: bool,
    pub shows_diff: bool,
}

fn is_kustomization(path: &Path) -> bool {
    FILE_NAMES.iter().any(|it| path.ends_with(it))
}

/// The files that are patches to a kustomization beside or above any of `files`.
fn patches(files: &[PathBuf]) -> HashSet<PathBuf> {
    let folders = BTreeSet::from_iter(files.iter().filter_map(|it| it.parent()));
    let folders = Vec::from_iter(folders.into_iter().filter_map(|it| it.join(".").canonicalize().ok()));
    let mut found = HashSet::new();
    for folder in BTreeSet::from_iter(folders.iter().flat_map(|it| it.ancestors())) {
        let own = Vec::from_iter(FILE_NAMES.iter().map(|it| folder.join(it)).filter(|it| it.is_file()));
        for kustomization in pleach_manifest::read(&own, |it| it.value).into_iter().flatten() {
            found.extend(
                patch_files(&kustomization).into_iter().filter_map(|it| folder.join(it).canonicalize().ok()),
            );
        }
    }
    found
}

/// Whole or not at all. A link stays, and so do the mode and, where that is allowed, the owner.
fn replace(path: &Path, old: &[u8], new: &[u8]) -> std::io::Result<()> {
    let target = path.canonicalize()?;
    let stored = target.metadata()?;
    if !stored.is_file() {
        return Err(std::io::Error::other("it is no plain file"));
    }
    let mut file = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
    _ = fchown(file.as_file(), Some(stored.uid()), Some(stored.gid()))
        .or_else(|_| fchown(file.as_file(), None, Some(stored.gid())));
    file.write_all(new)
        .and(file.as_file().set_permissions(stored.permissions()))
        .and(file.as_file().sync_all())?;
    if std::fs::read(&target)? != old {
        return Err(std::io::Error::other("it has changed meanwhile"));
    }
    file.persist(&target).map(drop).map_err(|error| error.error)
}

fn save(path: &Path, old: &str, encoding: Encoding, found: &Scan) -> std::io::Result<()> {
    match (&found.revised, path == Path::new("-")) {
        (new, true) => std::io::stdout()
            .write_all(&encoding.encode(new.as_deref().unwrap_or(old)))
            .and_then(|()| std::io::stdout().flush()),
        (Some(new), false) => replace(path, &encoding.encode(old), &encoding.encode(new)),
        (None, false) => Ok(()),
    }
}

/// With its diff, and without its new text.
fn handle(path: &Path, settings: &Settings, surroundings: Surroundings, mode: Mode) -> (Scan, String) {
    let (name, beside) = (name_of(path), |other: &str| read_text(&path.parent()?.join(other)).ok());
    let problem =
        |message: String| Problem { origin: Origin { file: Some(name.as_str().into()), line: 0 }, message };
    let (text, encoding) = match read_encoded(path) {
        Ok(read) => read,
        Err(problem) => return (Scan { problems: vec![problem], ..Scan::default() }, String::new()),
    };
    let mut found = scan(&name, &text, settings, &Surroundings { read: Some(&beside), ..surroundings });
    if found.objects == 0 && found.findings.is_empty() && found.problems.is_empty() && !path.is_file() {
        found.problems.push(problem("no object came through it; check the command that feeds it".into()));
    }
    match mode.writes.then(|| save(path, &text, encoding, &found)) {
        Some(Ok(())) => found
            .findings
            .iter_mut()
            .filter(|it| it.remedy == Remedy::Fixable)
            .for_each(|it| it.remedy = Remedy::Fixed),
        Some(Err(error)) => {
            found.problems.push(problem(format!(
                "it cannot be written ({error}), and stays as it was; check it and its folder"
            )));
            found.identities.clear();
        }
        None => {}
    }
    let diff = if mode.shows_diff { diff::unified(&name, &text, &found) } else { String::new() };
    (Scan { revised: None, ..found }, diff)
}

pub fn run(paths: &[PathBuf], settings: &Settings, mode: Mode, report: &mut Report) -> Result<()> {
    let mut files = Vec::new();
    pleach_manifest::files(paths)
        .into_iter()
        .for_each(|it| it.map_or_else(|problem| report.problems.push(problem), |it| files.push(it)));
    let patches = patches(&files);
    let is_patch =
        |path: &Path| !patches.is_empty() && path.canonicalize().is_ok_and(|it| patches.contains(&it));
    // Those go last, as they are converted only where the objects that they name have been.
    let (last, first): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|it| is_kustomization(it) || is_patch(it));
    let mut known = BTreeSet::new();
    for (batch, is_last) in
        first.chunks(512).map(|it| (it, false)).chain(last.chunks(512).map(|it| (it, true)))
    {
        let surroundings = Surroundings {
            gathers: !is_last && !last.is_empty(),
            known: Some(&known),
            ..Surroundings::default()
        };
        let each = |path: &PathBuf| {
            handle(
                path,
                settings,
                Surroundings { is_patch: is_last && !is_kustomization(path), ..surroundings },
                mode,
            )
        };
        for (found, diff) in batch.par_iter().map(each).collect::<Vec<_>>() {
            if !diff.is_empty() {
                offer(&diff).context("cannot print the diff")?;
            }
            report.findings.extend(found.findings);
            report.problems.extend(found.problems);
            report.objects += found.objects;
            known.extend(found.identities);
        }
    }
    Ok(())
}
