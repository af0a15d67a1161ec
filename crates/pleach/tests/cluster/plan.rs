//! `pleach plan` on a cluster.

use crate::support::*;

#[test]
fn the_server_has_its_say_and_nothing_is_written() {
    let api = shared();
    let [root, child, new] = names();
    api.chain(&[&root, &child]);
    let applied =
        [deployment(&child, "app", 0), secret(&root, "s", "c2VjcmV0"), binding(&root, "b", "view", "vera")];
    let file = manifests(&applied);
    shared_cluster().kubectl(&format!("apply -f {}", file.path().display())).ok();
    api.await_object(&SECRETS, &child, "s");
    api.plan(&applied, "").ends(0, &["Plan: no change."]);

    let changed = [secret(&root, "s", "Y2hhbmdlZA=="), anchor(&root, &new), role(&new, "r")];
    for format in ["text", "json", "markdown"] {
        let text = api
            .plan(&changed, &format!("-o {format}"))
            .ends(2, &[&format!("Secret s from {root} (data)"), "did not validate 1 object"]);
        assert!(["c2VjcmV0", "Y2hhbmdlZA", "changed\\"].iter().all(|secret| !text.contains(secret)));
    }
    assert!(!api.has(&ANCHORS, &root, &new) && api.get(&SECRETS, &root, "s")["data"]["key"] == "c2VjcmV0");

    let retyped = secret(&root, "s", "Y2hhbmdlZA==").with("type", json!("example.com/other"));
    let removed = deployment(&child, "old", 0).with("apiVersion", json!("apps/v1beta1"));
    let misspelt = config_map(&root, "c").with("date", json!({}));
    api.plan(&[retyped, removed, misspelt, role(&format!("{child}x"), "r")], "").ends(
        3,
        &["4 refused", "status 422", "does not serve apps/v1beta1", "unknown field \"date\"", "did you mean"],
    );
    let mut homeless = pod(&child, "p");
    homeless["spec"]["serviceAccountName"] = json!("absent");
    api.plan(&[homeless], "").ends(3, &["\"absent\" not found"]);
    let range = |limit: Value| object("v1", "LimitRange", &child, "r", json!({"spec": {"limits": [limit]}}));
    api.make([range(json!({"type": "Pod", "min": {"cpu": "1"}, "max": {"cpu": "2"}}))]);
    api.plan(&[range(json!({"type": "Pod", "min": {"cpu": "1"}}))], "").ends(2, &["LimitRange r (spec)"]);
}

#[test]
fn it_judges_the_callers_rights_and_says_when_it_is_partial() {
    let api = shared();
    let [root, left, right, other] = names();
    api.chain(&[&root, &left]);
    api.chain(&[&root, &right]);
    api.chain(&[&other]);
    let reader = format!("{root}-reader");
    let tenant = format!("{root}-tenant");
    let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]);
    api.make([
        cluster_role(&reader, "", "").with("rules", rules),
        binding("", &reader, &reader, &reader),
        role(&left, "same"),
    ]);
    api.grant(&left, "admin", &reader);
    api.grant(&left, "admin", &tenant);
    let moved = [hierarchy(&left, json!({"parent": right}))];
    api.user(&reader).plan(&moved, "").ends(3, &["most recent common ancestor"]);
    api.user(&reader).plan(&[role(&other, "r")], "").ends(3, &["cannot create resource", "--ignore-rights"]);
    api.user(&reader)
        .plan(&moved, "--ignore-rights")
        .ends(2, &[&format!("{left}: moved from {root} to {right}")]);

    let text = api
        .user(&tenant)
        .plan(&[role(&left, "same")], "--fail-on risky")
        .ends(2, &["Partial plan", "you may not list"]);
    assert!(!text.contains("no change"));
}

#[test]
fn a_backup_stands_in_for_the_cluster() {
    let api = shared();
    let [root, child] = names();
    api.chain(&[&root, &child]);
    let backup = api.ask("backup --sources=none").ok();
    let whole = saved(".yaml", &backup);
    let cut = saved(".yaml", backup.split_once("\n---\n").unwrap().1.split_once("\n---\n").unwrap().1);
    let change = manifests(&[
        binding(&root, "b", "view", "vera"),
        hierarchy(&child, json!({"allowCascadingDeletion": true})),
    ]);
    let against = |backup: &tempfile::NamedTempFile| {
        run(
            PLEACH,
            "/absent".as_ref(),
            ["plan".as_ref(), "-f".as_ref(), change.path(), "--against".as_ref(), backup.path()],
        )
    };
    assert!(
        !against(&whole)
            .ends(2, &[&format!("User vera gains ClusterRole view in {root}, {child}")])
            .contains("deleted")
    );
    against(&cut).ends(1, &["use a whole copy"]);
}
