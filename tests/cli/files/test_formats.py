"""Parquet and NumPy files, splitting one file, and the samples' names."""

import io
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

from flashmmd._cli.files.load import load
from flashmmd._tables.text.request import Request

ROWS = np.arange(12).reshape(6, 2)
PETS = "pet,mass\ncat,1\ndog,2\ncat,3\nNA,4\neel,oops\ndog,6\n"


def saved(save, *arrays, **named):
    save(buffer := io.BytesIO(), *arrays, **named)
    return buffer.getvalue()


def parquet(index=None, **columns):
    return pytest.importorskip("pandas").DataFrame(columns, index=index).to_parquet()


def zipped(*members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for member in members:
            archive.writestr(member, "1,2")
    return buffer.getvalue()


def test_text_follows_the_types_of_parquet(read):
    stored = parquet(index=[7, 3], code=["007", "NA"], mass=[0.5, None])
    loaded = read(stored, "Mass,Code\n0.5,007\n,NA\n")
    assert loaded.x.to_pydict() == loaded.y.to_pydict() == {"code": ["007", None], "mass": [0.5, None]}
    assert "a.csv: the unnamed pandas index was left out." in loaded.notes


def test_two_parquet_files_are_not_retyped(read):
    assert read(parquet(code=["007", "NA"])).y["code"].to_pylist() == ["007", "NA"]


def test_arrays_keep_their_type_and_shape(read):
    images = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    loaded = read(saved(np.save, images), saved(np.savez_compressed, only=images))
    for array in (loaded.x, loaded.y):
        np.testing.assert_array_equal(array, images, strict=True)


def test_array_meets_text_by_position(read):
    loaded = read(saved(np.save, ROWS[:2].astype(">f8")), "p,q\n0,1\n2,3\n")
    assert loaded.x.to_pydict() == loaded.y.to_pydict() == {"p": [0, 2], "q": [1, 3]}


def test_structured_array_is_a_table(read):
    records = np.array([(1.5, "cat"), (2.5, "dog")], dtype=[("mass", "f8"), ("pet", "U3")])
    assert read(saved(np.save, records)).x.to_pydict() == {"mass": [1.5, 2.5], "pet": ["cat", "dog"]}


def test_key_chooses_an_array(read):
    archive = saved(np.savez, rows=ROWS, labels=np.arange(6))
    assert read(archive, key="rows").x.tolist() == ROWS.tolist()
    with pytest.raises(ValueError, match=r"'rows', 'labels'\. Choose one with --key"):
        read(archive)
    with pytest.raises(ValueError, match="no array 'row'"):
        read(archive, key="row")


def test_other_arrays_label_the_rows(read):
    archive = saved(np.savez, rows=ROWS, digit=[3, 8, 3, 5, 8, 8], site=list("abcdef"))
    loaded = read(archive, by="digit", values=["8", "3"], strata="site")
    assert (loaded.x[:, 0].tolist(), loaded.y[:, 0].tolist()) == ([2, 8, 10], [0, 4])
    assert ["".join(labels) for labels in loaded.strata] == ["bef", "ac"]
    assert loaded.names == ("digit=8", "digit=3")


class _Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize(
    "content",
    [pickle.dumps(_Trap()), saved(np.save, np.array([_Trap()])), saved(np.savez, np.array([_Trap()]))],
    ids=["pickle", "npy", "npz"],
)
def test_never_unpickles(read, content):
    with pytest.raises(ValueError, match="could run code"):
        read(content)
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (saved(np.save, ROWS)[:-9], "not a readable NumPy file"),
        (saved(np.save, ROWS).replace(b"<i8", b",i8"), "not a readable NumPy file"),
        (saved(np.save, ROWS).replace(b"'shape'", b"1234567"), "not a readable NumPy file"),
        (saved(np.savez, ROWS)[:-30], "not a readable zip"),
        (saved(np.save, 1.0), "single value"),
        (saved(np.save, ["a", "b"])[:-1] + b"\xff", "holds values of type <U1"),
        (b"ARROW1\0\0", "Feather"),
        (b"PAR1\0\0\0", "not a readable Parquet file"),
        (b"\x1f\x8b\x08", "not a readable gzip"),
        (zipped("[Content_Types].xml"), "not a readable workbook"),
        (zipped("a.csv", "b.csv"), "holds 'a.csv', 'b.csv'. Unpack it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_parquet_name_that_is_no_text(read):
    with pytest.raises(ValueError, match="not a readable Parquet file"):
        read(parquet(mass=[1, 2]).replace(b"mass", b"m\xedss"))


@pytest.mark.parametrize("labels", [[b"\xff", b"a"], [[1], [2]]], ids=["bytes", "lists"])
def test_split_by_a_column_that_is_no_text(read, labels):
    with pytest.raises(ValueError, match=r"a\.csv: column 'kind' holds .* cannot be read as text"):
        read(parquet(mass=[1, 2], kind=labels), by="kind")


def test_split_by_an_array_of_bytes_or_records(read):
    archive = saved(np.savez, rows=ROWS, pet=[b"cat", "ñu".encode()] * 3, pair=np.zeros(6, "i4,f4"))
    assert read(archive, by="pet", key="rows").names == ("cat", "ñu")
    with pytest.raises(ValueError, match=r"--by: 'pair' in a\.csv holds records"):
        read(archive, by="pair", key="rows")


def test_split_reports_the_rows_it_leaves_out(read):
    loaded = read(PETS, by="Pet", values=["DOG", "cat"])
    assert (loaded.x.to_pydict(), loaded.y.to_pydict()) == ({"mass": [2, 6]}, {"mass": [1, 3]})
    assert loaded.names == ("dog", "cat")
    assert loaded.notes == ("Left out 1 row where 'pet' is 'eel'.", "Left out 1 row where 'pet' is missing.")


def test_split_keeps_the_numbers_of_columns(read):
    for content in ("1,10,5\n2,9,6\n3,10,7\n", saved(np.save, [[1.0, 10, 5], [2, 9, 6], [3, 10, 7]])):
        loaded = read(content, by="1")
        assert loaded.y.to_pydict() == {"0": [1, 3], "2": [5, 7]}
        assert loaded.names == ("column 1=9", "column 1=10")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "pet", "control": "owl"}, "--control: no row has 'owl'"),
        ({"by": "pet", "values": ["cat", "owl"]}, "no row has 'owl'"),
        ({"by": "pet", "values": ["cat", "CAT"]}, "two different values"),
        ({"by": "pet", "values": ["eel", "cat"], "drop": ["mass"]}, "No columns are left"),
        ({"by": "pet", "values": ["eel", "cat"]}, "line 6: 'oops'"),
        ({"by": "pets"}, "no column 'pets'. Its columns are 'pet', 'mass'"),
        ({"by": "pet", "strata": "pet"}, "cannot also be the strata"),
    ],
)
def test_a_bad_split_names_its_cause(read, options, message):
    with pytest.raises(ValueError, match=message):
        read(PETS, **options)


def test_lists_of_columns_split_at_commas_outside_names(read):
    assert read('"a,b",c,d,e\n1,2,3,4\n', drop=["a,b", "c, D"]).drop == ["a,b", "c", "d"]


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["old/a.npy", "b.npy.gz"], ("a", "b")),
        (["a.npy", "a.data"], ("a.npy", "a.data")),
        (["old/a.npy", "new/a.npy"], ("old/a.npy", "new/a.npy")),
        (["a.npy", "a.npy"], ("a (1)", "a (2)")),
    ],
)
def test_sample_names_are_distinct(tmp_path, paths, names):
    for path in paths:
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_bytes(saved(np.save, ROWS))
    assert load(Request(paths=[str(tmp_path / path) for path in paths])).names == names


def test_text_keeps_its_zone_against_parquet(read):
    times = pytest.importorskip("pandas").to_datetime(["2024-01-31 10:00Z"]).tz_convert("Europe/Berlin")
    loaded = read(parquet(at=times, ok=[True]), "at,ok\n2024-01-31 11:00:00+01:00,T\n")
    assert loaded.x.to_pydict() == loaded.y.to_pydict() == {"at": [times[0]], "ok": [True]}


def test_matrix_with_nan_is_a_table(read):
    loaded = read(saved(np.save, [[1, np.nan], [2, 3]]))
    np.testing.assert_array_equal(loaded.x["1"], [np.nan, 3])
