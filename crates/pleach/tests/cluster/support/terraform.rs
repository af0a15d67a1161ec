//! Real Terraform and OpenTofu, with the real provider.

use std::path::PathBuf;
use std::process::Command;

pub use pleach_sandbox::terraform::PROGRAMS;
use pleach_sandbox::terraform::Workspace;
use tempfile::TempDir;

use super::*;

pub const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-pleach");

pub struct Space {
    pub workspace: Workspace,
    pub kubeconfig: PathBuf,
    /// The namespace that `HOME` stands for in the HCL.
    pub home: String,
    _folder: TempDir,
}

/// Runs the command, and removes the box drawing and line wrapping from its output.
pub fn unwrapped(command: &mut Command) -> Ran {
    let Ran { code, stdout, stderr } = Ran::of(command);
    let [stdout, stderr] = [stdout, stderr].map(|output| Vec::from_iter(output.split_whitespace()).join(" "));
    Ran { code, stdout, stderr }
}

/// Returns the HCL of `pleach_network_policy.NAME`, with extra metadata and a spec.
pub fn hcl_policy(name: &str, metadata: &str, spec: &str) -> String {
    let selector = if spec.starts_with("pod_selector") { "" } else { "pod_selector {};" };
    format!(
        r#"resource "pleach_network_policy" "{name}" {{
            metadata {{ name = "{name}"; namespace = "HOME"; {metadata} }}
            spec {{ {selector} {spec} }}
        }};"#
    )
}

impl Space {
    /// Makes a workspace that has its own namespace.
    pub fn new(program: &str, api: &Api) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [home] = names();
        api.make([namespace(&home)]);
        let workspace = Workspace::new(program, PROVIDER.as_ref(), folder.path()).unwrap();
        let space = Self { workspace, kubeconfig: api.kubeconfig.clone(), home, _folder: folder };
        let required = format!(
            r#"pleach = {{ source = "{}" }}; kubernetes = {{ source = "hashicorp/kubernetes" }}"#,
            pleach_terraform::SOURCE
        );
        space.save("providers.tf", &format!("terraform {{ required_providers {{ {required} }} }}"));
        space.run("init").ok();
        space
    }

    /// Makes a workspace without hashicorp/kubernetes, which is slow to start.
    pub fn alone(program: &str, api: &Api) -> Self {
        let space = Self::new(program, api);
        space.save(
            "providers.tf",
            &format!(
                r#"terraform {{ required_providers {{ pleach = {{ source = "{}" }} }} }}"#,
                pleach_terraform::SOURCE
            ),
        );
        space
    }

    /// Writes a file. In `hcl`, a semicolon ends a line, and so does a space inside a brace.
    pub fn save(&self, file: &str, hcl: &str) -> &Self {
        let text =
            hcl.replace("{ ", "{\n").replace(" }", "\n}").replace(';', "\n").replace("HOME", &self.home);
        std::fs::write(self.workspace.root.join(file), text + "\n").unwrap();
        self
    }

    pub fn with(&self, hcl: &str) -> &Self {
        self.save("main.tf", hcl)
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.workspace.command(&arguments.replace("HOME", &self.home));
        command.env("KUBE_CONFIG_PATH", &self.kubeconfig);
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        unwrapped(&mut self.command(arguments))
    }

    pub fn plan(&self) -> Ran {
        self.run("plan -detailed-exitcode")
    }

    pub fn try_apply(&self) -> Ran {
        self.run("apply -auto-approve")
    }

    /// Applies once, and asserts that the next plan is empty.
    #[track_caller]
    pub fn apply(&self, fragments: &[&str]) -> String {
        let printed = self.try_apply().ends(0, fragments);
        self.plan().ends(0, &["No changes."]);
        printed
    }

    /// Forgets every resource.
    pub fn forget(&self) {
        std::fs::remove_file(self.workspace.root.join("terraform.tfstate")).unwrap();
    }
}
