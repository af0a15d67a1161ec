//! The cluster that the tables start from, and all that they import.
//!
//! ```text
//! acme              other      stray, whose parent "gone" is missing
//! ├── eng                      excluded, which is not managed
//! │   └── web (a subnamespace)
//! └── ops
//! ```
//!
//! Secrets propagate and ConfigMaps do not. The label `team` is managed.

pub use serde_json::{Value, json};

pub use crate::objects::*;
pub use crate::policies::*;
pub use crate::table::Expected::*;
pub use crate::table::Permission::*;
pub use crate::table::{Attempt, EVERYWHERE, Webhook, create, delete, patch, sets};
pub use crate::world::{Stubs, World};

pub const MANAGER: &str = "system:serviceaccount:hnc-system:pleach";
pub const GARBAGE_COLLECTOR: &str = "system:serviceaccount:kube-system:generic-garbage-collector";
pub const SUBNAMESPACE_OF: &str = "hnc.x-k8s.io/subnamespace-of";

/// Returns the standard cluster. Each of `more` is added, or replaces the object of the same name.
pub fn acme_with<const N: usize>(more: [Value; N]) -> World {
    let mut objects = Vec::from(["acme", "eng", "ops", "other", "stray", "excluded"].map(namespace));
    objects.extend([child("eng", "acme"), child("ops", "acme"), child("stray", "gone")]);
    objects.extend(subnamespace("eng", "web"));
    objects.push(config(json!([{"resource": "secrets", "mode": "Propagate"}])));
    let id =
        |object: &Value| json!([object["kind"], object["metadata"]["namespace"], object["metadata"]["name"]]);
    objects.retain(|object| more.iter().all(|replacement| id(replacement) != id(object)));
    objects.extend(more);
    World::of(objects)
}

pub fn acme() -> World {
    acme_with([])
}

/// Returns the HierarchyConfiguration that puts `name` below `parent`.
pub fn child(name: &str, parent: &str) -> Value {
    hierarchy(name, json!({"parent": parent}))
}

/// Returns the anchor, namespace and hierarchy of a subnamespace that the manager has made.
pub fn subnamespace(parent: &str, name: &str) -> [Value; 3] {
    let mut ready = anchor(parent, name).with("status", json!({"status": "Ok"}));
    ready["metadata"]["finalizers"] = json!(["hnc.x-k8s.io"]);
    [ready, namespace(name).annotated(SUBNAMESPACE_OF, parent), child(name, parent)]
}

pub fn config(resources: Value) -> Value {
    let spec = json!({"spec": {"resources": resources}});
    object("hnc.x-k8s.io/v1alpha2", "HNCConfiguration", "", "config", spec)
}

pub fn terminating(mut object: Value) -> Value {
    object["metadata"]["deletionTimestamp"] = json!("2027-01-15T07:00:00Z");
    object
}

/// Returns a merge patch for the spec.
pub fn spec(fields: Value) -> Value {
    json!({"spec": fields})
}
