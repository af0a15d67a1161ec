//! An in-memory set of a cluster's objects. Clones share the objects, so cloning is cheap.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use pleach_core::kind::Kind;
use pleach_core::quota::NamespacedName;
use serde_json::Value;

use crate::manifest::Manifest;

type Objects = BTreeMap<NamespacedName, Arc<Value>>;

/// Objects by kind and name. It has no `Debug`, because it may hold Secrets.
#[derive(Clone, Default)]
pub struct Store(BTreeMap<Kind, Objects>);

/// One object's state in the earlier store and in the later one.
pub(crate) type Difference<'a> = (&'a Kind, &'a NamespacedName, [Option<&'a Value>; 2]);

impl Store {
    pub fn get(&self, kind: &Kind, place: &NamespacedName) -> Option<&Value> {
        self.0.get(kind)?.get(place).map(|object| &**object)
    }

    pub fn all<'a>(&'a self, kind: &Kind) -> impl Iterator<Item = (&'a NamespacedName, &'a Value)> + use<'a> {
        self.0.get(kind).into_iter().flatten().map(|(place, object)| (place, &**object))
    }

    pub fn in_namespace<'a>(
        &'a self,
        kind: &Kind,
        namespace: &str,
    ) -> impl Iterator<Item = (&'a NamespacedName, &'a Value)> + use<'a> {
        let first = NamespacedName::new(&namespace.into(), &"".into());
        let rest = self.0.get(kind).map(|all| all.range(first.clone()..)).into_iter().flatten();
        rest.take_while(move |(place, _)| place.namespace == first.namespace)
            .map(|(place, object)| (place, &**object))
    }

    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.0.keys()
    }

    pub fn insert(&mut self, kind: &Kind, object: Value) {
        self.0.entry(kind.clone()).or_default().insert(NamespacedName::of(&object), Arc::new(object));
    }

    pub(crate) fn remove(&mut self, kind: &Kind, place: &NamespacedName) {
        self.0.get_mut(kind).map(|all| all.remove(place));
    }

    /// Applies a manifest with no admission.
    pub(crate) fn apply_unchecked(&mut self, manifest: &Manifest) {
        self.insert(&manifest.kind, manifest.applied_to(self.get(&manifest.kind, &manifest.place), None));
    }

    /// Returns the objects that have been written since this store was cloned to make `later`.
    pub(crate) fn differences<'a>(&'a self, later: &'a Self) -> Vec<Difference<'a>> {
        let mut found = Vec::new();
        for kind in BTreeSet::from_iter(self.kinds().chain(later.kinds())) {
            let gone = self.all(kind).filter(|(place, _)| later.get(kind, place).is_none());
            found.extend(gone.map(|(place, old)| (kind, place, [Some(old), None])));
            let both = later.all(kind).map(|(place, new)| (kind, place, [self.get(kind, place), Some(new)]));
            found.extend(
                both.filter(|(_, _, [old, new])| old.map(std::ptr::from_ref) != new.map(std::ptr::from_ref)),
            );
        }
        found
    }
}
