//! Writes of a Rancher cluster, which gets its Pod Security configuration.

use pleach_core::psa::{Template, rancher};

use crate::fixture::*;

fn rke1(kube_api: Value) -> Value {
    let engine = json!({"kubernetesVersion": "v1.26.4-rancher2-1", "services": {"kubeApi": kube_api}});
    json!({"metadata": {"name": "shop"}, "spec": {"rancherKubernetesEngineConfig": engine}})
}

fn rke2(version: &str, global: Value) -> Value {
    let spec = json!({"kubernetesVersion": version, "rkeConfig": {"machineGlobalConfig": global}});
    json!({"metadata": {"name": "shop"}, "spec": spec})
}

fn inject(cluster: &mut Value) -> Result<Option<Value>, String> {
    let plugin = Template::built_in("rancher-restricted").unwrap().plugin(26);
    rancher::inject(cluster, &plugin, 26, "the file")
}

#[test]
fn the_configuration_is_added_once_and_can_be_removed() {
    let rows = [
        (rke1(json!({})), "PodSecurityConfiguration", false),
        (rke2("v1.26.4+rke2r1", json!({})), "/etc/rancher/rke2/config/pleach-psa.yaml", true),
        (rke2("v1.26.4+k3s1", json!({})), "/etc/rancher/k3s/config/pleach-psa.yaml", true),
    ];
    for (mut cluster, fragment, needs_secret) in rows {
        assert_eq!(inject(&mut cluster).unwrap().is_some(), needs_secret);
        let once = cluster.clone();
        inject(&mut cluster).unwrap();
        assert_eq!(cluster, once);
        assert!(cluster.to_string().contains(fragment), "{cluster}");
        rancher::remove(&mut cluster, &once);
        assert!(!cluster.to_string().contains(fragment), "{cluster}");
    }
}

#[test]
fn a_cluster_whose_own_settings_would_win_is_refused() {
    let rows = [
        (rke1(json!({"podSecurityPolicy": true})), "turn podSecurityPolicy off"),
        (rke1(json!({"extraArgs": {"admission-control-config-file": "/own.yaml"}})), "/own.yaml"),
        (rke2("v1.26.4", json!({})), "names neither rke2 nor k3s"),
        (rke2("v1.26.4+rke2r1", json!({"pod-security-admission-config-file": "/own.yaml"})), "/own.yaml"),
    ];
    for (mut cluster, fragment) in rows {
        let refusal = inject(&mut cluster).unwrap_err();
        assert!(refusal.contains(fragment), "{refusal}");
    }
}
