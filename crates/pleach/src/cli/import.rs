//! `pleach import`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use pleach_core::sanitize::sanitize;
use pleach_ops::format::documents;
use pleach_ops::import::{self, karydia};

use crate::flags::ConnectionFlags;
use crate::output::print_or_exit;

#[derive(Subcommand)]
pub enum Tool {
    /// Print the policies that equal Karydia's configuration, templates and namespace annotations
    Karydia(Box<Flags>),
}

#[derive(Args)]
pub struct Flags {
    /// A file, a folder or - to read in place of the cluster; repeatable
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The KarydiaConfig that Karydia reads
    #[arg(long, default_value = "karydia-config", value_name = "NAME")]
    config: String,
    /// Karydia's flag of that name
    #[arg(long, default_value = "kube-system", value_name = "NAMESPACES", value_delimiter = ',')]
    default_network_policy_excludes: Vec<String>,
    #[command(flatten)]
    connection: ConnectionFlags,
}

pub async fn run(Tool::Karydia(flags): Tool) -> Result<()> {
    let objects = if flags.paths.is_empty() {
        import::read_cluster(&flags.connection.open().await?, &karydia::kinds(), karydia::check).await?
    } else {
        import::read_files(&flags.paths, karydia::check)?
    };
    let options = karydia::Options {
        config: flags.config,
        default_network_policy_excludes: flags.default_network_policy_excludes,
    };
    let imported = karydia::convert(&objects, &options)?;
    let differences =
        String::from_iter(imported.differences.iter().map(|line| format!("# - {}\n", sanitize(line))));
    print_or_exit(&format!("# What differs from Karydia:\n{differences}{}", documents(&imported.policies)?));
    Ok(())
}
