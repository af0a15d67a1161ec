//! The stack of one node pool.

use serde_json::json;

use super::machines::{Group, add_group, add_role};
use super::{Exports, security_group, subnets};
use crate::boot::{self, Boot};
use crate::config::{Cluster, Pool};
use crate::names;
use crate::template::Template;

pub fn render<'a>(cluster: &Cluster, pool: &'a Pool, boots: &mut Vec<Boot>) -> Template<'a> {
    let mut template =
        Template::new(format!("The node pool {} of {}", pool.named.name, cluster.name), &pool.named.location);
    add_role(&mut template, cluster, &pool.named.id, &[names::JOIN], []);
    let boot = boot::worker(cluster, pool, Exports::ControlPlane.get(cluster, "InternalAddress"));
    let min_size = pool.machines.count;
    let group = Group {
        machines: &pool.machines,
        boot: &boot,
        link: ("SecurityGroupIds", json!([security_group(cluster, "Worker")])),
        sizes: [min_size, pool.max_size, min_size.min(pool.max_size.saturating_sub(1))],
        properties: json!({"VPCZoneIdentifier": subnets(cluster, &pool.machines.subnets)}),
    };
    add_group(&mut template, cluster, group);
    boots.push(boot);
    template
}
