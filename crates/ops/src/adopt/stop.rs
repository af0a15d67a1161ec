//! Stops HNC. Its Deployments stay, with no replicas, as the record of how it ran.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use pleach_client::{Client, Path};
use pleach_core::kind;
use pleach_core::model::{string_map, text};
use serde_json::{Value, json};

use super::survey::HncState;
use crate::cluster::hnc;
use crate::cluster::objects::{delete, list, name, namespace, path_of, short_title, title};
use crate::progress::{Progress, Step};

/// How long to wait for HNC's pods to end. It is longer than a pod's usual grace period.
const STOP_TIMEOUT: Duration = Duration::from_secs(120);

pub async fn stop(client: &Client, survey: &HncState, progress: Progress<'_>) -> Result<()> {
    for object in &survey.obsolete {
        delete(client, &path_of(object)).await.with_context(|| format!("cannot delete {}", title(object)))?;
        progress(Step::Outcome(format!("{} deleted", short_title(object))));
    }
    for deployment in survey.deployments.iter().filter(|deployment| hnc::is_running(deployment)) {
        let scaled = client.patch(&path_of(deployment), &json!({"spec": {"replicas": 0}})).await;
        scaled.with_context(|| format!("cannot scale {} to 0", title(deployment)))?;
        progress(Step::Outcome(format!("deployment/{} scaled to 0", name(deployment))));
    }
    for deployment in &survey.deployments {
        await_no_pods(client, deployment).await?;
    }
    Ok(())
}

async fn await_no_pods(client: &Client, deployment: &Value) -> Result<()> {
    let labels = string_map(&deployment["spec"]["template"]["metadata"]["labels"]);
    let selector: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let path = Path::of(&kind::PODS, namespace(deployment)).with("labelSelector", selector.join(","));
    let started = std::time::Instant::now();
    loop {
        let mut pods = list(client, &kind::PODS, &path).await?;
        pods.retain(|pod| {
            name(pod).starts_with(name(deployment))
                && !["Failed", "Succeeded"].contains(&text(&pod["status"]["phase"]))
        });
        match pods.first() {
            None => return Ok(()),
            Some(pod) if started.elapsed() > STOP_TIMEOUT => bail!(
                "{} is still there after two minutes; see that its node is up, and that no GitOps tool \
                 scales HNC up again",
                title(pod)
            ),
            Some(_) => tokio::time::sleep(Duration::from_millis(200)).await,
        }
    }
}
