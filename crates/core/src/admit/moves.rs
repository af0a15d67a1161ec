//! The rules for every change of ancestry, whichever object it is made through.

use super::limits::{self, Arrival};
use super::{Case, Ruling, overwrites};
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

pub fn refuse_unmanaged(case: &Case, name: &str, role: &str) -> Ruling {
    if case.settings().manages(name) {
        return Ok(());
    }
    case.forbidden(format!(
        "namespace {name:?} is not managed by HNC and cannot be {role}; see the manager's \
         --excluded-namespace and --included-namespace-regex"
    ))
}

pub fn refuse_halted_ancestor(case: &Case, name: &Name) -> Ruling {
    match case.ancestry(name)?.lineage(name).halted_ancestor() {
        Some(ancestor) => case.forbidden(format!(
            "the ancestor {ancestor:?} of namespace {name:?} has a critical condition, which must be resolved first"
        )),
        None => Ok(()),
    }
}

/// Judges `edit`, which is the request's effect on the forest, if it changes the parent of `name`.
pub fn check(case: &Case, name: &Name, absent: AbsentParent, edit: impl Fn(&mut Forest)) -> Ruling {
    let before = case.ancestry(name)?;
    let mut after = before.clone();
    edit(&mut after);
    let parent = after.parent(name).cloned();
    if parent.as_ref() == before.parent(name) {
        return Ok(());
    }
    refuse_halted_ancestor(case, name)?;
    if let Some(parent) = &parent {
        refuse_unmanaged(case, parent, "a parent")?;
        if parent == name {
            return case.conflict(format!("illegal parent: {name:?} cannot be its own parent"));
        }
        if !case.ancestry(parent)?.is_active(parent) && absent == AbsentParent::Refused {
            return case.forbidden(format!("requested parent {parent:?} does not exist; create it first"));
        }
        let chain = after.chain(name);
        if chain.last().and_then(|last| after.parent(last)) == Some(name) {
            let cycle = describe_cycle(&chain);
            return case
                .conflict(format!("illegal parent: it would make the {cycle}; move {parent:?} first"));
        }
        if before.is_active(parent) {
            refuse_doomed(case, parent)?;
        }
        overwrites::of_move(case, name, after.clone())?;
    }
    require_rights(case, name, parent.as_ref())?;
    super::tenancy::moving(case, name, before, &after)?;
    if let Some(parent) = &parent {
        let is_subnamespace = after.namespace(name).is_some_and(|moved| moved.subnamespace_of().is_some());
        limits::check(case, parent, name, if is_subnamespace { Arrival::Annotated } else { Arrival::Full })?;
    }
    let under = Vec::from_iter([name].into_iter().chain(&parent));
    case.intend(Effect::Move { to: parent.clone() }, name, &under)
}

/// Nothing may join a branch whose deletion has been consented to, because the consent was not for it.
pub fn refuse_doomed(case: &Case, name: &Name) -> Ruling {
    match case.anchored_ancestry(name)?.doomed_ancestor(name) {
        Some(doomed) if doomed == *name => {
            case.forbidden(format!("namespace {name:?} is being deleted; wait until it is gone"))
        }
        Some(doomed) => case.forbidden(format!(
            "the ancestor {doomed:?} of namespace {name:?} is being deleted; wait until it is gone"
        )),
        None => Ok(()),
    }
}

/// The rights to make `parent` anyone's parent.
pub fn require_rights_on_parent(case: &Case, parent: &Name) -> Ruling {
    if case.ancestry(parent)?.is_active(parent) {
        return case.require_admin(parent, "proposed parent");
    }
    case.require_cluster_admin(parent, "which is the proposed parent and does not exist")
}

fn require_rights(case: &Case, name: &Name, parent: Option<&Name>) -> Ruling {
    let live = &case.facts.forest;
    let old = live.lineage(name);
    match &old.halt {
        // Else a tenant could leave a tree by deleting a parent, or take in another's orphan.
        Some(Halt::ParentMissing(missing)) => {
            case.require_cluster_admin(missing, &format!("which is the missing parent of {name}"))?;
        }
        Some(Halt::InCycle(members)) => {
            members.iter().try_for_each(|member| case.require_admin(member, "member of a cycle"))?;
        }
        Some(Halt::IllegalParent(_)) => {}
        None if old.ancestors().is_empty() => {}
        None => {
            // A terminating parent is about to be no part of any tree.
            let active = parent.filter(|parent| live.is_active(parent));
            let new = active.map(|parent| live.lineage(parent).names).unwrap_or_default();
            match old.ancestors().iter().find(|ancestor| new.contains(ancestor)) {
                Some(common) => return case.require_admin(common, "most recent common ancestor"),
                None => case.require_admin(old.top(), "current root ancestor")?,
            }
        }
    }
    parent.map_or(Ok(()), |parent| require_rights_on_parent(case, parent))
}

/// The rules for bringing a namespace called `name` into being, directly or through an anchor.
pub fn check_name(case: &Case, name: &Name) -> Ruling {
    let indexed = case.indexed()?;
    if let Some((_, external)) = indexed.external_ancestors().find(|(ancestor, _)| *ancestor == &**name) {
        return case.conflict(format!(
            "the name {name:?} is taken by an external ancestor of namespace {external:?}; choose another"
        ));
    }
    if indexed.orphans_of(name).is_empty() {
        return Ok(());
    }
    case.require_cluster_admin(name, "which is the missing parent of other namespaces")
}
