"""Shows the evidence by view and length scale."""

import itertools
from collections.abc import Sequence

import numpy as np

from ..axes import log_axis, name_axis, score_axis
from ..chart import Boxes, Chart, Dots, Line, Mark
from ..findings import Findings, ViewFinding
from ..palette import VIEWS

_DASHES = ((), (3, 1.5), (1, 1), (4, 1, 1, 1))  # These tell families of kernels apart.
_MOST_BARS = 14  # More labels would overlap.
_READING = "Chance alone gives a score of 2 about once in 100 tries, and 3 once in 1,000."


def scale_charts(findings: Findings) -> list[Chart]:
    coloured = list(zip(findings.views, itertools.cycle(VIEWS)))
    return [chart for chart in (_curves(coloured), _bars(coloured)) if chart]


def _curves(views: Sequence[tuple[ViewFinding, str]]) -> Chart | None:
    scaled = [item for view, _ in views for item in view.evidence if item.length_scale]
    if not scaled:
        return None
    families = list(dict.fromkeys(item.name for item in scaled))
    marks: list[Mark] = []
    for view, colour in views:
        for family, dashes in zip(families, itertools.cycle(_DASHES)):
            points = [(e.length_scale, e.score) for e in view.evidence if e.name == family and e.length_scale]
            if points:
                x, y = np.array(sorted(points)).T
                y = np.maximum(y, 0)
                marks += [Line(x, y, colour, f"{view.name}, {family}", dashes), Dots(x, y, colour, size=3)]
    scales = [item.length_scale or 0 for item in scaled]
    caption = f"Fine detail is to the left, broad differences to the right. {_READING}"
    x_axis = log_axis(min(scales), max(scales), "length scale, in the view's units")
    y_axis = score_axis([mark.y.max() for mark in marks if isinstance(mark, Line)], "evidence score")
    return Chart("Evidence by length scale", caption, "", x_axis, y_axis, tuple(marks))


def _bars(views: Sequence[tuple[ViewFinding, str]]) -> Chart | None:
    measures = [(e, view) for view, _ in views for e in view.evidence if not e.length_scale]
    if not measures:
        return None
    shown = sorted(measures, key=lambda pair: -pair[0].score)[:_MOST_BARS]
    marks = []
    for view, colour in views:
        if bars := [(at, max(item.score, 0)) for at, (item, owner) in enumerate(shown) if owner is view]:
            at, scores = np.array(bars).T
            marks.append(Boxes(0 * scores, scores, at - 0.3, at + 0.3, colour, view.name))
    cut = f"The highest {len(shown)} of {len(measures):,} measures. " if len(shown) < len(measures) else ""
    axes = score_axis([e.score for e, _ in shown], "evidence score"), name_axis([e.name for e, _ in shown])
    return Chart("Evidence without a length scale", cut + _READING, "", *axes, tuple(marks), grid="x")
