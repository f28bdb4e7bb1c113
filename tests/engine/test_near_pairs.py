"""The parts of a budgeted pass, each against its dense definition."""

import numpy as np
import pytest

import flashmmd as fm
import oracle
from flashmmd._base.seed import Seed
from flashmmd._engine.near.box_counts import BoxCounts
from flashmmd._engine.near.box_pairs import BoxSums
from flashmmd._engine.near.order import nearby_positions, reader_of
from flashmmd._engine.reference import Reference
from flashmmd._kernels.bank import given_bank
from flashmmd._units import label_stream
from flashmmd._units.label_stream import LabelStream
from flashmmd._units.labellings import RandomLabellings, unpack
from support import on_cpu


@pytest.fixture
def runtime():
    with on_cpu(2) as opened:
        yield opened


@pytest.fixture
def short_chunks(monkeypatch):
    monkeypatch.setattr(label_stream, "_CHUNK_ROWS", 4096)


@pytest.mark.parametrize("swaps", [False, True])
def test_streamed_labels_equal_whole_ones(runtime, short_chunks, swaps):
    rows = 10_002
    seats = np.arange(rows, dtype=np.uint32) if swaps else None
    labellings = RandomLabellings(np.arange(rows) % (2 if swaps else 3) == 0, 70, 5, seats)
    stream = LabelStream(labellings, rows, runtime.runner)
    assert not stream.is_held
    pieces = [stream.words(0, 4096), stream.words(4096, 12_288)]
    assert np.array_equal(np.vstack(pieces), labellings.words(runtime.runner, 0, 70))


@pytest.mark.parametrize("columns", [2, 40])
def test_aligned_runs_are_tight_boxes(runtime, columns):
    rng = np.random.default_rng(0)
    plane = rng.random((5000, 2))
    z = plane @ np.linalg.qr(rng.normal(size=(columns, 2)))[0].T * 1e-30 + 1e-25
    shuffle = rng.permutation(5000)
    positions = nearby_positions(reader_of(z), shuffle, 16, runtime)
    assert np.array_equal(np.sort(positions), np.arange(5000))
    for size in (16, 256):
        runs = plane[shuffle[positions]][: 5000 // size * size].reshape(-1, size, 2)
        assert runs.var(axis=1).sum(axis=1).mean() < 2 * size / 5000 / 6  # a square box has half of this


@pytest.mark.parametrize("block_rows", [4, 64, 1024])
@pytest.mark.parametrize("marked", [700, 300])
@pytest.mark.parametrize("with_chances", [False, True])
def test_block_sums_match_the_masked_matrix(runtime, block_rows, marked, with_chances):
    rng, rows = np.random.default_rng(0), 1400
    z, kernels = rng.normal(size=(rows, 3)) + 1e4, [fm.Gaussian(1.0), fm.Laplace(2.0)]
    labellings = RandomLabellings(np.arange(rows) < marked, 100, 5)
    words, reader = labellings.words(runtime.runner, 0, 100), reader_of(z)
    excess = np.linspace(-0.1, 0.1, rows) if with_chances else np.zeros(rows)
    reference = Reference.of(reader, Seed(0))
    sums = BoxSums(
        reader, np.arange(rows), reference, given_bank(kernels), block_rows, labellings, None, runtime
    )
    for own in (slice(0, 1024), slice(1024, 2048)):
        sums.add(z[own], words[own.start // 64 : own.stop // 64], excess[own] if with_chances else None)

    share, block = marked / rows, np.arange(rows) // block_rows
    centred = unpack(words, rows) - share - excess
    for kernel, found in zip(kernels, sums.estimates().values, strict=True):
        k = oracle.gram(z, kernel) * (block[:, None] == block) * ~np.eye(rows, dtype=bool)
        expected = np.sum(centred @ k * centred, axis=1) - excess @ k @ excess
        expected = (expected + k.sum() * share * (1 - share) / (rows - 1)) / (rows * share * (1 - share)) ** 2
        assert np.sqrt(np.mean((found - expected) ** 2)) < 0.06 * expected.std()


def test_cell_sums_are_chi_squared_statistics(runtime):
    rows, marked = 9000, np.array([3000])
    words = RandomLabellings(np.arange(rows) < 3000, 50, 1).words(runtime.runner, 0, 50)
    cells = BoxCounts(rows, 128, 1024, marked, runtime)
    for start in range(0, rows, 1024):
        cells.add(min(1024, rows - start), words[start // 64 : start // 64 + 16], None)
    found = cells.statistics()
    assert list(found) == [128, 256, 512, 1024, 2048]
    for size, statistics in found.items():
        surplus = np.add.reduceat(unpack(words, rows) - 1 / 3, np.arange(0, rows, size), axis=1)
        np.testing.assert_allclose(statistics, np.sum(surplus**2, axis=1) / (size * 2 / 9))
