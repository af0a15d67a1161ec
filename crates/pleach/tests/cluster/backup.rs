//! `backup`, `restore` and `uninstall`.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;

use pleach_api::webhooks::VALIDATING;
use pleach_core::kind::{LEDGERS, QUOTAS, RESOURCE_QUOTAS};

use crate::support::*;

const FLAGS: [&str; 1] = ["--managed-namespace-label=tier"];
const TREE: [&str; 6] = ["org", "team", "app", "tools", "external", "guest"];

fn populate(api: &Api) {
    api.configure(&[("secrets", "Propagate"), ("configmaps", "AllowPropagate")]);
    api.make([namespace("org").labelled("own", "0644"), namespace("bystander"), role("bystander", "r")]);
    api.set_spec("org", json!({"allowCascadingDeletion": true, "labels": pairs(&[("tier", "y")])})).unwrap();
    api.subnamespace("org", "team");
    api.subnamespace("team", "app");
    api.edit_namespace("app", label("own", "app")).unwrap();
    api.chain(&["team", "tools"]);
    api.make([
        namespace("external").annotated(EXTERNAL_MANAGER, "other").labelled(&tree_label("corp"), "1"),
        namespace("guest").annotated(PARENT, "external"),
        quota("org", "limits", json!({"pods": 5})),
        role("org", "reader"),
        binding("team", "access", "view", "someone"),
        secret("org", "token", "aHVudGVyMg==").annotated(TREE_SELECT, "!tools"),
        config_map("org", "offered").annotated(ALL, "true"),
    ]);
    api.barrier();
    api.await_quotas(&["app", "tools"], 1);
}

/// Returns the trees and their objects, without the fields that differ between any two clusters.
fn state(api: &Api) -> BTreeMap<String, Value> {
    let mut state = BTreeMap::from([("config".to_owned(), api.config()["spec"].clone())]);
    for namespace in TREE {
        let kinds = [
            &*HIERARCHIES,
            &ANCHORS,
            &QUOTAS,
            &RESOURCE_QUOTAS,
            &ROLES,
            &ROLE_BINDINGS,
            &SECRETS,
            &CONFIG_MAPS,
        ];
        let held = kinds
            .iter()
            .flat_map(|kind| api.list(kind, namespace).into_iter().map(|object| (&*kind.kind, object)));
        for (kind, mut object) in held.chain([("Namespace", api.get(&NAMESPACES, "", namespace))]) {
            let metadata = object["metadata"].take();
            object["metadata"] = json!([metadata["labels"], metadata["annotations"], metadata["finalizers"]]);
            object["status"]["conditions"] = json!(
                items(&object["status"]["conditions"])
                    .iter()
                    .map(|condition| &condition["reason"])
                    .collect::<Vec<_>>()
            );
            object["status"]["observedGeneration"] = Value::Null;
            state.insert(format!("{kind} {namespace}/{}", text(&metadata["name"])), object);
        }
    }
    state.retain(|key, _| !key.ends_with("kube-root-ca.crt"));
    state
}

#[test]
fn a_backup_gives_a_new_cluster_the_same_trees_and_copies() {
    let folder = tempfile::tempdir().unwrap();
    let old = Cluster::running(&FLAGS);
    let api = old.admin();
    let path = folder.path().join("backup.yaml");
    let file = path.to_str().unwrap();
    populate(&api);
    old.await_idle();
    let usual = api.pleach(&["backup"]);
    assert_has(&usual.stderr, &["Left out 2 inherited Secrets"]);
    assert!(
        !usual.stdout.contains("aHVudGVyMg==")
            && usual.stdout.contains("reader")
            && !usual.stdout.contains("bystander")
    );
    assert!(!api.pleach(&["backup", "--sources=none"]).ok().contains("reader"));
    api.pleach(&["backup", file, "--sources=all"]).ok();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    assert_has(&api.pleach(&["restore", file]).ok(), &["0 of ", "0 conflicts"]);
    let expected = state(&api);
    let whole = std::fs::read_to_string(&path).unwrap();
    drop(old);

    let mut new = Cluster::installed();
    let api = new.admin();
    api.pleach(&["restore", "--yes", file]).fails_in_one_line(&["nothing was changed", "start the manager"]);
    new.start(&FLAGS);
    let damaged = folder.path().join("damaged.yaml");
    let table = [
        (whole[..whole.len() / 2].rsplit_once("---").unwrap().0.to_owned(), "cut short"),
        (whole.replace("format: \"1\"", "format: \"2\""), "newer release"),
        (whole.replacen("kind: Role\n", "kind: [Role\n", 1), "line "),
        (whole.replacen("kind: Role\n", "", 1), "lacks an apiVersion, a kind or a name"),
        (
            whole.split_inclusive("---\n").filter(|document| !document.contains("kind: Role\n")).collect(),
            "was saved with",
        ),
    ];
    for (content, fragment) in table {
        std::fs::write(&damaged, content).unwrap();
        api.pleach(&["restore", "--yes", damaged.to_str().unwrap()])
            .fails_in_one_line(&["damaged.yaml", fragment]);
    }
    assert_has(&api.pleach(&["restore", file]).stderr, &["[y/N]", "--yes"]);
    api.pleach(&["restore", "--dry-run", file]).ok();
    assert!(!api.has(&NAMESPACES, "", "org") && api.config()["spec"] == json!({}));

    let (cuts, _) = Proxy::cut_at_each_write(&new, &["restore", "--yes", file], || {});
    assert!(cuts > 10, "{cuts}");
    eventually_eq(|| state(&api), expected);

    // The cluster has changed since the backup. By default, restore keeps those changes and reports them.
    api.set_parent("tools", "org").unwrap();
    api.patch(&QUOTAS, "org", "limits", json!({"spec": {"hard": {"pods": 9}}})).unwrap();
    api.patch(&SECRETS, "org", "token", json!({"data": {"key": "bmV3ZXI="}})).unwrap();
    api.edit_namespace("app", annotation(SUBNAMESPACE_OF, Value::Null)).unwrap();
    api.delete(&ANCHORS, "team", "app").unwrap();
    api.await_gone(&ANCHORS, "team", "app");
    api.delete(&ROLES, "org", "reader").unwrap();
    let said = api.pleach(&["restore", "--yes", file]).ok();
    let lines = [
        "conflict  HierarchyConfiguration tools/hierarchy: parent stays \"org\", \
         where the backup has \"team\"",
        "conflict  HierarchicalResourceQuota org/limits",
        "conflict  Secret org/token",
        "conflict  Namespace app: it exists, and does not become a subnamespace of team",
        "create    Role org/reader",
    ];
    assert_has(&said, &lines);
    assert!(!said.contains("bmV3ZXI=") && !said.contains("aHVudGVyMg=="));
    assert!(api.hierarchy("tools")["spec"]["parent"] == "org" && api.has(&ROLES, "org", "reader"));
    api.pleach(&["restore", "--yes", "--overwrite", file]).ok();
    assert_eq!(api.hierarchy("tools")["spec"]["parent"], "team");
    assert_eq!(api.get(&QUOTAS, "org", "limits")["spec"]["hard"]["pods"], 5);
    assert_eq!(api.get(&SECRETS, "org", "token")["data"]["key"], "aHVudGVyMg==");
    assert!(!api.has(&ANCHORS, "team", "app"));
}

#[test]
fn a_namespace_that_another_tool_restores_gets_its_true_tree_labels() {
    let api = shared();
    let [root, plain, sub, stranger] = names();
    api.chain(&[&root]);
    let restored = |name: &str| hnc::in_tree(&[name, &stranger]).labelled(INCLUDED, "true");
    let created = api.create(&restored(&plain)).unwrap();
    assert!(created["metadata"]["labels"][tree_label(&stranger)].is_null());
    api.await_ancestry(&[&plain]);
    api.make([restored(&sub).annotated(SUBNAMESPACE_OF, &*root), anchor(&root, &sub)]);
    api.await_ancestry(&[&sub, &root]);
    eventually_eq(|| api.anchor_state(&root, &sub), ["Ok", "Ok"]);
}

#[test]
fn uninstall_keeps_every_namespace_and_copy_with_the_manager_dead_or_alive() {
    let mut cluster = Cluster::running(&FLAGS);
    let api = cluster.admin();
    populate(&api);
    let kept = |api: &Api| {
        let mut state = state(api);
        state.retain(|key, _| {
            ["Role", "Secret", "ConfigMap", "ResourceQuota"].iter().any(|kind| key.starts_with(kind))
        });
        assert!(TREE.iter().chain(&["hnc-system"]).all(|name| api.is_active(name)));
        state
    };
    let is_released = || {
        [&ANCHORS, &HIERARCHIES]
            .iter()
            .all(|kind| api.list(kind, "").iter().all(|object| object["metadata"]["finalizers"].is_null()))
    };
    let saved = cluster.sandbox.folder().join("backup.yaml").display().to_string();
    api.make([secret("team", "for-tools", "")]);
    let copy = api.await_object(&SECRETS, "tools", "for-tools");
    api.pleach(&["backup", &saved]).ok();
    api.barrier();
    let before = kept(&api);
    assert_has(&api.pleach(&["uninstall"]).stderr, &["[y/N]", "--yes"]);
    assert!(api.has(&VALIDATING_WEBHOOKS, "", VALIDATING));
    api.pleach(&["uninstall", "--yes"]).ok();
    assert!(is_released() && api.has(&ANCHORS, "org", "team"));
    assert!(!api.has(&CRDS, "", &LEDGERS.to_string()));
    assert_eq!(kept(&api), before);

    cluster.install();
    cluster.start(&FLAGS);
    eventually(|| !is_released());
    api.barrier();
    cluster.stop();
    // Start a deletion that cannot finish, because no manager is running.
    api.unchecked().delete(&ANCHORS, "team", "app").unwrap();
    let (cuts, _) = Proxy::cut_at_each_write(&cluster, &["uninstall", "--yes", "--delete-crds"], || {});
    assert!(cuts > 10, "{cuts}");
    eventually(|| api.list(&CRDS, "").is_empty());
    assert!(TREE.iter().all(|name| api.is_active(name)) && api.has(&ROLES, "app", "reader"));
    assert!(api.has(&RESOURCE_QUOTAS, "app", GENERATED) && api.labels("org")[HAS_CHILDREN].is_null());
    assert_has(&api.pleach(&["uninstall"]).ok(), &["nothing of pleach's"]);

    // Reinstalling must not delete any copy of a configured kind.
    cluster.install();
    cluster.start(&FLAGS);
    api.pleach(&["restore", "--yes", &saved]).ok();
    api.barrier();
    cluster.await_idle();
    assert_eq!(api.get(&SECRETS, "tools", "for-tools"), copy);
}
