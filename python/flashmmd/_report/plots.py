"""Chooses the panels for each kind of plot of a comparison."""

from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.figure import Figure

from .._base.checks import one_of
from .chart import Panel
from .charts.columns import column_charts
from .charts.images import image_grids, pixel_map
from .charts.null import null_chart
from .charts.rows import pair_charts, witness_charts
from .charts.scales import scale_charts
from .figure import fill_axes, new_figure
from .findings import Findings
from .wording import headline


def _columns(findings: Findings, most: int = 6) -> Sequence[Panel]:
    return column_charts(findings, most) if findings.images is None else [pixel_map(findings)]


def _overview(findings: Findings) -> Sequence[Panel]:
    panels: list[Panel] = [null_chart(findings)]
    if findings.reject:
        panels += [*scale_charts(findings)[:1], witness_charts(findings)[0], *_columns(findings, 3)]
        panels += pair_charts(findings, 1) if findings.differing_pairs else []
        panels += [] if findings.images is None else image_grids(findings)
    return panels


_KINDS: dict[str, Callable[[Findings], Sequence[Panel]]] = {
    "null": lambda findings: [null_chart(findings)],
    "scales": scale_charts,
    "columns": _columns,
    "pairs": pair_charts,
    "witness": witness_charts,
    "images": image_grids,
}


def plot(findings: Findings, kind: str | None = None, ax: Any = None) -> Figure:
    """Draw in a new pyplot figure, or fill the axes `ax` with the leading panels. Return the figure."""
    make_panels = _overview if kind is None else _KINDS[one_of(kind, "kind", _KINDS)]
    if kind == "images" and findings.images is None:
        raise ValueError('kind="images" needs samples that are stacks of images. Try kind="witness".')
    if kind == "pairs" and not findings.table.can_draw:
        raise ValueError('kind="pairs" cannot show rows with negative weights. Try kind="columns".')
    if kind == "pairs" and not findings.pairs:
        raise ValueError('kind="pairs" needs two columns that vary, and not images. Try kind="columns".')
    if not (panels := make_panels(findings)):
        raise ValueError("There is no evidence to draw, as all the rows are the same.")
    if ax is not None:
        return fill_axes(ax, panels, may_share=kind == "images")
    return new_figure(panels, headline(findings) if kind is None or not findings.reject else "")
