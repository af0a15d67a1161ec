//! The VPC, its subnets and the ranges.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use pleach_core::names::is_dns_label;
use pleach_manifest::Field;

use super::Named;
use super::reader::{Reader, is_aws_id, is_made_of, problem_at};
use crate::names::subnet_id;

/// A reference to an existing AWS resource that pleach does not manage.
#[derive(Debug, Clone, PartialEq)]
pub enum Reused {
    Id(String),
    Export(String),
}

#[derive(Debug, Clone)]
pub struct Subnet {
    pub named: Named,
    pub zone: String,
    pub range: Option<Ipv4Net>,
    pub is_private: bool,
    pub reused: Option<Reused>,
    pub route_table: Option<Reused>,
    pub nat: Option<Reused>,
}

pub struct Network {
    pub vpc: Option<Reused>,
    pub gateway: Option<Reused>,
    pub range: Ipv4Net,
    pub pods: Ipv4Net,
    pub services: Ipv4Net,
    pub dns: Ipv4Addr,
    pub subnets: Vec<Subnet>,
    pub ssh: Vec<Ipv4Net>,
}

fn reused(reader: &mut Reader, field: &Field, prefix: &str) -> Option<Reused> {
    let id = reader.text(
        &field.get("id"),
        |id| is_aws_id(id, prefix),
        &format!("write one such as {prefix}-0123456789abcdef0"),
    );
    let export = reader.text(
        &field.get("idFromStackOutput"),
        |name| name.len() <= 255 && is_made_of(name, ":-"),
        "give the name of an export",
    );
    reader.require(id.is_none() || export.is_none(), field, "give id or idFromStackOutput, and not both");
    id.map(Reused::Id).or(export.map(Reused::Export))
}

fn reused_part(reader: &mut Reader, field: &Field, prefix: &str) -> Option<Reused> {
    reader.allow_only(field, &["id", "idFromStackOutput"]);
    reused(reader, field, prefix)
}

fn overlap(one: &Ipv4Net, other: &Ipv4Net) -> bool {
    one.contains(other) || other.contains(one)
}

/// Keeps the first subnet of each zone, because a load balancer accepts only one per zone.
pub fn one_per_zone(subnets: &[Subnet]) -> Vec<Subnet> {
    BTreeMap::from_iter(subnets.iter().rev().map(|subnet| (&subnet.zone, subnet.clone())))
        .into_values()
        .collect()
}

impl Subnet {
    /// Reads a subnet from a field that has a zone. That field is the file's root if the file lists no
    /// subnets.
    fn read_placement(
        reader: &mut Reader,
        field: &Field,
        region: &str,
        range: Option<Ipv4Net>,
        named: Named,
    ) -> Self {
        let is_zone = |zone: &str| {
            is_dns_label(zone)
                && zone
                    .strip_prefix(region)
                    .is_some_and(|rest| region.is_empty() || rest.starts_with(|c: char| !c.is_ascii_digit()))
        };
        let zone = reader.required(
            &field.get("availabilityZone"),
            is_zone,
            &format!("give a zone of the region, such as {region}a"),
        );
        Self { named, zone, range, is_private: false, reused: None, route_table: None, nat: None }
    }

    fn read(reader: &mut Reader, field: &Field, index: usize, region: &str) -> Self {
        reader.allow_only(
            field,
            &[
                "name",
                "availabilityZone",
                "instanceCIDR",
                "private",
                "id",
                "idFromStackOutput",
                "routeTable",
                "natGateway",
            ],
        );
        let name = reader.name(&field.get("name")).unwrap_or(format!("Subnet{index}"));
        let named = Named { id: subnet_id(&name), name, location: problem_at(&field.get("name"), "") };
        let own = reused(reader, field, "subnet");
        let given = field.get("instanceCIDR");
        let range = (own.is_none() || given.is_set()).then(|| reader.range(&given, None, [16, 28])).flatten();
        let subnet = Self {
            is_private: reader.flag(&field.get("private")).unwrap_or(false),
            route_table: reused_part(reader, &field.get("routeTable"), "rtb"),
            nat: reused_part(reader, &field.get("natGateway"), "nat"),
            reused: own,
            ..Self::read_placement(reader, field, region, range, named)
        };
        reader.require(
            subnet.route_table.is_none() || subnet.reused.is_none(),
            &field.get("routeTable"),
            "a subnet that exists keeps its routes; remove this",
        );
        reader.require(
            subnet.nat.is_none() || (subnet.is_private && subnet.is_routed_here()),
            &field.get("natGateway"),
            "only a private subnet with a new route table uses it; remove it",
        );
        subnet
    }

    pub fn is_routed_here(&self) -> bool {
        self.reused.is_none() && self.route_table.is_none()
    }
}

impl Network {
    pub(super) fn read(reader: &mut Reader, root: &Field, region: &str) -> Self {
        let ranges = [
            ("vpcCIDR", "10.0.0.0/16", [16, 28]),
            ("podCIDR", "10.2.0.0/16", [8, 24]),
            ("serviceCIDR", "10.3.0.0/24", [12, 28]),
        ]
        .map(|(key, default, sizes)| (key, reader.range(&root.get(key), Some(default), sizes)));
        for (later, earlier) in [(1, 0), (2, 0), (2, 1)] {
            // Report the overlap at a key that the file sets, not at one that has its default.
            let (one, other) = if root.get(ranges[later].0).is_set() {
                (ranges[later], ranges[earlier])
            } else {
                (ranges[earlier], ranges[later])
            };
            if let ((key, Some(own)), (other, Some(theirs))) = (one, other) {
                reader.require(
                    !overlap(&own, &theirs),
                    &root.get(key),
                    format!("{own} overlaps {other}, {theirs}; move one of them"),
                );
            }
        }
        let [range, pods, services] = ranges.map(|(_, range)| range);
        let dns = Ipv4Addr::from_bits(services.unwrap_or_default().addr().to_bits() + 10);
        let given = root.get("dnsServiceIP");
        reader.text(
            &given,
            |address| services.is_none() || address == dns.to_string(),
            &format!("kubeadm puts DNS at the tenth address of serviceCIDR; write {dns}"),
        );

        let listed = root.get("subnets");
        let mut fields = reader.items(&listed);
        let mut subnets = Vec::from_iter(
            fields.iter().enumerate().map(|(index, field)| Subnet::read(reader, field, index, region)),
        );
        if !subnets.is_empty() {
            for key in ["availabilityZone", "instanceCIDR"] {
                reader.require(
                    !root.get(key).is_set(),
                    &root.get(key),
                    "beside subnets it has no meaning; move it into one of them",
                );
            }
        } else if listed.value.as_array().map_or(!listed.is_set(), Vec::is_empty) {
            let range = reader.range(&root.get("instanceCIDR"), Some("10.0.0.0/24"), [16, 28]);
            let named =
                Named { name: "Subnet0".into(), id: "Subnet0".into(), location: problem_at(root, "") };
            subnets.push(Subnet::read_placement(reader, root, region, range, named));
            fields.push(*root);
        }
        let network = Self {
            vpc: reused_part(reader, &root.get("vpc"), "vpc"),
            gateway: reused_part(reader, &root.get("internetGateway"), "igw"),
            ssh: reader.sources(&root.get("sshAccessAllowedSourceCIDRs")),
            range: range.unwrap_or_default(),
            pods: pods.unwrap_or_default(),
            services: services.unwrap_or_default(),
            dns,
            subnets,
        };
        reader.require(
            network.gateway.is_none() || network.vpc.is_some(),
            &root.get("internetGateway"),
            "it belongs to a VPC that exists; give vpc too",
        );
        for (index, field) in fields.iter().enumerate() {
            network.check(reader, index, field);
        }
        network
    }

    fn check(&self, reader: &mut Reader, index: usize, field: &Field) {
        let subnet = &self.subnets[index];
        let location = field.get("instanceCIDR");
        if let Some(range) = subnet.range {
            reader.require(
                self.range.contains(&range),
                &location,
                format!("{range} is outside vpcCIDR, {}; move one of them", self.range),
            );
            if let Some(other) = self.subnets[..index]
                .iter()
                .find(|other| other.range.is_some_and(|taken| overlap(&taken, &range)))
            {
                reader.fail(
                    &location,
                    format!("{range} overlaps the subnet {}; move one of them", other.named.name),
                );
            }
        }
        if let Some(other) = self.subnets[..index].iter().find(|other| other.named.id == subnet.named.id) {
            reader.fail(
                &field.get("name"),
                format!(
                    "it gives the logical ID {}, as {} does; rename one",
                    subnet.named.id, other.named.name
                ),
            );
        }
        reader.require(
            subnet.reused.is_none() || self.vpc.is_some(),
            field,
            "a subnet that exists is in a VPC that exists; give vpc too",
        );
        reader.require(
            (subnet.route_table.is_none() && subnet.nat.is_none()) || self.vpc.is_some(),
            field,
            "what it reuses is in a VPC that exists; give vpc too",
        );
        if subnet.is_routed_here() && subnet.is_private {
            reader.require(
                subnet.nat.is_some() || self.nat_subnet(subnet).is_some(),
                field,
                format!("its NAT gateway needs a public subnet in {}; add one", subnet.zone),
            );
        } else if subnet.is_routed_here() {
            reader.require(
                self.vpc.is_none() || self.gateway.is_some(),
                field,
                "a public subnet in a VPC that exists needs a way out; give internetGateway, or a routeTable",
            );
        }
    }

    pub fn nat_subnet(&self, private: &Subnet) -> Option<&Subnet> {
        self.subnets.iter().find(|subnet| !subnet.is_private && subnet.zone == private.zone)
    }

    /// Returns the subnets that `field` lists. If it lists none, returns all public or all private subnets.
    pub(super) fn pick(&self, reader: &mut Reader, field: &Field, is_private: Option<bool>) -> Vec<Subnet> {
        let items = reader.items(field);
        let mut picked = Vec::<Subnet>::new();
        let kind = if is_private == Some(true) { "private" } else { "public" };
        if items.is_empty() {
            picked.extend(
                self.subnets
                    .iter()
                    .filter(|subnet| subnet.is_private == is_private.unwrap_or(false))
                    .cloned(),
            );
            reader.require(
                !picked.is_empty() || self.subnets.is_empty(),
                field,
                format!("there is no {kind} subnet to default to; list the subnets by name"),
            );
        }
        for item in &items {
            reader.allow_only(item, &["name"]);
            let Some(name) = reader.required_name(&item.get("name")) else { continue };
            match self.subnets.iter().find(|subnet| subnet.named.name == name) {
                None => {
                    let known = Vec::from_iter(self.subnets.iter().map(|subnet| subnet.named.name.clone()));
                    reader.fail(
                        item,
                        format!(
                            "there is no subnet {name}; name one of {}",
                            pleach_core::names::abridge(&known, 8)
                        ),
                    );
                }
                Some(_) if picked.iter().any(|subnet| subnet.named.name == name) => {
                    reader.fail(item, format!("{name} is listed twice; keep one"))
                }
                Some(found) => {
                    reader.require(
                        is_private.is_none_or(|private| private == found.is_private),
                        item,
                        format!("{name} is not {kind}; name one that is, or change `private`"),
                    );
                    picked.push(found.clone());
                }
            }
        }
        picked
    }
}
