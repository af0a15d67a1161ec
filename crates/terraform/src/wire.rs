//! Values and schemas, as the protocol carries them.

use rmpv::Value as Packed;
use serde_json::{Value, json};

use crate::proto::{self, DynamicValue, schema};
use crate::schema::{Block, Count, Need, UNKNOWN};

fn unpacked(value: Packed) -> Value {
    match value {
        Packed::Nil => Value::Null,
        Packed::Boolean(it) => json!(it),
        Packed::Integer(it) => it.as_i64().map_or_else(|| json!(it.as_u64()), Value::from),
        Packed::F32(it) => json!(it),
        Packed::F64(it) => json!(it),
        Packed::String(it) => json!(it.as_str()),
        Packed::Array(items) => items.into_iter().map(unpacked).collect(),
        Packed::Map(fields) => fields
            .into_iter()
            .map(|(key, it)| (key.as_str().unwrap_or_default().to_owned(), unpacked(it)))
            .collect(),
        Packed::Binary(_) | Packed::Ext(..) => json!(UNKNOWN),
    }
}

fn packed(value: &Value) -> Packed {
    match value {
        Value::Null => Packed::Nil,
        Value::Bool(it) => Packed::Boolean(*it),
        Value::Number(it) => it
            .as_i64()
            .map(Packed::from)
            .or(it.as_u64().map(Packed::from))
            .or(it.as_f64().map(Packed::from))
            .unwrap_or(Packed::Nil),
        Value::String(it) if it == UNKNOWN => Packed::Ext(0, vec![0]),
        Value::String(it) => it.as_str().into(),
        Value::Array(items) => items.iter().map(packed).collect(),
        Value::Object(fields) => {
            Packed::Map(fields.iter().map(|(key, it)| (key.as_str().into(), packed(it))).collect())
        }
    }
}

/// Null if there is none.
pub fn decode(value: Option<DynamicValue>) -> Result<Value, tonic::Status> {
    let read = match value {
        Some(it) if !it.msgpack.is_empty() => {
            rmpv::decode::read_value(&mut &it.msgpack[..]).ok().map(unpacked)
        }
        Some(it) if !it.json.is_empty() => serde_json::from_slice(&it.json).ok(),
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
    let attributes = of.attributes.iter().map(|it| schema::Attribute {
        name: it.name.into(),
        r#type: it.of.as_json().to_string().into(),
        description: it.doc.into(),
        description_kind: proto::StringKind::Markdown.into(),
        required: it.need == Need::Required,
        optional: matches!(it.need, Need::Optional | Need::Default(_) | Need::Derived),
        computed: !matches!(it.need, Need::Required | Need::Optional),
        sensitive: it.is_sensitive,
        ..Default::default()
    });
    let blocks = of.blocks.iter().map(|it| schema::NestedBlock {
        type_name: it.name.into(),
        block: Some(block(it)),
        nesting: schema::nested_block::NestingMode::List.into(),
        min_items: (it.count == Count::One).into(),
        max_items: it.count.is_single().into(),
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
