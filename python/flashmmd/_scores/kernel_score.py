"""Computes a score that is MMD² on all the rows, with its standard error."""

from typing import Any

from numpy.typing import ArrayLike

from .._base.checks import flag
from .._engine.devices import open_runtime
from .._engine.row_sums import kernel_rows
from .._engine.sums import require_no_overflow
from .._explain.moments import estimate_law
from .._explain.unit_sums import Units
from .._kernels.built_in import Kernel
from .._methods.mmd2 import mmd2
from .._rows.samples import Samples
from .score import Score


def kernel_score(
    name: str,
    x: ArrayLike,
    y: ArrayLike,
    kernel: Kernel,
    standard_error: bool,
    placement: dict[str, Any],
    factor: float = 1.0,
    unbiased: bool = True,
) -> Score:
    """Return `factor` times MMD². `placement` holds `progress`, `device`, `n_threads` and `executor`."""
    if flag(standard_error, "standard_error") and placement["executor"] is not None:
        raise ValueError(
            "The standard error takes a pass over all pairs in this process, so an executor would save "
            "nothing. Pass standard_error=False, or leave out executor."
        )
    samples, error = Samples.of_two(x, y), None
    # The sums behind the standard error run on the CPU, and give the value as well.
    needs_own_pass = not standard_error or placement["device"] not in ("auto", "cpu")
    if needs_own_pass:
        value = mmd2(x, y, kernel, unbiased, **placement)
    if standard_error:
        with open_runtime(name, "cpu", "gram", placement["n_threads"], placement["progress"]) as runtime:
            rows, (m, n) = kernel_rows(samples.pooled(), kernel, runtime), samples.sizes
            law, variances = estimate_law(Units.of(rows, 0, m), Units.of(rows, m, m + n), False, runtime)
        require_no_overflow(kernel, law.estimate, law.standard_error)
        # The biased estimate varies as the unbiased one does, up to terms of lower order.
        error = factor * law.standard_error
        if not needs_own_pass:  # The bias is each sample's variance over its size.
            value = law.estimate if unbiased else law.estimate + variances[0] / m + variances[1] / n
    value = factor * (value if unbiased else max(value, 0.0))
    return Score(name=name, value=value, standard_error=error, sample_sizes=samples.sizes)
