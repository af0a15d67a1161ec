//! `pleach_hierarchical_quota`.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use pleach_core::generated;
use pleach_core::kind::{self, Kind};
use pleach_core::model::text;
use pleach_core::quantity::Quantity;
use serde_json::Value;

use super::rules::check_operator;
use super::stored::Spec;
use super::{branch, metadata};
use crate::cluster::{Cluster, ancestors, if_allowed};
use crate::diagnostics::{Diagnostics, Located};
use crate::schema::Presence::Required;
use crate::schema::{Block, Count, Type, attribute, block, default_empty};

pub struct Quota;

type Limits = BTreeMap<String, Quantity>;

fn limits(hard: &Value) -> Limits {
    let each = |(key, value): (&String, &Value)| {
        Some((key.clone(), value.to_string().trim_matches('"').parse().ok()?))
    };
    hard.as_object().into_iter().flatten().filter_map(each).collect()
}

/// Lowers `least` to the limits of the unscoped quotas in a namespace. Returns false if the caller may not
/// read them.
async fn lower(cluster: &Cluster, namespace: &str, least: &mut Limits) -> Result<bool> {
    let Some(quotas) = if_allowed(cluster.list(&kind::QUOTAS, namespace).await)? else { return Ok(false) };
    for (key, limit) in quotas
        .iter()
        .filter(|quota| quota["spec"]["scopeSelector"].is_null())
        .flat_map(|quota| limits(&quota["spec"]["hard"]))
    {
        least.entry(key).and_modify(|lowest| *lowest = limit.min(*lowest));
    }
    Ok(true)
}

#[tonic::async_trait]
impl Spec for Quota {
    const TYPE_NAME: &str = "pleach_hierarchical_quota";
    const DOC: &str = "A limit on the total use of a namespace and all below it. An apply waits until \
         Kubernetes enforces it in each of them.";

    fn kind(&self) -> &'static Kind {
        &kind::QUOTAS
    }

    fn schema(&self) -> Block {
        let expression = block("match_expressions", Count::Many, "All of these must hold.").with([
            attribute("scope_name", Type::Text, Required, "Such as `PriorityClass`."),
            attribute("operator", Type::Text, Required, "`In`, `NotIn`, `Exists` or `DoesNotExist`."),
            default_empty("values", Type::Set, "For `In` and `NotIn`."),
        ]);
        block("spec", Count::One, "It is always written whole.")
            .with([default_empty("hard", Type::Map, "The limit on each resource, as in a ResourceQuota.")])
            .with_blocks([block("scope_selector", Count::Optional, "Counts only the objects that match.")
                .with_blocks([expression])])
    }

    fn check(&self, spec: &Located, _: &Block, diagnostics: &mut Diagnostics) {
        for (key, limit) in spec.get("hard").entries() {
            metadata::check_key(key, &limit, diagnostics);
            let is_limit = limit.is_unknown()
                || limit.text().is_some_and(|text| {
                    text.parse().is_ok_and(|amount: Quantity| amount >= Quantity::default())
                });
            diagnostics.require(
                is_limit,
                &limit,
                "Write a quantity such as 10, 500m or 1.5Gi. For no limit, remove the key.",
            );
        }
        for expression in &spec.only("scope_selector").get("match_expressions").items() {
            check_operator(expression, diagnostics);
        }
    }

    async fn pending_reason(
        &self,
        cluster: &Cluster,
        quota: &Value,
        _: &mut Diagnostics,
    ) -> Result<Option<String>> {
        let top = text(&quota["metadata"]["namespace"]);
        let scope = &quota["spec"]["scopeSelector"];
        let mut wanted = limits(&quota["spec"]["hard"]);
        if wanted.is_empty() {
            return Ok(None);
        } else if limits(&quota["status"]["hard"]) != wanted {
            return Ok(Some("no manager has seen the quota".into()));
        }
        // A raised limit has taken effect once the enforced value is the lowest of all the quotas above. If
        // those cannot be read, any lower value is accepted.
        let above = cluster
            .namespace(top)
            .await?
            .map(|namespace| ancestors(top, &namespace))
            .filter(|_| scope.is_null());
        let mut is_exact = above.is_some();
        for ancestor in above.unwrap_or_default() {
            is_exact &= lower(cluster, &ancestor, &mut wanted).await?;
        }
        let mut least = HashMap::<String, Limits>::new();
        for member in if_allowed(cluster.subtree(top).await)?.unwrap_or_default() {
            let mut own = least.get(&member.hierarchy.spec.parent).unwrap_or(&wanted).clone();
            is_exact = is_exact && lower(cluster, &member.name, &mut own).await?;
            let holds = |generated: &Value| {
                let enforced = limits(&generated["status"]["hard"]);
                (generated::QUOTAS.reserves_name)(text(&generated["metadata"]["name"]))
                    && generated["spec"]["scopeSelector"].is_null() == scope.is_null()
                    && own.iter().all(|(key, limit)| {
                        enforced
                            .get(key)
                            .is_some_and(|actual| actual == limit || (actual < limit && !is_exact))
                    })
            };
            let generated = if_allowed(cluster.list(&kind::RESOURCE_QUOTAS, &member.name).await)?;
            let is_terminating = || async {
                anyhow::Ok(
                    cluster.namespace(&member.name).await?.is_none_or(|namespace| namespace.meta.deleting),
                )
            };
            if generated.is_some_and(|quotas| !quotas.iter().any(holds))
                && branch::halt_reason(&member.hierarchy).is_none()
                && !is_terminating().await?
            {
                return Ok(Some(format!("the quota is not enforced in {}", member.name)));
            }
            least.insert(member.name, own);
        }
        Ok(None)
    }
}
