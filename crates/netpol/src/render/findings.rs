//! Renders lint findings as text, JSON and SARIF 2.1.0.

use pleach_core::sanitize::sanitize;
use serde_json::{Value, json};

use crate::lint::{Check, Finding};

fn sentence(finding: &Finding) -> String {
    format!("{}: {}: {}", finding.object, finding.field, finding.message)
}

pub fn text(findings: &[Finding]) -> String {
    let line = |finding: &Finding| {
        let place =
            finding.origin.file.as_ref().map_or_else(String::new, |_| format!("{}: ", finding.origin));
        sanitize(&format!("{place}{} [{}]", sentence(finding), finding.check.id())).into_owned() + "\n"
    };
    findings.iter().filter(|finding| !finding.silenced).map(line).collect()
}

pub fn json(findings: &[Finding]) -> Value {
    let each = |finding: &Finding| {
        json!({
            "check": finding.check.id(),
            "object": finding.object,
            "field": finding.field,
            "message": finding.message,
            "file": finding.origin.file.as_deref(),
            "line": finding.origin.file.as_ref().map(|_| finding.origin.line),
        })
    };
    let [found, silenced] = [false, true]
        .map(|which| Vec::from_iter(findings.iter().filter(|finding| finding.silenced == which).map(each)));
    json!({"findings": found, "silenced": silenced})
}

pub fn sarif(findings: &[Finding]) -> Value {
    let result = |finding: &Finding| {
        let mut result = super::sarif::result(
            (finding.check as usize, finding.check.id()),
            "warning",
            &sentence(finding),
            &finding.object,
            &finding.origin,
        );
        result["suppressions"] = Value::from_iter(finding.silenced.then(|| json!({"kind": "inSource"})));
        result
    };
    super::sarif::log(
        Check::ALL.iter().map(|check| (check.id(), check.summary())),
        findings.iter().map(result).collect(),
    )
}
