"""Real CuPy, PyTorch and JAX arrays on a real GPU."""

import numpy as np
import pytest

import flashmmd as fm

pytestmark = [pytest.mark.cuda, pytest.mark.hardware, pytest.mark.filterwarnings("default")]

X, Y = np.random.default_rng(0).normal(size=(2, 300, 8)).astype(np.float32)
OPTIONS = {"n_resamples": 199, "rng": 0}


def from_host(x, y):
    return fm.mmd_fuse(x, y, device="cuda", **OPTIONS).to_dict()


@pytest.mark.parametrize("library", ["cupy", "torch", "jax.numpy"])
def test_arrays_and_their_views(library):
    module = pytest.importorskip(library)
    x, y = (module.asarray(a, **({"device": "cuda"} if library == "torch" else {})) for a in (X, Y))
    assert fm.mmd_fuse(x, y, **OPTIONS).to_dict() == from_host(X, Y)
    assert fm.mmd_fuse(x[3::2, 1:5], y.T[1:5].T, **OPTIONS).to_dict() == from_host(X[3::2, 1:5], Y[:, 1:5])


def test_waits_for_a_stalled_torch_stream():
    torch = pytest.importorskip("torch")
    expected, source = from_host(X, Y), torch.tensor(Y, device="cuda")
    x, y = torch.tensor(X, device="cuda", requires_grad=True), torch.full_like(source, torch.nan)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(2 * 10**9)
        y.copy_(source)
        assert fm.mmd_fuse(x, y, **OPTIONS).to_dict() == expected


def test_waits_for_a_stalled_cupy_stream():
    cupy = pytest.importorskip("cupy")
    late_copy = cupy.ElementwiseKernel(
        "float32 source",
        "float32 copy",
        "for (long long t = clock64(); clock64() - t < 2000000000;) {} copy = source;",
    )
    expected, x, source = from_host(X, Y), cupy.asarray(X), cupy.asarray(Y)
    y = cupy.full_like(source, np.nan)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        late_copy(source, y)
        assert fm.mmd_fuse(x, y, **OPTIONS).to_dict() == expected


def test_auto_takes_the_gpu_for_large_work_and_agrees_with_the_cpu():
    x, y = np.random.default_rng(1).normal(size=(2, 9000, 10))
    gpu, cpu = (fm.mmd_fuse(x, y[:8000], rng=0, device=device) for device in ("auto", "cpu"))
    assert gpu.device == "cuda:0"
    assert np.std(gpu.null_distribution - cpu.null_distribution) < 0.02 * np.std(cpu.null_distribution)
