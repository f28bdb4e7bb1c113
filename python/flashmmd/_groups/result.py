"""What `compare_groups` returns."""

import dataclasses
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.checks import one_of
from .._base.extras import require
from .._base.types import Floats, Ints
from .._report.groups.findings import MOST_MAPPED, GroupFinding, GroupFindings
from .._report.groups.wording import printed
from .._stats.result import TestResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class GroupsResult(TestResult):
    """A `TestResult` about many groups. Its statistic and null are those of its most significant test.

    Attributes
    ----------
    names : tuple of str
        All the groups, in natural order. `sample_sizes` has their numbers of rows.
    control : str or None
    reference : tuple of str
        What each group was tested against: the control, or else the more typical half of the groups.
    groups : tuple
        For each group but the control: `name`, `rows`, `pvalue`, `adjusted_pvalue`, `differs`, and `mmd2`,
        its unbiased MMD² to the reference. If `untested` gives a reason, those numbers are None.
    correction : str
    """

    names: tuple[str, ...]
    control: str | None
    reference: tuple[str, ...]
    groups: tuple[GroupFinding, ...]
    correction: str
    _measured: Ints  # The distances between each two of these groups are known.
    _between: Floats  # This has them, the biased and then the unbiased.
    _to_control: Floats  # Only a result with a control has this, which likewise holds every group's to it.

    @property
    def distances(self) -> Floats:
        """The biased MMD² between each two of `names`, which is a squared distance.

        With a control, only the distances to it and among the 29 leading groups are known. Others are NaN.
        """
        return self._matrix(np.arange(len(self.names)), 0)

    @property
    def mmd2(self) -> Floats:
        """As `distances`, but unbiased. It does not make small groups look distant, and may be negative."""
        return self._matrix(np.arange(len(self.names)), 1)

    @property
    def ranked(self) -> list[GroupFinding]:
        """`groups` in order: those that differ, then the others, each by `mmd2`, and last the untested."""
        return sorted(self.groups, key=lambda group: group.rank)

    def to_dict(self) -> dict[str, Any]:
        """Return every attribute as plain JSON values. The matrices are None unless nearly all is known."""
        plain = super().to_dict() | {"distances": None, "mmd2": None}
        for name in ("distances", "mmd2") if self.control is None or len(self.names) <= MOST_MAPPED else ():
            matrix = getattr(self, name)
            cells = matrix.astype(object)
            cells[np.isnan(matrix)] = None
            plain[name] = cells.tolist()
        return plain

    def plot(self, kind: str | None = None, *, ax: Any = None) -> "Figure":
        """Draw the ranked groups beside the heat map, or only the kind "groups" or "distances"."""
        require("matplotlib.axes", "plot", "Unlike to_html(), plot()")
        from .._report.figure import fill_axes, new_figure
        from .._report.groups.charts import heat_chart, ranking_chart

        charts, findings = {"groups": ranking_chart, "distances": heat_chart}, self._findings()
        panels = [
            charts[name](findings) for name in (charts if kind is None else [one_of(kind, "kind", charts)])
        ]
        return new_figure(panels, "") if ax is None else fill_axes(ax, panels)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Write a self-contained report to `path`, or without one return it."""
        from .._report.groups.page import report_html
        from .._report.scaffold import deliver

        return deliver(report_html(self._findings()), path)

    def __str__(self) -> str:
        verdict = "the groups differ" if self.reject else self.verdict
        headline = self._opening(verdict, "", "")[0]
        return "\n".join([headline, *printed(self._findings()), *self._messages()])

    def _repr_html_(self) -> str:
        from .._report.groups.page import notebook_html

        return notebook_html(self._findings())

    def _matrix(self, groups: Ints, kind: int) -> Floats:
        matrix = np.full((len(groups), len(groups)), np.nan)
        known = np.flatnonzero(np.isin(groups, self._measured))
        places = np.searchsorted(self._measured, groups[known])
        matrix[np.ix_(known, known)] = self._between[kind][np.ix_(places, places)]
        if self.control is not None:
            is_control = groups == self.names.index(self.control)
            matrix[is_control], matrix[:, is_control] = (row := self._to_control[kind, groups]), row[:, None]
        np.fill_diagonal(matrix, 0)
        return matrix

    def _findings(self) -> GroupFindings:
        chance = self._chance()
        if self.reject and self.control is not None:  # The tests may have stopped as soon as that was plain.
            chance = f"at most {chance.removeprefix('at most ')}"
        meaning = f"If all came from one source, a difference this large would show up in {chance}."
        if not self.reject:
            caveat = "That does not prove them alike: more rows may reveal a small difference."
            meaning = self._obstacle or f"{meaning} {caveat}"
        # The map starts from the control, or else from the group that is nearest to the reference.
        places = {name: at for at, name in enumerate(self.names)}
        ranked = [group.name for group in self.ranked if not group.untested or self.control is None]
        ranked = [name for name in ranked if self.sample_sizes[places[name]] > 1]
        first = ranked.pop() if self.control is None else self.control
        mapped = (first, *ranked[: MOST_MAPPED - 1])
        fields: dict[str, Any] = {"meaning": meaning, "mapped": mapped}
        fields["between"] = self._matrix(np.array([places[name] for name in mapped]), 1)
        shared = (field.name for field in dataclasses.fields(GroupFindings) if field.name not in fields)
        return GroupFindings(**{name: getattr(self, name) for name in shared} | fields)
