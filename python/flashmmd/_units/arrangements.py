"""Decides which rows a test takes and which it keeps together, to fit rows that are not independent.

These checks read the labels. So a test also runs without regard to copies and blocks, and reports the larger
p-value. That keeps the level exact on independent rows, whatever the checks decide.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from .._base.arrays import row_chunks
from .._base.mapped import release
from .._base.record import versus
from .._base.remarks import cannot_tell, how_to_undo, note
from .._base.scratch import scratch_array
from .._base.sparse import SparseRows, rows_at
from .._base.types import Array, Bools, Floats, Ints, Words
from .blocks import BlockLayout
from .dependence import Dependence, find_dependence, group_means
from .design import Blocks, by_first_appearance, read_design
from .reach import within_reach
from .repeats import Repeats, row_prints
from .row_labels import RowLabels
from .weights import FEWEST_UNITS, effective_size, independent_units, normalised

_THINNING = 2  # Thinning keeps one row in this many times the reach of the dependence.
_FEWEST_THINNED = 8  # With fewer rows left in a sample, the verdict is "cannot tell".
_CHAIN_SHARE = 0.25  # A sample may be a Markov chain if this share of its rows repeat the one before.

Rows: TypeAlias = tuple[Ints, ...]  # This lists some rows of each sample.


@dataclass(frozen=True)
class Arrangement:
    """One way to run a test. `strata` and `groups` are as the tests take them, for the chosen rows."""

    permute: str
    strata: Any = None
    groups: Any = None
    rows: Rows | None = None  # None stands for all rows.
    permuted: str | None = None  # The result says this, if it is not what the test itself permutes.
    twins: Ints | None = None  # If the samples share rows, this has a code that is equal for equal rows.
    weights: Floats | None = None  # These are of the chosen rows, and add up to 1 in each sample.
    can_tell: bool = True  # This is false if weighted rows are too dependent for any p-value but 1.

    def take(self, samples: Sequence[Array]) -> list[Array]:
        if self.rows is None:
            return list(samples)
        return [take_rows(sample, rows) for sample, rows in zip(samples, self.rows, strict=True)]


def take_rows(sample: Array, rows: Ints) -> Array:
    if isinstance(sample, SparseRows):
        return rows_at(sample, rows)
    taken = scratch_array((len(rows), *sample.shape[1:]), sample.dtype)
    for chunk in row_chunks(len(rows), sample[0].size, multiple=64):
        taken[chunk] = sample[rows[chunk]]
        release(sample)
    return taken


def _kept(is_left_out: Bools, sizes: tuple[int, ...]) -> Rows:
    return tuple(np.flatnonzero(~part) for part in np.split(is_left_out, sizes[:1]))


@dataclass(frozen=True)
class _Checks:
    samples: Sequence[Array]
    identities: Sequence[Array]  # These are the columns by which two rows are the same.
    names: tuple[str, str]
    strata: RowLabels | None
    groups: RowLabels | None
    takes_blocks: bool
    undo: str
    weights: Floats | None

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.samples))

    def _codes(self, labels: RowLabels, rows: Rows) -> list[Ints]:
        return list(map(np.take, np.split(labels.codes, self.sizes[:1]), rows))

    def _weights(self, rows: Rows) -> Floats | None:
        return None if self.weights is None else self.weights[np.append(rows[0], self.sizes[0] + rows[1])]

    def _merging(self, is_copy: Bools, prints: Words) -> "_Checks":
        """Return these checks with the weight of each such copy added to its original's."""
        if self.weights is None:
            return self
        weights = self.weights.copy()
        for sample in (slice(self.sizes[0]), slice(self.sizes[0], None)):
            first_rows, kinds = np.unique(prints[sample], return_index=True, return_inverse=True)[1:]
            weights[sample][first_rows] += np.bincount(kinds, weights[sample] * is_copy[sample])
        return replace(self, weights=weights)

    def _of(self, rows: Rows, permuted: str | None = None) -> Arrangement:
        """Return the arrangement of these rows under the caller's strata and groups."""
        strata, groups = (
            labels and replace(labels, codes=np.concatenate(self._codes(labels, rows)))
            for labels in (self.strata, self.groups)
        )
        return Arrangement("auto", strata, groups, rows, permuted, weights=self._weights(rows))

    def _is_testable(self, rows: Rows) -> bool:
        if self.groups is not None and not all(np.ptp(codes) for codes in self._codes(self.groups, rows)):
            return False
        strata = [] if self.strata is None else self._codes(self.strata, rows)
        return not strata or bool(np.isin(strata[0], strata[1]).any())

    def _opening(self, noun: str, dependence: Dependence) -> str:
        where = " and ".join(itertools.compress(self.names, dependence.samples))
        return f"{noun} of {where} follow their neighbours, so"

    def arrangements(self) -> list[Arrangement]:
        first = Arrangement("auto", self.strata, self.groups, weights=self.weights)
        is_out = np.zeros(sum(self.sizes), np.bool_)
        if repeats := Repeats.of(row_prints(self.identities), self.sizes):
            twins = repeats.prints.view(np.int64)
            if self.weights is not None:
                if repeats.are_all_shared or repeats.shared() is not None:
                    first, repeats = replace(first, twins=twins), self._keeping_shared(repeats)
            elif (is_aside := self._shared(repeats)) is not None:
                is_out, rows = is_aside, _kept(is_aside, self.sizes)
                first = replace(self._of(rows), twins=twins)
                repeats = Repeats.of(repeats.prints[~is_out], tuple(map(len, rows)))
            elif repeats.are_all_shared:
                first = replace(first, twins=twins)
        guarded = (repeats and self._without_copies(repeats, is_out)) or self._spaced(first.rows)
        if guarded is not None and guarded.weights is not None:
            return self._if_enough(first, guarded, guarded.weights)
        return [first] if guarded is None else [first, guarded]

    def _if_enough(self, first: Arrangement, guarded: Arrangement, weights: Floats) -> list[Arrangement]:
        """Return both weighted arrangements, unless the guarded one leaves too few units for the level."""
        sizes, groups = tuple(map(len, guarded.rows or ())), guarded.groups and guarded.groups.codes
        fewest = min(effective_size(by_unit) for _, by_unit in independent_units(weights, groups, sizes))
        if fewest >= FEWEST_UNITS:
            return [first, replace(guarded, weights=normalised(weights, sizes))]
        cannot_tell(
            f"One sample's rows are worth only {int(fewest)} independent ones, and a test with weights needs "
            f"{FEWEST_UNITS}. Use a longer stretch of rows."
        )
        return [replace(first, can_tell=False)]

    def _shared(self, repeats: Repeats) -> Bools | None:
        """Return a mask of the rows to set aside for being in both samples, or None."""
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
        left = versus(tuple(map(len, rows)))
        note(f"{count:,} rows are in both samples, and were set aside to leave {left}. {self.undo}")
        return is_aside

    def _keeping_shared(self, repeats: Repeats) -> Repeats | None:
        """Return the repeats within each sample. A shared row may have two weights, so it must stay."""
        count = repeats.counts[0, repeats.counts[1] > 0].sum()
        note(f"{count:,} rows are in both samples. With weights they stay, and may hide a difference.")
        return Repeats.of(repeats.prints + (np.arange(sum(self.sizes)) >= self.sizes[0]), self.sizes)

    def _without_copies(self, repeats: Repeats, is_out: Bools) -> Arrangement | None:
        """Return the arrangement that counts copies once, or None. `repeats` are among the rows not out."""

        def without(is_chosen: Bools) -> Rows:
            is_left_out = is_out.copy()
            is_left_out[~is_out] = is_chosen
            return _kept(is_left_out, self.sizes)

        is_copy = repeats.copies()
        if is_copy is None or not repeats.are_accidents(self.identities, without(is_copy)):
            return None
        if self.groups is not None:  # A group already keeps the copies within it together.
            is_copy &= ~repeats.stay_within(self.groups.codes[~is_out])
        if not is_copy.any() or not self._is_testable(originals := without(is_copy)):
            return None
        # A chain that stays in place repeats its row on purpose, and a block holds such copies.
        is_far = is_copy & np.append(True, np.diff(repeats.prints) != 0)
        may_be_chain = np.count_nonzero(is_copy & ~is_far) > _CHAIN_SHARE * min(self.sizes)
        is_dependent = may_be_chain or self.groups is not None or self._dependence(originals)
        spaced = self._merging(is_far, repeats.prints)._spaced(without(is_far)) if is_dependent else None
        if count := np.count_nonzero(is_far if spaced else is_copy):
            counted = "counted once" + ", with the sum of its weights" * (self.weights is not None)
            note(f"{count:,} rows are copies of others in their sample, so each {counted}. {self.undo}")
        return spaced or self._merging(is_copy, repeats.prints)._of(originals, "copies")

    def _by_stratum(self, chosen: Rows | None) -> Rows:
        rows = chosen or tuple(np.arange(size) for size in self.sizes)
        if self.strata is None:
            return rows
        by_code = (np.argsort(codes, kind="stable") for codes in self._codes(self.strata, rows))
        return tuple(map(np.take, rows, by_code))

    def _dependence(self, rows: Rows | None) -> Dependence | None:
        if self.strata is None:
            return find_dependence(self.samples, rows or (None, None), (None, None))
        strata = np.split(self.strata.codes, self.sizes[:1])
        return find_dependence(self.samples, self._by_stratum(rows), strata)

    def _blocks(
        self, noun: str, dependence: Dependence, counts: list[int], strata: Ints | None
    ) -> BlockLayout:
        """Return the layout, and note it. Weighted blocks are not permuted, so they need no matching."""
        is_permuted = self.weights is None
        dependence = replace(dependence, run_alike=dependence.run_alike and is_permuted)
        layout = BlockLayout.of(dependence, counts, strata)
        fate = layout.description(noun.lower(), "permuted" if is_permuted else "kept together")
        note(f"{self._opening(noun, dependence)} {fate} {self.undo}")
        return layout

    def _spaced(self, chosen: Rows | None) -> Arrangement | None:
        """Return blocks of the chosen rows, or one row in so many. Return None unless they are dependent."""
        if self.groups is not None:
            return self._blocks_of_groups(self.groups, self._by_stratum(chosen))
        if (dependence := self._dependence(chosen)) is None:
            return None
        rows, opening = self._by_stratum(chosen), self._opening("Rows", dependence)
        # Blocks of dependent rows would differ from those of independent ones, even if the rows are alike.
        if all(dependence.samples) and self.takes_blocks:
            strata = None if self.strata is None else np.concatenate(self._codes(self.strata, rows))
            layout = self._blocks("Rows", dependence, list(map(len, rows)), strata)
            rows = tuple(map(np.compress, np.split(layout.is_kept, [len(rows[0])]), rows))
            return Arrangement(
                "auto", layout.strata, Blocks(layout.codes), rows, "blocks", weights=self._weights(rows)
            )
        step = _THINNING * dependence.reach + 1  # An odd step meets all the phases of most cycles.
        pairs = zip(rows, dependence.samples, strict=True)
        rows = tuple(part[:: min(step, len(part) - 1)] if is_thinned else part for part, is_thinned in pairs)
        note(f"{opening} the test took one in {step:,} of them. {self.undo}")
        fewest = min(map(len, itertools.compress(rows, dependence.samples)))
        is_testable = self._is_testable(rows)
        if self.weights is None and (fewest < _FEWEST_THINNED or not is_testable):
            cannot_tell(f"The rows are worth only {fewest} independent ones. Use a longer stretch of rows.")
        return self._of(rows, "blocks") if is_testable else None

    def _blocks_of_groups(self, groups: RowLabels, rows: Rows) -> Arrangement | None:
        """Return blocks of groups, if they are dependent when read in the order of their first rows."""
        codes, first_rows = zip(*map(by_first_appearance, self._codes(groups, rows)), strict=True)
        means = list(map(group_means, self.samples, rows, codes))
        row_strata = [] if self.strata is None else self._codes(self.strata, rows)
        strata = [codes[first] for codes, first in zip(row_strata, first_rows, strict=False)]
        if (dependence := find_dependence(means, (None, None), strata or (None, None))) is None:
            return None
        layout = self._blocks(
            "Groups", dependence, list(map(len, means)), np.concatenate(strata) if strata else None
        )
        group_of_row = np.concatenate([codes[0], codes[1] + len(means[0])])
        is_kept = layout.is_kept[group_of_row]
        places = (np.cumsum(layout.is_kept) - 1)[group_of_row[is_kept]]
        kept_strata = None if layout.strata is None else layout.strata[places]
        rows = tuple(map(np.compress, np.split(is_kept, [len(rows[0])]), rows))
        return Arrangement(
            "auto", kept_strata, Blocks(layout.codes[places]), rows, "blocks", weights=self._weights(rows)
        )


def arrangements(
    samples: Sequence[Array],
    strata: Any = None,
    groups: Any = None,
    names: tuple[str, str] = ("x", "y"),
    takes_blocks: bool = True,
    undo: str = how_to_undo(),
    identities: Sequence[Array] | None = None,
    weights: Floats | None = None,
) -> list[Arrangement]:
    """Return the one or two ways in which to run a test, and note whatever they do to the rows.

    `identities` has the columns by which two rows are the same, if that is not all of them.
    """
    strata, groups = read_design(strata, groups, tuple(map(len, samples)))
    weights = None if weights is None else within_reach(samples, weights, names, undo)
    checks = _Checks(samples, identities or samples, names, strata, groups, takes_blocks, undo, weights)
    return checks.arrangements()
