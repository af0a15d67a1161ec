//! Selects the endpoints that a listing shows, and iterates over the connections between them in order.

use std::collections::BTreeSet;
use std::io;

use pleach_core::names;

use crate::addresses::{Addresses, address_at};
use crate::matrix::{CLOSED, Cell, Matrix};
use crate::network::{End, POD, Workload};
use crate::policy::Direction;
use crate::{Network, near};

/// A filter that keeps the connections with an endpoint among these. An empty filter keeps all.
#[derive(Debug, Clone, Default)]
pub struct Focus {
    pub namespaces: Vec<String>,
    pub subtrees: Vec<String>,
    pub workloads: Vec<String>,
}

impl Focus {
    pub fn is_empty(&self) -> bool {
        self.namespaces.is_empty() && self.subtrees.is_empty() && self.workloads.is_empty()
    }

    pub fn has_namespace(&self, network: &Network, name: &str) -> bool {
        let is_below = |root: &String| {
            root == name
                || network
                    .namespaces
                    .get(name)
                    .is_some_and(|labels| labels.contains_key(&names::tree_label(root)))
        };
        self.is_empty()
            || self.namespaces.iter().any(|namespace| namespace == name)
            || self.subtrees.iter().any(is_below)
    }

    pub fn has(&self, network: &Network, workload: &Workload) -> bool {
        let owner = workload.owner.map(|owner| &network.workloads[owner]);
        self.has_namespace(network, &workload.namespace)
            || self
                .workloads
                .iter()
                .any(|name| workload.is_called(name) || owner.is_some_and(|owner| owner.is_called(name)))
    }

    /// Rejects a name that is in none of `networks`, because the empty result would suggest that all is
    /// blocked.
    pub fn check(&self, networks: &[&Network]) -> Result<(), String> {
        let known = || networks.iter().flat_map(|network| network.namespaces.keys());
        if let Some(name) = self
            .namespaces
            .iter()
            .chain(&self.subtrees)
            .find(|name| !known().any(|namespace| namespace == *name))
        {
            return Err(format!("there is no namespace {name:?}; {}", suggest(near(name, known()))));
        }
        let all = || networks.iter().flat_map(|network| &network.workloads);
        match self.workloads.iter().find(|name| !all().any(|workload| workload.is_called(name))) {
            Some(name) => Err(unknown_workload(name, all())),
            None => Ok(()),
        }
    }
}

fn suggest(near: Vec<String>) -> String {
    if near.is_empty() {
        "`pleach net list` shows what there is".into()
    } else {
        format!("did you mean {}?", near.join(" or "))
    }
}

pub(crate) fn unknown_workload<'a>(wanted: &str, all: impl Iterator<Item = &'a Workload> + Clone) -> String {
    let full = |workload: &Workload| format!("{}/{}", workload.namespace, workload.name);
    let bare = wanted.split('[').next().unwrap_or_default().rsplit('/').next().unwrap_or_default();
    let mut close: Vec<_> =
        all.clone().filter(|workload| workload.name == bare).map(ToString::to_string).take(3).collect();
    if close.is_empty() {
        close = near(wanted, all.map(full));
    }
    format!("there is no pod or workload {wanted:?}; {}", suggest(close))
}

impl Workload {
    /// Returns whether `text` names this workload, as `NS/NAME`, `NS/KIND/NAME` or `NS/NAME[KIND]`.
    pub fn is_called(&self, text: &str) -> bool {
        let Some(rest) = text.strip_prefix(&self.namespace).and_then(|rest| rest.strip_prefix('/')) else {
            return false;
        };
        let kind = rest.strip_suffix(&self.name).and_then(|head| head.strip_suffix('/'));
        let kind = kind.or_else(|| rest.strip_prefix(&self.name)?.strip_prefix('[')?.strip_suffix(']'));
        let short = [
            ("po", POD),
            ("deploy", "Deployment"),
            ("sts", "StatefulSet"),
            ("ds", "DaemonSet"),
            ("rs", "ReplicaSet"),
            ("cj", "CronJob"),
        ];
        let is_own_kind = |kind: &str| {
            kind.trim_end_matches('s').eq_ignore_ascii_case(&self.kind) || short.contains(&(kind, &self.kind))
        };
        rest == self.name || kind.is_some_and(is_own_kind)
    }
}

impl Network {
    /// Returns the address sets by which the rules of these directions distinguish external addresses.
    pub(crate) fn address_sets(&self, directions: &[Direction]) -> BTreeSet<Addresses> {
        let rules = self
            .policies
            .iter()
            .flat_map(|policy| directions.iter().flat_map(|direction| policy.written_rules(*direction)));
        rules.flat_map(|rule| &rule.peers).map(|peer| self.addresses_of(peer)).collect()
    }
}

/// One row or column of a listing: a workload or a range of addresses.
pub struct Entry {
    pub title: String,
    /// The index in [`Matrix::ends`].
    pub end: usize,
    pub class: u32,
    pub is_workload: bool,
    /// Whether this is a single pod, whose connection to itself is not listed.
    pub is_single: bool,
    pub in_focus: bool,
}

pub struct Link<'a> {
    pub from: &'a str,
    pub to: &'a str,
    pub cell: Cell,
}

pub struct Listing<'a> {
    pub matrix: Matrix<'a>,
    /// The workloads, sorted by title. A pod is omitted if no rule distinguishes it from its owner.
    pub workloads: Vec<Entry>,
    pub sources: Vec<Entry>,
    pub destinations: Vec<Entry>,
}

/// Appends a run of addresses, merging it with the previous run if they are adjacent and have equal values.
pub(crate) fn join<T: PartialEq>(runs: &mut Vec<((u128, u128), T)>, (first, last): (u128, u128), value: T) {
    match runs.last_mut() {
        Some(((_, end), same))
            if *same == value
                && *end + 1 == first
                && address_at(*end).is_ipv4() == address_at(first).is_ipv4() =>
        {
            *end = last;
        }
        _ => runs.push(((first, last), value)),
    }
}

pub(crate) fn run_title((first, last): (u128, u128)) -> String {
    format!("{}[External]", Addresses::between(first, last))
}

impl<'a> Listing<'a> {
    pub fn new(network: &'a Network, focus: &Focus) -> Result<Self, String> {
        let everything = if network.simplified { Addresses::every_v4() } else { Addresses::every() };
        let [from, to] =
            Direction::BOTH.map(|direction| everything.cut_by(&network.address_sets(&[direction])));
        let count = network.workloads.len();
        let senders = from.len();
        let ends = (0..count)
            .map(|index| network.end(index))
            .chain(from.into_iter().chain(to).map(|addresses| network.outside(addresses)));
        let matrix = Matrix::new(network, ends.collect());

        let entry = |(position, end): (usize, &End)| {
            let workload = end.pod.map(|(workload, _)| workload);
            let title = match end.cells[0].runs() {
                [(first, last)] if network.simplified && workload.is_none() => {
                    format!("{}-{}[External]", address_at(*first), address_at(*last))
                }
                _ => end.to_string(),
            };
            Entry {
                title,
                end: position,
                class: matrix.class_of[position],
                is_workload: workload.is_some(),
                is_single: network.simplified || workload.is_some_and(|workload| workload.kind == POD),
                in_focus: workload.is_some_and(|workload| focus.has(network, workload)),
            }
        };
        let mut workloads: Vec<_> = matrix.ends.iter().enumerate().map(entry).collect();
        let destinations = workloads.split_off(count + senders);
        let sources = workloads.split_off(count);
        let mut shown = Vec::new();
        for entry in workloads {
            let pod = &network.workloads[entry.end];
            let is_apart = pod.owner.is_none_or(|owner| matrix.class_of[owner] != entry.class);
            if let Some(owner) = pod.owner.filter(|_| is_apart && network.simplified) {
                let owner = &network.workloads[owner];
                let refusal = "which netpol-analyzer refuses; drop --compat";
                return Err(format!("the policies tell {pod} from other pods of {owner}, {refusal}"));
            }
            if is_apart || focus.workloads.iter().any(|name| pod.is_called(name)) {
                shown.push(entry);
            }
        }
        shown.sort_by(|a, b| a.title.cmp(&b.title));
        Ok(Self { matrix, workloads: shown, sources, destinations })
    }

    pub fn run_of(&self, entry: &Entry) -> (u128, u128) {
        self.matrix.ends[entry.end].cells[0].runs()[0]
    }

    /// Visits each pair that has any connection, first with external sources and then by source workload.
    /// Adjacent address ranges are merged if their access is equal, and with `by_reason` their verdicts too.
    pub fn each(
        &mut self,
        by_reason: bool,
        mut visit: impl FnMut(&Matrix, Link) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.matrix.network.simplified {
            return self.each_by_title(visit);
        }
        let key = |cell: Cell| if by_reason { cell } else { Cell { access: cell.access, ..Cell::default() } };
        let mut inbound = vec![Vec::new(); self.matrix.classes()];
        for source in &self.sources {
            self.matrix.load(source.class);
            let run = self.run_of(source);
            let open = self.matrix.row().iter().zip(&mut inbound).filter(|(cell, _)| cell.access != CLOSED);
            for (cell, runs) in open {
                join(runs, run, key(*cell));
            }
        }
        for to in self.workloads.iter().filter(|entry| entry.in_focus) {
            for &(run, cell) in &inbound[to.class as usize] {
                visit(&self.matrix, Link { from: &run_title(run), to: &to.title, cell })?;
            }
        }
        let columns: Vec<_> = self.workloads.iter().map(|entry| entry.class).collect();
        for from in &self.workloads {
            self.matrix.load(from.class);
            let row = self.matrix.row();
            let mut outbound = Vec::new();
            for to in
                self.destinations.iter().filter(|to| from.in_focus && row[to.class as usize].access != CLOSED)
            {
                join(&mut outbound, self.run_of(to), key(row[to.class as usize]));
            }
            for (run, cell) in outbound {
                visit(&self.matrix, Link { from: &from.title, to: &run_title(run), cell })?;
            }
            for (class, to) in columns.iter().zip(&self.workloads) {
                let cell = row[*class as usize];
                if cell.access != CLOSED && from.pairs_with(to) {
                    visit(&self.matrix, Link { from: &from.title, to: &to.title, cell })?;
                }
            }
        }
        Ok(())
    }

    fn each_by_title(&mut self, mut visit: impl FnMut(&Matrix, Link) -> io::Result<()>) -> io::Result<()> {
        let [rows, columns] = [&self.sources, &self.destinations].map(|addresses| {
            let mut all: Vec<_> = addresses.iter().chain(&self.workloads).collect();
            all.sort_by_key(|entry| &entry.title);
            all
        });
        for from in rows {
            self.matrix.load(from.class);
            for to in &columns {
                let cell = self.matrix.row()[to.class as usize];
                if cell.access != CLOSED && from.pairs_with(to) {
                    visit(&self.matrix, Link { from: &from.title, to: &to.title, cell })?;
                }
            }
        }
        Ok(())
    }

    /// Removes the endpoints that are neither in focus nor connected to one that is.
    pub fn drop_unconnected(&mut self) {
        if self.workloads.iter().all(|entry| entry.in_focus) {
            return;
        }
        let mut focused = vec![false; self.matrix.classes()];
        for entry in &self.workloads {
            focused[entry.class as usize] |= entry.in_focus;
        }
        let mut connected = vec![false; focused.len()];
        for from in 0..focused.len() {
            self.matrix.load(from as u32);
            for (to, _) in self.matrix.row().iter().enumerate().filter(|(_, cell)| cell.access != CLOSED) {
                connected[to] |= focused[from];
                connected[from] |= focused[to];
            }
        }
        for entries in [&mut self.workloads, &mut self.sources, &mut self.destinations] {
            entries.retain(|entry| entry.in_focus || connected[entry.class as usize]);
        }
    }
}

impl Entry {
    pub fn pairs_with(&self, other: &Self) -> bool {
        (self.in_focus || other.in_focus) && !(self.is_single && self.end == other.end)
    }
}
