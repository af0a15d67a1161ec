//! Renders the templates. Child stacks are linked by `DependsOn` and by exports with fixed names, which AWS
//! refuses to change while they are in use. A child's bytes depend only on its own part of the cluster file,
//! so that an update leaves the other children alone.

mod control_plane;
mod etcd;
mod machines;
mod network;
mod pool;

use std::collections::BTreeMap;

use pleach_manifest::Problem;
use serde_json::{Value, json};

pub use crate::boot::Boot;
use crate::config::{Cluster, Reused, Subnet};
use crate::store::{Store, Upload};
use crate::template::Template;

/// The version of the stack layout. Each release of pleach can read every earlier version.
pub const FORMAT: u64 = 1;
/// The key, in the root's `Metadata`, of the settings that no update may change.
pub const RECORD: &str = "pleach";

/// What one update of the root deploys.
#[derive(Clone)]
pub struct Release {
    pub root: Value,
    /// The child templates, by logical ID.
    pub children: BTreeMap<String, Value>,
}

pub struct Rendered {
    pub release: Release,
    pub boots: Vec<Boot>,
}

impl Release {
    /// Points the root's template URLs at the current content of the children.
    pub(crate) fn link(&mut self, store: &Store) {
        for (id, child) in &self.children {
            self.root["Resources"][id]["Properties"]["TemplateURL"] =
                json!(store.url(&store.template(id, child).key));
        }
    }

    /// Returns the uploads of the child templates, and that of the root template.
    pub fn uploads(&self, store: &Store) -> (Vec<Upload>, Upload) {
        (
            self.children.iter().map(|(id, child)| store.template(id, child)).collect(),
            store.template("root", &self.root),
        )
    }
}

/// The exports of one of the three fixed stacks.
#[derive(Clone, Copy)]
enum Exports {
    Network,
    Etcd,
    ControlPlane,
}

impl Exports {
    fn prefix(self, cluster: &Cluster) -> String {
        format!("{}-{}", cluster.name, ["network", "etcd", "control-plane"][self as usize])
    }

    fn get(self, cluster: &Cluster, key: &str) -> Value {
        json!({"Fn::ImportValue": format!("{}-{key}", self.prefix(cluster))})
    }
}

fn existing(reused: &Reused) -> Value {
    match reused {
        Reused::Id(id) => json!(id),
        Reused::Export(name) => json!({"Fn::ImportValue": name}),
    }
}

fn vpc(cluster: &Cluster) -> Value {
    cluster.network.vpc.as_ref().map_or_else(|| Exports::Network.get(cluster, "VPC"), existing)
}

fn subnet(cluster: &Cluster, subnet: &Subnet) -> Value {
    subnet.reused.as_ref().map_or_else(|| Exports::Network.get(cluster, &subnet.named.id), existing)
}

fn subnets(cluster: &Cluster, all: &[Subnet]) -> Value {
    all.iter().map(|listed| subnet(cluster, listed)).collect()
}

fn security_group(cluster: &Cluster, role: &str) -> Value {
    Exports::Network.get(cluster, &format!("{role}SecurityGroup"))
}

fn name_tag(cluster: &Cluster, name: &str) -> Value {
    json!([{"Key": "Name", "Value": format!("{}-{name}", cluster.name)}])
}

pub(crate) fn record(cluster: &Cluster) -> Value {
    json!({
        "format": FORMAT,
        "clusterName": cluster.name,
        "region": cluster.store.region,
        "etcd.count": cluster.etcd.machines.count,
        "podCIDR": cluster.network.pods.to_string(),
        "serviceCIDR": cluster.network.services.to_string(),
        "kubernetesVersion": format!("v1.{}", cluster.minor),
    })
}

pub(crate) fn render(cluster: &Cluster, problems: &mut Vec<Problem>) -> Rendered {
    let [network, etcd, control_plane] = cluster.stacks.each_ref().map(|stack| &stack.id);
    let mut boots = Vec::new();
    let mut parts = vec![
        (network, vec![], network::render(cluster).finish(network, &cluster.size_locations[0], problems)),
        (
            etcd,
            vec![network],
            etcd::render(cluster, &mut boots).finish(etcd, &cluster.stacks[1].location, problems),
        ),
        (
            control_plane,
            vec![network, etcd],
            control_plane::render(cluster, &mut boots).finish(
                control_plane,
                &cluster.size_locations[1],
                problems,
            ),
        ),
    ];
    for pool in &cluster.pools {
        let template =
            pool::render(cluster, pool, &mut boots).finish(&pool.named.id, &pool.named.location, problems);
        parts.push((&pool.named.id, vec![network, control_plane], template));
    }
    let tags = Vec::from_iter(cluster.tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})));
    let mut root =
        Template::new(format!("The Kubernetes cluster {}", cluster.name), &cluster.size_locations[2]);
    let mut children = BTreeMap::new();
    for (id, depends_on, template) in parts {
        let url = cluster.store.url(&cluster.store.template(id, &template).key);
        // Skip a duplicate ID, which was already reported when the name was read.
        if children.insert(id.clone(), template).is_none() {
            let entry = root.add(
                id,
                "CloudFormation::Stack",
                json!({"TemplateURL": url, "Tags": Some(&tags).filter(|tags| !tags.is_empty())}),
            );
            if !depends_on.is_empty() {
                entry["DependsOn"] = json!(depends_on);
            }
        }
    }
    let mut root = root.finish("root", &cluster.size_locations[2], problems);
    root["Metadata"][RECORD] = record(cluster);
    Rendered { release: Release { root, children }, boots }
}
