//! Taking over from HNC v1.1, and handing back.

use std::collections::BTreeMap;
use std::path::Path;

use pleach_api::webhooks::{SERVICE, VALIDATING};
use pleach_core::kind::{DEPLOYMENTS, PODS, QUOTAS, RESOURCE_QUOTAS};
use pleach_core::names::{ANCHOR_FINALIZER, HIERARCHY_FINALIZER, MANAGED_BY, QUOTA_LABEL};
use pleach_sandbox::{DEFAULT_VERSION, Pleach, free_port};

use crate::support::hnc::{MANAGER, held, in_tree, moved};
use crate::support::*;

const ARGUMENTS: [&str; 18] = [
    "--webhook-server-port=9443",
    "--metrics-addr=:8080",
    "--max-reconciles",
    "10",
    "--apiserver-qps-throttle=50",
    "--excluded-namespace=kube-system",
    "-excluded-namespace",
    "hnc-system",
    "--nopropagation-label=cattle.io/creator=norman",
    "--nopropagation-label=app.kubernetes.io/managed-by=helm",
    "--unpropagated-annotation=note",
    "--managed-namespace-label=cost|tier",
    "--enable-internal-cert-management",
    "--cert-restart-on-secret-refresh",
    "--enable-leader-election",
    "--no-webhooks",
    "--from-a-fork=1",
    "--enable-hrq",
];

/// Builds org ← team (a subnamespace) ← app (a full child), with the labels and copies that HNC would add.
fn build_tree(api: &Api) {
    let managed = |lineage: &[&str]| in_tree(lineage).labelled(INCLUDED, "true").labelled("cost-centre", "7");
    api.make([
        managed(&["org"]),
        managed(&["team", "org"]).annotated(SUBNAMESPACE_OF, "org"),
        managed(&["app", "team", "org"]),
    ]);
    for name in ["default", "kube-public", "kube-node-lease"] {
        api.edit_namespace(name, in_tree(&[name]).labelled(INCLUDED, "true")).unwrap();
    }
    let resources = json!({"spec": {"resources": [{"resource": "secrets", "mode": "Propagate"}]}});
    let top = hierarchy("org", json!({"labels": pairs(&[("cost-centre", "7")])}))
        .with("status", json!({"children": ["team"]}));
    api.make([
        object("hnc.x-k8s.io/v1alpha2", "HNCConfiguration", "", "config", resources),
        held(top, HIERARCHY_FINALIZER),
        hierarchy("team", json!({"parent": "org"})).with("status", json!({"children": ["app"]})),
        hierarchy("app", json!({"parent": "team"})),
        held(anchor("org", "team"), ANCHOR_FINALIZER).with("status", json!({"status": "Ok"})),
        quota("org", "limits", json!({"pods": 3, "requests.storage": "1024Mi"})),
        role("org", "ranchers").labelled("cattle.io/creator", "norman"),
    ]);
    let sources = [
        role("org", "reader").labelled(MANAGED_BY, "helm"),
        binding("org", "access", "view", "someone"),
        secret("org", "token", "aHVudGVyMg=="),
    ];
    for source in sources {
        let copy = source.clone().labelled(INHERITED_FROM, "org").labelled(MANAGED_BY, "hnc.x-k8s.io");
        api.make([source.annotated("note", "stays here"), moved(&copy, "team"), moved(&copy, "app")]);
    }
    for namespace in ["org", "team", "app"] {
        let spec = json!({"spec": {"hard": {"pods": "3", "requests.storage": "1Gi"}}});
        api.make([object("v1", "ResourceQuota", namespace, GENERATED, spec)
            .labelled(QUOTA_LABEL, "true")
            .annotated(NONE, "true")]);
    }
    api.await_quotas(&["org", "team", "app"], 1);
    api.make([pod("team", "running"), pod("app", "running")]);
}

fn built_by_hnc(image: &str) -> (Cluster, Vec<Value>) {
    let cluster = Cluster::bare(DEFAULT_VERSION);
    let api = cluster.admin();
    api.make(hnc::crds("v1alpha2"));
    eventually(|| api.try_out(&quota("default", "probe", json!({}))).is_ok());
    build_tree(&api);
    let installation = hnc::installation("v1alpha2", hnc::deployment(MANAGER, image, 1, &ARGUMENTS));
    api.make(installation.clone());
    eventually(|| api.list(&PODS, "hnc-system").len() == 5 && api.try_out(&namespace("probe")).is_err());
    (cluster, installation)
}

/// Returns the resourceVersion of each copy, source and generated quota.
fn versions(api: &Api) -> BTreeMap<String, Value> {
    let mut all = BTreeMap::new();
    for (kind, namespace) in [&ROLES, &ROLE_BINDINGS, &SECRETS, &RESOURCE_QUOTAS]
        .iter()
        .flat_map(|kind| ["org", "team", "app"].map(|namespace| (kind, namespace)))
    {
        for metadata in api.list(kind, namespace).iter().map(|object| &object["metadata"]) {
            all.insert(
                format!("{} {namespace}/{}", kind.kind, metadata["name"]),
                metadata["resourceVersion"].clone(),
            );
        }
    }
    all
}

fn saved(folder: &Path, prefix: &str) -> Vec<String> {
    let mut paths: Vec<_> =
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path().display().to_string()).collect();
    paths.retain(|path| path.contains(prefix));
    paths.sort();
    paths
}

#[test]
fn nothing_is_rewritten_wherever_it_is_interrupted_and_hnc_can_come_back() {
    let (mut cluster, installation) = built_by_hnc("registry.example/hnc-manager:v1.1.0");
    let api = cluster.admin();
    let folder = tempfile::tempdir().unwrap();
    let port = free_port().unwrap();
    let before = versions(&api);
    let url = format!("--webhook-url=https://127.0.0.1:{port}");
    let backups = format!("--backup-dir={}", folder.path().display());

    let shown = api.pleach(&["adopt", "--dry-run"]).ok();
    assert_has(
        &shown,
        &[
            "Found HNC v1.1.0",
            "6 copies",
            "scale hnc-controller-manager-ha to 0",
            "--from-a-fork",
            "change no copy",
        ],
    );
    assert_has(&api.pleach(&["adopt", &url, &backups]).stderr, &["[y/N]", "nothing was changed", "--yes"]);
    api.pleach(&["adopt", "--yes"]).fails_in_one_line(&["--image", "--webhook-url"]);
    api.pleach(&["adopt", "--yes", &url, "--backup-dir=/nonexistent"])
        .fails_in_one_line(&["cannot write /nonexistent/"]);
    assert!(api.list(&PODS, "hnc-system").len() == 5 && saved(folder.path(), "").is_empty());

    let guarded = || assert!(api.delete(&ROLES, "app", "reader").is_err(), "a copy was unguarded");
    let (cuts, ran) = Proxy::cut_at_each_write(&cluster, &["adopt", "--yes", &url, &backups], guarded);
    assert!(cuts > 15, "{cuts}");
    let expected = [
        "--excluded-namespace=kube-system",
        "--excluded-namespace=hnc-system",
        "--nopropagation-label=cattle.io/creator=norman",
        "--unpropagated-annotation=note",
        "--managed-namespace-label=.*(?:^cost|tier$).*",
        "--enable-hrq",
    ];
    let command = ran.stdout.lines().last().unwrap().replace('\'', "");
    assert_eq!(command.trim(), format!("pleach manager --webhook-server-port={port} {}", expected.join(" ")));
    assert!(api.list(&PODS, "hnc-system").is_empty() && api.labels("team")[HAS_CHILDREN] == "true");
    assert!(!api.may("system:serviceaccount:hnc-system:default", "delete", "", "secrets", "app"));
    let backup = std::fs::read_to_string(&saved(folder.path(), "pleach-backup")[0]).unwrap();
    assert!(backup.contains("kind: SubnamespaceAnchor") && !backup.contains("aHVudGVyMg=="));

    cluster.pleach = Some(Pleach::installed(&cluster.sandbox, Path::new(PLEACH), port).unwrap());
    cluster.start(&expected);
    api.await_used("org", "limits", "pods", "2");
    api.barrier();
    cluster.await_idle();
    assert_eq!(versions(&api), before);
    assert_eq!(api.labels("app")["cost-centre"], "7");
    assert_eq!(api.anchor_state("org", "team"), ["Ok", "Ok"]);
    assert_has(&api.pleach(&["doctor"]).ok(), &["it is stopped"]);
    api.make([pod("org", "last")]);
    denied(api.create(&pod("app", "more")), 403, &["used: pods=3"]);
    assert_has(
        &api.pleach(&["adopt", "--yes", &url, &backups]).ok(),
        &["from an earlier run", "change no copy"],
    );

    // Roll back to HNC, first with the saved manifests and then with HNC's own.
    let before = versions(&api);
    cluster.stop();
    api.pleach(&["uninstall", "--yes"]).ok();
    cluster.kubectl(&format!("apply -f {}", saved(folder.path(), "hnc-manifests")[0])).ok();
    eventually(|| api.list(&PODS, "hnc-system").len() == 5);
    let release = folder.path().join("release.json");
    let all = [hnc::crds("v1alpha2"), installation[1..].to_vec()].concat();
    std::fs::write(&release, json!({"apiVersion": "v1", "kind": "List", "items": all}).to_string()).unwrap();
    cluster.kubectl(&format!("apply -f {}", release.display())).ok();
    assert_eq!(items(&api.get(&VALIDATING_WEBHOOKS, "", VALIDATING)["webhooks"]).len(), 7);
    eventually(|| api.may("system:serviceaccount:hnc-system:default", "delete", "", "secrets", "app"));
    assert_eq!(versions(&api), before);
    assert!(
        api.hierarchy("app")["spec"]["parent"] == "team"
            && api.has(&ANCHORS, "org", "team")
            && api.has(&QUOTAS, "org", "limits")
    );
    api.pleach(&["uninstall", "--yes"]).fails_in_one_line(&["HNC is running"]);
}

#[test]
fn an_unknown_release_is_refused_and_a_missing_deployment_is_inferred() {
    let (mut cluster, _) = built_by_hnc("registry.example/hnc-manager:v2.3.1");
    let api = cluster.admin();
    let folder = tempfile::tempdir().unwrap();
    let adopt = ["adopt", "--yes", "--image=pleach:1", &format!("--backup-dir={}", folder.path().display())];
    api.pleach(&adopt).fails_in_one_line(&["HNC v2.3.1", "not a version"]);
    for name in [MANAGER, "hnc-controller-manager-ha", "hnc-resourcelist-apiextension"] {
        api.delete(&DEPLOYMENTS, "hnc-system", name).unwrap();
    }
    let crd = |versions| {
        api.patch(&CRDS, "", &ANCHORS.to_string(), json!({"spec": {"versions": versions}})).unwrap()
    };
    let current = hnc::crds("v1alpha2")[1]["spec"]["versions"][0].clone();
    for (version, named) in [("v1beta1", "v1beta1"), ("v1alpha1", "v0.6")] {
        crd(json!([current, current.clone().with("name", json!(version)).with("storage", json!(false))]));
        api.pleach(&adopt).fails_in_one_line(&[named, "does not know"]);
    }
    crd(json!([current]));

    // The preview shows the changes that HNC had not made yet.
    api.make([secret("team", "stale", "").labelled(INHERITED_FROM, "org")]);
    assert_has(
        &api.pleach(&["adopt", "--dry-run"]).ok(),
        &["no Deployment", "inferred", "DELETE Secret team/stale"],
    );
    api.delete(&SECRETS, "team", "stale").unwrap();

    let before = versions(&api);
    assert_has(&api.pleach(&[&adopt[..], &["--", "--debug-logs"]].concat()).ok(), &["change no copy"]);
    let flags = || pleach_api::workload::Workload::flags_of(&api.get(&DEPLOYMENTS, "hnc-system", "pleach"));
    let expected = [
        "--excluded-namespace=hnc-system",
        "--excluded-namespace=kube-system",
        "--managed-namespace-label=cost-centre",
        "--unpropagated-annotation=note",
        "--nopropagation-label=cattle.io/creator=norman",
        "--enable-hrq",
        "--debug-logs",
    ];
    assert_eq!(flags(), expected);
    assert_eq!(
        api.get(&SERVICES, "hnc-system", SERVICE)["spec"]["selector"],
        json!({"app.kubernetes.io/name": "pleach"})
    );
    assert_has(&api.pleach(&["install", "--image=pleach:2"]).ok(), &["deployment/pleach configured"]);
    assert_eq!(flags(), expected, "an upgrade keeps them");
    api.pleach(&["install", "--image=pleach:2", "--", "--debug-logs=false"]).ok();
    assert_eq!(flags(), [&expected[..6], &["--debug-logs=false"]].concat());
    api.pleach(&["install", "--image=pleach:2", "--reset-flags"]).ok();
    assert_eq!(flags(), [""; 0]);

    cluster.install();
    cluster.start(&expected);
    api.barrier();
    cluster.await_idle();
    assert_eq!(versions(&api), before);
}

#[test]
fn the_flags_of_an_hnc_that_is_stopped_or_elsewhere_are_not_lost() {
    let cluster = Cluster::bare(DEFAULT_VERSION);
    let api = cluster.admin();
    let folder = tempfile::tempdir().unwrap();
    let stopped = hnc::deployment(MANAGER, "hnc-manager:v1.1.0", 0, &ARGUMENTS);
    let elsewhere = json!(hnc::installation("v1alpha2", stopped)).to_string().replace("hnc-system", "hnc");
    api.make(
        hnc::crds("v1alpha2").into_iter().chain(serde_json::from_str::<Vec<Value>>(&elsewhere).unwrap()),
    );
    api.remove(&moved(&hnc::deployment("hnc-controller-manager-ha", "", 0, &[]), "hnc")).unwrap();
    api.pleach(&["install", "--image=pleach:1"]).fails_in_one_line(&["use `pleach adopt`"]);
    assert_has(&api.pleach(&["uninstall", "--dry-run"]).ok(), &["nothing of pleach's"]);
    let adopt = ["adopt", "--yes", "--image=pleach:1", &format!("--backup-dir={}", folder.path().display())];
    Proxy::cut_at_each_write(&cluster, &adopt, || {});
    assert_has(
        &api.get(&DEPLOYMENTS, "hnc-system", "pleach").to_string(),
        &["--unpropagated-annotation=note"],
    );
    assert_has(&api.pleach(&["backup"]).ok(), &["--unpropagated-annotation=note"]);
}
