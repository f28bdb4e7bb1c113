# The C++ library: built without Python, installed, moved, and used by the example and by tests/native.
check_cmake() {
  local work=$scratch/cmake project
  pip install --quiet cmake ninja
  cmake -S . -B "$work/library" -G Ninja --log-level=WARNING -DFLASHMMD_PYTHON=OFF -DFLASHMMD_WERROR=ON
  cmake --build "$work/library" -j "$(nproc)" -- --quiet
  cmake --install "$work/library" --prefix "$work/installed"
  rm -r "$work/library"
  mv "$work/installed" "$work/moved"
  for project in examples/cpp tests/native; do
    cmake -S "$project" -B "$work/$project" -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$work/moved"
    cmake --build "$work/$project" -- --quiet
  done
  "$work/examples/cpp/two_samples" | tee "$work/output"
  grep -qxF 'MMD^2 = 0.186117482525, p = 0.196429' "$work/output" # 11 of 56 labellings
  "$work/tests/native/test_library"
}
