//! Compares stored objects with the guardrails of each policy. The caller lists the objects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::hosts::{HostUser, Hosts, claims_hosts};
use super::rules::{self, Binding, COLLISIONS, MAX_HOSTS, Mode, PLACEHOLDER, RuleSet, Target};
use super::store::{Audit, Tenancy};
use crate::Name;
use crate::catalog::Catalog;
use crate::forest::Forest;
use crate::key::{NamespacedName, title};
use crate::kind::{self, Kind};
use crate::request::Request;

const MAX_NAMED: usize = 20;

/// Returns the kinds whose objects could offend against any of these guardrails, or collide under them.
pub fn kinds_concerned<'a>(catalog: &'a Catalog, all: &[&RuleSet]) -> Vec<&'a Kind> {
    let listable = catalog
        .served
        .iter()
        .filter(|served| served.watchable && (served.namespaced || served.kind == *kind::NAMESPACES));
    let is_concerned = |kind: &&Kind| {
        all.iter().any(|rules| rules.concerns(kind) || (claims_hosts(kind) && rules.restricts(&COLLISIONS)))
    };
    listable.map(|served| &served.kind).filter(is_concerned).collect()
}

/// A policy that binds a namespace: its position in the audit, and how far up its branch begins.
type Bond = (usize, usize);

/// What is to be audited. Two are equal if the same policies bind the same branches.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Auditor {
    policies: Vec<(NamespacedName, Audit)>,
    /// Each bound namespace with its ancestors, and its policies from the top down.
    bound: BTreeMap<Name, (Vec<Name>, Vec<Bond>)>,
    hosts: Hosts,
}

/// Returns the pointer to each list in a rule's settings.
fn lists_in(settings: &Value, pointer: String) -> Vec<String> {
    match settings {
        Value::Array(_) => vec![pointer],
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, field)| lists_in(field, format!("{pointer}/{key}"))).collect()
        }
        _ => Vec::new(),
    }
}

/// Describes each entry of a policy's lists that the higher levels leave no part of.
fn lost_entries(above: &RuleSet, own: &RuleSet, binding: &Binding) -> BTreeSet<String> {
    let mut lost = BTreeSet::new();
    for (rule, settings) in own.iter().filter(|(rule, _)| !above.of(*rule).is_null()) {
        for pointer in lists_in(settings, String::new()) {
            for entry in settings.pointer(&pointer).and_then(Value::as_array).into_iter().flatten() {
                let alone = pointer
                    .rsplit('/')
                    .filter(|key| !key.is_empty())
                    .fold(json!([entry]), |inner, key| json!({key: inner}));
                let both = rule.tighten(above.of(rule), &rule.bind(&alone, binding));
                if both.pointer(&pointer) == Some(&json!([])) {
                    let list = rule.path() + &pointer.replace('/', ".");
                    lost.insert(format!("a higher policy allows no part of {entry} in {list}"));
                }
            }
        }
    }
    lost
}

impl Auditor {
    pub fn new(tenancy: &Tenancy, forest: &Forest) -> Self {
        let mut auditor = Self::default();
        for (place, policy) in &tenancy.policies {
            if let Some(spec) = policy.spec.as_ref().ok().filter(|spec| spec.guarding().next().is_some()) {
                let of = (policy.meta.uid.clone(), spec.clone());
                auditor.policies.push((place.clone(), Audit { of, ..Audit::default() }));
            }
        }
        for name in forest.names().filter(|name| !auditor.policies.is_empty() && forest.is_active(name)) {
            let chain = tenancy.policy_chain(forest, name);
            let position = |place| auditor.policies.binary_search_by_key(&place, |(own, _)| own).ok();
            let bonds = Vec::from_iter(
                chain.applied.iter().filter_map(|applied| Some((position(applied.place)?, applied.top))),
            );
            if !bonds.is_empty() {
                auditor.bound.insert(name.clone(), (chain.chain, bonds));
            }
        }
        auditor
    }

    pub fn namespaces(&self) -> impl ExactSizeIterator<Item = &Name> {
        self.bound.keys()
    }

    pub fn guardrails(&self) -> Vec<&RuleSet> {
        self.policies.iter().map(|(_, audit)| &audit.of.1.guardrails).collect()
    }

    /// Returns whether objects of this kind are needed from outside the branches too.
    pub fn needs_all_of(&self, kind: &Kind) -> bool {
        claims_hosts(kind) && self.guardrails().iter().any(|rules| rules.restricts(&COLLISIONS))
    }

    /// Returns the targets and modes that the API server must judge for these policies.
    pub fn guards(&self) -> Vec<(&'static Target, Mode)> {
        let is_needed = |guard: &(&Target, Mode)| self.policies.iter().any(|(_, audit)| needs(audit, *guard));
        rules::guarded().filter(is_needed).collect()
    }

    /// Records that nothing makes the API server judge a target.
    pub fn lacks(&mut self, guard: (&Target, Mode), why: &str) {
        for (_, audit) in self.policies.iter_mut().filter(|(_, audit)| needs(audit, guard)) {
            audit.shortfalls.push(format!("requests are not checked against it: {why}"));
        }
    }

    /// Records that a kind could not be listed, or all kinds if there is none.
    pub fn missed(&mut self, kind: Option<&Kind>, why: &str) {
        for (_, audit) in &mut self.policies {
            let rules = &audit.of.1.guardrails;
            if kind.is_none_or(|kind| {
                rules.concerns(kind) || (claims_hosts(kind) && rules.restricts(&COLLISIONS))
            }) {
                audit.shortfalls.push(format!("not all offenders are known: {why}"));
            }
        }
    }

    pub fn examine(&mut self, kind: &Kind, object: Value) {
        if claims_hosts(kind) {
            self.hosts.add(kind, &object);
        }
        let request = Request::of_stored(kind, object);
        let namespace = request.home();
        for (position, levels_up) in self.bound.get(&namespace).into_iter().flat_map(|(_, bonds)| bonds) {
            let Audit { of: (_, spec), offenders, .. } = &mut self.policies[*position].1;
            let rules =
                spec.guardrails.bound(&Binding { namespace: &namespace, levels_up: *levels_up, now: 0 });
            if let Some(first) = rules.offences_of(&request).first() {
                offenders.count += 1;
                if offenders.objects.len() < MAX_NAMED {
                    let name = title(&NamespacedName::of(&request.object));
                    // The policy has its own lists, so the status need not repeat them.
                    let offence = rules::limits::subject_of(first);
                    offenders.objects.push(format!("{} {name}: {offence}", kind.kind));
                }
            }
        }
    }

    /// Finds the entries that have no effect in any of a policy's namespaces.
    fn find_lost_entries(&mut self) {
        let uses_name = self.guardrails().iter().any(|rules| json!(rules).to_string().contains(PLACEHOLDER));
        let mut lost = BTreeMap::<usize, BTreeSet<String>>::new();
        let mut crowded = BTreeSet::new();
        let mut seen = BTreeSet::new();
        for (namespace, (_, bonds)) in &self.bound {
            let is_open = |(position, _): &Bond| lost.get(position).is_none_or(|entries| !entries.is_empty());
            let is_new = seen.insert(Vec::from_iter(bonds.iter().map(|(position, _)| position)));
            if !(is_new || (uses_name && bonds.iter().any(is_open))) {
                continue;
            }
            let mut above = BTreeMap::<Mode, RuleSet>::new();
            for (position, levels_up) in bonds {
                let spec = &self.policies[*position].1.of.1;
                let binding = Binding { namespace, levels_up: *levels_up, now: 0 };
                let above = above.entry(spec.mode).or_default();
                let here = lost_entries(above, &spec.guardrails, &binding);
                lost.entry(*position)
                    .and_modify(|all| all.retain(|entry| here.contains(entry)))
                    .or_insert(here);
                above.tighten(&spec.guardrails.bound(&binding));
                let own = spec.guardrails.iter().filter_map(|(rule, _)| rule.shortfall(above.of(rule)));
                crowded.extend(own.map(|why| (*position, why)));
            }
        }
        let lost =
            lost.into_iter().flat_map(|(position, all)| all.into_iter().map(move |why| (position, why)));
        for (position, why) in lost.chain(crowded) {
            self.policies[position].1.shortfalls.push(why);
        }
    }

    /// Finds the hosts that are used both inside and outside a branch, and returns the newer user in each
    /// pair.
    fn find_collisions(&mut self) -> Vec<Arc<HostUser>> {
        let mut newer = Vec::new();
        for (host, own) in self.hosts.iter() {
            let namespace = &own.place.namespace;
            let Some((chain, bonds)) = self.bound.get(namespace) else { continue };
            for (position, levels_up) in bonds {
                let audit = &mut self.policies[*position].1;
                // A status shows no more than this, and the next audit finds the rest once these are mended.
                if audit.shortfalls.len() > MAX_NAMED || !audit.of.1.guardrails.restricts(&COLLISIONS) {
                    continue;
                }
                let crowded = format!(
                    "namespace {namespace} uses over {MAX_HOSTS} hosts, and the rest are not protected"
                );
                if self.hosts.crowded.contains(namespace) && !audit.shortfalls.contains(&crowded) {
                    audit.shortfalls.push(crowded);
                }
                let is_outside = |other: &&Arc<HostUser>| {
                    self.bound
                        .get(&other.place.namespace)
                        .is_none_or(|(above, _)| !above.contains(&chain[*levels_up]))
                };
                if let Some(other) = self.hosts.overlapping(&host).find(is_outside) {
                    let object = format!("{} {}", own.kind.kind, title(&own.place));
                    audit
                        .shortfalls
                        .push(format!("the host {host} of {object} overlaps one in use outside the branch"));
                    newer.push(if own.created >= other.created { own } else { other }.clone());
                }
            }
        }
        newer
    }

    /// Returns the audit of each policy, and the objects that should get an event.
    pub fn finish(mut self) -> (BTreeMap<NamespacedName, Audit>, Vec<Arc<HostUser>>) {
        self.find_lost_entries();
        let collisions = self.find_collisions();
        (self.policies.into_iter().collect(), collisions)
    }
}

fn needs(audit: &Audit, (target, mode): (&Target, Mode)) -> bool {
    audit.of.1.guarding().any(|(own, rules)| own == mode && rules.restricts(target))
}
