"""Says how one column differs between the samples, with a distance and a few plain words."""

from collections.abc import Sequence

import numpy as np

from .._base.types import Array
from .table import Column, level_counts

_LONGEST_LEVEL = 60  # A longer level would crowd out its sentence.
_MOST_STEPS = 1 << 15  # Thinning a long column to this many values moves a share by at most one over this.
_SPANS = {"middle half": 0.25, "middle 90%": 0.05, "range": 0.0}
_SPAN_PREFERENCE = np.array([1, 0.6, 1e-6])  # The wider spans are noisier.


def describe(
    column: Column, sizes: tuple[int, int], names: tuple[str, str], aspect: str
) -> tuple[float, str]:
    """Return the `distance` and `description` of a `ColumnFinding`."""
    if column.has_levels:
        return _describe_levels(column, sizes, names, aspect)
    x, y = (_ordered(part) for part in (column.values[: sizes[0]], column.values[sizes[0] :]))
    missing = 1 - len(x) / sizes[0], 1 - len(y) / sizes[1]
    if not len(x) or not len(y):
        return abs(missing[0] - missing[1]), describe_shares("missing", missing, names)
    steps, counts = _steps(x, y)
    below = counts[0] / sizes[0], counts[1] / sizes[1]
    gaps = below[0] - below[1]
    # Missing cells have no place in the order, so count them once above all values and once below.
    widest_gaps = np.array([gaps.min(), gaps.max()])
    distance = float(np.abs([widest_gaps, widest_gaps + (missing[0] - missing[1])]).max())
    distance = min(1.0, max(distance, abs(missing[0] - missing[1])))
    if aspect == "missing cells":
        return distance, describe_shares("missing", missing, names)
    if x[0] == x[-1] == y[0] == y[-1]:
        return distance, f"always {column.show(x[0])}" + " where present" * any(missing)
    if aspect == "spread":
        # The span whose ends move most, for its width, shows the difference best.
        tails = np.array([(tail, 1 - tail) for tail in _SPANS.values()])
        ends = np.stack([v[np.rint(tails * (len(v) - 1)).astype(int)] for v in (x, y)], 1, dtype=np.float64)
        moved = np.abs(ends[:, 0] - ends[:, 1]).sum(axis=1) / np.maximum(np.ptp(ends, axis=(1, 2)), 1e-300)
        best = int(np.argmax(moved * _SPAN_PREFERENCE))
        spans = [" to ".join(map(column.show, span)) for span in ends[best]]
        if spans[0] != spans[1]:
            return distance, f"{list(_SPANS)[best]} {in_each(spans, names)}"
    medians = [column.show(_median(column, part)) for part in (x, y)]
    if aspect != "shape" and medians[0] != medians[1]:
        return distance, f"median {in_each(medians, names)}"
    # Equal medians say nothing, so give the place where the samples are furthest apart.
    shares = below[0] / (1 - missing[0]), below[1] / (1 - missing[1])
    widest = np.abs(shares[0] - shares[1]).argmax()
    if abs(shares[0][widest] - shares[1][widest]) < 1e-12:
        return distance, f"median {in_each(medians, names)}"
    label = f"{'no later than' if column.kind == 'date' else 'at most'} {column.show(steps[widest])}"
    return distance, describe_shares(label, (shares[0][widest], shares[1][widest]), names)


def _describe_levels(
    column: Column, sizes: tuple[int, int], names: tuple[str, str], aspect: str
) -> tuple[float, str]:
    levels = len(column.levels) or 2
    x, y = (level_counts(part, levels) / len(part) for part in np.split(column.values, sizes[:1]))
    gaps = np.abs(x - y)
    level = int(gaps.argmax() if gaps.any() else x.argmax())
    if column.kind == "boolean" and x[1] + y[1] > 0 and np.isclose(gaps[1], gaps[level]):
        level = 1
    if aspect == "missing cells":
        level = levels
    label = "missing" if level == levels else level_label(column, level)
    return min(1.0, float(gaps.sum() / 2)), describe_shares(label, (x[level], y[level]), names)


def level_label(column: Column, level: int) -> str:
    return quote_level(column.levels[level]) if column.levels else column.show(level)


def quote_level(level: str | None) -> str:
    if level is None:
        return "missing"
    return repr(level if len(level) <= _LONGEST_LEVEL else level[: _LONGEST_LEVEL - 3] + "...")


def _ordered(values: Array) -> Array:
    """Return the cells that are present, sorted."""
    # NumPy sorts narrow integers fastest by radix, which "stable" selects.
    ordered = np.sort(values, kind="stable" if values.dtype.itemsize == 1 else None)
    return ordered[: np.searchsorted(ordered, np.nan)] if ordered[-1] != ordered[-1] else ordered


def _steps(x: Array, y: Array) -> tuple[Array, tuple[Array, Array]]:
    """Return the distinct values of x and then of y, and how many cells of each sample are at most those."""
    if min(len(x), len(y)) > 4 * _MOST_STEPS:
        steps = np.union1d(x[:: len(x) // _MOST_STEPS], y[:: len(y) // _MOST_STEPS])
        steps = np.append(steps, max(x[-1], y[-1]))
        return steps, (x.searchsorted(steps, "right"), y.searchsorted(steps, "right"))
    x_counts, y_counts = (np.flatnonzero(np.concatenate([[True], v[:-1] != v[1:], [True]])) for v in (x, y))
    x_steps, y_steps = x[x_counts[1:] - 1], y[y_counts[1:] - 1]
    # One search serves both ways round.
    smaller = np.searchsorted(x_steps, y_steps)
    x_reached = smaller + (x_steps.take(smaller, mode="clip") == y_steps)
    y_reached = np.cumsum(np.bincount(smaller, minlength=len(x_steps))[: len(x_steps)])
    counts = np.append(x_counts[1:], x_counts[x_reached]), np.append(y_counts[y_reached], y_counts[1:])
    return np.append(x_steps, y_steps), counts


def _median(column: Column, ordered: Array) -> float:
    low, high = float(ordered[(len(ordered) - 1) // 2]), float(ordered[len(ordered) // 2])
    # Halfway between two dates is a time of day that neither has.
    return low if column.kind == "date" else (low + high) / 2


def in_each(texts: Sequence[str], names: tuple[str, str]) -> str:
    return f"{texts[0]} in {names[0]}, {texts[1]} in {names[1]}"


def describe_shares(label: str, shares: Sequence[float], names: tuple[str, str]) -> str:
    """Return each sample's share in words, with as many digits as tell the two apart."""
    for digits in range(5):
        texts = [f"{share:.{digits}%}" for share in shares]
        hides_some = any(0 < share < 1 and round(share, digits + 2) in (0, 1) for share in shares)
        if not hides_some and (texts[0] != texts[1] or abs(shares[0] - shares[1]) < 1e-12):
            break
    return f"{label} in {texts[0]} of {names[0]}, {texts[1]} of {names[1]}"
