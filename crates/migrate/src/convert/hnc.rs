//! Converts the manifests, labels and annotations of HNC v0.5, by the same rules as `pleach adopt`.

use pleach_core::catalog::Catalog;
use pleach_core::kind::{self, Kind};
use pleach_core::model::text;
use pleach_core::{names, v1alpha1};
use pleach_manifest::revise::{Cursor, escaped};
use serde_json::{Value, json};

pub fn old_kind(version: &str, name: &str) -> Option<&'static Kind> {
    kind::tree_kinds()
        .into_iter()
        .find(|kind| kind.kind == name && version.split_once('/') == Some((names::GROUP, v1alpha1::VERSION)))
}

pub fn convert(kind: &Kind, object: &mut Cursor) {
    object.remove("/status");
    object.move_field("/spec/allowCascadingDelete", "/spec/allowCascadingDeletion");
    object.move_field("/spec/types", "/spec/resources");
    for at in object.each("/spec/resources").into_iter().rev() {
        let old = json!({"types": [object.get(&at)]});
        let new = v1alpha1::new_fields(kind, &old, &Catalog::default())["resources"][0].clone();
        let mut entry = object.at(&at);
        if new.is_null() {
            entry.remove("");
            continue;
        }
        entry.move_field("/kind", "/resource");
        if new["group"].is_null() {
            entry.remove("/apiVersion")
        } else {
            entry.move_field("/apiVersion", "/group")
        }
        for (key, value) in new.as_object().into_iter().flatten() {
            entry.set(&format!("/{key}"), value.clone());
        }
    }
}

/// Renames old label and annotation keys. Returns the old key, old pointer and new key of each.
pub fn rename_keys(object: &mut Cursor, name: &str) -> Vec<[String; 3]> {
    let resource = match name {
        "Secret" => &kind::SECRETS,
        "ConfigMap" => &kind::CONFIG_MAPS,
        _ => &kind::ROLES,
    };
    let annotations = v1alpha1::renamed_annotations(object.get("")).filter(|_| name == kind::NAMESPACES.kind);
    let mut renamed = Vec::new();
    for (map, patch) in
        [("annotations", annotations), ("labels", v1alpha1::renamed_labels(resource, object.get("")))]
    {
        let at = |key: &str| format!("/metadata/{map}/{}", escaped(key));
        let patch = patch.unwrap_or_default();
        let fields = || patch.as_object().into_iter().flatten();
        for (old, _) in fields().filter(|(_, value)| value.is_null()) {
            // Each new key is the old one in kebab case.
            let new = String::from_iter(old.chars().map(|c| {
                if c.is_ascii_uppercase() { format!("-{}", c.to_ascii_lowercase()) } else { c.into() }
            }));
            if patch[&new].is_null() {
                object.remove(&at(old))
            } else {
                object.move_field(&at(old), &at(&new))
            }
            renamed.push([old.clone(), at(old), new]);
        }
        for (key, value) in fields().filter(|(_, value)| **value != Value::Null) {
            object.set(&at(key), text(value));
        }
    }
    renamed
}
