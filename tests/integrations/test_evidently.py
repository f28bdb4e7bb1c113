"""The Evidently drift tests, in Evidently's own reports."""

import itertools
import os
import pickle
from unittest import mock

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import flashmmd as fm
import hosts

TELEMETRY_OFF = {"DO_NOT_TRACK": "1", "EVIDENTLY_DISABLE_TELEMETRY": "1"}
with mock.patch.dict(os.environ, TELEMETRY_OFF):
    evidently = hosts.import_for("evidently", "evidently")

import pandas as pd  # noqa: E402
from evidently.legacy.calculations.stattests import get_stattest, mmd_stattest  # noqa: E402
from evidently.metrics.embeddings import EmbeddingsDrift, MMDDriftMethod  # noqa: E402
from evidently.presets import DataDriftPreset  # noqa: E402

from flashmmd.integrations.evidently import column_test, embedding_test  # noqa: E402


@pytest.fixture(autouse=True)
def _telemetry_off():
    with mock.patch.dict(os.environ, TELEMETRY_OFF):
        yield


def score(name, reference, current, kind="num", threshold=None):
    reference, current = pd.Series(reference), pd.Series(current)
    kind = evidently.ColumnType(kind)
    return get_stattest(reference, current, kind, name)(reference, current, kind, threshold)


def embeddings(shift):
    rng = np.random.default_rng(0)
    return [
        pd.DataFrame(rng.normal(mean, size=(n, 4)), columns=[*"abcd"]) for mean, n in [(0, 50), (shift, 40)]
    ]


def table(rows, has_drifted):
    rng = np.random.default_rng(rows)
    columns = {
        "steady": rng.normal(size=rows),
        "wider": rng.normal(size=rows) * (3 if has_drifted else 1),
        "colour": rng.choice(["red", "green", "blue"], rows, p=[0.8, 0.1, 0.1] if has_drifted else None),
        "constant": np.ones(rows),
    }
    columns["steady"][:3] = np.nan
    definition = evidently.DataDefinition(
        numerical_columns=["steady", "wider", "constant"], categorical_columns=["colour"]
    )
    return evidently.Dataset.from_pandas(pd.DataFrame(columns), definition)


def test_a_preset_finds_the_columns_that_drifted():
    report = evidently.Report([DataDriftPreset(method=column_test())], include_tests=True)
    snapshot = report.run(table(120, True), table(150, False))
    count, *columns = snapshot.dict()["metrics"]
    pvalues = {metric["config"]["column"]: metric["value"] for metric in columns}
    assert {name for name, p in pvalues.items() if p <= 0.05} == {"wider", "colour"}
    assert (count["value"]["count"], pvalues["wider"], pvalues["constant"]) == (2, 1 / 2001, 1)
    assert "flashmmd p_value" in snapshot.get_html_str(as_iframe=False)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # Evidently divides by a spread of 0.
@pytest.mark.parametrize("side", ["reference", "current"])
@pytest.mark.parametrize(("method", "value"), [("compare", 9.0), ("compare", "red"), ("mmd", 9.0)])
def test_a_report_survives_a_column_with_one_value(method, value, side):
    rng, frames = np.random.default_rng(0), {}
    for name, mean in [("current", 3), ("reference", 0)]:
        rare = [value] + [None if name == side else value] * 39
        frames[name] = pd.DataFrame({"moved": rng.normal(mean, size=40), "rare": rare})
    report = evidently.Report([DataDriftPreset(method=column_test(method))])
    with pytest.warns(fm.FlashmmdWarning, match=f"column 'rare', because the {side} data has only one"):
        _, *columns = report.run(*frames.values()).dict()["metrics"]
    assert {metric["config"]["column"]: metric["value"] for metric in columns} == {
        "moved": 1 / 2001,
        "rare": 1,
    }


def test_a_few_strings_are_categories_but_free_text_is_refused():
    reference, few = ["red", "green"] * 30, ["blue", "pink", "blue", "grey"]
    assert score(column_test(), reference, few, "text") == score(column_test(), reference, few, "cat")
    frames = (pd.DataFrame({"colour": values}) for values in (few, reference))
    snapshot = evidently.Report([DataDriftPreset(method=column_test())]).run(*frames)
    assert snapshot.dict()["metrics"][1]["value"] < 0.05
    with pytest.raises(ValueError, match=r"holds free text\. Embed it"):
        score(column_test(), *np.char.mod("review %d", np.arange(60).reshape(2, 30)), "text")


@pytest.mark.parametrize(("method", "no_drift"), [("compare", 1), ("mmd", 0)])
def test_one_embedding_shows_no_drift(method, no_drift):
    reference, current = embeddings(3)
    with pytest.warns(fm.FlashmmdWarning, match="cannot tell .* the embedding"):
        assert embedding_test(method)(current[:1], reference)[:2] == (no_drift, False)


def test_the_score_is_compares_pvalue_and_options_do_not_clash():
    x, y = np.random.default_rng(1).normal(size=(2, 60))
    names = {seed: column_test(rng=seed, n_resamples=499) for seed in (1, 2)}
    for seed, name in names.items():
        expected = fm.compare({"a": x}, {"a": y}, rng=seed, n_resamples=499).pvalue
        assert score(name, x, y).drift_score == expected
        assert score(name, x, y, threshold=expected).drifted
        assert not score(name, x, y, threshold=expected - 1e-9).drifted


def test_numbers_that_are_categories_have_no_order():
    rng = np.random.default_rng(2)
    x, y = rng.integers(12, size=80), rng.integers(14, size=70)
    names = rng.permutation(14) ** 3
    scores = [score(column_test(), a, b, "cat").drift_score for a, b in [(x, y), (names[x], names[y])]]
    assert scores[0] == scores[1] != score(column_test(), x, y).drift_score


def test_mmd_ranks_evidentlys_statistic_over_all_labellings():
    z = np.array([0, 1, 2, 1, 3, 4, 6, 7.0])
    gram = mmd_stattest.rbf(z[:, None], z[:, None], 1.5)[0] - np.eye(8)
    orders = ([*c, *np.delete(np.arange(8), c)] for c in itertools.combinations(range(8), 3))
    null = np.array([mmd_stattest.mmd_2samp(gram[np.ix_(order, order)], 5) for order in orders])
    assert score(column_test("mmd", bandwidth=1.5), z[:3], z[3:]).drift_score == np.mean(
        null >= null[0] - 1e-12
    )


@pytest.mark.parametrize("shift", [0, 1])
def test_the_mmd_score_of_embeddings_is_evidentlys(shift):
    reference, current = embeddings(shift)
    method = embedding_test("mmd", bandwidth=np.median(cdist(reference, current)) / 2**0.5)
    found, has_drifted, _ = method(current, reference)
    assert found == pytest.approx(MMDDriftMethod()(current, reference)[0], abs=1e-4)
    assert has_drifted is bool(shift)


def test_embeddings_in_a_report_that_is_saved_and_loaded():
    reference, current = embeddings(0.3)
    definition = evidently.DataDefinition(embeddings={"text": [*"abcd"]})
    metric = EmbeddingsDrift(embeddings_name="text", drift_method=embedding_test(rng=3))
    assert EmbeddingsDrift.parse_raw(metric.json()) == pickle.loads(pickle.dumps(metric)) == metric
    datasets = (evidently.Dataset.from_pandas(frame, definition) for frame in (current, reference))
    snapshot = evidently.Report([metric]).run(*datasets)
    expected = fm.compare(reference.to_numpy(), current.to_numpy(), rng=3).pvalue
    assert type(snapshot).loads(snapshot.dumps()).dict()["metrics"][0]["value"] == expected


def test_bad_options_and_input_are_named():
    with pytest.raises(ValueError, match="pass method='mmd'"):
        column_test(bandwidth=1)
    with pytest.raises(TypeError, match="rng must be an integer"):
        embedding_test(rng=None)
    with pytest.raises(ValueError, match="threshold is the level"):
        embedding_test(threshold=5)
    with pytest.raises(ValueError, match="isn't applicable"):
        score(column_test("mmd"), [*"abab"], [*"abba"], "cat")
    reference, current = embeddings(0)
    current.iloc[2, 1] = np.nan
    with pytest.raises(ValueError, match="NaN at row 2, column 1"):
        embedding_test()(current, reference)


def test_the_docs_examples():
    variables = hosts.run_examples("evidently")
    assert variables["columns"].dict()["metrics"][0]["value"]["count"] == 1
    assert variables["embeddings"].dict()["metrics"][0]["value"] < 0.01
