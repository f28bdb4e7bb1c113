"""The largest requests that are accepted on any machine. docs/limits.md states them."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

MOST_ROWS = 2**31 - 1  # of all samples together; native row numbers have 32 bits
MOST_COLUMNS = 2**36  # the engines' smallest panel of rows would take 4 TB
MOST_VALUES = 2**46  # in one array, which may be a view or a sparse file that costs nothing until it is read
MOST_RESAMPLES = 10**9  # the label generator numbers them in 32 bits
SMALLEST_FOLLOWED_ALPHA = 1e-8  # for which a test draws enough resamples unasked
MOST_KERNELS = 10_000
MOST_THREADS = 4096

MOST_BATCHES = 1024  # their sums take quadratic memory
MOST_COMPRESSION = 16  # from which no bin is large enough to be halved
MOST_LANDMARKS = 4096
MOST_FOURIER_FEATURES = 2**20
MOST_PROBES = 10**6  # centres or directions
MOST_LOCATIONS = 1000
MOST_SUBSETS = 10**6
MOST_STEPS = 10**8
MOST_TRIALS = 10**8

_MOST_AXES = 64  # NumPy's limit; a list may hold itself

_Item = TypeVar("_Item")


def first_leaf(value: Any) -> tuple[tuple[int, ...], Any]:
    """Follows nested lists along their first items: their lengths, and the number or array at the end."""
    lengths: list[int] = []
    while isinstance(value, Sequence) and not isinstance(value, str | bytes | memoryview):
        if not value or len(lengths) == _MOST_AXES:
            break
        lengths.append(len(value))
        value = value[0]
    return tuple(lengths), value


def apparent_shape(value: Any) -> tuple[int, ...]:
    """The shape that it would have as an array, without making one."""
    lengths, leaf = first_leaf(value)
    return (*lengths, *getattr(leaf, "shape", ()))


def require_shape(shape: tuple[int, ...], subject: str) -> None:
    """`subject` begins the sentence, as "x has" does."""
    rows, columns = math.prod(shape[:1]), math.prod(shape[1:])
    for count, most, unit in (
        (rows, MOST_ROWS, "rows"),
        (columns, MOST_COLUMNS, "columns"),
        (rows * columns, MOST_VALUES, "values"),
    ):
        if count > most:
            raise ValueError(
                f"{subject} {count:,} {unit}, but at most {most:,} are supported. Use fewer rows or columns."
            )


def require_few_kernels(count: int) -> None:
    """For a count that may be partial, so that no huge bank is built only to be refused."""
    if count > MOST_KERNELS:
        raise ValueError(
            f"A bank needs from 1 to {MOST_KERNELS:,} kernels, but this one has {count:,} or more. "
            "Use fewer families or bandwidths."
        )


def listed_kernels(kernels: Iterable[_Item]) -> list[_Item]:
    """The iterable may be endless."""
    items = list(itertools.islice(kernels, MOST_KERNELS + 1))
    require_few_kernels(len(items))
    return items
