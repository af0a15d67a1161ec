//! `hrq`.

use anyhow::{Result, ensure};
use clap::Args;
use pleach_client::{Client, Path};
use pleach_core::kind;
use pleach_core::model::{string_map, text};
use serde_json::Value;

use super::get::as_list;
use super::{Output, read_failed};
use crate::output::{Table, age};

#[derive(Args)]
pub struct Flags {
    /// The quotas to show [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Add a column of labels
    #[arg(long)]
    show_labels: bool,
    #[command(flatten)]
    output: Output,
}

/// Formats `name: used/hard` for the `limits.*` resources, or for the others. Use that has not been counted
/// yet shows as `?`.
fn summary(quota: &Value, limits: bool) -> String {
    let quantity = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let counted = quota["status"]["hard"].as_object();
    let hard = counted.or(quota["spec"]["hard"].as_object()).into_iter().flatten();
    let cell = |(name, hard): (&String, &Value)| {
        let used = quota["status"]["used"]
            .get(name)
            .map_or_else(|| if counted.is_some() { "0" } else { "?" }.into(), quantity);
        format!("{name}: {used}/{}", quantity(hard))
    };
    hard.filter(|(name, _)| name.starts_with("limits.") == limits).map(cell).collect::<Vec<_>>().join(", ")
}

pub async fn run(client: &Client, namespace: &str, flags: Flags) -> Result<String> {
    let path = Path::of(&kind::QUOTAS, (!flags.all_namespaces).then_some(namespace));
    let mut quotas =
        client.list(&path).await.map_err(|error| read_failed("hierarchical resource quotas", &error))?;
    quotas.retain(|quota| {
        flags.names.is_empty() || flags.names.iter().any(|name| quota["metadata"]["name"] == *name)
    });
    let place =
        if flags.all_namespaces { "in any namespace".into() } else { format!("in {namespace} namespace") };
    ensure!(!quotas.is_empty(), "No resources found {place}.");
    for name in &flags.names {
        ensure!(
            quotas.iter().any(|quota| quota["metadata"]["name"] == *name),
            "No resources found {place} called {name:?}."
        );
    }
    if let Some(format) = flags.output.output {
        return format.render(&as_list(&kind::QUOTAS, quotas));
    }
    let mut rows = vec![["NAMESPACE", "NAME", "AGE", "REQUEST", "LIMIT", "LABELS"].map(String::from)];
    for quota in &quotas {
        let metadata = &quota["metadata"];
        let labels: Vec<_> =
            string_map(&metadata["labels"]).iter().map(|(key, value)| format!("{key}={value}")).collect();
        rows.push([
            text(&metadata["namespace"]).into(),
            text(&metadata["name"]).into(),
            age(text(&metadata["creationTimestamp"])),
            summary(quota, false),
            summary(quota, true),
            if labels.is_empty() { "<none>".into() } else { labels.join(",") },
        ]);
    }
    let columns = usize::from(!flags.all_namespaces)..5 + usize::from(flags.show_labels);
    Ok(Table::default().lines(&rows.iter().map(|row| row[columns.clone()].to_vec()).collect::<Vec<_>>()))
}
