//! The record of a user's object that a copy replaces.

use serde_json::{Value, json};

use crate::json::short_digest;
use crate::kind::{self, KindInfo};
use crate::model::{Meta, text};

/// Returns the DisplacedObject for `live`. The name is derived from the uid and resourceVersion, so a retry
/// creates no duplicate. It is not derived from the content, because events show the name.
pub fn record(kind: &KindInfo, live: &Value, from: &str) -> Value {
    let mut object = live.clone();
    let meta = Meta::of(live);
    object["metadata"].as_object_mut().map(|metadata| metadata.remove("managedFields"));
    // The names of RBAC objects may contain characters that other names cannot.
    let readable = text(&live["metadata"]["name"]).chars().take(40);
    let readable: String =
        readable.map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' }).collect();
    let state = short_digest(&json!([meta.uid, meta.version]));
    json!({
        "apiVersion": kind::DISPLACED.api_version(),
        "kind": kind::DISPLACED.kind,
        "metadata": {"name": format!("{}-{readable}-{}", kind.kind.to_lowercase(), &state[..16])},
        "spec": {"resource": kind.resource, "sourceNamespace": from, "object": object},
    })
}

/// Returns the kind of the object in a record, and the manifest that recreates it under `name`.
pub fn restored(record: &Value, name: Option<&str>) -> (kind::Kind, Value) {
    let mut object = record["spec"]["object"].clone();
    let (group, version) = kind::group_version(text(&object["apiVersion"]));
    let kind = kind::kind(group, version, text(&record["spec"]["resource"]), text(&object["kind"]));
    object.as_object_mut().map(|fields| fields.remove("status"));
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        // This drops the ownerReferences too, because an owner that is gone would have the object
        // garbage-collected at once.
        metadata.retain(|key, _| ["name", "labels", "annotations"].contains(&key.as_str()));
        metadata.insert("namespace".into(), record["metadata"]["namespace"].clone());
        metadata.extend(name.map(|name| ("name".into(), json!(name))));
    }
    (kind, object)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_named_for_a_state_and_not_for_its_content() {
        let name = |version: &str, data: &str| {
            let live =
                json!({"metadata": {"name": "a", "uid": "u", "resourceVersion": version}, "data": data});
            record(&kind::SECRETS, &live, "root")["metadata"]["name"].take()
        };
        assert_eq!(name("1", "one"), name("1", "two"));
        assert_ne!(name("1", "one"), name("2", "one"));
    }
}
