//! Finds what a workload's policies leave open to pods that do not exist yet.

use pleach_core::{Labels, names};

use crate::Network;
use crate::network::{Doubt, End, Workload};
use crate::policy::{Action, Direction, Peer, Pods, Tier};
use crate::ports::{Access, PortNames, Ports};
use crate::region::{Region, Space};
use crate::selector::Selector;
use crate::verdict::Cause;

/// If cluster-wide rules distinguish more kinds of pod than this, the analysis assumes that none is denied.
const MAX_POD_KINDS: usize = 1024;

pub struct Exposure {
    pub direction: Direction,
    /// A description of the peers, such as `pods with app=web in any namespace`.
    pub peers: String,
    /// The ports open to at least one such pod, considering only the workload's own policies.
    pub access: Access,
    /// Whether cluster-wide rules close some of those ports to some of those pods.
    pub in_part: bool,
    pub cause: Cause,
}

impl Network {
    /// Returns an example pod, with its namespace's labels, for each part of `region` that `dividers`
    /// distinguish.
    fn kinds_of_pod(&self, region: Region, dividers: &[Region]) -> Option<Vec<(Workload, Labels)>> {
        // An existing namespace keeps its labels, while a new one could have any labels.
        let existing =
            region.namespace_names().into_iter().flatten().filter(|name| self.namespaces.contains_key(*name));
        let named: Vec<_> =
            existing.filter_map(|name| Region::of(Space::Namespace, &Selector::of_namespace(name))).collect();
        let mut parts = vec![region];
        for divider in named.iter().chain(dividers) {
            parts = parts
                .iter()
                .flat_map(|part| part.without(divider).into_iter().chain(part.and(divider)))
                .collect();
            if parts.len() > MAX_POD_KINDS {
                return None;
            }
        }
        let pod = |part: &Region| {
            let labels = part.example(Space::Namespace);
            let namespace = labels.get(names::NAMESPACE_NAME).cloned().unwrap_or_default();
            let real = self.namespaces.get(&namespace).filter(|_| part.namespace_names().is_some());
            (
                Workload { namespace, labels: part.example(Space::Peer), ..Workload::default() },
                real.cloned().unwrap_or(labels),
            )
        };
        Some(parts.iter().map(pod).collect())
    }

    pub fn exposure(&self, subject: &End, direction: Direction) -> Vec<Exposure> {
        let own = subject.pod.map_or("", |(workload, _)| &workload.namespace);
        let policies = self.selecting(subject);
        let pod_range = self.end_in(&Workload::default(), &Labels::new()).addresses();
        let mut openings = Vec::new();
        let mut dividers = Vec::new();
        for (number, policy) in policies.iter().map(|index| (*index, &self.policies[*index])) {
            for (position, rule) in policy.rules(direction).iter().enumerate() {
                for peer in &rule.peers {
                    let (pods, peers) = match peer {
                        Peer::Any => (Pods::anywhere(), Pods::anywhere().describe(own)),
                        Peer::Pods(pods) => (pods.clone(), pods.describe(own)),
                        Peer::Block(range) | Peer::Networks(range)
                            if range.overlaps(&pod_range) && !self.simplified =>
                        {
                            (Pods::anywhere(), format!("pods with an address in {}", range & &pod_range))
                        }
                        _ => continue,
                    };
                    let cuts = policy.spec.tier != Tier::Namespace && matches!(peer, Peer::Pods(_));
                    dividers.extend(Region::of_peers(&pods, "").filter(|_| cuts));
                    let doubt = matches!(peer, Peer::Block(_)).then_some(Doubt::BlockOnPod);
                    let cause = Cause::Rule { policy: number, rule: position, doubt };
                    if rule.action == Action::Allow {
                        openings.push((pods, peers, cause, Some(&rule.ports)));
                    }
                }
            }
        }
        let isolates = |index: &usize| {
            self.policies[*index].spec.tier == Tier::Namespace && self.policies[*index].lists(direction)
        };
        let default_cause = if policies.iter().any(isolates) {
            subject.is_node.then_some(Cause::Doubt(Doubt::HostSubject))
        } else {
            Some(Cause::NotIsolated)
        };
        openings.extend(
            default_cause.map(|cause| (Pods::anywhere(), Pods::anywhere().describe(own), cause, None)),
        );

        let mut found = Vec::new();
        for (pods, peers, cause, listed) in openings {
            let Some(region) = Region::of_peers(&pods, own).and_then(|region| region.and(&Region::named()))
            else {
                continue;
            };
            // A new pod can give any port any name.
            let names: PortNames = listed.map(|ports| ports.names.clone()).unwrap_or_default();
            let most = listed
                .map_or_else(Ports::all, |ports| ports.at(direction.pick(subject.port_names(), &names)));
            let mut access = Access::default();
            let mut always = Ports::all();
            match self.kinds_of_pod(region, &dividers) {
                None => access = Access { sure: most.clone(), possible: most },
                Some(kinds) => {
                    // A cluster-wide rule may deny a named port, so try each name alone, and then no name.
                    let namings =
                        names.iter().map(|(name, ports)| PortNames::from([(name.clone(), ports.clone())]));
                    for (ports, (pod, namespace)) in namings
                        .chain([PortNames::new()])
                        .flat_map(|ports| kinds.iter().map(move |kind| (ports.clone(), kind)))
                    {
                        let pod = Workload { ports, ..pod.clone() };
                        let verdict =
                            self.verdict_under(&policies, direction, subject, &self.end_in(&pod, namespace));
                        let decided = verdict
                            .reasons
                            .iter()
                            .find(|reason| reason.cause == cause)
                            .map(|reason| reason.ports.clone());
                        let open = verdict.only(&decided.unwrap_or_default()).access;
                        access = Access {
                            sure: &access.sure | &open.sure,
                            possible: &access.possible | &open.possible,
                        };
                        if pod.ports.is_empty() {
                            always = &always & &verdict.access.possible;
                        }
                    }
                }
            }
            if !access.possible.is_empty() {
                let numbered = listed.map_or_else(Ports::all, |ports| {
                    ports.at(direction.pick(subject.port_names(), &PortNames::new()))
                });
                let in_part = !always.covers(&(&access.possible & &numbered));
                found.push(Exposure { direction, peers, access, in_part, cause });
            }
        }
        found
    }
}
