"""The witness, which says how typical of either sample a row is."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..._base.types import Floats, Ints
from ..._tables.table import Column
from ..axes import name_axis, number_axis
from ..chart import Axis, Chart, Dots
from ..palette import leaning
from ..text import shorten
from ..wording import ranked_columns, sample_names
from .columns import histogram
from .values import as_floats, bulk_range, cell_text, is_named, level_shares, value_axis

if TYPE_CHECKING:
    from ..._compare.result import CompareResult

MOST_ROWS = 1000  # of each sample
MOST_LEVELS = 6
SHADES = 4  # of each sample's colour


def witness_charts(result: CompareResult) -> list[Chart]:
    if len(result.columns) <= 2:
        return [_rows(result, list(range(len(result.columns))))]
    if result._images is not None:
        return [_distribution(result)]
    return [_distribution(result), _rows(result, ranked_columns(result)[:2])]


def _distribution(result: CompareResult) -> Chart:
    names, split, witness = sample_names(result), result.sample_sizes[0], result._row_witness
    chart = histogram(Column("witness", "number", witness), witness, split, names)
    return replace(
        chart,
        title="How far the samples separate",
        caption=f"Rows like those of {names[0]} score higher, and rows like those of {names[1]} lower. "
        "The score's kernel was picked on these rows, which may flatter the separation.",
        summary=f"Histograms of the witness score, whose median is {np.median(witness[:split]):.3g} in "
        f"{names[0]} and {np.median(witness[split:]):.3g} in {names[1]}.",
        x=replace(chart.x, label="witness score"),
    )


def drawn_rows(sizes: tuple[int, ...], most: int, rng: np.random.Generator) -> Ints:
    """At most this many of each sample, as positions among all the rows."""
    parts = zip((0, sizes[0]), sizes, strict=True)
    return np.concatenate([start + rng.choice(size, min(size, most), replace=False) for start, size in parts])


def _rows(result: CompareResult, positions: list[int]) -> Chart:
    rng = np.random.default_rng(0)
    sizes, names = result.sample_sizes, sample_names(result)
    rows = drawn_rows(sizes, MOST_ROWS, rng)
    columns = [result._table.columns[at] for at in positions]
    witness = result._row_witness[rows]
    x, x_axis = place(columns[0], rows, sizes[0], rng, vertical=False)
    if len(columns) == 2:
        y, y_axis = place(columns[1], rows, sizes[0], rng, vertical=True)
    else:
        y, y_axis = witness, number_axis(min(witness.min(), 0), max(witness.max(), 0), "witness score")
    shown = ~np.isnan(x + y)
    # Where one sample is the more tightly packed, the witness has its sign at nearly every row of both.
    lean = witness - np.mean([part.mean() for part in np.split(result._row_witness, [sizes[0]])])
    strongest = np.quantile(np.abs(lean), 0.8) or 1
    shades = np.clip(lean / strongest * SHADES, -SHADES, SHADES).round()
    labels = {SHADES: f"typical of {names[0]}", -SHADES: f"typical of {names[1]}", 0: "of neither"}
    marks = []
    for shade in sorted(range(SHADES, -SHADES - 1, -1), key=abs):  # the strongest on top
        colour = "#" + leaning(np.array(shade / SHADES), 205).tobytes().hex()
        chosen = shown & (shades == shade)
        marks.append(Dots(x[chosen], y[chosen], colour, labels.get(shade, ""), size=3.4))
    over = " and ".join(f"“{shorten(column.name, 30)}”" for column in columns)
    caption = "A dot is a row, coloured by its witness score, which uses all the columns."
    if shown.sum() < sum(sizes):
        caption += f" {shown.sum():,} of {sum(sizes):,} rows are shown."
    summary = f"Scatter plot of the rows over {over}, coloured by which sample they are typical of."
    return Chart("Where the samples differ", caption, summary, x_axis, y_axis, tuple(marks), grid="")


def place(
    column: Column, rows: Ints, split: int, rng: np.random.Generator, vertical: bool
) -> tuple[Floats, Axis]:
    """The rows' positions (NaN for outliers and missing numbers), shaken apart where many would coincide."""
    values, label = as_floats(column.values), shorten(column.name, 26 if vertical else 40)
    levels = np.unique(values)
    shake = rng.uniform(-0.3, 0.3, len(rows))
    if is_named(column) or len(levels) <= MOST_LEVELS:
        kept = np.arange(len(levels))
        if len(levels) > MOST_LEVELS:
            shares = level_shares(levels, values, split)
            kept = np.argsort(-np.abs(shares[0] - shares[1]), kind="stable")[: MOST_LEVELS - 1]
        slots = np.full(len(levels), len(kept))
        slots[kept] = np.arange(len(kept))
        names = [cell_text(column, level) for level in levels[kept]] + ["other"] * (len(kept) < len(levels))
        return slots[levels.searchsorted(values[rows])] + shake, name_axis(names, label, downward=vertical)
    low, high = bulk_range(column, np.split(values, [split]))
    placed = np.where((values[rows] >= low) & (values[rows] <= high), values[rows], np.nan)
    step = float(np.nanmin(np.diff(levels)))
    return placed + step * shake, value_axis(column, low - 0.3 * step, high + 0.3 * step, label)
