//! What the noisy tenant does.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueEnum;
use pleach_client::{Client, Path};
use pleach_core::kind::{self, KindInfo};
use pleach_core::model::merge;
use pleach_core::{names, selector};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::bench::work::create_all;
use crate::bench::{create, namespace, until};

const NOISY: &str = "noisy";

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Case {
    /// Nothing, as the baseline
    Idle,
    /// Three policies with 64 peers each, over 50 namespaces
    Policies,
    /// A label on a Role of 1.1 MB, above 24 namespaces
    LargeRole,
    /// 400 Secrets of 1 MB that are never copied
    WithheldSecrets,
    /// 25 scoped quotas over 21 namespaces
    Quotas25,
    /// 100 scoped quotas over 21 namespaces
    Quotas100,
    /// Another product's webhook hangs on the tenant's copies
    HangingWebhook,
    /// Rapid edits of a Secret of 900 KB in 100 namespaces
    RapidEdits,
}

fn object(kind: &KindInfo, name: &str, mut rest: Value) -> Value {
    let metadata = json!({"name": name, "namespace": NOISY});
    merge(&mut rest, &json!({"apiVersion": kind.api_version(), "kind": kind.kind, "metadata": metadata}));
    rest
}

fn secret(name: &str, bytes: usize) -> Value {
    object(&kind::SECRETS, name, json!({"data": {"blob": "QUJD".repeat(bytes / 3)}}))
}

fn large_role() -> Value {
    let rule = |number| json!({"apiGroups": [""], "resources": [format!("r{number}")], "verbs": ["get"]});
    object(&kind::ROLES, "large", json!({"rules": Vec::from_iter((0..19_000).map(rule))}))
}

/// Waits until `count` objects of a kind match a label selector.
async fn until_there_are(client: &Client, kind: &KindInfo, selector: &str, count: usize) -> Result<()> {
    let path = Path::of(kind, None).metadata_only().with("labelSelector", selector);
    let what = format!("{count} {kind} with {selector}");
    until(&what, Duration::from_secs(2), async || Ok(client.list(&path).await?.len() == count)).await
}

async fn label(client: &Client, kind: &KindInfo, name: &str, value: &str) -> Result<()> {
    let path = Path::object(kind, Some(NOISY), name).metadata_only();
    Ok(client.patch(&path, &json!({"metadata": {"labels": {"edit": value}}})).await.map(drop)?)
}

async fn policies(client: &Client, namespaces: usize) -> Result<()> {
    for policy in 0..3 {
        let peer =
            |peer| json!({"namespaceSelector": {"matchLabels": {format!("p{policy}"): format!("v{peer}")}}});
        let network =
            json!({"isolate": "EachNamespace", "allowTo": [{"to": Vec::from_iter((0..64).map(peer))}]});
        create(
            client,
            &object(&kind::POLICIES, &format!("p{policy}"), json!({"spec": {"network": network}})),
        )
        .await?;
    }
    until_there_are(
        client,
        &kind::NETWORK_POLICIES,
        &pleach_core::generated::BOUNDARIES.selector(),
        namespaces,
    )
    .await
}

async fn quotas(client: &Client, count: usize, namespaces: usize) -> Result<()> {
    for number in 0..count {
        let class = json!({"scopeName": "PriorityClass", "operator": "In", "values": [format!("c{number}")]});
        let spec = json!({"hard": {"pods": "10"}, "scopeSelector": {"matchExpressions": [class]}});
        create(client, &object(&kind::QUOTAS, &format!("q{number}"), json!({"spec": spec}))).await?;
    }
    let all = Path::of(&kind::RESOURCE_QUOTAS, None);
    until("the quotas", Duration::from_secs(2), async || {
        let (counted, _) = client.list_with(&all, |item| item.object["status"]["used"].is_object()).await?;
        Ok(counted.into_iter().filter(|is_counted| *is_counted).count() == count * namespaces)
    })
    .await
}

async fn hanging_webhook(client: &Client, namespaces: usize) -> Result<()> {
    // The kernel accepts connections to this, and nothing ever answers them.
    let silent = TcpListener::bind("127.0.0.1:0")?;
    let rule =
        json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["CREATE"]});
    let webhook = json!({
        "name": "hangs.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": format!("https://{}/", silent.local_addr()?)},
        "objectSelector": {"matchLabels": {names::INHERITED_FROM: NOISY}},
        "rules": [rule],
    });
    let webhooks = Path::of(&kind::VALIDATING_WEBHOOKS, None);
    client.create(&webhooks, &json!({"metadata": {"name": "hangs"}, "webhooks": [webhook]})).await?;
    sleep(Duration::from_secs(2)).await;
    create_all(client, ["a", "b", "c"].map(|name| secret(name, 30)), 1).await?;
    sleep(Duration::from_secs(15)).await;
    client.delete(&webhooks.join("hangs"), None).await?;
    drop(silent);
    until_there_are(client, &kind::SECRETS, names::INHERITED_FROM, 3 * (namespaces - 1)).await
}

async fn rapid_edits(client: &Client, namespaces: usize) -> Result<()> {
    let started = Instant::now();
    while started.elapsed() < Duration::from_secs(10) {
        label(client, &kind::SECRETS, "large", &started.elapsed().as_millis().to_string()).await?;
        sleep(Duration::from_millis(200)).await;
    }
    label(client, &kind::SECRETS, "large", "last").await?;
    until_there_are(client, &kind::SECRETS, "edit=last", namespaces).await
}

impl Case {
    /// Returns how many namespaces the tenant has, with its root.
    fn namespaces(self) -> usize {
        match self {
            Self::Idle | Self::WithheldSecrets => 2,
            Self::Policies | Self::HangingWebhook => 50,
            Self::LargeRole => 25,
            Self::Quotas25 | Self::Quotas100 => 21,
            Self::RapidEdits => 100,
        }
    }

    pub async fn prepare(self, client: &Client) -> Result<()> {
        create(client, &namespace(NOISY, "")).await?;
        let children = self.namespaces() - 1;
        create_all(client, (0..children).map(|number| namespace(&format!("noisy-{number}"), NOISY)), 8)
            .await?;
        let source = match self {
            Self::LargeRole => large_role(),
            Self::RapidEdits => secret("large", 900_000),
            _ => return Ok(()),
        };
        create(client, &source).await?;
        until_there_are(client, &pleach_api::kind_of(&source), names::INHERITED_FROM, children).await
    }

    /// Does the work, and waits until it has had its effect everywhere.
    pub async fn act(self, client: &Client) -> Result<()> {
        let namespaces = self.namespaces();
        match self {
            Self::Idle => {
                sleep(Duration::from_secs(5)).await;
                Ok(())
            }
            Self::Policies => policies(client, namespaces).await,
            Self::LargeRole => {
                label(client, &kind::ROLES, "large", "last").await?;
                until_there_are(client, &kind::ROLES, "edit=last", namespaces).await
            }
            Self::WithheldSecrets => {
                let withheld = |number| {
                    let mut secret = secret(&format!("s{number}"), 1_000_000);
                    secret["metadata"]["annotations"] = json!({selector::NONE: "true"});
                    secret
                };
                create_all(client, (0..400).map(withheld), 2).await
            }
            Self::Quotas25 => quotas(client, 25, namespaces).await,
            Self::Quotas100 => quotas(client, 100, namespaces).await,
            Self::HangingWebhook => hanging_webhook(client, namespaces).await,
            Self::RapidEdits => rapid_edits(client, namespaces).await,
        }
    }
}
