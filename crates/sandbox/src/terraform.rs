//! Terraform and OpenTofu, with both providers in a mirror and no way to a registry.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::Interrupt;
use crate::download::Releases;
use crate::programs::{Bundle, cache, file_name, fill};

pub const PROGRAMS: [&str; 2] = ["terraform", "tofu"];
pub const PLATFORM: &str = if cfg!(target_arch = "aarch64") { "linux_arm64" } else { "linux_amd64" };
const PEER: &str = if cfg!(target_arch = "aarch64") {
    "../plugins/registry.terraform.io/hashicorp/kubernetes/2.38.0/linux_arm64/terraform-provider-kubernetes_v2.38.0"
} else {
    "../plugins/registry.terraform.io/hashicorp/kubernetes/2.38.0/linux_amd64/terraform-provider-kubernetes_v2.38.0"
};

/// The package, its version, its program and the name of its release.
const PARTS: [[&str; 4]; 3] = [
    ["terraform", "1.15.5", PROGRAMS[0], "terraform"],
    ["opentofu", "1.11.5", PROGRAMS[1], "tofu"],
    ["terraform-provider-kubernetes", "2.38.0", PEER, "terraform-provider-kubernetes"],
];

fn folder(interrupt: &Interrupt) -> Result<PathBuf> {
    let (cache, packages) = (cache()?, PARTS.map(|[name, version, ..]| format!("{name}=={version}")));
    let folder = cache.join(format!("terraform-{}", PARTS.map(|it| it[1]).join("-")));
    let bundle = Bundle {
        title: "Terraform and OpenTofu".into(),
        packages: packages.into(),
        programs: PARTS.map(|it| it[2]).into(),
    };
    fill(&cache, &folder, &bundle, interrupt, |into| {
        PARTS.iter().try_for_each(|&[_, version, program, name]| {
            let base = match name {
                "tofu" => format!("https://github.com/opentofu/opentofu/releases/download/v{version}"),
                _ => format!("https://releases.hashicorp.com/{name}/{version}"),
            };
            Releases::from_env()?.fetch_zip(
                &base,
                &format!("{name}_{version}"),
                file_name(program),
                into,
                interrupt,
            )
        })
    })?;
    Ok(folder)
}

/// A folder to work in.
pub struct Workspace {
    pub root: PathBuf,
    program: PathBuf,
}

impl Workspace {
    /// `root` must be empty. `provider` is pleach's.
    pub fn new(program: &str, provider: &Path, root: &Path) -> Result<Self> {
        let programs = folder(&Interrupt::default())?;
        let peer = programs.join(file_name(PEER));
        for (source, version, real) in [
            ("pleach.dev/pleach/pleach", env!("CARGO_PKG_VERSION"), provider),
            ("registry.terraform.io/hashicorp/kubernetes", PARTS[2][1], &peer),
            ("registry.opentofu.org/hashicorp/kubernetes", PARTS[2][1], &peer),
        ] {
            // Each command hashes its providers, which for a script takes no time.
            let place = root.join("mirror").join(source).join(version).join(PLATFORM);
            let script = place.join(format!("terraform-provider-{}_v{version}", file_name(source)));
            fs::create_dir_all(place)?;
            fs::write(
                &script,
                format!("#!/bin/sh\nexec '{}'\n", real.display().to_string().replace('\'', r"'\''")),
            )?;
            fs::set_permissions(script, PermissionsExt::from_mode(0o755))?;
        }
        fs::write(
            root.join("cli.tfrc"),
            format!(
                "provider_installation {{\n  filesystem_mirror {{ path = {:?} }}\n}}\n",
                root.join("mirror")
            ),
        )?;
        Ok(Self { root: root.into(), program: programs.join(program) })
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(arguments.split_whitespace())
            .current_dir(&self.root)
            .env_clear()
            .env("HOME", &self.root);
        command.env("TF_CLI_CONFIG_FILE", self.root.join("cli.tfrc"));
        command.envs([("CHECKPOINT_DISABLE", "1"), ("TF_INPUT", "0"), ("TF_CLI_ARGS", "-no-color")]);
        command
    }
}
