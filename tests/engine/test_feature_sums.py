"""The native codes and sums, and the estimates from them, against dense float64 arithmetic."""

import numpy as np
import pytest

import flashmmd as fm
import oracle
from flashmmd import _cpu
from flashmmd._base.seed import Seed
from flashmmd._engine.features.fourier import FourierSums
from flashmmd._engine.features.nystrom import NystromSums
from flashmmd._engine.frame import Frame
from flashmmd._engine.points import Points
from flashmmd._engine.reference import Reference
from flashmmd._rows.reader import Reader
from flashmmd._rows.samples import Samples
from flashmmd._units.labellings import pack
from support import on_cpu

SPECTRAL = [
    fm.Gaussian(0.7),
    fm.Laplace(3),
    fm.Gaussian(2),
    fm.IMQ(1),
    fm.RationalQuadratic(1, alpha=2.5),
    fm.Matern(2, 0.5),
    fm.Matern(2, 2.5),
    fm.Matern(2, 0.5, "l1"),
]
OTHERS = [
    fm.Gaussian(500),
    fm.Matern(3, 1.5, "l1"),
    fm.Energy(),
    fm.Energy(0.5),
    fm.Linear(),
    fm.Polynomial(2),
]


def points(rows):
    return Points.of(rows, Frame(np.zeros(rows.shape[1]), 1.0, False, 1.0))


def by_row(codes, rows):
    assert not codes[:, rows:].any()
    return codes[:, :rows].transpose(1, 0, 2).reshape(rows, -1)


def estimate(z, labels, kernels, size, chances=None, chunk=64, is_fourier=False):
    reference = Reference.of(Reader.of(Samples.of_two(z[:2], z[2:], is_streamed=True)), Seed(0))
    with on_cpu() as runtime:
        arguments = (reference, kernels, size, len(labels), runtime)
        sums = FourierSums(*arguments, Seed(0)) if is_fourier else NystromSums(*arguments)
        for start in range(0, len(z), chunk):
            rows = slice(start, start + chunk)
            sums.add(z[rows], pack(labels[:, rows]), None if chances is None else chances[rows])
        return sums.estimates(labels.sum(axis=1))


def shifted(m, n):
    rng = np.random.default_rng(1)
    labels = oracle.random_labellings(rng, m, n, 300)
    return rng.normal(size=(m + n, 3)) + 0.4 * labels[0, :, None], labels


def exact_estimates(z, labels, kernels):
    """The biased MMD², less its mean over all permutations."""
    m, rows = labels[0].sum(), len(z)
    grams = [oracle.gram(z, kernel) for kernel in kernels]
    means = [(np.trace(k) - k.sum() / rows) / (rows - 1) * (1 / m + 1 / (rows - m)) for k in grams]
    return oracle.permuted_mmd2(z, labels, kernels, unbiased=False) - np.array(means)[:, None]


def relative_errors(found, expected):
    return (found - expected).std(axis=1) / expected.std(axis=1)


@pytest.mark.parametrize(("rows", "labellings", "threads"), [(64, 1, 1), (4160, 67, 3), (128, 2700, 2)])
def test_marked_sums_are_exact(isa, rows, labellings, threads):
    rng = np.random.default_rng(0)
    codes = rng.integers(1024, size=(2, rows, 32), dtype=np.uint16)
    codes[0, :, :3] = 1023
    labels = rng.random((labellings, rows)) < 0.5
    labels[0] = True
    totals = np.full((2, labellings, 32), 7, np.int64)
    _cpu.Runner(isa, threads, None).add_marked_sums(codes, pack(labels), totals)
    np.testing.assert_array_equal(totals, 7 + labels.astype(float) @ codes)


@pytest.mark.parametrize("kernel", SPECTRAL + OTHERS, ids=str)
def test_codes_are_rounded_kernel_values(isa, kernel):
    z = np.random.default_rng(0).normal(size=(544, 3))
    values = oracle.gram(z, kernel)[:70]
    lowest, highest = np.quantile(values, [0.01, 0.99])
    gain, own = 1023 / (highest - lowest), points(z)
    codes = _cpu.Runner(isa, 2, None).landmark_codes(
        points(z[:70]).panels,
        70,
        own.panels,
        544,
        own.specs([kernel] * 2),
        [(lowest, gain, 1), (lowest, gain, 17)],
    )
    expected = np.clip((values - lowest) * gain, 0, 1023)
    np.testing.assert_allclose(by_row(codes, 70), np.hstack([expected[:, :32], expected]), atol=0.51, rtol=0)


def test_codes_are_rounded_waves(isa):
    rng = np.random.default_rng(0)
    z, frequencies, turns = rng.normal(size=(70, 3)), rng.normal(size=(528, 3)), [0.3, 1e4]
    codes = _cpu.Runner(isa, 2, None).wave_codes(points(z).panels, 70, points(frequencies).panels, 528, turns)
    angles = 2 * np.pi * np.hstack([turn * z @ frequencies.T for turn in turns]).reshape(70, -1, 16)
    expected = 511.5 * (1 + np.concatenate([np.cos(angles), np.sin(angles)], axis=2)).reshape(70, -1)
    np.testing.assert_allclose(by_row(codes, 70), expected, atol=0.51, rtol=0)


def test_bindings_refuse_wrong_shapes():
    runner, own = _cpu.Runner("baseline", 1, None), points(np.zeros((32, 2)))
    codes, words, totals = (
        np.zeros((1, 64, 32), np.uint16),
        np.zeros((1, 3), np.uint64),
        np.zeros((1, 3, 32), np.int64),
    )
    for arguments in (
        (codes[:, :60], words, totals),
        (codes, words[:, :2], totals),
        (codes, words[:0], totals),
    ):
        with pytest.raises(ValueError, match=r"codes|labels"):
            runner.add_marked_sums(*arguments)
    with pytest.raises(TypeError):
        runner.add_marked_sums(codes, words, totals.astype(np.int32))
    with pytest.raises(ValueError, match="blocks out of range"):
        runner.landmark_codes(own.panels, 32, own.panels, 32, own.specs([fm.Gaussian(1)]), [(0, 1, 2)])
    with pytest.raises(ValueError, match="whole blocks"):
        runner.wave_codes(own.panels, 32, own.panels, 31, [1.0])


@pytest.mark.parametrize("sizes", [(60, 60), (40, 90)])
def test_all_rows_as_landmarks_give_the_exact_mmd(sizes):
    z, labels = shifted(*sizes)
    kernels = SPECTRAL + OTHERS
    found, exact = estimate(z, labels, kernels, len(z)).values, exact_estimates(z, labels, kernels)
    assert relative_errors(found[:, 1:], exact[:, 1:]).max() < 0.04
    assert (np.abs(found - exact).max(axis=1) < 0.3 * exact[:, 1:].std(axis=1)).all()


def test_fourier_features_converge_to_the_exact_mmd():
    z, labels = shifted(40, 90)
    exact = exact_estimates(z, labels, SPECTRAL)
    few, many = (
        relative_errors(estimate(z, labels, SPECTRAL, size, chunk=130, is_fourier=True).values, exact)
        for size in (50, 10_000)
    )
    assert many.max() < 0.07 < few.min()


def test_chances_and_varying_sizes():
    z, _ = shifted(70, 70)
    chances = np.where(np.arange(140) < 70, 1 / 3, 0.7)
    labels = np.random.default_rng(2).random((400, 140)) < chances
    weights = np.vstack([labels, chances])
    weights = weights / weights.sum(axis=1)[:, None] - (1 - weights) / (1 - weights).sum(axis=1)[:, None]
    gaps, m = weights[:-1] - weights[-1], labels.sum(axis=1)
    squares, scales = ((gaps @ oracle.gram(z, SPECTRAL[2])) * gaps).sum(axis=1), 1 / m + 1 / (140 - m)
    expected = squares - scales * (squares / scales).mean()
    found = estimate(z, labels, SPECTRAL[2:3], 140, chances).values[0]
    np.testing.assert_allclose(found, expected, atol=0.05 * expected.std())


@pytest.mark.parametrize("is_fourier", [False, True])
def test_chunks_do_not_matter_and_ties_hold(is_fourier):
    z, labels = shifted(100, 100)
    z[100] = z[0]
    labels[1], labels[2] = ~labels[0], labels[0]
    labels[2, [0, 100]] = False, True
    found = estimate(z, labels, SPECTRAL, 40, is_fourier=is_fourier)
    whole = estimate(z, labels, SPECTRAL, 40, chunk=200, is_fourier=is_fourier)
    np.testing.assert_array_equal(found.values, whole.values)
    assert (np.ptp(found.values[:, :3], axis=1) <= found.tolerance).all()
    assert (found.tolerance < 1e-6 * found.values.std(axis=1)).all()


def test_a_far_outlier_leaves_the_other_rows_visible():
    z, labels = shifted(60, 60)
    kernels = SPECTRAL + OTHERS[1:]
    plain = estimate(z, labels, kernels, 120).values
    z[3] = 1e30
    found = estimate(z, labels, kernels, 120).values
    correlations = [np.corrcoef(a[1:], b[1:])[0, 1] for a, b in zip(found, plain, strict=True)]
    assert min(correlations) > 0.7  # the clipped row still weighs on Polynomial


def test_constant_rows_tie_everywhere():
    found = estimate(np.full((120, 2), 3.0), shifted(50, 70)[1], SPECTRAL + OTHERS, 40)
    assert (np.abs(found.values).max(axis=1) <= found.tolerance).all()
