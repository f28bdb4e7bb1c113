"""What a release pickled opens whole, and today's pickles name only paths that will last."""

import io
import lzma
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent
WRITER = runpy.run_path(str(FOLDER / "write_pickles.py"))
with lzma.open(FOLDER / "version_1.pickle.xz") as file:
    VERSION_1 = pickle.load(file)  # Commit 0f94416 wrote this file.

# Estimators from another release of scikit-learn warn when they are opened.
pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")


def opened(name):
    pytest.importorskip("numpy", minversion="2")  # NumPy 1 cannot open the arrays that NumPy 2 pickled.
    if name == "detector of tables":
        pytest.importorskip("pandas", minversion="3")  # The same holds for the data frames of pandas 3.
    if name.startswith("torch"):
        pytest.importorskip("torch")
    return pickle.loads(VERSION_1[name][0])


def assert_holds(found, stored):
    """Later releases may add attributes, but every stored one keeps its value."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(found[key], value)
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_holds(*pair)
    else:
        assert found == (pytest.approx(stored, rel=1e-4, abs=1e-7) if isinstance(stored, float) else stored)


@pytest.mark.parametrize("name", VERSION_1)
def test_version_1_opens_whole(name):
    thing = opened(name)
    assert str(thing)
    if hasattr(thing, "to_html"):
        assert "The samples differ" in thing.to_html()
    assert_holds(WRITER["behaviour"](name, thing), VERSION_1[name][1])


def test_version_1_learns_what_was_permuted():
    permuted = [opened(name).permuted for name in ("mmd_fuse", "fuse groups", "ctt", "spectral")]
    assert permuted == ["rows", "groups", "batches", None]


def test_version_1_opens_before_anything_is_imported(tmp_path):
    pytest.importorskip("numpy", minversion="2")
    (tmp_path / "ctt").write_bytes(VERSION_1["ctt"][0])
    code = "import pickle; print(pickle.load(open('ctt', 'rb')).pvalue)"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    assert float(printed) == VERSION_1["ctt"][1]["pvalue"]


def test_new_pickles_name_only_public_paths():
    pytest.importorskip("torch")
    modules = set()

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    Reader(io.BytesIO(pickle.dumps(WRITER["things"]()))).load()
    ours = {module for module in modules if module.startswith("flashmmd")}
    assert ours == {"flashmmd", "flashmmd.stored", "flashmmd.integrations.sklearn"}
