//! Validation errors in the fields of a policy.

use std::fmt::{self, Display};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FieldError {
    /// The path of the field, which begins with `spec`.
    pub path: String,
    pub remedy: String,
}

impl Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: Invalid value: {}", self.path, self.remedy)
    }
}

#[derive(Debug, Default)]
pub struct FieldErrors(pub Vec<FieldError>);

impl Display for FieldErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.messages().join("; "))
    }
}

impl FieldErrors {
    pub fn messages(&self) -> Vec<String> {
        self.0.iter().map(ToString::to_string).collect()
    }

    /// Adds an error for the field at `path` within the spec, unless `holds`.
    pub fn require(&mut self, holds: bool, path: impl Display, remedy: &str) {
        if !holds {
            self.0.push(FieldError { path: format!("spec.{path}"), remedy: remedy.into() });
        }
    }

    /// Parses the field at `path`, or the whole spec if `path` is empty. A field that does not parse adds an
    /// error.
    pub fn parse<T: serde::de::DeserializeOwned>(
        &mut self,
        path: &str,
        value: &serde_json::Value,
    ) -> Option<T> {
        let error = match serde_path_to_error::deserialize(value) {
            Ok(parsed) => return Some(parsed),
            Err(error) => error,
        };
        let inner = error.path().to_string();
        let parts = Vec::from_iter([path, &inner].into_iter().filter(|part| !["", "."].contains(part)));
        self.require(false, parts.join("."), &error.inner().to_string());
        None
    }
}
