//! Renders a self-contained HTML page. Every result is precomputed, and the script only displays it.

use std::io::{Result, Write};

use serde_json::{Value, json};

use super::shade;
use crate::listing::{Entry, Listing};
use crate::matrix::{Table, number};
use crate::policy::Direction;
use crate::ports::Ports;
use crate::verdict::Reason;

/// The most rows or columns in a page, which keeps one byte for each pair.
pub const MOST: usize = 5000;

/// A run-length encoding, in which values alternate with their counts.
#[derive(Clone, Default)]
struct Runs(Vec<u32>);

impl Runs {
    fn push(&mut self, value: u32) {
        match &mut self.0[..] {
            [.., last, count] if *last == value => *count += 1,
            _ => self.0.extend([value, 1]),
        }
    }
}

/// Builds the page's data. `Report` in `page/page.js` documents its fields.
fn report(listing: &mut Listing) -> Value {
    let network = listing.matrix.network;
    let ends = &listing.matrix.ends;
    let path = |entry: &Entry| {
        ends[entry.end].pod.map_or_else(Vec::new, |(workload, _)| network.ancestry(&workload.namespace))
    };
    let mut workloads: Vec<_> = listing.workloads.iter().collect();
    workloads.sort_by_cached_key(|entry| path(entry));
    let [rows, columns] = [&listing.sources, &listing.destinations]
        .map(|outside| Vec::from_iter(workloads.iter().copied().chain(outside)));
    let describe = |entry: &&Entry| {
        let (name, labels) = ends[entry.end].pod.map_or_else(
            || (ends[entry.end].addresses().to_string(), String::new()),
            |(workload, _)| {
                (
                    workload.name.clone(),
                    Vec::from_iter(workload.labels.iter().map(|(key, value)| format!("{key}={value}")))
                        .join(" "),
                )
            },
        );
        json!({"title": entry.title, "name": name, "path": path(entry), "labels": labels})
    };
    let [sources, destinations] =
        [&rows, &columns].map(|entries| Vec::from_iter(entries.iter().map(describe)));

    // Ingress verdicts repeat down a column and egress verdicts along a row, so each is encoded that way.
    let mut access = Vec::new();
    let mut egress = Vec::new();
    let mut ingress = vec![Runs::default(); columns.len()];
    let itself = listing.matrix.itself();
    let mut used = Table::default();
    for from in &rows {
        listing.matrix.load(from.class);
        let mut accesses = Runs::default();
        let mut verdicts = Runs::default();
        for (to, column) in columns.iter().zip(&mut ingress) {
            let cell = if from.is_single && from.end == to.end {
                itself
            } else {
                listing.matrix.row()[to.class as usize]
            };
            accesses.push(if from.is_workload || to.is_workload { cell.access + 1 } else { 0 });
            verdicts.push(number(&mut used, (Direction::Egress, cell.egress)));
            column.push(number(&mut used, (Direction::Ingress, cell.ingress)));
        }
        access.push(accesses.0);
        egress.push(verdicts.0);
    }
    let mut texts = Table::default();
    let mut reasons = |(direction, verdict): &(Direction, u32)| {
        let mut left = Ports::all();
        let mut all = Vec::new();
        for Reason { cause, ports } in &listing.matrix.verdicts[*verdict as usize].reasons {
            let named = if *ports == left && left != Ports::all() {
                "All other ports".into()
            } else {
                ports.to_string()
            };
            all.push([named, network.explain(*direction, cause)].map(|text| number(&mut texts, text)));
            left -= ports;
        }
        all
    };
    let verdicts: Vec<_> = used.iter().map(&mut reasons).collect();
    let accesses = listing
        .matrix
        .accesses
        .iter()
        .map(|access| json!({"text": access.to_string(), "shade": shade(access)}));
    json!({
        "sources": sources, "destinations": destinations, "access": access, "egress": egress,
        "ingress": Vec::from_iter(ingress.into_iter().map(|runs| runs.0)),
        "verdicts": verdicts, "texts": Vec::from_iter(texts),
        "accesses": Vec::from_iter([json!({"text": "", "shade": "blank"})].into_iter().chain(accesses)),
    })
}

pub fn write(out: &mut dyn Write, listing: &mut Listing) -> Result<()> {
    // Inside a script element, only '<' can start markup, so escaping it is enough.
    let data = report(listing).to_string().replace('<', "\\u003c");
    let style = include_str!("../../page/page.css");
    let script = include_str!("../../page/page.js");
    write!(out, include_str!("../../page/page.html"), style = style, data = data, script = script)
}
