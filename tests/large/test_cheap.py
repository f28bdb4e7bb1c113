import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import flashmmd as fm
import oracle
from flashmmd._base.seed import Seed
from flashmmd._engine.devices import open_runtime
from flashmmd._units.labellings import host_words, unpack
from flashmmd._units.sized_batches import SizedBatches


def bins_of(sizes, n_bins=32, n_resamples=99, alpha=0.5):
    return SizedBatches.of(sizes, n_bins, n_resamples, alpha, Seed(0))


@given(st.integers(2, 20_000), st.floats(1, 1000), st.booleans())
def test_few_rows_are_left_over_at_any_ratio(smaller, ratio, swapped):
    sizes = (smaller, max(smaller, min(int(smaller * ratio), 50_000)))[:: -1 if swapped else 1]
    bins = bins_of(sizes)
    assert np.array_equal(np.sort(bins.order), np.arange(sum(sizes)))
    assert bins.size * bins.count == sum(sizes) - sum(bins.left_over)
    in_x = (bins.order[: bins.size * bins.count] < sizes[0]).reshape(bins.count, -1)
    assert np.count_nonzero(in_x) == sizes[0] - bins.left_over[0]
    assert (in_x == in_x[:, :1]).all()
    assert bins.count <= 1024
    # The cap on the bins can rule out those of one row, which would leave none over.
    share = 0.0100001 if sum(sizes) <= 1024 else 0.03
    assert all(left <= share * size for left, size in zip(bins.left_over, sizes, strict=True))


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
def test_layouts(sizes, size, left_over):
    bins = bins_of(sizes)
    assert (bins.size, bins.left_over) == (size, left_over)


@pytest.mark.parametrize("sizes", [(3, 5), (60, 60), (200, 41)])
def test_estimates_are_the_unbiased_mmd_of_the_relabelled_rows(sizes):
    bins, kernels = bins_of(sizes, 12), [fm.Gaussian(1), fm.Linear()]
    z = np.random.default_rng(0).normal(size=(len(bins.order), 2))
    grams = np.array([oracle.gram(z, kernel) * (1 - np.eye(len(z))) for kernel in kernels])
    members = np.eye(len(bins.units.observed))[bins.units.unit_of_row]
    ordered = members.T @ grams @ members
    with open_runtime("", "cpu", "auto", None, False) as runtime:
        found = bins.estimates(np.triu(ordered) * (1 - np.eye(members.shape[1]) / 2), runtime)
    labellings = bins.permutations.labellings
    labels = unpack(host_words(labellings, 0, labellings.count), len(z))
    assert np.array_equal(labels[0] == labels[0, 0], np.arange(len(z)) < sizes[0])
    assert (found.tolerance >= np.abs(found.values - oracle.permuted_mmd2(z, labels, kernels)).T).all()
    assert (found.tolerance < 1e-10 * found.values.std(axis=1)).all()


@pytest.mark.parametrize(
    ("sizes", "options", "message"),
    [
        ((100, 100), {"n_bins": 4}, "bins allow only 6 labellings.* 0.333.*Raise n_bins"),
        ((2, 3), {}, "samples allow only 10 labellings.*more rows"),
        ((100, 100), {"n_resamples": 9}, "at least 19 resamples"),
    ],
)
def test_warns_when_alpha_is_out_of_reach(sizes, options, message):
    with pytest.warns(UserWarning, match=message):
        bins_of(sizes, alpha=0.05, **options)
