//! Measures how much guardrails delay creating a pod, in their namespaces and in others.

use std::path::Path as FilePath;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use pleach_client::{Client, Connection, Path};
use pleach_core::kind;
use pleach_sandbox::{Interrupt, Pleach, Sandbox};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{create, namespace, print_spread, programs, until};

const PODS: usize = 200;
const ROUNDS: usize = 3;

/// Times a dry run of a pod that passes every rule, in milliseconds. Stored pods would slow later rounds.
async fn time_pod(client: &Client, namespace: &str, image: &str) -> Result<f64> {
    let container = json!({"name": "c", "image": image, "imagePullPolicy": "Always"});
    let pod = json!({
        "metadata": {"name": "p"},
        "spec": {"containers": [container], "nodeSelector": {"pool": "a"}},
    });
    let started = Instant::now();
    client.create(&Path::of(&kind::PODS, Some(namespace)).dry_run(), &pod).await?;
    Ok(started.elapsed().as_secs_f64() * 1000.0)
}

/// Returns each namespace with its guardrails. A pull policy and pools call the webhook for defaults.
fn variants() -> [(&'static str, Value); 3] {
    let lists = json!({
        "images": {"allow": ["r.example/a", "r.example/b", "docker.io/library"]},
        "classes": {"priority": {"allow": ["low"]}, "runtime": {"allow": ["sandboxed"]}},
        "nodes": {"tolerations": ["a"]},
    });
    let mut all = lists.clone();
    all["images"]["pullPolicy"] = json!("Always");
    all["nodes"]["pools"] = json!([{"pool": "a"}, {"pool": "b"}]);
    [("plain", Value::Null), ("lists", lists), ("all", all)]
}

pub async fn run(binary: &FilePath, runs: usize) -> Result<()> {
    let mut times = [const { Vec::new() }; 4];
    for _ in 0..runs {
        let sandbox = Sandbox::start(&programs()?, None, &Interrupt::default())?;
        let _manager = Pleach::install(&sandbox, binary)?.start(&[], &Interrupt::default())?;
        let client = &Connection::to(sandbox.kubeconfig()).open().await?;
        for (name, guardrails) in variants() {
            create(client, &namespace(name, "")).await?;
            if !guardrails.is_null() {
                create(client, &super::policy::policy(name, json!({"guardrails": guardrails}))).await?;
            }
        }
        let installed = pleach_api::admission_policies::all(client.minor_version().await?);
        let is_guarded = async || Ok(time_pod(client, "all", "other.example/a").await.is_err());
        for _ in 0..ROUNDS {
            until("the guardrails", Duration::from_millis(100), is_guarded).await?;
            sleep(Duration::from_secs(5)).await;
            for at in (0..PODS).flat_map(|_| 0..3) {
                times[at + 1].push(time_pod(client, variants()[at].0, "r.example/a/app:1").await?);
            }
            for manifest in &installed {
                let name = pleach_core::json::text(&manifest["metadata"]["name"]);
                client.delete(&Path::object(&pleach_api::kind_of(manifest), None, name), None).await?;
            }
            sleep(Duration::from_secs(3)).await;
            ensure!(!is_guarded().await?, "the ValidatingAdmissionPolicies are still in force");
            for _ in 0..PODS {
                times[0].push(time_pod(client, "plain", "r.example/a/app:1").await?);
            }
            for manifest in &installed {
                create(client, manifest).await?;
            }
        }
    }
    let titles = [
        "no guardrails, and nothing installed for them",
        "no guardrails",
        "every list",
        "every list and default",
    ];
    print_spread("A dry run of a pod, ms", &Vec::from_iter(titles.into_iter().zip(times)));
    Ok(())
}
