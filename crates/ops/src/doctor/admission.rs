//! The checks of the webhooks and their certificate.

use anyhow::Result;
use pleach_api::CERT_SECRET;
use pleach_api::webhooks::{self, Scope, Webhooks};
use pleach_api::workload::Ports;
use pleach_client::{Error, Path};
use pleach_core::model::items;
use pleach_core::settings::Settings;
use pleach_core::{kind, names};
use serde_json::{Value, json};

use super::check::{Check, Finding, Level, REINSTALL, SEE_PODS, Subject};
use crate::cluster::objects::{in_system, name, path_of, probe_admission};

/// Returns what to do about a webhook that the API server cannot call. If a replica is ready, the fault lies
/// between the two.
fn remedy_for_silence(subject: &Subject<'_>, error: &Error) -> String {
    let deployment = &subject.installed.deployment;
    let port = Ports::of(deployment).webhooks;
    if deployment["status"]["readyReplicas"].as_u64().unwrap_or(0) == 0 || !error.is_webhook_unreachable() {
        return SEE_PODS.into();
    }
    format!(
        "a replica is ready, so let the control plane reach the pods on TCP port {port}. On a private GKE \
         cluster, add a firewall rule or install with --webhook-port 10250 (webhookPort in the chart). On \
         EKS with another network plugin, install with --host-network (hostNetwork)"
    )
}

/// Checks the webhooks, and also returns whether a manager answers.
pub async fn webhooks(subject: &Subject<'_>) -> Result<(Vec<Finding>, bool)> {
    let mut check = Check::new("webhooks");
    let client = subject.client;
    let validating = &subject.installed.validating;
    let minor_version = client.minor_version().await?;
    let strict_quotas = webhooks::is_strict(validating);
    let expected = Webhooks { url: None, minor_version, strict_quotas, cert_manager: false };
    for wanted in expected.both(&Scope::initial(&Settings::default(), minor_version)) {
        let Some(live) = client.find(&path_of(&wanted)).await? else {
            check.fault(format!("{} is absent, so nothing is guarded by it", name(&wanted)), REINSTALL);
            continue;
        };
        let unsound = webhooks::altered(&live, &wanted);
        if !unsound.is_empty() {
            let unsound = names::abridge(&unsound, 3);
            check.fault(
                format!("in {}, these are absent, altered or out of date: {unsound}", name(&wanted)),
                REINSTALL,
            );
        }
    }
    if validating.is_null() {
        return Ok((check.findings, false));
    }
    let rules =
        webhooks::named(validating, webhooks::COPIES).map_or(&[][..], |webhook| items(&webhook["rules"]));
    for found in subject.snapshot.types().propagating() {
        let covers = |rule: &Value| {
            [("apiGroups", &found.kind.group), ("resources", &found.kind.resource)].iter().all(
                |(field, wanted)| items(&rule[field]).iter().any(|listed| listed == *wanted || listed == "*"),
            )
        };
        if !rules.iter().any(covers) {
            check.fault(
                format!("copies of {} are not guarded, as no manager has updated the rules", found.kind),
                SEE_PODS,
            );
        }
    }
    let answer = match probe_admission(client).await {
        Err(error) if error.code() == Some(403) => return Err(error.into()),
        answer => answer.inspect_err(|error| {
            check.fault(format!("admission does not answer: {error}"), remedy_for_silence(subject, error));
        }),
    };
    let list = json!({"metadata": {"name": names::MOVES}});
    if let Err(error) =
        client.create(&Path::of(&kind::CONFIG_MAPS, Some(names::SYSTEM_NAMESPACE)).dry_run(), &list).await
        && error.is_rejection()
    {
        let message = format!(
            "only cluster admins can move or delete namespaces, and a change that overlaps theirs may go \
             unchecked: {error}"
        );
        check.warn(message, format!("let the manager write the ConfigMap hnc-system/{}", names::MOVES));
    }
    let mode = if strict_quotas { "refused" } else { "let through" };
    Ok((
        check.end(format!("a manager answers; without one, requests under a quota would be {mode}")),
        answer.is_ok(),
    ))
}

pub async fn certificate(subject: &Subject<'_>, answers: bool) -> Result<Vec<Finding>> {
    let mut check = Check::new("certificate");
    let client = subject.client;
    let mutating = client.find(&Path::object(&kind::MUTATING_WEBHOOKS, None, webhooks::MUTATING)).await?;
    let configurations = [subject.installed.validating.clone(), mutating.unwrap_or_default()];
    let remedy = match configurations.iter().any(subject.options.is_injected) {
        true => "see `kubectl -n hnc-system describe certificates`, and that cert-manager runs",
        false => "start a manager, which issues and publishes a new one",
    };
    let Some(secret) = client.find(&in_system(&kind::SECRETS, CERT_SECRET)).await? else {
        if !answers {
            check.fault(format!("the Secret {CERT_SECRET} is absent"), remedy);
        }
        return Ok(check.end("the API server accepts it; it is kept elsewhere, so its expiry is not known"));
    };
    // A manager that answers in spite of the Secret has a certificate from elsewhere, or an earlier one.
    let level = if answers { Level::Warning } else { Level::Fault };
    let certificate = match (subject.options.read_certificate)(&secret, &configurations) {
        Ok(certificate) => certificate,
        Err(error) => {
            check.add(level, format!("the Secret {CERT_SECRET} cannot be used: {error}"), remedy);
            return Ok(check.findings);
        }
    };
    let expiry = jiff::Timestamp::from_second(certificate.expiry).unwrap_or(jiff::Timestamp::MAX);
    let left = certificate.expiry - jiff::Timestamp::now().as_second();
    if left <= 0 {
        check.fault(format!("it expired at {expiry}"), remedy);
    } else if let Some(host) = certificate.untrusted_host {
        check.add(level, format!("the webhook configurations do not trust it for {host}"), remedy);
    } else if left.unsigned_abs() < certificate.lifetime.as_secs() / 6 {
        check.warn(format!("it expires at {expiry}, and should have been replaced by now"), remedy);
    }
    Ok(check.end(format!("it is trusted, and good until {expiry}")))
}
