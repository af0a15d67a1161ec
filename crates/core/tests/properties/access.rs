//! Properties of `Rule::beyond`, which finds what one RBAC rule allows beyond others.

use pleach_core::access::{Right, Rule};
use proptest::prelude::*;
use proptest::sample::subsequence;
use serde_json::json;

fn rule() -> impl Strategy<Value = Rule> {
    let some = |all: &'static [&'static str], least| subsequence(all, least..3);
    let parts = (
        some(&["get", "list", "*"], 1),
        some(&["", "apps", "*"], 1),
        some(&["a", "a/s", "b", "*/s", "*"], 1),
        some(&["x", "y"], 0),
    );
    parts.prop_map(|(verbs, groups, resources, names)| {
        Rule::of(
            &json!({"verbs": verbs, "apiGroups": groups, "resources": resources, "resourceNames": names}),
        )
    })
}

fn pairs<'a>(firsts: &[&'a str], seconds: &[&'a str]) -> Vec<(&'a str, &'a str)> {
    firsts.iter().flat_map(|first| seconds.iter().map(move |second| (*first, *second))).collect()
}

proptest! {
    #![proptest_config(crate::config())]

    #[test]
    fn beyond_lists_every_new_right_and_is_empty_if_there_is_none(
        own in rule(),
        held in proptest::collection::vec(rule(), 0..5),
    ) {
        let beyond = own.beyond(&Vec::from_iter(&held));
        let mut any = false;
        for (verb, group) in pairs(&["get", "list", "other"], &["", "apps", "other"]) {
            for (resource, name) in pairs(&["a", "a/s", "b", "c", "c/s"], &["", "x", "y"]) {
                let right = Right::Resource { verb, group, resource, name };
                let is_new = own.allows(right) && !held.iter().any(|rule| rule.allows(right));
                let is_listed = beyond.iter().any(|rule| rule.allows(right));
                prop_assert!((is_listed || !is_new) && (own.allows(right) || !is_listed), "{right:?}");
                any |= is_new;
            }
        }
        prop_assert_eq!(any, !beyond.is_empty());
    }
}
