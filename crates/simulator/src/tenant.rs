//! What a tenant asks of the API server, and the histories in which admission is on.
//!
//! `n0` is the platform's. The tenant is an admin of `n1` and of every other namespace, and tries all that
//! `admin` allows. In some seeds it may also edit and delete Namespaces.

use fastrand::Rng;
use pleach_core::index::Key;
use pleach_core::model::{Namespace, items};
use pleach_core::names;
use pleach_core::quota::NamespacedName;
use pleach_core::time::time_at;
use serde_json::{Value, json};

use crate::facts::{BINDING, N, Selector};
use crate::server::{Server, Stream, anchor_key, name, object_key};
use crate::step::{Fault, Maker, Step, mix, pick, replica};

pub const TENANTS_FINALIZER: &str = "tenant.example/hold";

/// An object that the tenant can put a finalizer on.
#[derive(Debug, Clone, Copy)]
pub enum Target {
    Anchor(Anchor),
    Hierarchy(usize),
    Binding(usize),
    Boundary(usize),
}

/// One of the anchors named for `child`. During a move there are two.
#[derive(Debug, Clone, Copy)]
pub struct Anchor {
    child: usize,
    /// Whether it is the one in the namespace with the higher number.
    last: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Ask {
    CreateAnchor {
        parent: usize,
        child: usize,
    },
    Delete(Target),
    AddFinalizer(Target),
    RemoveFinalizers(Target),
    SetAnchorStatus(Anchor, &'static str),
    EditAnchorSpec(Anchor),
    ExpireNow(Anchor),
    SetParent {
        child: usize,
        parent: Option<usize>,
    },
    Move {
        child: usize,
        parent: usize,
    },
    CancelMove(usize),
    AllowCascade(usize, bool),
    CreateSecret(usize),
    AnnotateParent {
        child: usize,
        parent: Option<usize>,
    },
    AnnotateSubnamespace {
        child: usize,
        parent: Option<usize>,
    },
    DeleteNamespace(usize),
    /// The manager, and not the tenant, deletes an anchor that has expired.
    Expire,
}

/// How far a request is taken in one step.
#[derive(Debug, Clone, Copy)]
pub enum Until {
    Stages(usize),
    Admitted,
    Stored,
    /// Another webhook refuses it once ours has admitted it.
    Refused,
}

#[derive(Debug, Clone)]
pub enum Edit {
    Create(Value),
    /// A merge patch.
    Patch(Value),
    Delete,
}

impl Ask {
    pub fn edits_a_namespace(self) -> bool {
        matches!(
            self,
            Self::AnnotateParent { .. } | Self::AnnotateSubnamespace { .. } | Self::DeleteNamespace(_)
        )
    }
}

impl Server {
    fn key_of(&self, target: Target) -> Option<Key> {
        match target {
            Target::Anchor(Anchor { child, last }) => {
                let holders = (1..N).filter(|at| self.facts.spaces[*at].anchors[child].is_some());
                let parent = if last { holders.max()? } else { holders.min()? };
                Some(anchor_key(parent, child))
            }
            Target::Hierarchy(at) => Some(Key::Hierarchy(name(at))),
            Target::Binding(at) => Some(object_key(at, BINDING)),
            Target::Boundary(at) => {
                Some(Key::Boundary(NamespacedName::new(&name(at), &names::BOUNDARY_NAME.into())))
            }
        }
    }

    /// Returns the request that carries out `ask`, or `None` if there is nothing for it to act on.
    pub fn request_for(&self, ask: Ask) -> Option<(Key, Edit)> {
        let named = |parent: Option<usize>| parent.map(|parent| name(parent).to_string());
        let annotation = |key: &str, value: Value| json!({"metadata": {"annotations": {key: value}}});
        let finalizers = |all: &[Value]| Edit::Patch(json!({"metadata": {"finalizers": all}}));
        let on_anchor = |anchor, patch| Some((self.key_of(Target::Anchor(anchor))?, Edit::Patch(patch)));
        let on_namespace = |at, patch| Some((Key::Namespace(name(at)), Edit::Patch(patch)));
        let on_hierarchy = |at, patch| {
            let key = Key::Hierarchy(name(at));
            let edit = if self.get(&key).is_some() { Edit::Patch(patch) } else { Edit::Create(patch) };
            Some((key, edit))
        };
        match ask {
            Ask::CreateAnchor { parent, child } => Some((anchor_key(parent, child), Edit::Create(json!({})))),
            Ask::Delete(target) => Some((self.key_of(target)?, Edit::Delete)),
            Ask::AddFinalizer(target) => {
                let key = self.key_of(target)?;
                let held = items(&self.get(&key)?["metadata"]["finalizers"]);
                let is_held = held.iter().any(|finalizer| finalizer == TENANTS_FINALIZER);
                (!is_held).then(|| (key, finalizers(&[held, &[json!(TENANTS_FINALIZER)]].concat())))
            }
            Ask::RemoveFinalizers(target) => Some((self.key_of(target)?, finalizers(&[]))),
            Ask::SetAnchorStatus(anchor, state) => on_anchor(anchor, json!({"status": {"status": state}})),
            Ask::EditAnchorSpec(anchor) => {
                let label = json!({"key": "team", "value": self.version.to_string()});
                on_anchor(anchor, json!({"spec": {"labels": [label]}}))
            }
            Ask::ExpireNow(anchor) => {
                on_anchor(anchor, annotation(names::EXPIRES, json!(time_at(self.time_of_day))))
            }
            Ask::SetParent { child, parent } => {
                on_hierarchy(child, json!({"spec": {"parent": named(parent)}}))
            }
            Ask::Move { child, parent } => {
                let namespace = Namespace::of(self.get(&Key::Namespace(name(child)))?);
                let route = format!("{}/{}", namespace.annotated_parent()?, name(parent));
                on_hierarchy(child, annotation(names::MOVE, json!(route)))
            }
            Ask::CancelMove(at) => on_hierarchy(at, annotation(names::MOVE, Value::Null)),
            Ask::AllowCascade(at, allow) => {
                on_hierarchy(at, json!({"spec": {"allowCascadingDeletion": allow}}))
            }
            Ask::CreateSecret(at) => {
                Some((object_key(at, 0), Edit::Create(json!({"data": self.version + 1}))))
            }
            Ask::AnnotateParent { child, parent } => {
                on_namespace(child, annotation(names::PARENT, json!(named(parent))))
            }
            Ask::AnnotateSubnamespace { child, parent } => {
                on_namespace(child, annotation(names::SUBNAMESPACE_OF, json!(named(parent))))
            }
            Ask::DeleteNamespace(at) => Some((Key::Namespace(name(at)), Edit::Delete)),
            Ask::Expire => None,
        }
    }
}

fn own(rng: &mut Rng) -> usize {
    rng.usize(1..N)
}

fn below_the_top(rng: &mut Rng) -> usize {
    rng.usize(2..N)
}

fn maybe_parent(rng: &mut Rng) -> Option<usize> {
    (rng.u8(..8) > 0).then(|| own(rng))
}

fn anchor(rng: &mut Rng) -> Anchor {
    Anchor { child: below_the_top(rng), last: rng.bool() }
}

fn target(rng: &mut Rng) -> Target {
    match rng.u8(..6) {
        0 => Target::Hierarchy(own(rng)),
        1 | 2 => Target::Binding(own(rng)),
        3 => Target::Boundary(own(rng)),
        _ => Target::Anchor(anchor(rng)),
    }
}

fn until(rng: &mut Rng) -> Until {
    match rng.u8(..12) {
        0..3 => Until::Stages(rng.usize(1..30)),
        3..6 => Until::Admitted,
        6 => Until::Refused,
        _ => Until::Stored,
    }
}

fn submit(ask: Ask, rng: &mut Rng) -> Step {
    Step::Submit { ask, replica: replica(rng), until: until(rng) }
}

/// The kinds of step, with their weights. The first three need the right to edit Namespaces.
const KINDS: [(u32, Maker); 32] = [
    (2, |rng| submit(Ask::AnnotateParent { child: below_the_top(rng), parent: maybe_parent(rng) }, rng)),
    (2, |rng| {
        let parent = maybe_parent(rng).filter(|_| rng.bool());
        submit(Ask::AnnotateSubnamespace { child: below_the_top(rng), parent }, rng)
    }),
    (2, |rng| submit(Ask::DeleteNamespace(below_the_top(rng)), rng)),
    (8, |rng| submit(Ask::CreateAnchor { parent: own(rng), child: below_the_top(rng) }, rng)),
    (6, |rng| submit(Ask::Delete(Target::Anchor(anchor(rng))), rng)),
    (2, |rng| submit(Ask::Delete(target(rng)), rng)),
    (2, |rng| submit(Ask::AddFinalizer(target(rng)), rng)),
    (3, |rng| submit(Ask::RemoveFinalizers(target(rng)), rng)),
    (2, |rng| submit(Ask::SetAnchorStatus(anchor(rng), pick(rng, &["Conflict", "Missing", "Ok", ""])), rng)),
    (1, |rng| submit(Ask::EditAnchorSpec(anchor(rng)), rng)),
    (1, |rng| submit(Ask::ExpireNow(anchor(rng)), rng)),
    (5, |rng| submit(Ask::SetParent { child: own(rng), parent: maybe_parent(rng) }, rng)),
    (7, |rng| submit(Ask::Move { child: below_the_top(rng), parent: own(rng) }, rng)),
    (1, |rng| submit(Ask::CancelMove(below_the_top(rng)), rng)),
    (4, |rng| submit(Ask::AllowCascade(own(rng), rng.bool()), rng)),
    (3, |rng| submit(Ask::CreateSecret(own(rng)), rng)),
    (10, |rng| Step::Proceed { request: rng.usize(..4), until: until(rng) }),
    (1, |_| Step::DeleteObject { namespace: 0, slot: BINDING }),
    (2, |_| Step::AnHourPasses),
    (2, |rng| Step::Pin(own(rng))),
    (8, |rng| Step::Tidy { replica: replica(rng), stages: pick(rng, &[1, 2, 4, 20, 20, 20]) }),
    (6, |rng| Step::Kubernetes(rng.usize(1..12))),
    (3, |rng| Step::Deliver(replica(rng), pick(rng, &Stream::ALL[1..4]))),
    (2, |rng| Step::Stall(replica(rng), pick(rng, &Stream::ALL[1..4]))),
    (1, |rng| Step::StallList(replica(rng))),
    (2, |rng| Step::Resume(replica(rng))),
    (16, |rng| Step::Run(replica(rng), rng.usize(..3) * rng.usize(..6))),
    (8, |rng| Step::Begin(0, rng.usize(..24))),
    (8, |rng| {
        let fault = pick(rng, &[Fault::None, Fault::None, Fault::None, Fault::Refused, Fault::ReplyLost]);
        Step::Advance { replica: replica(rng), job: rng.usize(..4), stages: rng.usize(1..24), fault }
    }),
    (1, |_| Step::Arrive),
    (1, |rng| if rng.u8(..4) == 0 { Step::Kill(replica(rng)) } else { Step::Settle }),
    (4, |rng| Step::Wait { milliseconds: pick(rng, &[100, 300, 1000, 6000, 6000]) }),
];

/// Returns a request that, by racing with `ask`, could cause a change that nobody allowed.
fn rival(ask: Ask, rng: &mut Rng) -> Option<Ask> {
    let delete = |child, last| Ask::Delete(Target::Anchor(Anchor { child, last }));
    Some(match ask {
        Ask::CreateAnchor { parent, child }
        | Ask::Move { parent, child }
        | Ask::SetParent { parent: Some(parent), child } => match rng.u8(..6) {
            0 | 1 => delete(parent, true),
            2 => delete(child, rng.bool()),
            3 => Ask::SetParent { child: parent, parent: Some(child) },
            4 => Ask::Move { child: parent, parent: child },
            _ => Ask::CreateSecret(parent),
        },
        Ask::Delete(Target::Anchor(Anchor { child: top, .. })) | Ask::DeleteNamespace(top) => {
            match rng.u8(..4) {
                0 => Ask::CreateAnchor { parent: top, child: below_the_top(rng) },
                1 => Ask::Move { child: below_the_top(rng), parent: top },
                2 => Ask::SetParent { child: below_the_top(rng), parent: Some(top) },
                _ => Ask::AllowCascade(1, false),
            }
        }
        Ask::RemoveFinalizers(Target::Anchor(anchor)) | Ask::SetAnchorStatus(anchor, _) => {
            Ask::Delete(Target::Anchor(anchor))
        }
        _ => return None,
    })
}

/// Returns requests that undo `ask` while the manager may be acting on it.
fn retraction(ask: Ask, rng: &mut Rng) -> Vec<Ask> {
    match ask {
        Ask::Move { child, .. } => vec![Ask::CancelMove(child)],
        Ask::CreateAnchor { child, .. } => {
            let anchor = Anchor { child, last: rng.bool() };
            let disowned = rng.bool().then_some(Ask::SetAnchorStatus(anchor, "Conflict"));
            disowned.into_iter().chain([Ask::Delete(Target::Anchor(anchor))]).collect()
        }
        _ => Vec::new(),
    }
}

/// Returns steps that race `ask` with a conflicting request. Independent random steps seldom produce such a
/// pair.
fn race(ask: Ask, rng: &mut Rng) -> Vec<Step> {
    let stored = |ask, replica| Step::Submit { ask, replica, until: Until::Stored };
    let mut steps = match rng.u8(..6) {
        0 => vec![Step::StallList(0)],
        1 => vec![Step::Stall(1, Stream::Namespaces), Step::Stall(1, Stream::Hierarchies)],
        _ => Vec::new(),
    };
    let until = if rng.bool() { Until::Stored } else { pick(rng, &[Until::Admitted, Until::Stages(12)]) };
    steps.extend([
        Step::Submit { ask, replica: replica(rng), until },
        Step::Run(0, pick(rng, &[0, 1, 2, 3, 4, 20])),
    ]);
    steps.extend((0..rng.usize(..4)).map(|_| Step::Send(0)));
    if rng.u8(..3) == 0 {
        steps.extend(retraction(ask, rng).into_iter().map(|ask| stored(ask, 0)));
    }
    if rng.u8(..3) == 0 {
        let chores = [Step::Run(0, 0), Step::Tidy { replica: 0, stages: 20 }];
        steps.extend([&chores[..], &[Step::Wait { milliseconds: 6000 }], &chores, &chores, &chores].concat());
    }
    if let Some(rival) = rival(ask, rng) {
        steps.push(if rng.bool() { stored(rival, rng.usize(..2)) } else { submit(rival, rng) });
    }
    steps.extend([Step::Run(0, rng.usize(..6)), Step::Kubernetes(rng.usize(..2))]);
    if rng.bool() {
        steps.push(Step::Proceed { request: 0, until: Until::Stored });
    }
    if rng.u8(..4) == 0 {
        steps.push(Step::Settle);
    }
    steps
}

pub fn history(seed: u64) -> Vec<Step> {
    let rng = &mut Rng::with_seed(seed ^ 0x007e_4a47);
    let full =
        |child, parent| [Step::CreateNamespace(child), Step::SetParent { child, parent: Some(parent) }];
    let mut steps = vec![Step::CreateNamespace(0)];
    steps.extend(full(1, 0));
    let mut made = vec![1];
    let mut full_children = Vec::new();
    for child in 2..N {
        let parent = pick(rng, &made).max(pick(rng, &made));
        match rng.u8(..10) {
            0..3 => {
                steps.extend(full(child, parent));
                full_children.push(child);
            }
            3..8 => steps.extend([Step::CreateAnchor { parent, child }, Step::Settle]),
            _ => continue,
        }
        made.push(child);
    }
    steps.extend([
        Step::AllowCascade(1, rng.bool()),
        Step::PutSource { namespace: 0, slot: BINDING, selector: Selector::Absent },
        Step::SetQuota(0, Some(2)),
        Step::SetPolicy(0, Some((1, rng.bool()))),
        Step::Limit { namespace: 0, max: rng.bool().then(|| rng.usize(1..3)), expires: rng.u8(..4) == 0 },
    ]);
    if rng.u8(..4) == 0 {
        steps.push(Step::Limit { namespace: below_the_top(rng), max: Some(1), expires: false });
    }
    // Only the initial tree is known here, so only the first race can be aimed at a move that is possible.
    let child = made[made.len() - 1];
    let parent = pick(rng, &made);
    let first = if full_children.contains(&child) {
        Ask::SetParent { child, parent: Some(parent) }
    } else {
        Ask::Move { child, parent }
    };
    steps.extend([Step::PutSource { namespace: child, slot: 0, selector: Selector::Absent }, Step::HandOver]);
    if child != parent {
        steps.extend(race(first, rng));
    }
    let kinds = if rng.u8(..4) == 0 { &KINDS[..] } else { &KINDS[3..] };
    let mut next = mix(kinds, rng);
    for _ in 0..rng.usize(15..60) {
        match next(rng) {
            Step::Submit { ask, .. } if rng.bool() => steps.extend(race(ask, rng)),
            step => steps.push(step),
        }
    }
    steps
}
