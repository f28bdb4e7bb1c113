"""Which rows a test takes and which it keeps together, to fit rows that are not independent.

The checks read the labels. So a test also runs without copies and blocks in mind, and reports the larger
p-value, which keeps the level exact on independent rows whatever the checks decide.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from .._base.arrays import row_chunks
from .._base.mapped import release
from .._base.remarks import cannot_tell, note, undoing
from .._base.scratch import scratch_array
from .._base.types import Array, Bools, Ints
from .blocks import BlockLayout
from .dependence import Dependence, find_dependence, group_means
from .design import Blocks, by_first_appearance, read_design
from .repeats import Repeats, row_prints
from .row_labels import RowLabels

_THINNING, _FEWEST_THINNED = 2, 8  # times the reach of the dependence; and rows of a sample
_CHAIN_SHARE = 0.25  # of a sample, in rows that repeat the one before

Rows: TypeAlias = tuple[Ints, ...]  # some of each sample


@dataclass(frozen=True)
class Arrangement:
    """`strata` and `groups` are as the tests take them, for the chosen rows."""

    permute: str
    strata: Any = None
    groups: Any = None
    rows: Rows | None = None  # None for all
    permuted: str | None = None  # what the result says, if not what the test permutes
    twins: Ints | None = None  # where the samples share rows: a code for each row, equal for equal ones

    def take(self, samples: Sequence[Array]) -> list[Array]:
        if self.rows is None:
            return list(samples)
        return [take_rows(sample, rows) for sample, rows in zip(samples, self.rows, strict=True)]


def take_rows(sample: Array, rows: Ints) -> Array:
    taken = scratch_array((len(rows), *sample.shape[1:]), sample.dtype)
    for chunk in row_chunks(len(rows), sample[0].size, multiple=64):
        taken[chunk] = sample[rows[chunk]]
        release(sample)
    return taken


def _kept(is_left_out: Bools, sizes: tuple[int, ...]) -> Rows:
    return tuple(np.flatnonzero(~own) for own in np.split(is_left_out, sizes[:1]))


@dataclass(frozen=True)
class _Checks:
    samples: Sequence[Array]
    identities: Sequence[Array]  # the columns by which two rows are the same
    names: tuple[str, str]
    strata: RowLabels | None
    groups: RowLabels | None
    takes_blocks: bool
    undo: str

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.samples))

    def _codes(self, labels: RowLabels, rows: Rows) -> list[Ints]:
        return list(map(np.take, np.split(labels.codes, self.sizes[:1]), rows))

    def _of(self, rows: Rows, permuted: str | None = None) -> Arrangement:
        """These rows, under the caller's design."""
        strata, groups = (
            labels and replace(labels, codes=np.concatenate(self._codes(labels, rows)))
            for labels in (self.strata, self.groups)
        )
        return Arrangement("auto", strata, groups, rows, permuted)

    def _is_testable(self, rows: Rows) -> bool:
        if self.groups is not None and not all(np.ptp(own) for own in self._codes(self.groups, rows)):
            return False
        strata = [] if self.strata is None else self._codes(self.strata, rows)
        return not strata or bool(np.isin(strata[0], strata[1]).any())

    def _opening(self, noun: str, found: Dependence) -> str:
        where = " and ".join(itertools.compress(self.names, found.samples))
        return f"{noun} of {where} follow their neighbours, so"

    def arrangements(self) -> list[Arrangement]:
        first, is_out = Arrangement("auto", self.strata, self.groups), np.zeros(sum(self.sizes), np.bool_)
        if repeats := Repeats.of(row_prints(self.identities), self.sizes):
            twins = repeats.prints.view(np.int64)
            if (is_aside := self._shared(repeats)) is not None:
                is_out, rows = is_aside, _kept(is_aside, self.sizes)
                first = replace(self._of(rows), twins=twins)
                repeats = Repeats.of(repeats.prints[~is_out], tuple(map(len, rows)))
            elif repeats.are_all_shared:
                first = replace(first, twins=twins)
        guarded = (repeats and self._without_copies(repeats, is_out)) or self._spaced(first.rows)
        return [first] if guarded is None else [first, guarded]

    def _shared(self, repeats: Repeats) -> Bools | None:
        x, y = self.names
        if repeats.are_all_shared:
            note(f"{x} and {y} hold the same rows.")
            return None
        if (is_shared := repeats.shared()) is None:
            return None
        count, is_aside = np.count_nonzero(is_shared[: self.sizes[0]]), repeats.set_aside(is_shared)
        if is_aside is None or not self._is_testable(rows := _kept(is_aside, self.sizes)):
            note(f"{x} and {y} hold nearly the same rows: {count:,} are in both.")
            return None
        left = " v ".join(f"{len(own):,}" for own in rows)
        note(f"{count:,} rows are in both samples, and were set aside to leave {left}. {self.undo}")
        return is_aside

    def _without_copies(self, repeats: Repeats, is_out: Bools) -> Arrangement | None:
        """`repeats` are those of the rows that are not out."""

        def without(is_chosen: Bools) -> Rows:
            is_left_out = is_out.copy()
            is_left_out[~is_out] = is_chosen
            return _kept(is_left_out, self.sizes)

        if (is_copy := repeats.copies()) is None or not repeats.are_accidents(
            self.identities, without(is_copy)
        ):
            return None
        if self.groups is not None:  # a group already holds the copies within it
            is_copy &= ~repeats.stay_within(self.groups.codes[~is_out])
        if not is_copy.any() or not self._is_testable(originals := without(is_copy)):
            return None
        # A chain that stays in place repeats its row on purpose, and a block holds such copies.
        is_far = is_copy & np.append(True, np.diff(repeats.prints) != 0)
        may_be_chain = np.count_nonzero(is_copy & ~is_far) > _CHAIN_SHARE * min(self.sizes)
        is_dependent = may_be_chain or self.groups is not None or self._dependence(originals)
        spaced = self._spaced(without(is_far)) if is_dependent else None
        if count := np.count_nonzero(is_far if spaced else is_copy):
            note(f"{count:,} rows are copies of others in their sample, so each counted once. {self.undo}")
        return spaced or self._of(originals, "copies")

    def _by_stratum(self, chosen: Rows | None) -> Rows:
        rows = chosen or tuple(np.arange(size) for size in self.sizes)
        if self.strata is None:
            return rows
        return tuple(
            own[np.argsort(codes, kind="stable")]
            for own, codes in zip(rows, self._codes(self.strata, rows), strict=True)
        )

    def _dependence(self, rows: Rows | None) -> Dependence | None:
        if self.strata is None:
            return find_dependence(self.samples, rows or (None, None), (None, None))
        return find_dependence(
            self.samples, self._by_stratum(rows), np.split(self.strata.codes, self.sizes[:1])
        )

    def _spaced(self, chosen: Rows | None) -> Arrangement | None:
        """Blocks of the chosen rows, or one row in so many; None unless they are dependent."""
        if self.groups is not None:
            return self._blocks_of_groups(self.groups, self._by_stratum(chosen))
        if (found := self._dependence(chosen)) is None:
            return None
        rows, opening = self._by_stratum(chosen), self._opening("Rows", found)
        # Blocks of dependent rows would differ from those of independent ones, even if the rows are alike.
        if all(found.samples) and self.takes_blocks:
            strata = None if self.strata is None else np.concatenate(self._codes(self.strata, rows))
            layout = BlockLayout.of(found, [len(own) for own in rows], strata)
            rows = tuple(map(np.compress, np.split(layout.is_kept, [len(rows[0])]), rows))
            note(f"{opening} {layout.description('rows')} {self.undo}")
            return Arrangement("auto", layout.strata, Blocks(layout.codes), rows, "blocks")
        step = _THINNING * found.reach + 1  # odd, so that it passes through the phases of most cycles
        pairs = zip(rows, found.samples, strict=True)
        rows = tuple(own[:: min(step, len(own) - 1)] if shows else own for own, shows in pairs)
        note(f"{opening} the test took one in {step:,} of them. {self.undo}")
        fewest, is_testable = min(map(len, itertools.compress(rows, found.samples))), self._is_testable(rows)
        if fewest < _FEWEST_THINNED or not is_testable:
            cannot_tell(f"The rows are worth only {fewest} independent ones. Use a longer stretch of rows.")
        return self._of(rows, "blocks") if is_testable else None

    def _blocks_of_groups(self, groups: RowLabels, rows: Rows) -> Arrangement | None:
        """Each sample's groups are read in the order of their first rows, as if they were rows."""
        codes, first_rows = zip(*map(by_first_appearance, self._codes(groups, rows)), strict=True)
        means = list(map(group_means, self.samples, rows, codes))
        layers = [] if self.strata is None else self._codes(self.strata, rows)
        strata = [own[first] for own, first in zip(layers, first_rows, strict=False)]
        if (found := find_dependence(means, (None, None), strata or (None, None))) is None:
            return None
        layout = BlockLayout.of(
            found, [len(own) for own in means], np.concatenate(strata) if strata else None
        )
        note(f"{self._opening('Groups', found)} {layout.description('groups')} {self.undo}")
        group_of_row = np.concatenate([codes[0], codes[1] + len(means[0])])
        is_kept = layout.is_kept[group_of_row]
        places = (np.cumsum(layout.is_kept) - 1)[group_of_row[is_kept]]
        kept_strata = None if layout.strata is None else layout.strata[places]
        rows = tuple(map(np.compress, np.split(is_kept, [len(rows[0])]), rows))
        return Arrangement("auto", kept_strata, Blocks(layout.codes[places]), rows, "blocks")


def arrangements(
    samples: Sequence[Array],
    strata: Any = None,
    groups: Any = None,
    names: tuple[str, str] = ("x", "y"),
    takes_blocks: bool = True,
    undo: str = undoing(),
    identities: Sequence[Array] | None = None,
) -> list[Arrangement]:
    """The one or two ways in which to run a test. It notes whatever they do to the rows.

    `identities` has the columns by which two rows are the same, if not all of them.
    """
    layers, clusters = read_design(strata, groups, tuple(map(len, samples)))
    return _Checks(samples, identities or samples, names, layers, clusters, takes_blocks, undo).arrangements()
