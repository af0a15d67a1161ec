//! `pleach who-can` and `pleach access`.

use fastrand::Rng;
use pleach_core::kind::{CLUSTER_ROLES, RBAC};

use crate::support::*;

fn some<'a>(rng: &mut Rng, all: &[&'a str]) -> Vec<&'a str> {
    (0..rng.usize(1..3)).map(|_| all[rng.usize(..all.len())]).collect()
}

fn random_rules(rng: &mut Rng, with_urls: bool) -> Value {
    let rule = |_| {
        let verbs = some(rng, &["get", "list", "delete", "*"]);
        if with_urls && rng.u8(..4) == 0 {
            return json!({"verbs": verbs, "nonResourceURLs": some(rng, &["/a", "/a/*", "/b*"])});
        }
        let resources = some(
            rng,
            &[
                "pods",
                "pods/log",
                "pods/*",
                "deployments",
                "deployments/scale",
                "*/scale",
                "*",
                "nodes",
                "namespaces",
            ],
        );
        let names = if rng.u8(..4) == 0 { some(rng, &["one", "two", "*"]) } else { Vec::new() };
        json!({
            "verbs": verbs,
            "apiGroups": some(rng, &["", "", "apps", "*"]),
            "resources": resources,
            "resourceNames": names,
        })
    };
    (0..2).map(rule).collect()
}

#[test]
fn who_can_agrees_with_the_servers_access_reviews() {
    let api = shared();
    let [root, child, id] = names();
    api.chain(&[&root, &child]);
    let rng = &mut Rng::with_seed(3);
    let named = |number: usize| format!("{id}-{number}");
    for at in 0..8 {
        let mut global = cluster_role(&named(at), "", "")
            .with("rules", random_rules(rng, true))
            .labelled(&id, (at % 3).to_string());
        if at >= 6 {
            let selectors = json!({"clusterRoleSelectors": [{"matchLabels": {&id: (at - 5).to_string()}}]});
            global = global.with("aggregationRule", selectors).with("rules", Value::Null);
        }
        api.make([global, role([&root, &child][at % 2], &named(at)).with("rules", random_rules(rng, false))]);
    }
    // Each entry is a subject, with the user and the group that an access review asks about.
    let mut everyone = Vec::new();
    for at in 0..5 {
        everyone.push((json!({"kind": "User", "name": named(at)}), named(at), String::new()));
        everyone.push((json!({"kind": "Group", "name": named(at)}), format!("{id}-member"), named(at)));
        for home in [&root, &child] {
            let user = format!("system:serviceaccount:{home}:{}", named(at));
            everyone.push((
                json!({"kind": "ServiceAccount", "namespace": home, "name": named(at)}),
                user,
                String::new(),
            ));
        }
    }
    for at in 0..30 {
        let home = ["", &root, &root, &child][rng.usize(..4)];
        let (mut subject, user, _) = everyone[rng.usize(..everyone.len())].clone();
        match rng.u8(..3) {
            0 if subject["kind"] == "ServiceAccount" => subject = json!({"kind": "User", "name": user}),
            1 if !home.is_empty() => subject["namespace"] = Value::Null,
            _ => {}
        }
        let role = json!({
            "apiGroup": RBAC,
            "kind": if home.is_empty() || rng.bool() { "ClusterRole" } else { "Role" },
            "name": named(rng.usize(..9)),
        });
        api.make([binding(home, &named(at), "", "")
            .with("roleRef", role)
            .with("subjects", json!([subject]))]);
    }
    eventually(|| {
        [6, 7].iter().all(|number| !items(&api.get(&CLUSTER_ROLES, "", &named(*number))["rules"]).is_empty())
    });
    api.grant(&root, "view", &format!("{id}-last"));
    api.barrier();

    let targets = [
        ("", "pods", ""),
        ("", "pods", "log"),
        ("apps", "deployments", ""),
        ("apps", "deployments", "scale"),
        ("", "nodes", ""),
        ("", "/a/b", ""),
        ("", "/bc", ""),
    ];
    let mut verdicts = [0, 0];
    for _ in 0..60 {
        let (group, resource, sub) = targets[rng.usize(..targets.len())];
        let verb = some(rng, &["get", "list", "delete"])[0];
        let namespace = [&root, &child][rng.usize(..2)];
        let name = if resource.starts_with('/') { "" } else { some(rng, &["", "one", "two"])[0] };
        let asked = format!(
            "who-can {verb} {} {name} -n {namespace} -o json",
            format!("{resource}/{sub}").trim_end_matches('/')
        );
        let answer = api.ask(&asked).json();
        for (subject, user, member_of) in &everyone {
            let mut spec = json!({"user": user, "groups": [member_of]});
            match resource.starts_with('/') {
                true => spec["nonResourceAttributes"] = json!({"verb": verb, "path": resource}),
                false => {
                    let namespace = if resource == "nodes" { "" } else { namespace };
                    spec["resourceAttributes"] = json!({
                        "verb": verb,
                        "group": group,
                        "resource": resource,
                        "subresource": sub,
                        "name": name,
                        "namespace": namespace,
                    });
                }
            }
            let is_listed = items(&answer["subjects"])
                .iter()
                .any(|grant| grant["subject"] == *subject && grant["onlyNames"] == json!([]));
            assert_eq!(is_listed, api.allows(spec), "{asked}: {subject}");
            verdicts[usize::from(is_listed)] += 1;
        }
    }
    assert!(verdicts.iter().all(|count| *count > 50), "{verdicts:?}");
}

#[test]
fn both_say_where_a_right_is_from_and_suggest_near_names() {
    let api = shared();
    let [root, child, leaf] = names();
    api.chain(&[&root, &child, &leaf]);
    let dana = format!("dana@{root}.example");
    let only =
        json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"], "resourceNames": ["tls"]}]);
    let narrow = binding(&child, "narrow", "", &dana).with("roleRef", json!({"kind": "Role", "name": "tls"}));
    api.make([binding(&root, "team", "edit", &dana), role(&child, "tls").with("rules", only), narrow]);
    for name in ["team", "narrow"] {
        api.await_object(&ROLE_BINDINGS, &leaf, name);
    }
    api.await_object(&ROLES, &leaf, "tls");
    let words = |ran: Ran| {
        String::from_iter(ran.ok().split(' ').filter(|word| !word.is_empty()).map(|word| format!("{word} ")))
    };
    let lines = [
        format!("User {dana} RoleBinding team ClusterRole edit {root}"),
        format!("Role tls {child} only tls"),
        "system:masters".into(),
    ];
    assert_has(
        &words(api.ask(&format!("who-can get secret -n {leaf}"))),
        &lines.each_ref().map(String::as_str),
    );
    assert!(!api.ask(&format!("who-can get secrets/other -n {leaf}")).ok().contains("narrow"));
    let reach = [
        format!("{root}, {child}, {leaf} ClusterRole edit RoleBinding team {root}"),
        "get secrets (only tls)".into(),
        "system:authenticated".into(),
    ];
    assert_has(
        &words(api.ask(&format!("access {dana} -n {root} --rules"))),
        &reach.each_ref().map(String::as_str),
    );
    let grants = api.ask(&format!("access user/{dana} -n {leaf} -o json")).json();
    assert_eq!(
        (&grants["grants"][0]["madeIn"], &grants["grants"][0]["namespaces"]),
        (&json!(root), &json!([leaf]))
    );
    for (asked, resource) in [("nodes/metrics", "nodes/metrics"), ("nodes --api-group=", "nodes")] {
        let right = api.ask(&format!("who-can get {asked} -n {leaf} -o json")).json()["right"].take();
        assert_eq!([&right["resource"], &right["namespace"]], [resource, ""]);
    }
    api.ask(&format!("who-can get secrts -n {leaf}")).fails_in_one_line(&["did you mean secrets"]);
    api.ask(&format!("who-can delte pods -n {leaf}")).fails_in_one_line(&["did you mean delete"]);
    api.ask(&format!("who-can get pods -n {leaf}x")).fails_in_one_line(&["no namespace", "did you mean"]);
    api.ask(&format!("access {}", dana.replace("dana", "dama"))).fails_in_one_line(&["did you mean", &dana]);
}
