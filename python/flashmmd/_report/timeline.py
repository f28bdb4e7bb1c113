"""A monitor's report: the scores over time, a map of the columns by time, and the alarms.

Its drawings place things across in percent, so that they fill any width while their text keeps its size.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .._base.config import __version__
from .axes import fractions, score_axis
from .markup import Content, Html, join, table, tag
from .palette import ACCENT, NEUTRAL, SAMPLES
from .scaffold import aside, cut_notice, document, section
from .svg import swatch
from .text import SENTENCE_WIDTH, count, shorten

_MOST_WINDOWS = 400  # More would be under three pixels wide each.
_MOST_COLUMNS = 24  # This many strips fit on one screen.
_MOST_ALARMS = 50  # Older ones are in the log.
_MOST_NOTES = 30  # The other report lists as many.
_HEIGHT = 230  # This is the timeline's, without its labels.
_TOP = 16  # This leaves room for the highest label.
_STRIP = 32  # This is a column's height in the map, with its name.
_MARGIN = 4  # This percentage of the width is kept for the labels of the scores.
_KINDS = {
    "history": (NEUTRAL, "history"),
    "no difference found": (SAMPLES[0], "as usual"),
    "cannot tell": (SAMPLES[1], "too short to tell"),
    "differ": (ACCENT, "alarm"),
}
# A cell takes the first colour whose share of the threshold its score exceeds.
_SHADES = (
    (1, ACCENT, "above the threshold"),
    (0.75, "#cf9bb5", "over 3/4 of it"),
    (0.5, "#e6d3dd", "over half"),
)


@dataclass(frozen=True)
class Entry:
    name: str
    rows: int
    scores: tuple[float, ...]  # These are each column's, the relations', and that of all columns together.
    threshold: float
    kind: str  # This is "history", or a check's verdict.
    findings: tuple[str, ...] = ()
    is_accepted: bool = False

    @property
    def score(self) -> float:
        return max(self.scores)


@dataclass(frozen=True)
class Stream:
    columns: tuple[str, ...]
    entries: tuple[Entry, ...]  # They are in the order of time.
    windows: int  # The history has this many.
    alpha: float
    notes: tuple[str, ...]


def timeline_html(stream: Stream) -> str:
    checks = [entry for entry in stream.entries if entry.kind != "history"]
    alarms, shown = [entry for entry in checks if entry.kind == "differ"], stream.entries[-_MOST_WINDOWS:]
    title = f"{count(len(alarms), 'alarm')} in {count(len(checks), 'check')}" if checks else "No checks yet"
    guide = "A score says how far a window lies from the past windows most like it, on a fixed scale."
    guide += " The checks start at the upright line." * (shown[0].kind == "history" and bool(checks))
    scores = section(
        "Scores over time",
        tag("p", guide),
        _figure(_scores(shown), [*_legend(shown), (_dashes(), "threshold")]),
        cut_notice(len(shown), len(stream.entries), "windows, the latest"),
    )
    notes = tag("ul", (tag("li", shorten(text, 1000)) for text in stream.notes[:_MOST_NOTES]))
    closing = section("What was done to the history", notes) if stream.notes else ""
    body = scores, _map(stream.columns, shown), _alarms(alarms), closing, aside(f"flashmmd {__version__}")
    return document(f"Monitor: {title.lower()}", _header(title, stream, checks), body)


def _header(title: str, stream: Stream, checks: Sequence[Entry]) -> Html:
    lead = [
        f"The history has {count(stream.windows, 'window')}, and {count(len(stream.columns), 'column')} "
        f"{'is' if len(stream.columns) == 1 else 'are'} watched. Up to about {100 * stream.alpha:g}% of "
        "ordinary windows raise an alarm by chance."
    ]
    if checks:
        states = {"differ": "is unusual", "cannot tell": "is too short to tell"}
        latest = checks[-1]
        lead.insert(
            0, f"The latest window, {shorten(latest.name)}, {states.get(latest.kind, 'is as usual')}."
        )
    is_alarm = bool(checks) and checks[-1].kind == "differ"
    return tag(
        "header", tag("h1", title), (tag("p", t, class_="lead") for t in lead), class_="differ" * is_alarm
    )


def _figure(drawing: Html, key: Sequence[tuple[Html, str]]) -> Html:
    return tag("figure", drawing, tag("ul", (tag("li", entry) for entry in key), class_="legend"))


def _legend(entries: Sequence[Entry]) -> list[tuple[Html, str]]:
    kinds = {entry.kind for entry in entries}
    return [(swatch(colour), label) for kind, (colour, label) in _KINDS.items() if kind in kinds]


def _dashes() -> Html:
    line = tag("line", x1=0, x2=24, y1=5, y2=5, stroke=ACCENT, stroke_dasharray="4 3")
    return tag("svg", line, width=24, height=10, class_="swatch", aria_hidden="true")


def _across(place: float, places: int) -> str:
    return f"{_MARGIN + (100 - _MARGIN) * place / places:.3f}%"


def _drawing(entries: Sequence[Entry], height: int, summary: str, *content: Content) -> Html:
    """Return a drawing with a line before the first check, and the first and last names below it."""
    parts = [
        tag("text", shorten(entries[0].name, 20), x=f"{_MARGIN}%", y=height + 16),
        tag("text", shorten(entries[-1].name, 20), x="100%", y=height + 16, text_anchor="end"),
    ]
    if first := next((at for at, entry in enumerate(entries) if entry.kind != "history"), 0):
        x = _across(first, len(entries))
        parts.append(tag("line", x1=x, x2=x, y1=0, y2=height, class_="axis"))
    return tag("svg", content, parts, height=height + 22, role="img", aria_label=summary, class_="chart wide")


def _scores(entries: Sequence[Entry]) -> Html:
    scores, thresholds = np.minimum([(entry.score, entry.threshold) for entry in entries], 1e9).T
    # The second peak makes the axis logarithmic once the threshold would be squeezed against its foot.
    axis, places = score_axis([max(scores.max(), 1.2 * thresholds.max()), 1], "score"), len(entries)

    def heights(values: Sequence[float]) -> list[float]:
        return list((_HEIGHT - (_HEIGHT - _TOP) * fractions(axis, np.array(values))).tolist())

    def marks() -> Iterator[Html]:
        for y, (_, label) in zip(heights([value for value, _ in axis.ticks]), axis.ticks, strict=True):
            yield join(
                tag("line", x1=0, x2="100%", y1=y, y2=y, class_="grid"), tag("text", label, x=0, y=y - 3)
            )
        starts = [0, *(1 + np.flatnonzero(np.diff(thresholds))).tolist()]
        for start, stop, y in zip(starts, [*starts[1:], places], heights(thresholds[starts]), strict=True):
            left, right = _across(start, places), _across(stop, places)
            yield tag(
                "line",
                x1=left,
                x2=right,
                y1=y,
                y2=y,
                stroke=ACCENT,
                stroke_dasharray="4 3",
                class_="threshold",
            )
        for at, (entry, y) in enumerate(zip(entries, heights(scores), strict=True)):
            colour, label = _KINDS[entry.kind]
            hint = tag("title", f"{shorten(entry.name)}: score {entry.score:,.1f}, {label}")
            size = 4 if entry.kind == "differ" else 2.5
            yield tag("circle", hint, cx=_across(at + 0.5, places), cy=y, r=size, fill=colour)

    alarms = sum(entry.kind == "differ" for entry in entries)
    summary = f"Timeline of the scores of {count(places, 'window')}, with {count(alarms, 'alarm')}."
    return _drawing(entries, _HEIGHT, summary, marks())


def _map(columns: Sequence[str], entries: Sequence[Entry]) -> Html:
    scores, places = np.array([entry.scores for entry in entries]), len(entries)
    thresholds = np.array([entry.threshold for entry in entries])
    checked = scores[[entry.kind != "history" for entry in entries]]
    order = np.argsort(-checked[:, :-2].max(axis=0, initial=0), kind="stable")[:_MOST_COLUMNS].tolist()
    strips = [(at, shorten(columns[at], 38)) for at in order]
    strips += [(-2, "(relations between columns)"), (-1, "(all columns together)")] * (len(columns) > 1)

    def strip(line: int, column: int, name: str) -> Html:
        box = {"y": _STRIP * line + 15, "height": _STRIP - 18}
        cells = [tag("rect", x=f"{_MARGIN}%", width=f"{100 - _MARGIN}%", fill="#f0f2f5", **box)]
        for at, score in enumerate(scores[:, column]):
            if colour := next((c for share, c, _ in _SHADES if score > share * thresholds[at]), None):
                hint = tag("title", f"{name}, {shorten(entries[at].name)}: score {score:,.1f}")
                width = f"{(100 - _MARGIN) / places:.3f}%"
                cells.append(tag("rect", hint, x=_across(at, places), width=width, fill=colour, **box))
        return tag("g", tag("text", name, x=f"{_MARGIN}%", y=_STRIP * line + 11), cells)

    summary = f"Map of the scores of {count(len(order), 'column')} over {count(places, 'window')}."
    content = (strip(line, *each) for line, each in enumerate(strips))
    figure = _figure(
        _drawing(entries, _STRIP * len(strips), summary, content),
        [(swatch(colour), label) for _, colour, label in _SHADES],
    )
    guide = "Each strip shows one column's own score over the same windows. The most unusual come first."
    return section(
        "Columns over time", tag("p", guide), figure, cut_notice(len(order), len(columns), "columns")
    )


def _alarms(alarms: Sequence[Entry]) -> Html:
    if not alarms:
        return Html()
    rows = (
        [
            shorten(entry.name) + " (accepted since)" * entry.is_accepted,
            tag("span", f"{entry.score:,.1f}", class_="whole"),
            f"{entry.rows:,}",
            tag("div", (tag("div", shorten(line, SENTENCE_WIDTH)) for line in entry.findings)),
        ]
        for entry in alarms[::-1][:_MOST_ALARMS]
    )
    listing = table(["Window", "Score", "Rows", "What is unusual"], rows)
    return section("Alarms, the latest first", listing, cut_notice(_MOST_ALARMS, len(alarms), "alarms"))
