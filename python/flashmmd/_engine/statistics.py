"""The engines' one entry point: chooses an engine for each kernel and turns the sums into statistics."""

import functools
from dataclasses import dataclass

import numpy as np

from .._bank import Bank
from .._input import row_chunks
from .._kernels import DISTANCES, Kernel, Linear, Precomputed
from .._labels import Labellings, unpack
from .._types import Array, Floats, Ints
from . import costs
from .count import count_sums, histogram_distances
from .frame import SAMPLE_ROWS, Extent, centred_frame, distance_frame, identity_frame
from .gram import MOST_ROWS_FOR_EXACT_QUANTILES, MatrixSource, PointSource, Source, exact_distances, gram_sums
from .points import Points
from .runtime import Runtime
from .sums import PairSums

# Float32 distances part statistics that are equal in exact arithmetic by less than this many null deviations.
_FLOAT32_ROUNDING = 1e-5


@dataclass(frozen=True)
class Estimates:
    values: Floats  # (kernels, labellings)
    tolerance: Floats  # per kernel: values closer than this are tied


class KernelStatistics:
    """Every kernel of a bank under every labelling. All the quadratic work happens on construction.

    `random_order` is a permutation of the rows that is independent of the labels; pilots read its start.
    """

    kernels: tuple[Kernel, ...]
    engine: str

    def __init__(
        self,
        rows: Array,
        random_order: Ints,
        bank: Bank,
        labellings: Labellings,
        runtime: Runtime,
        may_bin: bool,
    ) -> None:
        self._rows, self._sample = rows, random_order[:SAMPLE_ROWS]
        self._bank, self._labellings, self._runtime = bank, labellings, runtime
        templates = bank.templates
        costs.require_workspace(len(rows), len(templates), labellings.count, runtime.threads)
        self._sums = PairSums.zeros(len(templates), labellings.count)
        self._counts = self._should_count(may_bin)

        counted: list[int] = []
        if self._counts:
            self.kernels, counted = count_sums(
                self._distance_points, bank, labellings, self._sample, runtime, self._sums
            )
        else:
            self.kernels = self._choose_bandwidths()
        rest = sorted(set(range(len(templates))) - set(counted))
        gram_sums(self._sources(rest), labellings, runtime, self._sums)
        self.engine = "+".join(name for name, used in (("count", counted), ("gram", rest)) if used)
        self._require_finite(self._sums.total + self._sums.split.sum(axis=1))

    def unbiased(self) -> Estimates:
        values, tolerance = self._sums.unbiased(len(self._rows), self._labellings.marked())
        if self._counts or self._rows.dtype == np.float32:
            low, high = np.quantile(values[:, :: 1 + values.shape[1] // 256], (0.1, 0.9), axis=1)
            tolerance += _FLOAT32_ROUNDING * (high - low) / 2
        return Estimates(values, tolerance)

    def biased(self) -> Floats:
        rows, marked = len(self._rows), self._labellings.marked()
        diagonal = self._values(np.arange(rows), np.arange(rows))
        if (diagonal == diagonal[:, :1]).all():
            return self._sums.biased(rows, marked, diagonal[:, :1] * marked, diagonal[:, 0] * rows)
        marked_diagonal = []
        for start, stop in costs.labelling_chunks(self._labellings.count):
            words = self._labellings.words(self._runtime.runner, start, stop)
            for chunk in row_chunks(stop - start, rows):
                marked_diagonal.append(np.einsum("kn,bn->kb", diagonal, unpack(words[:, chunk], rows)))
        return self._sums.biased(rows, marked, np.hstack(marked_diagonal), diagonal.sum(axis=1))

    def paired(self, pairs: Ints) -> Estimates:
        """The wild bootstrap's statistic, for labellings that split each of these pairs."""
        pair_total = self._values(pairs[:, 0], pairs[:, 1]).sum(axis=1)
        return Estimates(self._sums.paired(len(self._rows), pair_total), 2 * self.unbiased().tolerance)

    def sums_of_squares(self) -> Floats:
        """Of each kernel, over the ordered pairs i != j."""
        squares = self._sums.squares.copy()
        # Linear ran on centred rows, which changes this and nothing else.
        if linear := [k for k, kernel in enumerate(self.kernels) if isinstance(kernel, Linear)]:
            source = PointSource.of(Points.of(self._rows, identity_frame(self._extent)), [Linear()])
            no_labels = self._labellings.words(self._runtime.runner, 0, 1)
            squares[linear] = source.sums(self._runtime.runner, no_labels)[2][0, 1]
        self._require_finite(squares)
        return 2 * squares

    def is_blind(self) -> bool:
        """Whether the rows differ and yet every kernel takes one value on all pairs."""
        pairs = len(self._rows) * (len(self._rows) - 1) / 2
        with np.errstate(all="ignore"):
            constant = (self._sums.total / pairs) ** 2 >= self._sums.squares / pairs * (1 - 1e-15)
            constant &= np.ptp(self._sums.split, axis=1) <= 1e-14 * np.abs(self._sums.total)
        return bool(constant.all() and self._extent.reach.any())

    def _should_count(self, may_bin: bool) -> bool:
        templates, engine = self._bank.templates, self._runtime.engine
        measures = [kernel._measure for kernel in templates if kernel._measure in DISTANCES]
        if engine == "count" and len(measures) < len(templates):
            other = next(kernel for kernel in templates if kernel._measure not in DISTANCES)
            raise ValueError(
                f"engine='count' serves kernels that are functions of a distance, and {other} is not. "
                "Use engine='auto' or 'gram'."
            )
        if engine != "auto" or not may_bin or not measures:
            return engine == "count"
        (rows, columns), labellings = self._rows.shape, self._labellings.count
        counting = costs.COUNT_SETUP_SECONDS + costs.count_seconds(
            rows, columns, len(set(measures)), labellings
        )
        return counting < costs.gram_seconds(rows, columns, len(measures), labellings)

    def _choose_bandwidths(self) -> tuple[Kernel, ...]:
        wanted = self._bank.wanted_distances
        if wanted and len(self._rows) > MOST_ROWS_FOR_EXACT_QUANTILES:
            return self._bank.kernels(
                histogram_distances(self._distance_points, wanted, self._sample, self._runtime)
            )
        return self._bank.kernels(
            {m: exact_distances(self._distance_points, m, self._runtime.runner) for m in wanted}
        )

    @functools.cached_property
    def _extent(self) -> Extent:
        return Extent.of(self._rows, self._sample)

    @functools.cached_property
    def _distance_points(self) -> Points:
        allow_float32 = self._counts or self._rows.dtype == np.float32
        return Points.of(
            self._rows, distance_frame(self._extent, allow_float32, self._bank.smallest_given_bandwidth)
        )

    def _sources(self, positions: list[int]) -> list[tuple[Source, list[int]]]:
        sources: list[tuple[Source, list[int]]] = []
        groups: dict[str, list[int]] = {}
        for k in positions:
            kernel = self.kernels[k]
            if isinstance(kernel, Precomputed):
                sources.append((MatrixSource.of(self._rows, kernel), [k]))
            else:
                kind = "distance" if kernel._measure in DISTANCES else type(kernel).__name__
                groups.setdefault(kind, []).append(k)
        for kind, group in groups.items():
            if kind == "distance":
                points = self._distance_points
            else:
                # A shift leaves Linear's MMD² as it is, so it need not lose digits to an offset.
                points = Points.of(
                    self._rows, (centred_frame if kind == "Linear" else identity_frame)(self._extent)
                )
            sources.append((PointSource.of(points, [self.kernels[k] for k in group]), group))
        return sources

    def _values(self, first: Ints, second: Ints) -> Floats:
        values = np.empty((len(self.kernels), len(first)))
        for source, positions in self._sources(list(range(len(self.kernels)))):
            values[positions] = source.values(self._runtime.runner, first, second)
        return values

    def _require_finite(self, by_kernel: Floats) -> None:
        if (overflowed := np.flatnonzero(~np.isfinite(by_kernel))).size:
            raise ValueError(f"{self.kernels[overflowed[0]]} overflows on these rows. Rescale the data.")
