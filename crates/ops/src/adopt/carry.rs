//! The flags under which pleach's manager does what HNC's did.

use anyhow::{Context, Result};
use pleach_core::model::{Hierarchy, string_map};
use pleach_core::{names, v1alpha1};
use regex::Regex;

use super::infer;
use super::survey::{HncState, arguments, manager_container};
use crate::cluster::hnc;
use crate::cluster::installation::Installation;
use crate::cluster::objects::name;
use crate::cluster::snapshot::Snapshot;
use crate::manager_flags::{Flag, FlagParser, join};

/// The flags that say what is managed and copied, and what is reported.
const CARRIED: [&str; 10] = [
    "excluded-namespace",
    "included-namespace-regex",
    "managed-namespace-label",
    "managed-namespace-annotation",
    "unpropagated-label",
    "unpropagated-annotation",
    "nopropagation-label",
    "enable-hrq",
    "suppress-object-tags",
    "debug-logs",
];

#[derive(Default)]
pub struct Carried {
    pub flags: Vec<String>,
    /// A phrase that says where the flags come from.
    pub origin: String,
    pub notes: Vec<String>,
}

/// HNC put a pattern between `^` and `$` with no group, so `a|b` also matched `ax`. If that makes a
/// difference to an existing namespace or key, this returns a pattern that keeps HNC's meaning.
fn unanchored_pattern(flag: &str, pattern: &str, snapshot: &Snapshot) -> Option<String> {
    let keys = |field: &str| {
        let stored =
            snapshot.namespaces.iter().flat_map(|object| string_map(&object["metadata"][field]).into_keys());
        let specs = snapshot.hierarchies.iter().map(|hierarchy| Hierarchy::of(hierarchy).spec);
        let set = specs.flat_map(|spec| if field == "labels" { spec.labels } else { spec.annotations });
        stored.chain(set.map(|pair| pair.key)).collect::<Vec<_>>()
    };
    let subjects = match flag {
        "included-namespace-regex" => {
            snapshot.namespaces.iter().map(|object| name(object).to_owned()).collect()
        }
        "managed-namespace-label" => keys("labels"),
        "managed-namespace-annotation" => keys("annotations"),
        _ => return None,
    };
    let theirs = Regex::new(&format!("^{pattern}$")).ok()?;
    let ours = Regex::new(&format!("^(?:{pattern})$")).ok()?;
    subjects
        .iter()
        .any(|subject| theirs.is_match(subject) != ours.is_match(subject))
        .then(|| format!(".*(?:^{pattern}$).*"))
}

fn from_arguments(
    parser: FlagParser,
    words: &[String],
    snapshot: &Snapshot,
    notes: &mut Vec<String>,
) -> Vec<Flag> {
    let (mut flags, left): (Vec<_>, Vec<_>) =
        parser.split(words).into_iter().partition(|(name, _)| CARRIED.contains(&&**name));
    let (known, unknown): (Vec<_>, Vec<_>) =
        left.iter().partition(|(name, _)| (parser.takes_value)(name).is_some());
    let listed =
        |flags: &[&Flag]| flags.iter().map(|(name, _)| format!("--{name}")).collect::<Vec<_>>().join(", ");
    if !known.is_empty() {
        notes.push(format!("pleach's own settings replace {}", listed(&known)));
    }
    if !unknown.is_empty() {
        notes.push(format!("pleach does not know {}, so that is left out", listed(&unknown)));
    }

    // HNC looked for these labels only after it had replaced or removed them.
    let dropped: Vec<_> = flags
        .iter()
        .filter(|(name, _)| name == "unpropagated-label")
        .filter_map(|flag| flag.1.clone())
        .collect();
    let never_matched = |(name, value): &mut Flag| {
        let key = value.as_deref().and_then(|pair| pair.split('=').next()).unwrap_or_default();
        name == "nopropagation-label"
            && (key == names::MANAGED_BY || dropped.iter().any(|label| label == key))
    };
    for flag in flags.extract_if(.., never_matched) {
        notes.push(format!(
            "{} is left out: it had no effect in HNC, and would now remove copies",
            join(&flag)
        ));
    }
    for (name, value) in &mut flags {
        if let Some(same) = value.as_ref().and_then(|pattern| unanchored_pattern(name, pattern, snapshot)) {
            notes.push(format!(
                "--{name} is rewritten to match what it did in HNC, which did not anchor each side of a |"
            ));
            *value = Some(same);
        }
    }
    flags
}

/// Works out the manager's flags. Those in `given` come from the user, and override the rest.
pub fn flags(
    parser: FlagParser,
    survey: &HncState,
    earlier: &Installation,
    given: &[String],
) -> Result<Carried> {
    let snapshot = &survey.snapshot;
    let mut notes = Vec::new();
    let deployment = survey.deployments.first().filter(|deployment| !hnc::is_listing_server(deployment));
    // HNC may have been put back, with other flags, since an earlier take-over.
    let deployed = earlier.flags().filter(|_| survey.record.is_some() || deployment.is_none());
    let settled = deployed.or(survey.record.as_ref().map(|record| record.flags.clone()));
    let (origin, flags) = match (settled.filter(|_| !deployment.is_some_and(hnc::is_running)), deployment) {
        (Some(flags), _) => ("from an earlier run".to_owned(), parser.split(&flags)),
        (None, deployment) => {
            let words = deployment.and_then(manager_container).map(arguments);
            let mut flags = match &words {
                Some(words) => from_arguments(parser, words, snapshot, &mut notes),
                None if survey.from_v1alpha1 => Vec::new(),
                None => infer::flags(snapshot),
            };
            pin_defaults(survey, &mut flags, &mut notes);
            let origin = match deployment {
                Some(deployment) => format!("from {}", name(deployment)),
                None => "inferred from what HNC left (correct them after `--`)".into(),
            };
            (origin, flags)
        }
    };
    let flags = parser.overlaid(&Vec::from_iter(flags.iter().map(join)), given);
    let checked = (parser.settings)(&flags);
    checked.context("one of HNC's flags cannot be carried over, so give it anew after `--`")?;
    Ok(Carried { flags, origin, notes })
}

/// Adds flags that keep HNC's behaviour where pleach has a different default.
fn pin_defaults(survey: &HncState, flags: &mut Vec<Flag>, notes: &mut Vec<String>) {
    let lacks = |flags: &[Flag], flag: &str| !flags.iter().any(|(name, _)| name == flag);
    if lacks(flags, "excluded-namespace") {
        // Releases before that flag had a fixed list, and did not label the namespaces that they managed.
        let marks = survey
            .snapshot
            .namespaces
            .iter()
            .any(|object| !object["metadata"]["labels"][names::INCLUDED].is_null());
        let excluded: &[&str] = if survey.from_v1alpha1 || !marks { &v1alpha1::EXCLUDED } else { &[""] };
        flags.extend(excluded.iter().map(|name| ("excluded-namespace".into(), Some((*name).into()))));
    }
    if lacks(flags, "enable-hrq") && !survey.snapshot.quotas.is_empty() {
        notes.push("HNC did not enforce the quotas that are stored; pass `-- --enable-hrq` to begin".into());
        flags.push(("enable-hrq".into(), Some("false".into())));
    }
}
