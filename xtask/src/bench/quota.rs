//! Measures the time to create a pod with no quota, with a plain ResourceQuota, and with a hierarchical quota
//! over 50 namespaces that three replicas enforce.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use pleach_client::{Connection, Path};
use pleach_core::kind::{self, KindInfo};
use pleach_core::names;
use pleach_sandbox::{Interrupt, Pleach, Replicas, Sandbox};
use serde_json::json;

use super::{create, namespace, percentile, programs, until};

const PODS: usize = 200;

pub async fn run(binary: &std::path::Path, runs: usize) -> Result<()> {
    let sandbox = Sandbox::start(&programs()?, None, &Interrupt::default())?;
    let pleach = Pleach::install(&sandbox, binary)?;
    let _replicas = Replicas::start(&pleach, 3, &[])?;
    let client = Connection::to(sandbox.kubeconfig()).open().await?;

    let teams = (0..49).map(|team| namespace(&format!("team-{team}"), "root"));
    for object in ["free", "plain", "root"].map(|name| namespace(name, "")).into_iter().chain(teams) {
        create(&client, &object).await?;
    }
    let quota = |kind: &KindInfo, namespace: &str| {
        let metadata = json!({"name": "limits", "namespace": namespace});
        let hard = json!({"pods": "1M", "requests.cpu": "1M", "requests.memory": "1Pi"});
        json!({
            "apiVersion": kind.api_version(),
            "kind": kind.kind,
            "metadata": metadata,
            "spec": {"hard": hard},
        })
    };
    create(&client, &quota(&kind::RESOURCE_QUOTAS, "plain")).await?;
    create(&client, &quota(&kind::QUOTAS, "root")).await?;
    let counted = async || {
        let all = client.list(&Path::of(&kind::RESOURCE_QUOTAS, None)).await?;
        Ok(all.iter().filter(|quota| quota["status"]["used"].is_object()).count() == 51)
    };
    until("the quotas", Duration::from_millis(200), counted).await?;
    tokio::time::sleep(Duration::from_secs(8)).await;

    let mut times = [Vec::new(), Vec::new(), Vec::new()];
    for number in 0..runs * PODS {
        // Interleave the three cases, so that they all see the same background load.
        for (times, namespace) in times.iter_mut().zip(["free", "plain", &format!("team-{}", number % 49)]) {
            let resources = json!({"requests": {"cpu": "100m", "memory": "64Mi"}});
            let spec = json!({"containers": [{"name": "main", "image": "none", "resources": resources}]});
            let pod = json!({"metadata": {"name": format!("pod-{number}")}, "spec": spec});
            let started = Instant::now();
            client.create(&Path::of(&kind::PODS, Some(namespace)), &pod).await?;
            times.push(started.elapsed().as_secs_f64() * 1000.0);
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
    let ledger = client.find(&Path::object(&kind::LEDGERS, None, "root")).await?;
    ensure!(ledger.is_some(), "no charge was booked, so {} was not enforced", names::GENERATED_QUOTA);

    println!("{:36}{:>8}{:>8}{:>8}", format!("{} pods each, ms", runs * PODS), "median", "90th", "99th");
    for (title, times) in ["no quota", "ResourceQuota", "hierarchical quota"].iter().zip(&times) {
        let [median, p90, p99] = [50, 90, 99].map(|percent| percentile(times, percent));
        println!("{title:36}{median:8.1}{p90:8.1}{p99:8.1}");
    }
    Ok(())
}
