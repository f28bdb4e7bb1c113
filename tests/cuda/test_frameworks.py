"""Real CuPy, PyTorch and JAX arrays on a real GPU."""

import contextlib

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
    if x.__dlpack_device__()[0] == 1:
        pytest.skip(f"{library} is installed for the CPU only")
    assert fm.mmd_fuse(x, y, **OPTIONS).to_dict() == from_host(X, Y)
    assert fm.mmd_fuse(x[3::2, 1:5], y.T[1:5].T, **OPTIONS).to_dict() == from_host(X[3::2, 1:5], Y[:, 1:5])


class Unsynchronised:
    """Exports an array without making the consumer wait for it."""

    def __init__(self, array):
        self.array, self.shape, self.__dlpack_device__ = array, array.shape, array.__dlpack_device__

    def __dlpack__(self, *, stream, **options):
        return self.array.__dlpack__(stream=-1, **options)


@contextlib.contextmanager
def late_torch():
    torch = pytest.importorskip("torch")
    source = torch.tensor(X, device="cuda")
    x = torch.full_like(source, torch.nan)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(2 * 10**9)
        x.copy_(source)
        assert not stream.query()
        yield x


@contextlib.contextmanager
def late_cupy():
    cupy = pytest.importorskip("cupy")
    code = "for (long long t = clock64(); clock64() - t < 2000000000;) {} copy = source;"
    source, x = cupy.asarray(X), cupy.full(X.shape, np.nan, np.float32)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        cupy.ElementwiseKernel("float32 source", "float32 copy", code)(source, x)
        assert not stream.done
        yield x


@pytest.mark.parametrize("late", [late_torch, late_cupy])
def test_waits_for_a_stalled_side_stream(late):
    """It is x that comes late: once x has been read, freeing memory has synchronised the whole device."""
    y = pytest.importorskip("cupy").asarray(Y)
    expected = fm.mmd_fuse(X, y, **OPTIONS).to_dict()
    with late() as x:
        assert fm.mmd_fuse(x, y, **OPTIONS).to_dict() == expected
    with late() as x, pytest.raises(ValueError, match="x has NaN"):  # so the stall was real
        fm.mmd_fuse(Unsynchronised(x), y, **OPTIONS)


def test_auto_takes_the_gpu_for_large_work_and_agrees_with_the_cpu():
    x, y = np.random.default_rng(1).normal(size=(2, 12_000, 10))
    gpu, cpu = (fm.mmd_fuse(x, y[:11_000], rng=0, device=device) for device in ("auto", "cpu"))
    assert gpu.device == "cuda:0"
    assert np.std(gpu.null_distribution - cpu.null_distribution) < 0.02 * np.std(cpu.null_distribution)
