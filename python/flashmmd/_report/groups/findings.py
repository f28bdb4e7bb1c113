"""What a report on many groups shows, as plain values."""

from dataclasses import dataclass
from typing import ClassVar

from ..._base.types import Floats
from ..findings import Outcome

MOST_MAPPED = 30  # A heat map of more groups would have no room for their names.


@dataclass(frozen=True)
class GroupFinding:
    """One group, tested against the reference."""

    name: str
    rows: int
    mmd2: float | None = None  # This is unbiased, so it is often negative for a group that does not differ.
    pvalue: float | None = None
    adjusted_pvalue: float | None = None  # This allows for testing all the groups.
    differs: bool = False  # This is whether adjusted_pvalue <= alpha.
    untested: str = ""  # This says why the group was not tested, if it was not.

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """A sort key. It goes by the size of the difference, as small p-values tie."""
        return not self.differs, self.mmd2 is None, -(self.mmd2 or 0)


@dataclass(frozen=True)
class GroupFindings(Outcome):
    """What `compare_groups` found. The fields that `GroupsResult` has too mean the same."""

    ranked: list[GroupFinding]
    control: str | None
    reference: tuple[str, ...]
    correction: str
    sample_sizes: tuple[int, ...]
    device: str
    mapped: tuple[str, ...]  # The heat map shows these groups.
    between: Floats  # This is the unbiased MMD² between each two of them.
    compared: ClassVar[str] = "groups"

    @property
    def tested(self) -> list[GroupFinding]:
        return [group for group in self.ranked if not group.untested]

    @property
    def untested(self) -> list[GroupFinding]:
        return [group for group in self.ranked if group.untested]

    @property
    def differing(self) -> list[GroupFinding]:
        return [group for group in self.ranked if group.differs]
