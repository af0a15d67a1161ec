//! A field of an object, which knows its path and line for use in error messages.

use serde_json::Value;

use crate::marks::{self, Mark, Step};
use crate::{Object, Origin, Problem};

/// A field of an object. An absent field is null, as it is to the API server.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub value: &'a Value,
    object: &'a Object,
    marks: &'a [Mark],
    within: Option<(&'a Field<'a>, Step<'a>)>,
}

impl<'a> Field<'a> {
    pub(crate) fn root(object: &'a Object) -> Self {
        Self { value: &object.value, object, marks: &object.marks, within: None }
    }

    fn part(&'a self, step: Step<'a>, value: &'a Value, marks: &'a [Mark]) -> Self {
        Self { value, object: self.object, marks, within: Some((self, step)) }
    }

    pub fn get(&'a self, key: &'a str) -> Self {
        self.part(Step::Key(key), &self.value[key], marks::part(self.marks, Step::Key(key)))
    }

    pub fn is_repeated(&self, key: &str) -> bool {
        marks::all_at(self.marks, Step::Key(key)).nth(1).is_some()
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    /// Returns the path of the field, such as `spec.ingress[0].from`.
    pub fn path(&self) -> String {
        match self.within {
            None => String::new(),
            Some((parent, Step::Index(index))) => format!("{}[{index}]", parent.path()),
            Some((parent, Step::Key(key))) if parent.within.is_none() => key.into(),
            Some((parent, Step::Key(key))) => format!("{}.{key}", parent.path()),
        }
    }

    /// Returns the field's line, or that of the nearest enclosing field if it has none.
    pub fn origin(&self) -> Origin {
        match (self.marks.first(), self.within) {
            (None, Some((parent, _))) => parent.origin(),
            (mark, _) => Origin { file: self.object.file.clone(), line: mark.map_or(0, |mark| mark.line) },
        }
    }

    /// Creates a problem located at this field. `message` should say what is wrong and how to fix it.
    pub fn problem(&self, message: impl AsRef<str>) -> Problem {
        let path = if self.within.is_some() { self.path() + ": " } else { String::new() };
        Problem {
            origin: self.origin(),
            message: format!("{}: {path}{}", self.object.title(), message.as_ref()),
        }
    }

    pub fn items(&'a self) -> Result<Vec<Self>, Problem> {
        let mut marks = marks::parts(self.marks);
        let item = |(index, value)| self.part(Step::Index(index), value, marks.next().unwrap_or_default());
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => Ok(items.iter().enumerate().map(item).collect()),
            _ => Err(self.problem("it must be a list; begin each item with \"- \"")),
        }
    }

    pub fn keys(&self) -> Result<Vec<&'a str>, Problem> {
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Object(map) => Ok(map.keys().map(String::as_str).collect()),
            _ => Err(self.problem("it must be a map; write it as key: value")),
        }
    }

    /// Returns the field as a string. Null is read as the empty string.
    pub fn text(&self) -> Result<&'a str, Problem> {
        match self.value {
            Value::Null => Ok(""),
            Value::String(text) => Ok(text),
            Value::Bool(_) => Err(self.problem("it must be text, and YAML reads it as a boolean; quote it")),
            Value::Number(_) => Err(self.problem("it must be text, and YAML reads it as a number; quote it")),
            _ => Err(self.problem("it must be text, not a list or a map; give one value")),
        }
    }

    pub fn whole_number(&self, least: u32, most: u32) -> Result<u32, Problem> {
        let range = f64::from(least)..=f64::from(most);
        let number = self.value.as_f64().filter(|number| number.fract() == 0.0 && range.contains(number));
        let refusal = || self.problem(format!("give a whole number from {least} to {most}, without quotes"));
        number.map(|number| number as u32).ok_or_else(refusal)
    }
}
