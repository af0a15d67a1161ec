//! Each parser must give a value or an error for any input, and the value must be usable.
//! `PLEACH_FUZZ` names the parser.

#![no_main]

use std::sync::{Arc, LazyLock};

use pleach_core::admit::{Answer, Facts, Need, Request, Subject, Verdict, admit, label_patch};
use pleach_core::catalog::Catalog;
use pleach_core::index::{Event, Index};
use pleach_core::kind;
use pleach_core::ledger::{Charge, Ledger};
use pleach_core::model::Pair;
use pleach_core::quantity::Quantity;
use pleach_core::read::Reading;
use pleach_core::selector::{KEYS, Selectors};
use pleach_core::settings::{Field, Flags, Settings};

fn selectors(text: &str) {
    let labels = [("a".to_owned(), "b".to_owned())].into();
    for key in KEYS {
        match Selectors::of(&[(key.to_owned(), text.to_owned())].into()) {
            Ok(selectors) => _ = selectors.select(|| &labels),
            Err(error) => assert!(error.to_string().contains(key) && error.to_string().len() < 8192),
        }
    }
}

fn quantities(text: &str) {
    let Ok(quantity) = text.parse::<Quantity>() else { return };
    assert_eq!(quantity.to_string().parse(), Ok(quantity));
    assert_eq!(quantity + quantity - quantity, quantity);
}

/// The first letter picks the flag.
fn flags(text: &str) {
    let (mut flags, mut letters) = (Flags::default(), text.chars());
    let (choice, value) = (letters.next().map_or(0, u32::from), letters.as_str().to_owned());
    match choice % 6 {
        0 => flags.included_regex = value.clone(),
        1 => flags.managed_labels.push(value.clone()),
        2 => flags.excluded.push(value.clone()),
        3 => flags.unpropagated_labels.push(value.clone()),
        4 => flags.nopropagation_labels.push(value.clone()),
        _ => flags.namespace = Some(value.clone()),
    }
    let Ok(settings) = Settings::new(flags) else { return };
    settings.manages(&value);
    settings.fault_in(Field::Label, &Pair { key: value.clone(), value });
    assert!(!settings.manages_key(Field::Label, "a.tree.hnc.x-k8s.io/depth"));
}

static EMPTY_CLUSTER: LazyLock<Index> = LazyLock::new(|| {
    let mut index = Index::default();
    let kinds =
        kind::tree_kinds().into_iter().chain([&*kind::NAMESPACES, &kind::ROLES, &kind::ROLE_BINDINGS]);
    let first = [Event::CrdsGoing([].into()), Event::Discovered(Catalog::default())];
    for event in first.into_iter().chain(kinds.map(|kind| Event::Listed(kind.clone(), Vec::new()))) {
        index.apply(event);
    }
    index
});

fn admission(text: &str) {
    let Some(request) = serde_json::from_str::<Request>(text).ok().filter(Request::is_complete) else {
        return;
    };
    let index = &*EMPTY_CLUSTER;
    label_patch(index.forest(), &Default::default(), &request);
    if let Some(charge) = Charge::between(&request.old_object, &request.object) {
        let _ = Ledger::of(&request.object).book(index, &index.quotas().counts, [], &charge);
    }
    use Subject::*;
    for subject in
        [Hierarchy, Anchor, Config, Quota, Namespace, Object, Policy, NetworkPolicy, Rules, Defaults]
    {
        let (mut facts, mut rounds) = (Facts::new(Arc::default()), 0);
        while let Verdict::Needs(needs) = admit(index, &facts, subject, &request) {
            // Every read finds nothing, and the user may do anything.
            let answer = |need: &Need| {
                if let Need::Right(_) = need {
                    Answer::Whether(true)
                } else {
                    Answer::Read(Reading::Config(None))
                }
            };
            needs.into_iter().for_each(|need| facts.learn(need.clone(), answer(&need)));
            rounds += 1;
            assert!(rounds < 100, "it never stops asking");
        }
    }
}

static TARGET: LazyLock<fn(&str)> = LazyLock::new(|| match std::env::var("PLEACH_FUZZ").as_deref() {
    Ok("selectors") => selectors,
    Ok("quantities") => quantities,
    Ok("flags") => flags,
    _ => admission,
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(text) = std::str::from_utf8(bytes) {
        TARGET(text);
    }
});
