//! Tests the engine against a naive evaluator of single connections, and against tables.

#![allow(clippy::unwrap_used)]

mod boundary;
mod generate;
mod lint;
mod naive;
mod properties;
mod reading;

use pleach_netpol::Network;
use pleach_netpol::read::from_text;
use serde_json::Value;

fn network(objects: &[Value]) -> Network {
    let text = Value::from(objects).to_string();
    from_text(&text).unwrap_or_else(|problem| panic!("{problem}\n{text}"))
}
