name: CI

on:
  push:
    branches: [main]
  pull_request:
  # These two run `cargo xtask test --all`.
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    env:
      ALL: ${{ (github.event_name == 'schedule' || github.event_name == 'workflow_dispatch') && '--all' || '' }}
    container:
      # The shipped policies, the guest's kernel and its source are Debian 12's.
      image: rust:1.95-bookworm
      # The tests mount, load eBPF programs and start containers, with no filter but their
      # own. Daemons that they start need an init to reap them.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        if: env.ALL
        with:
          path: ~/.cache/syscomb/kernel-*
          key: kernel-${{ hashFiles('xtask/src/guest/kernel.*') }}
      - run: rustup component add clippy rustfmt
      # The runner's user owns the checkout, and the container's root runs git in it.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run ${ALL:+"$ALL"}
