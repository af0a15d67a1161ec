//! The leader's search for stored objects that offend against guardrails.

use std::sync::Arc;
use std::time::Duration;

use pleach_api::webhooks::{self, guard_name};
use pleach_client::{Client, Error, Item, Path};
use pleach_core::decide::Warning;
use pleach_core::index::ObjectKey;
use pleach_core::json::text;
use pleach_core::key::NamespacedName;
use pleach_core::kind::{self, Kind};
use pleach_core::tenancy::audit::{Auditor, kinds_concerned};
use pleach_core::tenancy::rules::reads_spec_of;
use pleach_core::time::seconds_at;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};

use crate::cache::{Cache, Watched};
use crate::leadership::Leadership;
use crate::log_throttle::LogThrottle;

const PERIOD: Duration = Duration::from_secs(600);
/// While there are findings, someone is probably mending them and watching the status.
const PERIOD_WITH_FINDINGS: Duration = Duration::from_secs(30);
/// An API server loads a new ValidatingAdmissionPolicy within about a second.
const LOADING_SECONDS: i64 = 3;
/// Up to this many namespaces are listed one by one, and more in one list of the whole cluster.
const FEW_NAMESPACES: usize = 8;

/// Returns why the API server does not judge the guard of this name, if it does not.
async fn absence(client: &Client, validating: &Value, name: &str) -> Option<String> {
    if webhooks::named(validating, name).is_some() {
        return None;
    }
    for kind in [&kind::ADMISSION_POLICIES, &kind::ADMISSION_BINDINGS] {
        match client.find(&Path::object(kind, None, name).metadata_only()).await {
            Ok(Some(found)) => {
                let created = seconds_at(text(&found["metadata"]["creationTimestamp"])).unwrap_or(0);
                let age = jiff::Timestamp::now().as_second() - created;
                sleep(Duration::from_secs((LOADING_SECONDS - age).clamp(0, LOADING_SECONDS) as u64)).await;
            }
            Ok(None) => return Some(format!("the {} {name} is absent; run `pleach install`", kind.kind)),
            Err(error) => return Some(format!("the {} {name} cannot be read: {error}", kind.kind)),
        }
    }
    None
}

async fn examine(client: &Client, auditor: &mut Auditor, kind: &Kind) -> Result<(), Error> {
    let is_whole = *kind == *kind::NAMESPACES
        || auditor.needs_all_of(kind)
        || auditor.namespaces().len() > FEW_NAMESPACES;
    let places = if is_whole { vec![None] } else { auditor.namespaces().cloned().map(Some).collect() };
    // A list that expires starts again, and must not count its objects twice.
    let mut seen = std::collections::HashSet::new();
    for namespace in places {
        let path = Path::of(kind, namespace.as_deref());
        let each = |Item { object, .. }| {
            if seen.insert(object["metadata"]["uid"].to_string()) {
                auditor.examine(kind, object);
            }
        };
        match client.list_with(&if reads_spec_of(kind) { path } else { path.metadata_only() }, each).await {
            // Its CRD has been deleted since discovery.
            Err(error) if error.is_not_found() => break,
            listed => listed?,
        };
    }
    Ok(())
}

/// Audits once, and returns whether anything was found.
async fn audit(cache: &Cache, log: &LogThrottle, mut auditor: Auditor, validating: &Value) -> bool {
    for (target, mode) in auditor.guards() {
        if let Some(why) = absence(&cache.client, validating, &guard_name(target, mode)).await {
            auditor.lacks((target, mode), &why);
        }
    }
    let catalog = cache.index().catalog().cloned().unwrap_or_default();
    for kind in kinds_concerned(&catalog, &auditor.guardrails()) {
        if let Err(error) = examine(&cache.client, &mut auditor, kind).await {
            auditor.missed(Some(kind), &format!("{kind} cannot be listed: {error}"));
        }
    }
    for group in catalog.failed.iter().filter(|group| pleach_core::tenancy::rules::reads_group(group)) {
        auditor.missed(None, &format!("the API group {group} does not answer"));
    }
    // Comparing all hosts with each other takes long in a large cluster.
    let finished = tokio::task::spawn_blocking(|| auditor.finish()).await;
    let (audits, collisions) = finished.expect("the audit does not panic");
    let has_findings = audits.values().any(|audit| audit.offenders.count > 0 || !audit.shortfalls.is_empty());
    cache.report_audits(audits);
    for user in collisions {
        let NamespacedName { namespace, name } = user.place.clone();
        let (on, uid) = (ObjectKey { kind: user.kind.clone(), namespace, name }, user.uid.clone());
        let message = "One of its hosts overlaps one that another branch of namespaces had first".into();
        crate::events::raise(&cache.client, log, &Warning { on, uid, reason: "HostCollision", message })
            .await;
    }
    has_findings
}

/// Audits whenever the policies or the namespaces that they bind change, and from time to time.
pub async fn run(cache: Arc<Cache>, leadership: Arc<Leadership>, mut validating: Watched) {
    let log = LogThrottle::default();
    let mut changes = cache.tree_changes();
    let mut last = None;
    let mut due = Instant::now();
    loop {
        leadership.until_leads(true).await;
        changes.mark_unchanged();
        let started = Instant::now();
        let configuration = validating.borrow_and_update().clone();
        let auditor = {
            let index = cache.index();
            (index.is_tree_synced() && index.tenancy().is_known())
                .then(|| Auditor::new(index.tenancy(), index.forest()))
        };
        if let Some((auditor, configuration)) = auditor.zip(configuration)
            && (last.as_ref() != Some(&auditor) || due <= started)
        {
            let has_findings = audit(&cache, &log, auditor.clone(), &configuration.unwrap_or_default()).await;
            due = Instant::now() + if has_findings { PERIOD_WITH_FINDINGS } else { PERIOD };
            last = Some(auditor);
        }
        // However often a tenant changes its tree, auditing takes at most a fifth of the time.
        sleep((started.elapsed() * 4).max(Duration::from_millis(100))).await;
        let changed = async {
            tokio::select! {
                _ = changes.changed() => {}
                _ = validating.changed() => {}
                () = leadership.until_leads(false) => last = None,
            }
        };
        let _ = timeout_at(due.max(Instant::now() + Duration::from_secs(1)), changed).await;
    }
}
