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

debian_packages() {
  dpkg -s "$@" >/dev/null 2>&1 || { apt-get update -qq && apt-get install -qq -y "$@" >/dev/null; }
}
