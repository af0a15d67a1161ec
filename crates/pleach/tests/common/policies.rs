//! Manifests of tenancy policies and NetworkPolicies.

use serde_json::{Value, json};

use super::objects::object;

/// Returns a TenancyPolicy called `p`. If `namespace` is `*NAME`, returns the ClusterTenancyPolicy `NAME`.
pub fn tenancy(namespace: &str, spec: Value) -> Value {
    match namespace.strip_prefix('*') {
        Some(name) => object("pleach.dev/v1alpha1", "ClusterTenancyPolicy", "", name, json!({"spec": spec})),
        None => object("pleach.dev/v1alpha1", "TenancyPolicy", namespace, "p", json!({"spec": spec})),
    }
}

pub fn network_policy(namespace: &str, name: &str, spec: Value) -> Value {
    object("networking.k8s.io/v1", "NetworkPolicy", namespace, name, json!({"spec": spec}))
}
