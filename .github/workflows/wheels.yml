name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, macos-15-intel, windows-latest]
    steps:
      - uses: actions/checkout@v5
      # MSVC lacks the vector types and builtins that the kernels use, and GCC for
      # Windows cannot be trusted with AVX. This Clang targets MinGW-w64 and the UCRT.
      - if: runner.os == 'Windows'
        id: msys2
        uses: msys2/setup-msys2@v2
        with:
          msystem: CLANG64
          install: mingw-w64-clang-x86_64-clang
      - if: runner.os == 'Windows'
        shell: bash
        env:
          MSYS2: ${{ steps.msys2.outputs.msys2-location }}
        run: |
          printf '%s\\clang64\\bin\n' "$MSYS2" >> "$GITHUB_PATH"
          echo CC=clang >> "$GITHUB_ENV"
      - run: pipx run --spec "cibuildwheel==4.*" cibuildwheel
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: wheelhouse/*.whl

  sdist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz
