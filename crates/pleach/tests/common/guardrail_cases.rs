//! One table of requests under guardrails, for `core`, for the API server's CEL and for the webhooks.
//!
//! No row depends on a default, because those need a manager.

use serde_json::{Value, json};

pub const TENANT: &str = "tenant";
const STATEFUL_SETS: &str = "system:serviceaccount:kube-system:statefulset-controller";
const EPHEMERAL_VOLUMES: &str = "system:serviceaccount:kube-system:ephemeral-volume-controller";
const NOT_LISTED: Option<&str> = Some("is not allowed (images: ");

pub enum Verb {
    Create,
    /// A merge patch of an object that was there before the policy, or of one of its subresources.
    Patch(&'static str, Value),
    Delete,
}

pub struct Case {
    pub verb: Verb,
    /// It has no name or namespace yet.
    pub object: Value,
    pub user: &'static str,
    /// A part of the refusal, if there is one.
    pub refusal: Option<&'static str>,
}

/// A namespace, the spec of its policy, and requests in it.
pub struct Group {
    pub namespace: &'static str,
    pub spec: Value,
    pub cases: Vec<Case>,
}

fn create(object: Value, refusal: Option<&'static str>) -> Case {
    Case { verb: Verb::Create, object, user: TENANT, refusal }
}

fn patch(object: Value, patch: Value, refusal: Option<&'static str>) -> Case {
    patch_of("", object, patch, refusal)
}

fn patch_of(subresource: &'static str, object: Value, patch: Value, refusal: Option<&'static str>) -> Case {
    Case { verb: Verb::Patch(subresource, patch), ..create(object, refusal) }
}

fn by(user: &'static str, case: Case) -> Case {
    Case { user, ..case }
}

fn typed(api_version: &str, kind: &str, mut spec: Value, more: &Value) -> Value {
    pleach_core::json::merge(&mut spec, more);
    json!({"apiVersion": api_version, "kind": kind, "spec": spec})
}

fn with(field: &str, key: &str, value: &str, mut object: Value) -> Value {
    object["metadata"][field][key] = json!(value);
    object
}

fn metadata(field: &str, key: &str, value: impl Into<Value>) -> Value {
    json!({"metadata": {field: {key: value.into()}}})
}

fn containers(name: &str, image: &str) -> Value {
    json!([{"name": name, "image": image}])
}

pub fn pod(more: Value) -> Value {
    typed("v1", "Pod", json!({"containers": containers("c", "r.example/shop/app")}), &more)
}

pub fn running(image: &str) -> Value {
    pod(json!({"containers": containers("c", image)}))
}

pub fn ingress(more: Value) -> Value {
    typed("networking.k8s.io/v1", "Ingress", json!({"rules": [{"host": "shop.example.com"}]}), &more)
}

pub fn hosting(host: &str) -> Value {
    ingress(json!({"rules": [{"host": host}]}))
}

pub fn gateway_api(kind: &str, spec: Value) -> Value {
    typed("gateway.networking.k8s.io/v1", kind, spec, &json!({}))
}

pub fn claim(more: Value) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    typed("v1", "PersistentVolumeClaim", spec, &more)
}

pub fn service(more: Value) -> Value {
    typed("v1", "Service", json!({"ports": [{"port": 80}]}), &more)
}

fn config_map() -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap"})
}

fn group(namespace: &'static str, guardrails: Value, cases: Vec<Case>) -> Group {
    Group { namespace, spec: json!({"guardrails": guardrails}), cases }
}

fn images() -> Group {
    let digest = format!("@sha256:{}", "a".repeat(64));
    let allowed = [
        "r.example/shop",
        "r.example/shop/app:1.2",
        &format!("r.example/shop/app:1{digest}"),
        "nginx:1",
        "library/nginx",
        "docker.io/nginx",
        "index.docker.io/nginx",
        "localhost:5000/images/app",
    ];
    let refused = [
        "r.example/shop-evil/app",
        "r.example.evil.test/shop",
        "r.example:5000/shop",
        "r.example/shop/../other",
        "r.example/shop/a b",
        "R.example/shop",
        "evil.test/r.example/shop",
        "shop",
        "nginx-evil",
        "localhost:5000/other",
        &digest[1..],
    ];
    let mut cases = Vec::from(allowed.map(|image| create(running(image), None)));
    cases.extend(refused.map(|image| create(running(image), NOT_LISTED)));
    let debugging = |image| json!({"spec": {"ephemeralContainers": containers("debug", image)}});
    let changing =
        |image| json!({"spec": {"activeDeadlineSeconds": 9, "containers": containers("c", image)}});
    let bare =
        |image| pod(json!({"containers": containers("c", image), "automountServiceAccountToken": false}));
    cases.extend([
        create(
            pod(json!({"initContainers": containers("i", "evil.test/a")})),
            Some("evil.test/a of container i"),
        ),
        patch(bare("nginx:1"), changing("evil.test/a:1"), NOT_LISTED),
        patch(bare("evil.test/a:1"), changing("evil.test/a:1"), None),
        patch(bare("evil.test/a:1"), changing("nginx:1"), None),
        patch(running("evil.test/a"), metadata("labels", "a", "b"), None),
        patch_of("ephemeralcontainers", running("nginx"), debugging("nginx"), None),
        patch_of("ephemeralcontainers", running("evil.test/a"), debugging("evil.test/a"), NOT_LISTED),
        by(
            "system:serviceaccount:kube-system:replicaset-controller",
            create(running("evil.test/a"), NOT_LISTED),
        ),
        by("system:serviceaccount:hnc-system:pleach", create(running("evil.test/a"), NOT_LISTED)),
    ]);
    let allow = ["r.example/shop", "docker.io/library/nginx", "localhost:5000/{namespace}"];
    group("images", json!({"images": {"allow": allow}}), cases)
}

fn pull_policy() -> Group {
    let pulling =
        |image: &str, policy: &str| json!([{"name": "c", "image": image, "imagePullPolicy": policy}]);
    let older = || pod(json!({"containers": pulling("a:1", "Never"), "automountServiceAccountToken": false}));
    let cases = vec![
        create(pod(json!({"containers": pulling("a:1", "Always")})), None),
        patch(older(), json!({"spec": {"activeDeadlineSeconds": 9}}), None),
        patch(
            older(),
            json!({"spec": {"containers": pulling("theirs:1", "Never")}}),
            Some("the pull policy of"),
        ),
    ];
    group("pulling", json!({"images": {"pullPolicy": "Always"}}), cases)
}

fn hostnames() -> Group {
    let not_listed = Some("is not allowed (hostnames: *.hosts.example.com shop.example.com)");
    let no_host = Some("a rule without a host");
    let allowed = ["shop.example.com", "a.hosts.example.com", "a.b.hosts.example.com", "*.hosts.example.com"];
    let refused = ["hosts.example.com", "a.shop.example.com", "*.example.com", "a.evilhosts.example.com"];
    let mut cases = Vec::from(allowed.map(|host| create(hosting(host), None)));
    cases.extend(refused.map(|host| create(hosting(host), not_listed)));
    let backend = json!({"service": {"name": "s", "port": {"number": 80}}});
    let listening = |kind, listener| gateway_api(kind, json!({"listeners": [listener]}));
    let route = |spec| typed("route.openshift.io/v1", "Route", spec, &json!({}));
    let rules = |hosts: [&str; 2]| json!({"spec": {"rules": hosts.map(|host| json!({"host": host}))}});
    cases.extend([
        create(ingress(json!({"rules": [{}]})), no_host),
        create(ingress(json!({"defaultBackend": backend})), no_host),
        create(ingress(json!({"tls": [{"secretName": "s"}, {"hosts": ["shop.example.com"]}]})), None),
        create(ingress(json!({"tls": [{"hosts": ["shop.example.com", "bank.example.com"]}]})), Some("bank.")),
        patch(hosting("old.test"), rules(["old.test", "shop.example.com"]), None),
        patch(hosting("old.test"), rules(["old.test", "new.test"]), Some("the host new.test")),
        create(gateway_api("HTTPRoute", json!({"hostnames": ["shop.example.com"]})), None),
        create(gateway_api("HTTPRoute", json!({})), no_host),
        create(gateway_api("GRPCRoute", json!({"hostnames": ["other.test"]})), not_listed),
        create(gateway_api("TLSRoute", json!({"hostnames": []})), no_host),
        create(listening("Gateway", json!({"protocol": "HTTP"})), no_host),
        create(listening("Gateway", json!({"protocol": "TCP"})), None),
        create(listening("ListenerSet", json!({"hostname": "other.test"})), not_listed),
        create(route(json!({"host": "shop.example.com"})), None),
        create(
            route(json!({"host": "shop.example.com", "wildcardPolicy": "Subdomain"})),
            Some("*.example.com"),
        ),
        create(route(json!({})), no_host),
    ]);
    group("hosts", json!({"hostnames": {"allow": ["shop.example.com", "*.{namespace}.example.com"]}}), cases)
}

fn classes() -> Group {
    let storage = "volume.beta.kubernetes.io/storage-class";
    let older = "kubernetes.io/ingress.class";
    let stored = |name: &str| claim(json!({"storageClassName": name}));
    let served = |name: &str| ingress(json!({"ingressClassName": name}));
    let cases = vec![
        create(stored("good"), None),
        create(stored("bad"), Some("the storage class bad is not allowed (storage-classes: good)")),
        by(STATEFUL_SETS, create(stored("bad"), Some("the storage class bad"))),
        by(EPHEMERAL_VOLUMES, create(stored("bad"), Some("the storage class bad"))),
        create(stored(""), Some("no storage class")),
        create(claim(json!({})), Some("no storage class")),
        create(with("annotations", storage, "bad", stored("good")), Some("the storage class bad")),
        create(with("annotations", storage, "good", claim(json!({}))), None),
        create(served("good"), None),
        create(ingress(json!({})), None),
        create(with("annotations", older, "bad", ingress(json!({}))), Some("the ingress class bad")),
        patch(served("good"), metadata("annotations", older, "bad"), Some("the ingress class bad")),
        patch(served("bad"), metadata("labels", "a", "b"), None),
        create(gateway_api("Gateway", json!({"gatewayClassName": "good"})), None),
        create(gateway_api("Gateway", json!({"gatewayClassName": "bad"})), Some("the gateway class bad")),
        create(gateway_api("HTTPRoute", json!({})), None),
        create(pod(json!({})), None),
        create(pod(json!({"priorityClassName": "good", "runtimeClassName": "good"})), None),
        create(pod(json!({"priorityClassName": "system-node-critical"})), Some("the priority class system-")),
        create(pod(json!({"runtimeClassName": "bad"})), Some("the runtime class bad")),
    ];
    let good = json!({"allow": ["good"]});
    let ingress = json!({"allow": ["good", ""]});
    let classes =
        json!({"storage": good, "ingress": ingress, "gateway": good, "priority": good, "runtime": good});
    group("classes", json!({"classes": classes}), cases)
}

fn services() -> Group {
    let taking = |address: &str| service(json!({"externalIPs": [address]}));
    let balancing = |port: Option<u16>| {
        let ports = json!([{"port": 80, "nodePort": port}]);
        service(json!({"type": "LoadBalancer", "allocateLoadBalancerNodePorts": false, "ports": ports}))
    };
    let outside = Some("is not allowed (external-ips: 192.0.2.0/28 2001:db8::/32)");
    let cases = vec![
        create(service(json!({})), None),
        create(service(json!({"type": "NodePort"})), Some("the Service type NodePort")),
        create(service(json!({"type": "ExternalName", "externalName": "a.test"})), Some("type ExternalName")),
        create(service(json!({"type": "LoadBalancer"})), Some("allocateLoadBalancerNodePorts: false")),
        create(balancing(None), None),
        create(balancing(Some(30_080)), Some("the node port 30080")),
        patch(service(json!({})), json!({"spec": {"type": "NodePort"}}), Some("the Service type NodePort")),
        patch(service(json!({"type": "NodePort"})), metadata("labels", "a", "b"), None),
        create(taking("192.0.2.5"), None),
        create(taking("2001:db8::1"), None),
        create(taking("192.0.2.16"), outside),
        create(taking("192.0.2.05"), outside),
        create(taking("::ffff:192.0.2.5"), outside),
    ];
    let services =
        json!({"types": ["ClusterIP", "LoadBalancer"], "externalIPs": ["192.0.2.0/28", "2001:DB8::/32"]});
    group("services", json!({"services": services}), cases)
}

fn nodes() -> Group {
    let tolerations = |key: &str| {
        let of = |key: &str| json!({"key": key, "operator": "Exists", "effect": "NoExecute"});
        json!([of("node.kubernetes.io/not-ready"), of("node.kubernetes.io/unreachable"), of(key)])
    };
    let tolerating = |key| pod(json!({"nodeSelector": {"pool": "shop"}, "tolerations": tolerations(key)}));
    let mut of_daemon_set = tolerating("node.kubernetes.io/unschedulable");
    let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "1"});
    of_daemon_set["metadata"]["ownerReferences"] = json!([owner]);
    let mut more = tolerations("shop-only");
    more.as_array_mut().unwrap().push(json!({"key": "gpu", "operator": "Exists"}));
    let cases = vec![
        create(pod(json!({"nodeSelector": {"pool": "shop", "disk": "ssd"}})), None),
        create(pod(json!({"nodeSelector": {"pool": "shared", "zone": "a"}})), None),
        create(pod(json!({"nodeSelector": {"pool": "shared", "zone": "b"}})), Some("has no whole pool")),
        create(
            pod(json!({"nodeSelector": {"pool": "bank"}})),
            Some("(node-pools: pool=shared,zone=a pool=shop)"),
        ),
        create(pod(json!({"nodeSelector": {"pool": "shop"}, "nodeName": "theirs"})), Some("a nodeName")),
        create(tolerating("shop-only"), None),
        create(tolerating("gpu"), Some("a toleration of gpu is not allowed")),
        create(tolerating(""), Some("a toleration of every taint")),
        patch(tolerating("shop-only"), json!({"spec": {"tolerations": more}}), Some("a toleration of gpu")),
        patch(pod(json!({"nodeName": "theirs"})), json!({"spec": {"activeDeadlineSeconds": 9}}), None),
        create(of_daemon_set.clone(), Some("a toleration of node.kubernetes.io/unschedulable")),
        by("system:serviceaccount:kube-system:daemon-set-controller", create(of_daemon_set, None)),
    ];
    let pools = json!([{"pool": "shop"}, {"pool": "shared", "zone": "a"}]);
    group("nodes", json!({"nodes": {"pools": pools, "tolerations": ["shop-only"]}}), cases)
}

fn volumes() -> Group {
    let binding = || json!({"spec": {"volumeName": "theirs"}});
    let binder = "system:serviceaccount:kube-system:persistent-volume-binder";
    let cases = vec![
        create(claim(json!({})), None),
        create(claim(json!({"volumeName": "theirs"})), Some("the volumeName theirs")),
        create(claim(json!({"selector": {"matchLabels": {"team": "bank"}}})), Some("a selector of volumes")),
        patch(claim(json!({})), binding(), Some("the volumeName theirs")),
        by(binder, patch(claim(json!({})), binding(), None)),
        patch(claim(json!({"volumeName": "older"})), metadata("labels", "a", "b"), None),
    ];
    group("volumes", json!({"volumes": {"preBound": "Deny"}}), cases)
}

fn labels_and_annotations() -> Group {
    let dns = "external-dns.alpha.kubernetes.io/hostname";
    let owned = || with("labels", "owner", "me", config_map());
    let own = || json!({"apiVersion": "v1", "kind": "Namespace"});
    let publisher = "system:serviceaccount:kube-system:root-ca-cert-publisher";
    let gold = || metadata("labels", "tier", "gold");
    let cases = vec![
        create(owned(), None),
        create(config_map(), Some("an object without the label owner")),
        by(publisher, create(config_map(), None)),
        patch(config_map(), metadata("labels", "a", "b"), None),
        patch(owned(), metadata("labels", "owner", Value::Null), Some("without the label owner")),
        create(with("annotations", dns, "a.test", owned()), None),
        create(with("annotations", dns, "a.test", service(json!({}))), Some("the annotation external-dns.")),
        patch(with("annotations", dns, "a.test", service(json!({}))), metadata("labels", "a", "b"), None),
        patch(
            with("annotations", dns, "a.test", service(json!({}))),
            metadata("annotations", dns, "b"),
            Some(dns),
        ),
        create(with("labels", "tier", "gold", owned()), Some("the label tier is not allowed")),
        create(with("labels", "tiers", "gold", with("labels", "kubernetes.io/os", "linux", owned())), None),
        patch_of("status", pod(json!({})), gold(), Some("the label tier")),
        patch(own(), metadata("annotations", "cost", "free"), None),
        patch(own(), metadata("labels", "cost", "free"), Some("the label cost")),
        patch_of("status", own(), metadata("labels", "cost", "free"), Some("the label cost")),
        patch_of("finalize", own(), metadata("labels", "cost", "free"), Some("the label cost")),
    ];
    let entries = json!([
        {"kinds": ["Service"], "forbidAnnotations": ["external-dns.alpha.kubernetes.io/*"]},
        {"kinds": ["ConfigMap"], "requireLabels": ["owner"]},
        {"forbidLabels": ["tier", "kubernetes.io/*", "pleach.dev/*"]},
        {"kinds": ["Namespace"], "forbidLabels": ["cost"]},
    ]);
    group("metadata", json!({"metadata": entries}), cases)
}

fn freeze() -> Group {
    let frozen = Some("is not allowed (freeze: year end, until 2999-01-04T00:00:00Z)");
    let labels = json!({"app": "a"});
    let template = json!({"metadata": {"labels": labels}, "spec": pod(json!({}))["spec"]});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": template});
    let deployment = typed("apps/v1", "Deployment", spec, &json!({}));
    let cases = vec![
        create(config_map(), frozen),
        patch(config_map(), metadata("labels", "a", "b"), frozen),
        Case { verb: Verb::Delete, ..create(config_map(), frozen) },
        patch_of("scale", deployment, json!({"spec": {"replicas": 1}}), frozen),
        patch_of("status", pod(json!({})), json!({"status": {"message": "a"}}), None),
        create(typed("coordination.k8s.io/v1", "Lease", json!({}), &json!({})), None),
        by("On Call", create(config_map(), None)),
        by("On", create(config_map(), frozen)),
        by("system:serviceaccount:flux:deployer", create(config_map(), None)),
        by("system:serviceaccount:ops:any", create(config_map(), None)),
        by("system:serviceaccount:flux:other", create(config_map(), frozen)),
        by("system:serviceaccount:kube-system:replicaset-controller", create(pod(json!({})), None)),
    ];
    let except = json!([
        {"kind": "User", "name": "On Call"},
        {"kind": "Group", "name": "system:serviceaccounts:ops"},
        {"kind": "ServiceAccount", "namespace": "flux", "name": "deployer"},
    ]);
    let freeze = json!({"reason": "year end", "until": "2999-01-04T00:00:00Z", "except": except});
    Group { namespace: "frozen", spec: json!({"freeze": freeze}), cases }
}

fn empty_lists() -> Group {
    let cases = vec![
        create(running("nginx"), Some("(images: (none))")),
        create(hosting("a.test"), Some("(hostnames: (none))")),
        create(claim(json!({})), Some("(storage-classes: (none))")),
        create(
            with("annotations", "volume.beta.kubernetes.io/storage-class", "(none)", claim(json!({}))),
            Some("class (none)"),
        ),
        create(service(json!({"externalIPs": ["192.0.2.5"]})), Some("(external-ips: (none))")),
        create(service(json!({"type": "NodePort"})), None),
    ];
    let nothing = json!({"allow": []});
    let services = json!({"externalIPs": []});
    let lists = json!({
        "images": nothing,
        "hostnames": nothing,
        "classes": {"storage": nothing},
        "services": services,
    });
    group("nothing", lists, cases)
}

/// Returns the groups, with each object named and in its namespace.
pub fn groups() -> Vec<Group> {
    let makers = [
        images,
        pull_policy,
        hostnames,
        classes,
        services,
        nodes,
        volumes,
        labels_and_annotations,
        freeze,
        empty_lists,
    ];
    let mut all = Vec::from(makers.map(|make| make()));
    for Group { namespace, cases, .. } in &mut all {
        for (number, Case { object, .. }) in cases.iter_mut().enumerate() {
            let is_namespace = object["kind"] == "Namespace";
            let place = json!({"name": format!("case-{number}"), "namespace": namespace});
            let place = if is_namespace { json!({"name": namespace}) } else { place };
            pleach_core::json::merge(object, &json!({"metadata": place}));
        }
    }
    all
}

/// Runs every case through `judge`, which returns the refusal if there is one.
#[track_caller]
pub fn assert_verdicts(mut judge: impl FnMut(&Group, &Case) -> Option<String>) {
    let mut failures = Vec::new();
    for group in groups() {
        for case in &group.cases {
            let found = judge(&group, case);
            let names_policy =
                |message: &String| message.contains(&format!("tenancy policy {}/p", group.namespace));
            let is_right = match (&found, case.refusal) {
                (Some(message), Some(part)) => message.contains(part) && names_policy(message),
                (found, wanted) => found.is_none() && wanted.is_none(),
            };
            if !is_right {
                failures.push(format!("{}: expected {:?}, got {found:?}", case.object, case.refusal));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
