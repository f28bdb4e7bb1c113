"""With the CUDA module or without, a machine that has no GPU just uses the CPU."""

import sys

import numpy as np
import pytest

import flashmmd as fm
from flashmmd._base import gpu
from flashmmd._engine import plan

X, Y = np.random.default_rng(0).normal(size=(2, 20, 2))


@pytest.fixture(params=["no device", "no module"])
def reason(request, monkeypatch):
    if request.param == "no module":
        monkeypatch.setitem(sys.modules, "flashmmd._cuda", None)
    count, why, _ = gpu.availability()
    if count:
        pytest.skip("there is a GPU")
    return why


def test_cuda_raises_and_says_why(reason):
    with pytest.raises(RuntimeError, match="cuda:0 is not usable") as raised:
        fm.mmd_fuse(X, Y, device="cuda")
    assert reason in str(raised.value)
    assert len(reason) > 10


def test_auto_is_silent(reason, monkeypatch):
    monkeypatch.setattr(plan, "_LEAST_SECONDS_FOR_GPU", 0)
    assert fm.mmd_fuse(X, Y).device == "cpu"


def test_config_says_why(reason, capsys):
    fm.show_config()
    assert f"CUDA: not usable: {reason}" in capsys.readouterr().out


def test_count_is_for_the_cpu():
    with pytest.raises(ValueError, match="CPU only"):
        fm.mmd_fuse(X, Y, device="cuda", engine="count")


class OnAGpu:
    """Like a CuPy array, it reaches the host only when it is asked to."""

    def __init__(self, rows, kind=2):
        self.get, self.shape, self.__dlpack_device__ = rows.copy, rows.shape, lambda: (kind, 0)

    def __array__(self, *arguments, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")


@pytest.mark.parametrize("kind", [2, 10], ids=["CUDA", "ROCm"])
@pytest.mark.parametrize("function", [fm.mmd_fuse, fm.compare, fm.kid])
def test_the_arrays_own_library_makes_the_copy(reason, function, kind):
    copied = function(OnAGpu(X, kind), OnAGpu(Y, kind), rng=0)
    assert copied.to_dict() == function(X, Y, rng=0).to_dict()


def test_a_tensor_keeps_its_lazy_sign():
    torch = pytest.importorskip("torch")
    negated = torch.complex(torch.tensor(X), torch.tensor(X)).conj().imag
    assert negated.is_neg()
    assert fm.mmd2(negated, Y, fm.Linear()) == fm.mmd2(-X, Y, fm.Linear())
