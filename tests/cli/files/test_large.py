"""Large files are read a column at a time. Here small ones are made to take that route."""

import gzip
import json
import os
import threading
from pathlib import Path

import numpy as np
import pytest

from flashmmd._base import machine, mapped, scratch
from flashmmd._cli import main
from flashmmd._cli.files.load import load
from flashmmd._tables import pooling
from flashmmd._tables.text.request import Request
from support import linux_only, slow

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
pytest.importorskip("charset_normalizer")
pytest.importorskip("pandas")
ROWS = 90


def table(seed):
    rng = np.random.default_rng(seed)
    gaps = rng.random(ROWS) < 0.1
    vectors = rng.normal(size=(ROWS, 3))
    return pa.table(
        {
            "mass": pa.array(rng.normal(size=ROWS), mask=gaps),
            "a.b": rng.normal(size=ROWS).astype(np.float32),
            "serial": 2**60 + 1000 * seed + np.arange(ROWS),
            "pet": pa.array(rng.choice(["cat", "dog", "eel"], ROWS)).dictionary_encode(),
            "day": np.datetime64("2024-01-01") + rng.integers(0, 99, ROWS),
            "arm": np.where(gaps, -np.nan, rng.integers(0, 2, ROWS)),
            "site": rng.integers(0, 3, ROWS),
            "vector": pa.array(vectors.tolist(), pa.list_(pa.float32(), 3)),
            "gappy": [None if gap else row for gap, row in zip(gaps, vectors.tolist(), strict=True)],
            "ragged": [[1.0] * (1 + row // 80) for row in range(ROWS)],
        }
    )


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("ab"):
        pq.write_table(table(seed), f"{name}.parquet", row_group_size=32)
        plain = table(seed).select(["mass", "site", "a.b"]).to_pandas()
        plain.to_csv(f"{name}.csv", index=False)
        np.save(f"{name}.npy", plain.to_numpy().astype(">f8", order="CF"[seed]))
        np.save(f"{name}_records.npy", plain.to_records(index=False))

    def run(arguments):
        status = main(["compare", "--seed", "0", "--resamples", "39", "--json", *arguments.split()])
        out, err = capsys.readouterr()
        return status, out and json.loads(out), err

    return run


def make_all_large(monkeypatch):
    monkeypatch.setattr(scratch, "_LARGE_BYTES", 0)
    monkeypatch.setattr("flashmmd._cli.files.parquet._BATCH_BYTES", 200)
    monkeypatch.setattr(mapped, "WINDOW_BYTES", 300)
    monkeypatch.setattr(scratch, "fits_comfortably", lambda size: size == 0)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        slow("a.parquet b.parquet --drop ragged", 0),
        ("a.parquet b.parquet --columns mass,VECTOR,site --categorical site --method mmd_fuse", 0),
        ("a.parquet --by arm --drop ragged --strata site --method mmd_test", 0),
        slow("a.parquet --by pet --values eel cat --columns vector,mass --method mmd_test", 0),
        ("a.parquet b.csv --columns mass,site --method mmd_test", 0),
        ("a.npy b.npy --method mmd_test", 0),
        slow("a.npy --by 1 --values 2 0 --method mmd_test", 0),
        ("a_records.npy b_records.npy --strata site --method mmd_test", 0),
        ("a.parquet b.parquet", 2),
        ("a.parquet b.parquet --drop ragged --categorical vector", 2),
        ("a.parquet --by pet", 2),
        ("a.parquet b.csv", 2),
    ],
)
def test_same_outcome_as_in_memory(arguments, status, run, monkeypatch):
    expected = run(arguments)
    assert expected[0] == status, expected[2]
    make_all_large(monkeypatch)
    assert run(arguments) == expected


def test_dates_left_on_disk_settle_the_years_of_text(run, monkeypatch):
    make_all_large(monkeypatch)
    Path("short.csv").write_text("day,n\n31-Jan-24,1\n15-Feb-24,2\n")
    days = load(Request(paths=["a.parquet", "short.csv"], columns=["day"])).y["day"]
    assert [day.year for day in days.to_pylist()] == [2024, 2024]


def test_nan_in_the_split_column_is_missing(run):
    missing = np.isnan(table(0)["arm"].to_numpy()).sum()
    notes = load(Request(paths=["a.parquet"], by="arm")).notes
    assert notes == (f"Left out {missing} rows where 'arm' is missing.",)


def test_unused_column_is_not_read(run, monkeypatch):
    make_all_large(monkeypatch)
    content = bytearray(Path("a.parquet").read_bytes())
    content[4:40] = bytes(36)  # the first page of `mass`
    Path("a.parquet").write_bytes(content)
    assert run("a.parquet b.parquet --columns site --method mmd_test")[0] == 0
    assert "a.parquet is not a readable Parquet file" in run("a.parquet b.parquet --columns mass")[2]


def test_npy_is_mapped_but_a_pipe_is_read(run):
    np.save("c.npy", values := np.arange(12.0).reshape(4, 3))
    if not hasattr(os, "mkfifo"):
        pytest.skip("needs named pipes")
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[Path("c.npy").read_bytes()], daemon=True).start()
    loaded = load(Request(paths=["c.npy", "pipe"]))
    assert mapped.is_mapped(loaded.x)
    np.testing.assert_array_equal([loaded.x, loaded.y], [values, values])


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("a.csv", "Only .npy and"),
        ("z.npz", "Only .npy and"),
        ("z.gz", "Only .npy and"),
        ("a.parquet", "--drop"),
    ],
)
def test_what_cannot_be_streamed_is_refused(name, remedy, run, monkeypatch):
    np.savez_compressed("z.npz", np.zeros(1000))
    Path("z.gz").write_bytes(gzip.compress(b"0\n" * 1000))
    make_all_large(monkeypatch)
    monkeypatch.setattr(machine, "ALWAYS_AFFORDABLE", 0)
    monkeypatch.setattr(machine, "available_memory", lambda: 1000)
    monkeypatch.setattr(
        pooling, "require_copies", lambda *_: None
    )  # or even the rows' bookkeeping would not fit
    status, _, error = run(f"{name} {name} --method mmd_test")
    assert status == 2
    assert f"{name} has to be read whole" in error
    assert remedy in error


@linux_only
@pytest.mark.process
@pytest.mark.slow
def test_a_tight_limit_gives_a_message_where_arrow_would_abort(run, run_python):
    Path("long.csv").write_text("a,b\n" + "0.123456,0.654321\n" * 400_000)
    done = run_python("""
        import re, resource, pandas, flashmmd._cli.files.tables
        from flashmmd._cli import main
        used = 1024 * int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1])
        resource.setrlimit(resource.RLIMIT_DATA, (used + (40 << 20),) * 2)
        assert main(["compare", "long.csv", "long.csv"]) == 2
    """)
    assert "This needs more memory than the process may use" in done.stderr
