//! What must hold of every rule in `RULES`. A new rule is tested here by its own examples.

use std::collections::BTreeSet;

use pleach_api::webhooks::{Handler, WEBHOOKS, handlers_for};
use pleach_core::admit::{Operation, Request, Resource, Subject, User};
use pleach_core::model::Namespace;
use pleach_core::settings::Settings;
use pleach_core::tenancy::EffectivePolicy;
use pleach_core::tenancy::rules::{AnyRule, RULES, Server, Target, targets};
use pleach_core::tenancy::spec::Spec;
use pleach_core::{Labels, kind, names};
use serde_json::{Value, json};

struct Plain;

impl Server for Plain {
    fn account_mounts_token(&self, _: &str) -> bool {
        false
    }

    fn audiences(&self) -> &[String] {
        &[]
    }
}

fn creation(group: &str, resource: &str, object: &Value) -> Request {
    Request {
        uid: String::new(),
        operation: Operation::Create,
        resource: Resource { group: group.into(), resource: resource.into() },
        namespace: "team".into(),
        user_info: User::default(),
        dry_run: false,
        object: object.clone(),
        old_object: Value::Null,
    }
}

/// Returns what is in force under one policy that has these settings for the rule.
fn in_force(rule: &dyn AnyRule, settings: &Value) -> EffectivePolicy {
    let spec = Spec::parse(&json!({rule.field(): settings}), false).expect("an example is valid");
    EffectivePolicy { policies: vec!["team/p".into()], rules: spec.rules, ..EffectivePolicy::default() }
}

fn labels_under(in_force: &EffectivePolicy) -> [Labels; 2] {
    let mut metadata = Default::default();
    in_force.impose(&Settings::default(), &mut metadata);
    metadata
}

fn refuses(rule: &dyn AnyRule, in_force: &EffectivePolicy, target: &Target, object: &Value) -> bool {
    !rule.check(in_force.rules.of(rule), &creation(target.group, target.resource, object), &Plain).is_empty()
}

#[test]
fn a_lower_policy_never_loosens_a_rule() {
    for rule in RULES.iter().copied() {
        let (settings, objects) = rule.examples();
        assert!(settings.len() > 1 && !objects.is_empty(), "{} needs more examples", rule.field());
        for (upper, lower) in
            settings.iter().flat_map(|upper| settings.iter().map(move |lower| (upper, lower)))
        {
            let above = in_force(rule, upper);
            let mut both = above.clone();
            both.tighten(&in_force(rule, lower));
            assert!(above.is_kept_by(&both), "{upper} is not kept under {lower}");
            for (target, object) in
                rule.targets().iter().flat_map(|target| objects.iter().map(move |object| (target, object)))
            {
                let is_loosened =
                    refuses(rule, &above, target, object) && !refuses(rule, &both, target, object);
                assert!(!is_loosened, "{lower} below {upper} admits {object}");
            }
        }
    }
}

#[test]
fn a_request_that_breaks_a_rule_reaches_its_webhook_in_a_cluster_and_in_a_plan() {
    for rule in RULES.iter().copied() {
        let (settings, objects) = rule.examples();
        for settings in &settings {
            let in_force = in_force(rule, settings);
            let [labels, _] = labels_under(&in_force);
            let mut refuses_any = false;
            for (target, object) in
                rule.targets().iter().flat_map(|target| objects.iter().map(move |object| (target, object)))
            {
                let handlers = handlers_for(&creation(target.group, target.resource, object), &labels);
                let is_refused = refuses(rule, &in_force, target, object);
                refuses_any |= is_refused;
                assert!(
                    !is_refused || handlers.contains(&Handler::Admit(Subject::Rules)),
                    "{settings}: {handlers:?}"
                );
                assert!(
                    !rule.mutates() || handlers.contains(&Handler::Admit(Subject::Defaults)),
                    "{settings}"
                );
            }
            assert_eq!(refuses_any, rule.restricts(in_force.rules.of(rule)), "{settings}");
        }
    }
}

#[test]
fn a_rule_is_recorded_whole_and_refuses_an_unknown_field() {
    for rule in RULES.iter().copied() {
        for mut settings in rule.examples().0 {
            let in_force = in_force(rule, &settings);
            let [labels, annotations] = labels_under(&in_force);
            assert_eq!(
                EffectivePolicy::recorded(&Namespace { labels, annotations, ..Namespace::default() }),
                in_force
            );
            settings["fromALaterRelease"] = json!(true);
            assert!(Spec::parse(&json!({rule.field(): settings}), false).is_err(), "add deny_unknown_fields");
        }
    }
}

#[test]
fn every_rule_is_in_the_docs_and_no_two_webhooks_or_labels_clash() {
    let docs = include_str!("../../../docs/tenancy.md");
    for rule in RULES {
        assert!(
            docs.contains(&format!("  {}:", rule.field())),
            "add {} to the example in docs/tenancy.md",
            rule.field()
        );
    }
    let names = BTreeSet::from_iter(WEBHOOKS.iter().map(|webhook| &webhook.name));
    assert_eq!(names.len(), WEBHOOKS.len(), "rules on one resource must share its Target");
    let labels = BTreeSet::from_iter(targets().into_iter().map(|target| target.label));
    assert!(labels.len() == targets().len() && labels.iter().all(|label| label.starts_with("pleach.dev/")));
}

#[test]
fn a_new_anchor_under_a_policy_gets_its_expiry_before_it_is_judged() {
    let request = creation(names::GROUP, &kind::ANCHORS.resource, &json!({"metadata": {"name": "preview"}}));
    let handlers = handlers_for(&request, &[(names::BOUND.into(), "true".into())].into());
    assert_eq!(handlers, [Subject::Defaults, Subject::Anchor].map(Handler::Admit));
}
