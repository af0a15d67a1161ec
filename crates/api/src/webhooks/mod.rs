//! The webhook configurations.
//!
//! Each guard fails closed and selects as little as it can, so that a manager that is down blocks
//! only what it would have had to judge. Quotas fail closed only in strict mode. Where HNC has a
//! webhook for the same rules, the name ends in that one's, which denials quote.

mod tenancy;

use std::collections::BTreeSet;

use pleach_core::admit::Subject;
use pleach_core::index::Index;
use pleach_core::kind::{self, KindInfo};
use pleach_core::model::{items, text};
use pleach_core::names;
use pleach_core::settings::Settings;
use serde_json::{Value, json};

pub const VALIDATING: &str = "hnc-validating-webhook-configuration";
pub const MUTATING: &str = "hnc-mutating-webhook-configuration";
pub const SERVICE: &str = "hnc-webhook-service";

pub const MUTATE_PATH: &str = "/mutate-namespace";
pub const RANCHER_PATH: &str = "/mutate-rancher-clusters";
pub const REVIEW_PATH: &str = "/mutate-treereviews";
pub const CHARGE_PATH: &str = "/validate-hnc-x-k8s-io-v1alpha2-resourcequotasstatus";
pub const PATHS: [(&str, Subject); 10] = [
    ("/validate-hnc-x-k8s-io-v1alpha2-hierarchyconfigurations", Subject::Hierarchy),
    ("/validate-hnc-x-k8s-io-v1alpha2-subnamespaceanchors", Subject::Anchor),
    ("/validate-hnc-x-k8s-io-v1alpha2-hncconfigurations", Subject::Config),
    ("/validate-hnc-x-k8s-io-v1alpha2-hrq", Subject::Quota),
    ("/validate-v1-namespace", Subject::Namespace),
    ("/validate-objects", Subject::Object),
    ("/validate-tenancypolicies", Subject::Policy),
    ("/validate-networkpolicies", Subject::NetworkPolicy),
    ("/validate-pods", Subject::Pod),
    ("/mutate-defaults", Subject::Defaults),
];

pub const COPIES: &str = "objects.hnc.x-k8s.io";
const SOURCES: &str = "sources.objects.hnc.x-k8s.io";
const SELECTORS: &str = "selectors.objects.hnc.x-k8s.io";
pub const NAMESPACES: &str = "namespaces.hnc.x-k8s.io";
const ORPHANS: &str = "orphans.namespaces.hnc.x-k8s.io";
const ANCESTORS: &str = "ancestors.namespaces.hnc.x-k8s.io";
/// Spelled as in HNC.
pub const CHARGES: &str = "resourcesquotasstatus.hnc.x-k8s.io";

pub const INJECT_CA: &str = "cert-manager.io/inject-ca-from";

const WRITES: [&str; 2] = ["CREATE", "UPDATE"];
const ALL: [&str; 3] = ["CREATE", "UPDATE", "DELETE"];

const NOT_EMPTYING: (&str, &str) = (
    "not-emptying-a-namespace",
    "request.operation != 'DELETE' || \
     request.userInfo.username != 'system:serviceaccount:kube-system:namespace-controller'",
);

/// The first minor version of Kubernetes that honours `matchConditions`.
pub const MATCH_CONDITIONS_SINCE: u32 = 28;

/// What of the webhooks follows the cluster. The manager keeps it current.
#[derive(Debug, Clone, PartialEq)]
pub struct Scope {
    /// The group and resource of each kind that propagates.
    pub resources: BTreeSet<(String, String)>,
    /// False until a manager has read the configuration. Copies of every kind are guarded meanwhile.
    pub knows_kinds: bool,
    /// Orphans, their missing parents, the ancestors of external roots, and the free names that policies favour.
    pub guarded_names: BTreeSet<String>,
    /// Whether some ClusterTenancyPolicy selects by labels, so that an ancestor's labels bear on its branch.
    pub guards_ancestors: bool,
    /// The excluded namespaces, on a server without `matchConditions`.
    pub excluded: Option<BTreeSet<String>>,
}

impl Scope {
    /// For before a manager has run.
    pub fn initial(settings: &Settings, minor_version: u32) -> Self {
        Self {
            resources: ["roles", "rolebindings"].map(|resource| (kind::RBAC.into(), resource.into())).into(),
            knows_kinds: false,
            guarded_names: BTreeSet::new(),
            guards_ancestors: false,
            excluded: (minor_version < MATCH_CONDITIONS_SINCE).then(|| settings.excluded.clone()),
        }
    }

    pub fn of(index: &Index, minor_version: u32) -> Self {
        let (forest, types) = (index.forest(), index.types());
        let mut scope = Self { knows_kinds: true, ..Self::initial(&forest.settings, minor_version) };
        scope
            .resources
            .extend(types.propagating().map(|found| (found.kind.group.clone(), found.kind.resource.clone())));
        let undiscovered = types.undiscovered().filter(|entry| names::is_dns_label(&entry.resource));
        scope.resources.extend(undiscovered.map(|entry| (entry.group.clone(), entry.resource.clone())));
        let mut guarded: Vec<&str> = forest.external_ancestors().map(|(ancestor, _)| ancestor).collect();
        for name in forest.names() {
            guarded.extend(forest.orphans_of(name).into_iter().flat_map(|orphan| [&**name, &**orphan]));
        }
        let favoured = index.tenancy().favoured_names();
        guarded.extend(
            favoured
                .iter()
                .map(String::as_str)
                .filter(|name| forest.settings.manages(name) && !forest.is_active(name)),
        );
        scope.guards_ancestors = index.tenancy().selects_by_labels();
        scope.guarded_names =
            guarded.into_iter().filter(|name| names::is_dns_label(name)).map(String::from).collect();
        scope
    }

    /// The fields of the webhook called `name` that this scope decides.
    fn fields(&self, name: &str) -> Value {
        let objects = |operations: &[&str]| {
            let rule = |(group, resource): &(String, String)| {
                rule(group, "*", &[resource], "Namespaced", operations)
            };
            json!({"rules": self.resources.iter().map(rule).collect::<Vec<_>>()})
        };
        let by_name = |operator: &str, names: &BTreeSet<String>| {
            let requirement = json!({"key": names::NAMESPACE_NAME, "operator": operator, "values": names});
            json!({"matchExpressions": [requirement]})
        };
        match (name, &self.excluded) {
            (COPIES, _) if !self.knows_kinds => {
                json!({"rules": [rule("*", "*", &["*"], "Namespaced", &ALL)]})
            }
            (COPIES, _) => objects(&ALL),
            (SOURCES | SELECTORS, _) => objects(&WRITES),
            (NAMESPACES, Some(excluded)) if excluded.is_empty() => {
                json!({"namespaceSelector": {"matchExpressions": []}})
            }
            (NAMESPACES, Some(excluded)) => json!({"namespaceSelector": by_name("NotIn", excluded)}),
            (ORPHANS, _) if self.guarded_names.is_empty() => json!({"rules": []}),
            (ORPHANS, _) => json!({
                "rules": namespace_rules(&WRITES),
                "objectSelector": by_name("In", &self.guarded_names),
            }),
            (ANCESTORS, _) if self.guards_ancestors => json!({"rules": namespace_rules(&["UPDATE"])}),
            (ANCESTORS, _) => json!({"rules": []}),
            _ => json!({}),
        }
    }

    /// Brings a validating configuration in line, and says whether that changed it.
    pub fn apply(&self, configuration: &mut Value) -> bool {
        let mut changed = false;
        for webhook in configuration.get_mut("webhooks").and_then(Value::as_array_mut).into_iter().flatten() {
            let Value::Object(fields) = self.fields(text(&webhook["name"])) else { continue };
            for (key, wanted) in fields {
                if !crate::satisfies(&webhook[&key], &wanted) {
                    webhook[key] = wanted;
                    changed = true;
                }
            }
        }
        changed
    }
}

/// The webhook called `name` in a configuration.
pub fn named<'a>(configuration: &'a Value, name: &str) -> Option<&'a Value> {
    items(&configuration["webhooks"]).iter().find(|webhook| webhook["name"] == name)
}

/// Whether a validating configuration refuses charges while no manager answers.
pub fn is_strict(configuration: &Value) -> bool {
    named(configuration, CHARGES).is_some_and(|webhook| webhook["failurePolicy"] == "Fail")
}

/// The fields that the manager keeps in the webhook called `name`, on any server.
pub fn kept_fields(name: &str) -> &'static [&'static str] {
    match name {
        COPIES | SOURCES | SELECTORS | ANCESTORS => &["rules"],
        ORPHANS => &["rules", "objectSelector"],
        _ => &[],
    }
}

/// Copies what our manager keeps, and a CA bundle whoever set it, from `live` into `wanted`.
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

fn rule(group: &str, version: &str, resources: &[&str], scope: &str, operations: &[&str]) -> Value {
    json!({
        "apiGroups": [group],
        "apiVersions": [version],
        "resources": resources,
        "scope": scope,
        "operations": operations,
    })
}

/// Labels and annotations can be changed through the two subresources as well.
fn namespace_rules(operations: &[&str]) -> [Value; 2] {
    [
        rule("", "v1", &["namespaces"], "Cluster", operations),
        rule("", "v1", &["namespaces/status", "namespaces/finalize"], "*", &["UPDATE"]),
    ]
}

/// No guard may keep the manager's own pods from starting.
fn outside_system_namespace() -> Value {
    json!({"key": names::NAMESPACE_NAME, "operator": "NotIn", "values": [names::SYSTEM_NAMESPACE]})
}

/// Declares that a webhook writes to the cluster, except in a dry run.
fn writing(mut webhook: Value) -> Value {
    webhook["sideEffects"] = json!("NoneOnDryRun");
    webhook
}

/// CEL: `object` has a label or annotation of ours that `other` lacks or has with another value.
fn gains_our_key(object: &str, other: &str, field: &str) -> String {
    let (new, old) = (format!("{object}.metadata.{field}"), format!("{other}.metadata.{field}"));
    format!(
        "({object} != null && has({new}) && {new}.exists(k, \
         (k.contains('hnc.x-k8s.io/') || k.startsWith('pleach.dev/')) && \
         ({other} == null || !has({old}) || !(k in {old}) || {old}[k] != {new}[k])))"
    )
}

fn namespace_condition() -> String {
    let pairs = [("object", "oldObject"), ("oldObject", "object")];
    let changes =
        ["labels", "annotations"].map(|field| pairs.map(|(a, b)| gains_our_key(a, b, field)).join(" || "));
    let has = |field: &str, key: &str| {
        format!("(has(oldObject.metadata.{field}) && '{key}' in oldObject.metadata.{field})")
    };
    let relabels = format!(
        "(oldObject != null && {} && (!has(object.metadata.labels) || object.metadata.labels != oldObject.metadata.labels))",
        has("labels", names::BOUND)
    );
    // The server works out every condition, even once another has ruled the manager's write out.
    format!(
        "request.userInfo.username != '{}' && (request.operation == 'DELETE' ? \
         (!has(oldObject.metadata.deletionTimestamp) && ({} || {} || {})) : ({relabels} || {}))",
        names::MANAGER_USER,
        has("labels", names::HAS_CHILDREN),
        has("labels", names::BOUND),
        has("annotations", names::SUBNAMESPACE_OF),
        changes.join(" || "),
    )
}

/// Where the webhooks are served, and what the server can select by.
#[derive(Debug, Clone)]
pub struct Webhooks {
    /// With no trailing slash. Without it, the Service.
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

    fn webhook(&self, name: &str, path: &str, conditions: &[(&str, &str)], mut rest: Value) -> Value {
        rest["name"] = json!(name);
        rest["admissionReviewVersions"] = json!(["v1"]);
        rest["sideEffects"] = json!("None");
        rest["clientConfig"] = match &self.url {
            Some(url) => json!({"url": format!("{url}{path}")}),
            None => json!({"service": {"name": SERVICE, "namespace": names::SYSTEM_NAMESPACE, "path": path}}),
        };
        if rest["failurePolicy"].is_null() {
            rest["failurePolicy"] = json!("Fail");
        }
        if self.has_conditions() {
            let others = format!("request.userInfo.username != '{}'", names::MANAGER_USER);
            let all = [("not-the-manager", others.as_str())].into_iter().chain(conditions.iter().copied());
            rest["matchConditions"] =
                all.map(|(name, cel)| json!({"name": name, "expression": cel})).collect();
        }
        rest
    }

    fn judged_by(&self, name: &str, subject: Subject, conditions: &[(&str, &str)], rest: Value) -> Value {
        let (path, _) =
            PATHS.iter().find(|(_, served)| *served == subject).expect("every subject has a path");
        self.webhook(name, path, conditions, rest)
    }

    fn configuration(&self, kind: &KindInfo, name: &str, webhooks: &[Value]) -> Value {
        let mut configuration =
            crate::manifest(&kind.api_version(), &kind.kind, name, json!({"webhooks": webhooks}));
        if self.cert_manager {
            let certificate = format!("{}/{}", names::SYSTEM_NAMESPACE, crate::workload::CERTIFICATE);
            configuration["metadata"]["annotations"] = json!({INJECT_CA: certificate});
        }
        configuration
    }

    /// It sees only generated ResourceQuotas, and so only requests in namespaces under a quota.
    fn charges(&self) -> Value {
        let rest = json!({
            "failurePolicy": if self.strict_quotas { "Fail" } else { "Ignore" },
            // Each charge that waits holds one of the five workers that quota admission has for the whole cluster.
            "timeoutSeconds": 2,
            "rules": [rule("", "v1", &["resourcequotas/status"], "Namespaced", &["UPDATE"])],
            "objectSelector": {"matchLabels": {names::QUOTA_LABEL: "true"}},
            "namespaceSelector": {"matchExpressions": [outside_system_namespace()]},
        });
        let mut webhook = writing(self.webhook(CHARGES, CHARGE_PATH, &[], rest));
        if self.has_conditions() {
            let cel = format!("request.userInfo.username == '{}'", names::API_SERVER_USER);
            webhook["matchConditions"] = json!([{"name": "is-a-charge", "expression": cel}]);
        }
        webhook
    }

    pub fn validating(&self, scope: &Scope) -> Value {
        let own = |name: &str, subject, kind: &KindInfo, operations: &[&str]| {
            let rules = [rule(&kind.group, &kind.version, &[&kind.resource], "*", operations)];
            let name = format!("{name}.{}", names::GROUP);
            self.judged_by(&name, subject, &[NOT_EMPTYING], json!({"rules": rules}))
        };
        let label = |key: &str, operator: &str| json!({"key": key, "operator": operator});
        let objects = |name: &str, copies: &str, parents: Option<&str>, conditions: &[(&str, &str)]| {
            let mut in_namespaces =
                vec![json!({"key": names::INCLUDED, "operator": "In", "values": ["true"]})];
            in_namespaces.extend(parents.map(|operator| label(names::HAS_CHILDREN, operator)));
            let rest = json!({
                "timeoutSeconds": 2,
                "namespaceSelector": {"matchExpressions": in_namespaces},
                "objectSelector": {"matchExpressions": [label(names::INHERITED_FROM, copies)]},
            });
            self.judged_by(name, Subject::Object, conditions, rest)
        };
        let annotated = "has(object.metadata.annotations) && \
                         object.metadata.annotations.exists(k, k.contains('.hnc.x-k8s.io/'))";
        let mut selectors =
            objects(SELECTORS, "DoesNotExist", Some("DoesNotExist"), &[("has-a-selector", annotated)]);
        if !self.has_conditions() {
            // It is then sent every object outside the trees. A bad selector in a leaf harms nothing.
            selectors["failurePolicy"] = json!("Ignore");
        }
        // The webhook for namespaces sees the labels of those that are bound.
        let unbound_parents = [label(names::HAS_CHILDREN, "Exists"), label(names::BOUND, "DoesNotExist")];
        let relabels = "!has(object.metadata.labels) || !has(oldObject.metadata.labels) || \
                        object.metadata.labels != oldObject.metadata.labels";
        let webhooks = [
            writing(own("hierarchyconfigurations", Subject::Hierarchy, &kind::HIERARCHIES, &ALL)),
            writing(own("subnamespaceanchors", Subject::Anchor, &kind::ANCHORS, &ALL)),
            own("hncconfigurations", Subject::Config, &kind::CONFIGS, &ALL),
            own("hrq", Subject::Quota, &kind::QUOTAS, &WRITES),
            writing(self.judged_by(
                NAMESPACES,
                Subject::Namespace,
                &[("concerns-the-tree", &namespace_condition())],
                json!({"rules": namespace_rules(&ALL)}),
            )),
            writing(self.judged_by(ORPHANS, Subject::Namespace, &[], json!({}))),
            writing(self.judged_by(
                ANCESTORS,
                Subject::Namespace,
                &[("changes-labels", relabels)],
                json!({"objectSelector": {"matchExpressions": unbound_parents}}),
            )),
            objects(COPIES, "Exists", None, &[NOT_EMPTYING]),
            objects(SOURCES, "DoesNotExist", Some("Exists"), &[]),
            selectors,
            self.charges(),
        ];
        let webhooks = [&webhooks[..], &self.guarding_tenancy()].concat();
        let mut configuration = self.configuration(&kind::VALIDATING_WEBHOOKS, VALIDATING, &webhooks);
        scope.apply(&mut configuration);
        configuration
    }

    pub fn mutating(&self) -> Value {
        let webhook = |name: &str, operations: &[&str], included: &str| {
            let rest = json!({
                "failurePolicy": "Ignore",
                "timeoutSeconds": 3,
                "rules": [rule("", "v1", &["namespaces"], "Cluster", operations)],
                "objectSelector": {"matchExpressions": [{"key": names::INCLUDED, "operator": included}]},
            });
            self.webhook(name, MUTATE_PATH, &[], rest)
        };
        // In the other order, both would see a new namespace.
        let webhooks = [
            webhook("restored.namespacelabel.hnc.x-k8s.io", &["CREATE"], "Exists"),
            webhook("namespacelabel.hnc.x-k8s.io", &WRITES, "DoesNotExist"),
        ];
        let asked = rule(
            &kind::REVIEWS.group,
            &kind::REVIEWS.version,
            &[&kind::REVIEWS.resource],
            "Cluster",
            &["CREATE"],
        );
        let amending = |name: &str, kind: &KindInfo, operations: &[&str], conditions: &[(&str, &str)]| {
            let rules = [rule(&kind.group, &kind.version, &[&kind.resource], "Namespaced", operations)];
            self.judged_by(name, Subject::Defaults, conditions, json!({"rules": rules}))
        };
        let needs_amending = format!(
            "request.operation == 'CREATE' ? has(object.spec) && has(object.spec.labels) : \
             !has(object.metadata.finalizers) || !('{}' in object.metadata.finalizers)",
            names::ANCHOR_FINALIZER
        );
        let others = [
            self.webhook("treereviews.pleach.dev", REVIEW_PATH, &[], json!({"rules": [asked]})),
            amending(
                "metadata.subnamespaceanchors.hnc.x-k8s.io",
                &kind::ANCHORS,
                &WRITES,
                &[("has-labels-or-lacks-the-finalizer", &needs_amending)],
            ),
            amending("borrowed.hrq.hnc.x-k8s.io", &kind::QUOTAS, &WRITES, &[]),
        ];
        self.configuration(
            &kind::MUTATING_WEBHOOKS,
            MUTATING,
            &[&webhooks[..], &self.applying_tenancy(), &others].concat(),
        )
    }

    /// Both configurations, in the order to apply them.
    pub fn both(&self, scope: &Scope) -> [Value; 2] {
        [self.mutating(), self.validating(scope)]
    }
}
