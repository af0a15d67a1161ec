//! SARIF 2.1.0, which code scanners read.

use pleach_manifest::Origin;
use serde_json::{Value, json};

fn uri(path: &str) -> String {
    let byte = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            char::from(byte).into()
        } else {
            format!("%{byte:02X}")
        }
    };
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    scheme.to_owned() + &String::from_iter(path.trim_start_matches("./").bytes().map(byte))
}

/// Builds one result. `rule` is the rule's index in the log and its id.
pub fn result(rule: (usize, &str), level: &str, text: &str, object: &str, origin: &Origin) -> Value {
    let mut location = json!({"logicalLocations": [{"fullyQualifiedName": object, "kind": "resource"}]});
    if let Some(file) = origin.file.as_deref().filter(|file| *file != pleach_manifest::STDIN_NAME) {
        location["physicalLocation"] =
            json!({"artifactLocation": {"uri": uri(file)}, "region": {"startLine": origin.line.max(1)}});
    }
    // SARIF reads brackets in a message as links and braces as placeholders, so escape both.
    let text = text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}");
    json!({
        "ruleId": rule.1,
        "ruleIndex": rule.0,
        "level": level,
        "message": {"text": text},
        "locations": [location],
    })
}

/// Builds a log. Each rule is an id and a summary.
pub fn log<'a>(rules: impl Iterator<Item = (&'a str, &'a str)>, results: Vec<Value>) -> Value {
    let rules =
        Vec::from_iter(rules.map(|(id, summary)| json!({"id": id, "shortDescription": {"text": summary}})));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "pleach", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "results": results,
        }],
    })
}
