"""The heat map of the distances between groups, and the bars of their distances to the reference."""

from dataclasses import dataclass

import numpy as np

from ..._base.types import Floats, Ints
from ..axes import name_axis, number_axis
from ..chart import Axis, Boxes, Chart
from ..palette import ACCENT, NEUTRAL
from ..text import shorten
from .findings import GroupFindings
from .wording import named, reference_text

# These run evenly in lightness from nearly white to the accent, so they also read in grey.
SHADES = ("#f7f3f5", "#ecd9e2", "#dfbccd", "#d09db6", "#bf7e9e", "#ad5f86", "#9b406d", ACCENT)
_MOST_BARS = 14  # More bars would be too thin to label.
_MOST_TICKS = 15  # A plot numbers no more columns than this.


@dataclass(frozen=True)
class HeatMap:
    names: list[str]  # Each group is followed by the nearest of those that are left.
    values: Floats
    shades: Ints  # These are positions in SHADES.
    largest: float
    caption: str

    @classmethod
    def of(cls, findings: GroupFindings) -> "HeatMap":
        between, order = np.nan_to_num(findings.between), [0]
        while left := sorted(set(range(len(between))).difference(order)):
            order.append(left[int(np.argmin(between[order[-1], left]))])
        values, largest = between[np.ix_(order, order)], float(between.max())
        # One far group would otherwise wash out all the others.
        depths = np.sqrt(np.maximum(values, 0) / (largest or 1))
        shades = np.minimum(depths * len(SHADES), len(SHADES) - 1).astype(np.int64)
        caption = f"Darker groups lie further apart, up to {largest:.3g}. Alike groups are neighbours."
        if (total := len(findings.sample_sizes)) > len(order):
            caption += (
                f" It shows {len(order)} of {total:,}: {named([findings.mapped[0]])} and the leading ones."
            )
        if not findings.reject:
            caption += " The test does not show that any of this is more than chance."
        return cls([findings.mapped[at] for at in order], values, shades, largest, caption)

    @property
    def summary(self) -> str:
        first, second = np.unravel_index(np.argmax(self.values), self.values.shape)
        pair = named([self.names[first], self.names[second]])
        return f"Heat map of the distances between {len(self.names)} groups. The farthest apart are {pair}."


def heat_chart(findings: GroupFindings) -> Chart:
    heat, marks = HeatMap.of(findings), []
    for shade, colour in enumerate(SHADES):
        y, x = np.array(np.nonzero(heat.shades == shade), np.float64)
        marks.append(Boxes(x - 0.5, x + 0.5, y - 0.5, y + 0.5, colour))
    count = len(heat.names)
    numbers = tuple((float(at), str(at + 1)) for at in range(0, count, -(-count // _MOST_TICKS)))
    names = tuple((float(at), f"{shorten(name, 20)}  {at + 1}") for at, name in enumerate(heat.names))
    axes = Axis(-0.5, count - 0.5, numbers), Axis(count - 0.5, -0.5, names)
    return Chart("Distances between groups", heat.caption, heat.summary, *axes, tuple(marks), "")


def ranking_chart(findings: GroupFindings) -> Chart:
    if not (shown := findings.tested[:_MOST_BARS]):
        raise ValueError("There is nothing to draw, as no group could be tested.")
    values, differs = np.array([group.mmd2 for group in shown]), np.array([group.differs for group in shown])
    marks = []
    for is_in, colour, label in ((differs, ACCENT, "differs"), (~differs, NEUTRAL, "may be chance")):
        at = np.flatnonzero(is_in).astype(np.float64)
        marks += [Boxes(0 * at, values[is_in], at - 0.35, at + 0.35, colour, label)] * bool(len(at))
    x = number_axis(min(0, values.min()), max(0, values.max()), "distance")
    caption = (
        f"The distance from {reference_text(findings)}, for {len(shown)} of {len(findings.tested):,} groups."
    )
    return Chart("Leading groups", caption, caption, x, name_axis([g.name for g in shown]), tuple(marks), "x")
