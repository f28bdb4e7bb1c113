"""What a near-linear test learns before its pass over the rows, from a label-blind sample of them."""

from dataclasses import dataclass, replace

import numpy as np

from .._base.seed import Seed, Stream
from .._base.types import Array, Ints
from .._kernels.bank import Bank
from .._kernels.built_in import DISTANCES, Kernel, Precomputed
from .._rows.reader import Reader
from .cpu import CpuBackend
from .frame import SAMPLE_ROWS, Extent, Frame, distance_frame
from .points import Points
from .runtime import Runtime

_REFERENCE_ROWS, _QUANTILE_ROWS = 4096, 1024


def require_built_in(bank: Bank, name: str) -> None:
    if own := bank.own_kernels:
        raise TypeError(
            f"{name} evaluates kernels in native code, so it cannot use {own[0]}. Use the full test."
        )
    if isinstance(bank.templates[0], Precomputed):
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
    rows: Array  # a uniformly random subset of the pooled rows, in random order
    extent: Extent  # of all the rows

    @classmethod
    def of(cls, reader: Reader, seed: Seed, order: Ints | None = None) -> "Reference":
        """With a label-blind `order`, the same positions in it are drawn wherever the rows are stored."""
        size = min(reader.rows, _REFERENCE_ROWS)
        drawn = seed.generator(Stream.REFERENCE).choice(reader.rows, size, replace=False)
        rows = reader.take(drawn if order is None else order[drawn])
        lowest, highest = reader.extremes()
        extent = Extent.of(rows, np.arange(min(size, SAMPLE_ROWS)))
        return cls(rows, replace(extent, lowest=lowest, highest=highest))

    def frame(self, smallest_bandwidth: float = np.inf) -> Frame:
        """For distances: float32 wherever that keeps enough digits. `Points.of` puts any batch in it."""
        return distance_frame(self.extent, True, smallest_bandwidth)

    def kernels(self, bank: Bank, runtime: Runtime) -> tuple[Kernel, ...]:
        """The bank, with its grids read from the distances among the first rows."""
        points = Points.of(self.rows[:_QUANTILE_ROWS], self.frame())
        backend = CpuBackend(runtime)
        return bank.kernels({m: backend.exact_distances(points, m) for m in bank.wanted_distances})
