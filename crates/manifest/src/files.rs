//! Finds manifest files and reads their text.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use crate::encoding::{BOM, DecodeError, Encoding, decode};
use crate::{MAX_BYTES, Object, Origin, Problem, parse};

const STDIN: &str = "-";
pub const STDIN_NAME: &str = "(standard input)";

pub fn name_of(path: &Path) -> String {
    if path == Path::new(STDIN) { STDIN_NAME.into() } else { path.display().to_string() }
}

fn problem(path: &Path, line: usize, message: impl Into<String>) -> Problem {
    Problem {
        origin: Origin { file: Some(name_of(path).into()), line: line as u32 },
        message: message.into(),
    }
}

fn decode_problem(path: &Path, bytes: &[u8], error: DecodeError) -> Problem {
    match error {
        DecodeError::Utf8 => {
            let valid = &bytes[..encoding_rs::Encoding::utf8_valid_up_to(bytes)];
            problem(path, valid.split(|&byte| byte == b'\n').count(), "this is not UTF-8; save it as that")
        }
        DecodeError::Utf16 => problem(path, 0, "it is UTF-16 that is damaged or cut short; use a whole copy"),
    }
}

/// Reads a file in UTF-8, or in UTF-16 with a byte order mark. The path `-` means standard input.
pub fn read_text(path: &Path) -> Result<String, Problem> {
    read_encoded(path).map(|(text, _)| text)
}

/// Reads a file like [`read_text`], and also returns its encoding. The text starts with a byte order mark if
/// the file does, so [`Encoding::encode`] gives back the file's exact bytes.
pub fn read_encoded(path: &Path) -> Result<(String, Encoding), Problem> {
    let source: Box<dyn Read> = if path == Path::new(STDIN) {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path).map_err(|error| problem(path, 0, format!("{error}; check the name")))?)
    };
    let mut bytes = Vec::new();
    let read = source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|error| problem(path, 0, format!("{error}; name a file")))?;
    if bytes.len() > MAX_BYTES {
        return Err(problem(path, 0, "it is larger than 128 MiB, the most that is read; give a smaller one"));
    }
    let (mut text, encoding) = decode(&bytes).map_err(|error| decode_problem(path, &bytes, error))?;
    // The YAML parser would treat a NUL as the end of the input, and silently drop the rest.
    if let Some(at) = text.find('\0') {
        return Err(problem(
            path,
            text[..at].split('\n').count(),
            "it has a NUL byte; save it as UTF-8 text",
        ));
    }
    // Put back the mark that decoding removed. UTF-16 always had one, and UTF-8 had one if it got shorter.
    if encoding != Encoding::Utf8 || text.len() < bytes.len() {
        text.insert(0, BOM);
    }
    Ok((text, encoding))
}

fn is_manifest(path: &Path) -> bool {
    path.extension()
        .is_some_and(|end| ["yaml", "yml", "json"].iter().any(|known| end.eq_ignore_ascii_case(known)))
}

fn is_template(path: &Path) -> bool {
    path.extension().is_some_and(|end| {
        ["tpl", "tmpl", "gotmpl", "template", "j2", "in"].iter().any(|known| end == *known)
    }) && is_manifest(&path.with_extension(""))
}

fn files_in(folder: &Path, include_all: bool) -> Vec<Result<PathBuf, Problem>> {
    let is_shown = |entry: &DirEntry| match entry.file_name().as_encoded_bytes() {
        _ if entry.depth() == 0 => true,
        b".git" | b".hg" | b".svn" => false,
        name => include_all || !name.starts_with(b"."),
    };
    let is_manifest = |path: &Path| is_manifest(path) || (include_all && is_template(path));
    let each = |entry: walkdir::Result<DirEntry>| match entry {
        Ok(entry) => {
            (entry.file_type().is_file() && is_manifest(entry.path())).then(|| Ok(entry.into_path()))
        }
        Err(error) => {
            // A symlink loop has no I/O error and is skipped, as it leads to no new files. A broken symlink
            // is an error only if it is named like a manifest.
            let path = error.path().unwrap_or(folder);
            let cause = error.io_error()?;
            let matters = cause.kind() != std::io::ErrorKind::NotFound || is_manifest(path);
            matters.then(|| Err(problem(path, 0, format!("{cause}; make it readable, or move it away"))))
        }
    };
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut found: Vec<_> = walk.filter_entry(is_shown).filter_map(each).collect();
    if found.is_empty() {
        found.push(Err(problem(folder, 0, "it has no .yaml, .yml or .json file; check the name")));
    }
    found
}

/// Lists the given files and the manifests under the given folders, without duplicates. With `include_all`,
/// hidden files and templates are included.
pub fn files(paths: &[PathBuf], include_all: bool) -> Vec<Result<PathBuf, Problem>> {
    let expand =
        |path: &PathBuf| if path.is_dir() { files_in(path, include_all) } else { vec![Ok(path.clone())] };
    let mut files = Vec::from_iter(paths.iter().flat_map(expand));
    let mut seen = HashSet::new();
    // A file that is named twice keeps its last position, so that it still overrides the files before that.
    files.reverse();
    files.retain(|file| {
        file.iter().all(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())))
    });
    files.reverse();
    files
}

/// Reads the given files and folders, and maps each object through `reduce`, in order.
pub fn read<T: Send>(paths: &[PathBuf], reduce: impl Fn(Object) -> T + Sync) -> Vec<Result<T, Problem>> {
    let objects = |file: Result<PathBuf, Problem>| {
        let parsed = file.and_then(|path| match parse(&name_of(&path), &read_text(&path)?, &reduce) {
            none if none.is_empty() && (!path.is_file() || path == Path::new(STDIN)) => {
                Err(problem(&path, 0, "no object came through it; check the command that feeds it"))
            }
            objects => Ok(objects),
        });
        parsed.unwrap_or_else(|problem| vec![Err(problem)])
    };
    files(paths, false).into_par_iter().flat_map_iter(objects).collect()
}
