"""`CompareResult.plot`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from .chart import Panel
from .charts.columns import column_charts
from .charts.images import image_grids, pixel_map
from .charts.null import null_chart
from .charts.pairs import pair_charts
from .charts.scales import scale_charts
from .charts.witness import witness_charts
from .wording import headline

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from .._compare.result import CompareResult


def _columns(result: CompareResult, most: int = 6) -> Sequence[Panel]:
    return column_charts(result, most) if result._images is None else [pixel_map(result)]


def _overview(result: CompareResult) -> Sequence[Panel]:
    panels: list[Panel] = [null_chart(result)]
    if result.reject:
        panels += [*scale_charts(result)[:1], witness_charts(result)[0], *_columns(result, 3)]
        panels += pair_charts(result, 1) if any(pair.differs for pair in result.pairs) else []
        panels += [] if result._images is None else image_grids(result)
    return panels


_KINDS: dict[str | None, Callable[[CompareResult], Sequence[Panel]]] = {
    None: _overview,
    "null": lambda result: [null_chart(result)],
    "scales": scale_charts,
    "columns": _columns,
    "pairs": pair_charts,
    "witness": witness_charts,
    "images": image_grids,
}


def plot(result: CompareResult, kind: str | None = None, ax: Axes | Sequence[Axes] | None = None) -> Figure:
    """Draw in a new pyplot figure, or in `ax`: as many of the kind's panels as there are axes."""
    if not isinstance(kind, str | None) or kind not in _KINDS:
        raise ValueError(f"kind must be one of {', '.join(map(repr, _KINDS))}, not {kind!r}")
    if kind == "images" and result._images is None:
        raise ValueError('kind="images" needs samples that are stacks of images; try kind="witness"')
    if kind == "pairs" and not result.pairs:
        raise ValueError('kind="pairs" needs two columns that vary, and not images; try kind="columns"')
    try:
        from matplotlib.axes import Axes
    except ImportError as error:
        raise ImportError(
            'Plots need matplotlib: run `pip install ".[plot]"` in a clone of flashmmd, or '
            "`pip install matplotlib`. to_html() works without it."
        ) from error
    from . import figure as drawing

    panels = _KINDS[kind](result)
    if not panels:
        raise ValueError("There is no evidence to draw, as all the rows are the same.")
    if ax is None:
        figure, axes = drawing.new_axes(len(panels))
        if kind is None or not result.reject:
            drawing.write(
                figure.suptitle("", fontsize="x-large"), headline(result), wrap=48 if len(panels) == 1 else 72
            )
    else:
        axes = _given(ax)
        if isinstance(ax, Axes) and kind == "images":
            axes = drawing.side_by_side(ax, len(panels))
        figure = axes[0].figure.figure
    for target, panel in zip(axes, panels, strict=False):
        drawing.draw(target, panel)
    return figure


def _given(ax: object) -> list[Axes]:
    from matplotlib.axes import Axes

    axes = list(np.ravel(np.asarray(ax, dtype=object)))
    if not axes or not all(isinstance(item, Axes) for item in axes):
        raise TypeError(f"ax must be a matplotlib Axes or a sequence of them, not {type(ax).__name__}")
    return axes
