//! Runs the simulator over a large range of seeds.

use std::ops::Range;
use std::time::Instant;

use anyhow::{Result, bail};
use pleach_simulator::{Safeguard, search};

pub fn all_promises(seeds: Range<u64>) -> Result<()> {
    let started = Instant::now();
    for start in seeds.clone().step_by(10_000) {
        let end = seeds.end.min(start + 10_000);
        if let Some(failure) = search(start..end, None) {
            bail!("{failure}Run it again with: cargo xtask simulate --from {} --seeds 1", failure.seed);
        }
        println!("Seeds {} to {} pass, after {:.0?}", seeds.start, end - 1, started.elapsed());
    }
    Ok(())
}

pub fn each_safeguard(seeds: Range<u64>) -> Result<()> {
    println!("| Without | The first seed to fail | Steps | It breaks |\n|---|---|---|---|");
    let mut unnoticed = Vec::new();
    for safeguard in Safeguard::ALL {
        match search(seeds.clone(), Some(*safeguard)) {
            Some(failure) => println!(
                "| {} | {} | {} | {} |",
                safeguard.describe(),
                failure.seed,
                failure.steps(),
                failure.violation.promise
            ),
            None => unnoticed.push(safeguard),
        }
    }
    if !unnoticed.is_empty() {
        bail!("no seed fails without {unnoticed:?}");
    }
    Ok(())
}
