//! How policies and NetworkPolicies enter the index, and the keys that a change to one makes dirty.

use super::{Change, Index, Key, SyncState};
use crate::key::NamespacedName;
use crate::tenancy::{EXCEPTION_NOTICE, EXPIRY_NOTICE, Tenancy, TenancyWatch};
use crate::{Name, names};

impl Tenancy {
    /// Says whether what a policy imposes has changed.
    pub(crate) fn store(&mut self, change: Change) -> bool {
        match change {
            Change::Policy(place, new) => {
                let old = self.policies.remove(&place);
                let is_same = old.zip(new.as_deref()).is_some_and(|(old, new)| old.is_like(new));
                self.policies.extend(new.map(|new| (place, *new)));
                !is_same
            }
            Change::Boundary(place, new) => {
                self.fences.remove(&place);
                self.fences.extend(new.map(|new| (place, new)));
                false
            }
            _ => false,
        }
    }

    pub(crate) fn replace(&mut self, stream: TenancyWatch, changes: Vec<Change>) {
        match stream {
            TenancyWatch::NetworkPolicies => self.fences.clear(),
            _ => self
                .policies
                .retain(|place, _| place.namespace.is_empty() == (stream == TenancyWatch::Policies)),
        }
        changes.into_iter().for_each(|change| _ = self.store(change));
        self.views[stream as usize] = SyncState::Synced;
    }
}

impl Index {
    /// Whether NetworkPolicies have to be watched.
    pub fn has_boundaries(&self) -> bool {
        let forest = self.forest();
        self.tenancy().policies.values().flat_map(|it| &it.spec).any(|it| it.network.has_boundary())
            || forest
                .names()
                .filter_map(|name| forest.namespace(name))
                .any(|it| it.labels.contains_key(names::ISOLATED))
    }

    pub(crate) fn fence_keys(&self, namespace: &Name, keys: &mut Vec<Key>) {
        let tenancy = self.tenancy();
        if tenancy.knows_fences() {
            let others = tenancy
                .fences_in(namespace)
                .filter(|(place, it)| it.generated || tenancy.widenings.contains_key(place));
            keys.extend(
                others
                    .map(|(place, _)| place.clone())
                    .chain([tenancy.fence_place(namespace)])
                    .map(Key::Boundary),
            );
        }
    }

    pub fn policy_keys(&self) -> impl Iterator<Item = Key> {
        self.tenancy().policies.keys().cloned().map(Key::Policy)
    }

    /// The keys that a policy in `holder` bears on, or with the empty name a cluster-wide one.
    pub(crate) fn bound_keys(&self, holder: &Name, keys: &mut Vec<Key>) {
        for namespace in if holder.is_empty() {
            self.forest().names().cloned().collect()
        } else {
            self.forest().subtree(holder)
        } {
            self.place_keys(&namespace, keys);
            self.fence_keys(&namespace, keys);
            self.filling_keys(&namespace, true, keys);
        }
    }

    pub(crate) fn tenancy_keys(&self) -> Vec<Key> {
        let mut keys = Vec::from_iter(self.policy_keys());
        if self.is_tree_synced() {
            self.bound_keys(&"".into(), &mut keys);
        }
        keys
    }

    /// `imposes` is what [`Tenancy::store`] said of the change to `key`.
    pub(crate) fn after_tenancy(&self, key: &Key, imposes: bool, dirty: &mut Vec<Key>) {
        match key {
            Key::Policy(place) if imposes => self.bound_keys(&place.namespace, dirty),
            Key::Boundary(NamespacedName { namespace, .. }) => {
                dirty.push(Key::Namespace(namespace.clone()));
                self.fence_keys(namespace, dirty);
                self.filling_keys(namespace, true, dirty);
            }
            _ => {}
        }
    }

    /// What has come due since `before`.
    pub(crate) fn timed_keys(&self, before: i64) -> Vec<Key> {
        let (tenancy, forest, mut keys) = (self.tenancy(), self.forest(), Vec::new());
        let (specs, passed) = (
            || tenancy.policies.iter().filter_map(|(place, it)| Some((place, it.spec.as_ref().ok()?))),
            before.min(tenancy.now)..=before.max(tenancy.now),
        );
        for (place, exception) in
            specs().flat_map(|(place, spec)| spec.pod_security.exceptions.iter().map(move |it| (place, it)))
        {
            if [0, EXCEPTION_NOTICE].iter().any(|notice| passed.contains(&(exception.end() - notice))) {
                keys.extend([
                    Key::Policy(place.clone()),
                    Key::Namespace(exception.namespace.as_str().into()),
                ]);
            }
        }
        if specs().all(|(_, it)| it.subnamespaces.ttl.is_none()) {
            return keys;
        }
        for parent in forest.names() {
            let is_near = |it: &crate::model::Anchor| {
                it.expiry.as_ref().is_some_and(|it| it.at - EXPIRY_NOTICE <= tenancy.now)
            };
            keys.extend(
                forest
                    .anchors(parent)
                    .filter(|(_, it)| is_near(it))
                    .map(|(name, _)| Key::Anchor { parent: parent.clone(), name: name.clone() }),
            );
        }
        keys
    }
}
