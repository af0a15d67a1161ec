//! PersistentVolumes that outlive their claims.

use anyhow::Result;
use pleach_client::Client;
use pleach_core::kind;
use pleach_core::model::text;

use super::objects::name;
use super::partial::PartialReader;

/// A volume with the reclaim policy `Retain`, which is or was bound to a claim.
pub struct Retained {
    pub name: String,
    /// The claim's namespace.
    pub namespace: String,
    pub is_bound: bool,
}

/// Returns the retained volumes, or `None` if the caller may not list volumes.
pub async fn retained(client: &Client) -> Result<Option<Vec<Retained>>> {
    let reader = PartialReader::new(client, [].into());
    let mut all = reader.everywhere(&kind::VOLUMES, false).await?;
    all.retain(|volume| {
        volume["spec"]["persistentVolumeReclaimPolicy"] == "Retain" && volume["spec"]["claimRef"].is_object()
    });
    let each = all.iter().map(|volume| Retained {
        name: name(volume).into(),
        namespace: text(&volume["spec"]["claimRef"]["namespace"]).into(),
        is_bound: volume["status"]["phase"] == "Bound",
    });
    Ok(reader.gaps().is_empty().then(|| each.collect()))
}
