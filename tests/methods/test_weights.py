"""`sample_weight=` in the kernel tests, `mmd2` and `witness`."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.sparse import csr_array

import flashmmd as fm
import oracle
import weighted_nulls
from flashmmd._base.seed import Seed
from flashmmd._engine.cluster import tiles
from flashmmd._units.arrangements import Arrangement
from flashmmd._units.flips import SignFlips
from flashmmd._units.labellings import unpack
from flashmmd._units.weights import effective_size, read_weights, tail_index
from support import slow_but

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(210, 3)), RNG.normal(0.2, size=(150, 3))
WX, WY = RNG.normal(1, 0.9, size=210), RNG.random(150)
PAIR, Z = (WX, WY), np.vstack([X, Y])
KERNELS = [
    fm.Gaussian(1),
    fm.Laplace(2),
    fm.IMQ(1),
    fm.Matern(2, 2.5, "l1"),
    fm.Energy(),
    fm.Polynomial(),
]
TESTS = [fm.mmd_fuse, fm.mmd_agg, fm.mmd_test, fm.energy_test]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


def dense(kernel, unbiased=True):
    return oracle.weighted_mmd2(oracle.gram(Z, kernel), WX, WY, unbiased)


@pytest.mark.parametrize("unbiased", [True, False])
def test_mmd2_is_the_dense_one(exact_backend, unbiased):
    found = fm.mmd2(X, Y, KERNELS, unbiased, sample_weight=PAIR, **exact_backend)
    assert found == pytest.approx([dense(kernel, unbiased) for kernel in KERNELS], abs=1e-11)


def test_the_linear_kernel_ignores_an_offset():
    """Unbiased and weighted, it would depend a little on the origin, so that is the rows' centre."""
    for unbiased, error in ((False, 1e-9), (True, 1e-4)):
        found = fm.mmd2(X + 1e6, Y + 1e6, fm.Linear(), unbiased, sample_weight=PAIR)
        assert found == pytest.approx(dense(fm.Linear(), unbiased), abs=error)


def test_kernels_of_the_caller_take_weights():
    gram, rows = oracle.gram(Z, fm.Gaussian(1)), np.split(np.arange(360), [210])
    own = fm.DistanceKernel(lambda t: np.exp(-t * t / 2), 1)
    found = fm.mmd2(X, Y, own, sample_weight=PAIR), fm.mmd2(*rows, fm.Precomputed(gram), sample_weight=PAIR)
    assert found == pytest.approx([dense(fm.Gaussian(1))] * 2, abs=1e-12)


def test_whole_weights_are_repeated_rows():
    counts = np.random.default_rng(1).integers(3, size=210)
    repeated, kernel = X.repeat(counts, axis=0), fm.Gaussian(1)
    assert fm.mmd2(X, Y, KERNELS, False, sample_weight=(counts, None)) == pytest.approx(
        fm.mmd2(repeated, Y, KERNELS, False)
    )
    assert fm.witness(X, Y, Y[:5], kernel, sample_weight=(counts, None)) == pytest.approx(
        fm.witness(repeated, Y, Y[:5], kernel)
    )
    assert fm.mmd2(X, Y, KERNELS, sample_weight=(None, np.full(150, 7))) == pytest.approx(
        fm.mmd2(X, Y, KERNELS)
    )


@pytest.mark.parametrize("kernel", [fm.Gaussian(1), fm.Energy(), fm.Linear()], ids=str)
def test_the_witness_leaves_each_row_out_of_its_weighted_mean(kernel):
    gram, others = oracle.gram(Z, kernel), 1 - np.eye(360)
    x_weights, y_weights = np.append(WX, 0 * WY) * others, np.append(0 * WX, WY) * others
    expected = np.average(gram, 1, x_weights) - np.average(gram, 1, y_weights)
    assert fm.witness(X, Y, kernel=kernel, sample_weight=PAIR) == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("test", TESTS)
def test_the_statistics_are_the_dense_ones(test, device):
    result = test(X, Y, sample_weight=PAIR, n_resamples=99, rng=0, device=device)
    assert result.kernel_statistics == pytest.approx(list(map(dense, result.kernels)), rel=0.01, abs=2e-5)
    assert result.effective_sample_sizes == pytest.approx([w.sum() ** 2 / (w @ w) for w in PAIR])
    assert (result.permuted, result.engine, result.device[:4]) == (None, "table", device)
    assert "the level is asymptotic" in str(result)
    plain = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert pickle.loads(pickle.dumps(result)).to_dict() == plain


def test_the_null_flips_the_signs_of_the_batches_residuals():
    """The row and column effects come from a general solver here."""
    kernel, options = fm.Gaussian(1), {"n_resamples": 4200, "engine": "gram", "rng": 0}
    result = fm.mmd_test(X, Y, kernel, sample_weight=PAIR, **options)
    units = Arrangement("auto", weights=read_weights(PAIR, (210, 150)))
    flips = SignFlips.of_weights(units, (210, 150), 4200, 0.05, Seed(0))
    count = len(flips.masses)
    members, apart = np.eye(count)[flips.batches.unit_of_row] * flips.weights[:, None], 1 - np.eye(count)
    table, masses = members.T @ oracle.gram(Z[flips.order], kernel) @ members * apart, members.sum(axis=0)
    shares = apart * flips.pooling
    effects = np.linalg.solve(masses[:, None] * shares + np.diag(shares @ masses), table @ flips.pooling)
    products = (table - np.outer(masses, effects) - np.outer(effects, masses)) * apart
    signs = flips.signs * (1 - 2 * unpack(flips.labellings.words(None, 0, 4201), count))
    assert abs(signs[1:].mean()) < 0.01
    null = np.sum((signs[1:] * flips.stretches) @ products * signs[1:] * flips.stretches, axis=1)
    squares = np.square(products * np.outer(flips.stretches, flips.stretches))
    null *= max(1, flips.swapped @ squares @ flips.swapped / squares.sum()) ** 0.5
    assert result.null_distribution == pytest.approx(
        null + dense(kernel) - signs[0] @ products @ signs[0], abs=1e-12
    )


@pytest.mark.parametrize("scale", [2.0**-600, -3, 2.0**1000])
def test_the_scale_of_the_weights_does_not_matter(scale):
    first, second = (fm.mmd_test(X, Y, sample_weight=(own * WX, WY), rng=0) for own in (1, scale))
    assert (second.statistic, second.pvalue) == pytest.approx((first.statistic, first.pvalue))


def test_no_weights_at_all_give_the_exact_test():
    assert (
        fm.mmd_test(X, Y, sample_weight=(None, None), rng=0).to_dict() == fm.mmd_test(X, Y, rng=0).to_dict()
    )


@pytest.mark.parametrize("device", DEVICES)
def test_threads_and_jobs_change_nothing(monkeypatch, device):
    monkeypatch.setattr(tiles, "job_count", lambda *_: 5)
    options = {"sample_weight": PAIR, "n_resamples": 99, "rng": 0, "device": device}
    alone = fm.mmd_fuse(X, Y, **options, n_threads=1)
    assert fm.mmd_fuse(X, Y, **options, n_threads=3).to_dict() == alone.to_dict()
    with ThreadPoolExecutor(2) as pool:
        shared = fm.mmd_fuse(X, Y, **options, executor=pool)
    error = 0.01 * alone.null_distribution.std() if device == "cuda" else 0  # The host then runs the pilot.
    assert np.abs(shared.null_distribution - alone.null_distribution).max() <= error


@pytest.mark.parametrize("test", TESTS)
def test_weights_make_and_undo_a_difference(test):
    x, y, options = weighted_nulls.shifted(np.random.default_rng(0), 0.6, 500, 500)
    assert test(x, y, **options, n_resamples=199, rng=0).verdict == "no difference found"
    assert (
        test(
            y + 1e-9, x - [0.6, 0, 0], sample_weight=(np.exp(0.6 * y[:, 0]), None), n_resamples=199, rng=0
        ).pvalue
        == 0.005
    )
    assert test(0 * X, 0 * Y, sample_weight=PAIR, n_resamples=99, rng=0).pvalue == 1


@pytest.mark.filterwarnings("ignore:One sample's rows are worth only", "ignore:.* so the test left that part")
@pytest.mark.parametrize("name", slow_but(list(weighted_nulls.SYNTHETIC), "rows split into copies"))
def test_the_level_holds_roughly(name):
    """bench/weights.py measures it closely."""
    pvalues = []
    for seed in range(40):
        x, y, options = weighted_nulls.SYNTHETIC[name](np.random.default_rng(seed))
        weights = options["sample_weight"][0]
        if tail_index(weights) <= 0.6 and effective_size(weights) >= 50:  # Others are refused.
            pvalues.append(fm.mmd_test(x, y, fm.Gaussian(1.5), **options, n_resamples=99, rng=seed).pvalue)
    assert len(pvalues) >= 15
    assert np.count_nonzero(np.array(pvalues) <= 0.05) <= 5


def test_copies_give_their_weight_to_their_original():
    x, y, options = weighted_nulls.copies(np.random.default_rng(0))
    result = fm.mmd_test(x, y, fm.Gaussian(1), **options, engine="gram", rng=0)
    distinct, kinds = np.unique(x, axis=0, return_inverse=True)
    merged = np.bincount(kinds.ravel(), options["sample_weight"][0])
    assert result.statistic == pytest.approx(
        fm.mmd2(distinct, y, fm.Gaussian(1), sample_weight=(merged, None))
    )
    assert "with the sum of its weights" in result.notes[0]


def test_the_same_rows_under_other_weights_differ():
    x = np.random.default_rng(0).normal(size=(500, 2))
    result = fm.mmd_test(x, x, sample_weight=(np.exp(x[:, 0] / 2), None), rng=0)
    assert result.reject
    assert result.notes[0].startswith("500 rows are in both samples. With weights they stay")


def test_weights_that_cancel_within_groups_leave_enough_rows():
    rng = np.random.default_rng(0)
    x, weights = X.repeat(2, axis=0) + rng.normal(0, 0.001, (420, 3)), np.tile([30, -29], 210)
    with pytest.raises(ValueError, match="effective rows"):
        fm.mmd_test(x, Y + 1, sample_weight=(weights, None))
    groups = np.arange(420) // 2, -1 - np.arange(150)
    assert fm.mmd_test(x, Y + 1, sample_weight=(weights, None), groups=groups, rng=0).reject


def test_the_tail_index_ignores_a_step_between_two_kinds_of_rows():
    pareto = (np.arange(1, 2001) / 2001) ** -0.7
    assert tail_index(pareto) == pytest.approx(0.7, abs=0.04)
    assert tail_index(np.repeat([50.0, 1, 0], [20, 5000, 100])) < 0.1


def replaced(row, value):
    return np.where(np.arange(210) == row, value, WX), None


@pytest.mark.parametrize(
    "function",
    [fm.mmd_fuse, fm.compare, fm.witness, lambda x, y, **options: fm.mmd2(x, y, fm.Linear(), **options)],
)
@pytest.mark.parametrize(
    ("weights", "error", "message"),
    [
        (WX, TypeError, r"must be a pair .* sample_weight=\(w, None\)"),
        ("w", TypeError, "Only compare takes a column's name|needs tables"),
        ((WY, WX), ValueError, r"for x has shape \(150,\), but x has 210 rows"),
        (replaced(7, np.nan), ValueError, r"for x is missing \(NaN\) at row 7"),
        (replaced(9, -np.inf), ValueError, "for x is infinite at row 9"),
        ((None, np.tile([1, -1], 75)), ValueError, "weights of y add up to 0"),
        ((None, np.zeros(150)), ValueError, "weights of y add up to 0"),
        ((["1"] * 210, None), TypeError, "for x holds text"),
        ((np.eye(210)[0], None), ValueError, "1 effective rows"),
    ],
)
def test_bad_weights_are_refused_with_the_cause(function, weights, error, message):
    with pytest.raises(error, match=message):
        function(X, Y, sample_weight=weights)


@pytest.mark.parametrize(
    ("test", "options", "message"),
    [
        *(
            (test, {"strata": np.arange(360) % 2}, "strata= .* cannot be combined")
            for test in (fm.compare, fm.energy_test)
        ),
        *(
            (test, {"max_pairs": 5000}, "max_pairs= .* cannot be combined")
            for test in (fm.compare, fm.mmd_fuse)
        ),
        (fm.mmd_fuse, {"engine": "count"}, "engine='count' cannot be combined"),
        (fm.mmd_agg, {"resampling": "wild"}, "resampling='wild' cannot be combined"),
        (fm.mmd_test, {"null": "spectral"}, "null='spectral' cannot be combined"),
        (fm.mmd_test, {"groups": np.arange(360) // 30}, "The 7 groups of x are worth 6 effective ones"),
        (
            fm.mmd_test,
            {"sample_weight": (np.arange(210) < 49, None)},
            "210 rows of x are worth 49 effective rows",
        ),
    ],
)
def test_what_has_no_sound_weighted_form_is_refused(test, options, message):
    with pytest.raises(ValueError, match=message):
        test(X, Y, **{"sample_weight": PAIR} | options)


def test_a_heavy_tail_is_refused():
    x = np.random.default_rng(0).normal(size=(2000, 2))
    with pytest.raises(ValueError, match="weights of x have too heavy a tail"):
        fm.mmd_test(x, x + 1, sample_weight=(np.arange(1, 2001) ** -0.7, None))


def undercovered():
    """Return a null in which x lacks its heaviest rows, so that its weights look moderate."""
    draws = (weighted_nulls.narrowed(np.random.default_rng(seed), 0.4, 400) for seed in range(999))
    x, y, options = next(draw for draw in draws if tail_index(draw[2]["sample_weight"][0]) < 0.45)
    return x, y[:400], options["sample_weight"][0]


@pytest.mark.parametrize("test", [fm.compare, fm.mmd_test])
def test_rows_beyond_the_reach_of_the_weights_raise_no_false_alarm(test):
    (x, y, weights), options = undercovered(), {"n_resamples": 99, "rng": 0}
    assert test(x, y, sample_weight=(weights, None), permute="rows", **options).reject
    with pytest.warns(fm.FlashmmdWarning, match="of x lies where y has no rows") as caught:
        result = test(y, x, sample_weight=(None, weights), **options)
    assert result.verdict == "cannot tell"
    assert result.effective_sample_sizes == (400, effective_size(weights))
    share = float(str(caught[0].message).partition("%")[0]) / 100
    assert share == pytest.approx(np.mean(np.abs(y[:, 0]) > np.abs(x[:, 0]).max()), abs=0.03)


@pytest.mark.parametrize("form", [csr_array, lambda rows: rows[:, 0], lambda rows: rows[:, None, ::-1]])
def test_a_difference_within_reach_is_still_found(form, keeps_sparse):
    x, y, weights = undercovered()
    y[np.abs(y[:, 0]) < 0.6, 0] = 0.5
    with pytest.warns(fm.FlashmmdWarning, match="left that part out"):
        assert fm.mmd_test(form(x), form(y), fm.Gaussian(0.5), sample_weight=(weights, None), rng=0).reject


def test_the_reach_is_found_along_a_mixture_of_columns():
    draws = (weighted_nulls.turned(np.random.default_rng(seed)) for seed in range(999))
    x, y, options = next(draw for draw in draws if tail_index(draw[2]["sample_weight"][0]) < 0.5)
    with pytest.warns(fm.FlashmmdWarning, match="left that part out"):
        assert not fm.mmd_test(x, y, **options, n_resamples=99, rng=0).reject


def test_a_gap_that_the_weights_cannot_explain_is_a_difference():
    x, y, weights = undercovered()
    for wider, own in ((4, weights), (2, np.random.default_rng(0).permutation(weights))):
        assert fm.mmd_test(x, wider * y, sample_weight=(own, None), n_resamples=99, rng=0).reject


@pytest.mark.parametrize("test", [fm.compare, *TESTS])
def test_the_halves_of_a_random_walk_cannot_be_told(test):
    with pytest.warns(fm.FlashmmdWarning, match="independent ones, and a test with weights needs 10"):
        result = test(*np.split(Z.cumsum(axis=0), [210]), sample_weight=PAIR, n_resamples=99, rng=0)
    assert (result.verdict, result.pvalue, len(result.warnings)) == ("cannot tell", 1, 1)
    assert "cannot tell" in str(result)


def test_an_alpha_beyond_the_flips_cannot_be_told():
    with pytest.warns(fm.FlashmmdWarning, match="Use at least 9999 resamples"):
        assert fm.mmd_test(X, Y + 1, sample_weight=PAIR, alpha=1e-4).verdict == "cannot tell"
