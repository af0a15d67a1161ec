//! Kustomizations and their patches. One is converted only once the object that it names has been,
//! as Kustomize silently passes over a target that matches nothing.

use std::collections::BTreeSet;

use pleach_core::kind::group_version;
use pleach_core::model::{items, text};
use pleach_manifest::revise::Place;
use regex::Regex;
use serde_json::Value;

use crate::convert::moved_fields;
use crate::scan::{Visitor, scan};
use crate::table::Standing;

pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    pub kind: String,
    pub version: String,
    pub name: String,
}

pub type Reader<'a> = dyn Fn(&str) -> Option<String> + Sync + 'a;

/// What other files say about one.
#[derive(Clone, Copy, Default)]
pub struct Surroundings<'a> {
    /// Whether its objects are to be noted for the kustomizations.
    pub gathers: bool,
    /// Whether a kustomization lists it as a patch.
    pub is_patch: bool,
    pub known: Option<&'a BTreeSet<Identity>>,
    /// Reads a file that it names.
    pub read: Option<&'a Reader<'a>>,
}

impl Surroundings<'_> {
    /// `name` may be a pattern, have a prefix or a suffix, or be empty for all.
    fn require_converted(&self, name: &str, standing: &Standing) -> Result<(), String> {
        let (api, pattern) = (&standing.api, Regex::new(&format!("^(?:{name})$")).ok());
        let known = || self.known.into_iter().flatten().filter(|it| it.kind == api.kind);
        let is_exact = known().any(|it| it.name == name);
        let is_meant = |it: &&Identity| {
            it.name == name
                || (!is_exact
                    && (name.is_empty()
                        || name.contains(&it.name)
                        || pattern.as_ref().is_some_and(|all| all.is_match(&it.name))))
        };
        let versions = BTreeSet::from_iter(known().filter(is_meant).map(|it| &it.version));
        match (versions.contains(&api.version), versions.contains(&api.replacement_api)) {
            (false, true) => Ok(()),
            (true, _) => Err("the object that it patches is not converted; do that first".into()),
            _ => Err(
                "the object that it patches is in none of the files; name those too, or change both by hand"
                    .into(),
            ),
        }
    }

    pub(crate) fn require_base(&self, object: &Value, standing: &Standing) -> Result<(), String> {
        if self.is_patch {
            self.require_converted(text(&object["metadata"]["name"]), standing)
        } else {
            Ok(())
        }
    }
}

pub(crate) fn is_kustomization(file: &str, version: &str, kind: &str) -> bool {
    version.starts_with("kustomize.config.k8s.io/")
        || (["", "Kustomization"].contains(&kind)
            && version.is_empty()
            && FILE_NAMES.iter().any(|it| file.ends_with(it)))
}

/// The files that a kustomization applies as patches.
pub fn patch_files(kustomization: &Value) -> Vec<&str> {
    let listed =
        items(&kustomization["patchesStrategicMerge"]).iter().chain(items(&kustomization["patches"]));
    listed.filter_map(|it| it.as_str().or(it["path"].as_str())).filter(|it| !it.contains('\n')).collect()
}

/// `patch` is the text of what is applied to it.
fn target(visitor: &mut Visitor, target: &mut Place, patch: &str) {
    let [group, version, kind, name, whole] =
        ["group", "version", "kind", "name", "apiVersion"].map(|key| text(&target.get("")[key]).to_owned());
    let (group, version) = if whole.is_empty() { (&*group, &*version) } else { group_version(&whole) };
    let is_named = |old: &str| {
        let old = group_version(old);
        (group.is_empty() || group == old.0)
            && (version == old.1 || (version.is_empty() && group == "extensions"))
    };
    let rows = visitor.settings.table.apis.iter().filter(|row| is_named(&row.version));
    let each = rows.flat_map(|row| {
        row.kinds.iter().filter(|it| kind.is_empty() || **it == kind).map(move |it| (row, it))
    });
    let standings =
        Vec::from_iter(each.filter_map(|(row, kind)| visitor.settings.standing(&row.version, kind)));
    let Some(standing) = standings.into_iter().next().filter(|_| !kind.is_empty() || !group.is_empty())
    else {
        return;
    };
    let outcome = match moved_fields(&kind).iter().find(|it| patch.contains(**it)) {
        _ if kind.is_empty() || !standing.is_replaceable => {
            Err("it is a Kustomize target with no one replacement; change it by hand".into())
        }
        Some(field) if patch.contains("op") && !patch.contains("apiVersion") => {
            Err(format!("its JSON patch names {field}, which is different now; rewrite that and the target"))
        }
        _ => visitor.surroundings.require_converted(&name, &standing),
    };
    let (new, pointer) = (
        group_version(&standing.api.replacement_api),
        ["/apiVersion", "/version", "/group"].into_iter().find(|it| target.has(it)),
    );
    for (key, value) in
        [("/apiVersion", &*standing.api.replacement_api), ("/group", new.0), ("/version", new.1)]
    {
        if outcome.is_ok() && !text(target.get(key)).is_empty() {
            target.set(key, value);
        }
    }
    visitor.report(
        target,
        pointer.unwrap_or_default(),
        standing,
        outcome.map(|()| vec!["it is a Kustomize target".into()]),
    );
}

/// A patch that is written in the kustomization itself.
fn inline(visitor: &mut Visitor, kustomization: &mut Place, at: &str) {
    let Some(patch) = kustomization.get(at).as_str().filter(|it| it.contains("apiVersion")) else { return };
    let surroundings = Surroundings { is_patch: true, gathers: false, ..*visitor.surroundings };
    let (found, origin) =
        (scan("", patch, visitor.settings, &surroundings), visitor.origin(kustomization, at));
    found.revised.into_iter().for_each(|new| kustomization.set(at, new));
    visitor
        .scan
        .findings
        .extend(found.findings.into_iter().map(|it| crate::Finding { origin: origin.clone(), ..it }));
    visitor.scan.problems.extend(
        found.problems.into_iter().map(|it| pleach_manifest::Problem { origin: origin.clone(), ..it }),
    );
}

pub(crate) fn visit(visitor: &mut Visitor, kustomization: &mut Place) {
    visitor.scan.secrets[0] |= kustomization.has("/secretGenerator");
    for at in ["/patches", "/patchesJson6902"].map(|it| kustomization.each(it)).concat() {
        let entry = kustomization.get(&at);
        let in_file = || visitor.surroundings.read?(entry["path"].as_str()?);
        let patch = entry["patch"].as_str().map(String::from).or_else(in_file).unwrap_or_default();
        target(visitor, &mut kustomization.at(&format!("{at}/target")), &patch);
        inline(visitor, kustomization, &format!("{at}/patch"));
    }
    kustomization.each("/patchesStrategicMerge").iter().for_each(|at| inline(visitor, kustomization, at));
    let mut others = Vec::from_iter(kustomization.each("/vars").into_iter().map(|it| it + "/objref"));
    for at in kustomization.each("/replacements") {
        others.extend(
            kustomization
                .each(&format!("{at}/targets"))
                .into_iter()
                .map(|it| it + "/select")
                .chain([at + "/source"]),
        );
    }
    others.iter().for_each(|at| target(visitor, &mut kustomization.at(at), ""));
}
