//! The labels and annotations that a namespace should have, given its ancestors.

pub use crate::forest::Rejection;
use crate::forest::{Forest, Halt, Lineage};
use crate::model::{Anchor, Namespace, Pair};
use crate::settings::Field;
use crate::{Labels, Name, names};

impl Forest {
    /// Returns the labels or annotations that `name` sets on its branch. An anchor's lists replace those of
    /// the hierarchy.
    pub fn own_pairs(&self, name: &str, field: Field) -> &[Pair] {
        match (self.anchor_of(name), self.hierarchy(name)) {
            (Some((_, anchor)), _) => field.pick(&anchor.spec.labels, &anchor.spec.annotations),
            (None, Some(hierarchy)) => field.pick(&hierarchy.spec.labels, &hierarchy.spec.annotations),
            (None, None) => &[],
        }
    }

    pub fn rejections(&self, name: &str) -> &[Rejection] {
        self.node(name).map_or(&[], |node| &node.rejections)
    }

    /// Returns whether `name` or an ancestor still sets the pair that was rejected.
    pub fn still_wants(&self, name: &str, rejection: &Rejection) -> bool {
        self.inherited_metadata(&self.lineage(name), rejection.field, &[]).get(&rejection.pair.key)
            == Some(&rejection.pair.value)
    }

    /// Returns the managed keys that `below` and a lineage set. In a conflict, the highest ancestor wins.
    fn inherited_metadata(&self, lineage: &Lineage, field: Field, below: &[Pair]) -> Labels {
        let pairs = below.iter().chain(lineage.names.iter().flat_map(|name| self.own_pairs(name, field)));
        let legal = pairs.filter(|pair| self.settings.fault_in(field, pair).is_none());
        let mut gathered: Labels = legal.map(|pair| (pair.key.clone(), pair.value.clone())).collect();
        // An orphan keeps the values of the ancestors that it has lost, so that deleting an ancestor does not
        // lift what it imposed, such as a Pod Security level.
        let orphaned = matches!(lineage.halt, Some(Halt::ParentMissing(_)));
        if let Some(top) =
            self.namespace(lineage.top()).filter(|top| orphaned || top.external_manager().is_some())
        {
            gathered.extend(self.managed_on(top, field));
        }
        gathered
    }

    /// Returns the managed labels that the children of `name` inherit.
    pub(crate) fn inherited_labels(&self, name: &str) -> Labels {
        self.inherited_metadata(&self.lineage(name), Field::Label, &[])
    }

    pub(crate) fn managed_on(&self, namespace: &Namespace, field: Field) -> Labels {
        let stored = field.pick(&namespace.labels, &namespace.annotations).iter();
        stored
            .filter(|(key, _)| self.settings.manages_key(field, key))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }

    /// Returns the tree labels of a namespace that is `offset` levels below the start of `lineage`.
    fn tree_labels(&self, lineage: &Lineage, offset: usize) -> Labels {
        let mut labels = Labels::new();
        let top = self.namespace(lineage.top()).filter(|namespace| namespace.external_manager().is_some());
        let distance = offset + lineage.ancestors().len();
        for (key, value) in top.iter().flat_map(|external| &external.labels) {
            if names::tree_label_owner(key).is_none() {
                continue;
            }
            if distance == 0 {
                labels.insert(key.clone(), value.clone());
            } else if let Ok(depth) = value.parse::<u32>() {
                labels.insert(key.clone(), (depth as usize + distance).to_string());
            }
        }
        let own = lineage.names.iter().enumerate();
        labels.extend(own.map(|(depth, name)| (names::tree_label(name), (depth + offset).to_string())));
        labels
    }

    fn without_rejected(&self, name: &str, field: Field, mut wanted: Labels, stored: &Labels) -> Labels {
        for Rejection { pair, .. } in
            self.rejections(name).iter().filter(|rejection| rejection.field == field)
        {
            if wanted.get(&pair.key) == Some(&pair.value) {
                match stored.get(&pair.key) {
                    Some(old) => wanted.insert(pair.key.clone(), old.clone()),
                    None => wanted.remove(&pair.key),
                };
            }
        }
        wanted
    }

    /// Returns all the labels or annotations that the existing namespace `name` should have.
    ///
    /// Selectors are evaluated against these and not the stored labels, so that a copy never depends on
    /// whether the labels have been written yet.
    pub fn wanted_metadata(&self, name: &str, field: Field) -> Labels {
        let Some(namespace) = self.namespace(name) else { return Labels::new() };
        let stored = field.pick(&namespace.labels, &namespace.annotations);
        let mut wanted = stored.clone();
        if field == Field::Label {
            wanted.remove(names::INCLUDED);
            wanted.remove(names::HAS_CHILDREN);
        } else if self.hierarchy(name).is_some() {
            wanted.remove(names::AWAITS_HIERARCHY);
        }
        if !self.settings.manages(name) {
            return wanted;
        }
        let lineage = self.lineage(name);
        let managed =
            self.without_rejected(name, field, self.inherited_metadata(&lineage, field, &[]), stored);
        wanted.retain(|key, _| !self.settings.manages_key(field, key));
        wanted.extend(managed);
        if field == Field::Label {
            wanted.retain(|key, _| names::tree_label_owner(key).is_none());
            wanted.extend(self.tree_labels(&lineage, 0));
            wanted.insert(names::INCLUDED.into(), "true".into());
            if self.is_parent(name) {
                wanted.insert(names::HAS_CHILDREN.into(), "true".into());
            }
        }
        wanted
    }

    /// Returns whether the managed labels of `name` are still to be written, and so may yet be rejected.
    pub fn awaits_managed_labels(&self, name: &str) -> bool {
        let mut wanted = self.wanted_metadata(name, Field::Label);
        wanted.retain(|key, _| self.settings.manages_key(Field::Label, key));
        self.namespace(name).is_some_and(|namespace| {
            let mut stored = self.managed_on(namespace, Field::Label);
            // A policy's floor overrides managed Pod Security labels, so those are not compared.
            if namespace.labels.contains_key(names::BOUND) {
                for labels in [&mut stored, &mut wanted] {
                    labels.retain(|key, _| !key.starts_with(names::POD_SECURITY));
                }
            }
            stored != wanted
        })
    }

    /// Returns the labels or annotations that a subnamespace is created with.
    pub fn first_metadata(&self, parent: &Name, name: &str, anchor: &Anchor, field: Field) -> Labels {
        let lineage = self.lineage(parent);
        let own = field.pick(&anchor.spec.labels, &anchor.spec.annotations);
        let managed = self.inherited_metadata(&lineage, field, own);
        let mut wanted = self.without_rejected(name, field, managed, &Labels::new());
        if field == Field::Label {
            wanted.extend(self.tree_labels(&lineage, 1));
            wanted.insert(names::tree_label(name), "0".into());
            wanted.insert(names::INCLUDED.into(), "true".into());
        } else {
            wanted.insert(names::SUBNAMESPACE_OF.into(), parent.to_string());
        }
        wanted
    }
}
