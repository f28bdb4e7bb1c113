"""The report and the notebook view of a comparison. Every list in them has a bounded length."""

from collections.abc import Iterator

from .._tables.matching import listed
from .._units.weights import effective_sizes
from . import scaffold, wording
from .charts.columns import column_charts
from .charts.images import image_grids, pixel_map
from .charts.rows import pair_charts, witness_charts
from .charts.values import cell_text
from .findings import Findings
from .markup import Content, Html, join, table, tag
from .palette import SAMPLES
from .scaffold import aside, cut_notice, figures, section
from .svg import meter, swatch
from .text import SENTENCE_WIDTH, count, percent, probability, shorten

_MOST_CHARTS = 9  # These fill three lines of three.
_MOST_ENCODINGS = 60  # Columns that were read alike share a line, so few tables reach this.
_TYPICAL_ROWS = 6  # This many of each sample show a pattern.
_TYPICAL_COLUMNS = 8  # This many fit the page's width.


def report_html(findings: Findings) -> str:
    numbers = {}
    if findings.reject:
        tally = f"{len(findings.differing):,}", f"of {len(findings.columns):,} compared"
        numbers[f"{findings.noun.capitalize()}s that differ"] = tally
    if findings.separation and wording.separation_text(findings):
        numbers["Separation"] = percent(findings.separation.auc), "where guessing gets 50%"
    opening = scaffold.opening(findings, _samples(findings), wording.summary(findings), numbers)
    # Without a difference, the leading columns and rows are whichever chance favoured.
    parts = (_columns, _pairs, _size, _typical, _encodings) if findings.reject else (_size, _encodings)
    body = (part(findings) for part in parts)
    return scaffold.document(wording.headline(findings), opening, body, scaffold.closing(findings))


def notebook_html(findings: Findings) -> str:
    has_table = findings.reject and findings.differing and findings.images is None
    columns = _column_table(findings, most=8) if has_table else ""
    content = columns, tag("p", wording.separation_text(findings))
    return scaffold.notebook_cell(findings, _samples(findings), wording.summary(findings), content)


def _samples(findings: Findings) -> Html:
    unit = "rows" if findings.images is None else "images"
    sizes = [f"{size:,} {unit}" for size in findings.table.sizes]
    if findings.table.weights is not None:
        effective = effective_sizes(findings.table.weights, findings.table.sizes)
        sizes = [
            f"{size}, worth {worth:,.0f} given the weights"
            for size, worth in zip(sizes, effective, strict=True)
        ]
    return join(
        tag("span", swatch(colour), tag("b", name), f" ({size}) ", class_="sample")
        for colour, name, size in zip(SAMPLES, findings.names, sizes, strict=True)
    )


def _pvalue(pvalue: float, alpha: float) -> Html:
    return tag("span", probability(pvalue, alpha), class_="whole")


def _column_table(findings: Findings, most: int) -> Html:
    def cells(at: int) -> list[Content]:
        column = findings.columns[at]
        gap = tag("span", meter(column.distance), percent(column.distance), class_="whole")
        aspect = wording.ASPECTS.get(column.aspect, column.aspect)
        words = shorten(column.description, SENTENCE_WIDTH)
        return [findings.label(at), gap, aspect, words, _pvalue(column.adjusted_pvalue, findings.alpha)]

    headings = [findings.noun.capitalize(), "Gap", "Differs most in", "Values", "Adjusted p"]
    notice = cut_notice(most, len(findings.differing), f"{findings.noun}s that differ", "columns")
    return join(table(headings, map(cells, findings.differing[:most])), notice)


def _columns(findings: Findings) -> Html:
    if not findings.differing:
        return Html()
    guide = (
        "The gap runs from 0% for alike to 100% for no overlap: it is the largest difference in the share of "
        f"rows below some value, or in some set of categories. A p-value at or below {findings.alpha:g} is "
        "hard to put down to chance. These are adjusted, by Holm's method, for testing "
        f"{count(len(findings.columns), findings.noun)} at once."
    )
    if findings.images is not None:
        content = [figures([pixel_map(findings)]), _column_table(findings, most=5)]
    else:
        notice = cut_notice(_MOST_CHARTS, len(findings.differing), "such columns as charts")
        charts = figures(column_charts(findings, _MOST_CHARTS), "triple")
        content = [_column_table(findings, most=40), charts, notice]
    return section(f"Which {findings.noun}s differ", tag("p", guide), content)


def _pairs(findings: Findings) -> Html:
    if not findings.differing_pairs:
        return Html()
    rows = (
        [
            " and ".join(map(shorten, pair.names)),
            shorten(pair.description, SENTENCE_WIDTH),
            _pvalue(pair.adjusted_pvalue, findings.alpha),
        ]
        for pair in findings.differing_pairs
    )
    guide = (
        "These changes go beyond those of single columns. A correlation is 1 if two things rise together, -1 "
        "if one falls as the other rises, and 0 for neither. The p-values are approximate."
    )
    content = table(["Columns", "Relation", "Adjusted p"], rows), figures(pair_charts(findings))
    return section("Which columns go together differently", tag("p", guide), content)


def _size(findings: Findings) -> Html:
    parts, effect = [], findings.effect_size
    if separation := wording.separation_text(findings):
        caveat = "A better model may do better, so a low value does not prove the samples alike."
        parts += [tag("p", separation), aside(caveat)]
    # The effect size's one kernel misses many differences, and would then seem to contradict the verdict.
    if (
        effect
        and findings.verdict != "cannot tell"
        and (min(effect.low, effect.estimate) > 0) == findings.reject
    ):
        interval = f"{effect.confidence:.0%} interval of {effect.low:.3g} to {effect.high:.3g}"
        parts.append(aside(f"For specialists: MMD² is {effect.estimate:.3g}, with an asymptotic {interval}."))
    return section("How far apart the samples are", parts) if parts else Html()


def _typical(findings: Findings) -> Html:
    guide = " like these are common in one sample and rarer in the other. Each sample's are numbered from 0."
    if findings.images is not None:
        panels = figures([*image_grids(findings), *witness_charts(findings)], "triple")
        return section("The most typical images", tag("p", "Images", guide), panels)
    notices = (
        cut_notice(_TYPICAL_ROWS, max(map(len, findings.typical_rows)), "such rows", "typical_rows"),
        cut_notice(_TYPICAL_COLUMNS, len(findings.columns), "columns, the most different first"),
    )
    content = _typical_tables(findings), notices, figures(witness_charts(findings))
    return section("The most typical rows", tag("p", "Rows", guide), content)


def _typical_tables(findings: Findings) -> Iterator[Html]:
    columns = [findings.table.columns[at] for at in findings.ranked[:_TYPICAL_COLUMNS]]
    for side, rows in enumerate(findings.typical_rows):
        start, title = side * findings.table.sizes[0], f"Most typical of {findings.names[side]}"
        cells = [
            [str(row), *(shorten(cell_text(column, column.values[start + row]), 40) for column in columns)]
            for row in rows[:_TYPICAL_ROWS]
        ]
        if cells:
            listing = table(["Row", *(shorten(column.name, 40) for column in columns)], cells, "cells")
            yield tag("h3", swatch(SAMPLES[side]), title)
            yield tag("div", listing, class_="scrolling", tabindex=0, role="region", aria_label=title)


def _encodings(findings: Findings) -> Html:
    alike: dict[tuple[str, str], list[str]] = {}
    for column in findings.columns:
        alike.setdefault((column.kind, column.encoding), []).append(column.name)
    rows = []
    for (kind, encoding), names in list(alike.items())[:_MOST_ENCODINGS]:
        label = listed(names, 30 if len(names) <= 30 else 5, shorten)
        rows.append([label if findings.images is None else count(len(names), findings.noun), kind, encoding])
    listing = table([f"{findings.noun.capitalize()}s", "Read as", "Encoding"], rows, "stacking plain")
    notice = cut_notice(_MOST_ENCODINGS, len(alike), "encodings", "columns")
    return section("How the data were read", listing, notice)
