//! `pleach install`.

mod apply;

use anyhow::{Result, bail, ensure};
use clap::Args;
use pleach_api::webhooks::{self, Scope, Webhooks};
use pleach_api::workload::{self, DEPLOYMENT, Workload};
use pleach_client::{Client, Connection, Path};
use pleach_core::settings::Settings;
use pleach_core::{kind, names};
use serde_json::Value;

pub use self::apply::{apply, await_established, install};
use super::objects::{in_system, needing_admin};
use super::{adopt, hnc, manager, manager_flags};
use crate::flags::ConnectionFlags;
use crate::output::{Format, print, remark};

/// Where the manager is to run, and how. `adopt` takes these too.
#[derive(Args)]
pub struct Target {
    /// Run the manager in the cluster, from this image
    #[arg(long, value_name = "IMAGE")]
    pub image: Option<String>,
    /// Where the API server reaches a manager that runs outside the cluster, such as https://HOST:9443
    #[arg(long, value_name = "URL")]
    pub webhook_url: Option<String>,
    /// With --image, the number of pods [default: as it is, or 2]
    #[arg(long, value_name = "N", requires = "image", value_parser = clap::value_parser!(u32).range(0..=100))]
    replicas: Option<u32>,
    /// Refuse requests under a quota while no manager answers [default: as it is, or false]
    #[arg(long)]
    strict_quotas: Option<bool>,
    /// Have cert-manager issue the certificate
    #[arg(long)]
    cert_manager: bool,
    /// With --image, add a ServiceMonitor for the Prometheus Operator
    #[arg(long)]
    service_monitor: bool,
}

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    target: Target,
    /// Print the manifests, and contact no cluster
    #[arg(long)]
    dry_run: bool,
    /// With --dry-run, the version to print them for [default: 1.28 or later]
    #[arg(long, value_name = "1.N", value_parser = minor_version)]
    kubernetes_version: Option<u32>,
    /// With --image, drop the flags that the manager has
    #[arg(long, requires = "image")]
    reset_flags: bool,
    /// With --image, flags for the manager, each in place of those of its name that it has
    #[arg(last = true, value_name = "MANAGER_FLAG", requires = "image")]
    manager_flags: Vec<String>,
    #[command(flatten)]
    connection: ConnectionFlags,
}

fn minor_version(text: &str) -> Result<u32, &'static str> {
    let minor =
        text.trim_start_matches('v').strip_prefix("1.").and_then(|rest| rest.split('.').next()?.parse().ok());
    minor.ok_or("write a version such as 1.27")
}

fn check_url(url: &str) -> Result<()> {
    let parsed = url.parse::<http::Uri>().ok().filter(|_| !url.contains(['#', '?', '@']));
    let bare = |uri: http::Uri| {
        let host = uri.host().unwrap_or_default();
        let port_is_good =
            uri.authority().is_some_and(|all| all == host) || uri.port_u16().is_some_and(|port| port > 0);
        uri.scheme_str() == Some("https") && uri.path() == "/" && !host.is_empty() && port_is_good
    };
    ensure!(
        parsed.is_some_and(bare),
        "--webhook-url {url:?} is not of the form https://HOST[:PORT]; give a port from 1 to 65535, and nothing after it"
    );
    Ok(())
}

/// What an earlier installation has, which is kept unless a flag says otherwise. Null is absent.
#[derive(Default)]
pub struct Earlier {
    pub validating: Value,
    pub deployment: Value,
}

impl Earlier {
    pub async fn read(client: &Client) -> Result<Self> {
        let validating =
            client.find(&Path::object(&kind::VALIDATING_WEBHOOKS, None, webhooks::VALIDATING)).await?;
        let deployment = client.find(&in_system(&kind::DEPLOYMENTS, DEPLOYMENT)).await?;
        Ok(Self { validating: validating.unwrap_or_default(), deployment: deployment.unwrap_or_default() })
    }

    pub fn flags(&self) -> Option<Vec<String>> {
        self.deployment.is_object().then(|| Workload::flags_of(&self.deployment))
    }
}

/// All that an installation is to have, besides `pleach_api::foundation`.
pub struct Plan {
    pub settings: Settings,
    pub configurations: [Value; 2],
    /// What runs, serves and watches the manager.
    pub rest: Vec<Value>,
}

impl Target {
    pub fn check(&self) -> Result<()> {
        self.webhook_url.as_deref().map(check_url).transpose()?;
        if let Some(image) = self.image.as_ref().filter(|image| !names::is_image(image)) {
            bail!(
                "--image {image:?} is not the name of an image; write it like registry.example.com/pleach:0.1.0"
            );
        }
        ensure!(self.image.is_some() || !self.service_monitor, "--service-monitor needs --image");
        ensure!(
            self.webhook_url.is_none() || !self.cert_manager,
            "--cert-manager issues a certificate for the Service; drop it, or --webhook-url"
        );
        Ok(())
    }

    /// `flags` are the manager's. `scope` is what the webhooks select until it has started.
    pub fn plan(
        &self,
        flags: &[String],
        earlier: &Earlier,
        minor_version: u32,
        scope: Option<Scope>,
    ) -> Result<Plan> {
        let settings = manager::Flags::parse(flags)?.settings()?;
        let ours = pleach_api::is_ours(&earlier.validating);
        let webhooks = Webhooks {
            url: self.webhook_url.as_ref().map(|url| url.trim_end_matches('/').into()),
            minor_version,
            strict_quotas: self.strict_quotas.unwrap_or(ours && webhooks::is_strict(&earlier.validating)),
            cert_manager: self.cert_manager,
        };
        let mut rest = if self.cert_manager { workload::cert_manager() } else { Vec::new() };
        if let Some(image) = self.image.clone() {
            manager_flags::require_fit_for_a_pod(flags)?;
            let had = earlier.deployment["spec"]["replicas"].as_u64().and_then(|count| count.try_into().ok());
            let replicas = self.replicas.or(had).unwrap_or(workload::DEFAULT_REPLICAS);
            rest.extend(Workload { image, replicas, flags: flags.to_vec() }.manifests());
        }
        rest.extend(self.service_monitor.then(workload::service_monitor));
        let scope = scope.unwrap_or_else(|| Scope::initial(&settings, minor_version));
        Ok(Plan { configurations: webhooks.both(&scope), settings, rest })
    }
}

pub async fn run(flags: Flags) -> Result<()> {
    flags.target.check()?;
    manager::Flags::parse(&flags.manager_flags)?.settings()?;
    if flags.dry_run {
        let minor_version = flags.kubernetes_version.unwrap_or(webhooks::MATCH_CONDITIONS_SINCE);
        let plan = flags.target.plan(&flags.manager_flags, &Earlier::default(), minor_version, None)?;
        for manifest in pleach_api::foundation().into_iter().chain(plan.configurations).chain(plan.rest) {
            print(&format!("---\n{}", Format::Yaml.render(&manifest)?));
        }
        return Ok(());
    }
    ensure!(
        flags.kubernetes_version.is_none(),
        "--kubernetes-version is for --dry-run; a cluster tells its own"
    );
    let client = Connection::from(flags.connection).open().await?;
    live(&client, &flags.target, &flags.manager_flags, flags.reset_flags)
        .await
        .map_err(needing_admin("install"))
}

async fn live(client: &Client, target: &Target, given: &[String], reset: bool) -> Result<()> {
    let minor_version = client.minor_version().await?;
    if let Some(deployment) = hnc::running(client).await? {
        bail!(
            "HNC is running here, and two managers would fight; take over with `pleach adopt`, or stop it first: {}",
            hnc::stop_command(&deployment)
        );
    }
    hnc::has_current_crds(client).await?;
    let earlier = Earlier::read(client).await?;
    let had = earlier.flags().or(adopt::Record::read(client).await?.map(|record| record.flags));
    if had.is_none() && !reset && !hnc::deployments(client).await?.is_empty() {
        let advice =
            "HNC's Deployment is here, and a manager without its flags may change copies; use `pleach adopt`";
        ensure!(target.image.is_none(), "{advice}, or pass --reset-flags");
        remark!("Warning: {advice}.");
    }
    let flags = manager_flags::overlaid(&had.filter(|_| !reset).unwrap_or_default(), given);
    let plan = target.plan(&flags, &earlier, minor_version, None)?;
    require_served(client, &plan).await?;
    install(client, &plan).await?;

    let old =
        earlier.validating["webhooks"][0]["clientConfig"]["url"].as_str().and_then(|url| url.parse().ok());
    if let Some(old) = old.as_ref().and_then(http::Uri::authority)
        && target.webhook_url.is_none()
        && target.image.is_none()
    {
        remark!(
            "Warning: the webhooks now name the Service {}. If the manager is still outside the cluster, \
             run `pleach install --webhook-url https://{old}`.",
            webhooks::SERVICE
        );
    }
    remark!("Installed. Changes to trees and copies are refused whenever no `pleach manager` is running.");
    if target.image.is_some() {
        remark!("Follow its start with: kubectl -n hnc-system rollout status deployment {DEPLOYMENT}");
    }
    Ok(())
}

/// Fails before any write if an option needs an operator that is not there.
pub async fn require_served(client: &Client, plan: &Plan) -> Result<()> {
    for kind in plan.rest.iter().map(pleach_api::kind_of).filter(|kind| !kind.group.is_empty()) {
        ensure!(
            client.find(&Path::root("apis").join(&kind.group).join(&kind.version)).await?.is_some(),
            "the cluster does not serve {} {}; install what provides it, or drop the option that needs it",
            kind.api_version(),
            kind.kind
        );
    }
    Ok(())
}
