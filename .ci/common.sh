# Sourced by .ci/run and .ci/full: a scratch folder, and helpers.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
if [ -z "${FLASHMMD_DATA:-}" ] && [ -d ../shared/data ]; then
  FLASHMMD_DATA=$(cd ../shared/data && pwd)
  export FLASHMMD_DATA
fi

step() { printf '\n== %s (%d s in)\n' "$1" "$SECONDS"; }

fresh_environment() {
  python3 -m venv "$scratch/venv"
  source "$scratch/venv/bin/activate"
}

# install EXTRAS [CMAKE_ARGUMENT ...]
install() {
  local extras=$1
  shift
  CMAKE_ARGS="-DFLASHMMD_WERROR=ON $*" pip install --quiet ".[$extras]"
}

# The test extra leaves these out, as PyTorch's default build is several gigabytes.
torch_packages() { pip install --quiet torch==2.13.0 torchmetrics; }

debian_packages() {
  dpkg -s "$@" >/dev/null 2>&1 || { apt-get update -qq && apt-get install -qq -y "$@" >/dev/null; }
}

# For a machine with no CUDA toolkit, NVIDIA's wheels supply the compiler. They always supply the disassembler.
cuda_tools() {
  local packages=(nvidia-cuda-cuobjdump nvidia-cuda-nvdisasm)
  command -v nvcc >/dev/null || [ -x /usr/local/cuda/bin/nvcc ] ||
    packages+=("cuda-toolkit[nvcc,cudart,crt,nvvm,cccl]==13.0.*")
  pip install --quiet "${packages[@]}"
  PATH="$PATH:$(python -c 'import nvidia.cu13 as cuda; print(cuda.__path__[0])')/bin"
}

# check_device_code CAPABILITY ...: the installed module has tensor-core code for each, uses no local memory
# in its gram kernels, and does not need the driver to load.
check_device_code() {
  local module
  module=$(python -c 'import flashmmd._cuda as module; print(module.__file__)')
  if ldd "$module" | grep libcuda; then return 1; fi
  for capability in "$@"; do
    cuobjdump -sass -arch "sm_$capability" "$module" | awk -v name="sm_$capability" '
      /Function/ { hot = /planes_kernel|gram_kernel/ }
      hot && /HMMA/ { products++ }
      hot && /[ \t](LDL|STL)/ { spills++ }
      END { printf "%s: %d HMMA, %d local accesses\n", name, products, spills; exit !products || spills }'
  done
}

# With FLASHMMD_BROWSER set, the report's browser tests fail rather than skip if they cannot run.
browser() {
  debian_packages chromium
  FLASHMMD_BROWSER=$(command -v chromium)
  export FLASHMMD_BROWSER
}
