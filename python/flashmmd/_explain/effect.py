"""The effect size: MMD² with a confidence interval."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import real_number
from .._base.types import Array, Ints
from .._engine.devices import open_runtime
from .._engine.row_sums import kernel_rows
from .._engine.runtime import Runtime
from .._engine.sums import require_no_overflow
from .._kernels.built_in import Kernel, ScaledKernel
from .._rows.samples import Samples
from .._units.row_labels import read_labels
from .blocks import Units
from .effect_result import EffectSize
from .kernel_choice import one_kernel, quick_default_kernel, with_bandwidth
from .moments import estimate_law

__all__ = ["EffectSize", "effect_size", "pooled_effect_size"]


def effect_size(
    x: ArrayLike,
    y: ArrayLike,
    kernel: Kernel | str | None = None,
    *,
    confidence: float = 0.95,
    groups: tuple[ArrayLike, ArrayLike] | None = None,
    progress: bool | None = None,
    n_threads: int | None = None,
) -> EffectSize:
    """How far apart two distributions are: the unbiased MMD², with an asymptotic confidence interval.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. Further axes are flattened.
    kernel : kernel or str, optional
        A kernel, or a family name, whose bandwidth is then the median pooled distance. Default "gaussian".
        A kernel that was chosen because it separates these very samples overstates the effect.
    confidence : float
        Of the two-sided interval.
    groups : pair of array_like, optional
        A cluster label, integer or text, for each row of `x` and of `y`. Rows of one cluster may depend on
        each other, and pairs of them are left out of the estimate. A cluster must lie within one sample.
    progress, n_threads
        As for `mmd_fuse`.

    Returns
    -------
    EffectSize
        With `estimate`, `low`, `high`, `standard_error`, `confidence` and `kernel`. Its method
        `exceeds(tolerance)` tests whether the true MMD² is larger than a tolerance.

    Examples
    --------
    >>> import numpy as np, flashmmd as fm
    >>> x, y = np.random.default_rng(0).normal(size=(2, 500))
    >>> fm.effect_size(x, y + 1).exceeds(0.05).reject
    True
    """
    samples, level = Samples.of_two(x, y), real_number(confidence, "confidence")
    if not 0 < level < 1:
        raise ValueError(f"confidence must lie strictly between 0 and 1 (0.95 means 95%), not {confidence}.")
    clusters = None if groups is None else _cluster_codes(groups, samples.sizes)
    bank, pooled = one_kernel(kernel, "effect_size", samples), samples.pooled()
    with open_runtime("Effect size", "cpu", "gram", n_threads, progress) as runtime:
        chosen = with_bandwidth(bank, pooled, runtime)
        return _effect_size(pooled, samples.sizes, chosen, runtime, clusters, level, may_narrow=False)


def _cluster_codes(groups: object, sizes: tuple[int, ...]) -> Ints:
    labels = read_labels(groups, "groups", sizes)
    in_x, in_y = np.split(labels.codes, sizes[:1])
    if (shared := np.flatnonzero(np.isin(in_x, in_y))).size:
        raise ValueError(
            f"Group {labels.name_at(int(shared[0]))} has rows in both samples, but an effect size needs "
            "independent samples. If the ids merely restart in each sample, make them distinct, as with a "
            "prefix. Otherwise keep each group's rows in one sample only."
        )
    return labels.codes


def pooled_effect_size(
    pooled: Array,
    sizes: tuple[int, ...],
    runtime: Runtime,
    groups: Ints | None = None,
    confidence: float = 0.95,
) -> EffectSize:
    """With the default kernel. `groups` holds a cluster code for each pooled row."""
    kernel = quick_default_kernel(pooled, runtime)
    return _effect_size(pooled, sizes, kernel, runtime, groups, confidence, may_narrow=True)


def _effect_size(
    pooled: Array,
    sizes: tuple[int, ...],
    kernel: Kernel,
    runtime: Runtime,
    clusters: Ints | None,
    confidence: float,
    may_narrow: bool,
) -> EffectSize:
    rows = kernel_rows(pooled, kernel, runtime, may_narrow)
    x, y = (Units.of(rows, positions, clusters) for positions in np.split(np.arange(len(rows)), sizes[:1]))
    for name, units in (("x", x), ("y", y)):
        if len(units) < 2:
            raise ValueError(
                f"groups puts all of {name} in one cluster, but an effect size needs at least two in each "
                "sample. Use finer clusters, or add data."
            )
    is_bounded = isinstance(kernel, ScaledKernel)  # its values lie between 0 and 1
    with np.errstate(over="ignore", invalid="ignore"):
        law, row_variance = estimate_law(x, y, is_bounded)
    require_no_overflow(kernel, law.estimate, law.standard_error)
    largest = 2.0 if is_bounded else math.inf
    low, high = (min(limit, largest) for limit in law.interval(confidence))
    return EffectSize(
        estimate=law.estimate,
        low=low,
        high=high,
        standard_error=law.standard_error,
        confidence=confidence,
        kernel=kernel,
        _law=law,
        _largest=largest,
        _row_variance=row_variance,
        _sizes=tuple(sizes),
        _clusters=None if clusters is None else (len(x), len(y)),
    )
