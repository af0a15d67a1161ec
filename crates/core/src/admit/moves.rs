//! The checks for every change of ancestry, whichever object it is made through.

use super::limits::{self, Arrival};
use super::{AdmissionContext, AdmissionResult, overwrites};
use crate::Name;
use crate::conditions::describe_cycle;
use crate::forest::{Forest, Halt};
use crate::intent::Effect;

/// How to treat a parent that does not exist.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AbsentParent {
    Refused,
    /// A cluster admin may name the parent, so that a tree can be applied in any order.
    Awaited,
}

pub fn refuse_unmanaged(context: &AdmissionContext, name: &str, role: &str) -> AdmissionResult {
    if context.settings().manages(name) {
        return Ok(());
    }
    context.forbidden(format!(
        "namespace {name:?} is not managed by HNC and cannot be {role}; see the manager's \
         --excluded-namespace and --included-namespace-regex"
    ))
}

pub fn refuse_halted_ancestor(context: &AdmissionContext, name: &Name) -> AdmissionResult {
    match context.ancestry(name)?.lineage(name).halted_ancestor() {
        Some(ancestor) => context.forbidden(format!(
            "the ancestor {ancestor:?} of namespace {name:?} has a critical condition, which must be \
             resolved first"
        )),
        None => Ok(()),
    }
}

/// Checks `edit`, which is the request's effect on the forest, if it changes the parent of `name`.
pub fn check(
    context: &AdmissionContext,
    name: &Name,
    absent: AbsentParent,
    edit: impl Fn(&mut Forest),
) -> AdmissionResult {
    let before = context.ancestry(name)?;
    let mut after = before.clone();
    edit(&mut after);
    let parent = after.parent(name).cloned();
    if parent.as_ref() == before.parent(name) {
        return Ok(());
    }
    refuse_halted_ancestor(context, name)?;
    if let Some(parent) = &parent {
        refuse_unmanaged(context, parent, "a parent")?;
        if parent == name {
            return context.conflict(format!("illegal parent: {name:?} cannot be its own parent"));
        }
        if !context.ancestry(parent)?.is_active(parent) && absent == AbsentParent::Refused {
            return context.forbidden(format!("requested parent {parent:?} does not exist; create it first"));
        }
        let chain = after.chain(name);
        if chain.last().and_then(|last| after.parent(last)) == Some(name) {
            let cycle = describe_cycle(&chain);
            return context
                .conflict(format!("illegal parent: it would make the {cycle}; move {parent:?} first"));
        }
        if before.is_active(parent) {
            refuse_doomed(context, parent)?;
        }
        overwrites::of_move(context, name, after.clone())?;
    }
    require_rights(context, name, parent.as_ref())?;
    super::tenancy::moving(context, name, before, &after)?;
    if let Some(parent) = &parent {
        let is_subnamespace = after.namespace(name).is_some_and(|moved| moved.subnamespace_of().is_some());
        let arrival = if is_subnamespace { Arrival::Annotated } else { Arrival::Full };
        limits::check(context, parent, name, arrival)?;
    }
    let under = Vec::from_iter([name].into_iter().chain(&parent));
    context.intend(Effect::Move { to: parent.clone() }, name, &under)
}

/// Denies joining a branch whose deletion has been admitted, because the consent did not cover the newcomer.
pub fn refuse_doomed(context: &AdmissionContext, name: &Name) -> AdmissionResult {
    match context.anchored_ancestry(name)?.doomed_ancestor(name) {
        Some(doomed) if doomed == *name => {
            context.forbidden(format!("namespace {name:?} is being deleted; wait until it is gone"))
        }
        Some(doomed) => context.forbidden(format!(
            "the ancestor {doomed:?} of namespace {name:?} is being deleted; wait until it is gone"
        )),
        None => Ok(()),
    }
}

/// Requires the rights to give `parent` a child.
pub fn require_rights_on_parent(context: &AdmissionContext, parent: &Name) -> AdmissionResult {
    if context.ancestry(parent)?.is_active(parent) {
        return context.require_admin(parent, "proposed parent");
    }
    context.require_cluster_admin(parent, "which is the proposed parent and does not exist")
}

fn require_rights(context: &AdmissionContext, name: &Name, parent: Option<&Name>) -> AdmissionResult {
    let live = &context.facts.forest;
    let old = live.lineage(name);
    match &old.halt {
        // Otherwise a tenant could leave a tree by deleting a parent, or adopt another tenant's orphan.
        Some(Halt::ParentMissing(missing)) => {
            context.require_cluster_admin(missing, &format!("which is the missing parent of {name}"))?;
        }
        Some(Halt::InCycle(members)) => {
            for member in members {
                context.require_admin(member, "member of a cycle")?;
            }
        }
        Some(Halt::IllegalParent(_)) => {}
        None if old.ancestors().is_empty() => {}
        None => {
            // A terminating parent is about to leave its tree, so it gives no common ancestor.
            let active = parent.filter(|parent| live.is_active(parent));
            let new = active.map(|parent| live.lineage(parent).names).unwrap_or_default();
            match old.ancestors().iter().find(|ancestor| new.contains(ancestor)) {
                Some(common) => return context.require_admin(common, "most recent common ancestor"),
                None => context.require_admin(old.top(), "current root ancestor")?,
            }
        }
    }
    parent.map_or(Ok(()), |parent| require_rights_on_parent(context, parent))
}

/// Checks the creation of a namespace called `name`, directly or through an anchor.
pub fn check_name(context: &AdmissionContext, name: &Name) -> AdmissionResult {
    let indexed = context.indexed()?;
    if let Some((_, external)) = indexed.external_ancestors().find(|(ancestor, _)| *ancestor == &**name) {
        return context.conflict(format!(
            "the name {name:?} is taken by an external ancestor of namespace {external:?}; choose another"
        ));
    }
    if indexed.orphans_of(name).is_empty() {
        return Ok(());
    }
    context.require_cluster_admin(name, "which is the missing parent of other namespaces")
}
