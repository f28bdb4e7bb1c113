"""`flashmmd monitor`, and what a cell of a later file means."""

import json
from pathlib import Path

import numpy as np
import pytest

import flashmmd as fm
from flashmmd._cli import main
from streams import fahrenheit, orders

pd, _, _ = (pytest.importorskip(name) for name in ("pandas", "pyarrow", "bs4"))
GERMAN = {"index": False, "sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M", "encoding": "cp1252"}


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(words, status=0):
        try:
            found = main(["monitor", *words.split()])
        except SystemExit as stop:
            found = stop.code
        out, err = capsys.readouterr()
        assert found == status, err
        return err if status == 2 else json.loads(out) if "--json" in words else out

    return run


def day(number, window=None):
    table = pd.DataFrame(window or orders(number, 60))
    rng, rows = np.random.default_rng(number), len(table)
    return table.assign(
        at=pd.Timestamp("2024-01-01") + pd.to_timedelta(number * 1440 + 7 * np.arange(rows), "min"),
        id=1000 * number + np.arange(rows),
        shop=rng.choice(["007", "12", "Süd"], rows),
        grams=rng.integers(2000, 4000, rows) / 2,
    )


_FITTED = {}  # The first test that fits leaves its files here, for the others.


@pytest.fixture
def fitted(command):
    if not _FITTED:
        pd.concat(map(day, range(25))).to_csv("history.csv", **GERMAN)
        Path("outcome").write_text(
            json.dumps(command("fit history.csv --window 1D --time at --out m --json"))
        )
        _FITTED.update({file: file.read_bytes() for file in Path().iterdir()})
    for file, content in _FITTED.items():
        file.write_bytes(content)
    return json.loads(Path("outcome").read_text())


def test_fit_check_accept_and_report(command, fitted):
    assert (fitted["windows"][1], len(fitted["windows"])) == ("2024-01-02", 25)
    assert fitted["columns"] == ["celsius", "grams", "items", "payment", "returned", "shop", "total"]
    day(100).to_csv("usual.csv", index=False)
    day(101, fahrenheit(101)).to_parquet("hot.parquet")
    day(102)[:3].to_csv("short.csv", index=False)
    assert "2024-04-10 is as usual" in command("check m usual.csv --fail-on-difference")
    assert "\n  celsius (typical value): median 5" in command("check m hot.parquet --fail-on-difference", 1)
    assert command("check m hot.parquet --json")["verdict"] == "differ"
    assert "too short to tell" in command("check m short.csv --fail-on-difference --no-record", 4)
    assert command("accept m hot.parquet --json")["n_windows"] == 26
    assert "already holds" in command("accept m hot.parquet")
    assert [check["name"] for check in command("report m out.html --json")["checks"]] == [
        "2024-04-10",
        "2024-04-11",
    ]
    assert "2024-04-11 (accepted since)" in Path("out.html").read_text("utf-8")


@pytest.mark.parametrize(
    "cells",
    [
        {},
        {"shop": "007"},
        {"shop": "12", "returned": True},
        {"celsius": np.nan, "payment": None},
        {"grams": 1250},
    ],
)
def test_a_window_is_the_same_from_a_frame_a_csv_and_parquet(command, fitted, cells):
    table = day(31).assign(**cells)  # Its date, 01.02.2024, could have either order.
    expected = fm.Monitor.load("m").check(table).to_dict()
    table.to_parquet("a")
    table.iloc[:, ::-1].to_csv("b")
    table.to_csv("c", **GERMAN)
    for name in "abc":
        assert command(f"check m {name} --json") | {"notes": []} == expected
    assert len(fm.Monitor.load("m").log) == 1


def test_the_historys_decimal_comma_settles_a_window_that_shows_none(command):
    for number in range(20):
        grams = np.random.default_rng(number).integers(100, 999, 30)
        cell = '"1.{},5"\n' if number % 2 else "1.{}\n"
        Path(f"{number}.csv").write_text("grams\n" + "".join(map(cell.format, grams)))
    fitted = command(f"fit {' '.join(f'{number}.csv' for number in range(19))} --out m --json")
    assert fitted["windows"][:2] == ["0.csv", "1.csv"]
    Path("new.csv").write_text("grams\n" + "1.250\n" * 30)
    description = command("check m new.csv --json")["columns"][0]["description"]
    assert description.startswith(
        "1250 in 100% of this window, where the middle 90% of similar windows is 11"
    )


def test_the_option_for_the_decimal_mark_is_remembered(command):
    grams = np.random.default_rng(0).integers(100, 999, 600)
    Path("history.csv").write_text("grams\n" + "".join(map("1.{}\n".format, grams)))
    Path("new.csv").write_text("grams\n" + "".join(map("1.{}\n".format, grams[:30])))
    command("fit history.csv --window 20 --out m")
    command("fit history.csv --window 30 --decimal comma --out m --replace")
    assert "holds these very cells" in command("check m new.csv")


def test_units_in_the_cells(command):
    weights = np.random.default_rng(0).normal(70, 9, 600)
    for name, unit, values in (
        ("history", "kg", weights),
        ("stuck", "kg", [70] * 30),
        ("lb", "lb", weights[:30]),
    ):
        Path(name).write_text("weight,box\n" + "".join(f"{value:.1f} {unit},1\n" for value in values))
    command("fit history --window 30 --out m")
    assert "weight (stuck): 70 in 100%" in command("check m stuck")
    for words in ("check m lb", "accept m lb", "fit history lb --out n"):
        assert "'weight' is in kg in the history, but in lb in lb" in command(words, 2)


@pytest.mark.slow
def test_spreadsheets_and_folders_of_parquet_files(command, fitted):
    pytest.importorskip("openpyxl")
    table = day(100)
    expected = fm.Monitor.load("m").check(table).column_scores
    table.to_excel("week.xlsx", index=False)
    table.to_parquet("week", partition_cols=["payment"])
    for name in ("week.xlsx", "week/"):
        assert command(f"check m {name} --json")["column_scores"] == pytest.approx(expected, abs=1e-4)
    table.drop(columns="at").to_parquet("timeless", partition_cols=["payment"])
    command("fit history.csv --window 60 --out n")
    assert command("check n timeless/ --json")["name"] == "timeless"


@pytest.mark.slow
def test_annotated_and_sparse_files(command):
    anndata, sparse = map(pytest.importorskip, ("anndata", "scipy.sparse"))
    rows = np.random.default_rng(0).poisson([0.2, 1, 5], (600, 3)).astype(float)
    for name, cells, genes in (("history", rows, "abc"), ("new", rows[:30, ::-1], "cba")):
        obs, var = (
            pd.DataFrame(index=pd.Index(map(str, k), dtype=object)) for k in (range(len(cells)), genes)
        )
        anndata.AnnData(sparse.csr_matrix(cells), obs, var).write_h5ad(f"{name}.h5ad")
        sparse.save_npz(name, sparse.csr_matrix(cells))
    assert "Watching 'a', 'b', 'c'." in command("fit history.h5ad --window 30 --out m")
    assert "holds these very cells" in command("check m new.h5ad")
    command("fit history.npz --window 30 --out n")
    assert "is unusual" in command("check n new.npz")


def test_arrays(command):
    rows = np.random.default_rng(0).normal(size=(1050, 3))
    np.savez("history.npz", rows=rows[:1000], other=rows)
    np.save("new.npy", rows[1000:] + np.array([0, 0, 5]))
    np.savetxt("new.txt", rows[1000:] + np.array([0, 0, 5]))
    assert "Watching '1', '2'." in command("fit history.npz --key rows --drop 0 --window 50 --out m")
    assert all("\n  2 (typical value)" in command(f"check m {name}") for name in ("new.npy", "new.txt"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit history.csv --out n", "Give one file and --window"),
        ("fit history.csv --window 500 --out n", "needs at least 19 windows"),
        ("fit history.csv --window 60 --out history.csv", "not a monitor's file"),
        ("fit history.csv --window 60 --out no/folder", "Cannot write to"),
        ("check m fewer.csv", "The history has other columns: fewer.csv has no column 'total'"),
        ("accept m more.csv", "it also has 'tax'"),
        ("check history.csv m", "not a monitor's file"),
        ("check n more.csv", "There is no monitor at"),
        ("check m", "required: FILE"),
        ("fit history.csv --window 60 --out m", "holds another monitor"),
        ("fit history.csv --window 60 --out history.csv --replace", "not a monitor's file"),
        ("report m m", "which is not a report"),
        ("report m history.csv", "which is not a report"),
        ("report m no/folder", "Cannot write the report"),
    ],
)
def test_bad_input_is_one_line_and_changes_nothing(command, fitted, words, message):
    day(100).drop(columns="total").to_csv("fewer.csv", index=False)
    day(100).assign(tax=1).to_csv("more.csv", index=False)
    before = {file: file.read_bytes() for file in Path().iterdir()}
    error = command(words, 2)
    assert (message in error, error.count("\n")) == (True, 1), error
    assert {file: file.read_bytes() for file in Path().iterdir()} == before
