# The aarch64 build, cross-compiled and tested by an arm64 Python under qemu-user.

# arm64_root FOLDER: unpacks Debian's arm64 Python there, and installs nothing on this machine.
arm64_root() {
  local root=$1 package
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
    -o Dir::State::lists="$root/apt/lists" -o Dir::State::status="$root/apt/status" -o Dir::Cache="$root/apt")
  mkdir -p "$root"/apt/{lists,archives}/partial
  touch "$root/apt/status"
  "${apt[@]}" update
  "${apt[@]}" install -y --download-only --no-install-recommends python3 libpython3-dev libstdc++6 libgomp1 >/dev/null
  for package in "$root"/apt/archives/*.deb; do dpkg -x "$package" "$root"; done
  # From a merged /usr, which the packages of later releases expect.
  [ -e "$root/lib" ] || ln -s usr/lib "$root/lib"
}

check_neon() {
  local root=$scratch/arm64 site=$scratch/arm64/site version
  debian_packages g++-aarch64-linux-gnu qemu-user
  arm64_root "$root"
  version=$(readlink "$root/usr/bin/python3")
  version=${version#python}
  pip install --quiet cmake ninja pybind11
  pip install --quiet --target "$site" --python-version "$version" --only-binary :all: \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 numpy scipy tqdm \
    pytest pytest-xdist hypothesis

  printf '#!/bin/sh\nexec qemu-aarch64 -cpu cortex-a72 -L "%s" "%s/usr/bin/python3" "$@"\n' "$root" "$root" >"$root/python"
  chmod +x "$root/python"
  # Debian's pyconfig.h includes the real one by its path below usr/include.
  cmake -S . -B "$root/build" -G Ninja --log-level=WARNING -DFLASHMMD_WERROR=ON -DFLASHMMD_CUDA=OFF \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
    -DCMAKE_CXX_FLAGS="-idirafter $root/usr/include" -DPython_EXECUTABLE="$root/python" \
    -DPython_INCLUDE_DIR="$root/usr/include/python$version" -Dpybind11_DIR="$(python -m pybind11 --cmakedir)"
  cmake --build "$root/build" -j "$(nproc)" -- --quiet
  lay_out_package "$site" "$root"/build/_cpu*.so

  local python=(env PYTHONPATH="$site" OPENBLAS_NUM_THREADS=1 "$root/python")
  "${python[@]}" -c 'from flashmmd._base.machine import instruction_set; assert instruction_set() == "neon"'
  # Between them these reach every entry of Routines. Emulation is too slow for the rest.
  "${python[@]}" -m pytest -q -n0 -p no:cacheprovider -m "not slow and not process" \
    -k "(neon and not 7300) or test_labels_are or (baseline and test_every_kernel)" \
    tests/native tests/engine/test_{oracle,counts,count_shortcuts,kernel_sums,score_sums,cdf_gaps,sweep,table}.py \
    tests/engine/test_{feature_sums,thinning}.py
}
