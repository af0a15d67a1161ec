//! Checks that pods with isolated egress can still reach DNS.

use std::collections::BTreeSet;

use pleach_core::tenancy::DNS_SERVERS;
use pleach_core::{Labels, names};

use super::{Check, Linter, PolicyFamily};
use crate::addresses::{Addresses, Cidr};
use crate::network::{End, Workload};
use crate::policy::{Direction, Kind};
use crate::ports::Protocol;
use crate::verdict::Cause;

const NODE_LOCAL: &str = "169.254.20.10";
fn is_server(workload: &Workload) -> bool {
    workload.labels.get("k8s-app").is_some_and(|app| ["kube-dns", "coredns"].contains(&app.as_str()))
        || workload.labels.contains_key(DNS_SERVERS[1].1.0)
}

impl Linter<'_> {
    /// Returns whether a rule explicitly allows the node-local DNS cache. A wide range that merely contains
    /// its address does not count, because it is no evidence that the cache exists.
    fn names_node_local_cache(&self, from: &End) -> bool {
        let network = self.network;
        let link_local = Addresses::of_cidrs(Cidr::parse("169.254.0.0/16"));
        let cache = network.outside(Addresses::of_one(NODE_LOCAL));
        let verdict = network.verdict(Direction::Egress, from, &cache).only(&Protocol::Udp.port(53));
        let is_narrow = |cause: &Cause| {
            let Cause::Rule { policy, rule, .. } = *cause else { return false };
            let mut ranges = network.policies[policy].rules(Direction::Egress)[rule]
                .peers
                .iter()
                .filter_map(|peer| peer.addresses());
            ranges.any(|range| range.overlaps(&cache.addresses()) && link_local.covers(range))
        };
        !verdict.access.sure.is_empty() && verdict.reasons.iter().any(|reason| is_narrow(&reason.cause))
    }

    pub(super) fn dns(&mut self, all: &[PolicyFamily]) {
        let network = self.network;
        let usual = DNS_SERVERS.map(|(namespace, (key, value), port)| {
            let named = || Labels::from([(names::NAMESPACE_NAME.into(), namespace.into())]);
            let labels = [(key.into(), value.into())].into();
            let ports = [("dns".into(), Protocol::Udp.port(port))].into();
            let server = Workload { namespace: namespace.into(), labels, ports, ..Workload::default() };
            (server, network.namespaces.get(namespace).cloned().unwrap_or_else(named))
        });
        let known = network.workloads.iter().enumerate().filter(|(_, workload)| {
            is_server(workload) && workload.owner.is_none() && !workload.host_network
        });
        let mut servers: Vec<End> = known.map(|(at, _)| network.end(at)).collect();
        if servers.is_empty() {
            servers.extend(usual.iter().map(|(server, namespace)| network.end_in(server, namespace)));
        }

        // Each pod is attributed to one policy: one that silences the check, or else the broadest.
        let mut order: Vec<_> = all
            .iter()
            .filter(|family| family.policy.kind == Kind::Network && family.policy.lists(Direction::Egress))
            .collect();
        order.sort_by_key(|family| {
            (!family.policy.silences(Check::DnsBlocked), family.policy.spec.subject.pods.0.len())
        });
        let mut seen = BTreeSet::new();
        for family in order {
            let mut cut_off = Vec::new();
            for subject in family.instances.iter().flat_map(|index| self.subjects(&network.policies[*index]))
            {
                let from = network.end_in(&subject, &network.namespaces[&subject.namespace]);
                let reaches = |to: &End| {
                    let port = to.port_names().get("dns").cloned().unwrap_or_else(|| Protocol::Udp.port(53));
                    network.verdict(Direction::Egress, &from, to).access.possible.overlaps(&port)
                };
                let is_new = seen.insert((subject.to_string(), subject.labels.clone()));
                if is_new && !servers.iter().any(reaches) && !self.names_node_local_cache(&from) {
                    cut_off.push(if subject.name.is_empty() {
                        format!("new pods in {}", subject.namespace)
                    } else {
                        subject.to_string()
                    });
                }
            }
            if !cut_off.is_empty() {
                let remedy = "allow UDP and TCP 53 to k8s-app=kube-dns in kube-system";
                let message = format!("{} cannot reach DNS; {remedy}", names::abridge(&cut_off, 3));
                self.report(
                    family.policy,
                    Check::DnsBlocked,
                    (&family.policy.origin, "spec.egress".into()),
                    message,
                );
            }
        }
    }
}
