"""The native Halve and sums between batches, and Compress, against dense NumPy."""

import itertools

import numpy as np
import pytest

import cases
import flashmmd as fm
import oracle
from flashmmd._engine.frame import Frame
from flashmmd._engine.points import Points
from flashmmd._engine.table.chunked import chunked_table
from flashmmd._engine.thinning import Compression
from support import on_cpu, slow

KEY, RATE = 0x123456789ABCDEF, 1e-6
GAUSSIAN = (fm.Gaussian(1.3),)
MIXED = (fm.Gaussian(0.7), fm.Laplace(2.1), fm.Linear())


def plain_frame(z, is_float32=False):
    return Frame(np.zeros(z.shape[1]), 1.0, is_float32, 1.0)


def philox_words(call, level):
    for counter in itertools.count():
        (a, b, c, d), (high, low) = (counter, call, level, 0), divmod(KEY, 2**32)
        for _ in range(10):
            (p_high, p_low), (q_high, q_low) = divmod(0xD2511F53 * a, 2**32), divmod(0xCD9E8D57 * c, 2**32)
            a, b, c, d = q_high ^ b ^ low, q_low, p_high ^ d ^ high, p_low
            low, high = (low + 0x9E3779B9) % 2**32, (high + 0xBB67AE85) % 2**32
        yield from (a, b, c, d)


def discrepancy(k, subset):
    return k[np.ix_(subset, subset)].mean() - 2 * k[subset].mean() + k.mean()


def dense_split(k, failure, words):
    kept, others, v = [], [], 0.0
    for x, y in np.arange(len(k)).reshape(-1, 2):
        b2 = k[x, x] + k[y, y] - 2 * k[x, y]
        a = max(np.sqrt(2 * v * b2 * np.log(2 * len(k) / failure)), b2)
        if a > 0:
            v += b2 * max(0, 1 + (b2 - 2 * a) * v / a**2)
        theta = (k[x] - k[y])[others].sum() - (k[x] - k[y])[kept].sum()
        if (next(words) + 0.5) / 2**32 < (1 - theta / (a or 1)) / 2:
            x, y = y, x
        kept.append(x)
        others.append(y)
    return sorted(kept)


def dense_halve(k, failure, words):
    size = len(k)
    if size == 4:
        splits = [(0, 1, 2, 3), (0, 2, 1, 3), (0, 3, 1, 2)]
        kept = list(min(splits, key=lambda s: k[s[0], s[1]] + k[s[2], s[3]])[:2])
    else:
        kept, baseline = dense_split(k, failure, words), list(range(1, size, 2))
        kept = kept if discrepancy(k, kept) < discrepancy(k, baseline) else baseline
        for place, x in enumerate(kept):
            rest = kept[:place] + kept[place + 1 :]
            costs = (np.diag(k) + 2 * k[:, rest].sum(axis=1)) / len(kept) - 2 * k.mean(axis=1)
            costs[rest] = np.inf
            kept[place] = x if costs[x] == costs.min() else costs.argmin()
    return np.setdiff1d(np.arange(size), kept) if next(words) & 1 else np.sort(kept)


def summed_gram(z, kernels):
    return sum(oracle.gram(z, kernel) for kernel in kernels)


def native_halve(z, kernels, starts, halves, is_float32=False, rate=RATE):
    points = Points.of(z, plain_frame(z, is_float32))
    calls = np.array(starts), np.array(halves), rate, KEY, 3, 5
    with on_cpu(1) as runtime:
        return runtime.runner.halve(points.panels, points.rows, points.specs(kernels), *calls)


@pytest.mark.parametrize("kernels", [GAUSSIAN, MIXED, (fm.Energy(),)])
@pytest.mark.parametrize(("size", "columns"), [(4, 2), (6, 2), (34, 70), (270, 3), slow(530, 3)])
def test_halve_picks_the_rows_that_the_dense_algorithm_does(isa, kernels, size, columns):
    z = np.random.default_rng(size).normal(size=(2 * size + 3, columns)) / np.sqrt(columns)
    starts = [1, size + 3]
    expected = [
        start + dense_halve(summed_gram(z[start:][:size], kernels), RATE * size**2, philox_words(5 + i, 3))
        for i, start in enumerate(starts)
    ]
    assert np.array_equal(native_halve(z, kernels, starts, [size // 2] * 2), np.concatenate(expected))


@pytest.mark.parametrize("is_float32", [False, True])
@pytest.mark.parametrize("name", ["clusters", "poisson", "duplicates"])
def test_a_half_is_far_closer_than_a_random_one(isa, name, is_float32):
    rng = np.random.default_rng(0)
    z = cases.SYNTHETIC[name](rng, 600)
    k, kept = summed_gram(z, GAUSSIAN), native_halve(z, GAUSSIAN, [0], [300], is_float32)
    assert len(np.unique(kept)) == 300
    assert discrepancy(k, kept) < (np.diag(k).mean() - k.mean()) / 600 / 10


def test_every_row_is_kept_half_of_the_time():
    z = np.array([[0.0], [0.1], [0.2], [0.3], [0.4], [9.0]])
    shares = np.bincount(native_halve(z, GAUSSIAN, [0] * 4000, [3] * 4000)) / 4000
    assert shares == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("starts", "halves"), [([-1], [2]), ([7], [2]), ([0], [0]), ([0, 4], [2]), ([0], [2**62])]
)
def test_calls_outside_the_rows_are_refused(starts, halves):
    with pytest.raises(ValueError, match="call"):
        native_halve(np.zeros((10, 1)), GAUSSIAN, starts, halves)


def compressed(z, plan, batch, threads=1):
    batches = (z[start : start + batch] for start in range(0, len(z), batch))
    with on_cpu(threads) as runtime:
        return plan.coresets(batches, GAUSSIAN, plain_frame(z), KEY, runtime)


def test_compress_is_the_recursion_of_the_paper_on_powers_of_four():
    g, size, z = 1, 256, np.random.default_rng(0).normal(size=(512, 2))
    calls = [itertools.count() for _ in range(3)]

    def compress(rows, level):
        if len(rows) <= 4**g:
            return rows
        rows = np.vstack([compress(quarter, level - 1) for quarter in np.split(rows, 4)])
        failure = 0.5 * len(rows) ** 2 / (4 ** (g + 1) * 3 * size)
        return rows[
            dense_halve(summed_gram(rows, GAUSSIAN), failure, philox_words(next(calls[level]), level))
        ]

    expected = np.vstack([compress(rows, 2) for rows in np.split(z, 2)])
    assert len(expected) == 2 * 2**g * np.sqrt(size)
    assert np.array_equal(compressed(z, Compression.of(2, size, g), 100), expected)


@pytest.mark.parametrize("g", [0, 2])
@pytest.mark.parametrize("size", [32, 33, 127, 128, 1001])
def test_compress_at_any_size_keeps_batches_apart_and_ignores_chunks_and_threads(size, g):
    z = np.random.default_rng(0).normal(size=(3 * size, 1))
    plan = Compression.of(3, size, g)
    found = compressed(z, plan, len(z))
    assert 0.6 <= plan.coreset_size / (2**g * np.sqrt(size)) <= np.sqrt(2)
    for rows, coreset in zip(np.split(z, 3), np.split(found, 3), strict=True):
        assert len(np.intersect1d(rows, coreset)) == plan.coreset_size
    for level in range(plan.levels):
        assert plan.calls(level)[1].sum() == 3 * (size >> level + 1)
    assert np.array_equal(compressed(z, plan, size // 2 + 1, threads=2), found)


@pytest.mark.parametrize("is_float32", [False, True])
@pytest.mark.parametrize(("count", "size", "batch"), [(5, 1, 32), (4, 19, 64), (2, 70, 32), (2, 530, 4096)])
def test_sums_between_batches_match_the_oracle(isa, count, size, batch, is_float32):
    rng = np.random.default_rng(0)
    kernels = MIXED if size > 100 else (*cases.PRODUCT_KERNELS, *cases.DISTANCE_KERNELS)
    z, members = rng.normal(size=(count * size, 3)), rng.permutation(count * size).reshape(count, size)
    with on_cpu(1) as runtime:
        found = chunked_table(
            z.__getitem__,
            members.ravel(),
            np.full(count, size),
            kernels,
            plain_frame(z, is_float32),
            batch,
            runtime,
        )
    for kernel, sums in zip(kernels, found, strict=True):
        k = np.triu(oracle.gram(z[members.ravel()], kernel), 1)
        expected = k.reshape(count, size, count, size).sum(axis=(1, 3))
        assert np.abs(sums - expected).max() <= (6e-6 if is_float32 else 2e-13) * size**2 * np.abs(k).mean()
