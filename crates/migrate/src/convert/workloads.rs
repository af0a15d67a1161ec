//! Converts Deployments, DaemonSets, ReplicaSets and StatefulSets to `apps/v1`.

use pleach_core::model::items;
use pleach_manifest::revise::Place;
use serde_json::json;

use super::{Conversion, Outcome};

pub fn convert(to: &mut Conversion, object: &mut Place) -> Outcome {
    let is_extension = to.from.starts_with("extensions/");
    if to.version() != "v1beta1" {
        return Ok(());
    }
    let labels = object.get("/spec/template/metadata/labels").clone();
    let containers = items(object.get("/spec/template/spec/containers"));
    let has_labels = labels.as_object().is_some_and(|labels| !labels.is_empty());
    if !to.is_partial && containers.iter().all(|container| container["image"].is_null()) {
        to.notes.push("it has no image, so it is taken to be a patch, and gets no defaults".into());
        to.is_partial = true;
    } else if !to.is_partial && !has_labels && !object.has("/spec/selector") {
        to.notes.push(
            "its pods have no labels, so it gets no selector; whatever adds them must add that too".into(),
        );
    }
    if object.has("/spec/rollbackTo") {
        to.notes.push("spec.rollbackTo is dropped; use `kubectl rollout undo`".into());
    }
    object.remove("/spec/rollbackTo");
    object.remove("/spec/templateGeneration");
    if has_labels {
        to.require(object, "/spec/selector", json!({"matchLabels": labels}), "template");
        if *object.get("/metadata/labels") == json!({}) && !to.is_partial {
            object.remove("/metadata/labels");
        }
        to.keep(object, "/metadata/labels", [labels, json!("empty")], "");
    }
    match to.kind {
        "Deployment" => {
            let rolls = is_extension && object.get("/spec/strategy/type") != "Recreate";
            for key in ["maxSurge", "maxUnavailable"].into_iter().filter(|_| rolls) {
                to.keep(
                    object,
                    &format!("/spec/strategy/rollingUpdate/{key}"),
                    [json!(1), json!("25%")],
                    "template",
                );
            }
            to.keep(
                object,
                "/spec/revisionHistoryLimit",
                [json!(if is_extension { i32::MAX } else { 2 }), json!(10)],
                "template",
            );
            if is_extension {
                to.keep(object, "/spec/progressDeadlineSeconds", [json!(i32::MAX), json!(600)], "template");
            }
        }
        "DaemonSet" | "StatefulSet" => to.keep(
            object,
            "/spec/updateStrategy/type",
            [json!("OnDelete"), json!("RollingUpdate")],
            "template",
        ),
        _ => {}
    }
    Ok(())
}
