//! Reads the objects that decide who can reach what.

use futures::future::try_join_all;
use pleach_client::{Client, Error, Path};
use pleach_core::kind::{self, Kind};
use pleach_manifest::{Object, Problem};
use pleach_netpol::policy;
use pleach_netpol::read::{Item, Options, is_foreign_policy, reduce};
use serde_json::json;

/// Group, resource and kind. Every server since 1.21 has them at `v1`.
const BUILT_IN: [(&str, &str, &str); 10] = [
    ("", "namespaces", "Namespace"),
    ("", "pods", "Pod"),
    ("", "replicationcontrollers", "ReplicationController"),
    ("apps", "deployments", "Deployment"),
    ("apps", "statefulsets", "StatefulSet"),
    ("apps", "daemonsets", "DaemonSet"),
    ("apps", "replicasets", "ReplicaSet"),
    ("batch", "jobs", "Job"),
    ("batch", "cronjobs", "CronJob"),
    ("networking.k8s.io", "networkpolicies", "NetworkPolicy"),
];

pub struct Read {
    pub items: Vec<Result<Item, Problem>>,
    pub warnings: Vec<String>,
}

async fn list_reduced(
    client: &Client,
    kind: &Kind,
    options: &Options,
) -> Result<Vec<Result<Item, Problem>>, Error> {
    let each = |mut item: pleach_client::Item| {
        item.object["apiVersion"] = json!(kind.api_version());
        item.object["kind"] = json!(kind.kind);
        let object = Object::from(item.object);
        if item.whole {
            reduce(&object, options)
        } else {
            Err(object.root().problem("it is nested too deep to read; flatten it"))
        }
    };
    Ok(client.list_with(&Path::of(kind, None), each).await?.0)
}

/// Reads the network. A kind that cannot be listed is an error, because a missed policy would give a wrong
/// answer.
pub async fn read_network(client: &Client, options: &Options, with_tree: bool) -> Result<Read, Error> {
    let mut kinds =
        Vec::from(BUILT_IN.map(|(group, resource, name)| (kind::kind(group, "v1", resource, name), true)));
    for policy_kind in &policy::Kind::ALL[1..] {
        let (group, version) = kind::group_version(policy_kind.api_version());
        kinds.push((
            kind::kind(
                group,
                version,
                &policy_kind.as_str().to_lowercase().replace("policy", "policies"),
                policy_kind.as_str(),
            ),
            false,
        ));
    }
    kinds.extend(
        kind::tree_kinds()
            .into_iter()
            .chain(kind::policy_kinds())
            .filter(|_| with_tree)
            .map(|kind| (kind.clone(), false)),
    );
    let catalog = &client.discover().await?;
    let required = |(kind, always): (Kind, bool)| async move {
        match list_reduced(client, &kind, options).await {
            Err(error)
                if error.is_not_found() && !always && catalog.find(&kind.group, &kind.resource).is_none() =>
            {
                Ok(Vec::new())
            }
            Err(Error::Api { code, reason, message }) => {
                let mut message = format!("cannot list {kind} in all namespaces: {message}");
                if code == 403 {
                    message += &format!("; ask for permission to list {kind} cluster-wide");
                }
                Err(Error::Api { code, reason, message })
            }
            other => other,
        }
    };
    let mut items =
        Vec::from_iter(try_join_all(kinds.into_iter().map(required)).await?.into_iter().flatten());
    // Nodes are optional. Without them, an answer that depends on a node's address is reported as uncertain.
    match list_reduced(client, &kind::kind("", "v1", "nodes", "Node"), options).await {
        Err(error) if error.code() == Some(403) => {}
        nodes => items.extend(nodes?),
    }
    let mut warnings = Vec::new();
    for kind in Vec::from_iter(
        catalog
            .served
            .iter()
            .map(|served| &served.kind)
            .filter(|kind| is_foreign_policy(&kind.group, &kind.kind)),
    ) {
        if !client
            .get(&Path::of(kind, None).with("limit", 1))
            .await
            .is_ok_and(|list| list["items"][0].is_null())
        {
            warnings.push(format!(
                "the cluster may have {kind}, which are not modelled, so the answers leave them out"
            ));
        }
    }
    Ok(Read { items, warnings })
}
