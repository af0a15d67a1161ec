//! The checks of what a policy does, beside the others.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use pleach_core::{Labels, names};

use super::{Check, Linter, Written};
use crate::addresses::Addresses;
use crate::containment::{Bounds, Containment, Grant};
use crate::network::{End, Workload};
use crate::policy::{Action, Direction, Kind, Policy, Tier};
use crate::ports::{Ports, Protocol};
use crate::region::{Region, Space};
use crate::selector::Selector;
use crate::verdict::Cause;

const METADATA: [&str; 2] = ["169.254.169.254", "fd00:ec2::254"];
const NODE_LOCAL_DNS: &str = "169.254.20.10";

fn place(direction: Direction, number: usize) -> String {
    format!("spec.{}[{number}]", direction.field())
}

fn is_dns(workload: &Workload) -> bool {
    workload
        .labels
        .get("k8s-app")
        .is_some_and(|app| ["kube-dns", "coredns", "node-local-dns"].contains(&app.as_str()))
        || workload.labels.contains_key("dns.operator.openshift.io/daemonset-dns")
}

impl<'a> Linter<'a> {
    /// Its subjects. If it has none yet, one that it would select.
    fn subjects(&self, policy: &Policy) -> Vec<Cow<'a, Workload>> {
        let network = self.network;
        let real = network
            .workloads_matching(&policy.spec.subject, &policy.namespace)
            .map(|it| &network.workloads[it]);
        let mut subjects: Vec<_> =
            real.filter(|it| it.owner.is_none() && !it.host_network).map(Cow::Borrowed).collect();
        if subjects.is_empty() && policy.kind == Kind::Network {
            let labels =
                Region::of(Space::Subject, &policy.spec.subject.pods).map(|it| it.example(Space::Subject));
            subjects.extend(labels.map(|labels| {
                Cow::Owned(Workload { namespace: policy.namespace.clone(), labels, ..Workload::default() })
            }));
        }
        subjects
    }

    /// A namespace keeps its name and its place in the tree. Its other labels may change.
    fn bounds<'b>(
        &self,
        policy: &'b Policy,
        direction: Direction,
        grants: Vec<Grant<'b>>,
        asked: &[Grant],
    ) -> Bounds<'b> {
        let peers = asked.iter().flat_map(|it| &it.rule.peers);
        let selectors = peers.filter_map(|it| {
            if let crate::policy::Peer::Pods(it) = it { it.namespaces.as_ref() } else { None }
        });
        let named = selectors
            .flat_map(|it| &it.0)
            .filter(|it| it.key == names::NAMESPACE_NAME)
            .flat_map(|it| &it.values)
            .flatten();
        let fact = |name: &String| {
            let mut labels = self.network.namespaces.get(name)?.clone();
            labels.retain(|key, _| names::tree_label_owner(key).is_some());
            Some((name.clone(), labels))
        };
        Bounds {
            namespace: &policy.namespace,
            direction,
            grants,
            facts: named.chain([&policy.namespace]).filter_map(fact).collect(),
        }
    }

    fn neighbours(&self, policy: &Policy) -> &'a [Policy] {
        &self.network.policies[self.network.policies_of(Tier::Namespace, &policy.namespace)]
    }

    /// Of two rules that cover each other, the later is the one to go.
    fn is_redundant(&self, policy: &Policy, direction: Direction, number: usize) -> bool {
        let own: Vec<_> = policy.grants(direction).collect();
        let contains = |grants: Vec<Grant>, grant: Grant| {
            self.bounds(policy, direction, grants, &[grant]).contain([grant]) == Containment::Contained
        };
        // One that matches nothing at all is for the checks of selectors and ports.
        if contains(Vec::new(), own[number]) {
            return false;
        }
        if policy.kind != Kind::Network {
            return contains(own[..number].to_vec(), own[number]);
        }
        let rank = |it: &Policy| (it.inherited_from.is_none(), it.name.clone());
        let others = self.neighbours(policy).iter().flat_map(|other| {
            let each = other.grants(direction).enumerate().map(move |(at, grant)| ((rank(other), at), grant));
            each.filter(|(order, grant)| match order.cmp(&(rank(policy), number)) {
                std::cmp::Ordering::Less => true,
                std::cmp::Ordering::Equal => false,
                std::cmp::Ordering::Greater => !contains(vec![own[number]], *grant),
            })
        });
        contains(others.map(|(_, grant)| grant).collect(), own[number])
    }

    /// Only for the pods that inherited policies isolate: to any other, it can only close things.
    fn widening(&self, policy: &Policy, direction: Direction, grant: Grant) -> Option<String> {
        let inherited =
            self.neighbours(policy).iter().filter(|it| it.inherited_from.is_some() && it.lists(direction));
        let bounds = self.bounds(
            policy,
            direction,
            inherited.clone().flat_map(|it| it.grants(direction)).collect(),
            &[grant],
        );
        inherited.into_iter().find_map(|limit| {
            let subject = Selector([&grant.subject.0[..], &limit.spec.subject.pods.0].concat());
            let source =
                format!("{} from {}", limit.name, limit.inherited_from.as_deref().unwrap_or_default());
            match bounds.contain([Grant { subject: &subject, ..grant }]) {
                Containment::Contained => None,
                Containment::Escapes(example) => {
                    Some(format!("it widens the inherited {source}: it allows a connection {example}"))
                }
                Containment::Undecided => {
                    Some(format!("it is too intricate to show that it stays within the inherited {source}"))
                }
            }
        })
    }

    pub(super) fn effect(&mut self, written: &Written) {
        let (policy, network) = (written.policy, self.network);
        let instances = || written.instances.iter().map(|it| &network.policies[*it]);
        for direction in Direction::BOTH {
            for (number, grant) in policy.grants(direction).enumerate() {
                let at = || (&grant.rule.origin, place(direction, number));
                if instances()
                    .all(|it| number < it.rules(direction).len() && self.is_redundant(it, direction, number))
                {
                    let why = if policy.kind == Kind::Network {
                        "other rules allow all that it does"
                    } else {
                        "earlier rules decide all that it matches"
                    };
                    self.report(
                        policy,
                        Check::RedundantRule,
                        at(),
                        format!("{why}, whatever pods there are; remove it"),
                    );
                }
                if let Some(message) =
                    policy.inherited_from.is_none().then(|| self.widening(policy, direction, grant)).flatten()
                {
                    self.report(policy, Check::WidensInherited, at(), message);
                }
            }
        }
        self.metadata(written);
    }

    fn metadata(&mut self, written: &Written) {
        let (network, http, mut open) = (self.network, Protocol::Tcp.port(80), BTreeMap::new());
        for (address, end) in METADATA.map(|it| (it, network.outside(Addresses::of_one(it)))) {
            for &instance in &written.instances {
                let policy = &network.policies[instance];
                let may_open = |rule: &crate::policy::Rule| {
                    let matches = |peer| network.matches(peer, "", &end, &end.cells[0]) == true.into();
                    rule.action == Action::Allow
                        && rule.ports.numbers.overlaps(&http)
                        && rule.peers.iter().any(matches)
                };
                if !policy.rules(Direction::Egress).iter().any(may_open) {
                    continue;
                }
                for subject in self.subjects(policy) {
                    let from = network.end_in(&subject, &network.namespaces[&subject.namespace]);
                    for reason in network.verdict(Direction::Egress, &from, &end).only(&http).reasons {
                        if let Cause::Rule { policy: by, rule, .. } = reason.cause
                            && by == instance
                            && may_open(&policy.rules(Direction::Egress)[rule])
                        {
                            open.entry(rule)
                                .or_insert((address, &policy.rules(Direction::Egress)[rule].origin));
                        }
                    }
                }
            }
        }
        for (number, (address, origin)) in open {
            let message = format!(
                "pods can reach {address}, where a cloud hands out the node's credentials; leave it out, as with an ipBlock's `except`"
            );
            self.report(
                written.policy,
                Check::OpenMetadata,
                (origin, place(Direction::Egress, number)),
                message,
            );
        }
    }

    /// If the input has no DNS server, the usual one is taken to be there.
    pub(super) fn dns(&mut self, all: &[Written]) {
        let network = self.network;
        let usual = Workload {
            namespace: "kube-system".into(),
            labels: [("k8s-app".into(), "kube-dns".into())].into(),
            ports: [("dns".into(), Protocol::Udp.port(53))].into(),
            ..Workload::default()
        };
        let system = network.namespaces.get(&usual.namespace).cloned();
        let system =
            system.unwrap_or_else(|| Labels::from([(names::NAMESPACE_NAME.into(), usual.namespace.clone())]));
        let known = (0..network.workloads.len())
            .filter(|it| is_dns(&network.workloads[*it]) && network.workloads[*it].owner.is_none());
        let mut servers: Vec<End> = known.map(|it| network.end(it)).collect();
        servers.extend(servers.is_empty().then(|| network.end_in(&usual, &system)));
        servers.push(network.outside(Addresses::of_one(NODE_LOCAL_DNS)));
        let port = |server: &End| -> Ports {
            server.port_names().get("dns").cloned().unwrap_or_else(|| Protocol::Udp.port(53))
        };

        // Each pod is put down to one policy: one that silences the check, or else the broadest.
        let mut order: Vec<_> = all
            .iter()
            .filter(|it| it.policy.kind == Kind::Network && it.policy.lists(Direction::Egress))
            .collect();
        order.sort_by_key(|it| (!it.policy.silences(Check::DnsBlocked), it.policy.spec.subject.pods.0.len()));
        let mut seen = BTreeSet::new();
        for written in order {
            let mut cut_off = Vec::new();
            for subject in written.instances.iter().flat_map(|it| self.subjects(&network.policies[*it])) {
                if !seen.insert((subject.to_string(), subject.labels.clone())) {
                    continue;
                }
                let from = network.end_in(&subject, &network.namespaces[&subject.namespace]);
                let reaches = |to: &End| {
                    network.verdict(Direction::Egress, &from, to).access.possible.overlaps(&port(to))
                };
                if !servers.iter().any(reaches) {
                    cut_off.push(if subject.name.is_empty() {
                        format!("new pods in {}", subject.namespace)
                    } else {
                        subject.to_string()
                    });
                }
            }
            if !cut_off.is_empty() {
                let message = format!(
                    "{} cannot reach DNS; allow UDP and TCP 53 to k8s-app=kube-dns in kube-system",
                    names::abridge(&cut_off, 3)
                );
                self.report(
                    written.policy,
                    Check::DnsBlocked,
                    (&written.policy.origin, "spec.egress".into()),
                    message,
                );
            }
        }
    }
}
