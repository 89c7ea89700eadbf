# Makes each platform's archive and npm packages for a tag, checks them, and attaches them to a draft release.
# It publishes nothing to npm: docs/testing.md has that step.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: "0"

jobs:
  dist:
    strategy:
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-15-intel, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: "22"
      - uses: mamba-org/setup-micromamba@v2
        if: runner.os == 'Linux'
      - name: Install the toolchain of rust-toolchain.toml
        run: rustup toolchain install
      - run: cargo xtask package dist
        shell: bash
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: target/dist

  release:
    needs: dist
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: built
      # Every platform makes the package `kitbag`, and Linux's copy goes last, so it is the one that is kept.
      - name: Attach all files to a draft
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          mkdir files
          for folder in built/windows* built/macos* built/ubuntu*; do cp "$folder"/* files; done
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --title "Kitbag $GITHUB_REF_NAME" --notes "See CHANGELOG.md." files/*
