//! `pleach_propagation`: one entry of the HNCConfiguration, whose other entries are left alone.

use anyhow::{Result, bail, ensure};
use pleach_client::Path;
use pleach_core::catalog::Catalog;
use pleach_core::kind::{self, CONFIGS};
use pleach_core::model::{Config, items, text};
use pleach_core::names;
use pleach_core::types::Mode;
use serde_json::{Value, json};

use super::{Call, Resource};
use crate::cluster::Cluster;
use crate::diagnostics::{Diagnostics, Located};
use crate::schema::{Block, Count, Presence, Type, attribute, block, default_empty};

pub struct Propagation(Block);

impl Propagation {
    pub fn new() -> Self {
        let doc = "How one type of object is inherited, in the whole cluster. Other types are left alone. \
             Destroying it leaves the copies where they are.";
        Self(
            block("pleach_propagation", Count::One, doc).with([
                attribute("id", Type::Text, Presence::Fixed, "`RESOURCE.GROUP`, once the mode is in force."),
                attribute("resource", Type::Text, Presence::Required, "The plural name, such as `secrets`.")
                    .replacing(),
                default_empty("group", Type::Text, "The API group, or none for the core one.").replacing(),
                attribute(
                    "mode",
                    Type::Text,
                    Presence::Default(json!("Propagate")),
                    "`Propagate`, `AllowPropagate`, `Remove` or `Ignore`.",
                ),
            ]),
        )
    }
}

fn id(entry: &Value) -> String {
    kind::qualified(text(&entry["resource"]), text(&entry["group"]))
}

/// Returns the index of the entry for the resource in `state`. Entries are compared as the manager resolves
/// them, because one may omit its group or use the singular.
fn position(catalog: &Catalog, part: &Value, state: &Value) -> Option<usize> {
    let resolved = |entry: &Value| match catalog.find(text(&entry["group"]), text(&entry["resource"])) {
        Some(served) => kind::qualified(&served.kind.resource, &served.kind.group),
        None => id(entry),
    };
    items(&part["resources"]).iter().position(|entry| resolved(entry) == resolved(state))
}

fn entry<'a>(catalog: &Catalog, part: &'a Value, state: &Value) -> Option<&'a Value> {
    position(catalog, part, state).map(|at| &part["resources"][at])
}

/// Sets the entry's mode, or removes the entry if `mode` is `None`, and waits for the manager to apply that.
async fn set(cluster: &Cluster, call: &mut Call, of: &Value, mode: Option<&str>) -> Result<()> {
    let wait = cluster.wait();
    let all = Path::of(&CONFIGS, None);
    let catalog = cluster.client.discover().await?;
    loop {
        let mut config =
            cluster.find(&CONFIGS, "", names::CONFIG).await?.unwrap_or_else(Config::empty_object);
        ensure!(
            call.prior.is_object() || entry(&catalog, &config["spec"], of).is_none(),
            "{} is already configured; import it with that ID",
            id(of)
        );
        let mut entries = items(&config["spec"]["resources"]).to_vec();
        let new = mode.map(|mode| json!({"group": of["group"], "resource": of["resource"], "mode": mode}));
        let at = position(&catalog, &config["spec"], of);
        entries.splice(at.map_or(entries.len()..entries.len(), |at| at..at + 1), new);
        config["spec"]["resources"] = entries.into();
        let stored = if config["metadata"]["resourceVersion"].is_string() {
            cluster.client.replace(&all.clone().join(names::CONFIG), &config).await
        } else {
            cluster.client.create(&all, &config).await
        };
        match call.sent(stored) {
            Err(error) if error.is_outdated() => wait.pause("others keep changing the configuration").await?,
            outcome => break drop(outcome?),
        }
    }
    loop {
        let Some(config) = cluster.find(&CONFIGS, "", names::CONFIG).await? else {
            bail!("the configuration has been deleted meanwhile; apply again")
        };
        let ignored = Mode::Ignore.as_str();
        if entry(&catalog, &config["status"], of).map_or(ignored, |entry| text(&entry["mode"]))
            == mode.unwrap_or(ignored)
        {
            return Ok(());
        }
        wait.pause("the mode is not in force").await?;
    }
}

#[tonic::async_trait]
impl Resource for Propagation {
    fn schema(&self) -> &Block {
        &self.0
    }

    fn identified_by(&self) -> &'static [(&'static str, bool)] {
        &[("resource", true), ("group", false)]
    }

    fn id_form(&self) -> &'static str {
        "RESOURCE[.GROUP]"
    }

    fn identity_of_id(&self, id: &str) -> Result<Value> {
        let (resource, group) = id.split_once('.').unwrap_or((id, ""));
        Ok(json!({"resource": resource, "group": group}))
    }

    fn check(&self, config: &Located, diagnostics: &mut Diagnostics) {
        let resource = config.get("resource");
        let group = config.get("group");
        diagnostics.require_text(
            &resource,
            names::is_dns_label,
            "Write the plural name in lower case, with its group in `group`.",
        );
        diagnostics.require_text(
            &group,
            |group| group.is_empty() || names::is_dns_subdomain(group),
            "Write a group such as networking.k8s.io, with no version.",
        );
        diagnostics.require_text(
            &resource,
            |resource| group.value != kind::RBAC || !["roles", "rolebindings"].contains(&resource),
            "These always propagate; remove this resource.",
        );
        diagnostics.require_one_of(&config.get("mode"), &Mode::ALL.map(Mode::as_str));
    }

    async fn read(&self, cluster: &Cluster, call: &mut Call) -> Result<bool> {
        let config = cluster.find(&CONFIGS, "", names::CONFIG).await?.unwrap_or_default();
        let catalog = cluster.client.discover().await?;
        let Some(entry) = entry(&catalog, &config["spec"], &call.state) else { return Ok(false) };
        call.state["mode"] =
            json!(Mode::parse(text(&entry["mode"])).map_or(text(&entry["mode"]), |mode| mode.as_str()));
        call.state["id"] = json!(id(&call.state));
        Ok(true)
    }

    async fn write(&self, cluster: &Cluster, call: &mut Call) -> Result<()> {
        call.state["id"] = json!(id(&call.state));
        let wanted = call.state.clone();
        set(cluster, call, &wanted, wanted["mode"].as_str()).await
    }

    async fn delete(&self, cluster: &Cluster, call: &mut Call) -> Result<()> {
        set(cluster, call, &call.prior.clone(), None).await
    }
}
