//! Namespaces that are made, moved, deleted or halted, and their labels.

use std::collections::BTreeSet;

use pleach_core::forest::Halt;
use pleach_core::model::Namespace;
use pleach_core::settings::Field;
use pleach_core::tenancy::rules::RULES;
use pleach_core::tenancy::spec::{LATEST, Level, MODES, version_rank};
use pleach_core::tenancy::{EffectivePolicy, policy_keys};
use pleach_core::{Name, names};
use serde_json::json;

use super::EffectCollector;
use crate::Class;

/// What is reported in other words.
fn is_bookkeeping(key: &str) -> bool {
    let ours =
        [names::INCLUDED, names::HAS_CHILDREN, names::NAMESPACE_NAME, names::PARENT, names::SUBNAMESPACE_OF];
    names::tree_label_owner(key).is_some()
        || ours.contains(&key)
        || policy_keys().contains(&key)
        || key.starts_with(names::POD_SECURITY)
}

impl EffectCollector<'_> {
    fn pod_security(&mut self, name: &Name, old: Option<&Namespace>, new: &Namespace) {
        for mode in MODES {
            let [was, is] = [old, Some(new)].map(|it| {
                ["", "-version"].map(|end| it?.labels.get(&format!("{}{mode}{end}", names::POD_SECURITY)))
            });
            let strength = |[level, version]: [Option<&String>; 2]| {
                (level.and_then(|it| Level::parse(it)), version_rank(version.map_or(LATEST, |it| it)))
            };
            let shown = |[level, version]: [Option<&String>; 2]| {
                level.map_or("unset", |it| it).to_owned()
                    + &version.map(|it| format!(" ({it})")).unwrap_or_default()
            };
            // With no label the cluster's default holds, which may be stricter than `privileged`.
            let is_lower = strength(is) < strength(was)
                || (was[0] != is[0] && strength(is).0 == Some(Level::Privileged));
            let class = if is_lower { Class::PodSecurityLowered } else { Class::PodSecurityRaised };
            if was != is {
                let detail = json!({"mode": mode, "before": was[0], "after": is[0]});
                self.changes.add(
                    class,
                    format!("{mode} goes from {} to {}", shown(was), shown(is)),
                    detail,
                    [name],
                );
            }
        }
    }

    fn metadata(&mut self, name: &Name, old: &Namespace, new: &Namespace) {
        for field in Field::BOTH {
            let [was, is] = [old, new].map(|it| field.pick(&it.labels, &it.annotations));
            for key in BTreeSet::from_iter(was.keys().chain(is.keys()))
                .into_iter()
                .filter(|it| !is_bookkeeping(it) && was.get(*it) != is.get(*it))
            {
                let what = match is.get(key) {
                    None => "goes".into(),
                    Some(value) if field == Field::Label => format!("becomes {value:?}"),
                    Some(_) => "is set".into(),
                };
                self.changes.add(
                    Class::NamespaceChanged,
                    format!("the {} {key} {what}", field.noun()),
                    json!({field.noun(): key}),
                    [name],
                );
            }
        }
        let [was, is] =
            [old, new].map(|it| EffectivePolicy { pod_security: [].into(), ..EffectivePolicy::recorded(it) });
        let class = if was.is_kept_by(&is) { Class::GuardChanged } else { Class::GuardLifted };
        for rule in RULES.iter().copied().filter(|rule| was.rules.of(*rule) != is.rules.of(*rule)) {
            let settings = is.rules.of(rule);
            let detail = json!({rule.field(): if settings.is_null() { json!({}) } else { settings.clone() }});
            self.changes.add(class, rule.describe(settings), detail, [name]);
        }
        if let Some((_, widening)) = was.widening.zip(is.widening).filter(|(was, is)| was != is) {
            self.changes.add(
                class,
                format!("widening becomes {widening:?}"),
                json!({"widening": widening}),
                [name],
            );
        }
        if old.subnamespace_of().is_some() != new.subnamespace_of().is_some() {
            let text = if new.subnamespace_of().is_some() {
                "it becomes a subnamespace"
            } else {
                "it becomes a full namespace"
            };
            self.changes.add(Class::NamespaceChanged, text.into(), json!({}), [name]);
        }
    }

    pub(super) fn namespaces(&mut self) {
        let [before, after] = self.states().map(|it| &it.forest);
        let place = |parent: Option<&Name>| parent.map_or("the top".into(), |it| it.to_string());
        for name in self.deleted.clone() {
            self.changes.add(
                Class::NamespaceDeleted,
                "deleted with all that is in it".into(),
                json!({}),
                [name],
            );
        }
        for (name, new) in
            after.names().filter(|it| after.is_active(it)).filter_map(|it| Some((it, after.namespace(it)?)))
        {
            let (old, parent) =
                (before.namespace(name).filter(|_| !self.deleted.contains(name)), after.parent(name));
            match old {
                None => {
                    let text = parent.map_or("made as a root".into(), |it| format!("made below {it}"));
                    self.changes.add(
                        Class::NamespaceMade,
                        text,
                        json!({"parent": parent.map(|it| &**it)}),
                        [name],
                    );
                }
                Some(_) if before.parent(name) != parent => {
                    let detail = json!({"oldParent": before.parent(name).map(|it| &**it), "parent": parent.map(|it| &**it)});
                    self.changes.add(
                        Class::NamespaceMoved,
                        format!("moved from {} to {}", place(before.parent(name)), place(parent)),
                        detail,
                        [name],
                    );
                }
                Some(_) => {}
            }
            if old != Some(new) {
                self.pod_security(name, old, new);
                old.into_iter().for_each(|old| self.metadata(name, old, new));
            }
            let cause = match after
                .lineage(name)
                .halt
                .filter(|_| old.is_none() || before.lineage(name).halt.is_none())
            {
                Some(Halt::ParentMissing(parent)) => format!("orphaned, as {parent} is missing"),
                Some(Halt::IllegalParent(parent)) => format!("halted, as {parent} is not managed"),
                Some(Halt::InCycle(_)) => "halted by a cycle".into(),
                None => continue,
            };
            self.changes.add(Class::NamespaceHalted, cause, json!({}), [name]);
        }
    }
}
