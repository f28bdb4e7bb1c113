"""Each format gives the result of the clean CSV, or of the .npy, that holds the same data."""

import bz2
import gzip
import io
import json
import lzma
import sqlite3
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

from flashmmd._base import scratch
from flashmmd._cli import main
from flashmmd._cli.files.load import load
from flashmmd._tables.pooling import pool_tables
from flashmmd._tables.text.request import Request
from support import slow_but

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
pd = pytest.importorskip("pandas")
pytest.importorskip("charset_normalizer")
ROWS = 40


def frame(seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "mass": np.where(rng.random(ROWS) < 0.1, np.nan, rng.uniform(1, 9 + seed, ROWS).round(3)),
            "count": rng.integers(9, size=ROWS),
            "town": rng.choice(["Zürich", "Bern, BE", None], ROWS),
            "paid": rng.random(ROWS) < 0.5,
            "born": pd.Timestamp("1990-01-01") + pd.to_timedelta(rng.integers(10**8, size=ROWS), "s"),
            "site": np.repeat(["north", "south"], ROWS // 2),
        }
    )


def matrix(seed):
    """Return counts that every type holds exactly."""
    return np.random.default_rng(seed).poisson(0.5 + seed, (ROWS, 6)).astype(np.float32)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Return the result's figures, or the error's text."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("ab"):
        frame(seed).to_csv(f"{name}.csv", index=False)
        np.save(f"{name}.npy", matrix(seed))

    def run(arguments, method="mmd_test"):
        status = main(
            ["compare", *arguments.split(), "--seed=0", "--resamples=39", "--json", "--method", method]
        )
        out, err = capsys.readouterr()
        assert status in (0, 2), err
        keys = ("statistic", "pvalue", "null_distribution")
        return err if status else {key: value for key, value in json.loads(out).items() if key in keys}

    return run


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/table.csv", content)
        archive.writestr("__MACOSX/data/._table.csv", "\0")
    return buffer.getvalue()


def packed(compress):
    return lambda table, path: Path(path).write_bytes(compress(table.to_csv(index=False).encode()))


def as_workbook(table, path, **options):
    pytest.importorskip("openpyxl")
    pytest.importorskip("python_calamine")
    with open(path, "wb") as file:
        table.to_excel(file, index=False, engine="openpyxl", **options)


def as_stream(table, path):
    with pa.ipc.new_stream(path, (rows := pa.Table.from_pandas(table)).schema) as writer:
        writer.write_table(rows, max_chunksize=7)


def as_pieces(table, path):
    Path(path).mkdir()
    Path(path, "_SUCCESS").touch()
    for piece, start in enumerate(range(0, ROWS, 3)):  # Some have no town, and part-10 follows part-9.
        table[start : start + 3].to_parquet(f"{path}/part-{piece}", index=False)


TABLES = {
    "xlsx": as_workbook,
    "xlsx with margins": lambda table, path: as_workbook(table, path, startrow=2, startcol=1),
    "Parquet": lambda table, path: table.to_parquet(path),
    "Parquet pieces": as_pieces,
    "Parquet partitions": lambda table, path: table.to_parquet(path, partition_cols=["site"], index=False),
    "Feather": lambda table, path: table.to_feather(path),
    "Arrow stream": as_stream,
    "JSON lines": lambda table, path: table.to_json(path, orient="records", lines=True, date_format="iso"),
    "gzip": packed(gzip.compress),
    "bz2": packed(bz2.compress),
    "xz": packed(lzma.compress),
    "zip": packed(zipped),
}


@pytest.mark.parametrize(
    "way", slow_but(TABLES, "xlsx", "Parquet partitions", "Feather", "JSON lines", "zip")
)
def test_a_table_gives_the_result_of_its_csv(run, way):
    expected = run("a.csv b.csv")
    assert expected["statistic"]
    for seed, name in enumerate("ab"):
        TABLES[way](frame(seed), name)
    assert run("a b") == run("a.csv b") == expected
    assert run("a --by site") == run("a.csv --by site")


def test_a_large_folder_is_read_a_column_at_a_time(run, monkeypatch):
    TABLES["Parquet partitions"](frame(0), "a")
    monkeypatch.setattr(scratch, "_LARGE_BYTES", 0)
    assert isinstance(load(Request(paths=["a", "a"])).x, dict)
    assert run("a b.csv") == run("a.csv b.csv")


@pytest.mark.parametrize("name", slow_but(["a.csv", "a.npy"], "a.csv"))
def test_a_dash_is_standard_input(run, monkeypatch, name):
    other = name.replace("a", "b", 1)
    for arguments in (f"{{}} {other}", f"{other} --alpha 0.05 {{}}"):
        piped = io.BytesIO(gzip.compress(Path(name).read_bytes()))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
        assert run(arguments.format("-")) == run(arguments.format(name))
    assert "only one of the two" in run("- -")


def test_key_chooses_a_sheet_and_errors_name_its_rows(run):
    as_workbook(frame(0), "a.xlsx", startrow=3, sheet_name="data")
    book = pytest.importorskip("openpyxl").load_workbook("a.xlsx")
    book.create_sheet("empty")
    book.create_sheet("about")["A1"] = "Made by hand"
    book.save("one.xlsx")
    book.copy_worksheet(book["data"]).title = "later"
    book.save("two.xlsx")
    assert "holds the sheets 'data', 'later'. Choose one with --key" in run("two.xlsx b.csv")
    for name in ("one", "a"):
        assert "no sheet 'dat'" in run(f"{name}.xlsx b.csv --key dat")
    assert run("a.xlsx two.xlsx --key later") == run("a.csv a.csv")
    assert run("one.xlsx b.csv") == run("two.xlsx b.csv --key data") == run("a.csv b.csv")
    book["data"]["A9"] = "heavy"
    book.save("two.xlsx")
    assert "two.xlsx, line 9: 'heavy' in column 'mass'" in run("two.xlsx b.csv --key data")


def test_stored_numbers_do_not_settle_the_mark_of_a_sheets_text(run):
    as_workbook(pd.DataFrame({"stored": [1.234, 2.345], "typed": ["950", "1.200"]}), "a")
    assert "the text '1.200' could have a decimal mark" in run("a a")
    for mark, number in ((".", 1.2), (",", 1200)):
        found = load(Request(paths=["a", "a"], decimal=mark)).x.to_pydict()
        assert found == {"stored": [1.234, 2.345], "typed": [950, number]}


def test_json_lines_as_python_writes_them(run):
    rows = [{"say": 'a "NaN", NaN', "at": {"x": 1.5}}, {"say": None, "at": {"x": float("nan")}}]
    Path("a").write_text("\r\n\r\n".join(map(json.dumps, rows)), "utf-16")
    assert load(Request(paths=["a", "a"])).x.to_pydict() == {
        "say": [rows[0]["say"], None],
        "at.x": [1.5, None],
    }
    Path("a").write_text("// made today\n" + "\n".join(map(json.dumps, rows)))
    assert "not a readable JSON lines file" in run("a a")


def test_json_lines_keep_their_time_zones(run):
    Path("a").write_text('{"at": "2024-01-31T10:00:00+02:00", "local": "2024-01-31 10:00:00"}\n' * 2)
    Path("b").write_text("at,local\n" + "2024-01-31T10:00:00+02:00,2024-01-31 10:00:00\n" * 2)
    loaded = load(Request(paths=["a", "b"]))
    assert loaded.x.to_pydict() == loaded.y.to_pydict()
    assert loaded.x["at"][0].as_py() == pd.Timestamp("2024-01-31 08:00Z")


def as_tensors(rows, path):
    pytest.importorskip("safetensors.numpy").save_file({"rows": rows}, path)


def as_bfloat16(rows, path):
    tensor = pytest.importorskip("torch").tensor(rows).bfloat16()
    pytest.importorskip("safetensors.torch").save_file({"rows": tensor}, path)


def as_sparse(rows, path, format_="csr"):
    with open(path, "wb") as file:
        scipy.sparse.save_npz(file, scipy.sparse.coo_matrix(rows).asformat(format_))


def as_h5ad(rows, path, sparse=True):
    anndata = pytest.importorskip("anndata")
    names = {
        axis: pd.DataFrame(index=pd.Index([f"{axis}{i}" for i in range(n)], dtype=object))
        for axis, n in zip(("obs", "var"), rows.shape, strict=True)
    }
    names["obs"]["arm"] = pd.Categorical(
        np.resize(["on", "off", "off", None], len(rows)), pd.Index(["on", "off"], dtype=object)
    )
    names["obs"]["plate"] = np.arange(len(rows)) // 20
    cells = scipy.sparse.csc_matrix(rows) if sparse else rows
    anndata.AnnData(cells, **names, obsm={"X_pca": rows[:, :2]}).write_h5ad(f"{path}.h5ad")
    Path(f"{path}.h5ad").rename(path)


ARRAYS = {
    "sparse by row": as_sparse,
    "sparse by entry": lambda rows, path: as_sparse(rows, path, "coo"),
    "safetensors": as_tensors,
    "bfloat16": as_bfloat16,
    "h5ad": as_h5ad,
    "dense h5ad": lambda rows, path: as_h5ad(rows, path, sparse=False),
}


@pytest.mark.parametrize("way", slow_but(ARRAYS, "sparse by row", "safetensors", "h5ad"))
def test_an_array_gives_the_result_of_its_npy(run, way):
    for seed, name in enumerate("ab"):
        ARRAYS[way](matrix(seed), name)
    assert run("a b") == run("a.npy b") == run("a.npy b.npy")
    assert run(f"a b --drop {'var' * ('h5ad' in way)}1") == run("a.npy b.npy --drop 1")
    pd.DataFrame(matrix(1)).add_prefix("var").to_csv("counts.csv", index=False)
    assert run("a counts.csv") == run("a.npy counts.csv")


@pytest.mark.slow
def test_sparse_files_stay_sparse(run):
    as_sparse(matrix(0), "a")
    as_h5ad(matrix(1), "b")
    loaded = load(Request(paths=["a", "b"]))
    assert scipy.sparse.issparse(loaded.x)
    assert scipy.sparse.issparse(loaded.y.X)
    assert run("a b", "compare") == run("a.npy b.npy", "compare")


def test_obs_labels_the_rows_and_key_chooses_from_obsm(run):
    as_h5ad(matrix(0), "a")
    labels = {"arm": np.resize([1, 0, 0, np.nan], ROWS), "plate": np.arange(ROWS) // 20}
    np.savez("a.npz", X=matrix(0), X_pca=matrix(0)[:, :2], **labels)
    assert run("a --by arm --strata plate") == run("a.npz --by arm --strata plate --key X")
    assert run("a --by arm --key X_pca") == run("a.npz --by arm --key X_pca")
    assert "no array 'arms' to label its rows, only 'arm', 'plate'" in run("a --by arms")
    assert "no array 'pca'" in run("a --by arm --key pca")


def test_weights_beside_an_array_are_not_lost_against_a_table(run):
    np.savez("a.npz", rows=matrix(0), w=np.arange(ROWS))
    as_h5ad(matrix(0), "a")
    pd.DataFrame(matrix(1)).add_prefix("var").assign(plate=1).to_csv("counts.csv", index=False)
    assert "'plate', which it keeps apart from its rows" in run("a counts.csv --weights plate")
    assert "'w', which it keeps apart from its rows" in run("a.npz counts.csv --weights w")


@pytest.mark.slow
def test_many_groups_are_the_same_in_every_format(run):
    rows, arms = matrix(0), np.arange(ROWS) % 3
    table = pd.DataFrame(rows).add_prefix("var").assign(arm=arms)
    table.to_csv("arms.csv", index=False)
    as_workbook(table, "arms.xlsx")
    as_sparse(table.to_numpy(), "arms.npz")
    expected = run("arms.csv --by arm --control 1", "compare")
    assert run("arms.xlsx --by arm --control 1", "compare") == expected
    assert run("arms.npz --by 6 --control 1", "compare") == expected
    as_h5ad(rows, "a")
    np.savez("a.npz", X=rows, plate=np.arange(ROWS) // 20)
    assert run("a --by plate --control 1", "compare") == run("a.npz --by plate --control 1", "compare")


def test_a_sparse_file_with_positions_outside_it_is_refused(run):
    np.savez("bad.npz", format="csr", shape=[2, 2], data=[1, 1], indices=[0, 10**6], indptr=[0, 1, 2])
    assert "not a readable sparse file" in run("bad.npz a.npy")


@pytest.mark.parametrize("way", slow_but(["Parquet", "Parquet pieces", "Feather", "JSON lines"], "Parquet"))
def test_an_embedding_column_meets_an_npy(run, way):
    np.save("b.npy", matrix(1).astype(float))
    TABLES[way](frame(0).assign(embedding=matrix(0).tolist()), "one")
    TABLES[way](frame(0).assign(embedding=matrix(0).tolist(), other=matrix(1).tolist()), "two")
    assert run("one b.npy") == run("two b.npy --columns Embedding") == run("a.npy b.npy")
    assert "Choose among 'embedding', 'other'" in run("b.npy two")
    TABLES[way](frame(0).assign(embedding=[[1.0] * (1 + row % 2) for row in range(ROWS)]), "ragged")
    assert "vectors of one length" in run("ragged b.npy")


@pytest.mark.parametrize("shape", [(4, 5), (4, 5, 3)], ids=["grey", "colour"])
def test_a_folder_of_images_is_their_array(run, shape):
    image = pytest.importorskip("PIL.Image")
    pixels = np.random.default_rng(0).integers(256, size=(2, 12, *shape), dtype=np.uint8)
    for name, images in zip("ab", pixels, strict=True):
        np.save(f"{name}.npy", images)
        Path("all", name).mkdir(parents=True)
        for row, each in enumerate(images):
            image.fromarray(each).save(f"all/{name}/{row}.{'png' if row % 2 else 'BMP'}")
    Path("all/a/README").touch()
    assert run("all/a all/b/") == run("all/a b.npy") == run("all --by folder") == run("a.npy b.npy")
    assert load(Request(paths=["all/a", "all/b"])).notes == ("all/a: left out 1 other file: 'README'.",)
    Path("all/b/11.png").rename("all/b/_DSC.png")
    Path("all/b/more").symlink_to("../a", target_is_directory=True)
    loaded = load(Request(paths=["all/b", "b.npy"]))
    assert (len(loaded.x), loaded.notes) == (12, ("all/b: left out 1 other file: 'more'.",))
    image.new("L", (9, 2)).save("all/a/wide.png")
    assert "wide.png has 9 by 2 pixels, but all/a/0.BMP has 5 by 4" in run("all/a all/b")
    Path("all/a/wide.png").write_bytes(b"\x89PNG")
    assert "wide.png is not a readable image" in run("all/a all/b")
    assert "not read: Portable Network Graphics" in run("all/b/1.png b.npy")


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("way", ["row groups", "one row group", "folder"])
def test_pieces_may_have_more_levels_than_their_codes_hold(run, monkeypatch, way, is_large):
    levels = [[f"{piece}-{level}" for level in range(60)] for piece in "abc"]
    pieces = [
        pa.Table.from_pandas(pd.DataFrame({"kind": pd.Categorical(own), "arm": [0, 1] * 30}))
        for own in levels
    ]
    whole = pa.concat_tables(pieces)
    if way == "folder":
        Path("a").mkdir()
        for index, piece in enumerate(pieces):
            pq.write_table(piece, f"a/{index}.parquet")
    else:
        pq.write_table(whole, "a", row_group_size=60 if way == "row groups" else None)
    monkeypatch.setattr(scratch, "_LARGE_BYTES", 0 if is_large else 1 << 25)
    loaded = load(Request(paths=["a"], by="arm"))
    for table in (pool_tables(loaded.x, loaded.y), pool_tables(whole, whole, drop="arm")):
        assert set(table.columns[0].levels) == set(np.ravel(levels))


def test_a_structured_array_of_many_fields_is_read(run):
    records = np.ones(3, [(f"measurement_{index}", "f8") for index in range(500)])
    np.save("wide.npy", records)
    np.savez("wide.npz", records)
    loaded = load(Request(paths=["wide.npy", "wide.npz"]))
    assert loaded.x.shape == loaded.y.shape == (3, 500)


@pytest.mark.parametrize("way", ["Parquet", "Parquet pieces", "Feather"])
def test_periods_stay_dates(run, way):
    months = pd.DataFrame({"month": pd.period_range("2020-01", periods=ROWS, freq="M")}).mask(
        frame(0)[["mass"]].isna().to_numpy()
    )
    TABLES[way](months, "a")
    expected = pool_tables(months, months).columns[0]
    loaded, in_arrow = load(Request(paths=["a", "a"])), pa.Table.from_pandas(months)
    for (column,) in (pool_tables(loaded.x, loaded.y).columns, pool_tables(in_arrow, months).columns):
        assert (column.kind, column.origin) == ("date", expected.origin)
        np.testing.assert_array_equal(column.values, expected.values)
    TABLES[way](frame(0).assign(month=pd.PeriodIndex(["2020-01", "2020-02"] * 20, freq="M")), "b")
    assert load(Request(paths=["b"], by="month")).names == ("2020-01", "2020-02")


def test_what_is_not_read_is_named(run):
    pytest.importorskip("puremagic")
    frame(0).to_sql("rows", database := sqlite3.connect("a.db"))
    database.close()
    Path("a.pdf").write_bytes(b"%PDF-1.4\n1 0 obj\n")
    Path("a.zst").write_bytes(pa.compress(Path("a.csv").read_bytes(), "zstd", asbytes=True))
    Path("a.bin").write_bytes(bytes(range(3, 256)) + b"\0")
    Path("delta/_delta_log").mkdir(parents=True)
    with zipfile.ZipFile("a.pt", "w") as archive:
        archive.writestr("a/data.pkl", "")
    for name, cause in {
        "a.db": "not read: SQLite",
        "a.pdf": "not read: Adobe Portable Document",
        "a.zst": "not read: ZStandard",
        "a.bin": "neither in a known format nor text",
        "a.pt": "could run code",
        "delta": "Delta table",
        ".": "neither Parquet files nor images",
        "file://a.csv": "Only local files are read",
    }.items():
        assert cause in run(f"{name} b.csv")


@pytest.mark.parametrize(
    ("module", "extra", "content"),
    [
        ("python_calamine", "cli", b"\xd0\xcf\x11\xe0"),
        ("safetensors", "cli", b"\2\0\0\0\0\0\0\0{}"),
        ("anndata", "anndata", b"\x89HDF\r\n\x1a\n"),
        ("PIL", "images", None),
    ],
)
def test_a_missing_extra_is_named(run, monkeypatch, module, extra, content):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "flashmmd._cli.files.workbook", raising=False)
    Path("folder").mkdir()
    Path("folder/one.png").write_bytes(content or b"")
    assert f'pip install ".[{extra}]"' in run(f"folder{'/one.png' * bool(content)} b.csv")


@pytest.mark.parametrize(
    ("reader", "name"), [("csv.read_csv", "a.csv"), ("parquet.read_schema", "a.parquet")]
)
def test_a_failed_allocation_gets_the_documented_message(run, monkeypatch, reader, name):
    frame(0).to_parquet("a.parquet")
    pytest.importorskip("pyarrow.csv")
    monkeypatch.setattr(f"pyarrow.{reader}", lambda *_: pa.allocate_buffer(1 << 60))
    assert "This needs more memory than the process may use" in run(f"{name} b.csv")
