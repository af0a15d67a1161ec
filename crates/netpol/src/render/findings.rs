//! Lint's findings as text, JSON and SARIF 2.1.0.

use serde_json::{Value, json};

use super::plain;
use crate::lint::{Check, Finding};

fn sentence(it: &Finding) -> String {
    format!("{}: {}: {}", it.object, it.field, it.message)
}

pub fn text(findings: &[Finding]) -> String {
    let line = |it: &Finding| {
        let place = it.origin.file.as_ref().map_or_else(String::new, |_| format!("{}: ", it.origin));
        plain(&format!("{place}{} [{}]", sentence(it), it.check.id())).into_owned() + "\n"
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

fn uri(path: &str) -> String {
    let byte = |it: u8| {
        if it.is_ascii_alphanumeric() || b"/-._~".contains(&it) {
            char::from(it).into()
        } else {
            format!("%{it:02X}")
        }
    };
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    scheme.to_owned() + &String::from_iter(path.trim_start_matches("./").bytes().map(byte))
}

pub fn sarif(findings: &[Finding]) -> Value {
    let rule = |it: &Check| json!({"id": it.id(), "shortDescription": {"text": it.summary()}});
    let result = |it: &Finding| {
        let mut location =
            json!({"logicalLocations": [{"fullyQualifiedName": it.object, "kind": "resource"}]});
        if let Some(file) = it.origin.file.as_deref().filter(|file| *file != pleach_manifest::STDIN_NAME) {
            location["physicalLocation"] =
                json!({"artifactLocation": {"uri": uri(file)}, "region": {"startLine": it.origin.line}});
        }
        // In a message, brackets make links and braces make placeholders.
        let text = sentence(it).replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}");
        json!({
            "ruleId": it.check.id(), "ruleIndex": it.check as usize, "level": "warning", "message": {"text": text},
            "locations": [location], "suppressions": Vec::from_iter(it.silenced.then(|| json!({"kind": "inSource"}))),
        })
    };
    let driver = json!({"name": "pleach", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(Check::ALL.iter().map(rule))});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": Vec::from_iter(findings.iter().map(result))}],
    })
}
