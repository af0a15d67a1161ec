//! Checks how a policy is written, and whether its selectors and port names match anything.

use std::collections::BTreeSet;

use super::{Check, Linter, PolicyFamily, SILENCE};
use crate::near;
use crate::policy::{Direction, Kind, Peer, Pods, Rule};

impl Linter<'_> {
    /// Returns the workloads that `pods` selects in any instance of the policy.
    fn selected<'a>(&'a self, family: &'a PolicyFamily, pods: &'a Pods) -> impl Iterator<Item = usize> {
        let instances =
            &family.instances[..if pods.namespaces.is_some() { 1 } else { family.instances.len() }];
        instances
            .iter()
            .flat_map(|index| self.network.workloads_matching(pods, &self.network.policies[*index].namespace))
    }

    /// Describes a selector that matches nothing. An empty pod selector is not reported, because it is meant
    /// for future pods too and an existing namespace may be empty.
    fn unmatched(&self, family: &PolicyFamily, pods: &Pods) -> Option<String> {
        // Manifests rarely include the cluster's system namespaces, so their absence is not a mistake.
        let is_absent_system = |name: &&str| {
            let labels = [(pleach_core::names::NAMESPACE_NAME.into(), name.to_string())].into();
            self.network.workloads_in(name).is_empty()
                && pods
                    .namespaces
                    .as_ref()
                    .is_some_and(|selector| selector.matches(&labels) && !selector.matches(&[].into()))
        };
        if ["kube-system", "openshift-dns"].iter().any(is_absent_system) {
            return None;
        }
        let has_namespace = |selector: &crate::selector::Selector| {
            selector.is_empty() || self.network.namespaces.values().any(|labels| selector.matches(labels))
        };
        if let Some(namespaces) = pods.namespaces.as_ref().filter(|selector| !has_namespace(selector)) {
            return Some(format!(
                "no namespace has {namespaces}; check the labels, or add the Namespace to the input"
            ));
        }
        let is_idle = !pods.pods.is_empty() && self.selected(family, pods).next().is_none();
        is_idle.then(|| format!("there are no {}; check the labels", pods.describe(&family.policy.namespace)))
    }

    fn unmatched_ports(&self, family: &PolicyFamily, direction: Direction, rule: &Rule) -> Vec<String> {
        let anywhere = Pods::anywhere();
        let destinations: Vec<_> = match direction {
            Direction::Ingress => vec![&family.policy.spec.subject],
            Direction::Egress => Vec::from_iter(rule.peers.iter().filter_map(|peer| match peer {
                Peer::Any => Some(&anywhere),
                Peer::Pods(pods) => Some(pods),
                _ => None,
            })),
        };
        let tables = || {
            destinations
                .iter()
                .flat_map(|pods| self.selected(family, pods))
                .map(|index| &self.network.workloads[index].ports)
        };
        let missing = |(name, possible): (&String, _)| {
            if destinations.is_empty() {
                return Some(format!(
                    "an outside address has no port named {name:?}, and plugins differ on pods' addresses; \
                     give its number"
                ));
            }
            let is_absent = tables().next().is_some()
                && !tables().any(|table| table.get(name).is_some_and(|ports| ports.overlaps(possible)));
            is_absent.then(|| {
                let remedy =
                    match near(name, BTreeSet::from_iter(tables().flat_map(|table| table.keys()))).first() {
                        Some(same) if same == name => "check its protocol".into(),
                        Some(meant) => format!("did you mean {meant}?"),
                        None => "use the name of a container's port, not of a Service's".into(),
                    };
                format!("no destination has a port {name:?} of that protocol; {remedy}")
            })
        };
        rule.ports.names.iter().filter_map(missing).collect()
    }

    pub(super) fn wording(&mut self, family: &PolicyFamily) {
        let policy = family.policy;
        let spec = &family.policy.spec;
        let at = |field: &str| (&policy.origin, field.to_owned());
        for id in spec.silenced.iter().filter(|id| Check::ALL.iter().all(|check| check.id() != *id)) {
            let meant = near(id, Check::ALL.iter().map(|check| check.id())).pop();
            let remedy = meant.map_or_else(|| "remove it".into(), |meant| format!("did you mean {meant}?"));
            self.report(
                policy,
                Check::UnknownCheck,
                at("metadata.annotations"),
                format!("{SILENCE} names no check {id:?}; {remedy}"),
            );
        }
        if spec.isolates_ingress_by_default {
            let message =
                "with no policyTypes it blocks all ingress too; write policyTypes: [Egress], or list both";
            self.report(policy, Check::EgressBlocksIngress, at("spec.policyTypes"), message.into());
        }
        for loose in &spec.loose_cidrs {
            let network = loose.cidr.network();
            let host = loose.cidr.host();
            let message =
                format!("{} means all of {network}; write that, or {host} for the one address", loose.cidr);
            self.report(policy, Check::HostBits, (&loose.origin, loose.path.clone()), message);
        }
        if let Some(message) = self.unmatched(family, &spec.subject) {
            let field = if policy.kind == Kind::Network { "spec.podSelector" } else { "spec.subject" };
            self.report(policy, Check::UnmatchedSelector, at(field), message);
        }
        for direction in Direction::BOTH {
            let rules = format!("spec.{}", direction.field());
            if let Some(first) = policy.written_rules(direction).first().filter(|_| !policy.lists(direction))
            {
                let message = format!(
                    "policyTypes lacks {}, so these rules do nothing; add it, or remove them",
                    direction.policy_type()
                );
                self.report(policy, Check::UnlistedDirection, (&first.origin, rules.clone()), message);
            }
            for (number, rule) in policy.rules(direction).iter().enumerate() {
                let at_peer = |position: usize| {
                    (&rule.origin, format!("{rules}[{number}].{}[{position}]", direction.peers_field()))
                };
                for (position, peer) in rule.peers.iter().enumerate() {
                    let Peer::Pods(pods) = peer else { continue };
                    if let Some(message) = self.unmatched(family, pods) {
                        self.report(policy, Check::UnmatchedSelector, at_peer(position), message);
                    }
                    let Some(Peer::Pods(next)) = rule.peers.get(position + 1) else { continue };
                    let is_split = |a: &Pods, b: &Pods| {
                        a.namespaces.is_some()
                            && a.pods.is_empty()
                            && b.namespaces.is_none()
                            && !b.pods.is_empty()
                    };
                    // Two peers are intended if the pod selector matches locally but not in the selected
                    // namespaces.
                    let is_mistake = |a: &Pods, b: &Pods| {
                        let both = Pods { namespaces: a.namespaces.clone(), pods: b.pods.clone() };
                        is_split(a, b)
                            && (self.selected(family, b).next().is_none()
                                || self.selected(family, &both).next().is_some())
                    };
                    if is_mistake(pods, next) || is_mistake(next, pods) {
                        let [one, other] = [pods, next].map(|pods| pods.describe(&policy.namespace));
                        let message = format!(
                            "this allows {one}, and also {other}; to require both, drop the '-' between them"
                        );
                        self.report(policy, Check::SplitPeer, at_peer(position), message);
                    }
                }
                for message in self.unmatched_ports(family, direction, rule) {
                    self.report(
                        policy,
                        Check::UnmatchedPort,
                        (&rule.origin, format!("{rules}[{number}]")),
                        message,
                    );
                }
            }
        }
    }
}
