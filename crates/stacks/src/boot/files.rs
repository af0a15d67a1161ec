//! The files of a boot bundle that depend on the cluster. User input is written as JSON, which YAML reads
//! unchanged.
//!
//! A value that is known only at boot has a placeholder that kubeadm accepts, on a line that ends in `# at
//! boot`. `fill` in `common.sh` changes only those lines, and none of them contains user input.

use std::collections::BTreeSet;

use pleach_core::psa;
use serde_json::{Value, json};

use crate::config::{Cluster, Pool};
use crate::store::bytes_of;

/// The namespaces that are always exempt from Pod Security, because their pods need access to the host.
const EXEMPT_NAMESPACES: [&str; 3] = ["kube-system", "calico-system", "tigera-operator"];
const API_VERSION_LINE: &str = "apiVersion: kubeadm.k8s.io/v1beta4";
const CRI_SOCKET_LINE: &str = "criSocket: unix:///run/containerd/containerd.sock";

fn member_address(member: u32) -> String {
    format!("198.51.100.{}", 10 + member)
}

fn pretty(value: &Value) -> String {
    String::from_utf8_lossy(&bytes_of(value)).into()
}

fn init(node: &str) -> String {
    format!(
        "{API_VERSION_LINE}
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: 192.0.2.1 # at boot
nodeRegistration:
  name: {node}
  {CRI_SOCKET_LINE}
---
{API_VERSION_LINE}
kind: ClusterConfiguration"
    )
}

pub fn member(cluster: &Cluster, member: u32) -> String {
    let peers = Vec::from_iter(
        cluster
            .etcd
            .members()
            .map(|(member, _)| format!("member{member}=https://{}:2380", member_address(member))),
    );
    format!(
        "{}
kubernetesVersion: {}
etcd:
  local:
    dataDir: /var/lib/etcd/data
    extraArgs:
      - name: initial-cluster
        value: {} # at boot
      - name: initial-cluster-state
        value: new
",
        init(&format!("member{member}")),
        cluster.version,
        peers.join(","),
    )
}

/// Returns the configuration for issuing the API server's etcd client certificate. With external etcd,
/// kubeadm neither issues nor renews that certificate by itself.
pub fn etcd_client(cluster: &Cluster) -> String {
    format!("{}\nkubernetesVersion: {}\n", init("node.invalid # at boot"), cluster.version)
}

pub fn controller(cluster: &Cluster) -> String {
    let members = cluster
        .etcd
        .members()
        .map(|(member, _)| format!("\n      - https://{}:2379 # at boot", member_address(member)));
    format!(
        "{init}
clusterName: {name}
kubernetesVersion: {version}
controlPlaneEndpoint: endpoint.invalid:6443 # at boot
networking:
  podSubnet: {pods}
  serviceSubnet: {services}
etcd:
  external:
    endpoints:{members}
    caFile: /etc/kubernetes/pki/etcd/ca.crt
    certFile: /etc/kubernetes/pki/apiserver-etcd-client.crt
    keyFile: /etc/kubernetes/pki/apiserver-etcd-client.key
apiServer:
  certSANs: {hosts}
  extraArgs:
    - name: {flag}
      value: /etc/pleach/bundle/admission.json
  extraVolumes:
    - name: admission
      hostPath: /etc/pleach/bundle/admission.json
      mountPath: /etc/pleach/bundle/admission.json
      pathType: File
      readOnly: true
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
clusterDNS: [{dns}]
resolvConf: /run/systemd/resolve/resolv.conf
",
        init = init("node.invalid # at boot"),
        name = json!(cluster.name),
        version = cluster.version,
        pods = cluster.network.pods,
        services = cluster.network.services,
        members = String::from_iter(members),
        hosts = json!(BTreeSet::from_iter(cluster.endpoints.iter().map(|endpoint| &endpoint.dns_name))),
        flag = psa::FILE_FLAG,
        dns = cluster.network.dns,
    )
}

pub fn worker(pool: &Pool) -> String {
    let labels =
        (!pool.labels.is_empty()).then(|| json!({"name": "node-labels", "value": pool.labels.join(",")}));
    format!(
        "{API_VERSION_LINE}
kind: JoinConfiguration
discovery:
  bootstrapToken:
    apiServerEndpoint: endpoint.invalid:6443 # at boot
    token: \"000000.0000000000000000\" # at boot
    caCertHashes:
      - sha256:{hash} # at boot
nodeRegistration:
  name: node.invalid # at boot
  {CRI_SOCKET_LINE}
  taints: {taints}
  kubeletExtraArgs: {labels}
",
        hash = "0".repeat(64),
        taints = json!(pool.taints),
        labels = Value::from_iter(labels),
    )
}

pub fn admission(cluster: &Cluster) -> String {
    let exempt =
        BTreeSet::from_iter(EXEMPT_NAMESPACES.map(String::from).into_iter().chain(cluster.exempt.clone()));
    let template =
        psa::Template::new(cluster.levels, &format!("v1.{}", cluster.minor), Vec::from_iter(exempt));
    pretty(&psa::configuration_of(&template.plugin(cluster.minor)))
}

pub fn calico(cluster: &Cluster) -> String {
    let pool = json!({
        "name": "pods",
        "cidr": cluster.network.pods.to_string(),
        "encapsulation": "VXLAN",
        "natOutgoing": "Enabled",
    });
    pretty(&json!({
        "apiVersion": "operator.tigera.io/v1",
        "kind": "Installation",
        "metadata": {"name": "default"},
        "spec": {"calicoNetwork": {"bgp": "Disabled", "ipPools": [pool]}},
    }))
}

/// Returns a Job that runs `pleach install`, which, unlike applying plain manifests, keeps what a running
/// manager has written. The Job uses the controller's credentials, so that no privileged service account is
/// left in the cluster.
pub fn installer(cluster: &Cluster) -> Option<String> {
    let image = cluster.image.as_ref()?;
    let network = &cluster.network;
    let mut arguments = vec![
        "install".to_owned(),
        "--kubeconfig=/admin.conf".into(),
        format!("--image={image}"),
        "--".into(),
    ];
    arguments.extend(
        [network.range, network.pods, network.services].map(|range| format!("--cluster-cidr={range}")),
    );
    Some(format!(
        "apiVersion: batch/v1
kind: Job
metadata:
  generateName: install-pleach-
  namespace: kube-system
spec:
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      nodeName: node.invalid # at boot
      hostNetwork: true
      automountServiceAccountToken: false
      restartPolicy: Never
      tolerations:
        - operator: Exists
      containers:
        - name: install
          image: {}
          args: {}
          securityContext: {{runAsUser: 0, allowPrivilegeEscalation: false, readOnlyRootFilesystem: true}}
          volumeMounts:
            - {{name: admin, mountPath: /admin.conf, readOnly: true}}
      volumes:
        - name: admin
          hostPath: {{path: /etc/kubernetes/admin.conf, type: File}}
",
        json!(image),
        json!(arguments),
    ))
}
