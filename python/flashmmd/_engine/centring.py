"""Under `strata=`, the statistic is the squared distance of the mean difference d from its null mean d0.

With weights w_b = a_b / m_b - (1 - a_b) / n_b for the marks a_b, d = Σ w_bi φ_i and d0 = Σ w0_i φ_i, so
|d - d0|² is U_b - 2 w_b' K w0 plus a constant.
"""

import numpy as np

from .._base.arrays import row_chunks
from .._base.types import Floats, Ints
from .gram import PointSource, Source
from .runtime import Runtime


def null_weights(chances: Floats) -> Floats | None:
    """Return w0 from each row's probability of being marked, or None if it is 0."""
    # Equal ratios of integers round alike, so this needs no tolerance.
    if (chances == chances[0]).all():
        return None
    return np.asarray(chances / chances.sum() - (1 - chances) / (1 - chances).sum())


def null_scores(source: Source, w0: Floats, runtime: Runtime) -> Floats:
    """Return K w0 for each kernel of a source on the host, as (kernels, rows)."""
    rows, weights = len(w0), null_weight_sets(w0)
    if isinstance(source, PointSource):
        sums = source.points.kernel_sums(source.points, source.specs, weights, True, False, runtime)[0]
    else:
        sums = np.empty((1, len(weights), rows))
        for chunk in runtime.progress.track(row_chunks(rows, rows)):
            values = source.block(source.index[chunk], source.index)
            np.fill_diagonal(values[:, chunk], 0)
            sums[0, :, chunk] = np.einsum("wj,ij->wi", weights, values)
    return scores_from_sums(sums, w0)


def null_weight_sets(w0: Floats) -> Floats:
    return np.stack([w0, np.ones(len(w0))])


def scores_from_sums(sums: Floats, w0: Floats, sizes: Ints | None = None) -> Floats:
    """Return K w0 from (kernels, weight sets, rows) sums over the other rows. `sizes` makes rows units."""
    # U ignores any part u_i + u_j of a kernel, such as a constant. With this diagonal, so does w_b' K w0.
    sizes = np.ones(len(w0), np.int64) if sizes is None else sizes
    rows, row_sums = sizes.sum(), sums[:, 1]
    diagonal = (2 * row_sums - sizes * row_sums.sum(axis=1, keepdims=True) / (rows - 1)) / (rows - 2)
    return np.asarray(sums[:, 0] + diagonal * w0)
