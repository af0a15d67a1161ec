//! The rules for every change of ancestry, whichever object it is made through.

use super::limits::{self, Arrival};
use super::{AdmissionContext, AdmissionResult, overwrites};
use crate::Name;
use crate::conditions::describe_cycle;
use crate::forest::{Forest, Halt};
use crate::intent::Effect;

/// What becomes of a parent that does not exist.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AbsentParent {
    Refused,
    /// A cluster's admin may name it, so that a tree can be applied in any order.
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
            "the ancestor {ancestor:?} of namespace {name:?} has a critical condition, which must be resolved first"
        )),
        None => Ok(()),
    }
}

/// Judges `edit`, which is the request's effect on the forest, if it changes the parent of `name`.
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
        limits::check(
            context,
            parent,
            name,
            if is_subnamespace { Arrival::Annotated } else { Arrival::Full },
        )?;
    }
    let under = Vec::from_iter([name].into_iter().chain(&parent));
    context.intend(Effect::Move { to: parent.clone() }, name, &under)
}

/// Nothing may join a branch whose deletion has been consented to, because the consent was not for it.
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

/// The rights to make `parent` anyone's parent.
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
        // Else a tenant could leave a tree by deleting a parent, or take in another's orphan.
        Some(Halt::ParentMissing(missing)) => {
            context.require_cluster_admin(missing, &format!("which is the missing parent of {name}"))?;
        }
        Some(Halt::InCycle(members)) => {
            members.iter().try_for_each(|member| context.require_admin(member, "member of a cycle"))?;
        }
        Some(Halt::IllegalParent(_)) => {}
        None if old.ancestors().is_empty() => {}
        None => {
            // A terminating parent is about to be no part of any tree.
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

/// The rules for bringing a namespace called `name` into being, directly or through an anchor.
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
