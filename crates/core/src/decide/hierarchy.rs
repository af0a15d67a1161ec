//! A HierarchyConfiguration: its status, its finalizer, and the parts of its spec that are mirrored.

use serde_json::json;

use super::{Decision, Patch, ancestry_reads};
use crate::conditions::{DELETING_CRD, Findings};
use crate::index::Index;
use crate::model::{Hierarchy, HierarchyStatus};
use crate::read::Read;
use crate::{Name, kind, names};

pub(super) fn decide(index: &Index, name: &Name, now: &str) -> Decision {
    let forest = index.forest();
    let Some(namespace) = forest.namespace(name) else {
        return Decision::nothing("its namespace is not known");
    };
    let managed = forest.settings.manages(name);
    let absent = Hierarchy::default();
    let stored = forest.hierarchy(name).unwrap_or(&absent);

    let mut spec = stored.spec.clone();
    if managed && !namespace.meta.deleting {
        if let Some(parent) = namespace.annotated_parent() {
            spec.parent = parent.into();
        }
        if let Some((_, anchor)) = forest.anchor_of(name) {
            spec.labels.clone_from(&anchor.spec.labels);
            spec.annotations.clone_from(&anchor.spec.annotations);
        }
    }
    let status = HierarchyStatus {
        children: forest.children(name).filter(|_| managed).map(|child| child.to_string()).collect(),
        conditions: forest.findings(name).into_conditions(&stored.status.conditions, now),
    };
    // In a cascading deletion the hierarchy outlives its namespace's anchors, because it holds the permission
    // to cascade.
    let cascading = namespace.meta.deleting && stored.has_finalizer(names::HIERARCHY_FINALIZER);
    let hold = managed && forest.anchors(name).next().is_some() && (!stored.meta.deleting || cascading);

    if forest.hierarchy(name).is_none() {
        if namespace.meta.deleting || (spec == absent.spec && status == absent.status) {
            return Decision::nothing("it would hold nothing");
        }
        if spec == absent.spec && namespace.annotation(names::AWAITS_HIERARCHY).is_some() {
            return Decision::nothing("it has yet to be restored");
        }
        let finalizers = Vec::from_iter(hold.then_some(names::HIERARCHY_FINALIZER));
        let body = json!({
            "apiVersion": names::API_VERSION,
            "kind": kind::HIERARCHIES.kind,
            "metadata": {"name": names::HIERARCHY, "finalizers": finalizers},
            "spec": spec,
            "status": status,
        });
        return Decision::create(body, "there is something for it to hold");
    }

    let mut patch = Patch::of(&stored.meta);
    let mut reads = Vec::new();
    if patch.set(["spec", "parent"], &stored.spec.parent, &spec.parent)
        | patch.set(["spec", "labels"], &stored.spec.labels, &spec.labels)
        | patch.set(["spec", "annotations"], &stored.spec.annotations, &spec.annotations)
    {
        reads.extend(ancestry_reads(index, name));
    }
    if patch.finalizer(&stored.finalizers, names::HIERARCHY_FINALIZER, hold) && managed {
        reads.extend([Read::Namespace(name.clone()), Read::Anchors(name.clone())]);
    }
    if let Some(ending) = super::relocation::ending(index, name) {
        patch.body["metadata"]["annotations"] = json!({names::MOVE: null});
        patch.changes += 1;
        reads.extend(ending);
    }
    let can_wait = patch.changes == 0;
    patch.set(["status", "children"], &stored.status.children, &status.children);
    patch.set(["status", "conditions"], &stored.status.conditions, &status.conditions);
    Decision { can_wait, ..patch.decide("it does not match the tree") }.confirmed_by(reads)
}

pub(super) fn while_uninstalling(index: &Index, name: &Name, now: &str) -> Decision {
    let Some(stored) = index.forest().hierarchy(name) else { return Decision::nothing("the tree is frozen") };
    let mut patch = Patch::of(&stored.meta);
    if stored.meta.deleting {
        patch.finalizer(&stored.finalizers, names::HIERARCHY_FINALIZER, false);
    }
    if index.is_crd_going(&kind::HIERARCHIES) {
        let mut findings = Findings::default();
        findings.add(
            DELETING_CRD,
            "The HierarchyConfiguration CRD is being deleted; nothing is propagated".into(),
        );
        let conditions = findings.into_conditions(&stored.status.conditions, now);
        patch.set(["status", "conditions"], &stored.status.conditions, &conditions);
    }
    patch.decide("a CRD of the tree is being deleted").confirmed_by([Read::Crds])
}
