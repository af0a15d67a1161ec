//! The one NetworkPolicy that enforces a namespace's boundary.
//!
//! NetworkPolicies are additive, so one for each level would allow the union of the levels. This module
//! collects what each level allows, and `intersection` works out what they have in common.

use serde_json::Value;

use super::errors::FieldErrors;
use super::intersection::{Allowances, BoundaryInput};
use super::peers::{Opening, Peer};
use super::spec::{Internet, Isolate, Network, Widening};
use super::{AppliedPolicy, PolicyChain};
use crate::names;
use crate::net::addresses::Cidr;
use crate::net::ports::{Protocol, RulePorts};
use crate::net::selector::{Selector, Term};
use crate::settings::Settings;

const PRIVATE: [&str; 5] = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"];
/// The other ranges that hold no public host: link-local, the metadata addresses of Azure and Oracle,
/// loopback, benchmarking, multicast, the reserved ranges, and the two tunnels that embed an IPv4 address.
const NOT_PUBLIC: [&str; 9] = [
    "169.254.0.0/16",
    "168.63.129.16/32",
    "192.0.0.0/24",
    "127.0.0.0/8",
    "198.18.0.0/15",
    "224.0.0.0/3",
    "0.0.0.0/8",
    "2001::/32",
    "2002::/16",
];
/// The namespace, label and port of the cluster's DNS servers.
pub const DNS_SERVERS: [(&str, (&str, &str), u16); 2] = [
    ("kube-system", ("k8s-app", "kube-dns"), 53),
    ("openshift-dns", ("dns.operator.openshift.io/daemonset-dns", "default"), 5353),
];

fn cidrs<'a>(texts: &'a [&str]) -> impl Iterator<Item = Cidr> + Clone + use<'a> {
    texts.iter().filter_map(|text| Cidr::parse(text))
}

fn on_all_ports(peer: Peer) -> Opening {
    Opening { peer, ports: RulePorts::all() }
}

fn pods_in(namespaces: Selector) -> Opening {
    on_all_ports(Peer::Pods { namespaces, pods: Selector::default() })
}

fn subtree_of(top: &str) -> Opening {
    pods_in(Selector(vec![Term { key: names::tree_label(top), values: None, negated: false }]))
}

fn dns(settings: &Settings) -> impl Iterator<Item = Opening> {
    let on = |peer, port| Opening {
        peer,
        ports: RulePorts {
            numbers: &Protocol::Tcp.port(port) | &Protocol::Udp.port(port),
            ..RulePorts::default()
        },
    };
    let servers = DNS_SERVERS.map(|(namespace, (key, value), port)| {
        on(
            Peer::Pods {
                namespaces: Selector::of_namespace(namespace),
                pods: Selector(vec![Term::equals(key, value)]),
            },
            port,
        )
    });
    let addresses = settings.dns_addresses.iter().filter(|address| settings.has_family_of(address));
    servers.into_iter().chain(addresses.map(move |address| on(Peer::Block(*address, Vec::new()), 53)))
}

/// Leaves out, and so closes, the ranges of a family that the network plugin cannot take.
fn in_known_families(settings: &Settings, mut open: Vec<Opening>) -> Vec<Opening> {
    open.retain(|opening| !matches!(&opening.peer, Peer::Block(range, _) if !settings.has_family_of(range)));
    open
}

/// The extent of the namespace's own side of a boundary. A greater value lies within a lesser one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Side {
    /// The subtree of the ancestor at this depth below the root.
    Subtree(usize),
    Alone,
}

impl PolicyChain<'_> {
    fn side(&self, policy: &AppliedPolicy) -> Option<Side> {
        Some(match (policy.spec.network.isolate?, self.chain.len() - 1 - policy.top) {
            (Isolate::Subtree, depth) => Side::Subtree(depth),
            (Isolate::EachChild, depth) if policy.top > 0 => Side::Subtree(depth + 1),
            _ => Side::Alone,
        })
    }

    fn inside(&self, side: Side) -> Opening {
        match side {
            Side::Subtree(depth) => subtree_of(&self.chain[self.chain.len() - 1 - depth]),
            Side::Alone => pods_in(Selector::of_namespace(&self.chain[0])),
        }
    }

    /// Returns what one policy allows outside the namespace's own side. `None` means everything.
    fn allowed_outside(&self, network: &Network, ingress: bool) -> Option<Vec<Opening>> {
        let rules = if ingress { network.isolate.map(|_| &network.allow_from)? } else { &network.allow_to };
        let mut open: Vec<_> = rules
            .iter()
            .flat_map(|rule| rule.parse("", ingress, &self.chain[0], &mut FieldErrors::default()))
            .collect();
        if !ingress {
            open.extend(self.basic_egress(network));
        }
        Some(in_known_families(self.settings, open))
    }

    /// Returns what a policy leaves open without listing it.
    fn basic_egress(&self, network: &Network) -> Vec<Opening> {
        let mut open = Vec::from_iter(dns(self.settings));
        let inner = cidrs(&PRIVATE).chain(self.settings.cluster_cidrs.iter().copied());
        if network.internet == Internet::Allow {
            let public = cidrs(&["0.0.0.0/0", "2000::/3"])
                .filter_map(|all| Peer::block(all, inner.clone().chain(cidrs(&NOT_PUBLIC))));
            open.extend(public.map(on_all_ports));
        } else if network.isolate.is_none() {
            let metadata = cidrs(&["100.100.100.200/32", "fd00:ec2::254/128"]);
            open.extend(
                inner
                    .filter_map(|range| Peer::block(range, metadata.clone()))
                    .map(on_all_ports)
                    .chain([pods_in(Selector::default())]),
            );
        }
        in_known_families(self.settings, open)
    }

    fn input_of(&self, policies: &[&AppliedPolicy], implied: Vec<Opening>) -> Option<BoundaryInput> {
        let [ingress, egress] = [true, false].map(|ingress| {
            Vec::from_iter(policies.iter().filter_map(|policy| {
                let mut open = self.allowed_outside(&policy.spec.network, ingress)?;
                open.extend(self.side(policy).map(|side| self.inside(side)));
                Some(open)
            }))
        });
        let narrowest =
            policies.iter().filter_map(|policy| self.side(policy)).max().map(|side| self.inside(side));
        let basics = policies.iter().flat_map(|policy| self.basic_egress(&policy.spec.network)).collect();
        (!policies.is_empty()).then(|| Allowances { ingress, egress, narrowest, basics, implied }.into())
    }

    /// Returns what the generated NetworkPolicy is worked out from, if there is a boundary.
    pub fn boundary_input(&self) -> Option<BoundaryInput> {
        let policies = self.applied.iter().filter(|policy| policy.spec.network.has_boundary());
        self.input_of(&Vec::from_iter(policies), Vec::new())
    }

    /// Returns the spec of the generated NetworkPolicy, if there is a boundary.
    pub fn boundary(&self) -> Option<Value> {
        self.boundary_input().map(|input| input.solve().spec)
    }

    /// Returns the strictest boundary. It is for a namespace whose policies cannot be determined, and which
    /// has lost its boundary or never had one.
    pub fn tightest_boundary(&self) -> BoundaryInput {
        let own = self.inside(Side::Alone);
        let egress = [own.clone()].into_iter().chain(dns(self.settings)).collect();
        Allowances { ingress: vec![vec![own]], egress: vec![egress], ..Allowances::default() }.into()
    }

    /// Returns the `widening` setting that guards a policy's boundary: its own, or that of a lower policy if
    /// that is stricter.
    pub(super) fn guard_of(&self, position: usize) -> Option<Widening> {
        let own = &self.applied[position].spec.network;
        let asked = self.applied[position..].iter().filter_map(|policy| policy.spec.network.widening);
        asked.chain([own.widening.unwrap_or(Widening::Deny)]).max().filter(|_| own.has_boundary())
    }

    /// Returns a boundary that allows everything that users' NetworkPolicies may allow, under the
    /// policies whose `widening` is at least as strict as `least`.
    ///
    /// The namespace's ancestors on its side of the boundary, and their subtrees, stay inside as long as the
    /// boundary is unchanged. Any other namespace could move out, so it is not included.
    pub fn limits(&self, least: Widening) -> Option<BoundaryInput> {
        let guarded = self.applied.iter().enumerate().filter(|(at, _)| self.guard_of(*at) >= Some(least));
        let policies: Vec<_> = guarded.map(|(_, policy)| policy).collect();
        let within = match policies.iter().filter_map(|policy| self.side(policy)).max() {
            Some(Side::Subtree(depth)) => &self.chain[..self.chain.len() - depth],
            _ => &[],
        };
        let implied =
            within.iter().flat_map(|name| [subtree_of(name), pods_in(Selector::of_namespace(name))]);
        self.input_of(&policies, implied.collect())
    }
}
