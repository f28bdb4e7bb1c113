"""What `effect_size` returns, and its tolerance test."""

import math

from .._base.checks import real_number, significance_level
from .._base.record import Record, versus, with_details
from .._kernels.built_in import Kernel
from .._stats.result import TestResult
from .law import SamplingLaw

_FEW_UNITS = 20


class EffectSize(Record):
    """How far apart two distributions are, with an asymptotic confidence interval.

    Attributes
    ----------
    estimate : float
        The unbiased MMD². It is often negative when the samples are alike.
    low, high : float
        The interval for the true MMD², which is never negative.
    standard_error : float
        Of `estimate`. The interval is not symmetric, and is no multiple of this.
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
    _largest: float  # that MMD² can be with this kernel
    _row_variance: float  # within a sample, in the kernel's feature space
    _sizes: tuple[int, ...]
    _clusters: tuple[int, ...] | None

    def exceeds(self, tolerance: float, *, alpha: float = 0.05) -> TestResult:
        """Asymptotic test of whether the true MMD² is larger than `tolerance`.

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
            seed=0,  # nothing is random
            tolerance=limit,
            kernel=self.kernel,
        )

    def __repr__(self) -> str:
        return (
            f"EffectSize(estimate={self.estimate:.6g}, low={self.low:.6g}, high={self.high:.6g}, "
            f"confidence={self.confidence:g})"
        )

    def __str__(self) -> str:
        rows = versus(self._sizes)
        if self._clusters is not None:
            rows += f", in {versus(self._clusters)} clusters"
        lines = [
            f"Effect size: MMD² = {self.estimate:.3g}, with {100 * self.confidence:g}% confidence between "
            f"{self.low:.3g} and {self.high:.3g}.",
            self._sense_of_scale(),
            f"The interval is asymptotic: {self._reliability()}.",
        ]
        return with_details(lines, {"rows": rows, "kernel": str(self.kernel)})

    def _sense_of_scale(self) -> str:
        text = "0 means no difference" + (", and an estimate below 0 is noise." if self.estimate < 0 else ".")
        if self._row_variance <= 1e-9 * self.high:
            return text
        middle, low, high = (
            math.sqrt(max(value, 0.0) / self._row_variance) for value in (self.estimate, self.low, self.high)
        )
        return (
            f"{text} As this kernel sees the rows, the samples' centres lie {middle:.2g} standard deviations "
            f"apart ({low:.2g} to {high:.2g})."
        )

    def _reliability(self) -> str:
        units = "rows" if self._clusters is None else "clusters"
        if min(self._clusters or self._sizes) < _FEW_UNITS:
            return f"with so few {units} it is only a rough guide"
        return f"approximate, and better with more {units}"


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
        lines.append("The test is asymptotic: approximate, and better with more data.")
        details = {
            "rows": versus(self.sample_sizes),
            "MMD²": f"{self.statistic:.6g}",
            "tolerance": f"{self.tolerance:.6g}",
            "kernel": str(self.kernel),
        }
        return with_details(lines, details)
