name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call: # by release.yml

permissions:
  contents: read

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        target: [test, demo]
    env:
      CLUSTER_PROVIDER: kind
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the tests install past releases from the history
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12" # as in the image; make gets the oldest and the newest with micromamba
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: helm/kind-action@v1
        with:
          install_only: true
          version: v0.30.0 # Kubernetes 1.34, as on the native provider
      - run: make ${{ matrix.target }}
