//! The Terraform provider's reference pages and release archives.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pleach_terraform::{PROGRAM, SOURCE, VERSION};
use serde_json::json;
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;

/// Returns the reference pages. Their examples come from the example module, which the tests apply.
pub fn pages() -> Result<BTreeMap<PathBuf, String>> {
    let read = |name: &str| fs::read_to_string(crate::root().join("examples/terraform").join(name));
    let all = pleach_terraform::pages::all(&(read("main.tf")? + &read("tenant/main.tf")?));
    Ok(all
        .into_iter()
        .map(|(path, text)| (crate::root().join("crates/terraform/docs").join(path), text))
        .collect())
}

pub fn write_pages() -> Result<()> {
    for (path, text) in pages()? {
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(path, text)?;
    }
    Ok(())
}

pub fn build(text: &str) -> Result<(String, PathBuf), &'static str> {
    let is_platform =
        |name: &str| name.contains('_') && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let (platform, file) = text
        .split_once('=')
        .filter(|(platform, _)| is_platform(platform))
        .ok_or("write it as linux_amd64=FILE")?;
    Ok((platform.into(), file.into()))
}

/// Returns this machine's platform as Go names it, such as `linux_amd64`.
pub fn platform() -> String {
    let platform = format!("{}_{}", std::env::consts::OS, std::env::consts::ARCH);
    platform.replace("macos", "darwin").replace("x86_64", "amd64").replace("aarch64", "arm64")
}

fn archive(binary: &Path) -> Result<Vec<u8>> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, file, mode) in [
        (format!("{PROGRAM}_v{VERSION}"), binary, 0o755),
        ("LICENSE".into(), &crate::root().join("LICENSE"), 0o644),
    ] {
        zip.start_file(name, SimpleFileOptions::default().unix_permissions(mode))?;
        zip.write_all(&fs::read(file).with_context(|| format!("cannot read {}", file.display()))?)?;
    }
    Ok(zip.finish()?.into_inner())
}

/// Returns the folder with the release's files. The registry also wants a signature of the checksums.
pub fn pack(builds: &[(String, PathBuf)], mirror: &Path) -> Result<PathBuf> {
    let manifest = json!({"version": 1, "metadata": {"protocol_versions": ["6.0"]}});
    let mut files = BTreeMap::from([("manifest.json".to_owned(), format!("{manifest:#}\n").into_bytes())]);
    for (platform, binary) in builds {
        files.insert(format!("{platform}.zip"), archive(binary)?);
    }
    let sums = files.iter().map(|(suffix, bytes)| {
        format!("{}  {PROGRAM}_{VERSION}_{suffix}\n", hex::encode(Sha256::digest(bytes)))
    });
    files.insert("SHA256SUMS".into(), String::from_iter(sums).into());
    let folder = mirror.join(SOURCE);
    fs::create_dir_all(&folder)?;
    for (suffix, bytes) in files {
        let mut file = tempfile::Builder::new()
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))
            .tempfile_in(&folder)?;
        file.write_all(&bytes)?;
        file.persist(folder.join(format!("{PROGRAM}_{VERSION}_{suffix}")))?;
    }
    Ok(folder)
}
