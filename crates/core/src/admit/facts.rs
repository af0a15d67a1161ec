//! What has been asked of the server for one request, and how the rules ask for more.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Denial, Move, Request, Ruling, Stop};
use crate::Name;
use crate::catalog::Catalog;
use crate::entry::Entry;
use crate::forest::Forest;
use crate::index::{Index, ObjectKey};
use crate::kind::Kind;
use crate::read::{Read, Reading};
use crate::settings::Settings;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Read(Read),
    /// Whether the user is an admin of this namespace, or with `None` of all.
    Admin(Option<Name>),
    /// Whether the server would take a ResourceQuota with the request's limits and scope.
    QuotaTrial,
    /// Whether the user may update the TenancyPolicies of this namespace, or with `None` the cluster-wide ones.
    Author(Option<Name>),
    /// Whether this service account, in the request's namespace, asks for its token to be mounted.
    AsksForToken(Name),
    /// A connection that the request's NetworkPolicy could allow, and one with this spec does not.
    Escape(String),
}

#[derive(Debug)]
pub enum Answer {
    Read(Reading),
    Whether(bool),
    Escape(Option<String>),
    /// The server's objection, if any.
    QuotaTrial(Option<String>),
}

#[derive(Debug, Default)]
pub struct Facts {
    answered: BTreeSet<Need>,
    /// Only the namespaces that have been read.
    pub(super) forest: Forest,
    objects: BTreeMap<(Kind, Name), BTreeMap<Name, Entry>>,
    pub(super) catalog: Catalog,
    moves: Vec<Move>,
    affirmed: BTreeSet<Need>,
    pub(super) escapes: BTreeMap<Need, String>,
    pub(super) quota_objection: Option<String>,
}

impl Facts {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { forest: Forest::new(settings), ..Self::default() }
    }

    pub fn learn(&mut self, need: Need, answer: Answer) {
        match answer {
            Answer::Read(reading) => self.store(reading),
            Answer::Whether(true) => drop(self.affirmed.insert(need.clone())),
            Answer::Whether(false) => {}
            Answer::Escape(example) => self.escapes.extend(example.map(|it| (need.clone(), it))),
            Answer::QuotaTrial(objection) => self.quota_objection = objection,
        }
        self.answered.insert(need);
    }

    fn store(&mut self, reading: Reading) {
        let mut put = |kind: &Kind, namespace, name, entry| {
            self.objects.entry((kind.clone(), namespace)).or_default().insert(name, entry);
        };
        match reading {
            Reading::Namespace { name, namespace, hierarchy } => {
                self.forest.set_namespace(&name, namespace.map(|boxed| *boxed));
                self.forest.set_hierarchy(&name, hierarchy.map(|boxed| *boxed));
            }
            Reading::Anchor { parent, name, anchor } => {
                self.forest.set_anchor(&parent, &name, anchor.map(|boxed| *boxed));
            }
            Reading::Anchors { parent, anchors } => {
                anchors
                    .into_iter()
                    .for_each(|(name, anchor)| self.forest.set_anchor(&parent, &name, Some(anchor)));
            }
            Reading::Object(key, Some(entry)) => put(&key.kind, key.namespace, key.name, entry),
            Reading::Sources { kind, sources, .. } => {
                sources.into_iter().for_each(|(namespace, name, entry)| put(&kind, namespace, name, entry));
            }
            Reading::Catalog(catalog) => self.catalog = catalog,
            Reading::Moves(moves) => self.moves = moves,
            Reading::Object(_, None)
            | Reading::Version(..)
            | Reading::Quotas { .. }
            | Reading::Policies { .. }
            | Reading::Config(_)
            | Reading::Crds { .. } => {}
        }
    }

    pub(super) fn affirms(&self, need: &Need) -> bool {
        self.affirmed.contains(need)
    }

    pub(super) fn has_read(&self, read: Read) -> bool {
        self.answered.contains(&Need::Read(read))
    }

    /// The objects that have been read in one namespace.
    pub(super) fn objects(&self, kind: &Kind, namespace: &Name) -> Option<&BTreeMap<Name, Entry>> {
        self.objects.get(&(kind.clone(), namespace.clone()))
    }

    pub(super) fn object(&self, key: &ObjectKey) -> Option<&Entry> {
        self.objects(&key.kind, &key.namespace)?.get(&key.name)
    }
}

/// One request under judgement.
pub(super) struct Case<'a> {
    pub index: &'a Index,
    pub facts: &'a Facts,
    pub request: &'a Request,
    pub moved: OnceCell<Move>,
    pub amendment: OnceCell<super::Amendment>,
}

impl<'a> Case<'a> {
    pub fn settings(&self) -> &'a Settings {
        &self.index.forest().settings
    }

    pub fn namespace(&self) -> Name {
        self.request.namespace.as_str().into()
    }

    pub fn need(&self, needs: impl IntoIterator<Item = Need>) -> Ruling {
        let open: BTreeSet<_> =
            needs.into_iter().filter(|need| !self.facts.answered.contains(need)).collect();
        if open.is_empty() { Ok(()) } else { Err(Stop::Needs(Vec::from_iter(open))) }
    }

    /// The live forest, once these have been read into it.
    pub fn read(&self, reads: impl IntoIterator<Item = Read>) -> Ruling<&'a Forest> {
        self.need(reads.into_iter().map(Need::Read)).map(|()| &self.facts.forest)
    }

    /// The live forest, once it holds `name` and all its ancestors.
    pub fn ancestry(&self, name: &str) -> Ruling<&'a Forest> {
        let chain = self.facts.forest.chain(name);
        match chain.iter().find(|name| !self.facts.has_read(Read::Namespace((*name).clone()))) {
            // The index guesses at the rest, which saves a round trip for each level.
            Some(unread) => self.read(self.index.forest().chain(unread).into_iter().map(Read::Namespace)),
            None => Ok(&self.facts.forest),
        }
    }

    /// The indexed forest. Nothing is admitted from a partial one.
    pub fn indexed(&self) -> Ruling<&'a Forest> {
        // While a CRD is away the tree stays as it last was, and namespaces must still be usable.
        if self.index.knows_tree() || self.index.is_uninstalling() {
            return Ok(self.index.forest());
        }
        Err(not_loaded("the namespace tree"))
    }

    /// The namespaces whose move below one of `parents` has been admitted, and is not in `forest`.
    pub fn arriving(&self, forest: &Forest, parents: &[Name]) -> Ruling<Vec<Name>> {
        self.read([Read::Moves])?;
        let unseen = self.facts.moves.iter().filter(|it| forest.parent(&it.child) != Some(&it.parent));
        Ok(unseen.filter(|it| parents.contains(&it.parent)).map(|it| it.child.clone()).collect())
    }

    /// The indexed forest, with the moves into the subtree of `name` that the watches have yet to show.
    pub fn with_arrivals(&self, name: &Name) -> Ruling<Cow<'a, Forest>> {
        let (mut forest, mut seen) = (Cow::Borrowed(self.indexed()?), BTreeSet::new());
        loop {
            let mut arriving = self.arriving(&forest, &forest.subtree(name))?;
            arriving.retain(|child| seen.insert(child.clone()));
            if arriving.is_empty() {
                return Ok(forest);
            }
            let live = self.read(arriving.iter().cloned().map(Read::Namespace))?;
            arriving.iter().for_each(|child| forest.to_mut().graft(live, child));
        }
    }

    pub fn is_admin(&self, of: Option<&Name>) -> Ruling<bool> {
        let need = Need::Admin(of.cloned());
        self.need([need.clone()]).map(|()| self.facts.affirms(&need))
    }

    /// `role` is what the namespace is to this change.
    pub fn require_admin(&self, of: &Name, role: &str) -> Ruling {
        if self.is_admin(Some(of))? {
            return Ok(());
        }
        self.unauthorized(format!(
            "modify the subtree of {of}, which is the {role}; ask someone who may update its HierarchyConfiguration"
        ))
    }

    /// `why` says what about `name` calls for it.
    pub fn require_cluster_admin(&self, name: &str, why: &str) -> Ruling {
        if self.is_admin(None)? {
            return Ok(());
        }
        self.unauthorized(format!(
            "modify the subtree of {name}, {why}; ask someone who may update HierarchyConfigurations in all namespaces"
        ))
    }
}

pub(super) fn not_loaded(what: &str) -> Stop {
    Stop::Deny(Denial::unavailable(format!(
        "the manager has not reconciled {what} yet; try again in a moment"
    )))
}
