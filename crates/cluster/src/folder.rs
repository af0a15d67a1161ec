//! The folder that `render` writes and `diff --against` reads.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pleach_stacks::Loaded;
use pleach_stacks::store::bytes_of;
use pleach_stacks::tree::{ROOT, Tree, title};
use tempfile::NamedTempFile;

use crate::console::print_line;

/// The file that lists what the last `render` wrote, one path per line. No unlisted file is ever removed or
/// overwritten.
const LIST_FILE: &str = ".rendered";

fn file_of(stack: &str) -> PathBuf {
    format!("{}.json", title(stack)).into()
}

/// Writes a temporary file beside `path`, for the caller to rename, so that the write is atomic.
pub fn staged(path: &Path, bytes: &[u8], mode: u32) -> Result<NamedTempFile> {
    let stage = || {
        let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut file =
            tempfile::Builder::new().permissions(PermissionsExt::from_mode(mode)).tempfile_in(folder)?;
        file.write_all(bytes).map(|()| file)
    };
    stage().with_context(|| format!("cannot write {}; check its folder", path.display()))
}

fn save(path: &Path, bytes: &[u8]) -> Result<()> {
    fs::create_dir_all(path.with_file_name(""))
        .with_context(|| format!("cannot make the folder of {}; name another with --out", path.display()))?;
    staged(path, bytes, 0o666)?
        .persist(path)
        .map(drop)
        .with_context(|| format!("cannot write {}", path.display()))
}

pub fn write(Loaded { rendered, .. }: &Loaded, out: &Path) -> Result<()> {
    let mut files = BTreeMap::from_iter(
        rendered.release.children.iter().map(|(id, template)| (file_of(id), bytes_of(template))),
    );
    files.insert(file_of(ROOT), bytes_of(&rendered.release.root));
    for boot in &rendered.boots {
        let generated = [
            ("cloud-config.yaml", boot.cloud_config().into_bytes()),
            ("bundle.tar", boot.bundle.bytes.clone()),
        ];
        let all = boot.files.iter().map(|(name, text)| (*name, text.clone().into_bytes())).chain(generated);
        files.extend(all.map(|(name, bytes)| (Path::new("boot").join(&boot.name).join(name), bytes)));
    }
    let is_inside =
        |path: &PathBuf| path.components().all(|part| matches!(part, std::path::Component::Normal(_)));
    let earlier = Vec::from_iter(
        fs::read_to_string(out.join(LIST_FILE))
            .unwrap_or_default()
            .lines()
            .map(PathBuf::from)
            .filter(is_inside),
    );
    for (name, bytes) in files.iter().filter(|(name, _)| !earlier.contains(name)) {
        let path = out.join(name);
        ensure!(
            !path.exists() || fs::read(&path).is_ok_and(|content| content == *bytes),
            "{} was not written by `render`; move it away, or name another folder",
            path.display()
        );
    }
    let save_list = |names: Vec<&PathBuf>| {
        save(
            &out.join(LIST_FILE),
            String::from_iter(names.iter().map(|name| format!("{}\n", name.display()))).as_bytes(),
        )
    };
    // List the files before writing them, so that an interrupted run can be repeated.
    save_list(files.keys().chain(&earlier).collect())?;
    for (name, bytes) in &files {
        save(&out.join(name), bytes)?;
    }
    for stale in earlier.iter().filter(|name| !files.contains_key(*name)) {
        let _ = fs::remove_file(out.join(stale))
            .and_then(|()| fs::remove_dir(out.join(stale).with_file_name("")));
    }
    save_list(files.keys().collect())?;
    print_line(format!(
        "Wrote {} templates and the boot files of {} roles to {}.",
        rendered.release.children.len() + 1,
        rendered.boots.len(),
        out.display()
    ));
    Ok(())
}

pub fn read(folder: &Path) -> Result<Tree> {
    ensure!(
        folder.join(file_of(ROOT)).is_file(),
        "{} has no root.json; name a folder that is laid out as `render` writes it",
        folder.display()
    );
    let name = |stack: &str| folder.join(file_of(stack));
    let mut tree =
        Tree::from_texts(|stack| pleach_manifest::read_text(&name(stack)).map_err(|problem| problem.message));
    for (stack, why) in &mut tree.unread {
        *why = format!("{}: {why}", name(stack).display());
    }
    Ok(tree)
}
