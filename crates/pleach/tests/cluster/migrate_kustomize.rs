//! `pleach migrate` on an overlay, checked by kubectl's own kustomize.

use crate::common::folder::Folder;
use crate::support::*;

#[test]
fn kustomize_builds_the_same_overlay_after_the_fix() {
    let base = concat!(
        "apiVersion: extensions/v1beta1\n",
        "kind: Deployment\n",
        "metadata: {name: web}\n",
        "spec:\n",
        "  revisionHistoryLimit: 3\n",
        "  template:\n",
        "    metadata: {labels: {a: b}}\n",
        "    spec: {containers: [{name: c, image: old}]}\n"
    );
    let overlay = concat!(
        "resources: [../base]\n",
        "patches:\n",
        "- path: image.yaml\n",
        "- target: {group: extensions, version: v1beta1, kind: Deployment, name: web}\n",
        "  patch: '- {op: add, path: /spec/replicas, value: 7}'\n"
    );
    let patch = base.replace("  revisionHistoryLimit: 3\n", "").replace("old", "new");
    let folder = Folder::with(&[
        ("base/web.yaml", base),
        ("base/kustomization.yaml", "resources: [web.yaml]"),
        ("a/kustomization.yaml", overlay),
        ("a/image.yaml", &patch),
    ]);
    folder.run("migrate a --to 1.34 --fix").ends(3, &["none of the files"]);
    folder.run("migrate . --to 1.34 --fix").ends(0, &["3 fixed"]);
    let kubectl = programs(pleach_sandbox::DEFAULT_VERSION).kubectl.unwrap();
    let built = folder.run(&format!("'{}' kustomize a", kubectl.display()));
    built.ends(0, &["apiVersion: apps/v1", "replicas: 7", "image: new", "revisionHistoryLimit: 3"]);
}
