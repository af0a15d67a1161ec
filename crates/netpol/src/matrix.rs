//! Computes the access between every pair of endpoints, one row at a time.
//!
//! Endpoints that no rule distinguishes form a class. A verdict depends only on the subject's class and on
//! which of its peers match the other endpoint. Those matches form a path in a trie, and the verdict is
//! computed once for each node that is reached.

use std::hash::Hash;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Network;
use crate::network::{End, Match};
use crate::policy::{Direction, Peer, Rule};
use crate::ports::{Access, PortNames, Ports, RulePorts};
use crate::verdict::{Cause, Verdict};

pub(crate) type Table<T> = IndexSet<T, FxBuildHasher>;

pub(crate) fn number<T: Hash + Eq>(table: &mut Table<T>, value: T) -> u32 {
    table.insert_full(value).0 as u32
}

const UNKNOWN: u32 = u32::MAX;
/// `CLOSED` and `OPEN` are the indices of no access and full access in [`Matrix::accesses`].
pub const CLOSED: u32 = 0;
const OPEN: u32 = 1;

/// The indices of the two verdicts for a pair, and of the resulting access.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Cell {
    pub egress: u32,
    pub ingress: u32,
    pub access: u32,
}

/// A test that some rule applies to the other endpoint.
#[derive(PartialEq, Eq, Hash)]
enum Question<'a> {
    IsNode,
    /// A peer, with the policy's namespace if the peer is relative to it, and the rule's ports if they depend
    /// on the other endpoint's port names.
    Peer(&'a Peer, &'a str, Option<&'a RulePorts>),
}

/// A question's index and an endpoint's answer: its match in each address cell, and its resolved named ports.
type Answer = (u32, Vec<Match>, Ports);

#[derive(PartialEq, Eq, Hash)]
struct Class<'a> {
    /// The policies that select the class, or `None` outside the cluster.
    policies: Option<Vec<usize>>,
    /// The class's port names, if its ingress rules use named ports.
    port_names: Option<&'a PortNames>,
    answers: Vec<u32>,
}

#[derive(Clone, Copy)]
struct TrieNode {
    verdict: u32,
    access: u32,
    /// Caches the last step taken from this node, because the next step is usually the same.
    last: (u32, u32),
}

impl TrieNode {
    const NEW: Self = Self { verdict: UNKNOWN, access: UNKNOWN, last: (UNKNOWN, UNKNOWN) };
}

#[derive(Default)]
struct Trie {
    nodes: Vec<TrieNode>,
    steps: FxHashMap<(u32, u32), u32>,
}

impl Trie {
    fn advance(&mut self, node: &mut u32, answer: u32) {
        let from = *node as usize;
        if self.nodes[from].last.0 != answer {
            let to = *self.steps.entry((*node, answer)).or_insert_with(|| {
                self.nodes.push(TrieNode::NEW);
                self.nodes.len() as u32 - 1
            });
            self.nodes[from].last = (answer, to);
        }
        *node = self.nodes[from].last.1;
    }
}

pub struct Matrix<'a> {
    pub network: &'a Network,
    pub ends: Vec<End<'a>>,
    pub class_of: Vec<u32>,
    /// Each class, with the index of its first endpoint.
    classes: IndexMap<Class<'a>, usize, FxBuildHasher>,
    /// For each class, the questions that its egress rules ask.
    asks: Vec<Vec<u32>>,
    /// For each question, `askers` lists the classes whose ingress rules ask it, and `answerers` lists the
    /// classes that answer it, with their answers.
    askers: Vec<Vec<u32>>,
    answerers: Vec<Vec<(u32, u32)>>,
    question_of: Vec<u32>,
    /// The first nodes are the ingress root of each class, followed by the egress root of each class.
    trie: Trie,
    pub verdicts: Table<Verdict>,
    pub accesses: Table<Access>,
    both: FxHashMap<(u32, u32), u32>,
    row: (u32, Vec<Cell>),
}

fn rules<'a>(
    network: &'a Network,
    policies: &[usize],
    direction: Direction,
) -> impl Iterator<Item = (&'a str, &'a Rule)> {
    let policies = policies.iter().map(|index| &network.policies[*index]);
    policies
        .flat_map(move |policy| policy.rules(direction).iter().map(|rule| (policy.namespace.as_str(), rule)))
}

fn questions<'a>(
    network: &'a Network,
    policies: &[usize],
    direction: Direction,
) -> impl Iterator<Item = Question<'a>> {
    let of_rule = move |(own, rule): (&'a str, &'a Rule)| {
        let ports = (direction == Direction::Egress && !rule.ports.names.is_empty()).then_some(&rule.ports);
        rule.peers.iter().map(move |peer| {
            let is_local = matches!(peer, Peer::Pods(pods) if pods.namespaces.is_none());
            Question::Peer(peer, if is_local { own } else { "" }, ports)
        })
    };
    rules(network, policies, direction).flat_map(of_rule).chain([Question::IsNode])
}

/// Returns the indices of each endpoint's answers, omitting those that match nothing.
fn answer_all(
    network: &Network,
    ends: &[End],
    questions: &Table<Question>,
    table: &mut Table<Answer>,
) -> Vec<Vec<u32>> {
    let mut in_namespace = FxHashMap::<&str, (&pleach_core::Labels, Vec<usize>)>::default();
    let mut at_address = FxHashMap::<_, Vec<usize>>::default();
    for (position, end) in ends.iter().enumerate() {
        at_address.entry((&end.cells, end.pod.is_some(), end.is_node)).or_default().push(position);
        if let Some((workload, labels)) = end.pod {
            in_namespace.entry(&workload.namespace).or_insert((labels, Vec::new())).1.push(position);
        }
    }
    let mut answers = vec![Vec::new(); ends.len()];
    for (question, asked) in (0..).zip(questions) {
        let mut give = |alike: &[usize], matches: Vec<Match>, ports: Option<&RulePorts>| {
            let mut plain = None;
            for &end in alike.iter().filter(|_| matches.iter().any(|matched| *matched != Match::No)) {
                let mut answer = |ports| number(table, (question, matches.clone(), ports));
                answers[end].push(match ports {
                    Some(ports) => answer(ports.at(ends[end].port_names())),
                    None => *plain.get_or_insert_with(|| answer(Ports::default())),
                });
            }
        };
        match *asked {
            Question::IsNode => give(
                &Vec::from_iter((0..ends.len()).filter(|index| ends[*index].is_node)),
                vec![Match::Yes],
                None,
            ),
            Question::Peer(Peer::Pods(pods), own, ports) => {
                let selected = pods.namespaces.iter().flat_map(|selector| {
                    in_namespace.values().filter(|(labels, _)| selector.matches(labels))
                });
                let members = selected
                    .chain(in_namespace.get(own).filter(|_| pods.namespaces.is_none()))
                    .flat_map(|(_, members)| members);
                let matches = |index: &&usize| {
                    !ends[**index].is_node
                        && ends[**index].pod.is_some_and(|(pod, _)| pods.pods.matches(&pod.labels))
                };
                give(&Vec::from_iter(members.filter(matches).copied()), vec![Match::Yes], ports);
            }
            Question::Peer(peer, own, ports) => {
                for alike in at_address.values() {
                    let end = &ends[alike[0]];
                    give(
                        alike,
                        end.cells.iter().map(|cell| network.matches(peer, own, end, cell)).collect(),
                        ports,
                    );
                }
            }
        }
    }
    answers
}

impl<'a> Matrix<'a> {
    pub fn new(network: &'a Network, ends: Vec<End<'a>>) -> Self {
        let every = Vec::from_iter(0..network.policies.len());
        let mut asked = Table::default();
        let mut answers = Table::default();
        asked.extend(Direction::BOTH.into_iter().flat_map(|direction| questions(network, &every, direction)));
        let mut classes = IndexMap::default();
        let mut class_of = Vec::new();
        for (position, answers) in answer_all(network, &ends, &asked, &mut answers).into_iter().enumerate() {
            let pod = ends[position].pod;
            let policies = network.selecting(&ends[position]);
            let named =
                rules(network, &policies, Direction::Ingress).any(|(_, rule)| !rule.ports.names.is_empty());
            let port_names = pod.filter(|_| named).map(|(workload, _)| &workload.ports);
            let entry = classes.entry(Class { policies: pod.map(|_| policies), port_names, answers });
            class_of.push(entry.index() as u32);
            entry.or_insert(position);
        }

        let question_of: Vec<_> = answers.iter().map(|(question, ..)| *question).collect();
        let mut asks = Vec::new();
        let mut askers = vec![Vec::new(); asked.len()];
        let mut answerers = vec![Vec::new(); asked.len()];
        for (class, Class { policies, answers, .. }) in (0..).zip(classes.keys()) {
            let [ingress, egress] = Direction::BOTH.map(|direction| {
                let all = policies.iter().flat_map(|policies| questions(network, policies, direction));
                Table::from_iter(all.map(|question| number(&mut asked, question)))
            });
            asks.push(egress.into_iter().collect());
            for question in ingress {
                askers[question as usize].push(class);
            }
            for &answer in answers {
                answerers[question_of[answer as usize] as usize].push((class, answer));
            }
        }
        let trie = Trie { nodes: vec![TrieNode::NEW; 2 * classes.len()], ..Trie::default() };
        let accesses = Table::from_iter([Access::default(), Access::all()]);
        let row = (UNKNOWN, Vec::new());
        Self {
            network,
            ends,
            class_of,
            classes,
            asks,
            askers,
            answerers,
            question_of,
            trie,
            verdicts: Table::default(),
            accesses,
            both: FxHashMap::default(),
            row,
        }
    }

    pub fn classes(&self) -> usize {
        self.classes.len()
    }

    fn settle(&mut self, node: u32, direction: Direction, subject: usize, peer: usize) -> TrieNode {
        if self.trie.nodes[node as usize].verdict == UNKNOWN {
            let classes = self.classes.keys();
            let policies = classes[subject].policies.as_deref().unwrap_or_default();
            let [subject, peer] = [subject, peer].map(|class| &self.ends[self.classes[class]]);
            let verdict = self.network.verdict_under(policies, direction, subject, peer);
            let settled = &mut self.trie.nodes[node as usize];
            settled.access = number(&mut self.accesses, verdict.access.clone());
            settled.verdict = number(&mut self.verdicts, verdict);
        }
        self.trie.nodes[node as usize]
    }

    fn and(&mut self, a: u32, b: u32) -> u32 {
        match (a.min(b), a.max(b)) {
            (CLOSED, _) => CLOSED,
            (OPEN, other) => other,
            pair => *self.both.entry(pair).or_insert_with(|| {
                let access = self.accesses[a as usize].and(&self.accesses[b as usize]);
                number(&mut self.accesses, access)
            }),
        }
    }

    /// Computes the row of the class `from`, which [`Matrix::row`] then returns.
    pub fn load(&mut self, from: u32) {
        if self.row.0 == from {
            return;
        }
        let count = self.classes.len() as u32;
        let source = from as usize;
        let mut ingress = Vec::from_iter(0..count);
        let mut egress = vec![count + from; count as usize];
        for &answer in &self.classes.keys()[source].answers {
            for &class in &self.askers[self.question_of[answer as usize] as usize] {
                self.trie.advance(&mut ingress[class as usize], answer);
            }
        }
        for &(class, answer) in
            self.asks[source].iter().flat_map(|question| &self.answerers[*question as usize])
        {
            self.trie.advance(&mut egress[class as usize], answer);
        }
        let mut cells = std::mem::take(&mut self.row.1);
        cells.clear();
        for (to, (egress, ingress)) in egress.into_iter().zip(ingress).enumerate() {
            let out = self.settle(egress, Direction::Egress, source, to);
            let into = self.settle(ingress, Direction::Ingress, to, source);
            cells.push(Cell {
                egress: out.verdict,
                ingress: into.verdict,
                access: self.and(out.access, into.access),
            });
        }
        self.row = (from, cells);
    }

    /// Returns the loaded row, indexed by destination class. A class paired with itself means two distinct
    /// pods.
    pub fn row(&self) -> &[Cell] {
        &self.row.1
    }

    /// Returns the cell for a pod's connection to itself.
    pub fn itself(&mut self) -> Cell {
        let verdict = number(&mut self.verdicts, Verdict::open(Cause::Itself));
        Cell { egress: verdict, ingress: verdict, access: OPEN }
    }
}
