//! An imitation of what HNC installs. Its pods stay Pending, so its webhooks never answer.

use pleach_api::webhooks::{MUTATING, SERVICE, VALIDATING};
use pleach_core::kind::RBAC;

use super::*;

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
pub const MANAGER: &str = "hnc-controller-manager";

pub fn deployment(name: &str, image: &str, replicas: u32, arguments: &[&str]) -> Value {
    let labels = json!({"control-plane": name.trim_start_matches("hnc-")});
    let container = json!({"name": "manager", "image": image, "command": ["/manager"], "args": arguments});
    let proxy = json!({"name": "kube-rbac-proxy", "image": "kube-rbac-proxy:v0.4.0", "args": ["--v=10"]});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [proxy, container]}});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
    object("apps/v1", "Deployment", "hnc-system", name, json!({"spec": spec}))
}

fn service(name: &str, port: u16, target: u16) -> Value {
    let spec = json!({
        "selector": {"control-plane": "controller-manager"},
        "ports": [{"port": port, "targetPort": target}],
    });
    object("v1", "Service", "hnc-system", name, json!({"spec": spec}))
}

fn crd(kind: &str, version: &str) -> Value {
    let plural = kind.to_lowercase() + "s";
    let scope = if kind == "HNCConfiguration" { "Cluster" } else { "Namespaced" };
    let mut spec =
        json!({"group": "hnc.x-k8s.io", "scope": scope, "names": {"kind": kind, "plural": plural}});
    spec["versions"] = json!([{"name": version, "served": true, "storage": true}]);
    let api_version = if version == "v1alpha1" {
        let described = json!({"spec": {"type": "object"}, "status": {"type": "object"}});
        spec["validation"] = json!({"openAPIV3Schema": {"type": "object", "properties": described}});
        "apiextensions.k8s.io/v1beta1"
    } else {
        spec["versions"][0]["schema"] =
            json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        "apiextensions.k8s.io/v1"
    };
    object(
        api_version,
        "CustomResourceDefinition",
        "",
        &format!("{plural}.hnc.x-k8s.io"),
        json!({"spec": spec}),
    )
}

pub fn crds(version: &str) -> Vec<Value> {
    let kinds =
        ["HierarchyConfiguration", "SubnamespaceAnchor", "HNCConfiguration", "HierarchicalResourceQuota"];
    kinds.iter().take(if version == "v1alpha1" { 3 } else { 4 }).map(|kind| crd(kind, version)).collect()
}

fn webhook(name: &str, group: &str, resource: &str, policy: &str) -> Value {
    json!({
        "name": format!("{name}.hnc.x-k8s.io"),
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": policy,
        "clientConfig": {"service": {"name": SERVICE, "namespace": "hnc-system", "path": "/validate"}},
        "rules": [{
            "apiGroups": [group],
            "apiVersions": ["*"],
            "resources": [resource],
            "operations": ["CREATE", "UPDATE", "DELETE"],
        }],
    })
}

/// Returns all of HNC's objects except the CRDs, with the webhooks last.
pub fn installation(version: &str, manager: Value) -> Vec<Value> {
    let binding = json!({
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "hnc-manager-role"},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": "hnc-system"}],
    });
    let mut all = vec![
        namespace("hnc-system"),
        cluster_role("hnc-manager-role", "*", "*"),
        object(&format!("{RBAC}/v1"), "ClusterRoleBinding", "", "hnc-manager-rolebinding", binding),
        object("v1", "Secret", "hnc-system", "hnc-webhook-server-cert", json!({})),
        service(SERVICE, 443, 9443),
        service("hnc-controller-manager-metrics-service", 8080, 8080),
        manager,
    ];
    let own = ["hierarchyconfigurations", "subnamespaceanchors", "hncconfigurations"];
    let mut webhooks = Vec::from(own.map(|resource| webhook(resource, "hnc.x-k8s.io", resource, "Fail")));
    webhooks.push(webhook("namespaces", "", "namespaces", "Fail"));
    if version == "v1alpha1" {
        webhooks.push(webhook("objects", "*", "*", "Ignore"));
    } else {
        let included = json!({"matchLabels": {INCLUDED: "true"}});
        webhooks.push(webhook("objects", RBAC, "roles", "Fail").with("namespaceSelector", included));
        webhooks.push(webhook("hrq", "hnc.x-k8s.io", "hierarchicalresourcequotas", "Fail"));
        webhooks.push(webhook("resourcesquotasstatus", "", "resourcequotas/status", "Ignore"));
        let mutating = json!({"webhooks": [webhook("namespacelabel", "", "namespaces", "Ignore")]});
        let listing = json!({
            "spec": {
                "group": "resources.hnc.x-k8s.io",
                "version": "v1alpha2",
                "groupPriorityMinimum": 10,
                "versionPriority": 10,
                "insecureSkipTLSVerify": true,
                "service": {"name": "hnc-resourcelist", "namespace": "hnc-system", "port": 7443},
            },
        });
        all.extend([
            cluster_role("hnc-edit", "hnc.x-k8s.io", "*")
                .labelled(&format!("{RBAC}/aggregate-to-edit"), "true"),
            deployment("hnc-controller-manager-ha", "hnc-manager:v1.1.0", 3, &["--webhooks-only"]),
            deployment("hnc-resourcelist-apiextension", "hnc-manager:v1.1.0", 1, &[]),
            service("hnc-resourcelist", 7443, 7443),
            object("apiregistration.k8s.io/v1", "APIService", "", "v1alpha2.resources.hnc.x-k8s.io", listing),
            object(ADMISSION, "MutatingWebhookConfiguration", "", MUTATING, mutating),
        ]);
    }
    all.push(object(
        ADMISSION,
        "ValidatingWebhookConfiguration",
        "",
        VALIDATING,
        json!({"webhooks": webhooks}),
    ));
    all
}

/// Returns a namespace with the tree labels of `lineage`, which starts with its own name.
pub fn in_tree(lineage: &[&str]) -> Value {
    let label =
        |object: Value, (depth, name): (usize, &&str)| object.labelled(&tree_label(name), depth.to_string());
    lineage.iter().enumerate().fold(namespace(lineage[0]), label)
}

/// Returns a copy of `object` in another namespace.
pub fn moved(object: &Value, namespace: &str) -> Value {
    let mut object = object.clone();
    object["metadata"]["namespace"] = json!(namespace);
    object
}

pub fn held(mut object: Value, finalizer: &str) -> Value {
    object["metadata"]["finalizers"] = json!([finalizer]);
    object
}
