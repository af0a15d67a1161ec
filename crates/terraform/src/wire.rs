//! Values and schemas, as the protocol carries them.

use rmpv::Value as Packed;
use serde_json::{Value, json};

use crate::proto::{self, DynamicValue, schema};
use crate::schema::{Block, Count, Presence, UNKNOWN};

fn unpacked(value: Packed) -> Value {
    match value {
        Packed::Nil => Value::Null,
        Packed::Boolean(flag) => json!(flag),
        Packed::Integer(number) => number.as_i64().map_or_else(|| json!(number.as_u64()), Value::from),
        Packed::F32(number) => json!(number),
        Packed::F64(number) => json!(number),
        Packed::String(text) => json!(text.as_str()),
        Packed::Array(items) => items.into_iter().map(unpacked).collect(),
        Packed::Map(fields) => fields
            .into_iter()
            .map(|(key, field)| (key.as_str().unwrap_or_default().to_owned(), unpacked(field)))
            .collect(),
        Packed::Binary(_) | Packed::Ext(..) => json!(UNKNOWN),
    }
}

fn packed(value: &Value) -> Packed {
    match value {
        Value::Null => Packed::Nil,
        Value::Bool(flag) => Packed::Boolean(*flag),
        Value::Number(number) => number
            .as_i64()
            .map(Packed::from)
            .or(number.as_u64().map(Packed::from))
            .or(number.as_f64().map(Packed::from))
            .unwrap_or(Packed::Nil),
        Value::String(text) if text == UNKNOWN => Packed::Ext(0, vec![0]),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(packed).collect(),
        Value::Object(fields) => {
            Packed::Map(fields.iter().map(|(key, field)| (key.as_str().into(), packed(field))).collect())
        }
    }
}

/// Decodes a value. An absent one is null.
pub fn decode(value: Option<DynamicValue>) -> Result<Value, tonic::Status> {
    let read = match value {
        Some(value) if !value.msgpack.is_empty() => {
            rmpv::decode::read_value(&mut &value.msgpack[..]).ok().map(unpacked)
        }
        Some(value) if !value.json.is_empty() => serde_json::from_slice(&value.json).ok(),
        _ => Some(Value::Null),
    };
    read.ok_or_else(|| tonic::Status::invalid_argument("a value cannot be decoded"))
}

pub fn encode(value: &Value) -> Option<DynamicValue> {
    let mut msgpack = Vec::new();
    rmpv::encode::write_value(&mut msgpack, &packed(value)).ok()?;
    Some(DynamicValue { msgpack, json: Vec::new() })
}

fn block(of: &Block) -> schema::Block {
    let attributes = of.attributes.iter().map(|attribute| schema::Attribute {
        name: attribute.name.into(),
        r#type: attribute.of.as_json().to_string().into(),
        description: attribute.doc.into(),
        description_kind: proto::StringKind::Markdown.into(),
        required: attribute.presence == Presence::Required,
        optional: matches!(attribute.presence, Presence::Optional | Presence::Default(_) | Presence::Derived),
        computed: !matches!(attribute.presence, Presence::Required | Presence::Optional),
        sensitive: attribute.is_sensitive,
        ..Default::default()
    });
    let blocks = of.blocks.iter().map(|nested| schema::NestedBlock {
        type_name: nested.name.into(),
        block: Some(block(nested)),
        nesting: schema::nested_block::NestingMode::List.into(),
        min_items: (nested.count == Count::One).into(),
        max_items: nested.count.is_single().into(),
    });
    schema::Block {
        attributes: attributes.collect(),
        block_types: blocks.collect(),
        description: of.doc.into(),
        description_kind: proto::StringKind::Markdown.into(),
        ..Default::default()
    }
}

pub fn schema(of: &Block) -> proto::Schema {
    proto::Schema { version: crate::schema::VERSION, block: Some(block(of)) }
}
