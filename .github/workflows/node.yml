name: Real node

on:
  schedule:
    - cron: "17 3 * * 1"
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
