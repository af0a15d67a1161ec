//! A plan as text, and as Markdown for a pull request.

use pleach_core::names::abridge;
use pleach_core::sanitize::sanitize;
use pleach_netpol::render::markdown;

use crate::{Change, Class, Plan, Refusal};

/// Of a section's lines, and of a line's namespaces, unless all are asked for.
const MOST_LINES: usize = 20;
const MOST_NAMES: usize = 8;
/// GitHub takes a comment of up to 65,536 characters.
const MOST_MARKDOWN: usize = 60_000;

struct Section {
    title: String,
    is_grave: bool,
    lines: Vec<String>,
}

fn line(change: &Change, most: usize) -> String {
    let names = abridge(&Vec::from_iter(&change.namespaces), most);
    match change.kind {
        _ if names.is_empty() || change.detail["from"].is_array() || change.detail["quota"].is_string() => {
            change.text.clone()
        }
        Class::NamespaceDeleted | Class::NamespaceHalted | Class::NamespaceMoved | Class::NamespaceMade => {
            format!("{names}: {}", change.text)
        }
        _ => format!("{} in {names}", change.text),
    }
}

impl Plan {
    fn headline(&self) -> String {
        let counts = self.summary();
        let (all, risky): (usize, usize) =
            (counts.values().sum(), counts.iter().filter(|(it, _)| it.is_risky()).map(|(_, it)| it).sum());
        let mut parts =
            Vec::from_iter((!self.refusals.is_empty()).then(|| format!("{} refused", self.refusals.len())));
        parts.extend(
            (all > 0).then(|| format!("{all} change{}, {risky} risky", if all == 1 { "" } else { "s" })),
        );
        match (parts.join(", "), self.partial.is_empty()) {
            (nothing, true) if nothing.is_empty() => "Plan: no change.".into(),
            (nothing, false) if nothing.is_empty() => {
                "Partial plan: nothing differs in what you may read.".into()
            }
            (counted, true) => format!("Plan: {counted}."),
            (counted, false) => format!("Partial plan: {counted}."),
        }
    }

    fn sections(&self, all: bool) -> Vec<Section> {
        let (most_lines, most_names) = if all { (usize::MAX, usize::MAX) } else { (MOST_LINES, MOST_NAMES) };
        let section = |title: String, is_grave, lines: Vec<String>| {
            let more = lines
                .len()
                .checked_sub(most_lines)
                .filter(|it| *it > 0)
                .map(|it| format!("and {it} more; --all shows them"));
            Section {
                title,
                is_grave,
                lines: lines
                    .iter()
                    .take(most_lines)
                    .map(|line| sanitize(line).into_owned())
                    .chain(more)
                    .collect(),
            }
        };
        let refusal = |it: &Refusal| match &it.file {
            Some(file) => format!("{file}:{}: {}: {}", it.line, it.object, it.message),
            None => format!("{}: {}", it.object, it.message),
        };
        let mut sections = vec![section("Refused".into(), true, self.refusals.iter().map(refusal).collect())];
        for (class, count) in self.summary() {
            let lines = self.changes.iter().filter(|it| it.kind == class).map(|it| line(it, most_names));
            sections.push(section(format!("{} ({count})", class.title()), class.is_risky(), lines.collect()));
        }
        for (title, lines) in [
            ("Warnings", &self.warnings),
            ("Not read, so the plan is partial", &self.partial),
            ("Not known", &self.unknown),
        ] {
            sections.push(section(title.into(), false, lines.clone()));
        }
        sections.retain(|it| !it.lines.is_empty());
        sections
    }

    pub fn to_text(&self, all: bool) -> String {
        let mut text = self.headline() + "\n";
        for (at, Section { title, is_grave, lines }) in self.sections(all).into_iter().enumerate() {
            text +=
                &format!("{}{} {title}\n", if at == 0 { "\n" } else { "" }, if is_grave { '!' } else { ' ' });
            lines.iter().for_each(|line| text += &format!("    {line}\n"));
        }
        text
    }

    pub fn to_markdown(&self, all: bool) -> String {
        let (mut text, sections) = (format!("### {}\n", self.headline()), self.sections(all));
        // No section crowds out a later one.
        let room = if all { usize::MAX } else { MOST_MARKDOWN / sections.len().max(1) - 200 };
        for Section { title, is_grave, lines } in sections {
            // A backslash keeps neither an address from becoming a link nor an @name from calling someone.
            let item = |line: &String| {
                format!("- {}\n", markdown(line).replace('@', "@\u{200b}").replace("://", ":\u{200b}//"))
            };
            let mut used = 0;
            let shown =
                Vec::from_iter(lines.iter().map(item).take_while(|it| (used += it.len(), used <= room).1));
            let cut = if shown.len() < lines.len() { "- and more; --all shows them\n" } else { "" };
            text += &match is_grave {
                true => format!("\n**⚠️ {title}**\n\n{}{cut}", shown.concat()),
                false => {
                    format!("\n<details><summary>{title}</summary>\n\n{}{cut}\n</details>\n", shown.concat())
                }
            };
        }
        text
    }
}
