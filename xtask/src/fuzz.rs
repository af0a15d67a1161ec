//! Runs libFuzzer on the parsers, with a stable compiler.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use pleach_core::{names, selector};
use serde_json::{Value, json};

const COVERAGE: &str = "--cfg fuzzing -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

fn requests() -> Vec<String> {
    let pairs = json!([{"key": "k", "value": "v"}]);
    let object = |parent: &str, used: &str| {
        json!({
            "kind": "Role",
            "metadata": {
                "name": "a", "namespace": "b", "resourceVersion": used,
                "labels": {names::tree_label(parent): "1", names::INCLUDED: "true"},
                "annotations": {names::PARENT: parent, names::EXTERNAL_MANAGER: "", selector::SELECT: parent},
            },
            "spec": {
                "parent": parent,
                "labels": pairs,
                "hard": {"pods": used},
                "resources": [{"resource": parent}],
            },
            "status": {"used": {"pods": used}, "status": "Conflict"},
        })
    };
    let request = |operation: &str, name: &str| {
        let [mut old, mut new] = [object("c", "1"), object("d", "2")];
        for object in [&mut old, &mut new] {
            object["metadata"]["name"] = json!(name);
        }
        let resource = json!({"group": pleach_core::kind::RBAC, "resource": "roles"});
        json!({
            "uid": "",
            "operation": operation,
            "resource": resource,
            "namespace": "b",
            "userInfo": {},
            "object": new,
            "oldObject": old,
        })
    };
    let all = ["CREATE", "UPDATE", "DELETE"].map(|operation| request(operation, "a"));
    all.iter().chain([&request("UPDATE", names::GENERATED_QUOTA)]).map(Value::to_string).collect()
}

pub fn run(seconds: u32) -> Result<()> {
    let folder = crate::root().join("target/fuzz");
    let target = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    // Name the target explicitly, so that build scripts do not get the coverage flags.
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--release", "--target", &target, "--target-dir"]).arg(&folder);
    ensure!(
        build.current_dir(crate::root().join("fuzz")).env("RUSTFLAGS", COVERAGE).status()?.success(),
        "the build failed"
    );

    let words = |all: &[&str]| all.iter().map(|word| word.to_string()).collect::<Vec<_>>();
    let parsers = [
        ("selectors", words(&["a in (b, c), !d, e!=f", "a, !b", "true"])),
        ("quantities", words(&["1.5Gi", "-100m", "12e+3"])),
        ("flags", words(&["0a|b.*", r"1team\.io/[a-z]+", "4k=v"])),
        ("admission", requests()),
    ];
    for (parser, seeds) in parsers {
        let corpus = folder.join(parser);
        std::fs::create_dir_all(&corpus)?;
        for (index, seed) in seeds.iter().enumerate() {
            std::fs::write(corpus.join(format!("seed-{index}")), seed)?;
        }
        let mut fuzzer = Command::new(folder.join(&target).join("release/pleach-fuzz"));
        fuzzer.arg(&corpus).args([
            &format!("-max_total_time={seconds}"),
            "-timeout=10",
            "-verbosity=0",
            "-print_final_stats=1",
        ]);
        println!("Fuzzing {parser} for {seconds} s");
        let status = fuzzer
            .env("PLEACH_FUZZ", parser)
            .current_dir(&folder)
            .status()
            .context("cannot run the fuzzer")?;
        ensure!(
            status.success(),
            "{parser}: the input that broke it is in {}; make a test of it",
            folder.display()
        );
    }
    Ok(())
}
