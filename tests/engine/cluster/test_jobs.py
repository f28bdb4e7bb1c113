"""Jobs, on threads, against the local engines."""

import itertools
import math
import threading
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import numpy as np
import pytest

import flashmmd as fm
import oracle
from flashmmd import _cpu
from flashmmd._base import config
from flashmmd._engine.cluster import tiles, totals
from flashmmd._engine.cluster.setting import Setting
from flashmmd._engine.cluster.tiles import job_count
from support import on_cpu

Z = np.random.default_rng(0).normal(size=(4700, 2))
X, Y = Z[:650], Z[650:1300] + 0.05
KERNELS = [fm.Gaussian(1), fm.Laplace(2), fm.Linear(), fm.Polynomial()]


@pytest.fixture
def pool():
    with ThreadPoolExecutor(2) as executor:
        yield executor


class Backwards(Executor):
    """Of unknown size. It finishes the jobs in flight last first."""

    def __init__(self):
        self._queued, self._lock = [], threading.Lock()

    def submit(self, function, *arguments):
        future = Future()
        self._queued.append((future, function, arguments))
        threading.Timer(0.002, self._run_last).start()
        return future

    def _run_last(self):
        with self._lock:
            future, function, arguments = self._queued.pop()
            future.set_result(function(*arguments))


def assert_identical(found, expected):
    assert found.to_dict() == expected.to_dict()
    np.testing.assert_array_equal(found.null_distribution, expected.null_distribution)


@pytest.mark.parametrize(("rows", "jobs"), [(4, 1), (513, 3), (1024, 50), (5000, 7), (10**7, 1000)])
def test_tiles_cover_each_pair_once(rows, jobs):
    found = tiles.tiles(rows, jobs)
    spans = sorted((block[0] for block in found if len(block) == 1), key=lambda span: span.start)
    assert [0] + [span.stop for span in spans] == [span.start for span in spans] + [rows]
    assert len(found) == len(set(found)) <= 1.5 * jobs
    assert {block for block in found if len(block) == 2} == set(itertools.combinations(spans, 2))


def test_more_work_and_more_workers_get_more_jobs():
    assert job_count(0.01, slots=1000) == 1
    assert job_count(1e4) < 2000 < job_count(1e4, slots=1000)


@pytest.mark.parametrize(
    ("test", "x", "y", "options"),
    [
        (fm.mmd_fuse, X, Y, {}),
        (fm.mmd_agg, X, Y, {"resampling": "wild", "n_resamples": 4200}),
        (fm.mmd_agg, X[:5], Y[:4], {}),
        (fm.mmd_test, X[:2], Z[:1100], {"n_resamples": 70}),
        (fm.mmd_test, Z[:4000], Z[4000:], {}),  # spans within and across blocks of labels
        (fm.mmd_test, X.round(), Y[:400].round(), {"n_resamples": 4200}),
        (fm.mmd_test, X, Y, {"strata": (np.arange(650) % 3, np.arange(650) % 4 % 3)}),
        (fm.mmd_test, X, Y, {"groups": (np.arange(650) // 7, 100 + np.arange(650) // 3)}),
        (fm.mmd_test, X, Y, {"groups": (np.arange(650) // 200, 9 + np.arange(650) // 150)}),
        (fm.energy_test, X, Y[:500], {}),
    ],
)
def test_count_engine_is_identical(pool, test, x, y, options):
    options = {"n_resamples": 200, "rng": 1, "engine": "count", "device": "cpu", **options}
    found = test(x, y, executor=pool, **options)
    assert found.engine == "count"
    assert_identical(found, test(x, y, **options))


def test_compare_is_identical(pool, monkeypatch):
    jobs, submit = [], pool.submit
    monkeypatch.setattr(pool, "submit", lambda *job: jobs.append(job) or submit(*job))
    assert_identical(
        *(fm.compare(X, Y, n_resamples=99, rng=1, device="cpu", executor=e) for e in (pool, None))
    )
    assert jobs


def test_jobs_run_on_each_instruction_set(pool, isa):
    options = {"n_resamples": 30, "rng": 1, "device": "cpu"}
    assert_identical(fm.mmd_agg(X, Y, executor=pool, n_threads=2, **options), fm.mmd_agg(X, Y, **options))


def test_survey_gives_the_same_bandwidth(pool):
    options = {"n_resamples": 19, "rng": 1, "engine": "gram", "device": "cpu"}
    found, local = (fm.mmd_test(Z[:2100], Z[2100:4200], executor=e, **options) for e in (pool, None))
    assert (found.kernels, found.pvalue) == (local.kernels, local.pvalue)


def test_gram_matches_the_oracle_in_any_order(pool):
    z, labels = Z[:1100], np.random.default_rng(1).random((9, 1100)) < 0.3
    found = fm.permuted_mmd2(z, labels, KERNELS, executor=pool)
    np.testing.assert_allclose(found, oracle.permuted_mmd2(z, labels, KERNELS), rtol=0, atol=1e-12)
    np.testing.assert_array_equal(
        found, fm.permuted_mmd2(z, labels, KERNELS, executor=Backwards(), n_threads=2)
    )


def test_precomputed_matrices_are_cut_into_jobs(pool):
    kernel, order = fm.Precomputed(Z[:1100] @ Z[:1100].T), np.random.default_rng(2).permutation(1100)
    found = fm.mmd2(order[:400], order[400:], kernel, False, executor=pool)
    assert found == pytest.approx(np.sum((Z[order[:400]].mean(0) - Z[order[400:]].mean(0)) ** 2), abs=1e-13)


def test_ties_hold_across_jobs(pool):
    # Of 1,300 rows, all but two are equal, so the statistic takes two values.
    z = np.r_[1.1, np.full(1298, 0.3), 1.1]
    assert (
        fm.mmd_test(
            z[:650], z[650:], fm.Gaussian(1), n_resamples=99, engine="gram", executor=pool, rng=0
        ).pvalue
        == 1
    )


def test_sums_lose_nothing():
    terms = [1e16, 1.0, -1e16, 0.1] * 50
    assert totals.add_floats([np.array([term])] for term in terms)[0] == pytest.approx(
        math.fsum(terms), 1e-14
    )
    assert totals.add_integers([[np.array([2**32 - 1], np.uint32)]] * 2)[0] == 2**33 - 2


def test_wide_counts_are_the_narrow_ones():
    with on_cpu(1) as runtime:
        panels, words = Z[:64].reshape(4, 2, 16), np.arange(1, 600, dtype=np.uint64)[None]
        counts = runtime.runner.count(panels, 64, {1: (_cpu.SlotMap(1.0, 0.5, 2.0), [0])}, words, True, None)
    np.testing.assert_array_equal(counts.lines(1, True), counts.lines(1, False))
    marked = np.array([number.bit_count() for number in range(1, 600)])
    split = runtime.runner.weigh_lines(counts.lines(1, False)[0], 599, np.ones((1, 1)))
    np.testing.assert_array_equal(split[0], marked * (64 - marked))


def test_scores_run_on_an_executor_or_say_why_not(pool):
    for score in (fm.kid, fm.cmmd):
        found = score(X, Y, standard_error=False, executor=pool)
        assert found.value == pytest.approx(score(X, Y).value, abs=1e-10)
        with pytest.raises(ValueError, match="standard_error=False"):
            score(X, Y, executor=pool)
    with pytest.raises(ValueError, match="Leave out executor"):
        fm.kid(X, Y, subset_size=10, executor=pool)


def test_overflow_names_the_kernel(pool):
    with pytest.raises(ValueError, match=r"Polynomial.* overflows"):
        fm.mmd2(X * 1e80, Y * 1e80, fm.Polynomial(), executor=pool)


@pytest.mark.parametrize("executor", [4, "dask", ThreadPoolExecutor])
def test_bad_executor(executor):
    with pytest.raises(TypeError, match="executor must be"):
        fm.mmd2(X, Y, KERNELS, executor=executor)


def test_unfit_workers_are_refused():
    with pytest.raises(RuntimeError, match=r"lacks the instruction set sve.*FLASHMMD_ISA"):
        Setting(config.__version__, "sve", 1).cpu()


def test_interrupt_drops_the_other_jobs(after_first_job, monkeypatch):
    started, cpu = [], Setting.cpu
    monkeypatch.setattr(Setting, "cpu", lambda setting: started.append(setting) or cpu(setting))

    def interrupt():
        raise KeyboardInterrupt

    after_first_job(interrupt)
    with ThreadPoolExecutor(2) as pool, pytest.raises(KeyboardInterrupt):
        fm.mmd2(Z[:1500], Z[1500:3000], KERNELS[0], executor=pool)
    assert len(started) <= 8  # of 21
    assert started[0].threads == 1
    assert started[0].ended.is_set()


def test_finished_jobs_move_the_progress_bar(pool, after_first_job):
    armed = after_first_job(lambda: None)
    fm.mmd2(X, Y, KERNELS[0], executor=pool)
    assert not armed
