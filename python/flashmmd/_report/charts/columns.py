"""Shows one column's values in both samples."""

from dataclasses import replace

import numpy as np

from ..._base.types import Floats
from ..._tables.table import Column, Table
from ..axes import name_axis, padded, share_axis
from ..chart import Boxes, Chart, Mark, Steps
from ..findings import Findings
from ..palette import SAMPLES
from ..text import SENTENCE_WIDTH, count, percent, shorten
from .values import as_floats, bulk_range, cell_text, level_shares, shares_of, value_axis

_MOST_LEVELS = 10  # More pairs of bars would be too thin to label.


def column_charts(findings: Findings, most: int) -> list[Chart]:
    """Return charts of the columns that differ or, if none does, of those that come nearest."""
    return [column_chart(findings, at) for at in (findings.differing or findings.ranked)[:most]]


def column_chart(findings: Findings, at: int) -> Chart:
    column, finding = findings.table.columns[at], findings.columns[at]
    values, table, names = as_floats(column.values), findings.table, findings.names
    levels = np.unique(values)
    if column.has_levels or len(levels) <= _MOST_LEVELS:
        chart = _bars(column, levels, level_shares(levels, values, table), names)
    else:
        chart = histogram(column, values, table, names)
    caption = chart.caption if finding.differs else f"No clear difference in this column. {chart.caption}"
    if table.weights is not None:
        negatives = ", and a negative total shows as 0" * (not table.can_draw)
        caption = f"{caption.strip()} Rows count by their weights{negatives}."
    summary = f"{shorten(column.name)}: {shorten(finding.description, SENTENCE_WIDTH)}"
    return replace(chart, caption=caption.strip(), summary=summary)


def _bars(column: Column, levels: Floats, shares: Floats, names: tuple[str, str]) -> Chart:
    missing, order, caption = np.isnan(levels), np.arange(len(levels)), ""
    if len(levels) > _MOST_LEVELS:
        gaps = np.abs(shares[0] - shares[1])
        order = np.lexsort((-shares.sum(0), -gaps, ~missing))[: _MOST_LEVELS - 1]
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


def _edges(values: Floats, low: float, high: float, bars: int) -> Floats:
    """Return edges that put equally many rounded values in each bar, as others would draw a comb."""
    gaps = np.diff(np.unique(values[(values >= low) & (values <= high)]))
    if not len(gaps):
        return np.array(padded(low, high))
    step = float(np.median(gaps))
    if high - low > 2000 * step:
        return np.linspace(low, high, bars + 1)
    steps = np.ceil((high - low + step) / bars / step)
    width = step * (steps + steps % 2 if steps > 1 else 1)  # It is even, as half steps are often rarer.
    return np.asarray(low - step / 2 + width * np.arange((high - low + step / 2) // width + 2))


def histogram(column: Column, values: Floats, table: Table, names: tuple[str, str]) -> Chart:
    samples = np.split(values, table.sizes[:1])
    bars = int(np.clip(2.5 * min(map(len, samples)) ** (1 / 3), 10, 36))
    edges = _edges(values, *bulk_range(column, samples), bars)
    bar_of_row = np.where(np.isnan(values), len(edges) - 1, edges[1:-1].searchsorted(values, "right"))
    shares = shares_of(bar_of_row, len(edges), table)
    heights, missing = shares[:, :-1], shares[:, -1]
    marks: list[Mark] = [Steps(edges, *mark) for mark in zip(heights, SAMPLES, names, strict=True)]
    x = value_axis(column, edges[0], edges[-1])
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
