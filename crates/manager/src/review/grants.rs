//! The namespaces in which a RoleBinding names a user.
//!
//! The index has only a digest of each binding. Copies share theirs, so each distinct one is read once.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::future::try_join_all;
use pleach_client::{Error, Item, Path};
use pleach_core::access::{Binding, Subject};
use pleach_core::admit::User;
use pleach_core::index::{Index, ObjectKey};
use pleach_core::{Name, kind};

use crate::shared::Shared;
use crate::watches::reduce;

/// More bindings than this are read in one list.
const SINGLY: usize = 32;

type Digest = [u8; 32];

#[derive(Default)]
pub struct Grants(tokio::sync::Mutex<HashMap<Digest, Binding>>);

fn indexed(index: &Index) -> impl Iterator<Item = (&Name, &Name, &Digest)> {
    index.shelves().get(&*kind::ROLE_BINDINGS).into_iter().flat_map(|shelf| {
        shelf.namespaces().flat_map(|it| {
            shelf.in_namespace(it).map(move |(name, entry)| (it, name, &entry.digests.content))
        })
    })
}

async fn refresh(shared: &Shared, known: &mut HashMap<Digest, Binding>) -> Result<(), Error> {
    let (client, kind) = (&shared.client, &*kind::ROLE_BINDINGS);
    let mut wanted: HashMap<_, _> = indexed(shared.controller().index())
        .map(|(namespace, name, digest)| (*digest, (namespace.clone(), name.clone())))
        .collect();
    known.retain(|digest, _| wanted.remove(digest).is_some());
    let mut learn = |item: Item| {
        let binding = Binding::of(&item.object);
        known.entry(reduce(&shared.settings, kind, item, false).digests.content).or_insert(binding);
    };
    if wanted.len() > SINGLY {
        return client.list_with(&Path::of(kind, None), learn).await.map(drop);
    }
    let paths =
        Vec::from_iter(wanted.values().map(|(namespace, name)| Path::object(kind, Some(namespace), name)));
    try_join_all(paths.iter().map(|path| client.find_item(path)))
        .await?
        .into_iter()
        .flatten()
        .for_each(&mut learn);
    Ok(())
}

impl Grants {
    /// A binding whose role does not exist gives nothing, and does not count.
    pub async fn usable(&self, shared: &Shared, user: &User) -> Result<BTreeSet<Name>, Error> {
        let identities = BTreeSet::from_iter(
            user.groups.iter().map(|it| Subject::group(it)).chain([Subject::user(&user.username)]),
        );
        let (mut usable, mut by_cluster_role) = (BTreeSet::new(), BTreeMap::<Name, Vec<Name>>::new());
        {
            let mut known = self.0.lock().await;
            refresh(shared, &mut known).await?;
            let controller = shared.controller();
            for (namespace, _, digest) in indexed(controller.index()) {
                let names_user = |it: &&Binding| it.subjects_in(namespace).any(|it| identities.contains(&it));
                let Some(Binding { role, .. }) = known.get(digest).filter(names_user) else { continue };
                let own = ObjectKey {
                    kind: kind::ROLES.clone(),
                    namespace: namespace.clone(),
                    name: role.name.clone(),
                };
                if role.namespace.is_empty() {
                    by_cluster_role.entry(role.name.clone()).or_default().push(namespace.clone());
                } else if controller.index().entry(&own).is_some() {
                    usable.insert(namespace.clone());
                }
            }
        }
        for (role, namespaces) in by_cluster_role {
            let found =
                shared.client.find(&Path::object(&kind::CLUSTER_ROLES, None, &role).metadata_only()).await?;
            usable.extend(namespaces.into_iter().filter(|_| found.is_some()));
        }
        Ok(usable)
    }
}
