import numpy as np
import pytest
import scipy.sparse

import flashmmd as fm

X, Y = np.random.default_rng(0).integers(2, size=(2, 12, 6)).astype(float)
KERNELS = [fm.Gaussian(1), fm.Laplace(2), fm.Polynomial()]


def read_only(a):
    return np.broadcast_to(a, a.shape)


FORMS = {
    **{
        dtype: lambda a, dtype=dtype: a.astype(dtype)
        for dtype in ("f2", "f4", ">f8", "g", "i1", "u8", ">i8", "?", "O")
    },
    "list": lambda a: a.tolist(),
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(np.repeat(a, 2, axis=0), 3, axis=1)[::2, ::3],
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "images": lambda a: a.reshape(-1, 2, 3),
    "read-only": read_only,
    "masked, with nothing hidden": np.ma.masked_invalid,
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_input_agree(form):
    expected = fm.mmd2(X, Y, KERNELS)
    x, y = FORMS[form](X), FORMS[form](Y)
    assert fm.mmd2(x, y, KERNELS) == pytest.approx(expected, abs=1e-7)
    assert fm.mmd2(x, Y, KERNELS) == pytest.approx(expected, abs=1e-7)
    options = {"n_bandwidths": 2, "n_resamples": 499, "rng": 0, "engine": "count"}
    assert fm.mmd_fuse(x, y, **options).pvalue == fm.mmd_fuse(X, Y, **options).pvalue


def test_one_dimensional_input_is_one_column():
    assert fm.mmd2(X[:, 0], Y[:, :1], KERNELS[0]) == fm.mmd2(X[:, :1], Y[:, :1], KERNELS[0])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "uint8"])
def test_tensors_are_read_as_arrays(dtype):
    torch = pytest.importorskip("torch")
    x, y = (torch.tensor(a, dtype=getattr(torch, dtype), requires_grad="float" in dtype) for a in (X, Y))
    assert fm.mmd2(x, y.T.contiguous().T, KERNELS) == pytest.approx(fm.mmd2(X, Y, KERNELS), abs=1e-7)


def test_tables_must_name_the_same_columns():
    class Table:
        def __init__(self, values, columns):
            self.values, self.columns = values, columns

        def __array__(self, dtype=None, copy=None):
            return self.values

    assert fm.mmd2(Table(X, "abcdef"), Table(Y, "abcdef"), KERNELS[0]) == fm.mmd2(X, Y, KERNELS[0])
    with pytest.raises(ValueError, match="Column 1 is 'b' in x but 'c' in y"):
        fm.mmd_fuse(Table(X, "abcdef"), Table(Y, "acbdef"))


def with_entry(value, dtype=float):
    y = Y.astype(dtype)
    y[7, 4] = value
    return y


@pytest.mark.parametrize(
    ("y", "error", "message"),
    [
        (with_entry(np.nan), ValueError, "y has NaN at row 7, column 4"),
        (with_entry(-np.inf, "f4").reshape(-1, 3, 2), ValueError, "y has infinity at row 7, column 4"),
        (with_entry(1e308), ValueError, "too large a value, at row 7, column 4"),
        (with_entry("a", object), TypeError, "the text 'a' at row 7, column 4"),
        (with_entry(None, object), TypeError, "None at row 7, column 4"),
        (np.ma.masked_invalid(with_entry(np.nan)), ValueError, "masked entries"),
        (Y.astype(str), TypeError, "holds text"),
        (Y.astype(complex), TypeError, "complex numbers"),
        (Y.astype("M8[s]"), TypeError, "datetime64"),
        (scipy.sparse.csr_array(Y.astype(complex)), TypeError, "complex numbers"),
        ([], ValueError, "y is empty"),
        (np.empty((5, 0)), ValueError, "no columns"),
        (3.0, ValueError, "single number"),
        (None, TypeError, "not NoneType"),
        ([[1, 2], [3]], ValueError, "not a rectangular array"),
        (Y[:, :5], ValueError, "x has 6 columns and y has 5"),
    ],
)
def test_bad_samples_are_explained(y, error, message):
    with pytest.raises(error, match=message):
        fm.mmd_fuse(X, y)


def test_images_with_their_axes_in_another_order():
    with pytest.raises(ValueError, match="same order"):
        fm.mmd_fuse(X.reshape(-1, 2, 3), Y.reshape(-1, 3, 2))


def test_warns_when_alpha_cannot_be_reached():
    with pytest.warns(UserWarning, match="at least 19 resamples") as caught:
        fm.mmd_fuse(X, Y, n_resamples=18)
    assert caught[0].filename == __file__
    fm.mmd_fuse(X, Y, n_resamples=19)
    with pytest.warns(UserWarning, match="only 20 labellings, the p-value cannot fall below 0.1"):
        fm.mmd_test(X[:3], Y[:3])


@pytest.mark.parametrize("bandwidth", [1e-6, 1e12])
def test_warns_when_the_kernel_is_blind(backend, bandwidth):
    with pytest.warns(UserWarning, match="vary too little"):
        assert fm.mmd_test(np.arange(9), np.arange(20, 29), fm.Gaussian(bandwidth), **backend).pvalue == 1


def test_too_large_a_request_is_refused_before_it_allocates():
    huge = np.broadcast_to(1.0, (10**9, 1000))
    with pytest.raises(MemoryError, match=r"needs about .* GB.*fewer rows"):
        fm.mmd_fuse(huge, huge)
    with pytest.raises(MemoryError, match="fewer resamples"):
        fm.mmd_fuse(np.arange(50), np.arange(50), n_resamples=10**9, n_bandwidths=1000)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_tensors_in_lists_and_dicts_are_read_as_bare_ones(dtype):
    torch = pytest.importorskip("torch")
    x, y = (torch.tensor(rows[:12, :2], dtype=getattr(torch, dtype), requires_grad=True) for rows in (X, Y))
    few = {"n_resamples": 19, "rng": 0}
    expected = fm.mmd_test(x, y, **few).statistic
    for form in (list, lambda rows: [tuple(row) for row in rows]):
        assert fm.mmd_test(form(x), form(y), **few).statistic == expected
    plain = [rows.detach().float().numpy() for rows in (x, y)]
    for form in (lambda t: {"v": t}, lambda t: {"v": list(t)}, lambda t: {"a": t[:, 0], "b": list(t[:, 1])}):
        assert fm.compare(form(x), form(y), **few).columns == fm.compare(*map(form, plain), **few).columns
    sites = torch.arange(24, dtype=x.dtype, requires_grad=True) % 2
    assert (
        fm.mmd_test(x, y, strata=list(sites), **few).pvalue == fm.mmd_test(x, y, strata=sites, **few).pvalue
    )
