//! Conversion between a block and the part of a Kubernetes object that it describes.

use pleach_core::model::{items, text};
use serde_json::{Map, Value, json};

use crate::schema::{Attribute, Block, Count, Presence, Type};

fn camel(name: &str) -> String {
    let capital = |word: &str| word[..1].to_uppercase() + &word[1..];
    name.split('_')
        .enumerate()
        .map(|(at, word)| if at == 0 { word.into() } else { capital(word) })
        .collect::<String>()
        .replace("Ips", "IPs")
}

pub fn snake(name: &str) -> String {
    name.replace("IPs", "Ips")
        .chars()
        .map(|c| if c.is_ascii_uppercase() { format!("_{}", c.to_ascii_lowercase()) } else { c.into() })
        .collect()
}

pub fn port_number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

impl Attribute {
    fn sent(&self, value: &Value) -> Option<Value> {
        let empty = self.of.empty();
        match (&self.presence, &self.of) {
            (Presence::Default(default), _) if value.is_null() || *value == empty => {
                (*default != empty).then(|| default.clone())
            }
            (_, Type::Port | Type::Text) if *value == empty => None,
            _ if value.is_null() => None,
            (_, Type::Port) => Some(port_number(text(value)).map_or_else(|| value.clone(), Value::from)),
            (_, Type::Set) => Some(
                std::collections::BTreeSet::from_iter(items(value).iter().map(text)).into_iter().collect(),
            ),
            _ => Some(value.clone()),
        }
    }

    fn received(&self, value: &Value) -> Value {
        let as_text =
            |value: &Value| if value.is_number() { json!(value.to_string()) } else { value.clone() };
        match (&self.of, value) {
            (Type::Port, _) => as_text(value),
            (Type::Map, Value::Object(fields)) => {
                fields.iter().map(|(key, field)| (key, as_text(field))).collect()
            }
            _ => value.clone(),
        }
    }
}

impl Block {
    /// Converts a block's value to objects. There is one, unless a nested block is [`Count::Spread`].
    fn objects(&self, value: &Value) -> Vec<Value> {
        let mut fields =
            Map::from_iter(self.attributes.iter().filter_map(|attribute| {
                Some((camel(attribute.name), attribute.sent(&value[attribute.name])?))
            }));
        let mut spread = Vec::new();
        for block in &self.blocks {
            let mut all =
                Vec::from_iter(items(&value[block.name]).iter().flat_map(|item| block.objects(item)));
            match block.count {
                _ if all.is_empty() => {}
                Count::Spread => spread.extend(all.into_iter().map(|object| (camel(block.name), object))),
                Count::Many => drop(fields.insert(camel(block.name), all.into())),
                Count::One | Count::Optional => drop(fields.insert(camel(block.name), all.swap_remove(0))),
            }
        }
        if spread.is_empty() {
            vec![fields.into()]
        } else {
            spread.into_iter().map(|field| fields.clone().into_iter().chain([field]).collect()).collect()
        }
    }

    /// Converts a block's value to its canonical object, so values with the same meaning give equal results.
    pub fn to_object(&self, value: &Value) -> Value {
        self.objects(value).swap_remove(0)
    }

    pub fn of_object(&self, object: &Value) -> Value {
        let attributes = self
            .attributes
            .iter()
            .map(|attribute| (attribute.name, attribute.received(&object[camel(attribute.name)])));
        let nested = |block: &Block| match &object[camel(block.name)] {
            Value::Null if block.count != Count::One => json!([]),
            Value::Array(all) => all.iter().map(|item| block.of_object(item)).collect(),
            one => json!([block.of_object(one)]),
        };
        self.conform(&attributes.chain(self.blocks.iter().map(|block| (block.name, nested(block)))).collect())
    }
}
