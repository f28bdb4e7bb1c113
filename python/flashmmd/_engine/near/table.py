"""The table engine on the pairs within blocks of nearby rows (csrc/cpu/scattered_units.hpp)."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ... import _cpu
from ..._base.machine import require_copies
from ..._base.types import Floats, Ints
from ..._kernels.built_in import Kernel, Measure
from ..histogram import slot_starts
from ..points import PANEL_ROWS, Points
from ..runtime import Runtime


class NearTable:
    """A kernel is replaced by its value in the middle of each bin."""

    def __init__(
        self,
        kernels: Sequence[Kernel],
        binnings: Mapping[Measure, tuple[_cpu.SlotMap, Ints]],
        block_rows: int,
        units: int,
        runtime: Runtime,
    ) -> None:
        require_copies((len(kernels) + PANEL_ROWS) * units**2, "Use fewer kernels.")
        self._kernels, self._binnings, self._block_rows, self._runtime = (
            kernels,
            binnings,
            block_rows,
            runtime,
        )
        self._units, self._sums = units, dict.fromkeys(binnings, np.zeros(()))  # each (units, units, kernels)

    def add(self, points: Points, unit_of_row: NDArray[np.uint16]) -> None:
        runner, units = self._runtime.runner, self._units
        for measure, (slot_map, bins) in self._binnings.items():
            own = self._positions(measure)
            starts = slot_starts(slot_map, bins)
            # Distance 0 has the first bin to itself, and the last bin has no end.
            middles = np.concatenate([[0], (starts[1:-1] + starts[2:]) / 2, starts[-1:]])
            values = np.zeros((len(bins), len(own) + -len(own) % PANEL_ROWS), np.float32)
            with np.errstate(over="ignore"):  # the caller reports an overflow
                values[:, : len(own)] = runner.evaluate(
                    points.specs([self._kernels[k] for k in own]), middles
                ).T
            bin_of_slot = np.repeat(
                np.arange(len(bins), dtype=np.uint16), np.diff(bins, append=slot_map.size)
            )
            found = runner.near_table(
                points.panels,
                points.rows,
                self._block_rows,
                unit_of_row,
                units,
                measure,
                slot_map,
                bin_of_slot,
                values,
            )
            self._sums[measure] = np.add(self._sums[measure], found, dtype=np.float64)

    def _positions(self, measure: Measure) -> list[int]:
        return [k for k, kernel in enumerate(self._kernels) if kernel._measure == measure]

    def tables(self) -> Floats:
        """As (kernels, units, units), upper triangular."""
        sums = np.empty((len(self._kernels), self._units, self._units))
        for measure, found in self._sums.items():
            own = self._positions(measure)
            sums[own] = np.moveaxis(found, 2, 0)[: len(own)]
        return np.ascontiguousarray(np.triu(sums) + np.triu(sums.transpose(0, 2, 1), 1))
