//! Controllers, etcd members and node pools.

use pleach_core::names::{is_label_value, is_qualified_name};
use pleach_manifest::Field;
use serde_json::{Value, json};

use super::reader::{Reader, is_made_of, problem_at};
use super::{Named, Network, Subnet};
use crate::names::stack_id;

const COMMON_KEYS: [&str; 4] = ["count", "instanceType", "rootVolume", "subnets"];
const MAX_WORKERS: u32 = 5000;
const VALUE_RULE: &str = "use at most 63 letters, digits and inner '-', '_' or '.'";

pub struct Disk {
    pub size: u32,
    pub kind: String,
    pub iops: Option<u32>,
}

pub struct Machines {
    pub count: u32,
    pub instance_type: String,
    pub root: Disk,
    pub subnets: Vec<Subnet>,
}

pub struct Etcd {
    pub machines: Machines,
    pub data: Disk,
    pub is_encrypted: bool,
}

pub struct Pool {
    pub named: Named,
    /// The pool's machines, whose `count` is the minimum size.
    pub machines: Machines,
    pub max_size: u32,
    /// The node labels, each as `KEY=VALUE`.
    pub labels: Vec<String>,
    pub taints: Vec<Value>,
}

impl Disk {
    fn read(reader: &mut Reader, field: &Field, extra_keys: &[&str]) -> Self {
        reader.allow_only(field, &[&["size", "type", "iops"], extra_keys].concat());
        let kind = reader.choice(&field.get("type"), &["gp2", "gp3", "io1", "io2", "standard"]);
        let iops_field = field.get("iops");
        // kube-aws wrote 0 to mean that no IOPS are provisioned.
        let iops = reader.number(&iops_field, 0, 256_000).filter(|iops| *iops > 0);
        reader.require(
            iops.is_some() || !kind.starts_with("io"),
            &iops_field,
            format!("{kind} needs it; give a number"),
        );
        reader.require(
            iops.is_none() || kind.starts_with("io") || kind == "gp3",
            &iops_field,
            format!("{kind} takes none; remove it"),
        );
        Self { size: reader.number(&field.get("size"), 8, 16384).unwrap_or(30), kind, iops }
    }
}

impl Machines {
    fn read(
        reader: &mut Reader,
        field: &Field,
        network: &Network,
        counts: [u32; 2],
        is_private: Option<bool>,
    ) -> Self {
        let is_type = |name: &str| name.len() < 64 && is_made_of(name, ".-") && name.contains('.');
        Self {
            count: reader.number(&field.get("count"), counts[0], counts[1]).unwrap_or(1),
            instance_type: reader
                .text(&field.get("instanceType"), is_type, "write one such as m6i.large")
                .unwrap_or("t2.medium".into()),
            root: Disk::read(reader, &field.get("rootVolume"), &[]),
            subnets: network.pick(reader, &field.get("subnets"), is_private),
        }
    }

    pub(super) fn controllers(reader: &mut Reader, field: &Field, network: &Network) -> Self {
        reader.allow_only(field, &COMMON_KEYS);
        Self::read(reader, field, network, [1, 50], None)
    }
}

impl Etcd {
    pub(super) fn read(reader: &mut Reader, field: &Field, network: &Network) -> Self {
        reader.allow_only(field, &[&COMMON_KEYS[..], &["dataVolume"]].concat());
        let machines = Machines::read(reader, field, network, [1, 9], None);
        let data = field.get("dataVolume");
        let count = machines.count;
        reader.require(
            count % 2 == 1,
            &field.get("count"),
            format!("{count} members survive no more failures than {}; give an odd number", count - 1),
        );
        Self {
            machines,
            data: Disk::read(reader, &data, &["encrypted"]),
            is_encrypted: reader.flag(&data.get("encrypted")) == Some(true),
        }
    }

    /// Returns each member's number and subnet.
    pub fn members(&self) -> impl Iterator<Item = (u32, &Subnet)> {
        (0..self.machines.count).zip(self.machines.subnets.iter().cycle())
    }
}

/// Whether a kubelet may set this label on its node. A kubelet fails to start with any other label in
/// Kubernetes' own domains.
fn kubelet_may_set(key: &str) -> bool {
    let prefix = key.split_once('/').map_or("", |(prefix, _)| prefix);
    let is_under = |domain: &str| prefix == domain || prefix.ends_with(&format!(".{domain}"));
    ["node.kubernetes.io", "kubelet.kubernetes.io"].into_iter().any(is_under)
        || ["topology.kubernetes.io/zone", "topology.kubernetes.io/region"].contains(&key)
        || !["kubernetes.io", "k8s.io"].into_iter().any(is_under)
}

fn label(reader: &mut Reader, field: &Field, key: &str) -> String {
    reader.require(is_qualified_name(key), field, "write the key as NAME or example.com/NAME");
    reader.require(
        kubelet_may_set(key),
        field,
        "a kubelet may not set this label on itself; use your own domain, or node.kubernetes.io/",
    );
    format!("{key}={}", reader.text(field, is_label_value, VALUE_RULE).unwrap_or_default())
}

fn taint(reader: &mut Reader, field: &Field) -> Value {
    reader.allow_only(field, &["key", "value", "effect"]);
    let is_effect = |effect: &str| ["NoSchedule", "PreferNoSchedule", "NoExecute"].contains(&effect);
    let remedy = "write NoSchedule, PreferNoSchedule or NoExecute";
    let effect = reader.required(&field.get("effect"), is_effect, remedy);
    json!({
        "effect": effect,
        "key": reader.required(&field.get("key"), is_qualified_name, "write it as NAME or example.com/NAME"),
        "value": reader.text(&field.get("value"), is_label_value, VALUE_RULE).unwrap_or_default(),
    })
}

impl Pool {
    pub(super) fn read(reader: &mut Reader, field: &Field, network: &Network) -> Option<Self> {
        reader.allow_only(
            field,
            &[&COMMON_KEYS[..], &["name", "private", "autoScalingGroup", "nodeLabels", "taints"]].concat(),
        );
        let [group, labels, taints] = ["autoScalingGroup", "nodeLabels", "taints"].map(|key| field.get(key));
        let is_private = reader.flag(&field.get("private")).filter(|private| *private);
        let mut machines = Machines::read(reader, field, network, [0, MAX_WORKERS], is_private);
        reader.allow_only(&group, &["minSize", "maxSize"]);
        let [min_size, max_size] =
            ["minSize", "maxSize"].map(|key| reader.number(&group.get(key), 0, MAX_WORKERS));
        reader.require(
            min_size.or(max_size).is_none() || !field.get("count").is_set(),
            &field.get("count"),
            "give count or autoScalingGroup, and not both",
        );
        machines.count = min_size.unwrap_or(machines.count.min(max_size.unwrap_or(u32::MAX)));
        let max_size = max_size.unwrap_or(machines.count);
        reader.require(
            machines.count <= max_size,
            &group.get("maxSize"),
            "it is less than minSize; raise it",
        );
        let mut labels =
            Vec::from_iter(reader.keys(&labels).into_iter().map(|key| label(reader, &labels.get(key), key)));
        labels.sort();
        let listed = Vec::from_iter(reader.items(&taints).iter().map(|item| taint(reader, item)));
        let distinct = std::collections::BTreeSet::from_iter(
            listed.iter().map(|taint| [&taint["key"], &taint["effect"]].map(Value::as_str)),
        );
        reader.require(distinct.len() == listed.len(), &taints, "two have the same key and effect; keep one");
        let name = reader.required_name(&field.get("name"))?;
        Some(Self {
            named: Named { id: stack_id(&name), name, location: problem_at(&field.get("name"), "") },
            machines,
            max_size,
            labels,
            taints: listed,
        })
    }
}
