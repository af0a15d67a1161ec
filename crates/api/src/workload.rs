//! The manager's Deployment, and what goes with it.

use pleach_core::names::{SERVICE_ACCOUNT, SYSTEM_NAMESPACE};
use serde_json::{Value, json};

use crate::{CERT_SECRET, CERTIFICATE, NAME_LABEL, manifest, webhooks};

pub const DEPLOYMENT: &str = "pleach";
pub const METRICS_SERVICE: &str = "hnc-controller-manager-metrics-service";
pub const DEFAULT_REPLICAS: u32 = 2;
/// The name of the leader election Lease. It is HNC's default, so that the two managers never lead at once.
pub const LEASE: &str = "controller-leader-election-helper";
pub const CA_SECRET: &str = "pleach-ca";

/// The arguments that every pod has, before those of the user.
pub const ARGUMENTS: [&str; 4] =
    ["manager", "--enable-leader-election", "--webhook-server-port=9443", "--shutdown-delay=5s"];

#[derive(Debug, Clone)]
pub struct Workload {
    pub image: String,
    pub replicas: u32,
    /// More flags for the manager.
    pub flags: Vec<String>,
}

fn ours(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    manifest(api_version, kind, name, json!({"metadata": {"namespace": SYSTEM_NAMESPACE}, "spec": spec}))
}

fn pods() -> Value {
    json!({NAME_LABEL: "pleach"})
}

fn service(name: &str, port: u16, target: &str) -> Value {
    let ports = [json!({"name": target, "port": port, "targetPort": target})];
    ours("v1", "Service", name, json!({"selector": pods(), "ports": ports}))
}

impl Workload {
    /// Returns the flags that the user added to the manager's Deployment.
    pub fn flags_of(deployment: &Value) -> Vec<String> {
        let arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array();
        let arguments = arguments.into_iter().flatten().filter_map(Value::as_str);
        arguments.skip_while(|argument| ARGUMENTS.contains(argument)).map(String::from).collect()
    }

    fn container(&self) -> Value {
        let port = |name: &str, port: u16| json!({"name": name, "containerPort": port});
        let probe = |path: &str, period: u32, failures: u32| {
            let get = json!({"path": path, "port": "probes"});
            json!({
                "httpGet": get,
                "periodSeconds": period,
                "timeoutSeconds": 5,
                "failureThreshold": failures,
            })
        };
        json!({
            "name": "manager",
            "image": self.image,
            "args": ARGUMENTS.into_iter().chain(self.flags.iter().map(String::as_str)).collect::<Vec<_>>(),
            "ports": [port("webhooks", 9443), port("metrics", 8080), port("probes", 8081)],
            "livenessProbe": probe("/healthz", 10, 6),
            "readinessProbe": probe("/readyz", 2, 3),
            // There is no CPU limit, because throttling would delay every request that goes through
            // admission.
            "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"memory": "512Mi"}},
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"]},
                "readOnlyRootFilesystem": true,
            },
        })
    }

    /// Returns the workload's objects, in the order to apply them.
    pub fn manifests(&self) -> Vec<Value> {
        let spread = ["kubernetes.io/hostname", "topology.kubernetes.io/zone"].map(|key| {
            let selector = json!({"matchLabels": pods()});
            json!({
                "topologyKey": key,
                "maxSkew": 1,
                "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": selector,
            })
        });
        let pod = json!({
            "serviceAccountName": SERVICE_ACCOUNT,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "topologySpreadConstraints": spread,
            "containers": [self.container()],
        });
        let deployment = json!({
            "replicas": self.replicas,
            "selector": {"matchLabels": pods()},
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
            "template": {"metadata": {"labels": pods()}, "spec": pod},
        });
        let budget = json!({"maxUnavailable": 1, "selector": {"matchLabels": pods()}});
        vec![
            service(webhooks::SERVICE, 443, "webhooks"),
            service(METRICS_SERVICE, 8080, "metrics"),
            ours("policy/v1", "PodDisruptionBudget", DEPLOYMENT, budget),
            ours("apps/v1", "Deployment", DEPLOYMENT, deployment),
        ]
    }
}

/// Returns the cert-manager objects. A long-lived CA signs the serving certificate, so that a renewal changes
/// no `caBundle`.
pub fn cert_manager() -> Vec<Value> {
    let object = |kind: &str, name: &str, spec| ours("cert-manager.io/v1", kind, name, spec);
    let ca = json!({
        "isCA": true,
        "commonName": "pleach-ca",
        "secretName": CA_SECRET,
        "duration": "87600h0m0s",
        "privateKey": {"algorithm": "ECDSA", "rotationPolicy": "Never"},
        "issuerRef": {"kind": "Issuer", "name": "pleach-self-signed"},
    });
    let serving = json!({
        "dnsNames": [format!("{}.{SYSTEM_NAMESPACE}.svc", webhooks::SERVICE)],
        "secretName": CERT_SECRET,
        "privateKey": {"algorithm": "ECDSA"},
        "issuerRef": {"kind": "Issuer", "name": "pleach-ca"},
    });
    vec![
        object("Issuer", "pleach-self-signed", json!({"selfSigned": {}})),
        object("Certificate", "pleach-ca", ca),
        object("Issuer", "pleach-ca", json!({"ca": {"secretName": CA_SECRET}})),
        object("Certificate", CERTIFICATE, serving),
    ]
}

pub fn service_monitor() -> Value {
    let spec = json!({
        "jobLabel": NAME_LABEL,
        "selector": {"matchLabels": pods()},
        "endpoints": [{"port": "metrics"}],
    });
    ours("monitoring.coreos.com/v1", "ServiceMonitor", DEPLOYMENT, spec)
}
