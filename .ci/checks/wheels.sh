# The repaired wheel, the sdist and a git URL (of the last commit), each installed and run as a user would.
check_wheels() (
  unset PYTHONPATH
  local checkout=$PWD home=$scratch/wheels
  # In one process, as workers would escape the emulator below.
  local tests=(-m pytest -q -n0 -p no:cacheprovider --noconftest "$checkout/tests/test_packaging.py")

  # enter NAME: a fresh environment, in a folder of its own.
  enter() {
    python3 -m venv "$home/$1/venv"
    source "$home/$1/venv/bin/activate"
    cd "$home/$1"
  }

  # shows TEXT COMMAND ...
  shows() {
    local output
    output=$("${@:2}")
    [[ $output == *"$1"* ]] || { printf 'Expected "%s" in:\n%s\n' "$1" "$output" && return 1; }
  }

  # bare COMMAND ...: with nothing on PATH but the environment, and so no compiler.
  bare() { env -i PATH="$VIRTUAL_ENV/bin" "$@"; }

  main_job() {
    bare flashmmd config
    shows "That took" bare flashmmd demo
    pip install --quiet pytest pytest-xdist threadpoolctl
    bare python "${tests[@]}"
  }

  step "wheels: build the sdist, and the wheel from it"
  debian_packages qemu-user
  cuda_tools
  pip install --quiet build auditwheel patchelf
  CMAKE_ARGS=-DFLASHMMD_CUDA=ON python -m build --outdir "$home/built" >"$scratch/build.log" 2>&1 ||
    { cat "$scratch/build.log" && return 1; }
  auditwheel repair --wheel-dir "$home/dist" "$home"/built/*.whl
  cp "$home"/built/*.tar.gz "$home/dist"
  python .github/check_dist.py "$home/dist"
  python -m zipfile --extract "$home"/dist/*.whl "$home/unpacked"
  local module=("$home"/unpacked/flashmmd/_cuda.*.so)
  for capability in 75 80 90 100 120; do shows "sm_$capability.cubin" cuobjdump --list-elf "$module"; done
  shows sm_120.ptx cuobjdump --list-ptx "$module"

  step "wheels: the wheel"
  (
    enter wheel
    PATH=$VIRTUAL_ENV/bin pip install --quiet --only-binary :all: "$home"/dist/*.whl
    bare python -c "import flashmmd._cuda"
    main_job

    if [ "$(uname -m)" = x86_64 ]; then
      step "wheels: a processor without AVX"
      local emulated=("$(command -v qemu-x86_64)" -cpu Nehalem "$VIRTUAL_ENV/bin/python")
      shows "baseline (available: baseline)" bare "${emulated[@]}" -m flashmmd config
      bare "${emulated[@]}" "${tests[@]}"
    fi

    step "wheels: beside PyTorch and scikit-learn"
    torch_packages
    pip install --quiet scikit-learn
    python "${tests[@]}" -m slow
  )

  # CMake is kept out of every folder that holds an nvcc.
  local hidden=(/usr/local/cuda/bin /opt/cuda/bin $(type -ap nvcc | xargs -r dirname))
  unset CUDACXX CUDA_HOME CUDA_PATH
  export CMAKE_ARGS="-DCMAKE_IGNORE_PATH=$(IFS=';' && echo "${hidden[*]}")"

  # from_source NAME REQUIREMENT
  from_source() (
    step "wheels: $1, without nvcc"
    enter "$1"
    pip install --verbose --no-cache-dir "$2" >install.log 2>&1 || { cat install.log && return 1; }
    grep "Building without CUDA: nvcc was not found" install.log
    shows "this build has no CUDA module" bare flashmmd config
    main_job
  )
  from_source sdist "$home"/dist/*.tar.gz
  from_source git "git+file://$checkout@$(git rev-parse HEAD)"
)
