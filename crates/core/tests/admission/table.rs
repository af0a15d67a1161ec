//! The rows of a table: who asks for what, and which answer is expected.

use serde_json::{Value, json};

/// The rules that a table's requests are sent to.
#[derive(Debug, Clone, Copy)]
pub enum Webhook {
    Hierarchy,
    Anchor,
    Config,
    Quota,
    Namespace,
    Object,
    Policy,
    NetworkPolicy,
    Pod,
    /// The mutating rules for pods, anchors and quotas.
    Defaults,
    /// The mutating rule for namespaces.
    NamespaceLabels,
}

/// Stands for every namespace, and the cluster scope, in a [`Permission`].
pub const EVERYWHERE: &str = "*";

/// What RBAC allows a user in one namespace. It does not extend to the namespace's descendants.
#[derive(Clone, Copy, PartialEq)]
pub enum Permission<'a> {
    Admin(&'a str),
    PolicyAuthor(&'a str),
    QuotaAuthor(&'a str),
}

/// For `Patch` and `Delete`, the manifest only identifies the stored object.
#[derive(Clone)]
pub enum Verb {
    Create,
    /// An update, given as a JSON merge patch.
    Patch(Value),
    Delete,
}

/// A request, by default from a user with no permissions.
#[derive(Clone)]
pub struct Attempt {
    pub verb: Verb,
    pub manifest: Value,
    pub user: &'static str,
    pub permissions: Vec<Permission<'static>>,
    pub dry_run: bool,
}

fn attempt(verb: Verb, manifest: Value) -> Attempt {
    Attempt { verb, manifest, user: "tenant", permissions: Vec::new(), dry_run: false }
}

pub fn create(manifest: Value) -> Attempt {
    attempt(Verb::Create, manifest)
}

pub fn patch(manifest: Value, changes: Value) -> Attempt {
    attempt(Verb::Patch(changes), manifest)
}

pub fn delete(manifest: Value) -> Attempt {
    attempt(Verb::Delete, manifest)
}

impl Attempt {
    pub fn by(self, user: &'static str) -> Self {
        Self { user, ..self }
    }

    pub fn granted(mut self, permission: Permission<'static>) -> Self {
        self.permissions.push(permission);
        self
    }

    pub fn dry_run(self) -> Self {
        Self { dry_run: true, ..self }
    }
}

#[derive(Debug)]
pub enum Outcome {
    Allowed { patch: Option<Value>, warning: Option<String> },
    Refused { code: u16, message: String },
}

/// Each text is a fragment of the message.
#[derive(Debug)]
pub enum Expected {
    /// Allowed with no patch and no warning.
    Allowed,
    Refused(u16, &'static str),
    Warned(&'static str),
    Patched(Value),
    PatchedAndWarned(Value, &'static str),
}

/// Returns a JSON patch that sets each path to its value.
pub fn sets<const N: usize>(fields: [(&str, Value); N]) -> Value {
    fields.into_iter().map(|(path, value)| json!({"op": "add", "path": path, "value": value})).collect()
}

impl Expected {
    pub fn matches(&self, outcome: &Outcome) -> bool {
        match (self, outcome) {
            (Self::Allowed, Outcome::Allowed { patch: None, warning: None }) => true,
            (Self::Refused(expected, fragment), Outcome::Refused { code, message }) => {
                expected == code && message.contains(fragment)
            }
            (Self::Warned(fragment), Outcome::Allowed { patch: None, warning: Some(warning) }) => {
                warning.contains(fragment)
            }
            (Self::Patched(expected), Outcome::Allowed { patch: Some(patch), warning: None }) => {
                expected == patch
            }
            (
                Self::PatchedAndWarned(expected, fragment),
                Outcome::Allowed { patch: Some(patch), warning: Some(warning) },
            ) => expected == patch && warning.contains(fragment),
            _ => false,
        }
    }
}
