//! Where an AdmissionConfiguration comes from.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use pleach_core::kind;
use pleach_core::psa::{self, Template};

use crate::manager_flags::FlagParser;

pub struct Source {
    /// A file, or the name of one of Rancher's built-in templates.
    pub template: PathBuf,
    /// The versions of Kubernetes that the configuration must work on.
    pub kubernetes: Vec<String>,
    /// The manager's flags, which decide the namespaces that a policy leaves out.
    pub manager_flags: Vec<String>,
    pub parser: FlagParser,
}

impl Source {
    pub fn template(&self) -> Result<Template> {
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
        let mut found = pleach_manifest::read(std::slice::from_ref(&self.template), |object| object)
            .into_iter()
            .collect::<Result<Vec<_>, _>>()?;
        found.retain(|object| [psa::TEMPLATE_KIND, &kind::CLUSTER_POLICIES.kind].contains(&object.kind()));
        let [one] = &found[..] else {
            bail!(
                "{} has {} templates; give one {} or ClusterTenancyPolicy",
                self.template.display(),
                found.len(),
                psa::TEMPLATE_KIND
            );
        };
        Ok(Template::of(&one.value, &(self.parser.settings)(&self.manager_flags)?)
            .map_err(|why| one.root().problem(why))?)
    }

    /// Returns the oldest minor version to support. `own` is the version that the configuration names, if
    /// any.
    pub fn minor(&self, own: Option<&str>) -> Result<u32> {
        psa::oldest(self.kubernetes.iter().map(String::as_str).chain(own)).map_err(|why| anyhow!(why))
    }
}
