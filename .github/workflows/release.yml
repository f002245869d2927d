# Pushing a tag such as v0.1.0 builds kopsan for each platform and drafts a release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - {os: ubuntu-22.04, target: x86_64-unknown-linux-gnu}
          - {os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu}
          - {os: macos-latest, target: aarch64-apple-darwin}
          - {os: windows-latest, target: x86_64-pc-windows-msvc}
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build
        run: |
          rustup toolchain install stable --profile minimal --target "$TARGET"
          cargo +stable build --locked --release --target "$TARGET"
      - name: Pack
        run: |
          name="kopsan-$GITHUB_REF_NAME-$TARGET"
          binary="target/$TARGET/release/kopsan"
          if [ "$RUNNER_OS" = Windows ]; then binary="$binary.exe"; fi
          mkdir -p "$name/completions"
          cp -r "$binary" README.md LICENSE docs "$name"
          "$binary" man --out "$name/man"
          for shell in bash zsh fish powershell; do
            "$binary" completions "$shell" >"$name/completions/kopsan.$shell"
          done
          tar czf "$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: kopsan-*.tar.gz

  release:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum kopsan-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes kopsan-*.tar.gz SHA256SUMS
