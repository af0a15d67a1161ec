//! The `request` of an AdmissionReview, and its denial.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::json::text;
use crate::parse::parse_object;
use crate::{Name, kind};

/// The user name under which admission checks the deletion of an expired anchor.
const EXPIRY: &str = "(the expiry)";
/// The user name under which a stored object is judged, whose author is not known.
const STORED: &str = "(stored)";
/// The same test as [`Request::is_from_control_plane`].
pub const CONTROL_PLANE_IN_CEL: &str = "(request.userInfo.username in \
    ['system:kube-controller-manager', 'system:kube-scheduler', 'system:apiserver'] || \
    request.userInfo.username.startsWith('system:serviceaccount:kube-system:') || \
    request.userInfo.username.startsWith('system:node:'))";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    #[default]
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

#[derive(Clone, Default, Deserialize)]
pub struct Resource {
    #[serde(default)]
    pub group: String,
    pub resource: String,
}

/// An admission request. It does not implement `Debug`, because it may hold a Secret.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub uid: String,
    pub operation: Operation,
    pub resource: Resource,
    #[serde(default)]
    pub sub_resource: String,
    #[serde(default)]
    pub namespace: String,
    pub user_info: User,
    #[serde(default)]
    pub dry_run: bool,
    #[serde(default, deserialize_with = "object")]
    pub object: Value,
    #[serde(default, deserialize_with = "object")]
    pub old_object: Value,
    /// The fields of the spec that the author gave, as opposed to admission, if that is known.
    #[serde(skip)]
    pub authored: Option<BTreeSet<String>>,
}

/// The part of a review that says who wrote the fields of the spec. Every level has one field of interest.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Authorship {
    #[serde(alias = "request", alias = "object", alias = "metadata", alias = "fieldsV1")]
    inner: Option<Box<Authorship>>,
    #[serde(rename = "managedFields")]
    managers: Vec<Authorship>,
    #[serde(rename = "f:spec")]
    spec: BTreeMap<String, IgnoredAny>,
}

impl Authorship {
    fn fields(&self) -> BTreeSet<String> {
        let own = self.spec.keys().map(|key| key.trim_start_matches("f:").to_owned());
        own.chain(self.managers.iter().chain(self.inner.as_deref()).flat_map(Self::fields)).collect()
    }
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
            operation: Operation::Delete,
            user_info: User { username: EXPIRY.into(), ..User::default() },
            old_object: anchor.clone(),
            object: Value::Null,
            ..Self::of_stored(&kind::ANCHORS, anchor)
        }
    }

    /// Returns the request as which a stored object is judged: its creation by someone with no exemption.
    /// A Namespace is judged only on updates, so it gets one from nothing.
    pub fn of_stored(kind: &kind::KindInfo, mut object: Value) -> Self {
        if object.is_object() {
            object["kind"] = kind.kind.clone().into();
        }
        Self {
            operation: if *kind == **kind::NAMESPACES { Operation::Update } else { Operation::Create },
            resource: Resource { group: kind.group.clone(), resource: kind.resource.clone() },
            namespace: text(&object["metadata"]["namespace"]).into(),
            user_info: User { username: STORED.into(), ..User::default() },
            object,
            ..Self::default()
        }
    }

    pub fn is_stored(&self) -> bool {
        // The API server puts every user in a group, so nobody can pass for this one.
        self.user_info.username == STORED && self.user_info.groups.is_empty()
    }

    pub fn is_on(&self, group: &str, resource: &str) -> bool {
        self.resource.group == group && self.resource.resource == resource
    }

    /// Returns the namespace whose policies apply: the object's, or the object itself.
    pub fn home(&self) -> Name {
        if self.is_on("", "namespaces") { self.name() } else { self.namespace.as_str().into() }
    }

    /// Learns from the review's `managedFields` which fields of the spec the author gave.
    pub fn read_authorship(&mut self, review: &[u8]) {
        let fields = serde_json::from_slice::<Authorship>(review).ok().map(|found| found.fields());
        self.authored = fields.filter(|fields| !fields.is_empty());
    }

    /// Returns whether a field that the spec has may be the author's.
    pub fn has_authored(&self, field: &str) -> bool {
        self.authored.as_ref().is_none_or(|fields| fields.contains(field))
    }

    /// Returns whether the user is a controller, the scheduler, the API server or a node.
    pub fn is_from_control_plane(&self) -> bool {
        let user = self.user_info.username.as_str();
        self.is_from_kubernetes()
            || ["system:kube-scheduler", crate::names::API_SERVER_USER].contains(&user)
            || user.starts_with("system:node:")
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
