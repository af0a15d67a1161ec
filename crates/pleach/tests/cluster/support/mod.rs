//! Clusters, users and waiting.

mod api;
pub mod browser;
mod cluster;
pub mod customized;
pub mod hnc;
pub mod objects;
mod programs;
mod proxy;
pub mod slow;
pub mod team;
pub mod tenancy;
pub mod terraform;

use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

pub use pleach_core::kind::{
    ANCHORS, CONFIG_MAPS, CONFIGS, CRDS, HIERARCHIES, MUTATING_WEBHOOKS, NAMESPACES, ROLE_BINDINGS, ROLES,
    SECRETS, SERVICES, VALIDATING_WEBHOOKS,
};
pub use pleach_core::model::{items, text};
pub use pleach_core::names::{
    EXTERNAL_MANAGER, GENERATED_QUOTA as GENERATED, HAS_CHILDREN, INCLUDED, INHERITED_FROM, PARENT,
    SUBNAMESPACE_OF, tree_label,
};
pub use pleach_core::selector::{ALL, NONE, SELECT, TREE_SELECT};
pub use serde_json::{Value, json};

pub use self::api::{Api, Reply};
pub use self::cluster::{Cluster, OUTSIDE, UNMADE, programs, shared, shared_cluster};
pub use self::objects::*;
pub use self::programs::{Dialogue, HNS, PLEACH, Ran, Streaming, helm, manifests, run, saved};
pub use self::proxy::{Fate, Proxy};

/// Names that no other test has, in alphabetical order.
pub fn names<const N: usize>() -> [String; N] {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let test = NEXT.fetch_add(1, Ordering::Relaxed);
    std::array::from_fn(|n| format!("t{test}-{}", char::from(b'a' + n as u8)))
}

#[track_caller]
pub fn eventually_eq<T: PartialEq<U> + Debug, U: Debug>(mut probe: impl FnMut() -> T, expected: U) {
    let started = Instant::now();
    loop {
        let found = probe();
        if found == expected {
            return;
        }
        assert!(
            started.elapsed() < Duration::from_secs(std::env::var("WAIT").map_or(60, |s| s.parse().unwrap())),
            "expected {expected:?}, and it stays {found:?}"
        );
        std::thread::sleep(Duration::from_millis(25) + started.elapsed() / 20);
    }
}

#[track_caller]
pub fn eventually(probe: impl FnMut() -> bool) {
    eventually_eq(probe, true);
}

#[track_caller]
pub fn assert_has(found: &str, fragments: &[&str]) {
    for fragment in fragments {
        assert!(found.contains(fragment), "{fragment:?} is not in:\n{found}");
    }
}

/// A refusal by one of our webhooks.
#[track_caller]
pub fn denied(reply: Reply, code: u16, fragments: &[&str]) {
    let error = reply.expect_err("the request was admitted");
    assert_has(&error.to_string(), &[".hnc.x-k8s.io\" denied the request"]);
    assert_has(&error.to_string(), fragments);
    assert_eq!(error.code(), Some(code), "{error}");
}
