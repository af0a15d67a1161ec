//! Defaults for pods. A number in a comment refers to one of Karydia's faults. Fault 11 is that Karydia
//! cannot be installed at all.

use pleach_client::Path;
use pleach_core::kind::{PODS, POLICIES, SERVICE_ACCOUNTS};

use crate::support::tenancy::*;
use crate::support::*;

fn karydia() -> Value {
    let level = xtask::root().join("examples/karydia/level-3.yaml");
    let policy = pleach_manifest::read(&[level], |document| document.value).remove(0).unwrap();
    json!({"workloads": policy["spec"]["workloads"]})
}

fn changed(mut pod: Value, pointer: &str, key: &str, value: Value) -> Value {
    pod.pointer_mut(pointer).unwrap()[key] = value;
    pod
}

fn has_token(pod: &Value) -> bool {
    pod["spec"].to_string().contains("kube-api-access")
}

#[test]
fn a_new_pod_gets_what_it_lacks_and_stays_valid() {
    let api = shared();
    let [root, free] = names();
    for name in [&root, &free] {
        api.chain(&[name]);
    }
    let tenant = api.tenant_of(&root);
    eventually(|| api.create(&pod(&root, "older")).is_ok());
    api.impose(&root, karydia(), 1);
    // 6: no label exempts a pod. 9: neither does its size. 8: init containers are covered.
    let init = json!([{"name": "init", "image": "i"}]);
    let plain = changed(pod(&root, "new"), "/spec", "initContainers", init)
        .labelled("app", "karydia")
        .annotated("large", "x".repeat(100_000));
    eventually(|| !tenant.try_out(&plain).unwrap()["spec"]["securityContext"]["runAsUser"].is_null());
    let made = tenant.create(&plain).unwrap();
    // 2: seccomp is set in the field, not the annotation. 3: an account older than the policy is covered.
    let context =
        json!({"runAsUser": 65534, "runAsGroup": 65534, "seccompProfile": {"type": "RuntimeDefault"}});
    assert_eq!((&made["spec"]["securityContext"], has_token(&made)), (&context, false));
    assert_eq!(
        ["initContainers", "containers"]
            .map(|list| made["spec"][list][0]["securityContext"]["allowPrivilegeEscalation"].clone()),
        [false; 2]
    );
    eventually(|| {
        api.try_out(&pod(&free, "other"))
            .is_ok_and(|stored| has_token(&stored) && stored["spec"]["securityContext"] == json!({}))
    });

    // 8 and 2: a default is left out wherever it would make the server refuse the pod.
    let with =
        |pointer, key, value| tenant.try_out(&changed(pod(&root, "odd"), pointer, key, value)).unwrap();
    let admin =
        with("/spec/containers/0", "securityContext", json!({"capabilities": {"add": ["CAP_SYS_ADMIN"]}}));
    assert!(admin["spec"]["containers"][0]["securityContext"]["allowPrivilegeEscalation"].is_null());
    assert_eq!(with("/spec", "os", json!({"name": "windows"}))["spec"]["securityContext"], json!({}));
    with("/metadata", "annotations", json!({"seccomp.security.alpha.kubernetes.io/pod": "unconfined"}));
    assert_eq!(
        with("/spec", "securityContext", json!({"runAsUser": 0}))["spec"]["securityContext"]["runAsUser"],
        0
    );
    assert!(has_token(&with("/spec", "automountServiceAccountToken", json!(true))));
    tenant.patch(&SERVICE_ACCOUNTS, &root, "default", json!({"automountServiceAccountToken": true})).unwrap();
    eventually(|| has_token(&tenant.try_out(&pod(&root, "asked")).unwrap()));

    // 7: an older pod can still be edited. 8: a container that is added to it gets the defaults for itself.
    tenant.patch(&PODS, &root, "older", label("edited", "yes")).unwrap();
    let debug = |containers: Value| {
        api.patch_at(
            &Path::object(&PODS, Some(&root), "older").join("ephemeralcontainers"),
            json!({"spec": {"ephemeralContainers": containers}}),
        )
    };
    let added =
        debug(json!([{"name": "debug", "image": "i"}])).unwrap()["spec"]["ephemeralContainers"][0].take();
    assert_eq!(added["securityContext"], changed(context, "", "allowPrivilegeEscalation", json!(false)));

    let all = ["withholdTokens", "seccompProfile", "runAsUser", "runAsGroup", "allowPrivilegeEscalation"];
    api.patch(&POLICIES, &root, "p", json!({"spec": {"workloads": {"require": all}}})).unwrap();
    let as_root =
        changed(pod(&root, "odd"), "/spec/containers/0", "securityContext", json!({"runAsUser": 0}));
    eventually(|| tenant.try_out(&as_root).is_err());
    refused(tenant.try_out(&as_root), 403, &["spec.containers[0].securityContext.runAsUser must be 65534"]);
    assert!(!has_token(&tenant.try_out(&pod(&root, "plain")).unwrap()));
    let token = json!([{"name": "mine", "projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}}]);
    let departures = [
        ("automountServiceAccountToken", json!(true)),
        ("volumes", token),
        ("securityContext", json!({"seccompProfile": {"type": "Unconfined"}})),
    ];
    for (key, value) in departures {
        refused(tenant.try_out(&changed(pod(&root, "odd"), "/spec", key, value)), 403, &[key]);
    }
    refused(
        debug(json!([added, {"name": "root", "image": "i", "securityContext": {"runAsUser": 0}}])),
        403,
        &["ephemeralContainers[1]"],
    );
}

#[test]
fn with_no_manager_only_pods_under_such_a_policy_wait() {
    let mut cluster = Cluster::running(&[]);
    let api = cluster.admin();
    for name in ["hardened", "floored"] {
        api.chain(&[name]);
    }
    api.impose("hardened", karydia(), 1);
    api.impose("floored", json!({"podSecurity": {"warn": "baseline"}}), 1);
    for level in 1..=3 {
        cluster
            .kubectl(&format!(
                "apply --dry-run=server -f {}/examples/karydia/level-{level}.yaml",
                xtask::root().display()
            ))
            .ok();
    }
    cluster.stop();
    eventually(|| api.try_out(&pod("floored", "p")).is_ok());
    eventually(|| {
        api.try_out(&pod("hardened", "p"))
            .is_err_and(|error| error.to_string().contains("defaults.pleach.dev"))
    });
    refused(
        api.edit_namespace("floored", label("pod-security.kubernetes.io/warn", "privileged")),
        500,
        &["failed calling webhook"],
    );
}
