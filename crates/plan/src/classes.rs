//! The cluster's default classes, which the API server fills in before it calls any webhook.

use pleach_core::admit::Request;
use pleach_core::kind::KindInfo;
use pleach_core::model::merge;
use serde_json::{Value, json};

use crate::Store;

/// A kind of class, the resource that names one, its field, and the annotation that names one too.
const DEFAULTED: [[&str; 4]; 3] = [
    ["StorageClass", "persistentvolumeclaims", "storageClassName", "volume.beta.kubernetes.io/storage-class"],
    ["IngressClass", "ingresses", "ingressClassName", "kubernetes.io/ingress.class"],
    ["PriorityClass", "pods", "priorityClassName", ""],
];

pub fn is_class(kind: &KindInfo) -> bool {
    kind.group.ends_with(".k8s.io") && DEFAULTED.iter().any(|[name, ..]| *name == kind.kind)
}

pub(crate) fn fill_in_default(store: &Store, request: &mut Request) {
    let Some([class, _, field, annotation]) =
        DEFAULTED.iter().find(|row| row[1] == request.resource.resource)
    else {
        return;
    };
    let object = &mut request.object;
    let mark = format!("{}.kubernetes.io/is-default-class", class.to_lowercase());
    let is_default =
        |found: &&Value| found["globalDefault"] == true || found["metadata"]["annotations"][&mark] == "true";
    let kinds = store.kinds().filter(|kind| is_class(kind) && kind.kind == *class);
    if object["spec"][field].is_null()
        && object["metadata"]["annotations"][annotation].is_null()
        && let Some(default) = kinds.flat_map(|kind| store.all(kind)).map(|(_, found)| found).find(is_default)
    {
        request.authored = object["spec"].as_object().map(|given| given.keys().cloned().collect());
        merge(object, &json!({"spec": {*field: default["metadata"]["name"]}}));
    }
}
