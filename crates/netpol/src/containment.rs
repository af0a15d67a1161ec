//! Checks whether one set of rules allows anything that another does not, over all the pods and namespaces
//! that could ever exist.
//!
//! Pods and addresses are treated separately: an `ipBlock` can be contained in another `ipBlock` or in a rule
//! for any peer, but never in a selector. A named port may be any port of its protocol. A result of
//! "contained" therefore holds under every network plugin.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use pleach_core::{Labels, names};

use crate::addresses::{Addresses, address_at};
use crate::policy::{Direction, Peer, Pods, Policy, Rule};
use crate::ports::{Ports, Protocol};
use crate::region::{Region, Space};
use crate::selector::{Selector, Term};

/// The problem is NP-hard, so the search gives up after comparing this many regions.
const MAX_STEPS: usize = 2_000_000;

/// A rule of a namespaced policy, with the selector of the pods that it applies to.
#[derive(Clone, Copy)]
pub struct Grant<'a> {
    pub subject: &'a Selector,
    pub rule: &'a Rule,
}

impl Policy {
    pub fn grants(&self, direction: Direction) -> impl Iterator<Item = Grant<'_>> {
        self.rules(direction).iter().map(|rule| Grant { subject: &self.spec.subject.pods, rule })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Other {
    Pod { namespace: Labels, labels: Labels },
    Address(IpAddr),
}

/// A connection that the rules allow and the bounds do not.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Example {
    pub direction: Direction,
    pub subject: Labels,
    pub other: Other,
    pub protocol: Protocol,
    pub port: u16,
    /// The name that the destination must give the port, if the rule uses a named port.
    pub port_name: Option<String>,
}

impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let with = |labels: &Labels| {
            let shown = labels.iter().filter(|(key, _)| *key != names::NAMESPACE_NAME);
            let pairs = Vec::from_iter(shown.map(|(key, value)| format!("{key}={value}"))).join(",");
            if pairs.is_empty() { pairs } else { format!(" with {pairs}") }
        };
        let other = match &self.other {
            Other::Address(address) => address.to_string(),
            Other::Pod { namespace, labels } => {
                let name = namespace.get(names::NAMESPACE_NAME).map_or("", String::as_str);
                format!("a pod{} in a namespace {name:?}{}", with(labels), with(namespace))
            }
        };
        let here = format!("a pod{} here", with(&self.subject));
        let (from, to) = self.direction.pick((&other, &here), (&here, &other));
        write!(f, "from {from} to {to} on {} {}", self.protocol.as_str(), self.port)?;
        if let Some(name) = &self.port_name {
            write!(f, ", if it names that port {name:?}")?;
        }
        Ok(())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Containment {
    Contained,
    Escapes(Box<Example>),
    /// The search gave up. Admission must treat this as an escape.
    Undecided,
}

/// The connections that rules must stay within: all that `grants` allow, in one direction of one namespace.
pub struct Bounds<'a> {
    pub namespace: &'a str,
    pub direction: Direction,
    pub grants: Vec<Grant<'a>>,
    /// The labels that each named namespace is guaranteed to have. Any other label may be added or removed.
    pub facts: BTreeMap<String, Labels>,
}

/// The connections between some pods and some peers on some ports.
#[derive(Clone)]
struct Block {
    region: Region,
    /// The peers' addresses, or `None` if the peers are pods.
    addresses: Option<Addresses>,
    ports: Ports,
}

impl Block {
    fn overlaps(&self, other: &Self) -> bool {
        let places = match (&self.addresses, &other.addresses) {
            (Some(ours), Some(theirs)) => ours.overlaps(theirs),
            (ours, theirs) => ours == theirs,
        };
        places && self.ports.overlaps(&other.ports) && self.region.overlaps(&other.region)
    }

    /// Estimates the number of pieces that remain after subtracting an overlapping block.
    fn exits(&self, other: &Self) -> usize {
        let by_address =
            self.addresses.iter().zip(&other.addresses).any(|(ours, theirs)| !theirs.covers(ours));
        let by_labels =
            if self.region.is_within(&other.region) { 0 } else { self.region.without(&other.region).len() };
        usize::from(by_address) + by_labels
    }

    fn without(&self, other: &Self) -> Vec<Self> {
        let mut parts = vec![Self { ports: &self.ports - &other.ports, ..self.clone() }];
        let mut rest = Self { ports: &self.ports & &other.ports, ..self.clone() };
        if let (Some(ours), Some(theirs)) = (&self.addresses, &other.addresses) {
            parts.push(Self { addresses: Some(ours - theirs), ..rest.clone() });
            rest.addresses = Some(ours & theirs);
        }
        parts.extend(
            self.region.without(&other.region).into_iter().map(|region| Self { region, ..rest.clone() }),
        );
        parts.retain(|part| {
            !part.ports.is_empty() && !part.addresses.as_ref().is_some_and(Addresses::is_empty)
        });
        parts
    }
}

impl Bounds<'_> {
    /// Returns the blocks that a grant allows. Node and domain peers yield none, as their addresses are
    /// unknown.
    fn blocks(&self, Grant { subject, rule }: Grant, ports: &Ports, any_is_pods: bool) -> Vec<Block> {
        let Some(subject) = Region::of(Space::Subject, subject) else { return Vec::new() };
        let of_pods = |pods: &Pods| {
            let region = subject.and(&Region::of_peers(pods, self.namespace)?)?;
            Some(Block { region, addresses: None, ports: ports.clone() })
        };
        let of_addresses = |addresses: &Addresses| {
            let block =
                Block { region: subject.clone(), addresses: Some(addresses.clone()), ports: ports.clone() };
            (!addresses.is_empty()).then_some(block)
        };
        let each = |peer: &Peer| match peer {
            Peer::Any => {
                [of_pods(&Pods::anywhere()), of_addresses(&Addresses::every()).filter(|_| !any_is_pods)]
            }
            Peer::Pods(pods) => [of_pods(pods), None],
            other => [None, other.addresses().and_then(of_addresses)],
        };
        rule.peers.iter().flat_map(each).flatten().filter(|_| !ports.is_empty()).collect()
    }

    /// Returns the blocks that cannot exist, because their namespace lacks a label that it is guaranteed to
    /// have.
    fn impossible(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        for (name, labels) in &self.facts {
            let lacking = |(key, value): (&String, &String)| {
                let terms = vec![
                    Term::equals(names::NAMESPACE_NAME, name),
                    Term { negated: true, ..Term::equals(key, value) },
                ];
                Some(Block {
                    region: Region::of(Space::Namespace, &Selector(terms))?,
                    addresses: None,
                    ports: Ports::all(),
                })
            };
            blocks.extend(labels.iter().filter_map(lacking));
        }
        blocks
    }

    /// Finds a part of `start` that none of `covers` overlaps, or returns `None` if `steps` runs out. It
    /// first subtracts the cover that leaves the fewest pieces, to keep the search small.
    fn escape(start: Block, covers: &[Block], steps: &mut usize) -> Option<Option<Block>> {
        let mut waiting = vec![start];
        while let Some(block) = waiting.pop() {
            *steps = steps.checked_sub(covers.len() + 1)?;
            let mut hardest: Option<(usize, &Block)> = None;
            for cover in covers.iter().filter(|cover| block.overlaps(cover)) {
                let exits = block.exits(cover);
                *steps = steps.checked_sub(8 * exits)?;
                hardest = hardest.filter(|(least, _)| *least <= exits).or(Some((exits, cover)));
                if exits == 0 {
                    break;
                }
            }
            match hardest {
                Some((_, cover)) => waiting.extend(block.without(cover)),
                None => return Some(Some(block)),
            }
        }
        Some(None)
    }

    fn example(&self, block: &Block, port_name: Option<&String>) -> Option<Example> {
        let mut spans: Vec<_> = block.ports.spans().collect();
        spans.sort_by_key(|(protocol, ..)| *protocol != Protocol::Tcp);
        let &(protocol, first, last) = spans.first()?;
        let other = match &block.addresses {
            // Prefer an address that looks like an ordinary host, to make the example easy to read.
            Some(all) => {
                Other::Address(address_at((all & &Addresses::of_one("203.0.113.1")).first().or(all.first())?))
            }
            None => Other::Pod {
                namespace: block.region.example(Space::Namespace),
                labels: block.region.example(Space::Peer),
            },
        };
        let subject = block.region.example(Space::Subject);
        let port = 80.clamp(first, last);
        Some(Example {
            direction: self.direction,
            subject,
            other,
            protocol,
            port,
            port_name: port_name.cloned(),
        })
    }

    /// Checks whether everything that `grants` allow is within the bounds.
    pub fn contain<'g>(&self, grants: impl IntoIterator<Item = Grant<'g>>) -> Containment {
        let numbered =
            self.grants.iter().flat_map(|grant| self.blocks(*grant, &grant.rule.ports.numbers, false));
        let mut covers = Vec::from_iter(numbered.chain(self.impossible()));
        let mut steps = MAX_STEPS;
        let always = covers.len();
        for grant in grants {
            if grant.rule.peers.iter().any(|peer| matches!(peer, Peer::Nodes(_) | Peer::Domains(_))) {
                return Containment::Undecided;
            }
            let named = grant.rule.ports.names.iter().map(|(name, ports)| (Some(name), ports));
            for (name, ports) in [(None, &grant.rule.ports.numbers)].into_iter().chain(named) {
                covers.truncate(always);
                for bound in &self.grants {
                    let same_name = name.and_then(|name| bound.rule.ports.names.get(name));
                    covers.extend(same_name.into_iter().flat_map(|ports| self.blocks(*bound, ports, false)));
                }
                // Only pods have named ports, but an ipBlock may match a pod.
                for block in self.blocks(grant, ports, name.is_some() && self.direction == Direction::Egress)
                {
                    let Some(region) = block.region.and(&Region::named()) else { continue };
                    match Self::escape(Block { region, ..block }, &covers, &mut steps) {
                        Some(None) => {}
                        found => {
                            let example = found.flatten().and_then(|block| self.example(&block, name));
                            return example.map_or(Containment::Undecided, |example| {
                                Containment::Escapes(example.into())
                            });
                        }
                    }
                }
            }
        }
        Containment::Contained
    }
}
