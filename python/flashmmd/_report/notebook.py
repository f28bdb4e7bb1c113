"""The result as a notebook shows it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import tables, wording
from .markup import Html, tag
from .text import probability

if TYPE_CHECKING:
    from .._compare.result import CompareResult

MOST_FINDINGS = 8
MOST_MESSAGES = 10
# Text and background are the theme's; everything else is translucent.
_RULES = {
    "": "max-width:60em;line-height:1.45;overflow-wrap:anywhere",
    "p": "margin:.4em 0",
    "ul": "margin:.3em 0;padding-left:1.3em",
    ".verdict": "font-size:1.2em",
    ".sample": "margin-right:1.2em",
    ".swatch": "display:inline;margin-right:.4em",
    ".whole": "white-space:nowrap",
    ".aside": "opacity:.75;font-size:.9em",
    ".warnings": "margin:.5em 0;padding:.4em .8em;border-left:4px solid #d55e00;background:#d55e0020",
    "table": "margin:.5em 0;border-collapse:collapse;table-layout:auto;color:inherit;font-size:.95em",
    "table tbody tr": "background:none",
    "table tr>*": "padding:.25em 1em .25em 0;min-width:6em;text-align:left;border-bottom:1px solid #8884",
    "summary": "cursor:pointer",
}
_STYLE = "".join(f"div.flashmmd-result {selector}{{{rule}}}" for selector, rule in _RULES.items())


def notebook_html(result: CompareResult) -> str:
    pvalue = probability(result.pvalue, result.alpha)
    parts = [
        tag("style", Html(_STYLE)),
        tag(
            "p",
            tag("b", wording.verdict(result)),
            f" (p = {pvalue}, alpha = {result.alpha:g})",
            class_="verdict",
        ),
        tag("p", tables.sample_labels(result)),
        *(tag("p", text) for text in wording.summary(result)),
    ]
    if result.warnings:
        messages = tables.message_list(result.warnings, "warnings", MOST_MESSAGES)
        parts.append(tag("div", tag("b", "Before you rely on this"), messages, class_="warnings"))
    differing = wording.differing_columns(result)
    if result.reject and differing and result._images is None:
        parts.append(tables.findings_table(result, differing, MOST_FINDINGS))
    parts += [
        tag("p", text) for text in (wording.separation_text(result), wording.effect_text(result)) if text
    ]
    if result.reject:
        parts.append(tag("details", tag("summary", "Evidence by view"), tables.views_table(result)))
    if result.notes:
        notes = tables.message_list(result.notes, "notes", MOST_MESSAGES)
        parts.append(tag("details", tag("summary", "How the data were read"), notes, open=""))
    more = (
        f"Seed {result.seed}. For more: ",
        tag("code", ".plot()"),
        " and ",
        tag("code", ".to_html(path)"),
        ".",
    )
    parts.append(tag("p", more, class_="aside"))
    # The last two classes keep MathJax from typesetting what lies between two dollar signs.
    return str(tag("div", parts, class_="flashmmd-result tex2jax_ignore mathjax_ignore"))
