"""A permutation test of any distance between two samples."""

import math
from collections.abc import Callable
from typing import Any, SupportsFloat, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import has_huge_integers
from .._base.checks import whole_number
from .._base.limits import MOST_PROBES
from .._base.machine import require_copies
from .._base.types import Array, Floats, Rng
from .._engine.costs import labelling_chunks
from .._engine.estimates import float32_tolerance
from .._engine.runtime import Runtime
from .._rows.samples import Samples
from .._stats.pvalues import permutation_pvalue
from .._stats.result import TestResult
from .._units.arrangements import Arrangement
from .._units.labellings import unpack
from .._units.permutations import Permutations
from .._units.refusals import refusing
from .driver import Options, run_test
from .sliced import sliced_wasserstein

Distance: TypeAlias = Callable[[Array, Array], SupportsFloat]

_DIRECTIONS = 100  # The sliced distance takes this many unless the caller says otherwise.
_LABELLINGS_AT_ONCE = 64  # Unpacked labels take a byte each, so only a few labellings are held.
_FLOAT64_ROUNDING = 128 * 2.0**-52  # A distance may be rounded by this share of its size.
_FLOAT32_ROUNDING = 4 * 2.0**-23  # Sums in float32 are too coarse for as wide a margin.


@refusing("compares the samples as wholes", "computes its distance anew for each labelling")
def distance_test(
    x: ArrayLike,
    y: ArrayLike,
    distance: Distance | None = None,
    *,
    n_directions: int | None = None,
    metric: str = "euclidean",
    permute: str = "auto",
    n_resamples: int = 2000,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    n_threads: int | None = None,
) -> TestResult:
    """Run a permutation test of any distance between samples, by default the sliced Wasserstein distance.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. The default distance flattens further axes.
    distance : callable, optional
        ``distance(a, b)`` returns one finite number, larger for samples that differ more. It is called once
        per labelling, with float64 arrays shaped like `x` and `y` whose rows are in shuffled order. It need
        not be symmetric. The default is the mean Wasserstein-1 distance along random directions.
    n_directions : int, optional
        For the default distance, 100 unless given.
    metric, permute, n_resamples, alpha, rng, progress
        As for `mmd_fuse`.
    n_threads : int, optional
        For the default distance. A callable runs on the calling thread.

    Returns
    -------
    TestResult
        `statistic` is the distance between `x` and `y`.

    Examples
    --------
    >>> import flashmmd as fm
    >>> fm.distance_test([1, 2, 3, 4], [6, 7, 8, 9], lambda a, b: abs(a.mean() - b.mean())).pvalue == 2 / 70
    True
    """
    options = Options.among(locals())
    if distance is not None and not callable(distance):
        raise TypeError(
            f"distance must be a function of two samples, not {distance!r}. Leave it out for the sliced "
            "Wasserstein distance. To test with a kernel, use mmd_test."
        )
    if distance is not None and n_directions is not None:
        raise ValueError("n_directions applies to the default distance only. Leave out one of the two.")
    count = _DIRECTIONS if n_directions is None else n_directions
    count = whole_number(count, "n_directions", 1, MOST_PROBES)
    method = "Sliced Wasserstein test" if distance is None else "Distance test"

    def test(samples: Samples, units: Arrangement, runtime: Runtime) -> dict[str, Any]:
        permutations = options.permutations(samples, units)
        if distance is None:
            values, tolerance = sliced_wasserstein(samples, permutations, count, runtime)
        else:
            values = _evaluate(distance, _shuffled_rows(samples, permutations), permutations, runtime)
            tolerance = _tie_tolerance(values)
        attributes = permutations.result_fields(values, permutation_pvalue(values, values[0] - tolerance))
        return attributes | {"engine": "sorting" if distance is None else "callable"}

    return run_test(method, x, y, options, test, is_unbounded=distance is None)


def _shuffled_rows(samples: Samples, permutations: Permutations) -> Array:
    """Return the rows in float64, where differences cannot wrap around, or wider if that would round them."""
    require_copies(samples.rows * samples.columns)
    rows = samples.pooled(permutations.order).reshape(-1, *samples.parts["x"].shape[1:])
    return rows.astype(np.promote_types(rows.dtype, np.longdouble if has_huge_integers(rows) else np.float64))


def _evaluate(distance: Distance, rows: Array, permutations: Permutations, runtime: Runtime) -> Floats:
    count, (m, n) = permutations.labellings.count, permutations.sample_sizes
    values = np.empty(count)
    for start, stop in runtime.progress.track(labelling_chunks(count, _LABELLINGS_AT_ONCE)):
        marks = unpack(permutations.labellings.words(runtime.runner, start, stop), len(rows))
        for labelling, in_first in enumerate(runtime.progress.track(marks if m <= n else ~marks), start):
            values[labelling] = _finite_number(distance(rows[in_first], rows[~in_first]), labelling)
    return values


def _finite_number(returned: Any, labelling: int) -> float:
    is_scalar = isinstance(returned, SupportsFloat) and getattr(returned, "ndim", 0) == 0
    if not is_scalar or isinstance(returned, complex | np.complexfloating):
        shape = f" of shape {tuple(returned.shape)}" if hasattr(returned, "shape") else ""
        raise TypeError(
            f"distance must return one real number, but returned {type(returned).__name__}{shape}. "
            "Wrap it in a function that picks the number out, such as the .statistic of a result."
        )
    value = float(returned.item() if hasattr(returned, "item") else returned)
    if not math.isfinite(value):
        place = f"relabelling {labelling:,} of the pooled rows" if labelling else "the observed samples"
        raise ValueError(
            f"distance returned {'NaN' if math.isnan(value) else value} for {place}. It must be finite for "
            "every split of the pooled rows: guard its divisions and logarithms."
        )
    return value


def _tie_tolerance(values: Floats) -> float:
    """Return the rounding of a typical distance, plus a millionth of their spread for what cancelled."""
    with np.errstate(over="ignore"):
        is_float32 = (values.astype(np.float32) == values).all() and (values != np.rint(values)).any()
    size = max(abs(values[0]), np.median(np.abs(values)))
    rounding = size * (_FLOAT32_ROUNDING if is_float32 else _FLOAT64_ROUNDING)
    return float(rounding + float32_tolerance(values[None], np.array([rounding]))[0])
