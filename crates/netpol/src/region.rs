//! Symbolic sets of label combinations, for reasoning about pods and namespaces that do not exist yet.

use std::collections::{BTreeMap, BTreeSet};

use pleach_core::{Labels, names};

use crate::policy::Pods;
use crate::selector::{Selector, Term};

/// The object that a label belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Space {
    Subject,
    Namespace,
    Peer,
}

/// The values that one label key may have.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Choice {
    absent: bool,
    /// If true, every value except those in `listed` is allowed. If false, only those in `listed` are.
    others: bool,
    listed: BTreeSet<String>,
}

impl Choice {
    const FREE: Self = Self { absent: true, others: true, listed: BTreeSet::new() };

    fn of(term: &Term) -> Self {
        let listed = term.values.clone().unwrap_or_default();
        Self { absent: term.negated, others: term.values.is_none() != term.negated, listed }
    }

    fn not(&self) -> Self {
        Self { absent: !self.absent, others: !self.others, listed: self.listed.clone() }
    }

    fn and(&self, other: &Self) -> Self {
        let listed = match (self.others, other.others) {
            (true, true) => &self.listed | &other.listed,
            (true, false) => &other.listed - &self.listed,
            (false, true) => &self.listed - &other.listed,
            (false, false) => &self.listed & &other.listed,
        };
        Self { absent: self.absent && other.absent, others: self.others && other.others, listed }
    }

    fn is_empty(&self) -> bool {
        !self.absent && !self.others && self.listed.is_empty()
    }

    fn example(&self) -> Option<String> {
        let fresh = || (0..).map(|n| if n == 0 { "other".into() } else { format!("other-{n}") });
        match (self.absent, self.others) {
            (true, _) => None,
            (false, true) => fresh().find(|value| !self.listed.contains(value)),
            (false, false) => self.listed.first().cloned(),
        }
    }
}

/// A non-empty set of label combinations, given by a constraint on each of some keys.
#[derive(Debug, Clone, Default)]
pub struct Region(BTreeMap<(Space, String), Choice>);

impl Region {
    pub fn of(space: Space, selector: &Selector) -> Option<Self> {
        let term = |region: Self, term: &Term| region.narrowed(&(space, term.key.clone()), &Choice::of(term));
        selector.0.iter().try_fold(Self::default(), term)
    }

    /// Returns the peers that `pods` selects, for a policy in the namespace `own`.
    pub fn of_peers(pods: &Pods, own: &str) -> Option<Self> {
        let namespaces = pods.namespaces.clone().unwrap_or_else(|| Selector::of_namespace(own));
        Self::of(Space::Namespace, &namespaces)?.and(&Self::of(Space::Peer, &pods.pods)?)
    }

    /// Returns the region in which the namespace has a name label, as every real namespace does.
    pub fn named() -> Self {
        let any = Choice { absent: false, ..Choice::FREE };
        Self([((Space::Namespace, names::NAMESPACE_NAME.into()), any)].into())
    }

    fn narrowed(mut self, key: &(Space, String), by: &Choice) -> Option<Self> {
        let choice = self.0.get(key).unwrap_or(&Choice::FREE).and(by);
        (!choice.is_empty()).then(|| {
            self.0.insert(key.clone(), choice);
            self
        })
    }

    pub fn and(&self, other: &Self) -> Option<Self> {
        other.0.iter().try_fold(self.clone(), |region, (key, choice)| region.narrowed(key, choice))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        other.0.iter().all(|(key, choice)| self.0.get(key).is_none_or(|own| !own.and(choice).is_empty()))
    }

    pub fn is_within(&self, other: &Self) -> bool {
        other
            .0
            .iter()
            .all(|(key, choice)| self.0.get(key).unwrap_or(&Choice::FREE).and(&choice.not()).is_empty())
    }

    /// Subtracts `other`, and returns the remainder as disjoint regions.
    pub fn without(&self, other: &Self) -> Vec<Self> {
        if !self.overlaps(other) {
            return vec![self.clone()];
        }
        let mut parts = Vec::new();
        let mut rest = Some(self.clone());
        for (key, choice) in &other.0 {
            parts.extend(rest.clone().and_then(|rest| rest.narrowed(key, &choice.not())));
            rest = rest.and_then(|rest| rest.narrowed(key, choice));
        }
        parts
    }

    /// Returns the names that the namespace can have, or `None` if there are infinitely many.
    pub fn namespace_names(&self) -> Option<&BTreeSet<String>> {
        let choice = self.0.get(&(Space::Namespace, names::NAMESPACE_NAME.into()))?;
        (!choice.others).then_some(&choice.listed)
    }

    /// Returns one member of the region, with as few labels as possible.
    pub fn example(&self, of: Space) -> Labels {
        let choices = self.0.iter().filter(|((space, _), _)| *space == of);
        choices.filter_map(|((_, key), choice)| Some((key.clone(), choice.example()?))).collect()
    }
}
