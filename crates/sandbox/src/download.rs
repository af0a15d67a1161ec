//! Downloads the programs from their official releases, and verifies the published checksums.

use std::env;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};
use ureq::tls::{RootCerts, TlsConfig};

use crate::Interrupt;
use crate::bundle::{KUBECTL, SERVERS};

const ETCD_VERSION: &str = "v3.5.24";

pub struct Releases {
    kubernetes: String,
    etcd: String,
    /// The architecture as Go names it, such as `amd64`.
    architecture: &'static str,
    agent: ureq::Agent,
}

fn architecture(os: &str, architecture: &str) -> Result<&'static str> {
    Ok(match (os, architecture) {
        ("linux", "x86_64") => "amd64",
        ("linux", "aarch64") => "arm64",
        ("linux", "powerpc64") if cfg!(target_endian = "little") => "ppc64le",
        ("linux", "s390x") => "s390x",
        _ => bail!(
            "Kubernetes publishes no build of kube-apiserver for {os} on {architecture}; use a Linux \
             machine or \
             container, or build {} yourself and name their folder with --bin-dir",
            SERVERS.join(", ")
        ),
    })
}

impl Releases {
    pub fn from_env() -> Result<Self> {
        let mirror = |variable, default: &str| env::var(variable).unwrap_or_else(|_| default.into());
        Ok(Self::new(
            &mirror("PLEACH_KUBERNETES_MIRROR", "https://dl.k8s.io/release"),
            &mirror("PLEACH_ETCD_MIRROR", "https://github.com/etcd-io/etcd/releases/download"),
            architecture(env::consts::OS, env::consts::ARCH)?,
        ))
    }

    fn new(kubernetes: &str, etcd: &str, architecture: &'static str) -> Self {
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        let mut config = ureq::Agent::config_builder()
            .tls_config(tls.unversioned_rustls_crypto_provider(pleach_client::crypto()).build())
            .timeout_connect(Some(Duration::from_secs(20)))
            .timeout_recv_response(Some(Duration::from_secs(60)))
            .timeout_recv_body(Some(Duration::from_secs(30 * 60)));
        if kubernetes.contains("://127.0.0.1:") {
            config = config.proxy(None);
        }
        let [kubernetes, etcd] = [kubernetes, etcd].map(|url| url.trim_end_matches('/').to_owned());
        Self { kubernetes, etcd, architecture, agent: config.build().into() }
    }

    /// Downloads one program from a Kubernetes release.
    pub fn fetch_program(&self, version: &str, name: &str, into: &Path, interrupt: &Interrupt) -> Result<()> {
        let url = format!("{}/v{version}/bin/linux/{}/{name}", self.kubernetes, self.architecture);
        let checksum = self.text(&format!("{url}.sha256"))?;
        self.save(&url, checksum.split_whitespace().next().unwrap_or_default(), &into.join(name), interrupt)
    }

    pub fn fetch(&self, version: &str, into: &Path, interrupt: &Interrupt) -> Result<()> {
        for name in [SERVERS[1], SERVERS[2], KUBECTL] {
            self.fetch_program(version, name, into, interrupt)?;
        }

        let base = format!("{}/{ETCD_VERSION}", self.etcd);
        let stem = format!("etcd-{ETCD_VERSION}-linux-{}", self.architecture);
        let file = format!("{stem}.tar.gz");
        self.unpack(&base, [&file, "SHA256SUMS"], &Path::new(&stem).join("etcd"), into, interrupt)
    }

    pub fn fetch_helm(&self, version: &str, into: &Path, interrupt: &Interrupt) -> Result<()> {
        let platform = format!("linux-{}", self.architecture);
        let file = format!("helm-v{version}-{platform}.tar.gz");
        let member = Path::new(&platform).join("helm");
        self.unpack("https://get.helm.sh", [&file, &format!("{file}.sha256sum")], &member, into, interrupt)
    }

    /// Downloads a program from a release in HashiCorp's layout. `stem` is, for example, `terraform_1.15.5`.
    pub fn fetch_zip(
        &self,
        base: &str,
        stem: &str,
        member: &str,
        into: &Path,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let file = format!("{stem}_linux_{}.zip", self.architecture);
        self.unpack(base, [&file, &format!("{stem}_SHA256SUMS")], Path::new(member), into, interrupt)
    }

    /// Downloads the archive `file`, verifies it against its line in `sums`, and extracts `member`.
    fn unpack(
        &self,
        base: &str,
        [file, sums]: [&str; 2],
        member: &Path,
        into: &Path,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let checksums = self.text(&format!("{base}/{sums}"))?;
        let line =
            checksums.lines().filter_map(|line| line.split_once(' ')).find(|(_, name)| name.trim() == file);
        let (checksum, _) = line.with_context(|| format!("{base}/{sums} has no line for {file}"))?;
        let archive = into.join(file);
        self.save(&format!("{base}/{file}"), checksum, &archive, interrupt)?;
        extract(&archive, member, &into.join(member.file_name().unwrap_or_default()))
            .with_context(|| format!("cannot unpack {file}"))?;
        Ok(fs::remove_file(archive)?)
    }

    fn get(&self, url: &str) -> Result<ureq::Body> {
        let remedy =
            "check the network, install micromamba, or name a folder that has the programs with --bin-dir";
        match self.agent.get(url).call() {
            Ok(response) => Ok(response.into_body()),
            Err(error) => bail!("cannot download {url} ({error}); {remedy}"),
        }
    }

    fn text(&self, url: &str) -> Result<String> {
        self.get(url)?.read_to_string().with_context(|| format!("cannot download {url}"))
    }

    fn save(&self, url: &str, checksum: &str, to: &Path, interrupt: &Interrupt) -> Result<()> {
        crate::print_stderr(&format!("Downloading {url}"));
        let body = self.get(url)?;
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}")?;
        let bar =
            body.content_length().map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style);
        let mut from = bar.wrap_read(body.into_reader());
        let mut file = File::create(to)?;
        let mut hash = Sha256::new();
        let mut buffer = vec![0; 1 << 16];
        while let read @ 1.. =
            from.read(&mut buffer).with_context(|| format!("the download of {url} broke off; try again"))?
        {
            interrupt.check()?;
            hash.update(&buffer[..read]);
            file.write_all(&buffer[..read]).with_context(|| format!("cannot write {}", to.display()))?;
        }
        ensure!(
            hex::encode(hash.finalize()).eq_ignore_ascii_case(checksum),
            "{url} does not match its published checksum, so it was thrown away; try again, or check \
             the mirror"
        );
        Ok(file.set_permissions(PermissionsExt::from_mode(0o755))?)
    }
}

/// Extracts a single file to `to`, so that no name in the archive decides where anything is written.
fn extract(archive: &Path, member: &Path, to: &Path) -> Result<()> {
    if archive.extension().is_some_and(|extension| extension == "zip") {
        let mut zip_file = zip::ZipArchive::new(File::open(archive)?)?;
        // Match by prefix, because a provider's file name may end in its protocol version, such as `_x5`.
        let name =
            zip_file.file_names().find(|name| name.starts_with(&*member.to_string_lossy())).map(String::from);
        std::io::copy(&mut zip_file.by_name(&name.unwrap_or_default())?, &mut File::create(to)?)?;
        return Ok(fs::set_permissions(to, PermissionsExt::from_mode(0o755))?);
    }
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(File::open(archive)?)).entries()? {
        let mut entry = entry?;
        if entry.path()? == member {
            std::io::copy(&mut entry, &mut File::create(to)?)?;
            return Ok(fs::set_permissions(to, PermissionsExt::from_mode(0o755))?);
        }
    }
    bail!("it has no {}", member.display())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;

    use super::*;

    type Files = BTreeMap<String, Vec<u8>>;

    fn published() -> Files {
        let checksum = |bytes: &[u8]| hex::encode(Sha256::digest(bytes));
        let mut files = Files::new();
        for name in ["kube-apiserver", "kube-controller-manager", "kubectl"] {
            let path = format!("/k8s/v1.34.3/bin/linux/arm64/{name}");
            files.insert(format!("{path}.sha256"), checksum(name.as_bytes()).into());
            files.insert(path, name.into());
        }
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
        for name in ["etcdctl", "etcd"] {
            let mut header = tar::Header::new_gnu();
            header.set_size(name.len() as u64);
            archive
                .append_data(&mut header, format!("etcd-v3.5.24-linux-arm64/{name}"), name.as_bytes())
                .unwrap();
        }
        let archive = archive.into_inner().unwrap().finish().unwrap();
        let sums = format!(
            "00  etcd-v3.5.24-linux-amd64.tar.gz\n{}  etcd-v3.5.24-linux-arm64.tar.gz\n",
            checksum(&archive)
        );
        files.insert("/etcd/v3.5.24/SHA256SUMS".into(), sums.into());
        files.insert("/etcd/v3.5.24/etcd-v3.5.24-linux-arm64.tar.gz".into(), archive);
        files
    }

    fn fetch_from(files: Files) -> Result<tempfile::TempDir> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let base = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                let head: Vec<_> = BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let found = files.get(head[0].split(' ').nth(1).unwrap());
                let (status, body) = found.map_or((404, &[][..]), |body| (200, body));
                write!(
                    stream,
                    "HTTP/1.1 {status} -\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                    body.len()
                )
                .unwrap();
                stream.write_all(body).unwrap();
            }
        });
        let folder = tempfile::tempdir().unwrap();
        let releases = Releases::new(&format!("{base}/k8s/"), &format!("{base}/etcd"), "arm64");
        releases.fetch("1.34.3", folder.path(), &Interrupt::default()).map(|()| folder)
    }

    #[test]
    fn releases_arrive_executable_and_alone() {
        let folder = fetch_from(published()).unwrap();
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 4);
        for name in SERVERS.into_iter().chain([KUBECTL]) {
            let path = folder.path().join(name);
            assert_eq!(fs::read_to_string(&path).unwrap(), name);
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o755);
        }
    }

    #[test]
    fn any_altered_or_missing_file_fails_the_download() {
        for path in published().into_keys() {
            let mut altered = published();
            for byte in altered.get_mut(&path).unwrap() {
                *byte ^= 1;
            }
            let error = fetch_from(altered).unwrap_err().to_string();
            assert!(
                error.contains("published checksum") || error.contains("has no line for"),
                "{path}: {error}"
            );

            let mut missing = published();
            missing.remove(&path);
            assert!(fetch_from(missing).unwrap_err().to_string().contains(&path));
        }
    }

    #[test]
    fn a_platform_without_a_build_is_named() {
        assert_eq!(architecture("linux", "aarch64").unwrap(), "arm64");
        let error = architecture("macos", "aarch64").unwrap_err().to_string();
        assert!(
            error.contains("no build of kube-apiserver for macos on aarch64") && error.contains("--bin-dir")
        );
    }
}
