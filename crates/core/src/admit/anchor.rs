//! Requests on a SubnamespaceAnchor.

use super::{Case, Operation, Ruling, moves, overwrites, tenancy};
use crate::model::{Anchor, AnchorState, Namespace};
use crate::read::Read;
use crate::settings::Field;
use crate::{Name, names};

pub fn admit(case: &Case) -> Ruling {
    let (request, parent, name) = (case.request, case.namespace(), case.request.name());
    let (old, new) = (Anchor::of(&request.old_object), Anchor::of(&request.object));
    if request.operation == Operation::Delete {
        return delete(case, &parent, &name, &old);
    }
    let creates = request.operation == Operation::Create;
    let mut faults = Vec::new();
    if creates && !names::is_dns_label(&name) {
        let rule = names::DNS_LABEL_RULE;
        faults.push(format!("metadata.name: Invalid value: {name:?}: not a valid namespace name: {rule}"));
    }
    if new.spec != old.spec {
        faults.extend(case.pair_faults(&new.spec.labels, &new.spec.annotations));
    }
    case.invalid_if_any(faults)?;
    // A new anchor's lists take the place of those in the hierarchy of a namespace that exists.
    let stored = case.index.forest().hierarchy(&name).filter(|_| creates).map(|it| &it.spec.labels);
    tenancy::managed_labels(case, &name, stored.unwrap_or(&old.spec.labels), &new.spec.labels)?;
    tenancy::expiry(case, &parent, &name)?;
    // Users can write the status, and an anchor that is no longer in Conflict claims its name again.
    let revived =
        old.status.is(AnchorState::Conflict) && !new.status.is(AnchorState::Conflict) && !old.meta.deleting;
    if creates || revived { claim(case, &parent, &name, &new, creates) } else { Ok(()) }
}

fn claim(case: &Case, parent: &Name, name: &Name, anchor: &Anchor, creates: bool) -> Ruling {
    if !case.settings().manages(parent) {
        return case.forbidden(format!("cannot create a subnamespace in the unmanaged namespace {parent:?}"));
    }
    if !case.settings().manages(name) {
        return case.forbidden(format!(
            "cannot create a subnamespace with the name of an unmanaged namespace, {name:?}"
        ));
    }
    let live = case.read([Read::Namespace(name.clone())])?;
    match live.namespace(name) {
        Some(namespace) if namespace.subnamespace_of() == Some(parent) && !namespace.meta.deleting => {
            return Ok(());
        }
        Some(namespace) if namespace.subnamespace_of() == Some(parent) => {}
        Some(_) if creates => {
            return case.conflict(format!(
                "cannot create a subnamespace using an existing namespace, {name:?}; choose another name"
            ));
        }
        // The manager puts it back in Conflict.
        Some(namespace) if !namespace.meta.deleting => return Ok(()),
        _ => {}
    }
    moves::check_name(case, name)?;
    tenancy::new_subnamespace(case, parent, name)?;
    if case.indexed()?.orphans_of(name).is_empty() {
        return Ok(());
    }
    let mut after = case.ancestry(parent)?.clone();
    let annotations = after.first_metadata(parent, name, anchor, Field::Annotation);
    after.set_namespace(name, Some(Namespace { annotations, ..Namespace::default() }));
    after.set_anchor(parent, name, Some(anchor.clone()));
    overwrites::of_move(case, name, after)
}

/// Reads whatever may be a child of `name`, a few at a time, until one `counts`.
pub fn find_child(case: &Case, name: &Name, counts: impl Fn(&Name) -> bool) -> Ruling<Option<Name>> {
    let live = case.read([Read::Anchors(name.clone())])?;
    let reported = live.hierarchy(name).into_iter().flat_map(|hierarchy| &hierarchy.status.children);
    let mut candidates: Vec<Name> = live.anchors(name).map(|(child, _)| child.clone()).collect();
    let indexed = case.indexed()?;
    candidates
        .extend(indexed.children(name).cloned().chain(case.arriving(indexed, std::slice::from_ref(name))?));
    // Users can write the status, so it gets no say in how long this takes.
    candidates.extend(reported.take(32).map(|child| child.as_str().into()));
    for batch in candidates.chunks(32) {
        case.read(batch.iter().cloned().map(Read::Namespace))?;
        if let Some(child) = batch.iter().find(|child| counts(child)) {
            return Ok(Some(child.clone()));
        }
    }
    Ok(None)
}

fn delete(case: &Case, parent: &Name, name: &Name, anchor: &Anchor) -> Ruling {
    case.ancestry(parent)?;
    let live = case.ancestry(name)?;
    let harmless = live.is_terminating(parent)
        || !case.settings().manages(parent)
        || !live.is_active(name)
        || live.anchor_state(parent, name, anchor) != AnchorState::Ok;
    if harmless || anchor.meta.deleting || live.allows_cascading_deletion(name) {
        return Ok(());
    }
    let dependants = live.dependants(name);
    match find_child(case, name, |child| dependants.contains(child))? {
        Some(child) => case.forbidden(format!(
            "subnamespace {name:?} is not a leaf: it has the child {child:?}; remove its children, or set \
             allowCascadingDeletion on it or on an ancestor"
        )),
        None => Ok(()),
    }
}
