# Builds and tests the sdist and every wheel. Only a pushed tag publishes them.
# It has never run. .ci/wheels makes the Linux wheels without it, so keep the two in step.
name: wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths: [pyproject.toml, CMakeLists.txt, "csrc/**", ".github/**"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: pipx run build --sdist
      - run: python3 .github/check_dist.py dist
      - name: The tag names the version
        if: github.ref_type == 'tag'
        run: test -f "dist/flashmmd-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: actions/upload-artifact@v5
        with:
          name: sdist
          path: dist/*.tar.gz

  wheels:
    needs: sdist
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - if: runner.os == 'Linux' && runner.arch == 'X64'
        run: >-
          $CONDA/bin/conda create -y -p build/cuda --override-channels -c conda-forge
          cuda-version=12.9 cuda-nvcc-impl cuda-nvcc-tools cuda-cudart-static
      - run: pip install "cibuildwheel==4.4.*"
      - run: cibuildwheel --output-dir dist
      - run: python .github/check_dist.py dist
      - uses: actions/upload-artifact@v5
        with:
          name: wheels-${{ matrix.os }}
          path: dist/*.whl

  publish:
    if: github.event_name == 'push' && github.ref_type == 'tag'
    needs: [sdist, wheels]
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          path: dist
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1
