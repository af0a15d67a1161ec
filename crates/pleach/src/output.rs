//! Printing: tables, JSON and YAML.

use std::io::{ErrorKind, Write};

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    pub fn render(self, value: &impl Serialize) -> Result<String> {
        Ok(match self {
            Self::Json => serde_json::to_string_pretty(value)? + "\n",
            Self::Yaml => serde_saphyr::to_string(value)?,
        })
    }
}

/// The documents of a YAML stream, each of which is sure to read back as it is.
pub fn documents(objects: &[serde_json::Value]) -> Result<String> {
    let mut stream = String::new();
    for object in objects {
        let yaml = Format::Yaml.render(object)?;
        let faithful = pleach_manifest::parse("", &yaml, |read| read.value == *object) == [Ok(true)];
        stream += &format!("---\n{}", if faithful { yaml } else { Format::Json.render(object)? });
    }
    Ok(stream)
}

/// `value` in the format asked for, or else as text.
pub fn render<T: Serialize>(
    format: Option<Format>,
    value: &T,
    text: impl FnOnce(&T) -> String,
) -> Result<String> {
    format.map_or_else(|| Ok(text(value)), |format| format.render(value))
}

/// Writes to stdout. If nobody is reading any more, the program ends quietly.
pub fn print(text: &str) {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Ok(()) => {}
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(0),
        Err(error) => {
            eprintln!("error: cannot write the output: {error}");
            std::process::exit(1);
        }
    }
}

/// Writes to stdout where the exit code, or what is still to do, matters more than a reader that has left.
pub fn offer(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            anyhow::bail!("cannot write the output: {error}")
        }
        _ => Ok(()),
    }
}

/// Text that others wrote, with nothing that a terminal would act on.
pub fn plain(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// Columns that fit what is in them. They never narrow, for the sake of rows that come later.
#[derive(Default)]
pub struct Table {
    widths: Vec<usize>,
}

impl Table {
    pub fn lines(&mut self, rows: &[Vec<String>]) -> String {
        for row in rows {
            self.widths.resize(self.widths.len().max(row.len()), 0);
            self.widths
                .iter_mut()
                .zip(row)
                .for_each(|(width, cell)| *width = cell.chars().count().max(*width));
        }
        let line = |row: &Vec<String>| {
            let cells = row
                .iter()
                .zip(&self.widths)
                .map(|(cell, width)| format!("{:width$}   ", plain(cell), width = (*width).min(200)));
            cells.collect::<String>().trim_end().to_owned() + "\n"
        };
        rows.iter().map(line).collect()
    }
}

/// How long ago a timestamp was, to the precision that kubectl gives.
pub fn age(timestamp: &str) -> String {
    let Ok(then) = timestamp.parse::<jiff::Timestamp>() else { return "<unknown>".into() };
    let seconds = (jiff::Timestamp::now().as_second() - then.as_second()).max(0);
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86400);
    let two = |large, unit, small, finer| {
        if small == 0 { format!("{large}{unit}") } else { format!("{large}{unit}{small}{finer}") }
    };
    match () {
        () if minutes < 2 => format!("{seconds}s"),
        () if minutes < 10 => two(minutes, "m", seconds % 60, "s"),
        () if hours < 3 => format!("{minutes}m"),
        () if hours < 8 => two(hours, "h", minutes % 60, "m"),
        () if days < 2 => format!("{hours}h"),
        () if days < 8 => two(days, "d", hours % 24, "h"),
        () => format!("{days}d"),
    }
}
