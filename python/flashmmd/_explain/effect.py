"""The effect size is MMD² with a confidence interval. Its result can also test a tolerance."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import real_number, significance_level
from .._base.record import Record, versus, with_details
from .._base.sparse import rows_at
from .._base.types import Array, Ints
from .._engine.devices import open_runtime
from .._engine.row_sums import fixed_order, kernel_rows
from .._engine.runtime import Runtime
from .._engine.sums import require_no_overflow
from .._kernels.built_in import Kernel, ScaledKernel
from .._rows.annotated import annotated_labels
from .._rows.samples import Samples
from .._stats.result import TestResult
from .._units.row_labels import read_labels
from .kernel_choice import choose_kernel
from .law import SamplingLaw
from .moments import estimate_law
from .unit_sums import Units

_FEW_UNITS = 20  # With fewer in a sample, the interval is only a rough guide.


def effect_size(
    x: ArrayLike,
    y: ArrayLike,
    kernel: Kernel | str | None = None,
    *,
    confidence: float = 0.95,
    groups: tuple[ArrayLike, ArrayLike] | str | None = None,
    metric: str = "euclidean",
    progress: bool | None = None,
    n_threads: int | None = None,
) -> "EffectSize":
    """Estimate how far apart two distributions are, as the unbiased MMD² with an asymptotic interval.

    Parameters
    ----------
    x, y : array_like
        The samples, one row per observation. Further axes are flattened.
    kernel : kernel or str, optional
        A kernel, or a family name, whose bandwidth is then the median pooled distance. Default "gaussian".
        A kernel that was chosen because it separates these very samples overstates the effect.
    confidence : float
        The confidence level of the two-sided interval.
    groups : pair of array_like, optional
        A cluster label, integer or text, for each row of `x` and of `y`. Rows of one cluster may depend on
        each other, and pairs of them are left out of the estimate. A cluster must lie within one sample.
        With AnnData, it may name a column of `obs`.
    metric, progress, n_threads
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
    samples, level = Samples.of_two(x, y).under(metric), real_number(confidence, "confidence")
    if not 0 < level < 1:
        raise ValueError(f"confidence must lie strictly between 0 and 1 (0.95 means 95%), not {confidence}.")
    clusters = None if groups is None else _cluster_codes(annotated_labels(x, y, groups), samples.sizes)
    pooled = samples.pooled_as_stored()
    with open_runtime("Effect size", "cpu", "gram", n_threads, progress) as runtime:
        chosen = choose_kernel(kernel, pooled, runtime, samples.has_booleans)
        return pooled_effect_size(pooled, samples.sizes, runtime, clusters, level, chosen)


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
    kernel: Kernel | None = None,
) -> "EffectSize":
    """Return the effect size. `groups` holds a cluster code for each pooled row.

    Without a kernel it works quickly, with a bandwidth from a subset and, where that is safe, in float32.
    """
    may_narrow = kernel is None
    if kernel is None:
        label_blind_subset = fixed_order(len(pooled))[: min(max(len(pooled) // 16, 300), 1000)]
        kernel = choose_kernel("gaussian", rows_at(pooled, label_blind_subset), runtime)
    # Clusters are summed a few rows at a time, which would keep a GPU waiting.
    rows = kernel_rows(
        pooled, kernel, runtime if groups is None else replace(runtime, device="cpu"), may_narrow
    )
    x, y = Units.of(rows, 0, sizes[0], groups), Units.of(rows, sizes[0], len(rows), groups)
    for name, units in (("x", x), ("y", y)):
        if len(units) < 2:
            raise ValueError(
                f"groups puts all of {name} in one cluster, but an effect size needs at least two in each "
                "sample. Use finer clusters, or add data."
            )
    is_bounded = isinstance(kernel, ScaledKernel)  # Its values then lie between 0 and 1.
    law, variances = estimate_law(x, y, is_bounded, runtime)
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
        _row_variance=sum(variances) / 2,
        _sizes=tuple(sizes),
        _clusters=None if groups is None else (len(x), len(y)),
    )


class EffectSize(Record):
    """Says how far apart two distributions are, with an asymptotic confidence interval.

    Attributes
    ----------
    estimate : float
        The unbiased MMD². It is often negative when the samples are alike.
    low, high : float
        The interval for the true MMD², which is never negative.
    standard_error : float
        That of `estimate`. The interval is not symmetric, and is no multiple of this.
    confidence : float
    kernel : kernel
    """

    estimate: float
    low: float
    high: float
    standard_error: float
    confidence: float
    kernel: Kernel
    _law: SamplingLaw
    _largest: float  # MMD² cannot exceed this with this kernel.
    _row_variance: float  # This is the variance within a sample, in the kernel's feature space.
    _sizes: tuple[int, ...]
    _clusters: tuple[int, ...] | None

    def exceeds(self, tolerance: float, *, alpha: float = 0.05) -> TestResult:
        """Test whether the true MMD² is larger than `tolerance`. The level is asymptotic.

        Parameters
        ----------
        tolerance : float
            The largest MMD² that does not matter. The null hypothesis is that MMD² is at most this.
        alpha : float
            The test is one-sided: it rejects when `tolerance` lies below the interval of confidence
            1 - 2 alpha.

        Returns
        -------
        TestResult
            `statistic` is `estimate`, and `null_distribution` is None. It also has `tolerance` and `kernel`.
        """
        limit = real_number(tolerance, "tolerance")
        if limit < 0:
            raise ValueError(f"tolerance must be 0 or more, as MMD² is never negative, not {tolerance}.")
        return ToleranceResult(
            method="Tolerance test",
            statistic=self.estimate,
            pvalue=1.0 if limit >= self._largest else self._law.pvalue(limit),
            alpha=significance_level(alpha),
            null_distribution=None,
            permuted=None,
            enumerated=False,
            sample_sizes=self._sizes,
            device="cpu",
            engine="gram",
            seed=0,  # Nothing is random.
            tolerance=limit,
            kernel=self.kernel,
        )

    def __repr__(self) -> str:
        return (
            f"EffectSize(estimate={self.estimate:.6g}, low={self.low:.6g}, high={self.high:.6g}, "
            f"confidence={self.confidence:g})"
        )

    def __str__(self) -> str:
        rows, units = versus(self._sizes), "rows"
        if self._clusters is not None:
            rows, units = f"{rows}, in {versus(self._clusters)} groups", "groups"
        lines = [
            f"Effect size: MMD² = {self.estimate:.3g}, with {100 * self.confidence:g}% confidence between "
            f"{self.low:.3g} and {self.high:.3g}.",
            "0 means no difference" + (", and an estimate below 0 is noise." if self.estimate < 0 else "."),
        ]
        if self._row_variance > 1e-9 * self.high:
            squares = np.maximum([self.estimate, self.low, self.high], 0.0) / self._row_variance
            middle, low, high = np.sqrt(squares)
            lines.append(
                f"As this kernel sees the rows, the samples' centres lie {middle:.2g} standard deviations "
                f"apart ({low:.2g} to {high:.2g})."
            )
        if min(self._clusters or self._sizes) < _FEW_UNITS:
            lines.append(f"With so few {units}, this range is only a rough guide.")
        else:
            lines.append(f"This range is approximate, and improves with more {units}.")
        return with_details(lines, {"rows": rows, "kernel": str(self.kernel)})


class ToleranceResult(TestResult):
    """Adds the `tolerance` on MMD², and the `kernel`."""

    tolerance: float
    kernel: Kernel

    def __str__(self) -> str:
        verdict = f"the difference {'exceeds' if self.reject else 'was not shown to exceed'} the tolerance"
        lines = self._opening(
            verdict,
            "If MMD² were at the tolerance, an estimate",
            "That does not prove the samples alike: one kernel misses many differences.",
        )
        lines.append("This p-value is approximate, and improves with more data.")
        size = f"{self.statistic:.6g}, against a tolerance of {self.tolerance:.6g}"
        details = {"rows": versus(self.sample_sizes), "MMD²": size, "kernel": str(self.kernel)}
        return with_details(lines, details)
