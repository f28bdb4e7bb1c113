"""The parts that any report is built from, as a page of its own or as a notebook's output."""

import base64
import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources

from .._base.atomic import write_atomically
from .._base.config import __version__
from .chart import Panel
from .charts.null import null_chart
from .findings import Outcome
from .markup import Content, Html, join, tag
from .svg import figure_html
from .text import count, probability, shorten
from .wording import verdict

_PAGE_MESSAGES = 30  # A page lists this many warnings, and as many notes.
_CELL_MESSAGES = 10  # A notebook's output should fit on one screen.
# In a notebook, the text and background keep the theme's colours, and everything else is translucent.
_CELL_RULES = {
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


def document(title: str, *content: Content) -> str:
    """Return a page that needs no other file, and whose policy forbids scripts and requests."""
    style = resources.files(__package__).joinpath("page.css").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'sha256-{digest}'; base-uri 'none'"
    head = [
        tag("meta", charset="utf-8"),
        tag(
            "meta", name="generator", content=f"flashmmd {__version__}"
        ),  # The command knows a report by this.
        tag("meta", http_equiv="Content-Security-Policy", content=f"{policy}; form-action 'none'"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Html(style)),
    ]
    page = tag("html", tag("head", head), tag("body", tag("main", content)), lang="en")
    return f"<!DOCTYPE html>\n{page}\n"


def deliver(page: str, path: str | os.PathLike[str] | None) -> str | None:
    """Do what every `to_html` does: write the page atomically to `path`, or without one return it."""
    if path is None:
        return page
    write_atomically(path, page.encode())
    return None


def section(title: str, *content: Content, class_: str = "") -> Html:
    return tag("section", tag("h2", title), content, class_=class_)


def aside(*content: Content) -> Html:
    return tag("p", content, class_="aside")


def figures(panels: Iterable[Panel], layout: str = "pair") -> Html:
    """Return a grid of the panels, two abreast or, with the layout "triple", three."""
    return tag("div", map(figure_html, panels), class_=f"figures {layout}")


def cut_notice(shown: int, total: int, things: str, attribute: str = "") -> Html:
    """Return a line that says that a list was cut short, or nothing if it was not."""
    where = (" All are in ", tag("code", f"result.{attribute}"), ".") if attribute else ()
    return aside(f"Showing {shown:,} of {total:,} {things}.", where) if shown < total else Html()


def _terms(terms: Mapping[str, Content], class_: str) -> Html:
    return tag("dl", (tag("div", tag("dt", term), tag("dd", terms[term])) for term in terms), class_=class_)


def _messages(messages: Sequence[str], attribute: str, most: int) -> Html:
    items = (tag("li", shorten(message, 1000)) for message in messages[:most])
    return join(tag("ul", items), cut_notice(most, len(messages), attribute, attribute))


def opening(outcome: Outcome, subject: Content, lead: list[str], numbers: dict[str, tuple[str, str]]) -> Html:
    """Return the verdict, the warnings and the notes. `numbers` maps a title to a value and its gloss."""
    threshold = f"{'at or below' if outcome.reject else 'above'} the threshold of {outcome.alpha:g}"
    numbers = {"p-value": (probability(outcome.pvalue, outcome.alpha), threshold)} | numbers
    header = [tag("h1", verdict(outcome)), tag("p", subject), *(tag("p", t, class_="lead") for t in lead)]
    sections = []
    if warnings := outcome.warnings:
        caution = f"Read the warning{'s' * (len(warnings) > 1)} below before relying on this."
        header.append(tag("p", caution, class_="caution"))
        listing = _messages(warnings, "warnings", _PAGE_MESSAGES)
        sections.append(section(count(len(warnings), "warning"), listing, class_="warnings"))
    if outcome.notes:
        listing = _messages(outcome.notes, "notes", _PAGE_MESSAGES)
        sections.append(section("What was done to the data", listing))
    header.append(_terms({k: (tag("b", value), gloss) for k, (value, gloss) in numbers.items()}, "headline"))
    return join(tag("header", header, class_="differ" * outcome.reject), sections)


def closing(outcome: Outcome) -> Html:
    """Return how chance was ruled out, and what it takes to repeat the test."""
    units = "rows" if outcome.permuted == "copies" else outcome.permuted
    method = (
        f"The test sums up the differences in one number. It then shuffles {units} between the samples many "
        "times, to see how large that number gets by chance alone."
    )
    resamples = f"{len(outcome.null_distribution) + outcome.extra_resamples:,}"
    facts = {
        "Software": f"flashmmd {__version__}",
        "Test": outcome.method,
        "Resamples": f"all {resamples} possible" if outcome.enumerated else resamples,
        "Seed": str(outcome.seed),
    }
    chart = figures([null_chart(outcome)])
    return section("How the test works", tag("p", method), chart, _terms(facts, "facts"))


def notebook_cell(outcome: Outcome, subject: Content, lead: list[str], *content: Content) -> str:
    """Return a fragment of HTML whose styles reach nothing outside it."""
    style = "".join(f"div.flashmmd-result {selector}{{{rule}}}" for selector, rule in _CELL_RULES.items())
    numbers = f" (p = {probability(outcome.pvalue, outcome.alpha)}, alpha = {outcome.alpha:g})"
    parts = [tag("style", Html(style)), tag("p", tag("b", verdict(outcome)), numbers, class_="verdict")]
    parts += [tag("p", text) for text in (subject, *lead)]
    if outcome.warnings:
        listing = _messages(outcome.warnings, "warnings", _CELL_MESSAGES)
        parts.append(tag("div", tag("b", "Before you rely on this"), listing, class_="warnings"))
    parts.append(join(content))
    if outcome.notes:
        listing = _messages(outcome.notes, "notes", _CELL_MESSAGES)
        parts.append(tag("details", tag("summary", "What was done to the data"), listing))
    parts.append(aside(f"Seed {outcome.seed}. For more, call .plot() or .to_html(path)."))
    # The last two classes keep MathJax from typesetting what lies between two dollar signs.
    return str(tag("div", parts, class_="flashmmd-result tex2jax_ignore mathjax_ignore"))
