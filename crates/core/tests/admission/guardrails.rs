//! Guardrails and freezes, as `core` judges them.

use pleach_core::admit::{self, Facts, Operation, Request, Subject, User, Verdict};
use pleach_core::json::merge;
use pleach_core::tenancy::rules::{Binding, Mode, RuleSet};
use pleach_core::tenancy::spec::Spec;
use pleach_core::{kind, v1alpha1};

use crate::fixture::*;
use crate::guardrail_cases::{self as cases, Verb};

fn creation(object: &Value) -> Request {
    let [api_version, name] = [&object["apiVersion"], &object["kind"]].map(|field| field.as_str().unwrap());
    let (group, version) = kind::group_version(api_version);
    let stored =
        Request::of_stored(&kind::kind(group, version, &v1alpha1::guess_plural(name), name), object.clone());
    Request { user_info: User::default(), ..stored }
}

fn refusal(world: &World, request: &Request) -> Option<String> {
    let facts = Facts::new(world.index().forest().settings.clone());
    match admit::admit(world.index(), &facts, Subject::Guardrails, request) {
        Verdict::Allow(_) => None,
        Verdict::Deny(denial) if denial.code == 403 => Some(denial.message),
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_shared_table_holds() {
    let of_group = |group: cases::Group| [namespace(group.namespace), tenancy(group.namespace, group.spec)];
    let world = World::of(cases::groups().into_iter().flat_map(of_group).collect());
    cases::assert_verdicts(|_, case| {
        let mut request = creation(&case.object);
        let account = case.user.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
        request.user_info.groups.extend(account.map(|(home, _)| format!("system:serviceaccounts:{home}")));
        request.user_info.username = case.user.into();
        match &case.verb {
            Verb::Create => {}
            Verb::Delete => {
                (request.operation, request.old_object) = (Operation::Delete, request.object.take())
            }
            Verb::Patch(subresource, patch) => {
                (request.operation, request.old_object) = (Operation::Update, case.object.clone());
                request.sub_resource = subresource.to_string();
                merge(&mut request.object, patch);
            }
        }
        refusal(&world, &request)
    });
}

/// The tests' API servers have the feature gates for these off.
#[test]
fn image_volumes_and_data_sources_in_other_namespaces_are_judged() {
    let guardrails = json!({"images": {"allow": ["r.example"]}, "volumes": {"preBound": "Deny"}});
    let world = acme_with([tenancy("eng", json!({"guardrails": guardrails}))]);
    let mounting =
        |image: &str| cases::pod(json!({"volumes": [{"name": "v", "image": {"reference": image}}]}));
    let copying = |home: &str| cases::claim(json!({"dataSourceRef": {"namespace": home}}));
    let objects = [mounting("r.example/a"), mounting("evil.test/a"), copying(""), copying("bank")];
    let is_refused =
        |object| refusal(&world, &Request { namespace: "web".into(), ..creation(&object) }).is_some();
    assert_eq!(objects.map(is_refused), [false, true, false, true]);
}

#[test]
fn levels_combine_within_a_mode() {
    let upper = json!({
        "images": {"allow": ["r.example", "q.example/a"]},
        "hostnames": {"allow": ["*.example.com"]},
        "classes": {"storage": {"allow": ["a", "b", "c"], "default": "a"}},
        "services": {"externalIPs": ["192.0.2.0/24"]},
        "nodes": {"pools": [{"pool": "a"}, {"pool": "b"}]},
    });
    let middle = json!({
        "images": {"allow": ["r.example/{namespace}", "q.example", "evil.test"]},
        "hostnames": {"allow": ["*.a.example.com", "example.com"]},
        "classes": {"storage": {"default": "b"}},
        "services": {"externalIPs": ["192.0.0.0/16"]},
        "nodes": {"pools": [{"zone": "1"}, {"pool": "c"}]},
    });
    let world = acme_with([
        tenancy("acme", json!({"guardrails": upper})),
        tenancy("eng", json!({"guardrails": middle})),
        tenancy("web", json!({"guardrails": {"classes": {"storage": {"allow": ["a", "c"]}}}})),
        tenancy("ops", json!({"guardrails": {"mode": "Warn", "images": {"allow": ["evil.test"]}}})),
    ]);
    let annotations = |name: &str| world.stored(&namespace(name))["metadata"]["annotations"].clone();
    let expected = [
        ("images", "q.example/a r.example/web"),
        ("hostnames", "*.a.example.com"),
        ("storage-classes", "a c"),
        ("external-ips", "192.0.2.0/24"),
        ("node-pools", "pool=a,zone=1 pool=b,zone=1"),
        ("tolerations", "*"),
    ];
    for (limit, words) in expected {
        assert_eq!(annotations("web")[Mode::Enforce.key(limit)], words);
    }
    let record: Value =
        serde_json::from_str(annotations("web")["pleach.dev/in-force"].as_str().unwrap()).unwrap();
    assert_eq!(record["guardrails"]["Enforce"]["classes"]["storage"]["default"], "a");
    let by_mode = Mode::AT_ADMISSION.map(|mode| annotations("ops")[mode.key("images")].clone());
    assert_eq!(by_mode, ["q.example/a r.example", "evil.test"]);
}

#[test]
fn a_bad_entry_is_refused_by_field_with_the_form_that_is_wanted() {
    let too_many = Vec::from_iter((0..65).map(|number| format!("r{number}.example")));
    let table = [
        (json!({"images": {"allow": ["r.example", "nginx"]}}), "images.allow[1]", "docker.io/library/nginx"),
        (json!({"images": {"allow": ["r.example/a:1"]}}), "images.allow[0]", "no tag"),
        (json!({"images": {"allow": ["r.example/a' || true"]}}), "images.allow[0]", "registry's host"),
        (json!({"images": {"allow": too_many}}), "images.allow", "at most 64"),
        (json!({"images": {"pullPolicy": "Never"}}), "images.pullPolicy", "`Always`"),
        (json!({"hostnames": {"allow": ["*"]}}), "hostnames.allow[0]", "*.example.com"),
        (json!({"hostnames": {"allow": ["a b.test"]}}), "hostnames.allow[0]", "lower case"),
        (json!({"hostnames": {"collisions": "Deny", "levelsUp": 9}}), "hostnames.levelsUp", "leave it out"),
        (json!({"classes": {"storage": {"allow": ["*"]}}}), "classes.storage.allow[0]", "name of a class"),
        (
            json!({"classes": {"storage": {"allow": ["a"], "default": "b"}}}),
            "classes.storage.default",
            "allow",
        ),
        (json!({"classes": {"gateway": {"default": "a"}}}), "classes.gateway.default", "leave it out"),
        (json!({"services": {"types": ["nodeport"]}}), "services.types[0]", "NodePort"),
        (json!({"services": {"externalIPs": ["192.0.2.5"]}}), "services.externalIPs[0]", "/32"),
        (json!({"services": {"externalIPs": ["192.0.2.5/8"]}}), "services.externalIPs[0]", "first address"),
        (json!({"nodes": {"pools": [{}]}}), "nodes.pools[0]", "{pool: shop}"),
        (json!({"metadata": [{"forbidLabels": ["a*b"]}]}), "metadata[0].forbidLabels[0]", "its start and *"),
        (json!({"metadata": [{"kinds": ["Service"]}]}), "metadata[0]", "give forbidLabels"),
        (
            json!({"metadata": [{"kinds": ["K".repeat(300)], "requireLabels": too_many[1..]}]}),
            "metadata",
            "16 KiB",
        ),
        (json!({"image": {}}), "image", "`images`"),
        (json!({"mode": "Block"}), "mode", "`Enforce`"),
    ];
    for (guardrails, path, form) in table {
        let errors = Spec::parse(&json!({"guardrails": guardrails}), false).unwrap_err().0;
        assert!(
            errors[0].path == format!("spec.guardrails.{path}") && errors[0].remedy.contains(form),
            "{errors:?}"
        );
    }
    for spec in [
        json!({"guardrails": []}),
        json!({"guardrails": {"freeze": {}}}),
        json!({"images": {"allow": []}}),
        json!({"freeze": {"until": "tomorrow"}}),
        json!({"freeze": {"except": [{"kind": "User", "name": "a\tUser:b"}]}}),
        json!({"freeze": {"except": [{"kind": "ServiceAccount", "name": "a"}]}}),
    ] {
        assert!(Spec::parse(&spec, false).is_err(), "{spec}");
    }
}

#[test]
fn no_lower_policy_loosens_or_adds_more_than_it_says() {
    let rng = &mut fastrand::Rng::with_seed(19);
    let some = |rng: &mut fastrand::Rng, all: Value| {
        let chosen = all.as_array().unwrap().iter().filter(|_| rng.bool()).cloned().collect();
        if rng.u8(..4) == 0 { Value::Null } else { chosen }
    };
    let images = json!(["r.example", "r.example/a", "r.example/a/b", "r.example/ab", "docker.io/library"]);
    let hosts = json!(["a.test", "*.a.test", "b.a.test", "*.b.a.test", "ba.test"]);
    let ranges = json!(["10.0.0.0/8", "10.1.0.0/16", "10.1.2.3/32", "2001:db8::/32"]);
    let pools = json!([{"pool": "a"}, {"pool": "b"}, {"zone": "1"}, {"pool": "a", "zone": "2"}]);
    let level = |rng: &mut fastrand::Rng| {
        let guardrails = json!({
            "images": {"allow": some(rng, images.clone())},
            "hostnames": {"allow": some(rng, hosts.clone())},
            "services": {"externalIPs": some(rng, ranges.clone())},
            "nodes": {"pools": some(rng, pools.clone()), "tolerations": some(rng, json!(["a", "b"]))},
            "classes": {"priority": {"allow": some(rng, json!(["a", "b"]))}},
        });
        let spec = Spec::parse(&json!({"guardrails": guardrails}), false).unwrap();
        spec.guardrails.bound(&Binding { namespace: "a", levels_up: 0, now: 0 })
    };
    let pod = |image: &str, more: Value| {
        let mut pod = cases::running(image);
        merge(&mut pod["spec"], &more);
        pod
    };
    let mut objects =
        Vec::from(["a.test", "b.a.test", "c.b.a.test", "*.a.test", "ba.test"].map(cases::hosting));
    objects.extend(
        ["10.1.2.3", "10.1.0.1", "10.2.0.1"].map(|address| cases::service(json!({"externalIPs": [address]}))),
    );
    for image in ["r.example/a/b/c", "r.example/a", "r.example/ab", "nginx"] {
        objects.extend([
            pod(image, json!({"nodeSelector": {"pool": "a", "zone": "1"}, "priorityClassName": "a"})),
            pod(image, json!({"nodeSelector": {"pool": "a", "zone": "2"}, "tolerations": [{"key": "b"}]})),
            pod(image, json!({"nodeSelector": {"pool": "b"}})),
        ]);
    }
    let requests = Vec::from_iter(objects.iter().map(creation));
    let mut admitted = 0;
    for _ in 0..300 {
        let levels = [level(rng), level(rng), level(rng)];
        let mut all = RuleSet::default();
        levels.iter().for_each(|lower| all.tighten(lower));
        for request in &requests {
            let passes = |rules: &RuleSet| rules.offences_of(request).is_empty();
            assert_eq!(passes(&all), levels.iter().all(passes), "{levels:?} {}", request.object);
            admitted += usize::from(passes(&all));
        }
    }
    assert!(admitted > 500, "{admitted}");
}

#[test]
fn a_frozen_namespace_cannot_be_deleted_unless_every_freeze_excepts_the_user() {
    let freeze =
        |home, user: &str| tenancy(home, json!({"freeze": {"except": [{"kind": "User", "name": user}]}}));
    let request = |user: &str| {
        let user_info = User { username: user.into(), ..User::default() };
        Request { user_info, ..creation(&secret("web", "s", "")) }
    };
    let world = acme_with([freeze("acme", "ann"), freeze("eng", "bob")]);
    assert!(["ann", "bob"].iter().all(|user| refusal(&world, &request(user)).is_some()));
    world.check(
        Webhook::Anchor,
        [(delete(anchor("eng", "web")), Refused(403, "(freeze: until it is lifted"))],
    );
    let collected = delete(anchor("eng", "web")).by(GARBAGE_COLLECTOR);
    world.check(Webhook::Anchor, [(collected, Refused(403, "(freeze: "))]);
    let world = acme_with([freeze("acme", "ann"), freeze("eng", "ann")]);
    assert_eq!(refusal(&world, &request("ann")), None);
    let lapsed = acme_with([tenancy("eng", json!({"freeze": {"until": "2027-01-15T07:59:59Z"}}))]);
    assert_eq!(refusal(&lapsed, &request("ann")), None);
}

#[test]
fn managed_labels_are_judged_as_edits_of_the_namespace() {
    let forbidding =
        json!({"guardrails": {"metadata": [{"kinds": ["Namespace"], "forbidLabels": ["team"]}]}});
    let world = acme_with([tenancy("eng", forbidding)]);
    let labels = || spec(json!({"labels": [{"key": "team", "value": "a"}]}));
    let mut labelled = anchor("eng", "new");
    merge(&mut labelled, &labels());
    let refused = || Refused(403, "the label team is not allowed");
    let rows = [
        (create(labelled), refused()),
        (patch(anchor("eng", "web"), labels()), refused()),
        (create(anchor("eng", "new")), Allowed),
    ];
    world.check(Webhook::Anchor, rows);
    world.check(Webhook::Hierarchy, [(patch(child("eng", "acme"), labels()), refused())]);
    let mut from_above = hierarchy("acme", json!({}));
    merge(&mut from_above, &labels());
    world.check(Webhook::Hierarchy, [(create(from_above), refused())]);
}
