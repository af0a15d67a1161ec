//! Connections that open or close, between namespaces.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use pleach_core::kind::{self, Kind};
use pleach_core::names::abridge;
use pleach_manifest::Object;
use pleach_netpol::listing::Focus;
use pleach_netpol::ports::Access;
use pleach_netpol::read::{Options, assemble, reduce};
use pleach_netpol::{Network, diff};
use serde_json::{Value, json};

use super::EffectCollector;
use super::stand_ins::{STAND_IN, is_workload};
use crate::{Class, Store};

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

/// What changes from one namespace or range of addresses.
#[derive(Default)]
struct Source {
    /// By the number of a pair of accesses: the numbers of the destinations, and an example.
    by_access: BTreeMap<usize, (Vec<usize>, String)>,
}

/// There may be millions of pairs of workloads, which mostly share their accesses with the pair before.
#[derive(Default)]
struct Tally {
    accesses: IndexSet<[Access; 2]>,
    destinations: IndexSet<String>,
    sources: BTreeMap<String, Source>,
    last: usize,
}

impl Tally {
    fn count(&mut self, change: &diff::Change) {
        if !self
            .accesses
            .get_index(self.last)
            .is_some_and(|[before, after]| (before, after) == (change.before, change.after))
        {
            self.last = self.accesses.insert_full([change.before.clone(), change.after.clone()]).0;
        }
        let (from, to) = (end(change.from), end(change.to));
        let to =
            self.destinations.get_index_of(to).unwrap_or_else(|| self.destinations.insert_full(to.into()).0);
        let source = match self.sources.get_mut(from) {
            Some(source) => source,
            None => self.sources.entry(from.into()).or_default(),
        };
        let example = || {
            let is_telling = |it: &&str| {
                it.contains('/')
                    && it.ends_with(']')
                    && !it.ends_with("[External]")
                    && !it.contains(&format!("/{STAND_IN}["))
            };
            if [change.from, change.to].iter().any(is_telling) {
                format!(", such as {} to {}", change.from, change.to)
            } else {
                String::new()
            }
        };
        let (reached, _) = source.by_access.entry(self.last).or_insert_with(|| (Vec::new(), example()));
        reached.extend((reached.last() != Some(&to)).then_some(to));
        // Each workload of the source goes over the same destinations.
        if reached.len() > 4 * self.destinations.len() {
            reached.sort_unstable();
            reached.dedup();
        }
    }
}

impl EffectCollector<'_> {
    fn network(&mut self, store: &Store, stand_ins: &[Value]) -> Network {
        let (options, mut warnings, mut items) = (Options::default(), Vec::new(), Vec::new());
        let ([before, after], mut objects) = (self.states(), Vec::from_iter(stand_ins));
        let stays = |name: &pleach_core::Name| {
            before.forest.is_active(name) && after.forest.is_active(name) && !self.deleted.contains(name)
        };
        for kind in after.store.kinds() {
            objects.extend(
                store.all(kind).map(|(_, it)| it).filter(|it| bears(kind, it) && !is_workload(kind, it)),
            );
            // Both sides have the workloads that there will be, so that adding one opens nothing by itself.
            let workloads =
                after.store.all(kind).filter(|(place, it)| is_workload(kind, it) && stays(&place.namespace));
            objects.extend(workloads.map(|(place, it)| store.get(kind, place).unwrap_or(it)));
        }
        for object in objects {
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
        let stand_ins = self.stand_ins();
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
            let ports = Vec::from_iter(tally.accesses.iter().map(|it| ports(it).map(|it| format!("{it:#}"))));
            // Sources that reach the same destinations on the same ports share a line.
            let mut lines = BTreeMap::<(&str, Vec<usize>), (Vec<&str>, &str)>::new();
            for (from, source) in &tally.sources {
                let mut by_ports = BTreeMap::<&str, (Vec<usize>, &str)>::new();
                for (ports, (to, example)) in
                    source.by_access.iter().filter_map(|(number, it)| Some((ports[*number].as_deref()?, it)))
                {
                    by_ports.entry(ports).or_insert((Vec::new(), example)).0.extend(to);
                }
                for (ports, (mut to, example)) in by_ports {
                    to.sort_unstable();
                    to.dedup();
                    lines.entry((ports, to)).or_insert((Vec::new(), example)).0.push(from);
                }
            }
            for ((ports, to), (from, example)) in lines {
                let to =
                    Vec::from_iter(BTreeSet::from_iter(to.into_iter().map(|it| &tally.destinations[it])));
                let text = format!("from {} to {} on {ports}{example}", abridge(&from, 6), abridge(&to, 6));
                self.changes.add(class, text, json!({"from": from, "to": to, "ports": ports}), [""]);
            }
        }
    }
}
