"""The Fréchet inception distance."""

import itertools
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._base import gpu
from .._base.arrays import column_extremes, slices
from .._base.machine import require_copies
from .._base.remarks import warn
from .._base.sparse import halves
from .._base.types import Array, Floats
from .._engine.cuda.self_check import require_agreement
from .._engine.frame import subtract
from .._rows.samples import Samples, as_sample
from .saved_moments import is_saved, read_moments
from .score import Score

_CHUNK_ROWS = 2048  # This is enough for matrix products at full speed.

RowsOrMoments: TypeAlias = ArrayLike | Mapping[str, Any] | os.PathLike[str]


@dataclass(frozen=True)
class _Moments:
    """Holds the moments of some samples' rows, less `origin` and over `unit`."""

    origin: Array
    unit: float
    samples: list[tuple[Floats, Floats]]  # Each has a mean, and a matrix R for which R'R is the covariance.


def fid(x: RowsOrMoments, y: RowsOrMoments) -> Score:
    """Return the Fréchet inception distance, |μx - μy|² + tr(Σx + Σy - 2 (Σx^½ Σy Σx^½)^½), in float64.

    It sees only means and covariances (with divisor size - 1). It is biased upwards by an amount that depends
    on the sample sizes and on the distributions, and usually exceeds its noise, so it has no standard error.

    Parameters
    ----------
    x, y : array_like, dict or path
        Embeddings, one row per image. The sample sizes may differ. Either may instead be saved moments: a
        dict or an .npz file with the mean as "mu" and the covariance as "sigma", as `fid_moments` makes.

    Returns
    -------
    Score
        With `value`, which `float()` also gives. Its `sample_sizes` have None where a file does not say.

    Warns
    -----
    UserWarning
        If a sample has no more rows than columns, so that its covariance is singular.

    References
    ----------
    Heusel, Ramsauer, Unterthiner, Nessler and Hochreiter, GANs Trained by a Two Time-Scale Update Rule
    Converge to a Local Nash Equilibrium, NeurIPS 2017.
    """
    sizes: tuple[int | None, ...]
    if is_saved(x) or is_saved(y):
        (x_mean, x_root, m), (y_mean, y_root, n) = _one_side(x, "x"), _one_side(y, "y")
        unit, sizes = 1.0, (m, n)
        if len(x_mean) != len(y_mean):
            raise ValueError(
                f"x has {len(x_mean):,} columns and y has {len(y_mean):,}. Both need the same embedding."
            )
    else:
        samples = Samples.of_two(x, y)
        moments = _moments(samples)
        unit, sizes, [(x_mean, x_root), (y_mean, y_root)] = moments.unit, samples.sizes, moments.samples
    _warn_if_singular(dict(zip("xy", sizes, strict=True)), len(x_mean))
    with np.errstate(over="ignore", invalid="ignore"):
        total = np.sum((x_mean - y_mean) ** 2) + np.sum(x_root**2) + np.sum(y_root**2)
    if math.isfinite(total):
        # These are the roots of the eigenvalues of Σx^½ Σy Σx^½. Forming that would lose half their digits.
        total -= 2 * np.linalg.svd(x_root @ y_root.T, compute_uv=False).sum()
    if not math.isfinite(value := max(float(total), 0.0) * unit * unit):
        raise ValueError("FID overflows on these rows. Rescale the data.")
    return Score(name="FID", value=value, standard_error=None, sample_sizes=sizes)


def fid_moments(x: ArrayLike) -> dict[str, Any]:
    """Return all that `fid` needs of a sample, so that it can be saved in place of the rows.

    Parameters
    ----------
    x : array_like
        Embeddings, one row per image.

    Returns
    -------
    dict
        The mean as "mu", the covariance as "sigma", and "n_rows". ``numpy.savez(path, **moments)`` writes
        the file that `fid` and other FID tools read.

    Examples
    --------
    >>> import numpy as np, flashmmd
    >>> real, generated = np.random.default_rng(0).normal(size=(2, 200, 8))
    >>> saved = flashmmd.fid_moments(real)
    >>> f"{flashmmd.fid(saved, generated):.6f}" == f"{flashmmd.fid(real, generated):.6f}"
    True
    """
    mean, root, rows = _of_rows(x, "x")
    require_copies(len(mean) ** 2, "Use fewer columns.")
    with np.errstate(over="ignore", invalid="ignore"):
        covariance = root.T @ root
    if not np.isfinite(covariance).all():
        raise ValueError("The covariance of these rows overflows. Rescale the data.")
    return {"mu": mean, "sigma": covariance, "n_rows": rows}


def _one_side(value: Any, name: str) -> tuple[Floats, Floats, int | None]:
    return read_moments(value, name) if is_saved(value) else _of_rows(value, name)


def _of_rows(rows: Any, name: str) -> tuple[Floats, Floats, int]:
    """Return what `read_moments` does, from the rows themselves."""
    samples = Samples({name: as_sample(rows, name)})
    moments = _moments(samples)
    [(mean, root)] = moments.samples
    return moments.origin.astype(np.float64) + moments.unit * mean, moments.unit * root, samples.rows


def _warn_if_singular(sizes: dict[str, int | None], columns: int) -> None:
    if few := [f"{name} has {size:,} rows" for name, size in sizes.items() if size and size <= columns]:
        warn(
            f"There are {columns:,} columns, but {' and '.join(few)}. A covariance from so few is singular, "
            "and FID is strongly biased upwards. Use many more rows than columns, or kid, which is unbiased."
        )


def _moments(samples: Samples) -> _Moments:
    require_copies(2 * samples.columns * min(samples.columns, max(samples.sizes)), "Use fewer columns.")
    on_gpu = samples.device is not None and min(samples.sizes) > samples.columns
    return _moments_on_gpu(samples) if on_gpu else _moments_on_host(samples)


def _unit(lowest: Array, highest: Array) -> float:
    """Return a power of two that keeps the squares in range. It costs no digits, nor does an origin."""
    return math.ldexp(1.0, math.frexp(subtract(highest, lowest).max())[1])


def _moments_on_host(samples: Samples) -> _Moments:
    pooled = samples.stacked() if samples.is_sparse else samples.pooled()
    unit = _unit(*column_extremes(pooled))
    parts = halves(pooled, samples.sizes[0])[: len(samples.sizes)]
    return _Moments(pooled[0], unit, [_mean_and_root(rows, pooled[0], unit) for rows in parts])


def _moments_on_gpu(samples: Samples) -> _Moments:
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
    return _Moments(pooled_origin, unit, moments)


def _root(covariance: Floats) -> Floats:
    """Return a matrix R for which R'R is the covariance."""
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray(np.sqrt(np.maximum(variances, 0))[:, None] * axes.T)


def _mean_and_root(rows: Array, origin: Array, unit: float) -> tuple[Floats, Floats]:
    """Return the mean of (rows - origin) / unit, and a matrix R for which R'R is their covariance."""
    count, columns = rows.shape
    chunks = list(slices(count, _CHUNK_ROWS))
    mean = np.sum([(subtract(rows[chunk], origin) / unit).sum(axis=0) for chunk in chunks], axis=0) / count
    centred = (subtract(rows[chunk], origin) / unit - mean for chunk in chunks)
    if count <= columns:
        return mean, np.vstack(list(centred)) / math.sqrt(count - 1)
    scatter = np.zeros((columns, columns))
    for chunk in centred:
        scatter += chunk.T @ chunk
    return mean, _root(scatter / (count - 1))
