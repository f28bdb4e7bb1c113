"""Tests each column on its own. That gives two views, and says which columns differ."""

import math

import numpy as np

from .._base.types import Array, Bools, Floats, Ints
from .._engine.frame import subtract
from .._report.findings import ColumnFinding
from .._stats.multiplicity import holm
from .._stats.scores import TIE, Standardised, log_lead, log_mean_exp, observed_pvalues
from .._tables.summary import describe, describe_shares
from .._tables.table import Column
from .._units.design import log_binomial
from .._units.flips import SignFlips
from .contrasts import MOST_CELLS, Contrasts
from .ranks import DEGREES, RankContrasts, midranks, transposed
from .rare import RareScores, RareSet
from .rows import PooledRows
from .views import Statistic, View

_MEASURED_ASPECTS = ("location", "spread", "shape", "missing cells")
_COMMON_ASPECTS = ("location", "spread", "skewness", "tails")
_RARE_WEIGHT = 0.25  # A column's rare sets share this much of its weight.
_CLEAR_SCORE = 3.0  # A rare set with this score has a p-value of at most 0.05.
_LOG_SMALLEST = -600  # A smaller p-value would underflow.
_LARGE_SHIFT = 0.2  # With this shift, one sample's row exceeds the other's 70% of the time.


def level_cells(column: Column, most: int) -> Array:
    """Return each row's cell, from the commonest level down. Levels beyond `most` share the later cells."""
    codes = np.unique(np.nan_to_num(column.values, nan=-np.inf), return_inverse=True)[1]
    place = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    shared = max(1, most // 2)
    return np.asarray(np.where(place < most, place, most - 1 - place % shared).astype(np.uint8)[codes])


def _minus_stratum_means(values: Array, is_missing: Bools | None, strata: Ints) -> Floats:
    """Centre (variables, rows) in each stratum. Plain ranks hardly vary in strata such as matched pairs."""
    present = np.ones(values.shape) if is_missing is None else ~is_missing
    centred = np.ascontiguousarray(subtract(values, np.sort(values)[:, values.shape[1] // 2, None]))
    for row, weights in zip(centred, present, strict=True):
        row -= (np.bincount(strata, row * weights) / np.maximum(np.bincount(strata, weights), 1))[strata]
    return centred


class ColumnTests:
    """Keeps a few numbers for each column and for each labelling, never one for every pair of the two."""

    def __init__(self, rows: PooledRows, ranks: Array, rare: RareScores, contrasts: Contrasts) -> None:
        """Run the tests. `ranks` are those of the shuffled rows' features."""
        self._rows, self._rare, self._contrasts = rows, rare, contrasts
        columns, labellings = len(rows.table.columns), contrasts.labellings
        design = contrasts.permutations.design
        self._strata = design.stratum_of_row if design is not None and design.has_strata else None
        self._is_tested = np.zeros(columns, np.bool_)  # This stays false for a column that cannot differ.
        self._clearest_sets: dict[int, RareSet] = {}  # These show their columns' differences best.
        self.pvalues, self._aspects = np.ones(columns), np.full(columns, "", object)
        self._log_sum, self._log_evidence = np.full(labellings, -np.inf), -math.inf
        self._total, self._common = np.zeros(labellings), np.zeros((DEGREES, labellings))

        measured = np.flatnonzero(rows.feature_of_column >= 0)
        for chunk in contrasts.chunks(len(measured), RankContrasts.SCORES, 6 if self._strata is None else 32):
            self._add_measurements(measured[chunk], ranks)
        categories = np.flatnonzero((rows.feature_of_column < 0) & rows.column_varies)
        for position in contrasts.runtime.progress.track(categories.tolist()):
            self._add_levels(position)

    def views(self) -> list[View]:
        if not (tested := np.count_nonzero(self._is_tested)):
            return []
        scorer, log_tested = self._contrasts.scorer, math.log(tested)
        # This stands for three statistics of each column, against one for their sum.
        scores, evidence = self._log_sum - log_tested, self._log_evidence - log_tested
        single = Statistic("one column", scores, evidence, weight=3)
        if tested == 1:
            return [View("columns", [single])]
        together = scorer.statistics({"all columns": self._total})
        common = scorer.statistics(dict(zip(_COMMON_ASPECTS, np.square(self._common), strict=True)))
        return [View("columns", [single, *together]), View("common change", common)]

    def adjusted_pvalues(self) -> Floats:
        """Return p-values adjusted by Holm's method, which holds however the columns depend on each other."""
        adjusted = np.ones(len(self.pvalues))
        adjusted[self._is_tested] = holm(self.pvalues[self._is_tested])
        return adjusted

    def findings(self, pvalues: list[float], adjusted: list[float]) -> tuple[ColumnFinding, ...]:
        table, encodings, findings = self._rows.table, self._rows.encodings, []
        for at, column in enumerate(self._contrasts.runtime.progress.track(table.columns)):
            distance, words = describe(*table.evened(column), table.names, aspect := self._aspects[at])
            if rare := self._clearest_sets.get(at):
                shares = np.bincount(rare.rows >= table.sizes[0], minlength=2) / table.sizes
                aspect, words = rare.aspect, describe_shares(rare.label, shares.tolist(), table.names)
            test = pvalues[at], adjusted[at], adjusted[at] <= self._contrasts.permutations.alpha
            identity = column.name, column.kind, encodings[at]
            findings.append(ColumnFinding(*identity, *test, aspect, distance, words))
        return tuple(findings)

    def _add_measurements(self, positions: Ints, ranks: Array) -> None:
        rows, contrasts, order = self._rows, self._contrasts, self._contrasts.permutations.order
        features, is_missing = rows.feature_of_column[positions], None
        if rows.encoding is not None:
            is_missing = np.array([np.isnan(rows.table.columns[at].values)[order] for at in positions])
        plain = centred = RankContrasts.of(transposed(ranks, features), contrasts, is_missing)
        if self._strata is not None:
            values = rows.features.take(features, axis=1)[order].T
            values = _minus_stratum_means(values, is_missing, self._strata)
            centred = RankContrasts.of(midranks(values, contrasts.runtime), contrasts, is_missing)
        self._common[0] += centred.normal[:, 0].sum(axis=0)
        self._common[1:] += plain.normal[:, 1:].sum(axis=0)
        uniform, normal, missing = np.square(plain.uniform), np.square(plain.normal), np.square(plain.missing)
        location = np.square(centred.uniform[:, 0])
        squares = [location, normal[:, 1], uniform.sum(axis=1), *([missing] if missing.any() else [])]
        # The third statistic includes location and spread, so only the rest of it speaks for shape.
        shape = uniform[:, 2:, 0].sum(axis=1) - 1
        # A small sample that is shifted far fills one tail of the ranks, which also looks like spread.
        m, n = contrasts.sizes
        is_shifted = location[:, 0] > 12 * m * n / (m + n) * _LARGE_SHIFT**2
        others = np.where(is_shifted, 0, [normal[:, 1, 0], shape])
        aspects = np.take(_MEASURED_ASPECTS, np.argmax([location[:, 0], *others, missing[:, 0]], axis=0))
        self._add(positions, np.array(squares), normal.sum(axis=1) + missing, aspects, plain.cells)

    def _add_levels(self, position: int) -> None:
        column = self._rows.table.columns[position]
        cells, is_missing = level_cells(column, MOST_CELLS), np.isnan(column.values)
        shuffled = cells[None, self._contrasts.permutations.order]
        levels = np.square(self._contrasts.of_shared(shuffled, np.eye(int(cells.max()) + 1))[0])
        missing_leads = is_missing.any() and levels[cells[is_missing.argmax()], 0] >= levels[:, 0].max() - TIE
        aspects = np.array(["missing cells" if missing_leads else "frequencies"])
        squares = np.array([levels.sum(axis=0), levels.max(axis=0)])[:, None]
        self._add(np.array([position]), squares, squares[0], aspects, shuffled)

    def _add(self, positions: Ints, squares: Array, totals: Array, aspects: Array, cells: Array) -> None:
        """Record some columns' tests. `squares` has the shape (statistics, columns, labellings)."""
        scorer = self._contrasts.scorer
        scored = scorer.score(squares)
        if not (tested := scored.varies.any(axis=0)).any():
            return
        positions, weights = positions[tested], scored.varies[:, tested].astype(np.float32)
        scores = log_mean_exp(scored.scores[:, tested], weights[..., None])
        evidence = log_mean_exp(scored.evidence[:, tested], weights)
        for at, position in enumerate(positions.tolist()):
            if (rare := self._rare.by_column.get(position)) is not None:
                usual, rare = math.log(1 - _RARE_WEIGHT), math.log(_RARE_WEIGHT) + rare
                # A rare set's score is cautious, and those of other statistics overrate a few rows.
                if rare[0] > max(evidence[at] / 2, _CLEAR_SCORE):
                    self._clearest_sets[position] = self._rare.leaders[position]
                scores[at] = np.logaddexp(scores[at] + usual, rare)
                evidence[at] = np.logaddexp(evidence[at] + usual, rare[0])
        self._is_tested[positions], self._aspects[positions] = True, aspects[tested]
        self.pvalues[positions] = self._pvalues_of(scores, cells[tested])
        self._log_evidence = float(np.logaddexp.reduce(evidence, initial=self._log_evidence))
        self._log_sum = np.logaddexp(self._log_sum, log_mean_exp(scores) + math.log(len(scores)))
        self._total += Standardised.of(totals[tested], TIE, scorer.reference).z.sum(axis=0)

    def _pvalues_of(self, scores: Array, cells: Array) -> Floats:
        """Return p-values. Those at the resamples' floor are extrapolated, but not below what is possible."""
        permutations, pvalues = self._contrasts.permutations, observed_pvalues(scores)
        leading = np.flatnonzero((pvalues * scores.shape[1] < 1.5) & (not permutations.enumerated))
        (m, n), design = permutations.sample_sizes, permutations.design
        in_x = permutations.order < m if len(leading) else None
        for at, lead in zip(leading, log_lead(scores[leading]), strict=True):
            if isinstance(permutations, SignFlips):
                least = -len(permutations.masses) * math.log(2)
            else:
                pooled = np.bincount(cells[at])
                of_x = np.bincount(cells[at][in_x], minlength=len(pooled))
                # This is the log of the chance that the samples share the cells exactly as they do.
                least = sum(map(log_binomial, pooled.tolist(), of_x.tolist())) - log_binomial(m + n, m)
            least = max(least, -design.log_labellings if design else least, _LOG_SMALLEST)
            pvalues[at] = min(pvalues[at], max(pvalues[at] * math.exp(-lead), 2 * math.exp(least)))
        return pvalues
