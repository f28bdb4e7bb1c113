"""What every test returns: its p-value, and a result that repeats, pickles and cannot be changed."""

import dataclasses
import inspect
import json
import pickle
import random
import typing
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import flashmmd as fm
from contract.public_tests import TESTS, THREE_SAMPLES, each, each_route, each_test, samples
from flashmmd import _cpu

X, Y = samples()


def test_every_public_test_has_a_row():
    functions = {name: value for name in fm.__all__ if inspect.isfunction(value := getattr(fm, name))}
    del functions["compare_groups"]  # It takes no two samples, so tests/groups holds it to the same contract.
    returned = {name: typing.get_type_hints(function)["return"] for name, function in functions.items()}
    assert {name for name, kind in returned.items() if fm.TestResult in getattr(kind, "__mro__", ())} == set(
        TESTS | THREE_SAMPLES
    )


@each_route
def test_a_plain_difference_gets_the_smallest_pvalue_which_is_not_zero(test):
    result = test(X, Y + 2, alpha=0.01)
    assert (result.pvalue, result.alpha, result.reject, result.verdict) == (0.01, 0.01, True, "differ")
    assert "p = 0.01" in str(result)


@each_route
def test_the_pvalue_is_the_rank_of_the_statistic_in_its_null(test):
    result = test(X, Y)
    assert (len(result.null_distribution), result.enumerated) == (99, False)
    assert result.pvalue == (1 + np.count_nonzero(result.null_distribution >= result.statistic)) / 100
    assert result.verdict == ("differ" if result.pvalue <= 0.05 else "no difference found")


@each_route
def test_equal_rows_give_no_evidence(test):
    assert test(np.full((40, 3), 0.1), np.full((40, 3), 0.1)).pvalue == 1


@each_route
def test_the_seed_decides_the_result_on_any_number_of_threads(test):
    x, y = samples(120, 120)
    first = test(x, y, rng=np.random.default_rng(1), **({"n_threads": 1} if test.takes("n_threads") else {}))
    again = test(x, y, rng=first.seed, **({"n_threads": 3} if test.takes("n_threads") else {}))
    assert again.to_dict() == first.to_dict()
    assert not np.array_equal(test(x, y, rng=first.seed + 1).null_distribution, first.null_distribution)


@each_test
def test_without_a_seed_each_call_draws_its_own(test):
    assert test(X, Y, rng=None).seed != test(X, Y, rng=None).seed


@each_route
def test_instruction_sets_give_the_same_statistic_under_every_labelling(test, monkeypatch):
    """This is what lets the level be simulated on one set alone."""
    expected = test(X, Y)
    for name in _cpu.instruction_sets()[:-1]:
        monkeypatch.setenv("FLASHMMD_ISA", name)
        errors = test(X, Y).null_distribution - expected.null_distribution
        assert np.abs(errors).max() < 1e-3 * expected.null_distribution.std(), name


@each_route
def test_the_result_survives_pickle_and_json(test):
    result = test(X, Y + 0.5)
    copy, plain = pickle.loads(pickle.dumps(result)), result.to_dict()
    assert (copy.to_dict(), str(copy)) == (plain, str(result))
    assert json.loads(json.dumps(plain, allow_nan=False)) == plain
    assert plain["reject"] is result.reject
    assert not [name for name in plain if name.startswith("_")]
    if hasattr(result, "retest"):
        first, second = (each.retest(*samples(seed=1), n_resamples=99, rng=1) for each in (result, copy))
        assert first.to_dict() == second.to_dict()


@each_test
def test_the_result_is_read_only(test):
    result = test(X, Y)
    for found in (result, pickle.loads(pickle.dumps(result))):
        with pytest.raises(dataclasses.FrozenInstanceError):
            found.pvalue = 0
        with pytest.raises(dataclasses.FrozenInstanceError):
            del found.statistic
        arrays = [
            value for name in found.to_dict() if isinstance(value := getattr(found, name, 0), np.ndarray)
        ]
        assert {array.flags.writeable for array in arrays} == {False}


def global_state():
    return random.getstate(), np.random.get_state()[1].tolist(), np.geterr(), list(warnings.filters)  # noqa: NPY002


@each_test
def test_calls_from_several_threads_are_silent_and_change_no_global_state(test, capfd):
    def run(seed):
        return test(X, Y, rng=seed).to_dict()

    alone, before = list(map(run, range(3))), global_state()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, range(3))) == alone
    assert global_state() == before
    assert capfd.readouterr() == ("", "")


@each(TESTS, taking="progress")
def test_progress_on_request_goes_to_stderr(test, capsys):
    test(X, Y, progress=True)
    printed = capsys.readouterr()
    assert (printed.out, "100%" in printed.err) == ("", True)
