//! Measures how soon a TenancyPolicy reaches a tree, and how much its webhook delays creating a pod.

use std::path::Path as FilePath;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use pleach_client::{Client, Connection, Path};
use pleach_core::model::text;
use pleach_core::{kind, names};
use pleach_sandbox::{Interrupt, Pleach, Sandbox};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::copies::{bare_plane, metric};
use super::work::{ROOT, Work};
use super::{create, namespace, percentile, print_spread, programs, until};

const PODS: usize = 300;

pub(super) fn policy(namespace: &str, spec: Value) -> Value {
    json!({
        "apiVersion": kind::POLICIES.api_version(),
        "kind": kind::POLICIES.kind,
        "metadata": {"name": "p", "namespace": namespace},
        "spec": spec,
    })
}

/// A namespace's name, the patches that it got from the tree and from the policy, and its NetworkPolicy.
type Written = (String, [Value; 2], Value);

/// Returns the seconds until `work` is done, a watch has shown `count` NetworkPolicies, and `then` is done.
async fn time_until_isolated(
    client: &Client,
    count: usize,
    work: impl Future<Output = Result<()>>,
    then: impl Future<Output = Result<()>>,
) -> Result<f64> {
    let (sender, mut arrivals) = tokio::sync::mpsc::unbounded_channel();
    let boundaries = Path::of(&kind::NETWORK_POLICIES, None).metadata_only();
    let report = |change: Option<_>| _ = change.map(|_| sender.send(()));
    let mut health = Default::default();
    let (_, mut version) = client.list_with(&boundaries, drop).await?;
    let started = Instant::now();
    let reach = async {
        work.await?;
        for _ in 0..count {
            tokio::time::timeout(Duration::from_secs(120), arrivals.recv()).await?;
        }
        then.await
    };
    tokio::select! {
        error = client.watch_on(&boundaries, &mut version, &mut health, report) => Err(error.into()),
        reached = reach => reached.map(|()| started.elapsed().as_secs_f64()),
    }
}

async fn written(client: &Client) -> Result<Vec<Written>> {
    let mut all = Vec::new();
    for boundary in client.list(&Path::of(&kind::NETWORK_POLICIES, None)).await? {
        let name = text(&boundary["metadata"]["namespace"]).to_owned();
        let stored = client.get(&Path::object(&kind::NAMESPACES, None, &name)).await?["metadata"].take();
        ensure!(stored["labels"][names::ISOLATED] == "true", "the policy has not reached {name}");
        let part = |key: &str, from_tree: bool| {
            Value::from_iter(
                stored[key]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter(|(key, _)| {
                        (key.contains(names::GROUP) || *key == names::HAS_CHILDREN) == from_tree
                    })
                    .map(|(key, value)| (key.clone(), value.clone())),
            )
        };
        let metadata = json!({
            "name": boundary["metadata"]["name"],
            "labels": boundary["metadata"]["labels"],
            "annotations": boundary["metadata"]["annotations"],
        });
        all.push((
            name,
            [true, false].map(|from_tree| {
                json!({
                    "metadata": {
                        "labels": part("labels", from_tree),
                        "annotations": part("annotations", from_tree),
                    },
                })
            }),
            json!({"metadata": metadata, "spec": boundary["spec"]}),
        ));
    }
    Ok(all)
}

/// Creates pods in each namespace in turn, and returns the milliseconds that each took.
async fn pods<const N: usize>(client: &Client, namespaces: [&str; N]) -> Result<[Vec<f64>; N]> {
    let mut times = [const { Vec::new() }; N];
    for (number, index) in (0..PODS).flat_map(|number| (0..N).map(move |index| (number, index))) {
        let pod = json!({
            "metadata": {"name": format!("p{number}")},
            "spec": {"containers": [{"name": "c", "image": "i"}]},
        });
        let started = Instant::now();
        let created = client.create(&Path::of(&kind::PODS, Some(namespaces[index])), &pod).await?;
        times[index].push(started.elapsed().as_secs_f64() * 1000.0);
        ensure!(
            created["spec"]["securityContext"]["runAsUser"].is_null() == (index == 0),
            "the defaults are not as meant in {}",
            namespaces[index]
        );
    }
    Ok(times)
}

async fn managed(work: Work, binary: &FilePath) -> Result<(f64, Vec<Written>, [Vec<f64>; 4])> {
    let sandbox = Sandbox::start(&programs()?, None, &Interrupt::default())?;
    let manager = Pleach::install(&sandbox, binary)?.start(&[], &Interrupt::default())?;
    let client = &Connection::to(sandbox.kubeconfig()).open().await?;
    work.create_tree(client).await?;
    let defaults = json!({
        "runAsUser": 65534,
        "seccompProfile": {"type": "RuntimeDefault"},
        "allowPrivilegeEscalation": false,
    });
    let mut variants = [defaults.clone(), defaults.clone(), defaults];
    variants[1]["withholdTokens"] = json!("DefaultAccount");
    variants[2]["require"] = json!(["runAsUser"]);
    let pod_namespaces = ["plain", "defaults", "tokens", "required"];
    for (index, name) in pod_namespaces.into_iter().enumerate() {
        create(client, &namespace(name, "")).await?;
        if let Some(workloads) = index.checked_sub(1).map(|index| &variants[index]) {
            create(client, &policy(name, json!({"workloads": workloads}))).await?;
        }
    }
    let idle =
        async || {
            until("the manager", Duration::from_millis(10), async || {
                Ok(metric(&manager, "workqueue_depth")? == 0)
            })
            .await
        };
    idle().await?;
    sleep(Duration::from_secs(6)).await;

    let labelled = || metric(&manager, "hnc_reconcilers_hierconfig_namespace_writes_total");
    let total = labelled()? + work.namespaces() + 1;
    let imposed =
        policy(ROOT, json!({"podSecurity": {"enforce": "baseline"}, "network": {"isolate": "EachChild"}}));
    let labels = until("the labels", Duration::from_millis(10), async || Ok(labelled()? >= total));
    let seconds =
        time_until_isolated(client, work.namespaces() + 1, create(client, &imposed), labels).await?;
    idle().await?;
    let written = written(client).await?;
    ensure!(written.len() == work.namespaces() + 1, "the policy has reached {} namespaces", written.len());
    Ok((seconds, written, pods(client, pod_namespaces).await?))
}

async fn bare(work: Work, written: &[Written]) -> Result<f64> {
    let (sandbox, _) = bare_plane(work).await?;
    let account = sandbox.service_account_kubeconfig(names::SYSTEM_NAMESPACE, names::SERVICE_ACCOUNT)?;
    let client = &Connection::to(account).open().await?;
    let label =
        async |name: &str, patch| client.patch(&Path::object(&kind::NAMESPACES, None, name), patch).await;
    // Start from the same namespaces as the managed run, and after the same pause.
    for (name, [tree, _], _) in written {
        label(name, tree).await?;
    }
    sleep(Duration::from_secs(6)).await;
    let writes = stream::iter(written).map(async |(name, [_, patch], boundary)| {
        label(name, patch).await?;
        client.create(&Path::of(&kind::NETWORK_POLICIES, Some(name)), boundary).await.map(drop)
    });
    time_until_isolated(
        client,
        written.len(),
        async { Ok(writes.buffer_unordered(32).try_collect().await?) },
        async { Ok(()) },
    )
    .await
}

pub async fn run(binary: &FilePath, runs: usize, work: Work) -> Result<()> {
    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    let mut pods = [const { Vec::new() }; 4];
    for _ in 0..runs {
        let (seconds, written, times) = managed(work, binary).await?;
        ours.push(seconds);
        theirs.push(bare(work, &written).await?);
        for (all, more) in pods.iter_mut().zip(times) {
            all.extend(more);
        }
    }
    let ratio = percentile(&ours, 50) / percentile(&theirs, 50);
    print_spread(
        &format!("A policy reaches {} namespaces, s", work.namespaces()),
        &[("pleach", ours), ("bare", theirs)],
    );
    println!("{ratio:.2} x bare");
    let titles = ["no policy", "defaults", "defaults, and tokens withheld", "defaults, one required"];
    print_spread("Creating a pod, ms", &Vec::from_iter(titles.into_iter().zip(pods)));
    Ok(())
}
