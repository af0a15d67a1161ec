//! The load balancers through which users reach the API server.

use ipnet::Ipv4Net;
use pleach_core::names::is_dns_label;
use pleach_manifest::Field;

use super::reader::{Reader, is_made_of, problem_at};
use super::{Machines, Named, Network, Subnet, one_per_zone};
use crate::names::subnet_id;

pub struct Endpoint {
    pub named: Named,
    pub dns_name: String,
    pub is_classic: bool,
    pub is_private: bool,
    pub subnets: Vec<Subnet>,
    pub hosted_zone: Option<String>,
    pub sources: Vec<Ipv4Net>,
}

fn hosted_zone(reader: &mut Reader, balancer: &Field) -> Option<String> {
    let zone = balancer.get("hostedZone");
    let managed = balancer.get("recordSetManaged");
    reader.allow_only(&zone, &["id"]);
    let strip_prefix = |id: &str| id.trim_start_matches("/hostedzone/").to_owned();
    let id = reader.text(
        &zone.get("id"),
        |id| id.len() <= 44 && is_made_of(&strip_prefix(id), ""),
        "give the ID of a Route 53 zone",
    );
    let wants_record = reader.flag(&managed) != Some(false);
    reader.require(
        wants_record == zone.get("id").is_set(),
        balancer,
        "give either hostedZone.id or `recordSetManaged: false`",
    );
    id.as_deref().map(strip_prefix)
}

impl Endpoint {
    fn read(reader: &mut Reader, field: &Field, network: &Network, controller: &Machines) -> Option<Self> {
        reader.allow_only(field, &["name", "dnsName", "loadBalancer"]);
        let balancer = field.get("loadBalancer");
        reader.allow_only(
            &balancer,
            &["type", "private", "subnets", "hostedZone", "recordSetManaged", "apiAccessAllowedSourceCIDRs"],
        );
        let listed = balancer.get("subnets");
        let allowed = balancer.get("apiAccessAllowedSourceCIDRs");
        let private = reader.flag(&balancer.get("private"));
        let is_listed = listed.value.get(0).is_some();
        // An internal load balancer may use any subnet, but an internet-facing one needs public subnets.
        let picked = network.pick(reader, &listed, private.filter(|private| !private || !is_listed));
        let is_private =
            private.unwrap_or(!picked.is_empty() && picked.iter().all(|subnet| subnet.is_private));
        reader.require(
            private.is_some() || picked.iter().all(|subnet| subnet.is_private == is_private),
            &listed,
            "some are private and some public; list one kind",
        );
        let subnets = one_per_zone(&picked);
        reader.require(
            !is_listed || subnets.len() == picked.len(),
            &listed,
            "two are in one zone; keep one for each",
        );
        if let Some(uncovered) = controller.subnets.iter().find(|controller_subnet| {
            !subnets.is_empty() && subnets.iter().all(|subnet| subnet.zone != controller_subnet.zone)
        }) {
            reader.fail(
                &listed,
                format!("none is in {}, so a controller there would get no traffic; add one", uncovered.zone),
            );
        }
        let is_host = |host: &str| {
            host.len() <= 253
                && host.to_lowercase().split('.').all(is_dns_label)
                && host.parse::<std::net::IpAddr>().is_err()
        };
        let dns_name =
            reader.required(&field.get("dnsName"), is_host, "write a name such as api.example.com");
        let kind = reader.choice(&balancer.get("type"), &["classic", "network"]);
        let hosted_zone = hosted_zone(reader, &balancer);
        let sources = if allowed.is_set() { reader.sources(&allowed) } else { vec![Ipv4Net::default()] };
        let name = reader.required_name(&field.get("name"))?;
        let named = Named { id: subnet_id(&name), name, location: problem_at(&field.get("name"), "") };
        Some(Self {
            named,
            dns_name: dns_name.to_lowercase(),
            is_classic: kind == "classic",
            is_private,
            subnets,
            hosted_zone,
            sources,
        })
    }

    pub(super) fn read_all(
        reader: &mut Reader,
        field: &Field,
        network: &Network,
        controller: &Machines,
    ) -> Vec<Self> {
        let mut endpoints = Vec::<Self>::new();
        reader.require(
            field.value.as_array().map_or(field.is_set(), |items| !items.is_empty()),
            field,
            "it is required; list one with a name, a dnsName and a loadBalancer",
        );
        for item in reader.items(field) {
            let Some(new) = Self::read(reader, &item, network, controller) else { continue };
            let is_duplicate = |other: &Self| {
                other.named.id == new.named.id
                    || (other.dns_name == new.dns_name && other.hosted_zone == new.hosted_zone)
            };
            if reader.require(
                !endpoints.iter().any(is_duplicate),
                &item,
                "an earlier one has the same name or dnsName; change one",
            ) {
                endpoints.push(new);
            }
        }
        endpoints
    }
}
