//! `pleach_tree`.

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use pleach_core::kind::NAMESPACES;
use pleach_core::model::{Namespace, text};
use serde_json::{Value, json};

use super::Source;
use crate::cluster::{Cluster, Member, ancestors};
use crate::resources::Call;
use crate::schema::{Block, Count, Presence, Type, attribute, block};

pub struct Tree;

async fn row(cluster: &Cluster, Member { name, depth, hierarchy }: Member) -> Result<Value> {
    let is_subnamespace = cluster
        .find(&NAMESPACES, "", &name)
        .await?
        .is_some_and(|object| Namespace::of(&object).subnamespace_of().is_some());
    let conditions = Vec::from_iter(hierarchy.status.conditions.iter().map(|condition| &condition.reason));
    Ok(json!({
        "name": name,
        "parent": hierarchy.spec.parent,
        "depth": depth,
        "subnamespace": is_subnamespace,
        "conditions": conditions,
    }))
}

#[tonic::async_trait]
impl Source for Tree {
    fn schema(&self) -> Block {
        let fields = vec![
            ("name", Type::Text),
            ("parent", Type::Text),
            ("depth", Type::Number),
            ("subnamespace", Type::Bool),
            ("conditions", Type::List),
        ];
        block("pleach_tree", Count::One, "A namespace and all below it. An admin of the branch may read it.")
            .with([
                attribute("root", Type::Text, Presence::Required, "The namespace to begin at."),
                attribute("ancestors", Type::List, Presence::Fixed, "Those above it, from the top down."),
                attribute("names", Type::List, Presence::Fixed, "It and its descendants, level by level."),
                attribute(
                    "namespaces",
                    Type::Rows(fields),
                    Presence::Fixed,
                    "The same, each with its `name`, `parent`, `depth` below the root, `subnamespace` \
                 and the reasons of its `conditions`.",
                ),
            ])
    }

    async fn read(&self, cluster: &Cluster, call: &mut Call) -> Result<()> {
        let root = text(&call.state["root"]).to_owned();
        let top = cluster.find(&NAMESPACES, "", &root).await?;
        let top = top.with_context(|| {
            format!("there is no namespace {root:?}; check the name, or wait for it with depends_on")
        })?;
        let rows: Vec<_> = stream::iter(cluster.subtree(&root).await?)
            .map(|member| row(cluster, member))
            .buffered(16)
            .try_collect()
            .await?;
        call.state["ancestors"] = json!(ancestors(&root, &Namespace::of(&top)));
        call.state["names"] = rows.iter().map(|row| row["name"].clone()).collect();
        call.state["namespaces"] = rows.into();
        Ok(())
    }
}
