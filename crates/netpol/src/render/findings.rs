//! Lint's findings as text, JSON and SARIF 2.1.0.

use pleach_core::sanitize::sanitize;
use serde_json::{Value, json};

use crate::lint::{Check, Finding};

fn sentence(it: &Finding) -> String {
    format!("{}: {}: {}", it.object, it.field, it.message)
}

pub fn text(findings: &[Finding]) -> String {
    let line = |it: &Finding| {
        let place = it.origin.file.as_ref().map_or_else(String::new, |_| format!("{}: ", it.origin));
        sanitize(&format!("{place}{} [{}]", sentence(it), it.check.id())).into_owned() + "\n"
    };
    findings.iter().filter(|it| !it.silenced).map(line).collect()
}

pub fn json(findings: &[Finding]) -> Value {
    let each = |it: &Finding| {
        json!({
            "check": it.check.id(), "object": it.object, "field": it.field, "message": it.message,
            "file": it.origin.file.as_deref(), "line": it.origin.file.as_ref().map(|_| it.origin.line),
        })
    };
    let [found, silenced] = [false, true]
        .map(|which| Vec::from_iter(findings.iter().filter(|it| it.silenced == which).map(each)));
    json!({"findings": found, "silenced": silenced})
}

pub fn sarif(findings: &[Finding]) -> Value {
    let result = |it: &Finding| {
        let mut result = super::sarif::result(
            (it.check as usize, it.check.id()),
            "warning",
            &sentence(it),
            &it.object,
            &it.origin,
        );
        result["suppressions"] = Value::from_iter(it.silenced.then(|| json!({"kind": "inSource"})));
        result
    };
    super::sarif::log(
        Check::ALL.iter().map(|it| (it.id(), it.summary())),
        findings.iter().map(result).collect(),
    )
}
