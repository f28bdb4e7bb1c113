import json
import math

import numpy as np
import pytest

import flashmmd as fm
import oracle
from flashmmd._explain.effect import pooled_effect_size
from support import on_cpu, slow

KERNELS = [fm.Gaussian(1.3), fm.Laplace(2), fm.Energy(), fm.Linear(), fm.Polynomial()]
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(130, 3)), RNG.normal(0.5, 1, (210, 3))


def numbers(effect):
    return [effect.estimate, effect.low, effect.high, effect.standard_error]


def true_mmd2(columns, bandwidth, shift, scale):
    def mean_kernel(variance, gap):
        total = bandwidth**2 + variance
        return (bandwidth**2 / total) ** (columns / 2) * math.exp(-(gap**2) / (2 * total))

    return max(mean_kernel(2, 0) + mean_kernel(2 * scale**2, 0) - 2 * mean_kernel(1 + scale**2, shift), 0)


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_estimate_is_the_unbiased_mmd2(kernel):
    k = oracle.gram(np.vstack([X, Y]), kernel)
    expected = oracle.mmd2_of_gram(k, np.arange(340) < 130)[0]
    effect = fm.effect_size(X, Y, kernel)
    assert effect.estimate == pytest.approx(expected, rel=1e-10)
    assert 0 < effect.low < effect.estimate < effect.high
    given = fm.effect_size(np.arange(130), np.arange(130, 340), fm.Precomputed(k))
    assert numbers(given) == pytest.approx(numbers(effect), rel=1e-3)


@pytest.mark.parametrize("shift", [0, 1])
def test_standard_error_matches_the_closed_form_for_linear(shift):
    x, y = np.split(np.random.default_rng(1).normal(size=(2000, 40)), [1500])
    noise = 1 / 1500 + 1 / 500
    expected = math.sqrt(4 * shift**2 * noise + 2 * 40 * noise**2)
    y[:, 0] += shift
    assert fm.effect_size(x, y, fm.Linear()).standard_error == pytest.approx(expected, rel=0.15)


def test_clusters_leave_their_own_pairs_out():
    rng = np.random.default_rng(2)
    labels = np.concatenate([rng.integers(0, 40, 130), rng.integers(40, 200, 210).clip(100)])  # one is large
    k = np.where(labels[:, None] == labels, np.nan, oracle.gram(np.vstack([X, Y]), fm.Gaussian(1)))
    expected = np.nanmean(k[:130, :130]) + np.nanmean(k[130:, 130:]) - 2 * k[:130, 130:].mean()
    found = fm.effect_size(X, Y, fm.Gaussian(1), groups=np.split(labels.astype(str), [130]))
    assert found.estimate == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(("rows", "copies"), [(110, 3), (9, 50)])
def test_copies_within_clusters_add_no_information(rows, copies):
    x, y, labels = X[:rows], Y[: rows + 5], np.repeat(np.arange(2 * rows + 5), copies)
    copied = [np.repeat(sample, copies, axis=0) for sample in (x, y)]
    found = fm.effect_size(*copied, fm.Gaussian(2), groups=np.split(labels, [rows * copies]))
    assert numbers(found) == pytest.approx(numbers(fm.effect_size(x, y, fm.Gaussian(2))), rel=1e-8)


@pytest.mark.parametrize(
    ("columns", "sizes", "shift", "scale", "is_clustered"),
    [
        (1, (80, 80), 0, 1, False),
        slow(1, (80, 80), 0.3, 1, False),
        slow(1, (150, 40), 1.5, 1, False),
        (10, (40, 120), 0.7, 1, False),
        slow(10, (80, 80), 0, 1.5, False),
        (2, (40, 30), 0.8, 1, True),
    ],
)
def test_intervals_cover_and_the_test_holds_its_level(columns, sizes, shift, scale, is_clustered):
    rng, kernel, trials = np.random.default_rng(3), fm.Gaussian(math.sqrt(2 * columns)), 200
    truth, found = true_mmd2(columns, kernel.bandwidth, shift, scale), []
    for _ in range(trials):
        labels = np.repeat(np.arange(sum(sizes)), rng.integers(1, 6, sum(sizes)) if is_clustered else 1)
        z = 0.8 * rng.normal(size=(sum(sizes), columns))[labels] + 0.6 * rng.normal(
            size=(len(labels), columns)
        )
        in_x = labels < sizes[0]
        x, y = z[in_x], scale * z[~in_x] + shift * np.eye(columns)[0]
        groups = (labels[in_x], labels[~in_x]) if is_clustered else None
        found.append(fm.effect_size(x, y, kernel, confidence=0.8, groups=groups, n_threads=1))
    # Three standard errors, at rates that 200 trials can measure. Near the null it may cover more.
    coverage = np.mean([effect.low <= truth <= effect.high for effect in found])
    assert 0.715 <= coverage <= 0.96
    assert 0.08 <= np.mean([effect.exceeds(truth, alpha=0.2).reject for effect in found]) <= 0.285


@pytest.mark.parametrize(("shares", "sizes"), [((0, 0.05), (100, 100)), slow((0.5, 0.9), (90, 15))])
def test_intervals_cover_where_a_sample_may_miss_a_rare_value(shares, sizes):
    rng, truth = np.random.default_rng(5), 2 * (1 - math.exp(-0.5)) * (shares[0] - shares[1]) ** 2
    draws = (
        [rng.random(size) < share for share, size in zip(shares, sizes, strict=True)] for _ in range(200)
    )
    found = [fm.effect_size(x, y, fm.Gaussian(1), n_threads=1) for x, y in draws]
    assert np.mean([effect.low <= truth <= effect.high for effect in found]) >= 0.92


def test_the_tolerance_test_agrees_with_the_interval():
    effect = fm.effect_size(X, Y, confidence=0.9)
    assert effect.exceeds(effect.low).pvalue == pytest.approx(0.05)
    assert effect.exceeds(effect.high).pvalue == pytest.approx(0.95)
    pvalues = [effect.exceeds(tolerance).pvalue for tolerance in [0, *np.geomspace(1e-6, 1e300, 1000)]]
    assert pvalues == sorted(pvalues)


@pytest.mark.parametrize("kernel", [None, fm.Energy(), fm.Linear()], ids=str)
@pytest.mark.parametrize("sizes", [(2, 2), (2, 50), (3, 3), (4, 4)])
def test_tiny_samples_get_a_wide_finite_interval(kernel, sizes):
    effect = fm.effect_size(X[: sizes[0]], Y[: sizes[1]], kernel)
    assert np.isfinite(numbers(effect)).all()
    assert effect.low == 0
    assert effect.high > 3 * fm.effect_size(X, Y, effect.kernel).estimate
    assert "rough guide" in str(effect)


def test_constant_samples_do_not_pass_for_certainty():
    apart, alike = (fm.effect_size([0] * 10, [value] * 10, fm.Gaussian(1)) for value in (1, 0))
    assert apart.low < apart.estimate / 1.5
    assert (alike.low, alike.exceeds(0).reject) == (0, False)
    assert alike.high > 0.01


@pytest.mark.parametrize(("scale", "offset"), [(1e-20, 0), (1e20, 0), (1, 1e8)])
def test_scale_and_offset_do_not_matter(scale, offset):
    x, y = scale * X + offset, scale * Y + offset
    assert numbers(fm.effect_size(x, y)) == pytest.approx(numbers(fm.effect_size(X, Y)), rel=1e-6)
    linear = np.divide(numbers(fm.effect_size(x, y, fm.Linear())), scale**2)
    assert linear == pytest.approx(numbers(fm.effect_size(X, Y, fm.Linear())), rel=1e-2)


def test_the_default_kernel_is_that_of_mmd_test():
    x, y = np.random.default_rng(4).exponential(size=(2, 2100, 2))  # too many for exact quantiles
    expected = fm.mmd_test(x, y, n_resamples=20, rng=0).kernels[0].bandwidth
    found = fm.effect_size(x, y).kernel
    assert found.bandwidth == pytest.approx(expected, rel=0.01)
    assert found == fm.effect_size(x, y).kernel
    with on_cpu() as runtime:
        quick = pooled_effect_size(np.vstack([x, y]), (2100, 2100), runtime)
    assert quick.kernel.bandwidth == pytest.approx(expected, rel=0.15)
    assert numbers(quick) == pytest.approx(numbers(fm.effect_size(x, y, quick.kernel)), rel=1e-3)


def test_printed_and_plain_forms():
    effect = fm.effect_size(X[:, 0], Y[:, 0] + 1, fm.Linear())
    assert "approximate" in str(effect)
    cohen = (Y[:, 0].mean() + 1 - X[:, 0].mean()) / math.sqrt((X[:, 0].var() + Y[:, 0].var()) / 2)
    assert f"{cohen:.2g} standard deviations" in str(effect)
    assert json.loads(json.dumps(effect.to_dict(), allow_nan=False))["high"] == effect.high
    for tolerance, verdict in ((0.1, "exceeds the tolerance"), (9, "not shown to exceed the tolerance")):
        result = effect.exceeds(tolerance)
        assert isinstance(result, fm.TestResult)
        assert result.null_distribution is None
        assert all(words in str(result) for words in (verdict, "approximate"))
        assert "one distribution" not in str(result)
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["tolerance"] == tolerance


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fm.effect_size(X, Y, confidence=95), "0.95 means 95%"),
        (lambda: fm.effect_size(X, Y, groups=(range(130), range(210))), "Group 0 has rows in both"),
        (lambda: fm.effect_size(X, Y, groups=([-1] * 130, range(210))), "all of x in one cluster"),
        (lambda: fm.effect_size(X, Y, groups=([0, 1], [2, 3])), "one label per row"),
        (lambda: fm.effect_size(X * 1e100, Y, fm.Linear()), "overflows"),
        (lambda: fm.effect_size(X, Y).exceeds(-0.1), "tolerance must be 0 or more"),
        (lambda: fm.effect_size(X, Y).exceeds(0.1, alpha=5), "alpha must lie"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
