# The end-to-end tests on kind, whose network plugin enforces NetworkPolicies. This workflow has never been run.
name: End to end

on:
  workflow_dispatch:
  pull_request:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95.0"
  OLD_COMMIT: d3fd5e0

jobs:
  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Build this release and the earlier one
        run: |
          cargo xtask image --tag e2e.invalid/pleach:new --out target/new.tar
          git worktree add "$RUNNER_TEMP/old" "$OLD_COMMIT"
          (cd "$RUNNER_TEMP/old" && cargo build --release --locked --package pleach --bin pleach)
          cargo xtask image --binary "$RUNNER_TEMP/old/target/release/pleach" --tag e2e.invalid/pleach:old --out target/old.tar
      - uses: helm/kind-action@v1
        with:
          cluster_name: e2e
      - run: |
          kind load image-archive target/new.tar --name e2e
          kind load image-archive target/old.tar --name e2e
      - run: >-
          cargo xtask e2e --image e2e.invalid/pleach:new
          --old-image e2e.invalid/pleach:old --old-binary "$RUNNER_TEMP/old/target/release/pleach"
