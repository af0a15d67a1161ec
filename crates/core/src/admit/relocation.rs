//! A request on a hierarchy for the manager to move its namespace. It is checked like the move itself.

use super::limits::{self, Arrival};
use super::moves::{self, AbsentParent};
use super::{AdmissionContext, AdmissionResult, expiry};
use crate::forest::Forest;
use crate::intent::Effect;
use crate::model::{Hierarchy, Relocation};
use crate::read::Read;
use crate::{Name, names};

pub fn admit(context: &AdmissionContext, name: &Name, hierarchy: &Hierarchy) -> AdmissionResult {
    let key = names::MOVE;
    let request = context.request;
    let [old, new] =
        [&request.old_object, &request.object].map(|object| &object["metadata"]["annotations"][key]);
    if new.is_null() || old == new {
        return Ok(());
    }
    let Some(Relocation { from, to }) = hierarchy.relocation.as_deref() else {
        let error = format!(
            "metadata.annotations[{key}]: Invalid value: write OLD-PARENT/NEW-PARENT, or use `pleach move`"
        );
        return context.invalid_if_any(vec![error]);
    };
    if let Some(earlier) = Hierarchy::of(&request.old_object).relocation {
        return context.conflict(format!(
            "it is being moved to {:?}; wait for that, or remove the annotation {key}",
            earlier.to
        ));
    }
    let anchors = [from, to].map(|parent| Read::Anchor { parent: parent.clone(), name: name.clone() });
    let live = context.read(anchors)?;
    let Some(namespace) = live.namespace(name).filter(|namespace| namespace.annotated_parent() == Some(from))
    else {
        return context.conflict(format!(
            "{} {name:?} names {from:?} as its parent; use `pleach move`",
            names::NOT_A_SUBNAMESPACE
        ));
    };
    let is_subnamespace = namespace.subnamespace_of().is_some();
    let anchor = live.anchor(from, name).filter(|anchor| is_subnamespace && !anchor.meta.deleting);
    let edit = |forest: &mut Forest| {
        let mut moved = namespace.clone();
        let annotation = if is_subnamespace { names::SUBNAMESPACE_OF } else { names::PARENT };
        moved.annotations.insert(annotation.into(), to.to_string());
        forest.set_namespace(name, Some(moved));
        forest.set_anchor(to, name, anchor.cloned());
    };
    moves::check(context, name, AbsentParent::Refused, edit)?;
    match (is_subnamespace, anchor, live.anchor(to, name)) {
        (_, _, Some(_)) => {
            context.conflict(format!("{to:?} has an anchor called {name:?} already; delete that first"))
        }
        (true, None, _) => {
            context.conflict(format!("its anchor in {from:?} is missing or being deleted; create it first"))
        }
        (true, Some(anchor), _) => moves::refuse_doomed(context, name)
            .and_then(|()| limits::check(context, to, name, Arrival::Anchored))
            .and_then(|()| expiry::arriving(context, name, anchor, [from, to])),
        (false, ..) => Ok(()),
    }?;
    context.intend(Effect::AskedMove { to: to.clone() }, name, &[name, to])
}
