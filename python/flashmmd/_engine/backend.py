"""What the statistics need from a device."""

from typing import Any, Protocol

import numpy as np

from .._base.types import Array, Floats, Ints, KernelSpec, Words
from .._kernels.bandwidths import PooledDistances
from .._kernels.bank import Bank
from .._kernels.built_in import Kernel, Measure
from .._rows.samples import Samples
from .._units.labellings import Labellings
from .frame import Extent, Frame
from .histogram import Histogram, Pilot
from .points import Points
from .runtime import Runtime
from .sums import PairSums

# This is (split, both, moments), as in csrc/core/pair_sums.hpp.
NativeSums = tuple[Floats, Floats, Floats]


class Rows(Protocol):
    """The pooled rows, wherever they are."""

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def extent(self, sample: Ints) -> Extent: ...

    def points(self, frame: Frame) -> Points: ...

    def on_host(self) -> Array: ...


class Backend(Protocol):
    """Runs passes on a device. Panels and labels are in its own memory, and everything else is NumPy."""

    @property
    def name(self) -> str: ...

    @property
    def fast_engine(self) -> str:
        """Return the name that results give to the engine behind `fast_sums`."""

    @property
    def runtime(self) -> Runtime: ...

    def load(self, samples: Samples, order: Ints | None) -> Rows: ...

    def labels(self, labellings: Labellings, start: int, stop: int) -> Any: ...

    def labels_on_host(self, labellings: Labellings, start: int, stop: int) -> Words: ...

    def pair_measures(self, points: Points, measure: Measure, first: Ints, second: Ints) -> Floats: ...

    def pilot(self, points: Points, measure: Measure, sample: Ints) -> Pilot: ...

    def survey(self, points: Points, pilots: dict[Measure, Pilot]) -> dict[Measure, Histogram]:
        """Return histograms of all the distances."""

    def exact_distances(self, points: Points, measure: Measure) -> PooledDistances: ...

    def gram(self, points: Points, specs: list[KernelSpec], labels: Any) -> NativeSums:
        """Return the sums of these kernels, which all read one measure."""

    def gram_of_matrix(self, matrix: Array, index: Ints, labels: Any) -> NativeSums: ...

    def fast_sums(
        self,
        points: Points,
        bank: Bank,
        labellings: Labellings,
        sample: Ints,
        may_approximate: bool,
        sums: PairSums,
    ) -> tuple[tuple[Kernel, ...], list[int]]:
        """Fill `sums` for the kernels that the fast path resolves. Return all kernels and those positions."""
