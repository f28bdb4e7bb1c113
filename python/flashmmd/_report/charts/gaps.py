"""Shows which of two samples is closer to a reference."""

from collections.abc import Sequence

import numpy as np

from ..._base.types import Floats
from ..._kernels.built_in import Kernel
from ..axes import name_axis, number_axis
from ..chart import Boxes, Chart, Dots, Line, Mark
from ..palette import NEUTRAL, SAMPLES

_MOST_KERNELS = 16  # More labels would overlap.


def gap_chart(
    names: Sequence[str], kernels: Sequence[Kernel], gaps: Floats, intervals: Floats, confidence: str
) -> Chart:
    """Return the gaps with their intervals. The first is for the kernels' mean, and the rest for each."""
    shown = np.linspace(0, len(kernels) - 1, min(len(kernels), _MOST_KERNELS)).round().astype(int)
    shown = shown if len(kernels) > 1 else shown[:0]
    labels = ["all kernels", *(_label(kernels[k]) for k in shown)]
    lines = np.append(0, 1 + shown)
    gaps, (low, high), places = gaps[lines], intervals[lines].T, np.arange(len(lines), dtype=np.float64)
    marks: list[Mark] = [Line(np.zeros(2), np.array([-0.6, len(lines)]), "#777777", dashes=(2, 2))]
    kinds = (high < 0, SAMPLES[0], f"{names[0]} is closer"), (low > 0, SAMPLES[1], f"{names[1]} is closer")
    for chosen, colour, label in (*kinds, ((low <= 0) & (high >= 0), NEUTRAL, "unclear")):
        if chosen.any():
            at = places[chosen]
            marks.append(Boxes(low[chosen], high[chosen], at - 0.12, at + 0.12, colour, label))
            marks.append(Dots(gaps[chosen], at, colour, size=6))
    caption = f"Each bar is a {confidence} interval. Kernels with small bandwidths see fine detail."
    summary = f"Over all kernels the gap is {gaps[0]:.3g}, between {low[0]:.3g} and {high[0]:.3g}."
    x = number_axis(min(low.min(), 0), max(high.max(), 0), "gap in MMD²")
    return Chart("Which is closer?", caption, summary, x, name_axis(labels), tuple(marks), grid="x")


def _label(kernel: Kernel) -> str:
    bandwidth = getattr(kernel, "bandwidth", None)
    return type(kernel).__name__ + ("" if bandwidth is None else f" {bandwidth:.3g}")


def distance_chart(names: Sequence[str], mmd2: tuple[float, float]) -> Chart:
    """Return a bar for each sample's MMD² from the reference."""
    marks = tuple(
        Boxes(np.array([at - 0.3]), np.array([at + 0.3]), np.zeros(1), np.array([value]), SAMPLES[at])
        for at, value in enumerate(mmd2)
    )
    summary = f"MMD² is {mmd2[0]:.3g} for {names[0]} and {mmd2[1]:.3g} for {names[1]}."
    x, y = name_axis(names, downward=False), number_axis(min(*mmd2, 0), max(*mmd2, 0), "MMD²")
    return Chart("Distance from the reference", "Lower is closer. Below 0 is noise.", summary, x, y, marks)
