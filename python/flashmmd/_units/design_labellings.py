"""The labellings that a design allows. They all mark the same side, even where it is the larger one."""

from __future__ import annotations

import abc
import functools
import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from .. import _cpu
from .._base import machine
from .._base.arrays import row_chunks, slices
from .._base.seed import Seed, Stream
from .._base.types import Bools, Ints, Words
from .design import Design
from .labellings import JoinedLabellings, Labellings, on_cpu, pack, subsets

if TYPE_CHECKING:
    from .labellings import Runner

_COUNTING_CHUNK = 4096  # The marked rows of this many labellings are counted at once, to bound the memory.


@dataclass(frozen=True)
class _DesignLabellings(abc.ABC):
    design: Design
    count: int

    @abc.abstractmethod
    def words(self, runner: Runner, start: int, stop: int) -> Words: ...

    def marked(self) -> Ints:
        return self._marked

    @functools.cached_property
    def _marked(self) -> Ints:
        design = self.design
        if design.has_fixed_sizes:
            return np.array([design.sizes[design.observed].sum()])
        runner, sizes = _cpu.Runner(machine.instruction_set(), 1, None), design.sizes[None].astype(np.float64)
        words = (
            labellings_by_unit(self).words(runner, c.start, c.stop)
            for c in slices(self.count, _COUNTING_CHUNK)
        )
        return np.concatenate([runner.marked_sums(sizes, chunk)[0] for chunk in words]).astype(np.int64)


@dataclass(frozen=True)
class RandomDesignLabellings(_DesignLabellings):
    """The observed labelling, then independent uniform draws."""

    key: int

    def words(self, runner: Runner, start: int, stop: int) -> Words:
        design = self.design
        units = design.unit_of_row.astype(np.uint32), design.stratum_starts, design.marked_units
        observed = pack(design.observed[None, design.unit_of_row])
        return on_cpu(runner).stratified_labels(self.key, start, stop - start, *units, observed)


@dataclass(frozen=True)
class EnumeratedDesignLabellings(_DesignLabellings):
    """Every labelling, the observed one first. Its number, in mixed radix, picks a subset in each stratum."""

    majority: Bools  # For each unit, this is the mark that most units of its stratum have.
    minorities: list[Ints]  # For each mixed stratum, the rows of this list the units that may have the other.

    @classmethod
    def of(cls, design: Design, count: int) -> EnumeratedDesignLabellings:
        majority = np.repeat(2 * design.marked_units > design.units, design.units)
        minorities = []
        for stratum in design.mixed_strata:
            start, stop = design.stratum_starts[stratum : stratum + 2]
            in_majority = design.observed[start:stop] == majority[start]
            minorities.append(start + subsets(~in_majority))
        return cls(design, count, majority, minorities)

    def words(self, runner: Runner, start: int, stop: int) -> Words:
        numbers, chunks = np.arange(start, stop), row_chunks(stop - start, len(self.design.unit_of_row))
        return np.hstack([pack(self._marks(numbers[chunk])) for chunk in chunks])

    def _marks(self, numbers: Ints) -> Bools:
        in_minority = np.zeros((len(numbers), len(self.majority)), np.bool_)
        for choices in self.minorities:
            numbers, chosen = np.divmod(numbers, len(choices))
            np.put_along_axis(in_minority, choices[chosen], True, axis=1)
        return np.asarray((in_minority != self.majority)[:, self.design.unit_of_row])


def design_of(labellings: Labellings) -> Design | None:
    """Return the units and strata that the labellings keep to, or None if any row may go anywhere."""
    if isinstance(labellings, JoinedLabellings):
        return design_of(labellings.head)
    return labellings.design if isinstance(labellings, _DesignLabellings) else None


def moved_units(labellings: Labellings) -> Design | None:
    """Return the batches or groups that the labellings move whole, or None if they move rows."""
    design = design_of(labellings)
    return design if design is not None and len(design.observed) < len(design.unit_of_row) else None


def labellings_by_unit(labellings: Labellings) -> Labellings:
    """Return the same labellings, with one mark for each unit in place of each row."""
    if isinstance(labellings, JoinedLabellings):
        return JoinedLabellings(labellings_by_unit(labellings.head), labellings_by_unit(labellings.tail))
    if not isinstance(labellings, _DesignLabellings):
        return labellings
    design = labellings.design
    return replace(labellings, design=replace(design, unit_of_row=np.arange(len(design.observed))))


def design_labellings(design: Design, n_resamples: int, seed: Seed) -> Labellings:
    """Return the observed labelling and `n_resamples` random ones, or all if there are no more than that."""
    count, mixed = 1, design.mixed_strata
    for units, marked in zip(design.units[mixed].tolist(), design.marked_units[mixed].tolist(), strict=True):
        # There are at least 2^minority subsets, which spares computing a huge binomial coefficient.
        is_huge = min(marked, units - marked) >= n_resamples.bit_length()
        if is_huge or (count := count * math.comb(units, marked)) > n_resamples:
            return RandomDesignLabellings(design, n_resamples + 1, seed.key(Stream.LABELS))
    return EnumeratedDesignLabellings.of(design, count)
