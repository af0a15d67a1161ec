//! Compares a deep tree and a large one with the default tree of 500 namespaces.

use std::path::Path;

use anyhow::{Context, Result};

use super::copies::{CPU, CPU_PER_COPY, Figures, measure};
use super::work::Work;

const LARGE: u32 = 10_000;

/// The large tree is measured once, because that takes a quarter of an hour.
pub async fn run(binary: &Path, runs: usize, work: Work, with_bare: bool) -> Result<()> {
    let baseline = measure(binary, runs, work.in_tree(500, 2), with_bare).await?;
    let ratio = |other: &Figures, title: &str| {
        other
            .median(title)
            .zip(baseline.median(title))
            .map(|(other, baseline)| other / baseline)
            .context("no run")
    };
    println!("\nWith 20 levels:");
    let deep = measure(binary, runs, work.in_tree(500, 20), false).await?;
    println!("CPU: {:.2} x that with 2 levels\n", ratio(&deep, CPU)?);
    let large = measure(binary, 1, work.in_tree(LARGE, 2), with_bare).await?;
    println!("CPU for each new copy: {:.2} x that at 500", ratio(&large, CPU_PER_COPY)?);
    println!(
        "All CPU, for each namespace: {:.2} x that at 500",
        ratio(&large, CPU)? * 500.0 / f64::from(LARGE)
    );
    Ok(())
}
