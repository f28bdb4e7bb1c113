"""What `relative_test` and `copying_test` return."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.extras import require
from .._base.record import printable, with_details
from .._base.types import Array, Floats, Ints
from .._report.chart import Panel
from .._report.charts.gaps import distance_chart, gap_chart
from .._report.copies import Copies, copies_html, copies_panels, printed_pairs
from .._report.scaffold import deliver
from .._report.text import count, probability, shorten
from .._stats.result import TestResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NAME_WIDTH = 40  # A longer name would swamp a sentence.


def _figure(panels: list[Panel], title: str, ax: Any) -> "Figure":
    require("matplotlib.axes", "plot", "plot()")
    from .._report.figure import fill_axes, new_figure

    return new_figure(panels, title) if ax is None else fill_axes(ax, panels)


class RelativeResult(TestResult):
    """Says which sample is closer. `relative_test` describes the attributes."""

    names: tuple[str, ...]
    closer: str | None
    mmd2: tuple[float, float]
    # These are None if there are too few rows.
    low: float | None = None
    high: float | None = None
    standard_error: float | None = None
    kernel_intervals: Floats | None = None

    def plot(self, *, ax: Any = None) -> "Figure":
        """Draw the gap with its interval, overall and for each kernel, and both samples' MMD²."""
        _, *names = self._short_names()
        panels: list[Panel] = [distance_chart(names, self.mmd2)]
        if self.kernel_intervals is not None:
            gaps = np.append(self.statistic, self.kernel_statistics)
            intervals = np.vstack([np.array([self.low, self.high], float), self.kernel_intervals])
            panels.insert(0, gap_chart(names, self.kernels, gaps, intervals, self._confidence()))
        return _figure(panels, f"{self._finding()} (p = {probability(self.pvalue, self.alpha)})", ax)

    def __str__(self) -> str:
        reference, a, b = self._short_names()
        lines = self._opening(
            self._finding(),
            "If both were equally far from it, a gap",
            "That does not prove them equally close: more rows may reveal a small gap.",
        )
        if self.reject:
            lines.append("Closer need not mean close. To test either on its own, use flashmmd.compare.")
        gap = f"{self.statistic:.3g}"
        if self.low is not None:
            lines += self._disagreement()
            gap += f", with {self._confidence()} confidence between {self.low:.3g} and {self.high:.3g}"
        sizes = zip(self.sample_sizes, (reference, a, b), strict=True)
        details = {
            "rows": ", ".join(f"{size:,} in {name}" for size, name in sizes),
            "MMD²": f"{self.mmd2[0]:.3g} for {a}, {self.mmd2[1]:.3g} for {b}; lower is closer",
            "gap": gap,
            **self._details(),
            "ran on": f"{self.device}, with seed {self.seed}",
        }
        return "\n".join([with_details(lines, details), *self._messages()])

    def _short_names(self) -> list[str]:
        return [shorten(printable(name), _NAME_WIDTH) for name in self.names]

    def _confidence(self) -> str:
        return f"{100 * (1 - self.alpha):.10g}%"

    def _finding(self) -> str:
        reference, a, b = self._short_names()
        if self.closer is None:
            return "cannot tell" if self._obstacle else f"neither was found closer to {reference}"
        nearer, farther = (a, b) if self.closer == "a" else (b, a)
        return f"{nearer} is closer to {reference} than {farther} is"

    def _disagreement(self) -> list[str]:
        """Return a sentence if some kernels plainly favour one sample and others the other."""
        gaps = self.kernel_statistics[self.kernel_adjusted_pvalues <= self.alpha]
        if not ((gaps < 0).any() and (gaps > 0).any()):
            return []
        _, a, b = self._short_names()
        tally = f"{np.count_nonzero(gaps < 0)} favour {a} and {np.count_nonzero(gaps > 0)} favour {b}"
        return [f"The answer depends on the scale: of the kernels, {tally}. To see which, call plot()."]


class CopyingResult(TestResult):
    """Says whether a generator copies, and which rows. `copying_test` describes the attributes."""

    suspects: Ints
    originals: Ints
    cutoff: float | None
    nearest: Ints
    distances: Floats
    ratios: Floats
    held_out_ratios: Floats
    _closest: Ints  # These are the generated rows with the lowest ratios, which the rest show.
    _cells: dict[str, tuple[list[str], list[str]]]
    _images: tuple[Array, Array] | None

    def plot(self, *, ax: Any = None) -> "Figure":
        """Draw the closest images beside their originals, if they are images, and both samples' ratios."""
        copies = self._copies()
        return _figure(copies_panels(copies), copies.headline, ax)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Write a page of the closest rows beside their originals to `path`, or without one return it."""
        return deliver(copies_html(self._copies()), path)

    def __str__(self) -> str:
        sizes = zip(self.sample_sizes, ("training", "generated", "held out"), strict=True)
        details = {
            "rows": ", ".join(f"{size:,} {name}" for size, name in sizes),
            **self._details(),
            "ran on": f"{self.device}, with seed {self.seed}",
        }
        summary = with_details(self._sentences(), details)
        return "\n".join([summary, *printed_pairs(self._copies()), *self._messages()])

    def _finding(self) -> str:
        if self.reject:
            return "some generated rows copy training rows"
        return "cannot tell" if self._obstacle else "no copying found"

    def _sentences(self) -> list[str]:
        lines = self._opening(
            self._finding(),
            "If nothing were copied, an excess of close rows",
            "That does not rule out a few copies, or copies that were shifted or cropped.",
        )
        if self.cutoff is not None:
            lines.append(f"Suspiciously close to a training row: {self._tally(self.cutoff)}.")
        if not self.ratios.all():
            lines.append(f"Equal to a training row: {self._tally(0)}.")
        return lines

    def _tally(self, cutoff: float) -> str:
        generated, held_out = (np.count_nonzero(own <= cutoff) for own in (self.ratios, self.held_out_ratios))
        return (
            f"{generated:,} of {count(len(self.ratios), 'generated row')}, and {held_out:,} of "
            f"{count(len(self.held_out_ratios), 'held-out row')}"
        )

    def _copies(self) -> Copies:
        """Return what a report needs. It shows the suspects or, if there are none, the closest rows."""
        shown = slice(len(self.suspects) or None)
        rows = self._closest[shown]
        return Copies(
            headline=f"{self._finding().capitalize()} (p = {probability(self.pvalue, self.alpha)})",
            sentences=self._sentences()[1:],
            warnings=self.warnings,
            notes=self.notes,
            ratios=(self.ratios, self.held_out_ratios),
            cutoff=self.cutoff,
            suspects=len(self.suspects),
            rows=rows,
            originals=self.nearest[rows],
            cells=self._cells,
            images=self._images and (self._images[0][shown], self._images[1][shown]),
        )
