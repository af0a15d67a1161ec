//! The templates. Children are linked by `DependsOn` and by exports of fixed names, which AWS will not change while
//! they are in use. A child's bytes depend only on its own part of the file, so that an update leaves the others alone.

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

/// The version of the stacks' layout. A release reads every earlier one.
pub const FORMAT: u64 = 1;
/// The key in the root's `Metadata` of what no update may change.
pub const RECORD: &str = "pleach";

/// What one update of the root deploys.
#[derive(Clone)]
pub struct Release {
    pub root: Value,
    /// By logical ID.
    pub children: BTreeMap<String, Value>,
}

pub struct Rendered {
    pub release: Release,
    pub boots: Vec<Boot>,
}

impl Release {
    /// Points the root at the children as they now are.
    pub(crate) fn link(&mut self, store: &Store) {
        for (id, child) in &self.children {
            self.root["Resources"][id]["Properties"]["TemplateURL"] =
                json!(store.url(&store.template(id, child).key));
        }
    }

    /// The children, and the root.
    pub fn uploads(&self, store: &Store) -> (Vec<Upload>, Upload) {
        (
            self.children.iter().map(|(id, it)| store.template(id, it)).collect(),
            store.template("root", &self.root),
        )
    }
}

/// The exports of one of the three stacks.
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
    all.iter().map(|it| subnet(cluster, it)).collect()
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
    let ([network, etcd, control_plane], mut boots) =
        (cluster.stacks.each_ref().map(|it| &it.id), Vec::new());
    let mut parts = vec![
        (network, vec![], network::render(cluster).finish(network, &cluster.lists[0], problems)),
        (
            etcd,
            vec![network],
            etcd::render(cluster, &mut boots).finish(etcd, &cluster.stacks[1].place, problems),
        ),
        (
            control_plane,
            vec![network, etcd],
            control_plane::render(cluster, &mut boots).finish(control_plane, &cluster.lists[1], problems),
        ),
    ];
    for it in &cluster.pools {
        let template = pool::render(cluster, it, &mut boots).finish(&it.named.id, &it.named.place, problems);
        parts.push((&it.named.id, vec![network, control_plane], template));
    }
    let tags = Vec::from_iter(cluster.tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})));
    let (mut root, mut children) = (
        Template::new(format!("The Kubernetes cluster {}", cluster.name), &cluster.lists[2]),
        BTreeMap::new(),
    );
    for (id, needs, template) in parts {
        let url = cluster.store.url(&cluster.store.template(id, &template).key);
        // A collision has been reported where the name is read.
        if children.insert(id.clone(), template).is_none() {
            let entry = root.add(
                id,
                "CloudFormation::Stack",
                json!({"TemplateURL": url, "Tags": Some(&tags).filter(|it| !it.is_empty())}),
            );
            if !needs.is_empty() {
                entry["DependsOn"] = json!(needs);
            }
        }
    }
    let mut root = root.finish("root", &cluster.lists[2], problems);
    root["Metadata"][RECORD] = record(cluster);
    Rendered { release: Release { root, children }, boots }
}
