"""Shares of the strips as jobs, against one GPU that does them all."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import flashmmd as fm
from flashmmd._base import gpu
from flashmmd._engine import costs, plan
from flashmmd._engine.cluster import gpu_jobs, tiles
from flashmmd._engine.cluster.setting import Setting

pytestmark = pytest.mark.cuda

Z = np.random.default_rng(0).normal(size=(200, 3)).round(1)
X, Y = Z[:100], np.vstack([Z[100:190], Z[:10]])  # some distances are 0


@pytest.fixture(params=[4, 9], ids=["uneven shares", "some empty"])
def pool(request, monkeypatch):
    monkeypatch.setattr(tiles, "job_count", lambda *_: request.param)
    with ThreadPoolExecutor(2) as executor:
        yield executor


@pytest.mark.parametrize(
    ("test", "options"),
    [
        (fm.mmd_test, {}),
        (fm.mmd_test, {"groups": (np.arange(100) // 3, 50 + np.arange(100) // 2)}),
        (fm.mmd_agg, {"kernels": [fm.Laplace(2)], "resampling": "wild"}),
    ],
)
def test_tensor_cores(pool, test, options):
    found, alone = (
        test(X, Y, n_resamples=19, rng=0, device="cuda", executor=e, **options) for e in (pool, None)
    )
    assert (found.device, found.pvalue) == ("cuda", alone.pvalue)
    np.testing.assert_allclose(found.null_distribution, alone.null_distribution, rtol=0, atol=1e-12)


@pytest.mark.parametrize("rows", [100, 3], ids=["batches", "small beside large"])
def test_table(pool, monkeypatch, rows):
    monkeypatch.setattr(plan, "MOST_ROWS_AS_PUBLISHED", 0)
    monkeypatch.setattr(costs, "pair_seconds", lambda *_: (1.0, 1.0))
    x, y = np.random.default_rng(1).normal(size=(2, 300, 3))
    options = {"permute": "batches" if rows > 3 else "auto", "n_resamples": 39, "rng": 0, "device": "cuda"}
    shared, alone = (fm.mmd_fuse(x[:rows], y, executor=executor, **options) for executor in (pool, None))
    assert (shared.device, shared.engine, shared.pvalue) == ("cuda", "table", alone.pvalue)
    assert shared.null_distribution == pytest.approx(
        alone.null_distribution, abs=1e-3 * alone.null_distribution.std()
    )


def test_float64(pool):
    expected = fm.mmd2(X, Y, fm.Linear(), device="cpu")
    assert fm.mmd2(X, Y, fm.Linear(), device="cuda:0", executor=pool) == pytest.approx(expected, abs=1e-13)
    matrix = fm.Precomputed(np.vstack([X, Y]) @ np.vstack([X, Y]).T)
    found = fm.mmd2(np.arange(100), np.arange(100, 200), matrix, device="cuda", executor=pool)
    assert found == pytest.approx(expected, abs=1e-13)


@pytest.mark.harness
def test_jobs_at_the_same_time_take_different_gpus():
    setting = Setting("", "", 1)
    with gpu_jobs.gpu_runner(setting, None) as first:
        for _ in range(2):
            with gpu_jobs.gpu_runner(setting, None) as second:
                assert {first.device, second.device} == {0, 1}


def test_a_missing_gpu_surfaces():
    with ThreadPoolExecutor(1) as pool, pytest.raises(RuntimeError, match="is not usable"):
        fm.mmd2(X, Y, fm.Linear(), device=f"cuda:{gpu.availability()[0]}", executor=pool)
