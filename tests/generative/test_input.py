"""Sparse matrices and AnnData give the answers of the dense arrays."""

import numpy as np
import pytest
from scipy import sparse

import flashmmd as fm

TESTS = [fm.relative_test, fm.copying_test]


def counts(columns, rows=60):
    """Return three samples, of which the second copies a fifth of its rows from the first."""
    samples = np.random.default_rng(0).poisson(0.3, (3, rows, columns)).astype(np.float64)
    samples[1, ::5] = samples[0, : rows // 5]
    return samples


def annotated(rows, order):
    data = pytest.importorskip("anndata").AnnData(sparse.csr_matrix(rows[:, order]))
    data.var_names = [f"gene {at}" for at in order]
    return data


@pytest.mark.parametrize("test", TESTS)
def test_anndata_is_matched_and_chosen_by_its_variables(test):
    samples, rng = counts(30), np.random.default_rng(1)
    given = [annotated(rows, rng.permutation(30)) for rows in samples]
    found, expected = test(*given, drop="gene 0", rng=0), test(*samples[..., 1:], rng=0)
    assert (found.statistic, found.pvalue) == pytest.approx((expected.statistic, expected.pvalue))
    assert test is fm.relative_test or "gene 7" in found.to_html()
    with pytest.raises(ValueError, match="lacks 1 of the var_names"):
        test(annotated(samples[0], np.arange(29)), *given[1:])


@pytest.mark.parametrize("test", TESTS)
def test_sparse_rows_are_never_dense_all_at_once(test, keeps_sparse, monkeypatch):
    samples = counts(300, rows=200)
    options = {"rng": 0} | ({"kernels": [fm.Gaussian(9), fm.Laplace(90)]} if test is fm.relative_test else {})
    expected = test(*samples, **options)
    monkeypatch.setattr("flashmmd._base.sparse.MOST_DENSE_VALUES", samples[:2].size - 1)
    found = test(*map(sparse.csr_array, samples), **options)
    assert (found.statistic, found.pvalue) == pytest.approx((expected.statistic, expected.pvalue), rel=1e-4)
    if test is fm.copying_test:
        np.testing.assert_allclose(found.ratios, expected.ratios, rtol=1e-9)
        assert found.suspects.tolist() == list(range(0, 200, 5))
