//! The webhook configurations, which are rendered from the table [`WEBHOOKS`].

mod rules;
mod scope;
mod table;
mod webhook;

use pleach_core::kind::{self, KindInfo};
use pleach_core::model::{items, text};
use pleach_core::names;
use serde_json::{Value, json};

pub use self::rules::{guard_name, guard_selector, resources_of};
pub use self::scope::{Scope, kept_fields};
pub use self::table::{CHARGES, COPIES, NAMESPACES, WEBHOOKS, handlers_for};
use self::webhook::OnFailure;
pub use self::webhook::{
    CHARGE_PATH, Handler, MATCH_CONDITIONS_SINCE, MUTATE_PATH, PATHS, RANCHER_PATH, REVIEW_PATH, Webhook,
};

pub const VALIDATING: &str = "hnc-validating-webhook-configuration";
pub const MUTATING: &str = "hnc-mutating-webhook-configuration";
pub const SERVICE: &str = "hnc-webhook-service";
pub const INJECT_CA: &str = "cert-manager.io/inject-ca-from";
/// The annotation that keeps AKS from exempting each namespace that is labelled `control-plane=true`.
const AKS_ENFORCER: &str = "admissions.enforcer/disabled";

/// The webhook called `name` in a configuration.
pub fn named<'a>(configuration: &'a Value, name: &str) -> Option<&'a Value> {
    items(&configuration["webhooks"]).iter().find(|webhook| webhook["name"] == name)
}

/// Whether a validating configuration refuses charges while no manager answers.
pub fn is_strict(configuration: &Value) -> bool {
    named(configuration, CHARGES).is_some_and(|webhook| webhook["failurePolicy"] == "Fail")
}

/// Returns whether `live` has the selection and failure policy of `wanted`. Its address, and the fields that
/// the manager maintains, may differ.
fn is_intact(live: &Value, wanted: &Value) -> bool {
    let kept = kept_fields(text(&wanted["name"]));
    let fields = ["failurePolicy", "rules", "objectSelector", "namespaceSelector", "matchConditions"];
    let intact = |field: &&str| match &wanted[field] {
        _ if kept.contains(field) => true,
        Value::Null => live[field].as_object().is_none_or(|selector| selector.is_empty()),
        wanted => crate::satisfies(&live[field], wanted),
    };
    let by_flags = wanted["name"] == NAMESPACES && wanted["matchConditions"].is_null();
    fields.iter().filter(|field| !(by_flags && **field == "namespaceSelector")).all(intact)
}

/// Returns the names of the webhooks in `wanted` that `live` lacks, or in which it selects other requests.
pub fn altered<'a>(live: &Value, wanted: &'a Value) -> Vec<&'a str> {
    let is_altered =
        |webhook: &&Value| named(live, text(&webhook["name"])).is_none_or(|live| !is_intact(live, webhook));
    items(&wanted["webhooks"]).iter().filter(is_altered).map(|webhook| text(&webhook["name"])).collect()
}

/// Copies the fields that the manager maintains, and the CA bundle whoever set it, from `live` into `wanted`.
pub fn carry_over(live: &Value, wanted: &mut Value) {
    for webhook in wanted.get_mut("webhooks").and_then(Value::as_array_mut).into_iter().flatten() {
        let name = text(&webhook["name"]).to_owned();
        let all = items(&live["webhooks"]);
        let own = all.iter().find(|live| live["name"] == name);
        if let Some(bundle) = own.or(all.first()).and_then(|live| live["clientConfig"].get("caBundle")) {
            webhook["clientConfig"]["caBundle"] = bundle.clone();
        }
        let kept: &[&str] = match name.as_str() {
            _ if !crate::is_ours(live) => &[],
            NAMESPACES if !webhook["namespaceSelector"].is_null() => &["namespaceSelector"],
            other => kept_fields(other),
        };
        for key in kept {
            if let Some(value) = own.and_then(|own| own.get(key)) {
                webhook[key] = value.clone();
            }
        }
    }
}

/// Removes the exemptions that AKS added before the configuration opted out of them, and returns whether
/// there were any. Helm leaves them, because it never set those selectors.
pub fn remove_aks_exemptions(configuration: &mut Value) -> bool {
    // Without the annotation, AKS would put them back.
    if configuration["metadata"]["annotations"][AKS_ENFORCER] != "true" {
        return false;
    }
    let is_from_aks = |requirement: &mut Value| {
        requirement["operator"] == "NotIn"
            && ["control-plane", "kubernetes.azure.com/managedby"].contains(&text(&requirement["key"]))
    };
    let webhooks = configuration.get_mut("webhooks").and_then(Value::as_array_mut).into_iter().flatten();
    let selectors = webhooks
        .filter_map(|webhook| webhook.pointer_mut("/namespaceSelector/matchExpressions")?.as_array_mut());
    selectors.map(|requirements| requirements.extract_if(.., is_from_aks).count()).sum::<usize>() > 0
}

/// The options from which the webhook configurations are rendered.
#[derive(Debug, Clone)]
pub struct Webhooks {
    /// The base URL of the webhook server, with no trailing slash. If it is `None`, the Service is used.
    pub url: Option<String>,
    pub minor_version: u32,
    /// Whether requests under a quota are refused while no manager answers.
    pub strict_quotas: bool,
    pub cert_manager: bool,
}

impl Webhooks {
    fn has_conditions(&self) -> bool {
        self.minor_version >= MATCH_CONDITIONS_SINCE
    }

    fn render(&self, webhook: &Webhook) -> Value {
        let path = webhook.handler.path();
        let fails_closed = match webhook.on_failure {
            OnFailure::Refuse => true,
            OnFailure::Allow => false,
            OnFailure::RefuseIfNarrowed => self.has_conditions(),
            OnFailure::RefuseIfQuotasAreStrict => self.strict_quotas,
        };
        let mut conditions = webhook.conditions.clone();
        // The charge webhook's own condition admits only the API server, which already excludes the manager.
        let binds_the_manager =
            matches!(webhook.handler, Handler::Admit(subject) if subject.binds_the_manager());
        if webhook.handler != Handler::Charge && !binds_the_manager {
            let others = format!("request.userInfo.username != '{}'", names::MANAGER_USER);
            conditions.insert(0, ("not-the-manager", others));
        }
        let conditions =
            conditions.iter().map(|(name, expression)| json!({"name": name, "expression": expression}));
        // Where the manager keeps a webhook's rules, they come from the scope.
        let rules = Vec::from_iter(webhook.resources.iter().map(|resources| resources.to_json()));
        let mut rendered = json!({
            "name": webhook.name,
            "admissionReviewVersions": ["v1"],
            "sideEffects": if webhook.handler.has_side_effects() { "NoneOnDryRun" } else { "None" },
            "clientConfig": match &self.url {
                Some(url) => json!({"url": format!("{url}{path}")}),
                None => json!({
                    "service": {"name": SERVICE, "namespace": names::SYSTEM_NAMESPACE, "path": path},
                }),
            },
            "failurePolicy": if fails_closed { "Fail" } else { "Ignore" },
            "rules": (!kept_fields(&webhook.name).contains(&"rules")).then_some(rules),
            "namespaceSelector": webhook.namespace_selector,
            "objectSelector": webhook.object_selector,
            "matchConditions": self.has_conditions().then(|| Vec::from_iter(conditions)),
            "timeoutSeconds": webhook.timeout_seconds,
            "reinvocationPolicy": webhook.is_reinvoked.then_some("IfNeeded"),
        });
        if let Some(fields) = rendered.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        rendered
    }

    fn configuration(&self, kind: &KindInfo, name: &str, mutates: bool) -> Value {
        let is_wanted = |webhook: &&Webhook| {
            webhook.handler.mutates() == mutates
                && webhook.unneeded_since.is_none_or(|since| self.minor_version < since)
        };
        let webhooks = Vec::from_iter(WEBHOOKS.iter().filter(is_wanted).map(|webhook| self.render(webhook)));
        let rest = json!({"metadata": {"annotations": {AKS_ENFORCER: "true"}}, "webhooks": webhooks});
        let mut configuration = crate::manifest(&kind.api_version(), &kind.kind, name, rest);
        if self.cert_manager {
            let certificate = format!("{}/{}", names::SYSTEM_NAMESPACE, crate::CERTIFICATE);
            configuration["metadata"]["annotations"][INJECT_CA] = json!(certificate);
        }
        configuration
    }

    pub fn validating(&self, scope: &Scope) -> Value {
        let mut configuration = self.configuration(&kind::VALIDATING_WEBHOOKS, VALIDATING, false);
        scope.apply(&mut configuration);
        configuration
    }

    pub fn mutating(&self) -> Value {
        self.configuration(&kind::MUTATING_WEBHOOKS, MUTATING, true)
    }

    /// Both configurations, in the order to apply them.
    pub fn both(&self, scope: &Scope) -> [Value; 2] {
        [self.mutating(), self.validating(scope)]
    }
}
