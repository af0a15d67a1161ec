//! `pleach who-can` and `pleach access`. Both read RBAC with the caller's own rights.

mod of_subject;
mod who_can;

use pleach_core::access::Binding;
use pleach_core::names;
use pleach_core::sanitize::sanitize;
use serde_json::{Value, json};

use crate::output::Table;

pub use self::of_subject::{Access, access};
pub use self::who_can::{WhoCan, who_can};

fn origin(binding: &Binding) -> Value {
    json!({
        "binding": {"kind": binding.kind(), "name": &*binding.place.name},
        "role": {"kind": binding.role_kind(), "name": &*binding.role.name},
        "inheritedFrom": binding.inherited_from.as_deref(),
    })
}

fn origin_cells(binding: &Binding) -> [String; 3] {
    let from = binding.inherited_from.as_deref().unwrap_or(if binding.place.namespace.is_empty() {
        "(cluster-wide)"
    } else {
        "-"
    });
    [
        format!("{} {}", binding.kind(), binding.place.name),
        format!("{} {}", binding.role_kind(), binding.role.name),
        from.into(),
    ]
}

/// Renders a table, without its last column if that is empty.
fn table(head: &[&str], rows: Vec<Vec<String>>, otherwise: &str, partial: &[String]) -> String {
    let mut head = Vec::from_iter(head.iter().map(|title| title.to_string()));
    head.truncate(head.len() - usize::from(rows.iter().all(|row| row.last().is_some_and(String::is_empty))));
    let text = if rows.is_empty() {
        format!("{}\n", sanitize(otherwise))
    } else {
        Table::default().lines(&[vec![head], rows].concat())
    };
    text + &String::from_iter(
        partial.iter().map(|gap| format!("This answer is partial: {}.\n", sanitize(gap))),
    )
}

fn listed<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    names::abridge(&Vec::from_iter(names), 6)
}
