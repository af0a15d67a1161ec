//! `pleach psa`: the API server's own Pod Security admission.

mod check;
mod inject;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use clap::{Args, Subcommand};
use pleach_core::kind;
use pleach_core::psa::{self, Template};

use super::manager;
use crate::output::{Format, print, remark};

#[derive(Subcommand)]
pub enum Verb {
    /// Print the API server's AdmissionConfiguration
    Render(Source),
    /// Put it into the configuration of RKE1, RKE2, K3s or kubeadm, or of a Rancher cluster
    Inject(inject::Flags),
    /// List the workloads that a level would refuse. Exit 0 none, 1 some, 2 error, 3 some not judged
    Check(Box<check::Flags>),
}

#[derive(Args)]
pub struct Source {
    /// A file with a Rancher template or a ClusterTenancyPolicy, or rancher-privileged or rancher-restricted
    #[arg(short = 'f', long = "filename", value_name = "TEMPLATE")]
    template: PathBuf,
    /// The version of Kubernetes; repeatable, and the oldest is served
    #[arg(long, value_name = "VERSION", value_delimiter = ',')]
    kubernetes: Vec<String>,
    /// A flag that the manager runs with, for the namespaces that a policy leaves out; repeatable
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    manager_flag: Vec<String>,
}

impl Source {
    fn template(&self) -> Result<Template> {
        if let Some(built_in) =
            self.template.to_str().and_then(Template::built_in).filter(|_| !self.template.exists())
        {
            return Ok(built_in);
        }
        if !self.template.exists() && self.template.as_os_str() != "-" {
            bail!(
                "there is no file {}; name one, or rancher-privileged or rancher-restricted",
                self.template.display()
            );
        }
        let mut found = pleach_manifest::read(std::slice::from_ref(&self.template), |it| it)
            .into_iter()
            .collect::<Result<Vec<_>, _>>()?;
        found.retain(|it| [psa::TEMPLATE_KIND, &kind::CLUSTER_POLICIES.kind].contains(&it.kind()));
        let [one] = &found[..] else {
            bail!(
                "{} has {} templates; give one {} or ClusterTenancyPolicy",
                self.template.display(),
                found.len(),
                psa::TEMPLATE_KIND
            );
        };
        Ok(Template::of(&one.value, &manager::Flags::parse(&self.manager_flag)?.settings()?)
            .map_err(|why| one.root().problem(why))?)
    }

    /// `own` is the version that a configuration names, if it does.
    fn minor(&self, own: Option<&str>) -> Result<u32> {
        psa::oldest(self.kubernetes.iter().map(String::as_str).chain(own)).map_err(|why| anyhow!(why))
    }
}

fn render(source: &Source) -> Result<u8> {
    print(&Format::Yaml.render(&psa::configuration_of(&source.template()?.plugin(source.minor(None)?)))?);
    Ok(0)
}

pub async fn run(verb: Verb) -> ExitCode {
    let outcome = match verb {
        Verb::Render(source) => render(&source),
        Verb::Inject(flags) => inject::run(&flags).map(|()| 0),
        Verb::Check(flags) => check::run(*flags).await,
    };
    outcome.inspect_err(|error| remark!("error: {error:#}")).unwrap_or(2).into()
}
