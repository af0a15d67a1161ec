//! Measures `pleach migrate` on many files, and kubectl-convert too if it is on PATH.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{peak_memory, print_spread};

/// The test cases that kubectl-convert also accepts.
const SAMPLES: [&str; 5] = [
    "deployment-extensions-defaults",
    "ingress-extensions",
    "cronjob-v1beta1",
    "rolebinding-v1beta1",
    "hpa-v2beta1-resource",
];

fn fill(folder: &Path, count: usize) -> Result<()> {
    for number in 0..count {
        let part = folder.join(format!("{}", number / 100));
        let sample = SAMPLES[number % SAMPLES.len()];
        std::fs::create_dir_all(&part)?;
        std::fs::copy(
            crate::root().join(format!("crates/migrate/tests/cases/{sample}.yaml")),
            part.join(format!("{number}.yaml")),
        )?;
    }
    Ok(())
}

/// Returns the command's run time in seconds and its peak memory in MiB.
fn measure(command: &mut Command, code: i32) -> Result<[f64; 2]> {
    let started = Instant::now();
    let mut memory = 0.0;
    let mut child = command.env("KUBECONFIG", "/dev/null").stdout(tempfile::tempfile()?).spawn()?;
    loop {
        memory = peak_memory(child.id()).unwrap_or(memory);
        if let Some(status) = child.try_wait()? {
            ensure!(status.code() == Some(code), "{command:?} ended with {status}");
            return Ok([started.elapsed().as_secs_f64(), memory]);
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

pub fn run(binary: &Path, runs: usize) -> Result<()> {
    let ours = |flags: &[&str]| {
        let mut command = Command::new(binary);
        command.args(["migrate", "--to=1.34"]).args(flags);
        command
    };
    let mut theirs = Command::new("kubectl-convert");
    theirs.args(["--local", "--recursive", "--filename"]);
    let mut rows =
        vec![("check", ours(&[]), 3), ("--fix", ours(&["--fix"]), 0), ("check, once fixed", ours(&[]), 0)];
    match which::which("kubectl-convert") {
        Ok(_) => rows.insert(0, ("kubectl-convert", theirs, 0)),
        Err(_) => eprintln!("kubectl-convert is not on PATH, and is left out."),
    }
    let folder = tempfile::tempdir()?;
    for (_, command, _) in &mut rows {
        command.arg(folder.path());
    }
    for count in [1000, 10_000] {
        let mut all = vec![Vec::new(); rows.len()];
        for _ in 0..runs {
            fill(folder.path(), count)?;
            for ((_, command, code), samples) in rows.iter_mut().zip(&mut all) {
                samples.push(measure(command, *code)?);
            }
        }
        for ((title, ..), samples) in rows.iter().zip(all) {
            let spread = [(0, "Time, s"), (1, "Peak memory, MiB")]
                .map(|(column, title)| (title, samples.iter().map(|sample| sample[column]).collect()));
            print_spread(&format!("{count} files: {title}"), &spread);
        }
    }
    Ok(())
}
