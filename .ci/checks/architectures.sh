# The code for every GPU architecture, from CUDA 12 and from CUDA 13, with warnings as errors.
check_architectures() (
  unset PYTHONPATH
  source .ci/release.sh
  local version work=$scratch/architectures
  version=$(python -c 'import sysconfig; print(sysconfig.get_python_version())')
  release_tools
  build_sdist "$work"
  python -m venv --without-pip "$work/venv"
  source "$work/venv/bin/activate"

  # with_cuda VERSION CAPABILITY ...
  with_cuda() (
    use_cuda "$1"
    build_wheel x86_64 "$version" "$work/$1"
    uv pip install --reinstall-package flashmmd "$work/$1"/*.whl pytest pytest-xdist hypothesis
    echo "CUDA $1"
    check_device_code "${@:2}"
    pytest -q -n0 tests/cuda/test_without_gpu.py
  )
  with_cuda "$release_cuda" "${release_capabilities[@]}"
  with_cuda 13.2 75 80 90 100 110 120
)
