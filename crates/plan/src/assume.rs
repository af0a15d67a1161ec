//! Adds placeholders for objects that must exist but could not be read.

use std::collections::BTreeSet;

use pleach_core::entry::inherited_from;
use pleach_core::kind::{self, Kind};
use pleach_core::model::{Hierarchy, Namespace, merge, string_map};
use pleach_core::quota::NamespacedName;
use pleach_core::{Name, names, selector};
use pleach_netpol::network::ancestry;
use serde_json::{Value, json};

use crate::{BaseState, Input, Plan, Store};

pub fn cluster_scoped(name: &str) -> NamespacedName {
    NamespacedName::new(&"".into(), &name.into())
}

fn add_namespace(store: &mut Store, name: &str) -> bool {
    let is_new = names::is_dns_label(name) && store.get(&kind::NAMESPACES, &cluster_scoped(name)).is_none();
    if is_new {
        let metadata = json!({"name": name, "labels": {names::NAMESPACE_NAME: name}});
        store.insert(
            &kind::NAMESPACES,
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}),
        );
    }
    is_new
}

/// Adds the ancestors and hierarchies that the namespaces' tree labels imply.
fn ancestors(store: &mut Store) {
    for (place, object) in store.clone().all(&kind::NAMESPACES) {
        let labels = string_map(&object["metadata"]["labels"]);
        for pair in ancestry(&place.name, &labels)
            .windows(2)
            .filter(|_| Namespace::of(object).external_manager().is_none())
        {
            add_namespace(store, pair[0]);
            if store
                .get(&kind::HIERARCHIES, &NamespacedName::new(&pair[1].into(), &names::HIERARCHY.into()))
                .is_none()
            {
                let metadata = json!({"name": names::HIERARCHY, "namespace": pair[1]});
                let hierarchy = json!({
                    "kind": kind::HIERARCHIES.kind,
                    "metadata": metadata,
                    "spec": {"parent": pair[0]},
                });
                store.insert(&kind::HIERARCHIES, hierarchy);
            }
        }
    }
}

/// Adds the source of each copy that comes from a namespace where `kind` could not be read.
fn sources(store: &mut Store, kind: &Kind, read_in: &BTreeSet<Name>) {
    for (place, copy) in store.clone().all(kind) {
        let from = inherited_from(copy).filter(|from| !read_in.contains(*from));
        let Some(from) =
            from.filter(|from| store.get(kind, &NamespacedName::new(&(*from).into(), &place.name)).is_none())
        else {
            continue;
        };
        let mut source = copy.clone();
        let metadata = json!({
            "namespace": from,
            "labels": {names::INHERITED_FROM: null},
            "annotations": {selector::ALL: "true"},
        });
        merge(&mut source, &json!({"metadata": metadata}));
        store.insert(kind, source);
    }
}

/// Returns the namespaces that an object needs: the parent that it names, and the one that holds it.
fn needs(kind: &Kind, object: &Value) -> Vec<Name> {
    let parent = match kind {
        _ if *kind == *kind::NAMESPACES => Namespace::of(object).annotated_parent().map(Name::from),
        _ if *kind == *kind::HIERARCHIES => {
            let hierarchy = Hierarchy::of(object);
            Some(hierarchy.relocation.map_or(hierarchy.spec.parent.into(), |relocation| relocation.to))
        }
        _ => None,
    };
    parent.into_iter().chain([NamespacedName::of(object).namespace]).collect()
}

/// Returns the namespaces that the manifests are in, create, or name as a parent.
pub fn named(input: Input) -> BTreeSet<Name> {
    let all = || input.against.iter().chain(input.manifests);
    let needed = all().flat_map(|manifest| needs(&manifest.kind, &manifest.value));
    needed.chain(made(all())).filter(|name| names::is_dns_label(name)).collect()
}

fn made<'a>(manifests: impl Iterator<Item = &'a crate::Manifest>) -> impl Iterator<Item = Name> {
    manifests
        .filter(|manifest| manifest.kind == *kind::NAMESPACES || manifest.kind == *kind::ANCHORS)
        .map(|manifest| manifest.place.name.clone())
}

pub fn fill(base: &mut BaseState, input: Input, plan: &mut Plan) {
    let is_whole = base.is_whole(&kind::NAMESPACES);
    if base.is_live && !base.is_whole(&kind::HIERARCHIES) {
        ancestors(&mut base.store);
    }
    for (kind, read_in) in &base.read_only_in {
        sources(&mut base.store, kind, read_in);
    }
    let made = BTreeSet::from_iter(made(input.against.iter().chain(input.manifests)));
    // The objects in `against` count as applied, so their namespaces must exist even if the cluster lacks
    // them.
    let needed = named(if is_whole { Input { against: input.against, ..Input::default() } } else { input });
    let mut assumed =
        Vec::from_iter(needed.difference(&made).filter(|name| add_namespace(&mut base.store, name)));
    assumed.retain(|name| !base.is_live && &***name != "default");
    if !assumed.is_empty() {
        let assumed = names::abridge(&assumed, 5);
        plan.unknown.push(format!(
            "these namespaces are in no file, and are taken to exist as empty roots: {assumed}"
        ));
    }
}
