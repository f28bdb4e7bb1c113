"""One column's values in both samples."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..._base.types import Floats
from ..._tables.table import Column
from ..axes import name_axis, padded, share_axis
from ..chart import Boxes, Chart, Mark, Steps
from ..palette import SAMPLES
from ..text import count, percent, shorten
from ..wording import differing_columns, ranked_columns, sample_names
from .values import as_floats, bulk_range, cell_text, is_named, level_shares, value_axis

if TYPE_CHECKING:
    from ..._compare.result import CompareResult

MOST_LEVELS = 10
MOST_BINS = 36


def column_charts(result: CompareResult, most: int) -> list[Chart]:
    """Those that differ, or failing that those that come nearest, marked as such."""
    return [column_chart(result, at) for at in (differing_columns(result) or ranked_columns(result))[:most]]


def column_chart(result: CompareResult, at: int) -> Chart:
    column, finding = result._table.columns[at], result.columns[at]
    values, split, names = as_floats(column.values), result.sample_sizes[0], sample_names(result)
    levels = np.unique(values)
    if is_named(column) or len(levels) <= MOST_LEVELS:
        chart = _bars(column, levels, level_shares(levels, values, split), names)
    else:
        chart = histogram(column, values, split, names)
    caption = chart.caption if finding.differs else f"No clear difference in this column. {chart.caption}"
    summary = f"{shorten(column.name)} in {names[0]} and in {names[1]}: {shorten(finding.description, 300)}"
    return replace(chart, caption=caption.strip(), summary=summary)


def _bars(column: Column, levels: Floats, shares: Floats, names: tuple[str, str]) -> Chart:
    missing = np.isnan(levels)
    order = np.arange(len(levels))
    caption = ""
    if len(levels) > MOST_LEVELS:
        gaps = np.abs(shares[0] - shares[1])
        order = np.lexsort((-shares.sum(0), -gaps, ~missing))[: MOST_LEVELS - 1]
        others = [percent(max(0, 1 - share)) for share in shares[:, order].sum(1).round(12)]
        caption = (
            f"The values with the largest gaps. The other {len(levels) - len(order):,} hold {others[0]} of "
            f"{names[0]} and {others[1]} of {names[1]}."
        )
    if column.kind == "category":
        order = order[np.lexsort((-shares.sum(0)[order], missing[order]))]
    labels = [cell_text(column, level) for level in levels[order]]
    shares, at = shares[:, order], np.arange(len(order), dtype=np.float64)
    marks = tuple(
        Boxes(0 * share, share, at + offset, at + offset + 0.36, colour, name)
        for share, offset, colour, name in zip(shares, (-0.36, 0), SAMPLES, names, strict=True)
    )
    return Chart(shorten(column.name), caption, "", share_axis(shares.max()), name_axis(labels), marks, "x")


def _edges(values: Floats, low: float, high: float, bins: int) -> Floats:
    """Rounded values get bins that each hold as many of them; any others would look like a comb."""
    gaps = np.diff(np.unique(values[(values >= low) & (values <= high)]))
    if not len(gaps):
        return np.array(padded(low, high))
    step = float(np.median(gaps))
    if high - low > 2000 * step:
        return np.linspace(low, high, bins + 1)
    steps = np.ceil((high - low + step) / bins / step)
    width = step * (steps + steps % 2 if steps > 1 else 1)  # even, since half steps are often the rarer
    edges: Floats = low - step / 2 + width * np.arange((high - low + step / 2) // width + 2)
    return edges


def histogram(column: Column, values: Floats, split: int, names: tuple[str, str]) -> Chart:
    samples = np.split(values, [split])
    present = [sample[~np.isnan(sample)] for sample in samples]
    low, high = bulk_range(column, samples)
    bins = int(np.clip(2.5 * min(map(len, samples)) ** (1 / 3), 10, MOST_BINS))
    edges = _edges(values, low, high, bins)
    heights = [
        np.histogram(np.clip(part, edges[0], edges[-1]), edges)[0] / len(sample)
        for part, sample in zip(present, samples, strict=True)
    ]
    marks: list[Mark] = [Steps(edges, *mark) for mark in zip(heights, SAMPLES, names, strict=True)]
    x = value_axis(column, edges[0], edges[-1])
    missing = np.array([np.isnan(sample).mean() for sample in samples])
    captions = []
    if beyond := int(np.sum((values < edges[0]) | (values > edges[-1]))):
        extent = f"{column.show(np.nanmin(values))} to {column.show(np.nanmax(values))}"
        captions.append(f"The end bars include {count(beyond, 'outlier')}. Full range: {extent}.")
    if missing.any():
        span = x.end - x.start
        middle, half = x.end + 0.18 * span, 0.04 * span
        for share, left, colour in zip(missing, (middle - half, middle), SAMPLES, strict=True):
            marks.append(Boxes(np.array([left]), np.array([left + half]), np.zeros(1), share[None], colour))
        ticks = [(at, label) for at, label in x.ticks if at + len(label) * span / 70 < middle - 0.1 * span]
        if sum(len(label) + 2 for _, label in ticks) > 32:
            ticks = ticks[::2]
        x = replace(x, end=x.end + 0.28 * span, ticks=(*ticks, (middle, "missing")))
        captions.append(f"Missing: {percent(missing[0])} of {names[0]}, {percent(missing[1])} of {names[1]}.")
    y = share_axis(max(np.max(heights), missing.max()))
    return Chart(shorten(column.name), " ".join(captions), "", x, y, tuple(marks))
