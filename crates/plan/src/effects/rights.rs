//! Who gains or loses which rights where, and who can newly read a Secret.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use pleach_core::access::{Rbac, Right, Rule, Rules, Subject};
use pleach_core::entry::inherited_from;
use pleach_core::names::abridge;
use pleach_core::quota::NamespacedName;
use pleach_core::{Name, kind};
use serde_json::json;

use super::EffectCollector;
use crate::{Class, Store};

/// The group and the resource in the rule that stands for those of a role that could not be read.
const UNREAD: &str = "(unknown)";

/// What is known of a ClusterRole that was not read: its name, and how the built-in ones include each other.
fn stand_in(name: &str) -> Vec<Rule> {
    let rule = |verb: &str, group: &str, resource: &str| {
        Rule::of(&json!({"verbs": [verb], "apiGroups": [group], "resources": [resource]}))
    };
    let (below, own) = match name {
        "cluster-admin" => return vec![rule("*", "*", "*")],
        "admin" => (stand_in("edit"), None),
        "edit" => (stand_in("view"), Some(rule("get", "", "secrets"))),
        _ => (Vec::new(), None),
    };
    below.into_iter().chain(own).chain([rule(name, UNREAD, UNREAD)]).collect()
}

/// A role as someone holds it. Copies of one are equal.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Held {
    kind: &'static str,
    name: Name,
    /// Where its rules are among all that are distinct.
    rules: usize,
}

type Holdings = BTreeMap<Subject, BTreeSet<Held>>;

#[derive(Default)]
struct Interned {
    numbers: HashMap<Rules, usize>,
    all: Vec<Rules>,
}

/// By namespace. The empty one has what holds everywhere.
fn holdings(
    store: &Store,
    is_unread: impl Fn(&NamespacedName) -> bool,
    interned: &mut Interned,
    unread: &mut BTreeSet<Name>,
) -> BTreeMap<Name, Holdings> {
    let all = |kind| store.all(kind).map(|(_, it)| it);
    let mut rbac = Rbac::of(
        all(&kind::ROLES).chain(all(&kind::CLUSTER_ROLES)),
        all(&kind::ROLE_BINDINGS).chain(all(&kind::CLUSTER_ROLE_BINDINGS)),
    );
    let named = BTreeSet::from_iter(rbac.bindings.values().flatten().map(|it| it.role.clone()));
    let (absent, own): (Vec<_>, Vec<_>) =
        named.iter().filter(|it| is_unread(it)).partition(|it| it.namespace.is_empty());
    // A stand-in takes in the roles that are labelled for it or for one within it, and so its own rules too.
    let stand_ins = Vec::from_iter(absent.iter().flat_map(|NamespacedName { name, .. }| {
        let label = |name: &str| json!({format!("{}/aggregate-to-{name}", kind::RBAC): "true"});
        let within = ["admin", "edit", "view"].into_iter().skip_while(|it| *it != &**name).chain([&**name]);
        let selectors = Vec::from_iter(within.map(|it| json!({"matchLabels": label(it)})));
        let top =
            json!({"metadata": {"name": &**name}, "aggregationRule": {"clusterRoleSelectors": selectors}});
        [top, json!({"metadata": {"labels": label(name)}, "rules": stand_in(name)})]
    }));
    rbac.aggregate(&Vec::from_iter(all(&kind::CLUSTER_ROLES).chain(&stand_ins)));
    rbac.roles.extend(own.iter().map(|it| ((*it).clone(), stand_in(&format!("Role {}", it.name)).into())));
    unread.extend(absent.iter().map(|it| it.name.clone()));
    let mut number = |rules: &Rules| {
        *interned
            .numbers
            .entry(rules.clone())
            .or_insert_with(|| (interned.all.push(rules.clone()), interned.all.len() - 1).1)
    };
    let numbers =
        BTreeMap::from_iter(named.iter().filter_map(|role| Some((role, number(rbac.roles.get(role)?)))));
    let mut found = BTreeMap::<Name, Holdings>::new();
    for (binding, rules) in
        rbac.bindings.values().flatten().filter_map(|it| Some((it, *numbers.get(&it.role)?)))
    {
        let (held, here) = (
            Held { kind: binding.role_kind(), name: binding.role.name.clone(), rules },
            found.entry(binding.place.namespace.clone()).or_default(),
        );
        binding.subjects().for_each(|subject| _ = here.entry(subject).or_default().insert(held.clone()));
    }
    found
}

struct Sides {
    /// Before and after.
    holdings: [BTreeMap<Name, Holdings>; 2],
    rules: Vec<Rules>,
}

impl Sides {
    fn here<'a>(
        &'a self,
        side: usize,
        namespace: &str,
    ) -> impl Iterator<Item = (&'a Subject, &'a BTreeSet<Held>)> + use<'a> {
        self.holdings[side].get(namespace).into_iter().flatten()
    }

    /// All that `subject` holds in `namespace`, by any binding of its own.
    fn all_of(&self, side: usize, namespace: &str, subject: &Subject) -> BTreeSet<&Held> {
        [namespace, ""].iter().filter_map(|it| self.holdings[side].get(*it)?.get(subject)).flatten().collect()
    }

    fn may_read(&self, held: &Held, name: &str) -> bool {
        let right = |verb| Right::Resource { verb, group: "", resource: "secrets", name };
        self.rules[held.rules]
            .iter()
            .any(|rule| ["get", "list", "watch"].into_iter().any(|verb| rule.allows(right(verb))))
    }
}

impl EffectCollector<'_> {
    /// What is held on the side `to` and not on the other.
    fn differing_rights(&mut self, sides: &Sides, to: usize, unread: &BTreeSet<Name>) {
        let mut cases = BTreeMap::<(&Subject, &Held, BTreeSet<&Held>), Vec<&Name>>::new();
        for (namespace, here) in
            sides.holdings[to].iter().filter(|(it, _)| to == 1 || !self.deleted.contains(it))
        {
            for (subject, roles) in here {
                let other = sides.all_of(1 - to, namespace, subject);
                roles.iter().filter(|it| !other.contains(it)).for_each(|role| {
                    cases.entry((subject, role, other.clone())).or_default().push(namespace)
                });
            }
        }
        let (class, verb) = [(Class::RightsLost, "loses"), (Class::RightsGained, "gains")][to];
        for ((subject, role, other), namespaces) in cases {
            let held = Vec::from_iter(other.iter().flat_map(|it| sides.rules[it.rules].iter()));
            let mut rules = Vec::from_iter(sides.rules[role.rules].iter().flat_map(|it| it.beyond(&held)));
            if rules.is_empty() {
                continue;
            }
            let is_whole = !other.iter().any(|it| (it.kind, &it.name) == (role.kind, &role.name));
            let is_overlapped = sides.rules[role.rules].iter().any(|it| it.beyond(&held) != it.beyond(&[]));
            if is_whole && !is_overlapped {
                rules = sides.rules[role.rules].to_vec();
            }
            let is_unread = if role.kind == "Role" {
                rules.iter().any(|it| it.resources == [UNREAD])
            } else {
                unread.contains(&role.name)
            };
            if is_whole && is_unread {
                self.unknown.insert(format!("the rules of {} {} were not read", role.kind, role.name));
                rules.clear();
            }
            let (title, listed) =
                (format!("{} {}", role.kind, role.name), Vec::from_iter(rules.iter().map(Rule::to_string)));
            let what = match is_whole {
                true if role.kind == "ClusterRole" && is_overlapped => {
                    format!("{title} (less what other roles give)")
                }
                true if role.kind == "ClusterRole" || is_unread => title.clone(),
                true => format!("{title} ({})", abridge(&listed, 4)),
                false => format!("{} through {title}", abridge(&listed, 4)),
            };
            let detail =
                json!({"subject": subject, "role": {"kind": role.kind, "name": &*role.name}, "rules": rules});
            let (everywhere, namespaces): (Vec<_>, Vec<_>) =
                namespaces.into_iter().partition(|it| it.is_empty());
            for (namespaces, scope) in [(everywhere, " in every namespace"), (namespaces, "")]
                .into_iter()
                .filter(|(it, _)| !it.is_empty())
            {
                self.changes.add(
                    class,
                    format!("{subject} {verb} {what}{scope}"),
                    detail.clone(),
                    namespaces,
                );
            }
        }
    }

    /// A source and its copies are one Secret. Whoever could read any of them, or could have in its own namespace, gains nothing.
    fn secrets(&mut self, sides: &Sides) {
        let mut memo = HashMap::<(usize, Name), bool>::new();
        let mut readers = |side: usize, namespace: &str, name: &Name| {
            let mut may = |held: &Held| {
                *memo.entry((held.rules, name.clone())).or_insert_with(|| sides.may_read(held, name))
            };
            Vec::from_iter(
                sides
                    .here(side, namespace)
                    .filter(|(_, roles)| roles.iter().any(&mut may))
                    .map(|(subject, _)| subject),
            )
        };
        let mut everywhere = HashMap::<Name, Rc<[Vec<&Subject>; 2]>>::new();
        let mut found = [BTreeMap::<NamespacedName, BTreeMap<&Subject, Vec<&Name>>>::new(), BTreeMap::new()];
        for (side, state) in self.states().into_iter().enumerate() {
            for (NamespacedName { namespace, name }, secret) in state.store.all(&kind::SECRETS) {
                let source =
                    NamespacedName::new(&inherited_from(secret).map_or(namespace.clone(), Name::from), name);
                let global = everywhere
                    .entry(name.clone())
                    .or_insert_with(|| Rc::new([0, 1].map(|side| readers(side, "", name))))
                    .clone();
                let subjects = readers(side, namespace, name).into_iter().chain(global[side].iter().copied());
                let by_subject = found[side].entry(source).or_default();
                subjects
                    .filter(|it| !global[0].contains(it))
                    .for_each(|it| by_subject.entry(it).or_default().push(namespace));
            }
        }
        for (source, subjects) in &found[1] {
            let mut by_places = BTreeMap::<&Vec<&Name>, Vec<&Subject>>::new();
            let at_home = readers(0, &source.namespace, &source.name);
            let is_new = |subject: &Subject| {
                !at_home.contains(&subject)
                    && found[0].get(source).is_none_or(|old| !old.contains_key(subject))
            };
            subjects
                .iter()
                .filter(|(it, _)| is_new(it))
                .for_each(|(subject, places)| by_places.entry(places).or_default().push(subject));
            for (places, subjects) in by_places {
                let (secret, who) = (
                    pleach_core::tenancy::title(source),
                    Vec::from_iter(subjects.iter().map(|it| it.to_string())),
                );
                let text = format!("{} can read Secret {secret}", abridge(&who, 5));
                self.changes.add(
                    Class::SecretReadable,
                    text,
                    json!({"secret": secret, "subjects": subjects}),
                    places,
                );
            }
        }
    }

    pub(super) fn rights(&mut self) {
        if !self.written.iter().any(|(kind, ..)| kind.group == kind::RBAC || **kind == *kind::SECRETS) {
            return;
        }
        let (mut interned, mut unread) = (Interned::default(), BTreeSet::new());
        let is_unread = |role: &NamespacedName| {
            let is_own = usize::from(!role.namespace.is_empty());
            !self.of.knows_roles[is_own]
                && self
                    .states()
                    .iter()
                    .all(|it| it.store.get([&*kind::CLUSTER_ROLES, &kind::ROLES][is_own], role).is_none())
        };
        let holdings = self.states().map(|it| holdings(&it.store, is_unread, &mut interned, &mut unread));
        let sides = Sides { holdings, rules: interned.all };
        (0..2).for_each(|to| self.differing_rights(&sides, to, &unread));
        self.secrets(&sides);
    }
}
