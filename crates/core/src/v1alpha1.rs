//! Converts HNC v0.5's objects, labels and annotations to v1alpha2.

use serde_json::{Value, json};

use crate::catalog::Catalog;
use crate::entry::{Entry, NotCopied};
use crate::kind::{self, KindInfo};
use crate::model::{items, text};
use crate::names;
use crate::settings::Settings;
use crate::types::Mode;

pub const VERSION: &str = "v1alpha1";
pub const INHERITED_FROM: &str = "hnc.x-k8s.io/inheritedFrom";
/// The namespaces that v0.5 always left alone.
pub const EXCLUDED: [&str; 4] = ["kube-system", "kube-public", "hnc-system", "cert-manager"];

const ANNOTATIONS: [(&str, &str); 2] = [
    ("hnc.x-k8s.io/subnamespaceOf", names::SUBNAMESPACE_OF),
    ("hnc.x-k8s.io/managedBy", names::EXTERNAL_MANAGER),
];

/// Guesses the resource name of a kind that the server does not serve, and so cannot be asked about.
pub fn guess_plural(kind: &str) -> String {
    let name = kind.to_lowercase();
    match name.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ if name == "endpoints" => name,
        _ if ["s", "x", "z", "ch", "sh"].iter().any(|end| name.ends_with(end)) => name + "es",
        _ => name + "s",
    }
}

/// Converts one entry of `spec.types`. Returns `None` for Role and RoleBinding, which v1alpha2 does not allow
/// in the list.
fn resource(entry: &Value, catalog: &Catalog) -> Option<Value> {
    let group = text(&entry["apiVersion"]).split_once('/').map_or("", |(group, _)| group);
    let name = text(&entry["kind"]);
    if group == kind::RBAC && ["Role", "RoleBinding"].contains(&name) {
        return None;
    }
    let served = catalog.served.iter().find(|served| served.kind.group == group && served.kind.kind == name);
    let mode = match text(&entry["mode"]) {
        "" | "propagate" => Mode::Propagate,
        "remove" => Mode::Remove,
        _ => Mode::Ignore,
    };
    let plural = served.map_or_else(|| guess_plural(name), |served| served.kind.resource.clone());
    let mut resource = json!({"resource": plural, "mode": mode.as_str()});
    if !group.is_empty() {
        resource["group"] = json!(group);
    }
    Some(resource)
}

/// Returns a merge patch for `spec` that adds the v1alpha2 equivalents of its v1alpha1 fields. They can
/// coexist with the old fields, so that one stored object reads correctly in both versions.
pub fn new_fields(kind: &KindInfo, spec: &Value, catalog: &Catalog) -> Value {
    if *kind == **kind::HIERARCHIES {
        json!({"allowCascadingDeletion": (spec["allowCascadingDelete"] == true).then_some(true)})
    } else if *kind == **kind::CONFIGS {
        let resources: Vec<_> =
            items(&spec["types"]).iter().filter_map(|entry| resource(entry, catalog)).collect();
        json!({"resources": (!resources.is_empty()).then_some(resources)})
    } else {
        json!({})
    }
}

/// Converts a hierarchy, anchor or configuration to v1alpha2. Its status is left to the manager.
pub fn convert(kind: &KindInfo, object: &Value, catalog: &Catalog) -> Value {
    let mut spec = new_fields(kind, &object["spec"], catalog);
    spec["parent"] = object["spec"]["parent"].clone();
    if let Some(spec) = spec.as_object_mut() {
        spec.retain(|_, value| !value.is_null());
    }
    json!({"apiVersion": names::API_VERSION, "kind": kind.kind, "metadata": object["metadata"], "spec": spec})
}

/// Returns the annotations to merge into a Namespace, if it has old ones. Where it has both, the new one
/// wins.
pub fn renamed_annotations(namespace: &Value) -> Option<Value> {
    let stored = &namespace["metadata"]["annotations"];
    let mut patch = Value::Null;
    for (old, new) in ANNOTATIONS.into_iter().filter(|(old, _)| !stored[old].is_null()) {
        patch[old] = Value::Null;
        if text(&stored[new]).is_empty() {
            patch[new] = stored[old].clone();
        }
    }
    patch.is_object().then_some(patch)
}

/// Returns the labels to merge into an object, if it is one of v0.5's copies.
///
/// An object that is never copied today, such as a Helm release, would be deleted if it were labelled as a
/// copy. It becomes an ordinary object instead, which is not propagated either.
pub fn renamed_labels(kind: &KindInfo, object: &Value) -> Option<Value> {
    let from = object["metadata"]["labels"][INHERITED_FROM].as_str()?;
    let mut alone = object.clone();
    alone["metadata"]["finalizers"] = Value::Null;
    alone["metadata"]["labels"] = Value::Null;
    let entry = Entry::reduce(&Settings::default(), kind, alone, false);
    let is_never_copied = entry
        .source()
        .is_some_and(|source| matches!(source.reach, Err(NotCopied::NamespaceLocal | NotCopied::Reserved)));
    Some(if is_never_copied {
        json!({INHERITED_FROM: null})
    } else {
        json!({INHERITED_FROM: null, names::INHERITED_FROM: from, names::MANAGED_BY: names::GROUP})
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_keep_their_order_and_meaning() {
        let types = json!([
            {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "mode": "propagate"},
            {"apiVersion": "v1", "kind": "Secret"},
            {"apiVersion": "example.com/v1", "kind": "Gateway", "mode": "remove"},
            {"apiVersion": "example.com/v1", "kind": "Policy", "mode": "nonsense"},
            {"apiVersion": "example.com/v1", "kind": "Role", "mode": "ignore"},
        ]);
        let converted = convert(&kind::CONFIGS, &json!({"spec": {"types": types}}), &Catalog::default());
        let expected = json!({"resources": [
            {"resource": "secrets", "mode": "Propagate"},
            {"group": "example.com", "resource": "gateways", "mode": "Remove"},
            {"group": "example.com", "resource": "policies", "mode": "Ignore"},
            {"group": "example.com", "resource": "roles", "mode": "Ignore"},
        ]});
        assert_eq!(converted["spec"], expected);
    }

    #[test]
    fn a_new_annotation_outranks_the_old() {
        let [(old, new), _] = ANNOTATIONS;
        let renamed = |annotations| renamed_annotations(&json!({"metadata": {"annotations": annotations}}));
        assert_eq!(renamed(json!({old: "a"})), Some(json!({old: null, new: "a"})));
        assert_eq!(renamed(json!({old: "a", new: "b"})), Some(json!({old: null})));
        assert_eq!(renamed(json!({new: "b"})), None);
    }
}
