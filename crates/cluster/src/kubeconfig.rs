//! `kubeconfig`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use pleach_stacks::config::Cluster;
use pleach_stacks::names;
use serde_json::json;

use crate::aws::Aws;
use crate::console::{print_data, print_stderr};
use crate::folder;
use crate::keys::Pair;

/// Marks a file as safe to overwrite. kubectl drops comments when it saves a file, so a file that still has
/// this line holds nothing else.
const HEADER: &str = "# Made by `pleach cluster kubeconfig`. It holds a private key.\n";

#[derive(Args)]
pub struct Flags {
    /// The file to write, which only you can read [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The name of one of apiEndpoints [default: the first]
    #[arg(long, value_name = "NAME")]
    endpoint: Option<String>,
    /// The name that audit logs show
    #[arg(
        long,
        value_name = "NAME",
        default_value = "admin",
        value_parser = clap::builder::NonEmptyStringValueParser::new()
    )]
    user: String,
    /// How long it works, up to a year. A certificate cannot be revoked
    #[arg(long, value_name = "DURATION", default_value = "12h", value_parser = humantime::parse_duration)]
    valid_for: Duration,
}

pub async fn run(aws: &Aws, cluster: &Cluster, mut flags: Flags) -> Result<()> {
    flags.out.take_if(|out| out.as_os_str() == "-");
    ensure!((60..=366 * 86400).contains(&flags.valid_for.as_secs()), "give --valid-for from 1m to 1y");
    let endpoint = cluster
        .endpoints
        .iter()
        .find(|endpoint| flags.endpoint.as_ref().is_none_or(|name| *name == endpoint.named.name));
    let endpoint = endpoint.context("no endpoint has that name; give --endpoint a name from apiEndpoints")?;
    if let Some(out) = flags.out.as_ref().filter(|out| out.symlink_metadata().is_ok()) {
        let is_ours = out.is_file()
            && std::fs::read(out)
                .is_ok_and(|content| content.is_empty() || content.starts_with(HEADER.as_bytes()));
        ensure!(is_ours, "{} exists, and this command did not write it; name another file", out.display());
    }
    let secret = names::secret(&cluster.name, names::CLUSTER_CA);
    let authority = Pair::of_secret(&aws.secret(&secret).await?)
        .with_context(|| format!("{secret} is not as `apply` made it; restore it"))?;
    let admin = authority.issue_admin(&flags.user, flags.valid_for)?;
    let name = &cluster.name;
    let encoded = |pem: &str| BASE64_STANDARD.encode(pem);
    let user = json!(format!("{}@{name}", flags.user));
    let text = format!(
        "{HEADER}apiVersion: v1
kind: Config
current-context: {name}
contexts:
  - name: {name}
    context: {{cluster: {name}, user: {user}}}
clusters:
  - name: {name}
    cluster:
      server: https://{host}
      certificate-authority-data: {authority}
users:
  - name: {user}
    user:
      client-certificate-data: {certificate}
      client-key-data: {key}
",
        name = json!(name),
        host = endpoint.dns_name,
        authority = encoded(&authority.public),
        certificate = encoded(&admin.public),
        key = encoded(&admin.private),
    );
    let Some(out) = flags.out else {
        return print_data(&text);
    };
    folder::staged(&out, text.as_bytes(), 0o600)?
        .persist(&out)
        .with_context(|| format!("cannot write {}", out.display()))?;
    print_stderr(format!(
        "Wrote {}, which works for {}.",
        out.display(),
        humantime::format_duration(flags.valid_for)
    ));
    Ok(())
}
