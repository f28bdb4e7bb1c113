"""compare's level is exact. `bench/calibration.py` is the long version."""

import itertools

import numpy as np
import pytest
from scipy import stats

import cases
import flashmmd as fm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("null", cases.COMPARE_NULLS)
def test_null_pvalues_are_uniform(null):
    rng = np.random.default_rng(0)
    draws = (cases.COMPARE_NULLS[null](rng, 40) for _ in range(80))
    pvalues = np.array([fm.compare(x, y, n_resamples=39, rng=rng, **design).pvalue for x, y, design in draws])
    grid = np.arange(1, 41) / 40
    excess = np.mean(pvalues[:, None] <= grid + 1e-12, axis=0) - grid
    bound = stats.kstwo(80).ppf(0.999)
    assert excess.max() < bound
    assert null == "tied" or excess.min() > -bound


@pytest.mark.parametrize("null", ["strata", "groups"])
def test_plain_permutation_fails_on_those_designs(null):
    rng = np.random.default_rng(0)
    draws = (cases.COMPARE_NULLS[null](rng, 40) for _ in range(20))
    assert sum(fm.compare(x, y, permute="rows", n_resamples=39, rng=rng).reject for x, y, _ in draws) >= 8


@pytest.mark.parametrize("kind", ["continuous", "tied", "table"])
def test_level_holds_over_every_split(kind):
    """Not a simulation: of all the ways to split one pooled sample, at most a share p has p-value <= p."""
    rng = np.random.default_rng(1)
    pooled = {
        "continuous": dict(enumerate(rng.normal(size=(3, 8)))),
        "tied": dict(enumerate(rng.integers(2, size=(2, 8)))),
        "table": cases.mixed_table(rng, 8),
    }[kind]
    pvalues = []
    for chosen in itertools.combinations(range(8), 3):
        in_x = np.isin(np.arange(8), chosen)
        x, y = ({name: column[side] for name, column in pooled.items()} for side in (in_x, ~in_x))
        result = fm.compare(x, y, rng=0)
        assert result.enumerated
        pvalues.append(result.pvalue)
    pvalues = np.array(pvalues)
    assert all(np.mean(pvalues <= p) <= p + 1e-12 for p in pvalues)
    assert kind == "tied" or len(set(pvalues)) > 40


def test_views_depend_only_on_the_shuffled_rows():
    """Relabel so that the shuffled rows stay as they are: every random labelling keeps its rank."""
    z = np.random.default_rng(2).lognormal(size=(80, 4))
    results = []
    for m in (30, 50):  # the marked side has 30 rows either way
        results.append(fm.compare(z[:m], z[m:], n_resamples=999, rng=5))
    first, second = results
    scales = [[e.length_scale for view in result.views for e in view.evidence] for result in results]
    assert scales[0] == scales[1]
    assert stats.spearmanr(first.null_distribution, second.null_distribution)[0] > 0.999
