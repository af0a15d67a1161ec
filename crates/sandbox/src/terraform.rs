//! Terraform and OpenTofu, with both providers in a local mirror and no access to a registry.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::Interrupt;
use crate::bundle::{Bundle, file_name};
use crate::download::Releases;
use crate::programs::{cache, fill};

pub const PROGRAMS: [&str; 2] = ["terraform", "tofu"];
pub const PLATFORM: &str = if cfg!(target_arch = "aarch64") { "linux_arm64" } else { "linux_amd64" };
const KUBERNETES_PROVIDER: &str = if cfg!(target_arch = "aarch64") {
    "../plugins/registry.terraform.io/hashicorp/kubernetes/2.38.0/linux_arm64/\
     terraform-provider-kubernetes_v2.38.0"
} else {
    "../plugins/registry.terraform.io/hashicorp/kubernetes/2.38.0/linux_amd64/\
     terraform-provider-kubernetes_v2.38.0"
};

/// Each tool's conda package, version, program and release name.
const TOOLS: [[&str; 4]; 3] = [
    ["terraform", "1.15.5", PROGRAMS[0], "terraform"],
    ["opentofu", "1.11.5", PROGRAMS[1], "tofu"],
    ["terraform-provider-kubernetes", "2.38.0", KUBERNETES_PROVIDER, "terraform-provider-kubernetes"],
];

fn folder(interrupt: &Interrupt) -> Result<PathBuf> {
    let cache = cache()?;
    let packages = TOOLS.map(|[name, version, ..]| format!("{name}=={version}"));
    let folder = cache.join(format!("terraform-{}", TOOLS.map(|[_, version, ..]| version).join("-")));
    let bundle = Bundle {
        title: "Terraform and OpenTofu".into(),
        packages: packages.into(),
        programs: TOOLS.map(|[_, _, program, _]| program).into(),
    };
    fill(&cache, &folder, &bundle, interrupt, |into| {
        for [_, version, program, name] in TOOLS {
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
            )?;
        }
        Ok(())
    })?;
    Ok(folder)
}

/// A working directory for Terraform or OpenTofu.
pub struct Workspace {
    pub root: PathBuf,
    program: PathBuf,
}

impl Workspace {
    /// Sets up a workspace in `root`, which must be empty. `provider` is the binary of pleach's provider.
    pub fn new(program: &str, provider: &Path, root: &Path) -> Result<Self> {
        let programs = folder(&Interrupt::default())?;
        let kubernetes = programs.join(file_name(KUBERNETES_PROVIDER));
        for (source, version, binary) in [
            ("pleach.dev/pleach/pleach", env!("CARGO_PKG_VERSION"), provider),
            ("registry.terraform.io/hashicorp/kubernetes", TOOLS[2][1], &kubernetes),
            ("registry.opentofu.org/hashicorp/kubernetes", TOOLS[2][1], &kubernetes),
        ] {
            // Mirror a wrapper script instead of the binary, because every command hashes its providers.
            let mirror_folder = root.join("mirror").join(source).join(version).join(PLATFORM);
            let script = mirror_folder.join(format!("terraform-provider-{}_v{version}", file_name(source)));
            fs::create_dir_all(mirror_folder)?;
            fs::write(
                &script,
                format!("#!/bin/sh\nexec '{}'\n", binary.display().to_string().replace('\'', r"'\''")),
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
