//! Finding what lies below a namespace, when the watches may be behind.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::{AdmissionContext, AdmissionResult};
use crate::forest::Forest;
use crate::read::Read;
use crate::{Name, names};

impl<'a> AdmissionContext<'a> {
    /// Returns `top` and all its descendants, level by level. Afterwards the live forest holds each of them,
    /// and the anchors of those that have children.
    ///
    /// No child is missed: it has the tree label of `top`, or an anchor, or its move is still listed.
    pub fn branch(&self, top: &Name) -> AdmissionResult<Vec<Name>> {
        self.read([Read::Intents, Read::Namespace(top.clone()), Read::Anchors(top.clone())])?;
        let indexed = self.indexed()?;
        let intents = self.intents()?;
        let live = &self.facts.forest;
        let is_parent = |name: &&Name| {
            live.namespace(name).is_some_and(|namespace| namespace.labels.contains_key(names::HAS_CHILDREN))
        };
        let mut level = vec![top.clone()];
        let mut unlabelled = BTreeSet::from([top]);
        let mut members = Vec::new();
        while !level.is_empty() {
            let tops = level.iter().filter(|name| unlabelled.contains(name)).filter(is_parent);
            self.read(tops.cloned().map(Read::Branch))?;
            let has_children = |name: &&Name| {
                is_parent(name) || indexed.is_parent(name) || live.children(name).next().is_some()
            };
            self.read(level.iter().filter(has_children).cloned().map(Read::Anchors))?;
            let mut candidates = Vec::new();
            for parent in &level {
                let arrivals = intents.iter().filter(|intent| intent.destination() == Some(parent));
                unlabelled.extend(arrivals.map(|intent| &intent.name));
                let anchored = live.anchors(parent).map(|(child, _)| child);
                candidates.extend(anchored.chain(indexed.children(parent)).chain(intents.arrivals(parent)));
            }
            candidates.retain(|candidate| live.namespace(candidate).is_none());
            self.read(candidates.into_iter().cloned().map(Read::Namespace))?;
            // Each namespace has one parent, so only `top` can be reached twice in a cycle.
            let below = level.iter().flat_map(|parent| live.children(parent)).filter(|child| *child != top);
            let below = below.cloned().collect();
            members.extend(std::mem::replace(&mut level, below));
        }
        Ok(members)
    }

    /// Returns the live forest, once it holds the ancestry of `name` and the anchor of each subnamespace in
    /// it.
    pub fn anchored_ancestry(&self, name: &Name) -> AdmissionResult<&'a Forest> {
        let live = self.ancestry(name)?;
        let anchor = |name: Name| {
            Some(Read::Anchor { parent: live.namespace(&name)?.subnamespace_of()?.into(), name })
        };
        self.read(live.chain(name).into_iter().filter_map(anchor))
    }

    /// Returns the indexed forest, with the moves into the subtree of `name` that the watches have yet to
    /// show.
    pub fn with_arrivals(&self, name: &Name) -> AdmissionResult<Cow<'a, Forest>> {
        let mut forest = Cow::Borrowed(self.indexed()?);
        let intents = self.intents()?;
        let mut seen = BTreeSet::new();
        loop {
            let members = BTreeSet::from_iter(forest.subtree(name));
            let unseen = intents.iter().filter(|intent| {
                intent
                    .destination()
                    .is_some_and(|to| members.contains(to) && forest.parent(&intent.name) != Some(to))
            });
            let arriving =
                Vec::from_iter(unseen.map(|intent| &intent.name).filter(|child| seen.insert(*child)));
            if arriving.is_empty() {
                return Ok(forest);
            }
            let live = self.read(arriving.iter().copied().cloned().map(Read::Namespace))?;
            for child in arriving {
                forest.to_mut().graft(live, child);
            }
        }
    }
}
