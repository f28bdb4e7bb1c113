"""The table engine on the pairs within boxes of nearby rows (csrc/cpu/scattered_units.hpp)."""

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
from .sums import positions_by_measure


class NearTable:
    """Replaces a kernel by its value in the middle of each bin."""

    def __init__(
        self,
        kernels: Sequence[Kernel],
        binnings: Mapping[Measure, tuple[_cpu.SlotMap, Ints]],
        box_rows: int,
        units: int,
        runtime: Runtime,
    ) -> None:
        require_copies((len(kernels) + PANEL_ROWS) * units**2, "Use fewer kernels.")
        self._kernels, self._binnings, self._runtime = kernels, binnings, runtime
        self._box_rows, self._units = box_rows, units
        self._positions = positions_by_measure(kernels, binnings)
        self._sums = dict.fromkeys(binnings, np.zeros(()))  # Each becomes (units, units, kernels).

    def add(self, points: Points, unit_of_row: NDArray[np.uint16]) -> None:
        runner, boxes = self._runtime.runner, (*points.native, self._box_rows, unit_of_row, self._units)
        for measure, (slot_map, bins) in self._binnings.items():
            specs = points.specs([self._kernels[k] for k in self._positions[measure]])
            starts = slot_starts(slot_map, bins)
            # Distance 0 has the first bin to itself, and the last bin has no end.
            middles = np.concatenate([[0], (starts[1:-1] + starts[2:]) / 2, starts[-1:]])
            values = np.zeros((len(bins), len(specs) + -len(specs) % PANEL_ROWS), np.float32)
            with np.errstate(over="ignore"):  # The caller reports an overflow.
                values[:, : len(specs)] = runner.evaluate(specs, middles).T
            slots_in_bin = np.diff(bins, append=slot_map.size)
            bin_of_slot = np.repeat(np.arange(len(bins), dtype=np.uint16), slots_in_bin)
            sums = runner.near_table(*boxes, measure, slot_map, bin_of_slot, values)
            self._sums[measure] = np.add(self._sums[measure], sums, dtype=np.float64)

    def tables(self) -> Floats:
        """Return the sums as upper triangular tables of shape (kernels, units, units)."""
        sums = np.empty((len(self._kernels), self._units, self._units))
        for measure, positions in self._positions.items():
            sums[positions] = np.moveaxis(self._sums[measure], 2, 0)[: len(positions)]
        return np.ascontiguousarray(np.triu(sums) + np.triu(sums.transpose(0, 2, 1), 1))
