"""Panels on matplotlib's axes."""

import math
import textwrap
from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.text import Text
from numpy.typing import ArrayLike

from .chart import Axis, Boxes, Chart, Dots, Line, Mark, Panel, Picture, Steps
from .fonts import literal
from .text import shorten


class ShownOnce(Figure):
    """A notebook shows a cell's value, and then every figure that is still open."""

    def _repr_mimebundle_(self, **options: object) -> dict[str, object]:
        if "inline" in matplotlib.get_backend():
            from matplotlib import pyplot

            pyplot.close(self)
        return {}


def new_axes(count: int) -> tuple[Figure, list[Axes]]:
    from matplotlib import pyplot

    across = 2 if count == 4 else min(count, 3)
    down = math.ceil(count / across)
    size = (6.0, 4.4) if count == 1 else (4.4 * across, 3.8 * down)
    figure = pyplot.figure(figsize=size, layout="constrained", FigureClass=ShownOnce)
    grid = figure.add_gridspec(down, across, wspace=0.05, hspace=0.06)
    return figure, [figure.add_subplot(grid[at]) for at in range(count)]


def side_by_side(ax: Axes, count: int) -> list[Axes]:
    ax.set_axis_off()
    return [ax.inset_axes((at / count + 0.01, 0, 1 / count - 0.02, 1)) for at in range(count)]


def write(target: Text, text: str, wrap: int = 200) -> None:
    text, properties = literal(text)
    target.set(text=textwrap.fill(text, wrap), **properties)


def draw(ax: Axes, panel: Panel) -> None:
    write(ax.set_title("", fontsize="large"), shorten(panel.title, 40))
    if isinstance(panel, Picture):
        ax.imshow(panel.pixels, interpolation="nearest")
        ax.set(xticks=[], yticks=[])
        ax.spines[:].set_visible(False)
        entries: list[tuple[Artist, str]] = [(Patch(color=colour), label) for colour, label in panel.key]
    else:
        entries = [(_mark(ax, mark), mark.label) for mark in panel.marks]
        _frame(ax, panel)
    _legend(ax, [entry for entry in entries if entry[1]])
    if panel.caption:
        caption = ax.annotate(
            "", (0.5, 0), (0, -4), xycoords=("axes fraction", ax.xaxis.label), textcoords="offset points"
        )
        caption.set(horizontalalignment="center", verticalalignment="top", fontsize="x-small", alpha=0.75)
        write(caption, panel.caption, wrap=58)


def _mark(ax: Axes, mark: Mark) -> Artist:
    match mark:
        case Boxes():
            sizes = mark.top - mark.bottom, mark.right - mark.left
            ax.bar(mark.left, *sizes, mark.bottom, align="edge", color=mark.colour, linewidth=0)
            return Patch(color=mark.colour)
        case Steps():
            ax.stairs(mark.heights, mark.edges, fill=True, color=mark.colour, alpha=0.3)
            ax.stairs(mark.heights, mark.edges, color=mark.colour, linewidth=1.3)
            return Patch(color=mark.colour)
        case Line():
            return ax.plot(mark.x, mark.y, color=mark.colour, linestyle=(0, mark.dashes or None))[0]
        case Dots():
            return ax.scatter(mark.x, mark.y, s=mark.size**2, color=mark.colour, linewidths=0, zorder=3)


def _frame(ax: Axes, chart: Chart) -> None:
    _axis(ax, "x", chart.x)
    _axis(ax, "y", chart.y)
    ax.minorticks_off()
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    ax.grid(False)
    if chart.grid:
        ax.grid(True, axis=chart.grid, color="#888888", alpha=0.25, linewidth=0.6)


def _axis(ax: Axes, name: str, axis: Axis) -> None:
    if axis.scale == "log1p":
        getattr(ax, f"set_{name}scale")("function", functions=(_signed_log1p, _signed_expm1))
    elif axis.scale == "log":
        getattr(ax, f"set_{name}scale")("log")
    target = getattr(ax, f"{name}axis")
    labels = [literal(label)[0] for _, label in axis.ticks]
    _, properties = literal(" ".join(labels))
    target.set_ticks([value for value, _ in axis.ticks], labels, fontsize="small", **properties)
    write(target.label, axis.label)
    getattr(ax, f"set_{name}lim")(axis.start, axis.end)


# matplotlib also maps points outside the axes, such as the mouse's.
def _signed_log1p(values: ArrayLike) -> ArrayLike:
    return np.copysign(np.log1p(np.abs(values)), values)


def _signed_expm1(values: ArrayLike) -> ArrayLike:
    return np.copysign(np.expm1(np.abs(values)), values)


def _legend(ax: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    if not entries:
        return
    # The labels go in afterwards, since matplotlib hides those that start with an underscore.
    handles = [handle for handle, _ in entries]
    legend = ax.legend(handles, ["?"] * len(entries), fontsize="x-small", loc="best", edgecolor="none")
    for target, (_, label) in zip(legend.get_texts(), entries, strict=True):
        write(target, label)
