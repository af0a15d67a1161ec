//! The tree and the objects that the main benchmark copies.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use futures::{StreamExt, TryStreamExt, stream};
use pleach_client::{Client, Path};
use pleach_core::kind::{self, Kind};
use pleach_core::model::text;
use pleach_core::names;
use serde_json::{Value, json};

use super::{create, namespace, until};

pub const ROOT: &str = "root";

/// By default one root, 10 departments and 490 teams, with 4 Roles, 4 RoleBindings and 2 Secrets of 8 KiB.
#[derive(Clone, Copy, Args)]
pub struct Work {
    /// The namespaces below the root
    #[arg(long, default_value = "500", value_parser = clap::value_parser!(u32).range(20..))]
    namespaces: u32,
    /// The levels below the root
    #[arg(long, default_value = "2")]
    depth: NonZeroUsize,
    /// The sets of 10 objects in the root
    #[arg(long, default_value = "1")]
    sets: NonZeroUsize,
}

pub fn kinds() -> [&'static Kind; 3] {
    [&kind::ROLES, &kind::ROLE_BINDINGS, &kind::SECRETS]
}

pub fn anchor(parent: &str, name: &str) -> Value {
    json!({
        "apiVersion": names::API_VERSION,
        "kind": kind::ANCHORS.kind,
        "metadata": {"name": name, "namespace": parent},
    })
}

pub async fn create_all(
    client: &Client,
    objects: impl IntoIterator<Item = Value>,
    concurrency: usize,
) -> Result<()> {
    let create_one = async |object: Value| create(client, &object).await;
    stream::iter(objects).map(create_one).buffer_unordered(concurrency).try_collect().await
}

impl Work {
    /// Returns the same objects in another tree.
    pub fn in_tree(self, namespaces: u32, depth: usize) -> Self {
        Self { namespaces, depth: NonZeroUsize::new(depth).unwrap_or(NonZeroUsize::MIN), ..self }
    }

    pub fn namespaces(&self) -> usize {
        self.namespaces as usize
    }

    pub fn objects_each(&self) -> usize {
        self.sets.get() * 10
    }

    /// Returns each namespace below the root with its parent, parents first. They form ten chains, with the
    /// remaining namespaces as leaves.
    pub fn tree(&self) -> Vec<(String, String)> {
        let inner = 10 * (self.depth.get() - 1);
        let parent = |number: usize| match number {
            _ if number < 10 || inner == 0 => ROOT.into(),
            _ if number < inner => format!("ns-{}", number - 10),
            _ => format!("ns-{}", inner - 10 + number % 10),
        };
        (0..self.namespaces()).map(|number| (format!("ns-{number}"), parent(number))).collect()
    }

    /// Returns one namespace's objects. The last is a Secret whose content is `filler`, repeated.
    pub fn objects(&self, namespace: &str, filler: &str) -> Vec<Value> {
        let object = |kind: &Kind, number: usize, mut rest: Value| {
            rest["apiVersion"] = json!(kind.api_version());
            rest["kind"] = json!(kind.kind);
            rest["metadata"] = json!({"name": format!("shared-{number}"), "namespace": namespace});
            rest
        };
        let role = json!({
            "rules": [{"apiGroups": [""], "resources": ["pods", "services"], "verbs": ["get", "list"]}],
        });
        let binding = |number| {
            let role = json!({"apiGroup": kind::RBAC, "kind": "Role", "name": format!("shared-{number}")});
            json!({"roleRef": role, "subjects": [{"kind": "Group", "name": format!("group-{number}")}]})
        };
        // This much base64 decodes to 8 KiB.
        let secret = json!({"data": {"blob": filler.repeat(2731)}});
        let sets = self.sets.get();
        let roles = (0..4 * sets).map(|number| object(&kind::ROLES, number, role.clone()));
        let bindings = (0..4 * sets).map(|number| object(&kind::ROLE_BINDINGS, number, binding(number)));
        roles
            .chain(bindings)
            .chain((0..2 * sets).map(|number| object(&kind::SECRETS, number, secret.clone())))
            .collect()
    }

    /// Returns the objects of the root, and then those of each namespace below it.
    pub fn everywhere(&self, filler: &str) -> impl Iterator<Item = Vec<Value>> {
        let all = [ROOT.to_owned()].into_iter().chain(self.tree().into_iter().map(|(name, _)| name));
        all.map(move |namespace| self.objects(&namespace, filler))
    }

    /// Creates the namespaces, and waits until Kubernetes' own controllers have populated them.
    pub async fn create_tree(&self, client: &Client) -> Result<()> {
        let tree = self.tree();
        let (inner, leaves) = tree.split_at(tree.len().min(10 * (self.depth.get() - 1)));
        create(client, &namespace(ROOT, "")).await?;
        for level in inner.chunks(10).chain([leaves]) {
            create_all(client, level.iter().map(|(name, parent)| namespace(name, parent)), 32).await?;
        }
        for kind in [&kind::SERVICE_ACCOUNTS, &kind::CONFIG_MAPS] {
            let all = Path::of(kind, None).metadata_only();
            let settled = async || Ok(client.list(&all).await?.len() > self.namespaces());
            until("Kubernetes' controllers", Duration::from_secs(1), settled).await?;
        }
        Ok(())
    }

    /// Checks that the last Secret contains `filler` in every namespace.
    pub async fn verify_change(&self, client: &Client, filler: &str) -> Result<()> {
        let name = format!("metadata.name=shared-{}", 2 * self.sets.get() - 1);
        let path = Path::of(&kind::SECRETS, None).with("fieldSelector", name);
        let (listed, _) =
            client.list_with(&path, |item| text(&item.object["data"]["blob"]).starts_with(filler)).await?;
        let changed = listed.into_iter().filter(|changed| *changed).count();
        ensure!(changed == self.namespaces() + 1, "the change has reached only {changed} namespaces");
        Ok(())
    }

    pub async fn verify(&self, client: &Client) -> Result<()> {
        let mut found = 0;
        let expected = (self.namespaces() + 1) * self.objects_each();
        for kind in kinds() {
            let is_ours =
                |item: pleach_client::Item| text(&item.object["metadata"]["name"]).starts_with("shared-");
            let (listed, _) = client.list_with(&Path::of(kind, None).metadata_only(), is_ours).await?;
            found += listed.into_iter().filter(|ours| *ours).count();
        }
        ensure!(found == expected, "the server has {found} of the {expected} objects");
        Ok(())
    }
}
