"""What a near-linear test learns before its pass over the rows, from a label-blind sample of them."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.seed import Seed, Stream
from .._base.types import Array, Ints
from .._kernels.bank import Bank
from .._kernels.built_in import DISTANCES, Kernel
from .._rows.reader import Reader
from .cpu import CpuBackend
from .frame import SAMPLE_ROWS, Extent, Frame, distance_frame
from .points import Points
from .runtime import Runtime

_REFERENCE_ROWS = 4096  # This many rows are enough for the most landmarks.
_QUANTILE_ROWS = 1024  # The distances among this many give the bandwidths.


def require_built_in(bank: Bank, name: str) -> None:
    if custom := bank.function_kernels:
        raise TypeError(
            f"{name} evaluates kernels in native code, so it cannot use {custom[0]}. Use the full test."
        )
    if not bank.reads_data:
        raise ValueError(
            f"{name} cannot use a Precomputed kernel, whose matrix is quadratic already. Use the full test."
        )


def require_distance_kernels(bank: Bank, name: str, remedy: str) -> None:
    require_built_in(bank, name)
    for kernel in bank.templates:
        if kernel._measure not in DISTANCES:
            raise ValueError(f"{name} takes kernels that are functions of a distance, not {kernel}. {remedy}")


@dataclass(frozen=True)
class Reference:
    rows: Array  # These are a uniformly random subset of the pooled rows, in random order.
    extent: Extent  # This covers all the rows.

    @classmethod
    def of(cls, reader: Reader, seed: Seed, order: Ints | None = None) -> "Reference":
        """Draw the rows. Given a label-blind `order`, draw the same positions in it for any storage."""
        size = min(reader.rows, _REFERENCE_ROWS)
        drawn = seed.generator(Stream.REFERENCE).choice(reader.rows, size, replace=False)
        rows = reader.take(drawn if order is None else order[drawn])
        lowest, highest = reader.extremes()
        extent = Extent.of(rows, np.arange(min(size, SAMPLE_ROWS)))
        return cls(rows, replace(extent, lowest=lowest, highest=highest))

    def frame(self, smallest_bandwidth: float = np.inf) -> Frame:
        """Return a frame for distances, in float32 if that keeps enough digits. It fits any chunk."""
        return distance_frame(self.extent, True, smallest_bandwidth)

    def kernels(self, bank: Bank, runtime: Runtime) -> tuple[Kernel, ...]:
        """Return the bank's kernels, with their grids read from the distances among the first rows."""
        points = Points.of(self.rows[:_QUANTILE_ROWS], self.frame())
        backend = CpuBackend(runtime)
        return bank.kernels({m: backend.exact_distances(points, m) for m in bank.wanted_distances})
