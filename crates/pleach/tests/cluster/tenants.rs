//! What a user with no cluster-wide rights is told, and what is hidden from them.

use pleach_api::webhooks::MUTATING;
use pleach_core::kind::REVIEWS;

use crate::support::*;

fn review(spec: Value) -> Value {
    object("pleach.dev/v1alpha1", "TreeReview", "", "review", json!({"spec": spec}))
}

#[test]
fn no_answer_names_another_tenants_namespace_or_objects() {
    let api = shared();
    let [root, team, dev, prod] = names();
    let rival = format!("{root}-rival");
    let user = format!("{team}-admin");
    api.chain(&[&root, &team]);
    api.chain(&[&root, &rival]);
    api.make([
        quota(&root, "company", json!({"configmaps": "9", "pods": "7"})),
        quota(&team, "own", json!({"pods": "2", "configmaps": "50"})),
    ]);
    api.make([
        secret(&root, "shared", "").annotated(TREE_SELECT, format!("!{rival}")),
        secret(&root, "kept", "").annotated(TREE_SELECT, &*rival),
    ]);
    api.make([
        secret(&rival, "rivals-secret", ""),
        binding(&rival, "rivals-binding", "admin", "rivals-admin"),
        quota(&rival, "rivals-quota", json!({"pods": "1"})),
    ]);
    api.make([binding(&rival, "rivals-bait", "no-such-role", &user)]);
    let exception = json!({"namespace": rival, "enforce": "privileged", "reason": "the rivals' agent"});
    api.impose(
        &root,
        json!({
            "podSecurity": {"enforce": "baseline", "exceptions": [exception]},
            "network": {"isolate": "EachChild"},
        }),
        3,
    );
    api.grant(&team, "admin", &user);
    for name in [&dev, &prod] {
        api.subnamespace(&team, name);
    }
    api.await_used(&root, "company", "configmaps", "5");
    let tenant = api.user(&user);

    assert_eq!(
        tenant.hns("list").ok(),
        format!("{team}\n├── [s] {dev}\n└── [s] {prod}\n\n[s] indicates subnamespaces\n")
    );
    assert_eq!(api.user("nobody").hns("list -o json").json(), json!({"roots": []}));
    assert_has(&api.hns("list").ok(), &[&rival]);
    let limits = tenant.hns(&format!("quota -n {dev} -o json")).json();
    let limits = Vec::from_iter(
        items(&limits["limits"])
            .iter()
            .map(|limit| ["resource", "left", "name"].map(|key| text(&limit[key]))),
    );
    assert_eq!(limits, [["configmaps", "4", "company"], ["pods", "2", "own"]]);
    // A tenant must not learn whether an ancestor has a source that does not reach them.
    let why = |name: &str| {
        tenant
            .hns(&format!("why secret/{name} -n {dev}"))
            .ends(0, &["is absent", "partial"])
            .replace(name, "NAME")
    };
    assert_eq!(why("kept"), why("unheard-of"));

    let file = manifests(&[binding(&team, "new", "view", "vera"), anchor(&team, &format!("{team}-new"))]);
    let questions = [
        (0, format!("why secret/shared -n {dev}")),
        (0, format!("why namespace/{dev}")),
        (0, format!("who-can get secrets -n {dev}")),
        (0, format!("access {user}")),
        (0, format!("access {user} -n {team}")),
        (0, format!("move {dev} --to {prod} --dry-run")),
        (0, format!("offboard {dev} --dry-run")),
        (2, format!("plan -f {}", file.path().display())),
    ];
    for ((code, asked), format) in
        questions.iter().flat_map(|question| [(question, ""), (question, "-o json")])
    {
        let ran = tenant.ask(&format!("{asked} {format}"));
        assert!(ran.code == Some(*code) && !format!("{ran:?}").contains("rival"), "{asked}: {ran:?}");
        assert!(
            ran.stdout.to_lowercase().contains("partial") || asked.starts_with("why n"),
            "{asked}: {ran:?}"
        );
    }
    assert!(!tenant.try_out(&review(json!({"question": "Settings"}))).unwrap().to_string().contains(OUTSIDE));
    // A refusal must not reveal or suggest which namespaces exist.
    for asked in ["quota -n NS", "why namespace/NS", "why secret/x -n NS"] {
        let refusal =
            |name: &str| tenant.hns(&asked.replace("NS", name)).ends(1, &["may not"]).replace(name, "NS");
        assert_eq!(refusal(&rival), refusal(&format!("{root}-rivel")));
    }
}

#[test]
fn a_review_is_never_stored_and_one_that_was_blocks_nothing() {
    let mut cluster = Cluster::running(&[]);
    let api = cluster.admin();
    let asked = review(json!({"question": "Namespaces"}));
    let tenant = api.user("tenant");
    eventually(|| tenant.try_out(&asked).is_ok());
    tenancy::refused(tenant.create(&asked), 400, &["dry run"]);
    tenancy::refused(tenant.try_out(&review(json!({"question": "Quota"}))), 400, &["namespace"]);
    // The manager's own writes skip the webhooks, as all do during a repair.
    api.unchecked().make([asked.clone().finalized()]);
    tenant.hns("list").ok();
    assert!(!api.has(&REVIEWS, "", "review"));
    cluster.stop();
    tenant.hns("list").fails_with(&["no manager answers"]);
    api.delete(&MUTATING_WEBHOOKS, "", MUTATING).unwrap();
    eventually(|| tenant.hns("list").stdout.contains("pleach install"));
}
