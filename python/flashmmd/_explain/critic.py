"""MMD-critic: rows that sum up a data set, and rows that they fail to."""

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
from .._kernels.built_in import Energy, Kernel
from .._rows.samples import Samples, as_sample
from .kernel_choice import one_kernel, with_bandwidth

# Of a row's kernel with itself. Less than this is left of a duplicate, through rounding alone.
_SMALLEST_RESIDUAL = 1e-10


@dataclass(frozen=True, eq=False, kw_only=True)
class CriticResult:
    """Positions of rows, in the order in which they were chosen.

    Attributes
    ----------
    prototypes, criticisms : ndarray of int
    kernel : kernel
    """

    prototypes: Ints
    criticisms: Ints
    kernel: Kernel

    def __post_init__(self) -> None:
        self.prototypes.flags.writeable = self.criticisms.flags.writeable = False


def mmd_critic(
    x: ArrayLike,
    kernel: Kernel | str | None = None,
    *,
    n_prototypes: int = 10,
    n_criticisms: int = 5,
    progress: bool | None = None,
    n_threads: int | None = None,
) -> CriticResult:
    """Prototypes, which together resemble the data, and criticisms, which the prototypes represent worst.

    Parameters
    ----------
    x : array_like
        One row per observation. Further axes are flattened.
    kernel : kernel or str, optional
        A kernel, or a family name, whose bandwidth is then the median distance. Default "gaussian". A
        narrower one separates more modes, but draws the criticisms away from outlying rows.
    n_prototypes, n_criticisms : int
        How many rows to choose. No row is chosen twice.
    progress, n_threads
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
    samples = Samples({"x": as_sample(x, "x")})
    n_prototypes = whole_number(n_prototypes, "n_prototypes", 1, MOST_ROWS)
    n_criticisms = whole_number(n_criticisms, "n_criticisms", 0, MOST_ROWS)
    if n_prototypes + n_criticisms > samples.rows:
        raise ValueError(
            f"x has {samples.rows:,} rows, too few for {n_prototypes:,} prototypes and {n_criticisms:,} "
            "criticisms. Lower n_prototypes or n_criticisms."
        )
    require_memory(8 * samples.rows * n_criticisms, "Lower n_criticisms.")
    bank, data = one_kernel(kernel, "mmd_critic", samples), samples.pooled()
    with open_runtime("MMD-critic", "cpu", "gram", n_threads, progress) as runtime:
        chosen = with_bandwidth(bank, data, runtime)
        rows = kernel_rows(data, chosen, runtime)
        prototypes, misfit = _prototypes(rows, n_prototypes)
        criticisms = _criticisms(rows, prototypes, misfit, n_criticisms, isinstance(chosen, Energy))
    return CriticResult(prototypes=prototypes, criticisms=criticisms, kernel=chosen)


def _column(rows: KernelRows, position: int) -> Floats:
    return np.asarray(rows.take(np.array([position])).matrix(rows)[0])


def _prototypes(rows: KernelRows, count: int) -> tuple[Ints, Floats]:
    """Each lowers the biased MMD² to the data most. Also returns the witness between data and prototypes."""
    means = rows.sums(rows, np.full((1, len(rows)), 1 / len(rows)))[0][0]
    diagonal, to_chosen, chosen = rows.diagonal(), np.zeros(len(rows)), np.empty(count, np.int64)
    for done in range(count):
        gains = 2 * means - (diagonal + 2 * to_chosen) / (done + 1)
        gains[chosen[:done]] = -np.inf
        chosen[done] = gains.argmax()
        to_chosen += _column(rows, chosen[done])
    return chosen, means - to_chosen / count


def _criticisms(rows: KernelRows, prototypes: Ints, misfit: Floats, count: int, needs_anchor: bool) -> Ints:
    """Each adds most to |witness| plus the log determinant of the criticisms' kernel matrix."""
    # Energy has a determinant only as the covariance k(a, b) - k(a, anchor) - k(anchor, b).
    anchor = _column(rows, prototypes[0]) if needs_anchor else np.zeros(len(rows))
    residuals = rows.diagonal() - 2 * anchor
    floors = np.maximum(_SMALLEST_RESIDUAL * residuals, np.finfo(np.float64).tiny)
    cholesky, chosen = np.zeros((count, len(rows))), np.empty(count, np.int64)
    for done in range(count):
        gains = np.abs(misfit) + np.log(np.maximum(residuals, floors))
        gains[prototypes] = gains[chosen[:done]] = -np.inf
        best = chosen[done] = int(gains.argmax())
        if residuals[best] > floors[best]:
            column = _column(rows, best) - anchor - anchor[best]
            column -= np.einsum("c,cn->n", cholesky[:done, best], cholesky[:done])
            cholesky[done] = column / math.sqrt(residuals[best])
            residuals -= cholesky[done] ** 2
    return chosen
