//! Measures `pleach net` on the manifests of a large cluster.

use std::fmt::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};

use super::{print_spread, wait_for_peak};

/// Each namespace has 10 workloads and 5 policies, and is in one of 10 trees. A rule names every workload,
/// so no two are alike. One namespace in 20 takes traffic from all, and one in 2 may send to all.
pub fn manifests(namespaces: usize) -> String {
    let mut text = String::new();
    let mut add = |api_version: &str, kind: &str, name: &str, metadata: &str, rest: &str| {
        _ = write!(
            text,
            "---\napiVersion: {api_version}\nkind: {kind}\nmetadata:\n  name: {name}\n  {metadata}\n{rest}"
        );
    };
    for number in 0..namespaces {
        let name = format!("team-{number}");
        let root = format!("team-{}", number % 10);
        let next = (number + 7) % namespaces;
        let parent = if name == root { "" } else { &root };
        add("v1", "Namespace", &name, &format!("annotations:\n    pleach.dev/parent: \"{parent}\""), "");
        let namespace_line = format!("namespace: {name}");
        for app in 0..10 {
            let labels = format!("app: app-{app}, tier: {}", ["web", "api", "db"][app % 3]);
            let spec = format!(
                "spec:\n  replicas: 2\n  selector:\n    matchLabels: {{{labels}}}\n  template:\n    \
                 metadata:\n      labels: {{{labels}}}\n    \
                 spec:\n      containers:\n        - name: main\n          image: \
                 example.com/{name}/app-{app}:1.0\n          ports:\n            \
                 - name: http\n              containerPort: {}\n          resources:\n            \
                 requests:\n              cpu: 100m\n",
                8000 + app
            );
            add("apps/v1", "Deployment", &format!("app-{app}"), &namespace_line, &spec);
        }
        let branch = format!(
            "namespaceSelector:\n            matchExpressions:\n              - {{key: \
             {root}.tree.hnc.x-k8s.io/depth, operator: Exists}}"
        );
        let each_app = (0..10).map(|app| {
            format!(
                "    - from:\n        - podSelector:\n            matchLabels:\n              app: \
                 app-{app}\n      ports:\n        - port: {}\n",
                9000 + app
            )
        });
        let tier = |tier: &str| format!("podSelector:\n    matchLabels:\n      tier: {tier}");
        let anyone = "namespaceSelector: {}";
        let specs = [
            format!(
                "podSelector: {{}}\n  policyTypes: [Ingress, Egress]\n  egress:\n    - to:\n        - {}\n",
                if number % 2 == 0 { anyone } else { &branch }
            ),
            format!("{}\n  ingress:\n{}", tier("db"), String::from_iter(each_app)),
            format!(
                "{}\n  ingress:\n    - from:\n        - {}\n      ports:\n        - port: http\n",
                tier("web"),
                if number % 20 == 0 { anyone } else { &branch }
            ),
            format!(
                "{}\n  ingress:\n    - from:\n        - namespaceSelector:\n            \
                 matchLabels:\n              kubernetes.io/metadata.name: team-{next}\n",
                tier("api")
            ),
            format!(
                "{}\n  policyTypes: [Egress]\n  egress:\n    - to:\n        - ipBlock:\n            \
                 cidr: 203.{}.{}.0/24\n      ports:\n        - port: 443\n",
                tier("api"),
                number / 256,
                number % 256
            ),
        ];
        for (position, spec) in specs.iter().enumerate() {
            add(
                "networking.k8s.io/v1",
                "NetworkPolicy",
                &format!("policy-{position}"),
                &namespace_line,
                &format!("spec:\n  {spec}"),
            );
        }
    }
    text
}

/// Returns the run time in seconds, the peak resident memory in MiB, and the number of lines printed.
fn measure(binary: &Path, file: &Path, arguments: &[&str]) -> Result<[f64; 3]> {
    let started = Instant::now();
    let mut command = Command::new(binary);
    let mut child = command
        .arg("net")
        .args(arguments)
        .arg("-f")
        .arg(file)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let stdout = child.stdout.take();
    let counter = std::thread::spawn(move || {
        let mut reader = stdout.map(|pipe| std::io::BufReader::with_capacity(1 << 16, pipe))?;
        let mut line = 0;
        while std::io::BufRead::skip_until(&mut reader, b'\n').ok()? > 0 {
            line += 1;
        }
        Some(line)
    });
    let (status, memory) = wait_for_peak(&mut child)?;
    let seconds = started.elapsed().as_secs_f64();
    let lines = counter.join().ok().flatten().unwrap_or(0);
    ensure!(
        matches!(status.code(), Some(0 | 1)) && lines > 0,
        "pleach net {} failed: {status}",
        arguments.join(" ")
    );
    Ok([seconds, memory, f64::from(lines)])
}

pub fn run(binary: &Path, runs: usize) -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    let text = manifests(1000);
    std::fs::write(&file, &text)?;
    println!(
        "10,000 workloads, 1,000 namespaces and 5,000 policies, in {:.1} MB of YAML",
        text.len() as f64 / 1e6
    );
    let commands: [&[&str]; 4] = [
        &["can-reach", "team-17/app-0", "team-10/app-1", "--port=80"],
        &["list"],
        &["list", "--exposure"],
        &["lint"],
    ];
    for arguments in commands {
        let all = (0..runs).map(|_| measure(binary, file.path(), arguments)).collect::<Result<Vec<_>>>()?;
        let rows = [(0, "Time, s"), (1, "Peak memory, MiB"), (2, "Lines")]
            .map(|(column, title)| (title, all.iter().map(|sample| sample[column]).collect()));
        print_spread(&arguments[..arguments.len().min(2)].join(" "), &rows);
    }
    Ok(())
}
