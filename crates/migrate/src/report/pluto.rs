//! Renders reports in pluto's output formats.

use std::collections::BTreeMap;

use pleach_core::sanitize::sanitize;
use pleach_netpol::render::{csv, markdown};
use serde::Serialize;
use serde_json::{Value, json};

use super::Report;
use crate::table::{Api, Table};
use crate::{Finding, Remedy};

pub const NORMAL: [&str; 7] =
    ["NAME", "KIND", "VERSION", "REPLACEMENT", "REMOVED", "DEPRECATED", "REPL AVAIL"];
/// All columns. The wide format omits the last two.
pub const COLUMNS: [&str; 13] = [
    "NAME",
    "NAMESPACE",
    "KIND",
    "VERSION",
    "REPLACEMENT",
    "DEPRECATED",
    "DEPRECATED IN",
    "REMOVED",
    "REMOVED IN",
    "REPL AVAIL",
    "REPL AVAIL IN",
    "COMPONENT",
    "FILEPATH",
];
pub const LISTED: [&str; 7] =
    ["KIND", "NAME", "DEPRECATED IN", "REMOVED IN", "REPLACEMENT", "REPL AVAIL IN", "COMPONENT"];
/// The placeholder that pluto prints in an empty cell.
const UNKNOWN: &str = "<UNKNOWN>";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Item<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    file_path: Option<&'a str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    namespace: &'a str,
    api: &'a Api,
    deprecated: bool,
    removed: bool,
    replacement_available: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pleach: Option<Value>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Data<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    items: Vec<Item<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    deprecated_versions: Vec<Api>,
    target_versions: BTreeMap<&'a str, String>,
}

fn data(table: &Table) -> Data<'_> {
    Data {
        items: Vec::new(),
        deprecated_versions: Vec::new(),
        target_versions: table.targets.iter().map(|(name, release)| (&**name, release.to_string())).collect(),
    }
}

fn file_path(finding: &Finding) -> Option<&str> {
    finding
        .origin
        .file
        .as_deref()
        .filter(|file| *file != pleach_manifest::STDIN_NAME && !file.starts_with(crate::helm::TITLE))
}

fn api_cell<'a>(api: &'a Api, column: &str) -> &'a str {
    match column {
        "KIND" => &api.kind,
        "REPLACEMENT" => &api.replacement_api,
        "DEPRECATED IN" => &api.deprecated_in,
        "REMOVED IN" => &api.removed_in,
        "REPL AVAIL IN" => &api.replacement_available_in,
        "COMPONENT" => &api.component,
        _ => &api.version,
    }
}

impl Report {
    /// Returns pluto's structured output. With `details`, each item gets a `pleach` field, and fixed or weak
    /// findings are included.
    pub fn to_data<'a>(&'a self, table: &'a Table, details: bool) -> Data<'a> {
        let item = |finding: &'a Finding| {
            let (remedy, advice) = match &finding.remedy {
                Remedy::Manual(why) => ("manual", Some(why)),
                other => (if *other == Remedy::Fixed { "fixed" } else { "fixable" }, None),
            };
            Item {
                name: &finding.name,
                file_path: file_path(finding),
                namespace: &finding.namespace,
                api: &finding.status.api,
                deprecated: finding.status.deprecated,
                removed: finding.status.removed,
                replacement_available: finding.status.is_replaceable,
                pleach: details.then(|| {
                    json!({
                        "line": finding.origin.line,
                        "remedy": remedy,
                        "advice": advice,
                        "notes": finding.notes,
                        "evidence": finding.strength,
                    })
                }),
            }
        };
        Data {
            items: self.findings.iter().filter(|finding| details || finding.is_open()).map(item).collect(),
            ..data(table)
        }
    }

    pub fn to_rows(&self, columns: &[&str]) -> Vec<Vec<String>> {
        let or_unknown = |text: &str| if text.is_empty() { UNKNOWN.into() } else { text.to_owned() };
        let cell = |finding: &Finding, column: &str| match column {
            "NAME" => or_unknown(&finding.name),
            "NAMESPACE" => or_unknown(&finding.namespace),
            "FILEPATH" => or_unknown(file_path(finding).unwrap_or_default()),
            "DEPRECATED" => finding.status.deprecated.to_string(),
            "REMOVED" => finding.status.removed.to_string(),
            "REPL AVAIL" => finding.status.is_replaceable.to_string(),
            _ => api_cell(&finding.status.api, column).into(),
        };
        self.findings
            .iter()
            .filter(|finding| finding.is_open())
            .map(|finding| columns.iter().map(|column| cell(finding, column)).collect())
            .collect()
    }
}

/// Returns the whole table of versions, as structured data and as rows with the columns of [`LISTED`].
pub fn versions(table: &Table) -> (Data<'_>, Vec<Vec<String>>) {
    let all = Vec::from_iter(
        table.apis.iter().flat_map(|row| row.kinds.iter().map(|kind| table.status_of(row, kind).api)),
    );
    let row = |api: &Api| {
        LISTED
            .iter()
            .map(|column| Some(api_cell(api, column)).filter(|cell| !cell.is_empty()).unwrap_or("n/a").into())
            .collect()
    };
    let rows = all.iter().map(row).collect();
    (Data { deprecated_versions: all, ..data(table) }, rows)
}

pub fn csv_lines(rows: &[Vec<String>]) -> String {
    rows.iter().map(|row| Vec::from_iter(row.iter().map(|cell| csv(cell))).join(",") + "\n").collect()
}

pub fn markdown_lines(rows: &[Vec<String>], has_head: bool) -> String {
    let cell = |cell: &String| {
        if cell == UNKNOWN { sanitize(cell).into_owned() } else { markdown(cell).into_owned() }
    };
    let line = |(at, row): (usize, &Vec<String>)| {
        let rule = if has_head && at == 0 { "|---".repeat(row.len()) + "|\n" } else { String::new() };
        format!("| {} |\n{rule}", Vec::from_iter(row.iter().map(cell)).join(" | "))
    };
    rows.iter().enumerate().map(line).collect()
}
