//! An OCI image archive of one program and the shared libraries that it needs. The same input
//! gives the same bytes.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";

/// File contents, by path without the leading slash.
type Files = BTreeMap<PathBuf, Vec<u8>>;

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

fn tar(files: &Files, mode: u32) -> Result<Vec<u8>> {
    let folders = files
        .keys()
        .flat_map(|path| path.ancestors().skip(1))
        .filter(|folder| !folder.as_os_str().is_empty());
    let mut entries: BTreeMap<&Path, Option<&[u8]>> = folders.map(|folder| (folder, None)).collect();
    entries.extend(files.iter().map(|(path, content)| (&**path, Some(&**content))));
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in entries {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(if content.is_some() {
            tar::EntryType::Regular
        } else {
            tar::EntryType::Directory
        });
        header.set_mode(if content.is_some() { mode } else { 0o755 });
        header.set_size(content.unwrap_or_default().len() as u64);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        archive.append_data(&mut header, path, content.unwrap_or_default())?;
    }
    Ok(archive.into_inner()?)
}

/// Returns an ELF program's architecture as Go names it, and whether the program needs a dynamic loader.
fn inspect_elf(program: &[u8]) -> Option<(&'static str, bool)> {
    let number = |offset: usize, size: usize| {
        Some(
            program
                .get(offset..offset.checked_add(size)?)?
                .iter()
                .rev()
                .fold(0, |sum, &byte| sum << 8 | usize::from(byte)),
        )
    };
    let architecture = match (program.get(..6)?, number(18, 2)?) {
        (b"\x7fELF\x02\x01", 62) => "amd64",
        (b"\x7fELF\x02\x01", 183) => "arm64",
        _ => return None,
    };
    let table = number(32, 8)?;
    let size = number(54, 2)?;
    let count = number(56, 2)?;
    let kinds: Option<Vec<_>> =
        (0..count).map(|segment| number(table.checked_add(segment * size)?, 4)).collect();
    const INTERPRETER: usize = 3;
    Some((architecture, kinds?.contains(&INTERPRETER)))
}

fn libraries(binary: &Path) -> Result<Files> {
    let listed = Command::new("ldd").arg(std::path::absolute(binary)?).env_remove("LD_LIBRARY_PATH").output();
    let listed = listed.context("cannot run ldd; install it, or give a static build")?;
    let lines = String::from_utf8_lossy(&listed.stdout);
    ensure!(
        listed.status.success() && !lines.contains("not found"),
        "its shared libraries are not on this machine; give a static build"
    );
    let paths = lines.split_whitespace().filter_map(|word| word.strip_prefix('/'));
    paths.map(|path| Ok((path.into(), std::fs::read(Path::new("/").join(path))?))).collect()
}

#[derive(Default)]
struct Layout(Files);

impl Layout {
    /// Adds a blob, and returns its descriptor.
    fn add(&mut self, media_type: &str, blob: impl Into<Vec<u8>>) -> Value {
        let blob = blob.into();
        let digest = digest(&blob);
        let size = blob.len();
        self.0.insert(Path::new("blobs").join(digest.replace(':', "/")), blob);
        json!({"mediaType": media_type, "digest": digest, "size": size})
    }

    fn add_image(&mut self, binary: &Path) -> Result<Value> {
        let program = std::fs::read(binary)?;
        let Some((architecture, dynamic)) = inspect_elf(&program) else {
            bail!("it is not a Linux program for amd64 or arm64; build one, and name it with --binary");
        };
        let mut files = if dynamic { libraries(binary)? } else { Files::new() };
        files.insert("pleach".into(), program);
        let layer = tar(&files, 0o755)?;
        let config = json!({
            "architecture": architecture,
            "os": "linux",
            "config": {
                "Entrypoint": ["/pleach"],
                "User": "65532:65532",
                "Labels": {
                    "org.opencontainers.image.title": "pleach",
                    "org.opencontainers.image.version": env!("CARGO_PKG_VERSION"),
                    "org.opencontainers.image.licenses": env!("CARGO_PKG_LICENSE"),
                },
            },
            "rootfs": {"type": "layers", "diff_ids": [digest(&layer)]},
        });
        let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
        packed.write_all(&layer)?;
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": self.add("application/vnd.oci.image.config.v1+json", config.to_string()),
            "layers": [self.add("application/vnd.oci.image.layer.v1.tar+gzip", packed.finish()?)],
        });
        let mut descriptor = self.add(MANIFEST, manifest.to_string());
        descriptor["platform"] = json!({"os": "linux", "architecture": architecture});
        Ok(descriptor)
    }
}

fn index(manifests: &[Value]) -> String {
    json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": manifests}).to_string()
}

/// Writes the archive. Several binaries make one multi-architecture image.
pub fn write(binaries: &[PathBuf], tag: &str, out: &Path) -> Result<()> {
    let made_of = |text: &str, more: &str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c))
    };
    let is_valid = |(name, version): &(&str, &str)| {
        made_of(name, "._-/:") && *name == name.to_lowercase() && made_of(version, "._-")
    };
    let named = tag.rsplit_once(':').filter(is_valid);
    let (name, version) = named
        .with_context(|| format!("--tag {tag:?} is not of the form NAME:VERSION, with a lower-case name"))?;
    let mut layout = Layout::default();
    let mut images = Vec::<Value>::new();
    for binary in binaries {
        let image = layout.add_image(binary).with_context(|| format!("cannot pack {}", binary.display()))?;
        let is_new = images.iter().all(|other| other["platform"] != image["platform"]);
        ensure!(
            is_new,
            "{} is for the same architecture as another binary; give one of each",
            binary.display()
        );
        images.push(image);
    }
    let mut top = if let [only] = &images[..] { only.clone() } else { layout.add(INDEX, index(&images)) };
    // containerd finds an image only under the full name that a kubelet asks for.
    let prefix = match name.split_once('/') {
        None => "docker.io/library/",
        Some((host, _)) if !host.contains(['.', ':']) && host != "localhost" => "docker.io/",
        Some(_) => "",
    };
    top["annotations"] = json!({
        "io.containerd.image.name": format!("{prefix}{tag}"),
        "org.opencontainers.image.ref.name": version,
    });
    layout.0.insert("index.json".into(), index(&[top]).into());
    layout.0.insert("oci-layout".into(), json!({"imageLayoutVersion": "1.0.0"}).to_string().into());

    let archive = tar(&layout.0, 0o644)?;
    let partial = out.with_added_extension("partial");
    let written = std::fs::write(&partial, archive).and_then(|()| std::fs::rename(&partial, out));
    written
        .inspect_err(|_| drop(std::fs::remove_file(&partial)))
        .with_context(|| format!("cannot write {}", out.display()))
}
