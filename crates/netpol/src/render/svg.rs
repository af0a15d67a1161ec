//! Renders the matrix as SVG, with sources as rows and destinations as columns.

use std::io::{Result, Write};

use super::{markup, shade};
use crate::listing::{Entry, Listing};

/// The most rows or columns in an image. A larger one would be unreadable.
pub const MOST: usize = 300;

const CELL: usize = 18;
/// The width of a character, at 12 pixels in a monospace font.
const CHARACTER: f64 = 7.3;
const LEGEND: [(&str, &str); 4] =
    [("all", "all ports"), ("some", "some ports"), ("doubt", "depends on the plugin"), ("none", "closed")];
const STYLE: &str = "text{font:12px monospace;fill:#1f2328}\
    .all{fill:#1a5fb4}.some{fill:#8fc1f2}.doubt{fill:#f5a623}.none{fill:#eef0f2}";

pub fn write(out: &mut dyn Write, listing: &mut Listing) -> Result<()> {
    let [rows, columns] = [&listing.sources, &listing.destinations]
        .map(|outside| Vec::from_iter(listing.workloads.iter().chain(outside)));
    let extent = |entries: &[&Entry]| {
        (entries.iter().map(|entry| entry.title.chars().count()).max().unwrap_or(0) as f64 * CHARACTER)
            as usize
    };
    let left = extent(&rows) + 16;
    let top = extent(&columns) + 48;
    let width = (left + columns.len() * CELL + 8).max(640);
    let height = top + rows.len() * CELL + 8;
    let size = format!(r#"width="{width}" height="{height}" viewBox="0 0 {width} {height}""#);
    writeln!(out, r#"<svg xmlns="http://www.w3.org/2000/svg" {size}>"#)?;
    write!(out, "<title>Who can reach what</title><style>{STYLE}</style>")?;
    writeln!(out, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    let square = |class: &str, x: usize, y: usize| {
        format!(r#"<rect class="{class}" x="{x}" y="{y}" width="{0}" height="{0}""#, CELL - 2)
    };
    let mut x = 8;
    for (class, meaning) in LEGEND {
        writeln!(out, r#"{}/><text x="{}" y="20">{meaning}</text>"#, square(class, x, 8), x + CELL + 2)?;
        x += 2 * CELL + (meaning.len() as f64 * CHARACTER) as usize;
    }
    writeln!(out, r#"<text x="{}" y="{}" text-anchor="end">from ↓ to →</text>"#, left - 8, top - 8)?;
    for (column, to) in columns.iter().enumerate() {
        let x = left + column * CELL + 12;
        writeln!(
            out,
            r#"<text transform="translate({x} {}) rotate(-90)">{}</text>"#,
            top - 8,
            markup(&to.title)
        )?;
    }
    for (row, from) in rows.iter().enumerate() {
        let y = top + row * CELL;
        writeln!(
            out,
            r#"<text x="{}" y="{}" text-anchor="end">{}</text>"#,
            left - 8,
            y + 12,
            markup(&from.title)
        )?;
        listing.matrix.load(from.class);
        for (column, to) in columns.iter().enumerate().filter(|(_, to)| from.pairs_with(to)) {
            let x = left + column * CELL;
            let number = listing.matrix.row()[to.class as usize].access;
            let access = &listing.matrix.accesses[number as usize];
            let title = format!("{} => {} : {access}", from.title, to.title);
            writeln!(out, "{}><title>{}</title></rect>", square(shade(access), x, y), markup(&title))?;
        }
    }
    writeln!(out, "</svg>")
}
