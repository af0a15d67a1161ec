//! A tenant who has one built-in role in a child of the platform's namespace, and no other right.

use super::*;

pub struct Team {
    /// The cluster's admin.
    pub api: Api,
    pub tenant: Api,
    pub user: String,
    pub platform: String,
    /// The team's namespace, which is a full child of `platform`.
    pub name: String,
}

impl Team {
    /// Makes both namespaces, and binds `role` in the child.
    pub fn new(api: Api, role: &str) -> Self {
        let [platform, name, user] = names();
        api.chain(&[&platform, &name]);
        api.grant(&name, role, &user);
        Self { tenant: api.user(&user), api, user, platform, name }
    }

    /// Waits until the API server honours the tenant's inherited role in `namespace`.
    #[track_caller]
    pub fn await_access(&self, namespace: &str) {
        eventually(|| self.api.may(&self.user, "create", "hnc.x-k8s.io", "subnamespaceanchors", namespace));
    }

    /// Makes a subnamespace as the tenant, and waits until the tenant can work in it.
    #[track_caller]
    pub fn subnamespace(&self, parent: &str, name: &str) {
        self.tenant.subnamespace(parent, name);
        self.await_access(name);
    }

    /// Allows or forbids cascading deletion in `namespace`, as the tenant.
    pub fn set_cascading(&self, namespace: &str, is_allowed: bool) -> Reply {
        let patch = json!({"spec": {"allowCascadingDeletion": is_allowed}});
        self.tenant.patch(&HIERARCHIES, namespace, "hierarchy", patch)
    }

    /// Makes a full child of the team's namespace, and waits until the tenant can work in it.
    #[track_caller]
    pub fn full_child(&self, name: &str) {
        self.api.chain(&[&self.name, name]);
        self.await_access(name);
    }
}

/// Asserts that a webhook refused the request because the user lacks a right, with status 401 or 403.
#[track_caller]
pub fn lacks_right(reply: Reply) {
    let error = reply.expect_err("the request was admitted");
    assert_has(&error.to_string(), &["denied the request"]);
    assert!(matches!(error.code(), Some(401 | 403)), "{error}");
}
