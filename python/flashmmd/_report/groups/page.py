"""The report on many groups, as a page and as a notebook's output."""

import numpy as np

from ..markup import Html, join, table, tag
from ..scaffold import aside, closing, cut_notice, document, notebook_cell, opening, section
from ..svg import CHARACTER_WIDTH, meter, swatch
from ..text import count, shorten, width
from ..wording import verdict
from .charts import SHADES, HeatMap
from .findings import GroupFindings
from .wording import HEADINGS, cells, named, reference_text, subject, summary

_PAGE_GROUPS = 500  # A page lists this many groups.
_OTHER_GROUPS = 20  # Of those that do not differ, it lists this many.
_CELL_GROUPS = 10  # A notebook's output should fit on one screen.
_NAME_WIDTH = 24  # The heat map shortens names to this many characters.
_SIDE = 440  # Its cells together are at most this wide.
_LARGEST_CELL = 60  # A cell of this width holds its number.


def report_html(findings: GroupFindings) -> str:
    differing, tested = len(findings.differing), len(findings.tested)
    numbers = {"groups that differ": (f"{differing:,}", f"of {tested:,} that were tested")}
    parts = [opening(findings, subject(findings), summary(findings), numbers)]
    if len(findings.mapped) > 1:
        parts.append(section("Which groups are alike", _heat_map(HeatMap.of(findings))))
    if tested:
        lead = (
            f"Each group was tested against {reference_text(findings)}. The distance is the unbiased MMD², "
            "which is near 0, and often negative, where nothing differs. The adjusted p-value allows for "
            "testing many groups. A small p-value may be only an upper bound, so the list goes by distance."
        )
        typical = aside(
            f"Those are {named(list(findings.reference))}. Each of them was tested against others of them."
        )
        listing = _ranking(findings, min(_PAGE_GROUPS, differing + _OTHER_GROUPS))
        parts.append(
            section(
                "The groups, ranked", tag("p", lead), typical if findings.control is None else "", listing
            )
        )
    if untested := findings.untested:
        rows = ([shorten(group.name), f"{group.rows:,}", group.untested] for group in untested[:_PAGE_GROUPS])
        notice = cut_notice(_PAGE_GROUPS, len(untested), "groups", "groups")
        title = f"{count(len(untested), 'group')} not tested"
        parts.append(section(title, table(("group", "rows", "why"), rows), notice))
    if len(findings.null_distribution):
        parts += [
            closing(findings),
            aside("The chart and the resamples are those of the most significant test."),
        ]
    return document(f"{verdict(findings)}: {subject(findings)}", parts)


def notebook_html(findings: GroupFindings) -> str:
    untested = [group.name for group in findings.untested]
    content = [_ranking(findings, _CELL_GROUPS)] * bool(findings.differing)
    content += [aside(f"Not tested: {named(untested)}.")] * bool(untested)
    return notebook_cell(findings, subject(findings), summary(findings), content)


def _ranking(findings: GroupFindings, most: int) -> Html:
    largest, rows = max(group.mmd2 or 0 for group in findings.tested), []
    for group in findings.tested[:most]:
        size, distance, *pvalues = cells(group, findings.alpha)
        bar = tag("span", meter((group.mmd2 or 0) / largest if largest > 0 else 0), distance, class_="whole")
        rows.append([shorten(group.name), size, bar, *pvalues, tag("b", "yes") if group.differs else "no"])
    return join(
        table((*HEADINGS, "differs"), rows), cut_notice(most, len(findings.tested), "groups", "groups")
    )


def _heat_map(heat: HeatMap) -> Html:
    labels = [shorten(name, _NAME_WIDTH) for name in heat.names]
    margin, side = CHARACTER_WIDTH * max(map(width, labels)) + 10, min(_LARGEST_CELL, _SIDE // len(labels))
    parts = []
    for at, label in enumerate(labels):
        middle = margin + (at + 0.5) * side + 3.5
        parts.append(tag("text", label, x=margin - 5, y=middle, text_anchor="end"))
        parts.append(tag("text", label, transform=f"translate({middle:.1f} {margin - 5:.1f})rotate(-90)"))
    for (row, column), shade in np.ndenumerate(heat.shades):
        x, y, value = margin + column * side, margin + row * side, f"{heat.values[row, column]:.2g}"
        tip = tag("title", f"{labels[row]} v {labels[column]}: {value}")
        parts.append(tag("rect", tip, x=x, y=y, width=side - 1, height=side - 1, fill=SHADES[shade]))
        if side == _LARGEST_CELL and row != column:
            ink = "#fff" if 2 * shade > len(SHADES) else "#1c2430"
            parts.append(
                tag("text", value, x=x + side / 2, y=y + side / 2 + 3.5, text_anchor="middle", fill=ink)
            )
    size = margin + side * len(labels)
    box = {"viewBox": f"0 0 {size:.0f} {size:.0f}", "width": f"{1.2 * size:.0f}", "class_": "heat"}
    drawing = tag("svg", parts, role="img", aria_label=heat.summary, **box)
    bounds = heat.largest * (np.arange(1, len(SHADES) + 1) / len(SHADES)) ** 2
    key = (tag("li", swatch(colour), f"to {bound:.2g}") for colour, bound in zip(SHADES, bounds, strict=True))
    return tag("figure", drawing, tag("ul", key, class_="legend"), tag("figcaption", heat.caption))
