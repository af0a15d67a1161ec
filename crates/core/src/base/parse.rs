//! Reading an object's JSON without its `managedFields`.
//!
//! No rule reads `managedFields`, they are often most of an object, and anyone who may edit the object can
//! nest them beyond the parser's depth limit.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Map, Value};

#[derive(Clone, Copy)]
enum Level {
    Object,
    Metadata,
}

impl<'de> DeserializeSeed<'de> for Level {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Level {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or null")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some(key) = fields.next_key::<String>()? {
            let value = match (self, key.as_str()) {
                (Self::Object, "metadata") => fields.next_value_seed(Self::Metadata)?,
                (Self::Metadata, "managedFields") => {
                    fields.next_value::<IgnoredAny>()?;
                    continue;
                }
                _ => fields.next_value()?,
            };
            map.insert(key, value);
        }
        Ok(Value::Object(map))
    }
}

/// Returns `None` if the JSON is neither an object nor null, or is nested more than 127 levels deep.
pub fn parse_object(json: &str) -> Option<Value> {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    Level::Object.deserialize(&mut deserializer).ok().filter(|_| deserializer.end().is_ok())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_managed_fields_may_be_deeper_than_127() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        let object = |fields, spec| {
            parse_object(&format!(
                r#"{{"metadata":{{"managedFields":{},"name":"a"}},"managedFields":{}}}"#,
                nested(fields),
                nested(spec)
            ))
        };
        assert_eq!(object(100_000, 1), Some(json!({"metadata": {"name": "a"}, "managedFields": []})));
        assert!(object(1, 126).is_some() && object(1, 127).is_none());
        assert_eq!(["null", "7", "{} x"].map(parse_object), [Some(Value::Null), None, None]);
    }
}
