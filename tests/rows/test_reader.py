import errno
import os
import shutil
import sys
import tracemalloc

import numpy as np
import pytest

from flashmmd._base import mapped, scratch
from flashmmd._rows import reader, reordering
from flashmmd._rows.reader import Reader
from flashmmd._rows.samples import Samples

LAYOUTS = {
    "plain": lambda a: a,
    "fortran": np.asfortranarray,
    "swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "reversed": lambda a: a[::-1],
    "images": lambda a: a.reshape(len(a), 2, -1),
    "fortran images": lambda a: np.asfortranarray(a.reshape(len(a), 2, -1)),
    "half": lambda a: a.astype(np.float16),
    "long": lambda a: a.astype(np.longdouble),
    "integers": lambda a: (50 * a).astype(np.int16),
    "huge integers": lambda a: (50 * a).astype(np.int64) + 2**60,
    "booleans": lambda a: a > 0,
    "one column": lambda a: a[:, 0],
}


def reader_of(x, y):
    return Reader.of(Samples.of_two(x, y, is_streamed=True))


def saved(path, array, mode="r"):
    np.save(path, array)
    return np.load(path, mmap_mode=mode)


@pytest.fixture
def scarce(monkeypatch):
    """As if a few kilobytes were all the memory there is."""
    for module in (scratch, reader, reordering):
        monkeypatch.setattr(module, "available_memory", lambda: 2000)
    for module in (mapped, reader, reordering):
        monkeypatch.setattr(module, "WINDOW_BYTES", 500)
    monkeypatch.setattr(scratch, "ALWAYS_AFFORDABLE", 0)


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_reads_what_stacking_would_give(layout, on_disk, tmp_path, request):
    rng = np.random.default_rng(0)
    parts = [LAYOUTS[layout](rng.normal(size=(rows, 6))) for rows in (1103, 190)]
    stacked = np.concatenate([part.reshape(len(part), -1) for part in parts])
    if on_disk:
        request.getfixturevalue("scarce")
        parts = [saved(tmp_path / f"{i}.npy", part[::-1])[::-1] for i, part in enumerate(parts)]
    read = reader_of(*parts)
    for order in (None, rng.permutation(1293), rng.integers(1000, 1200, 300), np.arange(5)):
        batches = list(read.chunks(64, order))
        assert {len(batch) for batch in batches[:-1]} <= {64}
        assert all(batch.flags.c_contiguous and batch.dtype == read.dtype for batch in batches)
        np.testing.assert_array_equal(np.concatenate(batches), stacked if order is None else stacked[order])
    np.testing.assert_array_equal(read.take(np.array([1292, 0, 1103, 0])), stacked[[1292, 0, 1103, 0]])
    np.testing.assert_array_equal(read.extremes(), [stacked.min(axis=0), stacked.max(axis=0)])
    np.testing.assert_array_equal(Samples.of_two(*parts, is_streamed=True).pooled(), stacked)


@pytest.mark.parametrize("layout", ["plain", "fortran images", "swapped", "reversed", "huge integers"])
def test_makes_no_whole_copy(layout):
    x = LAYOUTS[layout](np.ones((40_000, 64)))
    tracemalloc.start()
    read = reader_of(x, x)
    for order in (None, np.arange(0, 80_000, 7)):
        for _ in read.chunks(512, order):
            pass
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4


def test_large_file_is_reordered_in_one_forward_pass(tmp_path, scarce, monkeypatch):
    x = saved(tmp_path / "x.npy", np.arange(500.0))
    asked, gather = [], Reader._gather
    monkeypatch.setattr(Reader, "_gather", lambda s, rows, releases: asked.append(rows) or gather(s, rows, 1))
    list(reader_of(x, x).chunks(10, np.random.default_rng(0).permutation(1000)))
    np.testing.assert_array_equal(np.concatenate([np.sort(rows) for rows in asked[1:]]), np.arange(1000))
    assert len(asked) > 10


@pytest.mark.parametrize("mode", ["c", "r+"])
def test_edits_to_a_map_survive_reading(mode, tmp_path, scarce):
    x = saved(tmp_path / "x.npy", np.zeros((5000, 2)), mode)
    x += 1
    assert all((batch == 1).all() for batch in reader_of(x, x).chunks(1000))
    assert (x == 1).all()


@pytest.mark.parametrize(("value", "text"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e301, "1e.301, .*")])
@pytest.mark.parametrize("row", [0, 700, 1499])
def test_unusable_value_is_located(value, text, row):
    y = np.zeros((1500, 3))
    y[row, 2] = value
    with pytest.raises(ValueError, match=f"y has {text} at row {row}, column 2"):
        reader_of(np.zeros((2, 3)), y)


def test_column_names_must_agree():
    pandas = pytest.importorskip("pandas")
    x = pandas.DataFrame({"a": [1, 2], "b": [3, 4]})
    with pytest.raises(ValueError, match="Column 0 is 'a' in x but 'b' in y"):
        reader_of(x, x[["b", "a"]])


def test_lazy_array_is_read_in_slices(scarce):
    values = np.arange(3000.0).reshape(-1, 3)

    class Dataset:
        shape, dtype, chunks = values.shape, values.dtype, None

        def __getitem__(self, rows):
            assert rows.stop - rows.start < 100
            return values[rows]

    np.testing.assert_array_equal(next(reader_of(Dataset(), values).chunks(1000)), values)


def test_scratch_goes_to_a_nameless_file_only_when_large(tmp_path, scarce, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert not mapped.is_mapped(scratch.scratch_array(10, np.float64))
    large = scratch.scratch_array((100, 3), np.float32, "F")
    assert mapped.is_mapped(large)
    assert (large.shape, large.dtype, large.flags.f_contiguous) == ((100, 3), np.float32, True)
    assert sys.platform == "win32" or not os.listdir(tmp_path)


def test_scratch_without_room_is_refused(scarce, monkeypatch):
    monkeypatch.setattr(scratch, "is_held_in_memory", lambda folder: False)
    with pytest.raises(MemoryError, match=r"GB free\. Set TMPDIR"):
        scratch.scratch_array(2 * shutil.disk_usage(scratch.tempfile.gettempdir()).total, np.uint8)

    def over_quota(*_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(os, "posix_fallocate", over_quota, raising=False)
    with pytest.raises(MemoryError, match=r"Disk quota exceeded\. Set TMPDIR"):
        scratch.scratch_array(1000, np.uint8)


def test_scratch_does_not_fill_the_memory_through_tmpfs(scarce, monkeypatch):
    monkeypatch.setenv("TMPDIR", scratch.tempfile.gettempdir())
    monkeypatch.setattr(scratch, "is_held_in_memory", lambda folder: True)
    monkeypatch.setattr(scratch, "physical_memory", lambda: 1500)
    with pytest.raises(MemoryError, match="is itself held in memory"):
        scratch.scratch_array(1000, np.uint8)
