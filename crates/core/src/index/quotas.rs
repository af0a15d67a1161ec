//! What the index works out about hierarchical quotas, and the keys that a change to one makes dirty.

use std::collections::BTreeMap;

use super::{Change, Index, Key, ObjectKey, SyncState};
use crate::forest::Lineage;
use crate::json::short_digest;
use crate::key::NamespacedName;
use crate::quantity::Quantity;
use crate::quota::{Amounts, Counts, GeneratedQuota, Grant, Quota, QuotaWatch, Quotas, Store, Wanted};
use crate::{Name, names};

/// The names that the ResourceQuota of a scoped quota can have, the usual one first. The last is
/// short enough, and no other quota's.
fn scoped_names(namespace: &str, name: &str) -> [String; 3] {
    let base = names::GENERATED_QUOTA;
    let short = short_digest(&name.into());
    [format!("{base}-{name}"), format!("{base}.{namespace}.{name}"), format!("{base}.{namespace}.{short}")]
}

impl Index {
    /// False if they are switched off, or their CRD is absent or going.
    pub fn enforces_quotas(&self) -> bool {
        self.forest().settings.quotas && !self.quotas().crd_going
    }

    pub fn are_quotas_synced(&self) -> bool {
        self.quotas().limits.view == SyncState::Synced && self.quotas().counts.view() == &SyncState::Synced
    }

    /// The quotas at and above the first of `lineage`, from the top down.
    pub fn quotas_over<'a>(
        &'a self,
        lineage: &'a Lineage,
    ) -> impl Iterator<Item = (&'a Name, &'a Name, &'a Quota)> {
        let holders = lineage.names.iter().rev().filter(|name| self.forest().settings.manages(name));
        holders.flat_map(|holder| {
            self.quotas().limits.in_namespace(holder).map(move |(name, quota)| (holder, name, quota))
        })
    }

    /// The namespaces whose quotas count the use of `namespace`, even across a halt. Those of a
    /// cycle are in one order wherever it is entered, so that they share a ledger.
    pub(crate) fn quota_ancestors(&self, namespace: &str) -> Lineage {
        let mut names = self.forest().chain(namespace);
        let repeated = names.last().and_then(|last| self.forest().parent(last));
        if let Some(first) = names.iter().position(|name| Some(name) == repeated) {
            names[first..].sort();
        }
        Lineage { names, halt: None }
    }

    /// The ResourceQuotas that the first of `lineage` should have, by name.
    pub fn wanted_quotas(&self, lineage: &Lineage) -> BTreeMap<Name, Wanted> {
        let mut wanted = BTreeMap::<Name, Wanted>::new();
        for (holder, name, quota) in self.quotas_over(lineage).filter(|(.., quota)| !quota.hard.is_empty()) {
            let Some(mut hard) = self.granted_limits(lineage, holder, quota) else { continue };
            hard.retain(|resource, _| !self.keeps_a_guard_out(lineage, holder, resource));
            // The higher of two scoped quotas of one name has come first, and keeps the usual name.
            let fits = |name: &String| {
                name.len() <= 253 && wanted.get(name.as_str()).is_none_or(|taken| taken.scope == quota.scope)
            };
            let name = match scoped_names(holder, name) {
                _ if quota.scope.is_everything() => names::GENERATED_QUOTA.into(),
                [usual, own, short] => [usual, own].into_iter().find(fits).unwrap_or(short),
            };
            let blank = || Wanted { hard: Amounts::new(), scope: quota.scope.clone() };
            wanted.entry(name.into()).or_insert_with(blank).tighten(&hard);
        }
        // Else a limit on the number of ResourceQuotas, even a tenant's own, could keep out a higher quota's.
        let is_absent =
            |name: &Name| self.quotas().counts.get(&NamespacedName::new(&lineage.names[0], name)).is_none();
        if wanted.len() > 1 && wanted.keys().any(is_absent) {
            let is_in_the_way = |resource: &str| resource.trim_start_matches("count/") == "resourcequotas";
            wanted.values_mut().for_each(|it| it.hard.retain(|resource, _| !is_in_the_way(resource)));
        }
        wanted
    }

    /// Returns whether a limit in `holder` on the number of objects keeps a boundary out of the first of `lineage`,
    /// or a restriction that is inherited from above `holder`. It is then lifted until that is stored.
    fn keeps_a_guard_out(&self, lineage: &Lineage, holder: &Name, resource: &str) -> bool {
        self.history.crowded_out(&lineage.names[0]).any(|key| {
            let is_from_above = |copy: &ObjectKey| {
                let mut above = lineage.names.iter().skip_while(|name| *name != holder).skip(1);
                above.any(|ancestor| {
                    self.entry(&copy.in_namespace(ancestor)).is_some_and(|entry| !entry.is_copy())
                })
            };
            resource.trim_start_matches("count/") == key.target().0.to_string()
                && if let Key::Object(copy) = key { is_from_above(copy) } else { true }
        })
    }

    /// Returns the limits of `quota`, without any grant that it has borrowed and that is no longer lent.
    pub(crate) fn granted_limits(&self, lineage: &Lineage, holder: &Name, quota: &Quota) -> Option<Amounts> {
        let mut hard = quota.hard.clone();
        for grant in quota.is_borrowed.then(|| quota.grants()).into_iter().flatten() {
            let at_or_above = lineage.names.iter().skip_while(|name| *name != holder);
            let mut lenders = at_or_above.flat_map(|name| self.quotas().limits.in_namespace(name));
            match grant {
                _ if lenders.any(|(_, lender)| lender.lends(&grant)) => {}
                Grant::Scope(_) => return None,
                Grant::Storage(resource) => _ = hard.remove(resource),
            }
        }
        Some(hard).filter(|hard| !hard.is_empty())
    }

    /// The wanted ResourceQuotas that Kubernetes does not enforce yet in the first of `lineage`.
    pub(crate) fn uncounted_quotas(&self, lineage: &Lineage) -> Vec<NamespacedName> {
        let mut uncounted = Vec::new();
        for (name, wanted) in self.wanted_quotas(lineage) {
            let place = NamespacedName::new(&lineage.names[0], &name);
            let counts_all = |stored: &GeneratedQuota| {
                stored.enforced && wanted.hard.keys().all(|resource| stored.hard.contains_key(resource))
            };
            uncounted.extend((!self.quotas().counts.get(&place).is_some_and(counts_all)).then_some(place));
        }
        uncounted
    }

    /// What the subtree of `holder` uses of each resource that `quota` limits.
    pub fn usage(&self, holder: &Name, quota: &Quota) -> Amounts {
        let (subtree, counts) = (self.forest().subtree(holder), &self.quotas().counts);
        let total = |resource: &String| {
            let each = subtree.iter().map(|namespace| counts.used(namespace, &quota.scope, resource));
            (resource.clone(), each.fold(Quantity::default(), |sum, used| sum + used))
        };
        quota.hard.keys().map(total).collect()
    }
}

impl Quotas {
    /// Says whether what the object imposes has changed.
    pub(crate) fn store(&mut self, change: Change) -> bool {
        match change {
            Change::Quota(place, new) => {
                let old = self.limits.set(&place, new.map(|boxed| *boxed));
                !old.zip(self.limits.get(&place)).is_some_and(|(old, new)| old.limits_alike(new))
            }
            Change::GeneratedQuota(place, new) => {
                let enforced = new.as_ref().is_some_and(|new| new.enforced);
                self.counts.set(&place, new.map(|boxed| *boxed)).is_some_and(|old| old.enforced) != enforced
            }
            _ => false,
        }
    }

    pub(crate) fn replace(&mut self, stream: QuotaWatch, changes: Vec<Change>) {
        match stream {
            QuotaWatch::Hierarchical => self.limits = Store::default(),
            QuotaWatch::Generated => self.counts = Counts::default(),
        }
        changes.into_iter().for_each(|change| _ = self.store(change));
        *self.view_mut(stream) = SyncState::Synced;
    }

    pub(crate) fn view_mut(&mut self, stream: QuotaWatch) -> &mut SyncState {
        match stream {
            QuotaWatch::Hierarchical => &mut self.limits.view,
            QuotaWatch::Generated => &mut self.counts.store.view,
        }
    }
}

impl Index {
    /// The quotas in `namespace`, and the ResourceQuotas that it has or should have.
    pub(crate) fn quota_keys(&self, namespace: &Name, keys: &mut Vec<Key>) {
        let Quotas { limits, counts, .. } = self.quotas();
        keys.extend(
            limits.in_namespace(namespace).map(|(name, _)| Key::Quota(NamespacedName::new(namespace, name))),
        );
        let mut names: Vec<Name> = counts.in_namespace(namespace).map(|(name, _)| name.clone()).collect();
        if !limits.is_empty() {
            names.extend(self.wanted_quotas(&self.forest().lineage(namespace)).into_keys());
        }
        keys.extend(names.iter().map(|name| Key::GeneratedQuota(NamespacedName::new(namespace, name))));
    }

    /// The quotas whose use includes that of `namespace`.
    pub(crate) fn paying_keys(&self, namespace: &str, keys: &mut Vec<Key>) {
        for holder in self.forest().chain(namespace) {
            let held = self.quotas().limits.in_namespace(&holder);
            keys.extend(held.map(|(name, _)| Key::Quota(NamespacedName::new(&holder, name))));
        }
    }

    /// `imposes` is what [`Quotas::store`] said of the change to `key`.
    pub(crate) fn after_quota(&self, key: &Key, imposes: bool, dirty: &mut Vec<Key>) {
        let reached = match key {
            Key::Quota(place) if imposes => self.forest().subtree(&place.namespace),
            Key::GeneratedQuota(place) => {
                self.paying_keys(&place.namespace, dirty);
                Vec::from_iter(imposes.then(|| place.namespace.clone()))
            }
            _ => Vec::new(),
        };
        for namespace in &reached {
            self.quota_keys(namespace, dirty);
            self.filling_keys(namespace, true, dirty);
        }
    }
}
