import itertools
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

from flashmmd._learned.scores import score_test
from flashmmd._learned.standardise import Standardiser
from flashmmd._units.labellings import unpack
from flashmmd._units.permutations import Permutations
from support import on_cpu


@pytest.fixture
def runtime():
    with on_cpu(1) as opened:
        yield opened


def run(x, y, runtime, two_sided, n_resamples=2000):
    plan = Permutations.of((len(x), len(y)), n_resamples, 0.5, 0)
    return score_test(np.concatenate([x, y])[plan.order], plan, runtime, two_sided), plan


@pytest.mark.parametrize("two_sided", [False, True])
@pytest.mark.parametrize("m", [3, 5, 7])
@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (0.1, 0), (1e-30, 0), (1, 1e15)])
def test_tied_scores_match_exact_enumeration(runtime, two_sided, m, unit, offset):
    scores = [3, 7, 2, 3, 1, 0, 4, 2, 1, 3]
    sums = [sum(chosen) for chosen in itertools.combinations(scores, m)]
    exact = [Fraction(own, m) - Fraction(sum(scores) - own, 10 - m) for own in sums]
    exact = list(map(abs, exact)) if two_sided else exact
    fields, _ = run(*np.split(np.array(scores, float) * unit + offset, [m]), runtime, two_sided)
    assert fields["pvalue"] == sum(value >= exact[0] for value in exact) / len(exact)
    assert fields["statistic"] / unit == pytest.approx(float(exact[0]))


def test_tiles_match_a_dense_product(runtime):
    scores = np.random.default_rng(0).normal(size=1300)
    fields, plan = run(scores[:777], scores[777:], runtime, False, 4500)
    in_y = unpack(plan.labellings.words(runtime.runner, 0, 4501), 1300)
    dense = np.where(in_y, -1 / 523, 1 / 777) @ scores[plan.order]
    np.testing.assert_allclose(fields["null_distribution"], dense[1:], atol=1e-13)
    assert fields["pvalue"] == np.mean(dense >= dense[0])


def test_labellings_are_never_unpacked_at_once(runtime):
    scores = np.random.default_rng(0).normal(size=50_000)
    tracemalloc.start()
    run(scores[:25_000], scores[25_000:], runtime, True, 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 50_000 * 1000 / 8


@pytest.mark.parametrize("per_column", [False, True])
def test_an_outlier_does_not_set_the_unit(per_column):
    rows = np.random.default_rng(0).normal(size=(200, 2))
    rows[0] = 1e200
    standard = Standardiser.of(rows, per_column)(rows)
    np.testing.assert_allclose(standard[1:].std(axis=0), 1, atol=0.15)


def test_rare_and_constant_columns_are_standardised():
    rows = np.column_stack([(np.arange(200) == 7) * 1e-30, np.full(200, 0.1)])
    np.testing.assert_allclose(Standardiser.of(rows, True)(rows).std(axis=0), [1, 0])
