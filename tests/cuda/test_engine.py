"""What the tests shared with the CPU do not reach. These run on a GPU, and in the harness."""

import numpy as np
import pytest

import cases
import flashmmd as fm
import oracle
from flashmmd import _cpu
from flashmmd._base import gpu as gpu_module
from flashmmd._engine.cuda import backend as cuda_backend
from flashmmd._engine.frame import Frame
from flashmmd._engine.points import Points
from flashmmd._units.labellings import RandomLabellings, pack

pytestmark = pytest.mark.cuda


def uploaded(rows, is_float32=True):
    runner, points = (
        gpu_module.open_runner(0),
        Points.of(rows.astype(float), Frame(np.zeros(1), 1.0, is_float32, 1.0)),
    )
    return runner, Points(runner.upload(points.panels), points.rows, points.frame)


@pytest.fixture
def rounded(monkeypatch):
    used, original = [], cuda_backend.rounded_sums

    def spy(kernels, *arguments):
        used.extend(kernels)
        return original(kernels, *arguments)

    monkeypatch.setattr(cuda_backend, "rounded_sums", spy)
    return used


@pytest.mark.parametrize(("rows", "marked"), [(5, 2), (4096, 2048), (9001, 700)])
@pytest.mark.parametrize(("start", "stop"), [(0, 70), (256, 259)])
def test_same_labellings_as_the_cpu(rows, marked, start, stop):
    gpu, cpu = gpu_module.open_runner(0), _cpu.Runner("baseline", 1, None)
    seats = np.random.default_rng(0).permutation(2 * marked).astype(np.uint32)
    permutations = RandomLabellings(np.arange(rows) < marked, stop, 2**63 + 5)
    for labellings in (permutations, RandomLabellings(seats % 2 == 0, stop, 9, seats)):
        found = gpu.download(labellings.words(gpu, start, stop))
        np.testing.assert_array_equal(found, labellings.words(cpu, start, stop))


@pytest.mark.parametrize("rows", [2, 63, 64, 65, 127, 128, 129, 193, 300])
@pytest.mark.parametrize("labellings", [1, 64, 577])
def test_tensor_core_sums_are_exact_integers(rows, labellings):
    """Whole distances, and a gain that spans both limbs, make every rounded value known."""
    rng = np.random.default_rng(rows)
    z = rng.integers(2000, size=(rows, 1))
    marks = rng.random((labellings, rows)) < np.linspace(1, 0, labellings)[:, None]
    runner, points = uploaded(z)
    specs = points.specs([fm.Energy()] * 2)
    both, either = runner.plane_sums(
        points.panels, rows, specs, [(-1000, 4001, 0), (-1000, 4001, 1)], runner.upload(pack(marks))
    )
    q, a = np.triu((1000 - np.abs(z - z.T)) * 4001.0, 1), np.vstack([marks, np.ones(rows)])
    np.testing.assert_array_equal(2048 * both[0] + both[1], ((a @ q) * a).sum(axis=1)[:-1])
    np.testing.assert_array_equal(2048 * either[0] + either[1], a @ (q.sum(axis=0) + q.sum(axis=1)))


def test_tensor_core_sums_at_their_largest():
    runner, points = uploaded(np.zeros((256, 1)))
    labels = runner.upload(pack(np.arange(256) >= np.array([[0], [1]])))
    both, _ = runner.plane_sums(
        points.panels, 256, points.specs([fm.Gaussian(1)]), [(0.5, 2.0**23, 0)], labels
    )
    assert both.tolist() == [[2048 * 256 * 255 // 2, 2048 * 255 * 254 // 2]]


@pytest.mark.parametrize("name", ["normal d=10", "duplicates", "cauchy"])
def test_rounding_keeps_the_promise(name, rounded):
    z = cases.SYNTHETIC[name](np.random.default_rng(0), 256)
    z[:100] += 1
    fast = fm.mmd_fuse(z[:100], z[100:], n_bandwidths=2, n_resamples=63, rng=0, device="cuda")
    assert rounded
    for kernel in fast.kernels:
        found, exact = (
            fm.mmd_test(z[:100], z[100:], kernel, n_resamples=63, rng=0, **options)
            for options in ({"device": "cuda"}, {"device": "cpu", "engine": "gram"})
        )
        allowed = oracle.null_deviation(oracle.gram(z, kernel), 100) * (0.03 if name == "cauchy" else 0.01)
        assert np.sqrt(np.mean((found.null_distribution - exact.null_distribution) ** 2)) <= allowed
        assert abs(found.statistic - exact.statistic) <= 3 * allowed + 1e-3 * abs(exact.statistic)


@pytest.mark.parametrize(
    ("dtype", "engine", "kernel", "count"),
    [
        ("f4", "gram", fm.Gaussian(1), 1),
        ("f8", "auto", fm.Gaussian(1), 1),
        ("f8", "gram", fm.Gaussian(1), 0),
        ("f4", "auto", fm.Gaussian(1e4), 0),
        ("f4", "auto", fm.Linear(), 0),
    ],
)
def test_which_path_runs(dtype, engine, kernel, count, rounded):
    x, y = np.random.default_rng(1).normal(size=(2, 50, 3)).astype(dtype)
    gpu, cpu = (
        fm.mmd_test(x, y, kernel, n_resamples=63, rng=0, engine=e, device=d)
        for e, d in ((engine, "cuda"), ("gram", "cpu"))
    )
    assert (gpu.device, gpu.engine, len(rounded), gpu.pvalue) == ("cuda:0", "gram", count, cpu.pvalue)


@pytest.mark.parametrize(("rows", "step"), [(24, 1), (8, 0.1)])
def test_ties_between_sums_of_different_distances(rows, step):
    x, y = np.random.default_rng(0).integers(4, size=(2, rows))
    y[0] = 1000
    gpu, cpu = (
        fm.mmd_test(x * step, y * step, fm.Energy(), n_resamples=499, rng=0, engine=engine, device=device)
        for engine, device in (("auto", "cuda"), ("gram", "cpu"))
    )
    ties = np.abs(np.diff(np.sort(cpu.null_distribution))) < 1e-9
    assert ties.sum() > 100
    assert np.diff(np.sort(gpu.null_distribution))[ties].max() < 1e-9
    assert gpu.pvalue == cpu.pvalue


def test_more_kernels_than_one_pass_takes():
    x, y = np.random.default_rng(2).normal(size=(2, 20, 2))
    options = {"kernels": "imq", "bandwidths": np.linspace(0.5, 3, 35), "rng": 0}
    for engine, resamples in (("auto", 39), ("gram", 1100)):
        gpu = fm.mmd_fuse(x, y, n_resamples=resamples, device="cuda", engine=engine, **options)
        cpu = fm.mmd_fuse(x, y, n_resamples=resamples, device="cpu", engine="gram", **options)
        assert gpu.null_distribution == pytest.approx(cpu.null_distribution, abs=1e-4)


def test_more_strips_than_blocks():
    x, y = np.random.default_rng(3).normal(size=(2, 1100, 2))
    kernels = [fm.Laplace(1), fm.Polynomial()]
    assert fm.mmd2(x, y, kernels, device="cuda") == pytest.approx(
        fm.mmd2(x, y, kernels, device="cpu"), abs=1e-13
    )


def test_interrupt_between_launches(monkeypatch):
    from flashmmd._base.progress import Progress

    def interrupt(self, share):
        if share:
            raise KeyboardInterrupt

    x = np.random.default_rng(4).normal(size=(40, 2))
    with monkeypatch.context() as patch:
        patch.setattr(Progress, "report", interrupt)
        with pytest.raises(KeyboardInterrupt):
            fm.mmd_test(x, x + 9, n_resamples=39, device="cuda")
    assert fm.mmd_test(x, x + 9, n_resamples=39, device="cuda").reject


def test_device_that_does_not_exist():
    with pytest.raises(RuntimeError, match=r"cuda:99 is not usable: there .* only"):
        fm.mmd2([0, 1], [1, 2], fm.Gaussian(1), device="cuda:99")


def test_allocation_that_cannot_fit():
    with pytest.raises(RuntimeError, match=r"cuda:0 is out of memory: .* MB more are needed"):
        gpu_module.native().DeviceArray(gpu_module.open_runner(0), (2**42,), np.dtype("f4"))
    assert fm.mmd2([0, 1], [0, 1], fm.Gaussian(1), device="cuda") == pytest.approx(-0.393469340287)
