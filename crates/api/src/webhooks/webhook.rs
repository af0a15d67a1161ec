//! One webhook: what it selects, and which part of the manager answers it.

use pleach_core::Labels;
use pleach_core::admit::{Operation, Request, Subject};
use pleach_core::json::string_map;
use pleach_core::kind::KindInfo;
use pleach_core::tenancy::SelectorSpec;
use pleach_core::tenancy::rules::matches_resource;
use serde_json::{Value, json};

/// The first minor version of Kubernetes whose webhooks have `matchConditions`.
pub const MATCH_CONDITIONS_SINCE: u32 = 28;
pub const MUTATE_PATH: &str = "/mutate-namespace";
pub const RANCHER_PATH: &str = "/mutate-rancher-clusters";
pub const REVIEW_PATH: &str = "/mutate-treereviews";
pub const CHARGE_PATH: &str = "/validate-hnc-x-k8s-io-v1alpha2-resourcequotasstatus";
pub const PATHS: [(&str, Subject); 12] = [
    ("/validate-hnc-x-k8s-io-v1alpha2-hierarchyconfigurations", Subject::Hierarchy),
    ("/validate-hnc-x-k8s-io-v1alpha2-subnamespaceanchors", Subject::Anchor),
    ("/validate-hnc-x-k8s-io-v1alpha2-hncconfigurations", Subject::Config),
    ("/validate-hnc-x-k8s-io-v1alpha2-hrq", Subject::Quota),
    ("/validate-v1-namespace", Subject::Namespace),
    ("/validate-objects", Subject::Object),
    ("/validate-tenancypolicies", Subject::Policy),
    ("/validate-networkpolicies", Subject::NetworkPolicy),
    ("/validate-pods", Subject::Rules),
    ("/validate-guardrails", Subject::Guardrails),
    ("/validate-collisions", Subject::Collisions),
    ("/mutate-defaults", Subject::Defaults),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Handler {
    /// `admit` decides on the request.
    Admit(Subject),
    NamespaceLabels,
    Charge,
    Rancher,
    Review,
}

impl Handler {
    pub fn path(self) -> &'static str {
        match self {
            Self::Admit(subject) => {
                PATHS.iter().find(|(_, served)| *served == subject).expect("every subject has a path").0
            }
            Self::NamespaceLabels => MUTATE_PATH,
            Self::Charge => CHARGE_PATH,
            Self::Rancher => RANCHER_PATH,
            Self::Review => REVIEW_PATH,
        }
    }

    pub fn mutates(self) -> bool {
        matches!(self, Self::Admit(Subject::Defaults) | Self::NamespaceLabels | Self::Rancher | Self::Review)
    }

    /// Returns whether it writes to the cluster, which it never does in a dry run.
    pub fn has_side_effects(self) -> bool {
        let lists_intents =
            matches!(self, Self::Admit(Subject::Hierarchy | Subject::Anchor | Subject::Namespace));
        lists_intents || matches!(self, Self::Charge | Self::Rancher)
    }
}

/// One of a webhook's `rules`.
#[derive(Debug, Clone)]
pub struct Resources {
    pub group: String,
    pub version: String,
    pub names: Vec<String>,
    pub scope: &'static str,
    pub operations: &'static [Operation],
}

impl Resources {
    pub fn new(
        [group, version]: [&str; 2],
        names: &[&str],
        scope: &'static str,
        operations: &'static [Operation],
    ) -> Self {
        let names = names.iter().map(|name| name.to_string()).collect();
        Self { group: group.into(), version: version.into(), names, scope, operations }
    }

    pub fn of(kind: &KindInfo, scope: &'static str, operations: &'static [Operation]) -> Self {
        Self::new([&kind.group, &kind.version], &[&kind.resource], scope, operations)
    }

    pub fn to_json(&self) -> Value {
        json!({
            "apiGroups": [self.group],
            "apiVersions": [self.version],
            "resources": self.names,
            "scope": self.scope,
            "operations": Vec::from_iter(self.operations.iter().map(|operation| operation.as_str())),
        })
    }

    fn include(&self, request: &Request) -> bool {
        ["*", &request.resource.group].contains(&&*self.group)
            && self.names.iter().any(|name| matches_resource(name, request))
            && self.operations.contains(&request.operation)
            && (self.scope != "Namespaced" || !request.namespace.is_empty())
    }
}

/// What happens to a request when no manager answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    Refuse,
    Allow,
    /// Refuse only on a server with `matchConditions`. An older one sends far more than the webhook has to
    /// guard.
    RefuseIfNarrowed,
    RefuseIfQuotasAreStrict,
}

#[derive(Debug, Clone)]
pub struct Webhook {
    pub name: String,
    pub handler: Handler,
    /// The widest selection. For some webhooks the manager keeps a narrower [`Scope`](super::Scope).
    pub resources: Vec<Resources>,
    /// A label selector, or null for all.
    pub namespace_selector: Value,
    pub object_selector: Value,
    /// The names and expressions of its `matchConditions`. They only filter out requests that the handler
    /// would allow.
    pub conditions: Vec<(&'static str, String)>,
    pub on_failure: OnFailure,
    pub timeout_seconds: Option<u32>,
    /// Whether the webhook is called again after another one has changed the object.
    pub is_reinvoked: bool,
    /// The first minor version of Kubernetes on which something else does its job.
    pub unneeded_since: Option<u32>,
}

impl Webhook {
    pub fn new(name: &str, handler: Handler, resources: impl IntoIterator<Item = Resources>) -> Self {
        Self {
            name: name.into(),
            handler,
            resources: resources.into_iter().collect(),
            namespace_selector: Value::Null,
            object_selector: Value::Null,
            conditions: Vec::new(),
            on_failure: OnFailure::Refuse,
            timeout_seconds: None,
            is_reinvoked: false,
            unneeded_since: None,
        }
    }

    /// Returns whether a server without `matchConditions` would send it the request.
    pub fn selects(&self, request: &Request, namespace_labels: &Labels) -> bool {
        let holds = |selector: &Value, labels: &Labels| {
            selector.is_null()
                || SelectorSpec::stored(selector).is_some_and(|selector| selector.matches(labels))
        };
        let mut objects =
            [&request.object, &request.old_object].into_iter().filter(|object| !object.is_null());
        self.resources.iter().any(|resources| resources.include(request))
            && holds(&self.namespace_selector, namespace_labels)
            && objects.any(|object| holds(&self.object_selector, &string_map(&object["metadata"]["labels"])))
    }
}
