//! Manifests, and the kinds that only tests name.

use std::sync::LazyLock;

use pleach_core::kind::{Kind, RBAC, kind};
use pleach_core::names::API_VERSION;
use serde_json::{Value, json};

pub static JOBS: LazyLock<Kind> = LazyLock::new(|| kind("batch", "v1", "jobs", "Job"));
pub static WIDGETS: LazyLock<Kind> = LazyLock::new(|| kind("example.com", "v1", "widgets", "Widget"));

/// Returns `rest` with a type and a name. An empty `namespace` means the cluster scope.
pub fn object(api_version: &str, kind: &str, namespace: &str, name: &str, mut rest: Value) -> Value {
    rest["apiVersion"] = json!(api_version);
    rest["kind"] = json!(kind);
    rest["metadata"]["name"] = json!(name);
    if !namespace.is_empty() {
        rest["metadata"]["namespace"] = json!(namespace);
    }
    rest
}

/// Builder methods for a manifest. They also work on `json!({})`, to make a patch.
pub trait Manifest {
    fn labelled(self, key: &str, value: impl Into<Value>) -> Value;
    fn annotated(self, key: &str, value: impl Into<Value>) -> Value;
    fn with(self, field: &str, value: Value) -> Value;
    fn finalized(self) -> Value;
    fn placed(self, namespace: &str, name: &str) -> Value;
}

impl Manifest for Value {
    fn labelled(mut self, key: &str, value: impl Into<Value>) -> Value {
        self["metadata"]["labels"][key] = value.into();
        self
    }

    fn annotated(mut self, key: &str, value: impl Into<Value>) -> Value {
        self["metadata"]["annotations"][key] = value.into();
        self
    }

    fn with(mut self, field: &str, value: Value) -> Value {
        self[field] = value;
        self
    }

    fn placed(mut self, namespace: &str, name: &str) -> Value {
        self["metadata"]["namespace"] = json!(namespace);
        self["metadata"]["name"] = json!(name);
        self
    }

    fn finalized(mut self) -> Value {
        self["metadata"]["finalizers"] = json!(["example.com/hold"]);
        self
    }
}

pub fn label(key: &str, value: impl Into<Value>) -> Value {
    json!({}).labelled(key, value)
}

pub fn annotation(key: &str, value: impl Into<Value>) -> Value {
    json!({}).annotated(key, value)
}

pub fn pairs(pairs: &[(&str, &str)]) -> Value {
    pairs.iter().map(|(key, value)| json!({"key": key, "value": value})).collect()
}

pub fn namespace(name: &str) -> Value {
    object("v1", "Namespace", "", name, json!({}))
}

pub fn anchor(parent: &str, name: &str) -> Value {
    object(API_VERSION, "SubnamespaceAnchor", parent, name, json!({}))
}

pub fn hierarchy(namespace: &str, spec: Value) -> Value {
    object(API_VERSION, "HierarchyConfiguration", namespace, "hierarchy", json!({"spec": spec}))
}

pub fn quota(namespace: &str, name: &str, hard: Value) -> Value {
    object(API_VERSION, "HierarchicalResourceQuota", namespace, name, json!({"spec": {"hard": hard}}))
}

pub fn pod(namespace: &str, name: &str) -> Value {
    object("v1", "Pod", namespace, name, json!({"spec": {"containers": [{"name": "main", "image": "none"}]}}))
}

pub fn deployment(namespace: &str, name: &str, replicas: u32) -> Value {
    let container = json!({"name": "main", "image": "none", "resources": {"requests": {"cpu": "500m"}}});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
    let spec =
        json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
    object("apps/v1", "Deployment", namespace, name, json!({"spec": spec}))
}

/// Returns a Secret with one key. `value` must be base64.
pub fn secret(namespace: &str, name: &str, value: &str) -> Value {
    object("v1", "Secret", namespace, name, json!({"data": {"key": value}}))
}

pub fn config_map(namespace: &str, name: &str) -> Value {
    object("v1", "ConfigMap", namespace, name, json!({"data": {"made-in": namespace}}))
}

pub fn role(namespace: &str, name: &str) -> Value {
    let rules = json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]});
    object(&format!("{RBAC}/v1"), "Role", namespace, name, rules)
}

/// Returns a RoleBinding, or a ClusterRoleBinding if `namespace` is empty.
pub fn binding(namespace: &str, name: &str, cluster_role: &str, user: &str) -> Value {
    let rest = json!({
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": cluster_role},
        "subjects": [{"kind": "User", "name": user}],
    });
    object(
        &format!("{RBAC}/v1"),
        if namespace.is_empty() { "ClusterRoleBinding" } else { "RoleBinding" },
        namespace,
        name,
        rest,
    )
}

pub fn cluster_role(name: &str, group: &str, resource: &str) -> Value {
    let rules = json!({"rules": [{"apiGroups": [group], "resources": [resource], "verbs": ["*"]}]});
    object(&format!("{RBAC}/v1"), "ClusterRole", "", name, rules)
}

pub fn widget_crd() -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "",
        "widgets.example.com",
        json!({"spec": spec}),
    )
}

/// Returns a ValidatingAdmissionPolicy and its binding, which refuse writes to `resource` in or of
/// `namespace` that fail `cel`.
pub fn policy(
    namespace: &str,
    resource: &str,
    operations: &[&str],
    cel: &str,
    message_cel: &str,
) -> [Value; 2] {
    let api_version = "admissionregistration.k8s.io/v1";
    let rule =
        json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": [resource], "operations": operations});
    let only = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
    let spec = json!({
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": only},
        "validations": [{"expression": cel, "messageExpression": message_cel}],
    });
    let bound = json!({"spec": {"policyName": namespace, "validationActions": ["Deny"]}});
    [
        object(api_version, "ValidatingAdmissionPolicy", "", namespace, json!({"spec": spec})),
        object(api_version, "ValidatingAdmissionPolicyBinding", "", namespace, bound),
    ]
}
