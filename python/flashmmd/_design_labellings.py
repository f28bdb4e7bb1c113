"""The labellings that a design allows. They all mark the same side, even where it is the larger one."""

from __future__ import annotations

import abc
import functools
import itertools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from . import _cpu, _machine
from ._design import Design
from ._input import row_chunks
from ._labels import Labellings, pack, require_table
from ._seed import Seed, Stream
from ._types import Bools, Ints, Words

if TYPE_CHECKING:
    from ._labels import Runner

_COUNTING_CHUNK = 512
_BITS_IN_BYTE = np.array([byte.bit_count() for byte in range(256)], np.uint8)


def _cpu_runner(threads: int) -> _cpu.Runner:
    return _cpu.Runner(_machine.instruction_set(), threads, None)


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
            return np.array([np.count_nonzero(design.observed[design.unit_of_row])])
        _machine.require_memory(16 * self.count, "Use fewer resamples.")
        runner, counts = _cpu_runner(1), []
        for start in range(0, self.count, _COUNTING_CHUNK):
            words = self.words(runner, start, min(start + _COUNTING_CHUNK, self.count))
            by_byte = _BITS_IN_BYTE[words.view(np.uint8)].sum(axis=0, dtype=np.int64)
            counts.append(by_byte.reshape(-1, 8).sum(axis=1))
        return np.concatenate(counts)


@dataclass(frozen=True)
class RandomDesignLabellings(_DesignLabellings):
    """The observed labelling, then independent uniform draws."""

    key: int

    def words(self, runner: Runner, start: int, stop: int) -> Words:
        design = self.design
        on_cpu = runner if isinstance(runner, _cpu.Runner) else _cpu_runner(_machine.default_threads())
        return on_cpu.stratified_labels(
            self.key,
            start,
            stop - start,
            design.unit_of_row.astype(np.uint32),
            design.stratum_starts,
            design.marked_units,
            pack(design.observed[None, design.unit_of_row]),
        )


@dataclass(frozen=True)
class EnumeratedDesignLabellings(_DesignLabellings):
    """Every labelling, the observed one first. Its number, in mixed radix, picks a subset in each stratum."""

    majority: Bools  # per unit: the mark that most units of its stratum have
    minorities: list[Ints]  # per mixed stratum, (subsets, size): the units that have the other mark

    @classmethod
    def of(cls, design: Design, count: int) -> EnumeratedDesignLabellings:
        majority = np.repeat(2 * design.marked_units > design.units, design.units)
        minorities = []
        for stratum in design.mixed_strata:
            start, stop = design.stratum_starts[stratum : stratum + 2]
            in_majority = design.observed[start:stop] == majority[start]
            size = int(np.count_nonzero(~in_majority))
            subset_count = math.comb(stop - start, size)
            require_table(subset_count, size)
            subsets = itertools.combinations((start + np.argsort(in_majority, kind="stable")).tolist(), size)
            table = np.fromiter(itertools.chain.from_iterable(subsets), np.int64, subset_count * size)
            minorities.append(table.reshape(subset_count, size))
        return cls(design, count, majority, minorities)

    def words(self, runner: Runner, start: int, stop: int) -> Words:
        numbers, chunks = np.arange(start, stop), row_chunks(stop - start, len(self.design.unit_of_row))
        return np.hstack([pack(self._marks(numbers[chunk])) for chunk in chunks])

    def _marks(self, numbers: Ints) -> Bools:
        in_minority = np.zeros((len(numbers), len(self.majority)), np.bool_)
        for subsets in self.minorities:
            numbers, chosen = np.divmod(numbers, len(subsets))
            np.put_along_axis(in_minority, subsets[chosen], True, axis=1)
        return np.asarray((in_minority != self.majority)[:, self.design.unit_of_row])


def design_labellings(design: Design, n_resamples: int, seed: Seed) -> Labellings:
    """The observed labelling and `n_resamples` random ones, or all of them if there are no more than that."""
    count, mixed = 1, design.mixed_strata
    for units, marked in zip(design.units[mixed].tolist(), design.marked_units[mixed].tolist(), strict=True):
        # There are at least 2^minority subsets, which spares computing a huge binomial coefficient.
        is_huge = min(marked, units - marked) >= n_resamples.bit_length()
        if is_huge or (count := count * math.comb(units, marked)) > n_resamples:
            return RandomDesignLabellings(design, n_resamples + 1, seed.key(Stream.LABELS))
    return EnumeratedDesignLabellings.of(design, count)
