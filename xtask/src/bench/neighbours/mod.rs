//! Measures what a quiet tenant notices while a noisy one pushes the manager, on a fresh control plane for
//! each case.

mod cases;

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueEnum;
use pleach_client::{Client, Connection, Path};
use pleach_core::{kind, names};
use pleach_sandbox::{Interrupt, Pleach, Sandbox};
use serde_json::json;
use tokio::time::sleep;

pub use self::cases::Case;
use super::copies::{metric, usage};
use super::probe::Probe;
use super::{create, namespace, percentile, programs, until};

/// Times from the deletion of a RoleBinding in the quiet tenant's root until its copy is gone.
async fn revocation(client: &Client) -> Result<Duration> {
    let pause = Duration::from_millis(10);
    let bindings = Path::of(&kind::ROLE_BINDINGS, Some("quiet"));
    let copy = Path::object(&kind::ROLE_BINDINGS, Some("quiet-child"), "access");
    let role = json!({"apiGroup": kind::RBAC, "kind": "ClusterRole", "name": "view"});
    client.create(&bindings, &json!({"metadata": {"name": "access"}, "roleRef": role})).await?;
    until("the grant", pause, async || Ok(client.find(&copy).await?.is_some())).await?;
    sleep(Duration::from_millis(500)).await;
    client.delete(&bindings.join("access"), None).await?;
    let started = Instant::now();
    until("the revocation", pause, async || Ok(client.find(&copy).await?.is_none())).await?;
    Ok(started.elapsed())
}

async fn measure(binary: &std::path::Path, case: Case) -> Result<()> {
    let sandbox = Sandbox::start(&programs()?, None, &Interrupt::default())?;
    let pleach = Pleach::install(&sandbox, binary)?;
    let manager = pleach.start(&[], &Interrupt::default())?;
    let client = &Connection::to(sandbox.kubeconfig()).open().await?;
    let secrets = json!({"spec": {"resources": [{"resource": "secrets"}]}});
    client.patch(&Path::object(&kind::CONFIGS, None, names::CONFIG), &secrets).await?;
    create(client, &namespace("quiet", "")).await?;
    create(client, &namespace("quiet-child", "quiet")).await?;
    case.prepare(client).await?;
    // The quiet tenant always has a key or two in the queue.
    let is_idle = async || Ok(metric(&manager, "workqueue_depth")? <= 2);
    until("the manager", Duration::from_millis(500), is_idle).await?;
    sleep(Duration::from_secs(2)).await;

    let [_, cpu_before] = usage(&manager)?;
    let started = Instant::now();
    let admissions = Probe::of_admission(&sandbox, &pleach)?;
    let stalls = Probe::of_machine(&sandbox);
    let revocations = Probe::start(sandbox.kubeconfig(), revocation);
    let acted = async {
        case.act(client).await?;
        until("the manager", Duration::from_millis(500), is_idle).await
    };
    let acted = acted.await;
    let seconds = started.elapsed().as_secs_f64();
    let [admissions, stalls, revocations] = [admissions.finish()?, stalls.finish()?, revocations.finish()?];
    acted?;
    let [memory, cpu] = usage(&manager)?;
    drop(manager);
    let restarted = pleach.start(&[], &Interrupt::default())?;
    let name = case.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
    println!(
        "{name:18}{:10.3}{:10.3}{:10.3}{:10.2}{:10.2}{memory:10.0}{:10.0}{:8.2}{seconds:8.0}",
        percentile(&admissions, 50),
        percentile(&admissions, 100),
        percentile(&stalls, 100),
        percentile(&revocations, 50),
        percentile(&revocations, 100),
        usage(&restarted)?[0],
        cpu - cpu_before,
    );
    Ok(())
}

pub async fn run(binary: &std::path::Path, runs: usize, cases: &[Case]) -> Result<()> {
    println!(
        "{:18}{:>30}{:>20}{:>20}{:>8}{:>8}",
        "", "Admission, s", "Revocation, s", "Memory, MiB", "CPU, s", "Took, s"
    );
    println!(
        "{:18}{}",
        "",
        ["median", "longest", "machine", "median", "longest", "peak", "restarted"]
            .map(|title| format!("{title:>10}"))
            .concat()
    );
    for case in if cases.is_empty() { Case::value_variants() } else { cases } {
        for _ in 0..runs {
            measure(binary, *case).await?;
        }
    }
    Ok(())
}
