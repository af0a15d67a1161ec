//! `pleach who-can` and `pleach access`. Both read RBAC with the caller's own rights.

mod of_subject;
mod who_can;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use futures::future::try_join_all;
use pleach_client::Client;
use pleach_core::access::{Binding, Rbac};
use pleach_core::sanitize::sanitize;
use pleach_core::{Name, kind, names};
use serde_json::{Value, json};

pub use self::of_subject::{Access, access};
pub use self::who_can::{WhoCan, who_can};
use super::sight::Sight;
use crate::output::Table;

/// With the cluster-wide part. Without `namespaces`, in all.
async fn read(sight: &Sight<'_>, namespaces: Option<&BTreeSet<Name>>) -> Result<Rbac> {
    let local = async |kind| match namespaces {
        Some(namespaces) => sight.within(kind, namespaces).await,
        None => sight.everywhere(kind, true, false).await,
    };
    let global = |kind| sight.everywhere(kind, false, false);
    let (roles, bindings, mut cluster_roles, cluster_bindings) = futures::try_join!(
        local(&kind::ROLES),
        local(&kind::ROLE_BINDINGS),
        global(&kind::CLUSTER_ROLES),
        global(&kind::CLUSTER_ROLE_BINDINGS)
    )?;
    if sight.read_only_in.borrow().contains_key(&*kind::CLUSTER_ROLES) {
        let named = BTreeSet::from_iter(
            bindings.iter().map(|it| Binding::of(it).role).filter(|it| it.namespace.is_empty()),
        );
        cluster_roles.extend(
            try_join_all(named.iter().map(|it| sight.get(&kind::CLUSTER_ROLES, "", &it.name)))
                .await?
                .into_iter()
                .flatten()
                .flatten(),
        );
    }
    Ok(Rbac::of(roles.iter().chain(&cluster_roles), bindings.iter().chain(&cluster_bindings)))
}

/// Whether a role that was not read may exist all the same.
fn is_unread(sight: &Sight, binding: &Binding) -> bool {
    sight.has_missed(
        if binding.role.namespace.is_empty() { &kind::CLUSTER_ROLES } else { &kind::ROLES },
        &binding.role.namespace,
    )
}

/// A misspelt one would give an answer that looks right.
async fn require_namespace(client: &Client, sight: &Sight<'_>, name: &str) -> Result<()> {
    match sight.get(&kind::NAMESPACES, "", name).await? {
        Some(None) => {
            bail!("there is no namespace {name:?}{}", crate::review::namespace_hint(client, name).await)
        }
        _ => Ok(()),
    }
}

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

/// Leaves out a last column that is empty.
fn table(head: &[&str], rows: Vec<Vec<String>>, otherwise: &str, partial: &[String]) -> String {
    let mut head = Vec::from_iter(head.iter().map(|it| it.to_string()));
    head.truncate(head.len() - usize::from(rows.iter().all(|row| row.last().is_some_and(String::is_empty))));
    let text = if rows.is_empty() {
        format!("{}\n", sanitize(otherwise))
    } else {
        Table::default().lines(&[vec![head], rows].concat())
    };
    text + &String::from_iter(partial.iter().map(|it| format!("This answer is partial: {}.\n", sanitize(it))))
}

fn listed<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    names::abridge(&Vec::from_iter(names), 6)
}
