//! What the JSON and YAML parsers return: a document, or the reason that it cannot be read.

use std::sync::Arc;

use serde_json::Value;

use crate::marks::Mark;
use crate::{MAX_DEPTH, Origin, Problem};

pub type Document = (Value, Vec<Mark>);

pub struct ParseError {
    pub line: u32,
    pub kind: ParseErrorKind,
}

pub enum ParseErrorKind {
    /// The document is nested deeper than [`MAX_DEPTH`].
    TooDeep,
    /// The document is not valid YAML or JSON, or kubectl would reject it.
    Invalid { cause: String, remedy: &'static str },
    /// The document has template actions, which probably explain the failure at `failed_line`.
    Template { failed_line: u32, cause: String },
}

impl ParseError {
    pub fn invalid(line: u32, cause: impl Into<String>, remedy: &'static str) -> Self {
        Self { line, kind: ParseErrorKind::Invalid { cause: cause.into(), remedy } }
    }

    pub fn into_problem(self, file: Option<Arc<str>>) -> Problem {
        let message = match self.kind {
            ParseErrorKind::TooDeep => format!("this is nested over {MAX_DEPTH} levels deep; flatten it"),
            ParseErrorKind::Invalid { cause, remedy } => format!("{cause}; {remedy}"),
            ParseErrorKind::Template { failed_line, cause } => format!(
                "this looks like an unrendered template; render it first, as with `helm template`. \
                 Read as it is, line {failed_line} fails: {cause}"
            ),
        };
        Problem { origin: Origin { file, line: self.line }, message }
    }
}
