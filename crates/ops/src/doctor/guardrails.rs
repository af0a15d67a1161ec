//! The checks of how guardrails are enforced, and of volumes that no guardrail protects.

use anyhow::Result;
use pleach_api::{admission_policies, satisfies, webhooks};
use pleach_core::names::abridge;

use super::check::{Check, Finding, REINSTALL, Subject};
use crate::cluster::objects::{name, path_of};
use crate::cluster::volumes;

pub async fn check(subject: &Subject<'_>) -> Result<Vec<Finding>> {
    let mut check = Check::new("guardrails");
    let client = subject.client;
    let minor_version = client.minor_version().await?;
    let wanted = admission_policies::all(minor_version);
    let (mut unsound, mut by_webhook) = (Vec::new(), Vec::new());
    for manifest in &wanted {
        if !client.find(&path_of(manifest)).await?.is_some_and(|live| satisfies(&live, manifest)) {
            let has_webhook = webhooks::named(&subject.installed.validating, name(manifest)).is_some();
            if has_webhook { &mut by_webhook } else { &mut unsound }.push(name(manifest));
        }
    }
    unsound.dedup();
    if !unsound.is_empty() {
        let unsound = abridge(&unsound, 3);
        check.fault(
            format!("these ValidatingAdmissionPolicies or their bindings are absent or altered: {unsound}"),
            REINSTALL,
        );
    }
    if !by_webhook.is_empty() {
        check.warn(
            "webhooks enforce them, though this API server could do so while no manager runs",
            REINSTALL,
        );
    }
    let unbound = volumes::retained(client).await?.into_iter().flatten().filter(|volume| !volume.is_bound);
    let unbound = Vec::from_iter(unbound.map(|volume| format!("{} (of {})", volume.name, volume.namespace)));
    if !unbound.is_empty() {
        check.warn(
            format!(
                "these retained volumes have no claim, and may hold a tenant's data: {}",
                abridge(&unbound, 5)
            ),
            "delete each, or bind it to its owner's claim; without a claimRef, any claim of its class can \
             take it",
        );
    }
    Ok(check.end(match wanted.len() {
        0 => "webhooks enforce them, so guarded objects are refused while no manager answers",
        count if count < admission_policies::all(u32::MAX).len() => {
            "the API server enforces them by itself, except that Services need a webhook"
        }
        _ => "the API server enforces them by itself",
    }))
}
