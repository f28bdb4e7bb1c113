"""The command on many groups, the report and the plots."""

import json

import numpy as np
import pytest

import flashmmd as fm
from flashmmd._cli import main

pd = pytest.importorskip("pandas")

NAMES = np.array(["control", "drug 2", "drug 10", "lone"])


@pytest.fixture
def screen(tmp_path, monkeypatch):
    """Write one screen as a table and as arrays. Drug 10 has an effect, and so have the plates."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    by = rng.permutation(np.repeat(range(4), [50, 25, 25, 1]))
    plate = (rng.random(len(by)) < np.where(by == 1, 0.9, 0.3)).astype(int)
    z = rng.normal(size=(len(by), 2)) + np.c_[2.5 * (by == 2), 3 * plate]
    table = pd.DataFrame({"drug": NAMES[by], "a": z[:, 0], "b": z[:, 1], "plate": plate})
    pd.concat([table, table[:2].assign(drug=None)]).to_csv("screen.csv", index=False)
    np.savez("screen.npz", rows=z, drug=NAMES[by], plate=plate)


@pytest.mark.parametrize("file", ["screen.csv", "screen.npz"])
@pytest.mark.parametrize("options", [[], ["--control", "control", "--correction", "holm"]])
def test_the_command_compares_all_the_values(screen, capsys, file, options):
    common = ["compare", file, "--by", "drug", "--strata", "plate", "--seed", "0", *options]
    assert main([*common, "--json", "--fail-on-difference"]) == 1
    found = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert found["names"] == ["control", "drug 2", "drug 10", "lone"]
    assert (found["control"], found["correction"]) == (("control", "holm") if options else (None, "bh"))
    assert [group["name"] for group in found["groups"] if group["differs"]] == ["drug 10"]
    assert ("Left out 2 rows where 'drug' is missing." in found["notes"]) == file.endswith("csv")


def test_the_command_prints_and_writes_a_report(screen, capsys, tmp_path):
    assert main(["compare", "screen.csv", "--by", "drug", "--control", "CONTROL", "--report", "r.html"]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("Compare groups: the groups differ")
    assert "2 of 2 tested groups differ from the control, 'control'" in printed
    assert "Which groups are alike" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--control", "placebo"], "--control: no row has 'placebo'"),
        (["--control", "control", "--values", "control", "lone"], "and no --values"),
        (["--method", "mmd_fuse"], "has 4 values: 'control', 'drug 10'"),
        (["--weights", "plate"], "--weights is for two samples"),
        (["--max-pairs", "1e6"], "--max-pairs is for two samples"),
        (["--values", "control", "drug 2", "--correction", "by"], "--correction is for many groups"),
    ],
)
def test_the_command_names_a_mistake(screen, capsys, options, message):
    assert main(["compare", "screen.csv", "--by", "drug", *options]) == 2
    assert message in capsys.readouterr().err


def test_the_plots_show_the_ranked_groups_and_their_distances():
    pytest.importorskip("matplotlib").use("agg")
    from matplotlib import pyplot

    by = np.repeat(["a", "$b$", "c"], 20)
    z = np.random.default_rng(0).normal(size=60) + 4 * (by == "$b$")
    result = fm.compare_groups(z, by, "a", kernels=fm.Energy(), rng=0)
    figure = result.plot()
    bars, heat = figure.axes
    assert [label.get_text() for label in bars.get_yticklabels()] == ["$b$", "c"]
    assert [bar.get_width() for bar in bars.patches] == [group.mmd2 for group in result.ranked]
    assert [label.get_text() for label in heat.get_yticklabels()] == ["a  1", "c  2", "$b$  3"]
    pyplot.close(figure)
    with pytest.raises(ValueError, match="kind must be one of 'groups', 'distances'"):
        result.plot("columns")
