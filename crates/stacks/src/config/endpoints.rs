//! The load balancers through which people reach the API.

use ipnet::Ipv4Net;
use pleach_core::names::is_dns_label;
use pleach_manifest::Field;

use super::reader::{Reader, at, is_made_of};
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
    let (zone, managed) = (balancer.get("hostedZone"), balancer.get("recordSetManaged"));
    reader.only(&zone, &["id"]);
    let bare = |it: &str| it.trim_start_matches("/hostedzone/").to_owned();
    let id = reader.text(
        &zone.get("id"),
        |it| it.len() <= 44 && is_made_of(&bare(it), ""),
        "give the ID of a Route 53 zone",
    );
    let wants_record = reader.flag(&managed) != Some(false);
    reader.require(
        wants_record == zone.get("id").is_set(),
        balancer,
        "give either hostedZone.id or `recordSetManaged: false`",
    );
    id.as_deref().map(bare)
}

impl Endpoint {
    fn read(reader: &mut Reader, field: &Field, network: &Network, controller: &Machines) -> Option<Self> {
        reader.only(field, &["name", "dnsName", "loadBalancer"]);
        let balancer = field.get("loadBalancer");
        reader.only(
            &balancer,
            &["type", "private", "subnets", "hostedZone", "recordSetManaged", "apiAccessAllowedSourceCIDRs"],
        );
        let (listed, allowed) = (balancer.get("subnets"), balancer.get("apiAccessAllowedSourceCIDRs"));
        let (private, is_listed) = (reader.flag(&balancer.get("private")), listed.value.get(0).is_some());
        // An internal one may sit in any subnet, and one for the internet only in public ones.
        let picked = network.pick(reader, &listed, private.filter(|it| !it || !is_listed));
        let is_private = private.unwrap_or(!picked.is_empty() && picked.iter().all(|it| it.is_private));
        reader.require(
            private.is_some() || picked.iter().all(|it| it.is_private == is_private),
            &listed,
            "some are private and some public; list one kind",
        );
        let subnets = one_per_zone(&picked);
        reader.require(
            !is_listed || subnets.len() == picked.len(),
            &listed,
            "two are in one zone; keep one for each",
        );
        if let Some(lone) = controller
            .subnets
            .iter()
            .find(|own| !subnets.is_empty() && subnets.iter().all(|it| it.zone != own.zone))
        {
            reader.fail(
                &listed,
                format!("none is in {}, so a controller there would get no traffic; add one", lone.zone),
            );
        }
        let is_host = |it: &str| {
            it.len() <= 253
                && it.to_lowercase().split('.').all(is_dns_label)
                && it.parse::<std::net::IpAddr>().is_err()
        };
        let (dns_name, kind) = (
            reader.required(&field.get("dnsName"), is_host, "write a name such as api.example.com"),
            reader.choice(&balancer.get("type"), &["classic", "network"]),
        );
        let (hosted_zone, sources) = (
            hosted_zone(reader, &balancer),
            if allowed.is_set() { reader.sources(&allowed) } else { vec![Ipv4Net::default()] },
        );
        let name = reader.required_name(&field.get("name"))?;
        let named = Named { id: subnet_id(&name), name, place: at(&field.get("name"), "") };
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
        let mut all = Vec::<Self>::new();
        reader.require(
            field.value.as_array().map_or(field.is_set(), |it| !it.is_empty()),
            field,
            "it is required; list one with a name, a dnsName and a loadBalancer",
        );
        for item in reader.items(field) {
            let Some(new) = Self::read(reader, &item, network, controller) else { continue };
            let is_twin = |it: &Self| {
                it.named.id == new.named.id
                    || (it.dns_name == new.dns_name && it.hosted_zone == new.hosted_zone)
            };
            if reader.require(
                !all.iter().any(is_twin),
                &item,
                "an earlier one has the same name or dnsName; change one",
            ) {
                all.push(new);
            }
        }
        all
    }
}
