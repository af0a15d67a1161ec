//! Tests that need no server. `crates/pleach/tests/cluster/migrate.rs` checks the results on real servers.

#![allow(clippy::unwrap_used)]

mod evidence;
mod kustomize;
mod records;
mod restyle;
mod rules;
mod table;

use pleach_migrate::kustomize::KustomizeContext;
use pleach_migrate::table::{KUBERNETES, Table};
use pleach_migrate::{Defaults, Remedy, Scan, Settings, scan};
use serde_json::Value;

fn settings(target: &str) -> Settings {
    let mut table = Table::built_in();
    table.targets.insert(KUBERNETES.into(), target.parse().unwrap());
    Settings { table, defaults: Defaults::Old, only_removed: false, components: [].into() }
}

fn scanned(text: &str, settings: &Settings) -> Scan {
    scan("test.yaml", text, settings, &KustomizeContext::default())
}

fn values(text: &str) -> Vec<Value> {
    let each = |unit: pleach_manifest::revise::Unit| {
        let read = unit.read("test.yaml").unwrap_or_else(|problem| panic!("{problem} in:\n{text}"));
        read.0.value().as_array().unwrap().clone()
    };
    pleach_manifest::revise::units(text).into_iter().flat_map(each).filter(|value| !value.is_null()).collect()
}

/// Returns the converted text, after checking that a second scan finds nothing to fix.
#[track_caller]
fn fixed(text: &str, settings: &Settings) -> String {
    let found = scanned(text, settings);
    let new =
        found.revised.unwrap_or_else(|| panic!("{:?} {:?} in:\n{text}", found.problems, found.findings));
    let again = scanned(&new, settings);
    assert!(
        again.revised.is_none() && again.findings.iter().all(|finding| finding.remedy != Remedy::Fixable),
        "{new}"
    );
    new
}

/// Returns the advice for a manual change, after checking that the text was left unchanged.
#[track_caller]
fn advice(found: &Scan) -> &str {
    assert_eq!(found.revised, None);
    let Remedy::Manual(why) = &found.findings[0].remedy else { panic!("{:?}", found.findings) };
    why
}
