name: weekly

on:
  workflow_dispatch:
  schedule:
    # Nothing is locked, so each run installs the newest openai release. This one finds what a quiet week brought.
    - cron: "17 5 * * 1"

permissions:
  contents: read

jobs:
  weekly:
    runs-on: ubuntu-latest
    timeout-minutes: 75
    # The server tests take Prometheus and Alertmanager from this release of Debian.
    container: python:3.11-bookworm
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: make --keep-going check outer
