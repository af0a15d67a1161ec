//! Properties of the engine, checked on generated clusters.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use pleach_netpol::addresses::Addresses;
use pleach_netpol::containment::{Bounds, Containment, Other};
use pleach_netpol::listing::{Focus, Listing};
use pleach_netpol::matrix::Matrix;
use pleach_netpol::network::End;
use pleach_netpol::policy::Direction::{self, Egress, Ingress};
use pleach_netpol::ports::{Access, Protocol};
use pleach_netpol::reach::Outcome;
use pleach_netpol::{Network, diff};
use serde_json::{Value, json};

use crate::generate::{Generator, NAMESPACES, OUTSIDE, PORTS, PRIVATE};
use crate::naive::{Party, Plugin, Side};
use crate::network;

fn seeds(count: u64) -> impl Iterator<Item = (u64, Generator)> {
    (0..count).map(|seed| (seed, Generator(Rng::with_seed(seed))))
}

fn ends(network: &Network) -> Vec<End<'_>> {
    let outside = OUTSIDE.iter().map(|address| network.outside(Addresses::of_one(address)));
    (0..network.workloads.len()).map(|index| network.end(index)).chain(outside).collect()
}

fn access(network: &Network, from: &End, to: &End) -> Access {
    network.verdict(Egress, from, to).access.and(&network.verdict(Ingress, to, from).access)
}

/// Returns a party for each address that the endpoint may have.
fn parties<'a>(objects: &'a [Value], end: &End) -> Vec<Party<'a>> {
    let Some((workload, _)) = end.pod else {
        let address = OUTSIDE.iter().find(|address| Addresses::of_one(address) == end.addresses()).unwrap();
        return vec![Party { pod: &Value::Null, namespace: &Value::Null, address }];
    };
    let find = |name: &str, namespace: Value| {
        objects
            .iter()
            .find(|object| object["metadata"]["name"] == name && object["metadata"]["namespace"] == namespace)
            .unwrap()
    };
    let pod = find(&workload.name, json!(workload.namespace));
    let namespace = find(&workload.namespace, Value::Null);
    let addresses = pod["status"]["podIP"].as_str().map_or(PRIVATE.to_vec(), |ip| vec![ip]);
    addresses.into_iter().map(|address| Party { pod, namespace, address }).collect()
}

#[test]
fn an_answer_is_sure_just_when_every_plugin_gives_it() {
    let mut seen = BTreeMap::<Outcome, usize>::new();
    for (seed, mut generator) in seeds(400) {
        let objects = generator.cluster();
        let network = network(&objects);
        let ends = ends(&network);
        for _ in 0..25 {
            let [from, to] = [(); 2].map(|()| &ends[generator.0.usize(..ends.len())]);
            let protocol = generator.pick(&Protocol::ALL[1..]);
            let port = generator.pick(&PORTS);
            let mut answers = BTreeSet::new();
            for choices in 0..if from.is_node || to.is_node { 16 } else { 2 } {
                let plugin = Plugin {
                    blocks_match_pods: choices & 1 > 0,
                    isolates_hosts: choices & 2 > 0,
                    selects_hosts: choices & 8 > 0,
                    same_node: choices & 4 > 0,
                };
                // Each direction depends only on the other endpoint's address.
                let [out, into] = [(false, from, to), (true, to, from)].map(|(ingress, subject, peer)| {
                    let subject = parties(&objects, subject)[0];
                    let side = |peer| {
                        Side { ingress, subject, peer, protocol: protocol.as_str(), port, plugin }
                            .answers(&objects)
                    };
                    BTreeSet::from_iter(parties(&objects, peer).into_iter().flat_map(side))
                });
                answers.extend(out.iter().flat_map(|out| into.iter().map(move |into| out & into)));
            }
            let expected = match Vec::from_iter(answers)[..] {
                [false] => Outcome::Blocked,
                [true] => Outcome::Allowed,
                _ => Outcome::Depends,
            };
            let only = Access { sure: protocol.port(port), possible: protocol.port(port) };
            assert_eq!(
                Outcome::of(&access(&network, from, to).and(&only)),
                expected,
                "seed {seed}: {from} => {to} on {protocol:?} {port}"
            );
            *seen.entry(expected).or_default() += 1;
        }
    }
    assert!(seen.len() == 3 && seen.values().all(|count| *count > 200), "{seen:?}");
}

#[test]
fn the_matrix_gives_each_pair_its_own_verdicts_and_every_port_a_reason() {
    for (seed, mut generator) in seeds(300) {
        let network = network(&generator.cluster());
        let mut matrix = Matrix::new(&network, ends(&network));
        let ends = ends(&network);
        for (source, from) in ends.iter().enumerate() {
            matrix.load(matrix.class_of[source]);
            for (to, class) in ends.iter().zip(&matrix.class_of) {
                let cell = matrix.row()[*class as usize];
                let direct = [network.verdict(Egress, from, to), network.verdict(Ingress, to, from)];
                assert_eq!(
                    [cell.egress, cell.ingress].map(|number| &matrix.verdicts[number as usize]),
                    direct.each_ref(),
                    "seed {seed}"
                );
                assert_eq!(matrix.accesses[cell.access as usize], access(&network, from, to), "seed {seed}");
                for verdict in direct {
                    let explained =
                        verdict.reasons.iter().flat_map(|reason| reason.ports.runs()).copied().collect();
                    assert_eq!(Access::all().sure, explained, "seed {seed}");
                }
            }
        }
    }
}

/// Returns whether a row's title, which may be a range of addresses, covers `end`.
fn is_titled(end: &End, title: &str) -> bool {
    let Some(run) = title.strip_suffix("[External]") else { return end.to_string() == title };
    let point = |text: &str| Addresses::of_one(if text == "::" { "::1:0:0" } else { text }).first().unwrap();
    let (first, last) = run.split_once('-').unwrap_or((run, run));
    let run = pleach_netpol::addresses::Cidr::parse(run)
        .map_or_else(|| Addresses::between(point(first), point(last)), |cidr| cidr.addresses());
    end.pod.is_none() && run.covers(&end.addresses())
}

#[test]
fn a_list_and_a_diff_have_each_pair_once() {
    for (seed, mut generator) in seeds(60) {
        let mut objects = generator.cluster();
        let before = network(&objects);
        objects.push(generator.policy("n0", "np0"));
        let after = network(&objects);
        let mut listed = Vec::new();
        let mut changed = Vec::new();
        let mut listing = Listing::new(&before, &Focus::default()).unwrap();
        let list = |matrix: &Matrix, link: pleach_netpol::listing::Link| {
            listed.push((
                link.from.to_owned(),
                link.to.to_owned(),
                vec![matrix.accesses[link.cell.access as usize].clone()],
            ));
            Ok(())
        };
        listing.each(false, list).unwrap();
        let change = |change: diff::Change| {
            changed.push((
                change.from.to_owned(),
                change.to.to_owned(),
                vec![change.before.clone(), change.after.clone()],
            ));
            Ok(())
        };
        diff::each([&before, &after], &Focus::default(), change).unwrap();
        let both: Vec<_> = ends(&before).into_iter().zip(ends(&after)).enumerate().collect();
        for ((a, from), (b, to)) in both.iter().flat_map(|from| both.iter().map(move |to| (from, to))) {
            let is_pair = a != b && (from.0.pod.is_some() || to.0.pod.is_some());
            let found = |rows: &[(String, String, Vec<Access>)]| {
                Vec::from_iter(
                    rows.iter()
                        .filter(|row| is_titled(&from.0, &row.0) && is_titled(&to.0, &row.1))
                        .flat_map(|row| row.2.clone()),
                )
            };
            let [old, new] = [access(&before, &from.0, &to.0), access(&after, &from.1, &to.1)];
            assert_eq!(
                found(&listed),
                Vec::from_iter((is_pair && !old.possible.is_empty()).then(|| old.clone())),
                "seed {seed}"
            );
            assert_eq!(
                found(&changed),
                if is_pair && old != new { vec![old, new] } else { vec![] },
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_remedy_allows_the_connection() {
    let mut remedied = 0;
    for (seed, mut generator) in seeds(600) {
        let mut objects = generator.cluster();
        let before = network(&objects);
        let all = ends(&before);
        let [from, to] = [(); 2].map(|()| generator.0.usize(..all.len()));
        let reach = before.reach(&all[from], &all[to], Protocol::Tcp, 80).unwrap();
        if reach.outcome != Outcome::Allowed && !all[from].is_node && !all[to].is_node {
            objects.extend(reach.remedies);
            let after = network(&objects);
            let all = ends(&after);
            assert_eq!(
                after.reach(&all[from], &all[to], Protocol::Tcp, 80).unwrap().outcome,
                Outcome::Allowed,
                "seed {seed}"
            );
            remedied += 1;
        }
    }
    assert!(remedied > 100, "{remedied}");
}

#[test]
fn nothing_is_open_to_a_new_pod_that_its_exposure_does_not_show() {
    for (seed, mut generator) in seeds(300) {
        let mut objects = generator.cluster();
        let before = network(&objects);
        let home = generator.pick(&["n0", "n1", "zz"]);
        objects.extend([generator.namespace("zz"), generator.pod(home, "new")]);
        objects.last_mut().unwrap()["status"]["podIP"] = json!(generator.pick(&PRIVATE));
        let after = network(&objects);
        for (workload, direction) in before
            .workloads
            .iter()
            .flat_map(|workload| Direction::BOTH.map(|direction| (workload.to_string(), direction)))
        {
            let open = after.verdict(
                direction,
                &after.find(&workload).unwrap(),
                &after.find(&format!("{home}/new")).unwrap(),
            );
            let exposure = before.exposure(&before.find(&workload).unwrap(), direction);
            let shown: pleach_netpol::ports::Ports =
                exposure.iter().flat_map(|opening| opening.access.possible.runs()).copied().collect();
            assert!(shown.covers(&open.access.possible), "seed {seed}: {workload} {direction:?}");
        }
    }
}

#[test]
fn an_escape_is_real_and_what_is_contained_has_none() {
    let mut seen = [0; 2];
    for (seed, mut generator) in seeds(1500) {
        let limits =
            generator.some(1..9, |generator, number| generator.policy("n0", &format!("limit{number}")));
        let candidate = generator.policy("n0", "a");
        let network = network(&[&limits[..], std::slice::from_ref(&candidate)].concat());
        let direction = generator.pick(&Direction::BOTH);
        let (own, others) = network.policies.split_first().unwrap();
        let known = generator.pick(&NAMESPACES);
        let grants = others.iter().flat_map(|policy| policy.grants(direction)).collect();
        let bounds = Bounds {
            namespace: "n0",
            direction,
            grants,
            facts: [(known.into(), [("a".into(), "x".into())].into())].into(),
        };
        let escapes = |subject: &Value, peer: Party, protocol: Protocol, port| {
            let subject = Party { pod: subject, namespace: &Value::Null, address: "" };
            let plugin = Plugin { blocks_match_pods: true, ..Plugin::default() };
            let side = Side {
                ingress: direction == Ingress,
                subject,
                peer,
                protocol: protocol.as_str(),
                port,
                plugin,
            };
            let metadata = &peer.namespace["metadata"];
            let can_exist = metadata["name"] != known || metadata["labels"]["a"] == "x";
            can_exist
                && side.is_granted_by(&candidate)
                && !limits.iter().any(|limit| side.is_granted_by(limit))
        };
        match bounds.contain(own.grants(direction)) {
            Containment::Undecided => panic!("seed {seed} is undecided"),
            Containment::Escapes(example) => {
                let ports = Vec::from_iter(example.port_name.iter().map(|name| {
                    json!({
                        "name": name,
                        "protocol": example.protocol.as_str(),
                        "containerPort": example.port,
                    })
                }));
                let pod = |namespace: &str, labels| {
                    json!({
                        "metadata": {"namespace": namespace, "labels": labels},
                        "spec": {"containers": [{"ports": ports}]},
                    })
                };
                let (peer, namespace, address) = match &example.other {
                    // A host-network pod matches no selector, but can still name a port.
                    Other::Address(address) => {
                        let spec = json!({"hostNetwork": true, "containers": [{"ports": ports}]});
                        (json!({"spec": spec}), Value::Null, address.to_string())
                    }
                    Other::Pod { namespace, labels } => {
                        let name = &namespace["kubernetes.io/metadata.name"];
                        (
                            pod(name, labels),
                            json!({"metadata": {"name": name, "labels": namespace}}),
                            String::new(),
                        )
                    }
                };
                let peer = Party { pod: &peer, namespace: &namespace, address: &address };
                assert!(
                    escapes(&pod("n0", &example.subject), peer, example.protocol, example.port),
                    "seed {seed}: {example}"
                );
                seen[0] += 1;
            }
            Containment::Contained if own.rules(direction).is_empty() => {}
            Containment::Contained => {
                for _ in 0..400 {
                    let home = generator.pick(&["n0", "n0", "n1", "n2", "zz"]);
                    let [pod, namespace] = if generator.one_in(4) {
                        Default::default()
                    } else {
                        [generator.pod(home, "p"), generator.namespace(home)]
                    };
                    let peer = Party { pod: &pod, namespace: &namespace, address: generator.pick(&OUTSIDE) };
                    assert!(
                        !escapes(
                            &generator.pod("n0", "s"),
                            peer,
                            generator.pick(&Protocol::ALL),
                            generator.pick(&PORTS)
                        ),
                        "seed {seed}"
                    );
                }
                seen[1] += 1;
            }
        }
    }
    assert!(seen.iter().all(|count| *count > 100), "{seen:?}");
}

/// The policies encode the pigeonhole problem for nine pigeons and eight holes, which takes exponential time.
#[test]
fn containment_gives_up_and_does_not_guess() {
    let term = |pigeon: usize, operator: &str, holes: Vec<String>| {
        json!({
            "key": format!("p{pigeon}"),
            "operator": operator,
            "values": holes,
        })
    };
    let peer = |terms: Vec<Value>| json!({"podSelector": {"matchExpressions": terms}});
    let holes = || (0..8).map(|hole| hole.to_string());
    let pairs = (0..9).flat_map(|a| (0..a).map(move |b| [a, b]));
    let clashes = pairs.flat_map(|pair| {
        holes().map(move |hole| peer(pair.map(|pigeon| term(pigeon, "In", vec![hole.clone()])).into()))
    });
    let policy = |name: &str, from: Vec<Value>| {
        json!({
            "apiVersion": "networking.k8s.io/v1",
            "kind": "NetworkPolicy",
            "metadata": {"name": name},
            "spec": {"ingress": [{"from": from}]},
        })
    };
    let seated = peer((0..9).map(|pigeon| term(pigeon, "In", holes().collect())).collect());
    let network = network(&[policy("a", vec![seated]), policy("b", clashes.collect())]);
    let grants = network.policies[1].grants(Ingress).collect();
    let bounds = Bounds { namespace: "default", direction: Ingress, grants, facts: [].into() };
    assert_eq!(bounds.contain(network.policies[0].grants(Ingress)), Containment::Undecided);
}
