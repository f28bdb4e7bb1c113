"""The explanation that follows the verdict when a result is printed."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

from .._base.record import printable
from .._report.wording import effect_text, separation_text
from .findings import ColumnFinding

if TYPE_CHECKING:
    from .result import CompareResult

_MOST_COLUMNS, _MOST_PAIRS, _MOST_ROWS = 12, 5, 5
_LONGEST_NAME, _WIDTH = 30, 110


def _column_lines(differing: list[ColumnFinding]) -> list[str]:
    shown = sorted(differing, key=lambda column: -column.distance)[:_MOST_COLUMNS]
    names = [printable(column.name) for column in shown]
    names = [name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..." for name in names]
    width = max(map(len, names))
    lines = [
        f"  {name:{width}}  p = {column.adjusted_pvalue:<7.2g} {column.aspect}: "
        + printable(column.description)
        for name, column in zip(names, shown, strict=True)
    ]
    return lines + ([f"  and {len(differing) - len(shown):,} more"] if len(differing) > len(shown) else [])


def _findings(result: CompareResult) -> list[str]:
    differing = [column for column in result.columns if column.differs]
    if differing:
        lines = [
            f"Columns that differ ({len(differing):,} of {len(result.columns):,}, the largest difference "
            f"first; p adjusted by {result.column_adjustment}'s method):",
            *_column_lines(differing),
        ]
    else:
        lines = [
            "No single column differs clearly: the difference is spread out, or lies in how they combine."
        ]
    lines += _pair_lines(result)
    view, evidence = max(
        ((view, evidence) for view in result.views for evidence in view.evidence),
        key=lambda pair: (-pair[0].pvalue, pair[1].score),
    )
    scale = "" if evidence.length_scale is None else f", length scale {evidence.length_scale:.3g}"
    lines += ["", f"Clearest in the view '{view.name}' ({evidence.name}{scale})."]
    for name, rows in zip(result.names, result.typical_rows, strict=True):
        listed = ", ".join(map(str, rows[:_MOST_ROWS]))
        lines.append(f"Rows most typical of {printable(name)}, counted from 0: {listed}.")
    return lines


def _pair_lines(result: CompareResult) -> list[str]:
    differing = [pair for pair in result.pairs if pair.differs][:_MOST_PAIRS]
    lines = [f"  p = {pair.adjusted_pvalue:<7.2g} {printable(pair.description)}" for pair in differing]
    return ["Pairs of columns whose relation differs, the clearest first:", *lines] if lines else []


def explanation(result: CompareResult) -> list[str]:
    sizes = [textwrap.fill(text, _WIDTH) for text in (separation_text(result), effect_text(result)) if text]
    return [""] * bool(sizes) + sizes + (["", *_findings(result)] if result.reject else [])
