"""Draws panels with matplotlib."""

import functools
import math
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.text import Text

from .chart import Axis, Boxes, Dots, Line, Mark, Panel, Picture, Steps
from .text import printable, shorten, spelled_out

# These are odd functions, since matplotlib also maps points outside the axes, such as the mouse's.
_LOG1P = (lambda v: np.copysign(np.log1p(abs(v)), v), lambda v: np.copysign(np.expm1(abs(v)), v))


class ShownOnce(Figure):
    """Closes itself when a notebook shows it, as the notebook would then show every open figure again."""

    def _repr_mimebundle_(self, **options: object) -> dict[str, object]:
        if "inline" in matplotlib.get_backend():
            from matplotlib import pyplot

            pyplot.close(self)
        return {}


def new_figure(panels: Sequence[Panel], title: str) -> Figure:
    """Return a new pyplot figure with a grid of the panels."""
    from matplotlib import pyplot

    across = 2 if len(panels) == 4 else min(len(panels), 3)
    down = math.ceil(len(panels) / across)
    size, wrap = ((6.0, 4.4), 48) if len(panels) == 1 else ((4.4 * across, 3.8 * down), 72)
    figure = pyplot.figure(figsize=size, layout="constrained", FigureClass=ShownOnce)
    if title:
        _write(figure.suptitle("", fontsize="x-large"), title, wrap)
    grid = figure.add_gridspec(down, across, wspace=0.05, hspace=0.06)
    return fill_axes([figure.add_subplot(grid[at]) for at in range(len(panels))], panels)


def fill_axes(ax: Any, panels: Sequence[Panel], may_share: bool = False) -> Figure:
    """Draw a panel in each of the axes, or with `may_share` all in a single one. Return their figure."""
    axes: list[Axes] = list(np.ravel(np.asarray(ax, dtype=object)))
    if not axes or not all(isinstance(item, Axes) for item in axes):
        raise TypeError(f"ax must be a matplotlib Axes or a sequence of them, not {type(ax).__name__}.")
    if may_share and isinstance(ax, Axes):
        ax.set_axis_off()
        width = 1 / len(panels)
        axes = [ax.inset_axes((at * width + 0.01, 0, width - 0.02, 1)) for at in range(len(panels))]
    for target, panel in zip(axes, panels, strict=False):
        draw(target, panel)
    return axes[0].figure.figure


def draw(ax: Axes, panel: Panel) -> None:
    _write(ax.set_title("", fontsize="large"), shorten(panel.title, 40))
    if isinstance(panel, Picture):
        ax.imshow(panel.pixels, interpolation="nearest")
        ax.set(xticks=[], yticks=[])
        ax.spines[:].set_visible(False)
        entries: list[tuple[Artist, str]] = [(Patch(color=colour), label) for colour, label in panel.key]
    else:
        entries = [(_mark(ax, mark), mark.label) for mark in panel.marks]
        _axis(ax, "x", panel.x)
        _axis(ax, "y", panel.y)
        ax.minorticks_off()
        ax.spines[["top", "right"]].set_visible(False)
        ax.set_axisbelow(True)
        ax.grid(False)
        if panel.grid:
            ax.grid(True, axis=panel.grid, color="#888888", alpha=0.25, linewidth=0.6)
    if keys := {handle: label for handle, label in entries if label}:
        # The labels go in afterwards, since matplotlib hides those that start with an underscore.
        legend = ax.legend(list(keys), ["?"] * len(keys), fontsize="x-small", loc="best", edgecolor="none")
        for target, label in zip(legend.get_texts(), keys.values(), strict=True):
            _write(target, label)
    if panel.caption:
        below = "axes fraction", ax.xaxis.label
        caption = ax.annotate("", (0.5, 0), (0, -4), xycoords=below, textcoords="offset points")
        caption.set(horizontalalignment="center", verticalalignment="top", fontsize="x-small", alpha=0.75)
        _write(caption, panel.caption, wrap=58)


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


def _axis(ax: Axes, name: str, axis: Axis) -> None:
    if axis.scale == "log1p":
        getattr(ax, f"set_{name}scale")("function", functions=_LOG1P)
    elif axis.scale == "log":
        getattr(ax, f"set_{name}scale")("log")
    target, labels = getattr(ax, f"{name}axis"), [_drawable(label)[0] for _, label in axis.ticks]
    properties = _drawable(" ".join(labels))[1]
    target.set_ticks([value for value, _ in axis.ticks], labels, fontsize="small", **properties)
    _write(target.label, axis.label)
    getattr(ax, f"set_{name}lim")(axis.start, axis.end)


def _write(target: Text, text: str, wrap: int = 200) -> None:
    text, properties = _drawable(text)
    target.set(text=textwrap.fill(text, wrap), **properties)


def _drawable(text: str) -> tuple[str, dict[str, Any]]:
    """Return the text, with codes for what no font has, and the properties that draw it literally."""
    families, characters = list(matplotlib.rcParams["font.family"]), []
    for character in printable(text):
        if not character.isascii() and not any(ord(character) in _codes(name) for name in families):
            if family := next((name for name in _installed_fonts() if ord(character) in _codes(name)), None):
                families.append(family)
            else:
                character = spelled_out(character)
        characters.append(character)
    return "".join(characters), {"parse_math": False, "usetex": False, "fontfamily": families}


@functools.cache
def _codes(family: str) -> frozenset[int]:
    """Return the code points that a font has. One that matplotlib cannot find or read has none."""
    try:
        path = font_manager.findfont(font_manager.FontProperties(family=[family]), fallback_to_default=False)
        return frozenset(font_manager.get_font(path).get_charmap())
    except (ValueError, RuntimeError, OSError):
        return frozenset()


def _installed_fonts() -> list[str]:
    fonts = font_manager.fontManager.ttflist
    names = {font.name for font in fonts if font.weight in (400, "normal") and font.style == "normal"}
    # Last Resort has a box for every character, and colour fonts have no outlines.
    usable = (name for name in names if "Last" not in name and "Color" not in name)
    return sorted(usable, key=lambda name: ("Sans" not in name, name))
