# For a tag such as v0.1.0: the programs for four platforms, the provider, the image, the chart and the krew manifest.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95.0"

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: The tag is the version in Cargo.toml
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: cargo test --locked

  build:
    strategy:
      matrix:
        include:
          - {platform: linux-amd64, runner: ubuntu-24.04, target: x86_64-unknown-linux-musl}
          - {platform: linux-arm64, runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl}
          - {platform: darwin-amd64, runner: macos-15, target: x86_64-apple-darwin}
          - {platform: darwin-arm64, runner: macos-15, target: aarch64-apple-darwin}
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
      TARGET: ${{ matrix.target }}
      CC_aarch64_unknown_linux_musl: musl-gcc
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes musl-tools
      - run: cargo build --release --locked --package pleach --target "$TARGET"
      - run: cargo build --release --locked --package pleach-cluster --target "$TARGET"
      - run: tar -czf "pleach-$PLATFORM.tar.gz" LICENSE -C "target/$TARGET/release" pleach kubectl-hns pleach-cluster
      - run: cp "target/$TARGET/release/terraform-provider-pleach" "provider-$PLATFORM"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: |
            pleach-${{ matrix.platform }}.tar.gz
            provider-${{ matrix.platform }}

  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Push the image, and pack the chart with its name
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          for architecture in amd64 arm64; do
            mkdir "$architecture"
            tar -xzf "dist/pleach-linux-$architecture.tar.gz" -C "$architecture" pleach
          done
          cargo xtask image --binary amd64/pleach --binary arm64/pleach --tag "$image" --out dist/pleach-image.tar
          skopeo login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          skopeo copy --all oci-archive:dist/pleach-image.tar "docker://$image"
          sed -i -e "s|^image: .*|image: $image|" -e '/^# No image is published/d' charts/pleach/values.yaml
          helm package charts/pleach --destination dist
      - name: Pack the provider
        run: |
          builds=()
          for file in dist/provider-*; do
            platform=${file#dist/provider-}
            builds+=(--binary "${platform/-/_}=$file")
          done
          cargo xtask provider "${builds[@]}" --out mirror
          rm dist/provider-*
          mv mirror/pleach.dev/pleach/pleach/* dist
      - name: Make the release
        run: |
          packaging/krew.sh "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$GITHUB_REF_NAME" dist >dist/hns.yaml
          (cd dist && sha256sum -- * >../SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/* SHA256SUMS
