//! What to do with an object of a backup, given what the cluster has in its place.
//!
//! What the cluster lacks is filled in. Where the two disagree, the cluster wins unless told otherwise.

use pleach_core::catalog::Catalog;
use pleach_core::entry::{Entry, inherited_from};
use pleach_core::kind::{self, Kind};
use pleach_core::model::{Config, Meta, Namespace, items, string_map, text};
use pleach_core::quota::Quota;
use pleach_core::settings::Settings;
use pleach_core::types::{Mode, Types};
use pleach_core::{selector, server_fields};
use serde_json::{Value, json};

#[derive(Default)]
pub struct Merge {
    /// The whole object to store in place of the cluster's, if anything is to change.
    pub replacement: Option<Value>,
    pub changes: Vec<String>,
    /// The differences for which the cluster's version is kept.
    pub conflicts: Vec<String>,
}

pub struct Merger<'a> {
    pub catalog: &'a Catalog,
    pub overwrite: bool,
}

impl Merger<'_> {
    pub fn merge(&self, kind: &Kind, saved: &Value, live: &Value) -> Merge {
        let mut merge = Merge::default();
        let mut result = live.clone();
        if Meta::of(live).deleting {
            merge.conflicts.push("it is being deleted; restore again once it is gone".into());
        } else if *kind == *kind::NAMESPACES {
            merge.conflicts.extend(namespace_conflict(saved, live));
        } else if *kind == *kind::CONFIGS {
            self.resources(saved, &mut result, &mut merge);
        } else if *kind == *kind::HIERARCHIES || *kind == *kind::ANCHORS {
            self.fields(saved, &mut result, &mut merge);
        } else if !is_alike(kind, saved, live) {
            self.whole(kind, saved, &mut result, &mut merge);
        }
        merge.replacement = (!merge.changes.is_empty()).then_some(result);
        merge
    }

    /// Records a change or a conflict, and returns whether to take the saved value.
    fn choose(&self, merge: &mut Merge, what: &str, saved: &str, live: Option<&str>) -> bool {
        match live {
            None => merge.changes.push(format!("{what} becomes {saved}")),
            Some(live) if live == saved => return false,
            Some(live) if self.overwrite => merge.changes.push(format!("{what} goes from {live} to {saved}")),
            Some(live) => merge.conflicts.push(format!("{what} stays {live}, where the backup has {saved}")),
        }
        live.is_none() || self.overwrite
    }

    fn fields(&self, saved: &Value, result: &mut Value, merge: &mut Merge) {
        let is_set = |value: &&Value| ![Value::Null, json!(""), json!([]), json!(false)].contains(value);
        for (field, value) in
            saved["spec"].as_object().into_iter().flatten().filter(|(_, value)| is_set(value))
        {
            let live = Some(&result["spec"][field]).filter(is_set).map(Value::to_string);
            if self.choose(merge, field, &value.to_string(), live.as_deref()) {
                result["spec"][field] = value.clone();
            }
        }
    }

    fn resources(&self, saved: &Value, result: &mut Value, merge: &mut Merge) {
        let mut entries = items(&result["spec"]["resources"]).to_vec();
        let kind_of = |entry: &Value| {
            self.catalog
                .find(text(&entry["group"]), text(&entry["resource"]))
                .map(|served| served.kind.clone())
        };
        let mode = |entry: &Value| Mode::parse(text(&entry["mode"])).unwrap_or(Mode::Ignore).as_str();
        let bad = Types::resolve(&Config::of(saved).spec, self.catalog).bad;
        for (position, entry) in items(&saved["spec"]["resources"]).iter().enumerate() {
            if let Some(bad) = bad.iter().find(|bad| bad.position == position) {
                merge.conflicts.push(format!("an entry is left out, as {}", bad.message));
                continue;
            }
            let at = entries.iter().position(|live| kind_of(live) == kind_of(entry));
            let what = format!("the mode of {}", text(&entry["resource"]));
            match (self.choose(merge, &what, mode(entry), at.map(|at| mode(&entries[at]))), at) {
                (true, Some(at)) => entries[at] = entry.clone(),
                (true, None) => entries.push(entry.clone()),
                (false, _) => {}
            }
        }
        result["spec"]["resources"] = json!(entries);
    }

    /// Replaces the whole object. It may be a Secret, so no message shows its content.
    fn whole(&self, kind: &Kind, saved: &Value, result: &mut Value, merge: &mut Merge) {
        if let Some(from) = inherited_from(result) {
            return merge.conflicts.push(format!("it stays a copy from {from}"));
        }
        if !self.overwrite {
            return merge.conflicts.push("it differs from the backup, and stays as it is".into());
        }
        let live = std::mem::replace(result, saved.clone());
        for key in ["uid", "resourceVersion", "finalizers", "ownerReferences"] {
            result["metadata"][key] = live["metadata"][key].clone();
        }
        server_fields::restore(kind, &live, result);
        merge.changes.push("it is replaced by the backup's".into());
    }
}

/// Reports an existing namespace that the backup has as a subnamespace. It is not converted, because deleting
/// the anchor would then delete it.
fn namespace_conflict(saved: &Value, live: &Value) -> Option<String> {
    let saved = Namespace::of(saved);
    let live = Namespace::of(live);
    let parent = saved.subnamespace_of().filter(|parent| live.subnamespace_of() != Some(parent))?;
    Some(format!("it exists, and does not become a subnamespace of {parent}"))
}

fn is_alike(kind: &Kind, saved: &Value, live: &Value) -> bool {
    if *kind == *kind::QUOTAS {
        return Quota::of(saved).limits_alike(&Quota::of(live));
    }
    let essence = |object: &Value| {
        let annotations = string_map(&object["metadata"]["annotations"]);
        let digests = Entry::reduce(&Settings::default(), kind, object.clone(), false).digests;
        (digests, selector::KEYS.map(|key| annotations.get(key).cloned()))
    };
    essence(saved) == essence(live)
}
