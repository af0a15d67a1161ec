//! Checking and rewriting files, a few at a time.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pleach_manifest::{Encoding, Origin, Problem, name_of, read_encoded, read_text, replace_file};
use pleach_migrate::kustomize::{Claim, FILE_NAMES, KustomizeContext, patch_files};
use pleach_migrate::report::Report;
use pleach_migrate::{Remedy, Scan, Settings, diff, scan};
use rayon::prelude::*;

#[derive(Clone, Copy)]
pub struct Mode {
    pub writes: bool,
    pub shows_diff: bool,
    /// Receives the converted text of standard input, which cannot be rewritten in place.
    pub on_stream: fn(&[u8]) -> std::io::Result<()>,
    /// Receives the diff of each file, if `shows_diff` is set.
    pub on_diff: fn(&str) -> Result<()>,
}

fn is_kustomization(path: &Path) -> bool {
    FILE_NAMES.iter().any(|name| path.ends_with(name))
}

/// What the kustomizations beside or above some files say. Its paths are canonical.
#[derive(Default)]
struct Overlays {
    /// Each patch file, with the name of the object that it targets.
    patches: HashMap<PathBuf, Option<String>>,
    claims: Vec<Claim>,
}

impl Overlays {
    fn around(files: &[PathBuf], settings: &Settings, mode: Mode) -> Self {
        let folders = BTreeSet::from_iter(files.iter().filter_map(|file| file.parent()));
        let folders =
            Vec::from_iter(folders.into_iter().filter_map(|folder| folder.join(".").canonicalize().ok()));
        let mut found = Self::default();
        let mut all = BTreeSet::new();
        for folder in BTreeSet::from_iter(folders.iter().flat_map(|folder| folder.ancestors())) {
            let own =
                Vec::from_iter(FILE_NAMES.iter().map(|name| folder.join(name)).filter(|path| path.is_file()));
            for kustomization in pleach_manifest::read(&own, |object| object.value).into_iter().flatten() {
                let each = |(file, aim): (&str, Option<&str>)| {
                    Some((
                        folder.join(file).canonicalize().ok().filter(|path| path.is_file())?,
                        aim.map(String::from),
                    ))
                };
                found.patches.extend(patch_files(&kustomization).into_iter().filter_map(each));
            }
            all.extend(own);
        }
        all.extend(found.patches.keys().cloned());
        let named = HashSet::<_>::from_iter(
            files.iter().filter(|_| !all.is_empty()).filter_map(|file| file.canonicalize().ok()),
        );
        let here = std::env::current_dir().unwrap_or_default();
        for path in all {
            let (scan, _) =
                handle(&path, settings, found.of(&path), Mode { writes: false, shows_diff: false, ..mode });
            let is_named = path.canonicalize().is_ok_and(|canonical| named.contains(&canonical));
            let left_out = || (!is_named).then(|| "names the old version; name that file too".into());
            let file = name_of(path.strip_prefix(&here).unwrap_or(&path));
            found.claims.extend(scan.claims.into_iter().map(|claim| Claim {
                file: file.clone(),
                obstacle: claim.obstacle.or_else(left_out),
                ..claim
            }));
        }
        found
    }

    fn of(&self, path: &Path) -> KustomizeContext<'_> {
        let patch = Some(path)
            .filter(|_| !self.patches.is_empty())
            .and_then(|path| self.patches.get(&path.canonicalize().ok()?));
        KustomizeContext {
            is_patch: patch.is_some(),
            target_name: patch.and_then(Option::as_deref),
            claims: &self.claims,
            ..KustomizeContext::default()
        }
    }
}

fn save(path: &Path, old: &str, encoding: Encoding, found: &Scan, mode: Mode) -> std::io::Result<()> {
    match (&found.revised, path == Path::new("-")) {
        (new, true) => (mode.on_stream)(&encoding.encode(new.as_deref().unwrap_or(old))),
        (Some(new), false) => replace_file(path, &encoding.encode(old), &encoding.encode(new)),
        (None, false) => Ok(()),
    }
}

/// Scans one file, and rewrites it if `mode` says so. Returns the scan, without the new text, and the diff.
fn handle(path: &Path, settings: &Settings, surroundings: KustomizeContext, mode: Mode) -> (Scan, String) {
    let name = name_of(path);
    let beside = |other: &str| read_text(&path.parent()?.join(other)).ok();
    let problem =
        |message: String| Problem { origin: Origin { file: Some(name.as_str().into()), line: 0 }, message };
    let (text, encoding) = match read_encoded(path) {
        Ok(read) => read,
        Err(problem) => return (Scan { problems: vec![problem], ..Scan::default() }, String::new()),
    };
    let mut found = scan(&name, &text, settings, &KustomizeContext { read: Some(&beside), ..surroundings });
    if found.objects == 0 && found.findings.is_empty() && found.problems.is_empty() && !path.is_file() {
        found.problems.push(problem("no object came through it; check the command that feeds it".into()));
    }
    match mode.writes.then(|| save(path, &text, encoding, &found, mode)) {
        Some(Ok(())) => {
            for finding in &mut found.findings {
                if finding.remedy == Remedy::Fixable {
                    finding.remedy = Remedy::Fixed;
                }
            }
        }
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
    for found in pleach_manifest::files(paths, true) {
        match found {
            Ok(file) => files.push(file),
            Err(problem) => report.problems.push(problem),
        }
    }
    let overlays = Overlays::around(&files, settings, mode);
    // Kustomizations and patches go last, because they are converted only if the objects that they name were.
    let (last, first): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| is_kustomization(file) || overlays.of(file).is_patch);
    let mut known = BTreeSet::new();
    for (batch, is_last) in
        first.chunks(512).map(|batch| (batch, false)).chain(last.chunks(512).map(|batch| (batch, true)))
    {
        let collects_identities = !is_last && !last.is_empty();
        let each = |path: &PathBuf| {
            handle(
                path,
                settings,
                KustomizeContext { collects_identities, known: Some(&known), ..overlays.of(path) },
                mode,
            )
        };
        for (found, diff) in batch.par_iter().map(each).collect::<Vec<_>>() {
            if !diff.is_empty() {
                (mode.on_diff)(&diff).context("cannot print the diff")?;
            }
            report.findings.extend(found.findings);
            report.problems.extend(found.problems);
            report.objects += found.objects;
            known.extend(found.identities);
        }
    }
    Ok(())
}
