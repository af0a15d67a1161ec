//! Answers the rules' reads from the API server.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::{try_join, try_join_all};
use pleach_client::{Client, Error, Item, Path};
use pleach_core::intent::IntentList;
use pleach_core::kind::{self, Kind};
use pleach_core::model::{Anchor, Config, Hierarchy, Meta, Namespace};
use pleach_core::quota::Quota;
use pleach_core::read::{Read, Reading};
use pleach_core::settings::Settings;
use pleach_core::tenancy::Policy;
use pleach_core::{Name, names};
use serde_json::Value;

use crate::items::{name_of, namespace_of, reduce};

async fn find<T>(client: &Client, path: Path, parse: fn(&Value) -> T) -> Result<Option<Box<T>>, Error> {
    Ok(client.find(&path).await?.map(|object| Box::new(parse(&object))))
}

/// Lists objects. A kind that is not served counts as having none.
async fn list<T>(client: &Client, path: Path, reduce: impl FnMut(Item) -> T) -> Result<Vec<T>, Error> {
    match client.list_with(&path, reduce).await {
        Err(error) if error.is_not_found() => Ok(Vec::new()),
        other => other.map(|(listed, _)| listed),
    }
}

async fn are_served(client: &Client, kinds: &[&Kind]) -> Result<bool, Error> {
    let paths = Vec::from_iter(
        kinds.iter().map(|kind| Path::object(&kind::CRDS, None, &kind.to_string()).metadata_only()),
    );
    let crds = try_join_all(paths.into_iter().map(|path| find(client, path, Meta::of))).await?;
    Ok(crds.iter().all(|crd| crd.as_ref().is_some_and(|crd| !crd.deleting)))
}

/// Returns the objects of a kind in `namespaces`, by namespace and name. For many namespaces it lists
/// cluster-wide, which costs less.
async fn list_in<T>(
    client: &Client,
    kind: &Kind,
    namespaces: &BTreeSet<Name>,
    parse: fn(&Value) -> T,
) -> Result<BTreeMap<Name, BTreeMap<Name, T>>, Error> {
    let scopes = match namespaces.len() {
        0..=50 => Vec::from_iter(namespaces.iter().map(|namespace| Some(&**namespace))),
        _ => vec![None],
    };
    let each = |item: Item| {
        let namespace = namespace_of(&item);
        namespaces.contains(&namespace).then(|| (namespace, name_of(&item), parse(&item.object)))
    };
    let lists =
        try_join_all(scopes.into_iter().map(|scope| list(client, Path::of(kind, scope), each))).await?;
    let mut found = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (namespace, name, object) in lists.into_iter().flatten().flatten() {
        found.entry(namespace).or_default().insert(name, object);
    }
    Ok(found)
}

async fn branch(client: &Client, top: &Name) -> Result<Reading, Error> {
    let labelled = Path::of(&kind::NAMESPACES, None).with("labelSelector", names::tree_label(top));
    let members =
        list(client, labelled.metadata_only(), |item| (name_of(&item), Namespace::of(&item.object))).await?;
    let names_where = |is_wanted: fn(&Namespace) -> bool| {
        BTreeSet::from_iter(
            members.iter().filter(|(_, member)| is_wanted(member)).map(|(name, _)| name.clone()),
        )
    };
    let unannotated = names_where(|member| member.annotated_parent().is_none());
    let parents = names_where(|member| member.labels.contains_key(names::HAS_CHILDREN));
    let (mut hierarchies, mut anchors) = try_join(
        list_in(client, &kind::HIERARCHIES, &unannotated, Hierarchy::of),
        list_in(client, &kind::ANCHORS, &parents, Anchor::of),
    )
    .await?;
    let (others, annotated): (Vec<_>, _) =
        members.into_iter().partition(|(name, _)| unannotated.contains(name));
    let mut readings = Vec::new();
    for (name, namespace) in others {
        let hierarchy =
            hierarchies.remove(&name).and_then(|mut held| held.remove(names::HIERARCHY)).map(Box::new);
        readings.push(Reading::Namespace { name, namespace: Some(Box::new(namespace)), hierarchy });
    }
    for parent in parents {
        readings.push(Reading::Anchors { anchors: anchors.remove(&parent).unwrap_or_default(), parent });
    }
    Ok(Reading::Branch { annotated, readings })
}

/// Reads the list of admitted changes.
pub async fn intents(client: &Client) -> Result<IntentList, Error> {
    let path = Path::object(&kind::CONFIG_MAPS, Some(names::SYSTEM_NAMESPACE), names::MOVES);
    Ok(IntentList::of(&client.find(&path).await?.unwrap_or_default()))
}

pub async fn answer(
    client: &Client,
    settings: &Settings,
    read: Read,
    keep_body: bool,
) -> Result<Reading, Error> {
    Ok(match read {
        // A stored parent can be any text, and the server refuses to look up some invalid names.
        Read::Namespace(name) if !names::is_dns_label(&name) => {
            Reading::Namespace { name, namespace: None, hierarchy: None }
        }
        Read::Anchor { parent, name } if !names::is_dns_label(&parent) => {
            Reading::Anchor { parent, name, anchor: None }
        }
        Read::Anchors(parent) if !names::is_dns_label(&parent) => {
            Reading::Anchors { parent, anchors: [].into() }
        }
        Read::Namespace(name) => {
            let namespace = find(client, Path::object(&kind::NAMESPACES, None, &name), Namespace::of);
            let hierarchy =
                find(client, Path::object(&kind::HIERARCHIES, Some(&name), names::HIERARCHY), Hierarchy::of);
            let (namespace, hierarchy) = try_join(namespace, hierarchy).await?;
            Reading::Namespace { name, namespace, hierarchy }
        }
        Read::Anchor { parent, name } => {
            let anchor = find(client, Path::object(&kind::ANCHORS, Some(&parent), &name), Anchor::of).await?;
            Reading::Anchor { parent, name, anchor }
        }
        Read::Anchors(parent) => {
            let each = |item: Item| (name_of(&item), Anchor::of(&item.object));
            let anchors = list(client, Path::of(&kind::ANCHORS, Some(&parent)), each).await?;
            Reading::Anchors { parent, anchors: anchors.into_iter().collect() }
        }
        Read::Object(key) => {
            let item = client.find_item(&Path::object(&key.kind, Some(&key.namespace), &key.name)).await?;
            let entry = item.map(|item| reduce(settings, &key.kind, item, keep_body));
            Reading::Object(key, entry)
        }
        Read::Version(key) => {
            let (kind, namespace, name) = key.target();
            let meta = find(client, Path::object(kind, namespace, name).metadata_only(), Meta::of).await?;
            Reading::Version(key, meta.map(|meta| meta.version))
        }
        Read::Sources { kind, namespace } => {
            // Copies are filtered here, because no label selector can tell one from an object whose label
            // names its own namespace.
            let path = Path::of(&kind, namespace.as_deref());
            let each =
                |item: Item| (namespace_of(&item), name_of(&item), reduce(settings, &kind, item, false));
            let mut sources = list(client, path, each).await?;
            sources.retain(|(_, _, entry)| !entry.is_copy());
            Reading::Sources { kind, namespace, sources }
        }
        Read::Quotas(namespace) => {
            let each = |item: Item| (name_of(&item), Quota::of(&item.object));
            let (quotas, _) = client.list_with(&Path::of(&kind::QUOTAS, Some(&namespace)), each).await?;
            Reading::Quotas { namespace, quotas: quotas.into_iter().collect() }
        }
        Read::Intents => Reading::Intents(intents(client).await?),
        Read::Branch(top) => branch(client, &top).await?,
        Read::Config => Reading::Config(
            find(client, Path::object(&kind::CONFIGS, None, names::CONFIG), Config::of).await?,
        ),
        Read::Policies(namespace) => {
            let (kind, scope) = if namespace.is_empty() {
                (&kind::CLUSTER_POLICIES, None)
            } else {
                (&kind::POLICIES, Some(&*namespace))
            };
            let each = |item: Item| (name_of(&item), Policy::of(&item.object));
            let (policies, _) = client.list_with(&Path::of(kind, scope), each).await?;
            let serving = scope.is_some() || are_served(client, &kind::policy_kinds()).await?;
            Reading::Policies { namespace, policies: policies.into_iter().collect(), serving }
        }
        Read::Crds => Reading::Crds { serving: are_served(client, &kind::tree_kinds()).await? },
        Read::Catalog => Reading::Catalog(client.discover().await?),
    })
}
