//! Checks whether a NetworkPolicy stays within a tenancy boundary.

use pleach_manifest::Object;
use serde_json::{Value, json};

use crate::containment::{Bounds, Containment};
use crate::policy::{Direction, Kind};
use crate::read::stored_policy;

/// Describes a connection that `spec` could allow and `limits` does not, in words that complete "such as a
/// connection …". Both are specs of NetworkPolicies in `namespace`. A spec that cannot be evaluated counts as
/// a violation.
pub fn escape(namespace: &str, spec: &Value, limits: &Value) -> Option<String> {
    let read = |spec: &Value| {
        let metadata = json!({"name": "policy", "namespace": namespace});
        stored_policy(&Object::from(
            json!({"kind": Kind::Network.as_str(), "metadata": metadata, "spec": spec}),
        ))
    };
    let (policy, limits) = match read(spec).and_then(|policy| Ok((policy, read(limits)?))) {
        Ok(both) => both,
        Err(problem) => return Some(format!("by a rule that cannot be read ({problem})")),
    };
    Direction::BOTH.into_iter().filter(|direction| limits.lists(*direction)).find_map(|direction| {
        let bounds =
            Bounds { namespace, direction, grants: limits.grants(direction).collect(), facts: [].into() };
        match bounds.contain(policy.grants(direction)) {
            Containment::Contained => None,
            Containment::Escapes(example) => Some(example.to_string()),
            Containment::Undecided => Some("by rules that are too intricate to judge".into()),
        }
    })
}
