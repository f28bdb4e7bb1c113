"""A drift detector in the style of scikit-learn."""

import copy
import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.arrays import as_numbers, require_finite
from .._base.checks import one_of, significance_level, whole_number
from .._base.limits import MOST_RESAMPLES
from .._base.record import updated
from .._base.remarks import collecting
from .._base.seed import Seed, Stream
from .._base.sparse import SparseRows
from .._compare.result import CompareResult
from .._compare.run import compare
from .._rows.annotated import is_annotated
from .._rows.samples import as_sample
from .._stats.multiplicity import CORRECTIONS, share_of_alpha, strictest_level
from .._stats.result import TestResult
from .._tables.adapters import Source, is_table
from .._units.permutations import warn_if_powerless
from ._batch_results import BatchResults
from ._host import importing

with importing("sklearn", "scikit-learn>=1.3"):
    from sklearn.base import BaseEstimator
    from sklearn.utils.validation import check_is_fitted

__all__ = ["DriftDetector"]

_STEPS_BELOW_LEVEL = 5  # The smallest possible p-value is this many times smaller than the level.
_STEPS_IN_DOUBT = 15  # A p-value within this factor of the smallest possible earns more resamples.
_GROWTH = 10  # Each further run draws this many times as many.


class DriftDetector(BaseEstimator):  # type: ignore[misc]
    """Tests whether batches come from the distribution of a reference sample.

    `fit` only keeps the reference. Bandwidths, encodings and features are chosen for each test from the
    pooled rows, blind to their labels, so the level is exact.

    Parameters
    ----------
    method : callable, optional
        Any test of this package; set its other options with `functools.partial`. The default is `compare`.
    features : callable, PyTorch module or scikit-learn transformer, optional
        As for `mmd_fuse`. A step that learns from data belongs here, not earlier in a pipeline, where it
        would be fitted to the reference alone and make every batch look different.
    alpha : float
        The error rate of one call of `test` or `test_many`, or of all calls of `test_next` together.
    correction : {"holm", "by"}
        For `test_many`. Holm's method bounds the chance of any false alarm, and that of Benjamini and
        Yekutieli the expected share of false alarms. Both allow for the shared reference.
    n_resamples : int
        More are drawn where a batch's level needs them.
    random_state : None, int, numpy.random.Generator or numpy.random.RandomState
        Every test gets new permutations. With an integer, the tests that follow each `fit` are repeatable.

    Attributes
    ----------
    reference_ : table or array
        A copy of the reference.
    n_features_in_ : int
        It is absent if an array or list goes to `features`.
    feature_names_in_ : ndarray of str
        It is present if the reference is a table.
    n_batches_seen_ : int
        How many batches `test_next` has tested since `fit`.

    References
    ----------
    Holm, A Simple Sequentially Rejective Multiple Test Procedure, Scandinavian Journal of Statistics 1979.

    Benjamini and Yekutieli, The Control of the False Discovery Rate in Multiple Testing under Dependency,
    Annals of Statistics 2001.
    """

    def __init__(
        self,
        method: Callable[..., TestResult] | None = None,
        *,
        features: Any = None,
        alpha: float = 0.05,
        correction: str = "holm",
        n_resamples: int = 2000,
        random_state: int | np.random.Generator | np.random.RandomState | None = None,
    ) -> None:
        self.method = method
        self.features = features
        self.alpha = alpha
        self.correction = correction
        self.n_resamples = n_resamples
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> "DriftDetector":
        """Keep a copy of the reference `X`, and start a new stream. `y` is ignored."""
        self._check_options()
        seeds, described = _seed_source(self.random_state), self._describe(X)
        for stale in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        self.__dict__.update(described)
        self._seeds, self.n_batches_seen_ = seeds, 0
        return self

    def test(self, X: Any) -> TestResult:
        """Test one batch at the level `alpha`. The reference is the result's x, and the batch its y."""
        return self._test_for(X, self._checked_alpha())

    def predict(self, X: Any) -> bool:
        """Return whether the batch as a whole has drifted. This is the method that a pipeline passes on."""
        return self.test(X).reject

    def test_many(self, batches: Iterable[Any]) -> BatchResults:
        """Test several batches, with `correction` for their number.

        Returns
        -------
        BatchResults
            With `pvalues`, `adjusted_pvalues`, `reject` and `results`, each with one entry per batch.
            `reject` is ``adjusted_pvalues <= alpha``. The verdicts in `results` are not adjusted.
        """
        alpha = self._checked_alpha()
        if is_table(batches) or getattr(batches, "ndim", math.inf) <= getattr(self.reference_, "ndim", 1):
            raise TypeError("test_many takes a list of batches, but this is one batch. Pass it to test.")
        batches = list(batches)
        if not batches:
            raise ValueError("batches is empty. Pass at least one batch.")
        level = strictest_level(self.correction, alpha, len(batches))
        return BatchResults(tuple(self._test_for(batch, level) for batch in batches), alpha, self.correction)

    def test_next(self, X: Any) -> TestResult:
        """Test the next batch of an endless stream, whose chance of ever raising a false alarm is `alpha`.

        The result's `alpha` is this batch's share, which falls as the stream goes on.
        """
        level = self._checked_alpha() * share_of_alpha(self.n_batches_seen_ + 1)
        result = updated(self._test_for(X, level), alpha=level)
        if isinstance(result, CompareResult):
            columns = (replace(c, differs=c.adjusted_pvalue <= level) for c in result.columns)
            pairs = (replace(p, differs=p.differs and p.adjusted_pvalue <= level) for p in result.pairs)
            result = updated(result, columns=tuple(columns), pairs=tuple(pairs))
        self.n_batches_seen_ += 1
        return result

    def _check_options(self) -> None:
        if self.method is not None and not callable(self.method):
            raise TypeError(f"method must be a test such as flashmmd.mmd_agg, or None, not {self.method!r}.")
        significance_level(self.alpha)
        one_of(self.correction, "correction", CORRECTIONS)
        whole_number(self.n_resamples, "n_resamples", 1, MOST_RESAMPLES)

    def _checked_alpha(self) -> float:
        check_is_fitted(self)
        self._check_options()  # The caller may have used set_params since fit.
        return float(self.alpha)

    def _describe(self, X: Any) -> dict[str, Any]:
        """Return the fitted attributes that depend on the reference."""
        if is_table(X):
            table = Source.of(X, "X")
            if table.rows() < 2:
                raise ValueError("X has fewer than two rows, but at least two rows are needed.")
            names = np.array(table.names, dtype=object)
            return {"reference_": copy.deepcopy(X), "n_features_in_": len(names), "feature_names_in_": names}
        if self.features is not None:  # The rows may be anything that it reads.
            return {"reference_": copy.deepcopy(X)}
        rows = as_sample(X, "X")
        if not isinstance(rows, SparseRows):
            rows = rows.copy() if isinstance(rows, np.ndarray) else as_numbers(rows, "X")
        require_finite(rows, "X")
        reference = rows
        if is_annotated(X):  # It keeps its var_names, by which the batches are matched.
            reference = X.to_memory() if getattr(X, "isbacked", False) else X.copy()
        elif isinstance(rows, SparseRows):
            reference = rows.matrix.copy()
        return {"reference_": reference, "n_features_in_": math.prod(rows.shape[1:])}

    def _test_for(self, batch: Any, level: float) -> TestResult:
        """Return a test whose p-value can fall well below `level`, resampling more only while it may.

        A run is final if its p-value exceeds a fixed threshold t. The level stays exact: ending at or below
        u >= t needs such a p-value from this run, and ending below t needs one from the later runs.
        """
        if is_table(batch) != is_table(self.reference_):
            kinds = ("a table", "not") if is_table(self.reference_) else ("not a table", "one")
            raise TypeError(
                f"The reference is {kinds[0]}, but the batch is {kinds[1]}, so their columns cannot be "
                "matched by name. Pass both in the same form."
            )
        test, options = self.method or compare, {} if self.features is None else {"features": self.features}
        run = functools.partial(test, self.reference_, batch, alpha=self.alpha, **options)
        enough = min(math.ceil(_STEPS_BELOW_LEVEL / level) - 1, MOST_RESAMPLES)
        resamples = max(self.n_resamples, math.ceil(_STEPS_BELOW_LEVEL / self.alpha) - 1)
        while True:
            result = run(n_resamples=resamples, rng=self._seeds)
            if result.enumerated and result.null_distribution is not None and level < self.alpha:
                with collecting() as remarks:
                    is_balanced = len(set(result.sample_sizes)) == 1
                    warn_if_powerless(len(result.null_distribution), True, is_balanced, level)
                if remarks.obstacle:
                    warnings = (*result.warnings, remarks.obstacle)
                    result = updated(result, warnings=warnings, _obstacle=remarks.obstacle)
            is_final = result.enumerated or result.null_distribution is None or resamples >= enough
            if is_final or result.pvalue > _STEPS_IN_DOUBT / (resamples + 1):
                return result
            resamples = min(_GROWTH * resamples, enough)


def _seed_source(random_state: Any) -> np.random.Generator | None:
    """Return the tests' generator, or None so that copies of an unseeded detector draw differently."""
    if random_state is None:
        return None
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**53, dtype=np.int64))
    elif not isinstance(random_state, np.random.Generator):
        random_state = whole_number(random_state, "random_state", 0, 2**128)
    return Seed.from_rng(random_state).generator(Stream.TRIALS)
