//! Finds HNC's objects in a cluster.

use anyhow::{Result, bail};
use pleach_api::webhooks::VALIDATING;
use pleach_client::{Client, Path};
use pleach_core::kind::{self, Kind};
use pleach_core::model::{items, text};
use pleach_core::names;
use serde_json::Value;

use super::objects::{list, name, namespace};

/// The APIService of HNC's subtree listing.
pub const LISTING_API: &str = "v1alpha2.resources.hnc.x-k8s.io";

/// An annotation on our webhook configuration. It names HNC's namespace, if that was not the default.
pub const FORMER_NAMESPACE: &str = "pleach.dev/hnc-namespace";

/// Returns HNC's namespace according to a validating configuration, unless it is the default one.
pub fn other_namespace(webhooks: &Value) -> Option<&str> {
    let named = [
        &webhooks["webhooks"][0]["clientConfig"]["service"]["namespace"],
        &webhooks["metadata"]["annotations"][FORMER_NAMESPACE],
    ];
    named.into_iter().filter_map(Value::as_str).find(|place| *place != names::SYSTEM_NAMESPACE)
}

/// Returns the path of HNC v1.1.0's aggregated role, which `hnc-admin` replaces.
pub fn old_admin_role() -> Path {
    Path::object(&kind::kind(kind::RBAC, "v1", "clusterroles", "ClusterRole"), None, "hnc-admin-role")
}

pub fn api_services() -> Kind {
    kind::kind("apiregistration.k8s.io", "v1", "apiservices", "APIService")
}

pub fn containers(deployment: &Value) -> &[Value] {
    items(&deployment["spec"]["template"]["spec"]["containers"])
}

pub fn is_listing_server(deployment: &Value) -> bool {
    name(deployment).contains("resourcelist")
}

pub fn is_running(deployment: &Value) -> bool {
    deployment["spec"]["replicas"] != 0
}

/// Returns HNC's Deployments, with the controller first. They are in the default namespace, or in the one
/// that its webhooks point to.
pub async fn deployments(client: &Client) -> Result<Vec<Value>> {
    let webhooks =
        client.find(&Path::object(&kind::VALIDATING_WEBHOOKS, None, VALIDATING)).await?.unwrap_or_default();
    let mut found = Vec::new();
    for place in other_namespace(&webhooks).into_iter().chain([names::SYSTEM_NAMESPACE]) {
        found.extend(list(client, &kind::DEPLOYMENTS, &Path::of(&kind::DEPLOYMENTS, Some(place))).await?);
    }
    found.retain(|deployment| {
        let known = ["hnc-controller-manager", "hnc-resourcelist"]
            .iter()
            .any(|prefix| name(deployment).starts_with(prefix));
        (known
            || containers(deployment)
                .iter()
                .any(|container| text(&container["image"]).contains("hnc-manager")))
            && deployment["spec"]["template"]["spec"]["serviceAccountName"] != names::SERVICE_ACCOUNT
    });
    found.sort_by_key(|deployment| (is_listing_server(deployment), name(deployment).ends_with("-ha")));
    Ok(found)
}

pub fn stop_command(deployment: &Value) -> String {
    format!(
        "kubectl -n {} scale deployment {} --replicas=0",
        namespace(deployment).unwrap_or_default(),
        name(deployment)
    )
}

/// Returns the first of HNC's managers that has replicas.
pub async fn running(client: &Client) -> Result<Option<Value>> {
    Ok(deployments(client)
        .await?
        .into_iter()
        .find(|deployment| is_running(deployment) && !is_listing_server(deployment)))
}

pub fn versions(crd: &Value) -> Vec<&str> {
    items(&crd["spec"]["versions"]).iter().map(|version| text(&version["name"])).collect()
}

/// Returns whether all the CRDs of the tree exist. It fails if one has any version but v1alpha2.
pub async fn has_current_crds(client: &Client) -> Result<bool> {
    let mut all = true;
    for kind in kind::tree_kinds() {
        match client.find(&super::objects::crd_path(kind)).await? {
            Some(crd) if versions(&crd) != [names::VERSION] => {
                bail!("the CRD {kind} has the versions {}; run `pleach adopt`", versions(&crd).join(" and "))
            }
            found => all &= found.is_some(),
        }
    }
    Ok(all)
}
