//! What HNC has built here, and whether it is a release that can be taken over.

use anyhow::{Result, bail, ensure};
use pleach_api::webhooks::{MUTATING, SERVICE, VALIDATING};
use pleach_api::{CERT_SECRET, is_ours, workload};
use pleach_client::{Client, Path};
use pleach_core::kind::{self, Kind};
use pleach_core::model::{items, text};
use pleach_core::{names, v1alpha1};
use serde_json::{Value, json};

use crate::backup::portable;
use crate::cluster::hnc;
use crate::cluster::installation::AdoptionRecord;
use crate::cluster::objects::{crd_path, in_system, list, list_all, name};
use crate::cluster::snapshot::Snapshot;

const KNOWN: &str = "pleach takes over from v0.5, and from v0.7 to v1.1";

pub struct HncState {
    /// The release as it is shown, such as `HNC v1.1.0`.
    pub release: String,
    pub from_v1alpha1: bool,
    pub record: Option<AdoptionRecord>,
    pub deployments: Vec<Value>,
    /// The cluster's objects, converted to v1alpha2 if they are stored as v1alpha1.
    pub snapshot: Snapshot,
    /// HNC's objects that would be in the way.
    pub obsolete: Vec<Value>,
    /// Manifests of everything that will be changed or deleted, for a rollback.
    pub originals: Vec<Value>,
}

pub fn manager_container(deployment: &Value) -> Option<&Value> {
    let all = hnc::containers(deployment);
    all.iter().find(|container| container["name"] == "manager").or(all.first())
}

pub fn in_v1alpha1(kind: &Kind) -> Kind {
    kind::kind(&kind.group, v1alpha1::VERSION, &kind.resource, &kind.kind)
}

/// Returns an image's tag and its major and minor numbers, if the tag starts like a version.
fn release_of(image: &str) -> Option<(&str, (u32, u32))> {
    let (_, tag) = image.split('@').next()?.rsplit('/').next()?.split_once(':')?;
    let mut numbers =
        tag.trim_start_matches("hnc-").trim_start_matches('v').split(['.', '-']).map(str::parse);
    Some((tag, (numbers.next()?.ok()?, numbers.next()?.ok()?))).filter(|_| tag.contains('.'))
}

/// Merges a map of changes, where null removes a key, into the labels or annotations of `object`.
fn merge_into(object: &mut Value, field: &str, changes: Option<Value>) {
    let Some(Value::Object(changes)) = changes else { return };
    if let Some(map) = object["metadata"][field].as_object_mut() {
        map.extend(changes);
        map.retain(|_, value| !value.is_null());
    }
}

impl HncState {
    pub async fn take(client: &Client) -> Result<Self> {
        let deployments = hnc::deployments(client).await?;
        let record = AdoptionRecord::read(client).await?;
        let manager = deployments
            .first()
            .filter(|deployment| !hnc::is_listing_server(deployment))
            .and_then(manager_container);
        let release = manager.and_then(|container| release_of(text(&container["image"])));
        if let Some((tag, number)) = release {
            ensure!(
                matches!(number, (0, 5 | 7..=9) | (1, 0..=1)),
                "HNC {tag} is not a version that adopt knows; {KNOWN}"
            );
        }

        let mut crds = Vec::new();
        let mut old_kinds = Vec::new();
        let mut half_converted = false;
        for kind in kind::tree_kinds().into_iter().chain([&*kind::QUOTAS]) {
            let Some(crd) = client.find(&crd_path(kind)).await? else {
                ensure!(
                    *kind == *kind::QUOTAS,
                    "there is no HNC here, as the CRD {kind} is absent; use `pleach install`"
                );
                continue;
            };
            ensure!(
                crd["metadata"]["deletionTimestamp"].is_null(),
                "the CRD {kind} is being deleted; once it is gone, use `pleach install`"
            );
            match hnc::versions(&crd)[..] {
                [names::VERSION] => {}
                [v1alpha1::VERSION] if *kind != *kind::QUOTAS => old_kinds.push(kind),
                [names::VERSION, v1alpha1::VERSION] if is_ours(&crd) => half_converted = true,
                [names::VERSION, v1alpha1::VERSION] | [v1alpha1::VERSION, names::VERSION] => {
                    bail!(
                        "the CRD {kind} has both v1alpha1 and v1alpha2, as in HNC v0.6, which adopt does \
                         not know; {KNOWN}"
                    )
                }
                ref other => bail!(
                    "the CRD {kind} has the version {}, which adopt does not know; {KNOWN}",
                    other.join(" and ")
                ),
            }
            crds.push(crd);
        }
        let from_v1alpha1 = !old_kinds.is_empty()
            || half_converted
            || record.as_ref().is_some_and(|record| record.from_v1alpha1);

        let mut snapshot = Snapshot::read(client).await?;
        let mut originals = Vec::new();
        let obsolete = obsolete(client).await?;
        let theirs = crds.into_iter().chain(replaced(client).await?).filter(|object| !is_ours(object));
        for object in theirs.chain(deployments.iter().chain(&obsolete).cloned()) {
            originals.push(portable(&pleach_api::kind_of(&object), &object));
        }
        for kind in old_kinds {
            let stored = list_all(client, &in_v1alpha1(kind)).await?;
            *snapshot.of_kind(kind) =
                stored.iter().map(|object| v1alpha1::convert(kind, object, &snapshot.catalog)).collect();
            originals.extend(stored.iter().map(|object| portable(kind, object)));
        }
        snapshot.read_objects(client, "").await?;
        snapshot.read_network_policies(client).await?;
        if from_v1alpha1 {
            for namespace in &mut snapshot.namespaces {
                merge_into(namespace, "annotations", v1alpha1::renamed_annotations(namespace));
            }
            for (kind, objects) in &mut snapshot.objects {
                for object in objects {
                    merge_into(object, "labels", v1alpha1::renamed_labels(kind, object));
                }
            }
        }
        let release = match release {
            Some((tag, _)) => format!("HNC {tag}"),
            None => format!("HNC's {} API", if from_v1alpha1 { v1alpha1::VERSION } else { names::VERSION }),
        };
        Ok(Self { release, from_v1alpha1, record, deployments, snapshot, obsolete, originals })
    }
}

/// Returns the existing objects that pleach's own, of the same names, will replace.
async fn replaced(client: &Client) -> Result<Vec<Value>> {
    let mut paths: Vec<_> = pleach_api::rbac::all().iter().map(crate::cluster::objects::path_of).collect();
    paths.extend([SERVICE, workload::METRICS_SERVICE].map(|service| in_system(&kind::SERVICES, service)));
    paths.push(Path::object(&kind::MUTATING_WEBHOOKS, None, MUTATING));
    paths.push(Path::object(&kind::VALIDATING_WEBHOOKS, None, VALIDATING));
    let mut found = Vec::new();
    for path in &paths {
        found.extend(client.find(path).await?);
    }
    Ok(found)
}

/// Returns HNC's objects that must be deleted. An APIService with no server blocks the deletion of
/// namespaces, a Certificate makes cert-manager overwrite ours, and the old admin role grants too much.
async fn obsolete(client: &Client) -> Result<Vec<Value>> {
    let certificates = kind::kind("cert-manager.io", "v1", "certificates", "Certificate");
    let mut found =
        list(client, &certificates, &Path::of(&certificates, Some(names::SYSTEM_NAMESPACE))).await?;
    found.retain(|certificate| {
        certificate["spec"]["secretName"] == json!(CERT_SECRET)
            && name(certificate) != pleach_api::CERTIFICATE
    });
    found.extend(client.find(&Path::object(&hnc::api_services(), None, hnc::LISTING_API)).await?);
    found.extend(client.find(&hnc::old_admin_role()).await?);
    Ok(found)
}

/// Returns a container's arguments, with its literal environment variables expanded.
pub fn arguments(container: &Value) -> Vec<String> {
    let expand = |word: &Value| {
        let literal = items(&container["env"]).iter().filter(|variable| variable["value"].is_string());
        literal.fold(text(word).to_owned(), |word, variable| {
            word.replace(&format!("$({})", text(&variable["name"])), text(&variable["value"]))
        })
    };
    items(&container["command"]).iter().skip(1).chain(items(&container["args"])).map(expand).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_read_from_the_tag_alone() {
        let table = [
            ("example.com:5000/hnc-manager:v1.1.0", Some((1, 1))),
            ("hnc-manager:v1.1.0-pfnet.7@sha256:00", Some((1, 1))),
            ("hnc/controller:hnc-v0.5.3", Some((0, 5))),
            ("hnc-manager:2.0", Some((2, 0))),
            ("hnc-manager:20240101-12", None),
            ("hnc-manager:latest", None),
            ("10.0.0.1:5000/hnc-manager@sha256:1234", None),
        ];
        for (image, release) in table {
            assert_eq!(release_of(image).map(|(_, number)| number), release, "{image}");
        }
    }
}
