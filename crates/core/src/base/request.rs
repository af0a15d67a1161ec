//! The `request` of an AdmissionReview, and its denial.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::json::text;
use crate::parse::parse_object;
use crate::{Name, kind};

/// The user name under which admission checks the deletion of an expired anchor.
const EXPIRY: &str = "(the expiry)";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub username: String,
    pub uid: String,
    pub groups: Vec<String>,
    pub extra: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Deserialize)]
pub struct Resource {
    #[serde(default)]
    pub group: String,
    pub resource: String,
}

/// An admission request. It does not implement `Debug`, because it may hold a Secret.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub uid: String,
    pub operation: Operation,
    pub resource: Resource,
    #[serde(default)]
    pub namespace: String,
    pub user_info: User,
    #[serde(default)]
    pub dry_run: bool,
    #[serde(default, deserialize_with = "object")]
    pub object: Value,
    #[serde(default, deserialize_with = "object")]
    pub old_object: Value,
}

fn object<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    parse_object(<&RawValue>::deserialize(deserializer)?.get())
        .ok_or_else(|| D::Error::custom("nested too deeply"))
}

impl Request {
    /// Returns the new object, or the old one if the request is a deletion.
    pub fn subject(&self) -> &Value {
        if self.operation == Operation::Delete { &self.old_object } else { &self.object }
    }

    /// Returns the name in the object, because the request itself has no name when a collection is deleted.
    pub fn name(&self) -> Name {
        text(&self.subject()["metadata"]["name"]).into()
    }

    /// Returns whether the request has the objects that its operation requires.
    pub fn is_complete(&self) -> bool {
        let present = |object: &Value| object["metadata"].is_object();
        present(self.subject()) && (self.operation == Operation::Create || present(&self.old_object))
    }

    /// Returns the request by which the manager deletes an anchor that has expired.
    pub fn expiry_of(anchor: Value) -> Self {
        Self {
            uid: String::new(),
            operation: Operation::Delete,
            resource: Resource {
                group: kind::ANCHORS.group.clone(),
                resource: kind::ANCHORS.resource.clone(),
            },
            namespace: text(&anchor["metadata"]["namespace"]).into(),
            user_info: User { username: EXPIRY.into(), ..User::default() },
            dry_run: false,
            object: Value::Null,
            old_object: anchor,
        }
    }

    /// Returns whether the user acts on behalf of whoever wrote an owner reference or an expiry. Such a user
    /// may do anything, so admission treats it as having no rights.
    pub fn is_on_behalf_of_others(&self) -> bool {
        [
            EXPIRY,
            "system:serviceaccount:kube-system:generic-garbage-collector",
            "system:kube-controller-manager",
        ]
        .contains(&self.user_info.username.as_str())
    }

    pub fn is_from_kubernetes(&self) -> bool {
        let user = &self.user_info.username;
        user == "system:kube-controller-manager" || user.starts_with("system:serviceaccount:kube-system:")
    }

    pub fn changes_spec(&self) -> bool {
        self.object["spec"] != self.old_object["spec"]
    }
}

impl Operation {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
        }
    }
}

/// The reason why a request is denied.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Denial {
    pub code: u16,
    pub reason: &'static str,
    pub message: String,
}

impl Denial {
    pub fn bad_request(message: impl Display) -> Self {
        Self { code: 400, reason: "BadRequest", message: message.to_string() }
    }

    pub fn unavailable(message: impl Display) -> Self {
        Self { code: 503, reason: "ServiceUnavailable", message: message.to_string() }
    }
}
