//! A mutable copy of parsed documents that records each edit made to it.

use serde_json::{Value, json};

#[derive(Clone)]
pub(super) enum Action {
    /// Sets a field. A new field is inserted above the field named `before`, if that exists.
    Set {
        to: String,
        value: Value,
        before: &'static str,
    },
    Remove {
        at: String,
    },
    /// Moves a field with its comments. With `is_copy`, it copies the field instead, without its comments.
    Move {
        from: String,
        to: String,
        value: Value,
        is_copy: bool,
    },
}

#[derive(Clone)]
pub(super) struct Edit {
    pub action: Action,
    /// The pointer to the subtree whose text this edit changes.
    pub scope: String,
}

/// Documents being edited, addressed by JSON pointers. They may hold a Secret, so this has no `Debug`.
pub struct Draft {
    value: Value,
    pub(super) edits: Vec<Edit>,
}

/// Escapes a key for use as one segment of a JSON pointer.
pub fn escaped(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

pub(super) fn segments(pointer: &str) -> Vec<String> {
    pointer.split('/').skip(1).map(|segment| segment.replace("~1", "/").replace("~0", "~")).collect()
}

/// Returns the prefixes of a pointer, from the empty one up to the pointer itself.
pub(super) fn prefixes(pointer: &str) -> impl DoubleEndedIterator<Item = &str> {
    pointer.match_indices('/').map(|(at, _)| &pointer[..at]).chain([pointer])
}

fn parent(pointer: &str) -> &str {
    pointer.rsplit_once('/').map_or("", |(parent, _)| parent)
}

impl Draft {
    pub(super) fn new(value: Value) -> Self {
        Self { value, edits: Vec::new() }
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    pub fn is_changed(&self) -> bool {
        !self.edits.is_empty()
    }

    pub fn at(&mut self, pointer: &str) -> Cursor<'_> {
        Cursor { draft: self, base: pointer.into() }
    }

    fn deepest<'a>(&self, pointer: &'a str) -> &'a str {
        prefixes(pointer).rfind(|prefix| self.value.pointer(prefix).is_some()).unwrap_or_default()
    }

    /// Stores `value`, creating any missing parent: a list if the next segment is `0`, and otherwise a map.
    fn put(&mut self, pointer: &str, value: Value) {
        let mut slot = &mut self.value;
        for step in segments(pointer) {
            let index = step
                .parse::<usize>()
                .ok()
                .filter(|at| slot.get(at).is_some() || (*at == 0 && !slot.is_object()));
            match index {
                Some(at) if slot.get(at).is_none() => *slot = json!([null]),
                None if !slot.is_object() => *slot = json!({}),
                _ => {}
            }
            slot = if let Some(at) = index { &mut slot[at] } else { &mut slot[step] };
        }
        *slot = value;
    }

    fn take(&mut self, pointer: &str) -> Option<Value> {
        let last = segments(pointer).pop()?;
        match self.value.pointer_mut(parent(pointer))? {
            Value::Object(fields) => fields.remove(&last),
            Value::Array(items) => {
                last.parse().ok().filter(|at| *at < items.len()).map(|at| items.remove(at))
            }
            _ => None,
        }
    }
}

/// A position in a draft. Its methods take pointers relative to that position.
pub struct Cursor<'a> {
    draft: &'a mut Draft,
    base: String,
}

impl Cursor<'_> {
    pub fn pointer(&self) -> &str {
        &self.base
    }

    pub fn at(&mut self, pointer: &str) -> Cursor<'_> {
        Cursor { base: format!("{}{pointer}", self.base), draft: self.draft }
    }

    /// Returns the value at `pointer`, or null if it is absent.
    pub fn get(&self, pointer: &str) -> &Value {
        self.draft.value.pointer(&format!("{}{pointer}", self.base)).unwrap_or(&Value::Null)
    }

    pub fn has(&self, pointer: &str) -> bool {
        !self.get(pointer).is_null()
    }

    /// Returns a pointer to each item of a list, or to each field of a map.
    pub fn each(&self, pointer: &str) -> Vec<String> {
        match self.get(pointer) {
            Value::Array(items) => (0..items.len()).map(|at| format!("{pointer}/{at}")).collect(),
            Value::Object(fields) => fields.keys().map(|key| format!("{pointer}/{}", escaped(key))).collect(),
            _ => Vec::new(),
        }
    }

    pub fn set(&mut self, pointer: &str, value: impl Into<Value>) {
        self.set_before(pointer, value.into(), "");
    }

    pub fn set_before(&mut self, pointer: &str, value: Value, before: &'static str) {
        if *self.get(pointer) != value {
            let to = format!("{}{pointer}", self.base);
            let scope = self.draft.deepest(&to).into();
            self.draft.put(&to, value.clone());
            self.draft.edits.push(Edit { action: Action::Set { to, value, before }, scope });
        }
    }

    /// Removes a field, leaving its comments in the text.
    pub fn remove(&mut self, pointer: &str) {
        let at = format!("{}{pointer}", self.base);
        if self.draft.take(&at).is_some() {
            self.draft.edits.push(Edit { scope: parent(parent(&at)).into(), action: Action::Remove { at } });
        }
    }

    fn transfer(&mut self, from: &str, to: &str, is_copy: bool) {
        if !self.has(from) {
            return;
        }
        self.remove(to);
        let value = self.get(from).clone();
        let [from, to] = [from, to].map(|pointer| format!("{}{pointer}", self.base));
        let near = prefixes(self.draft.deepest(&to))
            .rfind(|prefix| prefixes(parent(&from)).any(|other| other == *prefix));
        let scope = near.unwrap_or_default().into();
        if !is_copy {
            self.draft.take(&from);
        }
        self.draft.put(&to, value.clone());
        self.draft.edits.push(Edit { action: Action::Move { from, to, value, is_copy }, scope });
    }

    /// Moves a field, or does nothing if it is absent.
    pub fn move_field(&mut self, from: &str, to: &str) {
        self.transfer(from, to, false);
    }

    pub fn copy(&mut self, from: &str, to: &str) {
        self.transfer(from, to, true);
    }

    /// Runs `change`, and rolls back its edits under this position if it fails.
    pub fn attempt<T, E>(&mut self, change: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        let value = self.get("").clone();
        let edits = self.draft.edits.len();
        change(self).inspect_err(|_| {
            self.draft.put(&self.base, value);
            self.draft.edits.truncate(edits);
        })
    }
}
