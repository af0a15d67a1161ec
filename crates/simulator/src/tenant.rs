//! What a tenant asks of the API server, and the histories in which admission is on.
//!
//! `n0` is the platform's. The tenant is an admin of `n1` and of every other namespace, and tries all that
//! `admin` allows. In some seeds it may also edit and delete Namespaces.

use fastrand::Rng;

use crate::facts::{BINDING, N, Selector};
use crate::server::Stream;
use crate::step::{Fault, Maker, Step, mix, pick, replica};

use crate::ask::{Anchor, Ask, Target, Until};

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

/// The kinds of step, with their weights. The first four need the right to edit Namespaces.
const KINDS: [(u32, Maker); 33] = [
    (2, |rng| submit(Ask::LiftGuardrail { namespace: own(rng), by_label: rng.bool() }, rng)),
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
    let kinds = if rng.u8(..4) == 0 { &KINDS[..] } else { &KINDS[4..] };
    let mut next = mix(kinds, rng);
    for _ in 0..rng.usize(15..60) {
        match next(rng) {
            Step::Submit { ask, .. } if rng.bool() => steps.extend(race(ask, rng)),
            step => steps.push(step),
        }
    }
    steps
}
