"""MMD-critic picks rows that sum up a data set, and rows that those represent worst."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import whole_number
from .._base.limits import MOST_ROWS
from .._base.machine import require_memory
from .._base.types import Floats, Ints
from .._engine.devices import open_runtime
from .._engine.row_sums import KernelRows, kernel_rows
from .._engine.runtime import Runtime
from .._kernels.built_in import Energy, Kernel
from .._rows.samples import Samples, as_sample
from .kernel_choice import choose_kernel

_SMALLEST_RESIDUAL = 1e-10  # Rounding leaves less than this share of a duplicate's kernel with itself.


@dataclass(frozen=True, eq=False, kw_only=True)
class CriticResult:
    """Holds the positions of the rows, in the order in which they were chosen, and the kernel."""

    prototypes: Ints
    criticisms: Ints
    kernel: Kernel


def mmd_critic(
    x: ArrayLike,
    kernel: Kernel | str | None = None,
    *,
    n_prototypes: int = 10,
    n_criticisms: int = 5,
    metric: str = "euclidean",
    progress: bool | None = None,
    n_threads: int | None = None,
) -> CriticResult:
    """Pick prototypes, which together resemble the data, and criticisms, which those represent worst.

    Parameters
    ----------
    x : array_like
        One row per observation. Further axes are flattened.
    kernel : kernel or str, optional
        A kernel, or a family name, whose bandwidth is then the median distance. Default "gaussian". A
        narrower one separates more modes, but draws the criticisms away from outlying rows.
    n_prototypes, n_criticisms : int
        How many rows to choose. No row is chosen twice.
    metric, progress, n_threads
        As for `mmd_fuse`.

    Returns
    -------
    result
        With the row positions `prototypes` and `criticisms`, in the order chosen, and `kernel`.

    References
    ----------
    Kim, Khanna and Koyejo, Examples are not Enough, Learn to Criticize!, NeurIPS 2016.

    Examples
    --------
    >>> import flashmmd as fm
    >>> found = fm.mmd_critic([0, 1, 2, 10, 11, 12], fm.Gaussian(2.0), n_prototypes=2, n_criticisms=1)
    >>> sorted(found.prototypes.tolist())
    [1, 4]
    """
    samples = Samples({"x": as_sample(x, "x")}).under(metric)
    n_prototypes = whole_number(n_prototypes, "n_prototypes", 1, MOST_ROWS)
    n_criticisms = whole_number(n_criticisms, "n_criticisms", 0, MOST_ROWS)
    if n_prototypes + n_criticisms > samples.rows:
        raise ValueError(
            f"x has {samples.rows:,} rows, too few for {n_prototypes:,} prototypes and {n_criticisms:,} "
            "criticisms. Lower n_prototypes or n_criticisms."
        )
    require_memory(8 * samples.rows * n_criticisms, "Lower n_criticisms.")
    data = samples.pooled_as_stored()
    with open_runtime("MMD-critic", "cpu", "gram", n_threads, progress) as runtime:
        chosen = choose_kernel(kernel, data, runtime, samples.has_booleans)
        rows = kernel_rows(data, chosen, runtime)
        prototypes, misfit = _prototypes(rows, n_prototypes, runtime)
        criticisms = _criticisms(rows, prototypes, misfit, n_criticisms, isinstance(chosen, Energy), runtime)
    prototypes.flags.writeable = criticisms.flags.writeable = False
    return CriticResult(prototypes=prototypes, criticisms=criticisms, kernel=chosen)


def _column(rows: KernelRows, position: int) -> Floats:
    return np.asarray(rows.take(np.array([position])).matrix(rows)[0])


def _prototypes(rows: KernelRows, count: int, runtime: Runtime) -> tuple[Ints, Floats]:
    """Return the rows that in turn lower the biased MMD² to the data most, and the witness that remains."""
    means = rows.sums(rows, np.full((1, len(rows)), 1 / len(rows)))[0][0]
    diagonal, to_chosen, chosen = rows.diagonal(), np.zeros(len(rows)), np.empty(count, np.int64)
    for done in runtime.progress.track(range(count)):
        gains = 2 * means - (diagonal + 2 * to_chosen) / (done + 1)
        gains[chosen[:done]] = -np.inf
        chosen[done] = gains.argmax()
        to_chosen += _column(rows, chosen[done])
    return chosen, means - to_chosen / count


def _criticisms(
    rows: KernelRows, prototypes: Ints, misfit: Floats, count: int, needs_anchor: bool, runtime: Runtime
) -> Ints:
    """Return the rows that in turn add most to |witness| plus their kernel matrix's log determinant."""
    # Energy has a determinant only as the covariance k(a, b) - k(a, anchor) - k(anchor, b).
    anchor = _column(rows, prototypes[0]) if needs_anchor else np.zeros(len(rows))
    residuals = rows.diagonal() - 2 * anchor
    floors = np.maximum(_SMALLEST_RESIDUAL * residuals, np.finfo(np.float64).tiny)
    cholesky, chosen = np.zeros((count, len(rows))), np.empty(count, np.int64)
    for done in runtime.progress.track(range(count)):
        gains = np.abs(misfit) + np.log(np.maximum(residuals, floors))
        gains[prototypes] = gains[chosen[:done]] = -np.inf
        best = chosen[done] = int(gains.argmax())
        if residuals[best] > floors[best]:
            column = _column(rows, best) - anchor - anchor[best]
            column -= np.einsum("c,cn->n", cholesky[:done, best], cholesky[:done])
            cholesky[done] = column / math.sqrt(residuals[best])
            residuals -= cholesky[done] ** 2
    return chosen
