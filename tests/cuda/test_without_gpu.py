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
    count, why = gpu.availability()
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
