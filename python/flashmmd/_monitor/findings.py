"""Says in plain words how a window differs from the past windows most like it."""

from collections.abc import Sequence

import numpy as np

from .._base.types import Array, Floats
from .._report.findings import ColumnFinding, PairFinding
from .._tables.summary import describe_shares, in_each, quote_level
from .._tables.table import Column, level_counts
from .distances import ASPECTS
from .fields import Field
from .history import History, Scored, Window, rank_pvalue
from .summaries import Layout, Summary

_NAMES = "this window", "similar windows"
_LARGE_GAP = 0.25  # With such a gap the whole column has moved, and its new values are only the tip.
_MOST_PAIRS = 10  # `compare` lists as many.
_CLEAR_MOVE = 0.15  # A quantile that moves by this share of the middle 90% is worth a sentence.
# A column that is unusual in one of these is so in its other aspects too, but these are the cause.
_CAUSES = ("missing cells", "repeats", "new values")


def column_findings(
    history: History, window: Window, scored: Scored, columns: Sequence[Column]
) -> tuple[ColumnFinding, ...]:
    layout, threshold, findings = history.ruler.layout, history.threshold, []
    now, past = layout.split(window.summary), layout.split(history.summaries[scored.near])
    aspects, nulls = (
        history.ruler.split(scored.aspects).columns,
        np.array([w.scores for w in history.windows]),
    )
    is_new = history.ruler.new_slots(history.is_seen)
    for at, (field, column) in enumerate(zip(layout.fields, columns, strict=True)):
        scores, slots = dict(zip(ASPECTS, aspects[:, at], strict=True)), layout.slots_of(at)
        aspect = next(
            (name for name in _CAUSES if scores[name] > threshold), max(ASPECTS, key=scores.__getitem__)
        )
        missing = float(now.missing[at]), float(past.missing[:, at].mean())
        usual = past.shares[:, slots].sum(axis=0)
        shares = np.array([now.shares[slots], usual / (usual.sum() or 1)])
        gaps = shares[0] - shares[1]
        distance = np.abs(gaps).sum() / 2 if field.is_category else np.abs(gaps.cumsum()).max()
        if aspect == "missing cells" or max(missing) == 1:
            aspect, words = "missing cells", describe_shares("missing", missing, _NAMES)
            distance = abs(missing[0] - missing[1])
        elif field.is_category:
            aspect, words = _levels(field, column, shares, is_new[slots] * (aspect == "new values"))
        else:
            if aspect == "new values" and scores["values"] > threshold and distance > _LARGE_GAP:
                aspect = "values"
            ends = _quantiles(now, past, at)
            aspect, words = _numbers(field, column, aspect, shares, ends, is_new[slots])
        score = float(scored.scores[at])
        test = rank_pvalue(score, nulls[:, at]), rank_pvalue(score, history.null), score > threshold
        encoding = f"{field.size} {'slots of levels' if field.is_category else 'ranges'}"
        findings.append(
            ColumnFinding(field.name, column.kind, encoding, *test, aspect, float(distance), words)
        )
    return tuple(findings)


def _quantiles(now: Summary, past: Summary, at: int) -> Floats:
    """Return the low, median and high values, of the window and of a typical one among its neighbours."""
    usual = np.sort([part[past.missing[:, at] < 1, at] for part in (past.low, past.median, past.high)])
    return np.array([[now.low[at], now.median[at], now.high[at]], usual[:, (usual.shape[1] - 1) // 2]])


def _level_name(field: Field, slot: int, column: Column) -> str:
    """Return a slot's level. A hashed slot goes by the window's commonest level in it."""
    if slot < len(field.levels):
        return quote_level(field.levels[slot])
    counts = level_counts(column.values, len(column.levels))[:-1] * np.equal(
        field.level_slots(column.levels), slot
    )
    return quote_level(column.levels[int(counts.argmax())]) if counts.any() else "one of the rarer values"


def _levels(field: Field, column: Column, shares: Floats, is_new: Array) -> tuple[str, str]:
    if (new := shares[0] * is_new).any():
        name = _level_name(field, int(new.argmax()), column)
        return "new values", _never_seen(
            f"{name}{' and others' * bool(np.count_nonzero(new) > 1)}", new.sum()
        )
    slot = int(np.abs(np.sqrt(shares[0] + 0.01) - np.sqrt(shares[1] + 0.01)).argmax())
    return "frequencies", describe_shares(_level_name(field, slot, column), shares[:, slot].tolist(), _NAMES)


def _never_seen(label: str, share: float) -> str:
    return describe_shares(label, (share, 0), (_NAMES[0], "the history"))


def _numbers(
    field: Field, column: Column, aspect: str, shares: Floats, ends: Floats, is_new: Array
) -> tuple[str, str]:
    show, present = column.show, column.values[~np.isnan(column.values)]
    spans = [f"{show(low)} to {show(high)}" for low, _, high in ends]
    if aspect == "repeats" or (ends[1, 0] < ends[1, 2] and present.min() == present.max()):
        distinct, counts = np.unique(present, return_counts=True)
        value = f"{show(distinct[counts.argmax()])} in {counts.max() / len(present):.0%} of {_NAMES[0]}"
        return "repeats", f"{value}, where the middle 90% of {_NAMES[1]} is {spans[1]}"
    if aspect == "new values" and len(new := present[is_new[np.searchsorted(field.edges, present)]]):
        label = " to ".join(dict.fromkeys(map(show, (new.min(), new.max()))))
        return "new values", _never_seen(label, len(new) / len(present))
    moves = np.abs(ends[0] - ends[1]) > _CLEAR_MOVE * (ends[1, 2] - ends[1, 0])
    if moves[1] and aspect != "spread":
        return "location", f"median {in_each([show(median) for median in ends[:, 1]], _NAMES)}"
    if moves.any():
        return "spread", f"middle 90% {in_each(spans, _NAMES)}"
    below = shares.cumsum(axis=1)[:, :-1]
    edge = int(np.abs(below[0] - below[1]).argmax())
    bound = field.edges[edge]
    if len(lower := present[present <= bound]) and not field.deviation:
        bound = lower.max() if bound - lower.max() <= np.diff(field.edges).min() else bound
    return "shape", describe_shares(f"at most {show(bound)}", below[:, edge].clip(0, 1).tolist(), _NAMES)


def pair_findings(history: History, window: Window, scored: Scored) -> tuple[PairFinding, ...]:
    """Return the unusual relations. A column that is unusual on its own explains its own, so it has none."""
    layout, threshold, found = history.ruler.layout, history.threshold, dict[tuple[str, str], PairFinding]()
    scores = history.ruler.split(scored.aspects).pairs
    covariances = layout.split(window.summary).covariances
    usual = layout.split(history.summaries[scored.near]).covariances.mean(axis=0)
    for at in np.argsort(-scores, kind="stable"):
        if scores[at] <= threshold or len(found) == _MOST_PAIRS:
            break
        ranks = layout.pairs[:, at]
        first, second = (layout.fields[owner].name for owner in layout.owners[ranks])
        if (first, second) not in found and scored.scores[layout.owners[ranks]].max() <= threshold:
            own = np.flatnonzero(layout.pairs[0] == layout.pairs[1])[ranks]
            texts = [f"{c[at] / (np.sqrt(c[own].prod()) or 1):.2f}" for c in (covariances, usual)]
            labels = " and ".join(_rank_name(layout, rank) for rank in ranks)
            pvalue = rank_pvalue(scores[at], history.null)
            words = f"{labels}: correlation {in_each(texts, _NAMES)}"
            found[first, second] = PairFinding((first, second), pvalue, True, words)
    return tuple(found.values())


def _rank_name(layout: Layout, rank: int) -> str:
    field = layout.fields[int(layout.owners[rank])]
    if not field.is_category:
        return field.name
    slot = field.marked[rank - int(np.searchsorted(layout.owners, layout.owners[rank]))]
    return f"{field.name} being {quote_level(field.levels[slot]) if slot < len(field.levels) else 'common'}"
