//! Tests of Helm release records, including inputs that other tools failed on.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use pleach_migrate::helm::{Record, Repair};
use serde_json::json;

use super::*;

fn repaired(manifest: &str) -> (Repair, String) {
    let stored = json!({"name": "r", "manifest": manifest})
        .to_string()
        .replace('{', "{\"config\":{\"z\":1.50,\"a\":1e400},");
    let mut record = Record::decode(&BASE64_STANDARD.encode(stored), false).unwrap();
    let repair = record.repair("r", &settings("1.34"));
    let packed = BASE64_STANDARD.decode(record.encode(false)).unwrap();
    let whole = std::io::read_to_string(flate2::read::GzDecoder::new(&packed[..])).unwrap();
    assert!(whole.contains(r#"{"z":1.50,"a":1e400}"#), "the user's values stay as written");
    (repair, Record::decode(&record.encode(true), true).unwrap().get("manifest").as_str().unwrap().into())
}

#[test]
fn a_repeated_key_stops_nothing() {
    let manifest = "---\nkind: Service\napiVersion: v1\nspec: 1\nspec: 2\n---\napiVersion: batch/v1beta1\n\
        kind: CronJob\nspec: 1\nspec: 2\n";
    assert_eq!(repaired(manifest).1, manifest.replace("v1beta1", "v1"));
}

#[test]
fn the_kind_may_come_first_and_lines_may_end_in_crlf() {
    let manifest = "---\r\n# Source: a.yaml\r\nkind: CronJob\r\napiVersion: \"batch/v1beta1\"\r\n";
    assert_eq!(repaired(manifest).1, manifest.replace("v1beta1", "v1"));
}

#[test]
fn every_pod_security_policy_is_taken_out() {
    let policies = ["policy", "extensions", "policy", "policy", "policy"]
        .map(|group| format!("---\napiVersion: {group}/v1beta1\nkind: PodSecurityPolicy\n"));
    let (repair, new) = repaired(&format!(
        "{}---\napiVersion: v1\nkind: Service\n{}",
        policies[..3].concat(),
        policies[3..].concat()
    ));
    assert_eq!(
        (repair.findings.len(), values(&new)),
        (5, vec![json!({"apiVersion": "v1", "kind": "Service"})])
    );
}

#[test]
fn a_record_that_unpacks_past_the_limit_or_is_damaged_is_refused_unquoted() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    for _ in 0..129 {
        packer.write_all(&vec![b' '; 1 << 20]).unwrap();
    }
    let refusal = |bytes: &[u8]| Record::decode(&BASE64_STANDARD.encode(bytes), false).err().unwrap();
    assert!(refusal(&packer.finish().unwrap()).contains("over 128 MiB"));
    assert!(!refusal(br#""hunter2""#).contains("hunter2"));
}
