//! Three replicas book charges in one ledger, each from a cache that lags arbitrarily.

use std::collections::BTreeSet;

use pleach_core::index::{Change, Event, Index};
use pleach_core::ledger::{Charge, Ledger};
use pleach_core::model::Namespace;
use pleach_core::names;
use pleach_core::quantity::Quantity;
use pleach_core::quota::{GeneratedQuota, NamespacedName, Quota, QuotaWatch};
use proptest::prelude::*;
use serde_json::{Value, json};

const LIMIT: u64 = 8;
const NAMESPACES: usize = 3;

#[derive(Debug, Clone)]
enum Step {
    /// A replica is asked for some pods in a namespace.
    Ask(usize, usize, u64),
    /// The API server tries to store an admitted charge, however long ago that was.
    Commit(usize),
    /// A pod is deleted.
    Free(usize),
    Deliver(usize),
    ReadLedger(usize),
    Settle(usize),
    Fence(usize),
}

struct Replica {
    index: Index,
    delivered: usize,
    ledger: (u64, Ledger),
}

#[derive(Default)]
struct World {
    /// Every state of every ResourceQuota, as its namespace and usage. The position is the version.
    history: Vec<(usize, u64)>,
    ledger: (u64, Ledger),
    replicas: Vec<Replica>,
    /// The admitted charges, each with its namespace, the version that it updates, and the new usage.
    admitted: Vec<(usize, usize, u64)>,
}

fn object(namespace: usize, version: usize, used: u64) -> Value {
    let metadata = json!({
        "namespace": format!("n{namespace}"), "name": names::GENERATED_QUOTA, "uid": namespace.to_string(),
        "resourceVersion": (version + 1).to_string(), "labels": {names::QUOTA_LABEL: "true"},
    });
    json!({"metadata": metadata, "status": {"used": {"pods": used}}})
}

impl World {
    fn new() -> Self {
        let replica = |_| {
            let mut index = Index::default();
            for number in 0..NAMESPACES {
                let parent = if number == 0 { "" } else { "n0" };
                let namespace = json!({"metadata": {"annotations": {names::PARENT: parent}}});
                index.apply(Event::Changed(Change::Namespace(
                    format!("n{number}").into(),
                    Some(Namespace::of(&namespace).into()),
                )));
            }
            let quota =
                json!({"metadata": {"namespace": "n0", "name": "q"}, "spec": {"hard": {"pods": LIMIT}}});
            index.apply(Event::QuotasListed(
                QuotaWatch::Hierarchical,
                vec![Change::Quota(NamespacedName::of(&quota), Some(Quota::of(&quota).into()))],
            ));
            Replica { index, delivered: 0, ledger: (0, Ledger::of(&Value::Null)) }
        };
        let history = (0..NAMESPACES).map(|namespace| (namespace, 0)).collect();
        Self {
            history,
            ledger: (0, Ledger::of(&Value::Null)),
            replicas: (0..3).map(replica).collect(),
            ..Self::default()
        }
    }

    /// Returns the version and the usage of a namespace's ResourceQuota.
    fn current(&self, namespace: usize) -> (usize, u64) {
        let version = self.history.iter().rposition(|(at, _)| *at == namespace).unwrap();
        (version, self.history[version].1)
    }

    fn total(&self) -> u64 {
        (0..NAMESPACES).map(|namespace| self.current(namespace).1).sum()
    }

    /// Stores the ledger by compare-and-swap, with a round trip through its stored form.
    fn store(&mut self, replica: usize, ledger: &Ledger) -> bool {
        let current = self.replicas[replica].ledger.0 == self.ledger.0;
        if current {
            self.ledger = (self.ledger.0 + 1, Ledger::of(&ledger.to_object("n0")));
        }
        self.step(Step::ReadLedger(replica));
        current
    }

    fn step(&mut self, step: Step) {
        match step {
            Step::Ask(at, namespace, pods) => {
                let (version, used) = self.current(namespace);
                let replica = &self.replicas[at];
                let charge = Charge::between(
                    &object(namespace, version, used),
                    &object(namespace, version, used + pods),
                );
                let mut ledger = replica.ledger.1.clone();
                let counts = &replica.index.quotas().counts;
                if ledger.is_covered_by(counts)
                    && ledger.book(&replica.index, counts, [], &charge.unwrap()).is_ok()
                    && (ledger == replica.ledger.1 || self.store(at, &ledger))
                {
                    self.admitted.push((namespace, version, used + pods));
                }
            }
            Step::Commit(back) if !self.admitted.is_empty() => {
                let (namespace, version, used) =
                    self.admitted.remove(self.admitted.len() - 1 - back % self.admitted.len());
                if self.current(namespace).0 == version {
                    self.history.push((namespace, used));
                }
            }
            Step::Commit(_) => {}
            Step::Free(namespace) => {
                self.history.push((namespace, self.current(namespace).1.saturating_sub(1)))
            }
            Step::Fence(namespace) => self.history.push((namespace, self.current(namespace).1)),
            Step::Deliver(at) => {
                let replica = &mut self.replicas[at];
                let Some(&(namespace, used)) = self.history.get(replica.delivered) else { return };
                let stored = object(namespace, replica.delivered, used);
                replica.index.apply(Event::Changed(Change::GeneratedQuota(
                    NamespacedName::of(&stored),
                    Some(GeneratedQuota::of(&stored).into()),
                )));
                replica.delivered += 1;
            }
            Step::ReadLedger(at) => self.replicas[at].ledger = self.ledger.clone(),
            Step::Settle(at) => {
                let mut ledger = self.replicas[at].ledger.1.clone();
                let all: BTreeSet<_> = ledger.reservations.keys().cloned().collect();
                ledger.settle(&self.replicas[at].index.quotas().counts, &all);
                self.store(at, &ledger);
            }
        }
    }
}

fn history() -> impl Strategy<Value = Vec<Step>> {
    let replica = 0..3usize;
    let namespace = 0..NAMESPACES;
    let step = prop_oneof![
        8 => (replica.clone(), namespace.clone(), 1..5u64).prop_map(|(r, n, pods)| Step::Ask(r, n, pods)),
        6 => (0..2usize).prop_map(Step::Commit),
        1 => namespace.clone().prop_map(Step::Free),
        // One replica is quick, and settles what the others have yet to see.
        6 => Just(Step::Deliver(0)),
        3 => Just(Step::Settle(0)),
        2 => replica.clone().prop_map(Step::Deliver),
        3 => replica.clone().prop_map(Step::ReadLedger),
        1 => replica.prop_map(Step::Settle),
        1 => namespace.prop_map(Step::Fence),
    ];
    proptest::collection::vec(step, 0..120)
}

proptest! {
    #![proptest_config(crate::config())]

    #[test]
    fn a_quota_is_never_overdrawn_and_can_be_used_in_full(steps in history()) {
        let mut world = World::new();
        for step in steps {
            world.step(step);
            prop_assert!(world.total() <= LIMIT);
        }
        for namespace in 0..NAMESPACES {
            world.step(Step::Fence(namespace));
        }
        for turn in 0..2 * LIMIT as usize {
            while world.replicas[1].delivered < world.history.len() {
                world.step(Step::Deliver(1));
            }
            world.step(Step::ReadLedger(1));
            world.step(Step::Ask(1, turn % NAMESPACES, 1));
            world.step(Step::Commit(0));
        }
        prop_assert_eq!(world.total(), LIMIT);
    }

    #[test]
    fn a_quantity_reads_back_as_it_prints(
        text in r"[+-]?[0-9]{0,22}(\.[0-9]{0,12})?([numkMGTPE]|[KMGTPE]i|e-?[0-9]{1,2})?|.{0,8}",
    ) {
        if let Ok(quantity) = text.parse::<Quantity>() {
            prop_assert_eq!(quantity.to_string().parse(), Ok(quantity));
        }
    }
}
