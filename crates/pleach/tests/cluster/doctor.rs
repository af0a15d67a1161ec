//! `pleach doctor`.

use pleach_api::webhooks::{MUTATING, VALIDATING};
use pleach_sandbox::DEFAULT_VERSION;

use crate::support::*;

/// Returns the checks that are not ok, as `check level`, and doctor's whole output.
fn examine(api: &Api) -> (Vec<String>, String) {
    let ran = api.pleach(&["doctor", "-o", "json", "--stuck-after=0s"]);
    let report: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:?}"));
    let found: Vec<_> =
        items(&report["findings"]).iter().filter(|finding| finding["level"] != "ok").collect();
    assert!(found.iter().all(|finding| !text(&finding["remedy"]).is_empty()), "{report}");
    let healthy = found.iter().all(|finding| finding["level"] != "fault");
    assert_eq!((ran.code, &report["healthy"]), (Some(i32::from(!healthy)), &json!(healthy)));
    let mut names: Vec<_> = found
        .iter()
        .map(|finding| format!("{} {}", text(&finding["check"]), text(&finding["level"])))
        .collect();
    names.dedup();
    (names, ran.stdout)
}

#[track_caller]
fn finds(api: &Api, expected: &[&str], fragments: &[&str]) {
    eventually_eq(|| examine(api).0, expected);
    assert_has(&examine(api).1, fragments);
}

#[test]
fn each_fault_is_found_and_has_a_remedy() {
    let mut cluster = Cluster::bare(DEFAULT_VERSION);
    let api = cluster.admin();
    let [root, sub, orphan] = names();
    finds(&api, &["crds fault"], &["pleach install"]);
    cluster.install();
    finds(&api, &["webhooks fault", "certificate fault"], &["admission does not answer"]);
    cluster.start(&["--enable-leader-election"]);
    api.make([namespace(&root)]);
    api.subnamespace(&root, &sub);
    finds(&api, &[], &["holds it", "good until"]);
    assert!(api.pleach(&["doctor"]).ok().lines().all(|line| line.starts_with("ok ")));

    api.make([namespace(&orphan).annotated(PARENT, "absent"), hnc::deployment(hnc::MANAGER, "hnc", 1, &[])]);
    api.delete(&MUTATING_WEBHOOKS, "", MUTATING).unwrap();
    let mut webhooks = api.get(&VALIDATING_WEBHOOKS, "", VALIDATING)["webhooks"].clone();
    webhooks[1]["failurePolicy"] = json!("Ignore");
    api.patch(&VALIDATING_WEBHOOKS, "", VALIDATING, json!({"webhooks": webhooks})).unwrap();
    let fragments = ["--replicas=0", "subnamespaceanchors.hnc.x-k8s.io", MUTATING, "ParentMissing", &orphan];
    finds(&api, &["hnc fault", "webhooks fault", "conditions fault"], &fragments);
    api.remove(&hnc::deployment(hnc::MANAGER, "hnc", 1, &[])).unwrap();
    api.make([namespace("absent")]);
    cluster.reinstall(&[]).ok();
    finds(&api, &[], &[]);

    cluster.stop();
    api.unchecked().delete(&ANCHORS, &root, &sub).unwrap();
    api.expire_certificate();
    api.remove(&binding("", "hnc-manager-rolebinding", "", "")).unwrap();
    let expected = ["webhooks fault", "certificate fault", "rbac fault", "lease fault", "finalizers fault"];
    finds(
        &api,
        &expected,
        &["expired at 2020-01-02", "may not list", "nobody is renewing", &format!("{root}/{sub}")],
    );
    assert_has(&api.pleach(&["doctor"]).stdout, &["FAULT", "Remedy: "]);
}
