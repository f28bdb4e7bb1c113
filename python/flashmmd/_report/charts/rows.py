"""Shows single rows: over a pair of columns, and by the witness, which says how typical a row is."""

from dataclasses import replace

import numpy as np

from ..._base.types import Floats, Ints
from ..._tables.table import Column, Table
from ..axes import name_axis, number_axis
from ..chart import Axis, Chart, Dots
from ..findings import Findings, PairFinding
from ..palette import SAMPLES, leaning
from ..text import SENTENCE_WIDTH, shorten
from .columns import histogram
from .values import as_floats, bulk_range, cell_text, level_shares, sample_means, value_axis

_MOST_LEVELS = 6  # More labels would overlap along an axis.
_SHADES = 4  # The eye tells this many shades of each sample's colour apart.


def pair_charts(findings: Findings, most: int = 3) -> list[Chart]:
    """Return charts of the pairs that differ or, if none does, of the one that comes nearest."""
    return [_pair_chart(findings, pair) for pair in findings.differing_pairs[:most] or findings.pairs[:1]]


def _pair_chart(findings: Findings, pair: PairFinding) -> Chart:
    rng, split = np.random.default_rng(0), findings.table.sizes[0]
    rows, by_name = np.concatenate(findings.table.draw(500, rng)), {c.name: c for c in findings.table.columns}
    x, x_axis = _place(by_name[pair.names[0]], rows, findings.table, rng, vertical=False)
    y, y_axis = _place(by_name[pair.names[1]], rows, findings.table, rng, vertical=True)
    shown = ~np.isnan(x + y)
    sides = zip((shown & (rows < split), shown & (rows >= split)), SAMPLES, findings.names, strict=True)
    marks = tuple(Dots(x[side], y[side], colour, name, size=3) for side, colour, name in sides)
    caption = "No clear difference in this pair. " * (not pair.differs) + "A dot is a row."
    title = " and ".join(shorten(name, 24) for name in pair.names)
    summary = f"Scatter plot: {shorten(pair.description, SENTENCE_WIDTH)}."
    return Chart(title, caption + _tally(findings, shown.sum()), summary, x_axis, y_axis, marks, grid="")


def _tally(findings: Findings, shown: int) -> str:
    total = sum(findings.table.sizes)
    how = ", drawn in proportion to their weights" * (findings.table.weights is not None)
    return f" {shown:,} of {total:,} rows are shown{how}." if shown < total else ""


def witness_charts(findings: Findings) -> list[Chart]:
    if not findings.table.can_draw:
        return [_distribution(findings)]
    if len(findings.columns) <= 2:
        return [_rows(findings, list(range(len(findings.columns))))]
    if findings.images is not None:
        return [_distribution(findings)]
    return [_distribution(findings), _rows(findings, findings.ranked[:2])]


def _distribution(findings: Findings) -> Chart:
    names, column = findings.names, Column("witness", "number", findings.row_witness)
    chart = histogram(column, findings.row_witness, findings.table, names)
    evened, (split, _) = findings.table.evened(column)
    witness = evened.values
    return replace(
        chart,
        title="How far the samples separate",
        caption=f"Rows like those of {names[0]} score higher, and rows like those of {names[1]} lower. "
        "The score was tuned on these same rows, so it may overstate the difference.",
        summary=f"Histograms of the witness score, whose median is {np.median(witness[:split]):.3g} in "
        f"{names[0]} and {np.median(witness[split:]):.3g} in {names[1]}.",
        x=replace(chart.x, label="witness score"),
    )


def _rows(findings: Findings, positions: list[int]) -> Chart:
    rng, names = np.random.default_rng(0), findings.names
    rows = np.concatenate(findings.table.draw(1000, rng))
    columns = [findings.table.columns[at] for at in positions]
    witness = findings.row_witness[rows]
    x, x_axis = _place(columns[0], rows, findings.table, rng, vertical=False)
    if len(columns) == 2:
        y, y_axis = _place(columns[1], rows, findings.table, rng, vertical=True)
    else:
        y, y_axis = witness, number_axis(min(witness.min(), 0), max(witness.max(), 0), "witness score")
    shown = ~np.isnan(x + y)
    # Where one sample is the more tightly packed, the witness has its sign at nearly every row of both.
    lean = witness - np.mean(sample_means(findings.row_witness, findings.table))
    strongest = np.quantile(np.abs(lean), 0.8) or 1
    shades = np.clip(lean / strongest * _SHADES, -_SHADES, _SHADES).round()
    labels = {_SHADES: f"typical of {names[0]}", -_SHADES: f"typical of {names[1]}", 0: "of neither"}
    marks = []
    for shade in sorted(range(_SHADES, -_SHADES - 1, -1), key=abs):  # The strongest go on top.
        colour = "#" + leaning(np.array(shade / _SHADES), 205).tobytes().hex()
        chosen = shown & (shades == shade)
        marks.append(Dots(x[chosen], y[chosen], colour, labels.get(shade, ""), size=3.4))
    over = " and ".join(f"“{shorten(column.name, 30)}”" for column in columns)
    caption = f"A dot is a row, coloured by how typical it is.{_tally(findings, shown.sum())}"
    summary = f"Scatter plot of the rows over {over}, coloured by which sample they are typical of."
    return Chart("Where the samples differ", caption, summary, x_axis, y_axis, tuple(marks), grid="")


def _place(
    column: Column, rows: Ints, table: Table, rng: np.random.Generator, vertical: bool
) -> tuple[Floats, Axis]:
    """Return the rows' jittered positions, which are NaN for outliers and missing numbers, and their axis."""
    values, label = as_floats(column.values), shorten(column.name, 26 if vertical else 40)
    levels = np.unique(values)
    jitter = rng.uniform(-0.3, 0.3, len(rows))
    if column.has_levels or len(levels) <= _MOST_LEVELS:
        kept = np.arange(len(levels))
        if len(levels) > _MOST_LEVELS:
            shares = level_shares(levels, values, table)
            kept = np.argsort(-np.abs(shares[0] - shares[1]), kind="stable")[: _MOST_LEVELS - 1]
        slots = np.full(len(levels), len(kept))
        slots[kept] = np.arange(len(kept))
        names = [cell_text(column, level) for level in levels[kept]] + ["other"] * (len(kept) < len(levels))
        return slots[levels.searchsorted(values[rows])] + jitter, name_axis(names, label, downward=vertical)
    low, high = bulk_range(column, np.split(values, table.sizes[:1]))
    placed = np.where((values[rows] >= low) & (values[rows] <= high), values[rows], np.nan)
    step = float(np.nanmin(np.diff(levels)))
    return placed + step * jitter, value_axis(column, low - 0.3 * step, high + 0.3 * step, label)
