//! Connections that open or close, between namespaces.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use pleach_core::kind::{self, Kind};
use pleach_core::names::abridge;
use pleach_manifest::Object;
use pleach_netpol::listing::Focus;
use pleach_netpol::ports::Access;
use pleach_netpol::read::{Options, assemble, reduce};
use pleach_netpol::{Network, diff};
use serde_json::{Value, json};

use super::Finder;
use crate::{Class, Store};

/// The pod with no labels that stands in where a namespace has no workload.
const STAND_IN: &str = "any-pod";

fn is_workload(kind: &Kind, object: &Value) -> bool {
    let spec = &object["spec"];
    *kind == *kind::PODS
        || spec["template"]["spec"]["containers"].is_array()
        || spec["jobTemplate"].is_object()
}

fn bears(kind: &Kind, object: &Value) -> bool {
    *kind == *kind::NAMESPACES || kind.kind.ends_with("NetworkPolicy") || is_workload(kind, object)
}

/// The namespace of a workload's title, or else the addresses.
fn end(title: &str) -> &str {
    title
        .strip_suffix("[External]")
        .or(title.split_once('/').filter(|_| title.ends_with(']')).map(|it| it.0))
        .unwrap_or(title)
}

/// Many pairs of workloads share their two accesses, and their two namespaces.
#[derive(Default)]
struct Tally {
    accesses: Vec<[Access; 2]>,
    numbers: HashMap<[Access; 2], usize>,
    ends: BTreeMap<String, BTreeMap<String, Vec<(usize, String)>>>,
    last: usize,
}

impl Tally {
    fn count(&mut self, change: &diff::Change) {
        if !self
            .accesses
            .get(self.last)
            .is_some_and(|[before, after]| (before, after) == (change.before, change.after))
        {
            let pair = [change.before.clone(), change.after.clone()];
            self.last = *self
                .numbers
                .entry(pair.clone())
                .or_insert_with(|| (self.accesses.push(pair), self.accesses.len() - 1).1);
        }
        let (from, to) = (end(change.from), end(change.to));
        let seen = self
            .ends
            .get(from)
            .and_then(|it| it.get(to))
            .is_some_and(|it| it.iter().any(|(number, _)| *number == self.last));
        if !seen {
            let example = if change.from.contains(STAND_IN) && change.to.contains(STAND_IN) {
                String::new()
            } else {
                format!("{} to {}", change.from, change.to)
            };
            self.ends
                .entry(from.into())
                .or_default()
                .entry(to.into())
                .or_default()
                .push((self.last, example));
        }
    }
}

impl Finder<'_> {
    fn network(&mut self, store: &Store, stand_ins: &[Value]) -> Network {
        let (options, mut warnings, mut items) = (Options::default(), Vec::new(), Vec::new());
        let stored = store
            .kinds()
            .flat_map(|kind| store.all(kind).filter(|(_, it)| bears(kind, it)).map(|(_, it)| it));
        for object in stored.chain(stand_ins) {
            reduce(&Object::from(object.clone()), &options)
                .map_or_else(|problem| warnings.push(problem), |item| items.push(item));
        }
        let network = assemble(items, &options, &mut warnings);
        self.unknown.extend(warnings.iter().map(|it| format!("connections: {it}")));
        network
    }

    pub(super) fn connections(&mut self) {
        let (mut touched, mut is_global) = (BTreeSet::new(), false);
        for (kind, place, [old, new]) in
            self.written.iter().filter(|(kind, _, both)| both.iter().flatten().any(|it| bears(kind, it)))
        {
            if **kind != *kind::NAMESPACES {
                is_global |= place.namespace.is_empty();
                touched.insert(place.namespace.to_string());
            } else if old.map(|it| &it["metadata"]["labels"]) != new.map(|it| &it["metadata"]["labels"]) {
                touched.insert(place.name.to_string());
            }
        }
        if touched.is_empty() {
            return;
        }
        let [before, after] = self.states();
        let mut inhabited = BTreeSet::new();
        for store in [&before.store, &after.store] {
            let workloads =
                store.kinds().flat_map(|kind| store.all(kind).filter(|(_, it)| is_workload(kind, it)));
            inhabited.extend(workloads.map(|(place, _)| &place.namespace));
        }
        let is_empty = |it: &&pleach_core::Name| {
            [before, after].iter().all(|state| state.forest.is_active(it))
                && after.forest.settings.manages(it)
                && !inhabited.contains(it)
        };
        let stand_in = |it: &pleach_core::Name| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": STAND_IN, "namespace": &**it}});
        let stand_ins = Vec::from_iter(after.forest.names().filter(is_empty).map(stand_in));
        let networks = [before, after].map(|it| self.network(&it.store, &stand_ins));
        let focus =
            Focus { namespaces: touched.into_iter().filter(|_| !is_global).collect(), ..Focus::default() };
        let mut tally = Tally::default();
        let count = |change: diff::Change| {
            tally.count(&change);
            Ok(())
        };
        diff::each(networks.each_ref(), &focus, count).expect("counting does not fail");

        for class in [Class::ConnectionOpened, Class::ConnectionClosed] {
            let ports = |[before, after]: &[Access; 2]| {
                let change = diff::Change { from: "", to: "", before, after };
                Some(if class == Class::ConnectionOpened { change.opened() } else { change.closed() })
                    .filter(|it| !it.possible.is_empty())
            };
            let ports = Vec::from_iter(
                tally
                    .accesses
                    .iter()
                    .map(|it| ports(it).map(|it| it.to_string().replace("All Connections", "every port"))),
            );
            // Sources that reach the same destinations on the same ports share a line.
            let mut lines = BTreeMap::<(&str, BTreeSet<&str>), (Vec<&str>, &str)>::new();
            for (from, destinations) in
                tally.ends.iter().filter(|(it, _)| !self.deleted.iter().any(|gone| ***gone == ***it))
            {
                let mut by_ports = BTreeMap::<&str, (BTreeSet<&str>, &str)>::new();
                for (to, found) in
                    destinations.iter().filter(|(it, _)| !self.deleted.iter().any(|gone| ***gone == ***it))
                {
                    for (ports, example) in found
                        .iter()
                        .filter_map(|(number, example)| Some((ports[*number].as_deref()?, example)))
                    {
                        by_ports.entry(ports).or_insert((BTreeSet::new(), example)).0.insert(to);
                    }
                }
                by_ports.into_iter().for_each(|(ports, (to, example))| {
                    lines.entry((ports, to)).or_insert((Vec::new(), example)).0.push(from)
                });
            }
            for ((ports, to), (from, example)) in lines {
                let such_as = if example.is_empty() || example.contains(STAND_IN) {
                    String::new()
                } else {
                    format!(", such as {example}")
                };
                let text = format!(
                    "from {} to {} on {ports}{such_as}",
                    abridge(&from, 6),
                    abridge(&Vec::from_iter(&to), 6)
                );
                self.changes.add(class, text, json!({"from": from, "to": to, "ports": ports}), [""]);
            }
        }
    }
}
