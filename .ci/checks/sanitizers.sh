# The native code under AddressSanitizer and UndefinedBehaviorSanitizer. The fuzz check shares the build.

# sanitized_build TARGET ...: besides the modules. What an earlier check has built is kept.
sanitized_build() {
  local build=$scratch/sanitized
  pip install --quiet cmake ninja pybind11 numpy scipy tqdm pytest pytest-xdist hypothesis threadpoolctl \
    pandas pyarrow charset-normalizer puremagic python-calamine safetensors pillow anndata openpyxl
  cmake -S . -B "$build" -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=g++ -DFLASHMMD_SANITIZE=ON \
    -DFLASHMMD_CUDA=OFF -DFLASHMMD_WERROR=ON -DPython_EXECUTABLE="$(command -v python)" \
    -Dpybind11_DIR="$(python -m pybind11 --cmakedir)"
  cmake --build "$build" -j "$(nproc)" --target _cpu _dlpack_probe "$@" -- --quiet
  lay_out_package "$build/site" "$build"/*.so
}

# Python is not instrumented, so the sanitizer, and the C++ library whose exceptions it hooks, load first.
# Fresh memory is filled with a pattern, and an absurd request for it fails at once.
sanitized_python() {
  LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0:max_malloc_fill_size=1048576:allocator_may_return_null=1:max_allocation_size_mb=512:malloc_context_size=5:handle_abort=1 \
    UBSAN_OPTIONS=print_stacktrace=1 OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=passive \
    PYTHONPATH="$scratch/sanitized/site:$PWD/tests" python "$@"
}

check_sanitizers() {
  sanitized_build test_library
  "$scratch/sanitized/test_library" # with leak detection, as there is no Python
  sanitized_python -m pytest -q -p no:cacheprovider --capture=sys -m "not slow and not process" \
    tests/engine tests/native tests/fuzz tests/kernels tests/units/test_labels.py \
    tests/methods/test_{agg_inc,distance,pitfalls}.py
}
