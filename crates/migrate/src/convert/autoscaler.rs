//! Converts HorizontalPodAutoscalers from `v2beta1`.

use pleach_manifest::revise::{Cursor, escaped};
use serde_json::{Value, json};

use super::{Conversion, Outcome};

const BEHAVIOR: &str = "autoscaling.alpha.kubernetes.io/behavior";
/// Each entry is an old field, its new field and the target type. If two are set, the first decides the type.
const TARGETS: [[&str; 3]; 4] = [
    ["averageValue", "averageValue", "AverageValue"],
    ["targetAverageUtilization", "averageUtilization", "Utilization"],
    ["targetValue", "value", "Value"],
    ["targetAverageValue", "averageValue", "AverageValue"],
];

fn source(source: &mut Cursor) {
    // A metric source that has none of the old fields is already in the new form.
    let Some([.., kind]) = TARGETS.into_iter().find(|[old, ..]| source.has(&format!("/{old}"))) else {
        return;
    };
    // An exported object has zero for an unset value, which the server would reject.
    if source.has("/averageValue") && [json!(0), json!("0")].contains(source.get("/targetValue")) {
        source.remove("/targetValue");
    }
    source.move_field("/target", "/describedObject");
    source.move_field("/metricName", "/metric/name");
    for old in ["/selector", "/metricSelector"] {
        source.move_field(old, "/metric/selector");
    }
    let mut first = "";
    for [old, new, _] in TARGETS {
        first = if first.is_empty() && source.has(&format!("/{old}")) { new } else { first };
        source.move_field(&format!("/{old}"), &format!("/target/{new}"));
    }
    source.set_before("/target/type", json!(kind), first);
}

/// Converts the annotation's JSON, which has Go field names and null for unset fields, to API fields.
fn as_fields(value: Value) -> Value {
    let lowered = |key: String| {
        String::from_iter(
            key.chars().enumerate().map(|(at, c)| if at == 0 { c.to_ascii_lowercase() } else { c }),
        )
    };
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (lowered(key), as_fields(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(as_fields).collect(),
        other => other,
    }
}

pub fn convert(conversion: &mut Conversion, object: &mut Cursor) -> Outcome {
    for at in Vec::from_iter(object.each("/spec/metrics").iter().flat_map(|metric| object.each(metric))) {
        source(&mut object.at(&at));
    }
    let annotation = format!("/metadata/annotations/{}", escaped(BEHAVIOR));
    if let Some(text) = object.get(&annotation).as_str() {
        let behavior = serde_json::from_str(text).ok().filter(Value::is_object);
        object.set(
            "/spec/behavior",
            as_fields(
                behavior
                    .ok_or(format!("the annotation {BEHAVIOR} is not a JSON object; correct or remove it"))?,
            ),
        );
        object.remove(if object.each("/metadata/annotations").len() == 1 {
            "/metadata/annotations"
        } else {
            &annotation
        });
    }
    if object.has("/status/currentMetrics") {
        conversion.notes.push("its status is dropped, which the server writes anew".into());
        object.remove("/status");
    }
    Ok(())
}
