//! Requests that change which namespaces a ClusterTenancyPolicy selects, or where its branch begins.
//!
//! A label counts for the whole branch below it, whether it is set on a Namespace, handed down by a hierarchy
//! or an anchor, or comes with a move.

use super::{Case, Ruling};
use crate::intent::Effect;
use crate::key::Place;
use crate::model::{Namespace, Pair};
use crate::read::Read;
use crate::settings::Field;
use crate::tenancy::spec::Spec;
use crate::tenancy::{Binding, Policy};
use crate::{Name, names};

/// Requires the author of each of `policies` that selects a namespace at or below `name`.
fn require_authors_below<'a>(
    case: &Case,
    name: &Name,
    policies: impl Iterator<Item = (&'a Place, &'a Policy)>,
    what: &str,
) -> Ruling {
    for (place, policy) in policies {
        let is_selected = |member: &Name| {
            case.facts
                .forest
                .namespace(member)
                .is_some_and(|namespace| policy.selector.matches(&namespace.labels))
        };
        if case.branch(name)?.iter().any(is_selected) {
            case.require_author(place, what)?;
        }
        // A selected namespace could be on its way in.
        case.intend(Effect::Edit, name, &[name])?;
    }
    Ok(())
}

/// No label that a cluster-wide policy selects by may change on a branch that it binds.
fn selected_keys(case: &Case, name: &Name, is_changed: impl Fn(&str) -> bool) -> Ruling {
    let policies = case.tenancy()?.in_namespace("");
    let touched = policies.filter(|(_, policy)| policy.selector.0.iter().any(|term| is_changed(&term.key)));
    require_authors_below(case, name, touched, "change a label that is selected by")
}

/// Judges the labels that a hierarchy or an anchor sets on the branch of `name`.
pub fn managed_labels(case: &Case, name: &Name, old: &[Pair], new: &[Pair]) -> Ruling {
    let values = |pairs: &[Pair], key: &str| {
        Vec::from_iter(pairs.iter().filter(|pair| pair.key == key).map(|pair| pair.value.clone()))
    };
    if old == new { Ok(()) } else { selected_keys(case, name, |key| values(old, key) != values(new, key)) }
}

/// Judges an update of a Namespace.
pub fn namespace(case: &Case, name: &Name, old: &Namespace, new: &Namespace) -> Ruling {
    let role = |namespace: &Namespace| {
        (namespace.external_manager().is_some(), namespace.subnamespace_of().map(String::from))
    };
    if !case.settings().manages(name) || (old.labels == new.labels && role(old) == role(new)) {
        return Ok(());
    }
    let tenancy = case.tenancy()?;
    if !tenancy.selects_by_labels() {
        return Ok(());
    }
    let live = case.anchored_ancestry(name)?;
    let bounds = tenancy.binding(live, name).bounds;
    let toggled = || {
        let policies = tenancy.in_namespace("");
        policies.filter(|(_, policy)| {
            policy.selector.matches(&old.labels) != policy.selector.matches(&new.labels)
        })
    };
    for (place, _) in toggled().filter(|(place, _)| bounds.iter().any(|bound| bound.place == *place)) {
        case.require_author(place, "change what is selected by")?;
    }
    require_authors_below(case, name, toggled(), "change what is selected by")?;

    // An external root and an orphan hand down their own labels, and a subnamespace those of its anchor.
    case.read(
        new.subnamespace_of().map(|parent| Read::Anchor { parent: parent.into(), name: name.clone() }),
    )?;
    let [before, after] = [old, new].map(|namespace| {
        let mut forest = live.clone();
        forest.set_namespace(name, Some(namespace.clone()));
        forest.labels_handed_down(name)
    });
    selected_keys(case, name, |key| before.get(key) != after.get(key))
}

/// Judges a move of `name`, which is bound as `old` before it and as `new` after it.
pub fn moving(case: &Case, name: &Name, old: &Binding, new: &Binding) -> Ruling {
    // A policy that selects a new ancestor as well as a descendant begins higher up from then on.
    let binds = |binding: &Binding, place| binding.bounds.iter().any(|bound| bound.place == place);
    let raised = case.tenancy()?.in_namespace("").filter(|(place, policy)| {
        binds(new, *place) && !binds(old, *place) && policy.spec.as_ref().is_ok_and(Spec::depends_on_top)
    });
    require_authors_below(case, name, raised, "move the top of a branch that is bound by")?;
    // What the tree gives a namespace goes with a move.
    selected_keys(case, name, |key| {
        names::tree_label_owner(key).is_some() || case.settings().manages_key(Field::Label, key)
    })
}
