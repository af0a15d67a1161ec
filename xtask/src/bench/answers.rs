//! Measures `plan`, `why`, `who-can`, `list` and `access`, from start to exit.

use std::os::unix::process::CommandExt;
use std::path::Path as FilePath;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use pleach_client::{Connection, Path};
use pleach_core::{kind, names};
use pleach_sandbox::{Interrupt, Pleach, Sandbox};
use serde_json::json;

use super::copies::metric;
use super::work::{ROOT, Work, create_all};
use super::{namespace, print_spread, programs, until};

pub async fn run(binary: &FilePath, runs: usize, work: Work) -> Result<()> {
    let sandbox = Sandbox::start(&programs()?, None, &Interrupt::default())?;
    let manager = Pleach::install(&sandbox, binary)?.start(&[], &Interrupt::default())?;
    let client = &Connection::to(sandbox.kubeconfig()).open().await?;
    client
        .patch(
            &Path::object(&kind::CONFIGS, None, names::CONFIG),
            &json!({"spec": {"resources": [{"resource": "secrets"}]}}),
        )
        .await?;
    work.create_tree(client).await?;
    create_all(client, work.objects(ROOT, "AAAA"), 32).await?;
    let copies = work.namespaces() * work.objects_each();
    until("the copies", Duration::from_secs(1), async || {
        Ok(metric(&manager, "hnc_reconcilers_object_writes_total")? >= copies)
    })
    .await?;
    work.verify(client).await?;
    tokio::time::sleep(Duration::from_secs(5)).await;

    let spec = json!({"podSecurity": {"enforce": "baseline"}, "network": {"isolate": "EachChild"}});
    let policy = json!({
        "apiVersion": kind::POLICIES.api_version(),
        "kind": kind::POLICIES.kind,
        "metadata": {"name": "p", "namespace": ROOT},
        "spec": spec,
    });
    let mut changed = work.objects(ROOT, "BBBB");
    for role in changed.iter_mut().filter(|object| object["kind"] == "Role") {
        role["rules"][0]["resources"] = json!(["secrets"]);
    }
    let files = [("move", vec![namespace("ns-1", "ns-0")]), ("sources", changed), ("policy", vec![policy])];
    for (name, objects) in files {
        std::fs::write(sandbox.folder().join(name), json!({"kind": "List", "items": objects}).to_string())?;
    }
    let commands = [
        ("plan: a department moves", "pleach plan -f move", "moved from root to ns-0"),
        ("plan: 6 sources in the root change", "pleach plan -f sources", "can read Secret"),
        ("plan: a policy isolates every department", "pleach plan -f policy", "Connections closed"),
        ("why", "pleach why secret/shared-0 -n ns-15", "inherited from root"),
        ("who-can", "pleach who-can get pods -n ns-15", "group-3"),
        ("list, for a tenant who has them all", "kubectl-hns list --as tenant --as-group group-0", "ns-15"),
        ("access, across the whole tree", "pleach access group/group-0 -n root", "shared-0"),
    ];
    let mut rows = Vec::new();
    for (title, line, expected) in commands {
        let words = Vec::from_iter(line.split(' '));
        let mut times = Vec::new();
        for _ in 0..runs {
            let mut command = Command::new(binary);
            let started = Instant::now();
            let output = command
                .arg0(words[0])
                .args(&words[1..])
                .current_dir(sandbox.folder())
                .env("KUBECONFIG", sandbox.kubeconfig())
                .output()?;
            times.push(started.elapsed().as_secs_f64());
            ensure!(String::from_utf8_lossy(&output.stdout).contains(expected), "`{line}` gave {output:?}");
        }
        rows.push((title, times));
    }
    print_spread(&format!("{} namespaces, {copies} copies, s", work.namespaces()), &rows);
    Ok(())
}
