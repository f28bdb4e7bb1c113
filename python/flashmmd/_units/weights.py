"""Reads the weights that `sample_weight=` takes, and measures how uneven they are."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import as_numbers
from .._base.types import Floats, Ints

SampleWeight: TypeAlias = tuple[ArrayLike | None, ArrayLike | None] | None

FEWEST_UNITS = 10  # A test needs this many effective groups or blocks in each sample.
TAIL_ROWS = 40  # This many of the heaviest rows show the tail, to within about a sixth.
_LONG_TAIL_ROOTS = 3  # A longer tail has this many times the root of the number of rows.
_LONG_TAIL_FACTOR = 0.85  # This makes the two estimates agree on lognormal weights.
_FEWEST_SPACINGS = 20  # Fewer rows say little about a tail, so their estimate is shrunk.
_TAIL_SHARE = 5  # No more than one row in this many belongs to the tail.
_WIDEST_SPACING = 3.0  # A wider gap is a step between two kinds of rows, and says nothing about a tail.


def weight_pair(sample_weight: Any) -> tuple[Any, Any]:
    """Return the entries for the two samples, unread."""
    if sample_weight is None:
        return None, None
    if not isinstance(sample_weight, tuple | list) or len(sample_weight) != 2:
        hint = " Only compare takes a column's name." * isinstance(sample_weight, str)
        raise TypeError(
            "sample_weight must be a pair (weights for x, weights for y), with None for a sample that has "
            f"none, such as sample_weight=(w, None).{hint}"
        )
    return sample_weight[0], sample_weight[1]


def read_weights(
    sample_weight: Any, sizes: tuple[int, ...], names: tuple[str, str] = ("x", "y")
) -> Floats | None:
    """Return the weights of x and then y, scaled to add up to 1 in each, or None if neither has any."""
    pair = weight_pair(sample_weight)
    if all(given is None for given in pair):
        return None
    return normalised(np.concatenate(list(map(_checked, pair, sizes, names))), sizes, names)


def _checked(given: Any, rows: int, name: str) -> Floats:
    if given is None:
        return np.ones(rows)
    subject = f"sample_weight for {name}"
    weights = as_numbers(given, subject).astype(np.float64)
    if weights.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"{subject} has shape {weights.shape}, but {name} has {rows:,} rows. Give one weight per row."
        )
    if len(unusable := np.flatnonzero(~np.isfinite(weights))):
        state = "missing (NaN)" if np.isnan(weights.flat[unusable[0]]) else "infinite"
        raise ValueError(f"{subject} is {state} at row {unusable[0]}. Give that row a weight, or remove it.")
    return weights.ravel()


def normalised(weights: Floats, sizes: tuple[int, ...], names: tuple[str, str] = ("x", "y")) -> Floats:
    """Return the pooled weights, scaled to add up to 1 in each sample."""
    parts = [part / (np.abs(part).max() or 1) for part in np.split(weights, sizes[:1])]
    for part, name in zip(parts, names, strict=True):
        if abs(part.sum()) <= 1e-12 * np.abs(part).sum():
            raise ValueError(
                f"The weights of {name} add up to 0, so they describe no distribution. Check them."
            )
    return np.concatenate([part / part.sum() for part in parts])


def effective_size(weights: Floats) -> float:
    """Return how many unweighted rows would give an equally precise mean."""
    size = weights.sum() ** 2 / (np.square(weights).sum() or 1)
    return float(f"{size:.12g}")  # Equal weights then give a whole number.


def effective_sizes(weights: Floats, sizes: tuple[int, ...]) -> tuple[float, float]:
    return effective_size(weights[: sizes[0]]), effective_size(weights[sizes[0] :])


def require_several_rows(weights: Floats, sizes: tuple[int, ...], remedy: str) -> None:
    """Refuse weights that leave nothing once a row's pair with itself is left out."""
    for size, name in zip(effective_sizes(weights, sizes), "xy", strict=True):
        if size <= 1:
            raise ValueError(
                f"The weights of {name} leave {size:.2g} effective rows, and over 1 is needed. {remedy}"
            )


def independent_units(
    weights: Floats, groups: Ints | None, sizes: tuple[int, ...]
) -> list[tuple[Ints, Floats]]:
    """Return, for each sample, each row's unit and each unit's weight. A unit is a row or a group."""
    parts = np.split(weights, sizes[:1])
    if groups is None:
        return [(np.arange(len(part)), part) for part in parts]
    codes = (np.unique(own, return_inverse=True)[1] for own in np.split(groups, sizes[:1]))
    return [(own, np.bincount(own, part).astype(np.float64)) for own, part in zip(codes, parts, strict=True)]


def tail_index(weights: Floats) -> float:
    """Return how heavy the weights' tail is: 0 if they are bounded, and 1/2 where their variance ends.

    It is Hill's estimate from the heaviest rows. A sample may lack those by chance, which is when it is most
    biased, so the estimate from a longer tail serves as a floor.
    """
    sizes = np.abs(weights[weights != 0])
    count = min(max(TAIL_ROWS, int(_LONG_TAIL_ROOTS * np.sqrt(len(sizes)))), len(sizes) // _TAIL_SHARE)
    largest = np.sort(np.partition(sizes, -1 - count)[-1 - count :])[::-1]
    spacings = np.minimum(-np.diff(np.log(largest)) * np.arange(1, count + 1), _WIDEST_SPACING)
    short, long = (own.sum() / max(len(own), _FEWEST_SPACINGS) for own in (spacings[:TAIL_ROWS], spacings))
    return float(max(short, _LONG_TAIL_FACTOR * long))
