"""`--weights COLUMN`."""

import json

import numpy as np
import pytest

import weighted_nulls
from flashmmd._cli import main

pytest.importorskip("pyarrow")

X, Y, _OPTIONS = weighted_nulls.shifted(np.random.default_rng(0), 0.6, 300, 300)
WEIGHTS = _OPTIONS["sample_weight"][0]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    both = np.column_stack([np.vstack([X, Y]), np.append(WEIGHTS, np.ones(300)), np.arange(600) // 300])
    for name, rows, header in (
        ("x", both[:300, :4], "a,b,c,w"),
        ("y", Y, "a,b,c"),
        ("both", both, "a,b,c,w,side"),
    ):
        np.savetxt(f"{name}.csv", rows, "%.17g", ",", header=header, comments="")
    np.savez("x.npz", rows=X, w=WEIGHTS)
    np.savez("y.npz", rows=Y)


@pytest.mark.parametrize(
    "words",
    [
        "x.csv y.csv",
        "x.csv y.csv --columns a,b",
        "y.csv x.csv --method mmd_fuse",
        "both.csv --by side --method mmd_test",
        "y.npz x.npz",
        "x.npz y.npz --method mmd_agg",
    ],
)
def test_the_column_weights_the_rows_and_is_not_compared(words, capsys):
    assert (
        main(["compare", *words.split(), "--weights", "w", "--resamples", "99", "--seed", "0", "--json"]) == 0
    )
    result = json.loads(capsys.readouterr().out)
    assert sorted(result["effective_sample_sizes"]) == pytest.approx(
        [WEIGHTS.sum() ** 2 / (WEIGHTS @ WEIGHTS), 300]
    )
    assert result["verdict"] == "no difference found"
    assert "w" not in [column["name"] for column in result.get("columns", ())]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("x.csv y.csv --weights v", "--weights"),
        ("x.csv y.csv --weights w --method ctt", "ctt permutes rows, so it takes no --weights"),
        ("x.csv y.csv --weights w --max-pairs 5000", "(--max-pairs) cannot be combined with weights"),
        ("both.csv --by side --weights side", "cannot also be the strata, groups or weights"),
    ],
)
def test_refusals(words, message, capsys):
    assert main(["compare", *words.split()]) == 2
    assert message in capsys.readouterr().err
