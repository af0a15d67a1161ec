//! Intersects what several policies allow. That can take seconds, so it needs nothing but its input.

use std::cmp::Ordering;
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::NetworkPolicyEntry;
use super::peers::Opening;
use crate::json::{digest, short_digest};

/// The most peers in one direction, because intersecting policies can multiply their peers. Any further peers
/// stay closed, and the policies' status reports that.
pub const MAX_OPENINGS: usize = 512;
/// The same limit in size, which keeps a boundary small enough to be stored.
pub const MAX_KIB: usize = 512;
/// Intersecting more combinations of peers than this, or to more bytes, counts as costly.
const CHEAP_COMBINATIONS: usize = 256;
const CHEAP_BYTES: usize = 128 << 10;

/// A generated NetworkPolicy.
pub struct Boundary {
    pub spec: Value,
    /// Whether the spec leaves out some peers that its policies allow.
    pub is_truncated: bool,
}

/// What the policies of one namespace allow.
#[derive(Debug, Default)]
pub(super) struct Allowances {
    /// The peers of each policy that limits ingress.
    pub ingress: Vec<Vec<Opening>>,
    pub egress: Vec<Vec<Opening>>,
    /// The narrowest of the policies' own sides. All the others contain it, so it is always allowed.
    pub narrowest: Option<Opening>,
    /// DNS and the internet, which are exempt from [`MAX_OPENINGS`] and [`MAX_KIB`].
    pub basics: Vec<Opening>,
    /// Peers to add to the result in both directions.
    pub implied: Vec<Opening>,
}

/// All that a boundary depends on. Two namespaces with equal inputs have the same boundary.
#[derive(Debug, Clone)]
pub struct BoundaryInput(Arc<(Allowances, OnceLock<[u8; 32]>)>);

impl PartialEq for BoundaryInput {
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest()
    }
}

impl Eq for BoundaryInput {}

impl PartialOrd for BoundaryInput {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for BoundaryInput {
    fn cmp(&self, other: &Self) -> Ordering {
        self.digest().cmp(&other.digest())
    }
}

impl From<Allowances> for BoundaryInput {
    fn from(allowances: Allowances) -> Self {
        Self(Arc::new((allowances, OnceLock::new())))
    }
}

impl BoundaryInput {
    pub fn digest(&self) -> [u8; 32] {
        let (allowances, known) = &*self.0;
        *known.get_or_init(|| digest(&format!("{allowances:?}").into()))
    }

    pub fn is_costly(&self) -> bool {
        let (Allowances { ingress, egress, .. }, _) = &*self.0;
        [ingress, egress].into_iter().any(|policies| {
            let combinations = policies.iter().map(Vec::len).fold(1, usize::saturating_mul);
            let largest = |openings: &Vec<Opening>| openings.iter().map(Opening::size).max();
            combinations > CHEAP_COMBINATIONS
                || combinations * policies.iter().filter_map(largest).sum::<usize>() > CHEAP_BYTES
        })
    }

    pub fn solve(&self) -> Boundary {
        let (allowances, _) = &*self.0;
        let mut boundary = Boundary { spec: json!({"podSelector": {}}), is_truncated: false };
        let mut types = Vec::new();
        for (policies, [name, rules, peers]) in [
            (&allowances.ingress, ["Ingress", "ingress", "from"]),
            (&allowances.egress, ["Egress", "egress", "to"]),
        ] {
            if let Some((openings, is_truncated)) = allowances.intersect(policies) {
                types.push(name);
                boundary.spec[rules] = openings
                    .iter()
                    .chain(&allowances.implied)
                    .map(|opening| opening.to_rule(peers))
                    .collect();
                boundary.is_truncated |= is_truncated;
            }
        }
        boundary.spec["policyTypes"] = json!(types);
        boundary
    }
}

impl Allowances {
    /// Returns what all the policies allow in one direction, and whether any peers had to be left out.
    fn intersect(&self, policies: &[Vec<Opening>]) -> Option<(Vec<Opening>, bool)> {
        let (highest, lower) = policies.split_first()?;
        let mut intersection = highest.clone();
        let mut was_truncated = false;
        for own in lower {
            let (kept, is_truncated) =
                self.simplify(intersection.iter().flat_map(|a| own.iter().filter_map(move |b| a.and(b))));
            intersection = kept;
            was_truncated |= is_truncated;
        }
        let (kept, is_truncated) = self.simplify(intersection.iter().cloned());
        Some((kept, was_truncated || is_truncated))
    }

    /// Returns the openings that fit and that no other includes, and whether they allow less than `all`.
    fn simplify(&self, all: impl Iterator<Item = Opening> + Clone) -> (Vec<Opening>, bool) {
        let mut kept = Widest::default();
        let mut has_overflowed = false;
        for opening in self.narrowest.iter().cloned().chain(all.clone()) {
            let basics = Vec::from_iter(self.basics.iter().filter(|basic| opening.includes(basic)));
            let has_place = kept.openings.len() < MAX_OPENINGS || !basics.is_empty();
            if has_place && kept.size + opening.size() <= MAX_KIB << 10 {
                kept.add(opening);
            } else {
                has_overflowed = true;
                for basic in basics {
                    kept.add(basic.clone());
                }
            }
        }
        let is_truncated = has_overflowed && all.into_iter().any(|opening| !kept.includes(&opening));
        (kept.openings, is_truncated)
    }
}

/// Openings of which none includes another.
#[derive(Default)]
struct Widest {
    openings: Vec<Opening>,
    size: usize,
}

impl Widest {
    fn includes(&self, opening: &Opening) -> bool {
        self.openings.iter().any(|wider| wider.includes(opening))
    }

    fn add(&mut self, opening: Opening) {
        if !self.includes(&opening) {
            let narrower = self.openings.extract_if(.., |narrower| opening.includes(narrower));
            self.size -= narrower.map(|narrower| narrower.size()).sum::<usize>();
            self.size += opening.size();
            self.openings.push(opening);
        }
    }
}

/// What an input came to, in few enough bytes to keep for every namespace.
#[derive(Debug, Clone)]
pub struct SolvedBoundary {
    input: [u8; 32],
    spec: String,
    is_truncated: bool,
}

impl SolvedBoundary {
    pub fn new(input: &BoundaryInput, boundary: &Boundary) -> Self {
        Self {
            input: input.digest(),
            spec: short_digest(&boundary.spec),
            is_truncated: boundary.is_truncated,
        }
    }

    /// Returns whether this shows that `stored` is the solution of `input`.
    pub fn matches(&self, input: &BoundaryInput, stored: &NetworkPolicyEntry) -> bool {
        stored.generated
            && *stored.digest == *self.spec
            && stored.is_truncated == self.is_truncated
            && self.input == input.digest()
    }
}
