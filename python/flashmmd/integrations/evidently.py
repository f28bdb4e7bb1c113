"""Drift tests for Evidently's columns and embeddings."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import one_of, positive_number, real_number, whole_number
from .._base.limits import MOST_RESAMPLES
from .._base.remarks import warn
from .._compare.run import compare
from .._methods.driver import Options
from ._gaussian import MeanMMD
from ._host import importing

with importing("evidently", "evidently>=0.7.23"):
    from evidently.legacy.calculations.stattests.registry import StatTest, register_stattest
    from evidently.legacy.core import ColumnType
    from evidently.legacy.metrics.data_drift.embedding_drift_methods import DriftMethod

__all__ = ["column_test", "embedding_test"]

_FEW_CATEGORIES = 20  # This many distinct strings are categories, however seldom they repeat.


@dataclass(frozen=True)
class _Test:
    """Holds a test's options as plain values, since Evidently stores them in reports."""

    method: str = "compare"
    bandwidth: float | None = None
    n_resamples: int = 2000
    rng: int = 0

    @classmethod
    def of(cls, method: str, bandwidth: float | None, n_resamples: int, rng: int) -> "_Test":
        if one_of(method, "method", ("compare", "mmd")) == "compare" and bandwidth is not None:
            raise ValueError("compare chooses its own bandwidths. Leave out bandwidth, or pass method='mmd'.")
        return cls(
            method,
            None if bandwidth is None else positive_number(bandwidth, "bandwidth"),
            whole_number(n_resamples, "n_resamples", 1, MOST_RESAMPLES),
            whole_number(rng, "rng", 0, 2**63 - 1),
        )

    @property
    def name(self) -> str:
        """Return a name that shows the options, so that one test never replaces another in the registry."""
        default = _Test()
        options = [f"{k}={v}" for k, v in dataclasses.asdict(self).items() if v != getattr(default, k)]
        return f"flashmmd({', '.join(options)})" if options else "flashmmd"

    def run(self, reference: Any, current: Any, threshold: float, subject: str) -> tuple[float, float]:
        """Return the statistic and its p-value."""
        _check_threshold(threshold)
        # An error would end the whole report. Evidently has dropped the missing values by now.
        if min(len(reference), len(current)) == 1:
            side = "reference" if len(reference) == 1 else "current"
            warn(
                f"The test cannot tell whether there is drift in {subject}, because the {side} data has only "
                "one value for it. The report shows no drift. Give it at least two values."
            )
            return 0.0, 1.0
        shared: dict[str, Any] = {"n_resamples": self.n_resamples, "alpha": threshold, "rng": self.rng}
        if self.method == "compare":
            result = compare(reference, current, names=("reference", "current"), **shared)
            return result.statistic, result.pvalue
        options = Options(permute="auto", progress=None, device="auto", **shared)
        outcome = MeanMMD.of(reference, current, self.bandwidth, options)
        return outcome.statistic, outcome.pvalue

    def on_column(self, reference: Any, current: Any, kind: Any, threshold: float) -> tuple[float, bool]:
        name = "column" if reference.name is None else reference.name
        if kind == ColumnType.Text and _is_free_text(reference, current):
            raise ValueError(
                f"Column {name!r} holds free text. Embed it and use embedding_test, or choose one of "
                "Evidently's own methods for it."
            )
        if kind != ColumnType.Numerical:  # The categories may be numbers.
            reference, current = reference.astype("category"), current.astype("category")
        _, pvalue = self.run(reference.to_frame(name), current.to_frame(name), threshold, f"column {name!r}")
        return pvalue, pvalue <= threshold


def _is_free_text(reference: Any, current: Any) -> bool:
    """Return whether the values seldom repeat. Evidently also takes a nearly empty column for text."""
    sizes = len(reference), len(current)
    return min(sizes) > 1 and len({*reference, *current}) > max(sum(sizes) / 2, _FEW_CATEGORIES)


def _check_threshold(threshold: float) -> float:
    if not 0 < real_number(threshold, "threshold") < 1:
        raise ValueError(f"threshold is the level, so must lie between 0 and 1, not {threshold}.")
    return float(threshold)


def column_test(
    method: str = "compare", *, bandwidth: float | None = None, n_resamples: int = 2000, rng: int = 0
) -> str:
    """Register a drift test for columns with Evidently, and return the name to pass as its `method`.

    The drift score is the p-value. There is drift at or below Evidently's `threshold`, by default 0.05.

    Parameters
    ----------
    method : {"compare", "mmd"}
        `flashmmd.compare`, for numerical and categorical columns; or one Gaussian kernel, as in Evidently's
        "empirical_mmd", for numerical columns.
    bandwidth : float, optional
        That kernel's bandwidth. The default is the median distance within both samples pooled, over √2.
    n_resamples : int
    rng : int
        The seed. A report may test one column several times, and its parts must agree.

    Returns
    -------
    str

    References
    ----------
    Gretton, Borgwardt, Rasch, Schölkopf and Smola, A Kernel Two-Sample Test, JMLR 2012.
    """
    test = _Test.of(method, bandwidth, n_resamples, rng)
    kinds = [
        ColumnType.Numerical,
        *([ColumnType.Categorical, ColumnType.Text] if method == "compare" else []),
    ]
    register_stattest(StatTest(test.name, f"{test.name} p_value", kinds, 0.05), test.on_column)
    return test.name


class _EmbeddingTest(DriftMethod):  # type: ignore[misc]
    """Pickles and the ids of Evidently's saved metrics hold this class's path, so it must not change."""

    class Config:
        type_alias = "flashmmd:drift_method:EmbeddingTest"

    method: str
    bandwidth: float | None
    n_resamples: int
    rng: int
    threshold: float

    def __call__(self, current_emb: Any, reference_emb: Any) -> tuple[float, bool, str]:
        test = _Test.of(self.method, self.bandwidth, self.n_resamples, self.rng)
        # As arrays, the coordinates are taken to share their units.
        reference, current = np.asarray(reference_emb), np.asarray(current_emb)
        statistic, pvalue = test.run(reference, current, self.threshold, "the embedding")
        return max(statistic, 0.0) if self.method == "mmd" else pvalue, pvalue <= self.threshold, test.name


def embedding_test(
    method: str = "compare",
    *,
    threshold: float = 0.05,
    bandwidth: float | None = None,
    n_resamples: int = 2000,
    rng: int = 0,
) -> Any:
    """Return a `drift_method` for Evidently's `EmbeddingsDrift`.

    Parameters
    ----------
    method : {"compare", "mmd"}
        `flashmmd.compare`, whose drift score is the p-value; or one Gaussian kernel, whose drift score is
        that of Evidently's `MMDDriftMethod`: the unbiased MMD², or 0 if that is negative.
    threshold : float
        With either method, there is drift when the p-value is at most this.
    bandwidth, n_resamples, rng
        As for `column_test`.

    Returns
    -------
    An Evidently DriftMethod

    References
    ----------
    Gretton, Borgwardt, Rasch, Schölkopf and Smola, A Kernel Two-Sample Test, JMLR 2012.
    """
    options = dataclasses.asdict(_Test.of(method, bandwidth, n_resamples, rng))
    return _EmbeddingTest(threshold=_check_threshold(threshold), **options)
