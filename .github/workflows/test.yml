name: test

on: [push, pull_request]

jobs:
  linux:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - run: rustup update stable
      - uses: actions/setup-python@v7
        with:
          # The last is the default.
          python-version: |
            3.10
            3.13
      - run: .ci/run

  # Metal and DX12. A runner with no adapter shows the GPU tests as skipped.
  other:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - run: rustup update stable
      - run: cargo test --locked --workspace
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install "./python[test]"
      - run: pytest python

  # The container fixes the version of AMD's shader compiler, on which the spills depend.
  cross:
    strategy:
      fail-fast: false
      matrix:
        stage: [amd, arm, apple, windows, oldest]
    runs-on: ubuntu-latest
    container: rust:1.100-bookworm
    steps:
      - uses: actions/checkout@v7
      - run: .ci/cross ${{ matrix.stage }}
