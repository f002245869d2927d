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
  slow:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      - name: Run the slow tests, and try each way to install
        run: |
          rustup toolchain install stable --profile minimal
          rustup default stable
          # The lab needs root, for namespaces.
          sudo --preserve-env=HOME env "PATH=$RUNNER_TEMP/bin:$PATH" lab/slow

  build:
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Install the tools
        run: |
          rustup toolchain install stable --profile minimal
          rustup default stable
          if [ "$RUNNER_OS" = Linux ]; then sudo apt-get update -q && sudo apt-get install -q -y umoci; fi
      - name: Build
        run: |
          lab/dist dist
          # This fails if the tag is not the version in Cargo.toml, which the action relies on.
          ls dist/kopsan-"${GITHUB_REF_NAME#v}"-*.tar.gz
      - name: Name the Arm image
        if: runner.os == 'Linux' && runner.arch == 'ARM64'
        run: mv dist/kopsan-"${GITHUB_REF_NAME#v}"-image{,-arm64}.tar
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.os }}
          path: dist/

  release:
    needs: [slow, build]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum kopsan-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes kopsan-* SHA256SUMS
