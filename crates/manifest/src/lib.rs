//! The reader of users' files: folders and standard input, YAML and JSON, several documents and lists.
//!
//! It reads scalars as kubectl does, and knows the line of every field. A document that cannot be
//! read becomes a [`Problem`] and stops no other. No problem quotes a value, which may be a Secret's.

mod documents;
pub mod edit;
mod encoding;
mod field;
mod files;
mod json;
mod marks;
pub mod revise;
mod scalar;
mod yaml;

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

pub use self::documents::parse;
pub use self::encoding::{DecodeError, Encoding, decode};
pub use self::field::Field;
pub use self::files::{STDIN_NAME, files, name_of, read, read_encoded, read_text};
use self::marks::Mark;

pub const MAX_BYTES: usize = 128 << 20;
pub const MAX_DEPTH: usize = 127;

/// A place in a file. What came from a cluster has none.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub file: Option<Arc<str>>,
    /// From 1, or 0 for the file as a whole.
    pub line: u32,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (None, _) => f.write_str("the cluster"),
            (Some(file), 0) => f.write_str(file),
            (Some(file), line) => write!(f, "{file}:{line}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub origin: Origin,
    /// What is wrong, and the remedy.
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.origin.file {
            Some(_) => write!(f, "{}: {}", self.origin, self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Problem {}

/// A document, or an item of a list. It may hold a Secret, so it has no `Debug`.
#[derive(Clone)]
pub struct Object {
    pub value: Value,
    file: Option<Arc<str>>,
    marks: Vec<Mark>,
}

/// An object that no file holds.
impl From<Value> for Object {
    fn from(value: Value) -> Self {
        Self { value, file: None, marks: Vec::new() }
    }
}

impl Object {
    pub fn root(&self) -> Field<'_> {
        Field::root(self)
    }

    pub fn kind(&self) -> &str {
        self.value["kind"].as_str().unwrap_or_default()
    }

    pub fn api_version(&self) -> &str {
        self.value["apiVersion"].as_str().unwrap_or_default()
    }

    /// `Role shop/reader`.
    pub fn title(&self) -> String {
        let part = |key| self.value["metadata"][key].as_str().filter(|text| !text.is_empty());
        let namespace = part("namespace").map(|namespace| format!("{namespace}/")).unwrap_or_default();
        format!("{} {namespace}{}", self.kind(), part("name").unwrap_or("(unnamed)")).trim_start().into()
    }

    /// The places where a key is given again. As in kubectl, the last one holds.
    pub fn repeated_keys(&self) -> Vec<Origin> {
        marks::repeated(&self.marks)
            .into_iter()
            .map(|line| Origin { file: self.file.clone(), line })
            .collect()
    }
}
