# How release wheels are built, with programs from conda-forge. It needs micromamba, on x86-64 Linux.
# The programs and the compiler's cache stay in this folder between runs. Delete it to update them.
cache=${FLASHMMD_CACHE:-$HOME/.cache/flashmmd}
tools=$cache/tools
release_pythons=(3.10 3.11 3.12 3.13 3.14 3.15)
# A build with CUDA 13 would need a newer driver, and drop Volta.
release_cuda=12.9
release_capabilities=(70 75 80 90 100 120)

# conda_forge FOLDER ARGUMENT ...: makes an environment there, unless one was made from the same arguments.
conda_forge() {
  [ "$(cat "$1/made-from" 2>/dev/null)" != "$*" ] || return 0
  rm -rf "$1"
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$@"
  echo "$*" >"$1/made-from"
}

uv() { "$tools/bin/uv" --quiet "$@"; }

# GCC 14 and glibc 2.28, as in the manylinux_2_28 images, for both processors.
release_tools() {
  conda_forge "$tools" gxx_impl_linux-{64,aarch64}=14 sysroot_linux-{64,aarch64}=2.28 ccache cmake ninja patchelf uv
  # This GCC would write its own folder into every module's search path.
  sed -i "s|-rpath $tools/[^ }]*||g" "$tools"/lib/gcc/*/*/specs
}

# python_for PROCESSOR VERSION: fetches that CPython into $cache/PROCESSOR-VERSION.
python_for() { conda_forge "$cache/$1-$2" --platform "linux-${1#x86_}" "python=$2" libstdcxx; }

# use_compiler PROCESSOR: later builds use that GCC, through the cache.
use_compiler() {
  export PATH=$tools/bin:$PATH CXX=$tools/bin/$1-conda-linux-gnu-g++ SKBUILD_BUILD_DIR=build
  export CMAKE_{CXX,CUDA}_COMPILER_LAUNCHER=ccache CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$scratch
  # The oldest systems' libstdc++ is too old for this GCC, so each module holds a private copy.
  export LDFLAGS="-static-libstdc++ -Wl,--exclude-libs,ALL"
  export CMAKE_ARGS="-DFLASHMMD_WERROR=ON -DCMAKE_REQUIRE_FIND_PACKAGE_OpenMP=ON"
}

# use_cuda VERSION: later builds use that toolkit.
use_cuda() {
  export CUDA_HOME=$cache/cuda-$1
  conda_forge "$CUDA_HOME" "cuda-version=$1" cuda-{nvcc-impl,nvcc-tools,cudart-static,cuobjdump,nvdisasm}
  export CUDACXX=$CUDA_HOME/bin/nvcc PATH=$CUDA_HOME/bin:$PATH
}

# build_sdist FOLDER: writes the sdist there, and unpacks it into $scratch/source.
build_sdist() {
  uv build --sdist --no-create-gitignore --out-dir "$1"
  rm -rf "$scratch/source"
  mkdir "$scratch/source"
  tar -xf "$1"/flashmmd-*.tar.gz --strip-components 1 -C "$scratch/source"
}

# build_wheel PROCESSOR VERSION FOLDER: writes a manylinux_2_28 wheel there. Only x86_64 gets the CUDA module.
build_wheel() (
  local processor=$1 version=$2 folder=$3 python=$cache/x86_64-$2/bin/python
  python_for x86_64 "$version"
  python_for "$processor" "$version"
  # An isolated build would find pybind11 at a new path each time, and miss the cache.
  uv pip install --python "$python" scikit-build-core pybind11 auditwheel wheel

  use_compiler "$processor"
  if [ "$processor" = x86_64 ]; then
    CMAKE_ARGS+=" -DFLASHMMD_CUDA=ON"
  else
    # The native Python runs the build, with the headers and file names of the other.
    CMAKE_ARGS+=" -DFLASHMMD_CUDA=OFF -DPython_INCLUDE_DIR=$cache/$processor-$version/include/python$version"
    CMAKE_ARGS+=" -DPYTHON_MODULE_EXTENSION=.cpython-${version/./}-$processor-linux-gnu.so"
    export _PYTHON_HOST_PLATFORM=linux-$processor
  fi

  cd "$scratch/source"
  rm -rf build
  quietly "$tools/bin/uv" build --wheel --no-build-isolation --python "$python" --out-dir build/wheel
  quietly "$python" -m auditwheel repair --wheel-dir "$folder" build/wheel/*.whl \
    --ldpaths "$(dirname "$(realpath "$("$CXX" -print-file-name=libgomp.so)")")"
  # auditwheel cannot be asked for another processor's tag. It names the oldest glibc that would do.
  local wheel=("$folder"/*.whl)
  [[ $wheel =~ manylinux_2_(1[0-9]|2[0-8])_ ]] || { echo "$wheel needs more than manylinux_2_28." >&2 && return 1; }
  quietly "$python" -m wheel tags --remove --platform-tag "manylinux_2_28_$processor" "$wheel"
)
