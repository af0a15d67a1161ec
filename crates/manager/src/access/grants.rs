//! The namespaces in which a RoleBinding names a user.
//!
//! The index keeps only a digest of each binding. Copies share a digest, so each distinct binding is read
//! once.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};

use futures::future::try_join_all;
use pleach_client::{Error, Item, Path};
use pleach_core::access::{Binding, Subject};
use pleach_core::admit::User;
use pleach_core::index::{Index, ObjectKey};
use pleach_core::quota::NamespacedName;
use pleach_core::{Name, kind};

use crate::cache::Cache;
use crate::items::reduce;

/// With more unknown bindings than this, one list replaces the single reads.
const MAX_SINGLE_READS: usize = 32;

type Digest = [u8; 16];

/// A binding's role and the sorted hashes of its subjects. Only hashes are kept, because a tenant chooses how
/// many subjects there are.
struct BindingSummary {
    role: NamespacedName,
    subjects: Box<[u64]>,
}

#[derive(Default)]
pub struct Grants {
    known: tokio::sync::Mutex<HashMap<Digest, BindingSummary>>,
    hasher: RandomState,
}

fn indexed(index: &Index) -> impl Iterator<Item = (&Name, &Name, &Digest)> {
    index.stores().get(&*kind::ROLE_BINDINGS).into_iter().flat_map(|store| {
        store.namespaces().flat_map(|namespace| {
            store.in_namespace(namespace).map(move |(name, entry)| (namespace, name, &entry.digests.content))
        })
    })
}

async fn refresh(
    cache: &Cache,
    hasher: &RandomState,
    known: &mut HashMap<Digest, BindingSummary>,
) -> Result<(), Error> {
    let client = &cache.client;
    let kind = &*kind::ROLE_BINDINGS;
    let mut wanted: HashMap<_, _> = indexed(&cache.index())
        .map(|(namespace, name, digest)| (*digest, (namespace.clone(), name.clone())))
        .collect();
    known.retain(|digest, _| wanted.remove(digest).is_some());
    let mut learn = |item: Item| {
        let Binding { role, written, .. } = Binding::of(&item.object);
        let subjects =
            BTreeSet::from_iter(written.iter().map(|subject| hasher.hash_one(subject))).into_iter().collect();
        known.insert(
            reduce(&cache.settings, kind, item, false).digests.content,
            BindingSummary { role, subjects },
        );
    };
    if wanted.len() > MAX_SINGLE_READS {
        return client.list_with(&Path::of(kind, None), learn).await.map(drop);
    }
    let paths =
        Vec::from_iter(wanted.values().map(|(namespace, name)| Path::object(kind, Some(namespace), name)));
    for item in try_join_all(paths.iter().map(|path| client.find_item(path))).await?.into_iter().flatten() {
        learn(item);
    }
    Ok(())
}

impl Grants {
    /// Returns the namespaces in which a RoleBinding names `user`. A binding whose role does not exist grants
    /// nothing, and does not count.
    pub async fn usable(&self, cache: &Cache, user: &User) -> Result<BTreeSet<Name>, Error> {
        let own = Subject::user(&user.username);
        let identities = user.groups.iter().map(|group| Subject::group(group)).chain([own.clone()]);
        let identities = Vec::from_iter(identities.map(|subject| self.hasher.hash_one(subject)));
        let local_account = self.hasher.hash_one(Subject::account("", &own.name));
        let mut usable = BTreeSet::new();
        let mut by_cluster_role = BTreeMap::<Name, Vec<Name>>::new();
        {
            let mut known = self.known.lock().await;
            refresh(cache, &self.hasher, &mut known).await?;
            let index = cache.index();
            for (namespace, _, digest) in indexed(&index) {
                let is_own_namespace = own.namespace == **namespace;
                let names_user = |binding: &&BindingSummary| {
                    identities
                        .iter()
                        .chain(is_own_namespace.then_some(&local_account))
                        .any(|one| binding.subjects.binary_search(one).is_ok())
                };
                let Some(BindingSummary { role, .. }) = known.get(digest).filter(names_user) else {
                    continue;
                };
                let local = ObjectKey {
                    kind: kind::ROLES.clone(),
                    namespace: namespace.clone(),
                    name: role.name.clone(),
                };
                if role.namespace.is_empty() {
                    by_cluster_role.entry(role.name.clone()).or_default().push(namespace.clone());
                } else if index.entry(&local).is_some() {
                    usable.insert(namespace.clone());
                }
            }
        }
        for (role, namespaces) in by_cluster_role {
            let found =
                cache.client.find(&Path::object(&kind::CLUSTER_ROLES, None, &role).metadata_only()).await?;
            if found.is_some() {
                usable.extend(namespaces);
            }
        }
        Ok(usable)
    }
}
