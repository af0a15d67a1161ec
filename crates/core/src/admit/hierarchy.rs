//! Requests on a HierarchyConfiguration.

use super::moves::{self, AbsentParent};
use super::{AdmissionContext, AdmissionResult, Operation};
use crate::model::{Hierarchy, Namespace};
use crate::{Name, names};

pub fn admit(context: &AdmissionContext) -> AdmissionResult {
    let request = context.request;
    let name = context.namespace();
    let terminating = context.ancestry(&name)?.is_terminating(&name);
    if !terminating {
        let [old, new] =
            [&request.old_object, &request.object].map(|object| Hierarchy::of(object).spec.labels);
        super::selection::managed_labels(context, &name, &old, &new)?;
    }
    if request.operation == Operation::Delete {
        // The pods of a terminating namespace count towards its ancestors' quotas only while it has a parent,
        // so only Kubernetes or a cluster admin may delete its hierarchy unchecked.
        let is_emptying = terminating && (request.is_from_kubernetes() || context.is_admin(None)?);
        return if is_emptying { Ok(()) } else { delete(context, &name) };
    }
    // Someone may have to remove a finalizer by hand.
    if request.operation == Operation::Update && terminating && !request.changes_spec() {
        return Ok(());
    }

    let new = Hierarchy::of(&request.object);
    let parent = new.spec.parent.as_str();
    moves::refuse_unmanaged(context, &name, "in a hierarchy")?;
    if !parent.is_empty() {
        moves::refuse_unmanaged(context, parent, "a parent")?;
    }
    context.invalid_if_any(context.managed_metadata_errors(&new.spec.labels, &new.spec.annotations))?;
    if request.changes_spec() {
        super::managed_metadata::check(context, &name)?;
    }
    moves::refuse_halted_ancestor(context, &name)?;
    super::relocation::admit(context, &name, &new)?;

    if let Some(namespace) = context.facts.forest.namespace(&name) {
        if let Some(manager) = namespace.external_manager().filter(|_| !parent.is_empty()) {
            return context.forbidden(format!(
                "namespace {name:?} is managed by {manager:?}, so it cannot have a parent"
            ));
        }
        let changed = parent != Hierarchy::of(&request.old_object).spec.parent;
        // Removing a finalizer would then detach the namespace, without a delete request to check.
        if changed && new.meta.deleting && !parent.is_empty() {
            return context
                .conflict("illegal parent: this hierarchy is being deleted; remove its finalizers first");
        }
        if let Some(annotated) =
            namespace.annotated_parent().filter(|annotated| changed && *annotated != parent)
        {
            return context.conflict(match namespace.subnamespace_of() {
                Some(_) => format!("illegal parent: {name:?} is a subnamespace of {annotated:?}"),
                None => format!(
                    "illegal parent: the annotation {} on namespace {name:?} names {annotated:?}; change \
                     that instead",
                    names::PARENT
                ),
            });
        }
    }
    moves::check(context, &name, AbsentParent::Refused, |forest| {
        forest.set_hierarchy(&name, Some(new.clone()))
    })
}

/// Checks the deletion as a move to the root, even while an annotation names the same parent. That annotation
/// can be removed with no check for as long as the hierarchy exists.
fn delete(context: &AdmissionContext, name: &Name) -> AdmissionResult {
    if context.facts.forest.parent(name).is_none()
        || Hierarchy::of(&context.request.old_object).spec.parent.is_empty()
    {
        return Ok(());
    }
    if context.request.is_on_behalf_of_others() {
        return context.forbidden(format!(
            "{name:?} cannot leave its tree through garbage collection; make it a root first"
        ));
    }
    moves::check(context, name, AbsentParent::Refused, |forest| {
        let bare = forest.namespace(name).map(|old| Namespace { annotations: [].into(), ..old.clone() });
        forest.set_namespace(name, bare);
        forest.set_hierarchy(name, None);
    })
}
