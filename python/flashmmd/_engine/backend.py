"""What the statistics need from a device."""

from typing import Any, Protocol

import numpy as np

from .._base.types import Array, Floats, Ints, KernelSpec, TermSpec, Words
from .._kernels.bandwidths import PooledDistances
from .._kernels.bank import Bank
from .._kernels.built_in import Kernel, Measure
from .._rows.samples import Samples
from .._units.labellings import Labellings
from .frame import Extent, Frame
from .histogram import Histogram, Pilot
from .points import PANEL_ROWS, Points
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

    def between(self, a: Points, b: Points, measure: Measure) -> Floats:
        """Return the measure between each row of a and each row of b."""

    def farthest(self, a: Points, b: Points, measure: Measure) -> Floats:
        """Return for each row of b its largest distance from the few rows of a."""

    def survey_runs(
        self, points: Points, pilots: dict[Measure, Pilot], run_rows: int
    ) -> dict[Measure, Histogram]:
        """Return histograms of the distances within each run of this many rows."""

    def unit_table(
        self, points: Points, terms: list[TermSpec], starts: Ints, weights: Floats | None = None
    ) -> tuple[Any, Floats]:
        """Return the tables between the units that begin at `starts`, and rows of their features' totals.

        With `weights`, each pair is multiplied by those of its two rows.
        """

    def tables_on_host(self, tables: Any) -> Floats: ...

    def permute_tables(self, tables: Any, words: Words) -> tuple[Floats, Floats]:
        """Return `split` and `both`, as in PairSums, for these labellings of the units."""

    def sums_by_row(self, points: Points, terms: list[TermSpec], starts: Ints) -> tuple[Floats, Floats]:
        """Return each row's sums over each unit's other rows, and rows of their features' totals."""

    def sums_of_marked(
        self,
        points: Points,
        terms: list[TermSpec],
        scores: Floats,
        labellings: Labellings,
        start: int,
        stop: int,
    ) -> tuple[Floats, Floats]:
        """Return for each labelling the sums over its pairs of marked rows, and of those rows' scores."""


def remoteness(backend: Backend, points: Points, sample: Ints, measure: Measure) -> Floats:
    """Return each row's distance from the median of the sampled ones."""
    median = np.median(points.take(sample), axis=0)
    centre = Points(np.repeat(median[None, :, None], PANEL_ROWS, axis=2), 1, points.frame)
    return backend.farthest(centre, points, measure)
