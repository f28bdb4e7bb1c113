import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import flashmmd as fm
from flashmmd import _cpu
from flashmmd._units.labellings import RandomLabellings, unpack

RUNNER = _cpu.Runner("baseline", 2, None)


def test_philox_known_answers():
    """From the Random123 distribution."""
    assert _cpu.philox([0] * 4, 0) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)
    digits_of_pi = _cpu.philox([0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344], 0x299F31D0A4093822)
    assert digits_of_pi == (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1)


@given(st.one_of(st.integers(2, 200), st.sampled_from([4094, 4096, 9000])), st.integers(2, 5000))
def test_sizes_are_kept(m, n):
    labels = fm.LabelPlan(m, n, n_resamples=5, rng=0).to_array()
    assert labels.shape == (6, m + n)
    assert (labels.sum(axis=1) == m).all()
    assert labels[0, :m].all()


@pytest.mark.parametrize(("m", "n"), [(3, 3), (2, 7), (6, 3), (2, 70)])
def test_all_subsets_are_equally_likely(m, n):
    labels = fm.LabelPlan(m, n, n_resamples=40 * math.comb(m + n, m), rng=1).to_array()[1:]
    counts = np.unique(np.packbits(labels, axis=1), axis=0, return_counts=True)[1]
    assert len(counts) == math.comb(m + n, m)
    assert 1e-3 < stats.chisquare(counts).pvalue < 1 - 1e-3


@pytest.mark.parametrize("m", [40, 2600, 4500])
def test_blocks_get_hypergeometric_shares(m):
    labels = fm.LabelPlan(m, 9000 - m, n_resamples=4000, rng=2).to_array()[1:]
    jitter = np.random.default_rng(0).random(4000)
    for start, stop in ((0, 4096), (8192, 9000), (3000, 5000)):
        counts, law = labels[:, start:stop].sum(axis=1), stats.hypergeom(9000, m, stop - start)
        support = np.arange(counts.max() + 1)
        masses = law.pmf(support)
        assert stats.kstest(np.cumsum(masses)[counts] - jitter * masses[counts], "uniform").pvalue > 1e-3
    standardised = (labels.mean(axis=0) - m / 9000) / np.sqrt(m * (9000 - m) / 9000**2 / 4000)
    assert standardised.std() == pytest.approx(1, abs=0.04)


def test_any_range_can_be_drawn_alone(isa):
    labellings = RandomLabellings(np.arange(5000) < 1200, 200, key=7)
    part = labellings.words(_cpu.Runner(isa, 1, None), 128, 139)
    np.testing.assert_array_equal(part, labellings.words(RUNNER, 0, 200)[:, 128:139])


def test_swaps_split_every_pair_by_independent_coins():
    seats = np.random.default_rng(0).permutation(150).astype(np.uint32)
    labellings = RandomLabellings(seats % 2 == 0, 3000, 3, seats)
    words = labellings.words(RUNNER, 0, 3000)
    by_seat = unpack(words, 150)[:, np.argsort(seats)]
    assert (by_seat[:, ::2] != by_seat[:, 1::2]).all()
    signs = 2.0 * by_seat[:, ::2] - 1
    assert np.abs(signs.T @ signs / 3000 - np.eye(75)).max() < 0.085
    assert np.abs(signs[:64].T @ signs[64:128] / 64).max() < 0.7
    np.testing.assert_array_equal(labellings.words(RUNNER, 128, 198), words[:, 128:198])


def test_plan_stands_for_its_array(backend):
    z, plan = np.random.default_rng(0).normal(size=(90, 2)), fm.LabelPlan(60, 30, n_resamples=70)
    planned, given_as_array = (
        fm.permuted_mmd2(z, a, fm.IMQ(1), rng=0, **backend) for a in (plan, plan.to_array())
    )
    np.testing.assert_array_equal(planned, given_as_array)


@pytest.mark.parametrize(
    ("n_resamples", "enumerated", "length"), [(55, False, 55), (56, True, 56), (57, True, 56)]
)
def test_labellings_are_enumerated_once_the_resamples_cover_them(n_resamples, enumerated, length):
    result = fm.mmd_test([0, 1, 2], [1, 3, 4, 6, 7], n_resamples=n_resamples)
    assert (result.enumerated, len(result.null_distribution)) == (enumerated, length)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.ones((2, 5), bool), r"shape \(labellings, 6\)"),
        (np.ones((0, 6), bool), r"shape \(labellings, 6\)"),
        ([[0, 1, 2, 3, 4, 5]], "must be booleans"),
        ([[1, 1, 1, 0, 0, 0], [1, 0, 0, 0, 0, 0]], "Labelling 1 splits the rows 1 to 5"),
        (fm.LabelPlan(2, 3), "plan labels 5 rows, but z has 6"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        fm.permuted_mmd2(np.arange(6), labels, fm.Gaussian(1))
