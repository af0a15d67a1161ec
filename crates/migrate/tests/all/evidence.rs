//! Tests of what counts as evidence, and of its strength.

use pleach_migrate::evidence::{Strength, of_object};
use serde_json::json;

use super::*;

fn strengths(applied: Option<&str>, writes: &[[&str; 3]]) -> Vec<Strength> {
    let writes =
        Vec::from_iter(writes.iter().map(
            |[manager, version, time]| json!({"manager": manager, "apiVersion": version, "time": time}),
        ));
    let metadata =
        json!({"annotations": {pleach_core::names::LAST_APPLIED: applied}, "managedFields": writes});
    let evidence = of_object(&metadata, "Ingress", "extensions/v1beta1", &settings("1.34"));
    evidence.findings.iter().filter_map(|finding| finding.strength).collect()
}

#[test]
fn the_version_of_a_fetch_is_none_and_an_entry_that_a_newer_one_follows_is_weak() {
    let old = ["deploy", "extensions/v1beta1", "2020"];
    let new = ["deploy", "networking.k8s.io/v1", "2021"];
    assert_eq!(strengths(None, &[]), []);
    assert_eq!(strengths(None, &[new]), []);
    assert_eq!(strengths(Some(r#"{"apiVersion": "extensions/v1beta1"}"#), &[]), [Strength::Strong]);
    assert_eq!(strengths(None, &[old]), [Strength::Likely]);
    assert_eq!(strengths(None, &[old, new]), [Strength::Weak]);
    assert_eq!(strengths(None, &[old, ["other", new[1], new[2]]]), [Strength::Likely]);
}

#[test]
fn an_annotation_that_is_malformed_hides_no_other_evidence() {
    assert_eq!(strengths(Some("{"), &[["deploy", "extensions/v1beta1", "2020"]]), [Strength::Likely]);
}
