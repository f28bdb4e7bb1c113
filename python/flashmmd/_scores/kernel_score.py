"""Computes a score that is MMD² on all the rows, with its standard error."""

from typing import Any

from .._base.checks import flag
from .._engine.devices import falling_back, open_runtime
from .._engine.row_sums import kernel_rows, row_device
from .._engine.runtime import Runtime
from .._engine.sums import require_no_overflow
from .._explain.law import SamplingLaw
from .._explain.moments import estimate_law
from .._explain.unit_sums import Units
from .._kernels.built_in import Kernel
from .._methods.mmd2 import mmd2
from .._rows.samples import Samples
from .score import Score


def kernel_score(
    name: str,
    x: Any,
    y: Any,
    kernel: Kernel,
    standard_error: bool,
    placement: dict[str, Any],
    factor: float = 1.0,
    unbiased: bool = True,
    confidence: float | None = None,
) -> Score:
    """Return `factor` times MMD², with an interval if there is a `confidence` and a standard error.

    `placement` holds `progress`, `device`, `n_threads` and `executor`.
    """
    if flag(standard_error, "standard_error") and placement["executor"] is not None:
        raise ValueError(
            "The standard error takes a pass over all pairs in this process, so an executor would save "
            "nothing. Pass standard_error=False, or leave out executor."
        )
    samples = Samples.of_two(x, y)

    def estimate(runtime: Runtime) -> tuple[float, SamplingLaw | None]:
        # The sums behind the standard error give the value too, and on a GPU they can use the tensor cores.
        if not standard_error and row_device(samples, runtime) == "cpu":
            where: dict[str, Any] = {**placement, "device": runtime.device}
            return mmd2(x, y, kernel, unbiased, **where), None
        rows, (m, n) = kernel_rows(samples, kernel, runtime), samples.sizes
        law, variances = estimate_law(Units.of(rows, 0, m), Units.of(rows, m, m + n), False, runtime)
        require_no_overflow(kernel, law.estimate, law.standard_error)
        # The bias is each sample's variance over its size. It varies too little to add to the error.
        bias = 0.0 if unbiased else variances[0] / m + variances[1] / n
        return law.estimate + bias, law if standard_error else None

    with open_runtime(name, engine="gram", **placement) as runtime:
        value, law = falling_back(runtime, estimate)
    value = factor * (value if unbiased else max(value, 0.0))
    error, interval = None if law is None else factor * law.standard_error, {}
    if law is not None and confidence is not None:
        low, high = law.interval(confidence)
        interval = {"low": factor * low, "high": factor * high, "confidence": confidence}
    return Score(name=name, value=value, standard_error=error, sample_sizes=samples.sizes, **interval)
