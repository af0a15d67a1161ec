//! Parses one JSON value, or several concatenated values.

use serde_json::{Deserializer, Value};

use crate::marks::{self, Mark, Step};
use crate::parsed::{Document, ParseError, ParseErrorKind};

/// Scans text that is known to be valid JSON, to record the line of each field.
struct Scanner<'a> {
    text: &'a str,
    at: usize,
    line: u32,
    marks: Vec<Mark>,
}

impl<'a> Scanner<'a> {
    /// Skips separators, and returns the first byte of the next value or closing bracket.
    fn peek(&mut self) -> u8 {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(b'\n') => self.line += 1,
                Some(b' ' | b'\t' | b'\r' | b',' | b':') => {}
                other => return other.copied().unwrap_or(b']'),
            }
            self.at += 1;
        }
    }

    fn string(&mut self) -> &'a str {
        let start = self.at + 1;
        self.at = start;
        while self.text.as_bytes()[self.at] != b'"' {
            self.at += if self.text.as_bytes()[self.at] == b'\\' { 2 } else { 1 };
        }
        self.at += 1;
        &self.text[start..self.at - 1]
    }

    fn value(&mut self, step: Step) {
        let first = self.peek();
        let opened = marks::open(&mut self.marks, step, self.line);
        match first {
            b'"' => drop(self.string()),
            b'{' | b'[' => {
                self.at += 1;
                for index in 0.. {
                    let step = match self.peek() {
                        b'}' | b']' => break,
                        _ if first == b'{' => Step::Key(self.string()),
                        _ => Step::Index(index),
                    };
                    self.value(step);
                }
                self.at += 1;
            }
            _ => {
                let rest = self.text[self.at..].bytes();
                self.at +=
                    rest.take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
            }
        }
        marks::close(&mut self.marks, opened);
    }
}

pub fn documents(text: &str, lines_before: u32) -> Result<Vec<Document>, ParseError> {
    let values: Result<Vec<Value>, _> = Deserializer::from_str(text).into_iter().collect();
    let values = values.map_err(|error| {
        let why = error.to_string();
        let line = lines_before + error.line() as u32;
        // serde_json has no public error code for its depth limit, so its message is the only signal.
        match why.split(" at line ").next().unwrap_or_default() {
            "recursion limit exceeded" => ParseError { line, kind: ParseErrorKind::TooDeep },
            why => ParseError::invalid(
                line,
                format!("this is not valid JSON ({why})"),
                "check its commas, quotes and brackets",
            ),
        }
    })?;
    let mut scanner = Scanner { text, at: 0, line: lines_before + 1, marks: Vec::new() };
    let marked = |value| {
        scanner.value(Step::Index(0));
        (value, std::mem::take(&mut scanner.marks))
    };
    Ok(values.into_iter().map(marked).collect())
}
