"""What a monitor's check returns."""

import textwrap

from .._base.record import printable, with_details
from .._base.types import Floats
from .._report.findings import ColumnFinding, PairFinding
from .._report.wording import ASPECTS
from .._stats.result import TestResult

_MOST_FINDINGS = 12  # More would push the verdict off a terminal's screen.
_WIDTH = 110  # The notes below are wrapped to this width too.
_ASPECTS = ASPECTS | {"repeats": "stuck"}


class MonitorResult(TestResult):
    """A `TestResult` whose verdict "differ" means that the window is unusual for its stream.

    Attributes
    ----------
    statistic : float
        The score: by how many of the history's own scales the most unusual aspect exceeds its usual distance.
    threshold : float
        A score above this is an alarm.
    null_distribution : ndarray
        The score of each window of the history.
    name : str
    similar : tuple of str
        The names of the past windows that this one was compared with, the nearest first.
    columns : tuple
        As for `compare`. `aspect` may also be "repeats", as in a stuck sensor, or "new values".
    column_scores : ndarray
        Each column's own score.
    pairs : tuple
        As for `compare`, but only the unusual relations between columns that are each as usual.
    sample_sizes : two integers
        The rows of the history, and of the window.
    """

    name: str
    threshold: float
    similar: tuple[str, ...]
    columns: tuple[ColumnFinding, ...]
    column_scores: Floats
    pairs: tuple[PairFinding, ...]
    _is_relation: bool  # This is whether the relations scored higher than all the columns together.

    def _findings(self) -> list[str]:
        """Return a line for each thing that is unusual, the most unusual column first."""
        ranked = (self.columns[at] for at in (-self.column_scores).argsort(kind="stable"))
        lines = [
            f"{c.name} ({_ASPECTS.get(c.aspect, c.aspect)}): {c.description}" for c in ranked if c.differs
        ]
        lines += [pair.description for pair in self.pairs]
        if self.reject and not lines:
            cause = "they go together differently" if self._is_relation else "many have each moved a little"
            return [f"No column is unusual on its own, but {cause}."]
        rest = len(lines) - _MOST_FINDINGS
        return lines[:_MOST_FINDINGS] + [f"and {rest:,} more"] * (rest > 0)

    def __str__(self) -> str:
        verdicts = {"differ": "is unusual for this stream", "cannot tell": "is too short to tell"}
        headline = (
            f"{self.method}: {printable(self.name)} {verdicts.get(self.verdict, 'is as usual')} (score "
            f"{self.statistic:.1f}, threshold {self.threshold:.1f})."
        )
        null = self.null_distribution
        assert null is not None
        lines = [headline, *(f"  {printable(line)}" for line in self._findings())]
        if self.verdict == "cannot tell":
            lines.append(textwrap.fill(self._obstacle, _WIDTH))
        lines.append(
            f"{int((null >= self.statistic).sum()):,} of the history's {len(null):,} windows scored as high "
            f"(p = {self.pvalue:.2g}, alpha = {self.alpha:g})."
        )
        details = {"rows": f"{self.sample_sizes[1]:,}", "most like": printable("; ".join(self.similar[:3]))}
        return "\n".join([with_details(lines, details), *self._messages()])
