"""Level and power under `strata=` and `groups=`."""

import numpy as np
import pytest

import flashmmd as fm

REPEATS = 120


def confounded(rng, shift=0.0):
    strata = np.repeat([0, 1, 0, 1], [45, 15, 15, 45])
    z = rng.normal(size=(120, 2)) + 2 * strata[:, None]
    return z[:60], z[60:] + shift, {"strata": strata}


def clustered(rng, shift=0.0):
    groups = np.repeat(range(20), rng.integers(1, 12, 20))
    z = rng.normal(size=(20, 2))[groups] + 0.5 * rng.normal(size=(len(groups), 2))
    return z[groups < 8], z[groups >= 8] + shift, {"groups": groups}


def clustered_in_strata(rng, shift=0.0):
    x, y, options = clustered(rng, shift)
    strata = np.repeat([0, 1, 0, 1], [6, 2, 3, 9])[options["groups"]]
    return x + 3 * strata[: len(x), None], y + 3 * strata[len(x) :, None], {"strata": strata, **options}


def matched(rng, shift=0.0):
    x, y = 2 * rng.normal(size=(40, 2)) + 0.7 * rng.normal(size=(2, 40, 2))
    return x, y + shift, {"strata": (range(40), range(40))}


def pvalues(test, draw, repeats, shift=0.0, plain=False, engine="auto"):
    rng = np.random.default_rng(0)
    options = {"n_threads": 1} | ({"n_bandwidths": 3} if test is fm.mmd_fuse else {})
    draws = (draw(rng, shift) for _ in range(repeats))
    return np.array(
        [
            test(
                x,
                y,
                n_resamples=39,
                rng=rng,
                engine=engine,
                **options,
                **({"permute": "rows"} if plain else design),
            ).pvalue
            for x, y, design in draws
        ]
    )


@pytest.mark.parametrize("draw", [confounded, clustered, clustered_in_strata, matched])
@pytest.mark.parametrize("test", [fm.mmd_test, fm.mmd_fuse])
@pytest.mark.parametrize("engine", ["gram", "count"])
def test_null_pvalues_are_uniform(draw, test, engine):
    found, grid = pvalues(test, draw, REPEATS, engine=engine), np.arange(1, 41) / 40
    assert np.abs(np.mean(found[:, None] <= grid + 1e-12, axis=0) - grid).max() < 1.95 / REPEATS**0.5
    assert np.mean(found <= 0.05) < 0.12


@pytest.mark.parametrize("draw", [confounded, clustered, clustered_in_strata])
def test_plain_permutation_fails_on_these_nulls(draw):
    assert np.mean(pvalues(fm.mmd_fuse, draw, 20, plain=True) <= 0.05) > 0.5


@pytest.mark.parametrize(
    ("draw", "shift"),
    [
        pytest.param(confounded, -0.8, id="Simpson"),  # the shift hides the strata's imbalance
        (confounded, 0.8),
        (clustered, 1.7),
        (clustered_in_strata, [2, -2]),
        (matched, 0.7),
    ],
)
@pytest.mark.parametrize("test", [fm.mmd_test, fm.mmd_fuse])
def test_power(draw, shift, test):
    assert np.mean(pvalues(test, draw, 20, shift) <= 0.05) >= 0.7
