//! An in-memory set of a cluster's objects. Clones share the objects, so cloning is cheap.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use pleach_core::entry::inherited_from;
use pleach_core::kind::{self, Kind};
use pleach_core::quota::NamespacedName;
use serde_json::{Value, json};

use crate::manifest::Manifest;

type Objects = BTreeMap<NamespacedName, Arc<Value>>;

/// Objects by kind and name. It has no `Debug`, because it may hold Secrets.
///
/// Most of a large cluster is copies of Roles, RoleBindings, Secrets and ConfigMaps. Equal copies of those
/// share one value, which has no namespace, uid or version. [`Store::whole`] puts the namespace back.
#[derive(Clone, Default)]
pub struct Store {
    objects: BTreeMap<Kind, Objects>,
    /// The copy that was last inserted for each source.
    last_copies: HashMap<(Kind, NamespacedName), Arc<Value>>,
}

/// One object's state in the earlier store and in the later one.
pub(crate) type Difference<'a> = (&'a Kind, &'a NamespacedName, [Option<&'a Value>; 2]);

impl Store {
    pub fn get(&self, kind: &Kind, place: &NamespacedName) -> Option<&Value> {
        self.objects.get(kind)?.get(place).map(|object| &**object)
    }

    pub fn all<'a>(&'a self, kind: &Kind) -> impl Iterator<Item = (&'a NamespacedName, &'a Value)> + use<'a> {
        self.objects.get(kind).into_iter().flatten().map(|(place, object)| (place, &**object))
    }

    pub fn in_namespace<'a>(
        &'a self,
        kind: &Kind,
        namespace: &str,
    ) -> impl Iterator<Item = (&'a NamespacedName, &'a Value)> + use<'a> {
        let first = NamespacedName::new(&namespace.into(), &"".into());
        let rest = self.objects.get(kind).map(|all| all.range(first.clone()..)).into_iter().flatten();
        rest.take_while(move |(place, _)| place.namespace == first.namespace)
            .map(|(place, object)| (place, &**object))
    }

    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.objects.keys()
    }

    /// Like [`Store::get`], but a copy has its namespace too.
    pub fn whole(&self, kind: &Kind, place: &NamespacedName) -> Option<Cow<'_, Value>> {
        let mut object = Cow::Borrowed(self.get(kind, place)?);
        if !place.namespace.is_empty() && object["metadata"]["namespace"].is_null() {
            object.to_mut()["metadata"]["namespace"] = json!(&*place.namespace);
        }
        Some(object)
    }

    pub fn insert(&mut self, kind: &Kind, object: Value) {
        let place = NamespacedName::of(&object);
        let is_shared = !place.namespace.is_empty()
            && (kind.group == kind::RBAC || kind.is("", "secrets") || kind.is("", "configmaps"));
        let object = match inherited_from(&object).filter(|_| is_shared) {
            Some(from) => self.share(kind, NamespacedName::new(&from.into(), &place.name), object),
            None => Arc::new(object),
        };
        self.objects.entry(kind.clone()).or_default().insert(place, object);
    }

    fn share(&mut self, kind: &Kind, source: NamespacedName, mut copy: Value) -> Arc<Value> {
        if let Some(metadata) = copy["metadata"].as_object_mut() {
            for key in ["namespace", "uid", "resourceVersion", "creationTimestamp"] {
                metadata.remove(key);
            }
        }
        let last = self.last_copies.entry((kind.clone(), source)).or_default();
        if **last != copy {
            *last = Arc::new(copy);
        }
        last.clone()
    }

    /// Returns a clone to compare later states with. No later write shares a value with it.
    pub(crate) fn snapshot(&mut self) -> Self {
        self.last_copies.clear();
        self.clone()
    }

    pub(crate) fn remove(&mut self, kind: &Kind, place: &NamespacedName) {
        self.objects.get_mut(kind).map(|all| all.remove(place));
    }

    /// Applies a manifest with no admission.
    pub(crate) fn apply_unchecked(&mut self, manifest: &Manifest) {
        self.insert(&manifest.kind, manifest.applied_to(self.get(&manifest.kind, &manifest.place), None));
    }

    /// Returns the objects that have been written to `later` since this [snapshot](Store::snapshot) of it.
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
