//! Measures planning 500 policies with each provider in turn, on one control plane.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use pleach_sandbox::terraform::{PROGRAMS, Workspace};
use pleach_sandbox::{Interrupt, Sandbox};

use super::{print_spread, programs};

const PROVIDERS: [[&str; 3]; 2] = [
    ["kubernetes", "hashicorp/kubernetes", "kubernetes_network_policy_v1"],
    ["pleach", pleach_terraform::SOURCE, "pleach_network_policy"],
];

const POLICIES: &str = r#"
terraform {
  required_providers { NAME = { source = "SOURCE" } }
}
resource "TYPE" "each" {
  count = 500
  metadata {
    name   = "PROGRAM-NAME-${count.index}"
    labels = { team = "shop" }
  }
  spec {
    pod_selector { match_labels = { app = "app-${count.index}" } }
    policy_types = ["Ingress", "Egress"]
    ingress {
      from {
        namespace_selector { match_labels = { team = "shop" } }
        pod_selector { match_labels = { tier = "web" } }
      }
      ports { port = "http" }
    }
    egress {
      to {
        ip_block { cidr = "10.0.0.0/8" }
      }
      to {
        namespace_selector {}
      }
      ports { port = 53 }
      ports {
        port     = 53
        protocol = "UDP"
      }
    }
  }
}
"#;

pub fn run(binary: &Path, runs: usize) -> Result<()> {
    let sandbox = Sandbox::start(&programs()?, None, &Interrupt::default())?;
    let timed = |workspace: &Workspace, arguments: &str| {
        let started = Instant::now();
        let output = workspace.command(arguments).env("KUBE_CONFIG_PATH", sandbox.kubeconfig()).output()?;
        ensure!(output.status.success(), "{arguments} failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(started.elapsed().as_secs_f64())
    };
    for program in PROGRAMS {
        let folders = [tempfile::tempdir()?, tempfile::tempdir()?];
        let mut workspaces = Vec::new();
        for ([name, source, resource_type], folder) in PROVIDERS.into_iter().zip(&folders) {
            let hcl = POLICIES
                .replace("PROGRAM", program)
                .replace("NAME", name)
                .replace("SOURCE", source)
                .replace("TYPE", resource_type);
            let workspace = Workspace::new(program, binary, folder.path())?;
            std::fs::write(folder.path().join("main.tf"), hcl)?;
            timed(&workspace, "init")?;
            workspaces.push(workspace);
        }
        for (title, arguments, runs) in [
            ("plan to create", "plan", runs),
            ("apply", "apply -auto-approve", 1),
            ("plan with no change", "plan -detailed-exitcode", runs),
        ] {
            let mut rows = PROVIDERS.map(|[_, source, _]| (source, Vec::new()));
            for turn in 0..runs * 2 {
                rows[turn % 2].1.push(timed(&workspaces[turn % 2], arguments)?);
            }
            print_spread(&format!("{program} {title}, s"), &rows);
        }
    }
    Ok(())
}
