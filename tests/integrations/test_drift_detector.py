"""The scikit-learn-style drift detector."""

import functools
import pickle

import numpy as np
import pytest

import flashmmd as fm
from support import slow

pytest.importorskip("sklearn")

from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from flashmmd._stats.multiplicity import CORRECTIONS, share_of_alpha
from flashmmd.integrations.sklearn import DriftDetector

REFERENCE, *ALIKE = np.random.default_rng(0).normal(size=(6, 40, 3))
SHIFTED = ALIKE[0] + 3
QUICK = functools.partial(fm.mmd_test, kernel=fm.Gaussian(2), n_threads=1)


def fitted(method=QUICK, **options):
    return DriftDetector(method, **{"random_state": 0} | options).fit(REFERENCE)


def test_arrays_go_to_compare_and_the_reference_is_copied():
    reference = REFERENCE.copy()
    detector = DriftDetector(random_state=0).fit(reference)
    reference += 100
    result = detector.test(ALIKE[0])
    expected = fm.compare(REFERENCE, ALIKE[0], rng=result.seed)
    assert (result.statistic, result.pvalue) == (expected.statistic, expected.pvalue)


def test_a_rate_beside_an_income_is_seen():
    reference, batch = np.random.default_rng(0).normal([5e4, 0.05], [2e4, 0.001], (2, 200, 2))
    assert DriftDetector(random_state=0).fit(reference).predict(np.add(batch, [0, 0.03]))


def test_tables_go_to_compare_and_match_by_name():
    pd = pytest.importorskip("pandas")
    reference = pd.DataFrame({"size": REFERENCE[:, 0], "kind": np.where(REFERENCE[:, 1] > 0, "a", "b")})
    batch = pd.DataFrame({"kind": np.where(SHIFTED[:, 1] > 3, "a", "b"), "size": SHIFTED[:, 0]})
    detector = DriftDetector(n_resamples=199, random_state=0).fit(reference)
    assert (detector.feature_names_in_.tolist(), detector.n_features_in_) == (["size", "kind"], 2)
    result = detector.test_next(batch)
    assert result.reject
    assert [column.name for column in result.columns if column.differs] == ["size"]
    with pytest.raises(ValueError, match="kind"):
        detector.test(batch[["size"]])
    with pytest.raises(TypeError, match="same form"):
        detector.test(SHIFTED)
    with pytest.raises(TypeError, match="one batch"):
        detector.test_many(batch)
    assert not hasattr(detector.fit(REFERENCE), "feature_names_in_")


def test_clone_parameters_and_pipelines():
    detector = clone(fitted(alpha=0.01, features=PCA(1))).set_params(features__n_components=2)
    assert (detector.get_params()["alpha"], detector.features.n_components) == (0.01, 2)
    for method in (detector.test, detector.predict, detector.test_many, detector.test_next):
        with pytest.raises(NotFittedError):
            method(SHIFTED)
    pipeline = make_pipeline(FunctionTransformer(np.tanh), detector).fit(REFERENCE)
    assert (pipeline.predict(SHIFTED), pipeline.predict(ALIKE[0])) == (True, False)


INAPPLICABLE_CHECKS = {
    "check_estimator_sparse_array": "Sparse rows work, but the check wants a prediction for each row.",
    "check_estimator_sparse_matrix": "Likewise.",
    "check_fit1d": "A one-dimensional array is accepted, as one column.",
    "check_methods_sample_order_invariance": "predict gives one verdict for a batch, not one for each row.",
    "check_methods_subset_invariance": "A batch's verdict is not made of verdicts on its single rows.",
}


@pytest.mark.filterwarnings("ignore::flashmmd.FlashmmdWarning")  # Some checks use very few rows.
def test_scikit_learns_estimator_checks():
    pytest.importorskip("sklearn", minversion="1.6")
    results = check_estimator(DriftDetector(n_resamples=99), on_fail=None, on_skip=None)
    failed = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    assert failed.keys() == INAPPLICABLE_CHECKS.keys(), failed


def test_features_are_not_fitted_to_the_reference_alone():
    reference, batch = np.random.default_rng(1).normal(size=(2, 40, 200))
    detector = DriftDetector(n_resamples=199, alpha=0.03, random_state=0)
    assert make_pipeline(PCA(5), clone(detector)).fit(reference).predict(batch)  # the trap
    assert not detector.set_params(features=PCA(5)).fit(reference).predict(batch)


@pytest.mark.parametrize("state", [int, np.random.default_rng, np.random.RandomState])
def test_calls_get_new_permutations_and_seeds_repeat(state):
    detectors = [fitted(random_state=state(3)) for _ in range(2)]
    first, second = ([detector.test(ALIKE[0]).seed for _ in range(3)] for detector in detectors)
    assert first == second
    assert len(set(first)) == 3


@pytest.mark.parametrize("state", [0, None])
def test_a_pickle_goes_on_with_the_stream(state):
    detector = fitted(random_state=state)
    detector.test_next(ALIKE[0])
    copied = pickle.loads(pickle.dumps(detector)).test_next(ALIKE[1])
    original = detector.test_next(ALIKE[1])
    assert copied.alpha == original.alpha == 0.05 * share_of_alpha(2)
    assert (copied.seed == original.seed) == (state is not None)


@pytest.mark.parametrize("correction", CORRECTIONS)
def test_only_a_batch_near_the_level_gets_more_resamples(correction):
    found = fitted(correction=correction, n_resamples=9).test_many(iter([*[REFERENCE] * 30, SHIFTED]))
    assert np.flatnonzero(found.reject).tolist() == [30]
    assert found.adjusted_pvalues[30] == pytest.approx(0.01, rel=0.01)
    assert {len(result.null_distribution) for result in found.results[:30]} == {99}


def test_a_long_stream_spends_under_alpha_and_can_still_reject():
    assert 0.9 < sum(map(share_of_alpha, range(1, 10_000))) < 1
    detector = fitted()
    detector.n_batches_seen_ = 30
    result = detector.test_next(SHIFTED)
    assert result.pvalue < result.alpha < 1 / 2001
    assert detector.fit(REFERENCE).n_batches_seen_ == 0


def test_too_few_labellings_for_the_adjusted_level():
    with pytest.warns(UserWarning, match="only 126 labellings"):
        DriftDetector(QUICK).fit(REFERENCE[:5]).test_many([SHIFTED[:4]] * 10)


@pytest.mark.parametrize(("trials", "alpha"), [(50, 0.3), slow(1000, 0.1)])
def test_family_wise_level(trials, alpha):
    rng, alarms = np.random.default_rng(2), 0
    for _ in range(trials):
        detector = DriftDetector(QUICK, alpha=alpha, n_resamples=19, random_state=rng)
        alarms += detector.fit(rng.normal(size=(25, 2))).test_many(rng.normal(size=(4, 12, 2))).reject.any()
    assert alpha / 2 < alarms / trials < alpha + 2.5 * np.sqrt(alpha * (1 - alpha) / trials)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: fitted("mmd"), TypeError, "method must be a test"),
        (lambda: fitted(alpha=5), ValueError, "alpha"),
        (lambda: fitted(correction="bh"), ValueError, "'holm', 'by'"),
        (lambda: fitted(random_state="a"), TypeError, "random_state"),
        (lambda: fitted().fit([[0.0], [np.nan]]), ValueError, "X has NaN at row 1"),
        (lambda: fitted().fit([[0.0]]), ValueError, "two rows"),
        (lambda: fitted().fit(REFERENCE * 1j), ValueError, "imaginary parts .* Complex data not supported$"),
        (lambda: fitted().test(SHIFTED[:, :2]), ValueError, "columns"),
        (lambda: fitted().test_many(SHIFTED), TypeError, "one batch"),
        (lambda: fitted().test_many([]), ValueError, "empty"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_streams_column_flags_keep_to_the_batchs_share():
    rng = np.random.default_rng(0)
    reference, batch = {"a": rng.normal(size=60)}, {"a": rng.normal(0.6, size=60)}
    detector = DriftDetector(random_state=0).fit(reference)
    detector.n_batches_seen_ = 9
    result = detector.test_next(batch)
    assert result.alpha < result.columns[0].adjusted_pvalue < 0.05
    assert not result.columns[0].differs
