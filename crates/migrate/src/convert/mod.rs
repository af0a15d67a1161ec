//! What must change beside `apiVersion` for an object to mean what it did.

mod autoscaler;
mod crd;
pub mod hnc;
mod ingress;
mod others;
pub mod psp;
mod workloads;

use pleach_core::kind::group_version;
use pleach_manifest::revise::Place;
use serde_json::Value;

use crate::Defaults;

/// The error says what a person must do.
pub type Outcome = Result<(), String>;

pub struct Conversion<'a> {
    pub from: &'a str,
    pub to: &'a str,
    pub kind: &'a str,
    pub defaults: Defaults,
    /// It is a patch to another object, so a default written into it would override that object's own value.
    pub is_partial: bool,
    pub notes: Vec<String>,
}

/// `spec.strategy`.
fn field_name(pointer: &str) -> String {
    pointer.trim_start_matches('/').replace('/', ".")
}

impl Conversion<'_> {
    fn version(&self) -> &str {
        group_version(self.from).1
    }

    /// For a field that the new version requires.
    fn require(&self, object: &mut Place, pointer: &str, old: Value, before: &'static str) {
        if !object.has(pointer) && !self.is_partial {
            object.set_before(pointer, old, before);
        }
    }

    /// For a field whose default is now `new`.
    fn keep(&mut self, object: &mut Place, pointer: &str, [old, new]: [Value; 2], before: &'static str) {
        match self.defaults {
            _ if object.has(pointer) || self.is_partial => {}
            Defaults::Old => object.set_before(pointer, old, before),
            Defaults::New => self.notes.push(
                format!("{} was {old} by default, and is now {new}", field_name(pointer)).replace('"', ""),
            ),
            Defaults::Stored => {}
        }
    }

    pub fn run(&mut self, object: &mut Place) -> Outcome {
        match self.kind {
            "Deployment" | "DaemonSet" | "ReplicaSet" | "StatefulSet" => workloads::convert(self, object),
            "Ingress" if self.to.ends_with("/v1") => ingress::convert(object),
            "CustomResourceDefinition" => crd::convert(self, object),
            "HorizontalPodAutoscaler" if self.version() == "v2beta1" => autoscaler::convert(self, object),
            _ => others::convert(self, object),
        }
    }
}

/// The fields that a conversion moves, which a JSON patch may name.
pub fn moved_fields(kind: &str) -> &'static [&'static str] {
    match kind {
        "Ingress" => &["serviceName", "servicePort", "spec/backend"],
        "CustomResourceDefinition" => &[
            "spec/validation",
            "spec/subresources",
            "spec/additionalPrinterColumns",
            "webhookClientConfig",
            "JSONPath",
        ],
        "HorizontalPodAutoscaler" => &["metricName", "metricSelector", "targetAverage", "targetValue"],
        "PriorityLevelConfiguration" => &["assuredConcurrencyShares"],
        "EndpointSlice" => &["topology"],
        _ => &[],
    }
}
