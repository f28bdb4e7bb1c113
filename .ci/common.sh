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

# quietly COMMAND ...: shows its output only if it fails.
quietly() { "$@" >"$scratch/output" 2>&1 || { cat "$scratch/output" && return 1; }; }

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

# check_device_code CAPABILITY ...: the installed module has code for just these, and the PTX of 9.0 for later
# GPUs. It loads without the driver. Its hot kernels use no local memory, which is where registers spill, and the
# two that multiply matrices use the tensor cores, except on Volta.
check_device_code() {
  local module capability
  module=$(python -c 'import flashmmd._cuda as module; print(module.__file__)')
  if ldd "$module" | grep libcuda; then return 1; fi
  diff <(printf 'sm_%s.cubin\n' "$@" | sort) <(cuobjdump --list-elf "$module" | grep -o 'sm_.*' | sort -u)
  diff <(echo sm_90.ptx) <(cuobjdump --list-ptx "$module" | grep -o 'sm_.*' | sort -u)
  for capability in "$@"; do
    cuobjdump -sass -arch "sm_$capability" "$module" | awk -v capability="$capability" '
      BEGIN { count = split("gram moments single_terms planes products", hot) }
      /Function/ {
        kernel = ""
        # A mangled name has its length before it.
        for (i in hot) if ($0 ~ "[0-9]" hot[i] "_kernel") { kernel = hot[i]; copies[kernel]++ }
      }
      /HMMA/ { products[kernel]++ }
      /[ \t](LDL|STL)/ { spills[kernel]++ }
      END {
        for (i = 1; i <= count; i++) {
          kernel = hot[i]
          multiplies = capability >= 75 && kernel ~ /planes|products/
          if (copies[kernel] && !spills[kernel] && (products[kernel] > 0) == multiplies) continue
          printf "sm_%d: %s_kernel has %d copies, %d HMMA and %d local accesses\n", capability, kernel,
            copies[kernel], products[kernel], spills[kernel]
          failed = 1
        }
        if (!failed) printf "sm_%d: %d HMMA, no local access\n", capability, products["planes"] + products["products"]
        exit failed
      }'
  done
}

# With FLASHMMD_BROWSER set, the report's browser tests fail rather than skip if they cannot run.
browser() {
  debian_packages chromium
  FLASHMMD_BROWSER=$(command -v chromium)
  export FLASHMMD_BROWSER
}
