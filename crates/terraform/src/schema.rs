//! A resource's schema, and what follows from the schema alone: defaults, replacement and the plan.

use serde_json::{Map, Value, json};

pub use crate::diagnostics::UNKNOWN;
use crate::diagnostics::{Diagnostics, Located};

/// The schema version of every stored state and identity.
pub const VERSION: i64 = 0;

pub fn has_unknown(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_unknown),
        Value::Object(fields) => fields.values().any(has_unknown),
        other => other == UNKNOWN,
    }
}

/// Gives each unknown part of `planned` its value in `actual`, and changes no other.
pub fn fill(planned: &mut Value, actual: &Value) {
    match planned {
        Value::Array(items) => {
            for (at, item) in items.iter_mut().enumerate() {
                fill(item, &actual[at]);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                fill(field, &actual[key]);
            }
        }
        _ if planned == UNKNOWN => *planned = actual.clone(),
        _ => {}
    }
}

#[derive(Clone, PartialEq)]
pub enum Type {
    Text,
    /// A string that is sent as a number if it is all digits.
    Port,
    Number,
    Bool,
    List,
    Set,
    Map,
    /// A list of maps of strings.
    Maps,
    /// A list of objects.
    Rows(Vec<(&'static str, Type)>),
}

impl Type {
    pub fn as_json(&self) -> Value {
        match self {
            Self::Text | Self::Port => json!("string"),
            Self::Number => json!("number"),
            Self::Bool => json!("bool"),
            Self::List => json!(["list", "string"]),
            Self::Set => json!(["set", "string"]),
            Self::Map => json!(["map", "string"]),
            Self::Maps => json!(["list", ["map", "string"]]),
            Self::Rows(fields) => json!([
                "list",
                ["object", Map::from_iter(fields.iter().map(|(key, of)| (key.to_string(), of.as_json())))]
            ]),
        }
    }

    pub fn empty(&self) -> Value {
        match self {
            Self::Text | Self::Port => json!(""),
            Self::Number => json!(0),
            Self::Bool => json!(false),
            Self::Map => json!({}),
            Self::List | Self::Set | Self::Maps | Self::Rows(_) => json!([]),
        }
    }
}

#[derive(Clone, PartialEq)]
pub enum Presence {
    Required,
    Optional,
    Default(Value),
    /// Optional. If omitted, it is computed or keeps its prior value.
    Derived,
    /// Known once the object exists, and the same from then on.
    Fixed,
    /// Computed, and changed by every write.
    Volatile,
}

#[derive(Clone, PartialEq)]
pub struct Attribute {
    pub name: &'static str,
    pub of: Type,
    pub presence: Presence,
    pub doc: &'static str,
    pub is_sensitive: bool,
    pub replaces: bool,
}

pub fn attribute(name: &'static str, of: Type, presence: Presence, doc: &'static str) -> Attribute {
    Attribute { name, of, presence, doc, is_sensitive: false, replaces: false }
}

/// Returns an optional attribute that defaults to its type's empty value.
pub fn default_empty(name: &'static str, of: Type, doc: &'static str) -> Attribute {
    attribute(name, of.clone(), Presence::Default(of.empty()), doc)
}

impl Attribute {
    pub fn replacing(self) -> Self {
        Self { replaces: true, ..self }
    }

    pub fn sensitive(self) -> Self {
        Self { is_sensitive: true, ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Count {
    One,
    Optional,
    Many,
    /// Any number in HCL but one in the object, so the enclosing block is repeated for each.
    Spread,
}

impl Count {
    pub fn is_single(self) -> bool {
        matches!(self, Self::One | Self::Optional)
    }
}

/// A block's schema. A nested block's value is always a list, as in hashicorp/kubernetes.
#[derive(Clone, PartialEq)]
pub struct Block {
    pub name: &'static str,
    pub count: Count,
    pub doc: &'static str,
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
}

pub fn block(name: &'static str, count: Count, doc: &'static str) -> Block {
    Block { name, count, doc, attributes: Vec::new(), blocks: Vec::new() }
}

impl Block {
    pub fn with(mut self, attributes: impl IntoIterator<Item = Attribute>) -> Self {
        self.attributes.extend(attributes);
        self
    }

    pub fn with_blocks(mut self, blocks: impl IntoIterator<Item = Block>) -> Self {
        self.blocks.extend(blocks);
        self
    }

    fn rebuilt(
        &self,
        value: &Value,
        prior: &Value,
        each: &impl Fn(&Attribute, &Value, &Value) -> Value,
    ) -> Value {
        if !value.is_object() {
            return value.clone();
        }
        let attributes = self.attributes.iter().map(|attribute| {
            (attribute.name, each(attribute, &value[attribute.name], &prior[attribute.name]))
        });
        let nested = |block: &Block| match &value[block.name] {
            Value::Null => json!([]),
            Value::Array(all) => all
                .iter()
                .enumerate()
                .map(|(at, item)| block.rebuilt(item, &prior[block.name][at], each))
                .collect(),
            unknown => unknown.clone(),
        };
        attributes.chain(self.blocks.iter().map(|block| (block.name, nested(block)))).collect()
    }

    /// Returns `value` with exactly the fields of this schema, and with defaults filled in.
    pub fn conform(&self, value: &Value) -> Value {
        self.rebuilt(value, &Value::Null, &|attribute, given, _| match (&attribute.presence, given) {
            (Presence::Default(default), Value::Null) => default.clone(),
            _ => given.clone(),
        })
    }

    /// Plans from the configuration, because Terraform's proposed state would keep a value whose line has
    /// been deleted.
    pub fn plan(&self, config: &Value, prior: &Value) -> Value {
        self.rebuilt(&self.conform(config), prior, &|attribute, given, prior| match (
            &attribute.presence,
            given,
            prior,
        ) {
            (Presence::Derived | Presence::Fixed | Presence::Volatile, Value::Null, Value::Null) => {
                json!(UNKNOWN)
            }
            (Presence::Derived | Presence::Fixed | Presence::Volatile, Value::Null, _) => prior.clone(),
            _ => given.clone(),
        })
    }

    pub fn expecting_write(&self, planned: &Value) -> Value {
        self.rebuilt(planned, &Value::Null, &|attribute, given, _| {
            if attribute.presence == Presence::Volatile { json!(UNKNOWN) } else { given.clone() }
        })
    }

    /// Returns the changed attributes that force the object to be replaced.
    pub fn replacing<'a>(&self, planned: &Located<'a>, prior: &Value) -> Vec<Located<'a>> {
        let own = self
            .attributes
            .iter()
            .filter(|attribute| attribute.replaces && planned.value[attribute.name] != prior[attribute.name]);
        let within = |block: &Block| match planned.get(block.name) {
            all if all.is_unknown() && block.attributes.iter().any(|attribute| attribute.replaces) => {
                vec![all]
            }
            all => all.items().iter().flat_map(|item| block.replacing(item, &prior[block.name][0])).collect(),
        };
        own.map(|attribute| planned.get(attribute.name)).chain(self.blocks.iter().flat_map(within)).collect()
    }

    /// Checks what Terraform does not: values that its types allow, and the number of dynamic blocks.
    pub fn check(&self, at: &Located, diagnostics: &mut Diagnostics) {
        for (attribute, at) in self
            .attributes
            .iter()
            .map(|attribute| (attribute, at.get(attribute.name)))
            .filter(|(_, at)| !at.is_unknown())
        {
            match attribute.of {
                _ if at.value.is_null() => diagnostics.require(
                    attribute.presence != Presence::Required,
                    &at,
                    "It is required; give it a value.",
                ),
                Type::Number => diagnostics.require(
                    at.value.as_i64().is_some_and(|number| i32::try_from(number).is_ok()),
                    &at,
                    "Write a whole number that fits in 32 bits.",
                ),
                Type::List | Type::Set => diagnostics.require(
                    at.items().iter().all(|item| !item.value.is_null()),
                    &at,
                    "It holds a null; leave that out, as with compact().",
                ),
                Type::Maps => diagnostics.require(
                    at.items().iter().all(|map| {
                        !map.value.is_null() && map.entries().iter().all(|(_, own)| !own.value.is_null())
                    }),
                    &at,
                    "It holds a null; leave that out.",
                ),
                _ => {}
            }
        }
        for (block, at) in
            self.blocks.iter().map(|block| (block, at.get(block.name))).filter(|(_, at)| !at.is_unknown())
        {
            let all = at.items();
            diagnostics.require(all.len() < 2 || !block.count.is_single(), &at, "Give this block only once.");
            diagnostics.require(
                !all.is_empty() || block.count != Count::One,
                &at,
                "This block is required; add it.",
            );
            for item in all.iter().filter(|item| !item.is_unknown()) {
                block.check(item, diagnostics);
            }
        }
    }
}
