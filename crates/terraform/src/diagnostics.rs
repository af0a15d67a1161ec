//! Terraform diagnostics: errors and warnings, each attached to the attribute that caused it.

use pleach_core::sanitize::sanitize_lines;
use serde_json::Value;

use crate::proto::attribute_path::Step;
use crate::proto::attribute_path::step::Selector;
use crate::proto::diagnostic::Severity;
use crate::proto::{AttributePath, Diagnostic};

/// The placeholder for a value that is not known yet. No real string equals it, because Terraform's Unicode
/// normalisation replaces the ångström sign.
pub const UNKNOWN: &str = "\u{212b} (known after apply)";

/// A value in a configuration, with its attribute path.
#[derive(Clone)]
pub struct Located<'a> {
    pub value: &'a Value,
    steps: Vec<Selector>,
}

impl<'a> Located<'a> {
    pub fn root(value: &'a Value) -> Self {
        Self { value, steps: Vec::new() }
    }

    /// Descends one step. Every part of an unknown value is unknown too.
    fn part(&self, step: Selector, value: &'a Value) -> Self {
        Self {
            value: if self.is_unknown() { self.value } else { value },
            steps: [&self.steps[..], &[step]].concat(),
        }
    }

    pub fn get(&self, name: &str) -> Self {
        self.part(Selector::AttributeName(name.into()), &self.value[name])
    }

    pub fn item(&self, at: usize) -> Self {
        self.part(Selector::ElementKeyInt(at as i64), &self.value[at])
    }

    /// Returns the first block with this name, for blocks that occur at most once.
    pub fn only(&self, name: &str) -> Self {
        self.get(name).item(0)
    }

    pub fn items(&self) -> Vec<Self> {
        (0..self.value.as_array().map_or(0, Vec::len)).map(|at| self.item(at)).collect()
    }

    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        let all = self.value.as_object().into_iter().flatten();
        all.map(|(key, value)| (&**key, self.part(Selector::ElementKeyString(key.clone()), value))).collect()
    }

    pub fn is_unknown(&self) -> bool {
        self.value == UNKNOWN
    }

    /// Returns whether this is a known, empty list.
    pub fn is_empty(&self) -> bool {
        self.value.as_array().is_some_and(Vec::is_empty)
    }

    /// Returns the string, or `None` if the value is null or unknown.
    pub fn text(&self) -> Option<&'a str> {
        self.value.as_str().filter(|text| *text != UNKNOWN)
    }

    pub fn path(&self) -> AttributePath {
        AttributePath { steps: self.steps.iter().map(|step| Step { selector: Some(step.clone()) }).collect() }
    }

    /// Formats the path, as in `spec[0].ingress[1]`. Messages include it because Terraform shows no line for
    /// a dynamic block.
    fn name(&self) -> String {
        let each = self.steps.iter().map(|step| match step {
            Selector::AttributeName(name) => format!(".{name}"),
            Selector::ElementKeyString(key) => format!("[{key:?}]"),
            Selector::ElementKeyInt(at) => format!("[{at}]"),
        });
        String::from_iter(each).trim_start_matches('.').into()
    }
}

#[derive(Default)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    fn add(&mut self, severity: Severity, at: Option<&Located>, summary: String, detail: String) {
        // Terraform prints diagnostics unescaped, and they can quote text that others wrote in the cluster.
        let summary = sanitize_lines(&summary);
        let detail = sanitize_lines(&detail);
        self.0.push(Diagnostic {
            severity: severity.into(),
            summary,
            detail,
            attribute: at.map(Located::path),
        });
    }

    pub fn require(&mut self, holds: bool, at: &Located, remedy: impl Into<String>) {
        if !holds {
            self.add(Severity::Error, Some(at), format!("Invalid {}", at.name()), remedy.into());
        }
    }

    /// Adds an error if the value is a known string for which `holds` is false.
    pub fn require_text(&mut self, at: &Located, holds: impl Fn(&str) -> bool, remedy: &str) {
        self.require(at.text().is_none_or(holds), at, remedy);
    }

    pub fn require_one_of(&mut self, at: &Located, choices: &[&str]) {
        self.require_text(
            at,
            |text| choices.contains(&text),
            &format!("Write one of {}.", choices.join(", ")),
        );
    }

    pub fn warn(&mut self, at: Option<&Located>, summary: &str, detail: impl std::fmt::Display) {
        let place = at.map(|at| at.name() + ": ").unwrap_or_default();
        self.add(Severity::Warning, at, summary.into(), format!("{place}{detail}"));
    }

    pub fn fail(&mut self, summary: impl Into<String>, error: impl std::fmt::Display) {
        self.add(Severity::Error, None, summary.into(), format!("{error:#}"));
    }

    pub fn has_error(&self) -> bool {
        self.0.iter().any(|diagnostic| diagnostic.severity() == Severity::Error)
    }
}
