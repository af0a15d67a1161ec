//! A second shared cluster, whose API server has settings that hosted ones have.
//!
//! Its tests leave no fault behind, so `pleach doctor` passes on it whenever they are idle.

use std::sync::LazyLock;

use pleach_sandbox::{DEFAULT_VERSION, Interrupt};

use super::*;

/// An issuer of the server's tokens, and so one of its audiences. Nothing connects to it.
pub const ISSUER: &str = "https://issuer.example";

/// Returns the quota scope that the server requires for pods of the priority `system-node-critical`.
pub fn limited_scope() -> Value {
    json!({"scopeName": "PriorityClass", "operator": "In", "values": ["system-node-critical"]})
}

/// This cluster is never dropped: its processes end with the test binary.
static CUSTOMIZED: LazyLock<Cluster> = LazyLock::new(|| {
    let mut cluster = Cluster::bare(DEFAULT_VERSION);
    let api_version = "apiserver.config.k8s.io/v1";
    let quotas = json!({
        "apiVersion": api_version,
        "kind": "ResourceQuotaConfiguration",
        "limitedResources": [{"resource": "pods", "matchScopes": [limited_scope()]}],
    });
    let admission = json!({
        "apiVersion": api_version,
        "kind": "AdmissionConfiguration",
        "plugins": [{"name": "ResourceQuota", "configuration": quotas}],
    });
    let file = cluster.sandbox.folder().join("admission.json");
    std::fs::write(&file, admission.to_string()).unwrap();
    for flag in [
        format!("--admission-control-config-file={}", file.display()),
        format!("--service-account-issuer={ISSUER}"),
        // The controllers already hold tokens for the second audience.
        format!("--api-audiences={ISSUER},https://kubernetes.default.svc"),
    ] {
        cluster.sandbox.add_api_server_flag(&flag);
    }
    cluster.sandbox.restart_api_server(&Interrupt::default()).unwrap();
    cluster.install();
    cluster.start(&[]);
    cluster
});

/// Returns the admin of that cluster.
pub fn customized() -> Api {
    CUSTOMIZED.admin()
}
