from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.signal import lfilter

import flashmmd as fm
import oracle
from flashmmd._generative.gap import Batches
from support import slow

ONE_KERNEL = fm.Gaussian(1.5)


def draw(sizes=(40, 30, 50), shifts=(0.3, 1.0), columns=3, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(size, columns)) + at for size, at in zip(sizes, (0, *shifts), strict=True)]


def dense_mmd2(x, y, kernel):
    k, m = oracle.gram(np.vstack([x, y]), kernel), len(x)
    within = (block[~np.eye(len(block), dtype=bool)].mean() for block in (k[:m, :m], k[m:, m:]))
    return sum(within) - 2 * k[:m, m:].mean()


@pytest.mark.parametrize(
    ("sizes", "kernels", "error"),
    [
        ((40, 21, 130), None, 1e-10),
        ((40, 21, 130), [fm.Energy(), fm.Linear(), fm.Polynomial(), "matern"], 1e-10),
        ((500, 300, 300), "laplace", 1e-3),  # These are enough rows for the rounded path.
    ],
)
def test_the_gaps_match_the_dense_oracle(sizes, kernels, error):
    reference, a, b = draw(sizes)
    result = fm.relative_test(reference, a, b, kernels, n_bandwidths=3, rng=0)
    dense = np.array([[dense_mmd2(reference, y, kernel) for kernel in result.kernels] for y in (a, b)])
    np.testing.assert_allclose(result.kernel_statistics, dense[0] - dense[1], rtol=error)
    np.testing.assert_allclose(result.mmd2, dense.mean(axis=1), rtol=error)
    assert result.statistic == pytest.approx((dense[0] - dense[1]).mean(), rel=error)


def test_the_variance_is_that_of_leaving_out_each_batch():
    """The samples lie so far apart that the quadratic part is negligible."""
    samples = draw((24, 17, 30), shifts=(60, -100))
    batch = [np.arange(len(rows)) % 7 for rows in samples]
    member = np.eye(21)[np.concatenate([own + 7 * at for at, own in enumerate(batch)])]
    gram = oracle.gram(np.vstack(samples), fm.Linear())
    np.fill_diagonal(gram, 0)
    gap = Batches(list(map(np.bincount, batch))).gap(member.T @ gram @ member, 0)

    def without(at, left_out):
        r, a, b = (rows[batch[at] != left_out] if k == at else rows for k, rows in enumerate(samples))
        return dense_mmd2(r, a, fm.Linear()) - dense_mmd2(r, b, fm.Linear())

    variance = sum(6 * np.var([without(at, left_out) for left_out in range(7)]) for at in range(3))
    assert gap.standard_error**2 == pytest.approx(variance, rel=1e-4)


def test_swapping_the_samples_swaps_the_answer_and_the_interval_agrees_with_the_pvalue():
    reference, a, b = draw()
    first, second = (fm.relative_test(reference, *pair, ONE_KERNEL, rng=0) for pair in ((a, b), (b, a)))
    assert (first.closer, second.closer, first.verdict) == ("a", "b", "differ")
    assert first.statistic == pytest.approx(-second.statistic)
    assert first.low < first.statistic < first.high < 0 < second.low
    at_the_edge = fm.relative_test(reference, a, b, ONE_KERNEL, alpha=first.pvalue, rng=0)
    assert at_the_edge.high == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize(
    ("sizes", "shift", "columns", "least"),
    [
        ((100, 100, 20), 0.5, 1, 0),  # Without the slope, the small sample would often seem closer.
        slow((100, 100, 20), 0, 1, 0),
        slow((40, 40, 40), 0, 50, 0.01),
        slow((40, 40, 40), 1, 2, 0.02),
    ],
)
@pytest.mark.slow
def test_samples_that_are_equally_far_are_seldom_told_apart(sizes, shift, columns, least):
    kernel, trials = fm.Gaussian(1.5 * columns**0.5), 400 if least else 150
    drawn = (draw(sizes, (shift, -shift), columns, seed) for seed in range(trials))
    rate = np.mean([fm.relative_test(*samples, kernel, permute="rows", rng=0).reject for samples in drawn])
    assert least <= rate <= 0.07


@pytest.mark.parametrize("rows", [40, 400])
def test_equal_samples_give_no_evidence(rows):
    reference, a, _ = draw((rows,) * 3)
    assert fm.relative_test(reference, a, a, n_bandwidths=2, rng=0).pvalue > 0.99
    assert fm.relative_test(*(np.full((rows + k, 3), 0.1) for k in range(3)), rng=0).pvalue > 0.9


def test_kernels_that_disagree_are_pointed_out():
    reference, a, b = draw((300, 300, 300), (0, 0.6), columns=1)
    result = fm.relative_test(reference, a.round(), b, [fm.Gaussian(0.05), fm.Gaussian(3)], rng=0)
    assert result.kernel_statistics[0] > 0 > result.kernel_statistics[1]
    assert "1 favour a and 1 favour b" in str(result)


def test_copies_and_shared_rows_do_not_decide_it():
    reference, a, b = draw((100, 100, 100), (0, 0), columns=30)
    narrow = fm.Gaussian(2)
    for changed, words in (
        (a[np.arange(200) % 100], "copies"),
        (np.vstack([reference[:70], a]), "set aside"),
    ):
        assert fm.relative_test(reference, changed, b, narrow, permute="rows", rng=0).reject
        guarded = fm.relative_test(reference, changed, b, narrow, rng=0)
        assert not guarded.reject
        assert guarded.notes[0].startswith("For reference and a: ")
        assert words in guarded.notes[0]


def test_rows_that_follow_their_neighbours_widen_the_interval():
    samples = [lfilter([0.6], [1, -0.8], rows, axis=0) for rows in draw((900, 900, 900), (0.2, -0.2))]
    guarded, plain = (fm.relative_test(*samples, ONE_KERNEL, permute=p, rng=0) for p in ("auto", "rows"))
    assert guarded.high - guarded.low > 2 * (plain.high - plain.low)
    assert "follow their neighbours" in guarded.notes[0]


@pytest.mark.parametrize("rows", [2, 19])
def test_too_few_rows_cannot_tell(rows):
    with pytest.warns(fm.FlashmmdWarning, match=f"a has only {rows} independent rows"):
        result = fm.relative_test(*draw((40, rows, 40), (0, 5)), n_bandwidths=2)
    assert (result.verdict, result.closer, result.low, result.pvalue) == ("cannot tell", None, None, 1)
    assert result.mmd2[0] < result.mmd2[1]
    assert "cannot tell" in str(result)


def test_a_kernel_of_ones_own_and_an_executor_change_nothing():
    samples = draw()
    expected = fm.relative_test(*samples, ONE_KERNEL, rng=0)
    own = fm.DistanceKernel(lambda t: np.exp(-t * t / 2), 1.5)
    assert fm.relative_test(*samples, own, rng=0).pvalue == pytest.approx(expected.pvalue)
    with ThreadPoolExecutor(2) as pool:
        assert fm.relative_test(*samples, ONE_KERNEL, rng=0, executor=pool).to_dict() == expected.to_dict()


def test_bad_names_and_precomputed_kernels_are_refused():
    for options, error, message in [
        ({"names": ("x", "y")}, TypeError, "three strings"),
        ({"names": ("x", "y", "x")}, ValueError, "same name"),
        ({"kernels": fm.Precomputed(np.eye(120))}, ValueError, "needs the rows themselves"),
    ]:
        with pytest.raises(error, match=message):
            fm.relative_test(*draw(), **options)


def test_the_print_and_the_plot_use_the_names():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    result = fm.relative_test(*draw(), names=("real", "new\x1b", "old"), n_bandwidths=2, rng=0)
    assert result.closer == "a"
    assert r"new\x1b is closer to real than old is" in str(result)
    figure = result.plot()
    labels = [[label.get_text() for label in ax.get_yticklabels()] for ax in figure.axes]
    pyplot.close(figure)
    assert (len(labels), len(labels[0]), labels[0][0]) == (2, 5, "all kernels")
