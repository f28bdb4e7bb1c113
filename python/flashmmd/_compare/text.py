"""The explanation that follows the verdict when a result is printed."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

from .findings import ColumnFinding

if TYPE_CHECKING:
    from .result import CompareResult

_MOST_COLUMNS, _MOST_MESSAGES, _MOST_ROWS = 12, 10, 5
_LONGEST_NAME, _WIDTH = 30, 110


def _printable(text: str) -> str:
    """Names and cells are the user's, and must not steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _column_lines(differing: list[ColumnFinding]) -> list[str]:
    shown = sorted(differing, key=lambda column: -column.distance)[:_MOST_COLUMNS]
    names = [_printable(column.name) for column in shown]
    names = [name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..." for name in names]
    width = max(map(len, names))
    lines = [
        f"  {name:{width}}  p = {column.adjusted_pvalue:<7.2g} {column.aspect}: "
        + _printable(column.description)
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
    view, evidence = max(
        ((view, evidence) for view in result.views for evidence in view.evidence),
        key=lambda pair: (-pair[0].pvalue, pair[1].score),
    )
    scale = "" if evidence.length_scale is None else f", length scale {evidence.length_scale:.3g}"
    lines += ["", f"Clearest in the view '{view.name}' ({evidence.name}{scale})."]
    for name, rows in zip(result.names, result.typical_rows, strict=True):
        listed = ", ".join(map(str, rows[:_MOST_ROWS]))
        lines.append(f"Rows most typical of {_printable(name)}, counted from 0: {listed}.")
    return lines


def _messages(label: str, messages: tuple[str, ...]) -> list[str]:
    shown = [*messages[:_MOST_MESSAGES]]
    if len(messages) > len(shown):
        shown.append(f"there are {len(messages) - len(shown):,} more.")
    return [
        textwrap.fill(f"{label}: {_printable(text)}", _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        for text in shown
    ]


def explanation(result: CompareResult) -> str:
    effect = result.effect_size
    lines = [
        "",
        *(_findings(result) if result.reject else []),
        f"Effect size (MMD^2): {effect.estimate:.3g}, with an asymptotic {effect.confidence:.0%} interval of "
        f"{effect.low:.3g} to {effect.high:.3g}.",
    ]
    messages = _messages("Warning", result.warnings) + _messages("Note", result.notes)
    return "\n".join(lines + ([""] if messages else []) + messages)
