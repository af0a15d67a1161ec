//! `pleach import karydia`: the policies that come nearest to a Karydia installation.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, ensure};
use pleach_core::model::{items, text};
use pleach_core::tenancy::spec::Spec;
use pleach_core::{kind, names};
use serde_json::{Value, json};

use crate::cluster::objects::name;

const GROUP: &str = "karydia.gardener.cloud";
/// Each field of the configuration, with the annotation that overrides it.
const FIELDS: [(&str, &str); 4] = [
    ("networkPolicies", "networkPolicy"),
    ("automountServiceAccountToken", "automountServiceAccountToken"),
    ("seccompProfile", "seccompProfile"),
    ("podSecurityContext", "podSecurityContext"),
];

pub struct Options {
    /// The name of the KarydiaConfig that Karydia reads.
    pub config: String,
    /// Karydia's flag of the same name.
    pub default_network_policy_excludes: Vec<String>,
}

pub struct Imported {
    pub policies: Vec<Value>,
    /// A sentence for each way in which the policies behave differently from Karydia.
    pub differences: BTreeSet<String>,
}

struct Importer<'a> {
    objects: &'a [Value],
    differences: BTreeSet<String>,
}

impl Importer<'_> {
    fn differs(&mut self, how: impl Into<String>) {
        self.differences.insert(how.into());
    }

    /// Templates add up, so their rules go into one boundary.
    fn network(&mut self, selected: &str) -> Value {
        let mut rules = [None::<Vec<Value>>, None];
        for wanted in selected.split(';').map(str::trim).filter(|template| !template.is_empty()) {
            let Some(template) = self
                .objects
                .iter()
                .find(|object| object["kind"] == "KarydiaNetworkPolicy" && name(object) == wanted)
            else {
                self.differs(format!(
                    "The template {wanted} is absent. As in Karydia it gives no policy; \
                    add it if that is a slip."
                ));
                continue;
            };
            let mut spec = template["spec"].clone();
            self.modernise(&mut spec);
            if spec["podSelector"]
                .as_object()
                .into_iter()
                .flatten()
                .any(|(_, term)| !term.is_null() && *term != json!({}) && *term != json!([]))
            {
                self.differs(format!(
                    "The template {wanted} selects only some pods, and a boundary holds \
                    for all. It is left out; let it be inherited."
                ));
                continue;
            }
            for (all, (field, name)) in rules.iter_mut().zip([("ingress", "Ingress"), ("egress", "Egress")]) {
                let types = items(&spec["policyTypes"]);
                if types.iter().any(|policy_type| policy_type == name)
                    || (types.is_empty() && (field == "ingress" || !items(&spec[field]).is_empty()))
                {
                    let all = all.get_or_insert_default();
                    all.extend(Vec::from_iter(
                        items(&spec[field]).iter().filter(|rule| !all.contains(rule)).cloned(),
                    ));
                }
            }
        }
        if rules == [None, None] {
            return Value::Null;
        }
        let [from, to] = rules.map(|rules| json!(rules.unwrap_or_else(|| vec![json!({})])));
        self.differs("A boundary always lets a namespace reach itself and DNS.");
        self.differs(
            "widening is Allow, as Karydia's policies were only defaults. Set Deny to make them hold.",
        );
        self.differs(
            "Karydia's own NetworkPolicies stay, and add to the boundary. Delete them once it is in place.",
        );
        if from.to_string().contains("kube-dns") {
            self.differs(
                "The templates admit any pod that labels itself k8s-app=kube-dns. \
                examples/karydia has levels without that hole.",
            );
        }
        json!({
            "isolate": "EachNamespace",
            "internet": "Deny",
            "widening": "Allow",
            "allowFrom": from,
            "allowTo": to,
        })
    }

    fn modernise(&mut self, value: &mut Value) {
        match value {
            Value::String(range) => {
                if let Some(meant) = pleach_core::net::addresses::Cidr::parse(range)
                    .map(|cidr| cidr.network().to_string())
                    .filter(|meant| meant != range)
                {
                    self.differs(format!("{range} is written as {meant}, which is what it means."));
                    *range = meant;
                }
            }
            Value::Array(all) => {
                for item in all {
                    self.modernise(item);
                }
            }
            Value::Object(all) => {
                // Karydia put that label on kube-system alone, and servers put theirs on every namespace.
                let own = format!("{GROUP}/name");
                let before = all.clone();
                if all.get("key").is_some_and(|key| *key == own) {
                    let among =
                        all.get("operator").is_some_and(|operator| operator == "Exists" || operator == "In");
                    all.insert("key".into(), json!(names::NAMESPACE_NAME));
                    all.insert("operator".into(), json!(if among { "In" } else { "NotIn" }));
                    all.entry("values")
                        .and_modify(|values| {
                            *values = json!(
                                [
                                    items(values),
                                    &[json!("kube-system")][..usize::from(items(values).is_empty())]
                                ]
                                .concat()
                            )
                        })
                        .or_insert(json!(["kube-system"]));
                }
                if let Some(name) = all.remove(&own) {
                    all.insert(names::NAMESPACE_NAME.into(), name);
                }
                if *all != before {
                    self.differs(format!(
                        "Namespaces are selected by {}, in place of {own}.",
                        names::NAMESPACE_NAME
                    ));
                }
                for field in all.values_mut() {
                    self.modernise(field);
                }
            }
            _ => {}
        }
    }

    fn workloads(&mut self, [tokens, seccomp, context]: [&str; 3]) -> Value {
        let mut workloads = Value::Null;
        match tokens {
            "change-default" => workloads["withholdTokens"] = json!("DefaultAccount"),
            "change-all" => workloads["withholdTokens"] = json!("AllAccounts"),
            "" | "no-change" => {}
            other => {
                self.differs(format!("automountServiceAccountToken {other:?} is unknown, and sets nothing."))
            }
        }
        match (seccomp, seccomp.strip_prefix("localhost/")) {
            (_, Some(path)) => {
                workloads["seccompProfile"] = json!({"type": "Localhost", "localhostProfile": path})
            }
            ("runtime/default" | "docker/default", _) => {
                workloads["seccompProfile"] = json!({"type": "RuntimeDefault"})
            }
            ("", _) => {}
            (other, _) => {
                self.differs(format!("seccompProfile {other:?} sets nothing, which leaves a pod unconfined."))
            }
        }
        match context {
            "nobody" => {
                workloads["runAsUser"] = json!(65534);
                workloads["runAsGroup"] = json!(65534);
                workloads["allowPrivilegeEscalation"] = json!(false);
            }
            "" | "none" => {}
            other => self.differs(format!("podSecurityContext {other:?} is unknown, and sets nothing.")),
        }
        for (key, how) in [
            ("withholdTokens", "Tokens are withheld from new pods, and service accounts are not changed."),
            (
                "seccompProfile",
                "The seccomp profile is set in the field, not the annotation, so it takes effect on 1.27 \
                 and later too.",
            ),
            (
                "runAsUser",
                "User and group are each set where absent, not only where both are. \
                 Init and ephemeral containers are covered.",
            ),
            (
                "runAsUser",
                "Nothing is required, as Karydia only checked for presence. `require` refuses other values.",
            ),
        ] {
            if !workloads[key].is_null() {
                self.differences.insert(how.into());
            }
        }
        if !workloads.is_null() {
            self.differences.insert("No label on a pod, such as app=karydia, exempts it.".into());
        }
        workloads
    }

    fn spec(&mut self, [network, rest @ ..]: [&str; 4]) -> Value {
        let parts = [("network", self.network(network)), ("workloads", self.workloads(rest))];
        parts.into_iter().filter(|(_, part)| !part.is_null()).collect()
    }
}

/// Validates one of Karydia's objects, because a misspelt field would otherwise look like one that is off.
pub fn check(object: &pleach_manifest::Object) -> Result<(), pleach_manifest::Problem> {
    let root = object.root();
    let spec = root.get("spec");
    match object.kind() {
        "KarydiaConfig" => spec.keys()?.into_iter().try_for_each(|key| match key {
            "enforcement" if spec.value[key].is_boolean() || spec.value[key].is_null() => Ok(()),
            "enforcement" => Err(spec.get(key).problem("write true or false, without quotes")),
            _ if FIELDS.iter().any(|(field, _)| *field == key) => spec.get(key).text().map(drop),
            _ => Err(spec
                .get(key)
                .problem(format!("there is no such field; use {}", FIELDS.map(|field| field.0).join(", ")))),
        }),
        "KarydiaNetworkPolicy" => pleach_netpol::read::check_spec(&root),
        _ => Ok(()),
    }
}

/// Returns the kinds that [`convert`] reads.
pub fn kinds() -> [kind::Kind; 3] {
    [
        kind::NAMESPACES.clone(),
        kind::kind(GROUP, "v1alpha1", "karydiaconfigs", "KarydiaConfig"),
        kind::kind(GROUP, "v1alpha1", "karydianetworkpolicies", "KarydiaNetworkPolicy"),
    ]
}

pub fn convert(objects: &[Value], options: &Options) -> Result<Imported> {
    let config =
        objects.iter().rfind(|object| object["kind"] == "KarydiaConfig" && name(object) == options.config);
    let config = &config.with_context(|| {
        format!("there is no KarydiaConfig {:?}; add it, or name another with --config", options.config)
    })?["spec"];
    let mut importer = Importer { objects, differences: BTreeSet::new() };
    let usual = FIELDS.map(|(field, _)| text(&config[field]));

    // A lower policy cannot loosen, so a namespace that differs is taken out of the usual one.
    let mut own = BTreeMap::<_, Vec<&str>>::new();
    let unmanaged = pleach_core::settings::Settings::default().excluded;
    let declared = objects
        .iter()
        .filter(|object| object["kind"] == "Namespace")
        .map(|object| (name(object), &object["metadata"]));
    let excluded = options
        .default_network_policy_excludes
        .iter()
        .filter(|excluded| !excluded.is_empty())
        .map(|excluded| (excluded.as_str(), &Value::Null));
    for (namespace, metadata) in BTreeMap::from_iter(excluded.chain(declared))
        .into_iter()
        .filter(|(namespace, _)| !unmanaged.contains(*namespace))
    {
        let overriding = |at: usize| {
            metadata["annotations"][format!("{GROUP}/{}", FIELDS[at].1)]
                .as_str()
                .filter(|_| config["enforcement"] != true)
        };
        let mut values: [&str; 4] = std::array::from_fn(|at| overriding(at).unwrap_or(usual[at]));
        let labels = &metadata["labels"];
        if labels[format!("{GROUP}/excludeFromKarydia")] == "true"
            || labels["origin"] == "gardener"
            || labels["shoot.gardener.cloud/no-cleanup"] == "true"
        {
            values[1..].fill("");
        }
        if options.default_network_policy_excludes.iter().any(|excluded| excluded == namespace) {
            values[0] = "";
        }
        if values != usual {
            own.entry(values).or_default().push(namespace);
        }
    }

    let by_name = |operator: &str, names: &[&str]| {
        json!({
            "matchExpressions": [{"key": names::NAMESPACE_NAME, "operator": operator, "values": names}],
        })
    };
    let apart = Vec::from_iter(own.values().flatten().copied());
    let first = ("karydia".to_owned(), usual, (!apart.is_empty()).then(|| by_name("NotIn", &apart)));
    let others = own.iter().map(|(values, namespaces)| {
        (format!("karydia-{}", namespaces[0]), *values, Some(by_name("In", namespaces)))
    });
    let mut policies = Vec::new();
    for (name, values, selector) in [first].into_iter().chain(others) {
        let mut spec = importer.spec(values);
        if spec != json!({}) {
            if let Some(selector) = selector {
                spec["namespaceSelector"] = selector;
            }
            Spec::parse(&spec, true).map_err(|errors| {
                anyhow!("the policy {name} would be refused; correct Karydia's settings: {errors}")
            })?;
            let kind = &kind::CLUSTER_POLICIES;
            policies.push(json!({
                "apiVersion": kind.api_version(),
                "kind": kind.kind,
                "metadata": {"name": name},
                "spec": spec,
            }));
        }
    }
    ensure!(
        !policies.is_empty(),
        "Karydia's settings are all off, or name only absent templates; add its KarydiaNetworkPolicies"
    );
    importer
        .differs("Karydia's annotations are read once, now. A policy also binds all below what it selects.");
    let excluded = Vec::from_iter(unmanaged.iter().map(|namespace| namespace.to_string())).join(", ");
    importer.differs(format!("No policy binds what the manager excludes, by default {excluded}."));
    Ok(Imported { policies, differences: importer.differences })
}
