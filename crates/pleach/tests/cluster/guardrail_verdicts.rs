//! The API server's CEL, with no manager running, and the webhooks of an old server judge as `core` does.

use std::collections::BTreeMap;

use pleach_api::webhooks::{VALIDATING, named};
use pleach_core::admit::Request;
use pleach_core::kind::{ADMISSION_BINDINGS, ADMISSION_POLICIES, SERVICE_ACCOUNTS};
use pleach_core::model::Namespace;
use pleach_core::tenancy::EffectivePolicy;
use pleach_core::tenancy::rules::Mode;

use crate::guardrail_cases::{self as cases, Verb, assert_verdicts, groups};
use crate::support::tenancy::{refused, tenancy};
use crate::support::*;

fn crd(group: &str, kind: &str) -> Value {
    let plural = pleach_core::v1alpha1::guess_plural(kind);
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    let name = format!("{plural}.{group}");
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", &name, json!({"spec": spec}))
        .annotated("api-approved.kubernetes.io", "unapproved, imitated in a test")
}

/// Makes each group's namespace, its older objects and then its policy. Everyone is an admin there, and may
/// also use the routes' kinds, every subresource of pods, and Namespaces.
fn prepare(api: &Api) {
    let kinds = ["HTTPRoute", "GRPCRoute", "TLSRoute", "Gateway", "ListenerSet"];
    api.make(kinds.map(|kind| crd("gateway.networking.k8s.io", kind)));
    let rule = |groups: &[&str], resources: &[&str]| {
        json!({
            "apiGroups": groups,
            "resources": resources,
            "verbs": ["*"],
        })
    };
    let rules = [
        rule(&["gateway.networking.k8s.io", "route.openshift.io", "coordination.k8s.io"], &["*"]),
        rule(
            &[""],
            &[
                "pods/status",
                "pods/ephemeralcontainers",
                "namespaces",
                "namespaces/status",
                "namespaces/finalize",
            ],
        ),
    ];
    let rbac = "rbac.authorization.k8s.io/v1";
    let for_everyone = |role: &str| {
        let subjects = json!([{"kind": "Group", "name": "system:authenticated"}]);
        let binding = json!({"roleRef": {"kind": "ClusterRole", "name": role}, "subjects": subjects});
        object(rbac, "ClusterRoleBinding", "", &format!("everyone-{role}"), binding)
    };
    api.make([
        crd("route.openshift.io", "Route"),
        object(rbac, "ClusterRole", "", "more", json!({"rules": rules})),
        for_everyone("admin"),
        for_everyone("more"),
        object("scheduling.k8s.io/v1", "PriorityClass", "", "good", json!({"value": 1})),
    ]);
    api.make(
        ["good", "bad"]
            .map(|name| object("node.k8s.io/v1", "RuntimeClass", "", name, json!({"handler": "h"}))),
    );
    api.make(groups().iter().map(|group| namespace(group.namespace)));
    for group in groups() {
        api.await_object(&SERVICE_ACCOUNTS, group.namespace, "default");
        eventually(|| api.try_out(&cases::running("a").placed(group.namespace, "probe")).is_ok());
        let older = group.cases.into_iter().filter(|case| !matches!(case.verb, Verb::Create));
        api.make(older.map(|case| case.object).filter(|object| object["kind"] != "Namespace"));
        api.make([tenancy(group.namespace, group.spec)]);
    }
    for group in groups() {
        eventually_eq(|| api.policy_status(group.namespace)["conditions"][0]["reason"].take(), "Ok");
    }
}

fn assert_table(api: &Api) {
    let mut users = BTreeMap::new();
    assert_verdicts(|_, case| {
        let user = users.entry(case.user).or_insert_with(|| api.user(case.user));
        let all = collection_of(&case.object).dry_run();
        let own = all.clone().join(text(&case.object["metadata"]["name"]));
        let reply = match &case.verb {
            Verb::Create => user.send("POST", &all, &case.object),
            Verb::Delete => user.send("DELETE", &own, &json!({"dryRun": ["All"]})),
            Verb::Patch("", patch) => user.send("PATCH", &own, patch),
            // This subresource takes no patch.
            Verb::Patch("finalize", patch) => {
                let mut whole = api.get(&NAMESPACES, "", text(&case.object["metadata"]["name"]));
                pleach_core::json::merge(&mut whole, patch);
                user.send("PUT", &own.join("finalize"), &whole)
            }
            Verb::Patch(subresource, patch) => user.send("PATCH", &own.join(subresource), patch),
        };
        reply
            .err()
            .map(|error| if error.code() == Some(403) { error.to_string() } else { format!("{error:?}") })
    });
}

fn assert_generated_names_agree(api: &Api) {
    let rng = &mut fastrand::Rng::with_seed(19);
    // The first choice is a valid one. It is taken half of the time, so that many names are nearly valid.
    let mut joined = |parts: &[&[&str]]| {
        let mut pick = |choices: &[&str]| choices[rng.usize(..choices.len()) * rng.usize(..2)].to_owned();
        String::from_iter(parts.iter().map(|choices| pick(choices)))
    };
    let digest = format!("@sha256:{}", "0".repeat(64));
    let hosts =
        ["r.example/", "", "", "r.example:1/", "docker.io/", "index.docker.io/", "localhost:5000/", "R/"];
    let paths =
        ["shop", "shop", "nginx", "library/nginx", "images", "shop-a", "shop.a", "Shop", "..", "[::1]"];
    let ends = ["", "", "", "/a", "/a__b", "//a", "/", "é", "\n/a"];
    let tags = ["", "", ":1", ":a/b", ":", &digest, "@a"];
    let labels = ["", "", "a.", "*.", "a.b.", "a-"];
    let domains = ["shop.example.com", "hosts.example.com", "example.com", "hosts.example.com.evil.test"];
    let mut objects = Vec::from_iter(
        (0..250).map(|_| ("images", cases::running(&joined(&[&hosts, &paths, &ends, &tags])))),
    );
    objects.extend((0..60).map(|_| ("hosts", cases::hosting(&joined(&[&labels, &domains])))));
    let records = ["images", "hosts"]
        .map(|name| EffectivePolicy::recorded(&Namespace::of(&api.get(&NAMESPACES, "", name))));
    let mut admitted = 0;
    for (home, object) in objects {
        let object = object.placed(home, "generated");
        let request = Request::of_stored(&pleach_api::kind_of(&object), object.clone());
        let expected = records[usize::from(home == "hosts")].guardrails[&Mode::Enforce].offences_of(&request);
        match api.try_out(&object) {
            Ok(_) => assert_eq!(expected, [""; 0]),
            Err(error) => assert!(
                expected.first().is_some_and(|first| error.to_string().contains(first)),
                "{error} {expected:?}"
            ),
        }
        admitted += usize::from(expected.is_empty());
    }
    assert!((30..280).contains(&admitted), "{admitted}");
}

#[test]
fn the_api_server_enforces_the_table_while_no_manager_runs() {
    let mut cluster = Cluster::running(&[]);
    let api = cluster.admin();
    prepare(&api);
    api.ask("doctor").ends(0, &["the API server enforces them by itself"]);

    // A policy is not Ok without its binding, and `install` puts that back.
    api.delete(&ADMISSION_BINDINGS, "", "claims.enforce.pleach.dev").unwrap();
    api.make([namespace("late"), tenancy("late", json!({"guardrails": {"volumes": {"preBound": "Deny"}}}))]);
    eventually(|| {
        api.policy_status("late")["shortfalls"].to_string().contains("is absent; run `pleach install`")
    });
    api.ask("doctor").ends(1, &["claims.enforce.pleach.dev"]);
    cluster.stop();
    cluster.reinstall(&[]).ok();
    eventually(|| api.try_out(&cases::claim(json!({"volumeName": "v"})).placed("late", "c")).is_err());

    assert_table(&api);
    assert_generated_names_agree(&api);
    // Neither a freeze nor a rule for every kind reaches cluster-wide objects.
    api.user(pleach_core::names::MANAGER_USER)
        .make([cluster_role("unrelated", "", "pods").labelled("tier", "a")]);
    api.unchecked().edit_namespace("images", annotation("pleach.dev/enforce.images", Value::Null)).unwrap();
    let unreadable = || api.try_out(&cases::running("nginx").placed("images", "p"));
    eventually(|| unreadable().is_err());
    refused(unreadable(), 403, &["pleach.dev/enforce.images cannot be read"]);

    // A cluster that has been upgraded from before 1.30 switches, and is guarded throughout.
    let url = format!("--webhook-url=https://127.0.0.1:{}", cluster.pleach().webhook_port);
    let manifests = api.pleach(&["install", "--dry-run", &url]).ok();
    let for_older = pleach_manifest::parse("", &manifests, |read| read.value).pop().unwrap().unwrap();
    api.patch(&VALIDATING_WEBHOOKS, "", VALIDATING, json!({"webhooks": for_older["webhooks"]})).unwrap();
    api.delete(&ADMISSION_POLICIES, "", "pods.enforce.pleach.dev").unwrap();
    api.ask("doctor").ends(1, &["webhooks enforce them, though this API server could"]);
    let printed = cluster.reinstall(&[]).ok();
    assert!(
        printed.find("pods.enforce.pleach.dev created") < printed.find(&format!("{VALIDATING} configured"))
    );
    assert!(named(&api.get(&VALIDATING_WEBHOOKS, "", VALIDATING), "pods.enforce.pleach.dev").is_none());
    refused(api.try_out(&cases::running("nginx").placed("nothing", "p")), 403, &["(images: (none))"]);

    api.ask("uninstall --yes").ok();
    assert_eq!([&ADMISSION_POLICIES, &ADMISSION_BINDINGS].map(|kind| api.list(kind, "").len()), [0, 0]);
}

#[test]
fn the_webhooks_enforce_the_table_on_1_23_and_fail_closed() {
    let mut cluster = Cluster::bare("1.23.6");
    cluster.install();
    cluster.start(&[]);
    let api = cluster.admin();
    prepare(&api);
    assert_table(&api);
    api.ask("doctor").ends(0, &["webhooks enforce them, so guarded objects are refused"]);
    cluster.stop();
    assert!(api.try_out(&cases::running("nginx").placed("images", "p")).is_err());
    api.try_out(&cases::service(json!({})).placed("images", "s")).unwrap();
}
