"""Cheap permutations move whole batches between the samples, so only sums between batches are needed.

The level is exact as long as all batches are treated alike. Bandwidths and features may come from a uniformly
random subset of the pooled rows (`Reference`), or from any symmetric function of them. They must never come
from the first rows of `order`, which share a sample. Nothing that is done to a batch may depend on the size
of its own sample.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.checks import significance_level, whole_number
from .._base.limits import MOST_BATCHES, MOST_RESAMPLES
from .._base.machine import require_statistics
from .._base.seed import Seed, Stream
from .._base.types import Ints
from .batches import cut_into_batches
from .design import Design
from .design_labellings import design_labellings
from .permutations import Permutations

_FEW_LEFT_OVER = 0.01  # Leaving this share of a sample over is as good as leaving none.
_LOPSIDED = 256  # From this ratio of sizes on, one batch for the smaller sample gives enough labellings.


def _layout(sizes: tuple[int, ...], n_bins: int) -> tuple[int, list[int]]:
    """Return the largest batch size that leaves few rows over, and how many batches each sample fills."""
    smaller, larger = sorted(sizes)
    most = max(MOST_BATCHES, 2 * n_bins)
    largest = max(1, min(sum(sizes) // n_bins, smaller // (1 if larger >= _LOPSIDED * smaller else 2)))
    fitting = np.unique(np.array(sizes)[:, None] // np.arange(1, most + 1))[::-1]
    candidates = np.append(fitting[(fitting > 0) & (fitting <= largest)], smaller)
    few = np.minimum(smaller // candidates, most // 2)
    many = np.minimum(larger // candidates, most - few)
    lost = 1 - np.minimum(few * candidates / smaller, many * candidates / larger)
    best = int(np.argmin(np.maximum(lost, _FEW_LEFT_OVER)))
    counts = [int(few[best]), int(many[best])]
    return int(candidates[best]), counts if sizes[0] == smaller else counts[::-1]


@dataclass(frozen=True)
class SizedBatches:
    """Batches of a size that the caller chooses. The permutations label the rows as they are stored."""

    order: Ints  # This lists rows of x stacked on y, batch after batch, and then the left-over ones.
    size: int  # Each batch holds this many rows.
    count: int  # Both samples together fill this many batches.
    left_over: tuple[int, int]  # So many rows of x and of y are in no batch, and keep their sample.
    units: Design  # These are the batches, and then the left-over rows.
    permutations: Permutations

    @classmethod
    def of(
        cls, sizes: tuple[int, ...], n_bins: int, n_resamples: int, alpha: float, seed: Seed
    ) -> "SizedBatches":
        """Cut both samples into `n_bins` batches in all, or into more if that leaves fewer rows over."""
        size, counts = _layout(sizes, whole_number(n_bins, "n_bins", 4, MOST_BATCHES))
        n_resamples = whole_number(n_resamples, "n_resamples", 1, MOST_RESAMPLES)
        alpha, count, (m, n) = significance_level(alpha), sum(counts), sizes
        require_statistics(1, n_resamples)
        # Without a shuffle, the batches of sorted rows would not be exchangeable.
        rng, larger_first = seed.generator(Stream.BATCHES), slice(None, None, -1 if m <= n else 1)
        shuffled = np.concatenate([rng.permutation(m), m + rng.permutation(n)][larger_first])
        rows, batches = np.array([sizes[larger_first]]), np.array([counts[larger_first]])
        units = cut_into_batches(shuffled, rows, batches, np.array([size]), rng)
        order = shuffled[np.argsort(units.unit_of_row.astype(np.uint16)[shuffled], kind="stable")]
        labellings = design_labellings(units, n_resamples, seed)
        permutations = Permutations(order, labellings, seed, alpha, (m, n), batches=units)
        can_refine = size > 1 and count < MOST_BATCHES
        scarcity = ("bins", "Raise n_bins.") if can_refine else ("samples", "Use more rows.")
        permutations.warn_if_powerless(scarcity=scarcity)
        return cls(order, size, count, (m - counts[0] * size, n - counts[1] * size), units, permutations)

    def result_fields(self) -> dict[str, Any]:
        """Return the attributes that describe the batches, under their documented names."""
        layout = {"n_bins": self.count, "bin_size": self.size, "left_over": self.left_over}
        return layout | {"permuted": "batches" if self.size > 1 else "rows"}
