//! Converts kustomizations and their patches. Kustomize silently ignores a target that matches nothing, so an
//! object and its patches are converted together or not at all. Patches are scanned twice: first to collect
//! their [`Claim`]s, and again to convert them after their objects.

use std::collections::BTreeSet;

use pleach_core::kind::group_version;
use pleach_core::model::{items, text};
use pleach_manifest::revise::Cursor;
use regex::Regex;
use serde_json::{Value, json};

use crate::convert::moved_fields;
use crate::scan::{Visitor, scan};
use crate::table::ApiStatus;

pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    pub kind: String,
    pub version: String,
    pub name: String,
}

/// Records that a patch depends on the API version or field layout of some objects.
#[derive(Debug, Clone)]
pub struct Claim {
    pub file: String,
    pub kind: String,
    /// The targeted API version, or empty for any version.
    pub version: String,
    /// The targeted name. It may be a pattern, have a prefix or suffix, or be empty to match all names.
    pub name: String,
    /// The reason that the patch cannot be converted along with its objects, if there is one.
    pub obstacle: Option<String>,
}

fn may_match(given: &str, name: &str) -> bool {
    given.is_empty()
        || given.contains(name)
        || (given.contains(['*', '|', '[', '+', '?'])
            && Regex::new(&format!("^(?:{given})$")).is_ok_and(|pattern| pattern.is_match(name)))
}

/// Returns an obstacle if a patch sets the `Recreate` strategy. A converted `extensions` Deployment gets a
/// `rollingUpdate` field, and the server rejects the two together.
pub(crate) fn recreate_obstacle(kind: &str, patch: &str) -> Option<String> {
    (kind == "Deployment" && patch.contains("Recreate") && !patch.contains("rollingUpdate")).then(|| {
        "sets the strategy Recreate; have it remove rollingUpdate too, as with `rollingUpdate: null`".into()
    })
}

pub type Reader<'a> = dyn Fn(&str) -> Option<String> + Sync + 'a;

/// What the kustomizations and other files say about the file being scanned.
#[derive(Clone, Copy, Default)]
pub struct KustomizeContext<'a> {
    /// Whether to collect the identities of the file's objects, for the kustomizations scanned later.
    pub collects_identities: bool,
    /// Whether a kustomization lists the file as a patch.
    pub is_patch: bool,
    /// The name in that patch's `target`, which overrides the name in the patch itself.
    pub target_name: Option<&'a str>,
    pub claims: &'a [Claim],
    /// The objects in the other files. If this is `None`, every object is assumed to be converted.
    pub known: Option<&'a BTreeSet<Identity>>,
    /// Reads a file that a kustomization refers to.
    pub read: Option<&'a Reader<'a>>,
}

impl KustomizeContext<'_> {
    fn require_converted(&self, name: &str, status: &ApiStatus) -> Result<(), String> {
        let Some(known) = self.known else { return Ok(()) };
        let api = &status.api;
        let known = || known.iter().filter(|identity| identity.kind == api.kind);
        let is_exact = known().any(|identity| identity.name == name);
        let is_match =
            |identity: &&Identity| identity.name == name || (!is_exact && may_match(name, &identity.name));
        let versions = BTreeSet::from_iter(known().filter(is_match).map(|identity| &identity.version));
        match (versions.contains(&api.version), versions.contains(&api.replacement_api)) {
            (false, true) => Ok(()),
            (true, _) => Err("the object that it patches is not converted; do that first".into()),
            _ => Err(
                "the object that it patches is in none of the files; name those too, or change both by hand"
                    .into(),
            ),
        }
    }

    pub(crate) fn base_name<'b>(&'b self, object: &'b Value) -> &'b str {
        self.target_name.unwrap_or(text(&object["metadata"]["name"]))
    }

    /// Checks that a patch's object has been converted, or that an object's patches can be.
    pub(crate) fn require_patches_agree(&self, object: &Value, status: &ApiStatus) -> Result<(), String> {
        let name = self.base_name(object);
        let api = &status.api;
        if self.is_patch {
            return self.require_converted(name, status);
        }
        let is_match = |claim: &&Claim| {
            claim.kind == api.kind
                && ["", &api.version].contains(&&*claim.version)
                && may_match(&claim.name, name)
        };
        let obstacle = self
            .claims
            .iter()
            .filter(is_match)
            .find_map(|claim| Some((&claim.file, claim.obstacle.as_ref()?)));
        obstacle.map_or(Ok(()), |(file, why)| Err(format!("its patch in {file} {why}")))
    }
}

pub(crate) fn is_kustomization(file: &str, version: &str, kind: &str) -> bool {
    version.starts_with("kustomize.config.k8s.io/")
        || (["", "Kustomization"].contains(&kind)
            && version.is_empty()
            && FILE_NAMES.iter().any(|name| file.ends_with(name)))
}

fn target_name(entry: &Value) -> Option<&str> {
    entry.get("target").map(|target| text(&target["name"]))
}

/// Returns the files that a kustomization applies as patches, each with the name in its target.
pub fn patch_files(kustomization: &Value) -> Vec<(&str, Option<&str>)> {
    let listed =
        items(&kustomization["patchesStrategicMerge"]).iter().chain(items(&kustomization["patches"]));
    let each = |entry| Some((Value::as_str(entry).or(entry["path"].as_str())?, target_name(entry)));
    listed.filter_map(each).filter(|(path, _)| !path.contains(['\n', '{'])).collect()
}

/// Converts a target selector. `patch` is the text of the patch that is applied to the target.
fn target(visitor: &mut Visitor, target: &mut Cursor, patch: &str) {
    let [group, version, kind, name, whole] =
        ["group", "version", "kind", "name", "apiVersion"].map(|key| text(&target.get("")[key]).to_owned());
    let (group, version) = if whole.is_empty() { (&*group, &*version) } else { group_version(&whole) };
    let mut claim = |version: &str, obstacle| {
        visitor.scan.claims.push(Claim {
            file: String::new(),
            kind: kind.clone(),
            version: version.into(),
            name: name.clone(),
            obstacle,
        })
    };
    // A patch with its own `apiVersion` is converted as an object, so its paths need no check.
    let paths = if patch.contains("apiVersion") { String::new() } else { patch.replace('.', "/") };
    let moved = moved_fields(&kind)
        .iter()
        .find(|field| paths.contains(**field))
        .map(|field| format!("names {field}, which is different in the new version; rewrite that"));
    if let Some(why) = &moved {
        claim("", Some(why.clone()));
    }
    if let Some(why) = recreate_obstacle(&kind, patch) {
        claim("extensions/v1beta1", Some(why));
    }
    let is_named = |old: &str| {
        let old = group_version(old);
        (group.is_empty() || group == old.0)
            && (version == old.1 || (version.is_empty() && group == "extensions"))
    };
    let rows = visitor.settings.table.apis.iter().filter(|row| is_named(&row.version));
    let each = rows.flat_map(|row| {
        row.kinds.iter().filter(|listed| kind.is_empty() || **listed == kind).map(move |listed| (row, listed))
    });
    let standings =
        Vec::from_iter(each.filter_map(|(row, kind)| visitor.settings.status(&row.version, kind)));
    let Some(status) = standings.into_iter().next().filter(|_| !kind.is_empty() || !group.is_empty()) else {
        return;
    };
    claim(&status.api.version, None);
    let outcome = match moved {
        _ if kind.is_empty() || !status.is_replaceable => {
            Err("it is a Kustomize target with no one replacement; change it by hand".into())
        }
        Some(why) => Err(format!("its patch {why}")),
        None => visitor.surroundings.require_converted(&name, &status),
    };
    let new = group_version(&status.api.replacement_api);
    let pointer = ["/apiVersion", "/version", "/group"].into_iter().find(|pointer| target.has(pointer));
    for (key, value) in
        [("/apiVersion", &*status.api.replacement_api), ("/group", new.0), ("/version", new.1)]
    {
        if outcome.is_ok() && !text(target.get(key)).is_empty() {
            target.set(key, value);
        }
    }
    visitor.report(
        target,
        pointer.unwrap_or_default(),
        status,
        outcome.map(|()| vec!["it is a Kustomize target".into()]),
    );
}

/// Converts a patch that is written inline in the kustomization.
fn inline(visitor: &mut Visitor, kustomization: &mut Cursor, at: &str, target_name: Option<&str>) {
    let Some(patch) = kustomization.get(at).as_str().filter(|patch| patch.contains("apiVersion")) else {
        return;
    };
    let surroundings =
        KustomizeContext { is_patch: true, target_name, collects_identities: false, ..*visitor.surroundings };
    let found = scan("", patch, visitor.settings, &surroundings);
    let origin = visitor.origin(kustomization, at);
    visitor.scan.claims.extend(found.claims);
    visitor.scan.is_uneditable |= found.is_uneditable;
    if let Some(new) = found.revised {
        kustomization.set(at, new);
    }
    visitor.scan.findings.extend(
        found.findings.into_iter().map(|finding| crate::Finding { origin: origin.clone(), ..finding }),
    );
    visitor.scan.problems.extend(
        found
            .problems
            .into_iter()
            .map(|problem| pleach_manifest::Problem { origin: origin.clone(), ..problem }),
    );
}

pub(crate) fn visit(visitor: &mut Visitor, kustomization: &mut Cursor) {
    visitor.has_secret |= kustomization.has("/secretGenerator");
    for at in ["/patches", "/patchesJson6902"].map(|pointer| kustomization.each(pointer)).concat() {
        let entry = &kustomization.get(&at).clone();
        let in_file = || visitor.surroundings.read?(entry["path"].as_str()?);
        let patch = entry["patch"].as_str().map(String::from).or_else(in_file).unwrap_or_default();
        target(visitor, &mut kustomization.at(&format!("{at}/target")), &patch);
        inline(visitor, kustomization, &format!("{at}/patch"), target_name(entry));
    }
    for at in kustomization.each("/patchesStrategicMerge") {
        inline(visitor, kustomization, &at, None);
    }
    // Vars and replacements also select objects, and refer to their fields by path.
    let mut others = Vec::from_iter(kustomization.each("/vars").into_iter().map(|var| (var, "/objref")));
    for at in kustomization.each("/replacements") {
        others.extend(
            kustomization.each(&format!("{at}/targets")).into_iter().map(|pointer| (pointer, "/select")),
        );
        others.push((at + "/source", ""));
    }
    for (at, selector) in others {
        let paths = json!(["fieldref", "fieldPath", "fieldPaths"].map(|key| &kustomization.get(&at)[key]))
            .to_string();
        target(visitor, &mut kustomization.at(&(at + selector)), &paths);
    }
}
