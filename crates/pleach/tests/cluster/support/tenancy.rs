//! Tenancy policies, and a tenant to try them.

use pleach_core::kind::{CLUSTER_POLICIES, POLICIES};

use super::*;
pub use crate::common::policies::{network_policy, tenancy};

pub const ENFORCE: &str = "pod-security.kubernetes.io/enforce";

impl Api {
    pub fn policy_status(&self, namespace: &str) -> Value {
        match namespace.strip_prefix('*') {
            Some(name) => self.get(&CLUSTER_POLICIES, "", name)["status"].take(),
            None => self.get(&POLICIES, namespace, "p")["status"].take(),
        }
    }

    /// Makes a policy, and waits until it holds in `count` namespaces.
    #[track_caller]
    pub fn impose(&self, namespace: &str, spec: Value, count: usize) {
        self.make([tenancy(namespace, spec)]);
        let state = |status: Value| json!([status["conditions"][0]["message"], status["namespaces"]]);
        eventually_eq(
            || state(self.policy_status(namespace)),
            json!(["It holds in every namespace that it binds", count]),
        );
    }

    /// Returns an admin of the branch, who may also edit namespaces.
    pub fn tenant_of(&self, top: &str) -> Self {
        let user = format!("{top}-admin");
        self.grant(top, "admin", &user);
        let role = json!({
            "apiGroup": "rbac.authorization.k8s.io",
            "kind": "ClusterRole",
            "name": "namespace-editor",
        });
        let binding = json!({"roleRef": role, "subjects": [{"kind": "User", "name": user}]});
        self.make([object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "", &user, binding)]);
        eventually(|| self.may(&user, "patch", "", "namespaces", top));
        let depth = format!("{top}.tree.hnc.x-k8s.io/depth");
        for below in self
            .list(&NAMESPACES, "")
            .iter()
            .filter(|namespace| namespace["metadata"]["labels"][&depth].is_string())
        {
            let name = text(&below["metadata"]["name"]);
            eventually(|| self.may(&user, "create", "hnc.x-k8s.io", "hierarchyconfigurations", name));
        }
        self.user(&user)
    }
}

/// Like [`denied`], but any part of the API server may have refused the request.
#[track_caller]
pub fn refused(reply: Reply, code: u16, fragments: &[&str]) {
    let error = reply.expect_err("it was admitted");
    assert_eq!(error.code(), Some(code), "{error}");
    assert_has(&error.to_string(), fragments);
}
