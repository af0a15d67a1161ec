//! Streams the formats that have one row for each connection, change or exposure.

use std::io::{Result, Write};

use pleach_core::sanitize::sanitize;
use serde_json::{Value, json};

use super::{csv, dot, markdown};
use crate::Network;
use crate::diff;
use crate::listing::{Focus, Listing};
use crate::policy::Direction;
use crate::ports::Access;
use crate::verdict::{Cause, Verdict};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
    Csv,
    Markdown,
    Dot,
}

/// Writes rows. Each has two endpoints and a suffix, which is rendered separately as many rows share it.
struct Table<'a> {
    out: &'a mut dyn Write,
    format: Format,
    rows: usize,
}

impl<'a> Table<'a> {
    /// Writes the header. `name` is the JSON document's only key, and `columns` follow the two endpoints.
    fn begin(out: &'a mut dyn Write, format: Format, name: &str, columns: &[&str]) -> Result<Self> {
        match format {
            Format::Text => Ok(()),
            Format::Json => write!(out, "{{\"{name}\": ["),
            Format::Csv => writeln!(out, "from,to,{}", columns.join(",")),
            Format::Markdown => writeln!(
                out,
                "| from | to | {} |\n|{}",
                columns.join(" | "),
                "---|".repeat(columns.len() + 2)
            ),
            Format::Dot => writeln!(out, "digraph {name} {{\n  rankdir=LR;\n  node [shape=box];"),
        }?;
        Ok(Self { out, format, rows: 0 })
    }

    /// Renders a row's suffix from the input that suits the format: text, cells, JSON fields or an edge
    /// style.
    fn rest(&self, text: &str, cells: &[String], fields: impl FnOnce() -> Value, style: &str) -> String {
        match self.format {
            Format::Text => format!(" : {}\n", sanitize(text)),
            Format::Json => format!(",{}", &fields().to_string()[1..]),
            Format::Csv => cells.iter().map(|cell| format!(",{}", csv(cell))).collect::<String>() + "\n",
            Format::Markdown => {
                cells.iter().map(|cell| format!(" | {}", markdown(cell))).collect::<String>() + " |\n"
            }
            Format::Dot => format!(" [label={}{style}];\n", dot(text)),
        }
    }

    fn row(&mut self, from: &str, to: &str, rest: &str) -> Result<()> {
        let (start, between, [from, to]) = match self.format {
            Format::Text => ("", " => ", [from, to].map(sanitize)),
            Format::Json => {
                let start = if self.rows == 0 { "\n{\"from\":" } else { ",\n{\"from\":" };
                (start, ",\"to\":", [from, to].map(|end| json!(end).to_string().into()))
            }
            Format::Csv => ("", ",", [from, to].map(csv)),
            Format::Markdown => ("| ", " | ", [from, to].map(markdown)),
            Format::Dot => ("  ", " -> ", [from, to].map(|end| dot(end).into())),
        };
        self.rows += 1;
        for part in [start, &from, between, &to, rest] {
            self.out.write_all(part.as_bytes())?;
        }
        Ok(())
    }

    /// Writes the footer, and returns the number of rows.
    fn end(self) -> Result<usize> {
        match self.format {
            Format::Json => writeln!(self.out, "\n]}}"),
            Format::Dot => writeln!(self.out, "}}"),
            _ => Ok(()),
        }
        .map(|()| self.rows)
    }

    fn access(&self, access: &Access, mut more: Value) -> String {
        let fields = || {
            more["allowed"] = json!(access.sure);
            more["dependsOnPlugin"] = json!(access.doubtful());
            more
        };
        let style = if access.sure.is_empty() { ", style=dashed" } else { "" };
        self.rest(
            &access.to_string(),
            &[access.sure.to_string(), access.doubtful().to_string()],
            fields,
            style,
        )
    }
}

/// Renders the reasons of a verdict as JSON.
pub fn reasons(network: &Network, direction: Direction, verdict: &Verdict) -> Value {
    let reason = |cause: &Cause| {
        let (kind, policies, rule) = match cause {
            Cause::Rule { policy, rule, .. } => ("rule", vec![*policy], Some(*rule)),
            Cause::Isolated(policies) => ("isolated", policies.clone(), None),
            Cause::NotIsolated => ("notIsolated", Vec::new(), None),
            Cause::Outside => ("outside", Vec::new(), None),
            Cause::Itself => ("itself", Vec::new(), None),
            Cause::Doubt(_) => ("doubt", Vec::new(), None),
        };
        let policy = |number: usize| {
            let policy = &network.policies[number];
            let written = rule.map(|rule| &policy.rules(direction)[rule]);
            let origin = written.map_or(&policy.origin, |rule| &rule.origin);
            json!({
                "kind": policy.kind.as_str(), "namespace": policy.namespace, "name": policy.name,
                "inheritedFrom": policy.inherited_from,
                "rule": rule, "action": written.map(|rule| policy.kind.spell(rule.action)),
                "file": origin.file.as_deref(), "line": origin.file.as_ref().map(|_| origin.line),
            })
        };
        json!({
            "type": kind,
            "policies": Vec::from_iter(policies.into_iter().map(policy)),
            "text": network.explain(direction, cause),
        })
    };
    let each = verdict.reasons.iter().map(|entry| {
        let mut fields = reason(&entry.cause);
        fields["ports"] = json!(entry.ports);
        fields
    });
    each.collect()
}

pub fn connections(
    out: &mut dyn Write,
    format: Format,
    listing: &mut Listing,
    explain: bool,
) -> Result<usize> {
    let mut table = Table::begin(out, format, "connections", &["allowed", "dependsOnPlugin"])?;
    let mut rests = Vec::new();
    listing.each(explain, |matrix, link| {
        let access = link.cell.access as usize;
        let network = matrix.network;
        if !explain {
            rests.extend(
                matrix.accesses.iter().skip(rests.len()).map(|access| table.access(access, json!({}))),
            );
            return table.row(link.from, link.to, &rests[access]);
        }
        let mut fields = json!({});
        let mut lines = String::new();
        for (direction, verdict) in
            [(Direction::Egress, link.cell.egress), (Direction::Ingress, link.cell.ingress)]
        {
            let verdict = matrix.verdicts[verdict as usize].only(&matrix.accesses[access].possible);
            fields[direction.field()] = reasons(network, direction, &verdict);
            for reason in verdict.reasons.iter().filter(|_| format == Format::Text) {
                lines += &format!(
                    "    {}, {}: {}\n",
                    direction.field(),
                    reason.ports,
                    sanitize(&network.explain(direction, &reason.cause))
                );
            }
        }
        table.row(link.from, link.to, &(table.access(&matrix.accesses[access], fields) + &lines))
    })?;
    table.end()
}

pub fn exposures(out: &mut dyn Write, format: Format, listing: &Listing, explain: bool) -> Result<usize> {
    let network = listing.matrix.network;
    let mut table = Table::begin(out, format, "exposures", &["allowed", "dependsOnPlugin"])?;
    for entry in listing.workloads.iter().filter(|entry| entry.in_focus) {
        let mut seen = std::collections::HashSet::new();
        for exposure in Direction::BOTH
            .into_iter()
            .flat_map(|direction| network.exposure(&listing.matrix.ends[entry.end], direction))
        {
            let peers = format!("({}{})", exposure.peers, if exposure.in_part { ", in part" } else { "" });
            let why = network.explain(exposure.direction, &exposure.cause);
            let mut rest = table.access(
                &exposure.access,
                json!({"direction": exposure.direction.field(), "inPart": exposure.in_part, "reason": why}),
            );
            if explain && format == Format::Text {
                rest += &format!("    {}\n", sanitize(&why));
            }
            let (from, to) = exposure.direction.pick((&peers, &entry.title), (&entry.title, &peers));
            if seen.insert((from.clone(), to.clone(), rest.clone())) {
                table.row(from, to, &rest)?;
            }
        }
    }
    table.end()
}

pub fn changes(out: &mut dyn Write, format: Format, networks: [&Network; 2], focus: &Focus) -> Result<usize> {
    let mut table = Table::begin(out, format, "changes", &["change", "ports", "dependsOnPlugin"])?;
    diff::each(networks, focus, |change| {
        for (verb, colour, access) in
            [("opened", "red", change.opened()), ("closed", "gray50", change.closed())]
        {
            if !access.possible.is_empty() {
                let cells = [verb.into(), access.sure.to_string(), access.doubtful().to_string()];
                let fields =
                    || json!({"change": verb, "ports": access.sure, "dependsOnPlugin": access.doubtful()});
                let text = if access.sure.is_empty() {
                    format!("perhaps {verb} {}", access.possible)
                } else {
                    format!("{verb} {access}")
                };
                table.row(
                    change.from,
                    change.to,
                    &table.rest(&text, &cells, fields, &format!(", color={colour}")),
                )?;
            }
        }
        Ok(())
    })?;
    table.end()
}
