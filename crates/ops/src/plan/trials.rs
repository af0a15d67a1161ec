//! Asks the server for what only it knows: its validation and defaults, other webhooks' verdicts, and the
//! caller's rights.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use pleach_client::{Client, Error, Path};
use pleach_core::kind::{self, KindInfo};
use pleach_core::model::text;
use pleach_core::names;
use pleach_core::quota::NamespacedName;
use pleach_plan::manifest::{Manifest, changed_fields};
use pleach_plan::{BaseState, Input, Plan, Rights};
use serde_json::Value;

use crate::cluster::objects::is_own_webhook;
use crate::cluster::partial::{CONCURRENCY, may};
use crate::format::count;

enum Finding {
    Nothing,
    /// It differs from the stored object only in what the server fills in.
    Unchanged,
    Refused(String),
    /// One of our webhooks refused it. The plan applies those rules itself, to the manifests in order.
    Denied(String),
    /// A freeze refused it. Only the server knows whether the caller is excepted.
    Frozen(String),
    /// It needs an object of this name, which the plan may make.
    Lacks(String, String),
}

fn classify(manifest: &Manifest, error: Error) -> Result<Finding> {
    let message = error.to_string();
    let denial = error.denial().filter(|denial| is_own_webhook(denial.webhook));
    Ok(match (error.code(), denial) {
        (None | Some(429), _) => return Err(error.into()),
        (_, Some(denial)) if denial.reason.contains("is not allowed (freeze: ") => {
            Finding::Frozen(denial.reason.into())
        }
        (_, Some(denial)) => Finding::Denied(denial.reason.into()),
        _ if error.is_outdated() => Finding::Nothing,
        _ if error.is_unserved_resource() => Finding::Refused(format!(
            "the cluster does not serve {}; it has {}",
            text(&manifest.value["apiVersion"]),
            manifest.kind.api_version()
        )),
        _ if let Some(name) = error.missing_object() => Finding::Lacks(name.into(), message),
        (Some(code), _) if manifest.kind == *kind::SECRETS && !error.is_rbac_write_refusal() => {
            Finding::Refused(format!(
                "the server refuses it with status {code}; its words may quote the Secret, so see \
                 `kubectl apply --dry-run=server`"
            ))
        }
        _ if error.is_rbac_refusal() => {
            Finding::Refused(format!("{message}; if someone else will apply it, pass --ignore-rights"))
        }
        _ => Finding::Refused(message.chars().take(1000).collect()),
    })
}

async fn dry_run(
    client: &Client,
    manifest: &Manifest,
    stored: Option<&Value>,
    last: Option<&Value>,
) -> Result<Finding> {
    let own = &manifest.kind;
    let NamespacedName { namespace, name } = &manifest.place;
    let version = kind::group_version(text(&manifest.value["apiVersion"])).1.into();
    let kind = KindInfo {
        group: own.group.clone(),
        resource: own.resource.clone(),
        version,
        kind: own.kind.clone(),
    };
    let path = Path::of(&kind, Some(&**namespace).filter(|namespace| !namespace.is_empty()))
        .dry_run()
        .with("fieldValidation", "Strict");
    let outcome = match stored {
        Some(stored) => client.patch(&path.join(name), &manifest.patch_for(stored, last)).await,
        None => client.create(&path, &manifest.value).await,
    };
    let stored = stored.filter(|object| pleach_core::entry::inherited_from(object).is_none());
    match outcome {
        Ok(result)
            if last.is_none() && stored.is_some_and(|stored| changed_fields(stored, &result).is_empty()) =>
        {
            Ok(Finding::Unchanged)
        }
        Ok(_) => Ok(Finding::Nothing),
        Err(error) => classify(manifest, error),
    }
}

/// Sends each change as a dry run. Marks the manifests that are refused, and drops those that change nothing.
pub async fn dry_runs(
    client: &Client,
    base: &BaseState,
    against: &[Manifest],
    manifests: &mut Vec<Manifest>,
    notes: &mut Plan,
) -> Result<()> {
    let last = BTreeMap::from_iter(against.iter().map(|manifest| (manifest.identity(), &manifest.value)));
    let stored = |manifest: &Manifest| base.store.get(&manifest.kind, &manifest.place);
    let changes = |manifest: &Manifest| match last.get(&manifest.identity()) {
        Some(last) => **last != manifest.value,
        None => stored(manifest).is_none_or(|stored| {
            !changed_fields(stored, &manifest.applied_to(Some(stored), None)).is_empty()
        }),
    };
    let changed = Vec::from_iter(
        manifests.iter().enumerate().filter(|(_, manifest)| manifest.fault.is_none() && changes(manifest)),
    );
    let made = Vec::from_iter(
        changed.iter().map(|(_, manifest)| manifest).filter(|manifest| stored(manifest).is_none()),
    );
    let is_early = |manifest: &Manifest| {
        let makes_home = |other: &&Manifest| {
            [&*kind::NAMESPACES, &kind::ANCHORS].contains(&&other.kind)
                && other.place.name == manifest.place.namespace
        };
        made.iter().any(|other| {
            makes_home(other) || (other.kind == *kind::CRDS && *other.place.name == manifest.kind.to_string())
        })
    };
    let (early, ready): (Vec<_>, Vec<_>) = changed.iter().partition(|(_, manifest)| is_early(manifest));
    let each = stream::iter(&ready).map(|(_, manifest): &(usize, &Manifest)| {
        dry_run(client, manifest, stored(manifest), last.get(&manifest.identity()).copied())
    });
    let findings = Vec::from_iter(
        ready.iter().map(|(at, _)| *at).zip(each.buffered(CONCURRENCY).try_collect::<Vec<_>>().await?),
    );
    let unchecked = count(early.len(), "object");
    if !early.is_empty() {
        notes.unknown.push(format!(
            "the server did not validate {unchecked}, for lack of a namespace or CRD that this plan creates"
        ));
    }
    // Our webhooks see the whole cluster, so trust their refusals when the plan is partial.
    let trusts_denials = !base.read_only_in.is_empty();
    // A change to the tree can bring any copy.
    let may_copy = changed
        .iter()
        .any(|(_, manifest)| manifest.kind == *kind::NAMESPACES || manifest.kind.group == names::GROUP);
    let may_thaw = changed.iter().any(|(_, manifest)| kind::policy_kinds().contains(&&manifest.kind));
    let coming = BTreeSet::from_iter(changed.iter().map(|(_, manifest)| manifest.place.name.to_string()));
    for (at, finding) in findings.into_iter().rev() {
        match finding {
            Finding::Unchanged if against.is_empty() => drop(manifests.remove(at)),
            Finding::Refused(why) => manifests[at].fault = Some(why),
            // The plan reports a missing namespace itself, with a suggestion.
            Finding::Lacks(name, why)
                if !may_copy && !coming.contains(&name) && *manifests[at].place.namespace != name =>
            {
                manifests[at].fault = Some(why)
            }
            Finding::Frozen(why) if !may_thaw => manifests[at].fault = Some(why),
            Finding::Denied(why) if trusts_denials => manifests[at].fault = Some(why),
            _ => {}
        }
    }
    Ok(())
}

/// Plans again for as long as admission asks for a right that the caller lacks.
pub async fn with_rights(client: &Client, base: BaseState, input: Input<'_>) -> Result<Plan> {
    let mut rights = Rights::default();
    let mut known = Vec::new();
    loop {
        let plan = pleach_plan::plan(base.clone(), input, &mut rights);
        let lacked = rights.lacking.len();
        for right in std::mem::take(&mut rights.asked) {
            let (verb, kind, namespace, name) = right.attributes();
            if !known.contains(&right)
                && !may(client, verb, kind, namespace.unwrap_or_default(), name).await?
            {
                rights.lacking.insert(right.clone());
            }
            known.push(right);
        }
        if rights.lacking.len() == lacked {
            return Ok(plan);
        }
    }
}
