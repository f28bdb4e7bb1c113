"""MMD² on all rows, with its standard error."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import flag
from .._engine.devices import open_runtime
from .._engine.row_sums import kernel_rows
from .._engine.runtime import Runtime
from .._engine.sums import require_no_overflow
from .._explain.blocks import Units
from .._explain.moments import estimate_law
from .._kernels.built_in import Kernel
from .._methods.mmd2 import mmd2
from .._rows.samples import Samples
from .score import Score


def kernel_score(
    name: str,
    x: ArrayLike,
    y: ArrayLike,
    kernel: Kernel,
    *,
    factor: float,
    unbiased: bool,
    standard_error: bool,
    progress: bool | None,
    device: str,
    n_threads: int | None,
    executor: Any,
) -> Score:
    """`factor` times MMD²."""
    if flag(standard_error, "standard_error") and executor is not None:
        raise ValueError(
            "The standard error takes a pass over all pairs in this process, so an executor would save "
            "nothing. Pass standard_error=False, or leave out executor."
        )
    samples, value, error = Samples.of_two(x, y), None, None
    # The sums behind the standard error run on the CPU, and give the value as well.
    if not standard_error or device not in ("auto", "cpu"):
        value = mmd2(
            x, y, kernel, unbiased, progress=progress, device=device, n_threads=n_threads, executor=executor
        )
    if standard_error:
        with open_runtime(name, "cpu", "gram", n_threads, progress) as runtime:
            estimate, error = _estimate_and_error(samples, kernel, unbiased, runtime)
        value = estimate if value is None else value
    assert value is not None
    return Score(
        name=name,
        value=factor * (value if unbiased else max(value, 0.0)),
        standard_error=None if error is None else factor * error,
        sample_sizes=samples.sizes,
    )


def _estimate_and_error(
    samples: Samples, kernel: Kernel, unbiased: bool, runtime: Runtime
) -> tuple[float, float]:
    """The biased estimate varies as the unbiased one does, up to terms of lower order."""
    rows = kernel_rows(samples.pooled(), kernel, runtime)
    x, y = (Units.of(rows, positions, None) for positions in samples.places(None).values())
    smaller, larger = sorted((x, y), key=len)
    needs_variance = not unbiased and len(x) != len(y)
    with np.errstate(over="ignore", invalid="ignore"):
        law, mean_variance = estimate_law(x, y, is_bounded=False)
    require_no_overflow(kernel, law.estimate, law.standard_error)
    if unbiased:
        return law.estimate, law.standard_error
    # The bias is each sample's variance over its size, and the two variances average to `mean_variance`.
    variance = _row_variance(smaller) if needs_variance else mean_variance
    bias = variance / len(smaller) + (2 * mean_variance - variance) / len(larger)
    return law.estimate + bias, law.standard_error


def _row_variance(units: Units) -> float:
    """In the kernel's feature space."""
    rows, count = units.rows, len(units)
    sums = rows.sums(rows, np.ones((1, count)), leave_out_own=True)[0]
    return float(rows.diagonal().mean() - sums.mean() / (count - 1))
