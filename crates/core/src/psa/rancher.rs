//! Rancher's Cluster objects: RKE1's, which holds the configuration, and RKE2's and K3s's, which name a
//! Secret.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    ARGUMENTS, FILE_FLAG, FIRST_WITH_V1, RKE2_KEY, SECRET_LABEL, add_argument, list, other_file, slot,
    with_plugin,
};
use crate::model::{items, text};

const RKE1: &str = "rancherKubernetesEngineConfig";
/// Rancher removes a Secret and a path that have its own names, whoever wrote them, so these names differ.
const KEY: &str = "admission-config-pleach";
const FILE: &str = "pleach-psa.yaml";

/// Returns whether Rancher configures the cluster, which it does not for `local` or an imported one.
pub fn is_provisioned(cluster: &Value) -> bool {
    cluster["metadata"]["name"] != "local"
        && (cluster["spec"][RKE1].is_object() || cluster["spec"]["rkeConfig"].is_object())
}

pub fn version_of(cluster: &Value) -> &str {
    text(cluster["spec"][RKE1].get("kubernetesVersion").unwrap_or(&cluster["spec"]["kubernetesVersion"]))
}

/// Adds `plugin` to RKE1's `kube-api` service. The three keys name its fields for the configuration, the
/// arguments and PodSecurityPolicy.
pub fn inject_service(
    service: &mut Value,
    [key, arguments, old_policy]: [&str; 3],
    plugin: &Value,
    minor: u32,
) -> Result<(), String> {
    if let Some(path) = service[arguments][FILE_FLAG].as_str() {
        return Err(other_file(path));
    }
    if service[old_policy] == true && minor >= FIRST_WITH_V1 {
        return Err(format!("Kubernetes 1.{minor} has no PodSecurityPolicy; turn {old_policy} off"));
    }
    let configuration = slot(service, &[key])?;
    *configuration = with_plugin(configuration, plugin)?;
    Ok(())
}

fn is_injected_file(entry: &Value) -> bool {
    entry["fileSources"][0]["secret"]["items"][0]["key"] == KEY
}

/// Adds `plugin` to `cluster`. Returns the Secret that the cluster then needs, if any, which holds `file`.
pub fn inject(cluster: &mut Value, plugin: &Value, minor: u32, file: &str) -> Result<Option<Value>, String> {
    let own_template = "defaultPodSecurityAdmissionConfigurationTemplateName";
    if !text(&cluster["spec"][own_template]).is_empty() {
        return Err(format!("Rancher writes the same from spec.{own_template}; remove one of the two"));
    }
    if cluster["spec"][RKE1].is_object() {
        let service = slot(cluster, &["spec", RKE1, "services", "kubeApi"])?;
        return inject_service(
            service,
            ["admissionConfiguration", "extraArgs", "podSecurityPolicy"],
            plugin,
            minor,
        )
        .map(|()| None);
    }
    let runtime = ["k3s", "rke2"].into_iter().find(|runtime| version_of(cluster).contains(runtime));
    let runtime = runtime
        .ok_or("spec.kubernetesVersion names neither rke2 nor k3s; write one such as v1.34.3+rke2r1")?;
    let metadata = cluster["metadata"].clone();
    let path = format!("/etc/rancher/{runtime}/config/{FILE}");
    // The name includes a digest, so that a cluster update that is later refused does not change the file in
    // use.
    let secret =
        format!("{}-pleach-psa-{}", text(&metadata["name"]), &crate::json::short_digest(&json!(file))[..8]);
    let global = &cluster["spec"]["rkeConfig"]["machineGlobalConfig"];
    let selective = cluster["spec"]["rkeConfig"]["machineSelectorConfig"].to_string();
    if let Some(other) = global[RKE2_KEY].as_str() {
        return Err(other_file(other));
    }
    if [ARGUMENTS, RKE2_KEY].iter().any(|key| selective.contains(key)) {
        return Err(format!(
            "machineSelectorConfig would outrank the flag; move its {ARGUMENTS} to machineGlobalConfig"
        ));
    }
    add_argument(slot(cluster, &["spec", "rkeConfig", "machineGlobalConfig", ARGUMENTS])?, &path)?;
    let item = json!({"key": KEY, "path": path, "hash": BASE64_STANDARD.encode(Sha256::digest(file))});
    let entry = json!({
        "machineLabelSelector": {"matchLabels": {"rke.cattle.io/control-plane-role": "true"}},
        "fileSources": [{"secret": {"name": secret, "items": [item]}}],
    });
    let mut files = list(&cluster["spec"]["rkeConfig"]["machineSelectorFiles"], "machineSelectorFiles")?;
    match files.iter_mut().find(|file| is_injected_file(file)) {
        Some(old) => *old = entry,
        None => files.push(entry),
    }
    cluster["spec"]["rkeConfig"]["machineSelectorFiles"] = files.into();
    let mut own = json!({
        "name": secret,
        "labels": {SECRET_LABEL: "true", "resources.cattle.io/backup": "true"},
        "annotations": {"rke.cattle.io/object-authorized-for-clusters": metadata["name"]},
    });
    if metadata["namespace"].is_string() {
        own["namespace"] = metadata["namespace"].clone();
    }
    Ok(Some(json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "Opaque",
        "metadata": own,
        "data": {KEY: BASE64_STANDARD.encode(file)},
    })))
}

/// Removes what [`inject`] added, except for an entry that the same write edits.
pub fn remove(cluster: &mut Value, old: &Value) {
    let mut remove_from = |pointer: &str, is_injected: &dyn Fn(&Value) -> bool| {
        if let Some(list) = cluster.pointer_mut(pointer).and_then(Value::as_array_mut) {
            list.retain(|item| !is_injected(item));
        }
    };
    let plugins = format!("/spec/{RKE1}/services/kubeApi/admissionConfiguration/plugins");
    remove_from(&plugins, &|plugin| {
        plugin["name"] == "PodSecurity"
            && old.pointer(&plugins).is_some_and(|before| items(before).contains(plugin))
    });
    remove_from("/spec/rkeConfig/machineSelectorFiles", &is_injected_file);
    remove_from("/spec/rkeConfig/machineGlobalConfig/kube-apiserver-arg", &|argument| {
        text(argument).starts_with(FILE_FLAG) && text(argument).ends_with(FILE)
    });
}
