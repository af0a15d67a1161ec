//! A resource that is one object, with a `metadata` and a `spec` block.

use anyhow::{Context, Result, bail, ensure};
use http::Method;
use pleach_client::Path;
use pleach_core::entry::inherited_from;
use pleach_core::generated;
use pleach_core::kind::Kind;
use pleach_core::model::{Meta, text};
use serde_json::{Value, json};

use super::{Call, Resource, metadata};
use crate::cluster::Cluster;
use crate::diagnostics::{Diagnostics, Located};
use crate::schema::{Block, Count, Presence, Type, UNKNOWN, attribute, block, fill};

#[tonic::async_trait]
pub trait Spec: Send + Sync {
    const TYPE_NAME: &str;
    const DOC: &str;
    /// The resource types whose state a `moved` block can convert to this one.
    const PREDECESSORS: &[&str] = &[];
    const IS_CLUSTER_WIDE: bool = false;

    fn kind(&self) -> &'static Kind;

    fn schema(&self) -> Block;

    fn check(&self, spec: &Located, schema: &Block, diagnostics: &mut Diagnostics);

    fn plan(&self, _: &mut Call, _schema: &Block) {}

    /// Returns why a stored object has not taken effect yet, or `None` once it has.
    async fn pending_reason(
        &self,
        _: &Cluster,
        _object: &Value,
        _: &mut Diagnostics,
    ) -> Result<Option<String>> {
        Ok(None)
    }
}

pub struct Stored<S> {
    spec: S,
    schema: Block,
}

/// Returns the object's namespace and name.
fn place(state: &Value) -> [String; 2] {
    ["namespace", "name"].map(|key| text(&state["metadata"][0][key]).into())
}

/// Returns `NAMESPACE/NAME`, or the name of a cluster-wide object.
fn id(state: &Value) -> String {
    place(state).join("/").trim_start_matches('/').into()
}

fn refuse_copy(object: &Value) -> Result<()> {
    let name = text(&object["metadata"]["name"]);
    if let Some(source) = inherited_from(object) {
        bail!(
            "it is a copy of {source}/{name}, which pleach propagates; manage that one, or pick another name"
        );
    }
    ensure!(
        !generated::BOUNDARIES.is_generated(object),
        "{name} is a boundary that a TenancyPolicy generates; manage that policy, or pick another name"
    );
    Ok(())
}

impl<S: Spec> Stored<S> {
    pub fn new(spec: S) -> Self {
        let schema = block(S::TYPE_NAME, Count::One, S::DOC).with([attribute(
            "id",
            Type::Text,
            Presence::Derived,
            if S::IS_CLUSTER_WIDE { "`NAME`." } else { "`NAMESPACE/NAME`." },
        )]);
        let mut metadata = metadata::schema();
        metadata.attributes.retain(|attribute| !S::IS_CLUSTER_WIDE || attribute.name != "namespace");
        Self { schema: schema.with_blocks([metadata, spec.schema()]), spec }
    }

    fn spec_schema(&self) -> &Block {
        &self.schema.blocks[1]
    }

    async fn find(&self, cluster: &Cluster, state: &Value) -> Result<Option<Value>> {
        let [namespace, name] = place(state);
        cluster.find(self.spec.kind(), &namespace, &name).await
    }

    /// Updates `state` from `object`. A spec with the same meaning keeps the form that it has in the state.
    fn refresh(&self, state: &mut Value, object: &Value) {
        let schema = self.spec_schema();
        let spec = self.spec_schema().of_object(&object["spec"]);
        if state["spec"][0].is_null() || schema.to_object(&spec) != schema.to_object(&state["spec"][0]) {
            state["spec"] = json!([spec]);
        }
        metadata::read(&mut state["metadata"][0], &object["metadata"]);
        *state = self.schema.conform(state);
        state["id"] = json!(id(state));
    }

    /// Creates or replaces the object. The whole spec is written, so nothing that someone else added to it
    /// survives.
    async fn store(&self, cluster: &Cluster, call: &mut Call) -> Result<Value> {
        let [namespace, name] = place(&call.state);
        let kind = self.spec.kind();
        let wait = cluster.wait();
        let all = Path::of(kind, (!S::IS_CLUSTER_WIDE).then_some(&namespace));
        loop {
            let found = self.find(cluster, &call.state).await?;
            if let Some(found) = &found {
                refuse_copy(found)?;
            }
            let (mut object, method, path) = match (found, call.prior.is_null()) {
                (Some(found), false) => (found, Method::PUT, all.clone().join(&name)),
                (None, true) => {
                    let metadata =
                        json!({"name": name, "generateName": call.state["metadata"][0]["generate_name"]});
                    (
                        json!({"apiVersion": kind.api_version(), "kind": kind.kind, "metadata": metadata}),
                        Method::POST,
                        all.clone(),
                    )
                }
                (Some(_), true) => bail!(
                    "{} {} already exists; import it with that ID, or pick another name",
                    kind.kind,
                    id(&call.state)
                ),
                (None, false) => bail!("{} has been deleted since the plan; apply again", id(&call.state)),
            };
            metadata::write(call, &mut object["metadata"]);
            object["spec"] = self.spec_schema().to_object(&call.state["spec"][0]);
            // Drop the status. The manager writes it again, so any status that is seen later describes this
            // spec.
            if let Some(fields) = object.as_object_mut() {
                fields.remove("status");
            }
            match call.sent(cluster.client.send(method, &path, &object).await) {
                Err(error) if error.is_outdated() => wait.pause("others keep changing it").await?,
                Err(error) => return Err(error.into()),
                Ok((stored, warnings)) => {
                    for warning in &warnings {
                        call.diagnostics.warn(None, "The API server warns", warning);
                    }
                    return Ok(stored);
                }
            }
        }
    }
}

#[tonic::async_trait]
impl<S: Spec> Resource for Stored<S> {
    fn schema(&self) -> &Block {
        &self.schema
    }

    fn identified_by(&self) -> &'static [(&'static str, bool)] {
        &[("api_version", true), ("kind", true), ("name", true), ("namespace", false)]
    }

    fn id_form(&self) -> &'static str {
        if S::IS_CLUSTER_WIDE { "NAME" } else { "NAMESPACE/NAME" }
    }

    fn identity_of_id(&self, id: &str) -> Result<Value> {
        let parts = if S::IS_CLUSTER_WIDE { Some(("", id)) } else { id.split_once('/') };
        let (namespace, name) = parts.with_context(|| format!("write the ID {id:?} as NAMESPACE/NAME"))?;
        Ok(self.identity(&json!({"metadata": [{"namespace": namespace, "name": name}]})))
    }

    fn identity(&self, state: &Value) -> Value {
        let [namespace, name] = place(state);
        let kind = self.spec.kind();
        json!({"api_version": kind.api_version(), "kind": kind.kind, "namespace": namespace, "name": name})
    }

    fn blank(&self, identity: &Value) -> Result<Value> {
        let version = self.spec.kind().api_version();
        let kind = &self.spec.kind().kind;
        ensure!(
            identity["api_version"] == version && identity["kind"] == *kind,
            "give the api_version {version} and the kind {kind}"
        );
        Ok(json!({"metadata": [{"namespace": identity["namespace"], "name": identity["name"]}]}))
    }

    fn check(&self, config: &Located, diagnostics: &mut Diagnostics) {
        diagnostics.require(
            config.value["id"].is_null(),
            &config.get("id"),
            "It follows from the namespace and the name; remove it.",
        );
        for block in &config.get("metadata").items() {
            metadata::check(block, diagnostics);
        }
        for spec in &config.get("spec").items() {
            self.spec.check(spec, self.spec_schema(), diagnostics);
        }
    }

    fn plan(&self, call: &mut Call) {
        metadata::plan(call);
        self.spec.plan(call, self.spec_schema());
    }

    fn moved(&self, type_name: &str, old: &Value) -> Option<Call> {
        let mut state = self.schema.conform(old);
        let schema = self.spec_schema();
        state["spec"] = json!([schema.of_object(&schema.to_object(&old["spec"][0]))]);
        let mut call = Call { state, ..Call::default() };
        // The other provider's state also holds keys that controllers set, so none counts as ours yet.
        metadata::mark_unclaimed(&mut call);
        (S::PREDECESSORS.contains(&type_name) && call.state["metadata"][0].is_object()).then_some(call)
    }

    async fn read(&self, cluster: &Cluster, call: &mut Call) -> Result<bool> {
        let Some(object) = self.find(cluster, &call.state).await? else { return Ok(false) };
        if let Err(why) = refuse_copy(&object) {
            call.diagnostics.warn(
                None,
                "The object has been displaced",
                format!("{}: {why}", place(&call.state).join("/")),
            );
        }
        self.refresh(&mut call.state, &object);
        Ok(true)
    }

    async fn import(&self, cluster: &Cluster, call: &mut Call) -> Result<bool> {
        let Some(object) = self.find(cluster, &call.state).await? else { return Ok(false) };
        refuse_copy(&object)?;
        metadata::import(call, &object["metadata"], &cluster.ignored);
        self.refresh(&mut call.state, &object);
        Ok(true)
    }

    async fn write(&self, cluster: &Cluster, call: &mut Call) -> Result<()> {
        let block = &mut call.state["metadata"][0];
        if block["name"] == UNKNOWN {
            block["name"] = json!(metadata::random_name(text(&block["generate_name"])));
        }
        call.state["id"] = json!(id(&call.state));
        let mut object = self.store(cluster, call).await?;
        let wait = cluster.wait();
        metadata::claim(call);
        while let Some(why) = self.spec.pending_reason(cluster, &object, &mut call.diagnostics).await? {
            wait.pause(&why).await?;
            object = self
                .find(cluster, &call.state)
                .await?
                .context("it has been deleted meanwhile; apply again")?;
        }
        let mut actual = call.state.clone();
        self.refresh(&mut actual, &object);
        fill(&mut call.state, &actual);
        Ok(())
    }

    async fn delete(&self, cluster: &Cluster, call: &mut Call) -> Result<()> {
        let [namespace, name] = place(&call.prior);
        let wait = cluster.wait();
        // If a propagated copy has replaced the object, it is not ours to delete.
        while let Some(object) =
            self.find(cluster, &call.prior).await?.filter(|object| refuse_copy(object).is_ok())
        {
            let meta = Meta::of(&object);
            if meta.deleting {
                wait.pause("a finalizer holds it").await?;
                continue;
            }
            match cluster
                .client
                .delete(
                    &Path::object(self.spec.kind(), (!S::IS_CLUSTER_WIDE).then_some(&namespace), &name),
                    Some(&meta),
                )
                .await
            {
                Err(error) if error.is_outdated() || error.is_not_found() => {
                    wait.pause("others keep changing it").await?
                }
                Ok(()) if object["metadata"]["finalizers"].is_null() => break,
                outcome => outcome?,
            }
        }
        Ok(())
    }
}
