"""Reads the mean and covariance that FID tools save, under the keys "mu" and "sigma"."""

import os
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.arrays import as_numbers
from .._base.machine import require_copies
from .._base.types import Floats

_ROUNDING = 1e-3  # Even a covariance that was summed in float32 is right to this share of its largest entry.
_KEYS = ("mu", "sigma", "n_rows")
_REMEDY = "Save them with numpy.savez(path, **flashmmd.fid_moments(rows))."


def is_saved(value: Any) -> bool:
    return isinstance(value, Mapping | str | os.PathLike)


def read_moments(saved: Any, name: str) -> tuple[Floats, Floats, int | None]:
    """Return the mean, a matrix R for which R'R is the covariance, and the number of rows if it is known."""
    entries = saved if isinstance(saved, Mapping) else _read_file(saved)
    if missing := [key for key in _KEYS[:2] if key not in entries]:
        raise ValueError(f"{name} has no {missing[0]!r}, but saved moments need 'mu' and 'sigma'. {_REMEDY}")
    mean, covariance = (as_numbers(entries[key], f"{name}[{key!r}]") for key in _KEYS[:2])
    shapes = f"{name} has 'mu' of shape {mean.shape} and 'sigma' of shape {covariance.shape}"
    mean, covariance = np.atleast_1d(mean.squeeze()), np.atleast_2d(covariance.squeeze())
    if mean.ndim > 1 or not mean.size or covariance.shape != (mean.size, mean.size):
        raise ValueError(f"{shapes}, but needs (d,) and (d, d) for d columns. {_REMEDY}")
    require_copies(2 * covariance.size, "Use fewer columns.")
    mean, covariance = mean.astype(np.float64), covariance.astype(np.float64)
    if not (np.isfinite(mean).all() and np.isfinite(covariance).all()):
        raise ValueError(f"The moments in {name} hold NaN or infinity. Compute them again from finite rows.")
    variances, axes = np.linalg.eigh(covariance)
    slack = _ROUNDING * np.abs(covariance).max()
    if (
        variances[0] < -max(slack, _ROUNDING * variances[-1])
        or np.abs(covariance - covariance.T).max() > slack
    ):
        raise ValueError(
            f"'sigma' in {name} is no covariance: it is asymmetric or has a negative eigenvalue."
        )
    rows = int(entries["n_rows"]) if "n_rows" in entries else None
    return mean, np.sqrt(np.maximum(variances, 0))[:, None] * axes.T, rows


def _read_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the moments alone, as some files also hold gigabytes of images. Pickles are never opened."""
    with open(path, "rb") as file:
        try:
            archive = np.load(file, allow_pickle=False)
            if isinstance(archive, Mapping):
                return {key: archive[key] for key in _KEYS if key in archive}
        except (ValueError, EOFError, zipfile.BadZipFile):
            pass
    raise ValueError(
        f"{os.fspath(path)} is not an .npz file of numbers. If it holds moments in another format, or rows, "
        "load it yourself and pass the dict or the array."
    )
