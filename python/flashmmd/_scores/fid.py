"""The Fréchet inception distance."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from .._base import gpu
from .._base.arrays import column_extremes
from .._base.machine import require_copies
from .._base.remarks import warn
from .._base.types import Array, Floats
from .._engine.cuda.self_check import require_agreement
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
    on_gpu = samples.device is not None and not few
    unit, [(x_mean, x_root), (y_mean, y_root)] = _moments_on_gpu(samples) if on_gpu else _moments(samples)
    # These are the roots of the eigenvalues of Σx^½ Σy Σx^½. Forming that would lose half their digits.
    shared = np.linalg.svd(x_root @ y_root.T, compute_uv=False).sum()
    total = np.sum((x_mean - y_mean) ** 2) + np.sum(x_root**2) + np.sum(y_root**2) - 2 * shared
    value = max(float(total), 0.0) * unit * unit
    if not math.isfinite(value):
        raise ValueError("FID overflows on these rows. Rescale the data.")
    return Score(name="FID", value=value, standard_error=None, sample_sizes=samples.sizes)


def _unit(lowest: Array, highest: Array) -> float:
    """Return a power of two that keeps the squares in range. It costs no digits, nor does an origin."""
    return math.ldexp(1.0, math.frexp(subtract(highest, lowest).max())[1])


def _moments(samples: Samples) -> tuple[float, list[tuple[Floats, Floats]]]:
    """Return a unit, and in it each sample's mean and the root of its covariance."""
    pooled = samples.pooled()
    unit = _unit(*column_extremes(pooled))
    return unit, [_mean_and_root(rows, pooled[0], unit) for rows in np.split(pooled, samples.sizes[:1])]


def _moments_on_gpu(samples: Samples) -> tuple[float, list[tuple[Floats, Floats]]]:
    assert samples.device is not None
    require_agreement(samples.device)
    runner, moments = gpu.open_runner(samples.device), []
    rows, ends = samples.on_gpu(runner)[0], np.cumsum([0, *samples.sizes]).tolist()
    lowest, highest, pooled_origin = runner.summarise(rows, np.arange(3))[0]
    unit = _unit(lowest, highest)
    for start, stop in itertools.pairwise(ends):
        # About a sample's own median, its sum of squares loses few digits when the mean is taken out.
        origin = runner.summarise(rows, np.linspace(start, stop - 1, 63, dtype=np.int64))[0][2]
        sums, count = runner.outer_products(rows, start, stop, origin, unit), stop - start
        mean = sums[0, 1:] / count
        scatter = sums[1:, 1:] - count * np.outer(mean, mean)
        moments.append((mean + (origin - pooled_origin) / unit, _root(scatter / (count - 1))))
    return unit, moments


def _root(covariance: Floats) -> Floats:
    """Return a matrix R for which R'R is the covariance."""
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray(np.sqrt(np.maximum(variances, 0))[:, None] * axes.T)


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
    return mean, _root(scatter / (count - 1))
