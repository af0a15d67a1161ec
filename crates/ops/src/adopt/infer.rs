//! HNC's flags, read from their effects, for when its Deployment is gone.

use std::collections::{BTreeMap, BTreeSet};

use pleach_core::entry::inherited_from;
use pleach_core::model::{Hierarchy, string_map};
use pleach_core::names;
use pleach_core::settings::Field;
use serde_json::Value;

use crate::cluster::objects::{name, namespace};
use crate::cluster::snapshot::Snapshot;
use crate::manager_flags::Flag;

/// The one `--nopropagation-label` that HNC's own manifests pass.
const RANCHER: (&str, &str) = ("cattle.io/creator", "norman");

/// Returns the keys that a hierarchy sets and that its namespace has.
fn managed_keys(snapshot: &Snapshot, field: Field) -> BTreeSet<String> {
    let namespaces: BTreeMap<_, _> =
        snapshot.namespaces.iter().map(|object| (name(object), object)).collect();
    let mut keys = BTreeSet::new();
    for hierarchy in &snapshot.hierarchies {
        let Some(own) = namespace(hierarchy).and_then(|name| namespaces.get(name)) else { continue };
        let spec = Hierarchy::of(hierarchy).spec;
        let pairs = field.pick(spec.labels, spec.annotations).into_iter();
        keys.extend(
            pairs.filter(|pair| own["metadata"][field.key()][&pair.key] == pair.value).map(|pair| pair.key),
        );
    }
    keys.retain(|key| !names::is_reserved_key(key));
    keys
}

/// Returns the keys that are on copied sources and on no copy.
fn unpropagated_keys(snapshot: &Snapshot, field: Field) -> BTreeSet<String> {
    let keys = |object: &Value| string_map(&object["metadata"][field.key()]).into_keys();
    let mut on_sources = BTreeSet::new();
    let mut on_copies = BTreeSet::new();
    for objects in snapshot.objects.values() {
        let copies = || objects.iter().filter_map(|object| Some((inherited_from(object)?, object)));
        let copied: BTreeSet<_> = copies().map(|(from, copy)| (Some(from), name(copy))).collect();
        on_copies.extend(copies().flat_map(|(_, copy)| keys(copy)));
        on_sources.extend(
            objects
                .iter()
                .filter(|object| copied.contains(&(namespace(object), name(object))))
                .flat_map(keys),
        );
    }
    on_sources.retain(|key| !on_copies.contains(key) && !names::is_hnc_key(key) && key != names::MANAGED_BY);
    on_sources
}

pub fn flags(snapshot: &Snapshot) -> Vec<Flag> {
    let mut flags = Vec::new();
    let mut add = |flag: String, value: String| flags.push((flag, Some(value)));
    let (included, excluded): (Vec<_>, Vec<_>) = snapshot
        .namespaces
        .iter()
        .partition(|object| object["metadata"]["labels"][names::INCLUDED] == "true");
    for namespace in excluded.into_iter().filter(|_| !included.is_empty()) {
        add("excluded-namespace".into(), name(namespace).into());
    }
    for field in Field::BOTH {
        for key in managed_keys(snapshot, field) {
            add(format!("managed-namespace-{}", field.noun()), key.replace('.', r"\."));
        }
        for key in unpropagated_keys(snapshot, field) {
            add(format!("unpropagated-{}", field.noun()), key);
        }
    }
    let mut ranchers = snapshot
        .objects
        .values()
        .flatten()
        .filter(|object| object["metadata"]["labels"][RANCHER.0] == RANCHER.1)
        .peekable();
    if ranchers.peek().is_some() && ranchers.all(|object| inherited_from(object).is_none()) {
        add("nopropagation-label".into(), format!("{}={}", RANCHER.0, RANCHER.1));
    }
    if !snapshot.generated.is_empty() {
        flags.push(("enable-hrq".into(), None));
    }
    flags
}
