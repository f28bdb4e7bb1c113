"""Runs the sweep engine (csrc/cpu/sweep.hpp), which is linear in the rows of one column."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._base.types import Bools, Floats, Ints, Words
from ..._kernels.built_in import Kernel
from ..._units.labellings import Labellings
from .. import costs
from ..runtime import Runtime
from ..sums import PairSums
from .column import SortedColumn
from .exponentials import Expansion, Term

_EPSILON = float(np.finfo(np.float64).eps)
_PEAK_ROUNDING = 20 * _EPSILON  # A kernel's peak is rounded by this much, times its gain.
_PROMISED_ERROR = 1e-10  # Sums must be accurate to this share of the mean kernel value.
_PANEL_WIDTH = 1.25  # Over this many bandwidths, 16 nodes fit a Gaussian to 3e-15 and its square to 1e-12.
_MOST_KERNELS_IN_PASS = 16  # This bounds the memory of a pass.
_WALK_ROUNDING = 8  # A walk rounds by at most this times epsilon, its terms' size and the root of its steps.


@dataclass(frozen=True)
class _Pass:
    """Kernels that visit the same nodes."""

    panel_width: float
    nodes: int
    positions: list[int]


@dataclass(frozen=True)
class Sweep:
    column: SortedColumn
    runtime: Runtime

    def sums(self, kernels: Sequence[Kernel], labellings: Labellings) -> tuple[PairSums, Bools]:
        """Return the sums and a mask of the kernels within tolerance. The others' sums are incomplete."""
        expansions = [Expansion.of(kernel, self.column.unit) for kernel in kernels]
        sums, passes = PairSums.zeros(len(kernels), labellings.count), self._passes(expansions)
        sums.origin[:] = [expansion.peak * self._is_wide(expansion) for expansion in expansions]
        sums.nonzero_share[:] = 0  # `walk_rounding` takes its place.
        marked = np.broadcast_to(labellings.marked(), labellings.count)
        spans = list(costs.labelling_chunks(labellings.count))
        with np.errstate(over="ignore", invalid="ignore"):  # The caller reports an overflow.
            for walk in passes:
                self._fill_moments(walk, expansions, sums)
            # The walk includes each row's pair with itself, beside which a very narrow kernel is lost.
            least_size = float((marked * (1 - marked / self.column.rows)).min())  # This is m n / (m + n).
            errors = _PEAK_ROUNDING * np.array([expansion.gain for expansion in expansions]) / least_size
            means = sums.origin + sums.total / self.column.pairs
            is_accurate = errors <= _PROMISED_ERROR * np.abs(means)
            for start, stop in self.runtime.progress.track(spans if is_accurate.any() else ()):
                runner = self.runtime.runner
                marks = runner.marks_in_order(labellings.words(runner, start, stop), self.column.order)
                for walk in self.runtime.progress.track(passes):
                    self._fill_walk(walk, expansions, marks, marked, slice(start, stop), sums)
                del marks  # This frees them before the next are drawn.
        return sums, is_accurate

    def row_sums(self, kernel: Kernel, weights: Floats) -> Floats:
        """Return each row's weighted sums over the other rows, of the kernel less a constant."""
        column, expansion = self.column, Expansion.of(kernel, self.column.unit)
        gaps, sums, nodes = np.diff(column.distinct), np.empty_like(weights), np.empty_like(column.order)
        nodes[column.order] = np.repeat(np.arange(len(column.distinct)), np.diff(column.starts))
        with_itself = 0 if self._is_wide(expansion) else expansion.peak
        for row, by_row in zip(sums, weights, strict=True):
            masses = np.bincount(nodes, by_row).astype(np.float64)
            row[:] = self._node_sums(expansion, gaps, masses)[nodes] - with_itself * by_row
        return sums

    def _is_wide(self, expansion: Expansion) -> bool:
        """Return whether so many pairs are near the peak that sums keep more digits when taken from it."""
        return not 0 < expansion.width < self.column.interquartile_range

    def _nodes(self, panel_width: float) -> tuple[Floats, Floats]:
        return self.runtime.runner.sweep_nodes(self.column.distinct, self.column.starts, panel_width)

    def _passes(self, expansions: list[Expansion]) -> list[_Pass]:
        """Return the passes. Wider Gaussians need fewer nodes, and get their own pass where that pays."""
        plain = [k for k, expansion in enumerate(expansions) if not expansion.is_smooth]
        passes = [_Pass(0.0, len(self.column.distinct), plain)] if plain else []
        smooth = sorted(set(range(len(expansions))) - set(plain), key=lambda k: expansions[k].width)
        for index, k in enumerate(smooth):
            width, left = _PANEL_WIDTH * expansions[k].width, smooth[index:]
            joined = self._seconds(_Pass(width, passes[-1].nodes, left), 1) if index else math.inf
            overhead = self._seconds(_Pass(width, 0, []), 1)
            if joined > 2 * overhead:
                apart = _Pass(width, len(self._nodes(width)[1]), left)
                if self._seconds(apart, 1) + overhead < joined:
                    passes.append(_Pass(width, apart.nodes, []))
            passes[-1].positions.append(k)
        return [
            _Pass(walk.panel_width, walk.nodes, walk.positions[first : first + _MOST_KERNELS_IN_PASS])
            for walk in passes
            for first in range(0, len(walk.positions), _MOST_KERNELS_IN_PASS)
        ]

    def _seconds(self, walk: _Pass, labellings: int) -> float:
        size, is_smooth = len(walk.positions), walk.panel_width > 0
        return costs.walk_seconds(self.column.rows, walk.nodes, size, is_smooth, labellings)

    def _total(self, terms: list[Term], is_wide: bool, gaps: Floats, masses: Floats) -> float:
        """Return the sum of a kernel over the pairs i < j, less its peak if it is wide."""
        left = self.runtime.runner.sums_from_left(gaps, masses, terms, is_wide)
        left *= masses
        return float(left.sum() + (0 if is_wide else ((masses * masses).sum() - self.column.rows) / 2))

    def _node_sums(self, expansion: Expansion, gaps: Floats, masses: Floats) -> Floats:
        """Return each node's sum over all nodes, itself included."""
        runner, is_wide = self.runtime.runner, self._is_wide(expansion)
        sums = runner.sums_from_left(gaps, masses, expansion.terms, is_wide)
        sums += runner.sums_from_left(gaps[::-1], masses[::-1], expansion.terms, is_wide)[::-1]
        return sums if is_wide else sums + masses

    def _drift(self, expansion: Expansion) -> float:
        """Return a factor that, times a state and the root of the form, bounds the drift's effect on it.

        Steps that decay by only a few roundings all round one way, so a state drifts with their number. The
        bound is that of Cauchy and Schwarz.
        """
        if expansion.is_smooth or not expansion.peak:
            return 0.0
        decays = np.diff(self.column.distinct) * abs(expansion.terms[0][0])
        roundings = decays / _EPSILON
        steps = np.minimum(roundings, 1 / np.maximum(roundings, 1)).sum()
        return float(4 * steps * np.sqrt(np.minimum(2 * decays, 1).sum()))

    def _carried_size(self, expansion: Expansion, variance: Floats) -> Floats | float:
        """Return the size whose rounding a wide kernel carries from the bulk into the tails' long gaps.

        A state's variance is its labelling's `variance` times the spread of the rows before it.
        """
        if not (expansion.peak and self._is_wide(expansion) and len(self._spreads)):
            return 0.0
        variances = variance.max() * self._spreads
        states = np.minimum(np.sqrt(variances), 2 * variances)
        states *= np.minimum(np.diff(self.column.distinct) * abs(expansion.terms[0][0]), 1)
        largest = expansion.gain * math.sqrt(variances.max()) * float(states.sum())
        return np.asarray(largest * variance / variance.max())

    @functools.cached_property
    def _spreads(self) -> Floats:
        """Return F (1 - F) at each gap between distinct values, where F is the share of rows before it."""
        shares = self.column.starts[1:-1] / self.column.rows
        return np.asarray(shares * (1 - shares))

    def _fill_moments(self, walk: _Pass, expansions: list[Expansion], sums: PairSums) -> None:
        column, nodes = self.column, self._nodes(walk.panel_width)
        for k in walk.positions:
            expansion, is_wide = expansions[k], self._is_wide(expansions[k])
            sums.total[k] = self._total(expansion.terms, is_wide, *nodes)
            if expansion.peak:
                squares = self._total(expansion.squared_terms(), is_wide, *nodes) + is_wide * column.pairs
                sums.squares[k] = max(squares, 0)
            else:
                centred = column.values - column.values[column.rows // 2]
                sums.squares[k] = np.square(column.rows * centred.std() * column.unit)

    def _fill_walk(
        self,
        walk: _Pass,
        expansions: list[Expansion],
        marks: Words,
        marked: Ints,
        span: slice,
        sums: PairSums,
    ) -> None:
        """Fill the sums. With p = m / N and marks p + c, each follows from c' K c, c' K 1 and 1' K 1."""
        column, rows, marked = self.column, self.column.rows, marked[span]
        chosen = [expansions[k] for k in walk.positions]
        # With equal sizes c' K 1 drops out of the statistics.
        scores = np.empty((len(chosen) * bool((2 * marked != rows).any()), walk.nodes))
        if len(scores):
            nodes = self._nodes(walk.panel_width)
            for score, expansion in zip(scores, chosen, strict=True):
                score[:] = self._node_sums(expansion, *nodes)
        terms = [term for expansion in chosen for term in expansion.terms]
        forms, products = self.runtime.runner.sweep(
            column.distinct, column.starts, walk.panel_width, terms, scores, marks, marked
        )
        forms = forms.reshape(len(chosen), -1, len(marked)) / float(rows) ** 2
        m, n = marked.astype(np.float64), rows - marked.astype(np.float64)
        p, q = m / rows, n / rows
        for index, (k, expansion) in enumerate(zip(walk.positions, chosen, strict=True)):
            form = forms[index].sum(axis=0) - (expansion.peak - sums.origin[k]) * (m * q)
            linear = products[index] / rows if len(scores) else 0.0
            sums.both[k, span] = form / 2 + p * linear + p * p * sums.total[k]
            sums.split[k, span] = (q - p) * linear - form + 2 * p * q * sums.total[k]
            unsigned = np.abs(forms[index]).sum(axis=0)
            size = (unsigned + self._carried_size(expansion, m * q)) * _WALK_ROUNDING * math.sqrt(walk.nodes)
            size += self._drift(expansion) * np.sqrt(m * q * unsigned)
            rounding = _EPSILON * (size * (1 / (m * (m - 1)) + 1 / (n * (n - 1)) + 2 / (m * n))).max()
            # The last state should be near 0 for a very wide kernel, and is left with its rounding.
            rounding += 64 * _EPSILON**2 * len(column.distinct) * expansion.gain
            sums.walk_rounding[k] = max(sums.walk_rounding[k], rounding)
