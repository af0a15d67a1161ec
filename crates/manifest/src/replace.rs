//! Rewrites a user's file so that it is never half written.

use std::io::Write;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

/// Replaces a file that still holds `old`. It keeps a symbolic link, the mode and, where that is allowed,
/// the owner.
pub fn replace_file(path: &Path, old: &[u8], new: &[u8]) -> std::io::Result<()> {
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
