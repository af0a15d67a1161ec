//! Compares the manager with a bare client that does the same work, each on a fresh control plane.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path as FilePath;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use pleach_client::{Client, Connection, Path};
use pleach_core::model::text;
use pleach_core::{kind, names};
use pleach_sandbox::{Interrupt, Manager, Pleach, Sandbox};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::probe::Probe;
use super::work::{ROOT, Work, anchor, create_all, kinds};
use super::{create, namespace, peak_memory, percentile, print_spread, programs, until, wait_for_peak};

const FIRST: &str = "QUJD";
const CHANGES: [&str; 3] = ["REVG", "R0hJ", "SktM"];
const SUBNAMESPACES: usize = 15;
/// The pause that lets one step's writes finish before the next step starts.
const SETTLE_TIME: Duration = Duration::from_secs(2);

/// Every measurement, by title.
#[derive(Default)]
pub(super) struct Figures(BTreeMap<String, Vec<f64>>);

impl Figures {
    fn add(&mut self, title: impl Into<String>, value: f64) {
        self.0.entry(title.into()).or_default().push(value);
    }

    pub fn median(&self, title: &str) -> Option<f64> {
        self.0.get(title).map(|values| percentile(values, 50))
    }

    async fn time<T>(&mut self, title: &str, who: &str, step: impl Future<Output = Result<T>>) -> Result<T> {
        let started = Instant::now();
        let result = step.await?;
        let scale = if title.ends_with("ms") { 1000.0 } else { 1.0 };
        self.add(format!("{title}: {who}"), started.elapsed().as_secs_f64() * scale);
        Ok(result)
    }
}

const FILL: &str = "1. All copies, s";
const CHANGE: &str = "2. One change, s";
const SUBNAMESPACE: &str = "3. Subnamespace, ms";
const RESTART: &str = "4. Restart, s";
pub(super) const CPU: &str = "6. Manager's CPU, s";
pub(super) const CPU_PER_COPY: &str = "6. Manager's CPU for each new copy, ms";

async fn replace(client: &Client, object: Value) -> Result<()> {
    let [namespace, name] = ["namespace", "name"].map(|key| text(&object["metadata"][key]));
    Ok(client
        .replace(&Path::object(&pleach_api::kind_of(&object), Some(namespace), name), &object)
        .await
        .map(drop)?)
}

/// Starts a control plane with the tree, the CRDs and the manager's account, but no webhooks.
pub(super) async fn bare_plane(work: Work) -> Result<(Sandbox, Client)> {
    let sandbox = Sandbox::start(&programs()?, None, &Interrupt::default())?;
    let admin = Connection::to(sandbox.kubeconfig()).open().await?;
    create_all(&admin, pleach_api::foundation(), 1).await?;
    work.create_tree(&admin).await?;
    sleep(SETTLE_TIME).await;
    Ok((sandbox, admin))
}

/// Returns the fastest of four concurrency levels. The objects are created in twelve batches, in an order
/// that favours no level.
async fn best_concurrency(work: Work) -> Result<usize> {
    let (_sandbox, admin) = bare_plane(work).await?;
    let mut times = BTreeMap::<usize, Duration>::new();
    for (part, concurrency) in [64, 32, 16, 8, 8, 16, 32, 64, 32, 64, 8, 16].into_iter().enumerate() {
        let objects: Vec<_> = work.everywhere(FIRST).skip(1 + part).step_by(12).flatten().collect();
        let count = objects.len() as u32;
        let started = Instant::now();
        create_all(&admin, objects, concurrency).await?;
        *times.entry(concurrency).or_default() += started.elapsed() / count;
    }
    Ok(times.into_iter().min_by_key(|(_, time)| *time).map_or(32, |(concurrency, _)| concurrency))
}

async fn bare(work: Work, concurrency: usize, figures: &mut Figures) -> Result<()> {
    let (sandbox, admin) = bare_plane(work).await?;
    let account = sandbox.service_account_kubeconfig(names::SYSTEM_NAMESPACE, names::SERVICE_ACCOUNT)?;
    let client = Connection::to(account).open().await?;
    let who = "bare";
    figures.time(FILL, who, create_all(&client, work.everywhere(FIRST).flatten(), concurrency)).await?;
    work.verify(&admin).await?;
    for filler in CHANGES {
        let changed: Vec<_> = work.everywhere(filler).filter_map(|mut objects| objects.pop()).collect();
        sleep(SETTLE_TIME).await;
        let writes =
            stream::iter(changed).map(|secret| replace(&client, secret)).buffer_unordered(concurrency);
        figures.time(CHANGE, who, writes.try_collect::<()>()).await?;
    }
    for name in (0..SUBNAMESPACES).map(|number| format!("new-{number}")) {
        let objects = work.objects(&name, FIRST);
        let make = async {
            create(&client, &anchor("ns-0", &name)).await?;
            create(&client, &namespace(&name, "ns-0")).await?;
            create_all(&client, objects, concurrency).await
        };
        sleep(SETTLE_TIME / 8).await;
        figures.time(SUBNAMESPACE, who, make).await?;
    }
    Ok(())
}

pub(super) fn metric(manager: &Manager, name: &str) -> Result<usize> {
    let text = manager.metrics()?;
    let line = text
        .lines()
        .find(|line| line.starts_with(name))
        .with_context(|| format!("there is no metric {name}"))?;
    Ok(line.rsplit(' ').next().unwrap_or_default().parse()?)
}

/// Returns the manager's peak resident memory in MiB and its CPU seconds, since it started.
pub(super) fn usage(manager: &Manager) -> Result<[f64; 2]> {
    let process = manager.process.id()?;
    let peak = peak_memory(process).context("memory is measured on Linux only")?;
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
    let ticks: f64 = stat.split(' ').skip(13).take(2).filter_map(|ticks| ticks.parse::<f64>().ok()).sum();
    Ok([peak, ticks / 100.0])
}

/// Returns the milliseconds from creating an anchor until watches have shown `count` objects in its
/// namespace.
async fn subnamespace(client: &Client, parent: &str, name: &str, count: usize) -> Result<f64> {
    let (sender, mut arrivals) = tokio::sync::mpsc::unbounded_channel();
    let watch = async |kind| {
        let path = Path::of(kind, Some(name)).metadata_only();
        let (_, mut version) = client.list_with(&path, drop).await?;
        let report = |change: Option<_>| _ = change.map(|_| sender.send(()));
        Err::<(), _>(client.watch_on(&path, &mut version, &mut Default::default(), report).await)
    };
    let timed = async {
        sleep(SETTLE_TIME / 8).await;
        let started = Instant::now();
        create(client, &anchor(parent, name)).await?;
        for _ in 0..count {
            tokio::time::timeout(Duration::from_secs(120), arrivals.recv()).await?;
        }
        Ok(started.elapsed().as_secs_f64() * 1000.0)
    };
    tokio::select! {
        Err(error) = try_join_all(kinds().map(|kind| watch(kind))) => Err(error.into()),
        time = timed => time,
    }
}

async fn managed(work: Work, binary: &FilePath, figures: &mut Figures) -> Result<()> {
    let sandbox = Sandbox::start(&programs()?, None, &Interrupt::default())?;
    let pleach = Pleach::install(&sandbox, binary)?;
    let manager = pleach.start(&[], &Interrupt::default())?;
    let client = &Connection::to(sandbox.kubeconfig()).open().await?;
    let secrets = json!({"spec": {"resources": [{"resource": "secrets"}]}});
    client.patch(&Path::object(&kind::CONFIGS, None, names::CONFIG), &secrets).await?;
    work.create_tree(client).await?;
    let idle = async || {
        until("the manager", SETTLE_TIME / 4, async || Ok(metric(&manager, "workqueue_depth")? == 0)).await
    };
    idle().await?;
    sleep(SETTLE_TIME * 3).await;

    let written = || metric(&manager, "hnc_reconcilers_object_writes_total");
    // Each scrape costs the manager a pass over the tree, so poll rarely until the end is near.
    let wait_for_writes = async |total: usize| {
        let started = Instant::now();
        while let left @ 1.. = total.saturating_sub(written()?) {
            ensure!(started.elapsed() < Duration::from_secs(900), "gave up waiting for the copies");
            sleep(Duration::from_micros(300 * left as u64).max(Duration::from_millis(5))).await;
        }
        Ok(())
    };
    let fill = async {
        create_all(client, work.objects(ROOT, FIRST), 32).await?;
        wait_for_writes(work.namespaces() * work.objects_each()).await
    };
    let [_, cpu_before] = usage(&manager)?;
    figures.time(FILL, "pleach", fill).await?;
    let copies = work.namespaces() * work.objects_each();
    figures.add(CPU_PER_COPY, (usage(&manager)?[1] - cpu_before) * 1000.0 / copies as f64);
    work.verify(client).await?;
    let change = |filler| replace(client, work.objects(ROOT, filler).pop().unwrap_or_default());
    for filler in CHANGES {
        sleep(SETTLE_TIME).await;
        let total = written()? + work.namespaces();
        figures
            .time(CHANGE, "pleach", async { change(filler).await.and(wait_for_writes(total).await) })
            .await?;
        work.verify_change(client, filler).await?;
    }
    for number in 0..SUBNAMESPACES {
        let time = subnamespace(client, "ns-0", &format!("new-{number}"), work.objects_each()).await?;
        figures.add(format!("{SUBNAMESPACE}: pleach"), time);
    }
    idle().await?;
    figures.add(CPU, usage(&manager)?[1]);
    plan_a_move(&sandbox, binary, figures)?;

    let admissions = Probe::of_admission(&sandbox, &pleach)?;
    create(client, &namespace("apart", "")).await?;
    create_all(client, work.objects("apart", FIRST), 32).await?;
    for mut object in work.objects(ROOT, FIRST).into_iter().take(4) {
        object["metadata"]["labels"] = json!({"changed": "yes"});
        replace(client, object).await?;
    }
    let time = subnamespace(client, "apart", "beside", work.objects_each()).await?;
    figures.add(format!("{SUBNAMESPACE}: pleach, beside bulk"), time);
    figures
        .add(format!("{SUBNAMESPACE}: (copies then waiting)"), metric(&manager, "workqueue_depth")? as f64);
    idle().await?;
    figures.add("9. Longest admission beside bulk, ms", percentile(&admissions.finish()?, 100) * 1000.0);
    figures.add("5. Manager's peak memory, MiB", usage(&manager)?[0]);
    drop(manager);

    let account = sandbox.service_account_kubeconfig(names::SYSTEM_NAMESPACE, names::SERVICE_ACCOUNT)?;
    restarts(client, &Connection::to(account).open().await?, &pleach, figures).await?;
    let plugin = sandbox.folder().join("kubectl-hns");
    std::os::unix::fs::symlink(binary, &plugin)?;
    let draw = async {
        let drawn =
            Command::new(plugin).args(["tree", "-A"]).env("KUBECONFIG", sandbox.kubeconfig()).output()?;
        ensure!(
            drawn.stdout.split(|&byte| byte == b'\n').count() > work.namespaces(),
            "the tree was not drawn"
        );
        Ok(())
    };
    figures.time("7. tree -A, s", "pleach", draw).await
}

/// Measures `pleach plan` of the move of one department below another.
fn plan_a_move(sandbox: &Sandbox, binary: &FilePath, figures: &mut Figures) -> Result<()> {
    let [manifest, output] = ["move.json", "plan.txt"].map(|name| sandbox.folder().join(name));
    std::fs::write(&manifest, namespace("ns-1", "ns-0").to_string())?;
    let mut command = Command::new(binary);
    command.args(["plan", "-f"]).arg(manifest).env("KUBECONFIG", sandbox.kubeconfig());
    let started = Instant::now();
    let (_, memory) = wait_for_peak(&mut command.stdout(File::create(&output)?).spawn()?)?;
    figures.add("8. Plan of a move, s", started.elapsed().as_secs_f64());
    figures.add("8. Plan of a move, MiB", memory);
    let plan = std::fs::read_to_string(output)?;
    ensure!(plan.contains("moved from root to ns-0"), "the plan lacks the move: {plan}");
    Ok(())
}

/// Measures restarts. `account` is the manager's service account, which the webhooks exempt while the manager
/// is down.
async fn restarts(client: &Client, account: &Client, pleach: &Pleach, figures: &mut Figures) -> Result<()> {
    let watched =
        [&*kind::NAMESPACES, &kind::HIERARCHIES, &kind::ANCHORS, &kind::QUOTAS, &kind::RESOURCE_QUOTAS];
    let paths: Vec<_> = watched.into_iter().chain(kinds()).map(|kind| Path::of(kind, None)).collect();
    for number in 0..3 {
        // The manager counts as working again once it has copied a Role that was created while it was down.
        let name = format!("meanwhile-{number}");
        let metadata = json!({"name": name, "namespace": "apart"});
        let role = json!({"apiVersion": kind::ROLES.api_version(), "kind": "Role", "metadata": metadata});
        account.create(&Path::of(&kind::ROLES, Some("apart")), &role).await?;
        let copy = Path::object(&kind::ROLES, Some("beside"), &name);
        sleep(SETTLE_TIME / 2).await;
        let listing =
            async { Ok(try_join_all(paths.iter().map(|path| client.list_with(path, drop))).await?) };
        figures.time(RESTART, "one listing", listing).await?;
        sleep(SETTLE_TIME / 2).await;
        let start = async {
            let manager = pleach.spawn(&[])?;
            until("work", Duration::from_millis(10), async || {
                Ok(manager.is_ready() && client.find(&copy).await?.is_some())
            })
            .await
            .map(|()| manager)
        };
        let manager = figures.time(RESTART, "pleach", start).await?;
        figures.add("5. Manager's peak memory, MiB: restarted", usage(&manager)?[0]);
    }
    Ok(())
}

pub async fn run(binary: &FilePath, runs: usize, work: Work, with_bare: bool) -> Result<()> {
    measure(binary, runs, work, with_bare).await.map(drop)
}

/// Prints the figures, and returns them.
pub(super) async fn measure(binary: &FilePath, runs: usize, work: Work, with_bare: bool) -> Result<Figures> {
    let mut figures = Figures::default();
    let concurrency = if with_bare { best_concurrency(work.in_tree(500, 2)).await? } else { 0 };
    for _ in 0..runs {
        if with_bare {
            bare(work, concurrency, &mut figures).await?;
        }
        managed(work, binary, &mut figures).await?;
    }
    let heading = format!("{} namespaces x {} objects, {runs} runs", work.namespaces(), work.objects_each());
    print_spread(
        &heading,
        &Vec::from_iter(figures.0.iter().map(|(title, values)| (&**title, values.clone()))),
    );

    let median = |title: &str, who: &str| figures.median(&format!("{title}: {who}"));
    for title in [FILL, CHANGE, SUBNAMESPACE, RESTART] {
        for other in ["bare", "one listing"] {
            if let Some((ours, theirs)) = median(title, "pleach").zip(median(title, other)) {
                println!("{title}: {:.2} x {other}", ours / theirs);
            }
        }
    }
    if with_bare {
        println!("The bare client was quickest with {concurrency} requests at once.");
    }
    Ok(figures)
}
