# The oldest Python, with exactly the declared minimum of each build requirement, dependency and extra.
check_minimum() (
  unset PYTHONPATH
  source .ci/release.sh
  local oldest=${release_pythons[0]} work=$scratch/minimum
  mkdir "$work"
  python - >"$work/pins" <<'PYTHON'
import pathlib, tomllib

settings = tomllib.loads(pathlib.Path("pyproject.toml").read_text())
project = settings["project"]
extras = project["optional-dependencies"]
for_users = extras.keys() - {"test", "docs", "harness", "lint"}
for group in settings["build-system"]["requires"], project["dependencies"], *map(extras.get, for_users):
    for requirement in group:
        assert ">=" in requirement, f"{requirement} declares no minimum"
        print(requirement.replace(">=", "=="))
PYTHON
  release_tools
  python_for x86_64 "$oldest"
  "$cache/x86_64-$oldest/bin/python" -m venv --without-pip "$work/venv"
  source "$work/venv/bin/activate"
  build_sdist "$work"
  use_compiler x86_64
  CMAKE_ARGS+=" -DFLASHMMD_CUDA=OFF"
  uv pip install --requirements "$work/pins" --build-constraints "$work/pins" "$scratch/source[test]"
  flashmmd config
  # The old libraries call what their newer dependencies have since deprecated.
  pytest -q -W ignore::DeprecationWarning
)
