//! Whether a request is admitted.
//!
//! [`admit`] is called until it stops asking for facts. Ancestry and rights are always judged from
//! live answers. The index only says which namespaces lie below one, and where to look for a
//! conflict in a large subtree; a refusal on those grounds is confirmed live.

mod anchor;
mod config;
mod denial;
mod facts;
mod hierarchy;
mod moves;
mod namespace;
mod object;
mod overwrites;
mod relocation;
mod request;
mod tenancy;

use std::cell::OnceCell;

pub use self::denial::Denial;
use self::facts::Case;
pub use self::facts::{Answer, Facts, Need};
pub use self::namespace::label_patch;
pub use self::request::{Operation, Request, Resource, User};
use crate::Name;
use crate::index::Index;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    pub child: Name,
    pub parent: Name,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    /// With the new parent that the request gives to a namespace, if it does.
    Allow(Option<Move>),
    Amend(Amendment),
    Deny(Denial),
    Needs(Vec<Need>),
}

/// What a request is allowed with.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Amendment {
    /// A JSON patch.
    pub patch: Option<serde_json::Value>,
    pub warning: Option<String>,
}

/// Why a rule did not let the request pass.
enum Stop {
    Deny(Denial),
    Needs(Vec<Need>),
}

type Ruling<T = ()> = Result<T, Stop>;

/// The rules of one webhook.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Hierarchy,
    Anchor,
    Config,
    Quota,
    Namespace,
    Object,
    Policy,
    NetworkPolicy,
    Pod,
    /// The one that mutates: a pod's defaults, and an anchor's expiry.
    Defaults,
}

pub fn admit(index: &Index, facts: &Facts, subject: Subject, request: &Request) -> Verdict {
    // Servers before 1.28 send these too, having no matchConditions.
    if request.user_info.username == index.forest().settings.account {
        return Verdict::Allow(None);
    }
    let case = Case { index, facts, request, moved: OnceCell::new(), amendment: OnceCell::new() };
    let ruling = match subject {
        Subject::Hierarchy => hierarchy::admit(&case),
        Subject::Anchor => anchor::admit(&case),
        Subject::Config => config::admit(&case),
        Subject::Quota => config::admit_quota(&case),
        Subject::Namespace => namespace::admit(&case),
        Subject::Object => object::admit(&case),
        Subject::Policy => tenancy::policy(&case),
        Subject::NetworkPolicy => tenancy::network_policy(&case),
        Subject::Pod => tenancy::pod(&case),
        Subject::Defaults => tenancy::defaults(&case),
    };
    match ruling {
        Ok(()) => case.amendment.into_inner().map_or(Verdict::Allow(case.moved.into_inner()), Verdict::Amend),
        Err(Stop::Deny(denial)) => Verdict::Deny(denial),
        Err(Stop::Needs(needs)) => Verdict::Needs(needs),
    }
}
