"""Shows the observed statistic among the resampled ones."""

import numpy as np

from ..axes import number_ticks, padded, share_axis
from ..chart import Axis, Boxes, Chart, Line, Mark
from ..findings import Outcome
from ..palette import ACCENT, NEUTRAL
from ..text import probability


def null_chart(outcome: Outcome) -> Chart:
    null, observed = outcome.null_distribution, outcome.statistic
    verb, noun = ("shuffled", "shuffles") if outcome.permuted else ("signs flipped", "sign flips")
    # Enumerated labellings include the observed one and its neighbours, which may be as far out as it is.
    low, middle, bulk = np.quantile(null, (0, 0.5, 0.9))
    high = min(null.max(), bulk + 5 * (bulk - low)) if bulk > low else null.max()
    far = observed > high + 0.5 * (high - low)
    low, high = min(low, observed), high if far else max(high, observed)
    if high - low < 1e-6:  # All values tie, up to rounding.
        low, high = low - 0.5, high + 0.5
    start, end = padded(low, high)
    counts, edges = np.histogram(np.minimum(null, high), 36, (low, high))
    shares = counts / len(null)
    y = share_axis(shares.max(), f"share of {noun}")
    marks: list[Mark] = [Boxes(edges[:-1], edges[1:], 0 * shares, shares, NEUTRAL, f"{verb} at random")]
    ticks = number_ticks(start, end)
    caption = "The further right the observed value, the harder it is to put down to chance."
    position = observed
    if far and observed > end:
        span = end - start
        position = end + 0.22 * span
        for at in end + span * np.array([0.06, 0.085]):
            marks.append(Line(at + span * np.array([0, 0.025]), np.array([0, 0.07 * y.end]), "#777777"))
        ticks = (*ticks, (position, f"{observed:,.4g}" if observed < 1e4 else f"{observed:,.0f}"))
        end += 0.32 * span
        caption = f"The observed value lies far beyond the {noun}, so the axis is cut at the slashes."
    if null.max() > high:
        caption += f" The last bar includes all larger {noun}."
    label = f"observed (p = {probability(outcome.pvalue, outcome.alpha)})"
    marks.append(Line(np.full(2, position), np.array([0, y.end]), ACCENT, label))
    summary = (
        f"Histogram of the statistic over {len(null):,} {noun}, whose median is {middle:.3g} and largest "
        f"{null.max():.3g}. The observed value is {observed:.4g}."
    )
    x = Axis(start, end, ticks, "size of the difference")
    return Chart("Could it be chance?", caption, summary, x, y, tuple(marks))
