name: Long runs

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  node:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # The guest is made of Debian's packages.
    container:
      image: rust:1.95-bookworm
      options: --device /dev/kvm
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: cargo test --locked --test node -- --ignored --nocapture

  seeds:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env:
      # Seed 489 and claim seed 1260 meet known limits: see tests/README.md and reclaim/README.md.
      AUTOFISSION_TEST_SEEDS: 0..480
      AUTOFISSION_TEST_BUSY_SEEDS: 0..200
      AUTOFISSION_TEST_CLAIM_SEEDS: 0..1250
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
