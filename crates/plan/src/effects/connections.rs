//! Connections between namespaces that the change opens or closes.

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

fn affects_network(kind: &Kind, object: &Value) -> bool {
    *kind == *kind::NAMESPACES || kind.kind.ends_with("NetworkPolicy") || is_workload(kind, object)
}

/// Returns the namespace in a workload's title, or the address range of an external peer.
fn end(title: &str) -> &str {
    title
        .strip_suffix("[External]")
        .or(title.split_once('/').filter(|_| title.ends_with(']')).map(|(namespace, _)| namespace))
        .unwrap_or(title)
}

/// The changed connections from one namespace or address range.
#[derive(Default)]
struct Source {
    /// Maps an index into `Tally::accesses` to indexes into `Tally::destinations`, and an example connection.
    by_access: BTreeMap<usize, (Vec<usize>, String)>,
}

/// Aggregates changed connections. There may be millions of workload pairs, and most have the same access as
/// the previous pair, so `last` caches its index.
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
        let from = end(change.from);
        let to = end(change.to);
        let to =
            self.destinations.get_index_of(to).unwrap_or_else(|| self.destinations.insert_full(to.into()).0);
        let source = match self.sources.get_mut(from) {
            Some(source) => source,
            None => self.sources.entry(from.into()).or_default(),
        };
        let example = || {
            let is_real_workload = |title: &&str| {
                title.contains('/')
                    && title.ends_with(']')
                    && !title.ends_with("[External]")
                    && !title.contains(&format!("/{STAND_IN}["))
            };
            if [change.from, change.to].iter().any(is_real_workload) {
                format!(", such as {} to {}", change.from, change.to)
            } else {
                String::new()
            }
        };
        let (reached, _) = source.by_access.entry(self.last).or_insert_with(|| (Vec::new(), example()));
        if reached.last() != Some(&to) {
            reached.push(to);
        }
        // Each workload of the source repeats the same destinations, so deduplicate to bound memory.
        if reached.len() > 4 * self.destinations.len() {
            reached.sort_unstable();
            reached.dedup();
        }
    }
}

impl EffectCollector<'_> {
    fn network(&mut self, store: &Store, stand_ins: &[Value]) -> Network {
        let options = Options::default();
        let mut warnings = Vec::new();
        let mut items = Vec::new();
        let [before, after] = self.states();
        let mut objects = Vec::from_iter(stand_ins);
        let stays = |name: &pleach_core::Name| {
            before.forest.is_active(name) && after.forest.is_active(name) && !self.deleted.contains(name)
        };
        for kind in after.store.kinds() {
            objects.extend(
                store
                    .all(kind)
                    .map(|(_, object)| object)
                    .filter(|object| affects_network(kind, object) && !is_workload(kind, object)),
            );
            // Both sides get the workloads that exist after the change, so that adding one is not reported as
            // opening a connection.
            let workloads = after
                .store
                .all(kind)
                .filter(|(place, object)| is_workload(kind, object) && stays(&place.namespace));
            objects.extend(workloads.map(|(place, object)| store.get(kind, place).unwrap_or(object)));
        }
        for object in objects {
            match reduce(&Object::from(object.clone()), &options) {
                Ok(item) => items.push(item),
                Err(problem) => warnings.push(problem),
            }
        }
        let network = assemble(items, &options, &mut warnings);
        self.unknown.extend(warnings.iter().map(|warning| format!("connections: {warning}")));
        network
    }

    pub(super) fn connections(&mut self) {
        let mut touched = BTreeSet::new();
        let mut is_global = false;
        for (kind, place, [old, new]) in self
            .written
            .iter()
            .filter(|(kind, _, both)| both.iter().flatten().any(|object| affects_network(kind, object)))
        {
            if **kind != *kind::NAMESPACES {
                is_global |= place.namespace.is_empty();
                touched.insert(place.namespace.to_string());
            } else if old.map(|old| &old["metadata"]["labels"]) != new.map(|new| &new["metadata"]["labels"]) {
                touched.insert(place.name.to_string());
            }
        }
        if touched.is_empty() {
            return;
        }
        let [before, after] = self.states();
        let stand_ins = self.stand_ins();
        let networks = [before, after].map(|state| self.network(&state.store, &stand_ins));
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
                    .filter(|access| !access.possible.is_empty())
            };
            let ports = Vec::from_iter(
                tally.accesses.iter().map(|pair| ports(pair).map(|access| format!("{access:#}"))),
            );
            // Sources that reach the same destinations on the same ports share a line.
            let mut lines = BTreeMap::<(&str, Vec<usize>), (Vec<&str>, &str)>::new();
            for (from, source) in &tally.sources {
                let mut by_ports = BTreeMap::<&str, (Vec<usize>, &str)>::new();
                for (number, (to, example)) in &source.by_access {
                    let Some(ports) = ports[*number].as_deref() else { continue };
                    by_ports.entry(ports).or_insert((Vec::new(), example)).0.extend(to);
                }
                for (ports, (mut to, example)) in by_ports {
                    to.sort_unstable();
                    to.dedup();
                    lines.entry((ports, to)).or_insert((Vec::new(), example)).0.push(from);
                }
            }
            for ((ports, to), (from, example)) in lines {
                let to = Vec::from_iter(BTreeSet::from_iter(
                    to.into_iter().map(|index| &tally.destinations[index]),
                ));
                let text = format!("from {} to {} on {ports}{example}", abridge(&from, 6), abridge(&to, 6));
                self.changes.add(class, text, json!({"from": from, "to": to, "ports": ports}), [""]);
            }
        }
    }
}
