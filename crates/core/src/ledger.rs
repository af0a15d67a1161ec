//! The ledger, which makes a quota exact across requests, replicas and restarts.
//!
//! The API server charges a request by updating the status of a generated ResourceQuota. That is
//! admitted only once it is written in the ledger of the topmost quota, by compare-and-swap. So
//! whoever books next sees every charge that has been admitted, in one of two ways:
//!
//! - As a [`Reservation`], which gives the use that its ResourceQuota may have after one version.
//!   Once a watch shows a later version, the charge is in that or can never be stored.
//! - In the counts, which must have reached [`Ledger::settled_through`]. Whoever removes a
//!   reservation raises that to the version that replaced it.
//!
//! No step rests on a clock or on who leads.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::generated;
use crate::index::Index;
use crate::model::{Meta, items, text};
use crate::quantity::Quantity;
use crate::quota::{Amounts, Counts, GeneratedQuota, NamespacedName, Scope, amounts, amounts_json};
use crate::request::{Denial, Request};
use crate::{Name, kind, names};

/// How many reservations a booking leaves alone, although they have been passed.
const RECENT: usize = 3;

#[derive(Debug, Clone, PartialEq)]
pub struct Reservation {
    pub place: NamespacedName,
    /// The version of the ResourceQuota that the charge updates.
    pub version: u64,
    pub scope: Scope,
    pub used: Amounts,
}

impl Reservation {
    /// Whether `counts` leave it open that the charge is still to be stored.
    pub fn is_pending(&self, uid: &str, counts: &Counts) -> bool {
        match counts.get(&self.place).filter(|stored| *stored.meta.uid == *uid) {
            Some(stored) => stored.version <= self.version,
            None => counts.reached() < self.version,
        }
    }
}

/// An update by which the API server raises the use in a generated ResourceQuota.
#[derive(Debug, Clone, PartialEq)]
pub struct Charge {
    pub uid: Box<str>,
    pub reservation: Reservation,
    pub growth: Amounts,
}

impl Charge {
    /// `None` for any other update of the status.
    pub fn of(request: &Request) -> Option<Self> {
        let from_quota_admission = request.user_info.username == names::API_SERVER_USER && !request.dry_run;
        Self::between(&request.old_object, &request.object).filter(|_| from_quota_admission)
    }

    pub fn between(old: &Value, new: &Value) -> Option<Self> {
        let (place, old, used) =
            (NamespacedName::of(old), GeneratedQuota::of(old), amounts(&new["status"]["used"]));
        let change = |(resource, now): (&String, &Quantity)| {
            (resource.clone(), *now - old.used.get(resource).copied().unwrap_or_default())
        };
        let growth: Amounts = used.iter().map(change).filter(|(_, by)| *by > Quantity::default()).collect();
        ((generated::QUOTAS.reserves_name)(&place.name) && !growth.is_empty()).then_some(Self {
            uid: old.meta.uid,
            reservation: Reservation { place, version: old.version, scope: old.scope, used },
            growth,
        })
    }
}

/// Where a charge is to be booked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Route {
    /// The tree or the quotas are not known whole.
    Unknown,
    /// Quotas are not enforced, or the namespace is cut off from those that it had.
    Exempt,
    /// No quota is known above it, so either the index or the ResourceQuota is a moment behind.
    Unclaimed,
    /// The name of the ledger, which is that of the highest namespace with a quota.
    Ledger(Name),
}

pub fn route(index: &Index, namespace: &str) -> Route {
    if !index.enforces_quotas() {
        return Route::Exempt;
    }
    if !index.are_quotas_synced() || !(index.is_tree_synced() || index.is_uninstalling()) {
        return Route::Unknown;
    }
    let (lineage, quota_ancestors) = (index.forest().lineage(namespace), index.quota_ancestors(namespace));
    match index.quotas_over(&quota_ancestors).next() {
        Some((top, ..)) => Route::Ledger(top.clone()),
        None if lineage.halt.is_some() || !index.forest().settings.manages(namespace) => Route::Exempt,
        None => Route::Unclaimed,
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ledger {
    /// Absent until it is stored.
    pub meta: Option<Meta>,
    /// Counts that have not reached this version may lack a charge that is no longer reserved.
    pub settled_through: u64,
    /// The latest for each ResourceQuota, by its uid.
    pub reservations: BTreeMap<Box<str>, Reservation>,
}

impl Ledger {
    pub fn of(object: &Value) -> Self {
        let version = |value: &Value| text(value).parse().unwrap_or_default();
        let reservation = |it: &Value| {
            let place =
                NamespacedName { namespace: text(&it["namespace"]).into(), name: text(&it["name"]).into() };
            let (scope, used) = (Scope(text(&it["scope"]).into()), amounts(&it["used"]));
            (text(&it["uid"]).into(), Reservation { place, version: version(&it["version"]), scope, used })
        };
        Self {
            meta: Some(Meta::of(object)),
            settled_through: version(&object["spec"]["settledThrough"]),
            reservations: items(&object["spec"]["reservations"]).iter().map(reservation).collect(),
        }
    }

    /// The object to store, which names the version that it was read at.
    pub fn to_object(&self, name: &str) -> Value {
        let reservation = |uid: &str, it: &Reservation| {
            json!({
                "namespace": &*it.place.namespace,
                "name": &*it.place.name,
                "uid": uid,
                "version": it.version.to_string(),
                "scope": it.scope.0,
                "used": amounts_json(&it.used),
            })
        };
        // One empty entry tells the server to keep no managedFields, which makes each write quicker.
        let mut metadata = json!({"name": name, "managedFields": [{}]});
        if let Some(meta) = &self.meta {
            (metadata["uid"], metadata["resourceVersion"]) = (json!(meta.uid), json!(meta.version));
        }
        let reservations: Vec<_> = self.reservations.iter().map(|(uid, it)| reservation(uid, it)).collect();
        json!({
            "apiVersion": kind::LEDGERS.api_version(),
            "kind": kind::LEDGERS.kind,
            "metadata": metadata,
            "spec": {"settledThrough": self.settled_through.to_string(), "reservations": reservations},
        })
    }

    /// Whether a booking that was judged on `counts` may be stored.
    pub fn is_covered_by(&self, counts: &Counts) -> bool {
        // One that is absent may have been deleted, with its mark.
        self.meta.is_some() && counts.reached() >= self.settled_through
    }

    /// `counts` were listed after the ledger was read, so nothing settled is missing from them.
    pub fn rebase_on(&mut self, counts: &Counts) {
        self.settled_through = counts.reached();
    }

    /// Checks `charge` against every quota above it, and reserves it. `others` are the remaining
    /// ledgers, which have the latest charges of a subtree that has just come under this one.
    pub fn book<'a>(
        &mut self,
        index: &Index,
        counts: &Counts,
        others: impl IntoIterator<Item = &'a Self>,
        charge: &Charge,
    ) -> Result<(), Denial> {
        let mut new = charge.reservation.clone();
        let earlier = self.reservations.get(&charge.uid);
        if !new.is_pending(&charge.uid, counts)
            || earlier.is_some_and(|earlier| earlier.version > new.version)
        {
            let message = "the quota has changed since this request was counted; try again".into();
            return Err(Denial { code: 409, reason: "Conflict", message });
        }
        // Only one update of a version can be stored, so a retry costs nothing.
        for (resource, used) in
            earlier.filter(|it| it.version == new.version).into_iter().flat_map(|it| &it.used)
        {
            new.used.entry(resource.clone()).and_modify(|held| *held = *used.max(held)).or_insert(*used);
        }

        let elsewhere: Vec<_> = others.into_iter().flat_map(|other| &other.reservations).collect();
        let all = self.reservations.iter().chain(elsewhere).chain([(&charge.uid, &new)]);
        let mut pending = BTreeMap::<&Name, Vec<&Reservation>>::new();
        for (_, it) in all.filter(|(uid, it)| it.scope == new.scope && it.is_pending(uid, counts)) {
            pending.entry(&it.place.namespace).or_default().push(it);
        }
        let used = |namespace: &Name, resource: &str| {
            let reserved =
                pending.get(namespace).into_iter().flatten().filter_map(|it| it.used.get(resource));
            reserved.copied().fold(counts.used(namespace, &new.scope, resource), Quantity::max)
        };

        let quota_ancestors = index.quota_ancestors(&new.place.namespace);
        for (holder, name, quota) in
            index.quotas_over(&quota_ancestors).filter(|(.., quota)| quota.scope == new.scope)
        {
            let (subtree, mut excess) = (index.forest().subtree(holder), String::new());
            for (resource, requested) in &charge.growth {
                let Some(limit) = quota.hard.get(resource) else { continue };
                let total = subtree.iter().fold(Quantity::default(), |sum, each| sum + used(each, resource));
                if total > *limit {
                    let before = total - *requested;
                    excess += &format!(
                        ", requested: {resource}={requested}, used: {resource}={before}, limited: {resource}={limit}"
                    );
                }
            }
            if !excess.is_empty() {
                let message = format!("{} in namespace {holder:?}: {name:?}{excess}", names::QUOTA_EXCEEDED);
                return Err(Denial { code: 403, reason: "Forbidden", message });
            }
        }
        self.reservations.insert(charge.uid.clone(), new);
        // A small ledger is quick to write. The latest stay, as other replicas may not have passed them yet.
        let mut by_age: Vec<_> =
            self.reservations.iter().map(|(uid, it)| (it.version, uid.clone())).collect();
        by_age.sort();
        self.settle(counts, &by_age.into_iter().rev().skip(RECENT).map(|(_, uid)| uid).collect());
        Ok(())
    }

    /// Removes those of `uids` that `counts` have moved past.
    pub fn settle(&mut self, counts: &Counts, uids: &BTreeSet<Box<str>>) {
        let settled =
            self.reservations.extract_if(.., |uid, it| uids.contains(uid) && !it.is_pending(uid, counts));
        let replacements = settled.filter_map(|(_, it)| counts.get(&it.place).map(|stored| stored.version));
        self.settled_through = replacements.fold(self.settled_through, u64::max);
    }
}
