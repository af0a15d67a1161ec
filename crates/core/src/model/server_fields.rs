//! The parts of built-in kinds that Kubernetes fills in for each object. They are left out of a
//! copy, where they would be refused or replaced, and out of the comparison with its source.

use serde_json::{Map, Value};

use crate::kind::KindInfo;
use crate::model::{items, text};

const JOB_LABELS: [&str; 4] =
    ["controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"];

const CONTROLLER_ANNOTATIONS: [&str; 6] = [
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "batch.kubernetes.io/job-tracking",
    "endpoints.kubernetes.io/last-change-trigger-time",
    "autoscaling.alpha.kubernetes.io/conditions",
    "autoscaling.alpha.kubernetes.io/current-metrics",
];

fn map_at<'a>(object: &'a mut Value, pointer: &str) -> Option<&'a mut Map<String, Value>> {
    object.pointer_mut(pointer)?.as_object_mut()
}

fn remove(object: &mut Value, pointer: &str, keys: &[&str]) -> bool {
    let Some(map) = map_at(object, pointer) else { return false };
    let before = map.len();
    map.retain(|key, _| !keys.contains(&key.as_str()));
    map.len() != before
}

fn has_generated_selector(kind: &KindInfo, object: &Value) -> bool {
    kind.is("batch", "jobs") && object["spec"]["manualSelector"] != true
}

/// Returns whether `secret` is the token `NAME-token-xxxxx` that Kubernetes before 1.24 gives each service
/// account.
fn is_own_token(account: &str, secret: &Value) -> bool {
    let account = format!("{account}-token-");
    text(&secret["name"]).starts_with(account.get(..58).unwrap_or(&account))
}

/// Removes the fields that the server assigns, and returns whether there were any.
pub fn strip(kind: &KindInfo, object: &mut Value) -> bool {
    let mut found = remove(object, "/metadata/annotations", &CONTROLLER_ANNOTATIONS);
    if kind.is("", "services") {
        if object["spec"]["clusterIP"] != "None" {
            found |= remove(object, "/spec", &["clusterIP", "clusterIPs"]);
        }
        found |= remove(object, "/spec", &["healthCheckNodePort"]);
        for port in object.pointer_mut("/spec/ports").and_then(Value::as_array_mut).into_iter().flatten() {
            found |= remove(port, "", &["nodePort"]);
        }
    } else if has_generated_selector(kind, object) {
        found |= remove(object, "/spec", &["selector"]);
        found |= remove(object, "/spec/template/metadata/labels", &JOB_LABELS);
        found |= remove(object, "/metadata/labels", &JOB_LABELS);
    } else if kind.is("", "serviceaccounts") {
        let account = text(&object["metadata"]["name"]).to_owned();
        if let Some(secrets) = object.get_mut("secrets").and_then(Value::as_array_mut) {
            let before = secrets.len();
            secrets.retain(|secret| !is_own_token(&account, secret));
            found |= secrets.len() != before;
            if secrets.is_empty() {
                remove(object, "", &["secrets"]);
            }
        }
    }
    found
}

fn copy_fields(from: &Value, to: &mut Value, path: &[&str], keys: &[&str]) {
    let from = path.iter().fold(from, |value, step| &value[step]);
    for key in keys.iter().filter(|key| !from[key].is_null()) {
        let map = path.iter().fold(&mut *to, |value, step| &mut value[step]);
        map[key] = from[key].clone();
    }
}

/// Copies the server-assigned fields of `live` into its replacement. For a Service, the server does this
/// itself.
pub fn restore(kind: &KindInfo, live: &Value, replacement: &mut Value) {
    copy_fields(live, replacement, &["metadata", "annotations"], &CONTROLLER_ANNOTATIONS);
    if has_generated_selector(kind, live) && has_generated_selector(kind, replacement) {
        copy_fields(live, replacement, &["spec"], &["selector"]);
        copy_fields(live, replacement, &["spec", "template", "metadata", "labels"], &JOB_LABELS);
    } else if kind.is("", "serviceaccounts") {
        let account = text(&live["metadata"]["name"]);
        let tokens = items(&live["secrets"]).iter().filter(|secret| is_own_token(account, secret));
        replacement["secrets"] = items(&replacement["secrets"]).iter().chain(tokens).cloned().collect();
    }
}
