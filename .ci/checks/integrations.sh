# The adapters and their examples, against the current hosts. Their pins clash, so each has an environment.
check_integrations() {
  local wheels=$scratch/integrations
  CMAKE_ARGS="-DFLASHMMD_WERROR=ON -DFLASHMMD_CUDA=OFF" pip wheel --quiet --no-deps --wheel-dir "$wheels" .

  # against HOST REQUIREMENT ...
  against() {
    local host=$1 python=$scratch/$1/bin/python
    shift
    python -m venv --without-pip "$scratch/$host"
    pip --python "$python" install --quiet --no-compile "$wheels"/*.whl pytest pytest-xdist hypothesis "$@"
    # With FLASHMMD_HOST set, that host's tests fail rather than skip if they cannot run.
    FLASHMMD_HOST=$host "$python" -m pytest -q -n0 "tests/integrations/test_$host.py"
    rm -rf "${scratch:?}/$host"
  }

  against hyppo hyppo
  against evidently evidently "pandas<3.1" # Evidently 0.7.23 cannot be imported with pandas 3.1
  against alibi_detect torch==2.13.0 alibi-detect
}
