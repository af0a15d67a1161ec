//! Judges the labels and annotations in an anchor's or a hierarchy's spec, as edits of the namespaces that
//! they reach. The manager makes those edits, and guardrails exempt it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{AdmissionContext, AdmissionResult, Request, rules};
use crate::model::{Anchor, Namespace, Pair, string_map};
use crate::tenancy::EffectivePolicy;
use crate::tenancy::rules::{Mode, NAMESPACES};
use crate::{Name, kind};

/// Judges the request's change on top of `base`. `old` is null for a namespace that does not exist yet.
fn judge(
    context: &AdmissionContext,
    in_force: &EffectivePolicy,
    mut base: Value,
    old: Value,
) -> AdmissionResult {
    let request = context.request;
    for field in ["labels", "annotations"] {
        let [before, after] = [&request.old_object, &request.object]
            .map(|object| Vec::<Pair>::deserialize(&object["spec"][field]).unwrap_or_default());
        let mut map = string_map(&base["metadata"][field]);
        for pair in before.iter().filter(|pair| !after.contains(pair)) {
            map.remove(&pair.key);
        }
        map.extend(after.iter().filter(|pair| !before.contains(pair)).map(Pair::to_entry));
        base["metadata"][field] = json!(map);
    }
    let edit = Request {
        user_info: request.user_info.clone(),
        old_object: old,
        ..Request::of_stored(&kind::NAMESPACES, base)
    };
    rules::guard_under(context, in_force, &edit, |target| *target == NAMESPACES)
}

pub fn check(context: &AdmissionContext, name: &Name) -> AdmissionResult {
    let forest = context.index.forest();
    let request = context.request;
    if forest.namespace(name).is_none() {
        let parent = context.namespace();
        let mut labels = forest.inherited_labels(&parent);
        let base = json!({"metadata": {"labels": labels}});
        labels.extend(Anchor::of(&request.object).spec.labels.iter().map(Pair::to_entry));
        let in_force = context.index.tenancy().policy_chain_under(forest, &parent, name, &labels).effective();
        return judge(context, &in_force, base, Value::Null);
    }
    if ["labels", "annotations"]
        .iter()
        .all(|field| request.object["spec"][field] == request.old_object["spec"][field])
    {
        return Ok(());
    }
    let keys = Mode::AT_ADMISSION.map(|mode| mode.key(NAMESPACES.name));
    for reached in forest.subtree(name) {
        let is_guarded = |stored: &&Namespace| keys.iter().any(|key| stored.labels.contains_key(key));
        if let Some(stored) = forest.namespace(&reached).filter(is_guarded) {
            let old = json!({"metadata": {"labels": stored.labels, "annotations": stored.annotations}});
            judge(context, &context.policies_of(&reached)?.1, old.clone(), old)?;
        }
    }
    Ok(())
}
