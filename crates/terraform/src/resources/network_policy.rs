//! `pleach_network_policy`.

use pleach_core::kind::{self, Kind};
use pleach_core::model::{items, text};
use pleach_netpol::lint::{self, Check};
use pleach_netpol::policy::Direction;
use serde_json::{Value, json};

use super::stored::Spec;
use super::{Call, rules};
use crate::diagnostics::{Diagnostics, Located};
use crate::schema::{Block, Count, Presence, Type, UNKNOWN, attribute, block, has_unknown};
use crate::shape::snake;

pub struct NetworkPolicy;

/// The lint checks that need only this policy. The others need the cluster's workloads or its other policies.
const OWN_CHECKS: [Check; 7] = [
    Check::UnlistedDirection,
    Check::EgressBlocksIngress,
    Check::SplitPeer,
    Check::RedundantRule,
    Check::OpenMetadata,
    Check::HostBits,
    Check::UnknownCheck,
];

/// Plans an omitted `policy_types` by the server's default, which the server itself applies only on creation.
fn derive_types(call: &mut Call) {
    let spec = Located::root(&call.config).only("spec");
    let prior = &call.prior["spec"][0]["policy_types"];
    if !spec.value.is_object() || !spec.value["policy_types"].is_null() {
        return;
    }
    let egress = spec.get("egress");
    let had_egress = items(prior).contains(&json!("Egress"));
    if egress.is_empty() && had_egress {
        let detail = "with no egress rule and no policy_types, this policy stops restricting egress. To deny \
             it all instead, list Egress.";
        call.diagnostics.warn(Some(&spec), "Egress is opened", detail);
    }
    call.state["spec"][0]["policy_types"] = if egress.is_unknown() {
        json!(UNKNOWN)
    } else if egress.is_empty() {
        json!(["Ingress"])
    } else if *prior == json!(["Egress", "Ingress"]) {
        prior.clone()
    } else {
        json!(["Ingress", "Egress"])
    };
}

/// Returns the part of the configuration for a field such as `spec.ingress[0].from[1].ipBlock.cidr`. It stops
/// at the rule, because one configured peer may have become several.
fn locate<'a>(root: &Located<'a>, field: &str) -> Located<'a> {
    let mut steps = field.split(['.', '[', ']']).filter(|step| !step.is_empty());
    let top = steps.next().unwrap_or("spec");
    let name = snake(steps.next().unwrap_or_default());
    let named = root.only(top).get(&name);
    steps.next().and_then(|step| step.parse().ok()).map_or(named.clone(), |at| named.item(at))
}

fn lint(call: &mut Call, schema: &Block) {
    let root = Located::root(&call.config);
    let annotations = &call.config["metadata"][0]["annotations"];
    // A spec with unknown values is linted at apply, when they are known.
    if has_unknown(&call.config["spec"]) {
        return;
    }
    let silenced =
        Some(text(&annotations[lint::SILENCE])).filter(|checks| *checks != UNKNOWN).unwrap_or_default();
    let metadata =
        json!({"name": "this", "namespace": "its-namespace", "annotations": {lint::SILENCE: silenced}});
    let spec = schema.to_object(&call.config["spec"][0]);
    let policy = json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": metadata,
        "spec": spec,
    });
    match pleach_netpol::read::from_text(&Value::to_string(&policy)) {
        Err(problem) => call.diagnostics.fail("Invalid network policy", problem.message),
        Ok(network) => {
            for finding in
                lint::lint(&network, &Default::default()).into_iter().filter(|finding| !finding.silenced)
            {
                let aside = if finding.check == Check::DnsBlocked {
                    " (unless another policy lets it through)"
                } else {
                    ""
                };
                if OWN_CHECKS.contains(&finding.check) || finding.check == Check::DnsBlocked {
                    let detail = format!(
                        "{}{aside}. To silence this, list {} in the annotation {}.",
                        finding.message.replace("policyTypes", "policy_types"),
                        finding.check.id(),
                        lint::SILENCE
                    );
                    call.diagnostics.warn(
                        Some(&locate(&root, &finding.field)),
                        finding.check.summary(),
                        detail,
                    );
                }
            }
        }
    }
}

#[tonic::async_trait]
impl Spec for NetworkPolicy {
    const TYPE_NAME: &str = "pleach_network_policy";
    const DOC: &str = "A NetworkPolicy. It takes the HCL of `kubernetes_network_policy`, and refuses at \
         plan what a server would, or what would silently widen it.";
    const PREDECESSORS: &[&str] = &["kubernetes_network_policy", "kubernetes_network_policy_v1"];

    fn kind(&self) -> &'static Kind {
        &kind::NETWORK_POLICIES
    }

    fn schema(&self) -> Block {
        let types = "`Ingress`, `Egress` or both. A direction that is listed and has no rule is denied. Left \
             out, it is `Ingress`, with `Egress` whenever there is an egress rule.";
        block("spec", Count::One, "It is always written whole.")
            .with([attribute("policy_types", Type::List, Presence::Derived, types)])
            .with_blocks([
                rules::selector("pod_selector", Count::One, "Empty, it selects every pod."),
                rules::rule("ingress", "from", "What may come in. An empty rule allows all."),
                rules::rule("egress", "to", "What may go out. An empty rule allows all."),
            ])
    }

    fn check(&self, spec: &Located, _: &Block, diagnostics: &mut Diagnostics) {
        let types = spec.get("policy_types");
        diagnostics.require(
            !types.is_empty() && types.items().len() <= 2,
            &types,
            "List Ingress, Egress or both, or leave the attribute out.",
        );
        for direction in &types.items() {
            diagnostics.require_one_of(direction, &["Ingress", "Egress"]);
        }
        for selector in &spec.get("pod_selector").items() {
            rules::check_selector(selector, diagnostics);
        }
        for direction in Direction::BOTH {
            for rule in &spec.get(direction.field()).items() {
                rules::check_rule(rule, direction.peers_field(), diagnostics);
            }
        }
    }

    fn plan(&self, call: &mut Call, schema: &Block) {
        derive_types(call);
        for direction in Direction::BOTH {
            for rule in Located::root(&call.config).only("spec").get(direction.field()).items() {
                rules::warn_of_openings(&rule, direction.peers_field(), &mut call.diagnostics);
            }
        }
        lint(call, schema);
    }
}
