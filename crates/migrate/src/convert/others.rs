//! Converts the kinds that need only small changes.

use std::collections::BTreeSet;

use pleach_core::kind::RBAC;
use pleach_core::model::text;
use pleach_manifest::revise::{Cursor, escaped};
use serde_json::{Value, json};

use super::{Conversion, Outcome, field_name};

const MATCH_NONE_LABEL: &str = "pdb.kubernetes.io/deprecated-v1beta1-empty-selector-match";
const KEEPS_ZERO: &str = "flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares";

fn webhooks(conversion: &mut Conversion, object: &mut Cursor) -> Outcome {
    let mut names = BTreeSet::new();
    conversion.is_partial |=
        object.each("/webhooks").iter().all(|at| !object.has(&format!("{at}/clientConfig")));
    for at in object.each("/webhooks") {
        let webhook = object.get(&at);
        let field = field_name(&at);
        if !names.insert(text(&webhook["name"]).to_owned()) {
            return Err(format!("{field} has the name of an earlier webhook, which v1 refuses; rename it"));
        }
        if !(["None", "NoneOnDryRun"].contains(&text(&webhook["sideEffects"]))
            || (conversion.is_partial && webhook["sideEffects"].is_null()))
        {
            return Err(format!(
                "v1 wants {field}.sideEffects to be None or NoneOnDryRun; \
                 find out which is true of the webhook, and write that"
            ));
        }
        conversion.set_required(
            object,
            &format!("{at}/admissionReviewVersions"),
            json!(["v1beta1"]),
            "clientConfig",
        );
        for (key, both) in [
            ("failurePolicy", [json!("Ignore"), json!("Fail")]),
            ("matchPolicy", [json!("Exact"), json!("Equivalent")]),
            ("timeoutSeconds", [json!(30), json!(10)]),
        ] {
            conversion.keep_default(object, &format!("{at}/{key}"), both, "clientConfig");
        }
    }
    Ok(())
}

fn budget(conversion: &mut Conversion, object: &mut Cursor) {
    let is_blank = |value: &Value| value.is_null() || *value == json!({}) || *value == json!([]);
    if object.get("/spec/selector").as_object().is_some_and(|selector| selector.values().all(is_blank))
        && !conversion.is_partial
    {
        object
            .set("/spec/selector/matchExpressions", json!([{"key": MATCH_NONE_LABEL, "operator": "Exists"}]));
        conversion.notes.push(
            "its empty selector matched no pod, and would now match all, so it gets one that matches none"
                .into(),
        );
    }
}

fn endpoint(conversion: &mut Conversion, endpoint: &mut Cursor) {
    for (key, field) in [("topology.kubernetes.io/zone", "/zone"), ("kubernetes.io/hostname", "/nodeName")] {
        let old = format!("/topology/{}", escaped(key));
        match endpoint.get(field) {
            Value::Null => endpoint.move_field(&old, field),
            new if new == endpoint.get(&old) => endpoint.remove(&old),
            _ => {}
        }
    }
    let lost = endpoint
        .get("/topology")
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| format!("the topology key {key} is lost, as v1 has no place for it"));
    conversion.notes.extend(Vec::from_iter(lost.filter(|note| !conversion.notes.contains(note))));
    endpoint.remove("/topology");
}

fn priority_level(conversion: &Conversion, object: &mut Cursor) {
    let shares = "/spec/limited/nominalConcurrencyShares";
    let annotation = format!("/metadata/annotations/{}", escaped(KEEPS_ZERO));
    if !conversion.to.ends_with("v1beta2") {
        object.move_field("/spec/limited/assuredConcurrencyShares", shares);
    }
    if conversion.version() == "v1beta3" && object.has(&annotation) {
        conversion.set_required(object, shares, json!(0), "");
        object.remove(if object.each("/metadata/annotations").len() == 1 {
            "/metadata/annotations"
        } else {
            &annotation
        });
    } else if conversion.to.ends_with("/v1") && object.get(shares) == 0 {
        object.set(shares, 30);
    }
}

fn subject(conversion: &Conversion, subject: &mut Cursor) {
    subject.remove("/apiVersion");
    if conversion.version() == "v1alpha1" && subject.get("/kind") == "User" && subject.get("/name") == "*" {
        subject.set("/kind", "Group");
        subject.set("/name", "system:authenticated");
    }
}

/// Moves the fields of the map at `inner` up into `object`.
fn flatten(object: &mut Cursor, inner: &str) {
    for field in object.each(inner) {
        object.move_field(&field, &field[inner.len()..]);
    }
    object.remove(inner);
}

fn devices(object: &mut Cursor) {
    for at in
        ["/spec/devices/requests", "/spec/spec/devices/requests"].map(|pointer| object.each(pointer)).concat()
    {
        let mut request = object.at(&at);
        let fields = request
            .each("")
            .into_iter()
            .filter(|field| !["/name", "/firstAvailable", "/exactly"].contains(&field.as_str()));
        for field in fields {
            if request.has(&field) {
                request.move_field(&field, &format!("/exactly{field}"));
            } else {
                request.remove(&field);
            }
        }
    }
    if object.get("/spec/devices").is_array() {
        for at in object.each("/spec/devices") {
            flatten(&mut object.at(&at), "/basic");
        }
    }
}

pub fn convert(conversion: &mut Conversion, object: &mut Cursor) -> Outcome {
    match conversion.kind {
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => {
            return webhooks(conversion, object);
        }
        "PodDisruptionBudget" => budget(conversion, object),
        "EndpointSlice" => {
            for at in object.each("/endpoints") {
                endpoint(conversion, &mut object.at(&at));
            }
        }
        "PriorityLevelConfiguration" => priority_level(conversion, object),
        "CertificateSigningRequest" => {
            if ["", "kubernetes.io/legacy-unknown"].contains(&text(object.get("/spec/signerName")))
                && !conversion.is_partial
            {
                return Err(
                    "v1 wants spec.signerName, and bars kubernetes.io/legacy-unknown; name the signer".into(),
                );
            }
            conversion.set_required(
                object,
                "/spec/usages",
                json!(["digital signature", "key encipherment"]),
                "request",
            );
        }
        "RuntimeClass" if conversion.version() == "v1alpha1" => {
            object.move_field("/spec/runtimeHandler", "/spec/handler");
            flatten(object, "/spec");
        }
        "SubjectAccessReview" | "LocalSubjectAccessReview" => {
            object.move_field("/spec/group", "/spec/groups")
        }
        _ if conversion.from.starts_with(RBAC) => {
            for at in object.each("/subjects") {
                subject(conversion, &mut object.at(&at));
            }
        }
        _ if conversion.from == "resource.k8s.io/v1beta1" => devices(object),
        _ => {}
    }
    Ok(())
}
