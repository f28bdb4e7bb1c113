import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import flashmmd as fm
import oracle
from flashmmd._base.seed import Seed
from flashmmd._units.labellings import host_words, unpack
from flashmmd._units.sized_batches import SizedBatches


def batches_of(sizes, n_bins=32, n_resamples=99, alpha=0.5):
    return SizedBatches.of(sizes, n_bins, n_resamples, alpha, Seed(0))


@given(st.integers(2, 20_000), st.floats(1, 1000), st.booleans())
def test_few_rows_are_left_over_at_any_ratio(smaller, ratio, swapped):
    sizes = (smaller, max(smaller, min(int(smaller * ratio), 50_000)))[:: -1 if swapped else 1]
    batches = batches_of(sizes)
    assert np.array_equal(np.sort(batches.order), np.arange(sum(sizes)))
    assert batches.size * batches.count == sum(sizes) - sum(batches.left_over)
    in_x = (batches.order[: batches.size * batches.count] < sizes[0]).reshape(batches.count, -1)
    assert np.count_nonzero(in_x) == sizes[0] - batches.left_over[0]
    assert (in_x == in_x[:, :1]).all()
    assert batches.count <= 1024
    # The cap on the batches can rule out those of one row, which would leave none over.
    share = 0.0100001 if sum(sizes) <= 1024 else 0.03
    assert all(left <= share * size for left, size in zip(batches.left_over, sizes, strict=True))


@pytest.mark.parametrize(
    ("sizes", "size", "left_over"),
    [
        ((2, 2), 1, (0, 0)),
        ((33, 33), 1, (0, 0)),
        ((500, 500), 31, (4, 4)),
        ((1600, 1600), 100, (0, 0)),
        ((100, 100_000), 100, (0, 0)),
        ((20_000, 10), 10, (9770, 0)),
    ],
)
def test_the_size_of_batches_and_the_rows_left_over(sizes, size, left_over):
    batches = batches_of(sizes)
    assert (batches.size, batches.left_over) == (size, left_over)


@pytest.mark.parametrize("sizes", [(3, 5), (60, 60), (200, 41)])
def test_estimates_are_the_unbiased_mmd_of_the_relabelled_rows(sizes):
    kernels, z = [fm.Gaussian(1), fm.Linear()], np.random.default_rng(0).normal(size=(sum(sizes), 2))
    labellings = batches_of(sizes, 12).permutations.labellings
    labels = unpack(host_words(labellings, 0, labellings.count), len(z))
    assert np.array_equal(labels[0] == labels[0, 0], np.arange(len(z)) < sizes[0])
    for kernel, expected in zip(kernels, oracle.permuted_mmd2(z, labels, kernels), strict=True):
        options = {"compression": None, "n_bins": 12, "n_resamples": 99, "alpha": 0.5, "rng": 0}
        found = fm.ctt(z[: sizes[0]], z[sizes[0] :], kernel, **options)
        assert found.statistic == pytest.approx(expected[0], abs=1e-4 * expected.std())
        assert found.null_distribution == pytest.approx(
            expected[not found.enumerated :], abs=1e-4 * expected.std()
        )


@pytest.mark.parametrize(
    ("sizes", "options", "message"),
    [
        ((100, 100), {"n_bins": 4}, "(bins|batches) allow only 6 labellings.* 0.333.*Raise n_bins"),
        ((2, 3), {}, "samples allow only 10 labellings.*more rows"),
        ((100, 100), {"n_resamples": 9}, "at least 19 resamples"),
    ],
)
def test_warns_when_alpha_is_out_of_reach(sizes, options, message):
    with pytest.warns(UserWarning, match=message):
        batches_of(sizes, alpha=0.05, **options)
