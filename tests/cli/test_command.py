import io
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import flashmmd as fm
from flashmmd._cli import main
from flashmmd._cli.methods import NEAR_LINEAR_TESTS
from support import slow


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


def test_demo_names_the_planted_columns(capsys):
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    assert "Compare: the samples differ" in printed
    assert "Columns that differ (2 of 6" in printed
    assert "\n  rating " in printed
    assert "\n  delivery days " in printed


def test_config_prints_the_threads(capsys):
    assert main(["config"]) == 0
    assert "threads:" in capsys.readouterr().out


def test_no_command_prints_usage(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert "usage: flashmmd" in capsys.readouterr().err


def test_error_is_one_line(monkeypatch, capsys):
    monkeypatch.setenv("FLASHMMD_ISA", "sparc")
    assert main(["config"]) == 2
    assert capsys.readouterr().err.count("\n") == 1


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    """Runs the subcommand among a.csv, its twin same.csv, and b.csv, whose `mass` is larger."""
    for library in ("charset_normalizer", "pandas", "pyarrow"):
        pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for name, shift in (("a", 0), ("same", 0), ("b", 2)):
        rows = rng.standard_normal((40, 2)) + np.array([shift, 0])
        np.save(f"{name}.npy", rows)
        lines = [
            f"{mass:.4f},{size:.4f},{rng.choice(['cat', 'dog'])},2024-01-{rng.integers(1, 29):02}\n"
            for mass, size in rows
        ]
        Path(f"{name}.csv").write_text("mass,size,pet,day\n" + "".join(lines))

    def run(*arguments):
        try:
            status = main(["compare", "--seed", "0", "--resamples", "199", *map(str, arguments)])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run


def differing(result):
    return {column["name"] for column in result["columns"] if column["differs"]}


def test_a_difference_fails_the_command_only_on_request(compare):
    done = compare("a.csv", "b.csv")
    assert (done.status, done.err) == (0, "")
    assert "mass" in done.out
    assert compare("a.csv", "--fail-on-difference", "b.csv").status == 1
    assert compare("a.csv", "same.csv", "--fail-on-difference").status == 0


@pytest.mark.parametrize("method", ["compare", "mmd_fuse"])
def test_file_saved_another_way_gives_the_same_answer(compare, method):
    rows = [line.split(",")[::-1] for line in Path("b.csv").read_text().splitlines()]
    lines = ["Größen", "", ";".join(rows[0]).upper()]
    lines += [
        ";".join([".".join(day.split("-")[::-1]), *(c.replace(".", ",") for c in rest)])
        for day, *rest in rows[1:]
    ]
    Path("saved.txt").write_bytes("\r\n".join(lines).encode("utf-16"))
    clean, saved = (
        compare("a.csv", name, "--json", "--method", method).json for name in ("b.csv", "saved.txt")
    )
    assert saved["null_distribution"] == clean["null_distribution"]
    assert saved["statistic"] == clean["statistic"]
    assert any("decimal commas" in note for note in saved["notes"])


def test_options_reach_the_test(compare):
    result = compare(
        "a.csv", "b.csv", "--json", "--columns", "Mass,size,pet", "--drop", "size", "--alpha", 0.1
    ).json
    assert [column["name"] for column in result["columns"]] == ["mass", "pet"]
    assert differing(result) == {"mass"}
    assert (result["alpha"], result["seed"], result["names"]) == (0.1, 0, ["a", "b"])
    assert len(result["null_distribution"]) == 199


@pytest.mark.parametrize("method", ["compare", "mmd_fuse", "mmd-agg", "mmd_test"])
def test_arrays_give_the_result_of_the_function(compare, method):
    x, y = np.load("a.npy"), np.load("b.npy")
    function = getattr(fm, method.replace("-", "_"))
    for options, kept in (([], [0, 1]), (["--drop", "0"], [1])):
        result = compare("a.npy", "b.npy", "--json", "--method", method, *options, "--resamples", 999).json
        expected = function(x[:, kept], y[:, kept], n_resamples=999, rng=0)
        assert (result["statistic"], result["pvalue"]) == (expected.statistic, expected.pvalue)


@pytest.mark.parametrize("method", ["compare", slow("mmd_fuse"), "mmd_test"])
def test_strata_and_groups_explain_a_difference_away(compare, method):
    rng = np.random.default_rng(1)
    # Each side has mostly one site, and each patient's ten rows are nearly the same.
    sites = np.repeat([0, 1, 0, 1], [50, 10, 10, 50])
    patients = np.arange(120) // 10
    by_site = 5 * sites + rng.standard_normal(120)
    by_patient = rng.standard_normal(12)[patients] + 0.01 * rng.standard_normal(120)
    table = np.column_stack([np.arange(120) // 60, sites, patients, by_site, by_patient])
    np.savetxt("d.csv", table, delimiter=",", header="side,site,patient,u,v")
    for column, design in (("u", ["--strata", "site"]), ("v", ["--groups", "patient"])):
        plain = ["d.csv", "--by", "side", "--columns", column, "--method", method, "--json"]
        assert compare(*plain, "--permute", "rows").json["reject"]
        assert not compare(*plain, *design).json["reject"]


@pytest.mark.parametrize("method", ["compare", "mmd_test"])
def test_warning_is_shown_once(compare, method):
    for name in ("a", "b"):
        header, *lines = Path(f"{name}.csv").read_text().splitlines()
        Path(f"{name}.csv").write_text("\n".join([f"{header},origin", *(f"{line},{name}" for line in lines)]))
    done = compare("a.csv", "b.csv", "--json", "--method", method)
    (warning,) = done.json["warnings"]
    assert "'origin'" in warning
    assert done.err == f"flashmmd: warning: {warning}\n"
    done = compare("a.csv", "b.csv", "--method", method)
    assert " ".join((done.out + done.err).split()).count(warning) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.csv", "Give a second file"),
        ("a.csv b.csv same.csv", "3 were given"),
        ("a.csv b.csv --by pet", "splits one file"),
        ("a.csv b.csv --values cat dog", "--by COLUMN"),
        ("a.csv nowhere.csv", "Cannot read nowhere.csv"),
        ("a.csv .", "Cannot read ."),
        ("a.csv b.csv --drop weight", "no column 'weight'"),
        ("a.csv b.csv --key images", "no such file"),
        ("a.csv b.csv --alpha 5", "alpha must"),
        ("a.csv b.csv --seed -1", "--seed"),
        ("a.csv b.csv --device tpu", "tpu"),
        ("a.csv b.csv --encoding klingon", "no known encoding"),
        ("a.csv b.csv --separator ab", "one character"),
        ("a.csv b.csv --js", "unrecognized arguments: --js"),
        ("a.csv b.csv --groups pet", "both samples"),
        ("a.csv b.csv --method ctt --strata pet", "neither --strata"),
        ("a.csv b.csv --permute blocks", "--permute"),
        ("a.csv b.csv --method mmd_agg_inc --permute batches", "swaps rows within pairs"),
        ("a.csv b.csv --method mmd_fuse --report r.html", "needs --method compare"),
        ("a.csv nowhere.csv --report nowhere/r.html", "Cannot write the report"),
        ("a.csv b.csv --report ./b.csv", "which is not a report"),
        ("a.csv nowhere.csv --report r.html", "Cannot read"),
    ],
)
def test_bad_input_is_one_line_and_changes_no_file(compare, arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = compare(*arguments.split(), "--json", "--fail-on-difference")
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_bug_does_not_pass_for_a_difference(compare, monkeypatch):
    monkeypatch.setattr("flashmmd._cli.compare.load", lambda request: {}["oops"])
    done = compare("a.csv", "b.csv", "--fail-on-difference")
    assert done.status == 3
    assert "KeyError" in done.err


def test_report_writes_a_page(compare):
    assert compare("a.csv", "b.csv", "--json", "--report", "r.html").json["reject"]
    assert "mass" in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize("method", ["compare", "mmd_test"])
def test_cells_cannot_steer_the_terminal(compare, method):
    rows = [f"\x1b[2Jcat,{row}\ndog,{row + 50}\n" for row in range(20)]
    Path("d.csv").write_text("pet,\x07mass\n" + "".join(rows))
    done = compare("d.csv", "--by", "pet", "--method", method)
    assert r"\x1b[2Jcat" in done.out
    assert (done.out + done.err).replace("\n", "").isprintable()


def test_column_of_a_matrix_can_be_the_strata(compare):
    for name in ("a.npy", "b.npy"):
        np.save(name, np.column_stack([np.load(name), np.arange(40) % 2]))
    result = compare("a.npy", "b.npy", "--strata", 2, "--json").json
    assert [column["name"] for column in result["columns"]] == ["0", "1"]
    assert "2 strata" in result["method"]


def test_arrays_need_no_extra_and_text_files_name_theirs(compare, run_python):
    done = run_python("""
        import sys
        sys.modules.update(dict.fromkeys(["charset_normalizer", "matplotlib", "pandas", "pyarrow"]))
        from flashmmd._cli import main
        assert main(["config"]) == 0
        assert main(["compare", "a.npy", "b.npy", "--report", "r.html"]) == 0
        assert main(["compare", "a.csv", "b.csv"]) == 2
    """)
    assert done.stderr.count('pip install ".[cli]"') == 1


def test_an_ascii_terminal_gets_escaped_names(compare, monkeypatch):
    Path("b.csv").rename("größer.csv")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "ascii"))
    assert compare("a.csv", "größer.csv").status == 0
    assert rb"gr\xf6\xdfer" in written.getvalue()


def test_closed_pipe_keeps_the_exit_status(compare):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "flashmmd", "compare", "a.npy", "b.npy", "--seed", "0"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, timeout=120)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("arguments", "sizes", "columns"),
    [
        ("penguins.csv --by sex", [165, 168], 7),
        slow("penguins_raw.csv --by island --values Biscoe Dream", [168, 124], 16),
        slow("banking77_test.csv --by category --values card_arrival country_support", [40, 40], 1),
        slow("abalone.csv --by 0 --values M F", [1528, 1307], 8),
        slow("magic04.data --by 10", [12332, 6688], 10),
        slow("higgs_7000.tsv --by 0", [3284, 3716], 28),
        slow("beijing_pm25.csv --by year --values 2010 2011", [8760, 8760], 11),
        slow("bike_hour.csv --by yr", [8645, 8734], 14),
        slow("banking77_train.csv banking77_test.csv", [10003, 3080], 1),
        slow("mnist_test.npz --by labels --values 3 8", [1010, 974], 784),
    ],
)
def test_real_files_give_the_right_rows_and_columns(compare, data, monkeypatch, arguments, sizes, columns):
    """The counts are without row numbers, time stamps and free text."""
    monkeypatch.chdir(data)
    result = compare(*arguments.split(), "--json").json
    assert (result["sample_sizes"], len(result["columns"])) == (sizes, columns)


@pytest.mark.slow
def test_wine_names_the_columns_that_differ(compare, data):
    result = compare(
        data / "winequality-red.csv", data / "winequality-white.csv", "--json", "--resamples", 999
    ).json
    assert differing(result) >= {"total sulfur dioxide", "chlorides", "volatile acidity"}


@pytest.mark.parametrize("rows", [300, slow(None)])
def test_adult_shows_no_difference_although_its_label_is_spelled_in_two_ways(compare, data, rows):
    for name in ("train", "test"):
        Path(name).write_text("".join((data / f"adult-{name}.csv").read_text().splitlines(True)[:rows]))
    result = compare("train", "test", "--json", "--resamples", 2000).json
    assert any("'14'" in note and "spellings" in note for note in result["notes"])
    assert (result["reject"], differing(result), result["warnings"]) == (False, set(), [])


def test_a_clash_of_types_names_the_option_that_drops_the_column(tmp_path, capsys):
    pandas = pytest.importorskip("pandas")
    paths = [str(tmp_path / name) for name in ("a.parquet", "b.parquet")]
    for path, cells in zip(paths, ([1, 2, 3], ["a", "b", "c"]), strict=True):
        pandas.DataFrame({"v": cells}).to_parquet(path)
    assert main(["compare", *paths]) == 2
    assert capsys.readouterr().err.endswith("leave it out with --drop 'v'.\n")


@pytest.mark.parametrize("function", NEAR_LINEAR_TESTS)
def test_near_linear_methods_give_the_result_of_the_function(compare, function):
    method = function.__name__
    expected = function(np.load("a.npy"), np.load("b.npy"), n_resamples=199, rng=0).to_dict()
    assert compare("a.npy", "b.npy", "--method", method, "--json").json.items() >= expected.items()
    assert compare("a.csv", "b.csv", "--method", method.replace("_", "-")).status == 0
    assert "runs only on the CPU" in compare("a.npy", "b.npy", "--method", method, "--device", "cuda").err
    assert "takes no --max-pairs" in compare("a.npy", "b.npy", "--method", method, "--max-pairs", "all").err


@pytest.mark.parametrize("method", ["compare", slow("mmd_fuse")])
def test_max_pairs_reaches_the_test(compare, method):
    x, y = np.random.default_rng(0).normal(size=(2, 600, 2))
    np.save("x.npy", x)
    np.save("y.npy", y)
    statistics = set()
    for text, value in (("1e5", 100_000), ("all", None)):
        result = compare("x.npy", "y.npy", "--method", method, "--max-pairs", text, "--json").json
        expected = getattr(fm, method)(x, y, max_pairs=value, n_resamples=199, rng=0)
        assert result["statistic"] == expected.statistic
        statistics.add(result["statistic"])
    assert len(statistics) == 2


@pytest.mark.parametrize("text", ["0", "1.5", "nan", "inf", "many"])
def test_max_pairs_must_be_a_count(compare, text):
    assert "such as 1e9, or 'all'" in compare("a.npy", "b.npy", "--max-pairs", text).err
