//! The targets for pods and their templates, and the parts of a pod that several rules read.

use serde_json::Value;

use super::target::{CREATES, Requests, Target, UPDATES, WRITES};
use crate::json::items;
use crate::request::Request;

pub const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];
/// The containers of the pod spec `o`, in the order of [`CONTAINER_LISTS`].
pub const CONTAINERS_IN_CEL: &str =
    "(o.?initContainers.orValue([]) + o.?containers.orValue([]) + o.?ephemeralContainers.orValue([]))";

/// The requests that bring new containers.
pub const NEW_CONTAINERS: &[Requests] =
    &[("", &["pods"], CREATES), ("", &["pods/ephemeralcontainers"], UPDATES)];

pub const PODS: Target = Target {
    defaulted: NEW_CONTAINERS,
    is_exempt: |request| !request.old_object.is_null() && !request.changes_spec(),
    exempt_in_cel: "oldObject != null && object.spec == oldObject.spec",
    states_in_cel: "variables.objects.map(o, o.spec)",
    ..Target::guardrail("pods", &[("", &["pods", "pods/ephemeralcontainers"], WRITES)])
};

/// A workload whose pods will be refused is itself accepted, so its author gets a warning. It leaves out
/// what the pods' defaults will mend.
pub const TEMPLATES: Target = Target {
    defaulted: &[("apps", &["daemonsets"], WRITES)],
    only_warns: true,
    // Nobody would see a controller's warning, and an owner's earlier revisions make no pods.
    is_exempt: |request| {
        !items(&request.object["metadata"]["ownerReferences"]).is_empty() && is_revision(request)
    },
    exempt_in_cel: "has(object.metadata.ownerReferences) && request.resource.resource in ['replicasets', \
     'jobs']",
    states_in_cel: "variables.objects.map(o, \
     o.spec.?jobTemplate.spec.orValue(o.spec).?template.spec.orValue({}))",
    ..Target::guardrail(
        "templates",
        &[
            ("apps", &["deployments", "statefulsets", "daemonsets", "replicasets"], WRITES),
            ("batch", &["jobs", "cronjobs"], WRITES),
            ("", &["replicationcontrollers"], WRITES),
        ],
    )
};

fn is_revision(request: &Request) -> bool {
    request.is_on("apps", "replicasets") || request.is_on("batch", "jobs")
}

/// Returns the spec of a pod, or of a workload's pod template.
pub fn spec_of(object: &Value) -> &Value {
    let in_template = ["/spec/jobTemplate/spec/template/spec", "/spec/template/spec"];
    in_template.iter().find_map(|path| object.pointer(path)).unwrap_or(&object["spec"])
}

/// Returns the specs of the pods and the pod templates among stored objects, each with its object.
pub fn specs_among(objects: &[Request]) -> impl Iterator<Item = (&Request, &Value)> {
    let has_spec = |request: &&Request| PODS.judges(request) || TEMPLATES.judges(request);
    objects.iter().filter(has_spec).map(|request| (request, spec_of(&request.object)))
}

pub fn containers(spec: &Value) -> impl Iterator<Item = &Value> {
    CONTAINER_LISTS.into_iter().flat_map(|list| items(&spec[list]))
}

/// Returns the list and position of each container that `old` lacks. For a new pod, `old` is null.
pub fn new_containers(pod: &Value, old: &Value) -> Vec<(&'static str, usize)> {
    let is_new = |list: &str, container: &Value| {
        items(&old["spec"][list]).iter().all(|other| other["name"] != container["name"])
    };
    let of_list = |list| {
        items(&pod["spec"][list])
            .iter()
            .enumerate()
            .filter(move |(_, container)| container.is_object() && is_new(list, container))
            .map(move |(at, _)| (list, at))
    };
    CONTAINER_LISTS.into_iter().flat_map(of_list).collect()
}

/// Returns a pod with this spec, and a Deployment with it as its template, for a rule's examples.
pub fn examples_with(spec: &Value) -> [Value; 2] {
    [
        serde_json::json!({"apiVersion": "v1", "kind": "Pod", "spec": spec}),
        serde_json::json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "spec": {"template": {"spec": spec}},
        }),
    ]
}
