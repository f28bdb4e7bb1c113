"""Contrasts between weighted samples, under flips of the batches' signs in place of labellings."""

import numpy as np

from .._base.machine import require_statistics
from .._base.types import Array, Floats
from .._engine.runtime import Runtime
from .._engine.table.passes import unit_sums
from .._units.flips import SignFlips
from .contrasts import MOST_CELLS, NO_VARIANCE, Contrasts, restandardised
from .views import Scorer

_LEAST_WEIGHT = 1e-30  # Every row counts this much in the shares, so that a column's never add up to 0.


class WeightedContrasts(Contrasts):
    permutations: SignFlips
    # A weighted sample may hardly cover its tails, where large scores would turn that into a difference.
    weighs_tails = False

    def __init__(self, flips: SignFlips, runtime: Runtime) -> None:
        self.permutations, self.runtime, self.sizes = flips, runtime, flips.effective_sizes
        self.labellings, self.rows = flips.labellings.count, len(flips.order)
        require_statistics(MOST_CELLS, self.labellings)
        self.scorer = Scorer.of(flips, runtime)
        pooled = np.abs(flips.weights) * flips.pooling[flips.batches.unit_of_row] + _LEAST_WEIGHT
        self._pooled_weights = pooled / pooled.sum()

    def shares(self, cells: Array, size: int) -> Floats:
        """Return each cell's share of the absolute weights, as (variables, cells, 1), to scale scores by."""
        return np.array([np.bincount(own, self._pooled_weights, size) for own in cells], np.float64)[
            ..., None
        ]

    def of_scores(self, cells: Array, scores: Floats, unit_shares: Floats) -> Array:
        flips, shares = self.permutations, unit_shares[..., 0]
        scores = scores - np.einsum("vsc,vc->vs", scores, shares)[..., None]
        variance = np.einsum("vsc,vc->vs", scores * scores, shares)[..., None]
        scale = (variance > NO_VARIANCE) / np.sqrt(
            np.maximum(variance, NO_VARIANCE) * sum(1 / size for size in self.sizes)
        )
        batches, size = len(flips.masses), shares.shape[1]
        starts = flips.batches.unit_of_row * size
        by_cell = np.array([np.bincount(starts + own, flips.weights, batches * size) for own in cells])
        sums = np.einsum("vsc,vuc->vsu", scores * scale, by_cell.reshape(-1, batches, size)).reshape(
            -1, batches
        )
        z = self._flipped(sums).reshape(*scores.shape[:2], -1)
        return (restandardised(z, self.scorer.reference) if flips.batches.has_groups else z).astype(
            np.float32
        )

    def _flipped(self, sums: Floats) -> Floats:
        """Return the observed difference and its null, from the weighted sums of (scores, batches)."""
        flips = self.permutations
        centred = flips.signs * (sums - np.outer(np.einsum("su,u->s", sums, flips.pooling), flips.masses))
        observed = centred.sum(axis=1)
        centred *= flips.stretches
        squares = np.square(centred)
        widening = np.einsum("su,u->s", squares, flips.swapped) / np.maximum(squares.sum(axis=1), NO_VARIANCE)
        centred *= np.sqrt(np.maximum(widening, 1))[:, None]
        z = centred.sum(axis=1, keepdims=True) - 2 * unit_sums(centred, flips.labellings, self.runtime.runner)
        z[:, : 1 if flips.can_tell else self.labellings] = observed[:, None]
        return np.asarray(z)
