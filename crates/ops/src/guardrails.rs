//! `pleach guardrails suggest`. It writes nothing.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use pleach_client::{Client, Path};
use pleach_core::admit::Request;
use pleach_core::tenancy::rules::{reads_group, reads_spec_of};
use pleach_core::tenancy::suggest::guardrails_for;
use pleach_core::{Name, kind, names};
use serde_json::{Value, json};

use crate::cluster::objects::name;
use crate::cluster::partial::PartialReader;
use crate::cluster::review::namespace_hint;

pub struct Suggestion {
    pub policy: Value,
    pub namespaces: usize,
    pub objects: usize,
    /// Why each rule that is left out could not be written.
    pub notes: Vec<String>,
}

/// Returns the tightest TenancyPolicy that admits all that is in the branch of `top` now.
pub async fn suggest(client: &Client, top: &str) -> Result<Suggestion> {
    if client.find(&Path::object(&kind::NAMESPACES, None, top)).await?.is_none() {
        bail!("there is no namespace {top:?}{}", namespace_hint(client, top).await);
    }
    let reader = PartialReader::new(client, [top.into()].into());
    let mut members = reader.everywhere(&kind::NAMESPACES, false).await?;
    members.retain(|found| {
        name(found) == top || found["metadata"]["labels"][names::tree_label(top)].is_string()
    });
    let members = BTreeSet::from_iter(members.iter().map(|found| Name::from(name(found))));
    let mut notes = Vec::from_iter(
        reader.gaps().into_iter().map(|gap| format!("the branch may have more namespaces: {gap}")),
    );

    let catalog = client.discover().await?;
    if let Some(group) = catalog.failed.iter().find(|group| reads_group(group)) {
        bail!("the API group {group} does not answer, so what it holds is not known; try again");
    }
    let reader = PartialReader::new(client, [].into());
    let mut objects = Vec::new();
    for served in catalog.served.iter().filter(|served| served.namespaced && reads_spec_of(&served.kind)) {
        let listed = reader.within(&served.kind, &members).await?;
        objects.extend(listed.into_iter().map(|object| Request::of_stored(&served.kind, object)));
    }
    let gaps = reader.gaps().join("; ");
    ensure!(
        gaps.is_empty(),
        "the lists would leave out what cannot be read: {gaps}; run it as someone who may"
    );

    let (guardrails, left_out) = guardrails_for(&objects);
    notes.extend(left_out);
    let policy = json!({
        "apiVersion": kind::POLICIES.api_version(),
        "kind": kind::POLICIES.kind,
        "metadata": {"name": "guardrails", "namespace": top},
        "spec": {"guardrails": guardrails},
    });
    Ok(Suggestion { policy, namespaces: members.len(), objects: objects.len(), notes })
}
