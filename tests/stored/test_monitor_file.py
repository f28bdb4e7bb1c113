"""Every release opens the monitors that earlier ones wrote, and gives the same verdicts."""

import contextlib
import json
import runpy
import sqlite3
import string
import tarfile
from pathlib import Path

import pytest

import flashmmd as fm
from flashmmd._monitor.cells import plain_level
from flashmmd._tables.text.spellings import MISSING

FOLDER = Path(__file__).parent


@pytest.fixture
def folder(tmp_path):
    with tarfile.open(FOLDER / "monitor_1.tar.xz") as archive:
        for entry in archive:
            (tmp_path / entry.name).write_bytes(archive.extractfile(entry).read())
    return tmp_path


def test_version_1_gives_the_same_verdicts(folder):
    for library in ("pyarrow", "pandas", "scipy"):
        pytest.importorskip(library)
    writer = runpy.run_path(str(FOLDER / "write_monitor.py"))
    for stream, stored in json.loads((folder / "expected.json").read_text()).items():
        monitor = writer["load"](folder, stream)
        assert json.loads(json.dumps(monitor.log)) == stored["log"]
        for window, expected in stored["cases"]:
            scores = pytest.approx(expected["scores"], abs=1e-3)
            assert writer["verdict"](monitor, writer["form_of"](stream)(window)) == expected | {
                "scores": scores
            }
        # With other digests, a window that was checked or accepted before would count twice.
        assert [check["digest"] for check in monitor.log] == stored["digests"]
        if stream in writer["FORMS"]:
            with pytest.raises(ValueError, match="gives other values"):
                fm.Monitor.load(folder / stream, features=lambda rows: 1 + writer["products"](rows))
    assert "(accepted since)" in fm.Monitor.load(folder / "days").to_html()
    with pytest.raises(ValueError, match="is in kg in the history"):
        fm.Monitor.load(folder / "texts").check(writer["texts"](40) | {"weight": ["70 lb"] * 40})


def test_a_pickle_of_version_1_holds_the_rows_of_its_file(folder):
    with contextlib.closing(sqlite3.connect(folder / "days")) as file:
        fit, windows, log = (
            file.execute(f"SELECT record, numbers FROM {table}").fetchall()
            for table in ("fit", "windows", "checks")
        )
    stored = {"version": 1, "rows": fit + windows, "log": log, "features": None, "path": None}
    monitor, expected = fm.Monitor.__new__(fm.Monitor), fm.Monitor.load(folder / "days")
    monitor.__setstate__(stored)
    assert (monitor.windows, monitor.log) == (expected.windows, expected.log)
    with pytest.raises(ValueError, match="later release"):
        monitor.__setstate__(stored | {"version": 99})


def test_levels_have_the_forms_that_version_1_hashed():
    """`compare` shares these rules. To change them there, first give the monitor a copy of the old ones."""
    assert sorted(MISSING) == [
        "",
        "#n/a",
        "#na",
        "-nan",
        "<na>",
        "?",
        "\\n",
        "n/a",
        "na",
        "nan",
        "nat",
        "null",
    ]
    marks = string.punctuation + " \t\xa0\u2018\u2019\u201c\u201d\u2013\u2212"
    always = {*"\"'_ \t\xa0\u2018\u2019\u201c\u201d"}
    for pattern, dropped in (
        ("a{}b", "!,-./:;"),
        ("a{}1", "-/"),
        ("x1{}2", ""),
        ("ab{}", "!,.:;"),
        ("{}ab", "!,.:;"),
    ):
        for mark in marks:
            expected = pattern.format("" if mark in always or mark in dropped else mark)
            assert plain_level(pattern.format(mark)) == expected
    forms = {
        "007": "7",
        "7.00": "7",
        "+3.10": "3.1",
        "1200": "1200",
        "1E3": "1e3",
        "A007": "a007",
        "Straße": "strasse",
        "E\u0301": "é",
        "\uff21\uff11": "a1",
        " NULL ": "",
        "None": "none",
        "Na": "na",
        "Nan": "nan",
        "Nat": "nat",
        "...": "...",
    }
    assert {level: plain_level(level) for level in forms} == forms
