//! The one NetworkPolicy that enforces a namespace's boundary.
//!
//! NetworkPolicies are additive, so one for each level would allow the union of the levels. This module
//! computes their intersection instead.

use std::cell::LazyCell;

use serde_json::{Value, json};

use super::errors::FieldErrors;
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
/// The most peers in one direction, because intersecting policies can multiply their peers. Any further peers
/// stay closed, and the policies' status reports that.
pub const MAX_OPENINGS: usize = 512;

/// A generated NetworkPolicy.
pub struct Boundary {
    pub spec: Value,
    /// Whether the spec leaves out some peers that its policies allow.
    pub is_truncated: bool,
}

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
    servers
        .into_iter()
        .chain(settings.dns_addresses.iter().map(move |address| on(Peer::Block(*address, Vec::new()), 53)))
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
        Some(open)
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
        open
    }

    /// Returns what all the policies allow in one direction, and whether any peers had to be left out.
    fn openings(&self, policies: &[&AppliedPolicy], ingress: bool) -> Option<(Vec<Opening>, bool)> {
        // Every policy's own side contains the narrowest one, so that side is always allowed.
        let narrowest =
            policies.iter().filter_map(|policy| self.side(policy)).max().map(|side| self.inside(side));
        let per_policy = policies.iter().filter_map(|policy| {
            let mut open = self.allowed_outside(&policy.spec.network, ingress)?;
            if let Some(side) = self.side(policy) {
                open.push(self.inside(side));
            }
            Some(open)
        });
        let basics = LazyCell::new(|| {
            Vec::from_iter(policies.iter().flat_map(|policy| self.basic_egress(&policy.spec.network)))
        });
        let mut is_truncated = false;
        let mut simplify = |all: Vec<Opening>| {
            let mut kept = Vec::from_iter(narrowest.clone());
            let mut left_out = Vec::new();
            for opening in all {
                // DNS and the internet are exempt from the limit.
                if kept.len() >= MAX_OPENINGS && !basics.iter().any(|basic| opening.includes(basic)) {
                    left_out.push(opening);
                } else if !kept.iter().any(|wider| wider.includes(&opening)) {
                    kept.retain(|narrower| !opening.includes(narrower));
                    kept.push(opening);
                }
            }
            is_truncated |= left_out.iter().any(|opening| !kept.iter().any(|wider| wider.includes(opening)));
            kept
        };
        let intersection = per_policy.reduce(|above, own| {
            simplify(above.iter().flat_map(|a| own.iter().filter_map(|b| a.and(b))).collect())
        })?;
        Some((simplify(intersection), is_truncated))
    }

    fn boundary_of(&self, policies: &[&AppliedPolicy], implied: &[Opening]) -> Option<Boundary> {
        let mut boundary = Boundary { spec: json!({"podSelector": {}}), is_truncated: false };
        let mut types = Vec::new();
        for (ingress, [name, rules, peers]) in
            [(true, ["Ingress", "ingress", "from"]), (false, ["Egress", "egress", "to"])]
        {
            if let Some((openings, is_truncated)) = self.openings(policies, ingress) {
                types.push(name);
                boundary.spec[rules] =
                    openings.iter().chain(implied).map(|opening| opening.to_rule(peers)).collect();
                boundary.is_truncated |= is_truncated;
            }
        }
        boundary.spec["policyTypes"] = json!(types);
        (!types.is_empty()).then_some(boundary)
    }

    pub fn generated_boundary(&self) -> Option<Boundary> {
        self.boundary_of(
            &Vec::from_iter(self.applied.iter().filter(|policy| policy.spec.network.has_boundary())),
            &[],
        )
    }

    /// Returns the spec of the generated NetworkPolicy, if there is a boundary.
    pub fn boundary(&self) -> Option<Value> {
        self.generated_boundary().map(|boundary| boundary.spec)
    }

    /// Returns the strictest boundary. It is for a namespace whose policies cannot be determined, and which
    /// has lost its boundary or never had one.
    pub fn tightest_boundary(&self) -> Value {
        let own = self.inside(Side::Alone);
        let egress = [own.clone()].into_iter().chain(dns(self.settings)).map(|opening| opening.to_rule("to"));
        json!({
            "podSelector": {},
            "policyTypes": ["Ingress", "Egress"],
            "ingress": [own.to_rule("from")],
            "egress": Vec::from_iter(egress),
        })
    }

    /// Returns the `widening` setting that guards a policy's boundary: its own, or that of a lower policy if
    /// that is stricter.
    pub(super) fn guard_of(&self, position: usize) -> Option<Widening> {
        let own = &self.applied[position].spec.network;
        let asked = self.applied[position..].iter().filter_map(|policy| policy.spec.network.widening);
        asked.chain([own.widening.unwrap_or(Widening::Deny)]).max().filter(|_| own.has_boundary())
    }

    /// Returns a NetworkPolicy spec that allows everything that users' NetworkPolicies may allow, under the
    /// boundaries whose `widening` is at least as strict as `least`.
    ///
    /// The namespace's ancestors on its side of the boundary, and their subtrees, stay inside as long as the
    /// boundary is unchanged. Any other namespace could move out, so it is not included.
    pub fn limits(&self, least: Widening) -> Option<Value> {
        let guarded = self.applied.iter().enumerate().filter(|(at, _)| self.guard_of(*at) >= Some(least));
        let policies: Vec<_> = guarded.map(|(_, policy)| policy).collect();
        let within = match policies.iter().filter_map(|policy| self.side(policy)).max() {
            Some(Side::Subtree(depth)) => &self.chain[..self.chain.len() - depth],
            _ => &[],
        };
        let implied =
            within.iter().flat_map(|name| [subtree_of(name), pods_in(Selector::of_namespace(name))]);
        self.boundary_of(&policies, &Vec::from_iter(implied)).map(|boundary| boundary.spec)
    }
}
