//! Managed clusters, Helm 4 and restores, each imitated on a plain control plane.

use pleach_api::webhooks::{COPIES, MUTATING, VALIDATING, named};
use pleach_core::kind::{DEPLOYMENTS, KindInfo, NETWORK_POLICIES};
use pleach_core::names::AWAITS_HIERARCHY;
use pleach_sandbox::{DEFAULT_VERSION, HELM_VERSIONS, Pleach, free_port};

use crate::support::*;

fn exempt_as_aks_does(api: &Api, kind: &KindInfo, name: &str) {
    let mut webhooks = api.get(kind, "", name)["webhooks"].take();
    for webhook in webhooks.as_array_mut().unwrap() {
        let exempting = json!({"key": "control-plane", "operator": "NotIn", "values": ["true"]});
        let requirements = &mut webhook["namespaceSelector"]["matchExpressions"];
        *requirements = items(requirements).iter().cloned().chain([exempting]).collect();
    }
    api.patch(kind, "", name, json!({"webhooks": webhooks})).unwrap();
}

#[test]
fn a_restore_that_never_overwrites_keeps_every_parent() {
    let api = shared();
    let [leaf, middle, sub, top] = names();
    let restored = |chain: &[&String]| {
        let labels = chain.iter().enumerate().map(|(depth, name)| (tree_label(name), depth.to_string()));
        let mut object = namespace(chain[0]);
        object["metadata"]["labels"] = labels.collect();
        object.labelled(INCLUDED, "true")
    };
    // Velero restores the namespaces first, and each kind in the order of their names.
    api.make([
        restored(&[&leaf, &middle, &top]),
        restored(&[&middle, &top]).labelled(HAS_CHILDREN, "true"),
        restored(&[&sub, &middle, &top]).annotated(SUBNAMESPACE_OF, &*middle),
        restored(&[&top]).labelled(HAS_CHILDREN, "true"),
    ]);
    api.await_ancestry(&[&sub, &middle]);
    let specs = [
        (&leaf, json!({"parent": middle})),
        (&middle, json!({"parent": top})),
        (&top, json!({"allowCascadingDeletion": true})),
    ];
    for (name, spec) in specs {
        api.barrier();
        assert!(!api.has(&HIERARCHIES, name, "hierarchy"), "the restore would skip that of {name}");
        api.make([hierarchy(name, spec)]);
    }
    api.await_ancestry(&[&leaf, &middle, &top]);
    api.await_ancestry(&[&sub, &middle, &top]);
    for name in [&leaf, &middle, &top] {
        eventually(|| api.get(&NAMESPACES, "", name)["metadata"]["annotations"][AWAITS_HIERARCHY].is_null());
    }
    eventually_eq(|| api.hierarchy(&top)["status"]["children"].take(), json!([middle]));
}

#[test]
fn helm_4_rolls_back_and_a_boundary_fits_the_clusters_network() {
    let mut cluster = Cluster::bare(DEFAULT_VERSION);
    let api = cluster.admin();
    let port = free_port().unwrap();
    let helm =
        |arguments: &str| helm_of(HELM_VERSIONS[1], &api.kubeconfig, &format!("{arguments} -n hnc-system"));
    let release = format!("pleach CHART --set webhookUrl=https://127.0.0.1:{port}");
    helm(&format!("install --create-namespace {release}")).ok();
    cluster.pleach = Some(Pleach::installed(&cluster.sandbox, PLEACH.as_ref(), port).unwrap());
    let resolv_conf = saved(".conf", "nameserver 169.254.169.254\n");
    cluster.start(&["--ip-families=IPv4", &format!("--resolv-conf={}", resolv_conf.path().display())]);
    eventually(|| api.config().is_object());

    let guards = |resource: &str| {
        let configuration = api.get(&VALIDATING_WEBHOOKS, "", VALIDATING);
        named(&configuration, COPIES).unwrap()["rules"].to_string().contains(resource)
    };
    helm(&format!("upgrade {release},replicas=3")).ok();
    api.configure(&[("secrets", "Propagate")]);
    eventually(|| guards("secrets"));
    let shown = format!("get validatingwebhookconfiguration {VALIDATING} -o json --show-managed-fields");
    let owners = || cluster.kubectl(&shown).json()["metadata"]["managedFields"].take();
    for revision in [2, 1] {
        eventually(|| guards("secrets") && items(&owners()).iter().all(|owner| owner["manager"] == "helm"));
        helm(&format!("rollback pleach {revision}")).ok();
    }
    eventually(|| guards("secrets"));
    assert_eq!(api.get(&DEPLOYMENTS, "hnc-system", "pleach")["spec"]["replicas"], 2);

    // Helm leaves a selector that it never set, so the manager removes it.
    for (kind, name) in [(&VALIDATING_WEBHOOKS, VALIDATING), (&MUTATING_WEBHOOKS, MUTATING)] {
        exempt_as_aks_does(&api, kind, name);
        eventually(|| !api.get(kind, "", name)["webhooks"].to_string().contains("control-plane"));
    }

    api.make([namespace("closed")]);
    let allowed = json!([{"to": [{"ipBlock": {"cidr": "2001:db8::/32"}}]}]);
    api.impose("closed", json!({"network": {"isolate": "Subtree", "allowTo": allowed}}), 1);
    let egress = api.get(&NETWORK_POLICIES, "closed", "pleach-boundary")["spec"]["egress"].take();
    let rule_for = |cidr: &str| items(&egress).iter().find(|rule| rule["to"][0]["ipBlock"]["cidr"] == cidr);
    let dns = json!([{"protocol": "TCP", "port": 53}, {"protocol": "UDP", "port": 53}]);
    assert_eq!(rule_for("169.254.169.254/32").unwrap()["ports"], dns);
    assert!(rule_for("0.0.0.0/0").is_some() && !egress.to_string().contains("::"), "{egress}");
}

#[test]
fn install_undoes_the_selector_of_aks_and_keeps_or_drops_the_pods_network_settings() {
    let cluster = Cluster::installed();
    let api = cluster.admin();
    for (kind, name) in [(&VALIDATING_WEBHOOKS, VALIDATING), (&MUTATING_WEBHOOKS, MUTATING)] {
        let before = api.get(kind, "", name);
        assert_eq!(before["metadata"]["annotations"]["admissions.enforcer/disabled"], "true");
        exempt_as_aks_does(&api, kind, name);
        api.pleach(&["doctor"]).ends(1, &["absent, altered or out of date"]);
        cluster.reinstall(&[]).ok();
        assert_eq!(api.get(kind, "", name)["webhooks"], before["webhooks"]);
    }

    let install = |flags: &[&str]| {
        cluster.reinstall(&[&["--image=pleach:test"], flags].concat()).ok();
        api.get(&DEPLOYMENTS, "hnc-system", "pleach")["spec"]["template"]["spec"].take()
    };
    let plain = install(&["--", "--debug-logs"]);
    let on_host = install(&["--host-network", "--webhook-port=9444", "--probe-port=9445"]);
    assert!(on_host["hostNetwork"] == true && on_host["dnsPolicy"] == "ClusterFirstWithHostNet");
    assert_has(
        &on_host["containers"][0]["args"].to_string(),
        &["port=9444", "address=:9445", "--debug-logs"],
    );
    assert_eq!(install(&[]), on_host);
    let low = install(&["--host-network=false", "--webhook-port=443"]);
    assert!(low["hostNetwork"].is_null() && low["securityContext"]["sysctls"].is_array());
    assert_eq!(install(&["--webhook-port=9443", "--probe-port=8081"]), plain);
}

#[test]
fn doctor_names_the_firewall_when_a_ready_replica_does_not_answer() {
    let cluster = Cluster::installed();
    let api = cluster.admin();
    cluster.reinstall(&["--image=pleach:test"]).ok();
    // There is no kubelet, so report the pod as ready in its place.
    let pods = &pleach_core::kind::PODS;
    eventually(|| !api.list(pods, "hnc-system").is_empty());
    let pod = api.list(pods, "hnc-system").remove(0);
    let status = pleach_client::Path::object(pods, Some("hnc-system"), text(&pod["metadata"]["name"]));
    let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    api.patch_at(&status.join("status"), ready).unwrap();
    eventually(|| api.get(&DEPLOYMENTS, "hnc-system", "pleach")["status"]["readyReplicas"] == 1);

    // A refused connection is no sign of a firewall, and silence is.
    assert!(!api.ask("doctor").ends(1, &["admission does not answer"]).contains("firewall"));
    let _silent = std::net::TcpListener::bind(("127.0.0.1", cluster.pleach().webhook_port)).unwrap();
    api.ask("doctor").ends(1, &["TCP port 9443", "add a firewall rule", "--webhook-port 10250"]);
}
