//! Checks at startup, so that a wrong setup gives one line with its remedy.

use anyhow::{Result, bail};
use futures::future::try_join_all;
use pleach_client::{Client, Error, Path};
use pleach_core::kind::{self, KindInfo};
use pleach_core::model::{Meta, items, text};
use pleach_core::names::{MANAGER_USER, SERVICE_ACCOUNT, SYSTEM_NAMESPACE};
use pleach_core::settings::Settings;
use serde_json::{Value, json};

use crate::options::{Certificates, Options};

pub struct Checked {
    pub client: Client,
    pub settings: Settings,
    pub minor_version: u32,
}

async fn may(client: &Client, attributes: Value) -> Result<bool, Error> {
    let review = json!({"spec": {"resourceAttributes": attributes}});
    Ok(client.create(&Path::of(&kind::OWN_ACCESS_REVIEWS, None), &review).await?["status"]["allowed"] == true)
}

/// Impersonates the manager's service account if the caller may, because the webhooks exempt only that
/// account. Someone who runs the manager with their own credentials then also has no more than its rights.
async fn become_manager(client: Client) -> Result<Client> {
    let right = json!({
        "verb": "impersonate",
        "resource": "serviceaccounts",
        "namespace": SYSTEM_NAMESPACE,
        "name": SERVICE_ACCOUNT,
    });
    let account = Path::object(&kind::SERVICE_ACCOUNTS, Some(SYSTEM_NAMESPACE), SERVICE_ACCOUNT);
    if !may(&client, right).await? || client.get(&account).await.is_err_and(|error| error.is_not_found()) {
        return Ok(client);
    }
    tracing::debug!("acting as {MANAGER_USER}");
    Ok(client.as_service_account(SYSTEM_NAMESPACE, SERVICE_ACCOUNT))
}

/// Returns the caller's user name. Servers before 1.28 do not report it.
async fn who_am_i(client: &Client) -> Option<String> {
    let path = Path::root("apis").join("authentication.k8s.io").join("v1").join("selfsubjectreviews");
    Some(text(&client.create(&path, &json!({})).await.ok()?["status"]["userInfo"]["username"]).into())
}

async fn require_rights(client: &Client, options: &Options, user: &str) -> Result<()> {
    let tree = [&*kind::NAMESPACES, &kind::HIERARCHIES, &kind::ANCHORS, &kind::CONFIGS];
    let copied = [&*kind::ROLES, &kind::ROLE_BINDINGS];
    let own = [&*kind::CRDS, &kind::VALIDATING_WEBHOOKS, &kind::MUTATING_WEBHOOKS];
    let mut wanted: Vec<(&str, &KindInfo)> = Vec::new();
    wanted.extend(
        tree.iter().chain(&copied).chain(&own).flat_map(|kind| [("list", &***kind), ("watch", &***kind)]),
    );
    if options.admission.is_some() {
        wanted.push(("create", &kind::ACCESS_REVIEWS));
    }
    if options.settings.quotas {
        wanted.extend([&*kind::QUOTAS, &kind::RESOURCE_QUOTAS].map(|kind| ("watch", &**kind)));
    }
    if options.writes {
        wanted.extend(tree.iter().flat_map(|kind| [("create", &***kind), ("patch", &***kind)]));
        wanted.extend(copied.iter().flat_map(|kind| [("create", &***kind), ("delete", &***kind)]));
        wanted.extend([("escalate", &**kind::ROLES), ("bind", &kind::ROLES)]);
    }
    // Check the wildcards first: the shipped role covers every kind, which takes far fewer reviews to
    // confirm.
    let mut verbs: Vec<_> = wanted.iter().map(|(verb, _)| *verb).collect();
    verbs.sort_unstable();
    verbs.dedup();
    let on_all = |verb: &&str| {
        if ["bind", "escalate"].contains(verb) {
            may(client, json!({"verb": verb, "group": kind::RBAC, "resource": "roles"}))
        } else {
            may(client, json!({"verb": verb, "group": "*", "resource": "*"}))
        }
    };
    if !try_join_all(verbs.iter().map(on_all)).await?.contains(&false) {
        return Ok(());
    }
    let ask = |(verb, kind): &(&str, &KindInfo)| {
        may(client, json!({"verb": verb, "group": kind.group, "resource": kind.resource}))
    };
    let answers = try_join_all(wanted.iter().map(ask)).await?;
    if let Some(((verb, kind), _)) = wanted.iter().zip(answers).find(|(_, allowed)| !allowed) {
        bail!(
            "{user} may not {verb} {kind}; run `pleach install`, and connect as the service account \
             {SYSTEM_NAMESPACE}/{SERVICE_ACCOUNT}"
        );
    }
    Ok(())
}

async fn require_crds(client: &Client) -> Result<()> {
    let mut absent = None;
    let mut terminating = false;
    for kind in kind::tree_kinds() {
        match client.find(&Path::object(&kind::CRDS, None, &kind.to_string())).await? {
            Some(crd)
                if items(&crd["spec"]["versions"])
                    .iter()
                    .any(|version| version["name"] == "v1alpha1" && version["served"] == true) =>
            {
                bail!("the CRD {kind} is HNC v0.5's; run `pleach adopt` first")
            }
            Some(crd) => terminating |= Meta::of(&crd).deleting,
            None => absent = absent.or(Some(kind)),
        }
    }
    // Start anyway if a CRD is terminating: an uninstall that began while no manager ran needs one to release
    // its finalizers.
    match absent.filter(|_| !terminating) {
        Some(kind) => bail!("the CRD {kind} is not installed; run `pleach install` first"),
        None => Ok(()),
    }
}

pub async fn check(options: &Options) -> Result<Checked> {
    let client = options.connection.open().await?;
    let minor_version = client.minor_version().await?;
    let client = become_manager(client).await?;
    let user = who_am_i(&client).await;
    let rights = require_rights(&client, options, user.as_deref().unwrap_or("this account"));
    let (rights, crds) = futures::join!(rights, require_crds(&client));
    rights.and(crds)?;
    let mut settings = options.settings.clone();
    let namespace = &settings.namespace;
    let issues = options.admission.is_some() && matches!(options.certificates, Certificates::Issued(_));
    if (issues || options.lease.is_some())
        && client.find(&Path::object(&kind::NAMESPACES, None, namespace)).await?.is_none()
    {
        bail!(
            "there is no namespace {namespace:?} to keep the certificate and the Lease in; create \
             it, or correct --namespace"
        );
    }
    match user {
        Some(user) if user.starts_with("system:serviceaccount:") => settings.account = user,
        Some(user) if options.writes => {
            tracing::warn!(
                "the webhooks will refuse writes by {user}; connect as {SYSTEM_NAMESPACE}/{SERVICE_ACCOUNT}"
            );
        }
        _ => {}
    }
    Ok(Checked { client, settings, minor_version })
}
