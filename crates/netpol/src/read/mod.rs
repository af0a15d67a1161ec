//! Builds a [`Network`] from objects. A policy that an API server would reject is an error, never a guess.

mod cluster_wide;
mod fields;
mod mistakes;
mod namespaced;
mod tree;
mod workloads;

use std::collections::BTreeMap;
use std::sync::Arc;

use pleach_core::settings::Settings;
use pleach_core::tenancy::spec::Spec;
use pleach_core::{Labels, kind, names};
use pleach_manifest::{Object, Origin, Problem};
use serde_json::{Value, json};

use self::fields::Reader;
pub use self::mistakes::is_foreign_policy;
use self::workloads::ParsedWorkload;
use crate::Network;
use crate::addresses::Addresses;
use crate::network::Node;
use crate::policy::{Kind, Policy};

#[derive(Clone)]
pub struct Options {
    /// The namespace of objects that do not specify one.
    pub default_namespace: String,
    /// Whether to apply netpol-analyzer's simplifications, and like it tolerate what a server would reject.
    pub simplified: bool,
    /// The range of pod addresses. If it is empty, pods are assumed to have private addresses.
    pub pod_range: Addresses,
    /// The manager's settings, used when the files define a hierarchy.
    pub settings: Arc<Settings>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            default_namespace: "default".into(),
            simplified: false,
            pod_range: Addresses::default(),
            settings: Arc::default(),
        }
    }
}

#[derive(Clone)]
enum Content {
    /// A Namespace or one of HNC's kinds.
    Tree(Value),
    Node(Node),
    Workload(ParsedWorkload),
    /// A policy, with the metadata that controls its propagation.
    Policy(Policy, Value),
}

/// What one object contributes to a network.
#[derive(Clone)]
pub struct Item {
    /// The object's kind, namespace and name.
    identity: (String, String, String),
    origin: Origin,
    content: Option<Content>,
    warnings: Vec<Problem>,
    is_base: bool,
    /// Whether the object is a policy that specifies no namespace.
    lacks_namespace: bool,
}

impl Item {
    /// Marks this item as expected to be overridden, so that a later item of the same name causes no warning.
    pub fn may_be_replaced(&mut self) {
        self.is_base = true;
    }
}

fn content(
    reader: &Reader,
    object: &Object,
    warnings: &mut Vec<Problem>,
) -> Result<Option<Content>, Problem> {
    let root = object.root();
    let kind = object.kind();
    let api_version = object.api_version();
    let group = kind::group_version(api_version).0;
    if root.is_repeated("kind") {
        return Err(root
            .get("kind")
            .problem("it is given twice, so one object would be lost; put a line of --- between them"));
    }
    if is_foreign_policy(group, kind) {
        warnings.push(root.problem("a plugin's own policies are not modelled, so the answers leave it out"));
        return Ok(None);
    }
    if let Some(known) = Kind::ALL.into_iter().find(|known| known.as_str() == kind) {
        if api_version != known.api_version() && (known, api_version) != (Kind::Network, "extensions/v1beta1")
        {
            return Err(root.get("apiVersion").problem(format!("write {}", known.api_version())));
        }
        let (policy, metadata) = reader.policy(&root, known)?;
        return Ok(Some(Content::Policy(policy, metadata)));
    }
    let is_core = group.is_empty();
    mistakes::refuse(object)?;
    Ok(match kind {
        "" => {
            let message = "this document has no kind, and is passed over".into();
            warnings.push(Problem { origin: root.origin(), message });
            None
        }
        "Namespace" if is_core => Some(Content::Tree(reader.tree_object(&root, false)?)),
        _ if kind::policy_kinds().iter().any(|known| known.kind == kind && known.group == group) => {
            let namespaced = kind == kind::POLICIES.kind;
            Spec::parse(&object.value["spec"], !namespaced)
                .map_err(|errors| root.problem(errors.to_string()))?;
            Some(Content::Tree(json!({
                "kind": kind,
                "metadata": reader.metadata(&root, namespaced)?,
                "spec": object.value["spec"],
            })))
        }
        "Node" if is_core => {
            let addresses = workloads::addresses_in(&object.value["status"]["addresses"], "address");
            Some(Content::Node(Node {
                labels: reader.labels(&root.get("metadata").get("labels"))?,
                addresses,
            }))
        }
        _ if group == names::GROUP && kind::tree_kinds().iter().any(|known| known.kind == kind) => {
            Some(Content::Tree(reader.tree_object(&root, kind != kind::CONFIGS.kind)?))
        }
        _ => reader.workload(&root, kind, group)?.map(Content::Workload),
    })
}

pub fn reduce(object: &Object, options: &Options) -> Result<Item, Problem> {
    let origin = object.root().origin();
    let mut warnings = Vec::new();
    // Objects from a cluster are read leniently, because they may have been stored under older rules.
    let reader = Reader { options, strict: !options.simplified && origin.file.is_some() };
    let content = content(&reader, object, &mut warnings)?;
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (namespace, name) = match &content {
        Some(Content::Tree(tree)) => (text(&tree["metadata"]["namespace"]), text(&tree["metadata"]["name"])),
        Some(Content::Workload(found)) => (found.workload.namespace.clone(), found.workload.name.clone()),
        Some(Content::Policy(policy, _)) => (policy.namespace.clone(), policy.name.clone()),
        Some(Content::Node(_)) | None => (String::new(), text(&object.value["metadata"]["name"])),
    };
    let lacks_namespace =
        object.kind() == Kind::Network.as_str() && object.value["metadata"]["namespace"].is_null();
    if content.is_some() {
        let message =
            || format!("{}: a key is given again, and as in kubectl only the last counts", object.title());
        warnings
            .extend(object.repeated_keys().into_iter().map(|origin| Problem { origin, message: message() }));
    }
    Ok(Item {
        identity: (object.kind().into(), namespace, name),
        origin,
        content,
        warnings,
        is_base: false,
        lacks_namespace,
    })
}

/// Builds the network. A later item replaces an earlier one of the same name, as if they were applied in
/// order.
pub fn assemble(items: Vec<Item>, options: &Options, warnings: &mut Vec<Problem>) -> Network {
    let without_namespace = items.iter().find(|item| item.lacks_namespace).map(|item| item.origin.clone());
    let has_files = items.iter().any(|item| item.origin.file.is_some());
    let mut latest = BTreeMap::new();
    for Item { identity, origin, content, warnings: own, is_base, .. } in items {
        warnings.extend(own);
        let Some(content) = content else { continue };
        let title = format!("{} {}", identity.0, identity.2);
        let earlier = latest.insert(identity, ((!is_base).then(|| origin.clone()), content));
        if let Some((Some(earlier), _)) = earlier {
            warnings.push(Problem {
                origin,
                message: format!("{title} takes the place of the one at {earlier}"),
            });
        }
    }
    let mut network = Network::default();
    let mut tree = Vec::new();
    let mut found = Vec::new();
    let mut policies = Vec::new();
    for ((_, namespace, _), (_, content)) in latest {
        if !namespace.is_empty() {
            network.namespaces.entry(namespace).or_default();
        }
        match content {
            Content::Tree(object) => tree.push(object),
            Content::Node(node) => network.nodes.push(node),
            Content::Workload(workload) => found.push(workload),
            Content::Policy(policy, metadata) => policies.push((policy, metadata)),
        }
    }
    for object in tree.iter().filter(|object| object["kind"] == "Namespace") {
        let labels: Labels = pleach_core::model::string_map(&object["metadata"]["labels"]);
        network.namespaces.insert(pleach_core::model::text(&object["metadata"]["name"]).into(), labels);
    }
    for (name, labels) in &mut network.namespaces {
        labels.insert(names::NAMESPACE_NAME.into(), name.clone());
    }
    network.policies = match has_files && !options.simplified {
        true => tree::propagate(&mut network.namespaces, &tree, policies, &options.settings, warnings),
        false => policies.into_iter().map(|(policy, _)| policy).collect(),
    };
    network.policies.sort_by_cached_key(|policy| {
        (policy.spec.tier, policy.namespace.clone(), policy.spec.priority, policy.name.clone())
    });
    network.workloads = workloads::gather(found, options.simplified);
    let is_idle =
        !network.workloads.is_empty() && network.workloads_in(&options.default_namespace).is_empty();
    if let Some(origin) = without_namespace.filter(|_| is_idle) {
        let home = &options.default_namespace;
        let message =
            format!("this policy names no namespace, and {home} has no workloads; give --default-namespace");
        warnings.push(Problem { origin, message });
    }
    network.simplified = options.simplified;
    network.assumes_pod_range = options.pod_range.is_empty();
    let seen = network
        .workloads
        .iter()
        .filter(|workload| !workload.host_network)
        .flat_map(|workload| workload.addresses.runs());
    let assumed = &Addresses::private() | &seen.copied().collect();
    network.set_pod_range(if network.assumes_pod_range { assumed } else { options.pod_range.clone() });
    network
}

/// Validates an object of another kind whose `spec` has the schema of a NetworkPolicy's.
pub fn check_spec(root: &pleach_manifest::Field) -> Result<(), Problem> {
    namespaced::spec(&Reader { options: &Options::default(), strict: true }, root).map(drop)
}

/// Reads a NetworkPolicy that an API server has already accepted.
pub(crate) fn stored_policy(object: &Object) -> Result<Policy, Problem> {
    Reader { options: &Options::default(), strict: false }
        .policy(&object.root(), Kind::Network)
        .map(|(policy, _)| policy)
}

/// Builds the network of some manifests, using the default options and discarding warnings.
pub fn from_text(text: &str) -> Result<Network, Problem> {
    let options = Options::default();
    let items = pleach_manifest::parse("(text)", text, |object| reduce(&object, &options));
    let items = items.into_iter().map(Result::flatten).collect::<Result<_, _>>()?;
    Ok(assemble(items, &options, &mut Vec::new()))
}

impl Reader<'_> {
    fn tree_object(&self, root: &pleach_manifest::Field, namespaced: bool) -> Result<Value, Problem> {
        let (spec, name): (&[&str], _) = match root.value["kind"].as_str() {
            Some("HierarchyConfiguration") => {
                (&["parent", "allowCascadingDeletion", "labels", "annotations"], Some(names::HIERARCHY))
            }
            Some("SubnamespaceAnchor") => (&["labels", "annotations"], None),
            Some("HNCConfiguration") => (&["resources"], Some(names::CONFIG)),
            _ => (&["finalizers"], None),
        };
        if self.strict {
            fields::only(root, &["apiVersion", "kind", "metadata", "spec", "status"])?;
            fields::only(&root.get("spec"), spec)
                .and(fields::only(&root.get("metadata"), &fields::METADATA))?;
            name.map(|name| fields::choice(&root.get("metadata").get("name"), &[(name, ())])).transpose()?;
            fields::rendered(&root.get("spec").get("parent"))?;
            for resource in root.get("spec").get("resources").items()? {
                fields::only(&resource, &["group", "resource", "mode"])?;
            }
        }
        let mut metadata = self.metadata(root, namespaced)?;
        metadata["deletionTimestamp"] = root.value["metadata"]["deletionTimestamp"].clone();
        Ok(json!({"kind": root.value["kind"], "metadata": metadata, "spec": root.value["spec"]}))
    }
}
