"""`features=`: any map of the rows, which never learns their labels."""

import json
import pickle
import random
from functools import partial

import numpy as np
import pytest
import scipy.sparse

import flashmmd as fm
from flashmmd import _features
from flashmmd._base.seed import Seed
from support import on_cpu

_RNG = np.random.default_rng(0)
X, Y = _RNG.normal(size=(300, 4)), _RNG.normal(size=(230, 4)) + np.array([0, 0, 0, 1])
X.flags.writeable = Y.flags.writeable = False
TESTS = [fm.mmd_fuse, fm.mmd_test, fm.compare]


def embed(features, x=X, y=Y, seed=0):
    with on_cpu(1) as runtime:
        return _features.embed(features, x, y, Seed(seed), runtime)


def stacked(*arguments, **options):
    return np.concatenate(embed(*arguments, **options))


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def pca():
    return pytest.importorskip("sklearn.decomposition").PCA


@pytest.mark.parametrize("test", TESTS)
def test_the_reported_seed_repeats_a_random_map(test):
    def noisy(batch):
        return batch + np.random.normal(size=batch.shape) + random.random()  # noqa: NPY002

    state, legacy = random.getstate(), pickle.dumps(np.random.get_state())  # noqa: NPY002
    run = partial(test, X[:40], Y[:40], features=noisy, n_resamples=99)
    first = run(rng=np.random.default_rng(1))
    assert run(rng=first.seed).statistic == first.statistic != run(rng=1).statistic
    assert (random.getstate(), pickle.dumps(np.random.get_state())) == (state, legacy)  # noqa: NPY002


class RowCounter:
    """Given x and then y, it would tell them apart without fail."""

    seen = 0

    def __call__(self, batch):
        self.seen += len(batch)
        return np.arange(self.seen - len(batch), self.seen)


class Memoriser:
    """Likewise, through `fit`."""

    def fit(self, rows):
        self.places = {row[0]: place for place, row in enumerate(rows)}

    def transform(self, batch):
        return [self.places[row[0]] for row in batch]


@pytest.mark.parametrize("make", [RowCounter, Memoriser])
def test_maps_that_read_positions_keep_the_level(make):
    pvalues = np.array(
        [fm.mmd_test(X[:30], Y[:20], features=make(), n_resamples=19, rng=seed).pvalue for seed in range(60)]
    )
    assert np.mean(pvalues <= 0.05) < 0.17
    assert 0.41 < pvalues.mean() < 0.64


def test_batches_are_mixed_and_even_and_cover_each_row_once():
    batches = []
    x, y = np.arange(257), np.arange(257, 513)
    assert (stacked(lambda batch: batches.append(batch) or batch, x, y)[:, 0] == np.arange(513)).all()
    assert [len(batch) for batch in batches] == [171] * 3
    assert all(0.35 < np.mean(batch < 257) < 0.65 for batch in batches)


def test_large_rows_come_in_small_batches():
    images = np.zeros((30, 3, 224, 224), np.uint8)
    assert stacked(lambda batch: np.full(len(batch), len(batch)), images, images).max() <= 27


def test_maps_may_overwrite_their_input_and_reuse_their_output():
    buffer = np.empty((256, 4))

    def double(batch):
        batch *= 2
        buffer[: len(batch)] = batch
        return buffer[: len(batch)]

    np.testing.assert_array_equal(stacked(double), 2 * np.vstack([X, Y]))


def test_later_batches_are_not_cut_to_the_first_ones_type():
    values = iter([1, 0.5, 0.5])
    assert set(stacked(lambda batch: np.full(len(batch), next(values)))[:, 0]) == {1, 0.5}


def _lengths(batch):
    return [len(row) for row in batch]


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (["a", "bb"], ("ccc", "d", "ee")),
        (np.array(["a", "bb"]), np.array(["ccc", "d", "ee"], object)),
        ([[7], [7, 7]], [np.ones(3), np.ones(1), np.ones(2)]),
        ([{1}, {1, 2}], [{1: 1, 2: 2, 3: 3}, b"d", range(2)]),
    ],
)
def test_lists_of_objects(x, y):
    first, second = embed(lambda batch: isinstance(batch, list) and _lengths(batch), x, y)
    assert (first.tolist(), second.tolist()) == ([[1], [2]], [[3], [1], [2]])


def test_lists_of_numbers_arrive_as_one_array_of_one_type():
    found = stacked(lambda batch: batch.sum(axis=1), [[1, 2], [3, 4]], np.array([[0.5, 0], [1, 1]], "f4"))
    assert found[:, 0].tolist() == [3, 7, 0.5, 2]


def test_missing_input_is_the_maps_business():
    assert stacked(np.nan_to_num, [1, np.nan], [np.nan, 2])[:, 0].tolist() == [1, 0, 0, 2]


def test_sparse_input_and_output():
    x, y = scipy.sparse.coo_matrix(X * (X > 1)), scipy.sparse.csc_matrix(Y * (Y > 1))
    np.testing.assert_array_equal(stacked(lambda batch: batch, x, y), np.vstack([x.toarray(), y.toarray()]))


@pytest.mark.parametrize(
    "form", ["builtins.dict", "pandas.DataFrame", "polars.DataFrame", "pyarrow.table", "pyarrow.record_batch"]
)
def test_tables_are_matched_by_name(form):
    library, name = form.split(".")
    make = getattr(pytest.importorskip(library), name)
    x, y = make({"n": [1, 2], "word": ["a", "bb"]}), make({"word": ["ccc", "d", ""], "n": [0.5, 4, 5]})
    found = stacked(lambda batch: np.column_stack([batch["n"], _lengths(np.array(batch["word"]))]), x, y)
    assert found.tolist() == [[1, 1], [2, 2], [0.5, 3], [4, 1], [5, 0]]
    with pytest.raises(ValueError, match="x has a column 'word', but y has none"):
        embed(len, x, make({"n": [1, 2]}))


def test_an_index_does_not_reach_the_map():
    pandas = pytest.importorskip("pandas")
    x, y = pandas.DataFrame(X[:50]), pandas.DataFrame(Y[:50], index=range(1000, 1050))
    first, second = embed(lambda batch: batch.index, x, y)
    assert second.max() < 100
    assert abs(first.mean() - second.mean()) < 20
    words = pandas.Series(["a", "bb"], index=[7, 7])
    assert stacked(lambda batch: isinstance(batch, list) and _lengths(batch), words, words).sum() == 6


def test_codes_in_order_of_appearance_do_not_reach_the_map():
    arrow, polars = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
    tables = [arrow.table({"word": arrow.array(list(text)).dictionary_encode()}) for text in ("ab", "cd")]
    types = []
    for pair in (tables, map(polars.from_arrow, tables)):
        embed(lambda batch: types.append(batch.schema) or np.zeros(4), *pair)
    assert (types[0].types, types[1].dtypes()) == ([arrow.string()], [polars.String])


@pytest.mark.parametrize(
    ("features", "error", "message"),
    [
        ("resnet", TypeError, "must be a function.*not str"),
        (RowCounter, TypeError, r"Pass an instance: RowCounter\(\)"),
        (lambda batch: None, TypeError, "returned None"),
        (lambda batch: (batch, batch), TypeError, "returned a tuple"),
        (lambda batch: {"code": batch}, TypeError, "returned a dict"),
        (lambda batch: batch[1:], ValueError, r"shape \(176, 4\) for a batch of 177 rows"),
        (lambda batch: batch.T, ValueError, "along the first axis"),
        (np.mean, ValueError, r"shape \(\)"),
        (lambda batch: batch[:, :0], ValueError, "at least one number"),
        (lambda batch: batch[:, : len(batch) - 175], ValueError, "fixed length"),
        (lambda batch: batch.astype(str), TypeError, "output of features holds text"),
        (np.fft.fft, TypeError, "complex"),
        (
            lambda b: np.where(b == Y[7, 2], np.nan, b),
            ValueError,
            r"features\(y\) has NaN at row 7, column 2",
        ),
        (lambda b: np.where(b == X[9, 0], np.inf, b), ValueError, r"features\(x\) has infinity at row 9"),
        (lambda batch: scipy.sparse.csr_matrix((len(batch), 2**40)), MemoryError, "fewer columns"),
    ],
)
def test_bad_maps(features, error, message):
    with pytest.raises(error, match=message):
        embed(features)


@pytest.mark.parametrize(
    ("x", "y", "error", "message"),
    [
        ("one text", ["a", "b"], TypeError, "x must be an array, a table or a list"),
        (X, iter(Y), TypeError, "y must be an array"),
        (X, np.float64(1), TypeError, "y must be an array"),
        (["a"], ["a", "b"], ValueError, "x has only one row"),
        (X, [], ValueError, "y is empty"),
        (X, Y[:, :3], ValueError, r"\(4,\) in x and \(3,\) in y"),
        (X, {"a": [1, 2]}, TypeError, "x is an array but y is a dict"),
        ({"a": [1, 2], "b": [1]}, {"a": [1, 2], "b": [1, 2]}, ValueError, "same length"),
        (np.ma.masked_less(X, 0), Y, ValueError, "masked"),
    ],
)
def test_bad_rows(x, y, error, message):
    with pytest.raises(error, match=message):
        embed(np.square, x, y)


def test_progress_is_shown_while_mapping(capsys):
    shown = []
    fm.mmd_test(X, Y, features=lambda b: shown.append(capsys.readouterr().err) or b, rng=0, progress=True)
    assert " 33%" in shown[1]


def test_an_unfitted_transformer_is_cloned_and_fitted_on_all_rows(pca):
    transformer, pooled = pca(2), np.vstack([X, Y])
    left, values, _ = np.linalg.svd(pooled - pooled.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(np.abs(stacked(transformer)), np.abs(left * values)[:, :2], atol=1e-9)
    assert not hasattr(transformer, "components_")


def test_a_fitted_transformer_is_used_as_it_is(pca):
    transformer = pca(2).fit(np.random.default_rng(1).normal(size=(20, 4)))
    np.testing.assert_allclose(embed(transformer)[1], transformer.transform(Y))


def test_pipelines_are_fitted_and_seeded_where_they_have_no_seed(pca):
    from sklearn.kernel_approximation import RBFSampler
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import Normalizer

    pipeline = make_pipeline(RBFSampler(n_components=5), Normalizer())  # the last step needs no fitting
    np.testing.assert_array_equal(stacked(pipeline), stacked(pipeline))
    assert not np.allclose(stacked(pipeline), stacked(pipeline, seed=1))
    assert pipeline[0].random_state is None
    pipeline[0].random_state = 5
    np.testing.assert_allclose(stacked(pipeline), stacked(pipeline, seed=1))


def test_fitting_may_overwrite_its_input(pca):
    np.testing.assert_allclose(
        np.abs(stacked(pca(2, copy=False, svd_solver="full"))), np.abs(stacked(pca(2))), atol=1e-9
    )


def test_text_through_a_vectoriser():
    text = pytest.importorskip("sklearn.feature_extraction.text")
    found = stacked(text.CountVectorizer(), ["aa bb", "bb bb"], ["cc", "aa cc"])
    assert found.tolist() == [[1, 1, 0], [0, 2, 0], [0, 0, 1], [1, 0, 1]]


def test_transformers_that_need_labels_are_refused():
    analysis = pytest.importorskip("sklearn.discriminant_analysis")
    with pytest.raises(TypeError, match="fitted without labels"):
        embed(analysis.LinearDiscriminantAnalysis())


def test_fit_transform_alone_gets_all_rows_at_once():
    class Ranks:
        def fit_transform(self, rows):
            return rows.argsort(axis=0).argsort(axis=0)

    np.testing.assert_array_equal(stacked(Ranks()), Ranks().fit_transform(np.vstack([X, Y])))
    with pytest.raises(ValueError, match="only fit_transform"):
        fm.compare(X, Y, features=Ranks(), n_resamples=99, rng=0).witness(X)


def _network(torch):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        nn = torch.nn
        return nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), nn.Dropout(0.5), nn.Dropout(0.5).eval())


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
@pytest.mark.parametrize("form", [lambda m: m, lambda m: m.forward, lambda m: partial(m.forward)])
def test_modules_are_evaluated_and_left_as_they_were(torch, dtype, form):
    module, gradients = _network(torch).to(getattr(torch, dtype)), []
    module[0].register_forward_hook(lambda _, __, output: gradients.append(output.requires_grad))
    weight, bias = (value.detach().double().numpy() for value in module[0].parameters())
    expected = (np.vstack([X, Y]) @ weight.T + bias) / np.sqrt(1 + module[1].eps)
    found = stacked(form(module), torch.tensor(X, requires_grad=True), Y)
    np.testing.assert_allclose(found, expected, atol=8 * torch.finfo(getattr(torch, dtype)).eps)
    assert [layer.training for layer in module.modules()] == [True, True, True, True, False]
    assert (module[1].num_batches_tracked, module[0].weight.dtype) == (0, getattr(torch, dtype))
    assert gradients == [False] * 3


def test_a_failing_module_gets_its_flags_back(torch):
    module = _network(torch)
    with pytest.raises(RuntimeError):
        embed(module, X[:, :2], Y[:, :2])
    assert [layer.training for layer in module.modules()] == [True, True, True, True, False]
    assert torch.is_grad_enabled()


def test_integers_are_tokens_only_where_a_module_looks_them_up(torch):
    tokens = np.array([[0, 1], [2, 2]], np.uint16)
    table = torch.nn.Embedding.from_pretrained(torch.tensor([[5.0], [6.0], [7.0]]))
    assert embed(table, tokens, tokens)[0].tolist() == [[5, 6], [7, 7]]
    for rows in (tokens, tokens.astype(np.uint8), list(torch.tensor([[0, 1], [2, 2]]))):
        np.testing.assert_allclose(embed(torch.nn.Softmax(1), rows, rows)[0][1], 0.5)


def test_a_module_with_fit_is_copied_and_trained_repeatably(torch):
    class Autoencoder(torch.nn.Module):
        def __init__(self, rate):
            super().__init__()
            self.basis, self.rate = torch.nn.Parameter(torch.full((4, 1), 0.3)), rate

        def forward(self, rows):
            assert not self.training
            return rows @ self.basis

        def fit(self, rows):
            assert self.training
            for batch in rows[torch.randint(len(rows), (100, 64))]:
                loss = (batch @ self.basis @ self.basis.T - batch).square().mean()
                self.basis.data -= self.rate * torch.autograd.grad(loss, self.basis)[0]

    x, y = X * [1, 4, 1, 1], Y * [1, 4, 1, 1]
    module, state = Autoencoder(0.02).eval(), torch.get_rng_state()
    found = stacked(module, x, y)
    assert abs(np.corrcoef(found[:, 0], np.vstack([x, y])[:, 1])[0, 1]) > 0.99
    with torch.inference_mode():
        np.testing.assert_array_equal(stacked(module, x, y), found)
    assert (module.basis == 0.3).all()
    assert not module.training
    assert torch.equal(torch.get_rng_state(), state)
    with pytest.raises(ValueError, match="diverged"):
        fm.mmd_fuse(x, y, features=Autoencoder(100), rng=0)


def _last_two(batch):
    return batch[:, 2:]


def test_compare_describes_features_and_takes_original_points():
    result = fm.compare(X, Y, features=lambda batch: _last_two(batch), n_resamples=199, rng=0)
    plain = fm.compare(X[:, 2:], Y[:, 2:], n_resamples=199, rng=0)
    assert [(c.name, c.differs) for c in result.columns] == [("feature 0", False), ("feature 1", True)]
    np.testing.assert_array_equal(result.witness(Y[:5]), plain.witness(Y[:5, 2:]))
    np.testing.assert_array_equal(result.witness([Y[0]]), plain.witness(Y[:1, 2:]))
    assert "feature 1" in result.to_html()
    assert json.loads(json.dumps(result.to_dict())).keys() == plain.to_dict().keys()
    with pytest.raises(ValueError, match=r"each of shape \(4,\)"):
        result.witness(Y[0])

    restored = pickle.loads(pickle.dumps(result))
    np.testing.assert_array_equal(restored.witness(), plain.witness())
    with pytest.raises(ValueError, match="does not keep its features map"):
        restored.witness(Y)
    assert result.witness(Y).shape == (len(Y),)


def test_compare_maps_points_with_the_transformer_that_it_fitted(pca):
    result = fm.compare(X, Y, features=pca(4), n_resamples=99, rng=0)
    np.testing.assert_allclose(result.witness(Y[:1]), result.witness(Y)[:1], rtol=1e-5)


def test_compare_withholds_dropped_and_design_columns_from_the_map():
    pandas, seen = pytest.importorskip("pandas"), set()
    x, y = (
        pandas.DataFrame({"b": z[:, 3], "site": z[:, 1] > 0, "id": range(len(z)), "a": z[:, 0]})
        for z in (X, Y)
    )

    def record(batch):
        seen.add(tuple(batch.columns))
        return batch

    run = partial(fm.compare, n_resamples=99, rng=0)
    result = run(x, y.drop(columns="id"), features=record, drop="id", strata="site")
    expected = run(X[:, [3, 0]], Y[:, [3, 0]], strata=(X[:, 1] > 0, Y[:, 1] > 0))
    assert result.statistic == pytest.approx(expected.statistic)
    np.testing.assert_allclose(result.witness(y.iloc[:3, ::-1]), expected.witness(Y[:3, [3, 0]]))
    run(x, y, features=record, columns=["a", "b"])
    assert seen == {("b", "a")}
    with pytest.raises(ValueError, match="points lacks 'b'"):
        result.witness(y[["a"]])
    with pytest.raises(TypeError, match="points must be a table"):
        result.witness(Y)
    with pytest.raises(TypeError, match="inside the features function"):
        run(X, Y, features=_last_two, drop=0)


def test_compare_checks_its_options_before_the_costly_map():
    with pytest.raises(ValueError, match="alpha"):
        fm.compare(X, Y, features=lambda batch: pytest.fail("called"), alpha=5)


def test_compare_draws_the_original_images():
    figure = pytest.importorskip("matplotlib.figure").Figure
    x, y = np.random.default_rng(0).integers(200, size=(2, 60, 3, 8, 8), dtype=np.uint8)
    y[:, 0] = 255
    result = fm.compare(x, y, features=lambda batch: batch.mean(axis=(2, 3)), n_resamples=99, rng=0)
    axes = figure().subplots(1, 2)
    result.plot("images", ax=axes)
    first_tile = axes[1].images[0].get_array()[2:50:6, 2:50:6]
    np.testing.assert_array_equal(first_tile, np.moveaxis(y[result.typical_rows[1][0]], 0, -1))
    result.plot(ax=figure().subplots(2, 3))
    assert "feature 0" in result.to_html()
