//! Tests that Kustomize targets and patches are converted only together with their objects.

use std::collections::BTreeSet;

use pleach_migrate::kustomize::Identity;

use super::*;

/// Scans `text` alongside an Ingress and a Deployment named `web`, which have the given versions.
fn beside(versions: [&str; 2], file: &str, text: &str) -> Scan {
    let each = versions.into_iter().zip(["Ingress", "Deployment"]);
    let known = BTreeSet::from_iter(each.map(|(version, kind)| Identity {
        kind: kind.into(),
        version: version.into(),
        name: "web".into(),
    }));
    let surroundings = KustomizeContext {
        known: Some(&known),
        is_patch: file == "patch.yaml",
        ..KustomizeContext::default()
    };
    scan(file, text, &settings("1.34"), &surroundings)
}

const NEW: [&str; 2] = ["networking.k8s.io/v1", "apps/v1"];
const TARGET: &str = "patches:\n- target:\n    group: extensions # old\n    version: v1beta1\n    kind: \
    Ingress\n    name: web\n  patch: |\n    - {op: remove, path: /spec/tls}\n";

#[test]
fn a_target_follows_its_object_and_never_leads() {
    let new = TARGET.replace("extensions", "networking.k8s.io").replace("v1beta1", "v1");
    assert_eq!(beside(NEW, "kustomization.yaml", TARGET).revised, Some(new));
    assert!(
        advice(&beside(["extensions/v1beta1"; 2], "kustomization.yaml", TARGET)).contains("do that first")
    );
    assert!(
        advice(&beside(NEW, "kustomization.yaml", &TARGET.replace("web", "other")))
            .contains("none of the files")
    );
    let moved = TARGET.replace("/spec/tls", "/spec/backend/serviceName");
    assert!(advice(&beside(NEW, "kustomization.yaml", &moved)).contains("names serviceName"));
}

#[test]
fn a_patch_gets_no_default_that_would_override_its_object() {
    let patch = "apiVersion: extensions/v1beta1\nkind: Deployment\nmetadata: {name: web}\n\
        spec:\n  template:\n    \
                 metadata: {labels: {a: b}}\n    spec: {containers: [{name: c, image: i}]}\n";
    let inline = format!("patchesStrategicMerge:\n- |\n  {}\n", patch.trim().replace('\n', "\n  "));
    for (file, text) in [("patch.yaml", patch), ("kustomization.yaml", &inline)] {
        assert_eq!(beside(NEW, file, text).revised, Some(text.replace("extensions/v1beta1", "apps/v1")));
    }
}
