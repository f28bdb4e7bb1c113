"""Tests of single columns: two views, and the answer to "which columns differ?"."""

import math

import numpy as np

from .._base.types import Array, Bools, Floats, Ints
from .._engine.frame import subtract
from .._stats.multiplicity import holm
from .._stats.scores import TIE, Standardised, log_lead, log_mean_exp, observed_pvalues
from .._tables.summary import describe, describe_shares
from .._tables.table import Column
from .._units.design import log_binomial
from .contrasts import MOST_CELLS, Contrasts
from .findings import ColumnFinding
from .ranks import DEGREES, RankContrasts, midranks, transposed
from .rare import RareScores, RareSet
from .rows import PooledRows
from .views import Statistic, View

_MEASURED_ASPECTS = ("location", "spread", "shape", "missing cells")
_COMMON_ASPECTS = ("location", "spread", "skewness", "tails")
_RARE_WEIGHT, _TELLING = 0.25, 3.0
_LOG_SMALLEST = -600
_PLAIN_SHIFT = 0.2  # in the chance that one sample's row exceeds the other's, from a half


def level_cells(column: Column, most: int) -> Array:
    """Levels from the commonest down. Those beyond `most` share the later cells."""
    codes = np.unique(np.nan_to_num(column.values, nan=-np.inf), return_inverse=True)[1]
    place = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    shared = max(1, most // 2)
    return np.asarray(np.where(place < most, place, most - 1 - place % shared).astype(np.uint8)[codes])


def _less_stratum_means(values: Array, is_missing: Bools | None, strata: Ints) -> Floats:
    """Of (variables, rows). In close strata, such as matched pairs, plain ranks hardly vary."""
    present = np.ones(values.shape) if is_missing is None else ~is_missing
    aligned = np.ascontiguousarray(subtract(values, np.sort(values)[:, values.shape[1] // 2, None]))
    for own, weights in zip(aligned, present, strict=True):
        own -= (np.bincount(strata, own * weights) / np.maximum(np.bincount(strata, weights), 1))[strata]
    return aligned


class ColumnTests:
    """Keeps a few numbers per column and per labelling, never one for each of both."""

    def __init__(self, rows: PooledRows, ranks: Array, rare: RareScores, contrasts: Contrasts) -> None:
        """`ranks` are those of the shuffled rows' features."""
        self._rows, self._rare, self._contrasts = rows, rare, contrasts
        self._has_strata = (
            contrasts.permutations.design is not None and contrasts.permutations.design.has_strata
        )
        columns, labellings = len(rows.table.columns), contrasts.labellings
        self._is_tested = np.zeros(columns, np.bool_)  # false for a column that cannot differ
        self._telling: dict[int, RareSet] = {}  # where a rare set shows a column's difference best
        self.pvalues, self._aspects = np.ones(columns), [""] * columns
        self._log_sum = np.full(labellings, -np.inf)
        self._evidence = -math.inf  # as the first of `_log_sum`, for explanations
        self._total, self._common = np.zeros(labellings), np.zeros((DEGREES, labellings))

        measured = np.flatnonzero(rows.feature_of_column >= 0)
        for chunk in contrasts.chunks(len(measured), RankContrasts.SCORES, 32 if self._has_strata else 6):
            self._add_measurements(measured[chunk], ranks)
        for position in np.flatnonzero((rows.feature_of_column < 0) & rows.column_varies):
            self._add_levels(int(position))

    def views(self) -> list[View]:
        tested = np.count_nonzero(self._is_tested)
        if not tested:
            return []
        # It stands for three statistics of each column, against one for their sum.
        columns = [
            Statistic(
                "one column", self._log_sum - math.log(tested), self._evidence - math.log(tested), weight=3
            )
        ]
        if tested == 1:
            return [View("columns", columns)]
        common = self._contrasts.gauge.statistics(
            dict(zip(_COMMON_ASPECTS, np.square(self._common), strict=True))
        )
        return [
            View("columns", columns + self._contrasts.gauge.statistics({"all columns": self._total})),
            View("common change", common),
        ]

    def adjusted_pvalues(self) -> Floats:
        """By Holm's method, which holds however the columns depend on each other in either sample."""
        adjusted = np.ones(len(self.pvalues))
        adjusted[self._is_tested] = holm(self.pvalues[self._is_tested])
        return adjusted

    def findings(self, pvalues: Floats, adjusted: Floats) -> tuple[ColumnFinding, ...]:
        table, alpha, found = self._rows.table, self._contrasts.permutations.alpha, []
        for position, (column, encoding) in enumerate(zip(table.columns, self._rows.encodings, strict=True)):
            aspect = self._aspects[position]
            distance, description = describe(column, table.sizes, table.names, aspect)
            if rare := self._telling.get(position):
                in_x = np.count_nonzero(rare.rows < table.sizes[0])
                shares = in_x / table.sizes[0], (len(rare.rows) - in_x) / table.sizes[1]
                aspect, description = rare.aspect, describe_shares(rare.label, shares, table.names)
            own, own_adjusted = float(pvalues[position]), float(adjusted[position])
            found.append(
                ColumnFinding(
                    column.name,
                    column.kind,
                    encoding,
                    own,
                    own_adjusted,
                    own_adjusted <= alpha,
                    aspect,
                    distance,
                    description,
                )
            )
        return tuple(found)

    def _add_measurements(self, positions: Ints, ranks: Array) -> None:
        is_missing = None
        if self._rows.encoding is not None:
            columns, order = self._rows.table.columns, self._contrasts.permutations.order
            is_missing = np.array([np.isnan(columns[position].values)[order] for position in positions])
        own_ranks = transposed(ranks, self._rows.feature_of_column[positions])
        found = RankContrasts.of(own_ranks, self._contrasts, is_missing)
        uniform, normal, missing = np.square(found.uniform), np.square(found.normal), np.square(found.missing)
        located = found
        if (design := self._contrasts.permutations.design) is not None and design.has_strata:
            values = self._rows.features.take(self._rows.feature_of_column[positions], axis=1)
            aligned = _less_stratum_means(
                values[self._contrasts.permutations.order].T, is_missing, design.stratum_of_row
            )
            located = RankContrasts.of(
                midranks(aligned, self._contrasts.runtime), self._contrasts, is_missing
            )
        location = np.square(located.uniform[:, 0])
        self._common[0] += located.normal[:, 0].sum(axis=0)
        self._common[1:] += found.normal[:, 1:].sum(axis=0)
        squares = [location, normal[:, 1], uniform.sum(axis=1), *([missing] if missing.any() else [])]
        # The third statistic includes location and spread, so only the rest of it speaks for shape.
        shape = uniform[:, 2:, 0].sum(axis=1) - 1
        # A small sample that is shifted far fills one tail of the ranks, which also looks like spread.
        m, n = self._rows.table.sizes
        is_shifted = location[:, 0] > 12 * m * n / (m + n) * _PLAIN_SHIFT**2
        others = np.where(is_shifted, 0, [normal[:, 1, 0], shape])
        leading = np.argmax([location[:, 0], *others, missing[:, 0]], axis=0)
        aspects = [_MEASURED_ASPECTS[index] for index in leading]
        self._add(positions, np.array(squares), normal.sum(axis=1) + missing, aspects, found.cells)

    def _add_levels(self, position: int) -> None:
        column = self._rows.table.columns[position]
        cells = level_cells(column, MOST_CELLS)
        order, gaps = self._contrasts.permutations.order, np.isnan(column.values)
        levels = np.square(self._contrasts.of_shared(cells[None, order], np.eye(int(cells.max()) + 1))[0])
        total = levels.sum(axis=0)
        is_about_gaps = gaps.any() and levels[cells[gaps.argmax()], 0] >= levels[:, 0].max() - TIE
        squares = np.array([total, levels.max(axis=0)])[:, None]
        self._add(
            np.array([position]),
            squares,
            total[None],
            ["missing cells" if is_about_gaps else "frequencies"],
            cells[None, order],
        )

    def _add(self, positions: Ints, squares: Array, totals: Array, aspects: list[str], cells: Array) -> None:
        """`squares` is (statistics, columns, labellings)."""
        found = self._contrasts.gauge.score(squares)
        if not (tested := found.varies.any(axis=0)).any():
            return
        weights = found.varies[:, tested].astype(np.float32)
        by_column = log_mean_exp(found.scores[:, tested], weights[..., None])
        evidence = log_mean_exp(found.evidence[:, tested], weights)
        for at, position in enumerate(positions[tested].tolist()):
            if (rare := self._rare.by_column.get(position)) is not None:
                usual, rare = math.log(1 - _RARE_WEIGHT), math.log(_RARE_WEIGHT) + rare
                # A rare set's score is cautious, and those of other statistics overrate a few rows.
                if rare[0] > max(evidence[at] / 2, _TELLING):
                    self._telling[position] = self._rare.leaders[position]
                by_column[at] = np.logaddexp(by_column[at] + usual, rare)
                evidence[at] = np.logaddexp(evidence[at] + usual, rare[0])
        self._evidence = float(np.logaddexp.reduce(evidence, initial=self._evidence))
        self._is_tested[positions[tested]] = True
        self.pvalues[positions[tested]] = self._pvalues_of(by_column, cells[tested])
        for index in np.flatnonzero(tested):
            self._aspects[positions[index]] = aspects[index]
        self._log_sum = np.logaddexp(self._log_sum, log_mean_exp(by_column) + math.log(len(by_column)))
        self._total += Standardised.of(totals[tested], TIE, self._contrasts.gauge.yardsticks).z.sum(axis=0)

    def _pvalues_of(self, scores: Array, cells: Array) -> Floats:
        """Below the resamples' floor they are extrapolated, at most to the chance of the very split seen."""
        permutations, pvalues = self._contrasts.permutations, observed_pvalues(scores)
        leading = np.flatnonzero((pvalues * scores.shape[1] < 1.5) & (not permutations.enumerated))
        (m, n), design = permutations.sample_sizes, permutations.design
        in_x = permutations.order < m if len(leading) else None
        for at, lead in zip(leading, log_lead(scores[leading]), strict=True):
            pooled = np.bincount(cells[at])
            own = np.bincount(cells[at][in_x], minlength=len(pooled))
            least = sum(map(log_binomial, pooled.tolist(), own.tolist())) - log_binomial(m + n, m)
            least = max(least, -design.log_labellings if design else least, _LOG_SMALLEST)
            pvalues[at] = min(pvalues[at], max(pvalues[at] * math.exp(-lead), 2 * math.exp(least)))
        return pvalues
