"""A chart as plain data. Titles and labels are text, never markup."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from .._base.types import Array, Floats

Scale: TypeAlias = Literal["linear", "log", "log1p"]
Ticks: TypeAlias = tuple[tuple[float, str], ...]


@dataclass(frozen=True)
class Axis:
    start: float
    end: float
    ticks: Ticks
    label: str = ""
    scale: Scale = "linear"


@dataclass(frozen=True)
class Boxes:
    left: Floats
    right: Floats
    bottom: Floats
    top: Floats
    colour: str
    label: str = ""


@dataclass(frozen=True)
class Steps:
    """A histogram, through which another can be seen."""

    edges: Floats
    heights: Floats
    colour: str
    label: str = ""


@dataclass(frozen=True)
class Line:
    x: Floats
    y: Floats
    colour: str
    label: str = ""
    dashes: tuple[float, ...] = ()


@dataclass(frozen=True)
class Dots:
    x: Floats
    y: Floats
    colour: str
    label: str = ""
    size: float = 4


Mark: TypeAlias = Boxes | Steps | Line | Dots


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str  # This says how to read the chart, and what it leaves out.
    summary: str  # This says what the chart shows, for those who cannot see it.
    x: Axis
    y: Axis
    marks: tuple[Mark, ...]
    grid: Literal["x", "y", ""] = "y"


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    summary: str
    pixels: Array  # These are bytes of shape (height, width, 3).
    key: tuple[tuple[str, str], ...] = ()  # This pairs colours with their meanings.


Panel: TypeAlias = Chart | Picture
