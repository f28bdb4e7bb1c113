"""The report: one page that needs nothing else."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterable
from importlib import resources
from typing import TYPE_CHECKING

from .._base.config import __version__
from . import tables, wording
from .chart import Panel
from .charts.columns import column_charts
from .charts.images import image_grids, pixel_map
from .charts.null import null_chart
from .charts.pairs import pair_charts
from .charts.scales import scale_charts
from .charts.witness import witness_charts
from .markup import Content, Html, join, table, tag
from .palette import SAMPLES
from .svg import figure_html, swatch
from .text import count, probability, shorten

if TYPE_CHECKING:
    from .._compare.result import CompareResult

MOST_FINDINGS = 40
MOST_PIXEL_FINDINGS = 5
MOST_CHARTS = 9
MOST_MESSAGES = 30
MOST_ENCODINGS = 60
MOST_TYPICAL_ROWS = 6
MOST_TYPICAL_COLUMNS = 8


def report_html(result: CompareResult) -> str:
    style = resources.files(__package__).joinpath("page.css").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; img-src data:; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", wording.headline(result)),
        tag("style", Html(style)),
    )
    # Without a difference, the leading columns, views and rows are whichever chance favoured.
    if result.reject:
        findings = [_columns(result), _pairs(result), _effect(result), _typical(result), _evidence(result)]
    else:
        findings = [_chance(result), _effect(result)]
    body = tag(
        "main", _verdict(result), _warnings(result), _notes(result), findings, _input(result), _run(result)
    )
    return f"<!DOCTYPE html>\n{tag('html', head, tag('body', body), lang='en')}\n"


def _section(title: str, *content: Content, class_: str = "") -> Html:
    return tag("section", tag("h2", title), content, class_=class_)


def _figures(panels: Iterable[Panel], class_: str = "") -> Html:
    return tag("div", map(figure_html, panels), class_=f"figures {class_}".strip())


def _terms(pairs: Iterable[tuple[str, Content]], class_: str) -> Html:
    return tag("dl", (tag("div", tag("dt", term), tag("dd", text)) for term, text in pairs), class_=class_)


def _verdict(result: CompareResult) -> Html:
    relation = "at or below" if result.reject else "above"
    pvalue = probability(result.pvalue, result.alpha)
    figures = [("p-value", pvalue, f"{relation} the threshold of {result.alpha:g}")]
    if result.reject:
        differing = sum(column.differs for column in result.columns)
        noun = wording.column_noun(result).capitalize()
        figures.append((f"{noun}s that differ", f"{differing:,}", f"of {len(result.columns):,} compared"))
    if (found := result.separation) is not None and wording.separation_text(result):
        figures.append(
            ("Separation", f"{found.auc:.2f}", f"95% interval {found.low:.2f} to {found.high:.2f}")
        )
    caution = f"Read the warning{'s' * (len(result.warnings) > 1)} below before relying on this."
    return tag(
        "header",
        tag("h1", wording.verdict(result)),
        tag("p", tables.sample_labels(result)),
        (tag("p", text, class_="lead") for text in wording.summary(result)),
        tag("p", caution, class_="caution") if result.warnings else "",
        _terms(((term, (tag("b", value), gloss)) for term, value, gloss in figures), "headline"),
        class_="differ" if result.reject else "",
    )


def _warnings(result: CompareResult) -> Html:
    if not result.warnings:
        return Html()
    messages = tables.message_list(result.warnings, "warnings", MOST_MESSAGES)
    return _section(count(len(result.warnings), "warning"), messages, class_="warnings")


def _notes(result: CompareResult) -> Html:
    if not result.notes:
        return Html()
    return _section("What was done to the data", tables.message_list(result.notes, "notes", MOST_MESSAGES))


def _columns(result: CompareResult) -> Html:
    differing, noun = wording.differing_columns(result), wording.column_noun(result)
    method = (
        f"Each {noun} was also tested on its own. The adjusted p-values allow for testing "
        f"{count(len(result.columns), noun)} at once ({result.column_adjustment} method), and one at or "
        f"below {result.alpha:g} counts as a difference."
    )
    title = f"Which {noun}s differ"
    if not differing:
        return _section(title, tag("p", method, " None reached that."))
    gap = (
        " The gap is the largest difference between the samples in the share of rows below some value, or in "
        "some set of categories: 0% is alike, and 100% is no overlap."
    )
    if result._images is not None:
        listing = tables.findings_table(result, differing, MOST_PIXEL_FINDINGS)
        return _section(title, tag("p", method, gap), _figures([pixel_map(result)], "pair"), listing)
    return _section(
        title,
        tag("p", method, gap),
        tables.findings_table(result, differing, MOST_FINDINGS),
        _figures(column_charts(result, MOST_CHARTS)),
        tables.cut_notice(MOST_CHARTS, len(differing), "such columns as charts"),
    )


def _pairs(result: CompareResult) -> Html:
    rows: list[list[Content]] = [
        [
            " and ".join(map(shorten, pair.names)),
            shorten(pair.description, tables.SENTENCE_WIDTH),
            tag("span", probability(pair.adjusted_pvalue, result.alpha), class_="whole"),
        ]
        for pair in result.pairs
        if pair.differs
    ]
    if not rows:
        return Html()
    method = (
        "Each column was ranked within its own sample, so these changes go beyond those of single columns. "
        "The p-values are approximate, and allow for testing all the pairs at once."
    )
    return _section(
        "Which columns go together differently",
        tag("p", method),
        table(["Columns", "Relation", "Adjusted p"], rows, "stacking"),
        _figures(pair_charts(result), "pair"),
    )


def _effect(result: CompareResult) -> Html:
    parts = []
    if separation := wording.separation_text(result):
        method = (
            "It is the area under the ROC curve of a small classifier, on rows that it was not trained on. A "
            "better classifier may do better, so a low value does not prove the samples alike."
        )
        parts += [tag("p", separation), tag("p", method, class_="aside")]
    if effect := wording.effect_text(result):
        kernel = f" It is what one kernel sees, {result.effect_size.kernel}, and can fall below 0 by chance."
        parts.append(tag("p", effect, kernel, class_="aside"))
    return _section("How far apart the samples are", parts) if parts else Html()


def _typical(result: CompareResult) -> Html:
    witness = tag("p", f"The kernel of the witness score: {result.witness_kernel}.", class_="aside")
    if result._images is not None:
        lead = "Images like these are common in one sample and rarer in the other, by a “witness” score."
        panels: list[Panel] = [*image_grids(result), *witness_charts(result)]
        return _section("The most typical images", tag("p", lead), _figures(panels), witness)
    listings = [
        join(
            tag("h3", swatch(colour), f"Most typical of {name}"),
            tag(
                "div",
                tables.typical_table(result, side, MOST_TYPICAL_ROWS, MOST_TYPICAL_COLUMNS),
                class_="scrolling",
                tabindex=0,
                role="region",
                aria_label=f"Rows most typical of {name}",
            ),
        )
        for side, (colour, name) in enumerate(zip(SAMPLES, wording.sample_names(result), strict=True))
        if len(result.typical_rows[side])
    ]
    return _section(
        "The most typical rows",
        tag(
            "p",
            "Rows like these are common in one sample and rarer in the other, by a “witness” score. They are "
            "numbered from 0 within their own sample.",
        ),
        listings,
        tables.cut_notice(MOST_TYPICAL_ROWS, max(map(len, result.typical_rows)), "such rows", "typical_rows"),
        tables.cut_notice(MOST_TYPICAL_COLUMNS, len(result.columns), "columns, the most different first"),
        _figures(witness_charts(result), "pair"),
        witness,
    )


def _shuffling(result: CompareResult) -> str:
    units = "rows" if result.permuted == "copies" else result.permuted
    return (
        f"The test looks at the data in {count(len(result.views), 'way')}, or “views”, and combines their "
        f"evidence in one statistic. It then shuffles {units} between the samples many times, to "
        "see how large that statistic gets by chance alone."
    )


def _evidence(result: CompareResult) -> Html:
    return _section(
        "Where the evidence comes from",
        tag("p", _shuffling(result)),
        tables.views_table(result),
        _figures([null_chart(result), *scale_charts(result)]),
    )


def _chance(result: CompareResult) -> Html:
    return _section("What the test saw", tag("p", _shuffling(result)), _figures([null_chart(result)], "pair"))


def _input(result: CompareResult) -> Html:
    return _section(
        "How the data were read",
        tables.encoding_table(result, MOST_ENCODINGS),
    )


def _run(result: CompareResult) -> Html:
    assert result.null_distribution is not None
    resamples = f"{len(result.null_distribution) + result.extra_resamples:,}"
    facts = {
        "Software": f"flashmmd {__version__}",
        "Test": result.method,
        "Statistic": f"{result.statistic:.6g}",
        "Resamples": f"all {resamples} possible" if result.enumerated else resamples,
        "Permuted": str(result.permuted),
        "Ran on": f"{result.device}, {result.engine} engine",
        "Seed": str(result.seed),
    }
    return _section("What ran", _terms(facts.items(), "facts"))
