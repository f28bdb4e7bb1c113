"""The alibi-detect detector, against alibi-detect itself."""

import itertools
import pickle

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import hosts

hosts.import_for("alibi_detect", "torch")
host = hosts.import_for("alibi_detect", "alibi_detect.cd")

from flashmmd.integrations.alibi_detect import MMDDrift  # noqa: E402


def samples(m, n, shift=0.3, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(m, 3)), rng.normal(size=(n, 3)) + shift


def hosts_detector(x, sigma, **options):
    options |= {"sigma": np.atleast_1d(sigma), "configure_kernel_from_x_ref": False}
    return host.MMDDrift(x, backend="pytorch", n_permutations=1, device="cpu", **options)


@pytest.mark.parametrize("sigma", [0.8, [0.5, 1.0, 4.0]])
@pytest.mark.parametrize(("engine", "error"), [("gram", 1e-7), ("auto", 1e-4), ("count", 1e-4)])
def test_distance_is_the_hosts(sigma, engine, error):
    x, y = samples(300, 170)
    found = MMDDrift(x, sigma=sigma, engine=engine, rng=0).score(y)[1]
    assert found == pytest.approx(hosts_detector(x, sigma).score(y)[1], abs=error)


def test_default_bandwidth_is_the_hosts_rule_on_pooled_rows():
    x, y = samples(40, 25)
    y *= 5
    sigma = np.median(np.concatenate([pdist(np.vstack([x, y])), np.zeros(65)])) / 2**0.5
    found = MMDDrift(x, engine="gram").score(y)[1]
    assert found == pytest.approx(hosts_detector(x, sigma).score(y)[1], abs=1e-7)
    assert found == pytest.approx(MMDDrift(y, engine="gram").score(x)[1], rel=1e-12)


def test_pvalue_ranks_the_hosts_distance_over_all_labellings():
    x, y = samples(3, 5, shift=1)
    z, sigma = np.vstack([x, y]), [0.5, 2.0]
    splits = itertools.combinations(range(8), 3)
    null = np.array([hosts_detector(z[list(c)], sigma).score(np.delete(z, c, 0))[1] for c in splits])
    assert MMDDrift(x, sigma=sigma).score(y)[0] == np.mean(null >= null[0])


def test_prediction_has_the_hosts_form():
    x, y = samples(50, 40, shift=2)
    detector = pickle.loads(pickle.dumps(MMDDrift(x, n_permutations=99, data_type="tabular")))
    found, expected = detector.predict(y), hosts_detector(x, 1.0, data_type="tabular").predict(y)
    assert {k: type(v) for k, v in found["data"].items()} == {k: type(v) for k, v in expected["data"].items()}
    assert found["meta"] == expected["meta"] | {"name": "MMDDrift", "backend": "flashmmd"}
    assert (found["data"]["is_drift"], found["data"]["p_val"]) == (1, 0.01)


@pytest.mark.parametrize("is_tied", [False, True])
def test_the_level_holds_and_the_distance_threshold_agrees(is_tied):
    verdicts = []
    for seed in range(300):
        x, y = (part[:, 0] > 0 if is_tied else part for part in samples(8, 30, 0, seed))
        data = MMDDrift(x, p_val=0.25, n_permutations=19, rng=seed).predict(y)["data"]
        assert data["is_drift"] == (data["distance"] > data["distance_threshold"])
        verdicts.append(data["is_drift"])
    assert (0.05 if is_tied else 0.13) < np.mean(verdicts) < 0.27  # p < 0.25 has chance 0.2


@pytest.mark.parametrize("at_init", [True, False])
def test_preprocessing_and_updates_follow_the_host(at_init):
    options = {"preprocess_fn": np.tanh, "preprocess_at_init": at_init, "update_x_ref": {"last": 45}}
    x, _ = samples(40, 2)
    detector, expected = MMDDrift(x, sigma=1, engine="gram", **options), hosts_detector(x, 1.0, **options)
    for seed in (1, 2, 3):
        y = samples(2, 20, seed=seed)[1]
        distance = expected.predict(y)["data"]["distance"]
        assert detector.predict(y)["data"]["distance"] == pytest.approx(distance, abs=1e-7)


def test_too_few_permutations_for_a_strict_comparison_warn():
    x, y = samples(30, 30, shift=5)
    with pytest.warns(UserWarning, match="at least 20 resamples"):
        data = MMDDrift(x, n_permutations=19).predict(y)["data"]
    assert (data["is_drift"], data["distance_threshold"]) == (0, np.inf)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"p_val": 5}, "p_val must lie"),
        ({"sigma": [1, 0]}, "positive"),
        ({"n_permutations": 0}, "n_permutations"),
    ],
)
def test_bad_options_fail_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        MMDDrift(np.zeros((5, 2)), **options)


def test_the_docs_example():
    assert hosts.run_examples("alibi_detect")["prediction"]["data"]["is_drift"] == 1
