//! Tests that tenancy boundaries hold under any set of NetworkPolicies that admission accepts.

use fastrand::Rng;
use pleach_core::forest::Forest;
use pleach_core::model::Namespace;
use pleach_core::quota::NamespacedName;
use pleach_core::settings::Field;
use pleach_core::tenancy::spec::Widening;
use pleach_core::tenancy::{Policy, Tenancy};
use pleach_netpol::addresses::Addresses;
use pleach_netpol::boundary::escape;
use pleach_netpol::policy::Direction;
use pleach_netpol::ports::Protocol;
use serde_json::{Value, json};

use crate::generate::{Generator, OUTSIDE, PORTS};
use crate::naive::{Party, Plugin, Side};
use crate::network;

const NAMES: [&str; 5] = ["n0", "n1", "n2", "n3", "n4"];

/// Returns whether one tenancy policy, in the namespace `top`, lets a pod in `own` have this connection. It
/// shares no code with `core`, so that it is an independent check.
fn is_open(
    policy: &Value,
    chains: &[Vec<usize>],
    [top, own]: [usize; 2],
    other: Option<usize>,
    side: Side,
) -> bool {
    let network = &policy["spec"]["network"];
    let depth = chains[own].iter().position(|ancestor| *ancestor == top).unwrap();
    let is_inside = other.is_some_and(|other| match network["isolate"].as_str().unwrap() {
        "Subtree" => chains[other].contains(&top),
        "EachChild" if depth > 0 => chains[other].contains(&chains[own][depth - 1]),
        _ => other == own,
    });
    let is_public = ["8.8.8.8", "1.1.1.1", "2001:db8::1"].contains(&side.peer.address);
    let spec = json!({
        "policyTypes": ["Ingress", "Egress"],
        "ingress": network["allowFrom"],
        "egress": network["allowTo"],
    });
    let shared = json!({"kind": "NetworkPolicy", "metadata": {"namespace": NAMES[own]}, "spec": spec});
    is_inside || (!side.ingress && is_public && network["internet"] == "Allow") || side.is_granted_by(&shared)
}

#[test]
fn no_admitted_set_of_policies_opens_a_connection_across_a_boundary() {
    let mut judged = [0; 2];
    let mut seen = [0; 2];
    for seed in 0..150 {
        let mut generator = Generator(Rng::with_seed(seed));
        let mut forest = Forest::default();
        let mut chains = Vec::<Vec<usize>>::new();
        let mut objects = Vec::new();
        let mut policies = Vec::new();
        for (number, name) in NAMES.into_iter().enumerate() {
            let parent = (number > 0 && !generator.one_in(5)).then(|| generator.0.usize(..number));
            chains.push([&[number][..], parent.map_or(&[], |index| &chains[index])].concat());
            let mut namespace = generator.namespace(name);
            namespace["metadata"]["annotations"] =
                json!({"pleach.dev/parent": parent.map_or("", |index| NAMES[index])});
            forest.set_namespace(&name.into(), Some(Namespace::of(&namespace)));
            objects.extend([namespace, generator.pod(name, "p")]);
            if number == 0 || generator.one_in(3) {
                let rules = generator.policy(name, "x")["spec"].take();
                let isolate = generator.pick(&["Subtree", "EachChild", "EachNamespace"]);
                let network = json!({
                    "isolate": isolate,
                    "internet": generator.pick(&["Allow", "Deny"]),
                    "allowFrom": rules["ingress"],
                    "allowTo": rules["egress"],
                });
                let metadata = json!({"name": "t", "namespace": name});
                policies.push((
                    number,
                    json!({
                        "apiVersion": "pleach.dev/v1alpha1",
                        "kind": "TenancyPolicy",
                        "metadata": metadata,
                        "spec": {"network": network},
                    }),
                ));
            }
        }
        let tenancy = Tenancy::of(
            policies.iter().map(|(_, policy)| (NamespacedName::of(policy), Policy::of(policy))),
            0,
        );
        objects.extend(policies.iter().map(|(_, policy)| policy.clone()));
        for (number, name) in (0..30).map(|number| (number, NAMES[number % 5])) {
            let policy = generator.policy(name, &format!("np{number}"));
            let limits =
                tenancy.policy_chain(&forest, name).limits(Widening::Deny).map(|input| input.solve().spec);
            let is_admitted = limits.is_none_or(|limits| escape(name, &policy["spec"], &limits).is_none());
            judged[usize::from(is_admitted)] += 1;
            if is_admitted {
                objects.push(policy);
            }
        }
        // Relabel the namespaces, because labels can change after the policies are admitted.
        for (number, name) in NAMES.into_iter().enumerate() {
            let mut labels = forest.wanted_metadata(name, Field::Label);
            labels.retain(|key, _| key.len() > 1);
            labels.extend(pleach_core::model::string_map(&generator.labels()));
            objects[2 * number]["metadata"]["labels"] = json!(labels);
        }
        let network = network(&objects);
        for _ in 0..150 {
            let own = generator.0.usize(..5);
            let direction = generator.pick(&Direction::BOTH);
            let other = (!generator.one_in(3)).then(|| generator.0.usize(..5));
            let protocol = generator.pick(&Protocol::ALL[1..]);
            let port = generator.pick(&PORTS);
            let address = generator.pick(&OUTSIDE);
            let party =
                |at: usize| Party { pod: &objects[2 * at + 1], namespace: &objects[2 * at], address: "" };
            let peer = other.map_or(Party { pod: &Value::Null, namespace: &Value::Null, address }, party);
            let side = Side {
                ingress: direction == Direction::Ingress,
                subject: party(own),
                peer,
                protocol: protocol.as_str(),
                port,
                plugin: Plugin::default(),
            };
            let mut over = policies.iter().filter(|(top, _)| chains[own].contains(top)).peekable();
            if over.peek().is_some() {
                let expected = over.all(|(top, policy)| is_open(policy, &chains, [*top, own], other, side));
                let end = |at: usize| network.find(&format!("{}/p", NAMES[at])).unwrap();
                let verdict = network.verdict(
                    direction,
                    &end(own),
                    &other.map_or_else(|| network.outside(Addresses::of_one(address)), end),
                );
                let found = verdict.access.sure.overlaps(&protocol.port(port));
                // A named port never surely overlaps a numbered one, so a boundary with names may be
                // stricter.
                let has_names = policies
                    .iter()
                    .any(|(_, policy)| ["http", "dns"].iter().any(|name| policy.to_string().contains(name)));
                assert!(
                    found == expected || (expected && has_names),
                    "seed {seed}: n{own} {direction:?} {other:?} {address} {port}"
                );
                seen[usize::from(found)] += 1;
            }
        }
    }
    assert!(judged.iter().chain(&seen).all(|count| *count > 1000), "{judged:?} {seen:?}");
}
