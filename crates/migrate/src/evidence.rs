//! Finds evidence in a cluster that clients use an old API version. The `apiVersion` of a fetched object is
//! not evidence, because the server converts objects on read.

use std::collections::BTreeMap;

use pleach_core::kind::group_version;
use pleach_core::model::{items, text};
use pleach_core::names::LAST_APPLIED;
use pleach_core::v1alpha1::guess_plural;
use pleach_manifest::Origin;
use serde::Serialize;
use serde_json::Value;

use crate::table::ApiStatus;
use crate::{Finding, Remedy, Settings};

pub const CAVEAT: &str = "The apiVersion that `kubectl get` shows is the one that kubectl asked for. \
    It says nothing of how an object \
    was made, and no stored object has to change.";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Strength {
    /// The version was used once, but newer evidence contradicts that. It does not affect the exit code.
    Weak,
    /// The last known write used the version, or an unidentified client requested it.
    Likely,
    Strong,
}

fn finding(status: ApiStatus, [namespace, name]: [&str; 2], strength: Strength, note: String) -> Finding {
    let remedy = if status.api.replacement_api.is_empty() {
        "nothing replaces it, so stop using it"
    } else {
        "change the manifest or the program that sends it"
    };
    let origin = Origin::default();
    let remedy = Remedy::Manual(remedy.into());
    let notes = vec![note];
    Finding {
        origin,
        name: name.into(),
        namespace: namespace.into(),
        status,
        remedy,
        notes,
        strength: Some(strength),
    }
}

/// Returns whether a field manager is a Kubernetes component, which is upgraded with the cluster.
fn is_built_in(manager: &str) -> bool {
    ["kube-controller-manager", "kube-apiserver", "kubelet", "api-priority-and-fairness-config-"]
        .iter()
        .any(|prefix| manager.starts_with(prefix))
}

#[derive(Default)]
pub struct ObjectEvidence {
    pub findings: Vec<Finding>,
    /// Whether the object records the API version of any write.
    pub is_telling: bool,
    pub has_invalid_annotation: bool,
}

/// Collects the evidence in one object's metadata. `listed_as` is the version that it was fetched in, which
/// counts as evidence only if the kind has no successor.
pub fn of_object(metadata: &Value, kind: &str, listed_as: &str, settings: &Settings) -> ObjectEvidence {
    let applied = metadata["annotations"][LAST_APPLIED].as_str().map(serde_json::from_str::<Value>);
    let writes = items(&metadata["managedFields"]);
    let mut seen = BTreeMap::<String, Vec<(Strength, String)>>::new();
    let is_current = |entry: &&Value| {
        settings.table.status(text(&entry["apiVersion"]), kind).is_none()
            && entry["subresource"].is_null()
            && !is_built_in(text(&entry["manager"]))
    };
    let applied_as = applied.as_ref().and_then(|parsed| parsed.as_ref().ok()?["apiVersion"].as_str());
    if let Some(version) = applied_as {
        let is_superseded = writes.iter().filter(is_current).any(|entry| entry["operation"] == "Apply");
        let strength = if is_superseded { Strength::Weak } else { Strength::Strong };
        seen.entry(version.into())
            .or_default()
            .push((strength, "the last client-side `kubectl apply` used it".into()));
    }
    for write in writes.iter().filter(|entry| !is_built_in(text(&entry["manager"]))) {
        let manager = text(&write["manager"]);
        let time = text(&write["time"]);
        let is_superseded = writes
            .iter()
            .filter(is_current)
            .any(|entry| entry["manager"] == manager && text(&entry["time"]) >= time)
            || (manager.starts_with("kubectl")
                && applied_as.is_some_and(|version| settings.table.status(version, kind).is_none()));
        let (strength, since) = if is_superseded {
            (Strength::Weak, ", and has used a newer one since")
        } else {
            (Strength::Likely, "")
        };
        seen.entry(text(&write["apiVersion"]).into())
            .or_default()
            .push((strength, format!("{manager} wrote with it at {time}{since}")));
    }
    if settings.table.row(listed_as, kind).is_some_and(|row| row.successors.is_empty()) {
        seen.entry(listed_as.into())
            .or_default()
            .push((Strength::Strong, "it exists, and its kind ends".into()));
    }
    let each = |(version, signs): (String, Vec<(Strength, String)>)| {
        let strength = signs.iter().map(|(strength, _)| *strength).max()?;
        let notes = Vec::from_iter(signs.into_iter().map(|(_, note)| note));
        Some(finding(
            settings.status(&version, kind)?,
            ["namespace", "name"].map(|key| text(&metadata[key])),
            strength,
            notes.join("; "),
        ))
    };
    let is_telling = applied_as.is_some() || !writes.is_empty();
    let has_invalid_annotation = applied.as_ref().is_some_and(Result::is_err);
    ObjectEvidence {
        findings: seen.into_iter().filter_map(each).collect(),
        is_telling,
        has_invalid_annotation,
    }
}

fn status_of([group, version, resource]: [&str; 3], settings: &Settings) -> Option<ApiStatus> {
    let row = settings.table.apis.iter().filter(|row| group_version(&row.version) == (group, version));
    let (row, kind) = row
        .flat_map(|row| row.kinds.iter().map(move |kind| (row, kind)))
        .find(|(_, kind)| guess_plural(kind) == resource)?;
    settings.status(&row.version, kind)
}

/// Collects the evidence in an API server's `/metrics` output.
pub fn of_metrics(metrics: &str, settings: &Settings) -> Vec<Finding> {
    let each = |line: &str| {
        let labels = format!(",{}", line.strip_prefix("apiserver_requested_deprecated_apis{")?);
        let label = |key: &str| {
            labels
                .split_once(&format!(",{key}=\""))
                .and_then(|(_, rest)| rest.split('"').next())
                .unwrap_or_default()
        };
        let note = "someone has asked this API server for it since that started; reads count too, \
            a scanner's or Kubernetes' own included";
        let status = status_of(["group", "version", "resource"].map(label), settings)
            .filter(|_| label("subresource").is_empty())?;
        // The evidence is weak if the kind has no other version, because Kubernetes itself then watches this
        // one.
        let strength = if status.api.replacement_api.is_empty() { Strength::Weak } else { Strength::Likely };
        Some(finding(status, ["", ""], strength, note.into()))
    };
    metrics.lines().filter_map(each).collect()
}

/// Counts the requests in audit logs, by API version, resource and client.
#[derive(Default)]
pub struct Audit(BTreeMap<[String; 5], (usize, String)>);

impl Audit {
    pub fn add(&mut self, event: &Value) {
        let object = &event["objectRef"];
        let user = text(&event["user"]["username"]);
        let is_own = user.starts_with("system:kube-")
            || user == "system:apiserver"
            || text(&event["userAgent"]).starts_with("kube-controller-manager/")
            || (text(&event["userAgent"]).starts_with("pleach/") && event["verb"] == "list");
        if text(&object["apiVersion"]).contains(['a', 'b']) && event["stage"] != "RequestReceived" && !is_own
        {
            let key = [
                &object["apiGroup"],
                &object["apiVersion"],
                &object["resource"],
                &event["user"]["username"],
                &event["userAgent"],
            ];
            let (count, last) = self.0.entry(key.map(|field| text(field).into())).or_default();
            *count += 1;
            *last = text(&event["requestReceivedTimestamp"]).max(last).into();
        }
    }

    pub fn findings(&self, settings: &Settings) -> Vec<Finding> {
        let each =
            |([group, version, resource, user, agent], (count, last)): (&[String; 5], &(usize, String))| {
                let note = format!(
                    "the audit log has {count} of its requests by {user} with {agent}, the last at {last}"
                );
                Some(finding(
                    status_of([group, version, resource], settings)?,
                    ["", ""],
                    Strength::Strong,
                    note,
                ))
            };
        self.0.iter().filter_map(each).collect()
    }
}
