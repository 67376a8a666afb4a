name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - {script: run, python: "3.11", compiler: gcc}
          - {script: run, python: "3.x", compiler: clang}
          - {script: sanitize, python: "3.11", compiler: gcc}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/${{ matrix.script }}
        env:
          CC: ${{ matrix.compiler }}
