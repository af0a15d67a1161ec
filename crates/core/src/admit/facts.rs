//! The live answers that have been fetched for one request, and how the checks ask for more.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{AdmissionResult, Denial, Request, Stop};
use crate::catalog::Catalog;
use crate::entry::Entry;
use crate::forest::Forest;
use crate::index::{Index, ObjectKey};
use crate::intent::{Carrier, Effect, Intent, IntentList};
use crate::kind::{self, Kind};
use crate::model::{Meta, Namespace};
use crate::quota::{NamespacedName, Quota};
use crate::read::{Read, Reading};
use crate::settings::Settings;
use crate::tenancy::hosts::Hosts;
use crate::tenancy::{BoundaryInput, SolvedBoundary};
use crate::{Name, names};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Read(Read),
    /// Whether the user has this right.
    Right(Right),
    /// Whether the server would accept a ResourceQuota with the request's limits and scope.
    QuotaTrial,
    /// Whether this service account, in the request's namespace, asks for its token to be mounted.
    AsksForToken(Name),
    /// A connection that the request's NetworkPolicy could allow, and that this boundary does not.
    BoundaryViolation(BoundaryInput),
    /// What a costly boundary comes to.
    Solution(BoundaryInput),
    /// The audiences of the tokens that the API server accepts.
    Audiences,
    /// The hosts that are in use anywhere in the cluster.
    Hosts,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Right {
    /// To update the hierarchy of this namespace, or of all namespaces if `None`.
    Admin(Option<Name>),
    /// To update the TenancyPolicies of this namespace, or the cluster-wide ones if `None`.
    UpdatePolicy(Option<Name>),
    /// To create ResourceQuotas in this namespace, or in all namespaces if `None`.
    UpdateQuota(Option<Name>),
}

impl Right {
    /// Returns the verb, kind, namespace and name for an access review.
    pub fn attributes(&self) -> (&'static str, &'static Kind, Option<&str>, &'static str) {
        match self {
            Self::Admin(namespace) => ("update", &kind::HIERARCHIES, namespace.as_deref(), names::HIERARCHY),
            Self::UpdatePolicy(None) => ("update", &kind::CLUSTER_POLICIES, None, ""),
            Self::UpdatePolicy(namespace) => ("update", &kind::POLICIES, namespace.as_deref(), ""),
            Self::UpdateQuota(namespace) => ("create", &kind::RESOURCE_QUOTAS, namespace.as_deref(), ""),
        }
    }
}

#[derive(Debug)]
pub enum Answer {
    Read(Reading),
    Whether(bool),
    BoundaryViolation(Option<String>),
    Solution(SolvedBoundary),
    /// The server's objection, if any.
    QuotaTrial(Option<String>),
    Audiences(Vec<String>),
    Hosts(Arc<Hosts>),
}

/// Whether the index may stand in for live reads of namespaces.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
enum Guessing {
    #[default]
    Allowed,
    Used,
    Over,
}

#[derive(Debug, Default)]
pub struct Facts {
    guessing: Guessing,
    answered: BTreeSet<Need>,
    /// The live forest, which holds only the namespaces that have been read.
    pub(super) forest: Forest,
    objects: BTreeMap<(Kind, Name), BTreeMap<Name, Entry>>,
    pub(super) quotas: BTreeMap<NamespacedName, Quota>,
    pub(super) catalog: Catalog,
    intents: IntentList,
    /// The intent that has been listed, or that the server has refused to list for the reason given.
    pub(super) announced: Option<(Intent, Option<String>)>,
    pub(super) audiences: Vec<String>,
    pub(super) hosts: Arc<Hosts>,
    affirmed: BTreeSet<Need>,
    pub(super) boundary_violations: BTreeMap<Need, String>,
    pub(super) solution: Option<SolvedBoundary>,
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
            Answer::BoundaryViolation(example) => {
                self.boundary_violations.extend(example.map(|example| (need.clone(), example)))
            }
            Answer::Solution(solved) => self.solution = Some(solved),
            Answer::QuotaTrial(objection) => self.quota_objection = objection,
            Answer::Audiences(audiences) => self.audiences = audiences,
            Answer::Hosts(hosts) => self.hosts = hosts,
        }
        self.answered.insert(need);
    }

    /// Records the outcome of [`Verdict::Announce`](super::Verdict::Announce): the entries that were listed
    /// before the intent, or why the server refuses to store the list.
    pub fn announced(&mut self, intent: Intent, earlier: Result<IntentList, String>) {
        self.announced = Some((intent, earlier.as_ref().err().cloned()));
        let Ok(earlier) = earlier else { return };
        // The earlier changes may have been stored since the tree was read, so it must be read again.
        self.forget_tree();
        self.answered.insert(Need::Read(Read::Intents));
        self.intents = earlier;
    }

    /// Answers a read of a namespace from the index, if that is still allowed. Returns whether it did.
    pub(super) fn guess(&mut self, need: &Need, index: &Index) -> bool {
        let (Need::Read(Read::Namespace(name)), Guessing::Allowed | Guessing::Used) = (need, self.guessing)
        else {
            return false;
        };
        self.guessing = Guessing::Used;
        self.learn(need.clone(), Answer::Read(index.namespace_reading(name)));
        true
    }

    /// Allows no more guesses and forgets those that were made. Returns whether there were any.
    pub(super) fn end_guessing(&mut self) -> bool {
        let has_guessed = std::mem::replace(&mut self.guessing, Guessing::Over) == Guessing::Used;
        if has_guessed {
            self.forget_tree();
        }
        has_guessed
    }

    /// Forgets all answers about namespaces, hierarchies and anchors.
    fn forget_tree(&mut self) {
        self.forest = Forest::new(self.forest.settings.clone());
        self.answered.retain(|need| {
            !matches!(
                need,
                Need::Read(Read::Namespace(_) | Read::Anchor { .. } | Read::Anchors(_) | Read::Branch(_))
            )
        });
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
                for (name, anchor) in anchors {
                    self.forest.set_anchor(&parent, &name, Some(anchor));
                }
            }
            Reading::Object(key, Some(entry)) => put(&key.kind, key.namespace, key.name, entry),
            Reading::Sources { kind, sources, .. } => {
                for (namespace, name, entry) in sources {
                    put(&kind, namespace, name, entry);
                }
            }
            Reading::Quotas { namespace, quotas } => {
                self.quotas.extend(
                    quotas.into_iter().map(|(name, quota)| (NamespacedName::new(&namespace, &name), quota)),
                );
            }
            Reading::Catalog(catalog) => self.catalog = catalog,
            Reading::Intents(intents) => self.intents = intents,
            Reading::Branch { annotated, readings } => {
                for reading in readings {
                    let read = match &reading {
                        Reading::Namespace { name, .. } => Read::Namespace(name.clone()),
                        Reading::Anchors { parent, .. } => Read::Anchors(parent.clone()),
                        _ => continue,
                    };
                    if self.answered.insert(Need::Read(read)) {
                        self.store(reading);
                    }
                }
                for (name, namespace) in annotated {
                    if !self.has_read(Read::Namespace(name.clone())) {
                        self.forest.set_namespace(&name, Some(namespace));
                    }
                }
            }
            Reading::Object(_, None)
            | Reading::Version(..)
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

    /// Returns the objects that have been read in one namespace.
    pub(super) fn objects(&self, kind: &Kind, namespace: &Name) -> Option<&BTreeMap<Name, Entry>> {
        self.objects.get(&(kind.clone(), namespace.clone()))
    }

    pub(super) fn object(&self, key: &ObjectKey) -> Option<&Entry> {
        self.objects(&key.kind, &key.namespace)?.get(&key.name)
    }
}

/// The inputs for checking one request, and what the checks have produced so far.
pub(super) struct AdmissionContext<'a> {
    pub index: &'a Index,
    pub facts: &'a Facts,
    pub request: &'a Request,
    pub intent: RefCell<Option<Intent>>,
    pub amendment: OnceCell<super::Amendment>,
}

impl<'a> AdmissionContext<'a> {
    pub fn settings(&self) -> &'a Settings {
        &self.index.forest().settings
    }

    pub fn namespace(&self) -> Name {
        self.request.namespace.as_str().into()
    }

    pub fn need(&self, needs: impl IntoIterator<Item = Need>) -> AdmissionResult {
        let open: BTreeSet<_> =
            needs.into_iter().filter(|need| !self.facts.answered.contains(need)).collect();
        if open.is_empty() { Ok(()) } else { Err(Stop::Needs(Vec::from_iter(open))) }
    }

    /// Returns the live forest, once it holds the results of `reads`.
    pub fn read(&self, reads: impl IntoIterator<Item = Read>) -> AdmissionResult<&'a Forest> {
        self.need(reads.into_iter().map(Need::Read)).map(|()| &self.facts.forest)
    }

    /// Returns the live forest, once it holds `name` and all its ancestors.
    pub fn ancestry(&self, name: &str) -> AdmissionResult<&'a Forest> {
        let chain = self.facts.forest.chain(name);
        match chain.iter().find(|name| !self.facts.has_read(Read::Namespace((*name).clone()))) {
            // Read the whole indexed ancestry at once, which saves a round trip for each level.
            Some(unread) => self.read(self.index.forest().chain(unread).into_iter().map(Read::Namespace)),
            None => Ok(&self.facts.forest),
        }
    }

    /// Returns the indexed forest. Until it is synced, the request is denied as unavailable.
    pub fn indexed(&self) -> AdmissionResult<&'a Forest> {
        // While a CRD is absent the tree keeps its last state, and namespaces must still be usable.
        if self.index.is_tree_synced() || self.index.is_uninstalling() {
            return Ok(self.index.forest());
        }
        Err(not_loaded("the namespace tree"))
    }

    /// Returns the changes that have been admitted. Once the request's own intent is listed, returns those
    /// that were listed before it.
    pub fn intents(&self) -> AdmissionResult<&'a IntentList> {
        self.read([Read::Intents]).map(|_| &self.facts.intents)
    }

    /// Records what the request does to `name`. The verdict depends on the ancestries of the namespaces in
    /// `under`.
    pub fn intend(&self, effect: Effect, name: &Name, under: &[&Name]) -> AdmissionResult {
        let mut above = Vec::new();
        for lowest in under {
            let mut chain = self.ancestry(lowest)?.chain(lowest);
            chain.retain(|ancestor| ancestor != name && !above.contains(ancestor));
            above.extend(chain.into_iter().rev());
        }
        let carrier = match self.request.resource.resource.as_str() {
            resource if resource == kind::ANCHORS.resource => Carrier::AnchorIn(self.namespace()),
            resource if resource == kind::HIERARCHIES.resource => Carrier::Hierarchy,
            _ => Carrier::Namespace,
        };
        let version = Meta::of(&self.request.old_object).version;
        let uid = Meta::of(self.request.subject()).uid;
        let written = Namespace::of(&self.request.object);
        let subnamespace_of =
            written.subnamespace_of().filter(|_| carrier == Carrier::Namespace).map(Name::from);
        let mut intent = self.intent.borrow_mut();
        // An edit never replaces another effect, because whatever waits for an edit also waits for that
        // effect.
        if effect != Effect::Edit || intent.is_none() {
            *intent =
                Some(Intent { name: name.clone(), effect, carrier, version, uid, above, subnamespace_of });
        }
        Ok(())
    }

    /// Returns whether the request will be checked again once its intent is listed.
    pub fn is_first_pass(&self) -> bool {
        self.facts.announced.is_none() && !self.request.dry_run
    }

    pub fn is_admin(&self, of: Option<&Name>) -> AdmissionResult<bool> {
        self.has_right(Right::Admin(of.cloned()))
    }

    pub fn has_right(&self, right: Right) -> AdmissionResult<bool> {
        if self.request.is_on_behalf_of_others() {
            return Ok(false);
        }
        let need = Need::Right(right);
        self.need([need.clone()]).map(|()| self.facts.affirms(&need))
    }

    pub fn amend(&self, patch: Option<serde_json::Value>, warning: Option<String>) {
        self.amendment.get_or_init(|| super::Amendment { patch, warning });
    }

    /// Requires an admin of the namespace `of`. `role` describes its part in the change, for the denial.
    pub fn require_admin(&self, of: &Name, role: &str) -> AdmissionResult {
        if self.is_admin(Some(of))? {
            return Ok(());
        }
        self.unauthorized(format!(
            "modify the subtree of {of}, which is the {role}; ask someone who may update its \
             HierarchyConfiguration"
        ))
    }

    /// Requires a cluster admin. `why` says what about `name` calls for one, for the denial.
    pub fn require_cluster_admin(&self, name: &str, why: &str) -> AdmissionResult {
        if self.is_admin(None)? {
            return Ok(());
        }
        self.unauthorized(format!(
            "modify the subtree of {name}, {why}; ask someone who may update HierarchyConfigurations in all \
             namespaces"
        ))
    }
}

pub(super) fn not_loaded(what: &str) -> Stop {
    Stop::Deny(Denial::unavailable(format!(
        "the manager has not reconciled {what} yet; try again in a moment"
    )))
}
