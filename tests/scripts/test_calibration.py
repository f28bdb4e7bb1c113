"""bench/calibration.py covers every test, and its verdicts can fail."""

import csv
import importlib
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import flashmmd as fm

BENCH = Path(__file__).parents[2] / "bench"
TEST, NULL = "mmd_test, gram", "d = 1"
CONTROL = "control: best of three bandwidths"


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    names = ("candidates", "nulls", "plan", "tables", "trials", "verdicts")
    return SimpleNamespace(**{name: importlib.import_module(f"level.{name}") for name in names})


def uniform(trials, seed=0):
    return np.random.default_rng(seed).integers(1, 101, trials) / 100


def outcomes(bench, pvalues, **others):
    return bench.trials.Outcomes(list(pvalues), seconds=[0.0] * len(pvalues), **others)


def test_every_public_test_is_a_candidate(bench):
    candidates = bench.candidates.CANDIDATES.values()
    assert bench.candidates.missing_tests(candidates) == []
    assert bench.candidates.missing_tests(c for c in candidates if c.test is not fm.ctt) == ["ctt"]


def test_every_cell_has_its_trials_fixed(bench):
    header, *rows = csv.reader((BENCH / "level" / "trials.csv").read_text().splitlines())
    assert header[1:] == list(bench.nulls.NULLS)
    assert [row[0] for row in rows] == [n for n, c in bench.candidates.CANDIDATES.items() if not c.is_control]


@pytest.mark.parametrize(
    ("pvalues", "reason"),
    [
        (np.r_[uniform(1900), [0.04] * 100], "at 0.05"),
        (np.r_[uniform(1970), [0.01] * 30], "at 0.01"),
        (np.where(uniform(2000) > 0.9, 0.3, uniform(2000)), "above the uniform"),
        (np.maximum(uniform(2000), 0.06), "rejects only 0 of 2000 at 0.05"),
        (np.ones(30), "rejects only 0 of 30 at 0.5"),
    ],
)
def test_each_check_fails_its_own_fault(bench, pvalues, reason):
    failures = bench.verdicts.failures({(TEST, NULL): outcomes(bench, pvalues)})
    assert any(reason in text for *_, text in failures)


def test_valid_pvalues_pass_and_ties_may_be_conservative(bench):
    found = {
        (TEST, NULL): outcomes(bench, uniform(5000)),
        (TEST, "90% duplicates"): outcomes(bench, [1] * 500),
    }
    assert bench.verdicts.failures(found) == []


def test_an_excess_too_small_for_any_cell_fails_the_test(bench):
    pvalues = np.r_[np.arange(1, 101) / 100, [0.04] * 4]
    failures = bench.verdicts.failures({(TEST, null): outcomes(bench, pvalues) for null in bench.nulls.NULLS})
    assert {failure[:2] for failure in failures} == {(TEST, None), (None, None)}


def test_the_smallest_cell_of_a_full_run_can_fail(bench):
    cells = bench.plan.trial_counts(bench.candidates.CANDIDATES, bench.nulls.NULLS, 1)
    found = {cell: outcomes(bench, [0.05] * bench.plan.FEWEST_TRIALS) for cell in cells}
    assert bench.verdicts.groups(found)[TEST, NULL].excesses()


def test_the_detectable_rate_is_detected_nine_times_in_ten(bench):
    rate = bench.verdicts.Group(uniform(400), uniform(0), 1e-5).detectable_rate()
    draws = np.where(np.random.default_rng(0).random((400, 400)) < rate, 0.05, 1)
    caught = [bool(bench.verdicts.Group(pvalues, uniform(0), 1e-5).excesses()) for pvalues in draws]
    assert np.mean(caught) == pytest.approx(0.9, abs=0.05)


def test_a_control_must_be_caught(bench):
    broken = bench.trials.run_trials("control: strata ignored", NULL, range(20))
    assert bench.verdicts.failures({("control: strata ignored", NULL): broken}) == []
    missed = bench.verdicts.failures({(CONTROL, NULL): outcomes(bench, uniform(1000))})
    assert missed == [(CONTROL, NULL, "this broken test was not caught")]


def fake(pvalue=0.5, engine="gram", warning=None, error=None):
    def test(x, y, **options):
        if warning:
            warnings.warn(warning, stacklevel=1)
        if error:
            raise error
        return SimpleNamespace(pvalue=pvalue, engine=engine)

    return test


@pytest.mark.parametrize(
    ("test", "reason"),
    [
        (fake(pvalue=np.nan), "the p-value is nan"),
        (fake(pvalue=0), "the p-value is 0"),
        (fake(pvalue=1.5), "the p-value is 1.5"),
        (fake(error=ValueError("math domain error")), "math domain error"),
        (fake(warning=RuntimeWarning("overflow")), "RuntimeWarning: overflow"),
        (fake(warning=UserWarning("beware")), "UserWarning: beware"),
        (fake(engine="count"), "did not use gram"),
    ],
)
def test_a_misbehaving_test_fails(bench, monkeypatch, test, reason):
    monkeypatch.setitem(bench.candidates.CANDIDATES, TEST, bench.candidates.Candidate(test, engine="gram"))
    [(*_, text)] = bench.verdicts.failures(
        {(TEST, "2 v 300"): bench.trials.run_trials(TEST, "2 v 300", range(5))}
    )
    assert reason in text


def test_a_refusal_is_shown(bench):
    cells = [("mmd_agg, wild, gram", null) for null in ("2 v 300", NULL)]
    found = {cell: bench.trials.run_trials(*cell, range(2)) for cell in cells}
    assert bench.verdicts.failures(found) == []
    assert "| mmd_agg, wild, gram | 0/2 | refused |" in bench.tables.render(found, [])


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_pvalues(bench, tmp_path, monkeypatch):
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.setenv(name, "")  # so that it is put back
    path = tmp_path / "saved.jsonl"
    bench.trials.run_missing({(TEST, NULL): 3}, path, 1)
    path.write_text(path.read_text() + '\n{"test": "mmd')
    bench.trials.run_missing({(TEST, NULL): 8}, path, 1)
    assert (
        bench.trials.load(path)[TEST, NULL].pvalues == bench.trials.run_trials(TEST, NULL, range(8)).pvalues
    )
