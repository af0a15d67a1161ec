//! The requests that rules look at, and how the API server is made to judge them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::request::{Operation, Request};

pub const CREATES: &[Operation] = &[Operation::Create];
pub const UPDATES: &[Operation] = &[Operation::Update];
pub const WRITES: &[Operation] = &[Operation::Create, Operation::Update];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    #[default]
    Enforce,
    Warn,
    Audit,
}

impl Mode {
    /// The modes in which requests are judged.
    pub const AT_ADMISSION: [Self; 2] = [Self::Enforce, Self::Warn];

    pub fn as_str(self) -> &'static str {
        ["enforce", "warn", "audit"][self as usize]
    }

    /// Returns the key of the Namespace's label for a target, or of its annotation for a limit.
    pub fn key(self, name: &str) -> String {
        format!("pleach.dev/{}.{name}", self.as_str())
    }
}

/// An API group, resources or subresources in it, and the operations on them, as in a webhook's rule.
pub type Requests = (&'static str, &'static [&'static str], &'static [Operation]);

/// Returns whether a resource in a webhook's rule, such as `pods/status` or `*/*`, matches a request.
pub fn matches_resource(pattern: &str, request: &Request) -> bool {
    let (resource, subresource) = pattern.split_once('/').unwrap_or((pattern, ""));
    ["*", &request.resource.resource].contains(&resource)
        && ["*", &request.sub_resource].contains(&subresource)
}

fn include(all: &[Requests], request: &Request) -> bool {
    all.iter().any(|(group, resources, operations)| {
        ["*", &request.resource.group].contains(group)
            && operations.contains(&request.operation)
            && resources.iter().any(|pattern| matches_resource(pattern, request))
    })
}

#[derive(Debug)]
pub enum Enforcement {
    /// A webhook selects by this label on the namespace. Its value is `required` if a request could be
    /// refused, and `defaults` otherwise.
    Webhook { label: &'static str },
    /// A ValidatingAdmissionPolicy from Kubernetes 1.`since`, and a webhook before that. Both select by the
    /// labels that [`Mode::key`] names.
    Guardrail { since: u32 },
}

/// The requests on one family of kinds. Rules on the same kinds must share a target, because each one slows
/// every write.
#[derive(Debug)]
pub struct Target {
    pub name: &'static str,
    pub requests: &'static [Requests],
    /// The requests in which rules may set defaults.
    pub defaulted: &'static [Requests],
    pub enforcement: Enforcement,
    /// Whether an offence only gets a warning, even under `Enforce`.
    pub only_warns: bool,
    /// Returns whether a request passes whatever the limits are, even if they are unknown.
    pub is_exempt: fn(&Request) -> bool,
    /// The same in CEL, in which `MANAGER` stands for the manager's user name, `CONTROL_PLANE` for a test of
    /// the user, and `MODE` for the mode.
    pub exempt_in_cel: &'static str,
    /// The CEL for what the checks look at: a list with the new state, and then the old one if there is one.
    pub states_in_cel: &'static str,
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Target {
    pub const fn guardrail(name: &'static str, requests: &'static [Requests]) -> Self {
        Self {
            name,
            requests,
            defaulted: &[],
            enforcement: Enforcement::Guardrail { since: 30 },
            only_warns: false,
            is_exempt: |_| false,
            exempt_in_cel: "false",
            states_in_cel: "variables.objects",
        }
    }

    /// Returns the first minor version of Kubernetes that enforces it without a webhook, if any does.
    pub fn in_cel_since(&self) -> Option<u32> {
        match self.enforcement {
            Enforcement::Guardrail { since } if since < u32::MAX => Some(since),
            _ => None,
        }
    }

    pub fn is_guardrail(&self) -> bool {
        matches!(self.enforcement, Enforcement::Guardrail { .. })
    }

    /// Returns whether it is about Namespaces themselves. Every other target is about what is in them.
    pub fn is_of_namespaces(&self) -> bool {
        self.requests[0].1[0] == "namespaces"
    }

    pub fn judges(&self, request: &Request) -> bool {
        include(self.requests, request)
            && self.is_of_namespaces() == request.is_on("", "namespaces")
            && !(self.is_exempt)(request)
    }

    pub fn sets_defaults_in(&self, request: &Request) -> bool {
        include(self.defaulted, request)
    }

    /// Returns the label that selects a namespace in which guardrails set defaults.
    pub fn defaults_label(&self) -> String {
        format!("pleach.dev/defaults.{}", self.name)
    }
}
