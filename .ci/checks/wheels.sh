# One wheel for each processor, the sdist and a git URL. `.ci/wheels` alone does the same for every Python.
check_wheels() (
  unset PYTHONPATH
  local version
  version=$(python -c 'import sysconfig; print(sysconfig.get_python_version())')
  .ci/wheels {x86_64,aarch64}-"$version" sdist git

  step "wheels: beside PyTorch and scikit-learn"
  python -m venv "$scratch/neighbours"
  source "$scratch/neighbours/bin/activate"
  torch_packages
  pip install --quiet scikit-learn tqdm pytest pytest-xdist hypothesis
  pip install --quiet --no-index --find-links dist --only-binary :all: flashmmd
  pytest -q -n0 -m slow tests/test_packaging.py
)
