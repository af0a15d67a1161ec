//! `pleach_reachability`.

use anyhow::{Error, Result};
use pleach_core::model::{items, text};
use pleach_netpol::addresses::{Addresses, Cidr};
use pleach_netpol::policy::Direction;
use pleach_netpol::ports::Protocol;
use pleach_netpol::reach::Outcome;
use pleach_netpol::read::{Options, assemble};
use serde_json::json;

use super::Source;
use crate::cluster::Cluster;
use crate::diagnostics::{Diagnostics, Located};
use crate::resources::Call;
use crate::schema::Presence::{Fixed, Optional, Required};
use crate::schema::{Block, Count, Type, attribute, block};

pub struct Reachability;

#[tonic::async_trait]
impl Source for Reachability {
    fn schema(&self) -> Block {
        let doc = "Whether the cluster's network policies allow one connection, as `pleach net can-reach` \
             says. No packet is sent. It lists workloads and policies in all namespaces.";
        block("pleach_reachability", Count::One, doc).with([
            attribute(
                "from",
                Type::Text,
                Required,
                "A pod or workload, as `NS/NAME` or `NS/KIND/NAME`, or an address.",
            ),
            attribute("to", Type::Text, Required, "The same, for the destination."),
            attribute("port", Type::Text, Required, "The destination pod's port, by number or name."),
            attribute(
                "protocol",
                Type::Text,
                Optional,
                "`TCP`, `UDP` or `SCTP`. The default is TCP, or that of the named port.",
            ),
            attribute(
                "pod_cidrs",
                Type::List,
                Optional,
                "Where pods' addresses are. The default is the private IPv4 ranges.",
            ),
            attribute(
                "outcome",
                Type::Text,
                Fixed,
                "`allowed`, `blocked`, or `depends` if the network plugin decides.",
            ),
            attribute("allowed", Type::Bool, Fixed, "It is allowed under every plugin."),
            attribute(
                "blocked",
                Type::Bool,
                Fixed,
                "It is blocked under every plugin. Assert this, and not the opposite of `allowed`.",
            ),
            attribute("reasons", Type::List, Fixed, "The rules that decide it."),
        ])
    }

    fn check(&self, config: &Located, diagnostics: &mut Diagnostics) {
        diagnostics.require_one_of(&config.get("protocol"), &Protocol::ALL.map(Protocol::as_str));
        for range in config.get("pod_cidrs").items() {
            diagnostics.require_text(
                &range,
                |range| Cidr::parse(range).is_some(),
                "Write a range, such as 10.244.0.0/16.",
            );
        }
    }

    async fn read(&self, cluster: &Cluster, Call { state, diagnostics, .. }: &mut Call) -> Result<()> {
        let pod_range = Addresses::of_cidrs(
            items(&state["pod_cidrs"]).iter().filter_map(|range| Cidr::parse(text(range))),
        );
        let options = Options { pod_range, ..Options::default() };
        let read = pleach_ops::cluster::network::read_network(&cluster.client, &options, false).await?;
        for warning in &read.warnings {
            diagnostics.warn(None, "The answer may be incomplete", warning);
        }
        let network = assemble(read.items.into_iter().collect::<Result<_, _>>()?, &options, &mut Vec::new());
        let [from, to] = network.ends(text(&state["from"]), text(&state["to"])).map_err(Error::msg)?;
        let (protocol, number) =
            to.port(text(&state["port"]), Protocol::parse(text(&state["protocol"]))).map_err(Error::msg)?;
        let reach = network.reach(&from, &to, protocol, number).map_err(Error::msg)?;
        let sides = [(Direction::Egress, &reach.egress), (Direction::Ingress, &reach.ingress)];
        let reasons = sides.iter().flat_map(|(direction, verdict)| {
            verdict.reasons.iter().map(|reason| network.explain(*direction, &reason.cause))
        });
        state["reasons"] = reasons.chain(reach.notes.iter().cloned()).collect();
        state["outcome"] = json!(reach.outcome);
        state["allowed"] = json!(reach.outcome == Outcome::Allowed);
        state["blocked"] = json!(reach.outcome == Outcome::Blocked);
        Ok(())
    }
}
