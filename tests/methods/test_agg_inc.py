import numpy as np
import pytest

import flashmmd as fm
from flashmmd._units import label_stream
from flashmmd._units.permutations import Permutations


@pytest.mark.parametrize(("sizes", "diagonals"), [((60, 60), 1000), ((5000, 5100), 3), ((4500, 4200), 300)])
def test_the_statistic_is_the_mean_over_its_diagonals(monkeypatch, sizes, diagonals):
    monkeypatch.setattr(label_stream, "_CHUNK_ROWS", 4096)
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(sizes[0], 2)), 1.1 * rng.normal(size=(sizes[1], 2))
    result = fm.mmd_agg_inc(x, y, fm.Gaussian(0.7), n_diagonals=diagonals, n_resamples=199, rng=1)
    size = min(sizes)
    assert result.n_diagonals == min(diagonals, size - 1)
    assert result.left_over == (sizes[0] - size, sizes[1] - size)
    assert ("not used" in str(result)) == (sizes[0] != sizes[1])

    pairs = np.vstack([x, y])[Permutations.of_pairs(sizes, 199, 0.05, 1).order].reshape(size, 2, 2)
    terms = []
    for offset in range(1, result.n_diagonals + 1):
        gaps = pairs[offset:, :, None] - pairs[:-offset, None, :]
        terms.append(np.einsum("nij,ij->n", np.exp(-np.sum(gaps**2, axis=-1) / 0.98), [[1, -1], [-1, 1]]))
    terms = np.concatenate(terms)
    assert abs(result.kernel_statistics[0] - terms.mean()) < 0.03 * terms.std() / np.sqrt(len(terms))


def test_tiny_samples_are_enumerated_and_products_are_refused():
    with pytest.warns(UserWarning, match="only 4 labellings"):
        assert fm.mmd_agg_inc([0, 1], [5, 7, 9], rng=0).enumerated
    with pytest.raises(ValueError, match="functions of a distance"):
        fm.mmd_agg_inc(np.arange(20), np.arange(20), fm.Linear())
