name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  CARGO_INCREMENTAL: "0"

jobs:
  ci:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: "22"
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install the toolchain of rust-toolchain.toml
        run: rustup toolchain install

      # The real agents run in a network namespace, which Ubuntu lets only confined programs make.
      - name: Allow user namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

      - name: Install the tests' programs, and run cargo xtask ci
        if: runner.os == 'Linux'
        env:
          CHROMIUM: google-chrome
        run: .ci/run

      # With CI=true a suite that lacks its program fails the run, and not every program exists here.
      # The summary lists such suites as not run. On Linux all of them must run.
      - name: Run cargo xtask ci
        if: runner.os != 'Linux'
        shell: bash
        run: CI=false cargo xtask ci

  package:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # `cargo install --git` cannot fetch from a shallow clone.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
      - name: Install the toolchain of rust-toolchain.toml
        run: rustup toolchain install
      - run: cargo xtask package
