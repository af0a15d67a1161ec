//! What is wrong in a namespace, as the conditions on its HierarchyConfiguration.

use std::collections::BTreeMap;

pub use crate::forest::Cause;
use crate::forest::{Forest, Halt, Lineage};
use crate::model::Condition;
use crate::settings::Field;
use crate::{Name, names};

pub const HALTED: &str = "ActivitiesHalted";
pub const BAD_CONFIGURATION: &str = "BadConfiguration";

pub const ANCESTOR_HALTED: Cause = (HALTED, "AncestorHaltActivities");
pub const DELETING_CRD: Cause = (HALTED, "DeletingCRD");
pub const PARENT_MISSING: Cause = (HALTED, "ParentMissing");
pub const ILLEGAL_PARENT: Cause = (HALTED, "IllegalParent");
pub const IN_CYCLE: Cause = (HALTED, "InCycle");
pub const ANCHOR_MISSING: Cause = (BAD_CONFIGURATION, "SubnamespaceAnchorMissing");
pub const ILLEGAL_LABEL: Cause = (BAD_CONFIGURATION, "IllegalManagedLabel");
pub const ILLEGAL_ANNOTATION: Cause = (BAD_CONFIGURATION, "IllegalManagedAnnotation");

pub const ALL: [Cause; 8] = [
    ANCESTOR_HALTED,
    DELETING_CRD,
    PARENT_MISSING,
    ILLEGAL_PARENT,
    IN_CYCLE,
    ANCHOR_MISSING,
    ILLEGAL_LABEL,
    ILLEGAL_ANNOTATION,
];

/// Conditions that have no transition time yet: one for each cause, in the order found.
#[derive(Debug, Default)]
pub struct Findings(Vec<(Cause, Vec<String>)>);

impl Findings {
    pub fn add(&mut self, cause: Cause, message: String) {
        match self.0.iter_mut().find(|(known, _)| *known == cause) {
            Some((_, messages)) => messages.push(message),
            None => self.0.push((cause, vec![message])),
        }
    }

    pub fn causes(&self) -> impl Iterator<Item = Cause> {
        self.0.iter().map(|(cause, _)| *cause)
    }

    /// Converts the findings to conditions. One that already holds in `stored` keeps its transition time.
    pub fn into_conditions(self, stored: &[Condition], now: &str) -> Vec<Condition> {
        let condition = |((r#type, reason), messages): (Cause, Vec<String>)| {
            let previous = stored
                .iter()
                .find(|old| old.r#type == r#type && old.reason == reason && old.status == "True");
            Condition {
                r#type: r#type.into(),
                status: "True".into(),
                reason: reason.into(),
                message: messages.join("; ").chars().take(4096).collect(),
                last_transition_time: previous.map_or(now, |previous| &previous.last_transition_time).into(),
                observed_generation: 0,
            }
        };
        self.0.into_iter().map(condition).collect()
    }
}

/// Describes a cycle as `a <- b <- a`, where b is a child of a, starting from the smallest name. `members`
/// lists children first.
pub fn describe_cycle(members: &[Name]) -> String {
    let mut downwards: Vec<&str> = members.iter().rev().map(|name| &**name).collect();
    let smallest = downwards.iter().enumerate().min_by_key(|(_, name)| **name).map_or(0, |(at, _)| at);
    downwards.rotate_left(smallest);
    downwards.extend(downwards.first().copied());
    format!("cycle: {}", downwards.join(" <- "))
}

impl Forest {
    /// Returns whether the namespace is halted only by a cascading deletion that is about to delete it too.
    /// That is not reported as a fault.
    fn is_cascading(&self, lineage: &Lineage) -> bool {
        matches!(&lineage.halt, Some(Halt::ParentMissing(parent)) if self.is_terminating(parent))
            && lineage.names.iter().all(|name| self.is_terminating(name) || self.anchor_of(name).is_some())
            && self.allows_cascading_deletion(lineage.top())
    }

    pub fn findings(&self, name: &str) -> Findings {
        let mut found = Findings::default();
        let Some(namespace) = self.namespace(name).filter(|_| self.settings.manages(name)) else {
            return found;
        };
        let lineage = self.lineage(name);
        match (lineage.halted_ancestor(), &lineage.halt) {
            _ if self.is_cascading(&lineage) => {}
            (Some(ancestor), _) => {
                let paused = format!("Propagation paused in {name:?} and its descendants");
                found.add(ANCESTOR_HALTED, format!("{paused} due to a condition on ancestor {ancestor:?}"));
            }
            (None, Some(Halt::ParentMissing(parent))) => {
                found.add(PARENT_MISSING, format!("Parent {parent:?} does not exist"));
            }
            (None, Some(Halt::IllegalParent(parent))) => {
                found.add(ILLEGAL_PARENT, format!("Parent {parent:?} is an unmanaged namespace"));
            }
            (None, Some(Halt::InCycle(members))) => {
                found.add(IN_CYCLE, format!("Namespace is a member of the {}", describe_cycle(members)));
            }
            (None, None) => {}
        }
        if let Some(parent) = namespace.subnamespace_of()
            && !namespace.meta.deleting
            && self.anchor(parent, name).is_none()
        {
            let remedy = format!("create it, or remove the annotation {}", names::SUBNAMESPACE_OF);
            found.add(ANCHOR_MISSING, format!("The anchor is missing in the parent {parent:?}: {remedy}"));
        }
        for field in Field::BOTH {
            let cause = field.pick(ILLEGAL_LABEL, ILLEGAL_ANNOTATION);
            for pair in self.own_pairs(name, field) {
                if let Some(fault) = self.settings.fault_in(field, pair) {
                    found.add(cause, fault);
                }
            }
            for rejection in self.rejections(name) {
                if rejection.field == field && self.still_wants(name, rejection) {
                    found.add(
                        cause,
                        format!("The server rejects {:?}: {}", rejection.pair.key, rejection.message),
                    );
                }
            }
        }
        found
    }

    /// Returns the namespaces that each cause affects, sorted.
    pub fn affected(&self) -> &BTreeMap<Cause, Vec<Name>> {
        self.affected.get_or_init(|| {
            let mut affected = BTreeMap::<_, Vec<_>>::new();
            for name in self.names() {
                for cause in self.findings(name).causes() {
                    affected.entry(cause).or_default().push(name.clone());
                }
            }
            affected
        })
    }
}
