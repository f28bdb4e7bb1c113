import numpy as np
import pytest

import flashmmd as fm
import oracle

X = np.random.default_rng(0).normal(size=(70, 6))


def dense_prototypes(k, count):
    chosen = []
    for _ in range(count):
        sets = {c: [*chosen, c] for c in range(len(k)) if c not in chosen}
        chosen.append(min(sets, key=lambda c: k[np.ix_(sets[c], sets[c])].mean() - 2 * k[sets[c]].mean()))
    return chosen


def dense_criticisms(k, covariance, prototypes, count):
    misfit, chosen = np.abs(k.mean(axis=1) - k[:, prototypes].mean(axis=1)), []
    for _ in range(count):
        sets = {c: [*chosen, c] for c in range(len(k)) if c not in chosen + prototypes}
        chosen.append(
            max(sets, key=lambda c: misfit[c] + np.linalg.slogdet(covariance[np.ix_(sets[c], sets[c])])[1])
        )
    return chosen


@pytest.mark.parametrize("kernel", [fm.Gaussian(3), fm.Laplace(5), fm.Polynomial(), fm.Energy()], ids=str)
def test_matches_greedy_search_on_the_objectives(kernel):
    k, found = oracle.gram(X, kernel), fm.mmd_critic(X, kernel, n_prototypes=7, n_criticisms=6)
    prototypes = dense_prototypes(k, 7)
    covariance = k - k[prototypes[0]] - k[:, prototypes[:1]] if kernel == fm.Energy() else k
    assert found.prototypes.tolist() == prototypes
    assert found.criticisms.tolist() == dense_criticisms(k, covariance, prototypes, 6)


def test_linear_keeps_its_digits_under_an_offset():
    near, far = (fm.mmd_critic(X + offset, fm.Linear()) for offset in (0, 1e9))
    assert far.prototypes.tolist() == dense_prototypes(oracle.gram(X, fm.Linear()), 10)
    assert far.criticisms.tolist() == near.criticisms.tolist()


def test_precomputed_gives_positions_within_x():
    index, kernel = np.arange(69, 9, -1), fm.Gaussian(3)
    given, direct = (
        fm.mmd_critic(index, fm.Precomputed(oracle.gram(X, kernel))),
        fm.mmd_critic(X[index], kernel),
    )
    assert given.prototypes.tolist() == direct.prototypes.tolist()
    assert given.criticisms.tolist() == direct.criticisms.tolist()


@pytest.mark.parametrize(("columns", "modes"), [(2, 3), (10, 6), (50, 5)])
def test_the_default_finds_planted_modes_and_outlying_clusters(columns, modes):
    rng = np.random.default_rng(columns)
    centres = rng.normal(size=(modes + 2, columns))
    centres *= np.repeat([10, 20], [modes, 2])[:, None] / np.linalg.norm(centres, axis=1, keepdims=True)
    planted = np.concatenate([np.arange(580) % modes, np.repeat([modes, modes + 1], 10)])
    found = fm.mmd_critic(centres[planted] + rng.normal(size=(600, columns)))
    assert set(planted[found.prototypes]) >= set(range(modes))
    assert set(planted[found.criticisms]) >= {modes, modes + 1} - set(planted[found.prototypes])


@pytest.mark.parametrize("kernel", [None, fm.Linear(), fm.Energy()], ids=str)
@pytest.mark.parametrize("distinct", [1, 3])
def test_duplicates_never_repeat_a_row(kernel, distinct):
    found = fm.mmd_critic(X[np.arange(15) % distinct], kernel)
    assert sorted([*found.prototypes, *found.criticisms]) == list(range(15))


def test_criticisms_avoid_copies_of_each_other():
    found = fm.mmd_critic(np.repeat(X[:8], 20, axis=0), n_prototypes=2)
    assert len(set(found.criticisms // 20)) == 5


def test_the_result_is_frozen_and_criticisms_are_optional():
    found = fm.mmd_critic(X, n_criticisms=0)
    assert found.criticisms.shape == (0,)
    assert found.kernel.bandwidth == pytest.approx(oracle.median(X))
    with pytest.raises(ValueError, match="read-only"):
        found.prototypes[0] = 1


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (X[:14], {}, "Lower n_prototypes"),
        (X, {"n_prototypes": 0}, "n_prototypes must be"),
        (X, {"n_criticisms": -1}, "n_criticisms must be"),
        (X * np.nan, {}, "x has NaN"),
    ],
)
def test_bad_input_is_named(x, options, message):
    with pytest.raises(ValueError, match=message):
        fm.mmd_critic(x, **options)
