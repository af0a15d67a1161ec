//! Taking over from HNC v0.5, on the last Kubernetes that it runs on.

use std::path::Path;

use pleach_core::kind::{PODS, kind};
use pleach_core::names::{ANCHOR_FINALIZER, HIERARCHY_FINALIZER};
use pleach_sandbox::{Pleach, free_port};

use crate::support::hnc::{MANAGER, held, in_tree, moved};
use crate::support::*;

const OLD_LABEL: &str = "hnc.x-k8s.io/inheritedFrom";

fn old(object: Value, status: Value) -> Value {
    object.with("apiVersion", json!("hnc.x-k8s.io/v1alpha1")).with("status", status)
}

fn build(api: &Api) {
    api.make(hnc::crds("v1alpha1"));
    let types = json!([
        {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "mode": "propagate"},
        {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "mode": "propagate"},
        {"apiVersion": "v1", "kind": "Secret"},
        {"apiVersion": "v1", "kind": "Endpoints", "mode": "remove"},
        {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "mode": "propagate"},
        {"apiVersion": "v1", "kind": "ConfigMap", "mode": "ignore"},
    ]);
    let config = old(
        object("", "HNCConfiguration", "", "config", json!({"spec": {"types": types}})),
        json!({"types": types}),
    );
    eventually(|| api.try_out(&config).is_ok());
    let complaint =
        json!({"children": ["team"], "conditions": [{"code": "CannotPropagateObject", "msg": "x"}]});
    api.make([
        config,
        namespace("cert-manager"),
        in_tree(&["org"]),
        in_tree(&["team", "org"]).annotated("hnc.x-k8s.io/subnamespaceOf", "org"),
        in_tree(&["app", "team", "org"]).annotated("hnc.x-k8s.io/subnamespaceOf", "team"),
        in_tree(&["external", "corp"]).annotated("hnc.x-k8s.io/managedBy", "other"),
        held(old(hierarchy("org", json!({"allowCascadingDelete": true})), complaint), HIERARCHY_FINALIZER),
        held(
            old(hierarchy("team", json!({"parent": "org"})), json!({"children": ["app"]})),
            HIERARCHY_FINALIZER,
        ),
        old(hierarchy("app", json!({"parent": "team"})), json!({})),
        held(old(anchor("org", "team"), json!({"status": "ok"})), ANCHOR_FINALIZER),
        held(old(anchor("team", "app"), json!({"status": "ok"})), ANCHOR_FINALIZER),
    ]);
    let release = secret("org", "release", "").with("type", json!("helm.sh/release.v1"));
    let unlisted = object("v1", "LimitRange", "org", "unlisted", json!({"spec": {"limits": []}}));
    for source in
        [role("org", "reader"), secret("org", "token", ""), release, config_map("org", "ignored"), unlisted]
    {
        let copy = source.clone().labelled(OLD_LABEL, "org");
        api.make([source, moved(&copy, "team"), moved(&copy, "app")]);
    }
    api.make([secret("team", "sourceless", "").labelled(OLD_LABEL, "org")]);
    let arguments = [
        "--metrics-addr=127.0.0.1:8080",
        "--enable-leader-election",
        "--max-reconciles=10",
        "--novalidation=false",
    ];
    api.make(hnc::installation("v1alpha1", hnc::deployment(MANAGER, "hnc/controller:v0.5.3", 1, &arguments)));
    eventually(|| api.list(&PODS, "hnc-system").len() == 1 && api.try_out(&namespace("probe")).is_err());
}

#[test]
fn v1alpha1_is_upgraded_whole_wherever_that_is_interrupted() {
    let mut cluster = Cluster::bare("1.21.2");
    let api = cluster.admin();
    let folder = tempfile::tempdir().unwrap();
    let port = free_port().unwrap();
    build(&api);
    let uids = || {
        [(&ROLES, "reader"), (&SECRETS, "token"), (&SECRETS, "release")]
            .map(|(kind, name)| api.uid(kind, "app", name))
    };
    let before = uids();
    let shown = api.pleach(&["adopt", "--dry-run"]).ok();
    assert_has(
        &shown,
        &["Found HNC v0.5.3", "--excluded-namespace=cert-manager", "DELETE Secret team/sourceless"],
    );
    assert_eq!(shown.matches(" Secret ").count() + shown.matches(" Role ").count(), 1, "{shown}");

    let url = format!("--webhook-url=https://127.0.0.1:{port}");
    let arguments = ["adopt", "--yes", &url, &format!("--backup-dir={}", folder.path().display())];
    let (cuts, ran) = Proxy::cut_at_each_write(&cluster, &arguments, || {});
    assert!(cuts > 40, "{cuts}");
    for kind in [&HIERARCHIES, &ANCHORS, &CONFIGS] {
        let crd = api.get(&CRDS, "", &kind.to_string());
        assert_eq!(crd["status"]["storedVersions"], json!(["v1alpha2"]));
        assert!(items(&crd["spec"]["versions"]).len() == 1 && crd["spec"]["preserveUnknownFields"] != true);
    }
    assert_eq!(api.hierarchy("org")["spec"], json!({"allowCascadingDeletion": true}));
    let resources = json!([
        {"resource": "secrets", "mode": "Propagate"},
        {"resource": "endpoints", "mode": "Remove"},
        {"group": "networking.k8s.io", "resource": "ingresses", "mode": "Propagate"},
        {"resource": "configmaps", "mode": "Ignore"},
    ]);
    assert_eq!(api.config()["spec"], json!({"resources": resources}));
    for (kind, name) in
        [(&*CONFIG_MAPS, "ignored"), (&kind("", "v1", "limitranges", "LimitRange"), "unlisted")]
    {
        let labels = &api.get(kind, "app", name)["metadata"]["labels"];
        assert!(labels[INHERITED_FROM] == "org" && labels[OLD_LABEL].is_null(), "{labels}");
    }

    let flags: Vec<_> = ran.stdout.lines().last().unwrap().split_whitespace().skip(2).collect();
    cluster.pleach = Some(Pleach::installed(&cluster.sandbox, Path::new(PLEACH), port).unwrap());
    cluster.start(&flags);
    eventually_eq(|| [api.anchor_state("org", "team"), api.anchor_state("team", "app")], [["Ok", "Ok"]; 2]);
    api.await_gone(&SECRETS, "team", "sourceless");
    api.barrier();
    assert_eq!(uids(), before);
    assert!(!api.has(&SECRETS, "app", "sourceless"));
    let touched = cluster.writes().into_iter().filter(|write| {
        ["reader", "token", "release"].iter().any(|name| write.contains(&format!("/{name} ")))
    });
    assert_eq!(touched.collect::<Vec<_>>(), [""; 0]);
    assert_eq!(api.ancestry("external"), ["external", "corp"]);
    assert!(
        api.labels("cert-manager")[INCLUDED].is_null() && api.labels("kube-node-lease")[INCLUDED] == "true"
    );
    api.pleach(&["doctor"]).ok();

    let applied = folder.path().join("applied.json");
    std::fs::write(&applied, hierarchy("org", json!({"allowCascadingDeletion": true})).to_string()).unwrap();
    cluster.kubectl(&format!("apply --server-side -f {}", applied.display())).ok();
    api.make([quota("org", "q", json!({"pods": 1}))]);
    api.await_quotas(&["team", "app"], 1);
    api.make([pod("team", "one")]);
    denied(api.create(&pod("app", "two")), 403, &["exceeded hierarchical quota"]);
}
