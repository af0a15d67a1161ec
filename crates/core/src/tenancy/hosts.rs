//! The hosts that are in use in a cluster, in a form in which overlaps are found quickly.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::rules::{COLLISIONS, MAX_HOSTS, hosts_in_use};
use crate::Name;
use crate::json::text;
use crate::key::NamespacedName;
use crate::kind::{Kind, KindInfo};
use crate::request::Request;

pub fn claims_hosts(kind: &KindInfo) -> bool {
    COLLISIONS.judges(&Request::of_stored(kind, Value::Null))
}

/// An object that uses hosts.
#[derive(Debug, PartialEq)]
pub struct HostUser {
    pub kind: Kind,
    pub place: NamespacedName,
    pub uid: Box<str>,
    pub created: Box<str>,
}

fn reversed(host: &str) -> String {
    host.chars().rev().collect()
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Hosts {
    /// The oldest user of each host in each namespace. Hosts are reversed, so those of a domain are adjacent.
    users: BTreeMap<(String, Name), Arc<HostUser>>,
    counts: BTreeMap<Name, usize>,
    /// The namespaces that use over [`MAX_HOSTS`]. The rest of theirs are not kept, and so not protected.
    pub crowded: BTreeSet<Name>,
}

impl Hosts {
    pub fn add(&mut self, kind: &Kind, object: &Value) {
        let [uid, created] =
            ["uid", "creationTimestamp"].map(|field| text(&object["metadata"][field]).into());
        let user = Arc::new(HostUser { kind: kind.clone(), place: NamespacedName::of(object), uid, created });
        let namespace = &user.place.namespace;
        let count = self.counts.entry(namespace.clone()).or_default();
        for host in hosts_in_use(&kind.resource, object) {
            let key = (reversed(&host), namespace.clone());
            match self.users.get_mut(&key) {
                Some(known) if user.created < known.created => *known = user.clone(),
                Some(_) => {}
                None if *count == MAX_HOSTS => drop(self.crowded.insert(namespace.clone())),
                None => {
                    *count += 1;
                    self.users.insert(key, user.clone());
                }
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (String, &Arc<HostUser>)> {
        self.users.iter().map(|((host, _), user)| (reversed(host), user))
    }

    /// Returns the users of each host that a request for `host` could also be for. An empty host stands for
    /// every host.
    pub fn overlapping(&self, host: &str) -> impl Iterator<Item = &Arc<HostUser>> {
        let host = host.to_ascii_lowercase();
        let own = (reversed(host.trim_start_matches('*')), host.is_empty() || host.starts_with('*'));
        let wildcards = host.match_indices('.').map(|(at, _)| (reversed(&host[at..]) + "*", false));
        Vec::from_iter(wildcards.chain([own])).into_iter().flat_map(|(start, is_prefix)| {
            let from = self.users.range((start.clone(), Name::default())..);
            from.take_while(move |((key, _), _)| *key == start || (is_prefix && key.starts_with(&start)))
                .map(|(_, user)| user)
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hosts(all: impl IntoIterator<Item = String>) -> Hosts {
        let mut hosts = Hosts::default();
        let ingress =
            json!({"metadata": {"namespace": "a"}, "spec": {"tls": [{"hosts": Vec::from_iter(all)}]}});
        hosts.add(&crate::kind::kind("networking.k8s.io", "v1", "ingresses", "Ingress"), &ingress);
        hosts
    }

    #[test]
    fn hosts_overlap_if_they_are_equal_or_a_wildcard_covers_one() {
        let all =
            ["a.test", "ba.test", "b.a.test", "c.b.a.test", "*.a.test", "*.b.a.test", "*.test", "a.tes"];
        let covers = |one: &str, other: &str| one.strip_prefix('*').is_some_and(|end| other.ends_with(end));
        for (used, claimed) in
            all.iter().flat_map(|used| all.iter().chain(&[""]).map(move |own| (*used, *own)))
        {
            let expected =
                claimed.is_empty() || used == claimed || covers(used, claimed) || covers(claimed, used);
            assert_eq!(
                hosts([used.into()]).overlapping(claimed).next().is_some(),
                expected,
                "{used} {claimed}"
            );
        }
    }

    #[test]
    fn one_namespace_cannot_fill_the_memory() {
        let hosts = hosts((0..=MAX_HOSTS).map(|number| format!("h{number}.test")));
        assert_eq!((hosts.iter().count(), hosts.crowded.len()), (MAX_HOSTS, 1));
    }
}
