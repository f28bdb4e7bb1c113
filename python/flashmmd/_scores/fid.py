"""The Fréchet inception distance."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._base.machine import require_copies
from .._base.remarks import warn
from .._base.types import Array, Floats
from .._engine.frame import subtract
from .._rows.samples import Samples
from .score import Score

_CHUNK_ROWS = 2048  # This is enough for matrix products at full speed.


def fid(x: ArrayLike, y: ArrayLike) -> Score:
    """Return the Fréchet inception distance, |μx - μy|² + tr(Σx + Σy - 2 (Σx^½ Σy Σx^½)^½), in float64.

    It sees only means and covariances (with divisor size - 1). It is biased upwards by an amount that depends
    on the sample sizes and on the distributions, and usually exceeds its noise, so it has no standard error.

    Parameters
    ----------
    x, y : array_like
        Embeddings, one row per image. The sample sizes may differ.

    Returns
    -------
    Score
        With `value`, which `float()` also gives.

    Warns
    -----
    UserWarning
        If a sample has no more rows than columns, so that its covariance is singular.

    References
    ----------
    Heusel, Ramsauer, Unterthiner, Nessler and Hochreiter, GANs Trained by a Two Time-Scale Update Rule
    Converge to a Local Nash Equilibrium, NeurIPS 2017.
    """
    samples = Samples.of_two(x, y)
    columns = samples.columns
    require_copies(2 * columns * min(columns, max(samples.sizes)), "Use fewer columns.")
    few = [f"{name} has {len(part):,} rows" for name, part in samples.parts.items() if len(part) <= columns]
    if few:
        warn(
            f"There are {columns:,} columns, but {' and '.join(few)}. A covariance from so few is singular, "
            "and FID is strongly biased upwards. Use many more rows than columns, or kid, which is unbiased."
        )
    pooled = samples.pooled()
    # An origin from the data and a power of two cost no digits, and keep the squares in range.
    origin = pooled[0]
    unit = math.ldexp(1.0, math.frexp(subtract(pooled.max(axis=0), pooled.min(axis=0)).max())[1])
    (x_mean, x_root), (y_mean, y_root) = (
        _mean_and_root(rows, origin, unit) for rows in np.split(pooled, samples.sizes[:1])
    )
    # These are the roots of the eigenvalues of Σx^½ Σy Σx^½. Forming that would lose half their digits.
    shared = np.linalg.svd(x_root @ y_root.T, compute_uv=False).sum()
    total = np.sum((x_mean - y_mean) ** 2) + np.sum(x_root**2) + np.sum(y_root**2) - 2 * shared
    value = max(float(total), 0.0) * unit * unit
    if not math.isfinite(value):
        raise ValueError("FID overflows on these rows. Rescale the data.")
    return Score(name="FID", value=value, standard_error=None, sample_sizes=samples.sizes)


def _mean_and_root(rows: Array, origin: Array, unit: float) -> tuple[Floats, Floats]:
    """Return the mean of (rows - origin) / unit, and a matrix R for which R'R is their covariance."""
    count, columns = rows.shape
    chunks = [rows[start : start + _CHUNK_ROWS] for start in range(0, count, _CHUNK_ROWS)]
    mean = np.sum([(subtract(chunk, origin) / unit).sum(axis=0) for chunk in chunks], axis=0) / count
    centred = (subtract(chunk, origin) / unit - mean for chunk in chunks)
    if count <= columns:
        return mean, np.vstack(list(centred)) / math.sqrt(count - 1)
    scatter = np.zeros((columns, columns))
    for chunk in centred:
        scatter += chunk.T @ chunk
    variances, axes = np.linalg.eigh(scatter / (count - 1))
    return mean, np.sqrt(np.maximum(variances, 0))[:, None] * axes.T
