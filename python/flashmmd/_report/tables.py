"""The lists and tables of the page and the notebook view, each of bounded size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .charts.values import cell_text
from .markup import Content, Html, join, table, tag
from .palette import ACCENT, SAMPLES
from .svg import meter, swatch
from .text import count, percent, probability, shorten
from .wording import column_label, column_noun, ranked_columns, sample_names

if TYPE_CHECKING:
    from .._compare.findings import ViewFinding
    from .._compare.result import CompareResult

SENTENCE_WIDTH = 300
MESSAGE_WIDTH = 1000
ASPECTS = {"location": "typical value", "frequencies": "mix of values"}


def cut_notice(shown: int, total: int, things: str, attribute: str = "") -> Html:
    if shown >= total:
        return Html()
    where = (" All are in ", tag("code", f"result.{attribute}"), ".") if attribute else ()
    return tag("p", f"Showing {shown:,} of {total:,} {things}.", where, class_="aside")


def message_list(messages: Sequence[str], attribute: str, most: int) -> Html:
    items = (tag("li", shorten(message, MESSAGE_WIDTH)) for message in messages[:most])
    return join(tag("ul", items), cut_notice(most, len(messages), attribute, attribute))


def sample_labels(result: CompareResult) -> Html:
    unit = "rows" if result._images is None else "images"
    return join(
        tag("span", swatch(colour), tag("b", name), f" ({size:,} {unit}) ", class_="sample")
        for colour, name, size in zip(SAMPLES, sample_names(result, 60), result.sample_sizes, strict=True)
    )


def findings_table(result: CompareResult, positions: Sequence[int], most: int) -> Html:
    rows: list[list[Content]] = [
        [
            column_label(result, at),
            tag("span", meter(column.distance, ACCENT), percent(column.distance), class_="whole"),
            ASPECTS.get(column.aspect, column.aspect),
            shorten(column.description, SENTENCE_WIDTH),
            tag("span", probability(column.adjusted_pvalue, result.alpha), class_="whole"),
        ]
        for at in positions[:most]
        for column in [result.columns[at]]
    ]
    noun = column_noun(result)
    return join(
        table([noun.capitalize(), "Gap", "Differs most in", "Values", "Adjusted p"], rows, "stacking"),
        cut_notice(most, len(positions), f"{noun}s that differ", "columns"),
    )


def _top_score(view: ViewFinding) -> float:
    return max((item.score for item in view.evidence), default=0)


def views_table(result: CompareResult) -> Html:
    views = sorted(result.views, key=lambda view: (view.pvalue, -_top_score(view)))
    rows: list[list[Content]] = [
        [
            view.name,
            view.description,
            f"{_top_score(view):,.1f}",
            tag("span", probability(view.pvalue, result.alpha), class_="whole"),
            tag("span", meter(view.share, ACCENT), percent(view.share), class_="whole"),
        ]
        for view in views
    ]
    listing = table(
        ["View", "What it looks at", "Top score", "p on its own", "Share of evidence"], rows, "stacking"
    )
    if len(views) == 1 or views[0].pvalue < views[1].pvalue:
        return listing
    tie = "Views with the same p-value share by their fixed weights. The top score tells them apart."
    return join(listing, tag("p", tie, class_="aside"))


def typical_table(result: CompareResult, side: int, most_rows: int, most_columns: int) -> Html:
    columns = [result._table.columns[at] for at in ranked_columns(result)[:most_columns]]
    start = side * result.sample_sizes[0]
    rows = [
        [str(row), *(shorten(cell_text(column, column.values[start + row]), 40) for column in columns)]
        for row in result.typical_rows[side][:most_rows]
    ]
    return table(["Row", *(shorten(column.name, 40) for column in columns)], rows, "cells")


def encoding_table(result: CompareResult, most: int) -> Html:
    """Columns that were read alike share a row."""
    groups: dict[tuple[str, str], list[str]] = {}
    for column in result.columns:
        groups.setdefault((column.kind, column.encoding), []).append(column.name)
    rows = []
    for (kind, encoding), names in list(groups.items())[:most]:
        listed = names if len(names) <= 30 else names[:5]
        rest = f" and {len(names) - len(listed):,} more" if len(listed) < len(names) else ""
        label = ", ".join(map(shorten, listed)) + rest
        rows.append(
            [
                label if result._images is None else count(len(names), column_noun(result)),
                kind,
                shorten(encoding, SENTENCE_WIDTH),
            ]
        )
    return join(
        table([f"{column_noun(result).capitalize()}s", "Read as", "Encoding"], rows, "stacking plain"),
        cut_notice(most, len(groups), "encodings", "columns"),
    )
