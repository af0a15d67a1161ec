//! The answers to a TreeReview.

use std::collections::BTreeMap;

use pleach_core::explain::{self, LiveObject};
use pleach_core::index::ObjectKey;
use pleach_core::kind;

use crate::fixture::*;

#[test]
fn a_caller_sees_each_namespace_under_the_nearest_one_that_they_may_use() {
    let usable = ["acme", "web", "other"].map(Into::into).into();
    let expected = json!([
        {"name": "acme", "subnamespace": false},
        {"name": "other", "subnamespace": false},
        {"name": "web", "under": "acme", "subnamespace": true},
    ]);
    assert_eq!(json!(explain::members(acme().index().forest(), &usable)), expected);
}

#[test]
fn the_answer_about_an_object_describes_only_what_the_caller_may_read() {
    let source = secret("acme", "token", "value");
    let withheld = source.clone().annotated("propagate.hnc.x-k8s.io/none", "true");
    // Each row is the destination, the source, whether the caller may read it, and what the answer says.
    let rows = [
        ("eng", &source, true, "The one in acme is the source", true),
        ("eng", &withheld, true, "propagate.hnc.x-k8s.io/none", true),
        ("eng", &withheld, false, "propagate.hnc.x-k8s.io/none", false),
        ("eng", &withheld, false, "you may not read", true),
        ("stray", &source, true, "Halted", true),
        ("excluded", &source, true, "Unmanaged", true),
    ];
    for (namespace, source, readable, fragment, is_said) in rows {
        let key =
            ObjectKey { kind: kind::SECRETS.clone(), namespace: namespace.into(), name: "token".into() };
        let sightings = BTreeMap::from([
            (namespace.into(), LiveObject { object: None, readable: true }),
            ("acme".into(), LiveObject { object: Some(source.clone()), readable }),
        ]);
        let answer = json!(explain::why(acme_with([source.clone()]).index(), &key, &sightings, None));
        assert_eq!(answer.to_string().contains(fragment), is_said, "{answer}");
    }
}
